//! Follows a change in one command upstream, one vertex at a time.
//!
//! Each step reads a vertex's change, and asks `rules.rs` whether it began there or came from a
//! dependency. The chain of steps becomes the `Explanation` that a report prints.
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. A change's source is the
//! upstream vertex that it comes from. A block is an address without instance keys.

use foldhash::{HashMap, HashSet};

use super::rules;
use super::sources::{Sources, Upstream};
use super::traced_change::TracedChange;
use crate::model::{
    Action, Address, Explanation, FactKind, Facts, Link, Missing, Path, Reason, ReasonKind,
};

/// A chain stops at this length, which is already more than anyone would read.
const MAX_CHAIN_LEN: usize = 32;

pub(super) struct Tracer<'a> {
    facts: &'a Facts,
    sources: Sources<'a>,
}

/// One vertex's change, and its immediate cause.
pub(super) struct ChainStep {
    pub link: Link,
    pub reasons: Vec<Reason>,
    pub next: Option<Upstream>,
    /// The log shows that the change began at this vertex.
    pub is_root: bool,
    /// What the log would have to show for the chain to go on.
    pub missing: Option<Missing>,
}

/// The upstream vertices that the comparison of two runs has found.
#[derive(Clone, Copy)]
pub(super) struct KnownSources<'a> {
    /// The source of the change that is being explained. The chain always goes there first.
    pub first: Option<&'a Address>,
    /// The sources of the changes at other vertices. The chain goes to such a source where the log
    /// alone shows no next step.
    pub by_vertex: &'a HashMap<Address, Address>,
}

impl<'a> Tracer<'a> {
    /// `differing` are the blocks and variables in which another run differs from this one.
    pub(super) fn new(facts: &'a Facts, differing: &HashSet<Address>) -> Self {
        Tracer {
            facts,
            sources: Sources::new(facts, differing),
        }
    }

    /// Traces the whole change at `vertex`, from this command's facts alone.
    pub(super) fn explain_action(&self, vertex: &Address) -> Explanation {
        self.explain(vertex, None, None)
    }

    /// Traces the change at `vertex` as far upstream as possible. `focus` limits the first step to
    /// one attribute. `known` is given when two runs are being compared.
    pub(super) fn explain(
        &self,
        vertex: &Address,
        focus: Option<&Path>,
        known: Option<KnownSources<'_>>,
    ) -> Explanation {
        let mut step = self.step(vertex, focus);
        if let Some(source) = known.and_then(|known| known.first)
            && step.next.as_ref().is_none_or(|next| next.vertex != *source)
        {
            step.next = Some(Upstream::exactly(source));
        }
        let mut explanation = Explanation {
            reasons: std::mem::take(&mut step.reasons).into(),
            ..Explanation::default()
        };
        if let Some(next) = &step.next {
            let reason = Reason::new(ReasonKind::Upstream, next.name());
            explanation.reasons.push(reason);
        }
        loop {
            let chain = &mut explanation.chain;
            // Most chains have one link and every finding has a chain, so avoid spare capacity.
            chain.reserve_exact(1);
            chain.push(step.link);
            let Some(next) = step.next else {
                explanation.missing = step.missing;
                return explanation;
            };
            let is_cycle = || chain.iter().any(|link| link.vertex == next.vertex);
            if chain.len() == MAX_CHAIN_LEN || is_cycle() {
                return explanation;
            }
            step = self.step(&next.vertex, None);
            step.link.is_one_of = next.is_one_of;
            if step.next.is_none() {
                let source = known.and_then(|known| known.by_vertex.get(&next.vertex));
                step.next = source.map(Upstream::exactly);
            }
        }
    }

    /// Finds the immediate cause of the change at `vertex`.
    pub(super) fn step(&self, vertex: &Address, focus: Option<&Path>) -> ChainStep {
        let change = TracedChange::read(self.facts, &self.sources, vertex, focus);
        let next = rules::source_of(&change, &self.sources);
        let is_root = next.is_none() && (change.is_stated() || change.has_known_edit());
        // `Missing::Flow` names an upstream vertex that may be the source, although the log does
        // not show a value flowing from it.
        let missing = if is_root {
            self.possible_source(&change)
                .map(|source| Missing::Flow(source.vertex))
        } else if next.is_none() && change.may_come_from_upstream() {
            self.missing_from_log(change.action)
        } else {
            None
        };
        let has_next = next.is_some();
        let (link, reasons) = change.into_link(has_next);
        ChainStep {
            link,
            reasons,
            next,
            is_root,
            missing,
        }
    }

    /// A possible source for a change that seems to begin at its own vertex. The changed value may
    /// still be computed from an upstream value, as a hash or a `count` is.
    fn possible_source(&self, change: &TracedChange<'_>) -> Option<Upstream> {
        if !change.may_be_derived() {
            return None;
        }
        let singled_out = change
            .named
            .clone()
            .or_else(|| self.sources.differing_variable(change.vertex));
        if singled_out.is_some() {
            return singled_out;
        }
        // Otherwise suggest the nearest change upstream, but only for an edited value. A new
        // resource's dependencies are often new too, so a change there is no evidence.
        if !change.has_known_edit() || change.action == Some(Action::Create) {
            return None;
        }
        self.sources.nearest(change.vertex)
    }

    /// What the log would have to show for the chain to go on.
    fn missing_from_log(&self, action: Option<Action>) -> Option<Missing> {
        let lacks = |fact_kind| !self.facts.coverage.contains_key(&fact_kind);
        // A data source is read late because of what it depends on, so its values would not help.
        if action != Some(Action::Read) && lacks(FactKind::Attribute) {
            Some(Missing::Values)
        } else if lacks(FactKind::DependsOn) {
            Some(Missing::Edges)
        } else {
            None
        }
    }
}
