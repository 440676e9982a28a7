//! A file as overlapping stretches of whole lines, so that what spans lines is seen whole without the file in memory.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use anyhow::Result;

use crate::input::Blocks;
use crate::model::LineNumber;

const WINDOW_BYTES: usize = 4 << 20;

pub(super) struct Window<'a> {
    pub bytes: &'a [u8],
    /// The same, with a `?` for each byte that is not UTF-8.
    pub text: Cow<'a, str>,
    /// The part that is no other window's own.
    pub own: Range<usize>,
    /// The number of the first line in that part.
    pub first_line: LineNumber,
}

/// `margin` is about how many bytes a window holds on either side of its own.
/// `watch` is given each line once, in the blocks in which every command reads a log.
pub(super) fn each(
    file: &mut dyn Read,
    margin: usize,
    watch: &mut dyn FnMut(LineNumber, &[u8]) -> Result<()>,
    take: &mut dyn FnMut(&Window<'_>) -> Result<()>,
) -> Result<()> {
    let (mut bytes, mut start, mut first_line) = (Vec::new(), 0, 1);
    Blocks::default().read(file, &mut |first, block| {
        watch(first, block)?;
        bytes.extend_from_slice(block);
        let end = line_start(&bytes, bytes.len().saturating_sub(margin));
        if end >= start + WINDOW_BYTES {
            take(&Window {
                bytes: &bytes,
                text: as_text(&bytes),
                own: start..end,
                first_line,
            })?;
            first_line += count_lines(&bytes[start..end]);
            let kept = line_start(&bytes, end.saturating_sub(margin));
            bytes.drain(..kept);
            start = end - kept;
        }
        Ok(())
    })?;
    take(&Window {
        bytes: &bytes,
        text: as_text(&bytes),
        own: start..bytes.len(),
        first_line,
    })
}

impl Window<'_> {
    /// Each of its own lines without its ending, with its number and where it starts.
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
