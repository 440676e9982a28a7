//! The `-json` user interface, which HCP Terraform's logs also use.

use serde_json::Value;

use super::{diagnostic, heredoc, plan, progress};
use crate::model::{Action, Aspect, Path, Raw, ReasonKind, Totals, Walk};
use crate::terraform::{
    After, Attribute, Event, Mark, Out, Pace, PlanSource, Printed, Problem, ValueSource, errors,
    reasons, spelling,
};

#[derive(Default)]
pub(in crate::terraform) struct MachineReader {
    /// By address, how many objects were refreshed and have no planned change yet.
    objects: foldhash::HashMap<Raw, i32>,
}

impl MachineReader {
    pub(in crate::terraform) fn message(&mut self, message: &Value, out: &mut Out<'_>) {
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

    /// No message says that an object is deposed. It shows as a second object at one address,
    /// which goes for no reason in the configuration.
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
            out.emit(Event::Pace(Pace::Stamp(field("/@timestamp"))));
        }
        match field("/type") {
            "version" => {
                let (tool, version) = text("/tofu")
                    .map_or(("terraform", field("/terraform")), |version| {
                        ("opentofu", version)
                    });
                out.emit(Event::Announced { tool, version });
                out.emit(Event::Pace(Pace::Stamp(field("/@timestamp"))));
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
                    out.remark(text("/change/resource/addr"), Aspect::Import, "", id);
                }
            }
            "resource_drift" if matches!(field("/change/action"), "delete" | "update") => {
                let how = if field("/change/action") == "delete" {
                    plan::DELETED
                } else {
                    plan::CHANGED
                };
                out.remark(text("/change/resource/addr"), Aspect::Outside, "", how);
            }
            "planned_action_invocation" => {
                if let Some(action) = spelling::action_block(field("/invocation/action_addr/addr"))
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
                out.emit(Event::Mark(Mark::TestShown));
                super::test::emit_result(
                    field("/test_run/path"),
                    field("/test_run/run"),
                    field("/test_run/status"),
                    out,
                );
            }
            "test_summary" => {
                let has_failed = matches!(field("/test_summary/status"), "fail" | "error");
                out.emit(Event::Mark(if has_failed {
                    Mark::TestsFailed
                } else {
                    Mark::TestsPassed
                }));
            }
            "change_summary" => {
                let (mark, phase) = match field("/changes/operation") {
                    "apply" => (Mark::ApplyDone, Walk::Apply),
                    "destroy" => (Mark::DestroyDone, Walk::Apply),
                    _ => (Mark::PlanShown, Walk::Plan),
                };
                out.emit(Event::Mark(mark));
                if let Some(totals) = read_totals(&message["changes"]) {
                    out.emit(Event::Totals(phase, totals));
                }
            }
            "diagnostic" => {
                let place = message.pointer("/diagnostic/range/start/line");
                let place = place
                    .map(|line| format!("on {} line {line}:", field("/diagnostic/range/filename")));
                out.emit(Event::Problem(errors::named(Problem {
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
                    ..Problem::default()
                })));
            }
            "outputs" => read_outputs(&message["outputs"], out),
            "log"
                if field("/@message")
                    .trim_start()
                    .starts_with("Interrupt received") =>
            {
                out.emit(Event::Mark(Mark::Interrupted))
            }
            "refresh_complete" => {}
            _ => {
                // The rest carry the line that the plain interface would print.
                let line = field("/@message").replacen(": (", " (", 1);
                if let Some(progress) = progress::parse(&line) {
                    progress.emit(out);
                }
            }
        }
        out.emit(Event::Mark(Mark::MachineUi));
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

fn read_outputs(outputs: &Value, out: &mut Out<'_>) {
    // After a plan the message lists actions and no values.
    for (name, output) in outputs
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, output)| output.get("action").is_none())
    {
        let mut attributes = Vec::new();
        let mut add = |path, value| {
            attributes.push(Attribute {
                path,
                before: None,
                after: After::Set(value),
                line: out.line,
            })
        };
        match output.get("value").filter(|_| output["sensitive"] != true) {
            Some(value) => flatten(Path::default(), value, &mut add),
            None => add(Path::default(), Printed::Sensitive),
        }
        out.emit(Event::Attributes {
            vertex: &format!("output.{name}"),
            attributes,
            source: ValueSource::FinalOutput,
        });
    }
}

/// The paths are those that the plain interface's values are given.
fn flatten(path: Path<Raw>, value: &Value, add: &mut impl FnMut(Path<Raw>, Printed)) {
    match value {
        Value::Object(map) if map.is_empty() => add(path, Printed::EmptyMap),
        Value::Object(map) => map
            .iter()
            .for_each(|(key, value)| flatten(path.child(key), value, add)),
        Value::Array(items) if items.is_empty() => add(path, Printed::List(Vec::new())),
        Value::Array(items) => {
            let mut indexes = 0..;
            for item in items {
                let has_parts =
                    item.as_object().is_some_and(|map| !map.is_empty()) || item.get(0).is_some();
                let index = has_parts.then(|| indexes.next()).flatten();
                flatten(
                    index.map_or_else(|| path.each(), |index| path.index(index)),
                    item,
                    add,
                );
            }
        }
        Value::Null => add(path, Printed::Null),
        Value::Bool(flag) => add(path, Printed::Bool(*flag)),
        Value::Number(number) => add(path, Printed::Number(number.to_string().into())),
        Value::String(text) if text.contains('\n') => add(path, heredoc::multi_line(text.into())),
        Value::String(text) => add(path, Printed::String(text.as_str().into())),
    }
}
