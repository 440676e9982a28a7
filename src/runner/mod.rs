//! Runs Terraform, OpenTofu or Terragrunt, and keeps its log, its output and its exit status together.

mod process;
mod relay;

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

pub(crate) use self::process::{Ending, Signals};
use crate::files;
use crate::terraform::{EXIT_STATUS, RECORDED, WORKING_DIRECTORY};

#[derive(Clone, Default)]
pub(crate) struct Invocation {
    /// The program, then its arguments.
    pub words: Vec<OsString>,
    pub folder: Option<PathBuf>,
    /// Applied last, so it can choose another log level. `None` unsets.
    pub environment: Vec<(OsString, Option<OsString>)>,
    /// Whether the user sees the output and answers the prompts.
    pub is_attended: bool,
    pub timeout: Option<Duration>,
}

/// A log being recorded. Only its owner can read it, since it can hold secrets.
pub(crate) struct Recording {
    file: NamedTempFile,
}

impl Recording {
    pub(crate) fn temporary() -> Result<Recording> {
        let file = tempfile::Builder::new().prefix("tflogdiff-").suffix(".log").tempfile();
        Ok(Recording { file: file.context("cannot create a temporary file; check TMPDIR")? })
    }

    /// A recording that is to be saved as `path`. Starting it there shows early that it can be.
    pub(crate) fn beside(path: &Path) -> Result<Recording> {
        if path.exists() && !path.is_file() {
            bail!("{} is not a file; name a file for the log", path.display());
        }
        Ok(Recording { file: files::beside(path)? })
    }

    pub(crate) fn path(&self) -> &Path {
        self.file.path()
    }

    /// Runs one command and appends all that it says.
    pub(crate) fn run(&self, invocation: &Invocation, signals: &Signals) -> Result<Ending> {
        let (program, arguments) = invocation.words.split_first().context("there is no command to run")?;
        // Terragrunt labels each unit's lines only when they pass through it, and JSON keeps each record on one line.
        let is_terragrunt =
            Path::new(program).file_stem().is_some_and(|name| name.to_string_lossy().starts_with("terragrunt"));
        let mut command = Command::new(program);
        command.args(arguments).env_remove("TF_LOG_CORE").env_remove("TF_LOG_PROVIDER").env_remove("TF_LOG_PATH");
        if is_terragrunt {
            command.env("TF_LOG", "json");
        } else {
            command.env("TF_LOG", "trace").env("TF_LOG_PATH", std::path::absolute(self.path())?);
        }
        for (name, value) in &invocation.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let folder = std::path::absolute(invocation.folder.as_deref().unwrap_or(Path::new(".")))?;
        let folder = folder.canonicalize().with_context(|| format!("cannot enter {}", folder.display()))?;
        command.current_dir(&folder).stdout(Stdio::piped()).stderr(Stdio::piped());

        let mut child = process::Child::start(command, invocation.is_attended)
            .with_context(|| format!("cannot run {}; check that it is installed and on PATH", program.display()))?;
        let relays = relay::start(child.outputs(), &self.appender()?, invocation.is_attended, is_terragrunt)?;
        let ending = child.wait(signals, invocation.timeout)?;
        relays.finish().context("cannot write the log")?;
        let trailer =
            format!("\n{RECORDED}{WORKING_DIRECTORY}{}\n{RECORDED}{EXIT_STATUS}{}\n", folder.display(), ending.code);
        self.appender()?.write_all(trailer.as_bytes()).context("cannot write the log")?;
        Ok(ending)
    }

    /// Moves the log to `path` in one step, compressed if the name ends in `.gz`.
    pub(crate) fn save(self, path: &Path) -> Result<()> {
        let saved = || -> Result<()> {
            let mut target = files::beside(path)?;
            let mut log = File::open(self.path())?;
            if path.extension().is_some_and(|extension| extension == "gz") {
                let mut encoder = GzEncoder::new(&mut target, flate2::Compression::fast());
                std::io::copy(&mut log, &mut encoder)?;
                encoder.finish()?;
            } else {
                std::io::copy(&mut log, &mut target)?;
            }
            target.persist(path)?;
            Ok(())
        };
        saved().or_else(|error| {
            Err(error.context(format!("cannot write {}; the log is in {}", path.display(), self.keep()?.display())))
        })
    }

    /// Leaves the log where it is.
    pub(crate) fn keep(self) -> Result<PathBuf> {
        Ok(self.file.keep()?.1)
    }

    /// Terraform appends to the same file, and appends do not overwrite each other.
    fn appender(&self) -> Result<File> {
        Ok(OpenOptions::new().append(true).open(self.path())?)
    }
}
