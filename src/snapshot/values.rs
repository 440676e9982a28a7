//! Converts a `Value` to and from its TOML form in a snapshot.
//!
//! TOML's own types are used where they fit. Other values become a reserved string such as
//! `'‹unknown›'`, or a tagged table such as `{ number = '1.50' }`, so that their type is kept.

use crate::model::redact::Redactor;
use crate::model::{Text, Value};

/// The reserved strings for values that TOML has no type for. `Unknown` is `(known after apply)`.
/// `Uncertain` may be generated anew in each run. `Varies` differed between the runs that the
/// snapshot was made from. A real string with the same text is written as a table:
/// `{ string = '‹null›' }`.
const RESERVED: [(&str, Value); 5] = [
    ("‹null›", Value::Null),
    ("‹unknown›", Value::Unknown),
    ("‹uncertain›", Value::Uncertain),
    ("‹sensitive›", Value::Sensitive(None)),
    ("‹varies›", Value::Varies),
];

pub(super) fn write(value: &Value) -> String {
    let tagged = |tag: &str, text: &Text| format!("{{ {tag} = {} }}", string(&text.shown));
    match value {
        Value::Bool(flag) => flag.to_string(),
        Value::Number(text) if is_toml_integer(&text.shown) => text.to_string(),
        Value::Number(text) => tagged("number", text),
        Value::String(text) if reserved(&text.shown).is_some() => tagged("string", text),
        Value::String(text) => string(&text.shown),
        Value::Untyped(text) => tagged("untyped", text),
        Value::EmptyMap => "{}".to_owned(),
        Value::List(items) => format!(
            "[{}]",
            items.iter().map(write).collect::<Vec<_>>().join(", ")
        ),
        // A list's unchanged elements, which a plan counts but does not print. `is_placed` says
        // whether the plan shows where in the list those elements are.
        Value::Unprinted {
            count,
            is_placed: true,
        } => format!("{{ unchanged = {count} }}"),
        Value::Unprinted {
            count,
            is_placed: false,
        } => format!("{{ unchanged_anywhere = {count} }}"),
        // A sensitive value may carry a digest of its content. The digest is never written, so it
        // is dropped before the lookup in `RESERVED`.
        Value::Null | Value::Unknown | Value::Uncertain | Value::Sensitive(_) | Value::Varies => {
            string(
                RESERVED
                    .into_iter()
                    .find(|(_, reserved)| *reserved == value.without_digest())
                    .map_or("", |(name, _)| name),
            )
        }
    }
}

/// Whether a number reads back as the same text when it is written as a TOML integer.
fn is_toml_integer(text: &str) -> bool {
    text.parse::<i64>()
        .is_ok_and(|number| number.to_string() == text)
}

/// Writes a parameter of an API request. Parameters are always untyped, which means that `8` and
/// `"8"` are not told apart. So they need no `untyped` tag.
pub(super) fn write_parameter(value: &Value) -> String {
    match (value.text(), value.elements()) {
        (Some(text), _) => string(&text.shown),
        (_, Some(items)) => {
            let items: Vec<_> = items.iter().map(write_parameter).collect();
            format!("[{}]", items.join(", "))
        }
        _ => write(value),
    }
}

/// The reverse of [`write()`]. `None` if the value has a form that is never written.
pub(super) fn read(value: &toml::Value, redactor: &Redactor) -> Option<Value> {
    let text = |raw: &str| Text::from(redactor.text(raw));
    Some(match value {
        toml::Value::Boolean(flag) => Value::Bool(*flag),
        toml::Value::Integer(number) => Value::Number(text(&number.to_string())),
        toml::Value::String(raw) => reserved(raw).unwrap_or_else(|| Value::String(text(raw))),
        toml::Value::Array(items) => Value::List(
            items
                .iter()
                .map(|item| read(item, redactor))
                .collect::<Option<_>>()?,
        ),
        toml::Value::Table(table) if table.is_empty() => Value::EmptyMap,
        toml::Value::Table(table) if table.len() == 1 => {
            let (tag, inner) = table.iter().next()?;
            match (tag.as_str(), inner) {
                (tag @ ("unchanged" | "unchanged_anywhere"), count) => Value::Unprinted {
                    count: count.as_integer()?.try_into().ok()?,
                    is_placed: tag == "unchanged",
                },
                ("number", raw) => Value::Number(text(raw.as_str()?)),
                ("string", raw) => Value::String(text(raw.as_str()?)),
                ("untyped", raw) => Value::Untyped(text(raw.as_str()?)),
                _ => return None,
            }
        }
        _ => return None,
    })
}

pub(super) fn read_parameter(value: &toml::Value, redactor: &Redactor) -> Option<Value> {
    match value {
        toml::Value::String(raw) => Some(read_untyped(raw, redactor)),
        toml::Value::Array(items) => {
            let items = items.iter().map(|item| read_parameter(item, redactor));
            items.collect::<Option<_>>().map(Value::List)
        }
        toml::Value::Table(table) if table.is_empty() => Some(Value::EmptyMap),
        _ => None,
    }
}

pub(super) fn read_untyped(raw: &str, redactor: &Redactor) -> Value {
    reserved(raw).unwrap_or_else(|| Value::Untyped(redactor.text(raw).into()))
}

/// The value that `text` stands for, if it is one of the reserved strings.
fn reserved(text: &str) -> Option<Value> {
    RESERVED
        .into_iter()
        .find(|(name, _)| *name == text)
        .map(|(_, value)| value)
}

/// A TOML key, in quotes if it needs them.
pub(super) fn key(name: &str) -> String {
    let is_bare = !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
    if is_bare {
        name.to_owned()
    } else {
        string(name)
    }
}

/// A TOML string. It is a literal one, in single quotes, unless the text needs escapes.
pub(super) fn string(text: &str) -> String {
    if text.contains(|c: char| c == '\'' || c.is_control()) {
        // JSON's escapes are TOML's, except that TOML also wants DEL escaped.
        serde_json::Value::from(text)
            .to_string()
            .replace('\u{7f}', "\\u007f")
    } else {
        format!("'{text}'")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::built::{number, string, text};

    #[test]
    fn every_value_reads_back() {
        let mut items = RESERVED.map(|(_, value)| value).to_vec();
        items.extend([
            number(8),
            Value::Number(text("1.50")),
            Value::Bool(true),
            Value::EmptyMap,
            Value::List(Vec::new()),
        ]);
        items.extend(["8", "null", "‹null›", "it's\n", ""].map(string));
        items.extend([
            Value::Untyped(text("8")),
            Value::Unprinted {
                count: 2,
                is_placed: true,
            },
            Value::Unprinted {
                count: 1,
                is_placed: false,
            },
        ]);
        let table: toml::Table = format!("value = {}", write(&Value::List(items.clone())))
            .parse()
            .unwrap();
        assert_eq!(
            read(&table["value"], &Redactor::default()),
            Some(Value::List(items))
        );
    }
}
