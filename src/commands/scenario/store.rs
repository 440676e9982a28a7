//! Reads and writes the scenarios' snapshots. A scenario is a list of commands that `snapshot test`
//! runs, and a snapshot is a `Run` (a parsed log) saved as text. `NAME.snap` is the accepted
//! snapshot, and `NAME.snap.pending` is a new one that waits to be accepted or rejected.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::commands::files::{self, OutputKind};
use crate::commands::load::LogSource;
use crate::model::Run;

const ACCEPTED: &str = ".snap";
const PENDING: &str = ".snap.pending";

pub(crate) struct Store<'a> {
    pub folder: &'a Path,
    /// The folder for pending snapshots, if they are not kept beside the accepted ones.
    pub pending_folder: Option<&'a Path>,
}

/// Reads the snapshot at `path`, or returns `None` if the file is missing or empty. Content that is
/// not a snapshot is an error, so that the file is never overwritten by accident.
pub(crate) fn existing(path: &Path) -> Result<Option<Run>> {
    if !path.is_file() || path.metadata()?.len() == 0 {
        return Ok(None);
    }
    let run = LogSource::new(path).open(&Arc::default())?;
    if !run.is_snapshot {
        bail!(
            "{} is a log, not a snapshot; the snapshot's name comes first, as in `tflogdiff snapshot save run.snap run.log`",
            path.display()
        );
    }
    Ok(Some(run))
}

pub(crate) fn save(path: &Path, run: &Run) -> Result<()> {
    files::write(
        path,
        OutputKind::Snapshot,
        crate::snapshot::text(run).as_bytes(),
    )
}

impl Store<'_> {
    pub(crate) fn accepted(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}{ACCEPTED}"))
    }

    pub(crate) fn pending(&self, name: &str) -> PathBuf {
        self.pending_folder
            .unwrap_or(self.folder)
            .join(format!("{name}{PENDING}"))
    }

    /// The names of the accepted snapshots. The folder may also hold `.snap` files of the insta
    /// crate, which do not start with `snapshot::HEADING` and are left out.
    pub(crate) fn accepted_names(&self) -> Vec<String> {
        let is_ours = |name: &String| {
            std::fs::read(self.accepted(name))
                .is_ok_and(|bytes| bytes.starts_with(crate::snapshot::HEADING.as_bytes()))
        };
        names(self.folder, ACCEPTED)
            .into_iter()
            .filter(is_ours)
            .collect()
    }

    pub(crate) fn pending_names(&self) -> Vec<String> {
        names(self.pending_folder.unwrap_or(self.folder), PENDING)
    }

    /// Makes the scenario's pending snapshot its accepted one.
    pub(crate) fn accept(&self, name: &str) -> Result<()> {
        // Both files are read only to check that they are snapshots.
        existing(&self.pending(name))?.with_context(|| {
            format!("the pending snapshot of {name} is empty; run `tflogdiff snapshot test {name}` again")
        })?;
        existing(&self.accepted(name))?;
        // Copy instead of renaming, since the folders may be on different file systems.
        files::write(
            &self.accepted(name),
            OutputKind::Snapshot,
            &std::fs::read(self.pending(name))?,
        )?;
        // Only the removal of the pending file is left, which is all that `reject` does.
        self.reject(name)
    }

    /// Removes the scenario's pending snapshot, if it has one.
    pub(crate) fn reject(&self, name: &str) -> Result<()> {
        let pending = self.pending(name);
        if pending.exists() {
            std::fs::remove_file(&pending)
                .with_context(|| format!("cannot remove {}", pending.display()))
        } else {
            Ok(())
        }
    }
}

/// The sorted names of the files under `folder` that end in `suffix`, without that suffix.
fn names(folder: &Path, suffix: &str) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    let name = |file: walkdir::DirEntry| {
        Some(
            files::name_within(folder, file.path())
                .strip_suffix(suffix)?
                .to_owned(),
        )
    };
    let mut names: Vec<_> = files.filter_map(name).collect();
    names.sort();
    names
}
