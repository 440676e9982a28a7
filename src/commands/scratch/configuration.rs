//! Reads the user's Terraform configuration for a live bisect, in which each step runs one version
//! in a temporary scratch copy of that configuration. This module finds the files that the copy
//! needs, and refuses a configuration that cannot be bisected safely. It writes nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::arguments::{Arguments, Operation};
use super::module::{ModuleSource, is_source};
use crate::commands::hcl::{self, SyntaxNode};
use crate::commands::releases::binaries::Tool;
use crate::model::text::pattern;

const NOT_COPIED: &[&str] = &[".git", ".terraform", ".terragrunt-cache"];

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

pub(crate) const DEFAULT_WORKSPACE: &str = "default";

pub(crate) struct Configuration {
    pub folder: PathBuf,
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
    /// Reads the configuration in the current folder. Fails if a bisect could not keep its own
    /// state apart from the user's, or could not destroy what it applies. `cache` is tflogdiff's
    /// cache folder. Its `bisect` subfolder is left out of the files to copy.
    pub(crate) fn read(tool: Tool, arguments: &Arguments, cache: &Path) -> Result<Configuration> {
        let folder = Path::new(".").canonicalize()?;
        let Some(root) = ModuleSource::read(&folder, tool)? else {
            bail!(
                "{} holds no {} configuration; run bisect in the configuration's folder, or give stored logs with --logs",
                folder.display(),
                tool.title()
            );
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
        let left_out = [normalized(&data_folder), normalized(&cache.join("bisect"))];
        let (mut files, links) = reachable(
            &folder,
            outside_paths
                .map(|path| normalized(&folder.join(path)))
                .collect(),
            &left_out,
        )?;
        let version_files = folder
            .ancestors()
            .flat_map(|above| VERSION_FILES.iter().map(|name| above.join(name)));
        files.extend(version_files.filter(|path| path.is_file()));
        Ok(Configuration {
            workspace: selected_workspace(&data_folder)?,
            folder,
            root,
            files,
            links,
            data_folder,
        })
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
            digest.update(
                std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?,
            );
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

/// Collects the files and folder links under `folder` and `pending`, for `Configuration::files` and
/// `Configuration::links`. If a configuration or `.tfvars` file mentions a relative path, that path
/// is searched too. Any string such as `"../x"` counts as a path, since copying too much does no
/// harm.
fn reachable(
    folder: &Path,
    mut pending: Vec<PathBuf>,
    left_out: &[PathBuf],
) -> Result<(BTreeSet<PathBuf>, BTreeMap<PathBuf, PathBuf>)> {
    let mut files = BTreeSet::new();
    let mut links = BTreeMap::new();
    let mut seen = BTreeSet::new();
    pending.push(folder.to_owned());
    while let Some(start) = pending.pop() {
        let start = resolve_links(&start, &mut links);
        if !start.exists() || !seen.insert(start.clone()) {
            continue;
        }
        // A reference to a parent folder means the module in it, so take only the files directly in
        // that folder.
        let is_above_folder = start != folder && folder.starts_with(&start);
        let depth = if is_above_folder { 1 } else { usize::MAX };
        let walk = WalkDir::new(&start)
            .max_depth(depth)
            .into_iter()
            .filter_entry(|entry| {
                let is_left_out = NOT_COPIED.iter().any(|name| entry.file_name() == *name)
                    || left_out.iter().any(|path| path == entry.path());
                // `start` itself was asked for by name, so it is never left out.
                entry.depth() == 0 || !is_left_out
            });
        for entry in walk.flatten().filter(|entry| !entry.file_type().is_dir()) {
            let path = entry.into_path();
            if !path.is_file() {
                // It is a link to a folder, a broken link or a special file. The walk does not
                // follow links, so a linked folder is queued.
                if path.is_dir() {
                    pending.push(path);
                }
                continue;
            }
            let sets_variables = path
                .extension()
                .is_some_and(|extension| extension == "tfvars");
            if files.insert(path.clone()) && (is_source(&path) || sets_variables) {
                let text = hcl::text_of(&path)?;
                let parent = path.parent().unwrap_or(folder);
                // `"./x"`, `"../x"` or `"${path.module}/../x"`. Such a path may be relative to the
                // file's own folder or to the root module's, so both are tried.
                let paths = pattern!(r#""(?:\$\{path\.(?:module|root|cwd)\}/)?(\.\.?/[^"$*\n]*)"#)
                    .captures_iter(&text);
                pending.extend(paths.flat_map(|found| {
                    [parent, folder].map(|base| normalized(&base.join(&found[1])))
                }));
            }
        }
    }
    Ok((files, links))
}

/// Resolves each symbolic link to a folder in `path`, and records it in `links`.
fn resolve_links(path: &Path, links: &mut BTreeMap<PathBuf, PathBuf>) -> PathBuf {
    let mut resolved = PathBuf::new();
    for name in path {
        resolved.push(name);
        if resolved.is_symlink()
            && resolved.is_dir()
            && let Ok(target) = resolved.canonicalize()
        {
            links.insert(resolved, target.clone());
            resolved = target;
        }
    }
    resolved
}

/// Resolves `..` in the path's text, without following links, as Terraform does for module sources.
fn normalized(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut path, part| {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
        path
    })
}
