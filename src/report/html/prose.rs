//! Splits text into plain and marked pieces for the HTML templates. The templates escape each piece
//! and add the tags, so no markup is ever built from log text.

use crate::model::text::{escaped_length, pattern, shorten};
use crate::report::json::RowJson;

/// A longer text is collapsed to its start, and expands on a click.
const FOLDED_FROM: usize = 400;

/// The start of a text that is too long to show at once.
pub(super) fn folded(text: &str) -> Option<String> {
    Some(shorten(text, FOLDED_FROM))
        .filter(|start| start != text)
        .map(String::from)
}

/// Splits a sentence into pieces, each with whether it is code: a name or a command that the
/// sentence puts in backticks.
pub(super) fn with_code(text: &str) -> Vec<(bool, &str)> {
    let quoted = pattern!(r"`(?:[^`\s]+|(?:tflogdiff|terraform) [^`\n]+)`").find_iter(text);
    pieces(text, quoted.map(|found| found.range()))
        .into_iter()
        .map(|(is_code, piece)| {
            (
                is_code,
                if is_code {
                    piece.trim_matches('`')
                } else {
                    piece
                },
            )
        })
        .collect()
}

/// Splits a row's text into pieces, each with whether it differs between the runs.
pub(super) fn with_changes(row: &RowJson) -> Vec<(bool, &str)> {
    pieces(&row.text, row.changed.iter().cloned())
}

fn pieces(text: &str, marked: impl Iterator<Item = std::ops::Range<usize>>) -> Vec<(bool, &str)> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for range in marked {
        pieces.extend(text.get(done..range.start).map(|text| (false, text)));
        done = range.end;
        pieces.extend(text.get(range).map(|text| (true, text)));
    }
    pieces.extend(text.get(done..).map(|text| (false, text)));
    pieces
}

/// Estimates how many bytes a sentence takes in the page, including its collapsed start and links.
pub(super) fn weight(text: &str) -> usize {
    const MARKUP: usize = 200;
    let escaped = escaped_length(text) + 4 * text.matches('`').count();
    escaped + escaped.min(FOLDED_FROM) + MARKUP
}
