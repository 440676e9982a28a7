//! Makes a temporary copy of the configuration. Each version runs in such a copy, so that the user's
//! files are never changed.
//!
//! A copy is normally deleted after use. Once `bisect` starts an apply in a copy, the copy is kept
//! until the destroy succeeds, because its state is the only record of the resources that were
//! created.

use std::fs::File;
use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as symlink;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::arguments::Operation;
use super::configuration::Configuration;

/// A marker file in a copy where an apply has started. It holds instructions for cleaning up by
/// hand, and is locked while its bisect runs.
const APPLIED: &str = "applied.txt";

/// Where Terraform keeps its modules and providers in a copy.
pub(super) const DATA_FOLDER: &str = ".terraform";

pub(crate) struct Scratch {
    /// The open `APPLIED` file. It is never read: keeping it open keeps it locked.
    marker_lock: Option<File>,
    /// The temporary folder that holds the whole copy.
    root: TempDir,
    /// The copy of the configuration's own folder.
    pub folder: PathBuf,
}

impl Scratch {
    /// Copies the configuration into a new folder under `parent`. Each file keeps its place
    /// relative to the others, so relative module sources still resolve.
    pub(crate) fn copy(
        configuration: &Configuration,
        parent: &Path,
        operation: Operation,
    ) -> Result<Scratch> {
        // Whether to copy the user's `terraform.tfstate`. An apply must start from empty state. And
        // if a backend is configured, `init` would try to migrate that file into the backend.
        let with_state = operation != Operation::Apply && configuration.root.backend().is_none();
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        // Only the owner may look inside, since state and variables can hold secrets.
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let root = std::fs::create_dir_all(parent)
            .and_then(|()| builder.prefix("tflogdiff-scratch-").tempdir_in(parent));
        let root =
            root.with_context(|| format!("cannot make a scratch copy in {}", parent.display()))?;
        let mut scratch = Scratch {
            marker_lock: None,
            root,
            folder: PathBuf::new(),
        };
        scratch.folder = scratch.place_of(&configuration.folder);
        for path in &configuration.files {
            if with_state || !configuration.is_default_state(path) {
                copy_file(&configuration.origin.locate(path), &scratch.place_of(path))?;
            }
        }
        for (link, target) in &configuration.links {
            // The link is relative, so that the copy can be moved.
            let depth = relative_to_root(link)
                .components()
                .count()
                .saturating_sub(1);
            let target =
                PathBuf::from_iter(std::iter::repeat_n("..", depth)).join(relative_to_root(target));
            let link = scratch.place_of(link);
            link.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            symlink(target, &link)
                .with_context(|| format!("cannot make the link {}", link.display()))?;
        }
        std::fs::create_dir_all(scratch.data_folder())?;
        // Terraform reads the selected workspace from this file.
        std::fs::write(
            scratch.data_folder().join("environment"),
            &configuration.workspace,
        )?;
        Ok(scratch)
    }

    /// Where the copy of one of the user's files is. The whole absolute path is repeated under the
    /// root, so `/home/ann/main.tf` is at `ROOT/home/ann/main.tf`.
    pub(crate) fn place_of(&self, path: &Path) -> PathBuf {
        self.root.path().join(relative_to_root(path))
    }

    pub(crate) fn data_folder(&self) -> PathBuf {
        self.folder.join(DATA_FOLDER)
    }

    /// Deletes `other`, and moves this copy to where it was. A value such as `path.cwd` is then the
    /// same in both.
    pub(crate) fn take_place_of(&mut self, mut other: Scratch) -> Result<()> {
        std::fs::remove_dir_all(other.root())
            .and_then(|()| std::fs::rename(self.root(), other.root()))
            .context("cannot move a scratch copy")?;
        self.folder = other.root().join(self.folder.strip_prefix(self.root())?);
        std::mem::swap(&mut self.root, &mut other.root);
        Ok(())
    }

    /// Keeps the copy on disk, however this process ends, until `release` is called. `advice` tells
    /// how to clean up by hand. It is stored in the `APPLIED` file, for a later bisect to print.
    pub(crate) fn hold(&mut self, advice: &str) -> Result<()> {
        let mut file = File::create(self.root.path().join(APPLIED))?;
        // Locking can fail, as on some network drives. At worst another bisect then reports this
        // copy as abandoned while it is still in use.
        let _ = file.try_lock();
        writeln!(file, "{advice}")?;
        self.marker_lock = Some(file);
        self.root.disable_cleanup(true);
        Ok(())
    }

    /// Undoes `hold`, so that the copy is deleted when it is dropped.
    pub(crate) fn release(&mut self) {
        self.root.disable_cleanup(false);
    }

    pub(crate) fn root(&self) -> &Path {
        self.root.path()
    }
}

fn relative_to_root(path: &Path) -> PathBuf {
    path.components()
        .filter(|part| matches!(part, Component::Normal(_)))
        .collect()
}

pub(crate) fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let copied = to
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::copy(from, to));
    copied
        .map(drop)
        .with_context(|| format!("cannot copy {}", from.display()))
}

/// Returns the clean-up advice of each copy under `parent` that `hold` kept on disk, unless a
/// running bisect is still using that copy.
pub(crate) fn left_behind(parent: &Path) -> Vec<String> {
    let markers = std::fs::read_dir(parent)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path().join(APPLIED));
    let is_in_use = |file: &File| matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
    let abandoned = markers
        .filter_map(|path| File::open(path).ok())
        .filter(|file| !is_in_use(file));
    abandoned
        .filter_map(|file| std::io::read_to_string(file).ok())
        .map(|text| text.trim().to_owned())
        .collect()
}
