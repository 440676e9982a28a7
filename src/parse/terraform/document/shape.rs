//! Reads which attributes each resource type has, and which of them each resource block sets, from
//! a plan's JSON.
//!
//! The JSON lists every attribute of a resource's schema, also the null ones. So two plans show
//! which attributes a new version of a provider adds.

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;

use super::configuration::is_expression;
use crate::model::upgrade::{Configured, PlanShape};

/// Text that is no JSON gives an empty shape, in which no attribute is known to be new.
pub(crate) fn plan_shape(json: &str) -> PlanShape {
    let plan: Json = serde_json::from_str(json).unwrap_or_default();
    let mut shape = PlanShape::default();
    for entry in elements(&plan["resource_changes"]) {
        let paths = shape.attributes.entry(resource_type(entry)).or_default();
        for side in ["before", "after", "after_unknown"] {
            add_attributes(&entry["change"][side], "", paths);
        }
    }
    add_configuration(&plan["configuration"]["root_module"], "", &mut shape);
    for (_, provider) in members(&plan["configuration"]["provider_config"]) {
        // `full_name` is the provider's source. Old releases give only the module's own name for it.
        let source = provider["full_name"].as_str().or(provider["name"].as_str());
        let name = source.and_then(|source| source.rsplit('/').next());
        if let Some((name, constraint)) = name.zip(provider["version_constraint"].as_str()) {
            let constraints = shape.constraints.entry(name.to_owned()).or_default();
            constraints.insert(constraint.to_owned());
        }
    }
    add_identities(&plan["prior_state"]["values"]["root_module"], &mut shape);
    shape
}

/// `aws_vpc`, or `data.aws_vpc` for a data source.
fn resource_type(entry: &Json) -> String {
    let prefix = if entry["mode"] == "data" { "data." } else { "" };
    [prefix, entry["type"].as_str().unwrap_or("")].concat()
}

/// Nested blocks are lists of objects. An object outside a list may be a map, whose keys are no
/// attributes, so it is not entered.
fn add_attributes(object: &Json, prefix: &str, paths: &mut HashSet<String>) {
    for (name, value) in members(object) {
        let path = format!("{prefix}{name}");
        for block in elements(value).filter(|element| element.is_object()) {
            add_attributes(block, &format!("{path}."), paths);
        }
        paths.insert(path);
    }
}

/// `prefix` is the module's address with a trailing dot, or empty for the root module.
fn add_configuration(module: &Json, prefix: &str, shape: &mut PlanShape) {
    for resource in elements(&module["resources"]) {
        let block = format!("{prefix}{}", resource["address"].as_str().unwrap_or(""));
        add_expressions(
            &resource["expressions"],
            "",
            shape.configured.entry(block).or_default(),
        );
    }
    for (name, call) in members(&module["module_calls"]) {
        add_configuration(&call["module"], &format!("{prefix}module.{name}."), shape);
    }
}

fn add_expressions(block: &Json, prefix: &str, paths: &mut HashMap<String, Configured>) {
    for (name, value) in members(block) {
        let path = format!("{prefix}{name}");
        if is_expression(value) {
            paths.insert(path, Configured::Argument);
            continue;
        }
        for nested in elements(value).chain([value]) {
            add_expressions(nested, &format!("{path}."), paths);
        }
        paths.insert(path, Configured::Block);
    }
}

fn add_identities(module: &Json, shape: &mut PlanShape) {
    for resource in elements(&module["resources"]) {
        if resource["identity"].is_object() {
            let version = resource["identity_schema_version"].as_u64().unwrap_or(0);
            shape.identities.insert(resource_type(resource), version);
        }
    }
    for child in elements(&module["child_modules"]) {
        add_identities(child, shape);
    }
}

fn elements(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

fn members(object: &Json) -> impl Iterator<Item = (&String, &Json)> {
    object.as_object().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_block_has_attributes_and_a_map_has_none() {
        let shape = plan_shape(
            r#"{"resource_changes": [{"mode": "managed", "type": "a_b", "change": {
                "after": {"tags": {"team": "x"}, "rule": [{"port": 1}]}, "after_unknown": {"id": true}}}],
            "configuration": {"root_module": {"module_calls": {"m": {"module": {"resources": [
                {"address": "a_b.c", "expressions": {"rule": [{"port": {"constant_value": 1}}]}}]}}}}}}"#,
        );
        let mut paths = Vec::from_iter(&shape.attributes["a_b"]);
        paths.sort();
        assert_eq!(paths, ["id", "rule", "rule.port", "tags"]);
        let configured = &shape.configured["module.m.a_b.c"];
        assert_eq!(configured["rule"], Configured::Block);
        assert_eq!(configured["rule.port"], Configured::Argument);
    }
}
