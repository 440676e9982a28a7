//! The http provider, whose data source fetches a URL from the configuration. Its log lines come
//! from go-retryablehttp, and `sdk.rs` reads them.

use super::Provider;

pub(super) static PROVIDER: Provider = Provider {
    names: &["http"],
    // The user chose the host in each URL, so a different host counts as a difference.
    calls_configured_urls: true,
    ..Provider::PLAIN
};
