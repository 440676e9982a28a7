//! Writing files so that a failure never leaves half of one.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// A temporary file beside `path`, readable by its owner only, that can be moved onto it.
pub(crate) fn beside(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let created = std::fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(".tflogdiff-").tempfile_in(folder));
    created.with_context(|| format!("cannot write in {}; check that it exists and is writable", folder.display()))
}

/// Replaces `path` in one step, keeping its permissions.
pub(crate) fn write(path: &Path, content: &[u8]) -> Result<()> {
    let existing = std::fs::metadata(path).ok();
    let attempt = || -> Result<()> {
        // A device or a pipe cannot be replaced, and a link should stay one.
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return Ok(std::fs::write(path, content)?);
        }
        let target = std::fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let mut file = beside(&target)?;
        file.write_all(content)?;
        #[cfg(unix)]
        file.as_file().set_permissions(
            existing
                .as_ref()
                .map_or_else(|| std::os::unix::fs::PermissionsExt::from_mode(0o644), std::fs::Metadata::permissions),
        )?;
        file.as_file().sync_all()?;
        file.persist(target)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn are_same(left: &Path, right: &Path) -> bool {
    matches!((left.canonicalize(), right.canonicalize()), (Ok(left), Ok(right)) if left == right)
}
