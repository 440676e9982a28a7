//! Parses a provider's source address, such as `hashicorp/aws`, and matches it against the ways in
//! which a configuration or a lock file can name the same provider.

use std::fmt;

use crate::model::text::pattern;

/// A provider's source address. It is kept in lower case, since addresses ignore case and mirrors
/// are laid out in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ProviderSource {
    /// `None` is the default registry of Terraform or OpenTofu.
    pub host: Option<String>,
    pub namespace: String,
    pub name: String,
}

const PUBLIC_REGISTRIES: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];

impl ProviderSource {
    /// Parses `[HOST[:PORT]/]NAMESPACE/TYPE`. The type, such as `aws`, becomes `name`.
    pub(crate) fn parse(text: &str) -> Option<ProviderSource> {
        let text = text.to_lowercase();
        let parts = pattern!(r"^(?:([-.0-9a-z]+(?::[0-9]+)?)/)?([-_0-9a-z]+)/([-0-9a-z]+)$")
            .captures(&text)?;
        Some(ProviderSource {
            host: parts.get(1).map(|host| host.as_str().to_owned()),
            namespace: parts[2].to_owned(),
            name: parts[3].to_owned(),
        })
    }

    /// Whether a configuration's `source` means this provider. A bare type such as `aws` means
    /// `hashicorp/aws`.
    pub(crate) fn is_named_by(&self, source: &str) -> bool {
        let other = ProviderSource::parse(source)
            .or_else(|| ProviderSource::parse(&format!("hashicorp/{source}")));
        other.is_some_and(|other| {
            other.namespace == self.namespace
                && other.name == self.name
                && other.private_host() == self.private_host()
        })
    }

    /// The source as a user writes it: `hashicorp/aws` for a provider in a public registry.
    pub(crate) fn without_public_host(&self) -> ProviderSource {
        ProviderSource {
            host: self.private_host().map(str::to_owned),
            ..self.clone()
        }
    }

    /// The host, or `None` for a public registry. So an address in Terraform's registry equals the
    /// same address in OpenTofu's.
    fn private_host(&self) -> Option<&str> {
        self.host
            .as_deref()
            .filter(|host| !PUBLIC_REGISTRIES.contains(host))
    }
}

impl fmt::Display for ProviderSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(host) = &self.host {
            write!(f, "{host}/")?;
        }
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
