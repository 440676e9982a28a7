//! The user's configuration, and the files that belong to it. Nothing here writes.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::arguments::{Arguments, Operation};
use super::module::{Module, is_source};
use crate::bisect::binaries::Tool;
use crate::bisect::hcl;
use crate::vocabulary::pattern;

const NOT_COPIED: &[&str] = &[".git", ".terraform", ".terragrunt-cache", "node_modules"];

/// A version manager's shim looks upward for one of these.
const VERSION_FILES: &[&str] =
    &[".terraform-version", ".opentofu-version", ".tfswitchrc", ".tool-versions", "mise.toml", ".mise.toml"];

pub(super) const DEFAULT_WORKSPACE: &str = "default";

pub(super) struct Configuration {
    pub folder: PathBuf,
    pub root: Module,
    /// Its own files, and those that it reaches through `../`.
    pub files: BTreeSet<PathBuf>,
    pub workspace: String,
}

impl Configuration {
    /// Reads the current folder, and refuses one whose state a bisect cannot keep apart.
    pub(super) fn read(tool: Tool, arguments: &Arguments, cache: &Path) -> Result<Configuration> {
        let folder = Path::new(".").canonicalize()?;
        let Some(root) = Module::read(&folder, tool)? else {
            bail!(
                "{} holds no {} configuration; run bisect in the configuration's folder, or give stored logs with --logs",
                folder.display(),
                tool.title()
            );
        };
        check(&root, arguments.operation)?;

        let data_folder = folder.join(std::env::var_os("TF_DATA_DIR").unwrap_or(".terraform".into()));
        let environment = std::env::vars_os().filter_map(|(_, value)| value.into_string().ok());
        let named = arguments.values().map(str::to_owned).chain(environment).filter(|path| path.starts_with("../"));
        let left_out = [normalized(&data_folder), normalized(&cache.join("bisect"))];
        let mut files = reachable(&folder, named.map(|path| normalized(&folder.join(path))).collect(), &left_out)?;
        let version_files = folder.ancestors().flat_map(|above| VERSION_FILES.iter().map(|name| above.join(name)));
        files.extend(version_files.filter(|path| path.is_file()));
        Ok(Configuration { workspace: selected_workspace(&data_folder)?, folder, root, files })
    }

    /// Whether a file is the state that Terraform uses when no backend is set, or a backup of it.
    pub(super) fn is_default_state(&self, path: &Path) -> bool {
        let first = path.strip_prefix(&self.folder).ok().and_then(|inside| inside.iter().next()?.to_str());
        first.is_some_and(|name| name.starts_with("terraform.tfstate") || name == "errored.tfstate")
    }

    /// Changes when any file does.
    pub(super) fn digest(&self, digest: &mut Sha256) -> Result<()> {
        digest.update(&self.workspace);
        for path in &self.files {
            digest.update(path.as_os_str().as_encoded_bytes());
            digest.update(std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?);
        }
        Ok(())
    }
}

/// An early word to the user. What Terraform resolves is checked again at every step.
fn check(root: &Module, operation: Operation) -> Result<()> {
    match root.backend() {
        Some("cloud" | "remote") => bail!(super::state::RUNS_REMOTELY),
        _ if operation != Operation::Apply => Ok(()),
        Some(backend) if backend != "local" => bail!(
            "--allow-apply needs a local backend, and this one is {backend}; bisect a copy without its backend block"
        ),
        _ if root.blocks("import").next().is_some() => bail!(
            "an import block would bring existing resources into the scratch state, and they would be destroyed; bisect a copy without it"
        ),
        _ => Ok(()),
    }
}

fn selected_workspace(data_folder: &Path) -> Result<String> {
    let names = [std::env::var("TF_WORKSPACE").ok(), std::fs::read_to_string(data_folder.join("environment")).ok()];
    let name = names.iter().flatten().map(|name| name.trim()).find(|name| !name.is_empty());
    match name.unwrap_or(DEFAULT_WORKSPACE) {
        name if name.contains(['/', '\\']) || name == ".." => {
            bail!("{name} is not a workspace's name; check TF_WORKSPACE")
        }
        name => Ok(name.to_owned()),
    }
}

/// Any string that looks like a relative path counts, since copying too much does no harm.
fn reachable(folder: &Path, mut pending: Vec<PathBuf>, left_out: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let (mut files, mut seen) = (BTreeSet::new(), BTreeSet::new());
    pending.push(folder.to_owned());
    while let Some(start) = pending.pop() {
        if !start.exists() || !seen.insert(start.clone()) {
            continue;
        }
        // A folder above this one is named for the module in it, not for everything else below it.
        let depth = if start != folder && folder.starts_with(&start) { 1 } else { usize::MAX };
        let walk = WalkDir::new(&start).max_depth(depth).follow_links(true).into_iter().filter_entry(|entry| {
            let is_left_out = NOT_COPIED.iter().any(|name| entry.file_name() == *name)
                || left_out.iter().any(|path| path == entry.path());
            entry.depth() == 0 || !is_left_out
        });
        for path in walk.flatten().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path) {
            let sets_variables = path.extension().is_some_and(|extension| extension == "tfvars");
            if files.insert(path.clone()) && (is_source(&path) || sets_variables) {
                let (text, parent) = (hcl::text_of(&path)?, path.parent().unwrap_or(folder));
                let paths = pattern!(r#""(?:\$\{path\.(?:module|root|cwd)\}/)?(\.\.?/[^"$*\n]*)"#).captures_iter(&text);
                pending.extend(paths.flat_map(|found| [parent, folder].map(|base| normalized(&base.join(&found[1])))));
            }
        }
    }
    Ok(files)
}

/// Resolves `..` by name, as Terraform does for module sources.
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
