//! Finds values that are already known to be secret, wherever else they occur. Such a value is
//! "learned": one place showed it to be a secret, for example by the name of its field.
//!
//! A log can repeat a secret escaped for JSON, XML or a URL, inside base64, or one line at a time.
//! [`KnownSecrets`] takes the known values, builds one search for every form (way of writing) of each
//! value, and gives the spans that match.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::encoded::{end_of_padding, is_base64_byte};
use super::names::is_informative;

/// The minimum length of a secret that is redacted everywhere. Shorter ones would match ordinary
/// words.
pub(crate) const MIN_LEARNED_LEN: usize = 6;

/// The minimum length for one line of a multi-line secret to be redacted on its own. Shorter lines
/// are likely to be syntax.
const MIN_LINE_LEN: usize = 12;

pub(super) struct KnownSecrets {
    finder: AhoCorasick,
    /// For each pattern of `finder`, whether it is a base64 form.
    is_base64: Vec<bool>,
}

impl KnownSecrets {
    /// `None` if there is nothing to search for. Short secrets are left out, and so are values that
    /// reveal nothing, such as `(sensitive value)`.
    pub(super) fn new(secrets: &BTreeSet<String>) -> Option<KnownSecrets> {
        // Each form to search for, and whether it is base64.
        let mut patterns = BTreeMap::new();
        for secret in secrets
            .iter()
            .filter(|secret| secret.len() >= MIN_LEARNED_LEN && is_informative(secret))
        {
            patterns.extend(in_base64(secret).map(|form| (form, true)));
            // The `-----BEGIN` and `-----END` lines of a PEM key are not secret.
            let lines = secret
                .lines()
                .map(str::trim)
                .filter(|line| line.len() >= MIN_LINE_LEN && !line.starts_with("-----"));
            let parts: BTreeSet<_> = lines
                .chain([secret.as_str(), secret.trim_end_matches('\n')])
                .collect();
            let parts = parts
                .into_iter()
                .filter(|part| part.len() >= MIN_LEARNED_LEN);
            patterns.extend(parts.flat_map(escaped_forms).map(|form| (form, false)));
        }
        if patterns.is_empty() {
            return None;
        }
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(patterns.keys())
            .ok()?;
        Some(KnownSecrets {
            finder,
            is_base64: patterns.into_values().collect(),
        })
    }

    pub(super) fn find(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let bytes = text.as_bytes();
        let is_encoded = |byte: &&u8| is_base64_byte(**byte);
        // The end of the last run (unbroken stretch) of base64 characters, so that no run is
        // scanned twice.
        let mut run_end = 0;
        self.finder.find_iter(text).map(move |found| {
            if !self.is_base64[found.pattern().as_usize()] {
                return found.range();
            }
            // A base64 match is widened to the whole encoded run, because the characters on either
            // side hold some of the secret's bits.
            let before = bytes[run_end.min(found.start())..found.start()]
                .iter()
                .rev();
            let start = found.start() - before.take_while(is_encoded).count();
            run_end = run_end.max(found.end());
            run_end += bytes[run_end..].iter().take_while(is_encoded).count();
            start..end_of_padding(text, run_end)
        })
    }
}

/// The value itself, and its escaped forms for JSON, Go, XML and URLs.
pub(super) fn escaped_forms(secret: &str) -> Vec<String> {
    if secret
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    {
        // No notation escapes these characters.
        return vec![secret.to_owned()];
    }
    let mut all = BTreeSet::from([secret.to_owned()]);
    // A secret inside a JSON policy is escaped twice: for JSON, then for the URL-encoded body or
    // the XML around it.
    let inner = quoted(secret);
    for text in inner.iter().map(String::as_str).chain([secret]) {
        let url: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
        // Go's encoders differ from these crates in `~` and `*`, and below in the XML quotes.
        let go_url = url.replace("%7E", "~").replace('*', "%2A");
        let xml = quick_xml::escape::escape(text).into_owned();
        let go_xml = xml.replace("&quot;", "&#34;").replace("&apos;", "&#39;");
        // A space in a URL is written as either `+` or `%20`.
        all.extend([url.replace('+', "%20"), go_url.replace('+', "%20")]);
        all.extend([url, go_url, xml, go_xml]);
    }
    all.extend(inner);
    // A body is quoted again as a field of a log record, and once more under `TF_LOG=json`.
    for _ in 0..2 {
        let again: Vec<_> = all.iter().flat_map(|text| quoted(text)).collect();
        all.extend(again);
    }
    all.into_iter().collect()
}

/// The inside of a quoted string, in three forms: that of most JSON encoders, that of Go's JSON
/// encoder, and that of hclog. hclog is Terraform's logging library, and escapes nothing but the
/// quotes.
fn quoted(text: &str) -> [String; 3] {
    let json = serde_json::Value::from(text).to_string();
    // Drop the enclosing quotes.
    let json = json[1..json.len() - 1].to_owned();
    let go = json
        .replace('&', "\\u0026")
        .replace('<', "\\u003c")
        .replace('>', "\\u003e");
    [json, go, text.replace('"', "\\\"")]
}

/// The base64 forms of a secret inside longer encoded text. Base64 works in groups of three
/// bytes, so there is one form for each of three offsets, in each alphabet. Characters at the edges
/// are dropped, since they also depend on the neighbouring bytes.
fn in_base64(secret: &str) -> impl Iterator<Item = String> {
    (0..3).flat_map(move |shift: usize| {
        // Zero bytes stand in for whatever precedes the secret in its group.
        let bytes = [&[0; 2][..shift], secret.as_bytes()].concat();
        // Three bytes make four characters. Keep the characters that hold only the secret's bits.
        let certain = (shift * 4).div_ceil(3)..bytes.len() * 4 / 3;
        [STANDARD_NO_PAD, URL_SAFE_NO_PAD]
            .map(|alphabet| alphabet.encode(&bytes)[certain.clone()].to_owned())
    })
}
