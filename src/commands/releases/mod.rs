//! Lists and downloads releases of Terraform and OpenTofu, from the publisher or a mirror, for
//! `bisect` and `upgrade` to run. Each download is checked against its `SHA256SUMS`, and the binary
//! is cached. `binaries` finds the releases that need no download.

pub(crate) mod binaries;
mod credentials;
mod http;
mod registry;
pub(crate) mod source;
pub(crate) mod versions;

use std::cell::OnceCell;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use semver::Version;
use serde_json::Value;
use sha2::{Digest, Sha256};

use self::binaries::Tool;
use self::http::Client;
use self::versions::parse_version;
use crate::commands::files;
use crate::commands::http::printable_url;
use crate::parse::input::ZipReader;

pub(crate) struct Releases {
    tool: Tool,
    mirror: Option<String>,
    /// The user's `--download-url`: the URL of a release's file, with `{version}` and `{file}` in
    /// it.
    template: Option<String>,
    /// The index, or list of releases, which is fetched on first use.
    index: OnceCell<ReleaseIndex>,
    client: Client,
}

/// The list of releases.
struct ReleaseIndex {
    url: String,
    /// `None` if there is nothing at that URL.
    content: Option<Vec<u8>>,
}

impl Releases {
    pub(crate) fn new(tool: Tool, mirror: Option<&str>, template: Option<&str>) -> Releases {
        Releases {
            tool,
            mirror: mirror.map(|mirror| mirror.trim_end_matches('/').to_owned()),
            template: template.map(str::to_owned),
            index: OnceCell::new(),
            client: Client::new(),
        }
    }

    pub(crate) fn versions(&self) -> Result<Vec<Version>> {
        let index = self.index()?;
        versions_in(&index.url, index.content.clone())
    }

    /// Puts a release's binary in `cache`. `None` if it was not built for this platform.
    pub(crate) fn download(&self, version: &Version, cache: &Path) -> Result<Option<PathBuf>> {
        let template = self.template()?.replace("{version}", &version.to_string());
        let stem = format!("{}_{version}", self.tool.program());
        let sums_url = template.replace("{file}", &format!("{stem}_SHA256SUMS"));
        let token = None;
        let Some(sums) = self.client.get(&sums_url, token)? else {
            return Ok(None);
        };
        let sums = String::from_utf8_lossy(&sums);

        // Find the archives that would run here, with their checksums. A line is `CHECKSUM  NAME`.
        let names = platforms(std::env::consts::OS, std::env::consts::ARCH)
            .into_iter()
            .flat_map(|platform| ["zip", "tar.gz"].map(|kind| format!("{stem}_{platform}.{kind}")));
        let listed: Vec<(String, &str)> = names
            .filter_map(|name| {
                let mut lines = sums.lines().filter_map(|line| line.trim().split_once("  "));
                let (sum, _) = lines.find(|(_, listed)| *listed == name)?;
                Some((name, sum))
            })
            .collect();
        let urls: Vec<String> = listed
            .iter()
            .map(|(name, _)| template.replace("{file}", name))
            .collect();
        // A mirror need not hold every archive that `SHA256SUMS` lists.
        let Some((position, archive)) = self.client.get_first(&urls)? else {
            return Ok(None);
        };
        let (name, expected) = &listed[position];
        let url = printable_url(&urls[position]);
        if !hex(&Sha256::digest(&archive)).eq_ignore_ascii_case(expected) {
            bail!(
                "{url} does not match its SHA256SUMS checksum, so it was not used; try again, or check the mirror"
            );
        }

        let target = cache.join(version.to_string()).join(self.tool.file_name());
        let mut file = files::temporary_beside(&target)?;
        unpack(&archive, name, &self.tool.file_name(), &mut file)
            .with_context(|| format!("cannot unpack {url}"))?;
        #[cfg(unix)]
        file.as_file()
            .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        file.persist(&target)?;
        Ok(Some(target))
    }

    fn index(&self) -> Result<&ReleaseIndex> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        let urls = match (self.tool, self.mirror.as_deref()) {
            // `--mirror` may name the list itself.
            (_, Some(list)) if list.ends_with(".json") => vec![list.to_owned()],
            (Tool::Terraform, Some(mirror)) => vec![format!("{mirror}/terraform/index.json")],
            (Tool::Opentofu, Some(mirror)) => vec![
                format!("{mirror}/tofu/api.json"),
                format!("{mirror}/api.json"),
            ],
            (Tool::Terraform, None) => {
                vec!["https://releases.hashicorp.com/terraform/index.json".to_owned()]
            }
            (Tool::Opentofu, None) => vec!["https://get.opentofu.org/tofu/api.json".to_owned()],
        };
        let found = match self.client.get_first(&urls)? {
            Some((position, bytes)) => ReleaseIndex {
                url: urls[position].clone(),
                content: Some(bytes),
            },
            None => ReleaseIndex {
                url: urls.last().cloned().unwrap_or_default(),
                content: None,
            },
        };
        Ok(self.index.get_or_init(|| found))
    }

    /// The URL of a release's files, with `{version}` and `{file}` in it.
    fn template(&self) -> Result<String> {
        let beside_index = || {
            self.index()
                .map(|index| index.url.rsplit_once('/').map_or("", |(folder, _)| folder))
        };
        Ok(match (&self.template, self.tool, &self.mirror) {
            (Some(template), ..) => template.clone(),
            (None, Tool::Terraform, _) => format!("{}/{{version}}/{{file}}", beside_index()?),
            (None, Tool::Opentofu, Some(_)) => format!("{}/v{{version}}/{{file}}", beside_index()?),
            (None, Tool::Opentofu, None) => {
                "https://github.com/opentofu/opentofu/releases/download/v{version}/{file}"
                    .to_owned()
            }
        })
    }
}

/// Reads the versions from a list of releases. They are the keys of `versions` in HashiCorp's
/// index, `id` fields in OpenTofu's, and `version` fields in a provider registry's.
fn versions_in(url: &str, index: Option<Vec<u8>>) -> Result<Vec<Version>> {
    let url = printable_url(url);
    let index =
        index.with_context(|| format!("{url} does not exist; check the name, and --mirror"))?;
    let index: Value = serde_json::from_slice(&index)
        .with_context(|| format!("{url} is not a list of releases; check --mirror"))?;
    let keys = index["versions"]
        .as_object()
        .into_iter()
        .flat_map(|versions| versions.keys().map(String::as_str));
    let items = index["versions"].as_array().into_iter().flatten();
    let items = items.filter_map(|item| item["id"].as_str().or(item["version"].as_str()));
    Ok(keys.chain(items).filter_map(parse_version).collect())
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The platforms whose builds run here, best first. On Arm, macOS and Windows can emulate amd64,
/// and old releases have no Arm build for them.
fn platforms(system: &str, processor: &str) -> Vec<String> {
    let processors: &[&str] = match (system, processor) {
        ("macos" | "windows", "aarch64") => &["arm64", "amd64"],
        (_, "aarch64") => &["arm64"],
        (_, "x86_64") => &["amd64"],
        (_, "x86") => &["386"],
        _ => &[processor],
    };
    let system = if system == "macos" { "darwin" } else { system };
    processors
        .iter()
        .map(|processor| format!("{system}_{processor}"))
        .collect()
}

/// Extracts the file named `wanted` into `target`. No name from the archive is used as a path, so
/// an archive cannot write anywhere else.
fn unpack(
    archive: &[u8],
    archive_name: &str,
    wanted: &str,
    target: &mut impl std::io::Write,
) -> Result<()> {
    if archive_name.ends_with(".zip") {
        let mut zip = ZipReader::new(Cursor::new(archive))?;
        let binary = zip
            .members()?
            .into_iter()
            .find(|member| member.name == wanted);
        std::io::copy(
            &mut zip.open(&binary.context("the binary is not in it")?)?,
            target,
        )?;
        return Ok(());
    }
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(archive));
    let mut entry = archive
        .entries()?
        .flatten()
        .find(|entry| entry.path().is_ok_and(|path| path.ends_with(wanted)))
        .context("the binary is not in it")?;
    std::io::copy(&mut entry, target)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn apple_silicon_falls_back_to_amd64() {
        assert_eq!(
            super::platforms("macos", "aarch64"),
            ["darwin_arm64", "darwin_amd64"]
        );
        assert_eq!(super::platforms("linux", "aarch64"), ["linux_arm64"]);
    }
}
