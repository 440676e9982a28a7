//! What every HTTP request shares: the system's certificates, time limits, retries of failures
//! that may pass, and a way to print a URL without its password.

use std::sync::Arc;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use crate::text::pattern;

pub(crate) const MAX_DOWNLOAD_LEN: u64 = 512 << 20;
const PATIENCE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(300);

#[allow(
    deprecated,
    reason = "ring builds minutes faster than AWS-LC, and every server still offers its key exchanges"
)]
pub(crate) fn agent_config() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    ureq::Agent::config_builder()
        .timeout_connect(Some(PATIENCE))
        .timeout_per_read(Some(PATIENCE))
        .tls_config(tls.build())
}

/// Makes a request up to four times, for as long as it fails in a way that may pass.
pub(crate) fn with_retries<T>(
    request: impl FnMut() -> Result<T, ureq::Error>,
) -> Result<T, ureq::Error> {
    let pauses = ExponentialBuilder::default()
        .with_min_delay(FIRST_PAUSE)
        .with_max_times(3);
    request.retry(pauses).when(may_pass).call()
}

fn may_pass(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::StatusCode(status) => matches!(status, 408 | 429 | 500..),
        // A certificate that is refused arrives as invalid data.
        ureq::Error::Io(error) => error.kind() != std::io::ErrorKind::InvalidData,
        ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed => true,
        _ => false,
    }
}

/// Text without the user, password and query of a URL in it.
pub(crate) fn shown(text: &str) -> String {
    pattern!(r"(://).*@|\S*:\S*@|\?\S*")
        .replace_all(text, "$1")
        .into_owned()
}
