//! Reads the user's Terraform configuration, which is to run in a temporary scratch copy. This module
//! lists the files that the copy needs, and refuses a configuration that cannot run safely there.
//! It writes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::arguments::{Arguments, Operation};
use super::files::{Origin, normalized, reachable};
use super::module::ModuleSource;
use crate::commands::hcl::SyntaxNode;
use crate::commands::releases::binaries::Tool;

/// The files in which version managers pin a version. A version manager searches parent folders
/// too, so these files are copied from the configuration's folder and every folder above it.
const VERSION_FILES: &[&str] = &[
    ".terraform-version",
    ".opentofu-version",
    ".tfswitchrc",
    ".tool-versions",
    "mise.toml",
    ".mise.toml",
];

/// The folder, in tflogdiff's cache, in which Terraform keeps the providers that it downloads.
pub(crate) const PLUGIN_CACHE: &str = "plugins";

pub(crate) const DEFAULT_WORKSPACE: &str = "default";

pub(crate) struct Configuration {
    pub folder: PathBuf,
    pub origin: Origin,
    pub root: ModuleSource,
    /// The files to copy: those under `folder`, and those that the configuration reaches through
    /// `../`.
    pub files: BTreeSet<PathBuf>,
    /// Each symbolic link to a folder, and its target. Terraform resolves a linked module's
    /// relative sources from the target.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// The user's `.terraform` folder, or the one that `TF_DATA_DIR` names.
    pub data_folder: PathBuf,
    pub workspace: String,
}

impl Configuration {
    /// Reads the configuration in `folder`, a canonical path, or gives `None` if there is none.
    /// Fails if a copy could not keep its own state apart from the user's, or could not destroy
    /// what it applies. `cache` is tflogdiff's cache folder, whose logs and plugins are not copied.
    pub(crate) fn read(
        folder: &Path,
        origin: Origin,
        tool: Tool,
        arguments: &Arguments,
        cache: &Path,
    ) -> Result<Option<Configuration>> {
        let folder = folder.to_owned();
        let located = origin.locate(&folder);
        if !located.is_dir() {
            return Ok(None);
        }
        let Some(root) = ModuleSource::read(&located, tool)? else {
            return Ok(None);
        };
        check_backend_and_imports(&root, arguments.operation)?;
        if arguments.operation == Operation::Apply {
            check_destroyable(&folder, tool, &mut BTreeSet::new())?;
        }

        let data_folder =
            folder.join(std::env::var_os("TF_DATA_DIR").unwrap_or(".terraform".into()));
        // A flag or an environment variable may name a file outside the folder, as in
        // `-var-file=../prod.tfvars`. Such a file is copied too.
        let environment = std::env::vars_os().filter_map(|(_, value)| value.into_string().ok());
        let outside_paths = arguments
            .values()
            .map(str::to_owned)
            .chain(environment)
            .filter(|path| path.starts_with("../"));
        let left_out = [
            data_folder.clone(),
            cache.join("bisect"),
            cache.join(PLUGIN_CACHE),
        ]
        .map(|it| normalized(&it));
        let (mut files, links) = reachable(
            &origin,
            &folder,
            outside_paths
                .map(|path| normalized(&folder.join(path)))
                .collect(),
            &left_out,
        )?;
        let version_files = folder
            .ancestors()
            .flat_map(|above| VERSION_FILES.iter().map(|name| above.join(name)));
        files.extend(version_files.filter(|path| origin.locate(path).is_file()));
        Ok(Some(Configuration {
            workspace: selected_workspace(&data_folder)?,
            folder,
            origin,
            root,
            files,
            links,
            data_folder,
        }))
    }

    /// Whether a file is the state that Terraform uses when no backend is set, a backup of it, or
    /// the `errored.tfstate` that Terraform writes when it cannot save the state.
    pub(crate) fn is_default_state(&self, path: &Path) -> bool {
        // `terraform.tfstate.backup` and the workspaces' `terraform.tfstate.d/` match too.
        let first = path
            .strip_prefix(&self.folder)
            .ok()
            .and_then(|inside| inside.iter().next()?.to_str());
        first.is_some_and(|name| name.starts_with("terraform.tfstate") || name == "errored.tfstate")
    }

    /// Hashes the workspace and every file, so that cached logs are not reused after an edit.
    pub(crate) fn digest(&self, digest: &mut Sha256) -> Result<()> {
        digest.update(&self.workspace);
        for path in &self.files {
            digest.update(path.as_os_str().as_encoded_bytes());
            let content = std::fs::read(self.origin.locate(path));
            digest.update(content.with_context(|| format!("cannot read {}", path.display()))?);
        }
        Ok(())
    }
}

/// Rejects a backend that runs Terraform remotely. For an apply, also rejects any backend but
/// `local`, and any import block. This is an early check, from the `.tf` files alone. Each step
/// checks again what Terraform actually resolved.
fn check_backend_and_imports(root: &ModuleSource, operation: Operation) -> Result<()> {
    let backend = root.backend().unwrap_or("local");
    if matches!(backend, "cloud" | "remote") {
        bail!(super::state::RUNS_REMOTELY);
    }
    if operation != Operation::Apply {
        return Ok(());
    }
    if backend != "local" {
        bail!(
            "--allow-apply needs a local backend, and this one is {backend}; bisect a copy without its backend block"
        );
    }
    if root.blocks("import").next().is_some() {
        bail!(
            "an import block would bring existing resources into the scratch state, and they would be destroyed; bisect a copy without it"
        );
    }
    Ok(())
}

/// Fails if the module, or a local module that it calls, has a resource with `prevent_destroy`.
fn check_destroyable(folder: &Path, tool: Tool, seen: &mut BTreeSet<PathBuf>) -> Result<()> {
    let Ok(folder) = folder.canonicalize() else {
        return Ok(());
    };
    if !seen.insert(folder.clone()) {
        return Ok(());
    }
    let Ok(Some(module)) = ModuleSource::read(&folder, tool) else {
        return Ok(());
    };
    for (kind, resources) in module.blocks("resource").flat_map(SyntaxNode::entries) {
        for (name, resource) in resources.entries() {
            let mut settings = resource
                .all("lifecycle")
                .flat_map(|lifecycle| lifecycle.all("prevent_destroy"));
            // The value is a boolean in a `.tf.json` file, and its source text in a `.tf` file.
            if settings.any(|value| *value.0 == true || *value.0 == "true") {
                bail!(
                    "{kind}.{name} has prevent_destroy, so a step could not clean up; bisect a copy without it"
                );
            }
        }
    }
    let sources = module
        .blocks("module")
        .flat_map(SyntaxNode::entries)
        .filter_map(|(_, call)| call.text("source"));
    // A local source starts with `./` or `../`.
    sources
        .filter(|source| source.starts_with('.'))
        .try_for_each(|source| check_destroyable(&folder.join(source), tool, seen))
}

fn selected_workspace(data_folder: &Path) -> Result<String> {
    let names = [
        std::env::var("TF_WORKSPACE").ok(),
        std::fs::read_to_string(data_folder.join("environment")).ok(),
    ];
    let name = names
        .iter()
        .flatten()
        .map(|name| name.trim())
        .find(|name| !name.is_empty());
    // The name becomes part of the state's path, so it must not lead to another folder.
    match name.unwrap_or(DEFAULT_WORKSPACE) {
        name if name.contains(['/', '\\']) || name == ".." => {
            bail!("{name} is not a workspace's name; check TF_WORKSPACE")
        }
        name => Ok(name.to_owned()),
    }
}
