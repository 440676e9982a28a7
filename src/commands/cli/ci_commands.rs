//! Keeps a CI system from taking a log's text for a command of its own.
//!
//! A CI runner scans all that a job prints, and a report quotes errors and values that the author
//! of a pull request can choose. Such text could fake an annotation, hide output or set a variable:
//!
//! | System | Acts on |
//! |---|---|
//! | GitHub Actions | `::name::` at the start of a line, after any white space |
//! | GitHub Actions, Azure Pipelines, TeamCity | `##[`, `##vso[` or `##teamcity[` anywhere |
//! | GitLab | `section_start:TIME` or `section_end:TIME` |
//!
//! A marker is one of the sequences in the table. In text and Markdown, a backslash is put into the
//! marker. An invisible character would not do, since GitHub's runner compares in a way that skips
//! invisible characters. In JSON, XML and HTML, one character of the marker is written as an
//! escape, so a parser still reads the same value.

use std::borrow::Cow;
use std::io::{self, Write};

use regex::Regex;

use crate::model::text::pattern;
use crate::report::{EscapeSyntax, Format};

/// Escapes everything in `text` that a CI system would act on, in the way that suits `format`.
pub(super) fn escaped(mut text: String, format: Format) -> String {
    // Replacements that escape a marker's `[` or `:`. `$1` and `$2` are the text on either side.
    let (bracket, colon) = match format.spec().escape {
        EscapeSyntax::Backslash => (r"$1\[", r"$1\:$2"),
        EscapeSyntax::Xml => ("$1&#91;", "$1&#58;$2"),
        EscapeSyntax::Json => (r"$1\u005b", r"$1\u003a$2"),
    };
    // Each pattern is compiled only if the text holds a fixed part of its marker, which most
    // reports do not.
    if text.contains("::") {
        // `::name::` after any indentation. The first colon is the one that is escaped.
        let command = pattern!(r"(?mR)^([\s&&[^\r\n]]*):(:.*::)");
        replace(&mut text, command, colon);
    }
    if text.contains("##") {
        replace(&mut text, pattern!(r"(##[A-Za-z]*)\["), bracket);
    }
    if text.contains("section_") {
        let section = pattern!(r"(section_(?:start|end)):([0-9])");
        replace(&mut text, section, colon);
    }
    text
}

fn replace(text: &mut String, marker: &Regex, template: &str) {
    if let Cow::Owned(replaced) = marker.replace_all(text, template) {
        *text = replaced;
    }
}

/// Escapes JSON as it streams past, in whole lines so that no marker is split.
pub(super) struct EscapedJson<'a> {
    out: &'a mut dyn Write,
    /// What has been written since the last line break.
    held: Vec<u8>,
}

impl<'a> EscapedJson<'a> {
    pub(super) fn new(out: &'a mut dyn Write) -> Self {
        let held = Vec::new();
        EscapedJson { out, held }
    }

    /// Escapes and writes what is held, and then holds `rest` instead.
    fn pass_on(&mut self, rest: &[u8]) -> io::Result<()> {
        let lines = std::mem::replace(&mut self.held, rest.to_vec());
        let lines = String::from_utf8(lines).map_err(io::Error::other)?;
        self.out.write_all(escaped(lines, Format::Json).as_bytes())
    }
}

impl Write for EscapedJson<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match memchr::memrchr(b'\n', bytes) {
            Some(end) => {
                self.held.extend_from_slice(&bytes[..=end]);
                self.pass_on(&bytes[end + 1..])?;
            }
            None => self.held.extend_from_slice(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.pass_on(&[])?;
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_marker_gets_one_backslash_however_often_it_is_escaped() {
        for (text, expected) in [
            ("a\n \t::error file=x::no", "a\n \t\\::error file=x::no"),
            ("\u{a0}::add-mask::x", "\u{a0}\\::add-mask::x"),
            ("a\r::group::x", "a\r\\::group::x"),
            ("x ###[error]y ##[a]", r"x ###\[error]y ##\[a]"),
            ("##vso[task.complete]", r"##vso\[task.complete]"),
            ("##teamcity[buildStop]", r"##teamcity\[buildStop]"),
            ("section_start:17:a", r"section_start\:17:a"),
        ] {
            assert_eq!(escaped(text.to_owned(), Format::Text), expected);
            assert_eq!(escaped(expected.to_owned(), Format::Text), expected);
        }
    }

    #[test]
    fn addresses_arns_and_headings_are_unchanged() {
        let text = "  ::/0\n::1\narn:aws:s3:::a::b\n## [link]\na[0]\n";
        assert_eq!(escaped(text.to_owned(), Format::Text), text);
    }

    #[test]
    fn json_written_a_byte_at_a_time_is_escaped_and_keeps_its_values() {
        let value = serde_json::json!({"a": ["é ##[error]", "section_end:1"]});
        let mut out = Vec::new();
        let mut writer = EscapedJson::new(&mut out);
        for byte in format!("{value:#}").bytes() {
            writer.write_all(&[byte]).unwrap();
        }
        writer.flush().unwrap();
        let text = String::from_utf8(out).unwrap();
        assert!(!text.contains("##[") && !text.contains("end:1"), "{text}");
        assert_eq!(text.parse::<serde_json::Value>().unwrap(), value);
    }
}
