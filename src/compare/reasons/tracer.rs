//! Follows a change in one command upstream, one vertex at a time.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use crate::model::{
    Action, Address, Aspect, Explanation, Fact, Facts, Key, Link, Missing, Path, Reason, ReasonKind, Subject, Value,
    VertexKind,
};

/// Only a cycle among blocks makes a longer chain than anyone would read.
const LONGEST_CHAIN: usize = 32;
const MOST_PATHS: usize = 3;
const MOST_EDITS: usize = 64;

type Nearest<'a> = HashMap<&'a Address, &'a Address>;

pub(in crate::compare) struct Tracer<'a> {
    facts: &'a Facts,
    /// By block, the instances that the command changes.
    changed: HashMap<&'a Address, Vec<&'a Address>>,
    /// By block, the nearest changed block that it depends on. One that differs between the runs goes first.
    upstream: [Nearest<'a>; 2],
    /// The same for the variables that the runs were given differently.
    variables: Nearest<'a>,
}

/// A change, and what lies directly behind it.
pub(in crate::compare) struct Step {
    pub link: Link,
    pub reasons: Vec<Reason>,
    pub next: Option<Address>,
    /// The log shows that it began here.
    pub is_root: bool,
    pub missing: Option<Missing>,
}

impl<'a> Tracer<'a> {
    /// `differing` are the blocks and variables in which another run differs from this one.
    pub(in crate::compare) fn new(facts: &'a Facts, differing: &HashSet<Address>) -> Self {
        let mut changed: HashMap<_, Vec<_>> = HashMap::default();
        let mut variables = Vec::new();
        for (key, fact) in &facts.items {
            match (&key.vertex, key.aspect) {
                (Some(vertex), Aspect::Planned | Aspect::Applied) if fact.action().is_some() => {
                    changed.entry(vertex.block()).or_default().push(vertex)
                }
                (Some(variable), Aspect::Argument) if differing.contains(variable) => variables.push(variable),
                _ => {}
            }
        }
        let dependents = dependents(facts);
        let spread = |sources: Vec<&'a Address>| nearest(&dependents, sources, &|block| changed.contains_key(block));
        let sources = |must_differ: bool| {
            changed.keys().copied().filter(|block| !must_differ || differing.contains(*block)).collect()
        };
        let (upstream, variables) = ([true, false].map(|must_differ| spread(sources(must_differ))), spread(variables));
        Tracer { facts, changed, upstream, variables }
    }

    /// `focus` is the attribute in question. `origin` gives the upstream vertex where only comparing two runs shows one.
    pub(super) fn explain(
        &self,
        vertex: &Address,
        focus: Option<&Path>,
        origin: &dyn Fn(&Address) -> Option<Address>,
    ) -> Explanation {
        let (mut explanation, mut next) = (Explanation::default(), Some(vertex.clone()));
        while let Some(vertex) = next.filter(|next| {
            explanation.chain.iter().all(|link| link.vertex != *next) && explanation.chain.len() < LONGEST_CHAIN
        }) {
            let is_first = explanation.chain.is_empty();
            let step = self.step(&vertex, focus.filter(|_| is_first));
            next = step.next.or_else(|| origin(&vertex));
            if is_first {
                explanation.reasons = step.reasons;
                explanation.reasons.extend(next.iter().map(|next| Reason::new(ReasonKind::Upstream, next.text())));
            }
            explanation.missing = step.missing.filter(|_| next.is_none());
            explanation.chain.push(step.link);
        }
        explanation
    }

    pub(in crate::compare) fn step(&self, vertex: &Address, focus: Option<&Path>) -> Step {
        let action = self.facts.action(vertex);
        let mut reasons = self.own_reasons(vertex, action);
        let edits = self.edits(vertex, action, focus, &reasons);
        let is_unknown = |fact: &Fact| {
            fact.value().is_some_and(|value| {
                *value == Value::Unknown || matches!(value, Value::List(items) if items.contains(&Value::Unknown))
            })
        };
        let is_hidden = |fact: &Fact| fact.value() == Some(&Value::Sensitive);
        let (mut unknown, known): (Vec<_>, Vec<_>) = edits.into_iter().partition(|(_, fact)| is_unknown(fact));
        // What a provider computes is at the top of an object, so a deeper unknown is likelier to be the configuration's.
        unknown.sort_by_key(|(path, _)| path.split_last().0.is_empty());
        let is_forced = reasons.iter().any(|reason| reason.kind == ReasonKind::ForcesReplacement);
        let has_own_edit = known.iter().any(|(_, fact)| !is_hidden(fact)) && (unknown.is_empty() || !is_forced);
        let is_settled = reasons.iter().any(|reason| {
            reason.is_flag() || matches!(reason.kind, ReasonKind::Tainted | ReasonKind::Drift | ReasonKind::Removed)
        });
        let is_triggered = reasons.iter().any(|reason| reason.kind == ReasonKind::Requested && !reason.is_flag());
        let can_follow = action
            .is_some_and(|action| action.replaces() || matches!(action, Action::Update | Action::Read))
            || !unknown.is_empty();

        let next = match can_follow {
            _ if is_settled => None,
            _ if has_own_edit && !is_triggered => self.source_of_known(vertex, &known),
            true => self.changed_upstream(vertex, &reasons).or_else(|| self.source_of_known(vertex, &[])),
            false => None,
        };
        let is_root = next.is_none() && (is_settled || has_own_edit);
        let is_blind = |aspect| can_follow && next.is_none() && !is_root && !self.facts.witnessed.contains_key(&aspect);
        let missing = (is_blind(Aspect::Attribute) && action != Some(Action::Read))
            .then_some(Missing::Values)
            .or(is_blind(Aspect::DependsOn).then_some(Missing::Edges));
        let are_unknown = !has_own_edit && !unknown.is_empty() && (known.is_empty() || next.is_some());
        let paths = if are_unknown { &unknown[..1] } else { &known[..known.len().min(MOST_PATHS)] };
        reasons.retain(|reason| reason.kind != ReasonKind::Upstream);
        let paths = paths.iter().map(|(path, _)| (*path).clone()).collect();
        let link = Link { vertex: vertex.clone(), action, reason: reasons.first().cloned(), paths, are_unknown };
        Step { link, reasons, next, is_root, missing }
    }

    fn own_reasons(&self, vertex: &Address, action: Option<Action>) -> Vec<Reason> {
        let facts = self.facts;
        let of_block = facts.reasons(Some(vertex.block())).filter(|_| vertex.block() != vertex);
        let mut reasons: Vec<_> = facts.reasons(Some(vertex)).chain(of_block).take(MOST_EDITS).cloned().collect();
        // Drift explains a change only in an attribute that the plan then sets, if the log shows which those are.
        let is_set = |path: &Path| {
            let mut edits = facts
                .of(vertex, Aspect::Attribute)
                .take(MOST_EDITS)
                .filter(|(_, fact)| fact.value() != Some(&Value::Unknown))
                .filter_map(|(key, _)| key.path());
            action.is_none()
                || !facts.has(vertex, Aspect::Attribute)
                || edits.any(|edit| edit.is_within(path) || path.is_within(edit))
        };
        // A provider can report what it found under another name than the one that it is set by.
        let is_undone = |drift: &Fact| {
            let mut edits = facts.of(vertex, Aspect::Attribute).take(MOST_EDITS);
            drift.before().is_some()
                && edits.any(|(_, edit)| edit.value().zip(drift.before()).is_some_and(|(set, was)| was.stands_in(set)))
        };
        let drifted = facts
            .of(vertex, Aspect::Outside)
            .chain(facts.of(vertex, Aspect::Drift))
            .filter_map(|(key, fact)| Some((key.path()?, fact)));
        let (whole, parts): (Vec<_>, Vec<_>) = drifted.take(MOST_EDITS).partition(|(path, _)| path.is_root());
        let subject = parts
            .iter()
            .find(|(path, fact)| is_set(path) || is_undone(fact))
            .map(|(path, _)| path.text())
            .or((parts.is_empty() && !whole.is_empty()).then(|| vertex.identity()));
        reasons.extend(subject.map(|subject| Reason::new(ReasonKind::Drift, subject)));

        let is_stated = reasons.iter().any(|reason| reason.kind != ReasonKind::Upstream);
        let destroy = facts.reasons(None).find(|flag| flag.subject.as_str() == "-destroy");
        reasons.extend(match action {
            Some(Action::Read) => Some(Reason::new(ReasonKind::Deferred, vertex.text())),
            Some(Action::Delete) if destroy.is_some() => destroy.cloned(),
            // Nothing else makes a plan delete an object for good. Only a log shows that there was no flag.
            Some(Action::Delete | Action::Forget) if !is_stated && facts.witnessed.contains_key(&Aspect::DependsOn) => {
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
    ) -> Vec<(&'a Path, &'a Fact)> {
        let aspect = if vertex.kind() == VertexKind::Output { Aspect::PlannedOutput } else { Aspect::Attribute };
        let within = |path: Path| {
            let first = Key::new(vertex, aspect, Subject::Path(path.clone()));
            let later = self
                .facts
                .items
                .range(first..)
                .take(MOST_EDITS)
                .take_while(|(key, _)| key.vertex.as_ref() == Some(vertex) && key.aspect == aspect);
            later
                .filter_map(|(key, fact)| Some((key.path()?, fact)))
                .filter(|(own, _)| own.is_within(&path))
                .collect::<Vec<_>>()
        };
        let forcing = reasons.iter().filter(|reason| reason.kind == ReasonKind::ForcesReplacement);
        match (focus, action) {
            (Some(focus), _) => within(focus.clone()),
            (None, Some(Action::Update) | None) => within(Path::default()),
            (None, _) => forcing.flat_map(|reason| within(Path::spelled(reason.subject.clone()))).collect(),
        }
    }

    fn changed_upstream(&self, vertex: &Address, reasons: &[Reason]) -> Option<Address> {
        let named = reasons
            .iter()
            .filter(|reason| matches!(reason.kind, ReasonKind::Upstream | ReasonKind::Requested))
            .map(|reason| Address::new(reason.subject.clone()));
        let named: Vec<_> = named.filter(|named| self.changed.contains_key(named.block())).collect();
        if let Some(instance) = named.iter().find(|named| self.facts.action(named).is_some()) {
            return Some(instance.clone());
        }
        let nearest = || self.upstream.iter().find_map(|nearest| nearest.get(vertex.block()).copied());
        let instances = self.changed.get(named.first().map(Address::block).or_else(nearest)?)?;
        let key = vertex.split_key().map(|(_, key)| key);
        let twin = instances
            .iter()
            .take(MOST_EDITS)
            .find(|other| key.is_some() && other.split_key().map(|(_, key)| key) == key);
        twin.or(instances.first()).map(|instance| (*instance).clone())
    }

    /// A known value comes from upstream only if it stands there too, or if a variable was given differently.
    fn source_of_known(&self, vertex: &Address, known: &[(&Path, &Fact)]) -> Option<Address> {
        let flows = |source: &Address| {
            let mut theirs = self.facts.of(source, Aspect::Attribute).take(MOST_EDITS).map(|(_, fact)| fact);
            theirs.any(|part| {
                known.iter().any(|(_, whole)| {
                    [Fact::value, Fact::before]
                        .iter()
                        .all(|side| side(part).zip(side(whole)).is_some_and(|(part, whole)| part.stands_in(whole)))
                })
            })
        };
        self.changed_upstream(vertex, &[])
            .filter(flows)
            .or_else(|| self.variables.get(vertex.block()).map(|variable| (*variable).clone()))
    }
}

/// From each block to those that refer to it. A data source also waits for whatever its module does.
fn dependents(facts: &Facts) -> HashMap<Address, Vec<&Address>> {
    let mut dependents: HashMap<_, Vec<_>> = HashMap::default();
    facts.edges().for_each(|(from, to, _)| dependents.entry(to.clone()).or_default().push(from));
    for data in facts.instances().filter(|vertex| vertex.kind() == VertexKind::Data) {
        data.block().modules().for_each(|module| dependents.entry(module).or_default().push(data.block()));
    }
    dependents
}

/// For each block, the closest of `sources` whose values can reach it. A resource hands on only what changes in it.
fn nearest<'a>(
    dependents: &HashMap<Address, Vec<&'a Address>>,
    mut sources: Vec<&'a Address>,
    is_changed: &dyn Fn(&Address) -> bool,
) -> Nearest<'a> {
    sources.sort_unstable();
    let (mut queue, mut nearest) =
        (sources.into_iter().map(|source| (source, source)).collect::<VecDeque<_>>(), Nearest::default());
    while let Some((block, source)) = queue.pop_front() {
        for &dependent in dependents.get(block).into_iter().flatten().filter(|dependent| **dependent != source) {
            if !nearest.contains_key(dependent) {
                nearest.insert(dependent, source);
                queue.extend(
                    (dependent.kind() != VertexKind::Resource && !is_changed(dependent)).then_some((dependent, source)),
                );
            }
        }
    }
    nearest
}
