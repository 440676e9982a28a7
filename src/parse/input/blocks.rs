//! Splits a byte stream into blocks of whole lines, each with the number of its first line.
//!
//! This lets a log of any size be read without holding all of it in memory.

use std::io::Read;

use anyhow::Result;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::model::LineNumber;
use crate::model::limits::{LINE_BYTES, LimitExceeded};

/// Small enough to stay in the processor's cache, and large enough to show which prefix a CI system
/// puts on each line.
const BLOCK_BYTES: usize = 128 << 10;

#[derive(Default)]
pub(crate) struct Blocks {
    /// The count runs on from one file of an archive to the next.
    lines_read: LineNumber,
    buffer: Vec<u8>,
}

impl Blocks {
    /// Calls `take` with each block of `file`. UTF-16 is converted to UTF-8; other bytes are passed
    /// on unchanged, except that a byte order mark is removed.
    pub(crate) fn read(
        &mut self,
        file: &mut dyn Read,
        take: &mut dyn FnMut(LineNumber, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut file = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(file);
        let mut filled = 0;
        loop {
            // The last round left `held` bytes, the start of an unfinished line. Always read
            // `BLOCK_BYTES` more, so that the blocks do not depend on how a pipe chunks the data.
            // This matters because a later stage works out a CI system's line prefix block by
            // block.
            let held = filled;
            let wanted = held + BLOCK_BYTES;
            if self.buffer.len() < wanted {
                self.buffer.resize(wanted, 0);
            }
            filled += fill(&mut file, &mut self.buffer[held..wanted])?;
            let at_end = filled < wanted;

            let fresh = &self.buffer[held..filled];
            let first_line_len = held + memchr::memchr(b'\n', fresh).unwrap_or(fresh.len());
            if first_line_len > LINE_BYTES {
                return Err(LimitExceeded::Line(self.lines_read + 1).into());
            }
            // The block ends after its last complete line. `end` is 0 if no line is complete yet.
            let end = if at_end {
                filled
            } else {
                memchr::memrchr(b'\n', fresh).map_or(0, |at| held + at + 1)
            };
            if end > 0 {
                self.deliver(end, take)?;
                self.buffer.copy_within(end..filled, 0);
                filled -= end;
            }
            if at_end {
                return Ok(());
            }
        }
    }

    /// Counts the lines in the first `end` bytes of the buffer, and passes those bytes to `take`.
    fn deliver(
        &mut self,
        end: usize,
        take: &mut dyn FnMut(LineNumber, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let block = &self.buffer[..end];
        let unterminated_lines = usize::from(!block.ends_with(b"\n"));
        let lines = memchr::memchr_iter(b'\n', block).count() + unterminated_lines;
        let first = self.lines_read + 1;
        // Leave room for the next line's number, and for `LineNumber::MAX`, which later stages use
        // to mean "no end".
        let total = LineNumber::try_from(self.lines_read as usize + lines)
            .ok()
            .filter(|&total| total < LineNumber::MAX - 1);
        self.lines_read = total.ok_or(LimitExceeded::Lines)?;
        take(first, block)
    }
}

/// Reads until `buffer` is full or the file ends.
fn fill(file: &mut impl Read, buffer: &mut [u8]) -> std::io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match file.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(read) => filled += read,
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
