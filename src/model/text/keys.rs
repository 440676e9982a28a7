//! Searches and splits text that holds Terraform addresses.
//!
//! An instance key can hold any character, so a plain split at `.` would break
//! `module.m["a.b"].x.y`. These functions skip what is inside brackets.

/// The offset of the first `wanted` byte that is not inside an instance key or after a backslash.
/// `wanted` must be a separator, such as a dot or a space.
pub(crate) fn find_outside_keys(text: &str, wanted: u8) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 0;
    loop {
        at += memchr::memchr3(wanted, b'[', b'\\', bytes.get(at..)?)?;
        at += match bytes[at] {
            b'\\' => "\\x".len(),
            b'[' => key_len(&bytes[at..])?,
            _ => return Some(at),
        };
    }
}

/// The length of the instance key that `bytes` start with, including its brackets.
fn key_len(bytes: &[u8]) -> Option<usize> {
    let mut is_quoted = false;
    let mut bytes = bytes.iter().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => is_quoted = !is_quoted,
            b']' if !is_quoted => return Some(at + 1),
            _ => {}
        }
    }
    None
}

pub(crate) fn split_outside_keys(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = find_outside_keys(text, separator);
        rest = end.map(|end| &text[end + 1..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}
