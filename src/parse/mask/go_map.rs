//! Sorts the entries of Go maps that are printed in a log line.
//!
//! Before Go 1.12 maps were printed in random order, so equal maps could look different. Both
//! `map[b:2 a:1]` and `map[string]string{"b":"2", "a":"1"}` are handled.

use crate::model::limits::VALUE_DEPTH;

/// A bracket that is still open, with the text read since it opened.
#[derive(Default)]
struct Bracket {
    /// The character that closes the bracket. `None` for the top level of the text.
    closer: Option<char>,
    /// What stands between entries. `None` if the bracket is not a map's.
    separator: Option<&'static str>,
    finished_entries: Vec<String>,
    /// The entry that is being read. In a bracket that is not a map's, this is all of the text.
    entry: String,
}

impl Bracket {
    fn new(closer: char, separator: Option<&'static str>) -> Bracket {
        Bracket {
            closer: Some(closer),
            separator,
            ..Bracket::default()
        }
    }

    /// The text inside the bracket, with a map's entries sorted.
    fn into_sorted(self) -> String {
        let Some(separator) = self.separator else {
            return self.entry;
        };
        let mut entries: Vec<_> = self
            .finished_entries
            .iter()
            .chain([&self.entry])
            .map(|entry| entry.strip_suffix(separator).unwrap_or(entry))
            .collect();
        entries.sort_unstable();
        entries.join(separator)
    }
}

/// Sorts the entries of every map in `text`, innermost first.
pub(super) fn sorted(text: &str) -> String {
    let mut current = Bracket::default();
    let mut enclosing: Vec<Bracket> = Vec::new();
    let mut is_quoted = false;
    let mut is_escaped = false;
    for (at, c) in text.char_indices() {
        let starts_entry = |separator: &str| text[..at].ends_with(separator) && is_key(&text[at..]);
        if !is_quoted && current.separator.is_some_and(starts_entry) {
            current
                .finished_entries
                .push(std::mem::take(&mut current.entry));
        }

        if !is_quoted
            && current.closer == Some(c)
            && let Some(parent) = enclosing.pop()
        {
            let closed = std::mem::replace(&mut current, parent);
            current.entry.push_str(&closed.into_sorted());
            current.entry.push(c);
            continue;
        }

        // `+ 1` counts `current`, which is not in `enclosing`. A bracket past the depth limit is
        // treated as plain text.
        let may_open = !is_quoted && !is_escaped && enclosing.len() + 1 < VALUE_DEPTH;
        let opened = match c {
            '[' if may_open => Some(Bracket::new(
                ']',
                current.entry.ends_with("map").then_some(" "),
            )),
            '{' if may_open => Some(Bracket::new(
                '}',
                is_map_type(&current.entry).then_some(", "),
            )),
            _ => None,
        };
        current.entry.push(c);
        if let Some(opened) = opened {
            enclosing.push(std::mem::replace(&mut current, opened));
        } else if is_escaped {
            is_escaped = false;
        } else if c == '\\' {
            is_escaped = true;
        } else if c == '"' {
            is_quoted = !is_quoted;
        }
    }
    // A bracket that is never closed keeps its entries in their order.
    let mut result = String::new();
    for bracket in enclosing.into_iter().chain([current]) {
        result.extend(bracket.finished_entries);
        result.push_str(&bracket.entry);
    }
    result
}

/// Whether `text` starts with a map's key: `"a"` or `a:`.
fn is_key(text: &str) -> bool {
    const MAX_KEY_LEN: usize = 80;
    text.starts_with('"')
        || text
            .bytes()
            .take(MAX_KEY_LEN)
            .take_while(|byte| !matches!(byte, b' ' | b']'))
            .any(|byte| byte == b':')
}

/// Whether `text`, which comes just before a brace, ends in a map type such as `map[string]string`.
fn is_map_type(text: &str) -> bool {
    // In `map[string]interface {}`, the space and the braces are part of the type.
    let name = text.strip_suffix("interface {}").unwrap_or(text);
    name.rsplit([' ', ':', '(', '{'])
        .next()
        .is_some_and(|name| name.starts_with("map["))
}
