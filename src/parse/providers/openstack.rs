//! The openstack provider, which logs HTTP in a format of its own under `OS_DEBUG=1`.

use super::Provider;
use super::http::{HttpLogFormat, Logged, Message, MessagePart};

pub(super) static PROVIDER: Provider = Provider {
    names: &["openstack"],
    http_formats: &[HttpLogFormat {
        opens: |line| {
            line.get(..12)
                .is_some_and(|start| start.eq_ignore_ascii_case("OpenStack Re"))
        },
        read: piece,
    }],
    ..Provider::PLAIN
};

/// Reads one record, such as `OpenStack Request URL: GET https://...`. The URL, the status and each
/// body are separate records with no id to link them. Before 0.9 the status is not logged.
fn piece(logged: &Logged<'_>) -> Vec<Message> {
    let Some((piece, value)) = logged
        .message
        .get("OpenStack ".len()..)
        .and_then(|text| text.split_once(':'))
    else {
        return Vec::new();
    };
    let value = value.trim().to_owned();
    vec![match (piece, value.split_once(' ')) {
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
