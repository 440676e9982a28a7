//! The google providers.

use super::Provider;

pub(super) static PROVIDER: Provider = Provider {
    names: &["google", "google-beta"],
    per_request: &["requestId", "pageToken", "etag", "fingerprint", "labelFingerprint"],
    ..Provider::PLAIN
};
