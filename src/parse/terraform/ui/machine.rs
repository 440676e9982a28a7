//! Reads Terraform's machine-readable output (`-json`), which HCP Terraform's logs also use.
//!
//! Each line is one JSON message with a `type`, such as `planned_change` or `diagnostic`. It gives
//! the same events as the text output, except that planned changes have no attribute values.

use serde_json::Value;

use super::{diagnostic, headings, progress, unknown};
use crate::model::tree::{ValueNode, ValueShape};
use crate::model::{Action, FactKind, LineNumber, Path, Raw, ReasonKind, Totals, Walk};
use crate::parse::terraform::edits::Edits;
use crate::parse::terraform::json_values::{JsonValues, Marked, Place};
use crate::parse::terraform::{
    Diagnostic, Event, Milestone, Out, PlanSource, Printed, TimingEvent, ValueSource, addresses,
    errors, reasons,
};

/// Prefixes of the message types that are skipped: they repeat other messages, or only `init` and
/// `test` send them.
#[rustfmt::skip]
const HARMLESS_TYPES: &[&str] = &[
    "refresh_complete", "resource_drift", "action_progress", "action_complete", "action_errored",
    "init", "test_", "state_lock",
];

/// Prefixes of the message types whose text is a progress line. If the text does not parse as one,
/// it only says that a step has ended, and is skipped.
const PROGRESS_TYPES: &[&str] = &["apply_", "refresh_", "provision_", "ephemeral_"];

#[derive(Default)]
pub(in crate::parse::terraform) struct MachineReader {
    /// For each address, how many objects were refreshed, less those since taken to be deposed.
    objects: foldhash::HashMap<Raw, i32>,
}

impl MachineReader {
    pub(in crate::parse::terraform) fn message(&mut self, message: &Value, out: &mut Out<'_>) {
        match message["type"].as_str() {
            Some("version") => self.objects.clear(),
            Some("refresh_start") => {
                let address = message["hook"]["resource"]["addr"].as_str().unwrap_or("");
                *self.objects.entry(address.into()).or_default() += 1;
            }
            _ => {}
        }
        self.read(message, out);
    }

    /// Infers whether a change is to a deposed object, which no message says. It is if the address
    /// was refreshed more than once, and the object is removed with no `reason`.
    fn is_deposed(&mut self, change: &Value, action: Action) -> bool {
        if !matches!(action, Action::Delete | Action::Forget) || change["reason"].is_string() {
            return false;
        }
        let address = change["resource"]["addr"].as_str().unwrap_or("");
        match self.objects.get_mut(address) {
            Some(count) if *count > 1 => {
                *count -= 1;
                true
            }
            _ => false,
        }
    }

    fn read(&mut self, message: &Value, out: &mut Out<'_>) {
        let text = |pointer: &str| message.pointer(pointer).and_then(Value::as_str);
        let field = |pointer: &str| text(pointer).unwrap_or("");
        if field("/type") != "version" {
            out.emit(Event::Timing(TimingEvent::Stamp(field("/@timestamp"))));
        }
        match field("/type") {
            "version" => {
                let (tool, version) = text("/tofu")
                    .map_or(("terraform", field("/terraform")), |version| {
                        ("opentofu", version)
                    });
                out.emit(Event::Announced { tool, version });
                out.emit(Event::Timing(TimingEvent::Stamp(field("/@timestamp"))));
            }
            "planned_change" => {
                let action = match field("/change/action") {
                    "create" => Action::Create,
                    "read" => Action::Read,
                    "update" => Action::Update,
                    "replace" => Action::Replace,
                    "delete" => Action::Delete,
                    "remove" => Action::Forget,
                    "noop" | "move" | "import" | "open" => Action::Nothing,
                    _ => Action::Unrecognised,
                };
                let vertex = field("/change/resource/addr");
                if self.is_deposed(&message["change"], action) {
                    let key = &out.line.to_string();
                    out.emit(Event::Deposed {
                        vertex,
                        key,
                        action,
                        source: PlanSource::Shown,
                    });
                } else {
                    out.emit(Event::Planned {
                        vertex,
                        action,
                        source: PlanSource::Shown,
                    });
                }
                reasons::in_message(field("/change/resource/addr"), field("/change/reason"), out);
                if let Some(old) = text("/change/previous_resource/addr") {
                    out.reason(field("/change/resource/addr"), ReasonKind::Moved, old);
                }
                if let Some(id) = text("/change/importing/id") {
                    out.fact(text("/change/resource/addr"), FactKind::Import, "", id);
                }
            }
            "resource_drift" if field("/change/action") == "move" => {
                out.reason(
                    field("/change/resource/addr"),
                    ReasonKind::Moved,
                    field("/change/previous_resource/addr"),
                );
            }
            "resource_drift" if matches!(field("/change/action"), "delete" | "update") => {
                let how = if field("/change/action") == "delete" {
                    headings::DELETED
                } else {
                    headings::CHANGED
                };
                out.fact(text("/change/resource/addr"), FactKind::Drift, "", how);
            }
            "planned_action_invocation" => {
                if let Some(action) = addresses::action_block(field("/invocation/action_addr/addr"))
                {
                    out.emit(Event::Planned {
                        vertex: &action,
                        action: Action::Invoke,
                        source: PlanSource::Shown,
                    });
                }
            }
            "action_start" => _ = super::read_sentence(field("/@message"), out),
            "test_run" if matches!(field("/test_run/progress"), "complete" | "") => {
                out.emit(Event::Milestone(Milestone::TestShown));
                super::test::emit_result(
                    field("/test_run/path"),
                    field("/test_run/run"),
                    field("/test_run/status"),
                    out,
                );
            }
            "test_summary" => {
                let has_failed = matches!(field("/test_summary/status"), "fail" | "error");
                out.emit(Event::Milestone(if has_failed {
                    Milestone::TestsFailed
                } else {
                    Milestone::TestsPassed
                }));
            }
            "change_summary" => {
                let (mark, phase) = match field("/changes/operation") {
                    "apply" => (Milestone::ApplyDone, Walk::Apply),
                    "destroy" => (Milestone::DestroyDone, Walk::Apply),
                    _ => (Milestone::PlanShown, Walk::Plan),
                };
                out.emit(Event::Milestone(mark));
                if let Some(totals) = read_totals(&message["changes"]) {
                    out.emit(Event::Totals(phase, totals));
                }
            }
            "diagnostic" => {
                let place = message.pointer("/diagnostic/range/start/line");
                let place = place
                    .map(|line| format!("on {} line {line}:", field("/diagnostic/range/filename")));
                out.emit(Event::Diagnostic(errors::named(Diagnostic {
                    is_warning: field("/diagnostic/severity") == "warning",
                    is_laid_out: true,
                    expression: field("/diagnostic/snippet/code").to_owned(),
                    summary: field("/diagnostic/summary").into(),
                    detail: field("/diagnostic/detail").trim_end().to_owned(),
                    vertex: text("/diagnostic/address").map(str::to_owned),
                    block: text("/diagnostic/snippet/context").and_then(diagnostic::block_in),
                    source: place
                        .into_iter()
                        .chain(
                            text("/diagnostic/snippet/code")
                                .map(|code| format!("  {}", code.trim())),
                        )
                        .collect(),
                    ..Diagnostic::default()
                })));
            }
            "outputs" => read_outputs(&message["outputs"], out),
            "log"
                if field("/@message")
                    .trim_start()
                    .starts_with("Interrupt received") =>
            {
                out.emit(Event::Milestone(Milestone::Interrupted))
            }
            kind if HARMLESS_TYPES
                .iter()
                .any(|harmless| kind.starts_with(harmless)) => {}
            kind => {
                // The rest carry the line that the plain interface would print.
                let line = field("/@message").replacen(": (", " (", 1);
                if let Some(progress) = progress::parse(&line) {
                    progress.emit(out);
                } else if kind != "log"
                    && !PROGRESS_TYPES.iter().any(|known| kind.starts_with(known))
                {
                    out.unrecognised(None, &format!("{kind}: {line}"));
                } else if kind == "log" && !unknown::is_harmless(&line) {
                    out.fact(None, FactKind::UnrecognisedOutput, "", &line);
                }
            }
        }
        out.emit(Event::Milestone(Milestone::MachineUi));
    }
}

fn read_totals(changes: &Value) -> Option<Totals> {
    let count = |name: &str| u32::try_from(changes[name].as_u64()?).ok();
    Some(Totals {
        add: count("add")?,
        change: count("change")?,
        destroy: count("remove")?,
    })
}

/// After a plan the message gives each output's action, and after an apply its value.
fn read_outputs(outputs: &Value, out: &mut Out<'_>) {
    for (name, output) in outputs.as_object().into_iter().flatten() {
        let vertex = &format!("output.{name}");
        match output["action"].as_str() {
            Some("noop") => {}
            Some(action) => out.fact(Some(vertex), FactKind::OutputAction, "", action),
            None => {
                let mut edits = Edits::default();
                edits.between(Path::default(), None, Some(&final_value(output, out.line)));
                let attributes = edits.attributes;
                out.emit(Event::Attributes {
                    vertex,
                    attributes,
                    source: ValueSource::FinalOutput,
                });
            }
        }
    }
}

fn final_value(output: &Value, line: LineNumber) -> ValueNode {
    let leaf = |value| ValueNode::new(ValueShape::Leaf(value), line);
    let Some(value) = output.get("value").filter(|_| output["sensitive"] != true) else {
        return leaf(Printed::Sensitive(None));
    };
    let read = |raw: Box<_>| {
        JsonValues::new(line)
            .root(Marked::plain(&raw), Place::FinalOutput)
            .ok()
    };
    match serde_json::value::to_raw_value(value).ok().and_then(read) {
        Some(node) => node.unwrap_or_else(|| leaf(Printed::Null)),
        None => leaf(Printed::Uncertain),
    }
}
