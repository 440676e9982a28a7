//! Reads registry tokens and service addresses as Terraform does, from `TF_TOKEN_*` and the CLI
//! configuration files. They are needed to list a provider's versions in a private registry.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::commands::hcl::{self, SyntaxNode};
use crate::commands::releases::binaries::Tool;

/// What the CLI configuration says about registry hosts.
pub(super) struct Hosts {
    /// The parsed CLI configuration files. A later one overrides an earlier one.
    files: Vec<Value>,
}

impl Hosts {
    pub(super) fn read(tool: Tool) -> Result<Hosts> {
        let paths = configuration_files(tool)
            .into_iter()
            .filter(|path| path.is_file());
        let read = |path: PathBuf| {
            let text = hcl::text_of(&path)?;
            // These files may be JSON under any name.
            serde_json::from_str(&text).or_else(|_| hcl::parse(&path, &text))
        };
        Ok(Hosts {
            files: paths.map(read).collect::<Result<_>>()?,
        })
    }

    pub(super) fn token(&self, host: &str) -> Option<String> {
        for (name, value) in std::env::vars_os() {
            let suffix = name
                .to_str()
                .and_then(|name| name.strip_prefix("TF_TOKEN_"));
            // In the variable's name a dash is written `__`, and a dot `_`.
            if let Some(suffix) = suffix
                && suffix
                    .replace("__", "-")
                    .replace('_', ".")
                    .eq_ignore_ascii_case(host)
                && let Ok(token) = value.into_string()
            {
                return Some(token);
            }
        }
        Some(self.block("credentials", host)?.text("token")?.to_owned())
    }

    /// The `providers.v1` URL from a `host` block, which replaces the host's service discovery.
    pub(super) fn providers_service(&self, host: &str) -> Option<&str> {
        self.block("host", host)?
            .all("services")
            .find_map(|services| services.text("providers.v1"))
    }

    /// The last block of type `kind` whose label is `host`.
    fn block<'a>(&'a self, kind: &'a str, host: &str) -> Option<SyntaxNode<'a>> {
        let blocks = self
            .files
            .iter()
            .flat_map(|file| SyntaxNode(file).all(kind))
            .flat_map(SyntaxNode::entries);
        blocks
            .filter(|(label, _)| label.eq_ignore_ascii_case(host))
            .map(|(_, block)| block)
            .last()
    }
}

/// The CLI configuration files that the tool would read: the main file, and then the `.tfrc` and
/// `.tfrc.json` files in the configuration folder, such as `~/.terraform.d`. If
/// `TF_CLI_CONFIG_FILE` is set, it names the only file. The main file need not exist.
fn configuration_files(tool: Tool) -> Vec<PathBuf> {
    if let Some(only) = std::env::var_os("TF_CLI_CONFIG_FILE").filter(|path| !path.is_empty()) {
        return vec![only.into()];
    }
    let mut home = etcetera::home_dir().unwrap_or_default();
    let mut names = [".terraformrc", ".tofurc", ".terraform.d"];
    if cfg!(windows)
        && let Some(folder) = std::env::var_os("APPDATA")
    {
        home = folder.into();
        names = ["terraform.rc", "tofu.rc", "terraform.d"];
    }
    let [terraform_rc, mut tofu_rc, mut folder] = names.map(|name| Path::join(&home, name));
    // OpenTofu falls back to the XDG folder for a file or folder that is not in the home folder.
    // For the main file, it falls back only if the home folder has neither `.tofurc` nor
    // `.terraformrc`.
    let xdg = std::env::var_os("XDG_CONFIG_HOME").filter(|path| !path.is_empty());
    if cfg!(unix)
        && tool == Tool::Opentofu
        && let Some(xdg) = xdg
    {
        let xdg_folder = Path::new(&xdg).join("opentofu");
        if !tofu_rc.exists() && !terraform_rc.exists() {
            tofu_rc = xdg_folder.join("tofurc");
        }
        if !folder.exists() {
            folder = xdg_folder;
        }
    }
    let main = if tool == Tool::Opentofu && tofu_rc.exists() {
        tofu_rc
    } else {
        terraform_rc
    };
    let entries = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut others: Vec<_> = entries
        .filter(|path| {
            [".tfrc", ".tfrc.json"]
                .iter()
                .any(|ending| path.to_string_lossy().ends_with(ending))
        })
        .collect();
    others.sort();
    [vec![main], others].concat()
}
