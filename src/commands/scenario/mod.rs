//! Runs the scenarios of `tflogdiff.toml` for `snapshot test`.
//!
//! A scenario is a list of commands. They write one log, which is parsed into a `Run`. That run is
//! compared with the scenario's accepted snapshot, a saved run that the user has approved, to give
//! a `ScenarioResult`. A run that is new or differs is saved as a pending snapshot for the user to
//! review.

mod cleanup;
pub(crate) mod folders;
pub(crate) mod store;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexMap;

use self::cleanup::{CommandEffect, Leftovers};
use self::store::Store;
use crate::analyze::compare::{self, Criteria};
use crate::commands::config::Scenario;
use crate::commands::runner::{self, Invocation, Mode, Recording, Signals};
use crate::model::{Pair, Run, Verdict};
use crate::parse::mask::UserRules;
use crate::report::json::{self, ScenarioResult, ScenarioStatus};
use crate::report::sentences;

pub(crate) struct Tester<'a> {
    pub store: Store<'a>,
    pub user_rules: &'a Arc<UserRules>,
    pub criteria: &'a Criteria,
    pub timeout: Option<Duration>,
    /// In CI nobody could review a pending snapshot, so none is written unless the store has a
    /// `pending_folder`.
    pub is_ci: bool,
}

/// One of the `--jobs` threads that test scenarios side by side. Each has its own count of the
/// user's interrupts.
struct Job<'a> {
    tester: &'a Tester<'a>,
    signals: &'a Signals,
}

impl Tester<'_> {
    /// Runs the scenarios and returns their results in the same order. Scenarios that share a
    /// folder share its Terraform state, so they run one after another.
    pub(crate) fn test_all(
        &self,
        scenarios: &[(&String, &Scenario)],
        jobs: usize,
        notify: fn(&str),
    ) -> Result<Vec<ScenarioResult>> {
        let mut queues: IndexMap<_, Vec<_>> = IndexMap::new();
        for (index, (_, scenario)) in scenarios.iter().enumerate() {
            // Each folder gets a queue of scenario indexes. With one job, all scenarios share the
            // queue under `None`, which keeps them in order.
            let folder = if jobs > 1 {
                scenario.folder.canonicalize().ok()
            } else {
                None
            };
            queues.entry(folder).or_default().push(index);
        }
        let queues: Vec<_> = queues.into_values().collect();
        let results = runner::in_parallel(&queues, jobs, |queue, signals| {
            let job = Job {
                tester: self,
                signals,
            };
            let test = |&index: &usize| {
                let (name, scenario) = scenarios[index];
                (index, job.test(name, scenario, notify))
            };
            queue.iter().map(test).collect::<Vec<_>>()
        })?;
        let mut results: Vec<_> = results.into_iter().flatten().collect();
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

impl Job<'_> {
    /// Runs one scenario. An error is recorded in its result, so that the other scenarios still
    /// run.
    fn test(&self, name: &str, scenario: &Scenario, notify: fn(&str)) -> ScenarioResult {
        notify(&format!("running {name}"));
        let mut result = ScenarioResult {
            name: name.to_owned(),
            status: ScenarioStatus::New,
            report: None,
            unwitnessed: Vec::new(),
            first_failure: None,
            trouble: None,
            left_behind: None,
            matched: Vec::new(),
        };
        if let Err(error) = self.run_and_compare(name, scenario, &mut result) {
            result.status = ScenarioStatus::Trouble;
            result.trouble = Some(self.tester.user_rules.quote(&format!("{error:#}")));
        }
        for message in result.trouble.iter().chain(&result.left_behind) {
            notify(&format!("tflogdiff: scenario {name}: {message}"));
        }
        result
    }

    fn run_and_compare(
        &self,
        name: &str,
        scenario: &Scenario,
        result: &mut ScenarioResult,
    ) -> Result<()> {
        if self.signals.count() > 0 {
            bail!("interrupted before it began");
        }
        let stored = store::existing(&self.tester.store.accepted(name))?;
        let recording = self.record(scenario, &mut result.left_behind)?;
        let mut log = std::fs::File::open(recording.path())?;
        let mut run = crate::commands::load::read(
            &format!("the log of scenario {name}"),
            &mut log,
            self.tester.user_rules,
        )?;
        // In CI the log is not kept, so the report must not point to it.
        let is_ci = self.tester.is_ci;
        run.name = if is_ci {
            "(this run)".to_owned()
        } else {
            recording.path().display().to_string()
        };
        run.can_be_reread = !is_ci;

        if let Some(stored) = &stored {
            self.compare(stored, &run, result)?;
        } else if run.commands.iter().any(|command| !command.has_succeeded()) {
            result.first_failure = Some(json::SummaryJson::new(
                &compare::summarize(&run, &Criteria::default())?,
                &run,
            ));
        }

        let store = &self.tester.store;
        // From here on, save a pending snapshot for the user to review, unless nobody could review
        // it or the run matches the accepted snapshot.
        if is_ci && store.pending_folder.is_none() {
            return Ok(());
        }
        // With `--fail-on`, a run can pass and still differ from its snapshot.
        if result.status == ScenarioStatus::Passed && !result.differs() {
            // Remove any pending snapshot that an earlier test left.
            return store.reject(name);
        }
        let pending = match stored {
            // The accepted snapshot marks the values that are known to vary between runs. Carry
            // those marks over.
            Some(stored) => compare::keep_varying(&stored, &run),
            None => run,
        };
        store::save(&store.pending(name), &pending)?;
        // The report names the temporary log, so keep that file for the user to look into.
        if !is_ci && (result.differs() || result.first_failure.is_some()) {
            recording.keep()?;
        }
        Ok(())
    }

    /// Compares a run with its accepted snapshot, and writes what it finds into `result`.
    fn compare(&self, stored: &Run, run: &Run, result: &mut ScenarioResult) -> Result<()> {
        let pair = Pair {
            good: stored,
            bad: run,
        };
        let other_good_runs = [];
        let report = compare::compare(pair, &other_good_runs, self.tester.criteria)?;
        // "Unwitnessed" is what the snapshot holds and this run's log does not show: kinds of fact,
        // such as API calls, and whole commands.
        let (fact_kinds, commands) = compare::lost_coverage(pair);
        let commands = commands
            .into_iter()
            .map(|command| format!("the {} command", sentences::title(command)));
        result.unwitnessed = fact_kinds
            .into_iter()
            .map(|fact_kind| fact_kind.spec().label.to_owned())
            .chain(commands)
            .collect();
        let report = result
            .report
            .insert(json::ComparisonJson::new(&report, pair));
        result.status = if report.fails() && report.verdict != Verdict::Same {
            ScenarioStatus::Differs
        } else if !report.fails() && result.unwitnessed.is_empty() {
            ScenarioStatus::Passed
        } else {
            // Something is unwitnessed, or the `--fail-on` check does not pass although no
            // difference was found.
            ScenarioStatus::WitnessedLess
        };
        // Record which `--only` globs match something in either run.
        let only = self.tester.criteria.only.iter();
        let has_match =
            |glob: &&String| pair.both().iter().any(|run| compare::has_match(run, glob));
        result.matched = only.filter(has_match).cloned().collect();
        Ok(())
    }

    /// Runs the scenario's commands into one log. A command runs even if an earlier one failed, so
    /// that a `destroy` still cleans up. After one Ctrl-C only clean-up commands run, and only if
    /// something may have been created. After a second Ctrl-C no command runs.
    ///
    /// If resources may remain, `left_behind` is set to a warning, even when the result is `Err`.
    fn record(&self, scenario: &Scenario, left_behind: &mut Option<String>) -> Result<Recording> {
        let mut recording = Some(Recording::temporary()?);
        let mut first_error = None;
        let mut leftovers = Leftovers::default();
        for words in &scenario.commands {
            let effect = CommandEffect::of(words);
            let should_run = match self.signals.count() {
                0 => true,
                1 => effect == CommandEffect::CleanUp && leftovers.may_have_created(),
                _ => false,
            };
            if !should_run {
                leftovers.note(words, None);
                continue;
            }
            if let Some(selection) = leftovers.failed_selection(effect) {
                bail!(
                    "`{selection}` failed, so the rest would run in another workspace; nothing was changed"
                );
            }
            let mode = if effect == CommandEffect::CleanUp {
                Mode::CleanUp
            } else {
                Mode::Unattended
            };
            let invocation = self.invocation(scenario, words, mode);
            match invocation.and_then(|it| it.run(recording.as_ref(), self.signals)) {
                // With nothing to clean up, there is no reason to go on.
                Err(error) if !leftovers.may_have_created() => return Err(error),
                Err(error) => {
                    leftovers.note(words, None);
                    first_error.get_or_insert(error);
                }
                Ok(finished) => {
                    leftovers.note(words, Some(&finished));
                    if let Err(error) = finished.with_whole_log() {
                        // The disk may be full. Deleting the log makes room for the other commands.
                        recording = None;
                        first_error.get_or_insert(error);
                    }
                }
            }
        }
        if self.signals.count() > 0 {
            first_error = Some(anyhow!("interrupted"));
        }
        *left_behind = leftovers.unfinished(first_error.is_some()).map(|commands| {
            let folder = scenario.folder.display();
            self.tester.user_rules.quote(&format!(
                "what it created may remain. These did not finish in {folder}: {commands}"
            ))
        });
        match first_error {
            Some(error) => Err(error),
            None => recording.context("the log is gone"),
        }
    }

    fn invocation(&self, scenario: &Scenario, words: &[String], mode: Mode) -> Result<Invocation> {
        let mut words: Vec<OsString> = words.iter().map(Into::into).collect();
        // Make a program such as `./plan.sh` absolute. Platforms disagree on whether it is relative
        // to our working directory or to the child's.
        if let Some(program) = words
            .first_mut()
            .filter(|program| program.to_string_lossy().starts_with('.'))
        {
            *program = std::path::absolute(scenario.folder.join(&*program))?.into();
        }
        let configured = scenario
            .environment
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let environment = [("TF_INPUT", "0"), ("TF_IN_AUTOMATION", "1")]
            .into_iter()
            .chain(configured);
        Ok(Invocation {
            words,
            folder: Some(scenario.folder.clone()),
            environment: environment
                .map(|(name, value)| (name.into(), Some(value.into())))
                .collect(),
            mode,
            timeout: self.tester.timeout,
        })
    }
}
