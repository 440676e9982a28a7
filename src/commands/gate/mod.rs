//! `gate`: plans every stack (root module) of a repository, and compares each plan with a baseline.
//!
//! `folders` finds the stacks, `plan` runs the user's plan command in each, and `baseline` keeps a
//! snapshot of each stack's last good plan. The baseline and the new plans are compared as
//! `tflogdiff GOOD_DIR BAD_DIR` compares two folders of logs. `gitlab` fetches the baseline from a
//! job's artifacts, and `comment` posts the summary.
//!
//! Nothing may pass by being absent. A glob that matches nothing, a stack that cannot be planned
//! and a baseline that is lost each fail the gate.

mod api;
mod baseline;
pub(crate) mod comment;
pub(crate) mod folders;
mod gitlab;
pub(crate) mod plan;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use self::baseline::Baseline;
use self::plan::{Planned, has_plan};
use crate::analyze::compare::Criteria;
use crate::commands::runner::{self, Signals};
use crate::commands::stacks;
use crate::model::{EffectKind, Run};
use crate::parse::mask::UserRules;
use crate::report::json::Stacks;

pub(crate) const SUMMARY: &str = ".tflogdiff/summary.md";
pub(crate) const JUNIT: &str = ".tflogdiff/junit.xml";

pub(crate) struct GateRequest<'a> {
    /// Globs of the stacks' folders, or of files in them.
    pub globs: &'a [PathBuf],
    /// A line for the shell, which plans the stack in the current folder.
    pub command: &'a str,
    pub jobs: usize,
    pub timeout: Option<Duration>,
    /// Whether each plan that succeeds becomes its stack's baseline.
    pub saves: bool,
    pub user_rules: &'a Arc<UserRules>,
    pub criteria: &'a Criteria,
    /// Prints a line of progress.
    pub notify: fn(&str),
}

impl GateRequest<'_> {
    /// Plans the stacks and compares them with the baseline. An error in one stack is part of the
    /// result. `Err` means that the gate as a whole failed or was interrupted.
    pub(crate) fn run(&self) -> Result<Stacks> {
        let folders = folders::find(self.globs)?;
        // From here on a signal is only counted and does not end the process, so that it cannot
        // leave a half-written baseline.
        let signals = Signals::catch()?;
        let baseline = Baseline::new();
        let mut fetch_advice = "";
        if variable("GITLAB_CI").is_some() && !gitlab::fetch_baseline(&baseline)? {
            fetch_advice = gitlab::ADVICE;
        }
        let baseline_stacks = baseline.names()?;
        let has_no_baseline = baseline_stacks.is_empty();
        let plans = self.plan_all(&folders)?;
        if signals.count() > 0 {
            bail!("interrupted");
        }

        // A retry of an old CI run must not replace a baseline that a later CI run has saved.
        let is_outdated = self.saves && baseline.is_from_later_run();
        let updates_baseline = self.saves && !is_outdated;
        if is_outdated {
            (self.notify)("a later run has saved the baseline, so it is left as it is");
        } else if updates_baseline && has_no_baseline {
            (self.notify)("there is no baseline yet, so this run starts one");
        }
        if updates_baseline {
            // Remove the snapshots of the stacks that no glob matches any more.
            for name in baseline_stacks
                .iter()
                .filter(|name| !folders.contains_key(*name))
            {
                baseline.remove(name)?;
            }
        }

        let mut names: BTreeSet<_> = folders.keys().cloned().collect();
        // Include the stacks that are only in the baseline, so that the gate fails on a stack that
        // has disappeared. With `saves`, the disappearance is accepted.
        if !self.saves {
            names.extend(baseline_stacks);
        }
        let read = |name: &str| match plans.get(name) {
            Some(Ok(planned)) => self.runs_to_compare(name, planned, &baseline, updates_baseline),
            Some(Err(error)) => Err(anyhow!("{error:#}")),
            // The stack is only in the baseline. `stacks::compare` reports a stack with no `Run` as
            // missing.
            None => Ok(Vec::new()),
        };
        let (mut result, _) = stacks::compare(&names, read, self.user_rules, &self.gate_criteria());
        if updates_baseline {
            baseline.note_this_run()?;
        }
        if has_no_baseline && !self.saves {
            result.error = Some(format!(
                "there is no baseline, so a stack that is gone would not be seen; save one on the default branch{fetch_advice}"
            ));
        }
        if signals.count() > 0 {
            bail!("interrupted");
        }
        Ok(result)
    }

    fn plan_all<'a>(
        &self,
        folders: &'a BTreeMap<String, PathBuf>,
    ) -> Result<BTreeMap<&'a str, Result<Planned>>> {
        plan::hide_environment();
        let folders = Vec::from_iter(folders);
        let plans = runner::in_parallel(&folders, self.jobs, |&(name, folder), signals| {
            if signals.count() > 0 {
                return (name.as_str(), Err(anyhow!("interrupted")));
            }
            (self.notify)(&format!("planning {name}"));
            (name.as_str(), Planned::record(self, folder, signals))
        })?;
        Ok(plans.into_iter().collect())
    }

    /// Returns the `Run` in a stack's snapshot, if it has one, followed by the `Run` of its new
    /// plan. With `updates_baseline`, a plan that succeeded is saved first, and so is compared with
    /// itself.
    fn runs_to_compare(
        &self,
        name: &str,
        planned: &Planned,
        baseline: &Baseline,
        updates_baseline: bool,
    ) -> Result<Vec<Run>> {
        let run = planned.read(name, self)?;
        let has_succeeded = run.commands.iter().all(|command| command.has_succeeded());
        // A stack that fails keeps its older snapshot.
        if updates_baseline && has_succeeded {
            baseline.save(name, &run)?;
        }
        let good = baseline.read(name, self.user_rules)?;

        // The user's command can succeed without planning, as `terraform validate` does. That is an
        // error if the gate is to fail on planned actions or if the
        // baseline has a plan to compare with.
        let mut kinds = self.criteria.fail_on.iter();
        let asks_about_actions = !self.saves && kinds.any(|kind| kind.needs_plan());
        let needs_plan = asks_about_actions || good.as_ref().is_some_and(has_plan);
        if has_succeeded && needs_plan && !has_plan(&run) {
            bail!("its command succeeded, but made no plan");
        }
        Ok(good.into_iter().chain([run]).collect())
    }

    /// The user's criteria, with `error` added to a non-empty `fail_on`. A stack that cannot be
    /// planned must fail the gate, since its plan could have held any action. With `saves`, the
    /// gate fails on errors only.
    fn gate_criteria(&self) -> Criteria {
        let mut criteria = self.criteria.clone();
        let fail_on = &mut criteria.fail_on;
        if self.saves {
            *fail_on = vec![EffectKind::Error];
        } else if !fail_on.is_empty() && !fail_on.contains(&EffectKind::Error) {
            fail_on.insert(0, EffectKind::Error);
        }
        criteria
    }
}

/// Reads an environment variable. An empty one counts as unset, because that is how CI systems pass
/// a setting that has no value.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn required_variable(name: &str) -> Result<String> {
    variable(name).ok_or_else(|| anyhow!("{name} is not set"))
}
