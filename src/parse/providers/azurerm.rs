//! The azurerm and azapi providers.
//!
//! This file reads the raw HTTP under `AzureRM Request:` and `AzureRM Response for URL:`,
//! recognises the polling of long-running operations, and masks subscription ids.

use super::Provider;
use super::http::{ECHO, HttpLogFormat, Logged, Message, wire};
use crate::model::text::pattern;
use crate::parse::mask::{Mask, MaskLevel, Rule, RuleSet};

pub(super) static PROVIDER: Provider = Provider {
    names: &["azurerm", "azapi"],
    // `opens` recognises a format by a log message's first line, and `read` parses the message.
    http_formats: &[
        HttpLogFormat {
            opens: |line| {
                line.starts_with("AzureRM Request:") || line.starts_with("AzureRM Response for ")
            },
            read: dump,
        },
        // Drops the `GET https://...` line that repeats each request.
        ECHO,
    ],
    // Request parameters that differ in every request, and so are left out of comparisons.
    per_request: &["etag"],
    // `operation` is a call's method and path. A poll has a path segment such as `/operations/`,
    // `/asyncOperations/` or `/operationResults/`.
    is_poll: |operation| {
        pattern!("(?i-u)/(?:azure)?(?:async)?operation(?:s|results?|status(?:es)?)/")
            .is_match(operation)
    },
    rules: Some(&RULES),
    account_in: subscription_in,
    ..Provider::PLAIN
};

static RULES: RuleSet = RuleSet::new(&[Rule {
    name: "subscription-id",
    reason: "the same configuration runs in several Azure subscriptions",
    // Applies to log lines and to values built from what an API assigned, but not to values that
    // the user wrote.
    mask_level: MaskLevel::Derived,
    prefilter: &["subscriptions/"],
    mask: Mask::Pattern("(subscriptions/)[-0-9a-f]{36}", "${1}‹account›"),
    // Test data: the first two must be equal after masking, and the third must still differ.
    examples: [
        "/subscriptions/11111111-1111-1111-1111-111111111111/a",
        "/subscriptions/22222222-2222-2222-2222-222222222222/a",
        "/subscriptions/11111111-1111-1111-1111-111111111111/b",
    ],
}]);

/// The subscription in a resource id. The flag says whether it is the caller's own subscription.
/// For Azure that is assumed, so the flag is always `true`.
fn subscription_in(text: &str) -> Option<(&str, bool)> {
    // A quick test that spares most ids the regex.
    memchr::memchr(b'/', text.as_bytes())?;
    let found = pattern!("/subscriptions/([-0-9a-f]{36})").captures(text)?;
    Some((found.get(1)?.as_str(), true))
}

/// Reads one raw request or response. A response's heading repeats the URL, so the URL's path is
/// the key that pairs the response with its request.
fn dump(logged: &Logged<'_>) -> Vec<Message> {
    let Some(mut message) = wire::read(logged.message) else {
        return Vec::new();
    };
    let url = match logged.first_line().strip_prefix("AzureRM Response for ") {
        Some(url) => url.trim_end().trim_end_matches(':'),
        None => &message.url,
    };
    // The path is what follows the third slash of `https://host/path`.
    message.key = url.splitn(4, '/').last().unwrap_or("").to_owned();
    vec![message]
}
