//! Expands a scenario whose `folder` is a glob into one scenario for each matching folder, so that
//! one entry in `tflogdiff.toml` can cover many root modules. A scenario is a list of commands that
//! `snapshot test` runs in a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::commands::config::Scenario;
use crate::commands::files::{self, name_within};

/// Returns the scenarios with their globs expanded. Each match is named by the scenario's name and
/// the folder's path. The path leaves out the glob's leading folders, up to the first wildcard. For
/// the scenario `plan` and the glob `stacks/*/*`, the folder `stacks/eu/network` gives
/// `plan/eu/network`.
pub(crate) fn expanded(
    scenarios: &BTreeMap<String, Scenario>,
) -> Result<BTreeMap<String, Scenario>> {
    let mut all = BTreeMap::new();
    for (name, scenario) in scenarios {
        let is_plain = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?']);
        let prefix: PathBuf = scenario.folder.iter().take_while(is_plain).collect();
        // A folder that exists is taken literally, even if its name has a `*` or `?`.
        let has_no_wildcard = prefix == scenario.folder;
        if has_no_wildcard || scenario.folder.is_dir() {
            all.insert(name.clone(), scenario.clone());
            continue;
        }
        let folders = matching(&prefix, scenario.folder.strip_prefix(&prefix)?)?;
        if folders.is_empty() {
            bail!(
                "scenario {name}: no folder matches {}",
                scenario.folder.display()
            );
        }
        for folder in folders {
            // `stacks/**` also matches `stacks` itself. The name would then end in a slash, which
            // is trimmed.
            let name = format!("{name}/{}", name_within(&prefix, &folder))
                .trim_end_matches('/')
                .to_owned();
            all.insert(
                name,
                Scenario {
                    folder,
                    ..scenario.clone()
                },
            );
        }
    }
    Ok(all)
}

/// The folders that a glob matches. If the glob's last part has a dot, as in `**/backend.tf`, it is
/// taken to name files, and a matching file selects the folder that it is in.
fn matching(prefix: &Path, glob: &Path) -> Result<BTreeSet<PathBuf>> {
    let last_part = glob.file_name().unwrap_or_default().to_string_lossy();
    let mut folders = BTreeSet::new();
    for path in files::matching(prefix, glob)? {
        if path.is_dir() {
            folders.insert(path);
        } else if last_part.contains('.') {
            folders.extend(path.parent().map(Path::to_owned));
        }
    }
    Ok(folders)
}
