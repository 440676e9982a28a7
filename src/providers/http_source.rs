//! The http provider.

use super::Provider;

pub(super) static PROVIDER: Provider = Provider {
    names: &["http"],
    calls_configured_urls: true,
    ..Provider::PLAIN
};
