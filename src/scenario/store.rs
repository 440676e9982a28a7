//! The folder of snapshots, and the pending ones that wait beside them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::files;
use crate::load::Source;
use crate::model::Run;

const ACCEPTED: &str = ".snap";
const PENDING: &str = ".snap.pending";

pub(crate) struct Store<'a>(pub &'a Path);

/// The snapshot in a file, if the file exists. Anything else in it is an error, so that it is never overwritten by accident.
pub(crate) fn existing(path: &Path) -> Result<Option<Run>> {
    if !path.is_file() || path.metadata()?.len() == 0 {
        return Ok(None);
    }
    let run = Source::new(path).open(&Arc::default())?;
    if !run.is_snapshot {
        bail!(
            "{} is a log, not a snapshot; the snapshot's name comes first, as in `tflogdiff snapshot save run.snap run.log`",
            path.display()
        );
    }
    Ok(Some(run))
}

pub(crate) fn save(path: &Path, run: &Run) -> Result<()> {
    files::write(path, crate::snapshot::text(run).as_bytes())
}

impl Store<'_> {
    pub(crate) fn accepted(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}{ACCEPTED}"))
    }

    pub(crate) fn pending(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}{PENDING}"))
    }

    /// The names of our own snapshots. The folder may also hold insta's, which start differently.
    pub(crate) fn accepted_names(&self) -> Vec<String> {
        let is_ours = |name: &String| {
            std::fs::read(self.accepted(name)).is_ok_and(|bytes| bytes.starts_with(crate::snapshot::HEADING.as_bytes()))
        };
        self.names(ACCEPTED).into_iter().filter(is_ours).collect()
    }

    pub(crate) fn pending_names(&self) -> Vec<String> {
        self.names(PENDING)
    }

    pub(crate) fn accept(&self, name: &str) -> Result<()> {
        existing(&self.pending(name))?.with_context(|| {
            format!("the pending snapshot of {name} is empty; run `tflogdiff snapshot test {name}` again")
        })?;
        existing(&self.accepted(name))?;
        std::fs::rename(self.pending(name), self.accepted(name))
            .with_context(|| format!("cannot replace {}", self.accepted(name).display()))
    }

    pub(crate) fn reject(&self, name: &str) -> Result<()> {
        let pending = self.pending(name);
        if pending.exists() {
            std::fs::remove_file(&pending).with_context(|| format!("cannot remove {}", pending.display()))
        } else {
            Ok(())
        }
    }

    fn names(&self, suffix: &str) -> Vec<String> {
        let files = std::fs::read_dir(self.0).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(suffix)?.to_owned())).collect();
        names.sort();
        names
    }
}
