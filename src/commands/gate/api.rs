//! Calls the REST API of GitHub or GitLab with a token.
//!
//! Redirects are followed here and not by the HTTP client, so that the token goes only to the API.
//! A download redirects to a storage host, and the client would send that host a header such as
//! `JOB-TOKEN`.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;
use ureq::http::{Method, Request, Uri};

use crate::commands::http::{self, MAX_DOWNLOAD_LEN, printable_url};

const MAX_REDIRECTS: usize = 5;
/// The largest page size that GitHub and GitLab allow.
pub(super) const PAGE_LEN: usize = 100;
const MAX_PAGES: usize = 50;

pub(super) struct Api {
    agent: ureq::Agent,
    base: String,
    /// The name and value of the header that holds the token.
    credential: (&'static str, String),
}

enum Reply {
    Content(Vec<u8>),
    Redirect(String),
}

#[derive(Debug, thiserror::Error)]
#[error("HTTP {status} from {url}")]
struct ErrorStatus {
    status: u16,
    url: String,
}

/// The HTTP status, if that is why a call failed.
pub(super) fn status_of(error: &anyhow::Error) -> Option<u16> {
    Some(error.downcast_ref::<ErrorStatus>()?.status)
}

impl Api {
    pub(super) fn new(base: &str, header: &'static str, value: String) -> Api {
        Api {
            agent: http::agent_config().max_redirects(0).build().into(),
            base: base.trim_end_matches('/').to_owned(),
            credential: (header, value),
        }
    }

    /// Fetches `path`, following redirects. Returns `None` for a 404.
    pub(super) fn download(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.fetch(path) {
            Err(error) if status_of(&error) == Some(404) => Ok(None),
            fetched => fetched.map(Some),
        }
    }

    pub(super) fn get(&self, path: &str) -> Result<Value> {
        serde_json::from_slice(&self.fetch(path)?).with_context(|| {
            format!(
                "{} gave no JSON",
                printable_url(&format!("{}/{path}", self.base))
            )
        })
    }

    /// Pages through a list, up to `MAX_PAGES`, and returns the first item for which `is_wanted`
    /// holds.
    pub(super) fn find(
        &self,
        path: &str,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<Option<Value>> {
        for page in 1..=MAX_PAGES {
            let list = self.get(&format!("{path}?per_page={PAGE_LEN}&page={page}"))?;
            let items = list.as_array().context("the API gave no list")?;
            if let Some(found) = items.iter().find(|item| is_wanted(item)) {
                return Ok(Some(found.clone()));
            }
            if items.len() < PAGE_LEN {
                break;
            }
        }
        Ok(None)
    }

    /// Sends a JSON body. There is no retry, since a request that seemed to fail may still have
    /// taken effect, and a retry would post a pull request's comment twice.
    pub(super) fn send(&self, method: Method, path: &str, body: &Value) -> Result<()> {
        let url = format!("{}/{path}", self.base);
        match self.call(method, &url, Some(body)) {
            Ok(Reply::Content(_)) => Ok(()),
            Ok(Reply::Redirect(_)) => bail!("{} has moved", printable_url(&url)),
            Err(error) => Err(error_at(&error, &url)),
        }
    }

    /// Gets `path`, with retries, and follows redirects.
    fn fetch(&self, path: &str) -> Result<Vec<u8>> {
        let original_url = format!("{}/{path}", self.base);
        let mut url = original_url.clone();
        for _ in 0..=MAX_REDIRECTS {
            match http::with_retries(|| self.call(Method::GET, &url, None)) {
                Ok(Reply::Content(content)) => return Ok(content),
                Ok(Reply::Redirect(location)) if location.starts_with('/') => {
                    url = origin(&url).unwrap_or_default() + &location;
                }
                Ok(Reply::Redirect(location)) => url = location,
                Err(error) => return Err(error_at(&error, &original_url)),
            }
        }
        bail!("{} redirects too often", printable_url(&original_url))
    }

    /// Makes one request. The token is sent only if `url` has the same origin as the API.
    fn call(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Reply, ureq::Error> {
        let mut request = Request::builder().method(method).uri(url);
        let is_to_api = origin(url) == origin(&self.base);
        if is_to_api {
            let (header, token) = &self.credential;
            request = request.header(*header, token);
        }
        let response = match body {
            Some(body) => {
                let request = request.header("Content-Type", "application/json");
                self.agent.run(request.body(body.to_string())?)?
            }
            None => self.agent.run(request.body(())?)?,
        };
        if response.status().is_redirection() {
            let location = response.headers().get("Location");
            return match location.and_then(|location| location.to_str().ok()) {
                Some(location) => Ok(Reply::Redirect(location.to_owned())),
                None => Err(ureq::Error::StatusCode(response.status().as_u16())),
            };
        }
        let body = response.into_body().into_with_config();
        Ok(Reply::Content(body.limit(MAX_DOWNLOAD_LEN).read_to_vec()?))
    }
}

/// The `https://host:port` part of a URL.
fn origin(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    Some(format!("{}://{}", uri.scheme()?, uri.authority()?))
}

fn error_at(error: &ureq::Error, url: &str) -> anyhow::Error {
    match error {
        ureq::Error::StatusCode(status) => ErrorStatus {
            status: *status,
            url: printable_url(url),
        }
        .into(),
        _ => anyhow!(
            "{}: {}",
            printable_url(url),
            printable_url(&error.to_string())
        ),
    }
}

/// Percent-encodes text for use as one segment of a URL's path, or as a query value.
pub(super) fn encoded(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}
