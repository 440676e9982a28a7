//! Small helpers for scanning, splitting and trimming text, which any module may use.
//!
//! Several are faster versions of standard functions, for code that runs on every line of a log.

mod byte_set;
mod keys;
mod pool;
mod prefilter;
mod runs;
mod starts;
mod tally;
pub(crate) mod token;
mod tree;

use std::borrow::Cow;

pub(crate) use self::byte_set::ByteSet;
pub(crate) use self::keys::{find_outside_keys, split_outside_keys};
pub(crate) use self::pool::Pool;
pub(crate) use self::prefilter::Prefilter;
pub(crate) use self::runs::long_runs;
pub(crate) use self::starts::Starts;
pub(crate) use self::tally::Tally;
pub(crate) use self::tree::{Tree, has_repeated_name};

/// A static `Regex` for a pattern in the source. It is compiled on first use, so that the program
/// pays only for the patterns that its logs need.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new($source).expect("patterns in the source are valid")
        });
        &*PATTERN
    }};
}
pub(crate) use pattern;

/// At most `max_chars` characters, the last being an ellipsis when some were cut.
pub(crate) fn shorten(text: &str, max_chars: usize) -> Cow<'_, str> {
    // Find the last character that fits. The ellipsis replaces it only if another one follows.
    let mut boundaries = text.char_indices().skip(max_chars.saturating_sub(1));
    match (boundaries.next(), boundaries.next()) {
        (Some((end, _)), Some(_)) => format!("{}…", &text[..end]).into(),
        _ => text.into(),
    }
}

/// The longest prefix of `text` that fits in `bytes` without splitting a character.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    let end = (0..=bytes.min(text.len()))
        .rev()
        .find(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

/// A faster `starts_with` for scanning a table of prefixes. Most rows fail on the first byte, which
/// saves the call that compares the rest.
pub(crate) fn begins(text: &str, start: &str) -> bool {
    text.as_bytes().first() == start.as_bytes().first() && text.starts_with(start)
}

/// A quick test that rules out most lines of a plan or of a script's output.
pub(crate) fn has_capital_or_at(line: &str) -> bool {
    // `fold` has no early exit, unlike `any`, so the compiler can vectorize this scan.
    line.bytes()
        .fold(false, |has, byte| has | matches!(byte, b'@'..=b'Z'))
}

/// A faster `str::split_once` for a short separator. The standard one sets up a substring search on
/// every call.
#[inline]
pub(crate) fn split_once<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    // Spaces are common in the text, so search for the separator's first byte that is not a space,
    // if the separator has such a byte. `pivot` is the offset of that byte in the separator.
    let pivot = separator.bytes().position(|byte| byte != b' ').unwrap_or(0);
    let found = memchr::memchr_iter(*separator.as_bytes().get(pivot)?, text.as_bytes());
    found
        .filter_map(|at| at.checked_sub(pivot))
        .find_map(|start| {
            let (before, rest) = text.split_at_checked(start)?;
            Some((before, rest.strip_prefix(separator)?))
        })
}

/// A faster `str::contains` for a short line. See [`split_once`].
#[inline]
pub(crate) fn mentions(line: &str, phrase: &str) -> bool {
    split_once(line, phrase).is_some()
}

/// The offset of the first quote that no backslash escapes. `inside` starts just after the opening
/// quote.
pub(crate) fn closing_quote(inside: &str) -> Option<usize> {
    let is_escaped = |at: usize| {
        let backslashes = inside[..at].bytes().rev().take_while(|byte| *byte == b'\\');
        backslashes.count() % 2 == 1
    };
    memchr::memchr_iter(b'"', inside.as_bytes()).find(|at| !is_escaped(*at))
}

/// Sorts by key and removes duplicates. Of two entries with the same key, the later is kept.
pub(crate) fn sort_as_map<K: Ord, V>(entries: &mut Vec<(K, V)>) {
    entries.sort_by(|(left, _), (right, _)| left.cmp(right));
    entries.dedup_by(|later, earlier| {
        let is_repeat = later.0 == earlier.0;
        if is_repeat {
            // `dedup_by` drops the entry in `later`, so swap first. The later entry is then the one
            // that stays.
            std::mem::swap(later, earlier);
        }
        is_repeat
    });
}

pub(crate) fn first_line(text: &str) -> &str {
    split_once(text, "\n").map_or(text, |(line, _)| line.strip_suffix('\r').unwrap_or(line))
}

/// The text trimmed, with each run of whitespace, including line breaks, as one space.
pub(crate) fn on_one_line(text: &str) -> String {
    // A shortcut for printable ASCII with single spaces. `fold` has no early exit, unlike `all`, so
    // the compiler can vectorize this scan.
    let is_plain = text.bytes().fold(true, |is_plain, byte| {
        is_plain & matches!(byte, b' '..=b'~')
    });
    if is_plain && !text.contains("  ") {
        return text.trim().to_owned();
    }
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The runs of ASCII letters and digits in the text.
pub(crate) fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
}

/// Whether `part` is in the text with no letter or digit on either side.
pub(crate) fn stands_whole_in(part: &str, text: &str) -> bool {
    let is_whole = |(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + part.len()..].starts_with(char::is_alphanumeric)
    };
    !part.is_empty() && text.match_indices(part).any(is_whole)
}

pub(crate) fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Replaces control characters and text direction overrides, which a terminal or a browser would
/// act on, with U+FFFD. It also replaces the noncharacters U+FFFE and U+FFFF. Newlines and tabs are
/// kept, and CRLF becomes a newline.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    // `fold` has no early exit, unlike `all`, so the compiler can vectorize this scan.
    let is_plain = text.bytes().fold(true, |is_plain, byte| {
        is_plain & matches!(byte, b' '..=b'~' | b'\n')
    });
    if !is_plain && text.contains(is_unsafe) {
        text.replace("\r\n", "\n")
            .replace(is_unsafe, "\u{fffd}")
            .into()
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shorten("ééééé", 5), "ééééé");
        assert_eq!(shorten("éééééé", 5), "éééé…");
        assert_eq!(head("éé", 3), "é");
    }

    #[test]
    fn escapes_and_direction_marks_are_not_printable() {
        assert_eq!(printable("a\x1b[2J\u{202e}b\n"), "a\u{fffd}[2J\u{fffd}b\n");
    }
}
