//! The HTTP client that downloads releases and lists of releases. It retries temporary failures,
//! shows a progress bar, and adds advice to its errors.

use std::io::Read;

use anyhow::{Result, anyhow};
use indicatif::ProgressDrawTarget;

use crate::commands::http::{self, MAX_DOWNLOAD_LEN, printable_url};

pub(super) struct Client(ureq::Agent);

impl Client {
    pub(super) fn new() -> Client {
        // `get_once` checks the status itself, with `http::check_status`.
        Client(
            http::agent_config()
                .http_status_as_error(false)
                .build()
                .into(),
        )
    }

    /// Downloads `url`, with `token` as a bearer token. `None` if the server answers 404.
    pub(super) fn get(&self, url: &str, token: Option<&str>) -> Result<Option<Vec<u8>>> {
        let error = match http::with_retries(|| self.get_once(url, token)) {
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
            printable_url(url),
            printable_url(&error.to_string())
        ))
    }

    /// Downloads the first of `urls` that exists, and returns its index and content. An error does
    /// not stop the search, since a storage bucket answers 403 for a missing file. If no URL
    /// succeeds, the result is the first error, or `None` if every URL answered 404.
    pub(super) fn get_first(&self, urls: &[String]) -> Result<Option<(usize, Vec<u8>)>> {
        let mut first_error = None;
        for (index, url) in urls.iter().enumerate() {
            let token = None;
            match self.get(url, token) {
                Ok(Some(bytes)) => return Ok(Some((index, bytes))),
                Ok(None) => {}
                Err(error) => {
                    first_error.get_or_insert(error);
                }
            }
        }
        match first_error {
            Some(error) => Err(error),
            None => Ok(None),
        }
    }

    fn get_once(&self, url: &str, token: Option<&str>) -> Result<Vec<u8>, http::RequestFailure> {
        let mut request = self.0.get(url);
        if let Some(token) = token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let body = http::check_status(request.call()?)?.into_body();
        let bar = crate::commands::progress::bytes_bar(
            printable_url(url).rsplit('/').next().unwrap_or(""),
            body.content_length(),
        );
        bar.set_draw_target(ProgressDrawTarget::stderr());
        let mut bytes = Vec::new();
        let read = bar
            .wrap_read(body.into_reader().take(MAX_DOWNLOAD_LEN))
            .read_to_end(&mut bytes);
        bar.finish_and_clear();
        read.map_err(ureq::Error::from)?;
        Ok(bytes)
    }
}
