//! Runs a scenario and judges it against its snapshot.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::store::{self, Store};
use crate::compare::{self, Criteria};
use crate::config::Scenario;
use crate::normalize::{Custom, Normalizer};
use crate::report::{ScenarioResult, ScenarioStatus};
use crate::runner::{Invocation, Mode, Recording, Signals};
use crate::vocabulary::{Outcome, Pair, UNKEPT_LOG, Verdict};

pub(crate) struct Tester<'a> {
    pub store: Store<'a>,
    pub custom: &'a Arc<Custom>,
    pub criteria: &'a Criteria,
    pub timeout: Option<Duration>,
    /// False in CI, where nobody could review what was written.
    pub may_write: bool,
    pub signals: Signals,
}

impl Tester<'_> {
    pub(crate) fn test(&self, name: &str, scenario: &Scenario) -> Result<ScenarioResult> {
        let stored = store::existing(&self.store.accepted(name))?;
        let recording = self.record(scenario).with_context(|| format!("scenario {name}"))?;
        let mut log = std::fs::File::open(recording.path())?;
        let mut run = crate::load::read(&format!("the log of scenario {name}"), &mut log, self.custom)?;
        run.name = if self.may_write { recording.path().display().to_string() } else { UNKEPT_LOG.to_owned() };

        let mut result = ScenarioResult {
            name: name.to_owned(),
            status: ScenarioStatus::New,
            report: None,
            unwitnessed: Vec::new(),
            first_failure: None,
        };
        if let Some(stored) = &stored {
            let pair = Pair { good: stored, bad: &run };
            let report = compare::compare(pair, &[], self.criteria)?;
            result.unwitnessed = compare::unwitnessed(pair);
            result.status = match report.verdict {
                Verdict::Same if result.unwitnessed.is_empty() => ScenarioStatus::Passed,
                Verdict::Same => ScenarioStatus::WitnessedLess,
                _ => ScenarioStatus::Differs,
            };
            result.report = Some(report);
        } else if run.commands.iter().any(|command| command.outcome != Outcome::Succeeded) {
            result.first_failure = Some(compare::summarize(&run)?);
        }

        match result.status {
            _ if !self.may_write => {}
            ScenarioStatus::Passed => self.store.reject(name)?,
            _ => {
                store::save(
                    &self.store.pending(name),
                    &stored.map_or_else(|| run.clone(), |stored| compare::keep_varying(&stored, &run)),
                )?;
                if result.status == ScenarioStatus::Differs || result.first_failure.is_some() {
                    recording.keep()?;
                }
            }
        }
        Ok(result)
    }

    /// Every command runs, whatever became of those before it, so that a last `destroy` still cleans up.
    fn record(&self, scenario: &Scenario) -> Result<Recording> {
        let recording = Recording::temporary()?;
        let defaults = [("TF_INPUT", "0"), ("TF_IN_AUTOMATION", "1")].into_iter();
        let environment =
            defaults.chain(scenario.environment.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let environment: Vec<_> = environment.map(|(name, value)| (name.into(), Some(value.into()))).collect();
        for (position, words) in scenario.commands.iter().enumerate() {
            let mut words: Vec<std::ffi::OsString> = words.iter().map(Into::into).collect();
            // Platforms disagree on which folder a relative program is looked for in.
            if let Some(program) = words.first_mut().filter(|program| program.to_string_lossy().starts_with('.')) {
                *program = std::path::absolute(scenario.folder.join(&*program))?.into();
            }
            let invocation = Invocation {
                words,
                folder: Some(scenario.folder.clone()),
                environment: environment.clone(),
                mode: Mode::Unattended,
                timeout: self.timeout,
            };
            invocation.run(Some(&recording), &self.signals)?.with_whole_log()?;
            if self.signals.count() > 0 {
                let unfinished: Vec<_> = scenario.commands[position..].iter().map(|words| words.join(" ")).collect();
                let redactor = Normalizer { custom: self.custom.clone(), ..Normalizer::default() };
                bail!(
                    "interrupted, so what it created may remain. These did not finish in {}: {}",
                    scenario.folder.display(),
                    redactor.quote(&unfinished.join("; "))
                );
            }
        }
        Ok(recording)
    }
}
