//! Remembers the white space that was taken off the ends of recent lines.
//!
//! Every reader wants its lines without padding or CR. In a heredoc, though, that white space is
//! part of the value, and only the plan's reader knows whether a line is in a heredoc. A multi-line
//! record can delay other lines on their way to that reader, so the ends of several lines are kept.

use std::collections::VecDeque;

use crate::model::{LineNumber, Raw};

#[derive(Default)]
pub(crate) struct LineEnds(VecDeque<(LineNumber, Raw)>);

impl LineEnds {
    pub(crate) fn add(&mut self, line: LineNumber, padding: &str, carriage_returns: u8) {
        if !padding.is_empty() || carriage_returns > 0 {
            let mut end = Raw::from(padding);
            for _ in 0..carriage_returns {
                end.push('\r');
            }
            self.0.push_back((line, end));
        }
    }

    /// Returns the white space that was taken off `line`, if any. Forgets that line and all earlier
    /// ones.
    pub(super) fn take(&mut self, line: LineNumber) -> Option<Raw> {
        while self.0.front()?.0 < line {
            self.0.pop_front();
        }
        if self.0.front()?.0 > line {
            return None;
        }
        self.0.pop_front().map(|(_, end)| end)
    }
}
