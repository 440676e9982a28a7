//! Searches and splits text that holds Terraform addresses.
//!
//! An instance key can hold any character, so a plain split at `.` would break
//! `module.m["a.b"].x.y`. These functions skip what is inside brackets.

/// The offset of the first `wanted` byte that is not inside an instance key or after a backslash.
pub(crate) fn find_outside_keys(text: &str, wanted: u8) -> Option<usize> {
    let (bytes, mut bracketed, mut quoted) = (text.as_bytes(), false, false);
    let mut at = 0;
    loop {
        let rest = bytes.get(at..)?;
        at += match bracketed {
            true => rest
                .iter()
                .position(|byte| matches!(byte, b'\\' | b'"' | b']'))?,
            false => memchr::memchr3(wanted, b'\\', b'[', rest)?,
        };
        match bytes[at] {
            b'\\' => at += 1,
            b'"' if bracketed => quoted = !quoted,
            _ if quoted => {}
            b'[' => bracketed = true,
            b']' => bracketed = false,
            _ => return Some(at),
        }
        at += 1;
    }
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
