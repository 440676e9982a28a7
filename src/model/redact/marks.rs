//! Finds the values that are marked as sensitive in Terraform's JSON documents.
//!
//! A plan, a state and the output of `terraform output -json` hold sensitive values as plain text,
//! each with a mark beside it. The marks take four forms:
//!
//! ```text
//! "after": {"pin": "4815"}, "after_sensitive": {"pin": true}
//! "value": "4815", "sensitive": true
//! "attributes": {"pin": "4815"}, "sensitive_attributes": [[{"type": "get_attr", "value": "pin"}]]
//! "variables": {"pin": {"value": "4815"}}, with "sensitive": true under "configuration"
//! ```

use crate::model::text::Tree;

/// Pairs of keys. The first key holds values, and the second holds a tree of the same shape with
/// `true` at each sensitive value.
const MIRRORED: [(&str, &str); 3] = [
    ("values", "sensitive_values"),
    ("before", "before_sensitive"),
    ("after", "after_sensitive"),
];

/// Whether a document is a state, as a backend stores it.
pub(crate) fn is_state(document: &Tree<'_>) -> bool {
    document.get("lineage").is_some() && document.get("serial").is_some()
}

/// The marked strings and numbers, at any depth.
pub(crate) fn marked_values(document: &Tree<'_>) -> Vec<String> {
    let mut found = Vec::new();
    add_sensitive_variables(document, &mut found);
    add_marked(document, &mut found);
    found
}

/// Handles the last of the four forms above: a root variable that is declared sensitive.
fn add_sensitive_variables(plan: &Tree<'_>, found: &mut Vec<String>) {
    let Some(Tree::Object(declared)) = at(plan, &["configuration", "root_module", "variables"])
    else {
        // A plan that was cut off has its `variables`, but not the `configuration` that says which
        // are sensitive. Treat all of the variables as sensitive. The check for `format_version`
        // tells such a plan from other documents, which have no `configuration` either.
        if plan.get("format_version").is_some() {
            add_scalars(plan.get("variables"), found);
        }
        return;
    };
    for (name, declaration) in declared {
        if is_sensitive(declaration) {
            add_scalars(at(plan, &["variables", name, "value"]), found);
        }
    }
}

/// Handles the first three forms above, in `part` and everything inside it.
fn add_marked(part: &Tree<'_>, found: &mut Vec<String>) {
    match part {
        Tree::List(items) => items.iter().for_each(|item| add_marked(item, found)),
        Tree::Object(members) => {
            if is_sensitive(part) {
                add_scalars(part.get("value"), found);
                add_scalars(part.get("default"), found);
            }
            for (values, marks) in MIRRORED {
                if let Some((values, marks)) = part.get(values).zip(part.get(marks)) {
                    add_mirrored(values, marks, found);
                }
            }
            if let Some(Tree::List(paths)) = part.get("sensitive_attributes") {
                for path in paths {
                    add_scalars(follow(part, path), found);
                }
            }
            members
                .iter()
                .for_each(|(_, inner)| add_marked(inner, found));
        }
        _ => {}
    }
}

fn is_sensitive(part: &Tree<'_>) -> bool {
    matches!(part.get("sensitive"), Some(Tree::Bool(true)))
}

fn at<'a>(tree: &'a Tree<'a>, names: &[&str]) -> Option<&'a Tree<'a>> {
    names.iter().try_fold(tree, |tree, name| tree.get(name))
}

/// Adds each part of `values` that has `true` at the same place in `marks`.
fn add_mirrored(values: &Tree<'_>, marks: &Tree<'_>, found: &mut Vec<String>) {
    match (values, marks) {
        (_, Tree::Bool(true)) => add_scalars(Some(values), found),
        (Tree::List(values), Tree::List(marks)) => {
            for (value, mark) in values.iter().zip(marks) {
                add_mirrored(value, mark, found);
            }
        }
        (_, Tree::Object(marks)) => {
            for (name, mark) in marks {
                if let Some(value) = values.get(name) {
                    add_mirrored(value, mark, found);
                }
            }
        }
        _ => {}
    }
}

/// The value in a state's resource instance that `path` leads to. `path` is one element of the
/// instance's `sensitive_attributes`.
fn follow<'a>(instance: &'a Tree<'a>, path: &Tree<'_>) -> Option<&'a Tree<'a>> {
    let Tree::List(steps) = path else {
        return None;
    };
    let mut value = instance.get("attributes")?;
    for step in steps {
        let key = step.get("value")?;
        // An attribute's name is a plain string. An index or a map key is wrapped with its type, as
        // in `{"value": 1, "type": "number"}`.
        value = match (key.get("value").unwrap_or(key), without_type(value)) {
            // Try the name on `value` itself first, since an ordinary object can have members
            // called `value` and `type` too.
            (Tree::String(name), object) => value.get(name).or(object.get(name))?,
            (Tree::Number(index), Tree::List(items)) => items.get(index.as_u64()? as usize)?,
            _ => return None,
        };
    }
    Some(without_type(value))
}

/// A state stores an attribute of no fixed type as `{"value": ..., "type": ...}`.
fn without_type<'a>(value: &'a Tree<'a>) -> &'a Tree<'a> {
    match (value.get("value"), value.get("type")) {
        (Some(inner), Some(_)) => inner,
        _ => value,
    }
}

fn add_scalars(value: Option<&Tree<'_>>, found: &mut Vec<String>) {
    match value {
        Some(Tree::String(text)) => found.push(text.to_string()),
        Some(Tree::Number(number)) => found.push(number.to_string()),
        Some(Tree::List(items)) => items.iter().for_each(|item| add_scalars(Some(item), found)),
        Some(Tree::Object(members)) => {
            for (_, member) in members {
                add_scalars(Some(member), found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_mark_gives_its_value_and_no_other() {
        for document in [
            r#"{"after":{"a":["no","yes"],"b":"no"},"after_sensitive":{"a":[false,true]}}"#,
            r#"{"a":{"value":{"k":"yes"},"sensitive":true},"b":{"value":"no","sensitive":false}}"#,
            r#"{"attributes":{"a":{"value":["no","yes"],"type":["list","string"]}},"sensitive_attributes":
                [[{"type":"get_attr","value":"a"},{"type":"index","value":{"value":1,"type":"number"}}]]}"#,
            r#"{"format_version":"1.2","variables":{"a":{"value":"yes"}}}"#,
            r#"{"variables":{"a":{"value":"yes"},"b":{"value":"no"}},
                "configuration":{"root_module":{"variables":{"a":{"sensitive":true},"b":{}}}}}"#,
        ] {
            let tree = serde_json::from_str(document).unwrap();
            assert_eq!(marked_values(&tree), ["yes"], "{document}");
        }
    }
}
