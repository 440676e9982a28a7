//! The user's configuration, and scratch copies of it. Nothing here writes outside a copy.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::vocabulary::pattern;

const NOT_COPIED: &[&str] = &[".git", ".terraform", ".terragrunt-cache", "node_modules"];
const LOCK_FILE: &str = ".terraform.lock.hcl";

pub(super) struct Configuration {
    pub folder: PathBuf,
    /// Its own files, and those that it reaches through `../`.
    files: BTreeSet<PathBuf>,
    /// The root module's source, without comments.
    source: String,
}

pub(super) struct Scratch {
    root: TempDir,
    pub folder: PathBuf,
}

impl Configuration {
    /// `arguments` may name files outside the folder, such as `-var-file=../prod.tfvars`.
    pub(super) fn read(folder: &Path, arguments: &[String]) -> Result<Configuration> {
        let folder = folder.canonicalize()?;
        let mut own: Vec<_> =
            std::fs::read_dir(&folder)?.flatten().map(|entry| entry.path()).filter(|path| is_source(path)).collect();
        if own.is_empty() {
            bail!(
                "{} holds no Terraform configuration; run bisect in the configuration's folder, or give stored logs with --logs",
                folder.display()
            );
        }
        own.sort();
        let source = own.iter().map(|path| source_of(path)).collect::<Result<String>>()?;

        let named =
            arguments.iter().filter_map(|argument| argument.rsplit('=').next()).filter(|path| path.starts_with("../"));
        let mut pending: Vec<_> = named.map(|path| normalized(&folder.join(path))).chain([folder.clone()]).collect();
        let (mut files, mut seen) = (BTreeSet::new(), BTreeSet::new());
        while let Some(start) = pending.pop() {
            if !start.exists() || !seen.insert(start.clone()) {
                continue;
            }
            // A folder above this one is named for the module in it, not for everything else below it.
            let depth = if start != folder && folder.starts_with(&start) { 1 } else { usize::MAX };
            let walk = WalkDir::new(&start).max_depth(depth).follow_links(true).into_iter();
            let walk = walk.filter_entry(|entry| !NOT_COPIED.iter().any(|name| entry.file_name() == *name));
            for path in walk.flatten().filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path) {
                if files.insert(path.clone()) && is_source(&path) {
                    let (text, parent) = (source_of(&path)?, path.parent().unwrap_or(&folder));
                    let paths =
                        pattern!(r#""(?:\$\{path\.(?:module|root|cwd)\}/)?(\.\.?/[^"$*]*)"#).captures_iter(&text);
                    pending.extend(
                        paths.flat_map(|found| [parent, &folder].map(|base| normalized(&base.join(&found[1])))),
                    );
                }
            }
        }
        Ok(Configuration { folder, files, source })
    }

    /// `cloud` for HCP Terraform, else the backend's type. `None` is the local default.
    pub(super) fn backend(&self) -> Option<&str> {
        let found = pattern!(
            r#"(?-u:\b)backend"?\s*(?::\s*[\[{\s]*)?"?([a-z0-9_]+)"?\s*:?\s*[\[{]|(?:^|[\s{"])(cloud)"?\s*:?\s*\{"#
        )
        .captures_iter(&self.source);
        found
            .filter_map(|found| found.get(1).or(found.get(2)))
            .map(|name| name.as_str())
            .max_by_key(|name| (matches!(*name, "cloud" | "remote"), *name != "local"))
    }

    pub(super) fn imports(&self) -> bool {
        pattern!(r#"(?m)^\s*import\s*\{|"import"\s*:\s*[\[{]"#).is_match(&self.source)
    }

    /// The workspace that the user has selected.
    pub(super) fn workspace(&self) -> Option<String> {
        let selected = || std::fs::read_to_string(self.folder.join(".terraform/environment")).ok();
        std::env::var("TF_WORKSPACE").ok().or_else(selected).map(|name| name.trim().to_owned())
    }

    /// Changes when any file does.
    pub(super) fn digest(&self, digest: &mut Sha256) -> Result<()> {
        for path in &self.files {
            digest.update(path.as_os_str().as_encoded_bytes());
            digest.update(std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?);
        }
        Ok(())
    }

    /// Each file keeps its place relative to the others, so relative module sources still resolve.
    pub(super) fn copy(&self, with_state: bool) -> Result<Scratch> {
        let root = tempfile::Builder::new().prefix("tflogdiff-bisect-").tempdir()?;
        let inside = |path: &Path| {
            root.path().join(path.components().filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>())
        };
        let is_state =
            |path: &&PathBuf| path.components().any(|part| part.as_os_str().to_string_lossy().contains(".tfstate"));
        for path in self.files.iter().filter(|path| with_state || !is_state(path)) {
            let target = inside(path);
            let copied = std::fs::create_dir_all(target.parent().unwrap_or(root.path()))
                .and_then(|()| std::fs::copy(path, &target));
            copied.with_context(|| format!("cannot copy {}", path.display()))?;
        }
        Ok(Scratch { folder: inside(&self.folder), root })
    }
}

impl Scratch {
    pub(super) fn data_folder(&self) -> PathBuf {
        self.folder.join(".terraform")
    }

    /// Makes the state local to the copy, wherever the user's own local backend keeps it.
    pub(super) fn use_own_state(&self) -> Result<()> {
        self.overriding("state", "terraform {\n  backend \"local\" {}\n}\n")
    }

    pub(super) fn pin_provider(&self, source: &str, version: &semver::Version) -> Result<()> {
        let name = source.rsplit('/').next().unwrap_or(source);
        let lock = self.folder.join(LOCK_FILE);
        if let Ok(text) = std::fs::read_to_string(&lock) {
            let others: String = text
                .split_inclusive("\n}")
                .filter(|block| !block.to_lowercase().contains(&format!("{}\" {{", source.to_lowercase())))
                .collect();
            std::fs::remove_file(&lock)?;
            std::fs::write(lock, others)?;
        }
        self.overriding("provider", &format!("terraform {{\n  required_providers {{\n    {name} = {{\n      source = \"{source}\"\n      version = \"= {version}\"\n    }}\n  }}\n}}\n"))
    }

    /// Whether an apply left anything in the state.
    pub(super) fn manages_anything(&self) -> bool {
        let state = std::fs::read_to_string(self.folder.join("terraform.tfstate")).unwrap_or_default();
        state.contains("\"managed\"") || state.contains("\"primary\"")
    }

    /// Leaves the copy on disk, and gives its state file.
    pub(super) fn keep(self) -> PathBuf {
        let _kept = self.root.keep();
        self.folder.join("terraform.tfstate")
    }

    /// Override files apply in name order, so this one is named to come last.
    fn overriding(&self, what: &str, text: &str) -> Result<()> {
        Ok(std::fs::write(self.folder.join(format!("zzz_tflogdiff_{what}_override.tf")), text)?)
    }
}

fn is_source(path: &Path) -> bool {
    [".tf", ".tf.json", ".tofu", ".tofu.json"].iter().any(|ending| path.to_string_lossy().ends_with(ending))
        && path.is_file()
}

fn source_of(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = String::from_utf8_lossy(&bytes);
    // Strings are matched too, and kept, so that `"arn:*/*"` does not open a comment.
    Ok(pattern!(r#"("(?:[^"\\\n]|\\.)*")|#.*|//.*|/\*(?s:.*?)\*/"#).replace_all(&text, "$1").into_owned() + "\n")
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
