//! Reads the user's home directory, the backend type and the workspace from start-up records.
//!
//! The home is inferred from where Terraform looks for plugins and CLI configuration, and is used
//! to mask paths, which differ from machine to machine. A path into `.terraform` gives the working
//! directory in the same way.

use super::{Event, Out, WORKSPACE};
use crate::model::FactKind;
use crate::model::text::{begins, pattern};

/// Prefixes of the records that say where Terraform looks for files. A path follows the prefix.
const LOOKS_FOR_FILES: [&str; 4] = [
    "ignoring non-existing provider search directory ",
    "will search for provider plugins in ",
    "Attempting to open CLI config file: ",
    "checking for provider in \"",
];

pub(super) fn read(text: &str, out: &mut Out<'_>) {
    if let Some(start) = LOOKS_FOR_FILES.iter().find(|start| begins(text, start)) {
        let path = &text[start.len()..];
        let directory = pattern!(
            r"^((?:/|[A-Z]:).+?)[/\\]+(?:AppData|\.?terraform\.d|\.terraformrc|\.tofurc|\.terraform[/\\])"
        );
        if let Some(found) = directory.captures(path) {
            // A quoted Windows path has its backslashes doubled.
            out.emit(Event::LocalFolder(&found[1].replace("\\\\", "\\")));
        }
    } else if begins(text, "Meta.Backend: instantiated backend of type ") {
        // The backend's type is its Go package: `s3` in `*s3.Backend`.
        let kind = text
            .rsplit_once('*')
            .and_then(|(_, name)| name.split('.').next());
        out.fact(None, FactKind::Setting, "backend", kind.unwrap_or("local"));
    } else if begins(
        text,
        "backend/local: requesting state manager for workspace ",
    ) {
        let workspace = text.split('"').nth(1).unwrap_or("");
        out.fact(None, FactKind::Setting, WORKSPACE, workspace);
    }
}
