//! Follows a change in one command upstream, one vertex at a time.
//!
//! Each step reads a vertex's action, stated reasons and edited attributes, and decides whether the
//! change began there or came from a dependency. The chain of steps becomes the `Explanation` that
//! a report prints.

use foldhash::{HashMap, HashSet};

use super::origin::{ChangeOrigin, TracedChange};
use super::sources::{Sources, Upstream};
use crate::model::{
    Action, Address, DESTROY, Explanation, FactKind, FactRef, Facts, KeyRef, Link, Missing, Path,
    Reason, ReasonKind, Subject, Value, VertexKind,
};

/// A chain stops at this length, which is already more than anyone would read.
const MAX_CHAIN_LEN: usize = 32;
const MAX_EDITS: usize = 64;

pub(super) struct Tracer<'a> {
    facts: &'a Facts,
    sources: Sources<'a>,
    /// The input variables whose values differ in the other run.
    variables: HashSet<Address>,
}

/// One vertex's change, and its immediate cause.
pub(super) struct ChainStep {
    pub link: Link,
    pub reasons: Vec<Reason>,
    pub next: Option<Upstream>,
    /// The log shows that the change began at this vertex.
    pub is_root: bool,
    pub missing: Option<Missing>,
}

/// The upstream vertices that the comparison of two runs has found.
#[derive(Clone, Copy)]
pub(super) struct KnownSources<'a> {
    /// The source of the change that is being explained. The chain always goes there first.
    pub first: Option<&'a Address>,
    /// The sources of other changes. The chain follows one where the log alone shows none.
    pub by_vertex: &'a HashMap<Address, Address>,
}

impl<'a> Tracer<'a> {
    /// `differing` are the blocks and variables in which another run differs from this one.
    pub(super) fn new(facts: &'a Facts, differing: &HashSet<Address>) -> Self {
        let variables = differing.iter().filter(|vertex| {
            vertex.kind() == VertexKind::Variable && facts.has(vertex, FactKind::Argument)
        });
        Tracer {
            facts,
            sources: Sources::new(facts, differing),
            variables: variables.cloned().collect(),
        }
    }

    /// Traces the change at `vertex` as far upstream as possible. `focus` limits the first step to
    /// one attribute.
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
            if chain.len() == MAX_CHAIN_LEN || chain.iter().any(|link| link.vertex == next.vertex) {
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

    pub(super) fn step(&self, vertex: &Address, focus: Option<&Path>) -> ChainStep {
        let action = self.facts.action(vertex);
        let reasons = self.own_reasons(vertex, action);
        let edits = self.edits(vertex, action, focus, &reasons);
        let named = self.named_upstream(vertex, &reasons);
        let change = TracedChange::new(vertex, action, reasons, edits, named);

        let origin = change.origin();
        let next = match origin {
            ChangeOrigin::Stated | ChangeOrigin::Nowhere => None,
            ChangeOrigin::OwnEdit => self.source_of_known(vertex, &change.known, &change.reasons),
            ChangeOrigin::Dependency => change
                .named
                .clone()
                .or_else(|| self.sources.nearest(vertex))
                .or_else(|| self.differing_variable(vertex)),
            ChangeOrigin::PerhapsDependency => self
                .differing_variable(vertex)
                .or_else(|| self.sources.nearest(vertex)),
        };
        let is_root = next.is_none() && (change.is_stated() || change.has_own_edit());
        let missing = if is_root {
            self.possible_source(&change)
                .map(|source| Missing::Flow(source.vertex))
        } else if next.is_none() && change.can_follow() {
            self.missing_from_log(action)
        } else {
            None
        };
        let (link, reasons) = change.into_link(next.is_some());
        ChainStep {
            link,
            reasons,
            next,
            is_root,
            missing,
        }
    }

    /// A possible source for a change that seems to begin at its own vertex. The value may still be
    /// computed from another, as a hash or a `count` is.
    fn possible_source(&self, change: &TracedChange<'_>) -> Option<Upstream> {
        if !change.may_be_derived() {
            return None;
        }
        let certain = change
            .named
            .clone()
            .or_else(|| self.differing_variable(change.vertex));
        // A new resource's dependencies are often new too, so a change there is no evidence.
        if certain.is_some() || !change.has_own_edit() || change.action == Some(Action::Create) {
            return certain;
        }
        self.sources.nearest(change.vertex)
    }

    /// What the log would have to show for the chain to go on.
    fn missing_from_log(&self, action: Option<Action>) -> Option<Missing> {
        let lacks = |fact_kind| !self.facts.coverage.contains_key(&fact_kind);
        if action != Some(Action::Read) && lacks(FactKind::Attribute) {
            Some(Missing::Values)
        } else if lacks(FactKind::DependsOn) {
            Some(Missing::Edges)
        } else {
            None
        }
    }

    fn own_reasons(&self, vertex: &Address, action: Option<Action>) -> Vec<Reason> {
        let facts = self.facts;
        let of_block = facts
            .reasons(Some(vertex.block()))
            .filter(|_| vertex.block() != vertex);
        let mut reasons: Vec<_> = facts
            .reasons(Some(vertex))
            .chain(of_block)
            .take(MAX_EDITS)
            .cloned()
            .collect();
        // Drift explains a change only if the plan then sets the drifted attribute. If the log does
        // not show what the plan sets, accept any drift.
        let is_set = |path: &Path| {
            let mut edits = facts
                .of(vertex, FactKind::Attribute)
                .take(MAX_EDITS)
                .filter(|(_, fact)| fact.value() != Some(&Value::Unknown))
                .filter_map(|(key, _)| key.path());
            action.is_none()
                || !facts.has(vertex, FactKind::Attribute)
                || edits.any(|edit| edit.is_within(path) || path.is_within(edit))
        };
        // A provider can report drift under another attribute than the one that configures it. So
        // also accept an edit that restores the value from before the drift.
        let is_undone = |drift: FactRef<'_>| {
            let mut edits = facts.of(vertex, FactKind::Attribute).take(MAX_EDITS);
            drift.before().is_some()
                && edits.any(|(_, edit)| {
                    edit.value()
                        .zip(drift.before())
                        .is_some_and(|(set, was)| was.stands_in(set))
                })
        };
        let drifted = facts
            .of(vertex, FactKind::Drift)
            .chain(facts.of(vertex, FactKind::RefreshWarning))
            .filter_map(|(key, fact)| Some((key.path()?, fact)));
        let (whole, parts): (Vec<_>, Vec<_>) = drifted
            .take(MAX_EDITS)
            .partition(|(path, _)| path.is_root());
        let subject = parts
            .iter()
            .find(|(path, fact)| is_set(path) || is_undone(*fact))
            .map(|(path, _)| path.text())
            .or((parts.is_empty() && !whole.is_empty()).then(|| vertex.identity()));
        reasons.extend(subject.map(|subject| Reason::new(ReasonKind::Drift, subject)));

        let is_stated = reasons
            .iter()
            .any(|reason| reason.kind != ReasonKind::Upstream);
        let destroy = facts
            .reasons(None)
            .find(|flag| flag.subject.as_str() == DESTROY);
        reasons.extend(match action {
            Some(Action::Read) => Some(Reason::new(ReasonKind::Deferred, vertex.text())),
            Some(Action::Delete) if destroy.is_some() => destroy.cloned(),
            // With no flag or stated reason, a delete means that the instance was removed from the
            // configuration. Only a log that shows the graph would also have shown a flag.
            Some(Action::Delete | Action::Forget)
                if !is_stated && facts.coverage.contains_key(&FactKind::DependsOn) =>
            {
                Some(Reason::new(ReasonKind::Removed, vertex.text()))
            }
            _ => None,
        });
        reasons.sort();
        reasons.dedup();
        reasons
    }

    /// The changed attributes that bring the action about.
    fn edits(
        &self,
        vertex: &Address,
        action: Option<Action>,
        focus: Option<&Path>,
        reasons: &[Reason],
    ) -> Vec<(&'a Path, FactRef<'a>)> {
        let fact_kind = if vertex.kind() == VertexKind::Output {
            FactKind::PlannedOutput
        } else {
            FactKind::Attribute
        };
        let within = |path: Path| {
            let first = KeyRef {
                vertex: Some(vertex),
                fact_kind,
                subject: &Subject::Path(path.clone()),
            };
            let later = self.facts.items.starting_at(first).take(MAX_EDITS);
            later
                .filter_map(|(key, fact)| Some((key.path()?, fact)))
                .filter(|(own, _)| own.is_within(&path))
                .collect::<Vec<_>>()
        };
        let forcing = reasons
            .iter()
            .filter(|reason| reason.kind == ReasonKind::ForcesReplacement);
        match (focus, action) {
            (Some(focus), _) => within(focus.clone()),
            (None, Some(Action::Update) | None) => within(Path::default()),
            (None, _) => forcing
                .flat_map(|reason| within(Path::spelled(reason.subject.clone())))
                .collect(),
        }
    }

    /// The changed vertex that the log itself names as the source.
    fn named_upstream(&self, vertex: &Address, reasons: &[Reason]) -> Option<Upstream> {
        let named = reasons
            .iter()
            .filter(|reason| matches!(reason.kind, ReasonKind::Upstream | ReasonKind::Requested));
        let named: Vec<_> = named
            .map(|reason| Address::new(reason.subject.clone()))
            .collect();
        let instance = named
            .iter()
            .find(|named| self.facts.action(named).is_some())
            .map(Upstream::exactly);
        instance.or_else(|| {
            named
                .iter()
                .find_map(|named| self.sources.instance_for(named.block(), vertex))
        })
    }

    fn differing_variable(&self, vertex: &Address) -> Option<Upstream> {
        let mut dependencies =
            (!self.variables.is_empty()).then(|| self.sources.dependencies(vertex))?;
        dependencies
            .find(|block| self.variables.contains(*block))
            .map(Upstream::exactly)
    }

    /// The dependency that a known edit comes from: a changed instance whose old and new values
    /// both appear in the edit, or a variable that the log names as a reason.
    fn source_of_known(
        &self,
        vertex: &Address,
        known: &[(&Path, FactRef<'_>)],
        reasons: &[Reason],
    ) -> Option<Upstream> {
        let stands_in = |part: FactRef<'_>, whole: FactRef<'_>| {
            [FactRef::value, FactRef::before].iter().all(|side| {
                side(part)
                    .zip(side(whole))
                    .is_some_and(|(part, whole)| part.stands_in(whole))
            })
        };
        let flows = |source: &Upstream| {
            let mut theirs = self
                .facts
                .of(&source.vertex, FactKind::Attribute)
                .take(MAX_EDITS);
            theirs.any(|(_, part)| known.iter().any(|(_, whole)| stands_in(part, *whole)))
        };
        self.sources
            .dependencies(vertex)
            .find_map(|block| match block.kind() {
                VertexKind::Variable => reasons
                    .contains(&Reason::new(ReasonKind::Upstream, block.text()))
                    .then(|| Upstream::exactly(block)),
                _ => self.sources.instance_for(block, vertex).filter(flows),
            })
    }
}
