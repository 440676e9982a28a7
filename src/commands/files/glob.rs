//! Finds the paths that a glob matches, as a shell with `globstar` does.
//!
//! `*`, `?` and `[a-z]` match within a name, and `**` matches any number of folders. A name that
//! starts with a dot is matched only by a part of the glob that also starts with a dot.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use glob::{MatchOptions, Pattern};

/// The files and folders that `glob` matches from `start`. A folder that cannot be listed is an
/// error, since it could hold a match.
pub(crate) fn matching(start: &Path, glob: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut found = BTreeSet::new();
    collect(start, glob, &mut found)?;
    Ok(found)
}

/// Matches the first part of `glob` in `folder`, and recurses with the remaining parts.
fn collect(folder: &Path, glob: &Path, found: &mut BTreeSet<PathBuf>) -> Result<()> {
    let mut parts = glob.components();
    let Some(part) = parts.next() else {
        found.insert(folder.to_owned());
        return Ok(());
    };
    let rest = parts.as_path();
    let literal = folder.join(part);
    // A name that exists is taken literally, even if it holds a wildcard such as `[`.
    if literal.exists() {
        return collect(&literal, rest, found);
    }
    let part = part.as_os_str().to_string_lossy();
    if !part.contains(['*', '?', '[']) {
        return Ok(());
    }
    let is_any_depth = part == "**";
    if is_any_depth {
        // `**` may stand for no folder at all.
        collect(folder, rest, found)?;
    }
    // Within a name, `**` is the same as `*`.
    let pattern = Pattern::new(&crate::model::text::pattern!(r"\*+").replace_all(&part, "*"))
        .with_context(|| format!("{part} is not a valid glob"))?;
    let options = MatchOptions {
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    for path in children(folder)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !pattern.matches_with(&name, options) {
            continue;
        }
        if !is_any_depth {
            collect(&path, rest, found)?;
        } else if path.is_dir() && !path.is_symlink() {
            // Go down with the whole `glob`, so that its `**` can match further folders. Symbolic
            // links are not followed, since they could form a cycle.
            collect(&path, glob, found)?;
        }
    }
    Ok(())
}

/// The paths directly in `folder`. There are none if `folder` is missing or is a file.
fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    // `folder` may be the empty path, which `read_dir` does not take for the current folder.
    let entries = std::fs::read_dir(Path::new(".").join(folder));
    let paths = entries.and_then(|entries| {
        entries
            .map(|entry| Ok(folder.join(entry?.file_name())))
            .collect()
    });
    match paths {
        Err(error) if matches!(error.kind(), ErrorKind::NotADirectory | ErrorKind::NotFound) => {
            Ok(Vec::new())
        }
        paths => paths.with_context(|| format!("cannot list {}", folder.display())),
    }
}
