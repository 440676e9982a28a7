//! Classifies a leaf as a reference, an id, structure, a server's message or free text. A leaf is
//! one plain value in a body, together with its field's name. Free text is what may be a secret.
//!
//! A field's name never decides alone: the value must have a matching shape too.
//! `"state": "ACTIVE"` is structure, and `"state": "x9Kq-2mZp-77aa"` is free text.

use super::leaves::Leaf;
use crate::model::text::token::{is_opaque, tokens};
use crate::model::text::{is_number, pattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LeafKind {
    /// An ARN or another path that names an object, whoever wrote it.
    Reference,
    /// A value in a field that is named like an id. The caller treats it as public only if the
    /// server chose it.
    Id,
    /// A status, a type, a version, a time or a quantity.
    Structure,
    /// The code or the words with which a server explains a status. When a long operation fails,
    /// the server sends this explanation in a response with HTTP status 200.
    Message,
    FreeText,
}

#[rustfmt::skip]
const ID_NAMES: &[&str] = &[
    "id", "ids", "uid", "uuid", "guid", "arn", "arns", "etag", "link", "accessor", "fingerprint",
    "lineage", "identifier", "revision", "generation", "md5", "sha256", "checksum",
];

/// Fields that hold one of a few words that the API defines.
#[rustfmt::skip]
const CHOICE_NAMES: &[&str] = &[
    "status", "state", "phase", "reason", "type", "types", "kind", "version", "mode", "format",
    "protocol", "protocols", "effect", "action", "actions", "op", "operation", "operator", "method",
    "methods", "verbs", "policy", "strategy", "class", "tier", "sku", "algorithm", "encoding", "unit",
    "region", "zone", "location", "runtime", "engine", "architecture", "tenancy", "manager",
    "service", "capabilities", "option",
];

/// Fields whose number counts or measures something.
#[rustfmt::skip]
const QUANTITY_NAMES: &[&str] = &[
    "seconds", "ms", "millis", "ttl", "timeout", "period", "interval", "duration", "age", "size",
    "bytes", "length", "count", "limit", "max", "min", "capacity", "memory", "priority", "time",
    "date", "timestamp", "at", "version", "serial", "index",
];

/// Longer text is not taken for one of an API's fixed choices.
const MAX_CHOICE_LEN: usize = 64;
/// Longer text is not taken for a plain word.
const MAX_PLAIN_LEN: usize = 32;
/// A shorter mix of letters and digits, such as `sha256`, is not taken for a credential.
const MIN_CREDENTIAL_LEN: usize = 8;

pub(super) fn of(leaf: &Leaf<'_>) -> LeafKind {
    let text = leaf.text;
    let name = last_word(leaf.name);
    let is_named = |names: &[&str]| names.iter().any(|it| name.eq_ignore_ascii_case(it));
    // EC2 nests a status: `<instanceState><name>pending</name>`.
    let is_in_status = is_named(&["name", "code"])
        && ["state", "status"]
            .iter()
            .any(|it| last_word(leaf.parent).eq_ignore_ascii_case(it));
    let is_quantity = || is_number(text) && (is_named(QUANTITY_NAMES) || is_round(text));
    let is_choice = || (is_named(CHOICE_NAMES) || is_in_status) && reads_as_choice(text);
    // A space shows prose, and a `?` shows a URL with a query, which may hold a credential.
    let is_id = || is_named(ID_NAMES) && !text.contains([' ', '?']);
    let is_sentence = || is_named(&["message", "warnings"]) && text.contains(' ');
    let is_error_code = || is_named(&["code"]) && is_plain(text);
    // The value is from a document inside a string, such as a JSON policy or a script.
    let is_in_embedded_document = leaf.embedding > 0;

    if is_reference(text) {
        LeafKind::Reference
    } else if has_structural_shape(text) || is_quantity() || is_choice() {
        LeafKind::Structure
    } else if is_in_embedded_document {
        // The user wrote this document, so its ids and messages are not the server's.
        LeafKind::FreeText
    } else if is_id() {
        LeafKind::Id
    } else if is_sentence() || is_error_code() {
        LeafKind::Message
    } else {
        LeafKind::FreeText
    }
}

fn is_reference(text: &str) -> bool {
    let starts = [
        "arn:",
        "/subscriptions/",
        "projects/",
        "organizations/",
        "folders/",
    ];
    // The prefixes are only a quick test, to avoid running the pattern.
    starts.iter().any(|start| text.starts_with(start))
        && pattern!(
            r"^(?:arn:[-a-z]+:|/subscriptions/|(?:projects|organizations|folders)/)[^\s?]+$"
        )
        .is_match(text)
}

/// The last word of `request_id`, `VpcId`, `selfLink` or `KeyARN`.
fn last_word(name: &str) -> &str {
    let letters = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let before_lower_case = letters.trim_end_matches(|c: char| c.is_ascii_lowercase());
    let before_word = match &letters[before_lower_case.len()..] {
        // An abbreviation, or its plural.
        "" | "s" => before_lower_case.trim_end_matches(|c: char| c.is_ascii_uppercase()),
        _ => before_lower_case
            .strip_suffix(|c: char| c.is_ascii_uppercase())
            .unwrap_or(before_lower_case),
    };
    // The name does not end in a word, as in `123` or `rule_1`.
    if before_word.len() == letters.len() {
        return "";
    }
    &name[before_word.len()..]
}

/// A time, a version, a quantity with its unit, a media type, a constant such as
/// `PAY_PER_REQUEST`, a switch's position, or a placeholder for a value that was withheld.
fn has_structural_shape(text: &str) -> bool {
    pattern!(concat!(
        r"^(?:[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[-+:.0-9 A-Z]+)?",
        r"|[A-Z][a-z]{2}, [0-9]{2} [A-Z][a-z]{2} [0-9]{4} [:0-9]+ GMT",
        // A Unix time in seconds or milliseconds, a decimal fraction, or a version.
        r"|1[5-9][0-9]{8}(?:[0-9]{3})?|-?[0-9]+\.[0-9]+(?:[eE][-+]?[0-9]+)?|v?[0-9]+\.[0-9]+\.[0-9]+",
        r"|(?:[0-9]+(?:ms|[smhd]|[KMGT]i?B?))+|(?:application|text|image)/[-+.a-z0-9]+(?:; ?charset=\S+)?",
        r"|[A-Z]+(?:_[A-Z]+)+|0\.0\.0\.0(?:/0)?|\(sensitive value\)|<[a-z]+>|\*+",
        // In a log that has lost lines, the start of the next request reads as part of a body.
        r"|(?:[A-Z]+ /[^\s?]* )?HTTP/[.0-9]+(?: [0-9]{3}[ A-Za-z]*)?",
        r"|(?i-u:true|false|null|enabled|disabled|standard|private|public|ingress|egress))$",
    ))
    .is_match(text)
}

/// Whether a number is a multiple of 100 or a power of two, as 604800 and 262144 are. Such a number
/// is probably a limit or a length of time, and not a secret such as a PIN.
fn is_round(digits: &str) -> bool {
    digits.ends_with("00") || digits.parse().is_ok_and(u64::is_power_of_two)
}

/// Whether the text could be one of an API's fixed choices. It must be a few words, none of which
/// looks random, with at most a short number in each: `InProgress`, `s3:GetObject`, `apps/v1`,
/// `eu-west-1a` or `t3.micro`.
fn reads_as_choice(text: &str) -> bool {
    let is_word = |word: &str| {
        !is_opaque(word)
            && (word.bytes().all(|byte| byte.is_ascii_alphabetic())
                || pattern!("^[A-Za-z]*[0-9]{1,4}[A-Za-z]*[0-9]?$").is_match(word))
    };
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-*./:_".contains(&byte);
    (1..=MAX_CHOICE_LEN).contains(&text.len())
        && text.bytes().all(is_allowed)
        && tokens(text).all(is_word)
}

/// Whether the text is one word of letters, or up to three joined by dashes, underscores or dots.
/// Many of the defaults that a server fills in have this shape.
pub(super) fn is_plain(text: &str) -> bool {
    text.len() <= MAX_PLAIN_LEN
        && text.ends_with(|c: char| c.is_ascii_alphabetic())
        && !is_opaque(text)
        && pattern!(r"^[A-Za-z]+(?:[-_.][A-Za-z]+){0,2}$").is_match(text)
}

/// Whether a word of a longer value could be a credential by itself, as in `join q7Zk-3w9x`.
pub(super) fn is_distinctive(word: &str) -> bool {
    let has = |class: fn(&u8) -> bool| word.as_bytes().iter().any(class);
    // An opaque word looks machine-made, as a UUID or a hash does.
    if is_opaque(word) {
        return true;
    }
    let is_path_or_flag = word.starts_with(['/', '-']);
    word.len() >= MIN_CREDENTIAL_LEN
        && has(u8::is_ascii_digit)
        && has(u8::is_ascii_alphabetic)
        && !is_path_or_flag
        && !has_structural_shape(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_free_text_unless_both_its_name_and_its_shape_say_otherwise() {
        for (name, text, expected) in [
            ("VpcId", "vpc-0a1b2c3d", LeafKind::Id),
            ("resourceUID", "73ef6031", LeafKind::Id),
            ("paid", "in-full", LeafKind::FreeText),
            ("Role", "arn:aws:iam::1:role/a", LeafKind::Reference),
            ("provisioningState", "Succeeded", LeafKind::Structure),
            ("Action", "s3:GetObject", LeafKind::Structure),
            ("state", "x9Kq2mZp77aa", LeafKind::FreeText),
            ("note", "2026-01-02T03:04:05Z", LeafKind::Structure),
            ("", "GET /v1/sys/mounts HTTP/1.1", LeafKind::Structure),
            ("retention", "604800", LeafKind::Structure),
            ("max_size", "481516", LeafKind::Structure),
            ("pin", "481516", LeafKind::FreeText),
            ("StatusMessage", "waiting for a node", LeafKind::Message),
            ("code", "InternalServerError", LeafKind::Message),
            ("greeting", "marmalade", LeafKind::FreeText),
        ] {
            let leaf = Leaf {
                name,
                text,
                ..Leaf::default()
            };
            assert_eq!(of(&leaf), expected, "{name}");
        }
    }
}
