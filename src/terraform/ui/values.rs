//! Nested values, as a plan or the list of outputs prints them. Brackets give the structure, so indentation may be lost.

use std::borrow::Cow;
use std::cmp::Ordering;

use foldhash::HashMap;

use super::heredoc::Heredoc;
use crate::limits::{LimitExceeded, VALUE_DEPTH};
use crate::model::{ENCODING, LineNumber, Path, Raw, Value};
use crate::terraform::{After, Attribute, Printed};
use crate::text::{closing_quote, split_once};

const FORCES: &str = " # forces replacement";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    Added,
    Changed,
    Removed,
    Context,
}

/// Collects the attributes of one value, from its opening line to its closing bracket.
#[derive(Default)]
pub(super) struct ValueReader {
    frames: Vec<Frame>,
    heredoc: Option<Heredoc>,
    attributes: Vec<Attribute>,
    forcing: Vec<Path<Raw>>,
}

struct Frame {
    path: Path<Raw>,
    /// Inside `jsonencode(`, whose content is the value itself.
    is_call: bool,
    first_attribute: usize,
    counts: HashMap<Path<Raw>, usize>,
}

pub(super) fn split_sign(text: &str) -> (Sign, &str) {
    // The first is quick, and the second takes the wide spaces with which some pages indent.
    let text = text.trim_ascii().trim();
    // No sign is longer than three bytes.
    let space = text.bytes().take(4).position(|byte| byte == b' ');
    match space.map(|space| (&text[..space], &text[space + 1..])) {
        Some(("+", rest)) => (Sign::Added, rest.trim_start()),
        Some(("-", rest)) => (Sign::Removed, rest.trim_start()),
        // Atlantis rewrites the tilde so that a diff fence colours it.
        Some(("~" | "!" | "-/+" | "+/-" | "./+" | "+/." | "." | "<=", rest)) => {
            (Sign::Changed, rest.trim_start())
        }
        _ => (Sign::Context, text),
    }
}

/// Splits `name = value`, where the name may be quoted.
pub(super) fn split_assignment(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let end = quoted_length(text).or_else(|| text.bytes().position(|byte| byte == b' '))?;
    let (name, rest) = text.split_at(end);
    let value = rest.trim_ascii_start().trim_start().strip_prefix('=')?;
    Some((unquoted(name), value.trim_start()))
}

pub(in crate::terraform) fn unquote(text: &str) -> Raw {
    unquoted(text).as_ref().into()
}

fn unquoted(text: &str) -> Cow<'_, str> {
    match text
        .strip_prefix('"')
        .and_then(|inside| inside.strip_suffix('"'))
    {
        Some(inside) if inside.as_bytes().contains(&b'\\') => {
            serde_json::from_str(text).map_or(inside.into(), Cow::Owned)
        }
        inside => inside.unwrap_or(text).into(),
    }
}

fn quoted_length(text: &str) -> Option<usize> {
    Some(closing_quote(text.strip_prefix('"')?)? + 2)
}

impl ValueReader {
    pub(super) fn is_open(&self) -> bool {
        !self.frames.is_empty() || self.heredoc.is_some()
    }

    pub(super) fn is_in_heredoc(&self) -> bool {
        self.heredoc.is_some()
    }

    /// The attributes, and the paths that force a replacement.
    pub(super) fn take(&mut self) -> (Vec<Attribute>, Vec<Path<Raw>>) {
        self.frames.clear();
        self.heredoc = None;
        // The next value is likely to be as long.
        let room = Vec::with_capacity(self.attributes.len().min(64));
        (
            std::mem::replace(&mut self.attributes, room),
            std::mem::take(&mut self.forcing),
        )
    }

    /// Reads a line inside the value.
    pub(super) fn line(
        &mut self,
        sign: Sign,
        text: &str,
        line: LineNumber,
    ) -> Result<(), LimitExceeded> {
        let Some(text) = text.strip_suffix(FORCES) else {
            return self.unmarked_line(sign, text, line);
        };
        let (depth, closed) = (
            self.frames.len(),
            self.frames.last().map(|frame| frame.path.clone()),
        );
        self.unmarked_line(sign, text.trim_end_matches(" # whitespace changes"), line)?;
        self.forcing.extend(match self.frames.len().cmp(&depth) {
            Ordering::Less => closed,
            Ordering::Greater => self.frames.last().map(|frame| frame.path.clone()),
            Ordering::Equal => self
                .heredoc
                .as_ref()
                .map(Heredoc::path)
                .or(self.attributes.last().map(|it| &it.path))
                .cloned(),
        });
        Ok(())
    }

    fn unmarked_line(
        &mut self,
        sign: Sign,
        text: &str,
        line: LineNumber,
    ) -> Result<(), LimitExceeded> {
        let text = text.trim_end_matches(',');
        let Some(frame) = self
            .frames
            .last_mut()
            .filter(|_| !text.is_empty() && !text.starts_with('#'))
        else {
            return Ok(());
        };
        let after_closers = text.trim_start_matches(['}', ']', ')']);
        if after_closers.len() < text.len()
            && (after_closers.is_empty() || after_closers.starts_with(" -> "))
        {
            return self.close(text, line);
        }
        let child = |name: &str| frame.path.child(name);
        if let Some((name, value)) = split_assignment(text) {
            let path = child(&name);
            return self.value(path, sign, value, line);
        }
        let block = text.split_once(' ').filter(|(name, _)| {
            name.bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        });
        let (path, value, is_repeatable) = match block {
            Some((name, "(known after apply)")) => (child(name), "(known after apply)", false),
            Some((name, rest)) if rest.ends_with(['{', '}']) => (
                child(name),
                if rest.ends_with('{') { "{" } else { "{}" },
                true,
            ),
            _ if frame.is_call => (frame.path.clone(), text, false),
            _ if opens(text) => (frame.path.clone(), text, true),
            _ => (frame.path.each(), text, false),
        };
        if !is_repeatable {
            return self.value(path, sign, value, line);
        }
        // Versions differ in how much context they print, so only changed elements are numbered.
        let count = frame.counts.entry(path.clone()).or_default();
        let path = path.index(*count);
        *count += usize::from(sign != Sign::Context);
        self.value(path, sign, value, line)
    }

    /// Reads what follows `name = `.
    pub(super) fn value(
        &mut self,
        path: Path<Raw>,
        sign: Sign,
        text: &str,
        line: LineNumber,
    ) -> Result<(), LimitExceeded> {
        let text = [
            " # whitespace changes force replacement",
            " # whitespace changes",
        ]
        .iter()
        .find_map(|remark| text.strip_suffix(remark))
        .unwrap_or(text);
        if text.starts_with("<<") {
            self.heredoc = Some(Heredoc::new(path, sign, line, text));
        } else if opens(text) {
            if self.frames.len() >= VALUE_DEPTH {
                return Err(LimitExceeded::Nesting(line));
            }
            if text == "jsonencode(" && sign == Sign::Added {
                let after = After::Set(Value::Untyped("JSON in a string".into()));
                self.attributes.push(Attribute {
                    path: path.child(ENCODING),
                    before: None,
                    after,
                    line,
                });
            }
            let (is_call, first_attribute) = (text.ends_with('('), self.attributes.len());
            self.frames.push(Frame {
                path,
                is_call,
                first_attribute,
                counts: HashMap::default(),
            });
        } else {
            let start = quoted_length(text).unwrap_or(0);
            let (before, after) = match (split_once(&text[start..], " -> "), sign) {
                (Some((before, after)), _) => {
                    let is_removed = sign == Sign::Removed || scalar(after) == Value::Null;
                    (
                        Some(&text[..start + before.len()]),
                        if is_removed {
                            After::Removed
                        } else {
                            After::Set(scalar(after))
                        },
                    )
                }
                (None, Sign::Removed) => (Some(text), After::Removed),
                (None, Sign::Context) => (Some(text), After::Unchanged),
                (None, Sign::Changed) if scalar(text) == Value::Sensitive => {
                    (Some(text), After::Set(Value::Sensitive))
                }
                (None, _) => (None, After::Set(scalar(text))),
            };
            self.attributes.push(Attribute {
                path,
                before: before.map(scalar),
                after,
                line,
            });
        }
        Ok(())
    }

    /// `column` is where the line that opened it starts, after its sign.
    pub(super) fn heredoc_line(&mut self, text: &str, column: usize) {
        if self
            .heredoc
            .as_mut()
            .is_some_and(|heredoc| !heredoc.take_line(text, column))
        {
            self.attributes
                .extend(self.heredoc.take().map(|heredoc| heredoc.end(text)));
        }
    }

    fn close(&mut self, text: &str, line: LineNumber) -> Result<(), LimitExceeded> {
        let Some(frame) = self.frames.pop() else {
            return Ok(());
        };
        let Some((_, after)) = split_once(text, " -> ").filter(|(_, after)| *after != "null")
        else {
            return Ok(());
        };
        // The whole value gives way to another, so what was listed is only what it used to be.
        self.attributes[frame.first_attribute..]
            .iter_mut()
            .for_each(|attribute| attribute.after = After::Unchanged);
        self.value(frame.path, Sign::Added, after, line)
    }
}

/// `{`, `[`, `jsonencode(` or `tolist([`. A stray line from the log's other stream must not pass for one.
fn opens(text: &str) -> bool {
    if !text.ends_with(['{', '[', '(']) {
        return false;
    }
    let text = text.rsplit(" -> ").next().unwrap_or(text);
    matches!(text, "{" | "[")
        || [
            "jsonencode(",
            "tolist([",
            "toset([",
            "tomap({",
            "tolist(",
            "toset(",
            "tomap(",
        ]
        .contains(&text)
}

fn scalar(text: &str) -> Printed {
    // A console-style value may name its type, as in `tolist(null) /* of string */`.
    let text = if text.starts_with('"') {
        text
    } else {
        split_once(text, " /* ").map_or(text, |(value, _)| value)
    };
    match text {
        _ if text.starts_with('"') => Value::String(unquote(text)),
        "(known after apply)" => Value::Unknown,
        "<sensitive>"
        | "(sensitive)"
        | "(sensitive value)"
        | "(write-only attribute)"
        | "(ephemeral value)" => Value::Sensitive,
        _ if text == "null" || text.starts_with("to") && text.ends_with("(null)") => Value::Null,
        "true" | "false" => Value::Bool(text == "true"),
        "[]" | "tolist([])" | "toset([])" => Value::List(Vec::new()),
        "{}" | "tomap({})" => Value::EmptyMap,
        _ if text.ends_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok() => {
            Value::Number(text.into())
        }
        _ => Value::Untyped(text.into()),
    }
}
