//! Finds the files that a configuration needs: those in its folder, and those that it reaches
//! through a relative path or a link.
//!
//! A file is always named by the path that it has among the user's own files, even when it is read
//! from the checkout of a git revision.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::module::is_source;
use crate::commands::hcl;
use crate::model::text::pattern;

const NOT_COPIED: &[&str] = &[".git", ".terraform", ".terragrunt-cache"];

/// Where a configuration's files are read from.
#[derive(Clone)]
pub(crate) enum Origin {
    WorkingTree,
    /// The files inside `repository` are read from `checkout`. Both paths are canonical.
    Revision {
        repository: PathBuf,
        checkout: PathBuf,
    },
}

impl Origin {
    /// Where to read the file that the user knows as `path`.
    pub(crate) fn locate(&self, path: &Path) -> PathBuf {
        match self {
            Origin::WorkingTree => path.to_owned(),
            Origin::Revision {
                repository,
                checkout,
            } => rebased(path, repository, checkout),
        }
    }

    /// The reverse of `locate`.
    pub(crate) fn users_path(&self, located: &Path) -> PathBuf {
        match self {
            Origin::WorkingTree => located.to_owned(),
            Origin::Revision {
                repository,
                checkout,
            } => rebased(located, checkout, repository),
        }
    }
}

/// The path that is to `new_base` as `path` is to `base`. A path outside `base` stays as it is.
fn rebased(path: &Path, base: &Path, new_base: &Path) -> PathBuf {
    match path.strip_prefix(base) {
        Ok(inside) => new_base.components().chain(inside.components()).collect(),
        Err(_) => path.to_owned(),
    }
}

/// Collects the files and folder links under `folder` and `pending`, for `Configuration::files` and
/// `Configuration::links`. If a configuration or `.tfvars` file mentions a relative path, that path
/// is searched too. Any string such as `"../x"` counts as a path, since copying too much does no
/// harm.
pub(super) fn reachable(
    origin: &Origin,
    folder: &Path,
    mut pending: Vec<PathBuf>,
    left_out: &[PathBuf],
) -> Result<(BTreeSet<PathBuf>, BTreeMap<PathBuf, PathBuf>)> {
    let mut files = BTreeSet::new();
    let mut links = BTreeMap::new();
    let mut seen = BTreeSet::new();
    pending.push(folder.to_owned());
    while let Some(start) = pending.pop() {
        let start = resolve_links(origin, &start, &mut links);
        if !origin.locate(&start).exists() || !seen.insert(start.clone()) {
            continue;
        }
        // A reference to a parent folder means the module in it, so take only the files directly in
        // that folder.
        let is_above_folder = start != folder && folder.starts_with(&start);
        let depth = if is_above_folder { 1 } else { usize::MAX };
        let walk = WalkDir::new(origin.locate(&start))
            .max_depth(depth)
            .into_iter()
            .filter_entry(|entry| {
                let is_left_out = NOT_COPIED.iter().any(|name| entry.file_name() == *name)
                    || left_out.iter().any(|path| path == entry.path());
                // `start` itself was asked for by name, so it is never left out.
                entry.depth() == 0 || !is_left_out
            });
        for entry in walk.flatten().filter(|entry| !entry.file_type().is_dir()) {
            let located = entry.into_path();
            let path = origin.users_path(&located);
            if !located.is_file() {
                // It is a link to a folder, a broken link or a special file. The walk does not
                // follow links, so a linked folder is queued.
                if located.is_dir() {
                    pending.push(path);
                }
                continue;
            }
            let sets_variables = path
                .extension()
                .is_some_and(|extension| extension == "tfvars");
            if files.insert(path.clone()) && (is_source(&located) || sets_variables) {
                let text = hcl::text_of(&located)?;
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
fn resolve_links(origin: &Origin, path: &Path, links: &mut BTreeMap<PathBuf, PathBuf>) -> PathBuf {
    let mut resolved = PathBuf::new();
    for name in path {
        resolved.push(name);
        let located = origin.locate(&resolved);
        if located.is_symlink()
            && located.is_dir()
            && let Ok(target) = located.canonicalize()
        {
            let target = origin.users_path(&target);
            links.insert(resolved, target.clone());
            resolved = target;
        }
    }
    resolved
}

/// Resolves `..` in the path's text, without following links, as Terraform does for module sources.
pub(crate) fn normalized(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut path, part| {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
        path
    })
}
