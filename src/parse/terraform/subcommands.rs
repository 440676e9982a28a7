//! What to expect from each of Terraform's commands, such as `plan` or `output`.
//!
//! `parse::run` needs this to decide whether a command did all its work: a `plan` must reach its
//! plan walk, while `output` logs no walk at all. A walk is one pass over Terraform's graph.

use super::flags::{self, Argument};
use crate::model::{ACCEPTANCE_TEST, Walk};

/// The walk that a command ends with when it succeeds.
pub(crate) fn final_walk(command: &str) -> Option<Walk> {
    match command {
        "plan" | "refresh" | SHOWN_PLAN => Some(Walk::Plan),
        "apply" | "destroy" => Some(Walk::Apply),
        "import" => Some(Walk::Import),
        "validate" => Some(Walk::Validate),
        _ => None,
    }
}

/// The command name given to a plan's JSON inside a job's log. When two logs are compared, their
/// commands' names are used to pair them. With a name of its own, a JSON plan is paired with the
/// other log's JSON plan, and not with that log's `plan` command.
pub(crate) const SHOWN_PLAN: &str = "show -json";

/// Whether a command is incidental to a job, as `version` or `output` is: it has no final walk, and
/// is not `init` or `test`. An empty name means that the command is not known, and such a command
/// is not taken for incidental.
pub(crate) fn is_helper(command: &str) -> bool {
    final_walk(command).is_none() && !matches!(command, "init" | "test" | ACCEPTANCE_TEST | "")
}

/// Whether a command is known to need no final walk. The log of such a command may not record that
/// the command ended. Such commands are listed by name, because an unknown command may be a typo
/// and must not count as a success.
pub(crate) fn is_walkless(command: &str) -> bool {
    let names = "console fmt force-unlock get graph help init login logout metadata modules output providers show state taint untaint version workspace env";
    names.split(' ').any(|name| name == command)
}

/// Whether this is a child process that Terraform started as a built-in plugin. In old releases it
/// logs a version line of its own.
pub(crate) fn is_plugin_child(command: &str) -> bool {
    command == "internal-plugin"
}

/// The `NAME=VALUE` pairs given to `-var` or `-backend-config`, or as plain words.
pub(crate) fn assignments(arguments: &[String]) -> impl Iterator<Item = (&str, &str)> {
    flags::parse(arguments).filter_map(|argument| match argument {
        Argument::Flag(flag) if matches!(flag.name, "var" | "backend-config") => {
            flag.value?.split_once('=')
        }
        Argument::Flag(_) => None,
        // A word may be the value of a flag that this release of tflogdiff does not know.
        Argument::Word(word) => word.split_once('='),
    })
}

/// Whether a command was given `-auto-approve`, and so does not ask before it applies.
pub(crate) fn is_approved(arguments: &[String]) -> bool {
    flags::is_on(arguments, "auto-approve")
}

/// Whether OpenTofu was run with `-concise`, which omits the progress lines.
pub(crate) fn is_concise(arguments: &[String]) -> bool {
    flags::is_on(arguments, "concise")
}
