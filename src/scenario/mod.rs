//! Runs a scenario and judges it against its snapshot.

mod cleanup;
pub(crate) mod store;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use self::cleanup::{Purpose, Remains};
use self::store::Store;
use crate::compare::{self, Criteria};
use crate::config::Scenario;
use crate::mask::Custom;
use crate::model::{Pair, Verdict};
use crate::render::report::{self, ScenarioResult, ScenarioStatus};
use crate::render::sentences;
use crate::runner::{Invocation, Mode, Recording, Signals};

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
    /// Trouble is part of the result, so that it costs no other scenario its own.
    pub(crate) fn test(&self, name: &str, scenario: &Scenario) -> ScenarioResult {
        let mut result = ScenarioResult {
            name: name.to_owned(),
            status: ScenarioStatus::New,
            report: None,
            unwitnessed: Vec::new(),
            first_failure: None,
            trouble: None,
            left_behind: None,
        };
        if let Err(error) = self.judge(name, scenario, &mut result) {
            result.status = ScenarioStatus::Trouble;
            result.trouble = Some(self.custom.quote(&format!("{error:#}")));
        }
        result
    }

    fn judge(&self, name: &str, scenario: &Scenario, result: &mut ScenarioResult) -> Result<()> {
        if self.signals.count() > 0 {
            bail!("interrupted before it began");
        }
        let stored = store::existing(&self.store.accepted(name))?;
        let recording = self.record(scenario, &mut result.left_behind)?;
        let mut log = std::fs::File::open(recording.path())?;
        let mut run = crate::load::read(&format!("the log of scenario {name}"), &mut log, self.custom)?;
        run.name = if self.may_write { recording.path().display().to_string() } else { "(this run)".to_owned() };
        run.can_be_reread = self.may_write;

        if let Some(stored) = &stored {
            let pair = Pair { good: stored, bad: &run };
            let report = compare::compare(pair, &[], self.criteria)?;
            let (aspects, commands) = compare::unwitnessed(pair);
            let commands = commands.into_iter().map(|command| format!("the {} command", sentences::title(command)));
            result.unwitnessed =
                aspects.into_iter().map(|aspect| sentences::topic(aspect).to_owned()).chain(commands).collect();
            result.status = match report.verdict {
                Verdict::Same if result.unwitnessed.is_empty() => ScenarioStatus::Passed,
                Verdict::Same => ScenarioStatus::WitnessedLess,
                _ => ScenarioStatus::Differs,
            };
            result.report = Some(report::Comparison::new(&report, pair));
        } else if run.commands.iter().any(|command| !command.has_succeeded()) {
            result.first_failure = Some(report::Summary::new(&compare::summarize(&run, &Criteria::default())?, &run));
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
        Ok(())
    }

    /// Every command runs, whatever became of those before it, so that a `destroy` still cleans up.
    /// After one Ctrl-C only the clean-up does.
    fn record(&self, scenario: &Scenario, left_behind: &mut Option<String>) -> Result<Recording> {
        let mut recording = Some(Recording::temporary()?);
        let (mut trouble, mut remains) = (None, Remains::default());
        for words in &scenario.commands {
            let purpose = Purpose::of(words);
            let should_run = match self.signals.count() {
                0 => true,
                1 => purpose == Purpose::CleanUp && remains.may_have_created(),
                _ => false,
            };
            if should_run && let Some(selection) = remains.failed_selection(purpose) {
                bail!("`{selection}` failed, so the rest would run in another workspace; nothing was changed");
            }
            let mode = if purpose == Purpose::CleanUp { Mode::CleanUp } else { Mode::Unattended };
            let start = || self.invocation(scenario, words, mode)?.run(recording.as_ref(), &self.signals);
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
            self.custom.quote(&format!("what it created may remain. These did not finish in {folder}: {commands}"))
        });
        trouble.map_or_else(|| recording.context("the log is gone"), Err)
    }

    fn invocation(&self, scenario: &Scenario, words: &[String], mode: Mode) -> Result<Invocation> {
        let mut words: Vec<OsString> = words.iter().map(Into::into).collect();
        // Platforms disagree on which folder a relative program is looked for in.
        if let Some(program) = words.first_mut().filter(|program| program.to_string_lossy().starts_with('.')) {
            *program = std::path::absolute(scenario.folder.join(&*program))?.into();
        }
        let own = scenario.environment.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let environment = [("TF_INPUT", "0"), ("TF_IN_AUTOMATION", "1")].into_iter().chain(own);
        Ok(Invocation {
            words,
            folder: Some(scenario.folder.clone()),
            environment: environment.map(|(name, value)| (name.into(), Some(value.into()))).collect(),
            mode,
            timeout: self.timeout,
        })
    }
}
