//! Finds secrets in unparsed text by the name in front of them, as in `password=hunter2`.
//!
//! `find` takes any text and gives the byte ranges of the secret values. The module `names` decides
//! which names are secret. This module decides where a value ends, and leaves alone prose that only
//! looks like an assignment, such as `reading secret: access denied`.

use std::ops::Range;

use regex::Regex;

use super::names::{is_secret_field, is_secret_name, may_be_secret_name, might_hold_secrets};
use crate::model::text::pattern;

/// The spans of values that are assigned to a secret name in JSON, escaped JSON, XML, YAML, a
/// URL-encoded form, an HTTP header, HCL or a dump of a Go value. Also the spans that
/// `without_separator` finds.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    if !might_hold_secrets(text) {
        return Vec::new();
    }
    // A name, perhaps a closing quote, and then `>` for XML, or `:` or `=`. A wrapper may stand
    // before the value: `"" => ` in an old plan, or `cty.StringVal(` and the like in a Go dump.
    let field = pattern!(
        r#"([A-Za-z][-.0-9A-Za-z_]*)(?:\\?["'])?(?:>| *[:=] *(?:"" => |cty\.StringVal\(|\[\]string\{|\(\*string\)\()?)"#
    );
    let mut spans: Vec<Range<usize>> = Vec::new();
    for found in field.captures_iter(text) {
        let opening = found.get_match();
        let is_inside_last_secret = spans.last().is_some_and(|last| opening.start() < last.end);
        if is_inside_last_secret {
            continue;
        }
        let assignment = Assignment {
            before: &text[..opening.start()],
            name: &found[1],
            opening: opening.as_str(),
            after: &text[opening.end()..],
        };
        if !may_be_secret_name(assignment.name) || assignment.is_lookalike() {
            continue;
        }
        // As in `"passwords": ["a", "b"]`.
        let is_json_list = assignment.opening.contains('"') && assignment.after.starts_with('[');
        if is_json_list {
            let elements = json_strings(text, opening.end());
            spans.extend(
                elements.filter(|element| is_secret_field(assignment.name, &text[element.clone()])),
            );
        } else if let Some((offset, value)) = assignment.value()
            && is_secret_field(assignment.name, value)
        {
            let start = opening.end() + offset;
            spans.push(start..start + value.len());
        }
    }
    spans.extend(without_separator(text));
    spans.extend(in_failed_check(text));
    spans
}

/// A place in a text where a name seems to be given a value.
struct Assignment<'a> {
    before: &'a str,
    name: &'a str,
    /// The name and what joins it to the value, such as `password": `.
    opening: &'a str,
    after: &'a str,
}

impl<'a> Assignment<'a> {
    /// Whether the surrounding text shows that this only looks like an assignment.
    fn is_lookalike(&self) -> bool {
        let is_closing_tag = self.before.ends_with("</");
        // `go test` reports a test as `--- PASS: TestAccOven_basic`.
        let is_test_result = self.name == "PASS" && self.before.ends_with("--- ");
        is_closing_tag || is_test_result || self.is_empty_field() || self.is_last_word_of_message()
    }

    /// Whether the field is empty and another field follows, as in `token= region=eu`. With a space
    /// before the `=`, as in `token = a=b`, the rest is a value.
    fn is_empty_field(&self) -> bool {
        self.opening
            .strip_suffix("= ")
            .is_some_and(|name| !name.ends_with(' '))
            && pattern!(r"^@?[a-z]+(?:=[^=\s]|[._][._0-9a-z]*=)").is_match(self.after)
    }

    /// Whether the name is only the last word of a log message, and is followed by the `key=value`
    /// fields of the log record: `Retrieving credentials: tf_rpc=Configure`.
    fn is_last_word_of_message(&self) -> bool {
        self.opening.ends_with(": ")
            && pattern!(r"^(?:tf_|@|timestamp|(?:aws|http|net|rpc)\.)[._a-z]*=")
                .is_match(self.after)
    }

    /// Whether the name is that of an HTTP header whose value can hold spaces.
    fn is_header(&self) -> bool {
        let name = self.name.to_ascii_lowercase();
        name.ends_with("authorization") || name.ends_with("cookie")
    }

    /// Whether the name starts a line of YAML, where a value needs no quotes to hold spaces.
    fn is_yaml(&self) -> bool {
        let before = self.before.trim_end_matches([' ', '-', '+']);
        let starts_later_line = before.ends_with('\n');
        // At the very start of the text, only indentation or a `-` or `+` suggests YAML.
        let is_indented_first_line = before.is_empty() && !self.before.is_empty();
        self.opening.ends_with(": ") && (starts_later_line || is_indented_first_line)
    }

    /// The value and its offset in `after`. `None` if what follows is not data.
    fn value(&self) -> Option<(usize, &'a str)> {
        let is_header = self.is_header();
        let is_rest_of_line = is_header || self.is_yaml();
        let (offset, mut value) = value_after(self.opening, self.after, is_rest_of_line);
        // A value in quotes, in brackets or in a YAML block is certainly data. Only such a value
        // has an offset, which skips the opening delimiter.
        let is_delimited = offset > 0;
        if is_delimited {
            return Some((offset, value));
        }
        // In `curl -H 'Authorization: Bearer abc' URL` the header ends at the closing quote. That
        // does not apply if the quote recurs in `opening`: it then encloses only the name, as in
        // JSON.
        if is_header
            && let Some(quote @ ('\'' | '"')) = self.before.chars().next_back()
            && !self.opening.contains(quote)
        {
            value = before_closing(value, quote);
        }
        // A colon does not always assign a value: `arn:aws:secretsmanager:eu:1:secret:db` and
        // `reading secret: access denied` hold no secret.
        let is_in_path = self.opening.ends_with(':') && self.before.ends_with([':', '/']);
        let is_prose = self.opening.ends_with(": ")
            && !is_rest_of_line
            && reads_as_prose(value, &self.after[value.len()..]);
        if is_in_path || is_prose || is_syntax(value) {
            return None;
        }
        Some((0, value))
    }
}

/// A header's value up to the quote that ends the shell word. That quote is followed by a space and
/// does not follow `=`, which rules out the quotes inside a Digest header such as
/// `username="a", response="b"`.
fn before_closing(value: &str, quote: char) -> &str {
    let ends_word =
        |(at, _): &(usize, &str)| value[at + 1..].starts_with(' ') && !value[..*at].ends_with('=');
    match value.match_indices(quote).find(ends_word) {
        Some((at, _)) => value[..at].trim_end_matches('\\'),
        None => value,
    }
}

/// The spans of the strings and numbers in the JSON list at `start`. The search stops at the first
/// element of any other type. Each element has its own span, so that the list keeps its brackets
/// and commas when the elements are redacted. The list may itself be inside a string:
/// `[\"a\", \"b\"]`.
fn json_strings(text: &str, start: usize) -> impl Iterator<Item = Range<usize>> {
    let element = pattern!(r#"^[\[,]\s*(?:"((?:[^"\\]|\\.)*)"|\\"(.*?)\\"|([0-9]+))\s*"#);
    let mut at = start;
    std::iter::from_fn(move || {
        let found = element.captures(&text[at..])?;
        // Take whichever of the three groups matched.
        let inside = found.iter().skip(1).flatten().next()?;
        let span = at + inside.start()..at + inside.end();
        at += found[0].len();
        Some(span)
    })
}

/// Secrets that are not joined to their name by `=` or `:`. These are a flag (`--password x`), a
/// name-value entry (`{"name":"DB_PASSWORD","value":"x"}`) and a sentence
/// (`var.db_password is "x"`).
fn without_separator(text: &str) -> impl Iterator<Item = Range<usize>> {
    let flag = pattern!(
        r#"(?:^|[ "])--?([a-z][-a-z]+)(?: +|", "|" ")(?:\\?"([^"]*[^"\\])|'([^']+)|([^-\s"'\\][^\s"']*))"#
    );
    let entry = pattern!(
        r#"(?:[Nn]ame|[Kk]ey)\\?"?(?: *[:=] *|>)\\?"?([-.0-9A-Za-z_]+)(?:\\?"|</[A-Za-z]+>)?[,&\s]*<?\\?"?[.0-9A-Za-z]*[Vv]alue\\?"?(?: *[:=] *|>)(?:\\?"([^"]*[^"\\])|([^\s"&<,}]+))"#
    );
    let stated = pattern!(r#"([A-Za-z][-.0-9A-Za-z_]*) is "((?:[^"\\]|\\.)+)""#);
    [flag, entry, stated]
        .into_iter()
        .flat_map(move |pattern| pattern.captures_iter(text))
        .filter_map(|found| {
            // Group 1 is the name. The value is whichever later group matched.
            let value = found.iter().skip(2).flatten().next()?;
            (is_secret_name(&found[1]) && is_secret_field(&found[1], value.as_str()))
                .then(|| value.range())
        })
}

/// The expected and the actual value of a secret attribute, as a provider's acceptance test words a
/// failed check: `Attribute 'password' expected "a", got "b"`.
fn in_failed_check(text: &str) -> impl Iterator<Item = Range<usize>> {
    let of_attribute = pattern!(
        r#"Attribute '([^' ]+)' (?:expected|didn't match) \\?"(.*?)\\?", got \\?"(.*?)\\?"(?:\s|\\n|"|$)"#
    );
    let of_state = pattern!(
        r#"at path: (\S+), err: expected (?:value|regex match) (.*?) for \w+ check, got: ([^\n"]*)"#
    );
    [of_attribute, of_state]
        .into_iter()
        .flat_map(move |pattern| pattern.captures_iter(text))
        .flat_map(|found| {
            let values = found.iter().skip(2).flatten();
            let secrets = values.filter(|value| is_secret_field(&found[1], value.as_str()));
            secrets.map(|value| value.range()).collect::<Vec<_>>()
        })
}

/// Whether an unquoted value is syntax and not data: a progress message (`Creating...`), a
/// reference (`var.password`), a function call, or the start of a heredoc or of a Go value.
fn is_syntax(value: &str) -> bool {
    let reference = pattern!(
        r"^(?:var|local|module|data|each|self|[a-z0-9]+_[_a-z0-9]+)\.[_a-z][-_.a-z0-9\[]*$"
    );
    // `Creating new Secret: map[string]interface {}{...}`, or `...: &v1.Secret{...}`.
    let go_type = pattern!(r"^(?:map\[string$|&?[a-z][a-z0-9]*\.[A-Z][A-Za-z]+\{[A-Z][A-Za-z]*:)");
    value.ends_with("ing...")
        || value.starts_with("<<")
        || pattern!(r"^(?:jsonencode|to(?:list|map|set)|file|sensitive)\(").is_match(value)
        || go_type.is_match(value)
        || reference.is_match(value)
}

/// The offset and text of a YAML block scalar's body: the lines after `|` or `>` that are indented
/// at least as far as the first.
fn block_scalar(text: &str) -> (usize, &str) {
    let start = text.find('\n').map_or(text.len(), |end| end + 1);
    let indentation = |line: &str| line.len() - line.trim_start_matches(' ').len();
    // A body must be indented, so an unindented first line makes it empty.
    let min_indentation = indentation(&text[start..]).max(1);
    let lines = text[start..]
        .split_inclusive('\n')
        .take_while(|line| indentation(line) >= min_indentation);
    (
        start,
        text[start..start + lines.map(str::len).sum::<usize>()].trim_end(),
    )
}

/// Whether the word after a colon starts a sentence. In `reading secret: access denied` more words
/// follow, whereas `password: hunter2` ends there.
fn reads_as_prose(word: &str, after: &str) -> bool {
    word.trim_end_matches(':')
        .bytes()
        .all(|byte| byte.is_ascii_alphabetic())
        && (after.starts_with(' ') || word.ends_with(':'))
}

/// Finds the value at the start of `text`. Returns its offset, which skips an opening quote or
/// bracket, and the value itself. `opening` is as in `Assignment`. With `is_rest_of_line`, an
/// unquoted value ends only at the end of the line.
fn value_after<'a>(opening: &str, text: &'a str, is_rest_of_line: bool) -> (usize, &'a str) {
    if opening.ends_with('>') {
        // The content of an XML element.
        return (0, text.split('<').next().unwrap_or(""));
    }
    // The value runs from `start` up to the last byte of the first match of `closer`.
    let until = |start: usize, closer: &Regex| {
        let end = closer
            .find_at(text, start)
            .map_or(text.len(), |found| found.end() - 1);
        (start, &text[start..end])
    };
    match text.as_bytes() {
        // A string in escaped JSON: `\"value\"`.
        [b'\\', b'"', ..] => (2, text[2..].split("\\\"").next().unwrap_or("")),
        // A YAML block, which opens with `|` or `>` and perhaps `-` or `+`.
        [b'|' | b'>', b'\n', ..] | [b'|' | b'>', b'-' | b'+', b'\n', ..] => block_scalar(text),
        // An empty string, an object, a list of objects or an empty list has no value of its own.
        [b'"', b'"', ..] | [b'{', ..] | [b'[', b'{' | b']', ..] => (0, ""),
        [b'"', ..] => until(1, pattern!(r#"[^\\]""#)),
        [b'\'', ..] => until(1, pattern!("'")),
        [b'[', ..] => until(1, pattern!(r"\]")),
        _ if is_rest_of_line => until(0, pattern!(r"\n")),
        _ => until(0, pattern!(r#"[ \t\n&,;"\]})]"#)),
    }
}
