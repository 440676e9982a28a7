//! The formats of HTTP logging that come with the plugin SDK or a common HTTP client.
//!
//! They are tried for every provider, after the provider's own formats, so a provider that uses one
//! of them needs no file of its own.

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
        headers: logged.headers(),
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
    // If the request had a body that the dump leaves out, mark the body as truncated.
    if message.part == MessagePart::Request
        && message.body.is_empty()
        && pattern!(r"(?m)^Content-Length: [1-9]").is_match(logged.message)
    {
        message.body.push_str(CUT);
    }
    vec![message]
}

/// Reads curl's style. A request starts with a plain `GET /path` line, and its headers and body
/// follow, usually after `>`. A response starts with `< HTTP/1.1 200 OK`, and goes on after `<`.
/// databricks logs both in one message, and cloudflare 5 logs one message for each.
pub(super) fn arrows(logged: &Logged<'_>) -> Vec<Message> {
    // The lines of a retrying client, such as go-retryablehttp, also start with a method and a URL.
    // So first try to read the message as a retrying client's line.
    if let Some(message) = retried_response(logged.message).or_else(|| retrying_client_line(logged))
    {
        return vec![message];
    }
    let mut messages: Vec<Message> = Vec::new();
    for line in logged.message.trim_start().lines() {
        let mut words = line.split(' ');
        if line.starts_with("< HTTP/") {
            messages.push(Message {
                part: MessagePart::Response,
                // The words are `<`, `HTTP/1.1` and the status.
                status: words.nth(2).and_then(|code| code.parse().ok()),
                ..Message::default()
            });
            continue;
        }
        let Some(message) = messages.last_mut() else {
            // The first line of a request, which has no arrow.
            messages.push(Message {
                method: words.next().unwrap_or("").to_owned(),
                url: words.next().unwrap_or("").to_owned(),
                ..Message::default()
            });
            continue;
        };
        // An arrow stands apart from the text, unlike the `<` of an XML tag.
        let content = line
            .strip_prefix(['>', '<'])
            .filter(|rest| rest.is_empty() || rest.starts_with(' '))
            .map_or(line, str::trim_start);
        // Skip the headers and blank lines before the body. A header may have `* ` before it.
        let is_header = message.body.is_empty()
            && (content.is_empty() || pattern!(r"^(?:\* )?[-0-9A-Za-z_]+: ").is_match(content));
        if !is_header {
            message.body.extend([content, "\n"]);
        }
    }
    messages
}

/// Reads a `GET https://...` line with no headers after it, which comes from a retrying client. Any
/// lines that follow are the provider's messages, and not a body.
fn retrying_client_line(logged: &Logged<'_>) -> Option<Message> {
    let line = logged.first_line();
    let next = logged.message.trim_start().lines().nth(1);
    // In curl's style, the next line has an arrow, a JSON body or a header, or is blank.
    let is_curl_style =
        next.is_some_and(|next| pattern!(r"^(?:[<>{]|[-0-9A-Za-z_]+: |$)").is_match(next));
    let has_full_url = || line.contains(" http");
    if is_curl_style || !super::http::is_method_and_url(line) || !has_full_url() {
        return None;
    }
    let (method, url) = line.split_once(' ')?;
    Some(lone_request(method.to_owned(), url.trim_end().to_owned()))
}

/// Reads `performing request` and `retrying request` records from go-retryablehttp, which the http
/// provider uses. It logs a status only when it retries.
fn retrying_client(logged: &Logged<'_>) -> Vec<Message> {
    // Only `retrying request` has this field, which reads `GET https://... (status: 503)`.
    let request = logged.field(&["request"]);
    if request.is_empty() {
        vec![lone_request(
            logged.field(&["method"]),
            logged.field(&["url"]),
        )]
    } else {
        retried_response(&request).into_iter().collect()
    }
}

/// A request whose response is logged only if the request fails. The URL is the key that pairs the
/// request with such a response.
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
fn retried_response(text: &str) -> Option<Message> {
    let found = pattern!(r"^[A-Z]+ ([^ ]+) \(status: ([0-9]+)\)").captures(text)?;
    Some(Message {
        part: MessagePart::Response,
        key: found[1].to_owned(),
        status: found[2].parse().ok(),
        ..Message::default()
    })
}
