//! Reads a file as overlapping windows of whole lines.
//!
//! A secret such as a private key can span lines, and a log can be too large to hold in memory. So
//! each window has a `range` of lines of its own, and also holds some lines before and after that
//! range. With this overlap, text that crosses the edge of the range is still seen whole.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use anyhow::Result;

use crate::model::LineNumber;
use crate::parse::input::Blocks;

/// The least size of a window's `range`, except in the last window of a file.
const WINDOW_BYTES: usize = 4 << 20;

pub(super) struct Window<'a> {
    pub bytes: &'a [u8],
    /// `bytes` as text, with a `?` for each byte that is not UTF-8, so that offsets are the same.
    pub text: Cow<'a, str>,
    /// The range that this window is responsible for. The rest overlaps with its neighbours.
    pub range: Range<usize>,
    /// The number of the first line in `range`.
    pub first_line: LineNumber,
}

pub(super) struct WindowLine<'a> {
    pub number: LineNumber,
    /// Its offset in the window.
    pub start: usize,
    /// Without the line ending.
    pub text: &'a str,
}

/// Calls `take` with each window of the file. `margin` is roughly how many bytes of overlap a
/// window has on each side. `take_block` sees each line once, in the same blocks in which
/// tflogdiff's other subcommands read a log.
pub(super) fn each(
    file: &mut dyn Read,
    margin: usize,
    take_block: &mut dyn FnMut(LineNumber, &[u8]) -> Result<()>,
    take: &mut dyn FnMut(&Window<'_>) -> Result<()>,
) -> Result<()> {
    let mut bytes = Vec::new();
    // Where the next window's `range` starts in `bytes`. What comes before is overlap.
    let mut start = 0;
    let mut first_line = 1;
    Blocks::default().read(file, &mut |first, block| {
        take_block(first, block)?;
        bytes.extend_from_slice(block);
        // Hold back the last `margin` bytes, as the overlap after the range.
        let end = line_start(&bytes, bytes.len().saturating_sub(margin));
        if end >= start + WINDOW_BYTES {
            take(&Window::new(&bytes, start..end, first_line))?;
            first_line += count_lines(&bytes[start..end]);
            let overlap_start = line_start(&bytes, end.saturating_sub(margin));
            bytes.drain(..overlap_start);
            start = end - overlap_start;
        }
        Ok(())
    })?;
    take(&Window::new(&bytes, start..bytes.len(), first_line))
}

impl<'a> Window<'a> {
    pub(super) fn new(bytes: &'a [u8], range: Range<usize>, first_line: LineNumber) -> Self {
        Window {
            bytes,
            text: as_text(bytes),
            range,
            first_line,
        }
    }

    /// The lines in `range` that are not empty.
    pub(super) fn lines(&self) -> impl Iterator<Item = WindowLine<'_>> {
        let ends = memchr::memchr_iter(b'\n', &self.bytes[self.range.clone()])
            .map(|end| self.range.start + end);
        let mut next = self.range.start;
        (self.first_line..)
            .zip(ends.chain([self.range.end]))
            .filter_map(move |(number, end)| {
                let start = std::mem::replace(&mut next, end + 1);
                (start < end).then(|| WindowLine {
                    number,
                    start,
                    text: self.text[start..end].trim_end_matches('\r'),
                })
            })
    }
}

pub(super) fn count_lines(bytes: &[u8]) -> LineNumber {
    memchr::memchr_iter(b'\n', bytes).count() as LineNumber
}

/// The start of the line that holds the offset `at`.
fn line_start(bytes: &[u8], at: usize) -> usize {
    memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1)
}

fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    let with_question_marks = || {
        bytes
            .utf8_chunks()
            .map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len()))
            .collect::<String>()
            .into()
    };
    encoding_rs::UTF_8
        .decode_without_bom_handling_and_without_replacement(bytes)
        .unwrap_or_else(with_question_marks)
}
