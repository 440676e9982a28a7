//! Ranks candidate explanations that fit the runs about equally well.
//!
//! A candidate (`Hypothesis`) is a condition that goes with a failure, such as "the failing
//! resource started before A had ended". Statistics cannot separate candidates that hold in the
//! same runs. This module scores each candidate by other evidence: whether the block or value that
//! it blames is named in the error message, and how close that block is to the failing block in the
//! dependency graph.
//!
//! A block is a block of the configuration. A vertex is a node of the graph, such as one instance
//! of a resource block.

use std::collections::BTreeMap;

use super::causes::Cause;
use super::digest::Digests;
use crate::model::redact::Safe;
use crate::model::{Address, Direction, Graph, Hypothesis, Passage, SuspectKind};
use crate::parse::terraform::messages;

pub(super) struct Ranking<'a> {
    /// The error's summary and detail, on one line and in lower case.
    message: String,
    /// The kinds of race that the message suggests. For example, `not found` suggests a wrong
    /// order.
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
            // Only a resource or a data source adds to the distance. A local or an output does not.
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

    /// Whether the fix for `order` would also fix `gap`. Say that the failing vertex starts before
    /// A has ended (`order`), and too soon after B (`gap`). If A depends on B, then waiting for A
    /// also leaves more time after B.
    pub(super) fn cures_too(&self, order: &Hypothesis, gap: &Hypothesis) -> bool {
        let (Hypothesis::Order(awaited), Hypothesis::TooSoon { other, .. }) = (order, gap) else {
            return false;
        };
        self.graph
            .neighbours(awaited.block(), Direction::Upstream)
            .any(|to| to == other.block())
    }

    /// A score that is higher for a likelier explanation. The points are a judgement, and serve
    /// only to order the candidates. A candidate that blames a value starts with more points than
    /// one that blames timing, because the value may have caused that timing.
    pub(super) fn weight(&self, candidate: &Hypothesis) -> usize {
        const VALUE_POINTS: usize = 3;
        const VERSION_POINTS: usize = 4;
        const ORDER_OR_OVERLAP_POINTS: usize = 1;

        let block = candidate.vertex().map(Address::block);
        let points_of_kind = match candidate {
            Hypothesis::Value { value, .. } => {
                let is_value_named = value
                    .as_ref()
                    .is_some_and(|value| self.is_named(&value.to_string()));
                VALUE_POINTS + self.nearness(block) + message_points(is_value_named)
            }
            Hypothesis::Version { .. } => VERSION_POINTS,
            Hypothesis::TooSoon { .. } => self.nearness(block),
            Hypothesis::Order(_) | Hypothesis::Overlap(_) => {
                let shares_dependency = block.is_some_and(|block| self.shares_dependency(block));
                ORDER_OR_OVERLAP_POINTS + usize::from(shares_dependency)
            }
        };

        // The `logs` of `aws_s3_bucket.logs`.
        let block_name = block.and_then(|block| block.text().rsplit('.').next());
        let is_block_named = block_name.is_some_and(|name| self.is_named(name));
        let is_kind_suggested = self.races.contains(&candidate.kind());
        points_of_kind + message_points(is_block_named) + message_points(is_kind_suggested)
    }

    /// Whether the error message holds `word`. A very short word could be there by chance, and does
    /// not count.
    fn is_named(&self, word: &str) -> bool {
        const MIN_WORD_LEN: usize = 3;
        word.len() >= MIN_WORD_LEN
            && crate::model::text::stands_whole_in(&word.to_lowercase(), &self.message)
    }

    /// The points for how closely the failing block depends on `block`.
    fn nearness(&self, block: Option<&Address>) -> usize {
        match block.and_then(|block| self.upstream.get(block)) {
            // The failing block itself, or a direct dependency.
            Some(0 | 1) => 2,
            Some(_) => 1,
            None => 0,
        }
    }

    /// Whether `block` refers to a direct dependency of the failing block. When a dependency
    /// between two resources is missing, both often depend on the same third resource. For example,
    /// a policy and a function both depend on a role.
    fn shares_dependency(&self, block: &Address) -> bool {
        self.graph
            .neighbours(block, Direction::Upstream)
            .any(|dependency| self.upstream.get(dependency) == Some(&1))
    }
}

/// The points for one clue that the error message may give.
fn message_points(has_clue: bool) -> usize {
    if has_clue { 2 } else { 0 }
}
