//! Text in the pieces that the templates mark up. They escape each piece.

use crate::render::report::Row;
use crate::text::{escaped_length, pattern, shorten};

/// A longer text is shown by its start, and opens on a click.
const FOLDED_FROM: usize = 400;

/// The start of a text that is too long to show at once.
pub(super) fn folded(text: &str) -> Option<String> {
    Some(shorten(text, FOLDED_FROM))
        .filter(|start| start != text)
        .map(String::from)
}

/// Each piece with whether it is a name or a command, which the sentences put in backticks.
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

/// Each piece with whether it changed.
pub(super) fn with_changes(row: &Row) -> Vec<(bool, &str)> {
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

/// Roughly the bytes that a sentence takes in the page, with its folded start and its links.
pub(super) fn weight(text: &str) -> usize {
    const MARKUP: usize = 200;
    let escaped = escaped_length(text) + 4 * text.matches('`').count();
    escaped + escaped.min(FOLDED_FROM) + MARKUP
}
