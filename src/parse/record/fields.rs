//! Splits the text of an hclog record into its message and its `key=value` fields.
//!
//! hclog is the logging library of Terraform and its providers. It writes a multi-line value in
//! quotes or, in later releases, with a `|` before each line. Both give the same value here.
//!
//! ```text
//! Sending HTTP Request: http.method=GET tf_rpc=ReadResource
//! ```

use std::borrow::Cow;

use super::json;
use crate::model::text::{ByteSet, split_once};

/// A message does not hold more `key=value` pairs than this by accident.
const MAX_ACCIDENTAL_FIELDS: usize = 3;
/// Room for the fields of nearly every record. More would be past the 1 KiB up to which glibc
/// allocates quickly.
const USUAL_FIELDS: usize = 25;

#[derive(Default)]
pub(crate) struct RecordFields<'a>(Vec<(&'a str, RawField<'a>)>);

/// A field's value as the log has it. It is decoded only when it is asked for.
#[derive(Clone, Copy)]
enum RawField<'a> {
    Plain(&'a str),
    Quoted(&'a str),
    /// A multi-line value, each line of which starts with `|`.
    Barred(&'a str),
    Json(&'a str),
}

impl<'a> RecordFields<'a> {
    pub(super) fn from_json(fields: &'a [json::JsonField<'a>]) -> Self {
        Self(
            fields
                .iter()
                .map(|(key, value)| (*key, RawField::Json(value.get())))
                .collect(),
        )
    }

    pub(crate) fn get(&self, key: &str) -> Option<Cow<'a, str>> {
        self.0
            .iter()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value.decode())
    }

    pub(crate) fn first_of(&self, keys: &[&str]) -> Option<Cow<'a, str>> {
        keys.iter().find_map(|key| self.get(key))
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|(key, _)| *key)
    }
}

impl<'a> RawField<'a> {
    fn decode(self) -> Cow<'a, str> {
        match self {
            RawField::Plain(text) => text.into(),
            RawField::Json(text) => json::text_of(text),
            // Until Terraform 1.5 nothing in a value was escaped. An unescaped quote shows that the
            // value is from such a release, so any backslash in it is part of the value.
            RawField::Quoted(text) if has_unescaped_quote(text) => text.into(),
            RawField::Quoted(text) if text.contains('"') => text.replace("\\\"", "\"").into(),
            RawField::Quoted(text) => text.into(),
            RawField::Barred(text) => without_bars(text).into(),
        }
    }
}

/// A multi-line value without the `| ` before each of its lines.
fn without_bars(mut text: &str) -> String {
    let mut value = String::with_capacity(text.len());
    while !text.is_empty() {
        let (line, rest) = match split_once(text, "\n") {
            Some((line, rest)) => (line.strip_suffix('\r').unwrap_or(line), rest),
            None => (text, ""),
        };
        if let Some(line) = line.trim_ascii_start().strip_prefix('|') {
            value.extend([line.strip_prefix(' ').unwrap_or(line), "\n"]);
        }
        text = rest;
    }
    value.pop();
    value
}

fn has_unescaped_quote(text: &str) -> bool {
    text.match_indices('"')
        .any(|(at, _)| !text[..at].ends_with('\\'))
}

/// Splits `message: key=value ...`. Text that has no fields is returned whole.
pub(super) fn split(text: &str) -> (&str, RecordFields<'_>) {
    let bytes = text.as_bytes();
    let starts_fields = |&colon: &usize| {
        matches!(bytes.get(colon + 1), Some(b' ' | b'\n'))
            && key_at(text[colon + 1..].trim_ascii_start()).is_some()
    };
    let Some(colon) = memchr::memchr_iter(b':', bytes).find(starts_fields) else {
        return (text, RecordFields::default());
    };

    let mut fields = Vec::with_capacity(USUAL_FIELDS);
    let mut rest = text[colon + 1..].trim_ascii_start();
    loop {
        let are_real = fields.len() > MAX_ACCIDENTAL_FIELDS;
        let key = if are_real {
            word_before_equals(rest)
        } else {
            key_at(rest)
        };
        let Some(key) = key else {
            break;
        };
        let (value, after) = split_value(&rest[key.len() + 1..]);
        fields.push((key, value));
        rest = after.trim_ascii_start();
    }
    if rest.is_empty() {
        return (&text[..colon], RecordFields(fields));
    }

    // Some text is left that is not a field.
    match text.rsplit_once(": timestamp=") {
        // `timestamp` is the only real field. What looked like fields before it was part of the
        // message.
        Some((message, time)) => (
            message,
            RecordFields(vec![("timestamp", RawField::Plain(time))]),
        ),
        // The fields are real, so keep them and drop the leftover text.
        None if fields.len() > MAX_ACCIDENTAL_FIELDS => (&text[..colon], RecordFields(fields)),
        None => (text, RecordFields::default()),
    }
}

/// Whether a line continues a record's fields: it starts with `key=`, or is a `| text` line of a
/// multi-line value.
pub(super) fn is_continuation(line: &str) -> bool {
    let line = line.trim_ascii_start();
    line == "|" || line.starts_with("| ") || key_at(line).is_some()
}

/// The key, if `text` starts with `key=`.
fn key_at(text: &str) -> Option<&str> {
    const KEY_BYTES: ByteSet = ByteSet::ALPHANUMERIC.with(b"_.-@");
    let length = KEY_BYTES.span(text.as_bytes());
    (length > 0 && text.as_bytes().get(length) == Some(&b'=')).then(|| &text[..length])
}

/// A quicker [`key_at`], which does not check that the word could be a key.
fn word_before_equals(text: &str) -> Option<&str> {
    let end = memchr::memchr3(b'=', b' ', b'\n', text.as_bytes())?;
    (end > 0 && text.as_bytes()[end] == b'=').then(|| &text[..end])
}

/// Splits the text after `key=` into the value and what follows it.
fn split_value(text: &str) -> (RawField<'_>, &str) {
    if let Some(quoted) = text.strip_prefix('"') {
        let end = closing_quote(quoted).unwrap_or(quoted.len());
        return (
            RawField::Quoted(&quoted[..end]),
            quoted.get(end + 1..).unwrap_or(""),
        );
    }
    // A multi-line value starts on the next line, and lasts while lines start with `|` or are
    // blank.
    if text.starts_with('\n') {
        let is_barred =
            |line: &str| line.trim_ascii_start().starts_with('|') || line.trim_ascii().is_empty();
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let mut end = 0;
        for line_end in line_ends.chain([text.len()]) {
            if !is_barred(&text[end..line_end]) {
                break;
            }
            end = line_end;
        }
        return (RawField::Barred(&text[..end]), &text[end..]);
    }
    // An unquoted value ends at the next white space. A list such as `[a b]` can hold spaces, so it
    // ends only where the next field starts.
    let mut spaces = memchr::memchr2_iter(b' ', b'\n', text.as_bytes());
    let end = spaces
        .find(|&at| !text.starts_with('[') || key_at(text[at..].trim_ascii_start()).is_some());
    let end = end.unwrap_or(text.len());
    (RawField::Plain(&text[..end]), &text[end..])
}

/// Finds the quote that closes a value. Quotes inside it may be unescaped, so the closing one is
/// the first that is followed by another field or by the end of the text.
fn closing_quote(text: &str) -> Option<usize> {
    // In an XML or JSON body, `" encoding=` is an attribute and not the next field. Real keys after
    // a body look like `http.method`, `tf_rpc`, `@module` or a header name.
    let is_document = text.starts_with(['<', '{', '[']);
    let is_field = |key: &str| {
        !is_document
            || key.contains(['.', '_', '@'])
            || key == "timestamp"
            || key.starts_with(char::is_uppercase)
    };
    memchr::memchr_iter(b'"', text.as_bytes()).find(|&at| {
        let after = &text[at + 1..];
        // If the quote follows what can be the end of a body, any key after it counts as a field.
        let ends_document = text[..at].ends_with(['\n', '}', ']', '>']);
        let next_field = || {
            after.starts_with([' ', '\n'])
                && key_at(after.trim_ascii_start())
                    .is_some_and(|key| ends_document || is_field(key))
        };
        after.is_empty() || (!text[..at].ends_with('\\') && next_field())
    })
}
