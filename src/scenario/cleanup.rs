//! Which of a scenario's commands clean up, and which may leave something to clean up.

use std::path::Path;

/// Terraform's commands that create nothing.
const READ_ONLY: &[&str] = &["fmt", "get", "init", "output", "plan", "show", "validate", "version"];

/// Whether a command, or a shell script given as one word, destroys and applies nothing else.
pub(super) fn is_clean_up(command: &[String]) -> bool {
    let words: Vec<_> = command.iter().flat_map(|word| word.split([' ', '\n', '\t', ';', '&'])).collect();
    let count = |wanted: &[&str]| words.iter().filter(|word| wanted.contains(word)).count();
    let (applies, destroying_flags) = (count(&["apply"]), count(&["-destroy", "--destroy"]));
    if applies > 0 { applies == destroying_flags && count(&["plan"]) == 0 } else { count(&["destroy"]) > 0 }
}

/// Anything that is not known to be harmless may.
pub(super) fn may_create(command: &[String]) -> bool {
    let program = command.first().and_then(|program| Path::new(program).file_stem()?.to_str());
    let is_terraform = matches!(program, Some("terraform" | "tofu" | "terragrunt"));
    let subcommand = command.iter().skip(1).find(|word| !word.starts_with('-'));
    let is_read_only = is_terraform && subcommand.is_some_and(|name| READ_ONLY.contains(&name.as_str()));
    !is_read_only && !is_clean_up(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_told_apart_by_what_they_can_leave() {
        for (command, cleans_up, creates) in [
            ("terraform destroy -auto-approve", true, false),
            ("tofu -chdir=a apply --destroy", true, false),
            ("sh -c 'cd a && terraform destroy'", true, false),
            ("sh -c 'terraform destroy; terraform apply'", false, true),
            ("terraform plan -destroy", false, false),
            ("/bin/terraform -chdir=a init", false, false),
            ("terraform apply", false, true),
            ("./deploy.sh plan", false, true),
        ] {
            let words = shlex::split(command).unwrap();
            assert_eq!((is_clean_up(&words), may_create(&words)), (cleans_up, creates), "{command}");
        }
    }
}
