//! What `terraform show -json` prints for a saved plan.

mod checks;
mod edges;
mod split;
mod values;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

pub(crate) use self::split::is_document;
use self::values::{Edits, Marked};
use super::{
    After, Attribute, Event, Mark, Out, PlanSource, Printed, Progress, Sink, ValueSource,
    knowledge, reasons, ui,
};
use crate::model::{Action, Aspect, Layout, LineNumber, Path, Raw, ReasonKind};

/// Each change is parsed on its own, so that its line is known and only one is in memory.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Document<'a> {
    format_version: String,
    terraform_version: String,
    planned_values: Option<serde::de::IgnoredAny>,
    errored: bool,
    applyable: Option<bool>,
    variables: Json,
    #[serde(borrow)]
    checks: Vec<&'a RawValue>,
    configuration: Json,
    prior_state: State,
    #[serde(borrow)]
    resource_drift: Vec<&'a RawValue>,
    #[serde(borrow)]
    resource_changes: Vec<&'a RawValue>,
    #[serde(borrow)]
    output_changes: IndexMap<String, &'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    values: Values,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Values {
    root_module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module {
    resources: Vec<Stored>,
    child_modules: Vec<Module>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    address: String,
    mode: String,
    values: Identified,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Identified {
    id: Json,
}

/// Reads each plan in `text` as a command of its own.
pub(crate) fn read_document(text: &str, sink: &mut dyn Sink) -> Result<()> {
    let ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    let line_of = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        ends.partition_point(|end| *end < start) as LineNumber + 1
    };
    for json in split::documents(text)? {
        let out = &mut Out {
            line: line_of(json),
            sink,
        };
        read_plan(json, &line_of, out)?;
    }
    Ok(())
}

/// `line_of` gives the line on which a part of the file starts.
fn read_plan(json: &str, line_of: &dyn Fn(&str) -> LineNumber, out: &mut Out<'_>) -> Result<()> {
    let document: Document<'_> = serde_json::from_str(json).context(split::DAMAGED)?;
    if !matches!(document.format_version.split('.').next(), Some("0" | "1")) {
        bail!(
            "its JSON has format_version {:?}, which this tflogdiff does not know; upgrade tflogdiff",
            crate::text::head(&document.format_version, 20)
        );
    }
    if document.planned_values.is_none() {
        bail!(
            "it is the JSON of a state; save a plan with `-out=PLAN`, and pass `terraform show -json PLAN`"
        );
    }
    let line_of = |part: &RawValue| line_of(part.get());
    let parsed = |part: &RawValue| {
        serde_json::from_str::<Json>(part.get()).context("a change is nested too deeply")
    };

    out.emit(Event::Announced {
        tool: tool(&document, json),
        version: &document.terraform_version,
    });
    [Mark::Document, Mark::PlanBegan]
        .into_iter()
        .for_each(|mark| out.emit(Event::Mark(mark)));
    read_secret_variables(&document, out);
    let mut blocks = BTreeSet::new();
    read_data_sources(&document.prior_state.values.root_module, &mut blocks, out);
    for drift in &document.resource_drift {
        out.line = line_of(drift);
        read_drift(&parsed(drift)?, out);
    }
    for change in &document.resource_changes {
        out.line = line_of(change);
        blocks.extend(read_change(&parsed(change)?, out));
    }
    for (name, change) in &document.output_changes {
        out.line = line_of(change);
        let (vertex, change) = (format!("output.{name}"), parsed(change)?);
        out.emit(Event::Vertex(&vertex, Progress::Mentioned));
        let attributes = edits(&change, out);
        out.emit(Event::Attributes {
            vertex: &vertex,
            attributes,
            source: ValueSource::Plan,
        });
    }
    edges::read(&document.configuration["root_module"], "", &blocks, out);
    for check in &document.checks {
        out.line = line_of(check);
        checks::read(&parsed(check)?, &blocks, out);
    }
    if document.errored {
        out.emit(Event::Mark(Mark::Failed));
    }
    out.emit(Event::Mark(Mark::PlanShown));
    Ok(())
}

/// Both tools use one key for their version, and only Terraform, from 1.8, says whether a plan can be applied.
fn tool(document: &Document<'_>, json: &str) -> &'static str {
    let would_say =
        knowledge::release(&document.terraform_version).is_some_and(|release| release >= [1, 8, 0]);
    let is_opentofu =
        document.applyable.is_none() && (would_say || json.contains("\"registry.opentofu.org/"));
    if is_opentofu { "opentofu" } else { "terraform" }
}

fn read_secret_variables(document: &Document<'_>, out: &mut Out<'_>) {
    let mut secrets = Vec::new();
    for (name, variable) in document.variables.as_object().into_iter().flatten() {
        let sensitive = &document.configuration["root_module"]["variables"][name]["sensitive"];
        Marked {
            value: &variable["value"],
            unknown: &Json::Null,
            sensitive,
        }
        .secrets(&mut secrets);
    }
    secrets
        .into_iter()
        .for_each(|secret| out.emit(Event::Secret(secret)));
}

/// What was read during the plan is in its state, and not among its changes.
fn read_data_sources(module: &Module, blocks: &mut BTreeSet<String>, out: &mut Out<'_>) {
    for Stored {
        address: vertex,
        values,
        ..
    } in module
        .resources
        .iter()
        .filter(|stored| stored.mode == "data")
    {
        blocks.insert(Layout::of(vertex).rekeyed(vertex, ""));
        out.emit(Event::Vertex(vertex, Progress::Mentioned));
        values.id.as_str().into_iter().for_each(|id| {
            out.emit(Event::Id {
                vertex,
                id,
                is_new: true,
            })
        });
    }
    module
        .child_modules
        .iter()
        .for_each(|child| read_data_sources(child, blocks, out));
}

fn read_drift(drift: &Json, out: &mut Out<'_>) {
    let (vertex, change) = (drift["address"].as_str().unwrap_or(""), &drift["change"]);
    let attributes = edits(change, out);
    read_old_id(vertex, change, out);
    match action(change) {
        Action::Delete => out.remark(Some(vertex), Aspect::Outside, "", ui::DELETED),
        Action::Update => {
            out.remark(Some(vertex), Aspect::Outside, "", ui::CHANGED);
            out.emit(Event::Attributes {
                vertex,
                attributes,
                source: ValueSource::Drift,
            });
        }
        _ => {}
    }
}

/// Gives the block that the change is in.
fn read_change(entry: &Json, out: &mut Out<'_>) -> Option<String> {
    let (vertex, change, line) = (entry["address"].as_str()?, &entry["change"], out.line);
    let (action, mut attributes) = (action(change), edits(change, out));
    let remark = |path: &str, value: &str| Attribute {
        path: Path::named(path),
        before: None,
        after: After::Set(Printed::Untyped(value.into())),
        line,
    };
    out.emit(Event::Vertex(vertex, Progress::Mentioned));
    // As in the text, what goes with a destroyed object says nothing that the action does not.
    attributes.retain(|attribute| {
        action == Action::Update || attribute.after != After::Removed && !change["after"].is_null()
    });
    if let Some(key) = entry["deposed"].as_str() {
        out.emit(Event::Deposed {
            vertex,
            key,
            action,
        });
        return Some(Layout::of(vertex).rekeyed(vertex, ""));
    } else if action != Action::Nothing {
        out.emit(Event::Planned {
            vertex,
            action,
            source: PlanSource::Shown,
        });
    }
    if let Some(old) = entry["previous_address"].as_str() {
        out.reason(vertex, ReasonKind::Moved, old);
        attributes.push(remark(ui::MOVED_FROM, old));
    }
    if let Some(id) = change["importing"]["id"].as_str() {
        out.remark(Some(vertex), Aspect::Import, "", id);
        let quoted = Json::from(id).to_string();
        attributes.push(if action == Action::Nothing {
            remark(ui::IMPORTED, "true")
        } else {
            remark(ui::IMPORTED_FROM, &quoted)
        });
    }
    read_old_id(vertex, change, out);
    reasons::in_message(vertex, entry["action_reason"].as_str().unwrap_or(""), out);
    for steps in change["replace_paths"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Json::as_array)
    {
        let step = |path: Path<Raw>, step: &Json| match step.as_u64() {
            Some(index) => path.index(index as usize),
            None => path.child(step.as_str().unwrap_or("")),
        };
        out.reason(
            vertex,
            ReasonKind::ForcesReplacement,
            steps.iter().fold(Path::default(), step).as_str(),
        );
    }
    out.emit(Event::Attributes {
        vertex,
        attributes,
        source: ValueSource::Plan,
    });
    Some(Layout::of(vertex).rekeyed(vertex, ""))
}

fn read_old_id(vertex: &str, change: &Json, out: &mut Out<'_>) {
    change["before"]["id"].as_str().into_iter().for_each(|id| {
        out.emit(Event::Id {
            vertex,
            id,
            is_new: false,
        })
    });
}

/// The JSON holds sensitive values in clear, and they may stand elsewhere without their mark.
fn edits(change: &Json, out: &mut Out<'_>) -> Vec<Attribute> {
    let before = Marked {
        value: &change["before"],
        unknown: &Json::Null,
        sensitive: &change["before_sensitive"],
    };
    let after = Marked {
        value: &change["after"],
        unknown: &change["after_unknown"],
        sensitive: &change["after_sensitive"],
    };
    let mut secrets = Vec::new();
    [before, after]
        .into_iter()
        .for_each(|side| side.secrets(&mut secrets));
    secrets
        .into_iter()
        .for_each(|secret| out.emit(Event::Secret(secret)));
    let mut edits = Edits {
        line: out.line,
        attributes: Vec::new(),
    };
    edits.between(Path::default(), before, after);
    edits.attributes
}

fn action(change: &Json) -> Action {
    let steps: Vec<_> = change["actions"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Json::as_str)
        .collect();
    match steps[..] {
        ["create"] => Action::Create,
        ["read"] => Action::Read,
        ["update"] => Action::Update,
        ["delete"] => Action::Delete,
        ["forget"] => Action::Forget,
        ["delete", "create"] => Action::Replace,
        ["create", "delete"] => Action::ReplaceCreateFirst,
        ["create", "forget"] | ["forget", "create"] => Action::ReplaceKeepingOld,
        // OpenTofu lists each ephemeral resource that it opens, which changes no object.
        ["no-op"] | ["open"] => Action::Nothing,
        _ => Action::Unrecognised,
    }
}
