//! Finds presumed secrets in text.
//!
//! A presumed secret can be an ordinary word, such as a description that a plan did not print.
//! So, unlike a known secret, it never matches a part of a longer word.

use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::Reach;
use super::learned::escaped_forms;
use crate::model::text::pattern;

pub(crate) struct Presumed {
    finder: AhoCorasick,
    /// The presumed secrets, sorted for binary search.
    values: Vec<(String, Reach)>,
    /// For each pattern of `finder`, the index of the value that it is a form of.
    value_indexes: Vec<usize>,
    /// The length of the shortest value that is hidden anywhere, and not only as a whole value.
    shortest_anywhere: usize,
}

impl Presumed {
    /// `None` if there is nothing to look for.
    pub(crate) fn new(values: &BTreeMap<String, Reach>) -> Option<Presumed> {
        if values.is_empty() {
            return None;
        }
        let mut patterns = Vec::new();
        let mut value_indexes = Vec::new();
        for (index, value) in values.keys().enumerate() {
            patterns.extend(escaped_forms(value));
            value_indexes.resize(patterns.len(), index);
        }
        let anywhere = values
            .iter()
            .filter(|(_, reach)| **reach == Reach::Anywhere);
        Some(Presumed {
            shortest_anywhere: anywhere
                .map(|(value, _)| value.len())
                .min()
                .unwrap_or(usize::MAX),
            finder: AhoCorasick::new(patterns).ok()?,
            values: values.clone().into_iter().collect(),
            value_indexes,
        })
    }

    /// Whether the whole text is one of the values.
    pub(super) fn contains(&self, text: &str) -> bool {
        self.values
            .binary_search_by(|(value, _)| value.as_str().cmp(text))
            .is_ok()
    }

    /// Each span that holds a presumed secret, with that value unescaped. Spans may overlap.
    pub(crate) fn find<'a>(&'a self, text: &str) -> impl Iterator<Item = (Range<usize>, &'a str)> {
        let may_hold = text.len() >= self.shortest_anywhere || may_hold_field(text);
        may_hold
            .then(|| self.finder.find_overlapping_iter(text))
            .into_iter()
            .flatten()
            .filter_map(move |found| {
                let (value, reach) = &self.values[self.value_indexes[found.pattern().as_usize()]];
                let before = text.get(..found.start())?;
                let after = text.get(found.end()..)?;
                let fits = match reach {
                    Reach::WholeValue => is_whole_value(before, after),
                    Reach::Anywhere => stands_alone(before, value, after),
                };
                fits.then(|| (found.range(), value.as_str()))
            })
    }
}

/// A quick test that is true for every text in which [`is_whole_value`] can find a value.
fn may_hold_field(text: &str) -> bool {
    text.bytes()
        .any(|byte| matches!(byte, b'"' | b'>' | b'=' | b':' | b'%' | b'\\'))
}

/// Whether the text between the two is all that a field holds, in JSON, XML, a form, YAML or a
/// Go dump: `"pin":"4815"`, `<Pin>4815</Pin>`, `Pin=4815&`, `pin: 4815` or `map[pin:4815]`.
fn is_whole_value(before: &str, after: &str) -> bool {
    let unescaped = after.trim_start_matches('\\');
    let ends_line = after.is_empty() || after.starts_with(['\n', '\r']) || after.starts_with("\\n");
    match before.chars().next_back() {
        Some('"') => unescaped.starts_with('"') && !unescaped.starts_with("\":"),
        Some('>') => after.starts_with('<') || after.starts_with("\\u003c"),
        Some('=') => ends_line || unescaped.starts_with(['&', ' ', '"']),
        Some(':') if before.ends_with("\":") => after.starts_with([',', '}']),
        Some(':') => {
            !before
                .trim_end_matches(':')
                .ends_with(|c: char| c.is_ascii_digit())
                && after.starts_with([']', ' ', '}'])
        }
        Some(' ') if before.ends_with("\": ") => ends_line || after.starts_with([',', '}']),
        Some(' ') => before.ends_with(": ") && ends_line,
        _ if before.ends_with("%22") => after.starts_with("%22") && !after.starts_with("%22%3A"),
        _ => before.ends_with("\\u003e") && after.starts_with("\\u003c"),
    }
}

fn stands_alone(before: &str, value: &str, after: &str) -> bool {
    if is_word(value) {
        return is_separate_word(before, after);
    }
    let continues_before = value.starts_with(char::is_alphanumeric)
        && before.ends_with(char::is_alphanumeric)
        && !ends_with_escape(before);
    let continues_after =
        value.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
    !continues_before && !continues_after
}

fn is_word(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphabetic())
        || value.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the plain word between `before` and `after` stands alone as a value. In
/// `aws_db_instance.postgres`, `postgres-15` and `postgres = 1` it is a name, or part of one.
pub(crate) fn is_separate_word(before: &str, after: &str) -> bool {
    let is_joined = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let follows_word = before
        .trim_end_matches(['\\', '"'])
        .strip_suffix(' ')
        .is_some_and(|rest| rest.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '['));
    let rest = after.trim_start_matches(['\\', '"']);
    // A shell's `test word = x` compares the word, and does not assign to it.
    let names_field = rest.starts_with('=')
        || rest.trim_start().starts_with('=') && !follows_word
        || after.trim_start_matches('\\').starts_with("\":");
    // A full stop joins two words only if another follows it directly.
    let continues_after = after.starts_with(is_joined)
        && after
            .strip_prefix('.')
            .is_none_or(|rest| rest.starts_with(is_joined));
    let continues_before = before.ends_with(is_joined) && !ends_with_escape(before);
    !(names_field || continues_before || continues_after)
}

/// Whether a text ends in `%20`, `\n`, `\u0026` or a colour code. The last character of such an
/// escape is no part of the word that follows it.
pub(crate) fn ends_with_escape(text: &str) -> bool {
    const MAX_ESCAPE_LEN: usize = 32;
    let start = text.len().saturating_sub(MAX_ESCAPE_LEN);
    let tail = (start..).find_map(|start| text.get(start..)).unwrap_or("");
    pattern!(r"(?:%[0-9A-F]{2}|\\[nrt]|\\u00[0-9a-f]{2}|\[[0-9;]+m)$").is_match(tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_found(value: &str, reach: Reach, text: &str) -> bool {
        let presumed = Presumed::new(&BTreeMap::from([(value.to_owned(), reach)])).unwrap();
        presumed.find(text).next().is_some()
    }

    #[test]
    fn a_whole_value_is_found_in_each_notation_but_not_in_a_sentence_or_a_key() {
        for text in [
            r#"{"colour":"teal"}"#,
            r#"body="{\"all\":[\"teal\"]}""#,
            "<Colour>teal</Colour>",
            "Colour=teal&Size=1",
            "%22colour%22%3A%22teal%22%7D",
            "colour: teal\n",
            "map[colour:teal]",
        ] {
            assert!(is_found("teal", Reach::WholeValue, text), "{text}");
        }
        for text in ["a teal door", "Error: teal is taken", r#"{"teal":1}"#] {
            assert!(!is_found("teal", Reach::WholeValue, text), "{text}");
        }
    }

    #[test]
    fn a_word_that_a_shell_compares_is_found() {
        assert!(is_found("59302847", Reach::Anywhere, "test 59302847 = x"));
        assert!(is_found(
            "flamingo",
            Reach::Anywhere,
            "if [ \"flamingo\" == x ]"
        ));
    }

    #[test]
    fn a_word_is_found_in_a_sentence_but_not_inside_a_name() {
        for (text, expected) in [
            ("the word marmalade is taken", true),
            ("not marmalade.", true),
            ("x%20marmalade", true),
            ("marmalades", false),
            ("aws_s3_bucket.marmalade", false),
            ("marmalade_jar", false),
        ] {
            assert_eq!(
                is_found("marmalade", Reach::Anywhere, text),
                expected,
                "{text}"
            );
        }
    }
}
