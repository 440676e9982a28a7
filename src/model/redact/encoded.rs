//! Finds secrets inside base64, as in `user_data` or a kubeconfig.
//!
//! The other searches for secrets cannot see into encoded text. So each long run (unbroken stretch)
//! of base64 characters is decoded and checked. If the decoded text holds a secret, the byte range
//! of the whole run is returned.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::model::text::{ByteSet, long_runs};

/// A shorter run is not decoded. It is likely to be an ordinary word, since letters are base64
/// characters too.
const MIN_RUN_LEN: usize = 20;

/// The runs of base64 that decode to text with a secret in it.
pub(super) fn find(text: &str, holds_secret: &dyn Fn(&str) -> bool) -> Vec<Range<usize>> {
    let is_secret = |run: &Range<usize>| {
        let bytes = STANDARD_NO_PAD.decode(&text[run.clone()]);
        bytes
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .is_some_and(|text| holds_secret(&text))
    };
    long_runs(text, MIN_RUN_LEN, is_base64_byte)
        .filter(is_secret)
        .map(|run| run.start..end_of_padding(text, run.end))
        .collect()
}

pub(super) fn is_base64_byte(byte: u8) -> bool {
    const BASE64: ByteSet = ByteSet::ALPHANUMERIC.with(b"+/");
    BASE64.contains(byte)
}

/// The offset after the `=` or `==` that may follow a run of base64 which ends at `end`.
pub(super) fn end_of_padding(text: &str, end: usize) -> usize {
    let padding = text.as_bytes()[end..].iter().take(2);
    end + padding.take_while(|byte| **byte == b'=').count()
}
