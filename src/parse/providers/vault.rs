//! The vault provider, which logs HTTP bodies under `TERRAFORM_VAULT_LOG_BODY=true`. This file says
//! which of their fields are secret, and how to recognise a token's accessor.

use super::{Provider, captured};
use crate::model::text::pattern;

pub(super) static PROVIDER: Provider = Provider {
    names: &["vault"],
    secret_fields,
    // An accessor identifies a token. It is 24 random letters and digits, and may have no digit at
    // all, so the general test for random words can miss it.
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

/// The secret fields of an operation. A secrets engine can be mounted at any path and accepts any
/// key, so a path is assumed to hold secrets unless it is known to be for settings.
fn secret_fields(operation: &str) -> &'static [&'static str] {
    let is_about_settings = pattern!(
        "/v1/(?:sys|auth|identity)/|/(?:config|roles?|static-roles|keys|metadata|issuers?)(?:/|$)"
    );
    if operation.contains("/auth/token/lookup") {
        &["id"]
    } else if operation.contains("/data/") {
        &["data"]
    } else if is_about_settings.is_match(operation) {
        &["secret_id"]
    } else if operation.starts_with("GET ") {
        &["data"]
    } else {
        &["*"]
    }
}
