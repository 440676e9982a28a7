//! The baseline: a folder with a snapshot of the last good plan of each stack (root module). A
//! snapshot is the text form of a `Run`, which is what was read from one log.
//!
//! The stack `stacks/db` is kept as `stacks/db.snap`. A dot at the start of the name, or after a
//! slash, is written `%2E`. So the snapshot of `.infra` is not a dot file, and the snapshot of
//! `../prod` stays inside the folder. The file `.run` holds the number of the CI run that saved the
//! baseline.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::variable;
use crate::commands::files::{self, OutputKind};
use crate::commands::load::LogSource;
use crate::commands::scenario::store;
use crate::model::Run;
use crate::model::text::pattern;
use crate::parse::mask::UserRules;

pub(super) const FOLDER: &str = ".tflogdiff/baseline";
const RUN_FILE: &str = ".run";
const EXTENSION: &str = ".snap";

pub(super) struct Baseline {
    folder: &'static Path,
}

impl Baseline {
    pub(super) fn new() -> Baseline {
        let folder = Path::new(FOLDER);
        Baseline { folder }
    }

    /// The stacks that have a snapshot.
    pub(super) fn names(&self) -> Result<BTreeSet<String>> {
        if !self.folder.exists() {
            return Ok(BTreeSet::new());
        }
        let name_of = |path: &PathBuf| {
            let file = files::name_within(self.folder, path);
            let stem = file.strip_suffix(EXTENSION)?;
            Some(pattern!("(^|/)%2E").replace_all(stem, "$1.").into_owned())
        };
        // Despite its name, `logs_in` lists snapshots too.
        let files = files::logs_in(self.folder)?.logs;
        Ok(files.iter().filter_map(name_of).collect())
    }

    pub(super) fn read(&self, name: &str, user_rules: &Arc<UserRules>) -> Result<Option<Run>> {
        let path = self.path(name);
        if !path.is_file() {
            return Ok(None);
        }
        LogSource::new(&path).open(user_rules).map(Some)
    }

    pub(super) fn save(&self, name: &str, run: &Run) -> Result<()> {
        store::save(&self.path(name), run)
    }

    pub(super) fn remove(&self, name: &str) -> Result<()> {
        let path = self.path(name);
        // Refuse to delete a file that holds anything but a snapshot.
        files::check_existing_content(&path, OutputKind::Snapshot)?;
        std::fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))
    }

    /// Replaces the baseline's snapshots with files that were fetched from a CI job's artifacts.
    /// The files' paths are relative to the baseline's folder.
    pub(super) fn replace_with(&self, fetched: &[(PathBuf, Vec<u8>)]) -> Result<()> {
        for name in self.names()? {
            self.remove(&name)?;
        }
        for (path, content) in fetched {
            if path == Path::new(RUN_FILE) {
                self.write_run_file(content)?;
            } else {
                files::write(&self.folder.join(path), OutputKind::Snapshot, content)?;
            }
        }
        Ok(())
    }

    /// Whether a later CI run than this one saved the baseline. That happens when an old CI run is
    /// retried, and saving would then roll the baseline back.
    pub(super) fn is_from_later_run(&self) -> bool {
        let text = std::fs::read_to_string(self.folder.join(RUN_FILE)).unwrap_or_default();
        match (text.trim().parse::<u64>(), this_ci_run()) {
            (Ok(saved_by), Some(this)) => saved_by > this,
            _ => false,
        }
    }

    /// Records this CI run as the one that saved the baseline. Does nothing outside CI, or if there
    /// is no baseline folder.
    pub(super) fn note_this_run(&self) -> Result<()> {
        match this_ci_run() {
            Some(number) if self.folder.exists() => {
                self.write_run_file(format!("{number}\n").as_bytes())
            }
            _ => Ok(()),
        }
    }

    fn write_run_file(&self, content: &[u8]) -> Result<()> {
        let path = self.folder.join(RUN_FILE);
        let mut file = files::temporary_beside(&path)?;
        file.write_all(content)?;
        files::publish(file, &path)
    }

    fn path(&self, name: &str) -> PathBuf {
        let stem = pattern!(r"(^|/)\.").replace_all(name, "$1%2E");
        self.folder.join(format!("{stem}{EXTENSION}"))
    }
}

/// A number that grows from one CI run to the next, and stays the same when a CI run is retried.
fn this_ci_run() -> Option<u64> {
    let number = variable("GITHUB_RUN_ID").or_else(|| variable("CI_PIPELINE_ID"));
    number?.parse().ok()
}
