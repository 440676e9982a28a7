//! What the fuzz targets need beyond the public items. Only `cargo fuzz` builds it.

use std::fs::File;
use std::path::Path;

use crate::mask::Custom;
use crate::scrub::Request;

/// Returns whether the log could be read.
pub fn scrub(log: &Path, copy: &File) -> bool {
    let request = Request {
        logs: vec![(log, Some(copy))],
        names: &["acme".to_owned()],
        secrets_from: &[],
        custom: &Custom::default(),
    };
    crate::scrub::scrub(&request).is_ok()
}
