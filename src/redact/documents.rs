//! Secrets in a request or a response that are given away by the structure around them.

use serde_json::Value;

use super::names::{is_secret_field, is_secret_name, is_telling};

/// The strings in a request or response that its structure marks as secret.
/// `own_fields` are further names that hold one in this API.
pub(crate) fn secret_values<'a>(tree: &'a Value, own_fields: &[&str]) -> Vec<&'a str> {
    let mut found = Vec::new();
    collect(tree, own_fields, false, &mut found);
    found
}

/// These structures say what they are, so they count whichever provider logs them.
fn collect<'a>(tree: &'a Value, own_fields: &[&str], is_secret: bool, found: &mut Vec<&'a str>) {
    match tree {
        Value::String(text) if is_secret && is_telling(text) => found.push(text),
        Value::Array(items) => items
            .iter()
            .for_each(|item| collect(item, own_fields, is_secret, found)),
        Value::Object(map) => {
            let text = |key: &str| map.get(key).and_then(Value::as_str).unwrap_or("");
            let has_secret_value = text("Type") == "SecureString"
                || map.contains_key("keyName")
                || text("id").contains("/secrets/")
                || map.keys().any(|key| {
                    names_entry(key) && is_secret_name(text(key).rsplit('/').next().unwrap_or(""))
                });
            let has_secret_data = text("kind") == "Secret"
                || text("type") == "Opaque"
                || text("type").starts_with("kubernetes.io/");
            let is_state = map.contains_key("lineage") && map.contains_key("serial");
            for (key, value) in map {
                // These say what a resource in a state is, and stand all over the log.
                if map.contains_key("instances") && map.contains_key("mode") && key != "instances"
                    || key == "dependencies" && map.contains_key("attributes")
                {
                    continue;
                }
                let is_marked = match key.as_str() {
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
                    "string_value" | "bytes_value" => map.contains_key("scope"),
                    "resources" | "modules" | "outputs" => is_state,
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

/// A field that says what the `value` beside it is, as in an environment variable, a parameter or a patch.
fn names_entry(key: &str) -> bool {
    matches!(key, "name" | "key" | "path") || key.ends_with("Name") || key.ends_with("Key")
}
