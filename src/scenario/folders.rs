//! A scenario whose folder is a glob stands for one in each folder that matches.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use wildmatch::WildMatch;

use crate::config::Scenario;
use crate::files::name_within;

/// Each of a glob's is named by the scenario and its path from where the glob starts, as `plan/eu/network` is.
pub(crate) fn expanded(
    scenarios: &BTreeMap<String, Scenario>,
) -> Result<BTreeMap<String, Scenario>> {
    let mut all = BTreeMap::new();
    for (name, scenario) in scenarios {
        let is_plain = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?']);
        let start: PathBuf = scenario.folder.iter().take_while(is_plain).collect();
        if start == scenario.folder || scenario.folder.is_dir() {
            all.insert(name.clone(), scenario.clone());
            continue;
        }
        let glob = name_within(&start, &scenario.folder);
        let folders = matching(&start, &glob.split('/').collect::<Vec<_>>());
        if folders.is_empty() {
            bail!(
                "scenario {name}: no folder matches {}",
                scenario.folder.display()
            );
        }
        for folder in folders {
            let name = format!("{name}/{}", name_within(&start, &folder))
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

/// `**` is any number of folders. A glob that ends in a name with a dot matches files, and selects their folders.
fn matching(folder: &Path, glob: &[&str]) -> BTreeSet<PathBuf> {
    let Some((part, rest)) = glob.split_first() else {
        return BTreeSet::from([folder.to_owned()]);
    };
    let mut found = if *part == "**" {
        matching(folder, rest)
    } else {
        BTreeSet::new()
    };
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        match entry.path() {
            _ if name.starts_with('.') || !WildMatch::new(part).matches(&name) => {}
            // A link could lead in a circle.
            path if *part == "**" && path.is_symlink() => {}
            path if path.is_dir() => found.append(&mut matching(
                &path,
                if *part == "**" { glob } else { rest },
            )),
            _ => found.extend((rest.is_empty() && part.contains('.')).then(|| folder.to_owned())),
        }
    }
    found
}
