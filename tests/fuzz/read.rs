//! Fuzzes the log reader. It reads arbitrary bytes as a log, compares them with their own first
//! half and renders the report. Nothing may panic, and the log's snapshot must be readable.

#![no_main]

use tflogdiff::{Format, Log};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(whole) = Log::read("whole", bytes) else {
        return;
    };
    Log::read("snapshot", whole.snapshot().as_bytes()).expect("a snapshot reads back");
    if let Ok(report) = Log::read("half", &bytes[..bytes.len() / 2])
        .and_then(|half| tflogdiff::compare(&half, &whole))
    {
        report.render([Format::Text, Format::Markdown, Format::Html][bytes.len() % 3]);
    }
});
