//! What tflogdiff knows about individual providers, one file each.
//!
//! A [`Provider`] says how that provider logs HTTP, which of its values are generated, and where
//! its secrets are. Other modules look these up by provider name or resource type. To add a
//! provider, write its file and list it in [`ALL`].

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

use self::http::HttpLogFormat;
use crate::parse::mask::RuleSet;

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

/// The provider name given to state backends, which log HTTP as providers do, but from inside
/// Terraform.
pub(crate) const BACKEND: &str = "backend";

/// The name given to a provider that runs inside the process of an acceptance test.
pub(crate) const IN_PROCESS: &str = "test";

/// The rules for the providers in `names`. Fill in the fields that differ from [`Provider::PLAIN`].
pub(crate) struct Provider {
    pub names: &'static [&'static str],
    /// The formats in which it logs HTTP. Those of the plugin SDK and of common clients need not be
    /// listed, since they are tried for every provider.
    pub http_formats: &'static [HttpLogFormat],
    /// Request parameters that differ in every request, such as `ClientToken`.
    pub per_request: &'static [&'static str],
    /// Whether an API operation only polls the progress of a long-running one.
    pub is_poll: fn(&str) -> bool,
    /// Given an operation, the request and response fields that hold secrets although their names
    /// do not say so. `*` means all fields.
    pub secret_fields: fn(&str) -> &'static [&'static str],
    /// Finds the secrets in one of the provider's free-form log lines.
    pub secrets_in: fn(&str) -> Vec<&str>,
    /// Finds, in a free-form log line, the name and value of a sensitive parameter that the logged
    /// request hides.
    pub withheld_in: fn(&str) -> Option<(&str, &str)>,
    /// Each attribute that the provider copies into computed attributes, with the names of those:
    /// `tags` into `tags_all`. The copies are not marked sensitive.
    pub copies: &'static [(&'static str, &'static [&'static str])],
    /// Finds the name of the object that a free-form log line is about.
    pub object_in: fn(&str) -> Option<&str>,
    /// Masks that apply to the text of any command that uses this provider.
    pub rules: Option<&'static RuleSet>,
    /// Finds the first cloud account in an id, a response or a path. The flag says whether the text
    /// shows it to be the caller's own account.
    pub account_in: fn(&str) -> Option<(&str, bool)>,
    /// Finds the parts of an id or a response that the API generated, and that the general rules
    /// would miss.
    pub generated_in: fn(&str) -> Vec<&str>,
    /// Given a resource type, the kind of value that it generates locally, if any.
    pub generates: fn(&str) -> Option<Generates>,
    /// Given a resource type, an attribute that forces replacement although a plan does not always
    /// mark it so.
    pub replaced_by: fn(&str) -> Option<&'static str>,
    /// The URLs of its calls come from the configuration, and not from an endpoint that the
    /// environment chose.
    pub calls_configured_urls: bool,
}

/// How a resource type makes values that differ from run to run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Generates {
    /// Its id is the value.
    Id,
    /// Its id is the value, and can be recognised by its shape even if the log never shows it as an
    /// id.
    RecognisableId,
    /// Its id is the value's bytes in base64, and it offers them in other encodings too.
    EncodedId,
    /// A secret, which the log never shows.
    Secret,
    /// A key or a certificate. The log never shows it being made, but its shape is recognisable.
    Key,
    /// Other values that the log never shows.
    Hidden,
}

impl Provider {
    const PLAIN: Provider = Provider {
        names: &[],
        http_formats: &[],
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

/// The rules for the provider with this name. If the name does not identify one, as with a built-in
/// plugin's lines, the rules of all providers are returned.
pub(crate) fn named(name: &str) -> impl Iterator<Item = &'static Provider> + Clone {
    let matches_all = is_unnamed(name);
    ALL.iter()
        .copied()
        .filter(move |provider| matches_all || provider.names.contains(&name))
}

pub(crate) fn is_unnamed(provider: &str) -> bool {
    matches!(provider, "" | "terraform" | "sdk" | BACKEND | IN_PROCESS)
}

/// The provider's name, which by convention starts a resource type: `aws` for `data.aws_ami`.
pub(crate) fn name_in_type(resource_type: &str) -> &str {
    let mut name = resource_type;
    while let Some(rest) = name.strip_prefix("data.") {
        name = rest;
    }
    let end = name.bytes().position(|byte| byte == b'_');
    &name[..end.unwrap_or(name.len())]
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

/// For each match of `pattern`, the text of the first group that took part in it.
fn captured<'a>(pattern: &regex::Regex, text: &'a str) -> Vec<&'a str> {
    // `is_match` is faster than capturing, and nearly all texts have no match.
    if !pattern.is_match(text) {
        return Vec::new();
    }
    pattern
        .captures_iter(text)
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
        .collect()
}

/// Returns a test for whether a parameter is one that differs in each of the provider's requests.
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
