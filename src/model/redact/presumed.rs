//! Finds presumed secrets in text.
//!
//! A presumed secret is a value in the log that may be what a plan prints as `(sensitive value)`.
//! Nothing in the log shows it to be public. Such a value can be an ordinary word, such as a
//! description that a plan did not print. So it is never matched inside a longer word, whereas a
//! known secret is.

use std::collections::BTreeMap;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use ecow::EcoString;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::Reach;
use super::learned::escaped_forms;
use crate::model::text::pattern;

pub(crate) struct Presumed {
    finder: AhoCorasick,
    values: IndexMap<EcoString, Reach, RandomState>,
    /// `finder` has a pattern for each way in which a log may write a value, such as URL-encoded.
    /// This maps the index of a pattern to the index of its value in `values`.
    value_indexes: Vec<usize>,
    /// The length of the shortest value with `Reach::Anywhere`, which is redacted even inside a
    /// sentence.
    shortest_anywhere: usize,
}

impl Presumed {
    /// `None` if there is nothing to look for.
    pub(crate) fn new(values: &BTreeMap<EcoString, Reach>) -> Option<Presumed> {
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
            values: values
                .iter()
                .map(|(value, reach)| (value.clone(), *reach))
                .collect(),
            value_indexes,
        })
    }

    /// Whether the whole text is a presumed secret.
    pub(super) fn contains(&self, text: &str) -> bool {
        self.values.contains_key(text)
    }

    /// Each span that holds a presumed secret, with that value unescaped. Spans may overlap.
    pub(crate) fn find<'a>(&'a self, text: &str) -> impl Iterator<Item = (Range<usize>, &'a str)> {
        // An `Anywhere` value needs a text at least as long as itself, and a `WholeValue` value
        // needs a text with a field in it. Skip the search if the text is neither.
        let is_worth_searching = text.len() >= self.shortest_anywhere || may_hold_field(text);
        is_worth_searching
            .then(|| self.finder.find_overlapping_iter(text))
            .into_iter()
            .flatten()
            .filter_map(move |found| {
                let index = self.value_indexes[found.pattern().as_usize()];
                let (value, reach) = self.values.get_index(index)?;
                let before = text.get(..found.start())?;
                let after = text.get(found.end()..)?;
                let fits = match reach {
                    Reach::WholeValue => is_whole_value(before, after),
                    Reach::Anywhere => is_delimited(before, value, after),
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

/// Whether the text between `before` and `after` is all that a field holds, in JSON, XML, a
/// URL-encoded form, YAML or a Go dump: `"pin":"4815"`, `<Pin>4815</Pin>`, `Pin=4815&`, `pin: 4815`
/// or `map[pin:4815]`.
fn is_whole_value(before: &str, after: &str) -> bool {
    // JSON inside a string has `\"` for each quote.
    let unescaped = after.trim_start_matches('\\');
    let ends_line = after.is_empty() || after.starts_with(['\n', '\r']) || after.starts_with("\\n");
    match before.chars().next_back() {
        // A quoted string, unless a colon after it makes it a key.
        Some('"') => unescaped.starts_with('"') && !unescaped.starts_with("\":"),
        // XML. Inside JSON, Go writes `<` as `\u003c` and `>` as `\u003e`.
        Some('>') => after.starts_with('<') || after.starts_with("\\u003c"),
        // A form, or a `key=value` field.
        Some('=') => ends_line || unescaped.starts_with(['&', ' ', '"']),
        // A number in compact JSON: `"pin":4815,`.
        Some(':') if before.ends_with("\":") => after.starts_with([',', '}']),
        // A Go dump: `map[pin:4815]`.
        Some(':') => {
            // After a digit, a colon is more likely part of a time or an address: `10.0.0.1:5432`.
            let follows_digit = before
                .trim_end_matches(':')
                .ends_with(|c: char| c.is_ascii_digit());
            !follows_digit && after.starts_with([']', ' ', '}'])
        }
        // A number in indented JSON: `"pin": 4815,`.
        Some(' ') if before.ends_with("\": ") => ends_line || after.starts_with([',', '}']),
        // YAML.
        Some(' ') => before.ends_with(": ") && ends_line,
        // A quoted string in URL-encoded JSON, again unless it is a key.
        _ if before.ends_with("%22") => after.starts_with("%22") && !after.starts_with("%22%3A"),
        // XML inside JSON.
        _ => before.ends_with("\\u003e") && after.starts_with("\\u003c"),
    }
}

/// Whether `value` is not part of something longer. A plain word is often a name as well, so it
/// must pass the stricter [`is_separate_word`]. Any other value fails only if it starts or ends
/// with a letter or digit that touches another letter or digit.
fn is_delimited(before: &str, value: &str, after: &str) -> bool {
    if is_plain_word(value) {
        return is_separate_word(before, after);
    }
    let continues_before = value.starts_with(char::is_alphanumeric)
        && before.ends_with(char::is_alphanumeric)
        && !ends_with_escape(before);
    let continues_after =
        value.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
    !continues_before && !continues_after
}

/// Whether the value is all letters or all digits.
fn is_plain_word(value: &str) -> bool {
    value.bytes().all(|byte| byte.is_ascii_alphabetic())
        || value.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the plain word between `before` and `after` stands alone as a value. In
/// `aws_db_instance.postgres`, `postgres-15` and `postgres = 1` it is a name, or part of one.
pub(crate) fn is_separate_word(before: &str, after: &str) -> bool {
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);

    // Quotes around the word, escaped or not, are skipped on both sides.
    let before_quote = before.trim_end_matches(['\\', '"']);
    let after_quote = after.trim_start_matches(['\\', '"']);
    // A shell's `test word = x` or `[ word = x ]` compares the word, and does not assign to it.
    let is_shell_argument = before_quote
        .strip_suffix(' ')
        .is_some_and(|command| command.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '['));
    // `word=x` or `word = x`.
    let is_assigned_to = after_quote.starts_with('=')
        || (after_quote.trim_start().starts_with('=') && !is_shell_argument);
    let is_json_key = after.trim_start_matches('\\').starts_with("\":");

    // A full stop continues the word only if a name follows directly, as in `word.txt`. Otherwise
    // it ends a sentence.
    let continues_after = after.starts_with(is_name_char)
        && after
            .strip_prefix('.')
            .is_none_or(|rest| rest.starts_with(is_name_char));
    let continues_before = before.ends_with(is_name_char) && !ends_with_escape(before);
    !(is_assigned_to || is_json_key || continues_before || continues_after)
}

/// Whether a text ends in `%20`, `\n`, `\u0026` or a colour code. The last character of such an
/// escape is no part of the word that follows it.
pub(crate) fn ends_with_escape(text: &str) -> bool {
    const MAX_ESCAPE_LEN: usize = 32;
    let start = text.len().saturating_sub(MAX_ESCAPE_LEN);
    // Move `start` forward to a character boundary.
    let tail = (start..).find_map(|start| text.get(start..)).unwrap_or("");
    pattern!(r"(?:%[0-9A-F]{2}|\\[nrt]|\\u00[0-9a-f]{2}|\[[0-9;]+m)$").is_match(tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_found(value: &str, reach: Reach, text: &str) -> bool {
        let presumed = Presumed::new(&BTreeMap::from([(value.into(), reach)])).unwrap();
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
