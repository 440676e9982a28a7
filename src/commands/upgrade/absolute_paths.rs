//! Refuses a stack (root module) that reaches an edited file of the repository by an absolute path.
//!
//! A relative path stays inside each side's scratch copy. With `-var-file=/repo/prod.tfvars` or
//! `source = "/repo/modules/db"`, both sides read the working tree, and an edit there looks safe.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use walkdir::WalkDir;

use super::git::Checkout;
use crate::commands::hcl;
use crate::commands::scratch::{Arguments, Configuration, normalized};
use crate::model::text::pattern;

/// `before` is the stack's configuration in the checkout.
pub(super) fn check(
    before: &Configuration,
    arguments: &Arguments,
    checkout: &Checkout,
) -> Result<()> {
    for path in named(before, arguments)? {
        let path = path.canonicalize().unwrap_or(path);
        if path.starts_with(&checkout.repository) && is_edited(&path, checkout) {
            bail!(
                "{} is edited, but its path is absolute, so both sides would read the new one; name it by a relative path",
                path.display()
            );
        }
    }
    Ok(())
}

/// The absolute paths in the variables' flags, in `TF_VAR_*` and in the configuration's strings.
fn named(before: &Configuration, arguments: &Arguments) -> Result<Vec<PathBuf>> {
    let flags = arguments.variables();
    let of_flags = flags.iter().filter_map(|word| word.rsplit('=').next());
    let mut paths: Vec<_> = of_flags.map(PathBuf::from).collect();
    let variables =
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TF_VAR_"));
    paths.extend(variables.map(|(_, value)| PathBuf::from(value)));
    let sources = before.files.iter().filter(|file| {
        pattern!(r"\.(?:tf|tofu|tfvars)(?:\.json)?$").is_match(&file.to_string_lossy())
    });
    for file in sources {
        let text = hcl::text_of(&before.origin.locate(file))?;
        let strings = pattern!(r#""(?:file://)?(/[^"$*\n]+)"#).captures_iter(&text);
        paths.extend(strings.map(|found| PathBuf::from(&found[1])));
    }
    paths.retain(|path| path.is_absolute());
    Ok(paths.iter().map(|path| normalized(path)).collect())
}

/// Whether a file at or under `path` differs between the revision and the working tree. What git
/// ignores, and the state, belong to no revision.
fn is_edited(path: &Path, checkout: &Checkout) -> bool {
    let origin = checkout.origin();
    let files_under = |start: PathBuf| {
        let entries = WalkDir::new(start).into_iter().filter_entry(|entry| {
            entry.file_name() != ".git" && !checkout.is_ignored(entry.path())
        });
        let files = entries.flatten().filter(|it| it.file_type().is_file());
        files.map(|entry| origin.users_path(entry.path()))
    };
    files_under(path.to_owned())
        .chain(files_under(origin.locate(path)))
        .filter(|file| file.extension().is_none_or(|it| it != "tfstate"))
        .any(|file| std::fs::read(origin.locate(&file)).ok() != std::fs::read(&file).ok())
}
