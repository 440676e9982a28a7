//! Reads what each block refers to, from the `configuration` in a plan's JSON.
//!
//! These references stand in for the graph edges that a log gives. The JSON omits locals, so a
//! dependency that passes through a local is missing.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::model::{FactKind, Layout};
use crate::parse::terraform::{Event, Out};

/// Emits the references and provider aliases of `module` and its children. `path` is the module's
/// address with a trailing dot, or empty for the root module. `blocks` are the resource and data
/// blocks that have an instance.
pub(super) fn read(module: &Json, path: &str, blocks: &BTreeSet<String>, out: &mut Out<'_>) {
    let resources = || module["resources"].as_array().into_iter().flatten();
    let entries = |name: &str| module[name].as_object().into_iter().flatten();
    for resource in resources() {
        let block = format!("{path}{}", resource["address"].as_str().unwrap_or(""));
        // Skip a resource or data source that has no instance, as with `count = 0`. Only those two
        // kinds (`has_provider`) are listed in `blocks`, so any other kind is kept.
        if blocks.contains(&block) || !Layout::of(&block).kind.has_provider() {
            emit_references(&block, resource, path, out);
        }
    }
    for (name, output) in entries("outputs") {
        emit_references(&format!("{path}output.{name}"), output, path, out);
    }
    for (name, call) in entries("module_calls") {
        for (variable, argument) in call["expressions"].as_object().into_iter().flatten() {
            let vertex = format!("{path}module.{name}.var.{variable}");
            emit_references(&vertex, argument, path, out);
        }
    }
    for resource in resources() {
        if let Some((block, provider)) = aliased_provider(resource, path)
            && blocks.contains(&block)
        {
            // A block has only one such fact, so the fact's name is empty.
            out.fact(Some(&block), FactKind::ProviderConfig, "", provider);
        }
    }
    for (name, call) in entries("module_calls") {
        read(
            &call["module"],
            &format!("{path}module.{name}."),
            blocks,
            out,
        );
    }
}

/// Emits the blocks that `vertex` refers to. `source` is the vertex's configuration.
fn emit_references(vertex: &str, source: &Json, path: &str, out: &mut Out<'_>) {
    let mut expressions = Vec::new();
    collect_references(source, &mut expressions);
    let targets: BTreeSet<_> = expressions
        .into_iter()
        .filter_map(|expression| target(path, expression))
        .collect();
    if !targets.is_empty() {
        let list = &Vec::from_iter(targets).join(" ");
        out.emit(Event::References { vertex, list });
    }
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

/// Collects the entries of every `references` and `depends_on` list inside `source`.
fn collect_references<'a>(source: &'a Json, found: &mut Vec<&'a str>) {
    for item in source.as_array().into_iter().flatten() {
        collect_references(item, found);
    }
    for (name, value) in source.as_object().into_iter().flatten() {
        // A constant is the user's data, and may have a key named `references` by chance.
        if name == "constant_value" {
            continue;
        }
        if (name == "references" || name == "depends_on")
            && let Some(list) = value.as_array()
        {
            found.extend(list.iter().filter_map(Json::as_str));
        }
        collect_references(value, found);
    }
}

/// The block that an expression such as `module.net["a"].id` or `aws_vpc.main[0].id` starts with.
fn target(path: &str, expression: &str) -> Option<String> {
    // The expression without its instance keys.
    let plain = Layout::of(expression).rekeyed(expression, "");
    match plain.split('.').collect::<Vec<_>>()[..] {
        ["module", call, output, ..] => Some(format!("{path}module.{call}.output.{output}")),
        ["data", kind, name, ..] => Some(format!("{path}data.{kind}.{name}")),
        // These name no block that the JSON describes, or are too short to name one.
        [
            "module" | "data" | "each" | "count" | "path" | "self" | "terraform" | "local"
            | "ephemeral",
            ..,
        ] => None,
        [kind, name, ..] => Some(format!("{path}{kind}.{name}")),
        _ => None,
    }
}
