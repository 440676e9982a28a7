//! Finds an attribute that a new version of a provider adds to all of its resources, or drops from
//! them, as aws 6 adds `region`.
//!
//! No single resource is the cause of that. So each resource's finding is marked as the provider's,
//! and a report gives them once, against the provider.

use foldhash::HashSet;
use indexmap::IndexMap;
use itertools::Itertools;
use thin_vec::thin_vec;

use crate::model::redact::Safe;
use crate::model::{Change, Command, FactKind, Finding, Pair, Path, Reason, ReasonKind};

/// A provider, one of its resources' attributes, and whether it is the bad run that has it.
type ProviderAttribute = (Safe, Path, bool);

/// `findings` must be sorted by their pair of commands.
pub(super) fn attribute_to_providers(findings: &mut [Finding], pairs: &[Pair<&Command>]) {
    for of_pair in findings.chunk_by_mut(|left, right| left.pair == right.pair) {
        if let Some(pair) = pairs.get(of_pair[0].pair)
            && pair.good.versions.providers != pair.bad.versions.providers
        {
            in_pair(of_pair, *pair);
        }
    }
}

fn in_pair(findings: &mut [Finding], pair: Pair<&Command>) {
    let mut groups: IndexMap<ProviderAttribute, Vec<usize>> = IndexMap::new();
    for (index, finding) in findings.iter().enumerate() {
        if let Some(key) = provider_attribute(finding, pair) {
            groups.entry(key).or_default().push(index);
        }
    }
    for ((name, ..), members) in groups {
        let types: HashSet<_> = members
            .iter()
            .map(|index| findings[*index].scope.resource_type())
            .collect();
        // Some types never get the attribute, as a global service has no region. So most will do.
        if types.len() < 2 || members.len() * 2 <= instances_with_values(pair.bad, &name) {
            continue;
        }
        for index in members {
            findings[index].is_provider_wide = true;
            findings[index].because.reasons = thin_vec![Reason::new(ReasonKind::Version, &name)];
        }
    }
}

/// The attribute, if the finding is about a top-level one that only one run has, and the resource's
/// provider has another version in each run.
fn provider_attribute(finding: &Finding, pair: Pair<&Command>) -> Option<ProviderAttribute> {
    let Change::Value(change) = &finding.change else {
        return None;
    };
    let has_value = change.values.as_ref().map(Option::is_some);
    let is_top_level = change.path.split_last().0.is_empty();
    let is_candidate = finding.counts()
        && change.fact_kind == FactKind::Attribute
        && has_value.good != has_value.bad
        && is_top_level;
    if !is_candidate {
        return None;
    }
    let name = finding.vertex()?.provider_name()?;
    let providers = pair.map(|command| &command.versions.providers);
    let (name, version) = providers.bad.iter().find(|(it, _)| it.as_str() == name)?;
    let has_other_version = providers.good.get(name)? != version;
    has_other_version.then(|| (name.clone(), change.path.clone(), has_value.bad))
}

/// How many of a provider's instances the command's plan lists attributes for.
fn instances_with_values(command: &Command, provider: &str) -> usize {
    let attributes = command.facts.table.of_kind(FactKind::Attribute);
    let vertices = attributes.filter_map(|(key, _)| key.vertex).dedup();
    vertices
        .filter(|vertex| vertex.provider_name() == Some(provider))
        .count()
}
