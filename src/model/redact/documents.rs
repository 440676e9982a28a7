//! Finds secrets in a parsed document by the structure around them.
//!
//! Some secrets have a harmless field name, such as `data` in a Kubernetes object with
//! `"kind": "Secret"`, or `Value` beside `"Type": "SecureString"`. This module takes the tree of a
//! request, a response or a state and gives the secret strings in it.

use std::borrow::Cow;

use super::names::{is_informative, is_secret_field, is_secret_name};
use crate::model::text::Tree;

/// The strings in a request or response that its structure marks as secret.
/// `api_fields` names further fields that hold a secret in this API. `["*"]` means every field.
pub(crate) fn secret_values<'a>(tree: &'a Tree<'_>, api_fields: &[&str]) -> Vec<&'a str> {
    let mut found = Vec::new();
    collect(tree, api_fields, false, &mut found);
    found
}

/// Adds the secrets under `tree` to `found`. `is_secret` says that `tree` is, or lies inside, a
/// member that holds a secret. Objects are recognised by their members alone, whichever provider
/// logs them.
fn collect<'a>(tree: &'a Tree<'_>, api_fields: &[&str], is_secret: bool, found: &mut Vec<&'a str>) {
    match tree {
        // `is_informative` rules out values that reveal nothing, such as `true` or `***`.
        Tree::String(text) if is_secret && is_informative(text) => found.push(text),
        Tree::List(items) => {
            for item in items {
                collect(item, api_fields, is_secret, found);
            }
        }
        Tree::Object(members) => {
            let object = ObjectTraits::of(tree, members);
            for (key, value) in members {
                if object.is_state_metadata(key, value) {
                    continue;
                }
                // A key in parentheses, such as `(path)`, was added by this tool and is no field of
                // the API, so `*` does not cover it.
                let matches_wildcard = api_fields == ["*"] && !key.starts_with('(');
                let is_listed = matches_wildcard || api_fields.contains(&&**key);
                let is_secret = is_secret || is_listed || object.marks_as_secret(key, value);
                collect(value, api_fields, is_secret, found);
            }
        }
        _ => {}
    }
}

/// What the members of an object show it to be.
struct ObjectTraits<'a> {
    tree: &'a Tree<'a>,
    /// The object is an entry whose `value` is secret. It is an SSM `SecureString`, an Azure
    /// storage key (`keyName`), a Key Vault secret (`/secrets/` in its id), or an entry with a name
    /// such as `DB_PASSWORD`.
    has_secret_value: bool,
    /// The object is a Kubernetes Secret, by its `kind` or by one of the values that a Secret's
    /// `type` has.
    has_secret_data: bool,
    /// The object is an element of a Terraform state's `resources`.
    is_state_resource: bool,
    /// The object is an element of such a resource's `instances`.
    is_state_instance: bool,
    /// The object has a `scope`, as a Databricks secret does.
    has_scope: bool,
}

impl<'a> ObjectTraits<'a> {
    fn of(tree: &'a Tree<'a>, members: &[(Cow<'_, str>, Tree<'_>)]) -> Self {
        let text = |key: &str| tree.get(key).and_then(Tree::as_str).unwrap_or("");
        let has = |key: &str| tree.get(key).is_some();
        // Of a name such as `/prod/db/password`, only the last part counts.
        let has_secret_name = || {
            let names = members.iter().filter(|(key, _)| names_entry(key));
            names
                .filter_map(|(_, name)| name.as_str()?.rsplit('/').next())
                .any(is_secret_name)
        };
        ObjectTraits {
            tree,
            has_secret_value: text("Type") == "SecureString"
                || has("keyName")
                || text("id").contains("/secrets/")
                || has_secret_name(),
            has_secret_data: text("kind") == "Secret"
                || text("type") == "Opaque"
                || text("type").starts_with("kubernetes.io/"),
            is_state_resource: has("instances") && has("mode"),
            is_state_instance: has("attributes"),
            has_scope: has("scope"),
        }
    }

    /// Whether a member of a state only identifies a resource, or gives a value's type, as in
    /// `["object", {"password": "string"}]`. Such a member must not count as a secret. A secret is
    /// redacted wherever it occurs, and these words occur all over the log.
    fn is_state_metadata(&self, key: &str, value: &Tree<'_>) -> bool {
        let identifies_resource = self.is_state_resource && key != "instances";
        let lists_dependencies = self.is_state_instance && key == "dependencies";
        let gives_type =
            || key == "type" && matches!(value, Tree::List(_)) && self.tree.get("value").is_some();
        identifies_resource || lists_dependencies || gives_type()
    }

    /// Whether this object's member `key` holds a secret.
    fn marks_as_secret(&self, key: &str, value: &Tree<'_>) -> bool {
        if self.has_secret_value && (key.ends_with("Value") || key == "value") {
            return true;
        }
        match key {
            "data" | "stringData" => self.has_secret_data,
            // Google's Secret Manager: `{"payload": {"data": "..."}}`.
            "payload" => value.get("data").is_some(),
            "string_value" | "bytes_value" => self.has_scope,
            _ => value
                .as_str()
                .is_some_and(|text| is_secret_field(key, text)),
        }
    }
}

/// Whether the field `key` holds the name of the `value` beside it, as in an environment variable,
/// a parameter or a JSON patch: `{"name": "DB_PASSWORD", "value": "..."}`.
fn names_entry(key: &str) -> bool {
    matches!(key, "name" | "key" | "path") || key.ends_with("Name") || key.ends_with("Key")
}
