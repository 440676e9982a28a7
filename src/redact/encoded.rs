//! Secrets inside base64, as in `user_data` or a kubeconfig.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::text::pattern;

/// The runs of base64 that decode to text with a secret in it.
pub(super) fn find(text: &str, holds_secret: &dyn Fn(&str) -> bool) -> Vec<Range<usize>> {
    let is_secret = |run: &regex::Match<'_>| {
        let bytes = STANDARD_NO_PAD.decode(run.as_str().trim_end_matches('='));
        bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok()).is_some_and(|text| holds_secret(&text))
    };
    if text.len() < 20 {
        return Vec::new();
    }
    pattern!("[+/0-9A-Za-z]{20,}={0,2}").find_iter(text).filter(is_secret).map(|run| run.range()).collect()
}
