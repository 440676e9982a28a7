//! Lists a provider's versions through the registry protocol. As Terraform does, it finds the
//! `providers.v1` service in a `host` block of the CLI configuration, or in the host's discovery
//! document, `/.well-known/terraform.json`.

use anyhow::{Result, bail};
use semver::Version;
use serde_json::Value;

use super::credentials::Hosts;
use super::{Releases, versions_in};
use crate::commands::http::printable_url;
use crate::commands::releases::binaries::Tool;
use crate::commands::releases::source::ProviderSource;

impl Releases {
    pub(crate) fn provider_versions(&self, source: &ProviderSource) -> Result<Vec<Version>> {
        let hosts = Hosts::read(self.tool)?;
        // A token is sent only to the host that it is for, and only over HTTPS.
        let get = |url: &str| {
            let host = url
                .strip_prefix("https://")
                .and_then(|rest| rest.split('/').next());
            self.client
                .get(url, host.and_then(|host| hosts.token(host)).as_deref())
        };
        let default_host = if self.tool == Tool::Terraform {
            "registry.terraform.io"
        } else {
            "registry.opentofu.org"
        };
        let host = source.host.as_deref().unwrap_or(default_host);
        let base = self
            .mirror
            .clone()
            .unwrap_or_else(|| format!("https://{host}"));
        let discovery = format!("{base}/.well-known/terraform.json");

        // A `host` block in the CLI configuration describes the real registry, so it does not apply
        // to a mirror.
        let configured = match self.mirror {
            Some(_) => None,
            None => hosts.providers_service(host),
        };
        let service = match configured {
            Some(service) => Some(service.to_owned()),
            None => get(&discovery)?.and_then(|document| providers_service(&document)),
        };
        let service = match (service, &self.mirror) {
            (Some(service), _) => resolved(&discovery, &service),
            // A mirror without a discovery document is taken to use the public registries' path.
            (None, Some(mirror)) => format!("{mirror}/v1/providers"),
            (None, None) => bail!(
                "{} names no provider registry; check the provider's host",
                printable_url(&discovery)
            ),
        };
        let url = format!(
            "{}/{}/{}/versions",
            service.trim_end_matches('/'),
            source.namespace,
            source.name
        );
        versions_in(&url, get(&url)?)
    }
}

/// The URL of the provider registry in a host's `terraform.json`.
fn providers_service(document: &[u8]) -> Option<String> {
    let services: Value = serde_json::from_slice(document).ok()?;
    Some(services["providers.v1"].as_str()?.to_owned())
}

/// Resolves a URL that may be relative against the URL of the document that holds it.
fn resolved(document: &str, reference: &str) -> String {
    if reference.contains("://") {
        return reference.to_owned();
    }
    let parts: Vec<_> = document.split('/').collect();
    // A reference that starts with `/` keeps only `https://host`, which is the first three parts:
    // `https:`, an empty part, and the host. Any other reference replaces only the last part, the
    // document's own name.
    let kept = if reference.starts_with('/') {
        3
    } else {
        parts.len() - 1
    };
    format!(
        "{}/{}",
        parts[..kept.min(parts.len())].join("/"),
        reference.trim_start_matches('/')
    )
}
