//! The subcommands `gate check`, `gate save` and `gate comment`. A gate is a CI check that plans
//! each stack (root module), and compares the plan with the baseline, which is that stack's last
//! good plan. `commands::gate` does the work. This module defines the flags, and writes the result
//! to the terminal, the summary and JUnit files, and GitHub's job summary.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use serde::Serialize;

use super::output::{self, Destination};
use super::{ConfigFlag, Exit, GateFlag, SecretsFlag, parse_duration};
use crate::commands::files::OutputKind;
use crate::commands::gate::{self, GateRequest, JUNIT, SUMMARY};
use crate::report::json::{FORMAT_VERSION, Stacks};
use crate::report::{self, DEFAULT_WIDTH, Format, ToOutline};

const DEFAULT_COMMAND: &str =
    "terraform init -input=false && terraform plan -input=false -lock=false";

/// Plan every stack in CI, and compare each with its last good plan
#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  tflogdiff gate save 'stacks/*'
  tflogdiff gate check 'stacks/*' --fail-on error,replace,delete

The baseline, summary.md and junit.xml are kept in .tflogdiff/.")]
pub(super) enum GateArgs {
    Check(Check),
    /// Plan each stack, and keep the plans that succeed as the baseline. Run it after the apply
    #[command(after_help = "\
Example:
  tflogdiff gate save 'stacks/**/backend.tf'

Exit codes: 0 saved, 1 a plan failed and its stack keeps its older baseline, 2 error.")]
    Save(Planning),
    Comment(CommentArgs),
}

/// Plan each stack, and compare it with the baseline
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff gate check 'stacks/*' --fail-on error,replace,delete
  tflogdiff gate check live --command 'terragrunt run --all -- plan'

Exit codes: 0 passes, 1 fails, 2 error, such as no baseline or a glob that matches nothing.")]
pub(super) struct Check {
    #[command(flatten)]
    gate: GateFlag,
    #[command(flatten)]
    planning: Planning,
}

#[derive(Args)]
pub(super) struct Planning {
    /// Globs of the stacks' folders, or of files in them
    #[arg(value_name = "GLOB", default_value = ".")]
    stacks: Vec<PathBuf>,
    /// What bash runs in each folder
    #[arg(long, value_name = "SCRIPT", default_value = DEFAULT_COMMAND)]
    command: String,
    /// Plan this many stacks at once, or with 0 all of them
    #[arg(short, long, value_name = "N", default_value = "4")]
    jobs: usize,
    /// Interrupt a stack's command if it takes longer, such as 10m
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Then post the summary, as `gate comment` does
    #[arg(long)]
    comment: bool,
    #[command(flatten)]
    config: ConfigFlag,
}

/// Post the last summary on the pull or merge request, or update the one that is there
#[derive(Args)]
#[command(after_help = "\
Example:
  PULL_REQUEST=7 GH_TOKEN=... tflogdiff gate comment

In GitLab CI it takes COMMENT_TOKEN. Without a request to comment on, it does nothing.")]
pub(super) struct CommentArgs {
    /// Tells this gate's comment from those of others [default: the GitLab job's name, or plan]
    #[arg(long)]
    name: Option<String>,
}

impl GateArgs {
    pub(super) fn run(self) -> Result<Exit> {
        match self {
            GateArgs::Check(check) => check.planning.run(Some(&check.gate)),
            GateArgs::Save(planning) => planning.run(None),
            // `Exit::Same` is exit code 0, which here means only success.
            GateArgs::Comment(comment) => post(comment.name.as_deref()).map(|()| Exit::Same),
        }
    }
}

impl Planning {
    /// Plans the stacks and writes the reports. For `gate check`, `gate` is the `--fail-on` flag,
    /// and the plans are compared with the baseline. For `gate save` it is `None`, and the plans
    /// become the baseline.
    fn run(&self, gate: Option<&GateFlag>) -> Result<Exit> {
        let reports = CiReports::new()?;
        // An error is written as a report too, so that an earlier "passes" comment does not stay on
        // the pull request.
        let result = self.plan_stacks(gate).unwrap_or_else(|error| Stacks {
            format_version: FORMAT_VERSION,
            // `quote` redacts any secret in the message.
            error: Some(crate::parse::mask::UserRules::default().quote(&format!("{error:#}"))),
            ..Stacks::default()
        });
        output::print(&report::render(&result, Format::Text, DEFAULT_WIDTH)?)?;
        reports.write(&result, self.comment)?;
        Ok(Exit::of_stacks(&result))
    }

    /// Plans every stack. `gate` is `None` for `gate save`, as in `run`.
    fn plan_stacks(&self, gate: Option<&GateFlag>) -> Result<Stacks> {
        let mut settings = self.config.load(&SecretsFlag::default())?;
        if let Some(gate) = gate {
            settings = settings.gated(gate);
        }
        let request = GateRequest {
            globs: &self.stacks,
            command: &self.command,
            jobs: if self.jobs == 0 {
                usize::MAX
            } else {
                self.jobs
            },
            timeout: self.timeout,
            saves: gate.is_none(),
            user_rules: &settings.user_rules,
            criteria: &settings.criteria,
            notify: output::print_error,
        };
        request.run()
    }
}

/// The reports that a CI job leaves: the summary, the JUnit file and GitHub's job summary.
pub(super) struct CiReports(Vec<(Destination, Format)>);

impl CiReports {
    /// Fails if one of the files exists, and is not an earlier report.
    pub(super) fn new() -> Result<CiReports> {
        let mut reports = vec![
            (Destination::to_file(SUMMARY), Format::Markdown),
            (Destination::to_file(JUNIT), Format::Junit),
        ];
        for (destination, _) in &reports {
            let inputs = [];
            destination.check_writable(OutputKind::Report, inputs)?;
        }
        if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY")
            && !path.is_empty()
        {
            reports.push((Destination::to_file(path), Format::Markdown));
        }
        Ok(CiReports(reports))
    }

    /// Writes each report. With `comments`, it then posts the summary.
    pub(super) fn write(self, result: &(impl ToOutline + Serialize), comments: bool) -> Result<()> {
        for (destination, format) in self.0 {
            let report = report::render(result, format, DEFAULT_WIDTH)?;
            destination.write(report, OutputKind::Report, format)?;
        }
        // A fork's token may lack permission to comment, which is no reason to fail its gate.
        let default_name = None;
        if comments && let Err(error) = post(default_name) {
            output::print_error(&format!("tflogdiff: {error:#}"));
        }
        Ok(())
    }
}

/// Posts the last summary as a comment. `name` distinguishes this comment from the comments of
/// other gates.
fn post(name: Option<&str>) -> Result<()> {
    let summary = std::fs::read_to_string(Path::new(SUMMARY))
        .with_context(|| format!("cannot read {SUMMARY}; run `tflogdiff gate check` first"))?;
    gate::comment::post(&summary, name).context("the summary could not be posted")
}
