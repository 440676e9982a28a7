//! `upgrade`: plans each stack (root module) before and after an upgrade, and says whether that is
//! safe.
//!
//! Before is a git revision, and after is the working tree. With only `--to`, both are the working
//! tree, and after has the named versions. `stacks` finds both configurations, `plans` runs them in
//! scratch copies, and `answer` turns the two plans into the stack's answer. Whatever goes wrong in
//! one stack makes its answer `unknown`, and hides no other.

mod absolute_paths;
mod answer;
mod git;
mod plans;
mod stacks;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};

pub(crate) use self::git::Revision;
use self::plans::Planner;
pub(crate) use self::stacks::Core;
use self::stacks::StackFolder;
use crate::analyze::compare::{Criteria, names_unit};
use crate::commands::runner::{self, Signals};
use crate::commands::scratch::{Arguments, PLUGIN_CACHE, Pin};
use crate::model::GateResult;
use crate::model::upgrade::Answer;
use crate::parse::mask::UserRules;
use crate::report::json::{UpgradeJson, UpgradeStack};

pub(crate) struct UpgradeRequest<'a> {
    /// The stacks' folders, or globs of them.
    pub globs: &'a [PathBuf],
    /// The side before. `None` if that is the working tree too.
    pub revision: Option<&'a Revision>,
    /// The binary of Terraform or OpenTofu that the user has now.
    pub core: &'a Path,
    /// The binary for the side after, if `--to` names one.
    pub new_core: Option<Core>,
    /// The provider versions that `--to` names.
    pub pins: &'a [Pin],
    pub arguments: &'a Arguments,
    /// tflogdiff's cache folder.
    pub cache: &'a Path,
    /// Whether providers come from `--plugin-dir`, and so must not stay in a shared cache.
    pub has_plugin_folders: bool,
    /// The folder that `--binaries` names.
    pub binaries: Option<&'a Path>,
    /// The end of a suggested `bisect` command, which repeats the user's flags.
    pub bisect_flags: &'a [String],
    /// The environment variables that Terraform does not get.
    pub withheld_variables: &'a [&'a str],
    /// Whether to plan even if nothing differs between the sides.
    pub plans_if_alike: bool,
    pub kept_logs: Option<&'a Path>,
    pub jobs: usize,
    pub timeout: Option<Duration>,
    pub user_rules: &'a Arc<UserRules>,
    pub criteria: &'a Criteria,
    /// Prints a line of progress.
    pub notify: fn(&str),
}

impl UpgradeRequest<'_> {
    /// `Err` means that the input is bad, or that the user interrupted.
    pub(crate) fn run(&self) -> Result<UpgradeJson> {
        // From here on a signal is only counted, so that every temporary folder is deleted.
        let signals = Signals::catch()?;
        let result = self.judge_all();
        if signals.count() > 0 {
            bail!("interrupted");
        }
        result
    }

    fn judge_all(&self) -> Result<UpgradeJson> {
        let checkout = self.revision.map(Revision::check_out).transpose()?;
        let mut found = stacks::find(self, checkout.as_ref())?;
        let are_any_named = !found.is_empty();
        found.retain(|it| {
            !self
                .criteria
                .ignore
                .iter()
                .any(|glob| names_unit(glob, &it.name))
        });
        if are_any_named && found.is_empty() {
            bail!("--ignore leaves no stack to plan");
        }
        let (skipped, found): (Vec<_>, Vec<_>) = found.into_iter().partition(has_no_configuration);
        if found.is_empty() {
            bail!(
                "no folder that was named holds a configuration; name the stacks' folders, as in `stacks/*`"
            );
        }
        self.check_something_differs(&found)?;

        let temporary_cache = tempfile::Builder::new()
            .prefix("tflogdiff-plugins-")
            .tempdir()?;
        let planner = self.planner(temporary_cache.path())?;
        let done = AtomicUsize::new(0);
        let answers = runner::in_parallel(&found, self.jobs, |stack, signals| {
            let answer = self.judge(stack, &planner, signals);
            let done = done.fetch_add(1, Ordering::Relaxed) + 1;
            if signals.count() == 0 {
                (self.notify)(&format!(
                    "[{done}/{}] {}: {}",
                    found.len(),
                    stack.name,
                    answer.answer
                ));
            }
            answer
        })?;
        // A stack with no lock file shows only now which versions it has.
        let changes_nothing =
            |it: &UpgradeStack| it.answer != Answer::Unknown && it.version_changes.is_empty();
        if self.revision.is_none() && answers.iter().all(changes_nothing) {
            bail!(SAME_VERSIONS);
        }
        Ok(UpgradeJson {
            skipped: skipped.into_iter().map(|it| it.name).collect(),
            ..UpgradeJson::new(answers, &self.criteria.fail_on)
        })
    }

    fn check_something_differs(&self, stacks: &[StackFolder]) -> Result<()> {
        if self.plans_if_alike {
            return Ok(());
        }
        for stack in stacks {
            match &stack.sides {
                Ok(sides) if sides.are_alike(self.pins).unwrap_or(false) => {}
                _ => return Ok(()),
            }
        }
        match self.revision {
            Some(revision) => bail!(
                "nothing differs between {} and the working tree; edit the configuration, name an earlier commit with --base, or a new version with --to",
                revision.name
            ),
            None => bail!(SAME_VERSIONS),
        }
    }

    /// `temporary` is a folder that lasts for this run.
    fn planner(&self, temporary: &Path) -> Result<Planner<'_>> {
        let users_cache = std::env::var_os("TF_PLUGIN_CACHE_DIR").filter(|it| !it.is_empty());
        let own_folder = if self.has_plugin_folders {
            temporary
        } else {
            self.cache
        };
        let plugin_cache = match users_cache {
            Some(folder) if !self.has_plugin_folders => std::path::absolute(folder)?,
            _ => own_folder.join(PLUGIN_CACHE),
        };
        std::fs::create_dir_all(own_folder)
            .and_then(|()| std::fs::create_dir_all(&plugin_cache))
            .context("set --cache-dir to a folder that you can write")?;
        Ok(Planner {
            request: self,
            init_lock: own_folder.join("plugins.lock"),
            plugin_cache,
        })
    }

    fn judge<'a>(
        &self,
        stack: &'a StackFolder,
        planner: &Planner<'a>,
        signals: &'a Signals,
    ) -> UpgradeStack {
        let without_plan = |answer, reason: &str, gate| {
            let mut result =
                UpgradeStack::with_answer(&stack.name, answer, self.user_rules.quote(reason));
            result.gate = (!self.criteria.fail_on.is_empty()).then_some(gate);
            result
        };
        let unknown = |error: &anyhow::Error| {
            without_plan(
                Answer::Unknown,
                &format!("{error:#}"),
                GateResult::Undecided,
            )
        };
        let sides = match &stack.sides {
            Ok(sides) => sides,
            Err(error) => return unknown(error),
        };
        let Some(after) = &sides.configurations.bad else {
            let reason = "the stack is gone, and nothing manages the objects that it may have left";
            return without_plan(Answer::Review, reason, GateResult::Fails);
        };
        if signals.count() == 0 {
            (self.notify)(&format!("planning {}", stack.name));
        }
        planner
            .plan(sides, after, signals)
            .and_then(|plans| answer::of_stack(stack, plans, self))
            .unwrap_or_else(|error| unknown(&error))
    }
}

const SAME_VERSIONS: &str =
    "nothing differs: every stack has the version that --to names, or does not use that provider";

fn has_no_configuration(stack: &StackFolder) -> bool {
    let sides = stack.sides.as_ref();
    sides.is_ok_and(|sides| {
        sides
            .configurations
            .as_ref()
            .both()
            .iter()
            .all(|it| it.is_none())
    })
}
