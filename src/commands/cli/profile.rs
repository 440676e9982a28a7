//! The `profile` subcommand. Given one log it reports where the time went, and given two, why the
//! second run was slower. `--trace` also writes the timings for a trace viewer.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;

use super::{Exit, ReportFlags};
use crate::analyze::compare;
use crate::analyze::profile::{profile, timed_commands};
use crate::commands::files::{self, OutputKind};
use crate::commands::load::{read_all, sources};
use crate::model::{self, Pair, Run};
use crate::report::{self, json};

/// Say what a run waited for, or why one run took longer than another
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff profile apply.log
  tflogdiff profile fast.log slow.log
  tflogdiff profile apply.log -o timeline.html --trace trace.json

Exit codes: 0 one log, or no slower; 1 slower; 2 error.")]
pub(super) struct ProfileArgs {
    /// A log, or - for standard input. With two, the run that was fast enough. Add @N to pick a
    /// command
    log: PathBuf,
    /// The run that took longer
    slower: Option<PathBuf>,
    /// Also write every vertex's times in the Chrome trace format, for Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    report: ReportFlags,
}

impl ProfileArgs {
    pub(super) fn run(self) -> Result<Exit> {
        let sources = sources([&self.log].into_iter().chain(&self.slower));
        let output = &self.report.output;
        let inputs = || sources.iter().map(|source| source.path.as_path());
        output.check_writable(inputs())?;
        if let Some(trace) = &self.trace {
            files::check_output(trace, OutputKind::Trace, inputs())?;
            let report_file = output.destination.file();
            if report_file.is_some_and(|file| files::are_same(file, trace)) {
                bail!("--trace and --output both name {}", trace.display());
            }
        }
        // The runs are leaked on purpose: the process is about to end, and freeing them takes time.
        let runs = read_all(&sources, &self.report.settings()?.user_rules)?.leak();
        let profiled = runs
            .iter()
            .map(|run| Ok((run, profiles(run)?)))
            .collect::<Result<Vec<_>>>()?;
        let report = match profiled.as_slice() {
            // The good run is the one that was fast enough, and the bad run is `slower`.
            [(good, good_profiles), (bad, bad_profiles)] => {
                let pair = Pair {
                    good: *good,
                    bad: *bad,
                };
                json::ProfileJson::new(bad, bad_profiles).against(
                    good,
                    good_profiles,
                    &compare::explain_slowdown(pair),
                )
            }
            [(run, profiles), ..] => json::ProfileJson::new(run, profiles),
            [] => bail!("no log was read"),
        };
        let page = output.render(&report)?;
        if let Some(path) = &self.trace {
            let trace = report::trace_events::render(&profiled);
            files::write(path, OutputKind::Trace, trace.as_bytes())?;
        }
        output.write(page)?;
        // `reasons` lists why the second run was slower. It has entries only if two runs were given
        // and the second was slower.
        let is_slower = !report.reasons.is_empty();
        Ok(if is_slower {
            Exit::Different
        } else {
            Exit::Same
        })
    }
}

/// A profile of each Terraform command in the run that has times. Fails if there is none.
fn profiles(run: &Run) -> Result<Vec<model::Profile>> {
    let profiles: Vec<_> = timed_commands(run).map(profile).collect();
    if profiles.is_empty() {
        bail!(
            "{} holds no times; capture the run with TF_LOG=trace, as `tflogdiff record` does",
            run.name
        );
    }
    Ok(profiles)
}
