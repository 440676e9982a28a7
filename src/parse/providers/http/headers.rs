//! Picks the headers of an HTTP message that can explain an outcome, such as
//! `x-amz-transition-default-minimum-object-size` or `Retry-After`.
//!
//! Most headers are credentials, or differ in every message. Those are never kept.

use crate::model::text::{Starts, pattern};

/// Longer values are not settings.
const MAX_VALUE_LEN: usize = 200;

/// The starts of the routine headers that the AWS SDK logs with every call. Testing for them first
/// spares most headers the regex.
static COMMONEST: Starts = Starts::new(&[
    "amz_sdk_",
    "authorization",
    "content_",
    "date",
    "x_amz_date",
    "x_amz_target",
    "x_amzn_requestid",
]);

/// The kept headers of one message, as `name: value` lines.
#[derive(Clone, Debug, Default)]
pub(crate) struct Headers(ecow::EcoString);

impl Headers {
    /// Keeps the header unless it is routine. `value` is called only if it is kept.
    pub(super) fn add(&mut self, name: &str, value: impl FnOnce() -> String) {
        if COMMONEST.matches(name) {
            return;
        }
        let routine = pattern!(concat!(
            "(?i-u)auth|token|cookie|key|secret|sign|credential|session|password|date|time|expires",
            "|modified|content|encoding|accept|agent|client|sdk|host|server$|connection|cache|vary",
            "|id$|id[-_]2|trace|checksum|sha256|crc|etag|location|target|security|options|protection",
            "|policy$|ratelimit|^via|^age|pragma|alt-svc|^cf-|access[-_]control|namespace|uid",
            "|^status$"
        ));
        if routine.is_match(name) {
            return;
        }
        let value = value();
        if value.len() <= MAX_VALUE_LEN && !value.contains('\n') {
            for part in [&name.to_ascii_lowercase(), ": ", &value, "\n"] {
                self.0.push_str(part);
            }
        }
    }

    /// Each name, in lower case, with its value.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter_map(|line| line.split_once(": "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_kept_and_a_credential_or_a_request_id_is_not() {
        let mut headers = Headers::default();
        for name in [
            "Authorization",
            "X-Api-Version",
            "x_amzn_requestid",
            "X-Vault-Token",
        ] {
            headers.add(name, || "2".to_owned());
        }
        assert_eq!(Vec::from_iter(headers.iter()), [("x-api-version", "2")]);
    }
}
