//! Decides which other difference between two runs a finding follows from.
//!
//! `tracer.rs` reads one run, so the upstream change that it finds may be the same in both runs.
//! This module accepts that change only if the runs differ in it. Otherwise the module looks for
//! evidence that needs both runs, such as `count = 2 → 1` upstream of `name = "web-2" → "web-1"`.
//!
//! A finding is one difference between the runs. Its source is the vertex (such as a resource
//! instance) whose difference it follows from. A block is an address without instance keys: `a_b.c`
//! for the instance `a_b.c[0]`.

use foldhash::{HashMap, HashSet};

use super::tracer::ChainStep;
use crate::model::{
    Address, Change, ChangeKind, Command, Direction, Finding, Graph, Pair, Passage, Role,
    ValueChange,
};

/// At most this many changes of one block are tried as the source of another change.
const MAX_TRIED: usize = 64;

/// The findings of one pair of commands, indexed by where they are in the dependency graph.
pub(super) struct FindingIndex<'a> {
    /// The findings that can cause a change elsewhere (see `can_spread`), by block.
    by_block: HashMap<&'a Address, Vec<&'a Finding>>,
    /// For each block, the nearest block upstream that is in `by_block`.
    nearest: HashMap<&'a Address, &'a Address>,
    /// The dependencies that only one run has.
    changed_edges: HashSet<(&'a Address, &'a Address)>,
}

impl<'a> FindingIndex<'a> {
    pub(super) fn new(pair: Pair<&'a Command>, findings: &'a [Finding]) -> Self {
        let mut by_block: HashMap<_, Vec<_>> = HashMap::default();
        let mut changed_edges = HashSet::default();
        for finding in findings {
            let Some(vertex) = finding.vertex() else {
                continue;
            };
            if let Change::Edge { target, .. } = &finding.change {
                changed_edges.insert((vertex, target));
            } else if can_spread(finding) {
                by_block.entry(vertex.block()).or_default().push(finding);
            }
        }
        FindingIndex {
            nearest: nearest_changed(pair, by_block.keys().copied()),
            by_block,
            changed_edges,
        }
    }

    /// Whether the finding is a change, and not a failure or a note, and has another change
    /// upstream. The upstream change need not explain the finding.
    pub(super) fn is_downstream(&self, finding: &Finding) -> bool {
        finding.role == Role::Change
            && !finding.is_failure()
            && self.nearest_upstream(finding).is_some()
    }

    /// The vertex whose difference `finding` follows from. `step` is what one run shows about the
    /// finding's immediate cause.
    pub(super) fn source_of(&self, finding: &Finding, step: Option<ChainStep>) -> Option<Address> {
        let vertex = finding.vertex()?;
        if let Some(step) = step {
            if let Some(next) = step.next
                && self.is_difference(vertex.block(), next.vertex.block())
            {
                return Some(next.vertex);
            }
            // If the log shows that the action has its cause at this vertex, the action has no
            // source. The exception is when an upstream data source returned something different.
            let is_data_source_result = |other: &Finding| other.change.kind() == ChangeKind::Result;
            if step.is_root
                && finding.change.kind() == ChangeKind::Action
                && !self.upstream_findings(finding).any(is_data_source_result)
            {
                return None;
            }
        }
        let earlier = self
            .upstream_findings(finding)
            .chain(self.changes_behind_call(finding))
            .find(|earlier| brings_about(earlier, finding))?;
        let mut upstream = self.upstream_findings(finding);
        if upstream.any(|other| add_or_drop_same_attribute(other, finding)) {
            return None;
        }
        earlier.vertex().cloned()
    }

    /// Whether the runs differ in `dependency`, or in whether `block` depends on it.
    fn is_difference(&self, block: &Address, dependency: &Address) -> bool {
        self.by_block.contains_key(dependency) || self.changed_edges.contains(&(block, dependency))
    }

    fn nearest_upstream(&self, finding: &Finding) -> Option<&'a Address> {
        self.nearest.get(finding.vertex()?.block()).copied()
    }

    fn upstream_findings(&self, finding: &Finding) -> impl Iterator<Item = &'a Finding> {
        self.findings_at(self.nearest_upstream(finding))
    }

    /// If `finding` is about an API call, the changes to the instance that makes the call.
    fn changes_behind_call(&self, finding: &Finding) -> impl Iterator<Item = &'a Finding> {
        let block = match finding.change.kind() {
            ChangeKind::Call => finding.vertex().map(Address::block),
            _ => None,
        };
        self.findings_at(block)
            .filter(|other| other.scope == finding.scope && other.change.kind() != ChangeKind::Call)
    }

    fn findings_at(&self, block: Option<&Address>) -> impl Iterator<Item = &'a Finding> {
        let findings = block.and_then(|block| self.by_block.get(block));
        findings.into_iter().flatten().take(MAX_TRIED).copied()
    }
}

/// Whether the finding is of a kind that can cause, or be caused by, a change at another vertex.
pub(super) fn can_spread(finding: &Finding) -> bool {
    let kind = finding.change.kind();
    finding.role == Role::Change
        && (changes_whole_instance(kind)
            || matches!(
                kind,
                ChangeKind::Attribute | ChangeKind::Output | ChangeKind::Call
            ))
}

/// Whether any value of the instance may differ as a result. `Result` is what a data source
/// returned.
fn changes_whole_instance(kind: ChangeKind) -> bool {
    use ChangeKind::*;
    matches!(kind, Added | Removed | Renamed | Action | Result)
}

/// Whether both findings add or drop the same attribute. When that happens all along a dependency
/// chain, as after an upgrade, the findings share a cause and neither causes the other. Here and
/// below, `earlier` is the upstream finding and `later` the downstream one.
fn add_or_drop_same_attribute(earlier: &Finding, later: &Finding) -> bool {
    let (Some(earlier), Some(later)) = (earlier.change.values(), later.change.values()) else {
        return false;
    };
    let has_value = |change: &ValueChange| change.values.as_ref().map(Option::is_some);
    let is_in_one_run = has_value(later).good != has_value(later).bad;
    earlier.path == later.path && has_value(earlier) == has_value(later) && is_in_one_run
}

/// Whether a change upstream can explain a later one.
fn brings_about(earlier: &Finding, later: &Finding) -> bool {
    use ChangeKind::*;
    let earlier_kind = earlier.change.kind();
    match (earlier_kind, later.change.kind()) {
        // Any change upstream can lead to a different action.
        (_, Action) => true,
        // An added, removed or renamed instance is explained only by a change to a whole instance,
        // and not by an edited value.
        (_, Added | Removed | Renamed) => changes_whole_instance(earlier_kind),
        // A different action upstream is not taken to explain an attribute's value. The finding
        // about an action has no value that could be looked for in the attribute.
        (Action, Attribute) => false,
        _ => changes_whole_instance(earlier_kind) || value_flows(earlier, later),
    }
}

/// Whether, in both runs, the upstream value appears whole in the downstream one, as `2` does in
/// `"web-2"` but not in `"web-23"`.
fn value_flows(earlier: &Finding, later: &Finding) -> bool {
    let (Some(earlier), Some(later)) = (earlier.change.values(), later.change.values()) else {
        return false;
    };
    let sides = earlier.values.as_ref().zip(later.values.as_ref()).both();
    sides.into_iter().all(|values| match values {
        (Some(part), Some(whole)) => part.stands_in(whole),
        _ => false,
    })
}

/// For each block, the nearest of `changed` that it depends on in either run. Variables, locals and
/// outputs only pass values on, so they are never a source and add no distance.
fn nearest_changed<'a>(
    pair: Pair<&'a Command>,
    changed: impl Iterator<Item = &'a Address>,
) -> HashMap<&'a Address, &'a Address> {
    let mut sources: Vec<_> = changed.filter(|block| !block.kind().passes_on()).collect();
    if sources.is_empty() {
        return HashMap::default();
    }
    sources.sort();
    // With `ContinueFirst`, the step to a block adds no distance.
    let passage = |block: &Address| {
        if block.kind().passes_on() {
            Passage::ContinueFirst
        } else {
            Passage::Continue
        }
    };
    let edges = pair.good.facts.edges().chain(pair.bad.facts.edges());
    Graph::new(edges.map(|(from, to, _)| (from, to)))
        .search(sources, Direction::Downstream, passage)
        .map(|reached| (reached.vertex, reached.start))
        .collect()
}
