//! The temporary file that receives a command's log, and the ways to save it afterwards. A log that
//! cannot be saved under the requested name is kept under another name, since an apply cannot
//! simply be run again.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use flate2::write::GzEncoder;
use tempfile::{NamedTempFile, TempPath};

use crate::commands::files::{self, OutputKind};

/// A log that is being recorded. Only its owner can read the file, since it can hold secrets.
pub(crate) struct Recording {
    file: NamedTempFile,
}

impl Recording {
    pub(crate) fn temporary() -> Result<Recording> {
        Ok(Recording {
            file: files::temporary_log()?,
        })
    }

    /// Starts a recording that will be saved as `path`. Creating it in the same folder reveals an
    /// unwritable folder before the command runs.
    pub(crate) fn beside(path: &Path) -> Result<Recording> {
        if files::is_stream(path) {
            bail!("{} is not a file; name a file for the log", path.display());
        }
        Ok(Recording {
            file: files::temporary_beside(path)?,
        })
    }

    pub(crate) fn path(&self) -> &Path {
        self.file.path()
    }

    /// Adds a line to the end of the log.
    pub(crate) fn append(&self, line: &str) -> Result<()> {
        Ok(writeln!(self.appender()?, "{line}")?)
    }

    /// Saves the recording as `path`, compressed if the name ends in `.gz`. The recording must have
    /// been started with `beside(path)`.
    pub(crate) fn save(self, path: &Path) -> Result<()> {
        // The command that was recorded may itself have written a file at `path`, which must not be
        // lost.
        if let Err(error) = files::check_existing_content(path, OutputKind::Recording) {
            return self.keep_and_fail(error, path);
        }
        if path.extension().is_some_and(|extension| extension == "gz") {
            return self
                .compress(path)
                .or_else(|error| self.keep_and_fail(error, path));
        }
        // `persist` renames the file. Unlike a copy, that needs no room on the disk.
        match self.file.persist(path) {
            Ok(_) => Ok(()),
            Err(failure) => {
                Recording { file: failure.file }.keep_and_fail(failure.error.into(), path)
            }
        }
    }

    /// Keeps a log that could not be saved as `path`, and fails with an error that says where the
    /// log is.
    fn keep_and_fail(self, error: anyhow::Error, path: &Path) -> Result<()> {
        let kept = self.keep_beside(path)?;
        Err(error.context(format!(
            "cannot write {}; the log is in {}",
            path.display(),
            kept.display()
        )))
    }

    /// Keeps the log as `PATH.partial`, or at its temporary path if that name is taken.
    pub(crate) fn keep_beside(self, path: &Path) -> Result<PathBuf> {
        let mut name = path.as_os_str().to_owned();
        name.push(".partial");
        match self.file.persist_noclobber(&name) {
            Ok(_) => Ok(name.into()),
            Err(failure) => Recording { file: failure.file }.keep(),
        }
    }

    /// Closes the file, since a process may have only so many open. The log is deleted when the
    /// returned path is dropped.
    pub(crate) fn close(self) -> TempPath {
        self.file.into_temp_path()
    }

    /// Keeps the log at its temporary path instead of deleting it.
    pub(crate) fn keep(self) -> Result<PathBuf> {
        Ok(self.file.keep()?.1)
    }

    /// Opens the log in append mode. Terraform appends to the same file through `TF_LOG_PATH`, and
    /// appends do not overwrite each other.
    pub(super) fn appender(&self) -> std::io::Result<File> {
        OpenOptions::new().append(true).open(self.path())
    }

    fn compress(&self, path: &Path) -> Result<()> {
        let mut encoder =
            GzEncoder::new(files::temporary_beside(path)?, flate2::Compression::fast());
        std::io::copy(&mut File::open(self.path())?, &mut encoder)?;
        encoder.finish()?.persist(path)?;
        Ok(())
    }
}
