//! The publishers' release lists, and downloads that are checked against their SHA256SUMS and cached.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::ProgressDrawTarget;
use semver::Version;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::binaries::Tool;
use super::parse_version;
use crate::files;

const LARGEST_DOWNLOAD: u64 = 512 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Releases {
    tool: Tool,
    mirror: Option<String>,
    agent: ureq::Agent,
}

impl Releases {
    pub(crate) fn new(tool: Tool, mirror: Option<&str>) -> Releases {
        let config = ureq::Agent::config_builder().timeout_connect(Some(PATIENCE)).timeout_per_read(Some(PATIENCE));
        Releases {
            tool,
            mirror: mirror.map(|mirror| mirror.trim_end_matches('/').to_owned()),
            agent: config.build().into(),
        }
    }

    pub(crate) fn versions(&self) -> Result<Vec<Version>> {
        self.listed(&match self.tool {
            Tool::Terraform => format!("{}/terraform/index.json", self.base("https://releases.hashicorp.com")),
            Tool::Opentofu => format!("{}/tofu/api.json", self.base("https://get.opentofu.org")),
        })
    }

    /// `source` is `NAMESPACE/TYPE`, perhaps after a host.
    pub(crate) fn provider_versions(&self, source: &str) -> Result<Vec<Version>> {
        let default_host = if self.tool == Tool::Terraform { "registry.terraform.io" } else { "registry.opentofu.org" };
        let (host, name) =
            source.split_once('/').filter(|(_, name)| name.contains('/')).unwrap_or((default_host, source));
        self.listed(&format!("{}/v1/providers/{name}/versions", self.base(&format!("https://{host}"))))
    }

    /// Puts a release's binary in `cache`. `None` if it was not built for this platform.
    pub(super) fn download(&self, version: &Version, cache: &Path) -> Result<Option<PathBuf>> {
        let folder = match (self.tool, &self.mirror) {
            (Tool::Terraform, _) => format!("{}/terraform/{version}", self.base("https://releases.hashicorp.com")),
            (Tool::Opentofu, Some(mirror)) => format!("{mirror}/tofu/v{version}"),
            (Tool::Opentofu, None) => format!("https://github.com/opentofu/opentofu/releases/download/v{version}"),
        };
        let stem = format!("{}_{version}", self.tool.program());
        let Some(sums) = self.get(&format!("{folder}/{stem}_SHA256SUMS"))? else { return Ok(None) };
        let sums = String::from_utf8_lossy(&sums);
        let is_wanted =
            |name: &str| ["zip", "tar.gz"].iter().any(|kind| name == format!("{stem}_{}.{kind}", platform()));
        let Some((expected, name)) =
            sums.lines().filter_map(|line| line.trim().split_once("  ")).find(|(_, name)| is_wanted(name))
        else {
            return Ok(None);
        };

        let url = format!("{folder}/{name}");
        let Some(archive) = self.get(&url)? else { return Ok(None) };
        if !hex(&Sha256::digest(&archive)).eq_ignore_ascii_case(expected) {
            bail!("{url} does not match its SHA256SUMS checksum, so it was not used; try again, or check the mirror");
        }
        let target = cache.join(version.to_string()).join(self.tool.file_name());
        let mut file = files::beside(&target)?;
        unpack(&archive, name, &self.tool.file_name(), &mut file).with_context(|| format!("cannot unpack {url}"))?;
        #[cfg(unix)]
        file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
        file.persist(&target)?;
        Ok(Some(target))
    }

    fn base<'a>(&'a self, official: &'a str) -> &'a str {
        self.mirror.as_deref().unwrap_or(official)
    }

    /// The three lists differ only in whether a version is a key, an `id` or a `version`.
    fn listed(&self, url: &str) -> Result<Vec<Version>> {
        let index = self.get(url)?.with_context(|| format!("{url} does not exist; check the name, and --mirror"))?;
        let index: Value = serde_json::from_slice(&index)
            .with_context(|| format!("{url} is not a list of releases; check --mirror"))?;
        let keys = index["versions"].as_object().into_iter().flat_map(|versions| versions.keys().map(String::as_str));
        let items = index["versions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|item| item["id"].as_str().or(item["version"].as_str()));
        Ok(keys.chain(items).filter_map(parse_version).collect())
    }

    fn get(&self, url: &str) -> Result<Option<Vec<u8>>> {
        let advice = || format!("cannot download {url}; try again, or use --binaries, --mirror or --offline");
        let body = match self.agent.get(url).call() {
            Err(ureq::Error::StatusCode(404)) => return Ok(None),
            response => response.with_context(advice)?.into_body(),
        };
        let bar = crate::progress::bytes_bar(url.rsplit('/').next().unwrap_or(url), body.content_length());
        bar.set_draw_target(ProgressDrawTarget::stderr());
        let mut bytes = Vec::new();
        let read = bar.wrap_read(body.into_reader().take(LARGEST_DOWNLOAD)).read_to_end(&mut bytes);
        bar.finish_and_clear();
        read.with_context(advice).map(|_| Some(bytes))
    }
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn platform() -> String {
    let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    let processor = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{system}_{processor}")
}

/// Only the one wanted file is read, so no name in the archive ever becomes a path.
fn unpack(archive: &[u8], archive_name: &str, wanted: &str, target: &mut impl std::io::Write) -> Result<()> {
    if archive_name.ends_with(".zip") {
        std::io::copy(&mut zip::ZipArchive::new(Cursor::new(archive))?.by_name(wanted)?, target)?;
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
