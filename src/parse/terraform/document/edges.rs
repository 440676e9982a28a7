//! Reads what each block refers to, from the `configuration` in a plan's JSON.
//!
//! These references stand in for the graph edges that a log gives. The JSON omits locals, so a
//! dependency that passes through a local is missing.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::model::{FactKind, Layout};
use crate::parse::terraform::{Event, Out};

/// Emits the references and provider aliases of `module` and its children. `path` is its address
/// with a trailing dot, and `blocks` are the resource blocks that have an instance.
pub(super) fn read(module: &Json, path: &str, blocks: &BTreeSet<String>, out: &mut Out<'_>) {
    let mut emit = |vertex: String, source: &Json| {
        let mut named = Vec::new();
        collect(source, &mut named);
        let targets: BTreeSet<_> = named
            .into_iter()
            .filter_map(|name| target(path, name))
            .collect();
        let list = Vec::from_iter(targets).join(" ");
        if !list.is_empty()
            && (!Layout::of(&vertex).kind.has_provider() || blocks.contains(&vertex))
        {
            out.emit(Event::References {
                vertex: &vertex,
                list: &list,
            });
        }
    };
    let entries = |name: &str| module[name].as_object().into_iter().flatten();
    for resource in module["resources"].as_array().into_iter().flatten() {
        emit(
            format!("{path}{}", resource["address"].as_str().unwrap_or("")),
            resource,
        );
    }
    let resources = module["resources"].as_array().into_iter().flatten();
    let aliased: Vec<_> = resources
        .filter_map(|resource| aliased_provider(resource, path))
        .collect();
    entries("outputs").for_each(|(name, output)| emit(format!("{path}output.{name}"), output));
    for (name, call) in entries("module_calls") {
        let arguments = call["expressions"].as_object().into_iter().flatten();
        arguments.for_each(|(variable, argument)| {
            emit(format!("{path}module.{name}.var.{variable}"), argument)
        });
    }
    for (block, provider) in aliased.iter().filter(|(block, _)| blocks.contains(block)) {
        out.fact(Some(block), FactKind::ProviderConfig, "", provider);
    }
    entries("module_calls").for_each(|(name, call)| {
        read(
            &call["module"],
            &format!("{path}module.{name}."),
            blocks,
            out,
        )
    });
}

/// A resource's block and its provider configuration, if that has an alias: `aws.west` for the key
/// `module.m:aws.west`.
fn aliased_provider<'a>(resource: &'a Json, path: &str) -> Option<(String, &'a str)> {
    let provider = resource["provider_config_key"]
        .as_str()?
        .rsplit(':')
        .next()?;
    let block = format!("{path}{}", resource["address"].as_str()?);
    provider.contains('.').then_some((block, provider))
}

fn collect<'a>(source: &'a Json, named: &mut Vec<&'a str>) {
    for (name, value) in source
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| *name != "constant_value")
    {
        let is_list_of_names = name == "references" || name == "depends_on";
        named.extend(
            value
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Json::as_str)
                .filter(|_| is_list_of_names),
        );
        collect(value, named);
    }
    source
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|item| collect(item, named));
}

/// The block that an expression such as `module.net["a"].id` or `aws_vpc.main[0].id` starts with.
fn target(path: &str, expression: &str) -> Option<String> {
    let plain = Layout::of(expression).rekeyed(expression, "");
    match plain.split('.').collect::<Vec<_>>()[..] {
        ["module", call, output, ..] => Some(format!("{path}module.{call}.output.{output}")),
        ["data", kind, name, ..] => Some(format!("{path}data.{kind}.{name}")),
        [
            "module" | "data" | "each" | "count" | "path" | "self" | "terraform" | "local"
            | "ephemeral",
            ..,
        ] => None,
        [kind, name, ..] => Some(format!("{path}{kind}.{name}")),
        _ => None,
    }
}
