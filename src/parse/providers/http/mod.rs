//! Reads HTTP requests and responses out of provider logs.
//!
//! Providers log HTTP in many formats, each of which is a [`HttpLogFormat`]. [`read`] takes one log
//! message, finds its format and gives HTTP [`Message`]s that look the same for every provider.
//! `parse::run` then pairs the requests with their responses.

pub(crate) mod body;
pub(crate) mod fields;
mod headers;
pub(crate) mod operations;
pub(crate) mod values;
pub(super) mod wire;

use std::borrow::Cow;

pub(crate) use self::headers::Headers;
use crate::model::Raw;
use crate::model::text::{first_line, head};
use crate::parse::record::RecordFields;

/// The most bytes of a body that are kept. A longer one is truncated, and compared as far as it
/// goes.
const MAX_BODY_LEN: usize = 1 << 20;

/// Which provider and RPC a log record belongs to, as far as the record says.
#[derive(Clone, Debug, Default)]
pub(crate) struct CallSource {
    pub provider: Raw,
    /// Identifies one create, read, update or delete, which can make many HTTP calls.
    pub rpc: Option<Raw>,
    pub resource_type: Option<Raw>,
}

/// A request, a response, or the body of one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Message {
    pub source: CallSource,
    pub part: MessagePart,
    /// A value that pairs a request with its response. Empty if the format has none.
    pub key: String,
    pub service: String,
    /// The API's name for the call, where it has one.
    pub operation: String,
    pub method: String,
    pub url: String,
    pub status: Option<u16>,
    pub body: String,
    /// The values of response headers that identify something just created, such as `ETag` or
    /// `Location`, separated by spaces.
    pub returned_ids: String,
    pub headers: Headers,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum MessagePart {
    #[default]
    Request,
    /// A request in a format that logs no response, or logs a response only if the request failed.
    LoneRequest,
    RequestBody,
    Response,
    ResponseBody,
}

impl MessagePart {
    pub(super) fn of(is_request: bool) -> MessagePart {
        if is_request {
            MessagePart::Request
        } else {
            MessagePart::Response
        }
    }
}

/// One format in which providers log HTTP.
pub(crate) struct HttpLogFormat {
    /// Whether a log message with this first line is in this format.
    pub opens: fn(&str) -> bool,
    pub read: fn(&Logged<'_>) -> Vec<Message>,
}

/// The `GET https://...` line that a retrying client logs before each request. Use this format for
/// a provider that also logs each request in full: the format drops the line as a duplicate. The
/// exception is a login (a URL that ends in `/token`). A login is never logged in full, so its line
/// is read as a request.
pub(super) const ECHO: HttpLogFormat = HttpLogFormat {
    opens: is_echo,
    read: |logged| {
        if logged.first_line().ends_with("/token") {
            super::sdk::arrows(logged)
        } else {
            Vec::new()
        }
    },
};

/// Whether a line has a method and a full URL, and is not the `GET /path HTTP/1.1` of a raw dump.
fn is_echo(line: &str) -> bool {
    wire::is_request_line(line) && line.contains(" http") && !line.contains(" HTTP/")
}

/// A provider's whole log message, however many log records it came in.
pub(crate) struct Logged<'a> {
    pub message: &'a str,
    pub fields: &'a RecordFields<'a>,
    pub source: &'a CallSource,
}

impl Logged<'_> {
    /// The value of the first of `keys` that the record has, or an empty string.
    pub(super) fn field(&self, keys: &[&str]) -> String {
        self.fields
            .first_of(keys)
            .map(Cow::into_owned)
            .unwrap_or_default()
    }

    /// The value for [`Message::returned_ids`], from a record that has its headers as fields.
    pub(super) fn id_headers(&self) -> String {
        // The aws provider puts a prefix before a header's name. The plugin SDK uses the name
        // itself, such as `Etag`.
        let is_header = |key: &&str| {
            key.starts_with("http.response.header.") || key.starts_with(char::is_uppercase)
        };
        self.fields
            .keys()
            .filter(is_header)
            .filter(|key| is_id_header(key))
            .map(|key| self.field(&[key]) + " ")
            .collect()
    }

    /// The value for [`Message::headers`], from a record that has its headers as fields.
    pub(super) fn headers(&self) -> Headers {
        let mut headers = Headers::default();
        for key in self.fields.keys() {
            let prefixed = key
                .strip_prefix("http.request.header.")
                .or_else(|| key.strip_prefix("http.response.header."));
            if prefixed.is_some() || key.starts_with(char::is_uppercase) {
                headers.add(prefixed.unwrap_or(key), || self.field(&[key]));
            }
        }
        headers
    }

    pub(super) fn first_line(&self) -> &str {
        first_line(self.message.trim_start())
    }
}

/// Whether a response header of this name identifies something that the request created.
fn is_id_header(name: &str) -> bool {
    let ends_with = |ending: &&str| {
        let end = name.get(name.len().saturating_sub(ending.len())..);
        end.is_some_and(|end| end.eq_ignore_ascii_case(ending))
    };
    [
        "version_id",
        "version-id",
        "etag",
        "location",
        "asyncoperation",
    ]
    .iter()
    .any(ends_with)
}

fn format_of(provider: &str, message: &str) -> Option<&'static HttpLogFormat> {
    // Cloudflare starts its log message with a line break, so in plain text the first line is
    // empty.
    let opening = first_line(message.trim_start());
    let specific = super::named(provider).flat_map(|provider| provider.http_formats);
    specific
        .chain(super::sdk::HTTP_FORMATS)
        .find(|format| (format.opens)(opening))
}

pub(crate) fn recognises(provider: &str, message: &str) -> bool {
    format_of(provider, message).is_some()
}

/// Whether a line starts a log message in one of the provider's own HTTP formats, and so cannot
/// continue another log message. If `provider` names no known provider, the answer is `false`. That
/// differs from `format_of`, which tries every provider's formats for a name such as `terraform`.
pub(crate) fn opens_specific_format(provider: &str, line: &str) -> bool {
    let specific = super::ALL
        .iter()
        .filter(|known| known.names.contains(&provider));
    specific
        .flat_map(|provider| provider.http_formats)
        .any(|format| (format.opens)(first_line(line)))
}

/// Whether a log message is only two words, a method and a URL, as a retrying client logs before
/// each request.
pub(crate) fn is_method_and_url(message: &str) -> bool {
    wire::is_request_line(message) && message.trim_end().split([' ', '\n']).count() == 2
}

pub(crate) fn read(logged: &Logged<'_>, emit: &mut dyn FnMut(Message)) {
    let Some(format) = format_of(&logged.source.provider, logged.message) else {
        return;
    };
    for mut message in (format.read)(logged) {
        message.source = logged.source.clone();
        if message.body.len() > MAX_BODY_LEN {
            message.body = head(&message.body, MAX_BODY_LEN).to_owned() + body::CUT;
        }
        emit(message);
    }
}
