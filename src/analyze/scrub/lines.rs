//! Finds the secrets in a raw line of a log file.
//!
//! `scrub` edits the file itself, where a secret may be under several layers of quoting and next to
//! colour codes. This module unescapes each layer, searches it with the `Redactor`, which holds the
//! rules that recognise secrets, and maps the spans back to offsets in the raw line.

use std::ops::Range;

use crate::model::redact::{Hit, Redactor};
use crate::model::text::pattern;

/// The most layers of quoting to undo: a JSON record, the body in it, a document in that, and one
/// to spare.
const MAX_QUOTING_DEPTH: usize = 4;

/// A secret's place in the line, and its text without escapes.
pub(super) struct Secret<'a> {
    pub hit: Hit<'a>,
    pub value: String,
}

/// The secrets in `line`, apart from the stand-ins that an earlier `scrub` wrote.
pub(super) fn secrets<'a>(redactor: &'a Redactor, line: &str) -> Vec<Secret<'a>> {
    let mut found = Vec::new();
    for part in parts(line) {
        let depth = 0;
        for mut secret in find(redactor, &line[part.clone()], depth) {
            secret.hit.span = part.start + secret.hit.span.start..part.start + secret.hit.span.end;
            found.push(secret);
        }
    }
    found.retain(|secret| !is_scrubbed(&secret.value));
    found
}

/// The parts of `line` to search separately. That is the whole line, unless it is the output of
/// `terraform show -json`, which prints a whole plan on one line. Such a line is cut after each
/// `}`, because some rules act on all of a text once it holds a certain word, such as
/// `SecureString`.
fn parts(line: &str) -> Vec<Range<usize>> {
    let mut starts = vec![0];
    if line.contains("{\"format_version\":") {
        // Strings are matched only so that a brace inside a string is passed over.
        let strings_and_braces = pattern!(r#""(?:[^"\\]|\\.)*"|\}"#).find_iter(line);
        let braces = strings_and_braces.filter(|found| found.as_str() == "}");
        starts.extend(braces.map(|brace| brace.end()));
    }
    let ends = starts.iter().skip(1).copied().chain([line.len()]);
    starts
        .iter()
        .zip(ends)
        .map(|(start, end)| *start..end)
        .collect()
}

/// Whether `text` is empty, or holds only punctuation and the pseudonyms (stand-ins) that an
/// earlier `scrub` wrote for secrets. The pseudonym of a number is `9990` and eight more digits.
pub(super) fn is_scrubbed(text: &str) -> bool {
    text.is_empty()
        || pattern!(r"^(?:[^0-9A-Za-z]*(?:REDACTED_[0-9A-F]{8}|9990[0-9]{8}))+[^0-9A-Za-z]*$")
            .is_match(text)
}

/// The secrets in `text` and in the strings that it quotes. `depth` is how many layers of quoting
/// have been undone to get `text`.
fn find<'a>(redactor: &'a Redactor, text: &str, depth: usize) -> Vec<Secret<'a>> {
    let hits = redactor.find(text);
    let may_unescape = text.contains('\\') && depth < MAX_QUOTING_DEPTH;
    if hits.is_empty() && !may_unescape {
        return Vec::new();
    }
    let quoted = pattern!(r#""(?:[^"\\\n]|\\.)*""#).find_iter(text);
    // The content of each string, without its quotes.
    let strings: Vec<_> = quoted
        .map(|string| string.start() + 1..string.end() - 1)
        .collect();
    let is_escaped = |string: &Range<usize>| may_unescape && text[string.clone()].contains('\\');
    let mut found = Vec::new();
    for hit in hits {
        let mut span = hit.span.clone();
        let rule = hit.rule;
        // The string in which the hit starts, if any.
        let enclosing = strings
            .get(strings.partition_point(|string| string.end < span.start))
            .filter(|string| string.start <= span.start);
        if let Some(string) = enclosing {
            if is_escaped(string) {
                // The string is unescaped and searched again below, so a hit on only a part of the
                // string is skipped here. A hit that lacks only the last byte counts as the whole
                // string.
                let is_partial = string.start < span.start || span.end < string.end - 1;
                if is_partial {
                    continue;
                }
                span.end = string.end;
            } else if string.end < span.end && !hit.is_precaution() {
                // Cut the hit off at the closing quote, unless it is a precaution. Such a hit
                // covers a whole place where a secret might be, such as a `-var` value.
                span.end = string.end;
            }
        }
        // A value on one line ends at a colour code or a carriage return. A value of several lines
        // may contain either, and is left whole.
        if !text[span.clone()].contains('\n') {
            span.end = text[span.clone()]
                .find(['\x1b', '\r'])
                .map_or(span.end, |end| span.start + end);
        }
        let value = if enclosing.is_some() {
            unescaped(&text[span.clone()]).0
        } else {
            text[span.clone()].to_owned()
        };
        found.push(Secret {
            hit: Hit { span, rule },
            value,
        });
    }
    // Search inside each string that has escapes, and map the spans back to `text`.
    for string in strings.iter().filter(|string| is_escaped(string)) {
        let (inner, offsets) = unescaped(&text[string.clone()]);
        let outer = |offset: usize| string.start + offsets[offset] as usize;
        for mut secret in find(redactor, &inner, depth + 1) {
            secret.hit.span = outer(secret.hit.span.start)..outer(secret.hit.span.end);
            found.push(secret);
        }
    }
    found
}

/// Unescapes a string. Also returns offsets into `quoted`: one for each byte of the result, and one
/// for the result's end. This is written by hand because no crate gives those offsets.
fn unescaped(quoted: &str) -> (String, Vec<u32>) {
    let mut text = String::with_capacity(quoted.len());
    let mut offsets = Vec::with_capacity(quoted.len() + 1);
    let mut at = 0;
    while let Some(first) = quoted[at..].chars().next() {
        // The character that the six bytes of a `\uXXXX` stand for.
        let unicode_escape =
            || char::from_u32(u32::from_str_radix(quoted.get(at + 2..at + 6)?, 16).ok()?);
        let escaped = if first == '\\' {
            quoted.as_bytes().get(at + 1)
        } else {
            None
        };
        let (character, length) = match escaped {
            Some(b'n') => ('\n', 2),
            Some(b'r') => ('\r', 2),
            Some(b't') => ('\t', 2),
            Some(b'u') => unicode_escape().map_or((first, 1), |character| (character, 6)),
            Some(&plain @ (b'"' | b'\\' | b'/')) => (char::from(plain), 2),
            _ => (first, first.len_utf8()),
        };
        text.push(character);
        offsets.resize(text.len(), at as u32);
        at += length;
    }
    offsets.push(at as u32);
    (text, offsets)
}

/// The base64 lines of each PEM private key that is printed over several lines.
pub(super) fn private_key_lines(text: &str) -> Vec<&str> {
    const MAX_LINES: usize = 200;
    // Room for the start of a header, such as `-----BEGIN ENCRYPTED `.
    const MAX_HEADER_START_LEN: usize = 24;
    let mut found = Vec::new();
    // The offset up to which keys have been read.
    let mut done = 0;
    for start in memchr::memmem::find_iter(text.as_bytes(), "PRIVATE KEY") {
        let before = &text.as_bytes()[start.saturating_sub(MAX_HEADER_START_LEN)..start];
        if start < done || memchr::memmem::find(before, b"-----BEGIN").is_none() {
            continue;
        }
        let mut lines = text[start..].split_inclusive('\n');
        let first = lines.next().unwrap_or("");
        done = start + first.len();
        // This key is all on one line.
        if first.contains("-----END") {
            continue;
        }
        let body: Vec<_> = lines
            .take(MAX_LINES)
            .take_while(|line| !line.contains("-----END"))
            .collect();
        done += body.iter().map(|line| line.len()).sum::<usize>();
        // A full line of a key has 64 characters or more, and may follow a log prefix.
        for line in &body {
            found.extend(
                pattern!("[+/0-9A-Za-z]{60,}=*")
                    .find_iter(line)
                    .map(|run| run.as_str()),
            );
        }
        // The last line of a key can be too short for that pattern. It is known to be the last only
        // if `body` stopped at `-----END`, and not at `MAX_LINES` or the end of the text. Terraform
        // may have appended `: timestamp=…` to it.
        let has_end_line = body.len() < MAX_LINES && done < text.len();
        if has_end_line
            && let Some(last) = body.last()
            && let Some(groups) =
                pattern!(r"([+/0-9A-Za-z]+=*)(?:: timestamp=\S+)?\s*$").captures(last)
        {
            let (_, [base64]) = groups.extract();
            found.push(base64);
        }
    }
    found
}
