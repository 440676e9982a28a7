//! Unpacks and decodes a log, and writes its copy with the same compression and encoding.
//!
//! The copy is the scrubbed log, which is meant to be safe to share. Scrubbing cannot find secrets
//! in bytes that are still compressed or wrongly decoded. A copy of such bytes would look clean
//! while it still held secrets. A format that cannot be opened here is therefore refused, with an
//! error that says what it is.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use anyhow::{Context, Result, bail};
use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use zip::write::SimpleFileOptions;

use crate::model::limits::{ARCHIVE_DEPTH, LimitExceeded};
use crate::model::text::{pattern, printable};
use crate::parse::input::{self, GZIP, ZIP, ZSTD, ZipMember, ZipReader, ZstdFrames};

/// How much of a file's start is inspected: enough to find tar's magic bytes, and to see whether
/// the file is text.
const START_BYTES: u64 = 8 << 10;
const TAR_MAGIC_AT: usize = 257;

/// A larger member of a zip is written as ZIP64. This is half of the 4 GiB that a plain zip allows,
/// since the copy can be longer than the original.
const MAX_PLAIN_ZIP_LEN: u64 = 1 << 31;

/// A file is taken not to be UTF-8 text if more than this percentage of its first bytes are zero.
/// In UTF-16, half of the bytes of ASCII text are zero.
const MAX_ZERO_PERCENT: usize = 25;

/// The start of a gzip stream, at the start of a line.
const GZIP_AFTER_LINE_BREAK: &[u8] = b"\n\x1f\x8b\x08";

/// A callback that reads one unpacked file, and writes its copy as UTF-8.
pub(super) type FileCallback<'a> = dyn FnMut(&mut dyn Read, &mut dyn Write) -> Result<()> + 'a;

/// Makes the copy of each file in a log. Unlike a `FileCallback`, it also renames the files of a
/// zip.
pub(super) trait FileEditor {
    /// The new name of a file in a zip.
    fn rename(&mut self, name: &str) -> String;

    /// Reads one unpacked file, and writes its copy as UTF-8.
    fn edit(&mut self, file: &mut dyn Read, copy: &mut dyn Write) -> Result<()>;
}

/// Calls `take` with each unpacked file in `log`, and discards what `take` writes.
pub(super) fn read(log: impl Read + Seek, take: &mut FileCallback<'_>) -> Result<()> {
    let mut log = BufReader::new(log);
    if !log.fill_buf()?.starts_with(ZIP) {
        return repack(&mut log, &mut io::sink(), take, 0);
    }
    // The zip is the first layer, so its members are at depth 1.
    each_member(log, |_, file| repack(file, &mut io::sink(), take, 1))
}

/// Passes each unpacked file in `log` through `editor`, and packs the results into `copy`.
pub(super) fn copy(
    log: impl Read + Seek,
    mut copy: impl Write + Seek,
    editor: &mut dyn FileEditor,
) -> Result<()> {
    let mut log = BufReader::new(log);
    if !log.fill_buf()?.starts_with(ZIP) {
        return repack(
            &mut log,
            &mut copy,
            &mut |file, copy| editor.edit(file, copy),
            0,
        );
    }
    let mut copy = zip::ZipWriter::new(BufWriter::new(copy));
    each_member(log, |member, file| {
        let options =
            SimpleFileOptions::default().large_file(member.unpacked_len > MAX_PLAIN_ZIP_LEN);
        copy.start_file(editor.rename(&member.name), options)?;
        repack(
            file,
            &mut copy,
            &mut |file, copy| editor.edit(file, copy),
            1,
        )
    })?;
    Ok(copy.finish()?.flush()?)
}

fn each_member(
    zip: impl Read + Seek,
    mut take: impl FnMut(&ZipMember, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut zip = ZipReader::new(zip).context("the zip is cut off or damaged")?;
    let members = zip.members()?;
    input::refuse_saved_plan(&members)?;
    for member in &members {
        take(member, &mut zip.open(member)?)
            .with_context(|| format!("at {}", printable(&member.name)))?;
    }
    Ok(())
}

/// Unpacks `source`, passes it through `edit`, and writes the result to `copy` with the same layers
/// of compression. `depth` is the number of layers that have been opened so far.
fn repack(
    source: &mut dyn Read,
    copy: &mut dyn Write,
    edit: &mut FileCallback<'_>,
    depth: usize,
) -> Result<()> {
    if depth > ARCHIVE_DEPTH {
        bail!(LimitExceeded::Archives);
    }
    let mut start = Vec::new();
    source.take(START_BYTES).read_to_end(&mut start)?;
    let mut whole = start.as_slice().chain(source);
    if start.starts_with(GZIP) {
        let mut packed = GzEncoder::new(copy, flate2::Compression::default());
        let mut unpacked = Unpacked(MultiGzDecoder::new(whole));
        repack(&mut unpacked, &mut packed, edit, depth + 1)?;
        return Ok(packed.finish().map(drop)?);
    }
    if start.starts_with(ZSTD) {
        let mut unpacked = Unpacked(ZstdFrames::new(whole));
        return repack(&mut unpacked, &mut ZstdWriter(copy), edit, depth + 1);
    }
    refuse_other_archives(&start)?;

    let (encoding, bom_len) = Encoding::for_bom(&start).unwrap_or((UTF_8, 0));
    copy.write_all(&start[..bom_len])?;
    // A byte order mark can only indicate UTF-8 or UTF-16, so any other encoding here is UTF-16.
    // `edit` decodes the file and writes UTF-8, which is converted back.
    if encoding != UTF_8 {
        let to_bytes = if encoding == UTF_16LE {
            u16::to_le_bytes
        } else {
            u16::to_be_bytes
        };
        return edit(
            &mut whole,
            &mut Utf16Writer {
                out: copy,
                to_bytes,
            },
        );
    }
    let zeros = start.iter().filter(|byte| **byte == 0).count();
    if zeros * 100 > start.len() * MAX_ZERO_PERCENT {
        bail!("it is not text, or it is UTF-16 with no byte order mark; save it as UTF-8");
    }
    edit(&mut whole, copy)
}

fn refuse_other_archives(start: &[u8]) -> Result<()> {
    input::refuse_unknown_compression(start)?;
    if start.starts_with(ZIP) {
        bail!("it is a zip inside another archive; unpack it, and scrub the logs in it");
    }
    let tar_magic = start.get(TAR_MAGIC_AT..).unwrap_or_default();
    if tar_magic.starts_with(b"ustar\0") || tar_magic.starts_with(b"ustar  \0") {
        bail!("it is a tar archive; unpack it, and scrub the logs in it");
    }
    Ok(())
}

/// Fails if a block of lines has text in another encoding, or gzip data. A file is decoded
/// according to its first bytes, but `>>` in PowerShell 5 can append UTF-16, and `cat` can append a
/// compressed log. `block` is a part of the file after that decoding, so it is meant to be UTF-8
/// even if the file is UTF-16. `text` is `block` as a string.
pub(super) fn refuse_mixed_encodings(block: &[u8], text: &str) -> Result<()> {
    // UTF-16 appended to a UTF-8 file: ASCII in UTF-16 has a zero for every second byte. Twelve
    // such characters in a row are taken to be text, and not chance.
    let has_appended_utf16 =
        memchr::memchr(0, block).is_some() && pattern!(r"(?:[ -~]\x00){12}").is_match(text);
    // UTF-8 appended to a UTF-16 file: ASCII that was wrongly decoded as UTF-16 gives one
    // character, usually a Chinese one, for each two letters. The low byte of that character is
    // always printable ASCII, which in real Chinese holds for only a third of the characters. The
    // pattern below finds 16 such characters in a row. More than 8 of them must be distinct, so
    // that a separator line made of one repeated symbol is not taken for misread text.
    let is_misread = |found: regex::Match<'_>| {
        let characters = || found.as_str().chars();
        characters().all(|c| matches!(c as u32 & 0xff, 0x20..=0x7e))
            && characters().collect::<BTreeSet<_>>().len() > 8
    };
    // The ranges hold characters that two bytes of printable ASCII give. They leave out U+2080 to
    // U+281F, where the arrows and box-drawing characters are.
    let has_appended_utf8 = !block.is_ascii()
        && pattern!(r"[\u{2820}-\u{7e7e}\u{2020}-\u{207e}]{16}")
            .find_iter(text)
            .any(is_misread);
    if has_appended_utf16 || has_appended_utf8 {
        bail!("a part of it is UTF-16 and a part is not; save all of it as UTF-8");
    }
    if memchr::memmem::find(block, GZIP_AFTER_LINE_BREAK).is_some() {
        bail!("a part of it is compressed with gzip; unpack that part, or remove it");
    }
    Ok(())
}

/// Wraps a decompressor, and replaces its errors with one that tells the user what to do.
struct Unpacked<R>(R);

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|_| {
            io::Error::other(
                "the archive is cut off or damaged; unpack what it holds, and scrub that",
            )
        })
    }
}

/// Converts UTF-8 to UTF-16. Each write must be whole characters.
struct Utf16Writer<'a> {
    out: &'a mut dyn Write,
    to_bytes: fn(u16) -> [u8; 2],
}

impl Write for Utf16Writer<'_> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let encoded: Vec<_> = String::from_utf8_lossy(text)
            .encode_utf16()
            .flat_map(self.to_bytes)
            .collect();
        self.out.write_all(&encoded)?;
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Compresses each write as a separate zstd frame, since the encoder cannot be fed piece by piece.
struct ZstdWriter<'a>(&'a mut dyn Write);

impl Write for ZstdWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(&ruzstd::encoding::compress_to_vec(
            bytes,
            ruzstd::encoding::CompressionLevel::Fastest,
        ))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
