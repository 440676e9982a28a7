//! Writes files so that a failure never leaves half of one.

mod listing;

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

pub(crate) use self::listing::{logs_in, name_within};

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
