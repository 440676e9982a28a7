//! Fuzzes `scrub` with arbitrary bytes. It must not panic. If the input starts with a digit, as an
//! uncompressed log does, the copy must have the same number of lines.

#![no_main]

use tempfile::NamedTempFile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [log, copy] = [(); 2].map(|()| NamedTempFile::new().unwrap());
    std::fs::write(&log, bytes).unwrap();
    if tflogdiff::fuzzing::scrub(log.path(), copy.as_file())
        && bytes.first().is_some_and(u8::is_ascii_digit)
    {
        let lines = |bytes: &[u8]| bytes.iter().filter(|byte| **byte == b'\n').count();
        assert_eq!(lines(&std::fs::read(&copy).unwrap()), lines(bytes));
    }
});
