//! Separates causes from consequences among the findings, and sorts them for the report.
//!
//! One edit can change everything downstream of it. A change becomes a consequence if something
//! that it depends on changed in a way that could explain it. The finding that best explains the
//! difference between the runs comes first, as the cause.

use std::cmp::Ordering;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::reasons::Reasons;
use crate::model::{
    Address, Change, ChangeKind, Command, Direction, Finding, Graph, Pair, Passage, Role,
    ValueChange, VertexKind,
};

/// At most this many changes of one block are tried as the cause of another change.
const MAX_TRIED: usize = 64;

/// Gives the findings their final roles and order. `parting` is the index of the first pair of
/// commands whose outcomes differ.
pub(super) fn assign(
    mut findings: Vec<Finding>,
    pairs: &[Pair<&Command>],
    parting: Option<usize>,
) -> Vec<Finding> {
    let mut is_downstream = Vec::new();
    for of_pair in findings.chunk_by_mut(|left, right| left.pair == right.pair) {
        match pairs.get(of_pair[0].pair) {
            Some(pair) if of_pair.iter().any(Finding::counts) => {
                is_downstream.extend(mark_consequences(of_pair, *pair))
            }
            _ => is_downstream.resize(is_downstream.len() + of_pair.len(), false),
        }
    }
    let rank = |finding: &Finding, is_downstream: bool| {
        let kind = finding.change.kind();
        // A failure that both runs share still explains the outcome when something else differs.
        let explains_outcome = finding.is_failure() && finding.role != Role::Change;
        let is_slowdown = kind == ChangeKind::Slowdown && finding.counts();
        let is_elsewhere = parting.is_some_and(|parting| parting != finding.pair);
        let is_declaration = |vertex: &Address| {
            matches!(
                vertex.kind(),
                VertexKind::Variable | VertexKind::Local | VertexKind::Module
            )
        };
        let is_mere_declaration = !explains_outcome && finding.vertex().is_some_and(is_declaration);
        let line = finding
            .lines
            .bad
            .or(finding.lines.good)
            .filter(|_| explains_outcome);
        let tier = (
            !explains_outcome,
            !is_slowdown,
            finding.role.max(Role::Change),
            is_elsewhere,
            kind == ChangeKind::Line,
        );
        (
            tier,
            finding.pair,
            is_mere_declaration,
            is_downstream,
            finding.walk.phase(),
            line,
            kind.min(ChangeKind::Attribute),
        )
    };

    let ranks: Vec<_> = findings
        .iter()
        .zip(is_downstream)
        .map(|(finding, is_downstream)| rank(finding, is_downstream))
        .collect();
    // Break ties by address and not by line, since parallel vertices log in any order.
    sort_by_index(&mut findings, move |findings, left, right| {
        ranks[left]
            .cmp(&ranks[right])
            .then_with(|| Address::order(findings[left].vertex(), findings[right].vertex()))
    });
    if findings.iter().any(Finding::counts) {
        findings[0].role = Role::Cause;
    }
    findings.sort_by_cached_key(|finding| finding.role);
    findings
}

/// A stable sort that moves each finding once and makes no copy of them all.
fn sort_by_index(findings: &mut [Finding], compare: impl Fn(&[Finding], usize, usize) -> Ordering) {
    let mut order = Vec::from_iter(0..findings.len());
    order.sort_by(|left, right| compare(findings, *left, *right));
    drop(compare);
    let mut places = vec![0; order.len()];
    order
        .into_iter()
        .enumerate()
        .for_each(|(place, index)| places[index] = place);
    for index in 0..places.len() {
        while places[index] != index {
            let place = places[index];
            findings.swap(index, place);
            places.swap(index, place);
        }
    }
}

/// Marks a change as a consequence if something that it depends on changed too, and could have
/// caused it. Also attaches the explanations.
///
/// Returns, for each finding, whether it is a change downstream of another one, related or not.
fn mark_consequences(findings: &mut [Finding], pair: Pair<&Command>) -> Vec<bool> {
    let can_spread = |finding: &Finding| {
        use ChangeKind::*;
        finding.role == Role::Change
            && matches!(
                finding.change.kind(),
                Added | Removed | Renamed | Action | Result | Attribute | Output | Call
            )
    };
    let mut changed: IndexMap<&Address, Vec<&Finding>, RandomState> = IndexMap::default();
    for finding in findings.iter().filter(|finding| can_spread(finding)) {
        finding
            .vertex()
            .into_iter()
            .for_each(|vertex| changed.entry(vertex.block()).or_default().push(finding));
    }
    let reasons = Reasons::new(pair, findings);
    let upstream = nearest_changed(
        pair,
        changed
            .keys()
            .copied()
            .filter(|block| !block.kind().passes_on()),
    );
    let at = |block: Option<&Address>| {
        block
            .and_then(|block| changed.get(block))
            .into_iter()
            .flatten()
            .take(MAX_TRIED)
            .copied()
    };
    let above = |finding: &Finding| {
        finding
            .vertex()
            .and_then(|vertex| upstream.get(vertex.block()))
            .copied()
    };

    let new_edges: HashSet<_> = findings
        .iter()
        .filter_map(|finding| match &finding.change {
            Change::Edge { target, .. } => Some((finding.vertex()?, target)),
            _ => None,
        })
        .collect();
    let follows = |finding: &Finding| {
        if !can_spread(finding) {
            return None;
        }
        let step = reasons
            .can_lead_on()
            .then(|| reasons.step(finding))
            .flatten();
        let next = step
            .as_ref()
            .and_then(|step| Some(&step.next.as_ref()?.vertex));
        let is_by_new_edge = |next: &Address| {
            finding
                .vertex()
                .is_some_and(|vertex| new_edges.contains(&(vertex.block(), next.block())))
        };
        if next.is_some_and(|next| changed.contains_key(next.block()) || is_by_new_edge(next)) {
            return next.cloned();
        }
        // An action that the log shows to start at this vertex is not a consequence, unless an
        // upstream data source returned something different.
        let is_read_differently =
            at(above(finding)).any(|earlier| earlier.change.kind() == ChangeKind::Result);
        if finding.change.kind() == ChangeKind::Action
            && step.is_some_and(|step| step.is_root)
            && !is_read_differently
        {
            return None;
        }
        let kind = finding.change.kind();
        let own = at(finding.vertex().map(Address::block)).filter(|other| {
            kind == ChangeKind::Call && other.scope == finding.scope && other.change.kind() < kind
        });
        let earlier = at(above(finding))
            .chain(own)
            .find(|earlier| brings_about(earlier, finding))?;
        let is_echo = at(above(finding)).any(|earlier| is_echo(earlier, finding));
        earlier.vertex().filter(|_| !is_echo).cloned()
    };
    let is_downstream = |finding: &Finding| {
        finding.role == Role::Change && !finding.is_failure() && above(finding).is_some()
    };
    let (origins, downstream): (Vec<_>, Vec<_>) = findings
        .iter()
        .map(|finding| (follows(finding), is_downstream(finding)))
        .unzip();
    let mut by_vertex = HashMap::default();
    for (finding, origin) in findings.iter_mut().zip(origins) {
        if let Some(origin) = origin {
            finding.role = Role::Consequence;
            by_vertex.extend(
                finding
                    .vertex()
                    .filter(|vertex| **vertex != origin)
                    .map(|vertex| (vertex.clone(), origin)),
            );
        }
    }
    reasons.attach(findings, &by_vertex);
    downstream
}

/// Whether both findings add or drop the same attribute. When that happens all along a dependency
/// chain, as after an upgrade, they share a cause and neither causes the other.
fn is_echo(earlier: &Finding, later: &Finding) -> bool {
    let sides = |change: &ValueChange| change.values.as_ref().map(Option::is_some);
    earlier
        .change
        .values()
        .zip(later.change.values())
        .is_some_and(|(earlier, later)| {
            earlier.path == later.path
                && sides(earlier) == sides(later)
                && sides(later).good != sides(later).bad
        })
}

fn brings_about(earlier: &Finding, later: &Finding) -> bool {
    use ChangeKind::*;
    let is_structural = matches!(
        earlier.change.kind(),
        Added | Removed | Renamed | Action | Result
    );
    match (earlier.change.kind(), later.change.kind()) {
        (_, Action) => true,
        (_, Added | Removed | Renamed) => is_structural,
        (Action, Attribute) => false,
        _ => {
            is_structural
                || earlier
                    .change
                    .values()
                    .zip(later.change.values())
                    .is_some_and(|(earlier, later)| flows(earlier, later))
        }
    }
}

/// Whether, in both runs, the upstream value appears whole in the downstream one, as `2` does in
/// `"web-2"` but not in `"web-23"`.
fn flows(earlier: &ValueChange, later: &ValueChange) -> bool {
    let mut sides = earlier
        .values
        .as_ref()
        .zip(later.values.as_ref())
        .both()
        .into_iter();
    sides.all(|(part, whole)| {
        part.as_ref()
            .zip(whole.as_ref())
            .is_some_and(|(part, whole)| part.stands_in(whole))
    })
}

/// For each block, the closest changed block that it depends on.
fn nearest_changed<'a>(
    pair: Pair<&'a Command>,
    changed: impl Iterator<Item = &'a Address>,
) -> HashMap<&'a Address, &'a Address> {
    let mut sources: Vec<_> = changed.collect();
    if sources.is_empty() {
        return HashMap::default();
    }
    sources.sort();
    // Variables, locals and outputs add no distance.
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
