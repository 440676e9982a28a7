//! Entry points for the fuzz targets that the public API does not offer. Only `cargo fuzz` builds
//! this module.

use std::fs::File;
use std::path::Path;

use crate::commands::scrub::ScrubRequest;
use crate::parse::mask::UserRules;

/// Writes a scrubbed copy of `log` to `copy`. Returns whether that succeeded.
pub fn scrub(log: &Path, copy: &File) -> bool {
    let request = ScrubRequest {
        logs: vec![(log, Some(copy))],
        names: &["acme".to_owned()],
        secrets_from: &[],
        user_rules: &UserRules::default(),
    };
    crate::commands::scrub::scrub(&request).is_ok()
}
