//! Reads the lines that start and end a command, which is one invocation of Terraform: its version,
//! its arguments, and the working directory and exit status that `tflogdiff record` adds.
//!
//! ```text
//! [INFO]  Terraform version: 1.9.8
//! [INFO]  CLI args: []string{"terraform", "apply", "-auto-approve"}
//! ```

use super::{Event, Milestone, Out, flags};
use crate::model::FactKind;
use crate::model::text::{begins, pattern};

/// Starts the lines that `tflogdiff record` adds to a log.
pub(crate) const RECORDED: &str = "tflogdiff record: ";
/// A recorded line is `RECORDED`, then this label or `EXIT_STATUS`, then the value.
pub(crate) const WORKING_DIRECTORY: &str = "working directory ";
pub(crate) const EXIT_STATUS: &str = "exit status ";

/// The name of the `Setting` fact that holds the selected workspace.
pub(crate) const WORKSPACE: &str = "workspace";

/// Parses `Terraform version: 1.9.8` or OpenTofu's equivalent into the tool's name and the rest of
/// the line.
pub(super) fn header(text: &str) -> Option<(&'static str, &str)> {
    if let Some(rest) = text.strip_prefix("Terraform version: ") {
        Some(("terraform", rest))
    } else {
        Some(("opentofu", text.strip_prefix("OpenTofu version: ")?))
    }
}

/// Whether a line holds the version record, with which a command's log starts.
pub(super) fn is_header(line: &str) -> bool {
    line.contains("Terraform version: ") || line.contains("OpenTofu version: ")
}

/// Whether this is the log record that Terraform 0.14 to 1.0 logs before its version line.
pub(super) fn is_preamble(text: &str) -> bool {
    begins(text, "Adding temp file log sink")
}

/// Strips `[WARN] Invalid log level: ...`. Terraform prints it for `TF_LOG=1` or another unknown
/// level, with no line break, so a record follows on the same line.
pub(crate) fn without_log_level_warning(line: &str) -> &str {
    if !begins(line, "[WARN] Invalid log level: ") {
        return line;
    }
    // The warning ends with the list of valid levels, of which `OFF` is the last.
    line.rsplit_once(" OFF]").map_or(line, |(_, rest)| rest)
}

/// The strings in a list that Go printed, such as `[]string{"terraform", "apply"}`.
pub(super) fn go_strings(list: &str) -> impl Iterator<Item = String> {
    pattern!(r#""(?:[^"\\]|\\.)*""#)
        .find_iter(list)
        .map(|quoted| {
            let quoted = quoted.as_str();
            serde_json::from_str(quoted).unwrap_or_else(|_| quoted.trim_matches('"').to_owned())
        })
}

/// Reads `[]string{"terraform", "apply", "-auto-approve"}`.
pub(super) fn read_arguments(list: &str, out: &mut Out<'_>) {
    // The first string is the program's name.
    let arguments: Vec<_> = go_strings(list).skip(1).collect();
    let words: Vec<_> = flags::words(&arguments).collect();
    // `apply -destroy` is the same command as `destroy`. A command line with no plain word, such as
    // `terraform -version`, counts as `version`.
    let name = if words.first() == Some(&"apply") && flags::is_on(&arguments, "destroy") {
        "destroy"
    } else if flags::is_on(&arguments, "help") {
        "help"
    } else {
        words.first().copied().unwrap_or("version")
    };
    out.emit(Event::Invoked {
        name,
        arguments: arguments.clone(),
    });
    super::reasons::in_arguments(&arguments, out);
    super::state_edits::in_arguments(&arguments, out);
    if let ["workspace", "select" | "new", workspace] = words[..] {
        out.fact(None, FactKind::Setting, WORKSPACE, workspace);
    }
    if flags::is_on(&arguments, "refresh-only") {
        out.emit(Event::Milestone(Milestone::RefreshOnly));
    }
}

/// Reads what follows [`RECORDED`] in a line that `tflogdiff record` added.
pub(super) fn read_recorded(note: &str, out: &mut Out<'_>) {
    if let Some(directory) = note.strip_prefix(WORKING_DIRECTORY) {
        out.emit(Event::WorkingDirectory(directory));
    } else if let Some(status) = note.strip_prefix(EXIT_STATUS) {
        // Status 2 is neither a success nor a failure here. Under `-detailed-exitcode` it means
        // that the plan has changes. A crash can also exit with 2, but is recognised by its output.
        match status {
            "0" => out.emit(Event::Milestone(Milestone::ExitedZero)),
            "2" => {}
            _ => out.emit(Event::Milestone(Milestone::ExitedNonZero)),
        }
    }
}
