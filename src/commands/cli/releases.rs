//! The flags that say where versions of Terraform, OpenTofu and providers come from, and how to run
//! them. `bisect` and `upgrade` both take them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use etcetera::BaseStrategy;
use semver::Version;

use super::parse_duration;
use crate::commands::http::printable_url;
use crate::commands::releases::Releases;
use crate::commands::releases::binaries::{self, CoreBinaries, Tool};
use crate::commands::releases::source::ProviderSource;
use crate::commands::releases::versions::Wanted;

#[derive(Args)]
#[command(next_help_heading = "Running versions")]
pub(super) struct ReleaseFlags {
    /// Use only the binaries in this folder, named like terraform_1.5.7 or 1.5.7/terraform
    #[arg(long, value_name = "DIR")]
    pub binaries: Option<PathBuf>,
    /// Take providers from this folder, as init -plugin-dir does (repeatable)
    #[arg(long, value_name = "DIR")]
    pub plugin_dir: Vec<PathBuf>,
    /// Get release lists and downloads from here instead of from the publisher
    #[arg(long, value_name = "URL")]
    pub mirror: Option<String>,
    /// The URL of a release's files, with {version} and {file} as placeholders [default: beside the list of releases]
    #[arg(long, value_name = "URL", conflicts_with = "offline")]
    download_url: Option<String>,
    /// Download no list or binary; use what is installed or cached
    #[arg(long, conflicts_with = "mirror")]
    offline: bool,
    /// Where downloads and logs are kept [default: your cache folder]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Pass an argument to init, such as -backend-config=prod.hcl (repeatable)
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    init_arg: Vec<String>,
    /// Interrupt a command that takes longer, such as 10m
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
}

impl ReleaseFlags {
    pub(super) fn cache(&self) -> Result<PathBuf> {
        let cache = match &self.cache_dir {
            Some(folder) => folder.clone(),
            None => {
                let folders = etcetera::choose_base_strategy()
                    .ok()
                    .context("there is no cache folder; give --cache-dir")?;
                folders.cache_dir().join("tflogdiff")
            }
        };
        Ok(std::path::absolute(cache)?)
    }

    /// The arguments for `init`.
    pub(super) fn init_words(&self) -> Result<Vec<String>> {
        let folders = self.plugin_folders()?.into_iter();
        let plugin_flags = folders.map(|folder| format!("-plugin-dir={}", folder.display()));
        Ok(plugin_flags.chain(self.init_arg.iter().cloned()).collect())
    }

    /// The tool's binaries that are on this machine, and where to get the others.
    pub(super) fn binaries(&self, tool: Tool) -> Result<CoreBinaries> {
        if let Some(folder) = &self.binaries {
            return Ok(CoreBinaries {
                local: binaries::in_folder(folder, tool),
                downloads: None,
            });
        }
        let cache = self.cache()?.join(tool.name());
        let mut local = binaries::in_folder(&cache, tool);
        local.extend(binaries::installed(tool));
        Ok(CoreBinaries {
            local,
            downloads: (!self.offline).then(|| (self.releases(tool), cache)),
        })
    }

    /// The versions of the tool, or of `provider` if there is one, oldest first. Fails if there are
    /// none.
    pub(super) fn known_versions(
        &self,
        tool: Tool,
        provider: Option<&ProviderSource>,
    ) -> Result<Vec<Version>> {
        let mut known = match provider {
            Some(source) => binaries::provider_versions(&self.plugin_folders()?, source),
            None => self.binaries(tool)?.local.into_keys().collect(),
        };
        if self.uses_release_list(provider) {
            let releases = self.releases(tool);
            known.extend(match provider {
                Some(source) => releases.provider_versions(source)?,
                None => releases.versions()?,
            });
        } else if provider.is_some() && self.plugin_dir.is_empty() {
            bail!("with --offline a provider's versions have to come from --plugin-dir");
        }
        if known.is_empty() {
            let name = provider.map_or_else(|| tool.name().to_owned(), ProviderSource::to_string);
            bail!(
                "no version of {name} was found {}",
                self.where_to_look(provider)
            );
        }
        known.sort();
        known.dedup();
        Ok(known)
    }

    /// Whether the list of versions is fetched from the publisher or a mirror.
    pub(super) fn uses_release_list(&self, provider: Option<&ProviderSource>) -> bool {
        let has_local_source = match provider {
            Some(_) => !self.plugin_dir.is_empty(),
            None => self.binaries.is_some(),
        };
        !self.offline && !has_local_source
    }

    /// The flags that say where versions come from, for a command that is to run in another folder.
    /// A mirror's URL is printed without its credentials.
    pub(super) fn repeated_flags(&self) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        for folder in self.plugin_folders()? {
            flags.extend(["--plugin-dir".to_owned(), folder.display().to_string()]);
        }
        if let Some(mirror) = &self.mirror {
            flags.extend(["--mirror".to_owned(), printable_url(mirror).to_string()]);
        }
        if self.cache_dir.is_some() {
            flags.extend([
                "--cache-dir".to_owned(),
                self.cache()?.display().to_string(),
            ]);
        }
        if self.offline {
            flags.push("--offline".to_owned());
        }
        Ok(flags)
    }

    fn plugin_folders(&self) -> Result<Vec<PathBuf>> {
        let folders = self.plugin_dir.iter().map(std::path::absolute);
        Ok(folders.collect::<Result<_, _>>()?)
    }

    fn releases(&self, tool: Tool) -> Releases {
        Releases::new(tool, self.mirror.as_deref(), self.download_url.as_deref())
    }

    /// The end of the message "no version was found …", with advice.
    fn where_to_look(&self, provider: Option<&ProviderSource>) -> String {
        match (provider, &self.binaries) {
            (None, Some(folder)) => format!("in {}; check the path, and name them like terraform_1.5.7", folder.display()),
            (Some(_), _) if !self.plugin_dir.is_empty() => {
                "in --plugin-dir; check the path, and lay it out as `terraform providers mirror` does".to_owned()
            }
            _ if self.offline => "on this machine; give --binaries, or leave out --offline".to_owned(),
            _ => "in the list of releases; check the name and --mirror".to_owned(),
        }
    }
}

/// The binary that `--core` names, which is a file or a name on `PATH`.
pub(super) fn core_binary(core: &Path) -> Result<PathBuf> {
    if core.is_file() {
        return Ok(std::path::absolute(core)?);
    }
    Ok(core.to_owned())
}

/// The known version that `wanted` means. `name` comes before the version in the error, as in
/// "terraform 1.5 is not available".
pub(super) fn choose<'a>(wanted: &Wanted, name: &str, known: &'a [Version]) -> Result<&'a Version> {
    const MAX_LISTED: usize = 20;
    wanted.among(known).with_context(|| {
        let newest: Vec<_> = known.iter().rev().map(Version::to_string).collect();
        format!(
            "{name} {wanted} is not available; choose from: {}",
            crate::report::amounts::some_of(&newest, MAX_LISTED)
        )
    })
}
