//! Reads what Terraform logs about a plugin's process: its binary, and how it exited.
//!
//! ```text
//! provider: plugin process exited: path=terraform-provider-x_v1.0.0 error="exit status 2"
//! ```

use crate::model::text::split_once;
use crate::parse::record::Record;
use crate::parse::terraform::{Diagnostic, DiagnosticOrigin, Event, Milestone, Out, addresses};

/// Emits a provider's version, if its binary's name has one: `terraform-provider-aws_v5.1.0_x5`.
pub(in crate::parse::terraform) fn read_binary(binary: &str, out: &mut Out<'_>) {
    if let Some(version) = addresses::provider_version(binary) {
        let name = addresses::provider_name(binary);
        out.emit(Event::Provider { name, version });
    }
}

/// Reads a record that says that a plugin's process has exited, and returns whether it was one.
/// Emits the exit, the provider's version, and a diagnostic if the record has an `error` field.
pub(super) fn read_plugin_exit(record: &Record<'_>, out: &mut Out<'_>) -> bool {
    // The record starts with `provider`, `provisioner` or `plugin`. Testing the first letter spares
    // most records the search.
    if !record.text.starts_with('p') || !record.text.contains(": plugin process exited") {
        return false;
    }
    out.emit(Event::Milestone(Milestone::PluginExited));
    // Parse the `key=value` fields that follow the message.
    let text = split_once(record.text, "process exited").map_or("", |(_, fields)| fields);
    let (_, fields) = Record {
        text,
        ..record.clone()
    }
    .split();
    let path = fields.first_of(&["plugin", "path"]).unwrap_or_default();
    let binary = path.rsplit(['/', '\\']).next().unwrap_or("");
    read_binary(binary, out);
    if let Some(error) = fields.get("error") {
        out.emit(Event::Diagnostic(Diagnostic {
            origin: DiagnosticOrigin::PluginDeath,
            vertex: Some(format!("provider.{}", addresses::provider_name(binary))),
            summary: error.into(),
            ..Diagnostic::default()
        }));
    }
    true
}
