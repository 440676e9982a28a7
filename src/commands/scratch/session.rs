//! Runs one Terraform binary in one scratch copy: `init` with its safety checks, then any command
//! with its log recorded, and `show -json` for a saved plan.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use semver::Version;
use serde_json::Value;

use super::arguments::{Arguments, Operation};
use super::configuration::{Configuration, DEFAULT_WORKSPACE};
use super::copy::{DATA_FOLDER, Scratch};
use super::provider::Pin;
use super::state::{Backend, StateCopy};
use crate::commands::load::LogSource;
use crate::commands::releases::binaries::Tool;
use crate::commands::releases::versions::parse_version;
use crate::commands::runner::{Finished, Invocation, Mode, Recording, Signals};
use crate::model::Run;
use crate::parse::mask::UserRules;

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub(crate) struct Interrupted;

pub(crate) struct Session<'a> {
    pub configuration: &'a Configuration,
    pub scratch: Scratch,
    pub binary: &'a Path,
    pub tool: Tool,
    /// The provider versions that must run.
    pub pins: Vec<Pin>,
    pub arguments: &'a Arguments,
    /// Variables to set, or with `None` to unset, for every command.
    pub environment: Vec<(OsString, Option<OsString>)>,
    pub timeout: Option<Duration>,
    pub signals: &'a Signals,
    pub user_rules: &'a Arc<UserRules>,
    /// The version of Terraform or OpenTofu that `init` logged, once it has run.
    pub logged_version: Option<Version>,
}

/// An `init` or a `get` that exited with an error.
pub(crate) struct InitFailure {
    pub recording: Recording,
    /// `None` if the command wrote no log.
    pub run: Option<Run>,
    pub exit_code: i32,
}

impl Session<'_> {
    /// Writes the override files that pin the providers.
    pub(crate) fn write_pins(&self) -> Result<()> {
        let mut pins = self.pins.iter();
        pins.try_for_each(|pin| pin.write(self.configuration, &self.scratch, self.tool))
    }

    /// Runs `init`, and points the copy at a state that it cannot harm: an empty one for an apply,
    /// and for a plan with a local backend, a copy of the user's.
    pub(crate) fn initialize(&mut self) -> Result<Option<InitFailure>> {
        let arguments = self.arguments;
        if arguments.operation == Operation::Apply {
            self.state().start_empty()?;
        }
        let failure = self.prepare("init", &[], arguments.for_init())?;
        let will_plan = failure.is_none() && arguments.operation == Operation::Plan;
        // Check that the plan would use the same backend settings as the user's own `init`, unless
        // the user has chosen settings with a flag such as `-backend-config`.
        if will_plan && !arguments.sets_backend() {
            self.state().check_backend_settings()?;
        }
        match self.state().backend()? {
            // The state's path may be absolute or set by an argument, so it is known only after
            // `init`. Copy that state, and initialize again to use the copy.
            Backend::Local(paths) if will_plan => {
                self.state().start_from_copy_of(&paths)?;
                let flags = arguments.for_init_without_backend();
                self.prepare("init", &["-reconfigure"], flags)
            }
            _ => Ok(failure),
        }
    }

    /// Runs `init` or `get`. The log is returned only on failure: the log of a successful `init`
    /// differs from version to version, and is not what is compared.
    pub(crate) fn prepare(
        &mut self,
        command: &str,
        own_flags: &[&str],
        flags: Vec<String>,
    ) -> Result<Option<InitFailure>> {
        let mut invocation = self.invocation(command, own_flags, flags);
        // Only the second `init` has a flag of our own, `-reconfigure`.
        let is_first_init = own_flags.is_empty();
        // The first `init` may still use the user's local backend, which would create the
        // workspace's folder among the user's own files. So it runs in the default workspace, which
        // has no such folder.
        if is_first_init && self.configuration.root.backend() == Some("local") {
            invocation
                .environment
                .push(("TF_WORKSPACE".into(), Some(DEFAULT_WORKSPACE.into())));
        }
        let (recording, finished) = self.record(&invocation)?;
        let run = LogSource::new(recording.path()).open(self.user_rules).ok();
        self.logged_version = run
            .iter()
            .flat_map(|run| &run.commands)
            .find_map(|command| parse_version(command.versions.core.as_ref()?));
        if finished.code == 0 {
            return Ok(None);
        }
        Ok(Some(InitFailure {
            recording,
            run,
            exit_code: finished.code,
        }))
    }

    /// Returns a saved plan's JSON, as one line. Some versions need the variables for `show` and
    /// others reject them, so `show` is tried first with the variables and then without.
    pub(crate) fn show(&self, plan_file: &str) -> Result<Option<String>> {
        let mut attempts = vec![self.arguments.variables(), Vec::new()];
        // Without variables, the two attempts are the same.
        attempts.dedup();
        for flags in attempts {
            let flags = [flags, vec![plan_file.to_owned()]].concat();
            let (output, finished) = self.output_of(self.invocation("show", &["-json"], flags))?;
            // The output may hold other lines besides the plan's JSON.
            let text = std::fs::read(output.path())?;
            let is_plan = |line: &&str| {
                serde_json::from_str(line)
                    .is_ok_and(|document: Value| document["planned_values"].is_object())
            };
            let text = String::from_utf8_lossy(&text);
            let plan = text.lines().find(is_plan);
            if finished.code == 0 && plan.is_some() {
                return Ok(plan.map(str::to_owned));
            }
        }
        Ok(None)
    }

    /// Runs a command with logging off, and captures only what it prints.
    pub(crate) fn output_of(&self, mut invocation: Invocation) -> Result<(Recording, Finished)> {
        let log_settings = ["TF_LOG", "TF_LOG_PATH"].map(|name| (name.into(), None));
        invocation.environment.extend(log_settings);
        self.record(&invocation)
    }

    /// Runs a Terraform command and captures its log, the `Recording`. Fails if the log shows that
    /// a provider did not run in its pinned version.
    pub(crate) fn record(&self, invocation: &Invocation) -> Result<(Recording, Finished)> {
        self.check_not_interrupted()?;
        let recording = Recording::temporary()?;
        let finished = invocation
            .run(Some(&recording), self.signals)?
            .with_whole_log()?;
        self.check_not_interrupted()?;
        for pin in &self.pins {
            pin.check(recording.path())?;
        }
        Ok((recording, finished))
    }

    /// `own_flags` are those that tflogdiff adds, and `flags` are the user's. The command is only
    /// built here, and not run.
    pub(crate) fn invocation(
        &self,
        command: &str,
        own_flags: &[&str],
        flags: Vec<String>,
    ) -> Invocation {
        // Unset `TF_CLI_ARGS*`, whose words `Arguments` has already put among the flags.
        let to_unset = std::env::vars_os()
            .filter(|(name, _)| name.to_string_lossy().starts_with("TF_CLI_ARGS"));
        let to_set: [(&str, OsString); 6] = [
            ("CHECKPOINT_DISABLE", "1".into()),
            ("TF_INPUT", "0".into()),
            ("TF_IN_AUTOMATION", "1".into()),
            // Relative, since `init` records each module's folder under it, and the copy may move.
            ("TF_DATA_DIR", DATA_FOLDER.into()),
            ("TF_WORKSPACE", self.configuration.workspace.clone().into()),
            ("PWD", self.scratch.folder.clone().into()),
        ];
        let first_words = [self.binary.into(), command.into()]
            .into_iter()
            .chain(own_flags.iter().map(OsString::from));
        Invocation {
            words: first_words
                .chain(flags.into_iter().map(OsString::from))
                .collect(),
            folder: Some(self.scratch.folder.clone()),
            environment: to_unset
                .map(|(name, _)| (name, None))
                .chain(to_set.map(|(name, value)| (name.into(), Some(value))))
                .chain(self.environment.iter().cloned())
                .collect(),
            mode: Mode::Unattended,
            timeout: self.timeout,
        }
    }

    pub(crate) fn state(&self) -> StateCopy<'_> {
        StateCopy {
            configuration: self.configuration,
            scratch: &self.scratch,
        }
    }

    pub(crate) fn check_not_interrupted(&self) -> Result<()> {
        if self.signals.count() > 0 {
            return Err(Interrupted.into());
        }
        Ok(())
    }
}

/// Runs the binary `core` with the argument `version`, to learn which tool and version it is. It
/// runs in `folder`, since `core` may be a version manager's wrapper, which chooses the
/// real binary by the folder.
pub(crate) fn identify(core: &Path, folder: &Path) -> Option<(Tool, Version)> {
    let mut command = std::process::Command::new(core);
    command
        .arg("version")
        .current_dir(folder)
        // Turn off the online check for a newer version.
        .env("CHECKPOINT_DISABLE", "1")
        .env_remove("TF_LOG_PATH")
        .env_remove("TF_CLI_ARGS");
    let output = command.output().ok()?;
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .find_map(|line| {
            let (title, version) = line.trim().split_once(' ')?;
            let tool = [Tool::Terraform, Tool::Opentofu]
                .into_iter()
                .find(|tool| tool.title() == title)?;
            Some((tool, parse_version(version)?))
        })
}
