//! Supplies the logs for `bisect --logs`, which does not run Terraform. They come from a folder in
//! which each file is named by its version, such as `1.5.7.log.gz`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use semver::Version;

use super::{Trials, Tried};
use crate::commands::load::{KeptLog, LogSource};
use crate::commands::releases::versions::parse_version;
use crate::model::text::pattern;
use crate::parse::mask::UserRules;

pub(crate) struct StoredLogs {
    pub files: BTreeMap<Version, PathBuf>,
    user_rules: Arc<UserRules>,
}

impl StoredLogs {
    pub(crate) fn new(folder: &Path, user_rules: &Arc<UserRules>) -> Result<StoredLogs> {
        let mut files = BTreeMap::new();
        for entry in std::fs::read_dir(folder)
            .with_context(|| format!("cannot read the folder {}", folder.display()))?
        {
            let path = entry?.path();
            let name = path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            let stem =
                pattern!(r"(?:\.(?:log|txt|json|snap))?(?:\.(?:gz|zst|zip))?$").replace(&name, "");
            // `insert` returns the file that already had this version, if any.
            if path.is_file()
                && let Some(version) = parse_version(&stem)
                && let Some(other) = files.insert(version, path.clone())
            {
                bail!(
                    "{} and {} are logs of the same version; remove one",
                    other.display(),
                    path.display()
                );
            }
        }
        if files.len() < 2 {
            bail!(
                "{} holds fewer than two logs named by version; name them like 1.5.7.log or 1.5.7.log.gz",
                folder.display()
            );
        }
        Ok(StoredLogs {
            files,
            user_rules: user_rules.clone(),
        })
    }
}

impl Trials for StoredLogs {
    /// Reads the log of `version`. A version has only one log, so every attempt gives the same.
    fn run(&mut self, version: &Version, _attempt: usize) -> Result<Tried<KeptLog>> {
        let Some(path) = self.files.get(version) else {
            return Ok(Err("the folder has no log of it".to_owned()));
        };
        // An inner error only skips this version, and does not end the search.
        Ok(KeptLog::open(LogSource::new(path), &self.user_rules)
            .map_err(|error| format!("{error:#}")))
    }
}
