//! Finds secrets inside base64, as in `user_data` or a kubeconfig.
//!
//! The other rules cannot see into encoded text. So each long run of base64 is decoded and checked,
//! and if it holds a secret the span of the whole run is returned.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::model::text::long_runs;

const SHORTEST: usize = 20;

/// The runs of base64 that decode to text with a secret in it.
pub(super) fn find(text: &str, holds_secret: &dyn Fn(&str) -> bool) -> Vec<Range<usize>> {
    let is_secret = |run: &Range<usize>| {
        let bytes = STANDARD_NO_PAD.decode(&text[run.clone()]);
        bytes
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .is_some_and(|text| holds_secret(&text))
    };
    let padded = |run: Range<usize>| {
        run.start
            ..run.end
                + text[run.end..]
                    .bytes()
                    .take(2)
                    .take_while(|byte| *byte == b'=')
                    .count()
    };
    long_runs(text, SHORTEST, |byte| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')
    })
    .filter(is_secret)
    .map(padded)
    .collect()
}
