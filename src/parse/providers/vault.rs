//! The vault provider, which logs HTTP bodies under `TERRAFORM_VAULT_LOG_BODY=true`. This file says
//! which of their fields are secret, and how to recognise the accessor of a token or a mount.

use super::{Provider, captured};
use crate::model::text::pattern;

const ACCESSOR_LEN: usize = 24;

pub(super) static PROVIDER: Provider = Provider {
    names: &["vault"],
    secret_fields,
    // Finds accessors, so that they are masked as generated values. An accessor identifies a token
    // or a mount, and the general test for random words can miss both kinds. A token's accessor is
    // 24 random letters and digits, and may have no digit. A mount's accessor ends in eight
    // hexadecimal digits, which may include no letter: `auth_userpass_06571178`.
    generated_in: |text| {
        // A quick test: the text must be an accessor by itself, or JSON that may hold one.
        if text.len() != ACCESSOR_LEN && memchr::memchr(b'"', text.as_bytes()).is_none() {
            return Vec::new();
        }
        captured(
            pattern!(concat!(
                r#"accessor": ?"(?:([0-9A-Za-z]{24})|[-0-9a-z_]+_([0-9a-f]{8}))""#,
                "|^([0-9A-Za-z]{24})$"
            )),
            text,
        )
    },
    ..Provider::PLAIN
};

/// The body fields that hold secrets in an operation such as `GET /v1/secret/data/app`. A secrets
/// engine can be mounted at any path and accepts any key, so a path is assumed to hold secrets
/// unless it is known to be for settings.
fn secret_fields(operation: &str) -> &'static [&'static str] {
    let is_about_settings = pattern!(
        "/v1/(?:sys|auth|identity)/|/(?:config|roles?|static-roles|keys|metadata|issuers?)(?:/|$)"
    );
    if operation.contains("/auth/token/lookup") {
        // The `id` of a token is the token itself.
        &["id"]
    } else if operation.contains("/data/") {
        // Version 2 of the key-value engine has the secret under `data`, in requests and in
        // responses.
        &["data"]
    } else if is_about_settings.is_match(operation) {
        // Among settings, the credential of an AppRole is still a secret.
        &["secret_id"]
    } else if operation.starts_with("GET ") {
        // Any other read returns the secret under `data`.
        &["data"]
    } else {
        // Any other write may send the secret's keys at the top level. `*` means all fields.
        &["*"]
    }
}
