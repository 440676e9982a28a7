//! Finds secrets in a parsed document by the structure around them.
//!
//! Some secrets have a harmless field name, such as `data` in a Kubernetes object with
//! `"kind": "Secret"`, or `Value` beside `"Type": "SecureString"`. This module takes the tree of a
//! request, a response or a state and gives those strings.

use super::names::{is_informative, is_secret_field, is_secret_name};
use crate::model::text::Tree;

/// The strings in a request or response that its structure marks as secret.
/// `own_fields` are further names that hold one in this API.
pub(crate) fn secret_values<'a>(tree: &'a Tree<'_>, own_fields: &[&str]) -> Vec<&'a str> {
    let mut found = Vec::new();
    collect(tree, own_fields, false, &mut found);
    found
}

/// Adds the secrets under `tree` to `found`. `is_secret` says that an ancestor was marked. The
/// structures identify themselves, so they are recognised whichever provider logs them.
fn collect<'a>(tree: &'a Tree<'_>, own_fields: &[&str], is_secret: bool, found: &mut Vec<&'a str>) {
    match tree {
        Tree::String(text) if is_secret && is_informative(text) => found.push(text),
        Tree::List(items) => items
            .iter()
            .for_each(|item| collect(item, own_fields, is_secret, found)),
        Tree::Object(members) => {
            let text = |key: &str| tree.get(key).and_then(Tree::as_str).unwrap_or("");
            let has = |key: &str| tree.get(key).is_some();
            let has_secret_value = text("Type") == "SecureString"
                || has("keyName")
                || text("id").contains("/secrets/")
                || members.iter().any(|(key, name)| {
                    names_entry(key)
                        && name
                            .as_str()
                            .and_then(|name| name.rsplit('/').next())
                            .is_some_and(is_secret_name)
                });
            let has_secret_data = text("kind") == "Secret"
                || text("type") == "Opaque"
                || text("type").starts_with("kubernetes.io/");
            let is_resource = has("instances") && has("mode");
            let (is_instance, has_scope) = (has("attributes"), has("scope"));
            for (key, value) in members {
                // In a state, these members only identify a resource. Their values occur all over
                // the log, and must not be learned as secrets.
                if is_resource && key != "instances" || key == "dependencies" && is_instance {
                    continue;
                }
                // A state spells out a value's type, as in `["object", {"password": "string"}]`.
                if key == "type" && has("value") && matches!(value, Tree::List(_)) {
                    continue;
                }
                let is_marked = match &**key {
                    name if own_fields.contains(&name)
                        || own_fields == ["*"] && !name.starts_with('(') =>
                    {
                        true
                    }
                    name if has_secret_value && (name.ends_with("Value") || name == "value") => {
                        true
                    }
                    "data" | "stringData" => has_secret_data,
                    "payload" => value.get("data").is_some(),
                    "string_value" | "bytes_value" => has_scope,
                    _ => value
                        .as_str()
                        .is_some_and(|text| is_secret_field(key, text)),
                };
                collect(value, own_fields, is_secret || is_marked, found);
            }
        }
        _ => {}
    }
}

/// Whether a field names the `value` beside it, as in an environment variable, a parameter or a
/// JSON patch: `{"name": "DB_PASSWORD", "value": "..."}`.
fn names_entry(key: &str) -> bool {
    matches!(key, "name" | "key" | "path") || key.ends_with("Name") || key.ends_with("Key")
}
