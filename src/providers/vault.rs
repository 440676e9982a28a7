//! The vault provider, which logs bodies under `TERRAFORM_VAULT_LOG_BODY=true`.

use super::{Provider, captured};
use crate::text::pattern;

pub(super) static PROVIDER: Provider = Provider {
    names: &["vault"],
    secret_fields,
    // An accessor is 24 letters and digits, and need not have any digit. It is a token's id.
    generated_in: |text| {
        if text.len() != 24 && memchr::memchr(b'"', text.as_bytes()).is_none() {
            return Vec::new();
        }
        captured(
            pattern!(r#"accessor": ?"([0-9A-Za-z]{24})"|^([0-9A-Za-z]{24})$"#),
            text,
        )
    },
    ..Provider::PLAIN
};

/// A store of secrets can be mounted anywhere and takes any key, so a path is one unless it is known to be something else.
fn secret_fields(operation: &str) -> &'static [&'static str] {
    let is_about_settings = pattern!(
        "/v1/(?:sys|auth|identity)/|/(?:config|roles?|static-roles|keys|metadata|issuers?)(?:/|$)"
    );
    match operation {
        _ if operation.contains("/auth/token/lookup") => &["id"],
        _ if operation.contains("/data/") => &["data"],
        _ if is_about_settings.is_match(operation) => &["secret_id"],
        _ if operation.starts_with("GET ") => &["data"],
        _ => &["*"],
    }
}
