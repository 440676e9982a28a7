//! Sorts the entries of Go maps that are printed in a log line.
//!
//! Before Go 1.12 maps were printed in random order, so equal maps could look different. Both
//! `map[b:2 a:1]` and `map[string]string{"b":"2", "a":"1"}` are handled.

use crate::model::limits::VALUE_DEPTH;

/// Sorts the entries of every map in `text`, innermost first.
pub(super) fn sorted(text: &str) -> String {
    // One item for each open bracket: its closing character, the separator between entries if it is
    // a map, and the entries so far.
    let mut open: Vec<(char, Option<&str>, Vec<String>)> = vec![('\0', None, vec![String::new()])];
    let (mut quoted, mut escaped) = (false, false);
    for (at, c) in text.char_indices() {
        let depth = open.len();
        let Some((closer, separator, entries)) = open.last_mut() else {
            break;
        };
        let starts_entry = |separator: &str| text[..at].ends_with(separator) && is_key(&text[at..]);
        if !quoted && separator.is_some_and(starts_entry) {
            entries.push(String::new());
        }
        let closes = !quoted && c == *closer && depth > 1;
        let Some(entry) = entries.last_mut() else {
            break;
        };
        if closes {
            let content = open
                .pop()
                .map(|(_, separator, entries)| join(separator, entries))
                .unwrap_or_default();
            open.last_mut()
                .and_then(|(_, _, entries)| entries.last_mut())
                .into_iter()
                .for_each(|entry| entry.extend([content.as_str(), c.encode_utf8(&mut [0; 4])]));
            continue;
        }
        let is_map = if c == '[' {
            entry.ends_with("map")
        } else {
            is_map_type(entry)
        };
        entry.push(c);
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => quoted = !quoted,
            '[' if !quoted && depth < VALUE_DEPTH => {
                open.push((']', is_map.then_some(" "), vec![String::new()]))
            }
            '{' if !quoted && depth < VALUE_DEPTH => {
                open.push(('}', is_map.then_some(", "), vec![String::new()]))
            }
            _ => {}
        }
    }
    open.into_iter()
        .flat_map(|(_, _, entries)| entries)
        .collect()
}

fn join(separator: Option<&str>, entries: Vec<String>) -> String {
    let Some(separator) = separator else {
        return entries.concat();
    };
    let mut entries: Vec<_> = entries
        .iter()
        .map(|entry| entry.strip_suffix(separator).unwrap_or(entry))
        .collect();
    entries.sort_unstable();
    entries.join(separator)
}

fn is_key(text: &str) -> bool {
    text.starts_with('"')
        || text
            .bytes()
            .take(80)
            .take_while(|byte| !matches!(byte, b' ' | b']'))
            .any(|byte| byte == b':')
}

/// Whether the type that ends `text`, just before a brace, is a map's.
fn is_map_type(text: &str) -> bool {
    let name = text.strip_suffix("interface {}").unwrap_or(text);
    name.rsplit([' ', ':', '(', '{'])
        .next()
        .is_some_and(|name| name.starts_with("map["))
}
