//! Finds the Terraform, OpenTofu and provider versions that are already on this machine, so that
//! they need not be downloaded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use semver::Version;

use super::Releases;
use super::source::ProviderSource;
use super::versions::parse_version;
use crate::model::text::pattern;
use crate::report::amounts::some_of;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Tool {
    #[default]
    Terraform,
    #[value(alias = "tofu")]
    Opentofu,
}

impl Tool {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Tool::Terraform => "terraform",
            Tool::Opentofu => "opentofu",
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Tool::Terraform => "Terraform",
            Tool::Opentofu => "OpenTofu",
        }
    }

    pub(crate) fn program(self) -> &'static str {
        match self {
            Tool::Terraform => "terraform",
            Tool::Opentofu => "tofu",
        }
    }

    pub(crate) fn file_name(self) -> String {
        format!("{}{}", self.program(), std::env::consts::EXE_SUFFIX)
    }
}

/// The binaries of Terraform or of OpenTofu that can be had.
pub(crate) struct CoreBinaries {
    /// The versions that are already installed or cached.
    pub local: BTreeMap<Version, PathBuf>,
    /// Where to get the other versions, and the folder to keep them in.
    pub downloads: Option<(Releases, PathBuf)>,
}

impl CoreBinaries {
    /// The binary of `version`, downloaded if need be. The inner error says why there is none, and
    /// the outer one that a download failed.
    pub(crate) fn get(&self, version: &Version) -> Result<Result<PathBuf, String>> {
        /// The most versions that a message lists.
        const MAX_LISTED: usize = 20;
        Ok(match (self.local.get(version), &self.downloads) {
            (Some(binary), _) => Ok(binary.clone()),
            (None, Some((releases, cache))) => releases
                .download(version, cache)?
                .ok_or_else(|| "it has no release for this platform".to_owned()),
            (None, None) => Err(format!(
                "it is not among the binaries ({})",
                some_of(&Vec::from_iter(self.local.keys()), MAX_LISTED)
            )),
        })
    }
}

/// Finds the binaries in a folder, by version. Each is a file such as `terraform_1.5.7`, or is in a
/// folder named by its version, as `1.5.7/terraform` or `1.5.7/bin/terraform`.
pub(crate) fn in_folder(folder: &Path, tool: Tool) -> BTreeMap<Version, PathBuf> {
    let binary = |path: PathBuf| {
        let name = path.file_name()?.to_str()?;
        let found = pattern!(
            r"^(?:(terraform|tofu|opentofu)[-_@]?)?v?([0-9]+\.[0-9]+\.[0-9]+(?:-(?:alpha|beta|rc)[0-9]*)?)(?:\.exe)?$"
        )
        .captures(name)?;
        // Group 1 is the tool's name, which is optional, and group 2 is the version. `ends_with`
        // accepts both `tofu` and `opentofu` for OpenTofu.
        let names_other_tool = found
            .get(1)
            .is_some_and(|named| !named.as_str().ends_with(tool.program()));
        if names_other_tool {
            return None;
        }
        let places = [
            path.clone(),
            path.join(tool.file_name()),
            path.join("bin").join(tool.file_name()),
        ];
        Some((
            parse_version(&found[2])?,
            std::path::absolute(places.into_iter().find(|place| place.is_file())?).ok()?,
        ))
    };
    entries(folder).filter_map(binary).collect()
}

/// The binaries, by version, that the version managers tfenv, tofuenv, tenv, asdf and mise have
/// installed.
pub(crate) fn installed(tool: Tool) -> BTreeMap<Version, PathBuf> {
    let home = etcetera::home_dir().unwrap_or_default();
    // The folder in the first of `variables` that is set, or else `default` in the home folder.
    let root = |variables: &[&str], default: &str| {
        variables
            .iter()
            .find_map(std::env::var_os)
            .map_or_else(|| home.join(default), PathBuf::from)
    };
    let tfenv_or_tofuenv = match tool {
        Tool::Terraform => root(&["TFENV_CONFIG_DIR", "TFENV_ROOT"], ".tfenv"),
        Tool::Opentofu => root(&["TOFUENV_CONFIG_DIR", "TOFUENV_ROOT"], ".tofuenv"),
    };
    let variable = |name: &str| std::env::var_os(name).map(PathBuf::from);
    let mise_data = variable("MISE_DATA_DIR")
        .unwrap_or_else(|| root(&["XDG_DATA_HOME"], ".local/share").join("mise"));
    let folders = [
        tfenv_or_tofuenv.join("versions"),
        home.join(".config/tfenv/versions"),
        root(&["TENV_ROOT", "TOFUENV_ROOT", "TFENV_ROOT"], ".tenv").join(tool.title()),
        root(&["ASDF_DATA_DIR"], ".asdf")
            .join("installs")
            .join(tool.name()),
        variable("MISE_INSTALLS_DIR")
            .unwrap_or_else(|| mise_data.join("installs"))
            .join(tool.name()),
    ];
    folders
        .iter()
        .flat_map(|folder| in_folder(folder, tool))
        .collect()
}

/// A provider's versions in plugin folders. Under `HOST/NAMESPACE/TYPE`, a version is either a
/// folder `VERSION` or a file `terraform-provider-TYPE_VERSION_OS_ARCH.zip`.
pub(crate) fn provider_versions(
    plugin_folders: &[PathBuf],
    source: &ProviderSource,
) -> Vec<Version> {
    let namespaced = Path::new(&source.namespace).join(&source.name);
    let releases = plugin_folders
        .iter()
        .flat_map(|folder| entries(folder))
        .flat_map(|host| entries(&host.join(&namespaced)));
    let version = |path: PathBuf| {
        let name = path.file_name()?.to_str()?;
        parse_version(name).or_else(|| parse_version(name.strip_suffix(".zip")?.split('_').nth(1)?))
    };
    releases.filter_map(version).collect()
}

/// The paths in a folder. Whatever cannot be read is left out.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}
