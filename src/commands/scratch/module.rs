//! Parses the `.tf` and `.tofu` files of one module, as Terraform or OpenTofu would select them.
//! The result serves to find the backend and the provider requirements, and to name the override
//! files that are added to a scratch copy of the module.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::commands::hcl::{self, SyntaxNode};
use crate::commands::releases::binaries::Tool;
use crate::model::text::pattern;

pub(crate) struct ModuleSource {
    /// The parsed files in the order in which they apply, so override files come last.
    files: Vec<Value>,
    /// The file name that sorts last.
    last_file_name: String,
}

impl ModuleSource {
    /// `None` for a folder without configuration.
    pub(crate) fn read(folder: &Path, tool: Tool) -> Result<Option<ModuleSource>> {
        let mut paths = source_files(folder, tool)?;
        let Some(last_file_name) = paths.iter().map(|path| name_of(path)).max() else {
            return Ok(None);
        };
        paths.sort_by_key(|path| (is_override(path), path.clone()));
        let mut files = Vec::new();
        for path in paths {
            let text = hcl::text_of(&path)?;
            match hcl::parse(&path, &text) {
                Ok(file) => files.push(file),
                // The file does not parse, perhaps because it is in Terraform 0.11's syntax. Skip
                // it if it has no `terraform` block, since then it cannot set a backend.
                Err(_) if !pattern!(r#"\bterraform"?\s*[={:/#]"#).is_match(&text) => {}
                Err(error) => {
                    return Err(error)
                        .context("the backend must be known; mend this file, or give the terraform block its own");
                }
            }
        }
        Ok(Some(ModuleSource {
            files,
            last_file_name,
        }))
    }

    /// The backend's type, or `cloud` or `state_store`. `None` is the local default.
    pub(crate) fn backend(&self) -> Option<&str> {
        let settings = self.blocks("terraform").flat_map(SyntaxNode::entries);
        let backends = settings.filter_map(|(name, block)| match name {
            "backend" => block.entries().next().map(|(label, _)| label),
            "cloud" | "state_store" => Some(name),
            _ => None,
        });
        // A later file overrides an earlier one.
        backends.last()
    }

    pub(crate) fn blocks<'a>(&'a self, name: &'a str) -> impl Iterator<Item = SyntaxNode<'a>> {
        self.files
            .iter()
            .flat_map(move |file| SyntaxNode(file).all(name))
    }

    /// A name for an override file in a scratch copy. `topic` is what the file overrides, such
    /// as `provider`. Override files apply in name order, so the name is made to sort after all of
    /// the module's files: it starts with `zzz`, or with the last file's name if that sorts later
    /// still.
    pub(crate) fn override_name(&self, topic: &str) -> String {
        format!(
            "{}_tflogdiff_{topic}_override.tf",
            self.last_file_name.as_str().max("zzz")
        )
    }
}

/// Whether `path` is a configuration file. Terraform ignores a file whose name starts with `.` or
/// `#`.
pub(crate) fn is_source(path: &Path) -> bool {
    pattern!(r"^[^.#].*\.(?:tf|tofu)(?:\.json)?$").is_match(&name_of(path)) && path.is_file()
}

/// The configuration files in `folder` that `tool` reads. Terraform ignores `x.tofu`, and OpenTofu
/// reads it instead of `x.tf`.
fn source_files(folder: &Path, tool: Tool) -> Result<Vec<PathBuf>> {
    let entries =
        std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let is_read = |path: &PathBuf| {
        let tofu_name = pattern!(r"\.tf(\.json)?$")
            .replace(&name_of(path), ".tofu$1")
            .into_owned();
        // The replacement changes every `.tf` name, so an unchanged name is a `.tofu` one.
        let is_tofu_file = tofu_name == name_of(path);
        match tool {
            Tool::Terraform => !is_tofu_file,
            Tool::Opentofu => is_tofu_file || !folder.join(tofu_name).exists(),
        }
    };
    Ok(entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| is_source(path))
        .filter(is_read)
        .collect())
}

fn is_override(path: &Path) -> bool {
    pattern!(r"(?:^|_)override\.(?:tf|tofu)(?:\.json)?$").is_match(&name_of(path))
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
