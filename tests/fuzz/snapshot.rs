//! No edit of a snapshot makes reading or comparing it panic, and one that reads can be written again.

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
