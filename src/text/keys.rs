//! Splitting text that holds addresses, whose instance keys can hold any character.

/// The offset of the first `wanted` byte that is outside brackets and quotes.
pub(crate) fn find_outside_keys(text: &str, wanted: u8) -> Option<usize> {
    let (mut bracketed, mut quoted, mut escaped) = (false, false, false);
    text.bytes().position(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' if bracketed => quoted = !quoted,
            _ if quoted => {}
            b'[' => bracketed = true,
            b']' => bracketed = false,
            _ => return byte == wanted && !bracketed,
        }
        false
    })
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
