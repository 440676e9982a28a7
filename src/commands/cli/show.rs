//! The `show` subcommand, which explains a single log. It prints a summary by default, the API
//! calls with `--calls` or `--failed`, or the log lines about an address with `--vertex`. A vertex
//! is a node of Terraform's graph, such as a resource instance.
//!
//! Nothing is compared here. The functions return `Exit::Same` because that is exit code 0.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;

use super::compare::{read_one, require_lines};
use super::{Exit, ReportFlags, check_globs};
use crate::analyze::compare::{self, Criteria};
use crate::commands::load::{self, LogSource};
use crate::model::{Address, Command, Run};
use crate::parse::run::Stage;
use crate::parse::terraform::addresses::{self, CanonicalName};
use crate::report::amounts::some_of;
use crate::report::{Format, json, vertex_logs};

/// The most addresses that are suggested for a `--vertex` that matches nothing.
const MAX_SUGGESTIONS: usize = 3;
/// How alike a suggested address must be, from 0 to 1.
const MIN_SIMILARITY: f32 = 0.6;

/// Explain one log: its commands, versions, outcome, cause and time
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff show bad.log
  tflogdiff show bad.log --vertex 'aws_subnet.private[1]'
  tflogdiff show bad.log --calls --failed
  tflogdiff show terraform.log@3 --format json")]
pub(super) struct Show {
    /// A log, or - for standard input. Add @N to pick a command
    log: PathBuf,
    /// Print the log's own lines about an address, a module, a glob or a unit
    #[arg(long, value_name = "GLOB")]
    vertex: Option<String>,
    /// Tell only of this address, module, glob or unit (repeatable)
    #[arg(long, value_name = "GLOB", conflicts_with = "vertex")]
    only: Vec<String>,
    /// List the API calls, with their retries folded
    #[arg(long)]
    calls: bool,
    /// List only the API calls that were refused or not answered in the end
    #[arg(long)]
    failed: bool,
    /// Print what one stage of the reading makes of the log
    #[arg(long, hide = true, value_name = "STAGE")]
    dump: Option<Stage>,
    #[command(flatten)]
    report: ReportFlags,
}

/// Handles the hidden `--dump` flag, which prints what one stage of the parser makes of each log.
pub(super) fn dump<'a>(
    logs: impl IntoIterator<Item = &'a PathBuf>,
    stage: Stage,
    flags: &ReportFlags,
) -> Result<Exit> {
    let sources = load::sources(logs);
    flags
        .output
        .check_writable(sources.iter().map(|source| source.path.as_path()))?;
    let user_rules = flags.settings()?.user_rules;
    let dumps: Result<String> = sources
        .iter()
        .map(|source| source.dump(stage, &user_rules))
        .collect();
    flags.output.write(dumps?)?;
    Ok(Exit::Same)
}

impl Show {
    pub(super) fn run(self) -> Result<Exit> {
        if let Some(stage) = self.dump {
            return dump([&self.log], stage, &self.report);
        }
        let output = &self.report.output;
        output.check_writable([LogSource::new(&self.log).path.as_path()])?;
        let run = &read_one(&self.log, &self.report.config, &self.report.secrets)?;
        let only = self
            .only
            .iter()
            .cloned()
            .chain(self.vertex.as_deref().map(|glob| canonical_glob(glob, run)))
            .collect();
        let criteria = Criteria {
            only,
            ..Criteria::default()
        };
        if self.calls || self.failed {
            check_globs(&criteria.only, |glob| compare::has_match(run, glob))?;
            output.report(&calls(run, &criteria, self.failed)?)?;
        } else if self.vertex.is_some() {
            if output.format() != Format::Text {
                bail!("--vertex prints text only; leave out --format, or use --only");
            }
            output.write(lines_about(run, &criteria)?)?;
        } else {
            check_globs(&criteria.only, |glob| compare::has_match(run, glob))?;
            // If `--only` names whole units (parts of the log with their own commands, such as
            // Terragrunt folders), leave out the other units.
            let narrowed = criteria.narrowed(run, &[run]);
            let run = narrowed.as_ref().unwrap_or(run);
            output.summary(&compare::summarize(run, &criteria)?, run)?;
        }
        Ok(Exit::Same)
    }
}

/// The user may give an address as old Terraform versions log it. This converts such an address to
/// the canonical form, the one that the parsed run uses. A glob that already matches something in
/// the run is returned unchanged.
fn canonical_glob(glob: &str, run: &Run) -> String {
    match addresses::canonical(glob) {
        CanonicalName::Vertex(address, _) if !compare::has_match(run, glob) => address,
        _ => glob.to_owned(),
    }
}

fn calls(run: &Run, criteria: &Criteria, only_failed: bool) -> Result<json::Calls> {
    require_lines(run)?;
    let is_wanted = |command: &Command, call: &json::CallJson| {
        // If the log does not show which vertex made a call, any of the candidates may have made
        // it. The call is listed if the filter lets any possible caller through.
        let mut callers = call
            .candidates
            .iter()
            .map(Some)
            .chain([call.vertex.as_ref()]);
        callers.any(|vertex| !criteria.hides(vertex, command.unit.as_deref()))
            && (!only_failed || call.has_failed)
    };
    Ok(json::Calls::new(&run.commands, is_wanted))
}

fn lines_about(run: &Run, criteria: &Criteria) -> Result<String> {
    require_lines(run)?;
    let is_wanted = |command: &Command, vertex: &Address| {
        !criteria.hides(Some(vertex), command.unit.as_deref())
    };
    let planned = |command| {
        compare::planned_changes(command)
            .into_iter()
            .filter(move |it| is_wanted(command, &it.vertex))
    };
    let changes: Vec<_> = run.commands.iter().flat_map(planned).collect();
    vertex_logs::vertex(run, &is_wanted, &changes).with_context(|| {
        let known = run
            .commands
            .iter()
            .flat_map(|command| command.evidence.vertices())
            .map(|it| it.text().as_str());
        let known = Vec::from_iter(known.collect::<indexmap::IndexSet<_>>());
        // `--vertex` excludes `--only`, so the list holds just its one glob.
        let wanted = criteria.only.concat();
        let hint = match similar::get_close_matches(
            wanted.as_str(),
            &known,
            MAX_SUGGESTIONS,
            MIN_SIMILARITY,
        )
        .as_slice()
        {
            [] => "`tflogdiff normalize` lists those that it has".to_owned(),
            close => format!("did you mean {}?", some_of(close, MAX_SUGGESTIONS)),
        };
        format!("{} has no line about {wanted}; {hint}", run.name)
    })
}
