//! Splits text into words, and recognises those that look generated, such as UUIDs and hashes.
//! Masking and redaction use this to distinguish ids and keys from names that a person chose.

use std::ops::Range;

const UUID_LENGTH: usize = 36;

/// The spans of the words in `text`. A UUID is one word.
pub(crate) fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = at + bytes[at..].iter().position(u8::is_ascii_alphanumeric)?;
        let length = bytes[start..]
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric())
            .count();
        at = start
            + if length == 8 && starts_with_uuid(&bytes[start..]) {
                UUID_LENGTH
            } else {
                length
            };
        Some(start..at)
    })
}

pub(crate) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    spans(text).map(|span| &text[span])
}

/// Whether a word looks machine-made: a UUID, a hash, a long number, or a random mix of letters and
/// digits.
pub(crate) fn is_opaque(word: &str) -> bool {
    let bytes = word.as_bytes();
    if bytes.len() < 8 {
        return false;
    }
    let digits = bytes.iter().filter(|byte| byte.is_ascii_digit()).count();
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let switches = |kind: fn((bool, bool)) -> bool| {
        bytes
            .windows(2)
            .filter(|pair| kind(class(&pair[0])) != kind(class(&pair[1])))
            .count()
    };
    match digits {
        _ if bytes.len() == UUID_LENGTH && starts_with_uuid(bytes) => true,
        _ if digits == bytes.len() => digits >= 10,
        _ if bytes.iter().all(u8::is_ascii_hexdigit) => true,
        0 => bytes.len() >= 20 && switches(|(_, upper)| upper) * 5 >= bytes.len() * 2,
        _ if bytes.len() >= 32 => true,
        _ => bytes.len() >= 12 && switches(|(digit, _)| digit) >= 3,
    }
}

/// A looser test than [`is_opaque`], for a word that is already known to come from an id.
pub(crate) fn is_id_like(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let is_shouted = word.len() >= 10 && !word.bytes().any(|byte| byte.is_ascii_lowercase());
    let has_inner_digit = word
        .trim_end_matches(|c: char| c.is_ascii_digit())
        .bytes()
        .any(|byte| byte.is_ascii_digit());
    is_opaque(word)
        || is_shouted
        || (digits == word.len() && digits >= 6)
        || (word.len() >= 8 && has_inner_digit)
}

fn starts_with_uuid(bytes: &[u8]) -> bool {
    let fits = |(at, byte): (usize, &u8)| {
        if matches!(at, 8 | 13 | 18 | 23) {
            *byte == b'-'
        } else {
            byte.is_ascii_hexdigit()
        }
    };
    bytes
        .get(..UUID_LENGTH)
        .is_some_and(|uuid| uuid.iter().enumerate().all(fits))
}
