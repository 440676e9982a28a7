//! Entry points that the fuzz targets need and the public API does not offer. Only `cargo fuzz`
//! builds this module.

use std::fs::File;
use std::path::Path;

use crate::commands::scrub::ScrubRequest;
use crate::parse::mask::UserRules;

/// Copies `log` to `copy` with its secrets and identifiers replaced, as `tflogdiff scrub` does.
/// Returns whether that succeeded.
pub fn scrub(log: &Path, copy: &File) -> bool {
    let request = ScrubRequest {
        logs: vec![(log, Some(copy))],
        // An arbitrary company name, so that the replacing of names is fuzzed too.
        names: &["acme".to_owned()],
        secrets_from: &[],
        user_rules: &UserRules::default(),
    };
    crate::commands::scrub::scrub(&request).is_ok()
}
