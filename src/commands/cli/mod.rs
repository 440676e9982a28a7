//! The command line. This module parses the arguments, runs a subcommand and turns its result into
//! an exit code. It also holds the flags that several subcommands share, and merges them with
//! `tflogdiff.toml`. It is public only so that the binary can call it.

mod bisect;
mod ci_commands;
mod compare;
mod gate;
mod judge;
mod manuals;
mod output;
mod profile;
mod record;
mod releases;
mod rules;
mod scrub;
mod show;
mod snapshot;
mod suggest;
mod triage;
mod upgrade;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::{Args, Parser, Subcommand};

use crate::analyze::compare::Criteria;
use crate::commands::config::Config;
use crate::model::{EffectKind, Gate, GateResult, Verdict};
use crate::parse::mask::UserRules;
use crate::report::json::Stacks;

/// The exit code. The first three variants are 0, 1 and 2, as for the Unix `diff`. The variants are
/// ordered, so that `max` picks the worst result.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    /// Also plain success, for a subcommand that compares nothing.
    Same,
    Different,
    Error,
    /// The exit code of the program that `record` ran, or a code with a meaning of its own, as in
    /// `bisect`.
    Code(u8),
}

/// Compare two Terraform or OpenTofu logs, and see where and why the runs diverge.
#[derive(Parser)]
#[command(
    version = env!("TFLOGDIFF_VERSION"),
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true,
    max_term_width = 110
)]
#[command(after_help = compare::DIFF_EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<CliCommand>,
    #[command(flatten)]
    diff: Option<compare::Diff>,
}

#[derive(Subcommand)]
enum CliCommand {
    Diff(compare::Diff),
    Show(show::Show),
    Normalize(compare::Normalize),
    Record(record::RecordArgs),
    #[command(subcommand)]
    Snapshot(snapshot::Snapshot),
    #[command(subcommand)]
    Gate(gate::GateArgs),
    Upgrade(Box<upgrade::Upgrade>),
    Bisect(Box<bisect::Bisect>),
    Profile(profile::ProfileArgs),
    Triage(triage::TriageArgs),
    Scrub(scrub::Scrub),
    Rules(rules::Rules),
    Completions(manuals::Completions),
    Man(manuals::Man),
}

/// Runs the subcommand that the process's arguments name.
pub fn main() -> ExitCode {
    if let Some(suggestion) = suggest::mistyped_command() {
        output::print_error(&format!("tflogdiff: {suggestion}"));
        return ExitCode::from(2);
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // A usage error, unlike `--help`, goes to standard error. Under `git bisect run`, clap's
        // exit code 2 would mark the commit as bad.
        Err(error) if error.use_stderr() && judge::is_invoked() => {
            let _ = error.print();
            return ExitCode::from(judge::GIT_ABORT);
        }
        Err(error) => error.exit(),
    };
    // Without a subcommand, the arguments are those of `diff`.
    let result = match cli.command.or(cli.diff.map(CliCommand::Diff)) {
        Some(CliCommand::Diff(diff)) => diff.run(),
        Some(CliCommand::Show(show)) => show.run(),
        Some(CliCommand::Normalize(normalize)) => normalize.run(),
        Some(CliCommand::Record(record)) => record.run(),
        Some(CliCommand::Snapshot(snapshot)) => snapshot.run(),
        Some(CliCommand::Gate(gate)) => gate.run(),
        Some(CliCommand::Upgrade(upgrade)) => upgrade.run(),
        Some(CliCommand::Bisect(bisect)) => bisect.run(),
        Some(CliCommand::Profile(profile)) => profile.run(),
        Some(CliCommand::Triage(triage)) => triage.run(),
        Some(CliCommand::Scrub(scrub)) => scrub.run(),
        Some(CliCommand::Rules(rules)) => rules.run(),
        Some(CliCommand::Completions(completions)) => completions.run(),
        Some(CliCommand::Man(man)) => man.run(),
        None => Err(anyhow::anyhow!(
            "name one or two logs; see `tflogdiff --help`"
        )),
    };
    let exit = result.unwrap_or_else(|error| {
        output::print_error(&format!("tflogdiff: {error:#}"));
        Exit::Error
    });
    ExitCode::from(match exit {
        Exit::Same => 0,
        Exit::Different => 1,
        Exit::Error => 2,
        Exit::Code(code) => code,
    })
}

#[derive(Args, Default)]
struct ConfigFlag {
    /// Use this file instead of the nearest tflogdiff.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Args, Default)]
struct SecretsFlag {
    /// Do not redact secrets
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Args, Default)]
struct FilterFlags {
    /// Hide differences at the addresses, attributes, units or stacks that match, such as
    /// 'module.dns' or 'aws_instance.*.user_data' (repeatable)
    #[arg(long, value_name = "GLOB")]
    ignore: Vec<String>,
    /// Hide differences everywhere else (repeatable)
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
}

#[derive(Args, Default)]
struct StrictnessFlags {
    /// Also count log lines that carry no known fact
    #[arg(long)]
    strict: bool,
    /// Call the bad run regressed if it took more than this many times as long
    #[arg(long, value_name = "FACTOR", value_parser = parse_factor)]
    max_slowdown: Option<f64>,
}

#[derive(Args)]
struct GateFlag {
    /// Exit 1 only for these, where the bad run has one that the good run lacks
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    fail_on: Vec<EffectKind>,
}

/// What every command that prints a report takes.
#[derive(Args)]
struct ReportFlags {
    #[command(flatten)]
    output: output::OutputArgs,
    #[command(flatten)]
    secrets: SecretsFlag,
    #[command(flatten)]
    config: ConfigFlag,
}

impl ReportFlags {
    fn settings(&self) -> Result<Settings> {
        self.config.load(&self.secrets)
    }
}

/// The configuration file, with the command-line flags applied to it.
struct Settings {
    user_rules: Arc<UserRules>,
    criteria: Criteria,
    config: Config,
}

impl ConfigFlag {
    fn load(&self, secrets: &SecretsFlag) -> Result<Settings> {
        let mut config = match &self.config {
            Some(path) => Config::load(path)?,
            None => Config::find(&std::env::current_dir()?)?,
        };
        let mut user_rules = std::mem::take(&mut config.user_rules);
        user_rules.secrets.shows_secrets = secrets.show_secrets;
        let criteria = Criteria {
            ignore: config.ignore.clone(),
            only: config.only.clone(),
            ..Criteria::default()
        };
        Ok(Settings {
            user_rules: Arc::new(user_rules),
            criteria,
            config,
        })
    }
}

impl Settings {
    /// Sets `fail_on` from `--fail-on`, or from the configuration if the flag is absent.
    fn gated(mut self, flag: &GateFlag) -> Settings {
        self.criteria
            .fail_on
            .clone_from(if flag.fail_on.is_empty() {
                &self.config.fail_on
            } else {
                &flag.fail_on
            });
        self
    }

    /// Applies the flags. `--ignore` adds to the configuration's list, and `--only` replaces it.
    fn with(mut self, filter: &FilterFlags, strictness: &StrictnessFlags) -> Settings {
        self.criteria.ignore.extend(filter.ignore.iter().cloned());
        if !filter.only.is_empty() {
            self.criteria.only.clone_from(&filter.only);
        }
        self.criteria.strict = strictness.strict;
        self.criteria.max_slowdown = strictness.max_slowdown;
        self
    }
}

/// Fails if an `--only` glob matches nothing. A mistyped glob would hide every difference.
fn check_globs(only: &[String], has_match: impl Fn(&str) -> bool) -> Result<()> {
    match only.iter().find(|glob| !has_match(glob)) {
        Some(glob) => {
            bail!(
                "--only {glob} matches no address, unit or stack; `tflogdiff normalize LOG` lists a log's addresses"
            )
        }
        None => Ok(()),
    }
}

impl Exit {
    /// The exit code of a comparison of many stacks (root modules), which is that of the worst
    /// stack.
    fn of_stacks(result: &Stacks) -> Exit {
        if result.error.is_some() {
            return Exit::Error;
        }
        // A missing stack has a good log and no bad one.
        let mut worst = if result.missing.is_empty() {
            Exit::Same
        } else {
            Exit::Different
        };
        for stack in &result.stacks {
            // A stack has no report if it could not be compared.
            let Some(report) = &stack.report else {
                return Exit::Error;
            };
            worst = worst.max(Exit::of(report.verdict, report.gate.as_ref()));
        }
        // A new stack has no good log. If the stack has a gate (see `of`), the gate decides.
        // Otherwise the stack counts as a change.
        for stack in &result.new {
            worst = worst.max(Exit::of(Verdict::Changed, stack.gate.as_ref()));
        }
        worst
    }

    /// The exit code of one comparison. The verdict says whether the runs differ. With `--fail-on`
    /// there is also a gate, which checks only for the listed kinds of change. The gate's result
    /// then decides in place of the verdict.
    fn of(verdict: Verdict, gate: Option<&Gate>) -> Exit {
        match gate.map(|gate| gate.result) {
            Some(GateResult::Passes) => Exit::Same,
            Some(GateResult::Undecided) => Exit::Error,
            None if verdict == Verdict::Same => Exit::Same,
            Some(GateResult::Fails) | None => Exit::Different,
        }
    }
}

/// Parses `2`, `1.5` or `2x`.
fn parse_factor(text: &str) -> Result<f64, &'static str> {
    text.trim_end_matches('x')
        .parse()
        .ok()
        .filter(|factor: &f64| factor.is_finite() && *factor >= 1.0)
        .ok_or("give a number from 1 up, such as 2 or 1.5")
}

/// Parses `90` (seconds), `90s`, `10m` or `1h 30m`.
fn parse_duration(text: &str) -> Result<std::time::Duration, &'static str> {
    let with_unit = if text.parse::<f64>().is_ok() {
        format!("{text}s")
    } else {
        text.to_owned()
    };
    let duration = with_unit
        .parse::<jiff::SignedDuration>()
        .ok()
        .filter(jiff::SignedDuration::is_positive);
    duration
        .map(|duration| duration.unsigned_abs())
        .ok_or("give a length of time, such as 90s or 10m")
}
