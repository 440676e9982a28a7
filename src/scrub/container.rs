//! Takes a log out of its archive and its encoding, and puts the result back into the same.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use encoding_rs::{Encoding, UTF_8, UTF_16LE};
use flate2::write::GzEncoder;
use zip::write::SimpleFileOptions;

use crate::input::{self, GZIP, ZIP, ZSTD};

/// Takes one plain file, and where its copy goes as UTF-8.
pub(super) type Edit<'a> = dyn FnMut(&mut dyn Read, &mut dyn Write) -> Result<()> + 'a;

pub(super) struct Container {
    file: File,
    /// A log that is still being written is read to the same point each time.
    length: u64,
    magic: Vec<u8>,
}

impl Container {
    pub(super) fn open(path: &Path) -> Result<Container> {
        if !path.metadata().context("cannot open it")?.is_file() {
            bail!(
                "it is not a file; a log is read twice, so save a pipe's text first, and name each log in a folder"
            );
        }
        let (file, mut magic) = (File::open(path).context("cannot open it")?, Vec::new());
        (&file).take(4).read_to_end(&mut magic)?;
        Ok(Container {
            length: file.metadata()?.len(),
            file,
            magic,
        })
    }

    /// With no `copy` it only reads. `rename` is for the files in a zip.
    pub(super) fn edit(
        &self,
        copy: Option<&File>,
        rename: &dyn Fn(&str) -> String,
        edit: &mut Edit<'_>,
    ) -> Result<()> {
        (&self.file).rewind()?;
        let source = &mut (&self.file).take(self.length);
        match copy {
            _ if self.magic == ZIP => self.edit_zip(copy, rename, edit),
            None => unpacked(source, &mut io::sink(), edit),
            Some(copy) if self.magic.starts_with(GZIP) => {
                let mut packed = GzEncoder::new(copy, flate2::Compression::default());
                unpacked(source, &mut packed, edit)?;
                Ok(packed.finish().map(drop)?)
            }
            Some(mut copy) if self.magic == ZSTD => {
                unpacked(source, &mut ZstdFrames(&mut copy), edit)
            }
            Some(mut copy) => unpacked(source, &mut copy, edit),
        }
    }

    fn edit_zip(
        &self,
        copy: Option<&File>,
        rename: &dyn Fn(&str) -> String,
        edit: &mut Edit<'_>,
    ) -> Result<()> {
        let mut archive = zip::ZipArchive::new(BufReader::new(&self.file))
            .context("the zip is cut off or damaged")?;
        let mut copy = copy.map(|copy| zip::ZipWriter::new(BufWriter::new(copy)));
        for index in 0..archive.len() {
            let mut member = archive.by_index(index)?;
            let name = member.name()?.into_owned();
            input::refuse_saved_plan(&name)?;
            match &mut copy {
                _ if !member.is_file() || name.starts_with("__MACOSX/") => {}
                None => unpacked(&mut member, &mut io::sink(), edit)?,
                Some(copy) => {
                    copy.start_file(
                        rename(&name),
                        SimpleFileOptions::default().large_file(member.size() > 1 << 31),
                    )?;
                    unpacked(&mut member, copy, edit)?;
                }
            }
        }
        copy.map_or(Ok(()), |copy| Ok(copy.finish()?.flush()?))
    }
}

fn unpacked(source: &mut dyn Read, copy: &mut dyn Write, edit: &mut Edit<'_>) -> Result<()> {
    let damage = input::each_file(source, &mut |file| {
        let mut file = BufReader::new(file);
        let start = file.fill_buf()?;
        let (encoding, mark) = Encoding::for_bom(start).unwrap_or((UTF_8, 0));
        // Nothing would be found in it, and the copy would pass for a clean one.
        if encoding == UTF_8 && start.iter().filter(|byte| **byte == 0).count() * 4 > start.len() {
            bail!("it is not text, or it is UTF-16 with no byte order mark; save it as UTF-8");
        }
        copy.write_all(&start[..mark])?;
        if encoding == UTF_8 {
            edit(&mut file, copy)
        } else {
            edit(&mut file, &mut Utf16(copy, encoding == UTF_16LE))
        }
    })?;
    if damage.contains(&crate::model::Damage::CutArchive) {
        bail!("the archive is cut off or damaged; unpack what it holds, and scrub that");
    }
    Ok(())
}

/// Each write has to be whole characters. The flag says whether the low byte comes first.
struct Utf16<'a>(&'a mut dyn Write, bool);

impl Write for Utf16<'_> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let bytes = if self.1 {
            u16::to_le_bytes
        } else {
            u16::to_be_bytes
        };
        self.0.write_all(
            &String::from_utf8_lossy(text)
                .encode_utf16()
                .flat_map(bytes)
                .collect::<Vec<_>>(),
        )?;
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Each write is a frame of its own, since the encoder cannot be fed piece by piece.
struct ZstdFrames<'a>(&'a mut dyn Write);

impl Write for ZstdFrames<'_> {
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
