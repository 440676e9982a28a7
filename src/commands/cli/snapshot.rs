//! The `snapshot` subcommands. A snapshot is a text file that records what a good run did, for
//! later runs to be compared with. A scenario is a list of commands in `tflogdiff.toml`, and has
//! one accepted snapshot. A pending snapshot is a proposed replacement for the accepted one.
//!
//! `save` writes a snapshot from logs. `test` runs the scenarios through `commands::scenario`.
//! `review`, `accept` and `reject` deal with the pending snapshots that `test` leaves. Except in
//! `test`, `Exit::Same` (exit code 0) means only success.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};

use super::output::{self, Destination, OutputArgs};
use super::{
    ConfigFlag, Exit, FilterFlags, GateFlag, SecretsFlag, Settings, StrictnessFlags, check_globs,
    parse_duration,
};
use crate::analyze::compare;
use crate::commands::load::{read_all, sources};
use crate::commands::scenario::store::{self, Store};
use crate::commands::scenario::{Tester, folders};
use crate::commands::{config, files};
use crate::model::Pair;
use crate::model::Run;
use crate::report::amounts::{count, some_of};
use crate::report::json::{FORMAT_VERSION, ScenarioResult, ScenarioResults, ScenarioStatus};
use crate::report::{Format, sentences};

/// Commit what a healthy run does, and test later runs against it
#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  tflogdiff snapshot save apply.snap good.log
  tflogdiff snapshot test && echo the upgrade changes nothing")]
pub(super) enum Snapshot {
    Save(Save),
    Test(Test),
    /// Step through the pending snapshots, and accept or reject each
    #[command(after_help = "Example:\n  tflogdiff snapshot review")]
    Review(PendingArgs),
    /// Replace snapshots with their pending ones
    #[command(after_help = "Example:\n  tflogdiff snapshot accept network")]
    Accept(PendingArgs),
    /// Discard pending snapshots
    #[command(after_help = "Example:\n  tflogdiff snapshot reject")]
    Reject(PendingArgs),
}

/// Write the facts of a log as a snapshot, which can then stand wherever a good log can
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff snapshot save apply.snap good.log
  tflogdiff snapshot save apply.snap monday.log tuesday.log")]
pub(super) struct Save {
    /// The file to write
    snapshot: PathBuf,
    /// Good runs; what varies among them is noise
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    config: ConfigFlag,
}

/// Run the scenarios in tflogdiff.toml and compare each with its snapshot
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff snapshot test
  tflogdiff snapshot test network -o junit.xml

Exit codes: 0 all passed, 1 some did not, 2 error. With CI=true nothing is written, except to --pending-dir.")]
pub(super) struct Test {
    /// The scenarios to run, or some of one's folders, as in plan/eu/* [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Run this many folders at once
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    #[command(flatten)]
    pending: PendingFlag,
    #[command(flatten)]
    gate: GateFlag,
    /// Interrupt a command that takes longer, such as 10m
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    config: ConfigFlag,
}

#[derive(Args)]
pub(super) struct PendingArgs {
    /// The scenarios [default: all that are pending]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    pending: PendingFlag,
    #[command(flatten)]
    config: ConfigFlag,
}

#[derive(Args)]
struct PendingFlag {
    /// Where pending snapshots go and are found, also in CI [default: beside the others]
    #[arg(long, value_name = "DIR")]
    pending_dir: Option<PathBuf>,
}

impl PendingFlag {
    fn store<'a>(&'a self, settings: &'a Settings) -> Store<'a> {
        Store {
            folder: &settings.config.snapshots,
            pending_folder: self.pending_dir.as_deref(),
        }
    }
}

impl Snapshot {
    pub(super) fn run(self) -> Result<Exit> {
        match self {
            Snapshot::Save(save) => save.run(),
            Snapshot::Test(test) => test.run(),
            Snapshot::Review(pending) => pending.each(review),
            Snapshot::Accept(pending) => pending.each(|store, name, _| accept(store, name)),
            Snapshot::Reject(pending) => {
                pending.each(|store, name, _| store.reject(name).map(|()| "rejected"))
            }
        }
    }
}

impl Save {
    fn run(self) -> Result<Exit> {
        let settings = self.config.load(&SecretsFlag::default())?;
        // Refuse to overwrite a file that is not a snapshot: `existing` fails for such a file. A
        // stream such as `/dev/stdout` needs no check, since it is only appended to.
        if !files::is_stream(&self.snapshot) {
            store::existing(&self.snapshot).context("not overwriting it")?;
        }
        let runs = read_all(&sources(&self.logs), &settings.user_rules)?;
        let (first, others) = runs.split_first().context("name at least one log")?;
        // The snapshot is of the first run. What varies among the runs is treated as noise.
        store::save(
            &self.snapshot,
            &compare::learn_noise(first, &others.iter().collect::<Vec<_>>())?,
        )?;
        warn_of_failures(first);
        output::print_error(&format!("saved {}", self.snapshot.display()));
        Ok(Exit::Same)
    }
}

/// Warns of each Terraform command in a snapshot's run that did not succeed.
fn warn_of_failures(run: &Run) {
    for command in run
        .commands
        .iter()
        .filter(|command| !command.has_succeeded())
    {
        output::print_error(&format!(
            "tflogdiff: warning: the snapshot expects {} to end as `{}`",
            sentences::title(command),
            command.outcome()
        ));
    }
}

fn accept(store: &Store<'_>, name: &str) -> Result<&'static str> {
    store.accept(name)?;
    store::existing(&store.accepted(name))?
        .iter()
        .for_each(warn_of_failures);
    Ok("accepted")
}

fn project_settings(config: &ConfigFlag) -> Result<Settings> {
    let settings = config.load(&SecretsFlag::default())?;
    if settings.config.path.is_none() {
        bail!(
            "there is no {} here or above; create one with a scenario:\n\n  [scenario.plan]\n  commands = [\"terraform init\", \"terraform plan\"]",
            config::FILE_NAME
        );
    }
    Ok(settings)
}

/// The items of `all` that match the user's `names`, in the order of `names`, or all of them if
/// none is given. A name is a glob that is matched like a folder's path, so `plan` also selects
/// `plan/eu`. A name that matches nothing is an error, in which `what` is the word for an item.
fn chosen(names: &[String], mut all: Vec<String>, what: &str) -> Result<Vec<String>> {
    const MAX_LISTED: usize = 12;
    if names.is_empty() {
        return Ok(all);
    }
    for glob in names {
        if all.is_empty() {
            bail!("there is no {what} named {glob}, nor any other");
        }
        if !all.iter().any(|name| compare::names_unit(glob, name)) {
            bail!(
                "there is no {what} named {glob}; choose from {}",
                some_of(&all, MAX_LISTED)
            );
        }
    }
    let position = |name: &String| {
        names
            .iter()
            .position(|glob| compare::names_unit(glob, name))
    };
    all.retain(|name| position(name).is_some());
    all.sort_by_key(position);
    Ok(all)
}

impl Test {
    fn run(self) -> Result<Exit> {
        let settings = project_settings(&self.config)?
            .with(&self.filter, &StrictnessFlags::default())
            .gated(&self.gate);
        let scenarios = &folders::expanded(&settings.config.scenarios)?;
        let names = chosen(&self.names, scenarios.keys().cloned().collect(), "scenario")?;
        if names.is_empty() {
            bail!(
                "{} has no scenario; add a [scenario.NAME] table with `commands`",
                config::FILE_NAME
            );
        }
        if self.output.format() == Format::Html {
            bail!(
                "an HTML report shows one comparison; use --format text, json, markdown or junit here"
            );
        }
        let inputs = [];
        self.output.check_writable(inputs)?;

        let is_ci = std::env::var("CI")
            .is_ok_and(|value| !matches!(value.to_lowercase().as_str(), "" | "0" | "false"));
        let store = self.pending.store(&settings);
        // A snapshot is stale if its scenario no longer exists.
        let stale = store
            .accepted_names()
            .into_iter()
            .filter(|name| !scenarios.contains_key(name));
        let stale = stale
            .map(|name| store.accepted(&name).display().to_string())
            .collect();
        let tester = Tester {
            store,
            user_rules: &settings.user_rules,
            criteria: &settings.criteria,
            timeout: self.timeout,
            is_ci,
        };
        let chosen: Vec<_> = names
            .iter()
            .filter_map(|name| scenarios.get_key_value(name))
            .collect();
        let scenarios = tester.test_all(&chosen, self.jobs.get(), output::print_error)?;
        let results = ScenarioResults {
            format_version: FORMAT_VERSION,
            scenarios,
            stale,
        };
        self.output.report(&results)?;
        self.conclude(&results.scenarios, is_ci)
    }

    /// Checks the `--only` globs, says what to do about the failures, and picks the exit code.
    fn conclude(&self, results: &[ScenarioResult], is_ci: bool) -> Result<Exit> {
        // A scenario without a report was not compared, and a glob might have matched in it. So
        // check the globs only if every scenario has a report.
        if results.iter().all(|result| result.report.is_some()) {
            let matched = || results.iter().flat_map(|result| &result.matched);
            check_globs(&self.filter.only, |glob| matched().any(|it| it == glob))?;
        }
        let count_of = |status| results.iter().filter(|it| it.status == status).count();
        // A scenario in `Trouble` had an error. Any other that did not pass counts as failed.
        let errors = count_of(ScenarioStatus::Trouble);
        let failed = results.len() - count_of(ScenarioStatus::Passed) - errors;
        if failed > 0 {
            let next = match &self.pending.pending_dir {
                Some(folder) => {
                    format!("run `tflogdiff snapshot review --pending-dir {}`, or `accept`, for", folder.display())
                }
                None if is_ci => {
                    "nothing was written because CI is set; run `tflogdiff snapshot test` locally to update".to_owned()
                }
                None => "run `tflogdiff snapshot review`, or `accept` or `reject`, for".to_owned(),
            };
            output::print_error(&format!("{next} {}", count(failed, "snapshot")));
        }
        Ok(match (errors, failed) {
            (0, 0) => Exit::Same,
            (0, _) => Exit::Different,
            _ => Exit::Error,
        })
    }
}

impl PendingArgs {
    /// Calls `act` for each chosen snapshot. `act` returns the word for what it did, such as
    /// `accepted`.
    fn each(
        self,
        act: impl Fn(&Store<'_>, &str, &Settings) -> Result<&'static str>,
    ) -> Result<Exit> {
        let settings = project_settings(&self.config)?;
        let store = self.pending.store(&settings);
        let names = chosen(&self.names, store.pending_names(), "pending snapshot")?;
        if names.is_empty() {
            output::print_error("no snapshot is pending");
        }
        for name in names {
            output::print_error(&format!("{} {name}", act(&store, &name, &settings)?));
        }
        Ok(Exit::Same)
    }
}

fn review(store: &Store<'_>, name: &str, settings: &Settings) -> Result<&'static str> {
    if !std::io::stdin().is_terminal() {
        bail!("review needs a terminal; use `tflogdiff snapshot accept` or `reject` instead");
    }
    output::print(&format!(
        "\n── {name} ──\n{}",
        what_would_change(&store.accepted(name), &store.pending(name), settings)?
    ))?;
    loop {
        output::print(&format!("\n{name}: [a]ccept, [r]eject or [s]kip? "))?;
        match std::io::stdin()
            .lines()
            .next()
            .transpose()?
            .as_deref()
            .map(str::trim)
        {
            Some("a" | "accept") => return accept(store, name),
            Some("r" | "reject") => return store.reject(name).map(|()| "rejected"),
            Some("s" | "skip") | None => return Ok("skipped"),
            Some(_) => {}
        }
    }
}

/// Compares the accepted snapshot with the pending one. If there is nothing to compare, as for a
/// new scenario, returns the pending snapshot's own text.
fn what_would_change(accepted: &Path, pending: &Path, settings: &Settings) -> Result<String> {
    let (Some(good), Some(bad)) = (store::existing(accepted)?, store::existing(pending)?) else {
        return Ok(crate::model::text::printable(&std::fs::read_to_string(pending)?).into_owned());
    };
    let pair = Pair {
        good: &good,
        bad: &bad,
    };
    let also_good = [];
    let report = compare::compare(pair, &also_good, &settings.criteria)?;
    Ok(crate::commands::present::comparison(
        &report,
        pair,
        Format::Text,
        Destination::default().width(),
    )?)
}
