//! The formats of HTTP logging that come with the plugin SDK or a common HTTP client.
//!
//! They are tried for every provider, after its own formats, so a provider that uses one needs no
//! file of its own.

use super::http::body::CUT;
use super::http::{HttpLogFormat, Logged, Message, MessagePart, wire};
use crate::model::text::pattern;

pub(super) const HTTP_FORMATS: &[HttpLogFormat] = &[
    HttpLogFormat {
        opens: |line| matches!(line, "Sending HTTP Request" | "Received HTTP Response"),
        read: transport,
    },
    HttpLogFormat {
        opens: |line| {
            line.ends_with("API Request Details:") || line.ends_with("API Response Details:")
        },
        read: dump,
    },
    HttpLogFormat {
        opens: |line| wire::is_request_line(line) || line.starts_with("< HTTP/"),
        read: arrows,
    },
    HttpLogFormat {
        opens: |line| matches!(line, "performing request" | "retrying request"),
        read: retrying_client,
    },
];

/// Reads `Sending HTTP Request` and `Received HTTP Response` records from the plugin SDK's logging
/// transport, which recent kubernetes releases and many other providers use.
fn transport(logged: &Logged<'_>) -> Vec<Message> {
    let host = logged.field(&["Host"]);
    let path = logged.field(&["tf_http_req_uri"]);
    vec![Message {
        part: MessagePart::of(logged.message == "Sending HTTP Request"),
        key: logged.field(&["tf_http_trans_id"]),
        method: logged.field(&["tf_http_req_method"]),
        url: if host.is_empty() {
            path
        } else {
            format!("https://{host}{path}")
        },
        status: logged.field(&["tf_http_res_status_code"]).parse().ok(),
        body: logged.field(&["tf_http_req_body", "tf_http_res_body"]),
        returned_ids: logged.id_headers(),
        ..Message::default()
    }]
}

/// Reads a raw dump under `API Request Details:` or `API Response Details:`. This is the SDK's
/// older transport, used by google, old kubernetes releases, and cloudflare 3 and 4.
fn dump(logged: &Logged<'_>) -> Vec<Message> {
    // Some transports start the heading with an id in brackets, which the request and its response
    // share.
    let key = logged
        .first_line()
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
        .map_or("", |(id, _)| id);
    let Some(mut message) = wire::read(logged.message) else {
        return Vec::new();
    };
    message.key = key.to_owned();
    // The request had a body, but the dump leaves it out.
    if message.part == MessagePart::Request
        && message.body.is_empty()
        && pattern!(r"(?m)^Content-Length: [1-9]").is_match(logged.message)
    {
        message.body.push_str(CUT);
    }
    vec![message]
}

/// Reads curl's style, in which request lines start with `>` and response lines with `<`.
/// databricks logs both in one message, and cloudflare 5 logs one message for each.
pub(super) fn arrows(logged: &Logged<'_>) -> Vec<Message> {
    if let Some(message) = retried(logged.message).or_else(|| request_without_headers(logged)) {
        return vec![message];
    }
    let mut messages: Vec<Message> = Vec::new();
    for line in logged.message.trim_start().lines() {
        let mut words = line.split(' ');
        if line.starts_with("< HTTP/") {
            messages.push(Message {
                part: MessagePart::Response,
                status: words.nth(2).and_then(|code| code.parse().ok()),
                ..Message::default()
            });
        } else if let Some(message) = messages.last_mut() {
            let content = line
                .strip_prefix(['>', '<'])
                .filter(|rest| rest.is_empty() || rest.starts_with(' '))
                .map_or(line, str::trim_start);
            let is_header = message.body.is_empty()
                && (content.is_empty() || pattern!(r"^(?:\* )?[-0-9A-Za-z_]+: ").is_match(content));
            if !is_header {
                message.body.extend([content, "\n"]);
            }
        } else {
            messages.push(Message {
                method: words.next().unwrap_or("").to_owned(),
                url: words.next().unwrap_or("").to_owned(),
                ..Message::default()
            });
        }
    }
    messages
}

/// Reads a `GET https://...` line with no headers after it, which comes from a retrying client. Any
/// lines that follow are the provider's messages, and not a body.
fn request_without_headers(logged: &Logged<'_>) -> Option<Message> {
    let line = logged.first_line();
    let next = logged.message.trim_start().lines().nth(1);
    let has_headers =
        next.is_some_and(|next| pattern!(r"^(?:[<>{]|[-0-9A-Za-z_]+: |$)").is_match(next));
    if has_headers || !super::http::is_bare_request(line) || !line.contains(" http") {
        return None;
    }
    let (method, url) = line.split_once(' ')?;
    Some(lone_request(method.to_owned(), url.trim_end().to_owned()))
}

/// Reads `performing request` and `retrying request` records from go-retryablehttp, which the http
/// provider uses. It logs a status only when it retries.
fn retrying_client(logged: &Logged<'_>) -> Vec<Message> {
    let request = logged.field(&["request"]);
    if request.is_empty() {
        vec![lone_request(
            logged.field(&["method"]),
            logged.field(&["url"]),
        )]
    } else {
        retried(&request).into_iter().collect()
    }
}

fn lone_request(method: String, url: String) -> Message {
    Message {
        part: MessagePart::LoneRequest,
        key: url.clone(),
        method,
        url,
        ..Message::default()
    }
}

/// Reads the response in `GET https://... (status: 503): retrying in 1s`.
fn retried(text: &str) -> Option<Message> {
    let found = pattern!(r"^[A-Z]+ ([^ ]+) \(status: ([0-9]+)\)").captures(text)?;
    Some(Message {
        part: MessagePart::Response,
        key: found[1].to_owned(),
        status: found[2].parse().ok(),
        ..Message::default()
    })
}
