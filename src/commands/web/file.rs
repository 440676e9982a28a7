//! Reads a file that the user gave to the page, a piece at a time, so that a large log never has
//! to fit in WebAssembly's memory.

use std::io::{self, Read, Seek, SeekFrom};

use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen]
extern "C" {
    /// A `LogFile` of `web/worker.js`. Offsets are `f64`, which is JavaScript's type for a number.
    pub type BrowserFile;

    #[wasm_bindgen(method, getter)]
    pub(super) fn name(this: &BrowserFile) -> String;

    #[wasm_bindgen(method, getter)]
    fn size(this: &BrowserFile) -> f64;

    /// Returns how many bytes were read, or nothing if the browser cannot read the file.
    #[wasm_bindgen(method, js_name = readAt)]
    fn read_at(this: &BrowserFile, offset: f64, buffer: &mut [u8]) -> Option<usize>;
}

pub(super) struct FileReader {
    file: BrowserFile,
    position: u64,
}

impl FileReader {
    pub(super) fn new(file: BrowserFile) -> Self {
        FileReader { file, position: 0 }
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(count) = self.file.read_at(self.position as f64, buffer) else {
            return Err(io::Error::other(
                "the browser cannot read it; it may be a folder, or have changed since you chose it",
            ));
        };
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for FileReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => (self.file.size() as u64).checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
