//! The `bisect judge` subcommand, for use with `git bisect run`. It decides whether one run behaves
//! like a known good log or a known bad one, and answers with the exit codes that git expects.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;

use super::{ConfigFlag, Exit, FilterFlags, SecretsFlag, StrictnessFlags, output, parse_duration};
use crate::commands::bisect::ends::EndLogs;
use crate::commands::bisect::judge::Judgement;
use crate::commands::load::{KeptLog, LogSource};
use crate::commands::runner::{Invocation, Recording, Signals};
use crate::model::Pair;

/// The exit code that `git bisect run` reads as "skip this commit".
const GIT_SKIP: u8 = 125;
/// An exit code that makes `git bisect run` stop.
pub(super) const GIT_ABORT: u8 = 255;

/// Whether the command line is `bisect judge`, even if it does not parse. A usage error must then
/// not exit with the usual 2, which git reads as "this commit is bad".
pub(super) fn is_invoked() -> bool {
    let words: Vec<_> = std::env::args_os()
        .skip(1)
        .take_while(|word| word != "--")
        .collect();
    words.first().is_some_and(|word| word == "bisect") && words.iter().any(|word| word == "judge")
}

/// Judge one run for `git bisect run`: exit 0 like GOOD, 1 like BAD, 125 cannot tell
#[derive(Args)]
#[command(
    after_help = "Example:\n  git bisect run tflogdiff bisect judge /tmp/good.log /tmp/bad.log -- terraform plan"
)]
pub(super) struct JudgeOne {
    /// A log or snapshot of a good run
    good: PathBuf,
    /// A log of the bad run
    bad: PathBuf,
    /// The log to judge
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    log: Option<PathBuf>,
    /// Interrupt the command if it takes longer, such as 10m
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    strictness: StrictnessFlags,
    #[command(flatten)]
    config: ConfigFlag,
    /// Or a command to run here, whose log is judged
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl JudgeOne {
    pub(super) fn run(self) -> Exit {
        self.judge().unwrap_or_else(|error| {
            output::print_error(&format!("tflogdiff: {error:#}"));
            Exit::Code(GIT_ABORT)
        })
    }

    fn judge(self) -> Result<Exit> {
        let settings = self
            .config
            .load(&SecretsFlag::default())?
            .with(&self.filter, &self.strictness);
        let open = |log: &Path| KeptLog::open(LogSource::new(log), &settings.user_rules);
        let good = open(&self.good)?;
        let bad = good.open_next(LogSource::new(&self.bad))?;
        let ends = EndLogs {
            logs: Pair {
                good: &good,
                bad: &bad,
            },
            also_good: &[],
            criteria: &settings.criteria,
        };
        let ends = ends
            .compared()?
            .context("the good and the bad log do not differ, so there is nothing to look for")?;

        // The user gives either a log or a command to run. `recording` is a temporary file for that
        // command's log. If a log was given, the file stays empty.
        let recording = Recording::temporary()?;
        if !self.command.is_empty() {
            let invocation = Invocation {
                words: self.command,
                timeout: self.timeout,
                ..Invocation::default()
            };
            let signals = Signals::catch()?;
            invocation
                .run(Some(&recording), &signals)?
                .with_whole_log()?;
            if signals.count() > 0 {
                bail!("interrupted");
            }
        }
        let judgement = match open(self.log.as_deref().unwrap_or(recording.path())) {
            Ok(log) => ends.judgement(&log)?,
            Err(_) => Judgement::Skipped("there is no Terraform log".to_owned()),
        };
        let (answer, code) = match judgement {
            Judgement::Good => ("good".to_owned(), 0),
            Judgement::Bad => ("bad".to_owned(), 1),
            Judgement::Skipped(reason) => (format!("cannot tell: {reason}"), GIT_SKIP),
        };
        output::print(&format!("{answer}\n")).map(|()| Exit::Code(code))
    }
}
