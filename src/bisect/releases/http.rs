//! Downloads that trust the system's certificates, retry what may pass, and never print a password.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use backon::{BlockingRetryable, ExponentialBuilder};
use indicatif::ProgressDrawTarget;
use ureq::tls::{RootCerts, TlsConfig};

use crate::text::pattern;

const LARGEST_DOWNLOAD: u64 = 512 << 20;
const PATIENCE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(300);

pub(super) struct Client(ureq::Agent);

impl Client {
    #[allow(
        deprecated,
        reason = "ring builds minutes faster than AWS-LC, and every server still offers its key exchanges"
    )]
    pub(super) fn new() -> Client {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = ureq::Agent::config_builder()
            .timeout_connect(Some(PATIENCE))
            .timeout_per_read(Some(PATIENCE));
        Client(config.tls_config(tls.build()).build().into())
    }

    /// `None` if there is no such file.
    pub(super) fn get(&self, url: &str, token: Option<&str>) -> Result<Option<Vec<u8>>> {
        let pauses = ExponentialBuilder::default()
            .with_min_delay(FIRST_PAUSE)
            .with_max_times(3);
        let error = match (|| self.get_once(url, token))
            .retry(pauses)
            .when(may_pass)
            .call()
        {
            Ok(bytes) => return Ok(Some(bytes)),
            Err(ureq::Error::StatusCode(404)) => return Ok(None),
            Err(error) => error,
        };
        let advice = match error {
            ureq::Error::StatusCode(401 | 403) => {
                "check the password, or the host's token (`terraform login`)"
            }
            _ => "try again, or use --binaries, --mirror or --offline",
        };
        Err(anyhow!(
            "cannot download {}: {}; {advice}",
            shown(url),
            shown(&error.to_string())
        ))
    }

    fn get_once(&self, url: &str, token: Option<&str>) -> Result<Vec<u8>, ureq::Error> {
        let mut request = self.0.get(url);
        if let Some(token) = token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let body = request.call()?.into_body();
        let bar = crate::progress::bytes_bar(
            shown(url).rsplit('/').next().unwrap_or(""),
            body.content_length(),
        );
        bar.set_draw_target(ProgressDrawTarget::stderr());
        let mut bytes = Vec::new();
        let read = bar
            .wrap_read(body.into_reader().take(LARGEST_DOWNLOAD))
            .read_to_end(&mut bytes);
        bar.finish_and_clear();
        read?;
        Ok(bytes)
    }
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
pub(super) fn shown(text: &str) -> String {
    pattern!(r"(://).*@|\S*:\S*@|\?\S*")
        .replace_all(text, "$1")
        .into_owned()
}
