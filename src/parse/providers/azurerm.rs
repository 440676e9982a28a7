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
    shapes: &[
        HttpLogFormat {
            opens: |line| {
                line.starts_with("AzureRM Request:") || line.starts_with("AzureRM Response for ")
            },
            read: dump,
        },
        ECHO,
    ],
    per_request: &["etag"],
    is_poll: |operation| {
        pattern!("(?i-u)/(?:azure)?(?:async)?operation(?:s|results?|status(?:es)?)/")
            .is_match(operation)
    },
    rules: Some(&RULES),
    account_in: |text| {
        memchr::memchr(b'/', text.as_bytes())?;
        Some((
            pattern!("/subscriptions/([-0-9a-f]{36})")
                .captures(text)?
                .get(1)?
                .as_str(),
            true,
        ))
    },
    ..Provider::PLAIN
};

static RULES: RuleSet = RuleSet::new(&[Rule {
    name: "subscription-id",
    reason: "the same configuration runs in several Azure subscriptions",
    mask_level: MaskLevel::Derived,
    prefilter: &["subscriptions/"],
    mask: Mask::Pattern("(subscriptions/)[-0-9a-f]{36}", "${1}‹account›"),
    examples: [
        "/subscriptions/11111111-1111-1111-1111-111111111111/a",
        "/subscriptions/22222222-2222-2222-2222-222222222222/a",
        "/subscriptions/11111111-1111-1111-1111-111111111111/b",
    ],
}]);

fn dump(logged: &Logged<'_>) -> Vec<Message> {
    let answered = logged
        .first_line()
        .strip_prefix("AzureRM Response for ")
        .map(|url| url.trim_end().trim_end_matches(':'));
    let keyed = |half: Message| Message {
        key: answered
            .unwrap_or(&half.url)
            .splitn(4, '/')
            .last()
            .unwrap_or("")
            .to_owned(),
        ..half
    };
    wire::read(logged.message).map(keyed).into_iter().collect()
}
