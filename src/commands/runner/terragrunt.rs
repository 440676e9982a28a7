//! Tells whether a command runs Terragrunt, also through a shell or a script.
//!
//! Terragrunt runs its units (root modules) in parallel. If they all wrote to one `TF_LOG_PATH`,
//! their lines would mix, and no line would name its unit. So the log has to be read from
//! Terragrunt's own output. Reading the output also works for plain Terraform, so mistaking a
//! command for Terragrunt still gives a usable log.
//!
//! If the command line names Terragrunt, Terraform or OpenTofu, that name decides. Any other
//! command counts as Terragrunt if there is a Terragrunt configuration file in or below its folder.

use std::ffi::OsString;
use std::path::Path;

use crate::model::text::pattern;

const CONFIGURATION_FILES: [&str; 3] = ["terragrunt.hcl", "terragrunt.stack.hcl", "root.hcl"];
/// `MAX_DEPTH` and `MAX_ENTRIES` limit the search for `CONFIGURATION_FILES`, since the folder could
/// be of any size.
const MAX_DEPTH: usize = 4;
const MAX_ENTRIES: usize = 10_000;

/// `words` are a program and its arguments, to be run in `folder`.
pub(super) fn is_run_by(words: &[OsString], folder: &Path) -> bool {
    let program = words.first().and_then(|word| Path::new(word).file_name());
    let program = program.unwrap_or_default().to_string_lossy();
    if program.starts_with("terragrunt") {
        return true;
    }
    if program.starts_with("terraform") || program.starts_with("tofu") {
        return false;
    }
    // Look for a tool's name followed by a subcommand or a flag, anywhere in the arguments, as in
    // `sh -c 'cd live && terragrunt plan'` or `aws-vault exec prod -- terragrunt plan`.
    let line = words.join(" ".as_ref());
    let line = line.to_string_lossy();
    if pattern!(r#"[\s;&|(/\\'"]terragrunt[\w.-]*['"]?[ \t]+[-a-z]"#).is_match(&line) {
        return true;
    }
    if pattern!(r#"[\s;&|(/\\'"](?:terraform|tofu)[\w.-]*['"]?[ \t]+[-a-z]"#).is_match(&line) {
        return false;
    }
    // A command such as `make plan` or `./plan.sh` names none of the tools, so look for
    // Terragrunt's files in the folder.
    walkdir::WalkDir::new(folder)
        .min_depth(1)
        .max_depth(MAX_DEPTH)
        .into_iter()
        .filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
        .take(MAX_ENTRIES)
        .flatten()
        .any(|entry| {
            CONFIGURATION_FILES
                .iter()
                .any(|name| entry.file_name() == *name)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_decides_and_the_folder_only_for_a_script() {
        let plain = tempfile::tempdir().unwrap();
        let with_units = tempfile::tempdir().unwrap();
        std::fs::create_dir(with_units.path().join("db")).unwrap();
        std::fs::write(with_units.path().join("db/terragrunt.hcl"), "").unwrap();
        for (command, expected) in [
            ("/bin/terragrunt-1.0 plan", [true, true]),
            ("bash -c 'terragrunt run --all -- plan'", [true, true]),
            ("sh -c 'cd a&&/opt/terragrunt --all plan'", [true, true]),
            ("env A=1 terragrunt plan", [true, true]),
            ("terraform -chdir=./terragrunt plan", [false, false]),
            ("sh -c 'cd terragrunt && tofu plan'", [false, false]),
            ("make plan", [false, true]),
        ] {
            let words = shlex::split(command).unwrap();
            let words: Vec<_> = words.into_iter().map(OsString::from).collect();
            let found = [&plain, &with_units].map(|folder| is_run_by(&words, folder.path()));
            assert_eq!(found, expected, "{command}");
        }
    }
}
