//! Joins the pieces of lines that GitLab split or a terminal hard-wrapped, so that later stages see
//! whole lines.
//!
//! GitLab marks a continuation with `+` after its timestamp and stream id, as in `00O+`. Hard
//! wrapping has no mark, and is inferred from many lines having the same, maximum length.
//!
//! A log is read in blocks of many lines, and each `lines` argument here is one block. The pieces
//! of a line can be in different blocks.

use std::collections::BTreeSet;

use super::{Damage, FindStart, RawLine};
use crate::model::limits::{LINE_BYTES, LimitExceeded};
use crate::model::text::pattern;

const TERMINAL_WIDTHS: std::ops::RangeInclusive<usize> = 60..=300;

/// A log counts as hard-wrapped if at least this many lines of its first block look wrapped, and if
/// they make up at least one in every `MAX_LINES_PER_WRAPPED` lines of that block. Fewer could have
/// the same length by chance.
const MIN_WRAPPED_LINES: usize = 5;
const MAX_LINES_PER_WRAPPED: usize = 25;

/// The length of the time that starts GitLab's prefix, with the space after it.
const GITLAB_TIME_LEN: usize = "2024-05-01T10:00:00.123456Z ".len();
/// Where the stream id is in GitLab's prefix.
const GITLAB_STREAM: std::ops::Range<usize> = GITLAB_TIME_LEN..GITLAB_TIME_LEN + "00O".len();

#[derive(Default)]
pub(super) struct Rejoiner {
    /// The log may have split lines: it has GitLab's prefixes or is hard-wrapped. Only then is each
    /// line kept in `held` until the next line shows whether it is whole.
    has_split_lines: bool,
    wrap_width: Option<usize>,
    /// The previous line was exactly `wrap_width` characters long.
    last_was_full: bool,
    held: Option<RawLine<'static>>,
}

impl Rejoiner {
    /// Sets `continues` on each line that is the rest of the one before it.
    pub(super) fn mark(
        &mut self,
        lines: &mut [RawLine<'_>],
        find_start: FindStart,
        damage: &mut BTreeSet<Damage>,
    ) {
        for line in lines.iter_mut() {
            if let Some(prefix) = gitlab_prefix(line) {
                self.has_split_lines = true;
                // `join_continuations` has joined the pieces within this block, so a piece that
                // is left continues a line from an earlier block.
                if prefix.ends_with('+') {
                    line.prefix_len = Some(prefix.len());
                    line.continues = true;
                }
            }
        }

        // The first block decides whether the log is hard-wrapped.
        if lines.first().is_some_and(|line| line.number == 1) {
            self.wrap_width = wrap_width(lines, find_start);
        }
        let Some(width) = self.wrap_width else { return };
        self.has_split_lines = true;
        damage.insert(Damage::HardWrapped);
        for line in lines {
            // If the text starts like one of Terraform's own lines, it is a new line, even after a
            // line of the full width.
            line.continues = self.last_was_full && find_start(&line.text) != Some(0);
            self.last_was_full = line.text.chars().count() == width;
        }
    }

    /// Takes the next line, and calls `take` with each line that is now known to be whole.
    pub(super) fn push(
        &mut self,
        line: RawLine<'_>,
        take: &mut impl FnMut(&RawLine<'_>) -> Result<(), LimitExceeded>,
    ) -> Result<(), LimitExceeded> {
        if !self.has_split_lines {
            return take(&line);
        }
        if line.continues
            && let Some(held) = &mut self.held
        {
            held.text
                .to_mut()
                .push_str(line.text.get(line.prefix_len.unwrap_or(0)..).unwrap_or(""));
            return if held.text.len() > LINE_BYTES {
                Err(LimitExceeded::Line(held.number))
            } else {
                Ok(())
            };
        }
        self.flush(take)?;
        self.held = Some(RawLine {
            text: line.text.into_owned().into(),
            ..line
        });
        Ok(())
    }

    pub(super) fn flush(
        &mut self,
        take: &mut impl FnMut(&RawLine<'_>) -> Result<(), LimitExceeded>,
    ) -> Result<(), LimitExceeded> {
        self.held.take().map_or(Ok(()), |line| take(&line))
    }
}

/// The width at which the log was hard-wrapped, if it was. Many lines must look wrapped. A line
/// looks wrapped if it is as long as the longest line, and `find_start` recognises Terraform's text
/// in it but not in the next line.
fn wrap_width(lines: &[RawLine<'_>], find_start: FindStart) -> Option<usize> {
    let width = lines
        .iter()
        .map(|line| line.text.chars().count())
        .max()
        .filter(|width| TERMINAL_WIDTHS.contains(width))?;
    let is_wrapped = |pair: &&[RawLine<'_>]| {
        pair[0].text.chars().count() == width
            && find_start(&pair[0].text).is_some()
            && find_start(&pair[1].text).is_none()
    };
    let wrapped = lines.windows(2).filter(is_wrapped).count();
    (wrapped >= MIN_WRAPPED_LINES && wrapped * MAX_LINES_PER_WRAPPED >= lines.len())
        .then_some(width)
}

/// Joins GitLab's continuation lines within a block. This must run before colour is removed,
/// because GitLab can split a line in the middle of a colour code.
pub(super) fn join_continuations(lines: &mut Vec<RawLine<'_>>) {
    if !lines
        .iter()
        .any(|line| gitlab_prefix(line).is_some_and(|prefix| prefix.ends_with('+')))
    {
        return;
    }
    // GitLab splits each output stream separately, so lines of another stream can come between the
    // pieces.
    let mut last_of_stream = foldhash::HashMap::<String, usize>::default();
    for line in std::mem::take(lines) {
        let prefix = gitlab_prefix(&line).unwrap_or("");
        let stream = prefix.get(GITLAB_STREAM).unwrap_or("");
        if prefix.ends_with('+')
            && let Some(index) = last_of_stream.get(stream)
        {
            lines[*index]
                .text
                .to_mut()
                .push_str(&line.text[prefix.len()..]);
        } else {
            last_of_stream.insert(stream.to_owned(), lines.len());
            lines.push(line);
        }
    }
}

/// GitLab's prefix at the start of a line, such as `2024-05-01T10:00:00.123456Z 00O+`.
fn gitlab_prefix<'a>(line: &'a RawLine<'_>) -> Option<&'a str> {
    let text = &*line.text;
    // A quick test that spares most lines the regex.
    let end_of_time = GITLAB_TIME_LEN - "Z ".len()..GITLAB_TIME_LEN;
    if line.is_bare || text.as_bytes().get(end_of_time) != Some(b"Z ") {
        return None;
    }
    let prefix = pattern!(r"^[-0-9]{10}T[0-9:.]{15}Z [0-9a-f]{2}[OE][ +]").find(text)?;
    Some(prefix.as_str())
}
