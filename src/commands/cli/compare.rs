//! The `diff` and `normalize` subcommands.
//!
//! `diff` is the default subcommand. It compares two logs, or two folders that each hold a log for
//! every stack (root module). Given one log, it compares two Terraform commands within that log, or
//! else summarises the log. `normalize` prints one log without its noise, such as times and request
//! ids, for use with other diff tools.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;

use super::output::{self, Destination, OutputArgs};
use super::{
    ConfigFlag, Exit, FilterFlags, GateFlag, ReportFlags, SecretsFlag, Settings, StrictnessFlags,
    check_globs,
};
use crate::analyze::compare::{self, Criteria};
use crate::commands::files::OutputKind;
use crate::commands::load::{LogSource, read_all, sources};
use crate::commands::stacks::StackPairing;
use crate::model::{Command, Pair, Run};
use crate::parse::run::Stage;
use crate::report::{Format, sentences, vertex_logs};

pub(super) const DIFF_EXAMPLES: &str = "\
Examples:
  tflogdiff good.log bad.log                 Where and why did the runs part?
  tflogdiff good.log bad.log -o report.html  The same, as a page with the graph
  tflogdiff terraform.log                    Only one log: explain its last failure
  tflogdiff terraform.log@2 terraform.log@-1 Two commands from one file
  tflogdiff main/ pr/ --fail-on error,delete Many stacks, as a gate

Exit codes: 0 same, 1 different, 2 error.";

const MANY_LOGS: &str = "Use one of:
  tflogdiff GOOD BAD --also-good LOG   for more runs that worked
  tflogdiff GOOD_DIR BAD_DIR           for many stacks
  tflogdiff triage LOG...              for many runs of one flaky job";

/// Compare two logs (the word `diff` may be left out)
#[derive(Args)]
#[command(after_help = DIFF_EXAMPLES)]
#[group(args = ["good"])]
pub(super) struct Diff {
    /// The run that worked: a log, a snapshot, a plan's JSON, a folder of them, or - for standard
    /// input. Add @N to pick a command
    good: PathBuf,
    /// The run that did not. Without it, GOOD's last failure is compared with its nearest success
    bad: Option<PathBuf>,
    #[arg(hide = true)]
    more: Vec<PathBuf>,
    /// Another good run; what varies among good runs is noise (repeatable)
    #[arg(long, value_name = "LOG")]
    also_good: Vec<PathBuf>,
    /// Print what one stage of the reading makes of each log, and compare nothing
    #[arg(long, hide = true, value_name = "STAGE")]
    dump: Option<Stage>,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    gate: GateFlag,
    #[command(flatten)]
    strictness: StrictnessFlags,
    #[command(flatten)]
    report: ReportFlags,
}

/// Print a log without its noise, grouped by walk and vertex, for any diff tool
#[derive(Args)]
#[command(after_help = "\
Examples:
  diff <(tflogdiff normalize good.log) <(tflogdiff normalize bad.log)
  git config diff.tflog.textconv 'tflogdiff normalize'")]
pub(super) struct Normalize {
    /// A log, or - for standard input. Add @N to pick a command
    log: PathBuf,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    secrets: SecretsFlag,
    #[command(flatten)]
    config: ConfigFlag,
}

impl Diff {
    pub(super) fn run(self) -> Result<Exit> {
        // `more` takes any logs after the first two, so that this error can replace clap's.
        if !self.more.is_empty() {
            bail!(
                "a comparison takes two logs, and these are {}. {MANY_LOGS}",
                self.more.len() + 2
            );
        }
        let settings = self
            .report
            .settings()?
            .with(&self.filter, &self.strictness)
            .gated(&self.gate);
        if let Some(stage) = self.dump {
            return super::show::dump(
                [&self.good].into_iter().chain(&self.bad),
                stage,
                &self.report,
            );
        }
        if let Some(bad) = &self.bad
            && bad.is_dir()
            && self.good.is_dir()
        {
            return self.over_folders(
                Pair {
                    good: &self.good,
                    bad,
                },
                &settings,
            );
        }
        let sources = sources(
            [&self.good]
                .into_iter()
                .chain(&self.bad)
                .chain(&self.also_good),
        );
        self.report
            .output
            .check_writable(sources.iter().map(|source| source.path.as_path()))?;
        let stdin = Path::new("-");
        if self.good == stdin && self.bad.as_deref() == Some(stdin) {
            bail!(
                "standard input can be only one of the logs; give the other as a file or as <(COMMAND)"
            );
        }
        // The runs are leaked on purpose. The process is about to end, and freeing a large run
        // piece by piece takes a noticeable time.
        let runs = read_all(&sources, &settings.user_rules)?.leak();
        check_globs(&self.filter.only, |glob| {
            runs.iter().any(|run| compare::has_match(run, glob))
        })?;
        // `runs` has GOOD, then BAD if it was given, and then the `--also-good` logs.
        let (positional, also_good) = runs.split_at(runs.len() - self.also_good.len());
        let also_good: Vec<_> = also_good.iter().collect();

        // One file can hold both a failure and a success to compare it with.
        let pair_within = if let [only] = positional {
            compare::pair_in_one_run(only)
        } else {
            None
        };
        let pair = match (positional, &pair_within, also_good.split_first()) {
            ([good, bad], ..) => Pair { good, bad },
            (_, Some(Pair { good, bad }), _) => Pair { good, bad },
            // One log with `--also-good`: the first of those good runs stands in for GOOD.
            ([bad], _, Some((good, _))) => Pair { good: *good, bad },
            _ => {
                if !self.gate.fail_on.is_empty() {
                    bail!("--fail-on looks for what is new, so it needs a good log too");
                }
                return explain(&positional[0], &self.report.output);
            }
        };
        let report = compare::compare(pair, &also_good, &settings.criteria)?;
        self.report.output.comparison(&report, pair)?;
        let exit = Exit::of(report.verdict, report.gate.as_ref());
        // Like the runs, the report is leaked to save the time of freeing it.
        std::mem::forget(report);
        Ok(exit)
    }

    fn over_folders(&self, folders: Pair<&Path>, settings: &Settings) -> Result<Exit> {
        if !self.also_good.is_empty() {
            bail!(
                "--also-good is for one pair of logs; `tflogdiff snapshot save` can teach each stack what varies"
            );
        }
        let pairing = StackPairing::of(folders)?;
        let output = &self.report.output;
        output.check_writable(pairing.files())?;
        let (result, matched_globs) = pairing.compare(&settings.user_rules, &settings.criteria);
        check_globs(&self.filter.only, |glob| matched_globs.contains(glob))?;
        output.report(&result)?;
        Ok(Exit::of_stacks(&result))
    }
}

/// Summarises a log that has nothing to be compared with. Exits 1 if any of its commands did not
/// succeed.
fn explain(run: &Run, output: &OutputArgs) -> Result<Exit> {
    let summary = compare::summarize(run, &Criteria::default())?;
    output.summary(&summary, run)?;
    let has_succeeded = run
        .numbered(summary.focus)
        .is_some_and(Command::has_succeeded);
    Ok(if has_succeeded {
        Exit::Same
    } else {
        Exit::Different
    })
}

impl Normalize {
    pub(super) fn run(self) -> Result<Exit> {
        let log = LogSource::new(&self.log).path;
        self.destination
            .check_writable(OutputKind::Normalized, [log.as_path()])?;
        let run = read_one(&self.log, &self.config, &self.secrets)?;
        require_lines(&run)?;
        for damage in &run.damage {
            output::print_error(&format!(
                "tflogdiff: warning: in {}, {}",
                run.name,
                sentences::damage(*damage)
            ));
        }
        let page = vertex_logs::normalized(&run);
        self.destination
            .write(page, OutputKind::Normalized, Format::Text)?;
        // `Exit::Same` is exit code 0, which here means only success.
        Ok(Exit::Same)
    }
}

pub(super) fn read_one(log: &PathBuf, config: &ConfigFlag, secrets: &SecretsFlag) -> Result<Run> {
    read_all(&sources([log]), &config.load(secrets)?.user_rules)?
        .pop()
        .context("no log was read")
}

/// Fails if the run was read from a snapshot, a file that records what a run did and has none of
/// its log lines.
pub(super) fn require_lines(run: &Run) -> Result<()> {
    if run.is_snapshot {
        bail!(
            "{} is a snapshot, which holds facts and no log lines; read the file itself, or pass a log",
            run.name
        );
    }
    Ok(())
}
