//! Settings and helpers shared by the HTTP requests that tflogdiff itself makes: the system's
//! certificates, timeouts, retries of temporary failures, and a way to print a URL without its
//! password.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use ureq::Body;
use ureq::config::ConfigBuilder;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use crate::model::text::pattern;

/// In bytes: 512 MiB.
pub(crate) const MAX_DOWNLOAD_LEN: u64 = 512 << 20;
/// The connect and read timeout, and the longest `Retry-After` that is honoured.
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RETRIES: usize = 3;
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
        .timeout_connect(Some(TIMEOUT))
        .timeout_per_read(Some(TIMEOUT))
        .tls_config(tls.build())
}

/// A request that failed, and how long the server asked us to wait before trying again.
#[derive(Debug)]
pub(crate) struct RequestFailure {
    error: ureq::Error,
    retry_after: Option<Duration>,
}

impl From<ureq::Error> for RequestFailure {
    fn from(error: ureq::Error) -> RequestFailure {
        RequestFailure {
            error,
            retry_after: None,
        }
    }
}

/// Turns a status of 400 or more into a `RequestFailure` that keeps the `Retry-After` header. The
/// request must be sent with `http_status_as_error(false)`, or ureq discards the response.
pub(crate) fn check_status(response: Response<Body>) -> Result<Response<Body>, RequestFailure> {
    if response.status().as_u16() < 400 {
        return Ok(response);
    }
    let header = response.headers().get("Retry-After");
    let seconds = header.and_then(|value| value.to_str().ok()?.trim().parse().ok());
    Err(RequestFailure {
        error: ureq::Error::StatusCode(response.status().as_u16()),
        retry_after: seconds.map(|seconds| Duration::from_secs(seconds).min(TIMEOUT)),
    })
}

/// Makes a request, and retries it with growing pauses while its failure may be temporary.
pub(crate) fn with_retries<T, E: Into<RequestFailure>>(
    mut request: impl FnMut() -> Result<T, E>,
) -> Result<T, ureq::Error> {
    let mut pauses = ExponentialBuilder::default()
        .with_min_delay(FIRST_PAUSE)
        .with_max_times(MAX_RETRIES)
        .build();
    loop {
        let failure: RequestFailure = match request() {
            Ok(answer) => return Ok(answer),
            Err(error) => error.into(),
        };
        match pauses.next() {
            Some(pause) if is_temporary(&failure.error) => {
                std::thread::sleep(pause.max(failure.retry_after.unwrap_or_default()));
            }
            _ => return Err(failure.error),
        }
    }
}

/// Whether the error may be temporary, so that a retry is worthwhile.
fn is_temporary(error: &ureq::Error) -> bool {
    match error {
        // Request Timeout, Too Many Requests, and the server's own errors.
        ureq::Error::StatusCode(status) => matches!(status, 408 | 429 | 500..),
        // Any I/O error may be temporary except `InvalidData`, which is how a rejected certificate
        // is reported.
        ureq::Error::Io(error) => error.kind() != std::io::ErrorKind::InvalidData,
        ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed => true,
        _ => false,
    }
}

/// Removes the user name, password and query of any URL in `text`, so that it can be printed.
pub(crate) fn printable_url(text: &str) -> String {
    // The alternatives are `scheme://user:password@`, a bare `user:password@`, and `?query`.
    pattern!(r"(://).*@|\S*:\S*@|\?\S*")
        .replace_all(text, "$1")
        .into_owned()
}
