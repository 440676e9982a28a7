//! Takes an HTTP body or another value apart into leaves. A leaf is one key or one plain value,
//! together with the name of the field that holds it.
//!
//! A string is often a document itself: a JSON policy, Helm's YAML, or a script in base64. Such
//! embedded documents are taken apart too, because a plan prints them part by part, and an error
//! quotes only a part.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::model::Marker;
use crate::model::text::{Tree, is_number, pattern};
use crate::parse::providers::http::values::named_value;

/// How many levels of documents inside documents are taken apart.
const MAX_EMBEDDING: usize = 4;
/// Shorter strings are not decoded, since many ordinary words are valid base64.
const MIN_BASE64_LEN: usize = 12;

#[derive(Clone, Copy, Default)]
pub(super) struct Leaf<'a> {
    pub text: &'a str,
    /// The field that holds the text. In `{"Key": "team", "Value": "x"}` the name of `x` is
    /// `value`.
    pub name: &'a str,
    /// The field that encloses `name`. In a key and value pair it is the key: `team` above.
    pub parent: &'a str,
    pub role: LeafRole,
    /// How many embedded documents were decoded to reach this leaf.
    pub embedding: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum LeafRole {
    #[default]
    Value,
    /// The name of a field, or other text that only locates a value, such as a host or URL path.
    Key,
    /// A string of several lines, whose parts are given as leaves of their own.
    Document,
}

type TakeLeaf<'a> = dyn FnMut(Leaf<'_>) + 'a;

pub(super) fn in_tree(tree: &Tree<'_>, take: &mut TakeLeaf<'_>) {
    walk(tree, Leaf::default(), take);
}

pub(super) fn in_text(name: &str, text: &str, take: &mut TakeLeaf<'_>) {
    in_string(
        Leaf {
            name,
            text,
            ..Leaf::default()
        },
        take,
    );
}

/// Passes each leaf of `tree` to `take`. `place` gives the name, parent and embedding of the tree's
/// position; its `text` is not used.
fn walk(tree: &Tree<'_>, place: Leaf<'_>, take: &mut TakeLeaf<'_>) {
    match tree {
        Tree::Null | Tree::Bool(_) => {}
        Tree::Number(number) => take(Leaf {
            text: &number.to_string(),
            ..place
        }),
        Tree::String(text) => in_string(Leaf { text, ..place }, take),
        Tree::List(items) => items.iter().for_each(|item| walk(item, place, take)),
        Tree::Object(members) => {
            // A key and value pair, such as `{"Key": "team", "Value": "x"}`.
            if let Some((key, value)) = named_value(tree) {
                take(key_leaf(key));
                return walk(
                    value,
                    Leaf {
                        name: "value",
                        parent: key,
                        ..place
                    },
                    take,
                );
            }
            // A resource in a state file. Its members other than `instances`, such as `type` and
            // `name`, only identify the resource.
            let is_stored_resource = tree.get("instances").is_some() && tree.get("mode").is_some();
            for (name, value) in members {
                take(key_leaf(name));
                // These members say where a request goes or which object is meant, so their
                // values are passed on as keys.
                let location_names = [
                    Marker::Host.name(),
                    Marker::UrlPath.name(),
                    "dependencies",
                    "index_key",
                ];
                let is_location = location_names.contains(&&**name)
                    || (is_stored_resource && name != "instances");
                // A form-encoded body spells the elements of a list as in `Tags.member.1`, and XML
                // wraps them in `<member>` or `<item>`. An element keeps the name of its list, and so
                // does a member whose key is a number.
                let is_element = is_number(name) || matches!(&**name, "member" | "item");
                if is_location {
                    walk(value, place, &mut |leaf| take(key_leaf(leaf.text)));
                } else if is_element {
                    walk(value, place, take);
                } else {
                    walk(
                        value,
                        Leaf {
                            name,
                            parent: place.name,
                            ..place
                        },
                        take,
                    );
                }
            }
        }
    }
}

fn key_leaf(text: &str) -> Leaf<'_> {
    Leaf {
        text,
        role: LeafRole::Key,
        ..Leaf::default()
    }
}

/// Passes a string to `take`. For a JSON document, only its parts are passed. For text of several
/// lines or in base64, the whole string is passed and then its parts.
fn in_string(leaf: Leaf<'_>, take: &mut TakeLeaf<'_>) {
    let text = leaf.text.trim();
    if leaf.embedding >= MAX_EMBEDDING {
        return take(Leaf { text, ..leaf });
    }
    let inner = Leaf {
        embedding: leaf.embedding + 1,
        ..leaf
    };
    if text.starts_with(['{', '['])
        && let Ok(document) = serde_json::from_str::<Tree<'_>>(text)
    {
        walk(&document, inner, take);
    } else if text.starts_with("%7B") {
        // IAM returns a policy with its JSON percent-encoded.
        let decoded = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        in_string(
            Leaf {
                text: &decoded,
                ..inner
            },
            take,
        );
    } else if text.contains('\n') {
        take(Leaf {
            text,
            role: LeafRole::Document,
            ..leaf
        });
        text.lines().for_each(|line| in_line(line, inner, take));
    } else {
        take(Leaf { text, ..leaf });
        if let Some(decoded) = decoded_base64(text) {
            in_string(
                Leaf {
                    text: &decoded,
                    ..inner
                },
                take,
            );
        }
    }
}

/// Splits a line of YAML, a script or a settings file into its name and value, if it has both.
fn in_line(line: &str, place: Leaf<'_>, take: &mut TakeLeaf<'_>) {
    let line = line.trim().trim_start_matches("- ");
    // Matches `name:`, `name: value` or `name=value`, but not `name == value`. Group 2 is the first
    // character of a value that follows `=`.
    let assignment =
        pattern!(r#"^(?:export )?"?([A-Za-z_][-./0-9A-Za-z_]*)"?(?::$|: +| *= *([^=]))"#);
    let Some(found) = assignment.captures(line) else {
        return in_string(
            Leaf {
                text: unquoted(line),
                name: "",
                parent: "",
                ..place
            },
            take,
        );
    };
    let name = found.get(1).map_or("", |name| name.as_str());
    let value_start = found.get(2).map_or(found[0].len(), |first| first.start());
    take(key_leaf(name));
    let text = unquoted(&line[value_start..]);
    in_string(
        Leaf {
            text,
            name,
            parent: place.name,
            ..place
        },
        take,
    );
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

fn decoded_base64(text: &str) -> Option<String> {
    // Base64 is padded to groups of four characters.
    if text.len() < MIN_BASE64_LEN || !text.len().is_multiple_of(4) {
        return None;
    }
    // Most strings are ruled out at once, with nothing allocated.
    if !text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
    {
        return None;
    }
    let decoded = String::from_utf8(STANDARD.decode(text).ok()?).ok()?;
    let is_binary = decoded.contains(|c: char| c.is_control() && !c.is_whitespace());
    (!is_binary).then_some(decoded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Vec<String> {
        let mut found = Vec::new();
        in_text("body", text, &mut |leaf| {
            if leaf.role == LeafRole::Value {
                found.push(format!("{}={}", leaf.name, leaf.text));
            }
        });
        found
    }

    #[test]
    fn json_yaml_and_base64_inside_a_string_give_their_values() {
        assert_eq!(values(r#"{"a":"{\"b\":[\"x\",2]}"}"#), ["b=x", "b=2"]);
        assert_eq!(values("%7B%22a%22%3A%22x%22%7D"), ["a=x"]);
        assert_eq!(
            values("a: 'x y'\nexport B=z\nrun it"),
            ["a=x y", "B=z", "=run it"]
        );
        assert_eq!(
            values("am9pbiBteS1rZXk="),
            ["body=am9pbiBteS1rZXk=", "body=join my-key"]
        );
    }
}
