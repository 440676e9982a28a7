//! What is particular to each provider, in a file of its own. To add one, write its file and list it in [`ALL`].

mod aws;
mod azuread;
mod azurerm;
mod google;
mod helm;
pub(crate) mod http;
mod http_source;
mod kubernetes;
mod openstack;
mod restapi;
mod sdk;
mod utility;
mod vault;

use self::http::Shape;
use crate::mask::RuleSet;

pub(crate) static ALL: &[&Provider] = &[
    &aws::PROVIDER,
    &azuread::PROVIDER,
    &azurerm::PROVIDER,
    &google::PROVIDER,
    &helm::PROVIDER,
    &http_source::PROVIDER,
    &kubernetes::PROVIDER,
    &openstack::PROVIDER,
    &restapi::PROVIDER,
    &utility::PROVIDER,
    &vault::PROVIDER,
];

/// State backends log their traffic as providers do, but from inside Terraform.
pub(crate) const BACKEND: &str = "backend";

/// A provider that runs inside an acceptance test.
pub(crate) const IN_PROCESS: &str = "test";

/// Everything here applies to the named providers alone. Start from [`Provider::PLAIN`].
pub(crate) struct Provider {
    pub names: &'static [&'static str],
    /// How it logs HTTP. The shapes of the plugin SDK and of common clients are tried for every provider.
    pub shapes: &'static [Shape],
    /// Parameters that its client makes up for each request.
    pub per_request: &'static [&'static str],
    /// Whether an operation only asks how a long one is going.
    pub is_poll: fn(&str) -> bool,
    /// The fields of an operation's request and response that hold a secret, though their names do not say so. `*` is all.
    pub secret_fields: fn(&str) -> &'static [&'static str],
    /// The secrets in a line of its own prose.
    pub secrets_in: fn(&str) -> Vec<&str>,
    /// The name and value of a sensitive parameter, in a line of its own prose, that its logged request withholds.
    pub withheld_in: fn(&str) -> Option<(&str, &str)>,
    /// Attributes whose value it repeats in computed ones, and those. A copy is not marked sensitive.
    pub copies: &'static [(&'static str, &'static [&'static str])],
    /// The name of the object that a line of its own prose is about.
    pub object_in: fn(&str) -> Option<&str>,
    /// Masks for the text of a command that uses it.
    pub rules: Option<&'static RuleSet>,
    /// The first cloud account in an id, a response or a path, and whether it is stated to be the caller's.
    pub account_in: fn(&str) -> Option<(&str, bool)>,
    /// The parts of an id or a response that its API generated, and that no general test would find.
    pub generated_in: fn(&str) -> Vec<&str>,
    /// What a resource type of it makes up by itself.
    pub generates: fn(&str) -> Option<Generates>,
    /// The attribute that replaces a resource of a type, where a plan does not always mark it.
    pub replaced_by: fn(&str) -> Option<&'static str>,
    /// Its calls go where the configuration says, and not to an endpoint that the environment chose.
    pub calls_configured_urls: bool,
}

/// How a resource type makes values that differ from run to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Generates {
    /// Its id is the value.
    Id,
    /// Its id is the value, in a shape that gives it away even when the log does not announce it.
    RecognisableId,
    /// Its id is the value's bytes in base64, and it offers them in other encodings too.
    EncodedId,
    /// A secret, which the log never shows.
    Secret,
    /// A key or a certificate, which the log never shows, but whose shape gives it away.
    Key,
    /// Other values that the log never shows.
    Hidden,
}

impl Provider {
    const PLAIN: Provider = Provider {
        names: &[],
        shapes: &[],
        per_request: &[],
        is_poll: |_| false,
        secret_fields: |_| &[],
        secrets_in: |_| Vec::new(),
        withheld_in: |_| None,
        copies: &[],
        object_in: |_| None,
        rules: None,
        account_in: |_| None,
        generated_in: |_| Vec::new(),
        generates: |_| None,
        replaced_by: |_| None,
        calls_configured_urls: false,
    };
}

/// What is known of a provider. A line that does not say whose it is, as a built-in plugin's, could be anyone's.
pub(crate) fn named(name: &str) -> impl Iterator<Item = &'static Provider> + Clone {
    let is_anyones = is_unnamed(name);
    ALL.iter()
        .copied()
        .filter(move |provider| is_anyones || provider.names.contains(&name))
}

pub(crate) fn is_unnamed(provider: &str) -> bool {
    matches!(provider, "" | "terraform" | "sdk" | BACKEND | IN_PROCESS)
}

/// By convention a type starts with its provider's name.
pub(crate) fn name_in_type(resource_type: &str) -> &str {
    let mut name = resource_type;
    while let Some(rest) = name.strip_prefix("data.") {
        name = rest;
    }
    &name[..name
        .bytes()
        .position(|byte| byte == b'_')
        .unwrap_or(name.len())]
}

pub(crate) fn generates(resource_type: &str) -> Option<Generates> {
    named(name_in_type(resource_type)).find_map(|provider| (provider.generates)(resource_type))
}

pub(crate) fn replaced_by(resource_type: &str) -> Option<&'static str> {
    named(name_in_type(resource_type)).find_map(|provider| (provider.replaced_by)(resource_type))
}

pub(crate) fn copies(
    resource_type: &str,
) -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    let name = name_in_type(resource_type);
    ALL.iter()
        .filter(move |provider| provider.names.contains(&name))
        .flat_map(|provider| provider.copies.iter().copied())
}

pub(crate) fn calls_configured_urls(name: &str) -> bool {
    ALL.iter()
        .any(|provider| provider.calls_configured_urls && provider.names.contains(&name))
}

pub(crate) fn is_poll(provider: &str, operation: &str) -> bool {
    operation.starts_with("GET ") && named(provider).any(|provider| (provider.is_poll)(operation))
}

/// What the first group of a pattern captures, each time.
fn captured<'a>(pattern: &regex::Regex, text: &'a str) -> Vec<&'a str> {
    // It is the faster search, and nearly always the only one.
    if !pattern.is_match(text) {
        return Vec::new();
    }
    pattern
        .captures_iter(text)
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
        .collect()
}

/// Tells whether the provider's client makes a parameter up for each request.
pub(crate) fn per_request(provider: &str) -> impl Fn(&str) -> bool + use<> {
    let lists: Vec<_> = named(provider)
        .map(|provider| provider.per_request)
        .collect();
    move |parameter| {
        lists
            .iter()
            .any(|list| list.contains(&parameter.trim_start_matches('?')))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_fits_its_examples() {
        ALL.iter()
            .filter_map(|provider| provider.rules)
            .for_each(RuleSet::check_examples);
    }

    #[test]
    fn what_one_provider_does_says_nothing_of_another() {
        assert!(per_request("google")("fingerprint") && !per_request("vault")("fingerprint"));
        assert!(
            http::recognises("aws", "HTTP Request Sent")
                && !http::recognises("vault", "HTTP Request Sent")
        );
        assert!(
            http::recognises(BACKEND, "HTTP Request Sent")
                && http::recognises("any", "Sending HTTP Request")
        );
    }
}
