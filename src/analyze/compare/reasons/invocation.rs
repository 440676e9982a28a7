//! Finds the reasons for a finding that lie in how Terraform was run, and not in the graph.
//!
//! One run may have had `-target` or `-exclude`, another value for a variable, or another version
//! of Terraform or of a provider.
//!
//! A finding is one difference between the runs. A vertex is a node of Terraform's graph, such as a
//! resource instance. A `Reason` normally says why a vertex changes. A command's flags are stored
//! as the reasons that belong to no vertex, `facts.reasons(None)`, and each flag's text is its
//! `subject`.

use foldhash::HashSet;
use thin_vec::ThinVec;

use crate::model::{
    Address, Command, DESTROY, FactKind, Finding, Pair, Precision, Reason, ReasonKind, Side,
};

/// The flags that limit a plan, such as `-target` and `-exclude`, and that only one run has.
/// `-destroy` is left out, because it limits nothing.
pub(super) fn differing_flags(pair: Pair<&Command>) -> ThinVec<Reason> {
    let flags = pair.map(|command| {
        command
            .facts
            .reasons(None)
            .filter(|flag| flag.subject.as_str() != DESTROY)
            .collect::<HashSet<_>>()
    });
    let mut differing: ThinVec<_> = flags
        .good
        .symmetric_difference(&flags.bad)
        .map(|flag| (*flag).clone())
        .collect();
    differing.sort();
    differing
}

/// Whether a flag may explain the finding: one of the commands has a flag, and that same command
/// has no action at the finding's vertex. A finding without a vertex needs only the flag, and a
/// failure never qualifies.
pub(super) fn is_left_out(pair: Pair<&Command>, finding: &Finding) -> bool {
    let leaves_out = |command: &Command| {
        let has_flags = command.facts.reasons(None).next().is_some();
        has_flags
            && finding
                .vertex()
                .is_none_or(|vertex| command.facts.action(vertex).is_none())
    };
    !finding.is_failure() && pair.both().into_iter().any(leaves_out)
}

/// The version changes that may explain a finding. First comes the vertex's provider, or every
/// provider if there is no vertex. Then comes Terraform or OpenTofu itself.
pub(super) fn differing_versions(
    pair: Pair<&Command>,
    vertex: Option<&Address>,
) -> ThinVec<Reason> {
    let Pair { good, bad } = pair.map(|command| &command.versions);
    let provider = vertex.map(Address::provider_name);
    let mut reasons = ThinVec::new();
    for (name, version) in &bad.providers {
        let differs = good.providers.get(name).is_some_and(|old| old != version);
        if differs && provider.is_none_or(|provider| provider == Some(name.as_str())) {
            reasons.push(Reason::new(ReasonKind::Version, name));
        }
    }
    if let Some(tool) = &bad.tool
        && good.core_differs_from(bad)
    {
        reasons.push(Reason::new(ReasonKind::Version, tool));
    }
    reasons
}

/// The variables that the two command lines set differently.
pub(super) fn differing_variables(pair: Pair<&Command>) -> Vec<&Address> {
    let mut variables = Vec::new();
    // Only a log that names its Terraform version (`core`) also shows the command line.
    if pair.good.versions.core.is_none() || pair.bad.versions.core.is_none() {
        return variables;
    }
    for side in Side::BOTH {
        for (key, fact) in pair.get(side).facts.table.of_kind(FactKind::Argument) {
            let other = pair.get(side.other()).facts.table.get(key);
            if other.is_none_or(|other| !other.content.agrees(fact.content, Precision::Typed)) {
                variables.extend(key.vertex);
            }
        }
    }
    variables
}
