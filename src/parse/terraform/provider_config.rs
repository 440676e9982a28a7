//! Reads which provider configuration a resource uses. A different alias often means a different
//! region or account.
//!
//! ```text
//! ProviderTransformer: "a_b.c (expand)" (*terraform.Node) needs provider["example.com/x/a"].west
//! ```

use super::{Out, addresses};
use crate::model::FactKind;
use crate::model::text::{begins, split_once};

const START: &str = "ProviderTransformer: \"";

/// Emits the resource's provider configuration, such as `aws.west`, if it has an alias. Nothing is
/// emitted for a resource that uses the default configuration.
pub(super) fn read(text: &str, out: &mut Out<'_>) {
    // Without an alias, the record ends at the bracket of `provider["..."]`.
    if !begins(text, START) || text.ends_with(']') {
        return;
    }
    if let Some((vertex, rest)) = text[START.len()..].rsplit_once("\" (*")
        && let Some((_, provider)) = split_once(rest, "provider[\"")
        && let Some((source, alias)) = split_once(provider, "\"].")
    {
        let name = format!("{}.{alias}", addresses::provider_name(source));
        // A resource has only one such fact, so the fact's name is empty.
        out.fact(Some(vertex), FactKind::ProviderConfig, "", &name);
    }
}
