//! Checks out a git revision into a temporary folder, for the side of an upgrade that comes before.
//!
//! The checkout has an index of its own, so the user's index and working tree are never touched.
//! Unlike `git archive`, it holds files marked `export-ignore`, and it runs the user's filters, such
//! as git-crypt's.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::commands::scratch::Origin;

/// The mode of a submodule in `git ls-tree`.
const SUBMODULE: &str = "160000 commit ";

/// A revision that is known to exist.
pub(crate) struct Revision {
    /// As the user named it.
    pub name: String,
    commit: String,
    /// The root of the working tree, as a canonical path.
    pub repository: PathBuf,
}

pub(super) struct Checkout {
    /// Deleted when the checkout is dropped.
    _temporary: TempDir,
    pub root: PathBuf,
    pub repository: PathBuf,
    /// The files and folders in the working tree that git ignores.
    ignored: Vec<PathBuf>,
}

impl Revision {
    /// Looks `name` up in the repository that holds `folder`.
    pub(crate) fn find(folder: &Path, name: &str) -> Result<Revision> {
        let root = output(git(folder).args(["rev-parse", "--show-toplevel"]))?.with_context(|| {
            format!(
                "{} is not in a git repository, so there is nothing to compare it with; name the new version with --to",
                folder.display()
            )
        })?;
        let repository = Path::new(root.trim_end_matches(['\r', '\n'])).canonicalize()?;
        let arguments = ["rev-parse", "--verify", "--quiet", "--end-of-options"];
        let commit = output(
            git(&repository)
                .args(arguments)
                .arg(format!("{name}^{{commit}}")),
        )?;
        let commit = commit.with_context(|| {
            format!("git knows no commit `{name}`; check the name, and fetch it if this clone is shallow")
        })?;
        Ok(Revision {
            name: name.to_owned(),
            commit: commit.trim().to_owned(),
            repository,
        })
    }

    pub(super) fn check_out(&self) -> Result<Checkout> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        // The user's state and variable files are copied here too.
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let temporary = builder.prefix("tflogdiff-base-").tempdir()?;
        let folder = temporary.path().canonicalize()?;
        let root = folder.join("tree");
        write_tree(&self.repository, &self.commit, &root, &folder.join("index"))
            .with_context(|| format!("cannot check out {}", self.name))?;
        let arguments = [
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ];
        let ignored = run(git(&self.repository).args(arguments))?;
        Ok(Checkout {
            ignored: ignored
                .split_terminator('\0')
                .map(|it| self.repository.join(it))
                .collect(),
            repository: self.repository.clone(),
            root,
            _temporary: temporary,
        })
    }
}

impl Checkout {
    pub(super) fn origin(&self) -> Origin {
        Origin::Revision {
            repository: self.repository.clone(),
            checkout: self.root.clone(),
        }
    }

    pub(super) fn is_ignored(&self, path: &Path) -> bool {
        self.ignored.iter().any(|ignored| path.starts_with(ignored))
    }

    /// Makes the checkout's file at `path` what the working tree has there, which may be nothing.
    pub(super) fn take_from_working_tree(&self, path: &Path) -> Result<()> {
        let copy = self.origin().locate(path);
        // A link in the revision could lead out of the checkout, and to the user's own files.
        let existing = copy
            .ancestors()
            .skip(1)
            .find_map(|folder| folder.canonicalize().ok());
        if !existing.is_some_and(|folder| folder.starts_with(&self.root)) {
            return Ok(());
        }
        if copy.symlink_metadata().is_ok_and(|it| !it.is_dir()) {
            std::fs::remove_file(&copy)?;
        }
        if path.is_file() {
            crate::commands::scratch::copy_file(path, &copy)?;
        }
        Ok(())
    }
}

/// Writes the files of `commit` into `target`, with those of each submodule that has been cloned.
/// `index` is the file to use as git's index.
fn write_tree(repository: &Path, commit: &str, target: &Path, index: &Path) -> Result<()> {
    std::fs::create_dir_all(target)?;
    let with_own_index = || {
        let mut command = git(repository);
        // A sparse checkout would leave files out, and a split index writes into `.git`.
        let settings = [
            "core.sparseCheckout=false",
            "core.splitIndex=false",
            "core.fsmonitor=false",
        ];
        command
            .env("GIT_INDEX_FILE", index)
            .args(settings.iter().flat_map(|it| ["-c", it]));
        command
    };
    run(with_own_index().args(["read-tree", commit]))?;
    let mut prefix = std::ffi::OsString::from("--prefix=");
    prefix.push(target.join(""));
    run(with_own_index()
        .args(["checkout-index", "--all"])
        .arg(prefix))?;
    std::fs::remove_file(index)?;
    for entry in run(git(repository).args(["ls-tree", "-r", "-z", commit]))?.split('\0') {
        if let Some((commit, path)) = entry
            .strip_prefix(SUBMODULE)
            .and_then(|it| it.split_once('\t'))
            && repository.join(path).join(".git").exists()
        {
            write_tree(&repository.join(path), commit, &target.join(path), index).with_context(
                || format!("the submodule {path} lacks its commit; run `git fetch` there"),
            )?;
        }
    }
    Ok(())
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // Without this, a command that only reads may refresh the user's index.
    command
        .current_dir(folder)
        .env("GIT_OPTIONAL_LOCKS", "0")
        .stdin(Stdio::null());
    command
}

/// What the command prints, or `None` if it fails.
fn output(command: &mut Command) -> Result<Option<String>> {
    let output = command
        .output()
        .context("cannot run git; install it, or name the new version with --to")?;
    Ok(output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run git")?;
    if !output.status.success() {
        bail!(
            "git failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
