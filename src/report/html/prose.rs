//! Splits text into plain and marked pieces for the HTML templates. The templates escape each piece
//! and add the tags, so no markup is ever built from log text.

use std::ops::Range;

use super::budget::escaped_length;
use crate::model::text::{pattern, shorten};
use crate::report::json::RowJson;

/// A text longer than this is collapsed to its start, and expands on a click.
const MAX_OPEN_LEN: usize = 400;

pub(super) struct TextPiece<'a> {
    pub text: &'a str,
    pub is_marked: bool,
}

/// The start of a text that is too long to show at once. `None` if the text is short enough.
pub(super) fn folded(text: &str) -> Option<String> {
    let start = shorten(text, MAX_OPEN_LEN);
    (start != text).then(|| start.into_owned())
}

/// Splits a sentence, and marks the pieces that are code: a name or a command that the sentence
/// puts in backticks. The backticks are dropped.
pub(super) fn with_code(text: &str) -> Vec<TextPiece<'_>> {
    let quoted = pattern!(r"`[^`\s](?:[^`\n]*[^`\s])?`").find_iter(text);
    let mut pieces = pieces(text, quoted.map(|found| found.range()));
    for piece in &mut pieces {
        if piece.is_marked {
            piece.text = piece.text.trim_matches('`');
        }
    }
    pieces
}

/// Splits the text of a row of a log excerpt, and marks the pieces that differ between the two
/// logs.
pub(super) fn with_changes(row: &RowJson) -> Vec<TextPiece<'_>> {
    pieces(&row.text, row.changed.iter().cloned())
}

/// Splits `text` at the ends of the `marked` ranges, which must be in order.
fn pieces(text: &str, marked: impl Iterator<Item = Range<usize>>) -> Vec<TextPiece<'_>> {
    let mut pieces = Vec::new();
    let mut add = |range: Range<usize>, is_marked| {
        if let Some(text) = text.get(range) {
            pieces.push(TextPiece { text, is_marked });
        }
    };
    let mut done = 0;
    for range in marked {
        add(done..range.start, false);
        done = range.end;
        add(range, true);
    }
    add(done..text.len(), false);
    pieces
}

/// Estimates how many bytes a sentence takes in the page, including its collapsed start and links.
pub(super) fn estimated_bytes(text: &str) -> usize {
    /// The tags and links around a sentence.
    const MARKUP: usize = 200;
    /// A rough allowance for the `<code>` or `</code>` that a backtick may become.
    const EXTRA_BYTES_PER_BACKTICK: usize = 4;
    let whole = escaped_length(text) + EXTRA_BYTES_PER_BACKTICK * text.matches('`').count();
    let collapsed_start = whole.min(MAX_OPEN_LEN);
    whole + collapsed_start + MARKUP
}
