//! Reads a nested value, as a plan or the list of outputs prints it, into two trees: the old value
//! and the new one, which together are its `Sides`.
//!
//! Brackets give the structure, so a log can be read even if it has lost its indentation.
//!
//! A line's sign is the `+`, `-` or `~` that starts it, and `Sign::Context` means that it has none.
//! A frame is a list, object or function call whose closing bracket has not come yet. A value's
//! slot is its place in the frame around it: a named member, a block or an element.

use super::frame::{FrameKind, OpenValue, Sides, Slot};
use super::heredoc::Heredoc;
use super::literals::{Sign, literal, split_arrow, split_assignment};
use crate::model::limits::{LimitExceeded, VALUE_DEPTH};
use crate::model::text::split_once;
use crate::model::tree::{ValueNode, ValueShape};
use crate::model::{LineNumber, Value};

/// Comment lines to skip inside a value. Each continues a comment on sensitivity.
const HARMLESS_COMMENTS: &[&str] = &[
    "after applying this change",
    "display in UI output after applying this change",
    "so its contents will not be displayed",
];

/// Reads one value, from its opening line to its closing bracket.
#[derive(Default)]
pub(super) struct ValueReader {
    /// The open frames, outermost first.
    frames: Vec<(ValueOpening, OpenValue)>,
    heredoc: Option<(ValueOpening, Heredoc)>,
    /// `Some(true)` after `# Warning: this attribute value will be marked as sensitive`, and
    /// `Some(false)` after `... will no longer be marked ...`. It applies to the next value.
    becomes_sensitive: Option<bool>,
    /// Whether the sensitivity warning ended in `The value is unchanged.`
    keeps_value: bool,
    /// The outermost value, once it is complete.
    whole: Sides,
}

/// What the first line of a value says about it.
struct ValueOpening {
    slot: Slot,
    sign: Sign,
    forces_replacement: bool,
    becomes_sensitive: Option<bool>,
    keeps_value: bool,
    /// The old value, if an arrow leads from it to this value: the `"x"` in `~ a = "x" -> {`.
    old_value: Option<Box<ValueNode>>,
}

impl ValueReader {
    pub(super) fn is_open(&self) -> bool {
        !self.frames.is_empty() || self.heredoc.is_some()
    }

    pub(super) fn is_in_heredoc(&self) -> bool {
        self.heredoc.is_some()
    }

    /// Takes the value that has been read. If it was cut off, its open brackets are closed first.
    pub(super) fn take(&mut self) -> Sides {
        self.heredoc = None;
        while let Some((opening, frame)) = self.frames.pop() {
            let sides = frame.close(opening.sign);
            self.add(opening, sides);
        }
        std::mem::take(&mut self.whole)
    }

    /// Starts on an outermost value. `text` is what follows an output's name, or the opening brace
    /// of a resource.
    pub(super) fn begin(
        &mut self,
        sign: Sign,
        text: &str,
        line: LineNumber,
    ) -> Result<(), LimitExceeded> {
        let (text, forces_replacement) = without_comment(text);
        let opening = self.opening(Slot::Element, sign, forces_replacement);
        self.value(opening, text, line)
    }

    /// Reads a line inside the value, and returns whether it was understood.
    pub(super) fn line(
        &mut self,
        sign: Sign,
        text: &str,
        line: LineNumber,
    ) -> Result<bool, LimitExceeded> {
        if let Some(comment) = text.strip_prefix("# ") {
            return Ok(self.comment(comment, line));
        }
        let (text, forces_replacement) = without_comment(text);
        let Some(kind) = self.frames.last().map(|(_, frame)| frame.kind) else {
            return Ok(false);
        };
        if text.is_empty() {
            return Ok(true);
        }

        // A closing line is only brackets, as in `])`, or goes on with an arrow, as in `] -> null`.
        let closers = text
            .bytes()
            .take_while(|byte| b"}])".contains(byte))
            .count();
        let after_closers = &text[closers..];
        if closers > 0 && (after_closers.is_empty() || after_closers.starts_with(" -> ")) {
            if let Some((mut opening, frame)) = self.frames.pop() {
                opening.forces_replacement |= forces_replacement;
                let sides = frame.close(opening.sign);
                self.close(opening, sides, after_closers, line)?;
            }
            return Ok(true);
        }

        let part = if kind == FrameKind::Object {
            member(text)
        } else {
            element(sign, text)
        };
        let Some((slot, value)) = part else {
            return Ok(false);
        };
        let opening = self.opening(slot, sign, forces_replacement);
        self.value(opening, value, line)?;
        Ok(true)
    }

    /// Reads a line inside a heredoc, or its closing `EOT`. `column` is where the text of the
    /// heredoc's opening line starts, after that line's sign.
    pub(super) fn heredoc_line(
        &mut self,
        text: &str,
        column: usize,
        line: LineNumber,
    ) -> Result<(), LimitExceeded> {
        // `take_line` adds the line to the heredoc, and returns `false` only for the closing line.
        let is_closing =
            |(_, heredoc): &mut (ValueOpening, Heredoc)| !heredoc.take_line(text, column);
        let Some((mut opening, heredoc)) = self.heredoc.take_if(is_closing) else {
            return Ok(());
        };
        let (closing, forces_replacement) = without_comment(text.trim());
        opening.forces_replacement |= forces_replacement;
        let is_whole_value = self.frames.is_empty();
        let sides = heredoc.end(text, opening.sign, is_whole_value);
        self.close(opening, sides, closing, line)
    }

    /// Describes a value that starts now. It uses up any sensitivity warning that came before the
    /// value.
    fn opening(&mut self, slot: Slot, sign: Sign, forces_replacement: bool) -> ValueOpening {
        ValueOpening {
            slot,
            sign,
            forces_replacement,
            becomes_sensitive: self.becomes_sensitive.take(),
            keeps_value: std::mem::take(&mut self.keeps_value),
            old_value: None,
        }
    }

    /// Reads a `# ...` line inside a value, and returns whether the comment is a known one.
    fn comment(&mut self, comment: &str, line: LineNumber) -> bool {
        let Some((_, frame)) = self.frames.last_mut() else {
            return false;
        };
        // Terraform hides what is unchanged: `(2 unchanged blocks hidden)`.
        if let Some((count, what)) = hidden_count(comment) {
            if what.starts_with("block") {
                frame.hides_blocks = true;
            } else {
                frame.add_hidden(count, line);
            }
        } else if comment.starts_with("At least one attribute in this block is") {
            frame.is_sensitive = true;
        } else if comment.starts_with("Warning: this ") && comment.contains("marked as sensitive") {
            self.becomes_sensitive = Some(!comment.contains("no longer"));
        } else {
            // Any other known comment is the second line of a comment on sensitivity.
            self.keeps_value |= comment.ends_with("The value is unchanged.");
            return HARMLESS_COMMENTS
                .iter()
                .any(|start| comment.starts_with(start));
        }
        true
    }

    /// Reads what follows `name = `.
    fn value(
        &mut self,
        mut opening: ValueOpening,
        text: &str,
        line: LineNumber,
    ) -> Result<(), LimitExceeded> {
        // A shortcut for speed: half of the lines of a first plan are
        // `+ name = (known after apply)`.
        if opening.sign == Sign::Added && text == "(known after apply)" {
            let unknown = ValueNode::new(ValueShape::Leaf(Value::Unknown), line);
            self.add(opening, Sides::of(unknown, Sign::Added));
            return Ok(());
        }
        let (old, text) = match split_arrow(text) {
            Some((old, new)) => (Some(literal(old, line)), new),
            None => (None, text),
        };

        // A bracket or a heredoc's `<<EOT` opens a value of several lines.
        let kind = FrameKind::opened_by(text);
        if kind.is_some() || text.starts_with("<<") {
            if self.frames.len() >= VALUE_DEPTH {
                return Err(LimitExceeded::Nesting(line));
            }
            // In `~ a = "x" -> {`, everything in the brackets is new.
            if old.is_some() {
                opening.sign = Sign::Added;
                opening.old_value = old.map(Box::new);
            }
            match kind {
                Some(kind) => self.frames.push((opening, OpenValue::new(kind, line))),
                None => self.heredoc = Some((opening, Heredoc::new(line, text))),
            }
            return Ok(());
        }

        // The value ends on this line.
        let mut new = literal(text, line);
        let sides = match (old, opening.sign) {
            // `- a = "x" -> null`
            (Some(old), Sign::Removed) => Sides::of(old, Sign::Removed),
            (Some(old), _) => Sides {
                old: Some(old),
                new: Some(new),
            },
            // `~ a = (sensitive value)`: both sides print the same, yet the value changes.
            (None, Sign::Changed) if new.is_sensitive => {
                let old = Some(new.clone());
                new.is_edited = true;
                Sides {
                    old,
                    new: Some(new),
                }
            }
            // A `~` with no arrow shows only the new value.
            (None, Sign::Changed) => Sides::of(new, Sign::Added),
            // A new block lists an empty `name` or `id` as `name = null`, with no sign.
            (None, Sign::Context)
                if is_null_member(&opening, &new) && !self.is_in_unchanged_part() =>
            {
                Sides::default()
            }
            (None, sign) => Sides::of(new, sign),
        };
        self.add(opening, sides);
        Ok(())
    }

    /// Whether the innermost open value has no sign, and so is printed only as context. The
    /// outermost value does not count.
    fn is_in_unchanged_part(&self) -> bool {
        match &self.frames[..] {
            [_outermost, .., (innermost, _)] => innermost.sign == Sign::Context,
            _ => false,
        }
    }

    /// Ends a value of several lines. Its last line may go on with an arrow, as in
    /// `] -> (known after apply)`, and `rest` then holds the arrow and what follows it.
    fn close(
        &mut self,
        mut opening: ValueOpening,
        mut sides: Sides,
        rest: &str,
        line: LineNumber,
    ) -> Result<(), LimitExceeded> {
        match split_once(rest, " -> ") {
            None => {}
            Some((_, "null")) if opening.sign == Sign::Removed => {}
            Some((_, "null")) => sides.new = Some(literal("null", line)),
            // What was just closed is the old value, and the new value starts after the arrow.
            Some((_, new)) => {
                opening.sign = Sign::Added;
                opening.old_value = sides.old.map(Box::new);
                return self.value(opening, new, line);
            }
        }
        self.add(opening, sides);
        Ok(())
    }

    /// Applies what `opening` says to a finished value, and puts the value in the frame around it.
    fn add(&mut self, opening: ValueOpening, mut sides: Sides) {
        if let Some(old_value) = opening.old_value {
            sides.old = Some(*old_value);
        }
        if opening.forces_replacement {
            for node in sides.nodes() {
                node.forces_replacement = true;
            }
        }
        if let (Some(is_sensitive), Some(old), Some(new)) =
            (opening.becomes_sensitive, &mut sides.old, &mut sides.new)
        {
            old.is_sensitive = !is_sensitive;
            new.is_sensitive = is_sensitive;
            // `is_edited` means that the value changes although both sides may print the same.
            new.is_edited &= !opening.keeps_value;
        }
        match self.frames.last_mut() {
            Some((_, frame)) => frame.add(opening.slot, opening.sign, sides),
            None => self.whole = sides,
        }
    }
}

fn is_null_member(opening: &ValueOpening, node: &ValueNode) -> bool {
    matches!(opening.slot, Slot::Member(_)) && node.is_null()
}

/// Strips a trailing comma and comment. Also returns whether the comment says that the change
/// forces a replacement.
fn without_comment(text: &str) -> (&str, bool) {
    let mut text = text.trim_end_matches(',');
    let mut forces_replacement = false;
    // A quick filter: each of the comments below ends in `t` or `s`.
    if text.ends_with(['t', 's']) {
        for comment in [
            " # forces replacement",
            " # whitespace changes force replacement",
        ] {
            if let Some(rest) = text.strip_suffix(comment) {
                text = rest;
                forces_replacement = true;
            }
        }
        text = text
            .trim_end_matches(" # whitespace changes")
            .trim_end_matches(',');
    }
    (text, forces_replacement)
}

/// The number and the noun in `(3 unchanged elements hidden)`.
fn hidden_count(comment: &str) -> Option<(u32, &str)> {
    let inside = comment.strip_prefix('(')?.strip_suffix(" hidden)")?;
    let (count, what) = split_once(inside, " unchanged ")?;
    Some((count.parse().ok()?, what))
}

/// A line inside an object: `name = value`, `name {` or `name (known after apply)`.
fn member(text: &str) -> Option<(Slot, &str)> {
    if let Some((name, value)) = split_assignment(text) {
        return Some((Slot::Member(name.as_ref().into()), value));
    }
    let (name, rest) = text.split_once(' ')?;
    if !name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
    {
        return None;
    }
    match rest {
        "(known after apply)" => Some((Slot::Member(name.into()), rest)),
        "{" | "{}" => Some((Slot::Block(name.into()), rest)),
        // A block in a map of blocks: `name "key" {`.
        keyed if keyed.starts_with('"') => {
            let (key, value) = keyed
                .rsplit_once(' ')
                .filter(|(_, value)| matches!(*value, "{" | "{}"))?;
            Some((Slot::Member(format!("{name} {key}").into()), value))
        }
        _ => None,
    }
}

/// A line inside a list. `None` if the line has no sign and is not a value, which means that it is
/// other output interleaved with the plan.
fn element(sign: Sign, text: &str) -> Option<(Slot, &str)> {
    // `literal` gives `Untyped` for text that it does not recognise. Its line number is not used
    // here.
    let is_value = sign != Sign::Context
        || text.starts_with("<<")
        || FrameKind::opened_by(text).is_some()
        || !matches!(literal(text, 0).shape, ValueShape::Leaf(Value::Untyped(_)));
    is_value.then_some((Slot::Element, text))
}
