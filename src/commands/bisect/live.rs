//! Produces the logs for a bisect by running each version in a scratch (temporary) copy of the
//! user's configuration.
//!
//! Logs are cached in a folder named by a hash of the configuration and the arguments, so that an
//! interrupted bisect can resume.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use semver::Version;
use sha2::{Digest, Sha256};

use super::step::VersionRun;
use super::{Trials, Tried};
use crate::commands::load::{KeptLog, LogSource};
use crate::commands::releases::binaries::{CoreBinaries, Tool};
use crate::commands::releases::hex;
use crate::commands::releases::source::ProviderSource;
use crate::commands::runner::Signals;
use crate::commands::scratch::{self, Arguments, Configuration, Interrupted, Origin, identify};
use crate::parse::mask::UserRules;

/// A marker file in the log folder. Cached logs are reused only while it exists. After a finished
/// bisect, the next bisect starts afresh, since the infrastructure may have changed.
const UNFINISHED: &str = "unfinished";

/// How much of the hash goes into the name of the log folder.
const HASH_BYTES_IN_NAME: usize = 8;

/// What is being bisected: the version of the core, which is Terraform or OpenTofu itself, or that
/// of a provider.
pub(crate) enum Bisected {
    Core(CoreBinaries),
    Provider {
        source: ProviderSource,
        /// The Terraform or OpenTofu binary that runs every version of the provider.
        core: PathBuf,
    },
}

pub(crate) struct BisectRequest {
    pub tool: Tool,
    pub subject: Bisected,
    pub arguments: Arguments,
    pub timeout: Option<Duration>,
}

pub(crate) struct Live {
    pub(super) request: BisectRequest,
    pub(super) configuration: Configuration,
    /// When a provider is bisected, the version that the Terraform binary reports in the user's
    /// folder.
    pub(super) users_core_version: Option<Version>,
    pub(super) user_rules: Arc<UserRules>,
    pub(super) signals: Signals,
    /// The folder in which the logs are cached.
    logs: PathBuf,
    /// The folder that holds the scratch copies of a bisect that applies.
    pub(super) applied_copies: PathBuf,
    pub(super) notify: fn(&str),
}

impl Live {
    /// `cache_key` names the tool or provider that is bisected, and the binaries that the user
    /// chose. Cached logs are reused only if this key, the configuration and the arguments are all
    /// unchanged. `notify` prints a message for the user.
    pub(crate) fn new(
        mut request: BisectRequest,
        cache_key: &str,
        cache: &Path,
        user_rules: &Arc<UserRules>,
        notify: fn(&str),
    ) -> Result<Live> {
        let mut users_core_version = None;
        if let Bisected::Provider { core, source } = &request.subject {
            // This variable tells Terraform to connect to a provider that is running already, and
            // so to ignore the installed version.
            let attached = std::env::var("TF_REATTACH_PROVIDERS").unwrap_or_default();
            if attached.to_lowercase().contains(&source.name) {
                bail!(
                    "TF_REATTACH_PROVIDERS would make every step use one running {source}; unset it"
                );
            }
            if let Some((tool, version)) = identify(core, Path::new(".")) {
                request.tool = tool;
                users_core_version = Some(version);
            }
        }
        let folder = Path::new(".").canonicalize()?;
        let tool = request.tool;
        let Some(configuration) = Configuration::read(
            &folder,
            Origin::WorkingTree,
            tool,
            &request.arguments,
            cache,
        )?
        else {
            bail!(
                "{} holds no {} configuration; run bisect in the configuration's folder, or give stored logs with --logs",
                folder.display(),
                tool.title()
            );
        };

        let mut digest = Sha256::new();
        configuration.digest(&mut digest)?;
        let variables: BTreeMap<_, _> = std::env::vars_os()
            .filter(|(name, _)| name.to_string_lossy().starts_with("TF_VAR_"))
            .collect();
        digest.update(format!(
            "{cache_key} {:?} {:?} {variables:?} {users_core_version:?}",
            request.arguments, request.timeout
        ));
        Ok(Live {
            request,
            configuration,
            users_core_version,
            user_rules: user_rules.clone(),
            signals: Signals::catch()?,
            logs: cache
                .join("bisect")
                .join(hex(&digest.finalize()[..HASH_BYTES_IN_NAME])),
            applied_copies: cache.join("bisect").join("applied"),
            notify,
        })
    }

    /// Warns of resources that an earlier bisect may have left, and prepares the log folder.
    pub(crate) fn begin(&self) -> Result<()> {
        for advice in scratch::left_behind(&self.applied_copies) {
            (self.notify)(&format!("warning: {advice}"));
        }
        let is_resumed = self.logs.join(UNFINISHED).exists();
        let doing = if is_resumed {
            "resuming with the logs in"
        } else {
            "keeping logs in"
        };
        (self.notify)(&format!("{doing} {}", self.logs.display()));
        if !is_resumed && self.logs.exists() {
            std::fs::remove_dir_all(&self.logs)?;
        }
        std::fs::create_dir_all(&self.logs)
            .and_then(|()| std::fs::write(self.logs.join(UNFINISHED), b""))
            .context("set --cache-dir to a folder that you can write")
    }

    /// Marks the bisect as finished, so that the next one does not reuse its logs.
    pub(crate) fn finish(&self) -> Result<()> {
        Ok(std::fs::remove_file(self.logs.join(UNFINISHED))?)
    }

    /// The binary to run for `version`. The inner error is a reason to skip the version, and the
    /// outer error ends the bisect.
    fn binary(&self, version: &Version) -> Result<Tried<PathBuf>> {
        match &self.request.subject {
            Bisected::Provider { core, .. } => Ok(Ok(core.clone())),
            Bisected::Core(binaries) => binaries.get(version),
        }
    }
}

impl Trials for Live {
    fn run(&mut self, version: &Version, attempt: usize) -> Result<Tried<KeptLog>> {
        // `attempt` counts from 0, and the folder names from 1: the first repeat is `attempt-2`.
        let folder = if attempt == 0 {
            self.logs.clone()
        } else {
            self.logs.join(format!("attempt-{}", attempt + 1))
        };
        let log = folder.join(format!("{version}.log.gz"));
        if !log.exists() {
            let recorded = match self.binary(version)? {
                Ok(binary) => VersionRun::new(self, &binary, version, &log)?
                    .run()
                    .map_err(with_how_to_resume)?,
                Err(reason) => Err(reason),
            };
            if let Err(reason) = recorded {
                return Ok(Err(reason));
            }
        }
        Ok(KeptLog::open(LogSource::new(&log), &self.user_rules)
            .map_err(|_| format!("it wrote no log; see {}", log.display())))
    }
}

fn with_how_to_resume(error: anyhow::Error) -> anyhow::Error {
    if error.is::<Interrupted>() {
        return anyhow!("{error}; run the same command again to resume");
    }
    error
}
