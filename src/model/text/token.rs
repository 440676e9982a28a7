//! Splits text into words, also called tokens, and recognises the "opaque" words: those that look
//! generated, such as UUIDs and hashes. Masking and redaction use this to distinguish ids and keys
//! from names that a person chose.

use std::ops::Range;

use super::ByteSet;

const HEX_DIGITS: ByteSet = ByteSet::DIGITS.with(b"abcdefABCDEF");
const UUID_LENGTH: usize = 36;
/// The number of hex digits before the first hyphen of a UUID.
const UUID_FIRST_GROUP: usize = 8;

/// The spans of the words in `text`. A word is a run of ASCII letters and digits, or a whole UUID.
pub(crate) fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        let is_in_word = |byte: &u8| ByteSet::ALPHANUMERIC.contains(*byte);
        let start = at + bytes[at..].iter().position(is_in_word)?;
        let length = ByteSet::ALPHANUMERIC.span(&bytes[start..]);
        let is_uuid = length == UUID_FIRST_GROUP && starts_with_uuid(&bytes[start..]);
        at = start + if is_uuid { UUID_LENGTH } else { length };
        Some(start..at)
    })
}

pub(crate) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    spans(text).map(|span| &text[span])
}

/// Whether a word looks generated: a UUID, a hash, a long number, or a random mix of letters and
/// digits.
pub(crate) fn is_opaque(word: &str) -> bool {
    let bytes = word.as_bytes();
    // The limits below are judgements. The more a kind of word resembles a name, the longer it must
    // be to count as opaque. Nothing under eight bytes counts.
    if bytes.len() < 8 {
        return false;
    }
    if is_uuid(word) {
        return true;
    }
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    if digits == bytes.len() {
        // As long as a Unix time or an account id. A port or a date such as `20240501` is shorter.
        digits >= 10
    } else if HEX_DIGITS.span(bytes) == bytes.len() {
        true
    } else if digits == 0 {
        // Letters alone. Random ones change case at about half of their positions, and a name in
        // CamelCase at fewer, so the limit is two in five.
        bytes.len() >= 20 && switches(bytes, u8::is_ascii_uppercase) * 5 >= bytes.len() * 2
    } else {
        // Letters and digits. A name such as `route53resolver` has one number in it, and so
        // switches between letters and digits at most twice. A very long word counts as opaque
        // however its digits are placed.
        bytes.len() >= 32 || (bytes.len() >= 12 && switches(bytes, u8::is_ascii_digit) >= 3)
    }
}

/// How often a byte in a class is next to one outside it. Random text switches often.
fn switches(bytes: &[u8], is_in_class: impl Fn(&u8) -> bool) -> usize {
    let pairs = bytes.windows(2);
    pairs
        .filter(|pair| is_in_class(&pair[0]) != is_in_class(&pair[1]))
        .count()
}

/// A looser test than [`is_opaque`], for a word that is already known to come from an id.
pub(crate) fn is_id_like(word: &str) -> bool {
    if is_opaque(word) {
        return true;
    }
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_long_upper_case =
        word.len() >= 10 && !word.bytes().any(|byte| byte.is_ascii_lowercase());
    let has_inner_digit = word
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .bytes()
        .any(|byte| byte.is_ascii_digit());
    let is_long_number = digits == word.len() && digits >= 6;
    // A name tends to have its digits at the end, as `server01` does.
    let is_long_mix = word.len() >= 8 && has_inner_digit;
    is_long_upper_case || is_long_number || is_long_mix
}

pub(crate) fn is_uuid(word: &str) -> bool {
    word.len() == UUID_LENGTH && starts_with_uuid(word.as_bytes())
}

/// A UUID has groups of 8, 4, 4, 4 and 12 hex digits, with hyphens between them.
fn starts_with_uuid(bytes: &[u8]) -> bool {
    let Some(uuid) = bytes.first_chunk::<UUID_LENGTH>() else {
        return false;
    };
    let hyphens = [8, 13, 18, 23];
    let digits = || uuid.iter().filter(|byte| HEX_DIGITS.contains(**byte));
    hyphens.iter().all(|at| uuid[*at] == b'-') && digits().count() == UUID_LENGTH - hyphens.len()
}
