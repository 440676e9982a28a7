//! Reads the JSON that `terraform show -json` prints for a saved plan.
//!
//! It gives the same events as the plan's text, so that a plan's JSON can be compared with a plan's
//! text. A key that is neither read nor listed here as harmless is kept as unrecognised.

mod changes;
mod checks;
mod configuration;
mod edges;
mod embedded;
mod members;
#[cfg(feature = "cli")]
mod shape;
mod split;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use self::changes::ChangeReader;
use self::configuration::ConfiguredArguments;
pub(crate) use self::embedded::EmbeddedPlans;
use self::members::Members;
#[cfg(feature = "cli")]
pub(crate) use self::shape::plan_shape;
pub(crate) use self::split::is_document;
use super::invocations::Invocations;
use super::json_values::{Marked, Place};
use super::{Event, Milestone, Out, Progress, Sink, releases};
use crate::model::{Layout, LineNumber, ReasonKind};

/// The known top-level keys of a plan's JSON.
#[rustfmt::skip]
const KEYS: &[&str] = &[
    "format_version", "terraform_version", "errored", "complete", "variables", "configuration", "prior_state",
    "resource_drift", "resource_changes", "output_changes", "action_invocations", "checks", "timestamp",
    // These are derived from the changes, so their values are not read.
    "planned_values", "relevant_attributes", "applyable",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct PriorState {
    values: Values,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Values {
    root_module: StateModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateModule {
    resources: Vec<StateResource>,
    child_modules: Vec<StateModule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateResource {
    address: String,
    mode: String,
    values: Identified,
}

/// A resource's values, of which only the id is read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Identified {
    id: Json,
}

/// Reads each plan in `text`, which starts at `first_line` of its file, as a command of its own.
pub(crate) fn read_document(text: &str, first_line: LineNumber, sink: &mut dyn Sink) -> Result<()> {
    let line_ends: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
    // `part` must be a slice of `text`, so that its pointer gives its offset in `text`.
    let line_of = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        first_line.saturating_add(line_ends.partition_point(|end| *end < start) as LineNumber)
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
    let plan = Members::parse(json)?;
    check_format(&plan)?;
    let version = &plan.get::<String>("terraform_version")?;
    let release = releases::release(version);
    out.emit(Event::Announced {
        tool: tool(&plan, release, json),
        version,
    });
    out.emit(Event::Milestone(Milestone::Document));
    out.emit(Event::Milestone(Milestone::PlanBegan));
    out.emit(Event::Clock(&plan.get::<String>("timestamp")?));
    plan.report_others(KEYS, None, out)?;

    let root_module = &plan.json("configuration")?["root_module"];
    let reader = ChangeReader {
        arguments: &ConfiguredArguments::new(root_module),
        // Before 0.15.2 the JSON does not say which values are sensitive.
        is_unmarked: release.is_some_and(|release| release < [0, 15, 2]),
    };
    if reader.is_unmarked {
        out.emit(Event::Milestone(Milestone::SensitivityUnmarked));
    }
    // `reader.tree` emits the sensitive strings in a value as secrets. The variables are read only
    // for that, so their trees are dropped.
    for (name, variable) in plan.get::<Members<'_>>("variables")?.iter() {
        let value = Members::parse(variable.get())?.raw("value");
        let sensitive = &root_module["variables"][name]["sensitive"];
        reader.tree(
            Marked {
                sensitive,
                ..Marked::plain(value)
            },
            Place::Argument,
            out,
        )?;
    }
    // The instances of resources and data sources that the plan covers.
    let mut instances = BTreeSet::new();
    read_data_sources(
        &plan.get::<PriorState>("prior_state")?.values.root_module,
        &mut instances,
        out,
    );

    let entries = |key| plan.get::<Vec<&RawValue>>(key);
    for entry in entries("resource_drift")? {
        out.line = line_of(entry.get());
        reader.drift(&Members::parse(entry.get())?, out)?;
    }
    for entry in entries("resource_changes")? {
        out.line = line_of(entry.get());
        instances.insert(reader.resource(&Members::parse(entry.get())?, out)?);
    }
    let mut invocations = Invocations::default();
    for entry in entries("action_invocations")? {
        out.line = line_of(entry.get());
        reader.invocation(&Members::parse(entry.get())?, &mut invocations, out)?;
    }
    invocations.finish(out);
    for (name, change) in plan.get::<Members<'_>>("output_changes")?.iter() {
        out.line = line_of(change.get());
        reader.output(name, &Members::parse(change.get())?, out)?;
    }
    let blocks = instances.iter().map(|it| Layout::of(it).rekeyed(it, ""));
    edges::read(root_module, "", &blocks.collect(), out);
    for check in entries("checks")? {
        out.line = line_of(check.get());
        checks::read(&serde_json::from_str(check.get())?, &instances, out);
    }

    if plan.get("errored")? {
        out.emit(Event::Milestone(Milestone::Failed));
    } else if plan.get::<Option<bool>>("complete")? == Some(false) && !plan.has("deferred_changes")
    {
        // A plan that is incomplete, but defers nothing, was limited with `-target`.
        out.emit(Event::Reason {
            vertex: None,
            kind: ReasonKind::Requested,
            subject: "-target",
        });
    }
    out.emit(Event::Milestone(Milestone::PlanShown));
    Ok(())
}

/// Fails on the JSON of a state, and on an unknown major version of the format. Terraform's
/// documentation says to reject such a version.
fn check_format(plan: &Members<'_>) -> Result<()> {
    let format = plan.get::<String>("format_version")?;
    if !matches!(format.split('.').next(), Some("0" | "1")) {
        bail!(
            "its JSON has format_version {:?}, which this tflogdiff does not know; upgrade tflogdiff",
            crate::model::text::head(&format, 20)
        );
    }
    // A state's JSON has a `format_version` too, but only a plan has `planned_values`.
    if !plan.has("planned_values") {
        bail!(
            "it is the JSON of a state; save a plan with `-out=PLAN`, and pass `terraform show -json PLAN`"
        );
    }
    Ok(())
}

/// Guesses which tool wrote the plan, since both use the key `terraform_version`. Terraform writes
/// `applyable` from 1.8, and OpenTofu does not. Where that key is missing, the providers' registry
/// decides.
fn tool(plan: &Members<'_>, release: Option<[u32; 3]>, json: &str) -> &'static str {
    let would_have_key = release.is_some_and(|release| release >= [1, 8, 0])
        && !json.contains("\"registry.terraform.io/");
    let is_opentofu =
        !plan.has("applyable") && (would_have_key || json.contains("\"registry.opentofu.org/"));
    if is_opentofu { "opentofu" } else { "terraform" }
}

/// Emits the data sources that were read during the plan. They are in `prior_state`, and not in
/// `resource_changes`.
fn read_data_sources(module: &StateModule, instances: &mut BTreeSet<String>, out: &mut Out<'_>) {
    for resource in &module.resources {
        if resource.mode != "data" {
            continue;
        }
        let vertex = &resource.address;
        instances.insert(vertex.clone());
        out.emit(Event::Vertex(vertex, Progress::Mentioned));
        if let Some(id) = resource.values.id.as_str() {
            out.emit(Event::Id {
                vertex,
                id,
                // The data source was read by this plan, so its id is not left from an earlier run.
                is_new: true,
            });
        }
    }
    for child in &module.child_modules {
        read_data_sources(child, instances, out);
    }
}
