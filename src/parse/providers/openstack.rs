//! The openstack provider, which logs HTTP in a format of its own under `OS_DEBUG=1`.

use super::Provider;
use super::http::{HttpLogFormat, Logged, Message, MessagePart};

pub(super) static PROVIDER: Provider = Provider {
    names: &["openstack"],
    // `opens` recognises a format by a log message's first line, and `read` parses the message.
    http_formats: &[HttpLogFormat {
        opens: |line| {
            // `Re` starts both `Request` and `Response`.
            const START: &str = "OpenStack Re";
            line.get(..START.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(START))
        },
        read: read_record,
    }],
    ..Provider::PLAIN
};

/// Reads one record, such as `OpenStack Request URL: GET https://...`. The URL, the status and each
/// body are separate records with no id to link them. Before Terraform 0.9 the status is not
/// logged.
fn read_record(logged: &Logged<'_>) -> Vec<Message> {
    let Some((label, value)) = logged
        .message
        .get("OpenStack ".len()..)
        .and_then(|text| text.split_once(':'))
    else {
        return Vec::new();
    };
    let value = value.trim().to_owned();
    vec![match (label, value.split_once(' ')) {
        ("Request URL", Some((method, url))) => Message {
            method: method.to_owned(),
            url: url.to_owned(),
            ..Message::default()
        },
        ("Request Body" | "Request Options", _) => Message {
            part: MessagePart::RequestBody,
            body: value,
            ..Message::default()
        },
        ("Response Code", _) => Message {
            part: MessagePart::Response,
            status: value.parse().ok(),
            ..Message::default()
        },
        ("Response Body", _) => Message {
            part: MessagePart::ResponseBody,
            body: value,
            ..Message::default()
        },
        _ => return Vec::new(),
    }]
}
