//! The shapes in which providers log HTTP. To add one, add a row to [`SHAPES`] and a fixture to `tests/http.rs`.

use super::{Logged, Message, Part, wire};
use crate::text::pattern;

pub(super) struct Shape {
    /// Whether a message with this first line is in the shape.
    pub opens: fn(&str) -> bool,
    pub read: fn(&Logged<'_>) -> Vec<Message>,
}

pub(super) const SHAPES: &[Shape] = &[
    Shape { opens: |line| matches!(line, "HTTP Request Sent" | "HTTP Response Received"), read: aws_fields },
    Shape { opens: |line| line.starts_with("[aws-sdk-go]") && !line.contains("DEBUG: Validate"), read: aws_dump },
    Shape { opens: |line| matches!(line, "Sending HTTP Request" | "Received HTTP Response"), read: sdk_transport },
    Shape {
        opens: |line| line.ends_with("API Request Details:") || line.ends_with("API Response Details:"),
        read: sdk_dump,
    },
    Shape {
        opens: |line| line.starts_with("AzureRM Request:") || line.starts_with("AzureRM Response for "),
        read: azurerm,
    },
    Shape { opens: |line| line.contains("Begin AzureAD Re"), read: azuread },
    Shape {
        opens: |line| line.get(..12).is_some_and(|start| start.eq_ignore_ascii_case("OpenStack Re")),
        read: openstack,
    },
    Shape { opens: |line| wire::is_request_line(line) || line.starts_with("< HTTP/"), read: arrows },
    Shape { opens: |line| matches!(line, "performing request" | "retrying request"), read: retrying_client },
];

fn part(is_request: bool) -> Part {
    if is_request { Part::Request } else { Part::Response }
}

/// aws 4.67 and later, and the S3 backend.
fn aws_fields(logged: &Logged<'_>) -> Vec<Message> {
    let name = logged.field(&["rpc.method", "aws.operation"]);
    // From 6.x the method carries the service.
    let (service, operation) = match name.split_once('/') {
        Some((service, operation)) => (service.to_owned(), operation.to_owned()),
        None => (logged.field(&["rpc.service", "aws.service"]), name),
    };
    vec![Message {
        part: part(logged.message == "HTTP Request Sent"),
        key: operation.clone(),
        service,
        operation,
        method: logged.field(&["http.method", "http.request.method"]),
        url: logged.field(&["http.url", "url.full"]),
        status: logged.field(&["http.status_code", "http.response.status_code"]).parse().ok(),
        body: logged.field(&["http.request.body", "http.response.body"]),
        returned_ids: logged.id_headers(),
        ..Message::default()
    }]
}

/// aws to 3.x: a dump of each half, and the response's body as a record of its own.
fn aws_dump(logged: &Logged<'_>) -> Vec<Message> {
    let text = logged.message.trim_start_matches("[aws-sdk-go]").trim_start();
    let Some(heading) = pattern!(r"^DEBUG: (?:Request|Response) ([^/\n]+)/([0-9A-Za-z]+) Details:").captures(text)
    else {
        let body = Message { part: Part::ResponseBody, body: text.to_owned(), ..Message::default() };
        return if text.starts_with("DEBUG: ") { Vec::new() } else { vec![body] };
    };
    let (service, operation) = (heading[1].to_owned(), heading[2].to_owned());
    wire::read(text).map(|half| Message { key: operation.clone(), service, operation, ..half }).into_iter().collect()
}

/// The plugin SDK's logging transport: new kubernetes and many others.
fn sdk_transport(logged: &Logged<'_>) -> Vec<Message> {
    let (host, path) = (logged.field(&["Host"]), logged.field(&["tf_http_req_uri"]));
    vec![Message {
        part: part(logged.message == "Sending HTTP Request"),
        key: logged.field(&["tf_http_trans_id"]),
        method: logged.field(&["tf_http_req_method"]),
        url: if host.is_empty() { path } else { format!("https://{host}{path}") },
        status: logged.field(&["tf_http_res_status_code"]).parse().ok(),
        body: logged.field(&["tf_http_req_body", "tf_http_res_body"]),
        returned_ids: logged.id_headers(),
        ..Message::default()
    }]
}

/// The SDK's older transport: google, old kubernetes, cloudflare 3 and 4.
fn sdk_dump(logged: &Logged<'_>) -> Vec<Message> {
    wire::read(logged.message).into_iter().collect()
}

fn azurerm(logged: &Logged<'_>) -> Vec<Message> {
    let answered =
        logged.first_line().strip_prefix("AzureRM Response for ").map(|url| url.trim_end().trim_end_matches(':'));
    let keyed = |half: Message| Message {
        key: answered.unwrap_or(&half.url).splitn(4, '/').last().unwrap_or("").to_owned(),
        ..half
    };
    wire::read(logged.message).map(keyed).into_iter().collect()
}

fn azuread(logged: &Logged<'_>) -> Vec<Message> {
    let key = logged.message.lines().find_map(|line| line.strip_prefix("Request ID: ")).unwrap_or("").trim().to_owned();
    wire::read(logged.message).map(|half| Message { key, ..half }).into_iter().collect()
}

/// A record for each piece, with nothing to link them. Before 0.9 there is no status.
fn openstack(logged: &Logged<'_>) -> Vec<Message> {
    let Some((piece, value)) = logged.message.get("OpenStack ".len()..).and_then(|text| text.split_once(':')) else {
        return Vec::new();
    };
    let value = value.trim().to_owned();
    vec![match (piece, value.split_once(' ')) {
        ("Request URL", Some((method, url))) => {
            Message { method: method.to_owned(), url: url.to_owned(), ..Message::default() }
        }
        ("Request Body" | "Request Options", _) => {
            Message { part: Part::RequestBody, body: value, ..Message::default() }
        }
        ("Response Code", _) => Message { part: Part::Response, status: value.parse().ok(), ..Message::default() },
        ("Response Body", _) => Message { part: Part::ResponseBody, body: value, ..Message::default() },
        _ => return Vec::new(),
    }]
}

/// curl's style, with `>` and `<`: databricks logs both halves in one message, cloudflare 5 one each.
fn arrows(logged: &Logged<'_>) -> Vec<Message> {
    let mut halves: Vec<Message> = Vec::new();
    for line in logged.message.trim_start().lines() {
        let mut words = line.split(' ');
        let content = line
            .strip_prefix(['>', '<'])
            .filter(|rest| rest.is_empty() || rest.starts_with(' '))
            .map_or(line, str::trim_start);
        match halves.last_mut() {
            _ if line.starts_with("< HTTP/") => {
                halves.push(Message {
                    part: Part::Response,
                    status: words.nth(2).and_then(|code| code.parse().ok()),
                    ..Message::default()
                });
            }
            None => {
                let (method, url) = (words.next().unwrap_or("").to_owned(), words.next().unwrap_or("").to_owned());
                halves.push(Message { method, url, ..Message::default() });
            }
            Some(half)
                if half.body.is_empty()
                    && (content.is_empty() || pattern!(r"^(?:\* )?[-0-9A-Za-z_]+: ").is_match(content)) => {}
            Some(half) => half.body.extend([content, "\n"]),
        }
    }
    halves
}

/// The http provider, which logs a status only when it retries.
fn retrying_client(logged: &Logged<'_>) -> Vec<Message> {
    let retried = logged.field(&["request"]);
    vec![match pattern!(r"^[A-Z]+ ([^ ]+) \(status: ([0-9]+)\)").captures(&retried) {
        Some(found) => Message {
            part: Part::Response,
            key: found[1].to_owned(),
            status: found[2].parse().ok(),
            ..Message::default()
        },
        None if retried.is_empty() => {
            let url = logged.field(&["url"]);
            Message {
                part: Part::LoneRequest,
                key: url.clone(),
                method: logged.field(&["method"]),
                url,
                ..Message::default()
            }
        }
        None => return Vec::new(),
    }]
}
