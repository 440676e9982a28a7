//! Reads the `checks` of a plan's JSON: the results of `check` blocks, conditions and validations.
//!
//! They are the only place where the JSON says why a plan errored. Each failure is reported in the
//! words of the plan's text, so that the text and the JSON of one plan agree.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::model::{FactKind, Layout};
use crate::parse::terraform::{Diagnostic, Event, Out, messages};

/// Reads one entry of `checks`. `planned` holds the address of each instance of a resource or data
/// source that the plan covers.
pub(super) fn read(check: &Json, planned: &BTreeSet<String>, out: &mut Out<'_>) {
    let kind = check["address"]["kind"].as_str().unwrap_or("");
    for instance in check["instances"].as_array().into_iter().flatten() {
        let address = instance["address"]["to_display"].as_str().unwrap_or("");
        let summary = match kind {
            "check" => messages::FAILED_CHECK,
            // The JSON does not say which kind of condition failed. A failed precondition stops an
            // instance from being planned, so if this one was planned, a postcondition failed.
            "resource" if planned.contains(address) => "Resource postcondition failed",
            "resource" => "Resource precondition failed",
            "output_value" => "Module output value precondition failed",
            _ => "Invalid value for variable",
        };
        for problem in instance["problems"].as_array().into_iter().flatten() {
            let mut diagnostic = Diagnostic {
                is_warning: kind == "check",
                // The error is certainly Terraform's own, and not another program's.
                is_laid_out: true,
                summary: summary.into(),
                detail: problem["message"].as_str().unwrap_or("").to_owned(),
                ..Diagnostic::default()
            };
            if diagnostic.is_warning {
                // Only a `check` block gives a warning. The plan's text names that block without
                // its module.
                let name = Layout::of(address).local_part(address);
                diagnostic.block = Some(name.to_owned());
                if let Some(module) = address.strip_suffix(&format!(".{name}")) {
                    out.fact(Some(name), FactKind::CheckInModule, module, "");
                }
            } else {
                diagnostic.vertex = Some(address.to_owned());
            }
            out.emit(Event::Diagnostic(diagnostic));
        }
    }
}
