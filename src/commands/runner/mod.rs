//! Runs Terraform, OpenTofu or Terragrunt with logging turned on, for `record`, `snapshot test`,
//! `gate` and `bisect`.
//!
//! An `Invocation` describes the command to run, which may also be a script that calls one of those
//! tools. Running it collects the trace log, the terminal output, the working directory and the
//! exit status in one `Recording`, since the trace log alone does not show everything that a
//! comparison needs.

mod jobs;
mod process;
mod recording;
mod relay;
mod terragrunt;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

pub(crate) use self::jobs::in_parallel;
pub(crate) use self::process::Signals;
pub(crate) use self::recording::Recording;
use self::relay::{Relays, Shown};
use crate::parse::terraform::{EXIT_STATUS, RECORDED, WORKING_DIRECTORY};

#[derive(Clone, Default)]
pub(crate) struct Invocation {
    /// The program, then its arguments.
    pub words: Vec<OsString>,
    pub folder: Option<PathBuf>,
    /// Variables to set, or with `None` to unset. They are applied last, so they can override
    /// `TF_LOG`.
    pub environment: Vec<(OsString, Option<OsString>)>,
    pub mode: Mode,
    pub timeout: Option<Duration>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    /// The user sees the output and answers the prompts.
    Attended,
    /// The output goes only to the log, and standard input is empty.
    #[default]
    Unattended,
    /// Like `Unattended`, but the first Ctrl-C is not passed on, so that a `destroy` can finish.
    CleanUp,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot run {}; check that it is installed, executable and on PATH", .0.display())]
pub(crate) struct NotStarted(PathBuf);

/// How a command ended.
pub(crate) struct Finished {
    /// The exit code as a shell reports it: 128 plus the signal's number if a signal killed it.
    pub code: i32,
    /// The error that left the log incomplete, such as a full disk.
    pub log_error: Option<io::Error>,
}

impl Finished {
    /// Whether the command was killed or crashed, and so had no chance to save its state.
    pub(crate) fn ended_abruptly(&self) -> bool {
        // The Go runtime's exit code for an uncaught panic.
        const GO_CRASH: i32 = 2;
        // Terraform's exit code after it has caught a panic.
        const CAUGHT_PANIC: i32 = 11;
        // 128 plus SIGINT. Terraform handles that signal, so this code comes from a wrapper script,
        // and does not mean that Terraform was killed.
        const INTERRUPTED_WRAPPER: i32 = 130;
        let was_killed = self.code > 128 && self.code != INTERRUPTED_WRAPPER;
        was_killed || matches!(self.code, GO_CRASH | CAUGHT_PANIC)
    }

    /// Whether the exit code is one with which a plan succeeds. Under `-detailed-exitcode` that is
    /// 2 for a plan with changes.
    pub(crate) fn may_have_planned(&self) -> bool {
        matches!(self.code, 0 | 2)
    }

    /// Fails if the log could not be written in full.
    pub(crate) fn with_whole_log(mut self) -> Result<Finished> {
        match self.log_error.take() {
            Some(error) => Err(error).context("cannot write the log"),
            None => Ok(self),
        }
    }
}

impl Invocation {
    /// Runs the command, and appends its log and output to `recording`. A command that fails, or a
    /// log that cannot be written, is reported in `Finished` and not as an error.
    pub(crate) fn run(&self, recording: Option<&Recording>, signals: &Signals) -> Result<Finished> {
        let (program, arguments) = self
            .words
            .split_first()
            .context("there is no command to run")?;
        let folder = std::path::absolute(self.folder.as_deref().unwrap_or(Path::new(".")))?;
        let folder = folder
            .canonicalize()
            .with_context(|| format!("cannot enter {}", folder.display()))?;
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&folder)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let is_terragrunt = terragrunt::is_run_by(&self.words, &folder);
        self.set_environment(&mut command, recording, is_terragrunt)?;

        // Run the command even if the log cannot be opened, since the command may be a `destroy`.
        let (log, open_error) = match recording.map(Recording::appender).transpose() {
            Ok(log) => (log.map(Arc::new), None),
            Err(error) => (None, Some(error)),
        };
        let mut child = process::Child::start(command, self.mode)
            .with_context(|| NotStarted(program.into()))?;
        let relays = Relays::start(child.outputs(), log.clone(), self.shown(is_terragrunt));
        let code = child.wait(signals, self.timeout, || relays.are_closed())?;

        // End the log with two lines of our own, which give the working directory and the exit
        // status.
        let trailer = format!(
            "\n{RECORDED}{WORKING_DIRECTORY}{}\n{RECORDED}{EXIT_STATUS}{code}\n",
            folder.display()
        );
        let logged = relays.finish_log().and_then(|()| {
            log.as_deref()
                .map_or(Ok(()), |mut log| log.write_all(trailer.as_bytes()))
        });
        relays.finish_screens(signals);
        Ok(Finished {
            code,
            log_error: open_error.or(logged.err()),
        })
    }

    /// Turns Terraform's logging on for `recording`, or off if there is none, and then applies
    /// `self.environment`.
    fn set_environment(
        &self,
        command: &mut Command,
        recording: Option<&Recording>,
        is_terragrunt: bool,
    ) -> Result<()> {
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| is_log_setting(&name.to_string_lossy()))
        {
            command.env_remove(name);
        }
        match recording {
            // Terragrunt labels a line with its unit (root module) only if the line passes through
            // Terragrunt, so `TF_LOG_PATH` is not set. JSON keeps each log record on one line.
            Some(_) if is_terragrunt => command.env("TF_LOG", "json"),
            Some(recording) => command
                .env("TF_LOG", "trace")
                .env("TF_LOG_PATH", std::path::absolute(recording.path())?),
            None => command.env_remove("TF_LOG"),
        };
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        Ok(())
    }

    /// How much of the command's output the user sees.
    fn shown(&self, is_terragrunt: bool) -> Shown {
        match self.mode {
            Mode::Attended if is_terragrunt => Shown::AllButRecords,
            Mode::Attended => Shown::Everything,
            Mode::Unattended | Mode::CleanUp => Shown::Nothing,
        }
    }
}

/// Whether an environment variable could lower the level of part of the log, or send it elsewhere.
fn is_log_setting(name: &str) -> bool {
    let families = [
        "TF_LOG_CORE",
        "TF_LOG_PATH",
        "TF_LOG_PROVIDER",
        "TF_LOG_SDK",
    ];
    // `TF_LOG_SDK_PROTO_DATA_DIR` only makes providers dump extra files, so it can stay.
    families.iter().any(|family| name.starts_with(family)) && name != "TF_LOG_SDK_PROTO_DATA_DIR"
}
