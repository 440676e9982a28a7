//! Finds the stacks (root modules) that the user's globs name.
//!
//! A stack is named by the path to its folder from the current folder, such as `stacks/db`,
//! `.infra/net` or `../prod`. The current folder itself is `root`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::commands::files;
use crate::model::text::pattern;

/// Returns each stack's folder, by the stack's name. Every glob must match a folder, since a
/// mistyped glob would leave its stacks unchecked.
pub(super) fn find(globs: &[PathBuf]) -> Result<BTreeMap<String, PathBuf>> {
    let here = Path::new(".").canonicalize()?;
    let mut stacks = BTreeMap::new();
    for glob in globs {
        let matches = files::matching(Path::new("."), glob)?;
        let folders: Vec<_> = matches
            .iter()
            .filter_map(|path| folder_for(path, glob))
            .collect();
        // An empty glob would match the current folder, and is refused instead.
        if folders.is_empty() || glob.as_os_str().is_empty() {
            bail!("no folder matches {}", glob.display());
        }
        for folder in folders {
            let folder = folder
                .canonicalize()
                .with_context(|| format!("cannot enter {}", folder.display()))?;
            let name = name_of(&folder, &here);
            if let Some(other) = stacks.insert(name.clone(), folder.clone())
                && other != folder
            {
                bail!(
                    "{} and {} would both be the stack `{name}`; rename one, or gate them apart",
                    other.display(),
                    folder.display()
                );
            }
        }
    }
    Ok(stacks)
}

/// The stack's folder for a path that `glob` matched. A file stands for its folder if the glob asks
/// for such files, as `stacks/**/backend.tf` does. A glob that ends in a wildcard, like `stacks/*`,
/// also matches `stacks/README.md`, so for such a glob only a configuration file counts. No file
/// counts for a glob that ends in `/`.
pub(crate) fn folder_for<'a>(path: &'a Path, glob: &Path) -> Option<&'a Path> {
    if path.is_dir() {
        return Some(path);
    }
    let glob = glob.to_string_lossy();
    let asks_for_folders = glob.ends_with('/');
    let ends_in_wildcard = glob.ends_with(['*', '?']);
    let is_configuration = pattern!(r"(?:\.tf|\.tofu|\bterragrunt\.hcl)(?:\.json)?$")
        .is_match(&path.to_string_lossy());
    if asks_for_folders || (ends_in_wildcard && !is_configuration) {
        return None;
    }
    path.parent()
}

/// The stack's name: the path from `here` to `folder`. Both must be canonical.
pub(crate) fn name_of(folder: &Path, here: &Path) -> String {
    let mut relative = PathBuf::new();
    for above in here.ancestors() {
        if let Ok(below) = folder.strip_prefix(above) {
            relative.push(below);
            break;
        }
        relative.push("..");
    }
    if relative.as_os_str().is_empty() {
        return "root".to_owned();
    }
    // The empty first argument strips no prefix, so this call only makes the path printable, with
    // `/` separators.
    files::name_within(Path::new(""), &relative)
}
