//! Lists the logs under a folder, for the subcommands that take a folder of logs, and names each
//! log by its relative path. Names that start with a dot, Markdown files, snapshots that await
//! review (`.pending`) and `tflogdiff.toml` are left out.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The files under a folder, at any depth, sorted by name.
#[derive(Default)]
pub(crate) struct FolderListing {
    /// The files that may be logs.
    pub logs: Vec<PathBuf>,
    /// Named pipes, sockets and devices. Reading one could wait for ever.
    pub special_files: Vec<PathBuf>,
}

pub(crate) fn logs_in(folder: &Path) -> Result<FolderListing> {
    let is_left_out = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        name.starts_with('.')
            || name == crate::commands::config::FILE_NAME
            || name.ends_with(".md")
            || name.ends_with(".pending")
    };
    let entries = walkdir::WalkDir::new(folder)
        .min_depth(1)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    let mut listing = FolderListing::default();
    for entry in entries.filter_entry(|entry| !is_left_out(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.file_type().is_file() => listing.logs.push(entry.into_path()),
            Ok(entry) => listing.special_files.push(entry.into_path()),
            // List an unreadable entry as a log. Reading it then fails with an error for that one
            // file, and the others are still processed. An error at depth 0 is about `folder`.
            Err(error) if error.depth() > 0 => {
                listing.logs.extend(error.path().map(Path::to_owned))
            }
            Err(error) => {
                return Err(error).with_context(|| format!("cannot list {}", folder.display()));
            }
        }
    }
    Ok(listing)
}

/// The logs that the arguments name, with each folder replaced by the logs under it. A log that is
/// named twice is listed once.
pub(crate) fn logs_named(arguments: &[PathBuf]) -> Result<FolderListing> {
    let mut all = FolderListing::default();
    for argument in arguments {
        if argument.is_dir() {
            let listing = logs_in(argument)?;
            all.logs.extend(listing.logs);
            all.special_files.extend(listing.special_files);
        } else {
            all.logs.push(argument.clone());
        }
    }
    let mut seen = BTreeSet::new();
    all.logs
        .retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(all)
}

/// Says why one of a listing's `special_files` was not read.
pub(crate) fn why_skipped(path: &Path) -> String {
    format!("{} is a named pipe or a device, not a file", path.display())
}

/// The path relative to `folder`, as one printable line with `/` separators on every system.
pub(crate) fn name_within(folder: &Path, path: &Path) -> String {
    let parts = path
        .strip_prefix(folder)
        .unwrap_or(path)
        .iter()
        .map(|part| part.to_string_lossy());
    crate::model::text::printable(&parts.collect::<Vec<_>>().join("/")).replace('\n', " ")
}
