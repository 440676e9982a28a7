//! Finds the user's own part of a host name under a public service's domain.
//!
//! `ec2.eu-west-1.amazonaws.com` is everyone's, and a maintainer needs to see it. But in
//! `acme-logs.s3.amazonaws.com` and `acme.blob.core.windows.net` the first part names the user's
//! own bucket, database or account.
//!
//! Scrubbing makes a copy of a log that is safe to share. An `Identifier` is a text that is
//! replaced in that copy, except for its public suffix, which is kept.

use std::collections::BTreeSet;

use super::identifiers::{Identifier, IdentifierKind};
use crate::model::text::pattern;
use crate::model::text::token::is_id_like;

/// A name is bare where it occurs without the service's domain. A bare name is replaced only if it
/// is at least this long. A shorter one is too likely to occur in unrelated text.
const MIN_BARE_NAME_LEN: usize = 8;

/// The length of what the plugin SDK appends to a `name_prefix`: a timestamp and a counter.
const NAME_PREFIX_SUFFIX_LEN: usize = 26;

/// Adds to `found` each host name in `line` that has a user's name before a service's domain.
pub(super) fn find(line: &str, found: &mut BTreeSet<Identifier>) {
    // A quick test that rules out most lines.
    if !pattern!(r"\.(?:amazonaws\.com|windows\.net|azure\.(?:com|net)|googleapis\.com)")
        .is_match(line)
    {
        return;
    }
    // The two groups are the user's name and the service's domain. The name starts the line, or
    // follows an escape (`\n`, `%2F`) or a character that no host name has.
    let host = pattern!(concat!(
        r"(?:^|\\[nrt]|%[0-9A-F]{2}|[^-.0-9A-Za-z\\%])([0-9a-z][-.0-9a-z]*?)(\.(?:",
        r"s3(?:[-.][-.0-9a-z]+)?\.amazonaws\.com|execute-api\.[-0-9a-z]+\.amazonaws\.com",
        r"|(?:[a-z]{2}-[-a-z]+-[0-9]\.)?(?:rds|elb|es|cache|redshift|eks)\.amazonaws\.com",
        r"|elb\.[-0-9a-z]+\.amazonaws\.com",
        r"|(?:blob|dfs|file|queue|table|web)\.core\.windows\.net|(?:database|servicebus|redis\.cache)\.windows\.net",
        r"|vault\.azure\.net|(?:[a-z]+\.database|documents|openai)\.azure\.com|storage\.googleapis\.com))",
    ));
    for (_, [name, service]) in host.captures_iter(line).map(|groups| groups.extract()) {
        // In `eu-west-1.elb.amazonaws.com` the first part belongs to the service, not to the user.
        if pattern!("^(?:[a-z]{2}-[-a-z]+-[0-9]|privatelink|www)$").is_match(name) {
            continue;
        }
        let host = Identifier::new(format!("{name}{service}"), IdentifierKind::Host);
        found.insert(host.with_public_suffix(service.len()));
        // The name also occurs on its own, in the plan and as an id, so replace it there too. A
        // single word such as `backups` is too common for that.
        let is_single_word = name.bytes().all(|byte| byte.is_ascii_alphabetic());
        if name.len() >= MIN_BARE_NAME_LEN && !is_single_word {
            found.insert(Identifier::new(name, IdentifierKind::Host));
        }
    }
}

/// Marks a generated id at the end of a bucket's or host's name as public, so that it is not
/// replaced. If the id were replaced, a comparison of two scrubbed logs could not tell that it was
/// generated, and would report a new name. `generated_ids` are the ids that the log shows to be
/// generated.
pub(super) fn keep_generated_endings(
    identifiers: &mut BTreeSet<Identifier>,
    generated_ids: &BTreeSet<String>,
) {
    for mut identifier in std::mem::take(identifiers) {
        if identifier.kind == IdentifierKind::Host {
            let private = &identifier.text[..identifier.text.len() - identifier.public_suffix];
            let mut endings = private
                .match_indices('-')
                .map(|(dash, _)| &private[dash + 1..]);
            let generated = endings.find(|ending| is_generated(ending, generated_ids));
            identifier.public_suffix += generated.map_or(0, str::len);
        }
        identifiers.insert(identifier);
    }
}

/// Whether a name's ending is a generated id, or what the plugin SDK appends to a `name_prefix`.
fn is_generated(ending: &str, generated_ids: &BTreeSet<String>) -> bool {
    if generated_ids.contains(ending) {
        return true;
    }
    // If the log generates any id, a hexadecimal ending is taken to be such an id, written in
    // hexadecimal.
    if !generated_ids.is_empty() && pattern!("^[0-9a-f]{4,}$").is_match(ending) {
        return true;
    }
    // The timestamp starts with the year.
    ending.len() == NAME_PREFIX_SUFFIX_LEN && is_id_like(ending) && ending.starts_with("20")
}
