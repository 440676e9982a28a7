//! Pins a provider to one version in the scratch copy (a temporary copy of the user's
//! configuration), with override files and an edit of the lock file. Afterwards it checks in the
//! log that this version really ran, since `dev_overrides` in Terraform's CLI configuration can put
//! another build in its place.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::io::BufRead;
use std::path::Path;

use anyhow::{Result, bail};
use semver::Version;

use super::configuration::Configuration;
use super::copy::Scratch;
use super::lock_file;
use super::module::{ModuleSource, is_source};
use crate::commands::hcl::SyntaxNode;
use crate::commands::releases::binaries::Tool;
use crate::commands::releases::source::ProviderSource;
use crate::model::text::pattern;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pin {
    pub source: ProviderSource,
    pub version: Version,
}

impl Pin {
    /// Whether both pins are of one provider.
    pub(crate) fn is_for(&self, other: &Pin) -> bool {
        self.source.is_named_by(&other.source.to_string())
    }

    /// Pins the provider in `scratch`. Each module that requires the provider or constrains its
    /// version gets an override file, since Terraform needs every module's constraint to hold. The
    /// root module always gets an override file. The provider is also removed from the lock file.
    pub(crate) fn write(
        &self,
        configuration: &Configuration,
        scratch: &Scratch,
        tool: Tool,
    ) -> Result<()> {
        let topic = format!("provider_{}_{}", self.source.namespace, self.source.name);
        let source_files = configuration.files.iter().filter(|path| is_source(path));
        let mut is_root_pinned = false;
        for folder in source_files
            .filter_map(|path| path.parent())
            .collect::<BTreeSet<_>>()
        {
            // A folder that does not parse may be unused. If it is used, init says what is wrong
            // with it.
            let Ok(Some(module)) = ModuleSource::read(folder, tool) else {
                continue;
            };
            let text = self.overrides(&module)?;
            if !text.is_empty() {
                is_root_pinned |= folder == configuration.folder;
                std::fs::write(
                    scratch.place_of(folder).join(module.override_name(&topic)),
                    text,
                )?;
            }
        }
        if !is_root_pinned {
            // The root module may already use the provider's type, such as `aws`, as the local name
            // of a different provider.
            let is_taken =
                requirements(&configuration.root).contains_key(self.source.name.as_str());
            let name = if is_taken {
                &format!("tflogdiff-pinned-{}", self.source.name)
            } else {
                &self.source.name
            };
            let aliases = [];
            let text = self.requirement(name, &self.source.to_string(), &aliases);
            std::fs::write(
                scratch
                    .folder
                    .join(configuration.root.override_name(&topic)),
                text,
            )?;
        }
        lock_file::remove(&scratch.folder, &self.source)
    }

    /// Fails if the log shows the provider starting, but never from where the pinned version is
    /// installed. That path, in a `starting plugin: path=` line, contains
    /// `/NAMESPACE/TYPE/VERSION/`.
    pub(crate) fn check(&self, log: &Path) -> Result<()> {
        let installed = format!(
            "/{}/{}/{}/",
            self.source.namespace, self.source.name, self.version
        )
        .to_lowercase();
        let mut other_path = None;
        for line in std::io::BufReader::new(std::fs::File::open(log)?).split(b'\n') {
            // Windows paths have backslashes, which are doubled where the path is quoted.
            let line = String::from_utf8_lossy(&line?)
                .to_lowercase()
                .replace('\\', "/")
                .replace("//", "/");
            // Group 1 is the plugin's path up to the provider's type, and group 2 is that type.
            let started = pattern!(
                r#"starting plugin: path="?(.*/terraform-provider-([-0-9a-z]+))[^/]* args="#
            )
            .captures(&line);
            match started.filter(|found| found[2] == self.source.name) {
                Some(found) if found[1].contains(&installed) => return Ok(()),
                Some(found) => other_path = Some(found[1].to_owned()),
                None => {}
            }
        }
        match other_path {
            Some(path) => bail!(
                "{} {} was installed, but {path} ran; remove it from dev_overrides in your CLI configuration",
                self.source,
                self.version
            ),
            None => Ok(()),
        }
    }

    /// The text of an override file that replaces each of the module's constraints on the provider.
    /// It is empty if the module has none.
    fn overrides(&self, module: &ModuleSource) -> Result<String> {
        let required = requirements(module);
        // A provider without a `source` goes by its local name.
        let source_of = |name: &'_ str| {
            required
                .get(name)
                .and_then(|entry| entry.text("source"))
                .unwrap_or(name)
                .to_owned()
        };
        let mut text = String::new();
        for (name, entry) in required
            .iter()
            .filter(|(name, _)| self.source.is_named_by(&source_of(name)))
        {
            let aliases: Vec<_> = entry
                .all("configuration_aliases")
                .filter_map(|alias| alias.0.as_str())
                .collect();
            text += &self.requirement(name, &source_of(name), &aliases);
        }
        // A `provider` block can hold a constraint too, in its deprecated `version` argument.
        for (name, block) in module.blocks("provider").flat_map(SyntaxNode::entries) {
            if block.text("version").is_some() && self.source.is_named_by(&source_of(name)) {
                let alias = block
                    .text("alias")
                    .map(|alias| format!("alias = \"{alias}\"\n"))
                    .unwrap_or_default();
                writeln!(
                    text,
                    "provider \"{name}\" {{\n{alias}version = \"= {}\"\n}}",
                    self.version
                )?;
            }
        }
        Ok(text)
    }

    /// A `terraform` block that requires the pinned version of `source` under the local name
    /// `name`.
    fn requirement(&self, name: &str, source: &str, aliases: &[&str]) -> String {
        let mut entry = format!("source = \"{source}\"\nversion = \"= {}\"\n", self.version);
        if !aliases.is_empty() {
            entry += &format!("configuration_aliases = [{}]\n", aliases.join(", "));
        }
        format!("terraform {{\nrequired_providers {{\n{name} = {{\n{entry}}}\n}}\n}}\n")
    }
}

/// The module's `required_providers` entries, by local name. An entry in a later file replaces an
/// earlier one entirely.
fn requirements(module: &ModuleSource) -> BTreeMap<&str, SyntaxNode<'_>> {
    module
        .blocks("terraform")
        .flat_map(|block| block.all("required_providers"))
        .flat_map(SyntaxNode::entries)
        .collect()
}
