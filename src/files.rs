//! Finding logs in a folder, and writing files so that a failure never leaves half of one.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// A temporary file beside `path`, readable by its owner only, that can be moved onto it.
pub(crate) fn beside(path: &Path) -> Result<NamedTempFile> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let created = std::fs::create_dir_all(folder).and_then(|()| {
        tempfile::Builder::new()
            .prefix(".tflogdiff-")
            .tempfile_in(folder)
    });
    created.with_context(|| {
        format!(
            "cannot write in {}; check that it exists and is writable",
            folder.display()
        )
    })
}

/// Replaces `path` in one step, keeping its permissions.
pub(crate) fn write(path: &Path, content: &[u8]) -> Result<()> {
    write_with(path, |file| file.write_all(content))
}

/// The same, for content that is made as it is written.
pub(crate) fn write_with(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
) -> Result<()> {
    let existing = std::fs::metadata(path).ok();
    let attempt = || -> Result<()> {
        // A device or a pipe cannot be replaced, and a link should stay one.
        if existing
            .as_ref()
            .is_some_and(|metadata| !metadata.is_file())
        {
            return Ok(fill(&mut std::fs::File::create(path)?)?);
        }
        let target = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let mut file = beside(&target)?;
        fill(&mut file)?;
        publish(file, &target)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Moves a finished file into place, with the permissions of the one that it replaces.
pub(crate) fn publish(file: NamedTempFile, target: &Path) -> Result<()> {
    #[cfg(unix)]
    file.as_file()
        .set_permissions(std::fs::metadata(target).map_or_else(
            |_| std::os::unix::fs::PermissionsExt::from_mode(0o644),
            |it| it.permissions(),
        ))?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}

pub(crate) fn are_same(left: &Path, right: &Path) -> bool {
    matches!((left.canonicalize(), right.canonicalize()), (Ok(left), Ok(right)) if left == right)
}

/// The files under a folder that may be logs, in order of their names.
pub(crate) fn logs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_other = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        name.starts_with('.')
            || name == crate::config::FILE_NAME
            || name.ends_with(".md")
            || name.ends_with(".pending")
    };
    let entries = walkdir::WalkDir::new(folder)
        .min_depth(1)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    let mut logs = Vec::new();
    for entry in entries.filter_entry(|entry| !is_other(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => logs.push(entry.into_path()),
            // Reading it will fail too, and then it is named without hiding the others.
            Err(error) if error.depth() > 0 => logs.extend(error.path().map(Path::to_owned)),
            Err(error) => {
                return Err(error).with_context(|| format!("cannot list {}", folder.display()));
            }
        }
    }
    Ok(logs)
}

/// The path from a folder, written alike on every system.
pub(crate) fn name_within(folder: &Path, path: &Path) -> String {
    let parts = path
        .strip_prefix(folder)
        .unwrap_or(path)
        .iter()
        .map(|part| part.to_string_lossy());
    crate::text::printable(&parts.collect::<Vec<_>>().join("/")).replace('\n', " ")
}
