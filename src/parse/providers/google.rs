//! The google and google-beta providers: their per-request fields, long-running operations and
//! copied labels. They log HTTP in the plugin SDK's format, which `sdk` reads.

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
    // A part of an operation's name can be all digits, and would then pass for an ordinary number.
    generated_in: |text| captured(pattern!("operation-([0-9]{10,}-[-0-9a-f]{8,})"), text),
    copies: &[
        ("labels", &["effective_labels", "terraform_labels"]),
        ("annotations", &["effective_annotations"]),
    ],
    ..Provider::PLAIN
};
