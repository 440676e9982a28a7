//! Ranks candidate explanations that fit the runs about equally well.
//!
//! Statistics cannot separate conditions that hold in the same runs. This module scores each by
//! other evidence: whether the error message names it, and how close it is to the failing block in
//! the dependency graph.

use std::collections::BTreeMap;

use super::causes::Cause;
use super::digest::Digests;
use crate::model::redact::Safe;
use crate::model::{Address, Direction, Graph, Hypothesis, Passage, SuspectKind};
use crate::parse::terraform::messages;

pub(super) struct Ranking<'a> {
    message: String,
    /// The kinds of race that the message suggests.
    races: Vec<SuspectKind>,
    /// The distance from the failing block to each block that it depends on, counted in resources
    /// and data sources.
    upstream: BTreeMap<&'a Address, usize>,
    graph: Graph<&'a Address>,
}

impl<'a> Ranking<'a> {
    pub(super) fn new(cause: &Cause<'a>, digests: &'a Digests) -> Self {
        let failure = cause.failure;
        let message = crate::model::text::on_one_line(&Safe::joined(
            [&failure.summary].into_iter().chain(&failure.detail),
            " ",
        ))
        .to_lowercase();
        let graph = Graph::new(digests.edges.iter().map(|(from, to)| (from, to)));
        let failing = || cause.vertices.keys().map(|vertex| vertex.block());
        let mut upstream: BTreeMap<_, _> = failing().map(|block| (block, 0)).collect();
        for reached in graph.search(failing(), Direction::Upstream, |_| Passage::Continue) {
            let step = usize::from(reached.vertex.kind().has_provider());
            let distance = upstream[reached.previous] + step;
            upstream.entry(reached.vertex).or_insert(distance);
        }
        Ranking {
            races: messages::races_in(&message).collect(),
            message,
            upstream,
            graph,
        }
    }

    /// Whether the fix for `order` would also fix `gap`. If the vertex of `order` depends on the
    /// vertex of `gap`, waiting for the first also waits longer after the second.
    pub(super) fn cures_too(&self, order: &Hypothesis, gap: &Hypothesis) -> bool {
        let (Hypothesis::Order(later), Hypothesis::TooSoon { other, .. }) = (order, gap) else {
            return false;
        };
        self.graph
            .neighbours(later.block(), Direction::Upstream)
            .any(|to| to == other.block())
    }

    /// A score that is higher for a likelier explanation. A value scores more than a timing,
    /// because it may have caused that timing.
    pub(super) fn weight(&self, suspect: &Hypothesis) -> usize {
        let is_named = |word: &str| {
            word.len() > 2
                && crate::model::text::stands_whole_in(&word.to_lowercase(), &self.message)
        };
        let block = suspect.vertex().map(Address::block);
        let is_in_message =
            block.is_some_and(|block| block.text().rsplit('.').next().is_some_and(is_named));
        let nearness = block
            .and_then(|block| self.upstream.get(block))
            .map_or(0, |distance| if *distance <= 1 { 2 } else { 1 });
        let by_graph = match suspect {
            Hypothesis::Value { value, .. } => {
                3 + nearness
                    + 2 * usize::from(value.as_ref().is_some_and(|it| is_named(&it.to_string())))
            }
            Hypothesis::Version { .. } => 4,
            Hypothesis::TooSoon { .. } => nearness,
            // Two resources that lack a dependency between them often share one, as a policy and a
            // function both depend on a role.
            Hypothesis::Order(_) | Hypothesis::Overlap(_) => {
                1 + usize::from(block.is_some_and(|block| {
                    self.graph
                        .neighbours(block, Direction::Upstream)
                        .any(|to| self.upstream.get(to) == Some(&1))
                }))
            }
        };
        by_graph
            + 2 * usize::from(is_in_message)
            + 2 * usize::from(self.races.contains(&suspect.kind()))
    }
}
