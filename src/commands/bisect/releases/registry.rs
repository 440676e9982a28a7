//! Lists a provider's versions through the registry protocol. As Terraform does, it finds the
//! `providers.v1` service in a `host` block or in `/.well-known/terraform.json`.

use anyhow::{Context, Result};
use semver::Version;
use serde_json::Value;

use super::credentials::Hosts;
use super::{Releases, listed};
use crate::commands::bisect::binaries::Tool;
use crate::commands::bisect::source::ProviderSource;
use crate::commands::http::shown;

impl Releases {
    pub(crate) fn provider_versions(&self, source: &ProviderSource) -> Result<Vec<Version>> {
        let hosts = Hosts::read(self.tool)?;
        // A token goes only to the host that it is for, and never in the clear.
        let get = |url: &str| {
            let host = url
                .strip_prefix("https://")
                .and_then(|rest| rest.split('/').next());
            self.client
                .get(url, host.and_then(|host| hosts.token(host)).as_deref())
        };
        let own_host = if self.tool == Tool::Terraform {
            "registry.terraform.io"
        } else {
            "registry.opentofu.org"
        };
        let host = source.host.as_deref().unwrap_or(own_host);
        let base = self
            .mirror
            .clone()
            .unwrap_or_else(|| format!("https://{host}"));
        let discovery = format!("{base}/.well-known/terraform.json");

        let service = match hosts
            .providers_service(host)
            .filter(|_| self.mirror.is_none())
        {
            Some(service) => Some(service.to_owned()),
            None => get(&discovery)?.and_then(|document| {
                Some(
                    serde_json::from_slice::<Value>(&document).ok()?["providers.v1"]
                        .as_str()?
                        .to_owned(),
                )
            }),
        };
        let service = service
            .map(|service| resolved(&discovery, &service))
            .or_else(|| {
                self.mirror
                    .as_ref()
                    .map(|mirror| format!("{mirror}/v1/providers"))
            })
            .with_context(|| {
                format!(
                    "{} names no provider registry; check the provider's host",
                    shown(&discovery)
                )
            })?;
        let url = format!(
            "{}/{}/{}/versions",
            service.trim_end_matches('/'),
            source.namespace,
            source.name
        );
        listed(&url, get(&url)?)
    }
}

/// Resolves a URL that may be relative against the URL of the document that holds it.
fn resolved(document: &str, reference: &str) -> String {
    let parts: Vec<_> = document.split('/').collect();
    let kept = match reference {
        _ if reference.contains("://") => return reference.to_owned(),
        _ if reference.starts_with('/') => 3,
        _ => parts.len() - 1,
    };
    format!(
        "{}/{}",
        parts[..kept.min(parts.len())].join("/"),
        reference.trim_start_matches('/')
    )
}
