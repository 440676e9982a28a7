//! The google and google-beta providers: the request parameters to ignore, how long-running
//! operations are polled and named, and where labels are copied. These providers log HTTP in the
//! plugin SDK's format, which `sdk.rs` reads.

use super::{Provider, captured};
use crate::model::text::pattern;

pub(super) static PROVIDER: Provider = Provider {
    names: &["google", "google-beta"],
    // Request parameters that differ in every request, and so are left out of comparisons.
    per_request: &[
        "requestId",
        "pageToken",
        "etag",
        "fingerprint",
        "labelFingerprint",
    ],
    is_poll: |method_and_path| method_and_path.contains("/operations/"),
    // Finds generated text to mask. A long-running operation is named like
    // `operation-1714557607123-5f3a9c1e-...`. Take its generated parts as one value, since a part
    // that is all digits would pass for an ordinary number.
    generated_in: |text| captured(pattern!("operation-([0-9]{10,}-[-0-9a-f]{8,})"), text),
    // Each attribute, and the computed attributes that the provider copies it into. If the
    // attribute is sensitive, its copies are treated as secret too.
    copies: &[
        ("labels", &["effective_labels", "terraform_labels"]),
        ("annotations", &["effective_annotations"]),
    ],
    ..Provider::PLAIN
};
