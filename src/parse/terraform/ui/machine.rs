//! Reads Terraform's machine-readable output (`-json`), which HCP Terraform's logs also use.
//!
//! Each line is one JSON message with a `type`, such as `planned_change` or `diagnostic`. The
//! messages give the same events as Terraform's plain text output, except that planned changes have
//! no attribute values.
//!
//! A fact is emitted as `out.fact(vertex, kind, name, value)`. Most facts here need no name,
//! and that argument is empty.

use serde_json::Value;

use super::{diagnostic, headings, progress, unknown};
use crate::model::tree::{ValueNode, ValueShape};
use crate::model::{Action, FactKind, LineNumber, Path, Raw, ReasonKind, Totals, Walk};
use crate::parse::terraform::edits::Edits;
use crate::parse::terraform::json_values::{JsonValues, Marked, Place};
use crate::parse::terraform::{
    Attribute, Diagnostic, Event, Milestone, Out, PlanSource, Printed, TimingEvent, ValueSource,
    addresses, errors, reasons,
};

/// Prefixes of the message types that are skipped: they repeat other messages, or only `init` and
/// `test` send them.
#[rustfmt::skip]
const HARMLESS_TYPES: &[&str] = &[
    "refresh_complete", "action_progress", "action_complete", "action_errored",
    "init", "test_", "state_lock",
];

/// Prefixes of the message types whose text is a progress line. If the text does not parse as one,
/// the message only says that some work has ended, and is skipped.
const PROGRESS_TYPES: &[&str] = &["apply_", "refresh_", "provision_", "ephemeral_"];

#[derive(Default)]
pub(in crate::parse::terraform) struct MachineReader {
    /// For each address, how many objects were refreshed. `is_deposed` subtracts one for each
    /// deposed object that it identifies. An instance has one current object, so a count above 1
    /// means that a deposed object remains.
    refreshed_objects: foldhash::HashMap<Raw, i32>,
}

impl MachineReader {
    pub(in crate::parse::terraform) fn message(&mut self, message: &Value, out: &mut Out<'_>) {
        match message["type"].as_str() {
            Some("version") => self.refreshed_objects.clear(),
            Some("refresh_start") => {
                let address = message["hook"]["resource"]["addr"].as_str().unwrap_or("");
                *self.refreshed_objects.entry(address.into()).or_default() += 1;
            }
            _ => {}
        }
        self.read(message, out);
    }

    /// Infers whether a change is to a deposed object, which no message says. The object is taken
    /// for deposed if its address was refreshed more than once, and the change deletes or forgets
    /// the object with no `reason`. Each such change uses up one of the counted refreshes.
    fn is_deposed(&mut self, change: &Value, action: Action) -> bool {
        if !matches!(action, Action::Delete | Action::Forget) || change["reason"].is_string() {
            return false;
        }
        let address = change["resource"]["addr"].as_str().unwrap_or("");
        match self.refreshed_objects.get_mut(address) {
            Some(count) if *count > 1 => {
                *count -= 1;
                true
            }
            _ => false,
        }
    }

    fn read(&mut self, message: &Value, out: &mut Out<'_>) {
        let field = |pointer| text_at(message, pointer).unwrap_or("");
        let kind = field("/type");
        if kind == "version" {
            read_version(message, out);
        }
        out.emit(Event::Timing(TimingEvent::Stamp(field("/@timestamp"))));
        match kind {
            "version" => {}
            "planned_change" => self.read_change(&message["change"], out),
            "resource_drift" => read_drift(&message["change"], out),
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
            "action_start" => _ = super::read_workspace_or_action(field("/@message"), out),
            // The provisioner's failure is ignored if the apply goes on to succeed.
            "provision_errored" => {
                let vertex = text_at(message, "/hook/resource/addr");
                out.fact(
                    vertex,
                    FactKind::IgnoredFailure,
                    field("/hook/provisioner"),
                    kind,
                );
            }
            "test_run" => read_test_run(&message["test_run"], out),
            "test_summary" => out.emit(Event::Milestone(match field("/test_summary/status") {
                "fail" | "error" => Milestone::TestsFailed,
                _ => Milestone::TestsPassed,
            })),
            "change_summary" => read_summary(&message["changes"], out),
            "diagnostic" => read_diagnostic(&message["diagnostic"], out),
            "outputs" => read_outputs(&message["outputs"], out),
            other => read_other(other, field("/@message"), out),
        }
        out.emit(Event::Milestone(Milestone::MachineUi));
    }

    fn read_change(&mut self, change: &Value, out: &mut Out<'_>) {
        let field = |pointer| text_at(change, pointer).unwrap_or("");
        let action = match field("/action") {
            "create" => Action::Create,
            "read" => Action::Read,
            "update" => Action::Update,
            "replace" => Action::Replace,
            "delete" => Action::Delete,
            "remove" => Action::Forget,
            "noop" | "move" | "import" | "open" => Action::Nothing,
            _ => Action::Unrecognised,
        };
        let vertex = field("/resource/addr");
        let source = PlanSource::Shown;
        if self.is_deposed(change, action) {
            // The message does not give the object's key, so the line number stands in for it.
            let key = &out.line.to_string();
            out.emit(Event::Deposed {
                vertex,
                key,
                action,
                source,
            });
        } else {
            out.emit(Event::Planned {
                vertex,
                action,
                source,
            });
        }
        reasons::in_message(vertex, field("/reason"), out);
        if let Some(old) = text_at(change, "/previous_resource/addr") {
            emit_move(vertex, old, out);
        }
        if let Some(id) = text_at(change, "/importing/id") {
            out.fact(text_at(change, "/resource/addr"), FactKind::Import, "", id);
        }
    }
}

/// The string at a JSON pointer such as `/resource/addr`.
fn text_at<'a>(json: &'a Value, pointer: &str) -> Option<&'a str> {
    json.pointer(pointer)?.as_str()
}

/// Emits that `vertex` has moved from the address `old`, in the form that a plan's text gives.
fn emit_move(vertex: &str, old: &str, out: &mut Out<'_>) {
    out.reason(vertex, ReasonKind::Moved, old);
    out.emit(Event::Attributes {
        vertex,
        attributes: vec![Attribute::note(headings::MOVED_FROM, old, out.line)],
        source: ValueSource::Plan,
    });
}

fn read_version(message: &Value, out: &mut Out<'_>) {
    let (tool, version) = match message["tofu"].as_str() {
        Some(version) => ("opentofu", version),
        None => ("terraform", message["terraform"].as_str().unwrap_or("")),
    };
    out.emit(Event::Announced { tool, version });
}

fn read_drift(change: &Value, out: &mut Out<'_>) {
    let vertex = text_at(change, "/resource/addr");
    match change["action"].as_str() {
        Some("move") => {
            let old = text_at(change, "/previous_resource/addr").unwrap_or("");
            emit_move(vertex.unwrap_or(""), old, out);
        }
        Some("delete") => out.fact(vertex, FactKind::Drift, "", headings::DELETED),
        Some("update") => out.fact(vertex, FactKind::Drift, "", headings::CHANGED),
        _ => {}
    }
}

fn read_test_run(run: &Value, out: &mut Out<'_>) {
    let field = |name: &str| run[name].as_str().unwrap_or("");
    // A message with no `progress` field also gives the result of a `run` block.
    if matches!(field("progress"), "complete" | "") {
        out.emit(Event::Milestone(Milestone::TestShown));
        super::test::emit_result(field("path"), field("run"), field("status"), out);
    }
}

fn read_summary(changes: &Value, out: &mut Out<'_>) {
    let (milestone, phase) = match changes["operation"].as_str() {
        Some("apply") => (Milestone::ApplyDone, Walk::Apply),
        Some("destroy") => (Milestone::DestroyDone, Walk::Apply),
        _ => (Milestone::PlanShown, Walk::Plan),
    };
    out.emit(Event::Milestone(milestone));
    if let Some(totals) = read_totals(changes) {
        out.emit(Event::Totals(phase, totals));
    }
}

fn read_diagnostic(json: &Value, out: &mut Out<'_>) {
    let field = |pointer| text_at(json, pointer).unwrap_or("");
    let mut source = Vec::new();
    if let Some(line) = json.pointer("/range/start/line") {
        source.push(format!("on {} line {line}:", field("/range/filename")));
    }
    if let Some(code) = text_at(json, "/snippet/code") {
        source.push(format!("  {}", code.trim()));
    }
    out.emit(Event::Diagnostic(errors::named(Diagnostic {
        is_warning: field("/severity") == "warning",
        // The diagnostic is certainly Terraform's own, and not another program's.
        is_laid_out: true,
        expression: field("/snippet/code").to_owned(),
        summary: field("/summary").into(),
        detail: field("/detail").trim_end().to_owned(),
        vertex: text_at(json, "/address").map(str::to_owned),
        block: text_at(json, "/snippet/context").and_then(diagnostic::block_in),
        source,
        ..Diagnostic::default()
    })));
}

/// Reads a message of any other type by its `text`, which is the line that Terraform would print
/// without `-json`.
fn read_other(kind: &str, text: &str, out: &mut Out<'_>) {
    let is_among = |types: &[&str]| types.iter().any(|start| kind.starts_with(start));
    if kind == "log" && text.trim_start().starts_with("Interrupt received") {
        return out.emit(Event::Milestone(Milestone::Interrupted));
    }
    if is_among(HARMLESS_TYPES) {
        return;
    }
    // A provisioner's message reads `a_b.c: (local-exec): ...`, but the line without `-json` has no
    // colon after the address.
    let line = text.replacen(": (", " (", 1);
    if let Some(progress) = progress::parse(&line) {
        progress.emit(out);
    } else if kind == "log" {
        if !unknown::is_harmless(&line) {
            out.fact(None, FactKind::UnrecognisedOutput, "", &line);
        }
    } else if !is_among(PROGRESS_TYPES) {
        out.unrecognised(None, &format!("{kind}: {line}"));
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

/// Reads the `outputs` message. After a plan it gives the action on each output value, and after an
/// apply the value itself.
fn read_outputs(outputs: &Value, out: &mut Out<'_>) {
    for (name, output) in outputs.as_object().into_iter().flatten() {
        let vertex = &format!("output.{name}");
        match output["action"].as_str() {
            Some("noop") => {}
            Some(action) => out.fact(Some(vertex), FactKind::OutputAction, "", action),
            // With no action, the message is from an apply and gives the value.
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

/// An output's value after an apply. A value that the message leaves out is taken for sensitive.
fn final_value(output: &Value, line: LineNumber) -> ValueNode {
    let leaf = |value| ValueNode::new(ValueShape::Leaf(value), line);
    let value = match output.get("value") {
        Some(value) if output["sensitive"] != true => value,
        _ => return leaf(Printed::Sensitive(None)),
    };
    let Ok(raw) = serde_json::value::to_raw_value(value) else {
        return leaf(Printed::Uncertain);
    };
    match JsonValues::new(line).root(Marked::plain(&raw), Place::FinalOutput) {
        Ok(Some(node)) => node,
        Ok(None) => leaf(Printed::Null),
        Err(_) => leaf(Printed::Uncertain),
    }
}
