//! A string of several lines. In an update its lines carry signs of their own.

use super::values::Sign;
use crate::model::{LineNumber, Path, Raw, Value};
use crate::terraform::{After, Attribute, Printed};

/// How far a plan indents the lines past the closing `EOT`. A sign stands in the last two columns of that.
const INDENTATION: usize = 4;

pub(super) struct Heredoc {
    path: Path<Raw>,
    sign: Sign,
    line: LineNumber,
    delimiter: String,
    /// Each line with its line break.
    text: String,
}

impl Heredoc {
    pub(super) fn new(path: Path<Raw>, sign: Sign, line: LineNumber, opening: &str) -> Heredoc {
        let delimiter = opening
            .trim_start_matches(['<', '-', '~'])
            .split(' ')
            .next()
            .filter(|word| word.starts_with("EOT"))
            .unwrap_or("EOT")
            .to_owned();
        Heredoc {
            path,
            sign,
            line,
            delimiter,
            text: String::new(),
        }
    }

    pub(super) fn path(&self) -> &Path<Raw> {
        &self.path
    }

    /// Returns false for the closing line.
    pub(super) fn take_line(&mut self, text: &str, column: usize) -> bool {
        // A script can hold a heredoc of its own, which is indented with the rest.
        let is_inside = text.len() - text.trim_start().len() >= column + INDENTATION;
        let is_closing = !is_inside
            && text
                .trim()
                .strip_prefix(&self.delimiter)
                .is_some_and(|rest| {
                    matches!(rest, "" | ",") || rest.starts_with(" -") || rest.starts_with(" # ")
                });
        if !is_closing {
            self.text.extend([text.trim_end(), "\n"]);
        }
        !is_closing
    }

    pub(super) fn end(mut self, closing: &str) -> Attribute {
        // Some pages put a blank line after every line.
        if self.text.lines().nth(2).is_some() && self.text.lines().step_by(2).all(str::is_empty) {
            self.text = self.text.split_inclusive('\n').skip(1).step_by(2).collect();
        }
        let margin = closing.len() - closing.trim_start().len();
        let without = |sign| {
            self.side(margin, sign)
                .unwrap_or_else(|| multi_line(textwrap::dedent(&self.text).into()))
        };
        let (old, new) = (|| without("+"), || without("-"));
        // In a plan a heredoc is always indented, so one that is not has lost the indentation inside it too.
        let has_lost_indentation = margin == 0
            && !self.path.is_root()
            && self.text.lines().nth(1).is_some()
            && !self.text.lines().any(|line| line.starts_with(' '));
        let (before, after) = match self.sign {
            _ if closing.contains("(known after apply)") => {
                (Some(old()), After::Set(Value::Unknown))
            }
            Sign::Removed => (Some(old()), After::Removed),
            Sign::Context => (Some(old()), After::Unchanged),
            _ if has_lost_indentation => (None, After::Set(Value::Uncertain)),
            Sign::Changed => {
                let new = new();
                (Some(old()).filter(|old| *old != new), After::Set(new))
            }
            _ => (None, After::Set(new())),
        };
        Attribute {
            path: self.path,
            before,
            after,
            line: self.line,
        }
    }

    /// The text without the lines that carry the other side's sign. `None` unless it is laid out as in a plan.
    fn side(&self, margin: usize, other: &str) -> Option<Printed> {
        let mut kept = Raw::with_capacity(
            self.text
                .lines()
                .map(|line| line.len().saturating_sub(margin + INDENTATION) + 1)
                .sum(),
        );
        for line in self.text.lines() {
            let (start, text) = line
                .split_at_checked(margin + INDENTATION)
                .unwrap_or((line, ""));
            let sign = start.get(margin + INDENTATION - 2..).unwrap_or("");
            if margin == 0 || start.trim() != sign.trim() || !matches!(sign.trim(), "" | "+" | "-")
            {
                return None;
            }
            if sign.trim() != other {
                kept.push_str(text);
                kept.push('\n');
            }
        }
        Some(multi_line(kept))
    }
}

/// A plan prints a string with a line break in it without its closing ones, so only one of a single line shows that it has any.
pub(super) fn multi_line(mut text: Raw) -> Printed {
    text.truncate(text.trim_end().len());
    if !text.contains('\n') {
        text.push('\n');
    }
    Value::String(text)
}
