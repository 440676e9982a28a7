//! Splits one line of a printed value into its sign, its name and its literals.
//!
//! ```text
//! ~ instance_type = "t3.micro" -> "t3.large"
//! ```

use std::borrow::Cow;

use crate::model::text::{closing_quote, pattern, split_once};
use crate::model::tree::{self, ValueNode, ValueShape};
use crate::model::{LineNumber, Raw, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    Added,
    Changed,
    Removed,
    /// The line has no sign, as an unchanged value has none.
    Context,
}

pub(super) fn split_sign(text: &str) -> (Sign, &str) {
    let text = trim(text);
    // No sign is longer than three bytes, so the space after a sign is among the first four.
    let space = text.bytes().take(4).position(|byte| byte == b' ');
    match space.map(|space| (&text[..space], &text[space + 1..])) {
        Some(("+", rest)) => (Sign::Added, rest.trim_start()),
        Some(("-", rest)) => (Sign::Removed, rest.trim_start()),
        // The signs of a replacement, a forget (`.`) and a read (`<=`) count as changes too.
        // Atlantis rewrites `~` as `!`, so that a Markdown diff block colours the line.
        Some(("~" | "!" | "-/+" | "+/-" | "./+" | "+/." | "." | "<=", rest)) => {
            (Sign::Changed, rest.trim_start())
        }
        _ => (Sign::Context, text),
    }
}

/// `str::trim`, with a quicker path for ASCII. Some web pages indent with Unicode spaces.
fn trim(text: &str) -> &str {
    let text = text.trim_ascii();
    match text.as_bytes() {
        // Both ends are visible ASCII characters, so there is nothing more to trim.
        [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim(),
    }
}

/// Splits `name = value`, where the name may be quoted.
pub(super) fn split_assignment(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let end = quoted_length(text).or_else(|| text.bytes().position(|byte| byte == b' '))?;
    let (name, rest) = text.split_at(end);
    // The ASCII trim is the quick one, and the second trim takes any Unicode spaces.
    let value = rest.trim_ascii_start().trim_start().strip_prefix('=')?;
    Some((unquoted(name), value.trim_start()))
}

/// Splits `old -> new`. The old value may be a string with an arrow in it.
pub(super) fn split_arrow(text: &str) -> Option<(&str, &str)> {
    let start = quoted_length(text).unwrap_or(0);
    let (old, new) = split_once(&text[start..], " -> ")?;
    Some((&text[..start + old.len()], new))
}

pub(in crate::parse::terraform) fn unquote(text: &str) -> Raw {
    unquoted(text).as_ref().into()
}

fn unquoted(text: &str) -> Cow<'_, str> {
    let inside = text
        .strip_prefix('"')
        .and_then(|inside| inside.strip_suffix('"'));
    match inside {
        Some(inside) if inside.as_bytes().contains(&b'\\') => without_escapes(inside),
        _ => inside.unwrap_or(text).into(),
    }
}

/// Terraform quotes as Go does, which has escapes that JSON lacks, such as `\x1b` and `\a`.
fn without_escapes(text: &str) -> Cow<'_, str> {
    let escape = pattern!(r#"\\(?:[abfnrtv"\\]|x[0-7][0-9a-f]|u[0-9a-f]{4}|U[0-9a-f]{8})"#);
    escape.replace_all(text, |found: &regex::Captures<'_>| {
        let (letter, digits) = found[0][1..].split_at(1);
        let code = match letter {
            "a" => 0x07,
            "b" => 0x08,
            "t" => 0x09,
            "n" => 0x0a,
            "v" => 0x0b,
            "f" => 0x0c,
            "r" => 0x0d,
            "\"" | "\\" => return letter.to_owned(),
            _ => u32::from_str_radix(digits, 16).unwrap_or(u32::MAX),
        };
        char::from_u32(code).map_or_else(|| found[0].to_owned(), String::from)
    })
}

/// The length of the quoted string that `text` starts with, including its two quotes.
fn quoted_length(text: &str) -> Option<usize> {
    Some(closing_quote(text.strip_prefix('"')?)? + 2)
}

/// Parses a value that is printed on one line. Text that is not a literal is kept as `Untyped`.
pub(super) fn literal(text: &str, line: LineNumber) -> ValueNode {
    ValueNode::new(shape_of(text, line), line)
}

fn shape_of(text: &str, line: LineNumber) -> ValueShape {
    if text.starts_with('"') {
        return ValueShape::Leaf(Value::String(unquote(text)));
    }
    // A console-style value may name its type, as in `tolist(null) /* of string */`.
    let text = split_once(text, " /* ").map_or(text, |(value, _)| value);
    ValueShape::Leaf(match text {
        "(known after apply)" => Value::Unknown,
        "<sensitive>" | "(sensitive)" | "(sensitive value)" | "(ephemeral value)" => {
            Value::Sensitive(None)
        }
        // A plan prints this for every write-only attribute, so it does not show whether a value is
        // set.
        "(write-only attribute)" | "(sensitive, write-only attribute)" => Value::Uncertain,
        "null" => Value::Null,
        "true" | "false" => Value::Bool(text == "true"),
        "[]" | "tolist([])" | "toset([])" => Value::List(Vec::new()),
        "{}" | "tomap({})" => Value::EmptyMap,
        "jsonencode([])" => return encoded(Value::List(Vec::new()), line),
        "jsonencode({})" => return encoded(Value::EmptyMap, line),
        // A typed null, such as `tostring(null)`.
        other if other.starts_with("to") && other.ends_with("(null)") => Value::Null,
        other if is_numeric(other) => tree::number(other),
        other => Value::Untyped(other.into()),
    })
}

/// Whether `text` is a number. It must end in a digit, because `inf` and `NaN` would parse too.
fn is_numeric(text: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok()
}

/// The shape of `jsonencode(value)`.
fn encoded(value: Value<Raw>, line: LineNumber) -> ValueShape {
    ValueShape::Json(Box::new(ValueNode::new(ValueShape::Leaf(value), line)))
}
