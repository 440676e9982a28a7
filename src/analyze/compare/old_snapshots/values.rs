//! Compares a value with what a snapshot of format 1 or 2 stored for it.
//!
//! The releases that wrote those formats read some values less exactly, and masked more of them. A
//! mask is a placeholder, such as `‹id›`, with which tflogdiff replaces noise.

use crate::model::text::pattern;
use crate::model::{Content, FactRef, Precision, Text, Value};

/// Whether the tflogdiff release that wrote the snapshot would have read `fact` as `stored`.
pub(super) fn was_read_as(stored: FactRef<'_>, fact: FactRef<'_>) -> bool {
    let (Content::Value(stored_value), Some(value)) = (stored.content, fact.value()) else {
        return false;
    };
    !stored.varies()
        && was_value_read_as(stored_value, value)
        && stored
            .before()
            .zip(fact.before())
            .is_none_or(|(stored, old)| was_value_read_as(stored, old))
}

fn was_value_read_as(stored: &Value, value: &Value) -> bool {
    match (stored, value) {
        // Numbers in JSON were rounded to 64 bits.
        (Value::Number(stored), Value::Number(number)) => stored
            .shown
            .parse::<f64>()
            .is_ok_and(|stored| number.shown.parse() == Ok(stored)),
        // An empty value inside a JSON-encoded string was stored as the text of its
        // `jsonencode(...)` call.
        (Value::Untyped(stored), empty) if stored.shown.starts_with("jsonencode(") => {
            empty.is_empty()
        }
        // The removal of a list from JSON now gives null, but was stored as an empty list.
        (Value::List(stored), Value::Null) => stored.is_empty(),
        // Lists of paths with masked folders were stored sorted, so ignore the order. The mask of a
        // folder ends in `dir›`.
        (Value::List(stored), Value::List(elements))
            if stored.iter().all(|it| it.to_string().contains("dir›")) =>
        {
            let mut elements: Vec<_> = elements.iter().map(|it| it.map(&with_old_masks)).collect();
            let mut stored = stored.clone();
            elements.sort();
            stored.sort();
            stored == elements
        }
        _ => {
            // An IP address was masked in every value that depends on another resource.
            if stored.to_string().contains("‹ip›") {
                stored.agrees(value, Precision::Format1)
            } else {
                stored.agrees(&value.map(&with_old_masks), Precision::Typed)
            }
        }
    }
}

/// Masks text as formats 1 and 2 did. They dropped white space at the end of a line, and masked
/// every `name_prefix` suffix and all the folders under a home folder.
pub(super) fn with_old_masks(text: &Text) -> Text {
    let mut text = text.without_home_folders();
    let rules = [
        // A `name_prefix` suffix: a timestamp of 18 digits and a hexadecimal counter of 8.
        (pattern!(r"20[0-9]{16}0000[0-9a-f]{4}"), "‹id›"),
        // `␍` stands for a carriage return.
        (pattern!(r"[ \t␍]+\n"), "\n"),
    ];
    for (pattern, replacement) in rules {
        if let Some(replaced) = text.shown.replaced(pattern, replacement) {
            text.shown = replaced;
        }
    }
    text
}
