//! The azuread provider. It logs raw HTTP under a `Begin AzureAD Request` or
//! `Begin AzureAD Response` banner, with a `Request ID:` line that pairs the two.

use super::Provider;
use super::http::{HttpLogFormat, Logged, Message, wire};

pub(super) static PROVIDER: Provider = Provider {
    names: &["azuread"],
    // `opens` recognises a format by a log message's first line, and `read` parses the message.
    http_formats: &[HttpLogFormat {
        // `Re` starts both `Request` and `Response`.
        opens: |line| line.contains("Begin AzureAD Re"),
        read: dump,
    }],
    ..Provider::PLAIN
};

/// Reads one raw request or response. Its `key`, the request id, is what pairs the two.
fn dump(logged: &Logged<'_>) -> Vec<Message> {
    let key = logged
        .message
        .lines()
        .find_map(|line| line.strip_prefix("Request ID: "))
        .unwrap_or("")
        .trim()
        .to_owned();
    wire::read(logged.message)
        .map(|message| Message { key, ..message })
        .into_iter()
        .collect()
}
