//! Reads a multi-line string in a plan into its old and new value. In an update, each changed line
//! has a sign of its own.
//!
//! ```text
//!   ~ script = <<-EOT
//!         kept
//!       - old
//!       + new
//!     EOT
//! ```

use super::frame::Sides;
use super::literals::Sign;
use crate::model::tree::{ValueNode, ValueShape};
use crate::model::{LineNumber, Raw, Value};
use crate::parse::terraform::Printed;

/// A plan indents a heredoc's lines this many columns further than the closing `EOT`. A `+` or `-`
/// sign is in the last two of these columns.
const INDENTATION: usize = 4;
const SIGN_WIDTH: usize = "+ ".len();

pub(super) struct Heredoc {
    /// The line of the opening `<<-EOT`.
    line: LineNumber,
    delimiter: String,
    /// The lines so far, each with its trailing white space and its line break.
    text: String,
}

impl Heredoc {
    pub(super) fn new(line: LineNumber, opening: &str) -> Heredoc {
        let delimiter = opening
            .trim_start_matches(['<', '-', '~'])
            .split(' ')
            .next()
            .filter(|word| word.starts_with("EOT"))
            .unwrap_or("EOT")
            .to_owned();
        Heredoc {
            line,
            delimiter,
            text: String::new(),
        }
    }

    /// Adds a line to the text and returns true, or returns false for the closing `EOT`. `column`
    /// is where the opening line's text starts, after its sign.
    pub(super) fn take_line(&mut self, text: &str, column: usize) -> bool {
        // A line that is indented as far as the content is content, even if it says `EOT`: a script
        // can hold a heredoc of its own.
        let is_inside = text.len() - text.trim_start().len() >= column + INDENTATION;
        let is_closing = !is_inside
            && text
                .trim()
                .strip_prefix(&self.delimiter)
                .is_some_and(|rest| {
                    // `EOT` can be followed by `,`, ` -> null` or ` # forces replacement`.
                    matches!(rest, "" | ",") || rest.starts_with(" -") || rest.starts_with(" # ")
                });
        if !is_closing {
            self.text.extend([text, "\n"]);
        }
        !is_closing
    }

    /// Builds the old and the new value. `closing` is the line with the closing `EOT`, and `sign`
    /// is the opening line's sign. `is_whole_value` is true if the heredoc is the whole of an
    /// output value, which `Outputs:` prints without indentation.
    pub(super) fn end(mut self, closing: &str, sign: Sign, is_whole_value: bool) -> Sides {
        self.remove_padding(closing);
        // A log that was copied from a web page can have a blank line after every line. It takes at
        // least three lines to show that pattern.
        let is_double_spaced =
            self.lines().nth(2).is_some() && self.lines().step_by(2).all(str::is_empty);
        if is_double_spaced {
            self.text = self.text.split_inclusive('\n').skip(1).step_by(2).collect();
        }
        let margin = closing.len() - closing.trim_start().len();
        let node = |value| ValueNode::new(ValueShape::Leaf(value), self.line);
        let has_several_lines = || self.lines().nth(1).is_some();
        // A plan always indents a heredoc. If this one is not indented, the log has lost its
        // leading spaces, including those of the value, so the value is uncertain.
        let has_lost_indentation = margin == 0
            && !is_whole_value
            && has_several_lines()
            && !self.lines().any(|line| line.starts_with(' '));
        // Without indentation, the old value cannot be told from the new one, so only a new value
        // is given.
        if has_lost_indentation && matches!(sign, Sign::Added | Sign::Changed) {
            return Sides::of(node(Value::Uncertain), Sign::Added);
        }
        // The value without the lines of one sign. The old value lacks the `+` lines, and the new
        // value lacks the `-` lines.
        let without = |dropped_sign| {
            node(match self.side(margin, dropped_sign) {
                Some(text) if sign == Sign::Changed && is_single_line(&text) => Value::String(text),
                Some(text) => multi_line(text),
                None => self.dedented(),
            })
        };
        if sign != Sign::Changed {
            return Sides::of(without(if sign == Sign::Added { "-" } else { "+" }), sign);
        }
        Sides {
            old: Some(without("+")),
            new: Some(ValueNode {
                is_edited: true,
                ..without("-")
            }),
        }
    }

    /// Removes trailing white space that was added to the log after Terraform printed it. Trailing
    /// space in a heredoc is normally part of the value. But Terraform prints none after the
    /// closing `EOT`, so space there shows that the file was padded or saved with CRLF.
    fn remove_padding(&mut self, closing: &str) {
        let padding = &closing[closing.trim_end().len()..];
        if padding.is_empty() {
            return;
        }
        let mut text = String::with_capacity(self.text.len());
        for line in self.lines() {
            let is_crlf = padding.bytes().all(|byte| byte == b'\r');
            let line = if is_crlf {
                line.strip_suffix(padding).unwrap_or(line)
            } else {
                line.trim_end()
            };
            text.extend([line, "\n"]);
        }
        self.text = text;
    }

    /// Unlike `str::lines`, it keeps a carriage return.
    fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.split_terminator('\n')
    }

    /// One side of the value: the text without the lines that have `dropped_sign`. `margin` is the
    /// indentation of the closing `EOT`. `None` if the lines are not indented as a plan indents
    /// them.
    fn side(&self, margin: usize, dropped_sign: &str) -> Option<Raw> {
        let indentation = margin + INDENTATION;
        // Reserve room for each line's text and its line break.
        let mut kept = Raw::with_capacity(
            self.lines()
                .map(|line| line.len().saturating_sub(indentation) + 1)
                .sum(),
        );
        for line in self.lines() {
            let (start, text) = line.split_at_checked(indentation).unwrap_or((line, ""));
            let sign = start.get(indentation - SIGN_WIDTH..).unwrap_or("").trim();
            let holds_only_sign = start.trim() == sign && matches!(sign, "" | "+" | "-");
            if margin == 0 || !holds_only_sign {
                return None;
            }
            if sign != dropped_sign {
                kept.push_str(text);
                kept.push('\n');
            }
        }
        Some(kept)
    }

    /// The text without the indentation that all of its lines share.
    fn dedented(&self) -> Printed {
        let indentation = |line: &str| line.len() - line.trim_start_matches(' ').len();
        let shared = self
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(indentation)
            .min()
            .unwrap_or(0);
        let lines = self
            .lines()
            .flat_map(|line| [&line[shared.min(indentation(line))..], "\n"]);
        multi_line(lines.collect::<String>().into())
    }
}

/// Whether one side of an edited heredoc has a single line. The string may then have no line break,
/// and be in a heredoc only because the other side is. A plan does not trim such a string.
fn is_single_line(text: &str) -> bool {
    text.strip_suffix('\n')
        .is_some_and(|line| !line.contains('\n') && !line.trim().is_empty())
}

/// Normalises a string that contains a line break, so that plan text and JSON agree.
///
/// A plan does not print trailing line breaks, so they are trimmed. If only one line is left, a
/// line break is put back: the string must have had one, or the plan would not have printed it as a
/// heredoc.
pub(in crate::parse::terraform) fn multi_line(mut text: Raw) -> Printed {
    text.truncate(text.trim_end().len());
    if !text.contains('\n') {
        text.push('\n');
    }
    Value::String(text)
}
