//! Unpacks gzip, zstd and zip input into the plain files that it holds.
//!
//! A format is recognised by its first bytes and not by a file name, so a pipe works like a file.
//! If an archive is cut short, the readable part is kept and the damage is reported.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::path::PathBuf;

use anyhow::{Result, bail};
use flate2::read::{DeflateDecoder, MultiGzDecoder};
use ruzstd::decoding::StreamingDecoder;

use super::Damage;
use crate::model::limits::{ARCHIVE_DEPTH, LimitExceeded, ZIP_BYTES};
use crate::model::text::pattern;

pub(crate) const GZIP: &[u8] = b"\x1f\x8b";
pub(crate) const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";
pub(crate) const ZIP: &[u8] = b"PK\x03\x04";

/// The magic bytes of unsupported compression formats, each with the tool that unpacks it.
const UNSUPPORTED: [(&[u8], &str); 7] = [
    (b"\xfd7zX", "xz"),
    (b"BZh", "bzip2"),
    (b"\x04\x22\x4d\x18", "lz4"),
    (b"\x5d\0\0", "lzma"),
    (b"\x1f\x9d", "compress"),
    (b"7z\xbc\xaf", "7z"),
    (b"Rar!", "rar"),
];

/// The length of a zip's local file header, without the name and the extra field that follow it.
const LOCAL_HEADER_LEN: usize = 30;

type TakeFile<'a> = dyn FnMut(&mut dyn Read) -> Result<()> + 'a;

/// Calls `take` with each plain file in `source`, or with `source` itself if it is no archive.
/// Returns what a report must warn about: that the archive was cut short, or that it held several
/// files.
pub(crate) fn each_file(
    source: &mut dyn Read,
    take: &mut TakeFile<'_>,
) -> Result<BTreeSet<Damage>> {
    let mut unpacker = Unpacker {
        take,
        damage: BTreeSet::new(),
    };
    unpacker.unpack(source, 0)?;
    Ok(unpacker.damage)
}

struct Unpacker<'a, 'b> {
    take: &'a mut TakeFile<'b>,
    damage: BTreeSet<Damage>,
}

impl Unpacker<'_, '_> {
    fn unpack(&mut self, source: &mut dyn Read, depth: usize) -> Result<()> {
        if depth > ARCHIVE_DEPTH {
            bail!(LimitExceeded::Archives);
        }
        let mut magic = Vec::new();
        // Four bytes are enough to recognise each format.
        source.take(4).read_to_end(&mut magic)?;
        let mut from_start = magic.as_slice().chain(source);
        match magic.as_slice() {
            bytes if bytes.starts_with(GZIP) => {
                self.salvage(MultiGzDecoder::new(from_start), depth)
            }
            ZSTD => self.salvage(ZstdFrames::new(&mut from_start), depth),
            ZIP => self.unzip(&mut from_start, depth),
            _ => {
                refuse_unknown_compression(&magic)?;
                (self.take)(&mut from_start)
            }
        }
    }

    /// Unpacks the output of `decoder`. If the decoder fails, its output so far is still used.
    fn salvage(&mut self, decoder: impl Read, depth: usize) -> Result<()> {
        let mut decoder = UntilDamage {
            decoder,
            damaged: false,
        };
        self.unpack(&mut decoder, depth + 1)?;
        if decoder.damaged {
            self.damage.insert(Damage::CutArchive);
        }
        Ok(())
    }

    fn unzip(&mut self, source: &mut dyn Read, depth: usize) -> Result<()> {
        let bytes = read_at_most(source, ZIP_BYTES)?;
        let Ok(mut zip) = ZipReader::new(Cursor::new(&bytes)) else {
            return self.unzip_without_index(&bytes, depth);
        };
        let mut members = zip.members()?;
        refuse_saved_plan(&members)?;
        // A GitHub Actions log archive has each job twice: whole at the top level, and step by step
        // in a folder of the same name. Read only the whole copy.
        let whole_jobs: BTreeSet<String> = members
            .iter()
            .filter_map(|member| whole_job(&member.name))
            .map(str::to_owned)
            .collect();
        members.retain(|member| match member.name.split_once('/') {
            Some((folder, _)) => !whole_jobs.contains(folder),
            None => true,
        });
        members.sort_by_cached_key(|member| reading_order(&member.name));
        // Line numbers count on from one file to the next, so a report must warn about that.
        if members.len() > 1 {
            self.damage.insert(Damage::SeveralFiles);
        }
        for member in &members {
            self.salvage(zip.open(member)?, depth)?;
        }
        Ok(())
    }

    /// Reads a zip whose index (its central directory) is lost, as in a download that was cut
    /// short. Each file can still be found by its own local header.
    fn unzip_without_index(&mut self, mut bytes: &[u8], depth: usize) -> Result<()> {
        self.damage.insert(Damage::CutArchive);
        while let Some(start) = memchr::memmem::find(bytes, ZIP) {
            let Some(header) = bytes.get(start..start + LOCAL_HEADER_LEN) else {
                break;
            };
            // Reads the 16-bit field at an offset that the zip format defines.
            let field = |at: usize| usize::from(u16::from_le_bytes([header[at], header[at + 1]]));
            let compression_method = field(8);
            let is_uncompressed = compression_method == 0;
            // The size has 32 bits, so it takes two fields.
            let size = field(18) | (field(20) << 16);
            let name_len = field(26);
            let extra_len = field(28);
            bytes = bytes
                .get(start + header.len() + name_len + extra_len..)
                .unwrap_or_default();
            if is_uncompressed {
                self.salvage((&mut bytes).take(size as u64), depth)?;
            } else {
                let mut decoder = DeflateDecoder::new(bytes);
                self.salvage(&mut decoder, depth)?;
                bytes = bytes.get(decoder.total_in() as usize..).unwrap_or_default();
            }
        }
        Ok(())
    }
}

/// A zip whose index has been read.
pub(crate) struct ZipReader<R>(zip::ZipArchive<R>);

/// A file in a zip.
pub(crate) struct ZipMember {
    pub name: String,
    /// The name as a relative path, or `None` if it would lead out of the folder to unpack into.
    pub enclosed_path: Option<PathBuf>,
    pub unpacked_len: u64,
    index: usize,
}

impl<R: Read + Seek> ZipReader<R> {
    /// Fails if the index, which is at the end of a zip, is cut off or damaged.
    pub(crate) fn new(source: R) -> Result<Self> {
        Ok(ZipReader(zip::ZipArchive::new(source)?))
    }

    /// The files in the order of the index, without folders, links and the metadata that macOS
    /// adds.
    pub(crate) fn members(&self) -> Result<Vec<ZipMember>> {
        let mut members = Vec::new();
        for index in 0..self.0.len() {
            let entry = self.0.by_index_data(index)?;
            let name = entry.name()?.into_owned();
            if entry.is_file() && !name.starts_with("__MACOSX/") {
                members.push(ZipMember {
                    name,
                    enclosed_path: entry.enclosed_name(),
                    unpacked_len: entry.size(),
                    index,
                });
            }
        }
        Ok(members)
    }

    pub(crate) fn open(&mut self, member: &ZipMember) -> Result<impl Read + use<'_, R>> {
        Ok(self.0.by_index(member.index)?)
    }
}

impl ZipMember {
    /// Whether it is named like a file in a GitHub Actions log archive: `2_init.txt` or
    /// `system.txt`.
    pub(crate) fn is_github_job_log(&self) -> bool {
        pattern!(r"(?:^|/)(?:-?[0-9]+_[^/]*|system)\.txt$").is_match(&self.name)
    }
}

/// Reads an archive, or a file in one, into memory. Fails if it is longer than `limit`.
pub(crate) fn read_at_most(source: &mut dyn Read, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // Ask for one byte more than the limit, to find out whether there is more.
    if source.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
        bail!(LimitExceeded::Zip);
    }
    Ok(bytes)
}

/// Fails with advice if `start`, the first bytes of a file, shows an unsupported compression.
pub(crate) fn refuse_unknown_compression(start: &[u8]) -> Result<()> {
    match UNSUPPORTED
        .iter()
        .find(|(magic, _)| start.starts_with(magic))
    {
        Some((_, tool @ ("7z" | "rar"))) => {
            bail!("it is a {tool} archive; unpack it, and pass the log inside")
        }
        Some((_, tool)) => {
            bail!("it is compressed with {tool}; pass it unpacked, as in `<({tool} -dc FILE)`")
        }
        None => Ok(()),
    }
}

/// Fails with advice if the files in a zip show that it is a saved plan.
pub(crate) fn refuse_saved_plan(members: &[ZipMember]) -> Result<()> {
    if members.iter().any(|member| member.name == "tfplan") {
        bail!(
            "it is a saved plan, which only Terraform can read; pass the output of `terraform show -json FILE`"
        );
    }
    Ok(())
}

/// The job's name, if this is the log of a whole job: `plan` for `0_plan.txt`.
fn whole_job(name: &str) -> Option<&str> {
    if name.contains('/') {
        return None;
    }
    let (_number, job) = name.strip_suffix(".txt")?.split_once('_')?;
    Some(job)
}

/// The sort key of a file in a zip. Step numbers are not zero-padded, so they are compared as
/// numbers: `2_init.txt` comes before `10_apply.txt`.
fn reading_order(name: &str) -> (String, Option<u32>, String) {
    let (folder, file) = name.rsplit_once('/').unwrap_or(("", name));
    (
        folder.to_owned(),
        file.split('_').next().and_then(|step| step.parse().ok()),
        file.to_owned(),
    )
}

/// A reader that treats the decoder's first error as the end of the file, so that the data before
/// the damage is kept.
struct UntilDamage<R> {
    decoder: R,
    damaged: bool,
}

impl<R: Read> Read for UntilDamage<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = if self.damaged {
            Ok(0)
        } else {
            self.decoder.read(buffer)
        };
        self.damaged |= read.is_err();
        Ok(read.unwrap_or(0))
    }
}

/// Reads every frame of a zstd file; the decoder itself stops after one.
pub(crate) struct ZstdFrames<R: Read> {
    /// The source, while no frame is being read.
    idle_source: Option<BufReader<R>>,
    frame: Option<StreamingDecoder<BufReader<R>, ruzstd::decoding::FrameDecoder>>,
    /// The current frame was damaged, and `read` has ended it with a made-up last block.
    is_cut: bool,
}

impl<R: Read> ZstdFrames<R> {
    pub(crate) fn new(source: R) -> Self {
        Self {
            idle_source: Some(BufReader::new(source)),
            frame: None,
            is_cut: false,
        }
    }
}

impl<R: Read> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(mut source) = self.idle_source.take()
                && !source.fill_buf()?.is_empty()
            {
                self.frame = Some(StreamingDecoder::new(source).map_err(io::Error::other)?);
            }
            let Some(frame) = &mut self.frame else {
                return Ok(0);
            };
            match frame.read(buffer) {
                Ok(0) if self.is_cut => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(0) => self.idle_source = self.frame.take().map(StreamingDecoder::into_inner),
                Err(_) if !self.is_cut => {
                    // The decoder holds back a window of output until the frame ends, so end the
                    // frame here. `ending` is the three-byte header of an empty last block, and
                    // four bytes in case the frame needs a checksum.
                    self.is_cut = true;
                    let ending = [1, 0, 0, 0, 0, 0, 0].as_slice();
                    let strategy = ruzstd::decoding::BlockDecodingStrategy::All;
                    frame
                        .decoder
                        .decode_blocks(ending, strategy)
                        .map_err(io::Error::other)?;
                }
                read => return read,
            }
        }
    }
}
