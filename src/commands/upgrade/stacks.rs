//! Finds the stacks (root modules) of an upgrade, and reads each one's configuration before and
//! after. It runs no Terraform command that could change anything, so that bad input is refused
//! before any plan starts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use semver::Version;

use super::git::Checkout;
use super::{UpgradeRequest, absolute_paths};
use crate::commands::files;
use crate::commands::gate::folders::{folder_for, name_of};
use crate::commands::releases::binaries::Tool;
use crate::commands::scratch::{Configuration, Origin, Pin, identify, lock_file, normalized};
use crate::model::Pair;

/// A binary of Terraform or OpenTofu.
#[derive(Clone)]
pub(crate) struct Core {
    pub tool: Tool,
    pub version: Version,
    pub binary: PathBuf,
}

pub(super) struct StackFolder {
    pub name: String,
    pub folder: PathBuf,
    /// An error makes the stack's answer `unknown`.
    pub sides: Result<StackSides>,
}

pub(super) struct StackSides {
    /// `None` for a side that does not have the stack.
    pub configurations: Pair<Option<Configuration>>,
    pub cores: Pair<Core>,
    /// Whether the side before is a revision with no lock file, as when git ignores that file.
    pub lacks_old_lock_file: bool,
}

/// The stacks that the request names, in order of name.
pub(super) fn find(
    request: &UpgradeRequest<'_>,
    checkout: Option<&Checkout>,
) -> Result<Vec<StackFolder>> {
    let here = Path::new(".").canonicalize()?;
    let mut folders = BTreeSet::new();
    for glob in request.globs {
        let found = matching(&here, glob, checkout)?;
        // The shell turns `stacks/*` into names, and `stacks/README.md` may be among them.
        if found.is_empty() && !glob.is_file() {
            bail!("no folder matches {}", glob.display());
        }
        folders.extend(found);
    }
    if let Some(checkout) = checkout {
        if let Some(outside) = folders
            .iter()
            .find(|it| !it.starts_with(&checkout.repository))
        {
            bail!(
                "{} is not in the repository {}",
                outside.display(),
                checkout.repository.display()
            );
        }
        folders.extend(deleted_siblings(&folders, &here, checkout));
    }
    let stack = |folder: PathBuf| StackFolder {
        name: name_of(&folder, &here),
        sides: read_sides(&folder, request, checkout),
        folder,
    };
    Ok(folders.into_iter().map(stack).collect())
}

/// The folders that a glob matches in the working tree or in the checkout.
fn matching(here: &Path, glob: &Path, checkout: Option<&Checkout>) -> Result<BTreeSet<PathBuf>> {
    let mut found = BTreeSet::new();
    if glob.as_os_str().is_empty() {
        return Ok(found);
    }
    for origin in [Origin::WorkingTree]
        .into_iter()
        .chain(checkout.map(Checkout::origin))
    {
        let located = origin.locate(&normalized(&here.join(glob)));
        for path in files::matching(Path::new(""), &located)? {
            if let Some(folder) = folder_for(&path, glob) {
                let folder = folder
                    .canonicalize()
                    .with_context(|| format!("cannot enter {}", folder.display()))?;
                found.insert(origin.users_path(&folder));
            }
        }
    }
    Ok(found)
}

/// The folders that the revision has beside the named ones, and the working tree no longer has. A
/// shell cannot expand `stacks/*` to those. They are taken only where every other folder is named.
fn deleted_siblings(named: &BTreeSet<PathBuf>, here: &Path, checkout: &Checkout) -> Vec<PathBuf> {
    let origin = checkout.origin();
    let subfolders = |folder: &Path| {
        let paths = files::matching(folder, Path::new("*")).unwrap_or_default();
        paths.into_iter().filter(|path| path.is_dir())
    };
    let parents: BTreeSet<_> = named
        .iter()
        .filter(|it| *it != here)
        .filter_map(|it| it.parent())
        .collect();
    parents
        .into_iter()
        .filter(|parent| subfolders(parent).all(|folder| named.contains(&folder)))
        .flat_map(|parent| subfolders(&origin.locate(parent)))
        .map(|folder| origin.users_path(&folder))
        .filter(|folder| !folder.exists())
        .collect()
}

fn read_sides(
    folder: &Path,
    request: &UpgradeRequest<'_>,
    checkout: Option<&Checkout>,
) -> Result<StackSides> {
    // A version manager chooses the binary by the folder that it runs in.
    let existing = folder.ancestors().find(|it| it.is_dir()).unwrap_or(folder);
    let (tool, version) = identify(request.core, existing).with_context(|| {
        format!(
            "`{} version` fails there; name the binary with --core",
            request.core.display()
        )
    })?;
    let users = Core {
        tool,
        version,
        binary: request.core.to_owned(),
    };
    let cores = Pair {
        bad: request.new_core.clone().unwrap_or_else(|| users.clone()),
        good: users,
    };
    let read = |origin, core: &Core| {
        Configuration::read(folder, origin, core.tool, request.arguments, request.cache)
    };
    let lock_file = folder.join(lock_file::NAME);
    let lacks_old_lock_file = checkout.is_some_and(|checkout| {
        checkout.is_ignored(&lock_file) || !checkout.origin().locate(&lock_file).exists()
    });
    let after = read(Origin::WorkingTree, &cores.bad)?;
    if let (Some(checkout), Some(after)) = (checkout, &after) {
        share_local_files(after, checkout, request)?;
    }
    let before = read(
        checkout.map_or(Origin::WorkingTree, Checkout::origin),
        &cores.good,
    )?;
    if let (Some(checkout), Some(before)) = (checkout, &before) {
        absolute_paths::check(before, request.arguments, checkout)?;
    }
    if folder.join("terragrunt.hcl").exists() {
        bail!(
            "it is a Terragrunt unit, whose inputs and backend only Terragrunt can give; use `tflogdiff gate`"
        );
    }
    Ok(StackSides {
        configurations: Pair {
            good: before,
            bad: after,
        },
        cores,
        lacks_old_lock_file,
    })
}

/// Gives the checkout the files that belong to this machine and not to a revision: the state, and
/// what git ignores. The lock file and the files that arguments name are given only if the revision
/// has none.
fn share_local_files(
    after: &Configuration,
    checkout: &Checkout,
    request: &UpgradeRequest<'_>,
) -> Result<()> {
    let named = request.arguments.values().chain([lock_file::NAME]);
    let named: Vec<_> = named
        .map(|value| normalized(&after.folder.join(value)))
        .collect();
    let origin = checkout.origin();
    // A state that the working tree has lost must not come back from the revision.
    let default_state = after.folder.join("terraform.tfstate");
    for path in after.files.iter().chain([&default_state]) {
        let is_state =
            after.is_default_state(path) || path.extension().is_some_and(|it| it == "tfstate");
        let is_lacking = named.contains(path) && !origin.locate(path).exists();
        if is_state || is_lacking || checkout.is_ignored(path) {
            checkout.take_from_working_tree(path)?;
        }
    }
    Ok(())
}

impl StackSides {
    /// Whether both sides are known to have the same files and versions. `pins` are the provider
    /// versions that the side after is to have.
    pub(super) fn are_alike(&self, pins: &[Pin]) -> Result<bool> {
        let [Some(before), Some(after)] = self.configurations.as_ref().map(Option::as_ref).both()
        else {
            return Ok(false);
        };
        let Pair { good, bad } = self.cores.as_ref().map(|core| (core.tool, &core.version));
        if good != bad || before.files != after.files || before.links != after.links {
            return Ok(false);
        }
        if !pins.is_empty() {
            // Without a lock file, only `init` can tell which versions the stack has.
            let Some(locked) = lock_file::read(&after.folder)? else {
                return Ok(false);
            };
            let changes = |pin: &Pin| {
                locked
                    .iter()
                    .any(|it| it.is_for(pin) && it.version != pin.version)
            };
            if pins.iter().any(changes) {
                return Ok(false);
            }
        }
        if matches!(before.origin, Origin::WorkingTree) {
            return Ok(true);
        }
        for path in &after.files {
            if std::fs::read(before.origin.locate(path))? != std::fs::read(path)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
