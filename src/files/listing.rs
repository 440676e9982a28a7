//! Finds the logs in a folder, and names each by its path from that folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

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
