//! The google and google-beta providers: their per-request fields, long-running operations and
//! copied labels. They log HTTP in the plugin SDK's format, which `sdk.rs` reads.

use super::{Provider, captured};
use crate::model::text::pattern;

pub(super) static PROVIDER: Provider = Provider {
    names: &["google", "google-beta"],
    per_request: &[
        "requestId",
        "pageToken",
        "etag",
        "fingerprint",
        "labelFingerprint",
    ],
    is_poll: |operation| operation.contains("/operations/"),
    // An operation is named like `operation-1714557607123-5f3a9c1e-...`. Take its generated parts
    // as one value, since a part that is all digits would pass for an ordinary number.
    generated_in: |text| captured(pattern!("operation-([0-9]{10,}-[-0-9a-f]{8,})"), text),
    copies: &[
        ("labels", &["effective_labels", "terraform_labels"]),
        ("annotations", &["effective_annotations"]),
    ],
    ..Provider::PLAIN
};
