//! Reads one entry of a plan's JSON: a change to a resource or an output, drift, or an invoked
//! action. Each gives the same events as the corresponding part of the plan's text.
//!
//! "Action" has two senses in Terraform. An `Action` is what a change does, such as create or
//! update. An invoked action is an `action` block of the configuration.
//!
//! A fact is emitted as `out.fact(vertex, kind, name, value)`. The name distinguishes a vertex's
//! facts of one kind, and is empty where that is not needed.

use anyhow::Result;
use serde_json::Value as Json;

use super::configuration::ConfiguredArguments;
use super::members::Members;
use crate::model::tree::{ValueNode, ValueShape};
use crate::model::{Action, FactKind, Layout, Path, Raw, ReasonKind};
use crate::parse::terraform::edits::Edits;
use crate::parse::terraform::invocations::{Invocation, Invocations, Trigger, TriggerTiming};
use crate::parse::terraform::json_values::{JsonValues, Marked, Place};
use crate::parse::terraform::{
    Attribute, Event, Out, PlanSource, Progress, ValueSource, addresses, reasons, ui,
};

/// The known keys of a resource entry. Some are not read, because they only repeat the resource's
/// address.
#[rustfmt::skip]
const ENTRY_KEYS: &[&str] = &[
    "address", "previous_address", "deposed", "change", "action_reason",
    "module_address", "mode", "type", "name", "index", "provider_name",
];

/// The known keys of a `change`. The last three are not read. A resource identity is made up by the
/// provider, as an id is, and generated configuration only repeats the values.
#[rustfmt::skip]
const CHANGE_KEYS: &[&str] = &[
    "actions", "before", "after", "after_unknown", "before_sensitive", "after_sensitive", "replace_paths", "importing",
    "before_identity", "after_identity", "generated_config",
];

pub(super) struct ChangeReader<'a> {
    /// Which attributes the configuration sets, as opposed to nested blocks and computed
    /// attributes.
    pub arguments: &'a ConfiguredArguments,
    /// Whether the JSON is from before 0.15.2. Such JSON does not say which values are sensitive,
    /// so any value may be.
    pub is_unmarked: bool,
}

impl ChangeReader<'_> {
    /// Reads an entry of `resource_changes`, and returns its address.
    pub(super) fn resource(&self, entry: &Members<'_>, out: &mut Out<'_>) -> Result<String> {
        let vertex = &entry.get::<String>("address")?;
        let change = &entry.get::<Members<'_>>("change")?;
        let action = action(change, vertex, out)?;
        entry.report_others(ENTRY_KEYS, Some(vertex), out)?;
        change.report_others(CHANGE_KEYS, Some(vertex), out)?;
        out.emit(Event::Vertex(vertex, Progress::Mentioned));
        let mut attributes = self.resource_edits(vertex, action, change, out)?;
        if let Some(key) = &entry.get::<Option<String>>("deposed")? {
            out.emit(Event::Deposed {
                vertex,
                key,
                action,
                source: PlanSource::Shown,
            });
            return Ok(vertex.clone());
        }
        if action != Action::Nothing {
            out.emit(Event::Planned {
                vertex,
                action,
                source: PlanSource::Shown,
            });
        }
        read_old_id(vertex, change, out);
        reasons::in_message(vertex, &entry.get::<String>("action_reason")?, out);
        for steps in change.get::<Vec<Vec<Json>>>("replace_paths")? {
            let step = |path: Path<Raw>, step: &Json| match step.as_u64() {
                Some(index) => path.index(index as usize),
                None => path.child(step.as_str().unwrap_or("")),
            };
            let path = steps.iter().fold(Path::default(), step);
            out.reason(vertex, ReasonKind::ForcesReplacement, path.as_str());
        }
        attributes.extend(read_move(vertex, entry, out)?);
        attributes.extend(read_import(vertex, action, &change.json("importing")?, out));
        out.emit(Event::Attributes {
            vertex,
            attributes,
            source: ValueSource::Plan,
        });
        Ok(vertex.clone())
    }

    /// Reads an entry of `resource_drift`.
    pub(super) fn drift(&self, entry: &Members<'_>, out: &mut Out<'_>) -> Result<()> {
        let vertex = &entry.get::<String>("address")?;
        let change = &entry.get::<Members<'_>>("change")?;
        let action = action(change, vertex, out)?;
        let attributes = self.resource_edits(vertex, action, change, out)?;
        read_old_id(vertex, change, out);
        if action == Action::Delete {
            out.fact(Some(vertex), FactKind::Drift, "", ui::DELETED);
        } else if action == Action::Update {
            out.fact(Some(vertex), FactKind::Drift, "", ui::CHANGED);
            out.emit(Event::Attributes {
                vertex,
                attributes,
                source: ValueSource::Drift,
            });
        }
        // A refresh-only plan has no changes, and lists its moves here.
        if let Some(moved) = read_move(vertex, entry, out)? {
            out.emit(Event::Attributes {
                vertex,
                attributes: vec![moved],
                source: ValueSource::Plan,
            });
        }
        Ok(())
    }

    pub(super) fn output(&self, name: &str, change: &Members<'_>, out: &mut Out<'_>) -> Result<()> {
        let vertex = &format!("output.{name}");
        change.report_others(CHANGE_KEYS, Some(vertex), out)?;
        out.emit(Event::Vertex(vertex, Progress::Mentioned));
        let action = action(change, vertex, out)?;
        let [old, new] = self.sides(change, Place::Argument, out)?;
        let mut edits = Edits::default();
        if action != Action::Nothing {
            out.fact(
                Some(vertex),
                FactKind::OutputAction,
                "",
                &action.to_string(),
            );
            edits.between(Path::default(), old.as_ref(), new.as_ref());
        }
        out.emit(Event::Attributes {
            vertex,
            attributes: edits.attributes,
            source: ValueSource::Plan,
        });
        Ok(())
    }

    /// Reads an entry of `action_invocations`.
    pub(super) fn invocation(
        &self,
        entry: &Members<'_>,
        invocations: &mut Invocations,
        out: &mut Out<'_>,
    ) -> Result<()> {
        let address = entry.get::<String>("address")?;
        let block = addresses::action_block(&address).unwrap_or_else(|| address.clone());
        out.emit(Event::Planned {
            vertex: &block,
            action: Action::Invoke,
            source: PlanSource::Shown,
        });
        let marked = Marked {
            value: entry.raw("config_values"),
            unknown: &entry.json("config_unknown")?,
            sensitive: &entry.json("config_sensitive")?,
        };
        let mut edits = Edits::default();
        // Match the plan's text, which prints the values, if any, inside a `config` block.
        if let Some(config) = self.tree(marked, Place::Block, out)?
            && matches!(config.shape, ValueShape::Object(_))
        {
            edits.between(Path::named("config").index(0), None, Some(&config));
        }
        let invocation = Invocation {
            trigger: trigger(address, &entry.json("lifecycle_action_trigger")?),
            attributes: edits.attributes,
            line: out.line,
        };
        invocations.add(block, invocation);
        Ok(())
    }

    /// The attributes that differ between the `before` and the `after` of a resource's change.
    fn resource_edits(
        &self,
        vertex: &str,
        action: Action,
        change: &Members<'_>,
        out: &mut Out<'_>,
    ) -> Result<Vec<Attribute>> {
        let block = Layout::of(vertex).rekeyed(vertex, "");
        let is_argument = |name: &str| self.arguments.has(&block, name);
        let [old, new] = self.sides(change, Place::Resource(&is_argument), out)?;
        let mut edits = Edits::default();
        edits.of_resource(action, old.as_ref(), new.as_ref());
        Ok(edits.attributes)
    }

    /// The old and the new value.
    fn sides(
        &self,
        change: &Members<'_>,
        place: Place<'_>,
        out: &mut Out<'_>,
    ) -> Result<[Option<ValueNode>; 2]> {
        let old = Marked {
            value: change.raw("before"),
            unknown: &Json::Null,
            sensitive: &change.json("before_sensitive")?,
        };
        let new = Marked {
            value: change.raw("after"),
            unknown: &change.json("after_unknown")?,
            sensitive: &change.json("after_sensitive")?,
        };
        Ok([self.tree(old, place, out)?, self.tree(new, place, out)?])
    }

    /// Builds the tree of a value that comes with its unknown and sensitive marks, and reports its
    /// sensitive strings as secrets. The JSON holds those strings in clear, and the same string may
    /// appear elsewhere without being marked sensitive.
    pub(super) fn tree(
        &self,
        marked: Marked<'_>,
        place: Place<'_>,
        out: &mut Out<'_>,
    ) -> Result<Option<ValueNode>> {
        let mut values = JsonValues::new(out.line);
        let node = values.root(marked, place)?;
        // Go through the value again as if all of it were sensitive, only to collect its strings in
        // `values.secrets`.
        if self.is_unmarked {
            values.root(
                Marked {
                    sensitive: &Json::Bool(true),
                    ..marked
                },
                place,
            )?;
        }
        for secret in &values.secrets {
            out.emit(Event::Secret(secret));
        }
        Ok(node)
    }
}

/// Emits the reason for a moved resource, and returns the pseudo-attribute that records the move.
fn read_move(vertex: &str, entry: &Members<'_>, out: &mut Out<'_>) -> Result<Option<Attribute>> {
    let Some(old) = entry.get::<Option<String>>("previous_address")? else {
        return Ok(None);
    };
    out.reason(vertex, ReasonKind::Moved, &old);
    Ok(Some(Attribute::note(ui::MOVED_FROM, &old, out.line)))
}

/// Reads `importing`. An object is imported by its id or, from 1.12, by its identity.
fn read_import(
    vertex: &str,
    action: Action,
    importing: &Json,
    out: &mut Out<'_>,
) -> Option<Attribute> {
    if !importing.is_object() {
        return None;
    }
    let id = importing["id"].as_str();
    match id {
        Some(id) => out.fact(Some(vertex), FactKind::Import, "", id),
        None => out.fact(
            Some(vertex),
            FactKind::Import,
            "identity",
            &importing["identity"].to_string(),
        ),
    }
    // Match the plan's text, which prints `(imported from "id")` only if the resource has another
    // action as well.
    Some(if id.is_some() && action != Action::Nothing {
        Attribute::note(ui::IMPORTED_FROM, &importing["id"].to_string(), out.line)
    } else {
        Attribute::note(ui::IMPORTED, "true", out.line)
    })
}

fn read_old_id(vertex: &str, change: &Members<'_>, out: &mut Out<'_>) {
    let id = change
        .get::<Members<'_>>("before")
        .and_then(|before| before.get::<Option<String>>("id"));
    if let Ok(Some(id)) = &id {
        out.emit(Event::Id {
            vertex,
            id,
            is_new: false,
        });
    }
}

fn action(change: &Members<'_>, vertex: &str, out: &mut Out<'_>) -> Result<Action> {
    let steps = change.get::<Vec<String>>("actions")?.join(", ");
    Ok(match steps.as_str() {
        "create" => Action::Create,
        "read" => Action::Read,
        "update" => Action::Update,
        "delete" => Action::Delete,
        "forget" => Action::Forget,
        "delete, create" => Action::Replace,
        "create, delete" => Action::ReplaceCreateFirst,
        "create, forget" | "forget, create" => Action::ReplaceKeepingOld,
        // OpenTofu lists each ephemeral resource that it opens, which changes no object.
        "no-op" | "open" => Action::Nothing,
        unknown => {
            out.unrecognised(Some(vertex), unknown);
            Action::Unrecognised
        }
    })
}

/// What triggers the action at `address`. `lifecycle` is null if the flag `-invoke` does.
fn trigger(address: String, lifecycle: &Json) -> Trigger {
    let Some(resource) = lifecycle["triggering_resource_address"].as_str() else {
        return Trigger {
            address,
            ..Trigger::default()
        };
    };
    // An event is, for example, `BeforeCreate` or `AfterUpdate`.
    let event = lifecycle["action_trigger_event"].as_str().unwrap_or("");
    let index = |key: &str| lifecycle[key].as_u64().unwrap_or(0);
    Trigger {
        address: resource.to_owned(),
        timing: if event.starts_with("Before") {
            TriggerTiming::Before
        } else {
            TriggerTiming::After
        },
        position: [
            index("action_trigger_block_index"),
            index("actions_list_index"),
        ],
    }
}
