//! Fuzzes the snapshot reader with mutated snapshots. Reading and comparing must not panic, and an
//! input that can be read must also be readable after it is saved again.

#![no_main]

use tflogdiff::{Format, Log};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(edited) = Log::read("edited", bytes) else {
        return;
    };
    let again = Log::read("again", edited.snapshot().as_bytes()).expect("a snapshot reads back");
    if let Ok(report) = tflogdiff::compare(&edited, &again) {
        report.render(Format::Text);
    }
});
