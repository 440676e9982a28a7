//! A scratch copy of the configuration, and the copies that an apply has left behind.

use std::fs::File;
use std::io::Write;
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_dir as symlink;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::configuration::Configuration;

/// In a copy where an apply has started. It is locked while its bisect runs, and says what to do afterwards.
const APPLIED: &str = "applied.txt";

pub(super) struct Scratch {
    applied: Option<File>,
    root: TempDir,
    /// The copy of the configuration's own folder.
    pub folder: PathBuf,
}

impl Scratch {
    /// Each file keeps its place relative to the others, so relative module sources still resolve.
    pub(super) fn copy(
        configuration: &Configuration,
        parent: &Path,
        with_state: bool,
    ) -> Result<Scratch> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let root = std::fs::create_dir_all(parent)
            .and_then(|()| builder.prefix("tflogdiff-bisect-").tempdir_in(parent));
        let root =
            root.with_context(|| format!("cannot make a scratch copy in {}", parent.display()))?;
        let mut scratch = Scratch {
            applied: None,
            root,
            folder: PathBuf::new(),
        };
        scratch.folder = scratch.place_of(&configuration.folder);
        for path in configuration
            .files
            .iter()
            .filter(|path| with_state || !configuration.is_default_state(path))
        {
            copy_file(path, &scratch.place_of(path))?;
        }
        for (link, target) in &configuration.links {
            let (link, target) = (scratch.place_of(link), scratch.place_of(target));
            link.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            symlink(target, &link)
                .with_context(|| format!("cannot make the link {}", link.display()))?;
        }
        std::fs::create_dir_all(scratch.data_folder())?;
        std::fs::write(
            scratch.data_folder().join("environment"),
            &configuration.workspace,
        )?;
        Ok(scratch)
    }

    /// Where the copy of one of the user's files is.
    pub(super) fn place_of(&self, path: &Path) -> PathBuf {
        let inside: PathBuf = path
            .components()
            .filter(|part| matches!(part, Component::Normal(_)))
            .collect();
        self.root.path().join(inside)
    }

    pub(super) fn data_folder(&self) -> PathBuf {
        self.folder.join(".terraform")
    }

    /// From now on the copy outlives this process, however that ends, until it is released.
    pub(super) fn hold(&mut self, advice: &str) -> Result<()> {
        let mut file = File::create(self.root.path().join(APPLIED))?;
        // Without a lock, as on some network drives, another bisect only mentions this copy too early.
        let _ = file.try_lock();
        writeln!(file, "{advice}")?;
        self.applied = Some(file);
        self.root.disable_cleanup(true);
        Ok(())
    }

    pub(super) fn release(&mut self) {
        self.root.disable_cleanup(false);
    }

    pub(super) fn root(&self) -> &Path {
        self.root.path()
    }
}

pub(super) fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let copied = to
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::copy(from, to));
    copied
        .map(drop)
        .with_context(|| format!("cannot copy {}", from.display()))
}

/// The advice in each copy that was held and never released.
pub(super) fn left_behind(parent: &Path) -> Vec<String> {
    let notes = std::fs::read_dir(parent)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path().join(APPLIED));
    let is_in_use = |file: &File| matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock));
    let abandoned = notes
        .filter_map(|path| File::open(path).ok())
        .filter(|file| !is_in_use(file));
    abandoned
        .filter_map(|file| std::io::read_to_string(file).ok())
        .map(|text| text.trim().to_owned())
        .collect()
}
