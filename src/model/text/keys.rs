//! Searches and splits text that holds Terraform addresses.
//!
//! An instance key can hold any character, so a plain split at `.` would break
//! `module.m["a.b"].x.y`. These functions skip what is inside brackets.

/// The offset of the first `wanted` byte that is not inside an instance key or after a backslash.
/// `wanted` must be a separator, such as a dot or a space.
pub(crate) fn find_outside_keys(text: &str, wanted: u8) -> Option<usize> {
    let mut is_in_key = false;
    let mut is_quoted = false;
    let mut bytes = text.bytes().enumerate();
    // The parts of an address are short, so a plain loop is quicker than setting up a search.
    while let Some((at, byte)) = bytes.next() {
        match byte {
            // A shortcut for the commonest bytes, which are never separators.
            b'a'..=b'z' | b'_' => {}
            b'\\' => _ = bytes.next(),
            b'"' if is_in_key => is_quoted = !is_quoted,
            b']' if is_in_key && !is_quoted => is_in_key = false,
            b'[' if !is_in_key => is_in_key = true,
            _ if byte == wanted && !is_in_key => return Some(at),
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
