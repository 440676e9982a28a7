//! The kubernetes and kubectl providers: where their logs hold secrets, and which parts of an
//! object's name the server generated.

use super::{Provider, captured};
use crate::model::text::pattern;

pub(super) static PROVIDER: Provider = Provider {
    names: &["kubernetes", "kubectl"],
    // Request parameters that differ in every request, and so are left out of comparisons.
    per_request: &["resourceVersion"],
    // The body fields that hold secrets, given a call's method and path. A Secret has its content
    // under `data` or `stringData`, and a JSON patch to a Secret has it under `value`.
    secret_fields: |operation| {
        if operation.contains("/secrets") {
            &["data", "stringData", "value"]
        } else {
            &[]
        }
    },
    secrets_in: client_credentials,
    generated_in: name_suffixes,
    ..Provider::PLAIN
};

/// Finds the random suffixes of names that were made from `generateName`. `text` is a response or a
/// resource's id. The server appends five characters from an alphabet that has no vowels.
fn name_suffixes(text: &str) -> Vec<&str> {
    let in_response = pattern!(r#""name": ?"[-.0-9a-z]*?([0-9a-z]{5})",\s*"generateName""#);
    let in_id = pattern!(r"^[-./0-9a-z]+-([bcdfghjklmnpqrstvwxz24-9]{5})$");
    let mut suffixes = Vec::new();
    // Each `if` is a quick test that spares most texts the regex.
    if memchr::memchr(b'"', text.as_bytes()).is_some() {
        suffixes.extend(captured(in_response, text));
    }
    const SUFFIX_LEN: usize = 5;
    if text.bytes().nth_back(SUFFIX_LEN) == Some(b'-') {
        suffixes.extend(captured(in_id, text));
    }
    suffixes
}

/// The password and the token in a `[Configure]: [ClientConfig]=` line at TRACE. The settings are
/// printed without field names: the user, the password and the token follow the first inner braces.
fn client_credentials(line: &str) -> Vec<&str> {
    let settings = line
        .strip_prefix("[Configure]: [ClientConfig]=")
        .and_then(|settings| settings.split_once("} "));
    settings
        .into_iter()
        // Skip the user, and take the password and the token.
        .flat_map(|(_, rest)| rest.split(' ').skip(1).take(2))
        .collect()
}
