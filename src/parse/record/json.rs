//! Parses one line of a JSON log (`TF_LOG=json`) into its keys and raw values.
//!
//! Values are decoded only on request, because most records are ignored after their message is
//! read.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

pub(crate) type JsonField<'a> = (&'a str, &'a RawValue);

pub(super) struct JsonLine<'a> {
    pub fields: Vec<JsonField<'a>>,
    /// At least two more records follow on this line, which means that the log's line breaks were
    /// lost.
    pub has_lost_line_breaks: bool,
}

pub(super) fn parse(line: &str) -> Option<JsonLine<'_>> {
    let mut reader = serde_json::Deserializer::from_str(line);
    let fields = reader.deserialize_map(FieldsVisitor).ok()?;
    let has_trailing_text = reader.end().is_err();
    // Two records can share a line when two processes write at once, so only a third record shows
    // that line breaks were lost.
    let has_third_record = || line.matches("{\"@").nth(2).is_some();
    Some(JsonLine {
        fields,
        has_lost_line_breaks: has_trailing_text && has_third_record(),
    })
}

pub(super) fn get<'a>(fields: &[JsonField<'a>], key: &str) -> Option<Cow<'a, str>> {
    fields
        .iter()
        .find(|(name, _)| *name == key)
        .map(|(_, value)| text_of(value.get()))
}

/// A string's content, or any other value's JSON.
pub(super) fn text_of(json: &str) -> Cow<'_, str> {
    match json
        .strip_prefix('"')
        .and_then(|inside| inside.strip_suffix('"'))
    {
        Some(inside) if inside.contains('\\') => {
            serde_json::from_str::<String>(json).map_or(inside.into(), Cow::Owned)
        }
        Some(inside) => inside.into(),
        None => json.into(),
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Vec<JsonField<'de>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a log record")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::with_capacity(16);
        while let Some(field) = map.next_entry()? {
            fields.push(field);
        }
        Ok(fields)
    }
}
