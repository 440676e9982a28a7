//! Reads a file as overlapping windows of whole lines.
//!
//! A secret such as a private key can span lines, and a log can be too large to hold in memory.
//! With the overlap, text that crosses the edge of one window's own part is still seen whole.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use anyhow::Result;

use crate::model::LineNumber;
use crate::parse::input::Blocks;

const WINDOW_BYTES: usize = 4 << 20;

pub(super) struct Window<'a> {
    pub bytes: &'a [u8],
    /// `bytes` as text, with a `?` for each byte that is not UTF-8, so that offsets are the same.
    pub text: Cow<'a, str>,
    /// The range that this window is responsible for. The rest overlaps with its neighbours.
    pub own: Range<usize>,
    /// The number of the first line in that part.
    pub first_line: LineNumber,
}

/// Calls `take` with each window of the file. `margin` is roughly how many bytes of overlap a
/// window has on each side. `watch` sees each line once, in the same blocks in which the other
/// commands read a log.
pub(super) fn each(
    file: &mut dyn Read,
    margin: usize,
    watch: &mut dyn FnMut(LineNumber, &[u8]) -> Result<()>,
    take: &mut dyn FnMut(&Window<'_>) -> Result<()>,
) -> Result<()> {
    let mut bytes = Vec::new();
    let mut start = 0;
    let mut first_line = 1;
    Blocks::default().read(file, &mut |first, block| {
        watch(first, block)?;
        bytes.extend_from_slice(block);
        let end = line_start(&bytes, bytes.len().saturating_sub(margin));
        if end >= start + WINDOW_BYTES {
            take(&Window::new(&bytes, start..end, first_line))?;
            first_line += count_lines(&bytes[start..end]);
            let kept = line_start(&bytes, end.saturating_sub(margin));
            bytes.drain(..kept);
            start = end - kept;
        }
        Ok(())
    })?;
    take(&Window::new(&bytes, start..bytes.len(), first_line))
}

impl<'a> Window<'a> {
    pub(super) fn new(bytes: &'a [u8], own: Range<usize>, first_line: LineNumber) -> Self {
        Window {
            bytes,
            text: as_text(bytes),
            own,
            first_line,
        }
    }

    /// The non-empty lines in `own`: each one's number, its offset, and its text without the line
    /// ending.
    pub(super) fn lines(&self) -> impl Iterator<Item = (LineNumber, usize, &str)> {
        let ends = memchr::memchr_iter(b'\n', &self.bytes[self.own.clone()])
            .map(|end| self.own.start + end);
        let mut next = self.own.start;
        (self.first_line..)
            .zip(ends.chain([self.own.end]))
            .filter_map(move |(number, end)| {
                let start = std::mem::replace(&mut next, end + 1);
                (start < end).then(|| (number, start, self.text[start..end].trim_end_matches('\r')))
            })
    }
}

pub(super) fn count_lines(bytes: &[u8]) -> LineNumber {
    memchr::memchr_iter(b'\n', bytes).count() as LineNumber
}

fn line_start(bytes: &[u8], at: usize) -> usize {
    memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |end| end + 1)
}

fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    let filled = || {
        bytes
            .utf8_chunks()
            .map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len()))
            .collect::<String>()
            .into()
    };
    encoding_rs::UTF_8
        .decode_without_bom_handling_and_without_replacement(bytes)
        .unwrap_or_else(filled)
}
