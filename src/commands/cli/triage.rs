//! The `triage` subcommand. It hands many logs of one flaky CI job, a log for each run, to
//! `commands::triage` and writes the report. It exits 0 (`Exit::Same`) if every run passed, and
//! otherwise 1 (`Exit::Different`).

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{Exit, ReportFlags};
use crate::commands::{files, triage};

/// Group a flaky job's failures, and find what sets each apart from the runs that passed
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff triage runs/
  tflogdiff triage run-*.log.gz -o triage.html
  tflogdiff triage runs.zip --format json

Exit codes: 0 every run passed, 1 some did not, 2 error.")]
pub(super) struct TriageArgs {
    /// Logs of one job, passing and failing, or folders or archives of them
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    report: ReportFlags,
}

impl TriageArgs {
    pub(super) fn run(self) -> Result<Exit> {
        let listing = files::logs_named(&self.logs)?;
        let output = &self.report.output;
        // Fail early if the report would overwrite one of the logs, or any file but an earlier
        // report.
        output.check_writable(listing.logs.iter().map(PathBuf::as_path))?;
        let result = triage::triage(&listing, &self.report.settings()?.user_rules)?;
        output.report(&result)?;
        Ok(if result.passing == result.runs {
            Exit::Same
        } else {
            Exit::Different
        })
    }
}
