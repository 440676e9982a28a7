//! Runs the scenarios of `tflogdiff.toml` for `snapshot test`.
//!
//! A scenario is a list of commands. Their log is compared with the accepted snapshot, which gives
//! a `ScenarioResult`. A new or different result is saved as a pending snapshot for the user to
//! review.

mod cleanup;
pub(crate) mod folders;
pub(crate) mod store;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexMap;

use self::cleanup::{CommandEffect, Remains};
use self::store::Store;
use crate::analyze::compare::{self, Criteria};
use crate::commands::config::Scenario;
use crate::commands::runner::{self, Invocation, Mode, Recording, Signals};
use crate::model::{Pair, Verdict};
use crate::parse::mask::UserRules;
use crate::report::json::{self, ScenarioResult, ScenarioStatus};
use crate::report::sentences;

pub(crate) struct Tester<'a> {
    pub store: Store<'a>,
    pub custom: &'a Arc<UserRules>,
    pub criteria: &'a Criteria,
    pub timeout: Option<Duration>,
    /// In CI nobody could review a pending snapshot, so none is written unless the store has a
    /// `pending_folder`.
    pub is_ci: bool,
}

/// One of the jobs that run side by side. Each counts the user's interrupts for itself.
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
        tell: fn(&str),
    ) -> Result<Vec<ScenarioResult>> {
        let mut queues: IndexMap<_, Vec<_>> = IndexMap::new();
        for (index, (_, scenario)) in scenarios.iter().enumerate() {
            queues
                .entry((jobs > 1).then(|| scenario.folder.canonicalize().ok()))
                .or_default()
                .push(index);
        }
        let queues: Vec<_> = queues.into_values().collect();
        let results = runner::side_by_side(&queues, jobs, |queue, signals| {
            let job = Job {
                tester: self,
                signals,
            };
            let test = |&index: &usize| {
                let (name, scenario) = scenarios[index];
                (index, job.test(name, scenario, tell))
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
    fn test(&self, name: &str, scenario: &Scenario, tell: fn(&str)) -> ScenarioResult {
        tell(&format!("running {name}"));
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
        if let Err(error) = self.judge(name, scenario, &mut result) {
            result.status = ScenarioStatus::Trouble;
            result.trouble = Some(self.tester.custom.quote(&format!("{error:#}")));
        }
        for message in result.trouble.iter().chain(&result.left_behind) {
            tell(&format!("tflogdiff: scenario {name}: {message}"));
        }
        result
    }

    fn judge(&self, name: &str, scenario: &Scenario, result: &mut ScenarioResult) -> Result<()> {
        if self.signals.count() > 0 {
            bail!("interrupted before it began");
        }
        let stored = store::existing(&self.tester.store.accepted(name))?;
        let recording = self.record(scenario, &mut result.left_behind)?;
        let mut log = std::fs::File::open(recording.path())?;
        let mut run = crate::commands::load::read(
            &format!("the log of scenario {name}"),
            &mut log,
            self.tester.custom,
        )?;
        let is_ci = self.tester.is_ci;
        run.name = if is_ci {
            "(this run)".to_owned()
        } else {
            recording.path().display().to_string()
        };
        run.can_be_reread = !is_ci;

        if let Some(stored) = &stored {
            let pair = Pair {
                good: stored,
                bad: &run,
            };
            let report = compare::compare(pair, &[], self.tester.criteria)?;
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
            result.status = match report.fails() {
                true if report.verdict != Verdict::Same => ScenarioStatus::Differs,
                false if result.unwitnessed.is_empty() => ScenarioStatus::Passed,
                _ => ScenarioStatus::WitnessedLess,
            };
            let only = self.tester.criteria.only.iter();
            let has_match =
                |glob: &&String| pair.both().iter().any(|run| compare::has_match(run, glob));
            result.matched = only.filter(has_match).cloned().collect();
        } else if run.commands.iter().any(|command| !command.has_succeeded()) {
            result.first_failure = Some(json::SummaryJson::new(
                &compare::summarize(&run, &Criteria::default())?,
                &run,
            ));
        }

        match result.status {
            _ if is_ci && self.tester.store.pending_folder.is_none() => {}
            ScenarioStatus::Passed if !result.differs() => self.tester.store.reject(name)?,
            _ => {
                store::save(
                    &self.tester.store.pending(name),
                    &stored.map_or_else(
                        || run.clone(),
                        |stored| compare::keep_varying(&stored, &run),
                    ),
                )?;
                if !is_ci && (result.differs() || result.first_failure.is_some()) {
                    recording.keep()?;
                }
            }
        }
        Ok(())
    }

    /// Runs the scenario's commands into one log. A command runs even if an earlier one failed, so
    /// that a `destroy` still cleans up. After one Ctrl-C only clean-up commands run, and after two
    /// none does.
    fn record(&self, scenario: &Scenario, left_behind: &mut Option<String>) -> Result<Recording> {
        let mut recording = Some(Recording::temporary()?);
        let (mut trouble, mut remains) = (None, Remains::default());
        for words in &scenario.commands {
            let purpose = CommandEffect::of(words);
            let should_run = match self.signals.count() {
                0 => true,
                1 => purpose == CommandEffect::CleanUp && remains.may_have_created(),
                _ => false,
            };
            if should_run && let Some(selection) = remains.failed_selection(purpose) {
                bail!(
                    "`{selection}` failed, so the rest would run in another workspace; nothing was changed"
                );
            }
            let mode = if purpose == CommandEffect::CleanUp {
                Mode::CleanUp
            } else {
                Mode::Unattended
            };
            let start = || {
                self.invocation(scenario, words, mode)?
                    .run(recording.as_ref(), self.signals)
            };
            match should_run.then(start) {
                None => remains.note(words, None),
                Some(Err(error)) if !remains.may_have_created() => return Err(error),
                Some(Err(error)) => {
                    remains.note(words, None);
                    trouble.get_or_insert(error);
                }
                Some(Ok(finished)) => {
                    remains.note(words, Some(&finished));
                    if let Err(error) = finished.with_whole_log() {
                        // Deleting the log makes room for the commands that remain.
                        recording = None;
                        trouble.get_or_insert(error);
                    }
                }
            }
        }
        if self.signals.count() > 0 {
            trouble = Some(anyhow!("interrupted"));
        }
        *left_behind = remains.unfinished(trouble.is_some()).map(|commands| {
            let folder = scenario.folder.display();
            self.tester.custom.quote(&format!(
                "what it created may remain. These did not finish in {folder}: {commands}"
            ))
        });
        trouble.map_or_else(|| recording.context("the log is gone"), Err)
    }

    fn invocation(&self, scenario: &Scenario, words: &[String], mode: Mode) -> Result<Invocation> {
        let mut words: Vec<OsString> = words.iter().map(Into::into).collect();
        // Platforms disagree on which folder a relative program is looked for in.
        if let Some(program) = words
            .first_mut()
            .filter(|program| program.to_string_lossy().starts_with('.'))
        {
            *program = std::path::absolute(scenario.folder.join(&*program))?.into();
        }
        let own = scenario
            .environment
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let environment = [("TF_INPUT", "0"), ("TF_IN_AUTOMATION", "1")]
            .into_iter()
            .chain(own);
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
