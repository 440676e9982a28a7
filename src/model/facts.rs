//! What a command (one invocation of Terraform) did, in a form that does not depend on how it was
//! logged.
//!
//! A fact is a [`Key`] (vertex, kind and subject) with a [`Content`], such as "the planned action
//! of `aws_vpc.main` is create". `parse::run` gathers facts from a log, and a snapshot saves them
//! in a file. `compare` bases its verdict on the facts, on how each command ended and on its
//! failures.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::{
    Action, Address, Equality, FactKind, FactTable, LineNumber, Parameters, Path, Precision,
    Reason, Scope, SourceFormat, Totals, Value, Walk,
};
use crate::model::redact::Safe;

#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    /// The kinds of fact that the log shows in full, each with the format that it was read from,
    /// such as a plan's text or its JSON. A missing fact counts as a difference only if both logs
    /// show its kind in the same format.
    pub coverage: Arc<BTreeMap<FactKind, SourceFormat>>,
    pub table: FactTable,
    pub calls: Vec<CallFact>,
    /// A hash of the generated ids, such as `vpc-0abc`, in the state that the command started from.
    /// A snapshot does not keep the hash.
    pub state: Option<u64>,
    /// A hash of the users' home folders that the log names. A snapshot does not keep the hash.
    pub home: Option<u64>,
    /// What the `Plan:` line says.
    pub totals: Option<Totals>,
    /// For each instance that is to be replaced or deleted, a hash of its object's id. A snapshot
    /// does not keep these.
    pub doomed_objects: Arc<foldhash::HashMap<Address, u64>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    /// `None` for a fact about the command as a whole.
    pub vertex: Option<Address>,
    pub fact_kind: FactKind,
    pub subject: Subject,
}

/// A borrowed [`Key`], as [`FactTable`] returns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeyRef<'a> {
    pub vertex: Option<&'a Address>,
    pub fact_kind: FactKind,
    pub subject: &'a Subject,
}

/// What distinguishes the facts of one kind at one vertex, such as an attribute's path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Subject {
    /// The fact is about the vertex itself, as its planned action is.
    Itself,
    Path(Path),
    /// The block that a dependency leads to.
    Vertex(Address),
    /// A warning's summary.
    Title(Safe),
    Reason(Reason),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fact {
    pub content: Content,
    pub walk: Walk,
    pub line: Option<LineNumber>,
    /// Boxed, because few facts have any details.
    pub details: Option<Box<FactDetails>>,
}

/// A borrowed [`Fact`], as [`FactTable`] returns it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FactRef<'a> {
    pub content: &'a Content,
    pub walk: Walk,
    pub line: Option<LineNumber>,
    pub details: Option<&'a FactDetails>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Content {
    /// The key says it all, as for the fact that a vertex exists.
    Present,
    Action(Action),
    Value(Value),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FactDetails {
    /// The vertex that the fact came from. This is for a fact such as a warning, which is compared
    /// for the command as a whole and so has no vertex in its key.
    pub about: Option<Address>,
    /// The old value, if the fact is the new value of a change.
    pub before: Option<Value>,
    /// Masking replaces noise in a value with a placeholder. This is set if the mask may cover a
    /// real difference. A snapshot does not keep it.
    pub unmasked: Option<Box<Unmasked>>,
}

/// What a fact held before a doubtful mask was applied.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Unmasked {
    pub reason: MaskReason,
    pub value: Value,
    /// The old value of an edited list, since the elements that stay are masked in both lists.
    pub before: Option<Value>,
}

impl Unmasked {
    pub(crate) fn new(reason: MaskReason, value: Value) -> Unmasked {
        Unmasked {
            reason,
            value,
            before: None,
        }
    }
}

/// Why two values that differ in the logs were treated as equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MaskReason {
    /// Terraform hides the value as sensitive in one run, so the two values cannot be compared.
    Hidden,
    /// The value is an output value that was `(known after apply)`, or may be built from something
    /// that the run generated.
    Generated,
    /// The value holds a folder, a time or a port that belongs to the run itself.
    Environment,
    /// The value may hold something that an earlier run generated. This reason does not apply if
    /// both runs started from the same state.
    EarlierRun,
}

/// One distinct API call, which also stands for its retries and repeats.
#[derive(Clone, Debug)]
pub(crate) struct CallFact {
    /// The instance that made the call, if the call's content identifies it. Otherwise its resource
    /// type or its provider.
    pub scope: Scope,
    pub walk: Walk,
    pub operation: Safe,
    pub parameters: Parameters,
    /// Whether the log may lack some of the parameters.
    pub is_partial: bool,
    /// Whether some good runs do not make this call, when several were given as the reference.
    pub is_optional: bool,
    pub status: Option<u16>,
    /// The index of the call's first request in the command's `exchanges`.
    pub exchange: Option<usize>,
}

/// The flag of a plan that only compares the state with the real objects.
pub(crate) const REFRESH_ONLY: &str = "-refresh-only";

impl Key {
    pub(crate) fn new(vertex: &Address, fact_kind: FactKind, subject: Subject) -> Key {
        Key {
            vertex: Some(vertex.clone()),
            fact_kind,
            subject,
        }
    }

    pub(crate) fn view(&self) -> KeyRef<'_> {
        KeyRef {
            vertex: self.vertex.as_ref(),
            fact_kind: self.fact_kind,
            subject: &self.subject,
        }
    }
}

impl<'a> KeyRef<'a> {
    pub(crate) fn path(self) -> Option<&'a Path> {
        if let Subject::Path(path) = self.subject {
            Some(path)
        } else {
            None
        }
    }

    pub(crate) fn cloned(self) -> Key {
        Key {
            vertex: self.vertex.cloned(),
            fact_kind: self.fact_kind,
            subject: self.subject.clone(),
        }
    }
}

impl Fact {
    pub(crate) fn new(content: Content, walk: Walk, line: Option<LineNumber>) -> Fact {
        Fact {
            content,
            walk,
            line,
            details: None,
        }
    }

    pub(crate) fn view(&self) -> FactRef<'_> {
        FactRef {
            content: &self.content,
            walk: self.walk,
            line: self.line,
            details: self.details.as_deref(),
        }
    }

    pub(crate) fn with_about(mut self, about: Option<Address>) -> Fact {
        if about.is_some() {
            self.details.get_or_insert_default().about = about;
        }
        self
    }

    pub(crate) fn with_before(mut self, before: Option<Value>) -> Fact {
        if before.is_some() {
            self.details.get_or_insert_default().before = before;
        }
        self
    }

    pub(crate) fn with_unmasked(mut self, unmasked: Option<Unmasked>) -> Fact {
        if unmasked.is_some() {
            self.details.get_or_insert_default().unmasked = unmasked.map(Box::new);
        }
        self
    }
}

impl<'a> FactRef<'a> {
    pub(crate) fn cloned(self) -> Fact {
        Fact {
            content: self.content.clone(),
            walk: self.walk,
            line: self.line,
            details: self.details.cloned().map(Box::new),
        }
    }

    pub(crate) fn value(self) -> Option<&'a Value> {
        if let Content::Value(value) = self.content {
            Some(value)
        } else {
            None
        }
    }

    pub(crate) fn action(self) -> Option<Action> {
        if let Content::Action(action) = self.content {
            Some(*action)
        } else {
            None
        }
    }

    pub(crate) fn about(self) -> Option<&'a Address> {
        self.details?.about.as_ref()
    }

    pub(crate) fn before(self) -> Option<&'a Value> {
        self.details?.before.as_ref()
    }

    pub(crate) fn unmasked(self) -> Option<&'a Unmasked> {
        self.details?.unmasked.as_deref()
    }

    /// The fact with the values that [`FactDetails::unmasked`] holds, if any, in place of its own.
    pub(crate) fn without_masks(self) -> Fact {
        let Some(unmasked) = self.unmasked() else {
            return self.cloned();
        };
        let fact = Fact {
            content: Content::Value(unmasked.value.clone()),
            ..self.cloned()
        };
        fact.with_before(unmasked.before.clone())
    }

    /// Whether the good runs disagree about this fact.
    pub(crate) fn varies(self) -> bool {
        matches!(self.value(), Some(Value::Varies))
    }

    /// The same fact with its content replaced by [`Value::Varies`].
    pub(crate) fn varying(self) -> Fact {
        self.with_content(Content::Value(Value::Varies))
    }

    /// A fact with the same walk, line and `about` vertex, but this content and no other details.
    pub(super) fn with_content(self, content: Content) -> Fact {
        Fact::new(content, self.walk, self.line).with_about(self.about().cloned())
    }
}

impl Content {
    pub(crate) fn compare(&self, other: &Content, precision: Precision) -> Equality {
        match (self, other) {
            (Content::Value(left), Content::Value(right)) => left.compare(right, precision),
            // One side has a value in place of an action or `Present`. That happens when its log
            // does not name the action, or when the good runs disagree. The two sides then agree if
            // the value is open, meaning that it could stand for anything.
            (Content::Value(value), _) | (_, Content::Value(value)) => {
                Equality::of(value.is_open())
            }
            (Content::Action(left), Content::Action(right)) => Equality::of(left.agrees(*right)),
            _ => Equality::of(self == other),
        }
    }

    pub(crate) fn agrees(&self, other: &Content, precision: Precision) -> bool {
        self.compare(other, precision).agrees()
    }
}

impl Facts {
    /// How many facts and call parameters there are, as a measure of the work to compare them.
    pub(crate) fn size(&self) -> usize {
        let parameters = self.calls.iter().map(|call| call.parameters.len());
        self.table.len() + parameters.sum::<usize>()
    }

    pub(crate) fn of<'a>(
        &'a self,
        vertex: &Address,
        fact_kind: FactKind,
    ) -> impl Iterator<Item = (KeyRef<'a>, FactRef<'a>)> + use<'a> {
        self.table.at(Some(vertex), fact_kind)
    }

    pub(crate) fn has(&self, vertex: &Address, fact_kind: FactKind) -> bool {
        self.of(vertex, fact_kind).next().is_some()
    }

    /// The planned action, or else the applied one.
    pub(crate) fn action(&self, vertex: &Address) -> Option<Action> {
        let first = |fact_kind| self.of(vertex, fact_kind).next();
        let (_, fact) = first(FactKind::Planned).or_else(|| first(FactKind::Applied))?;
        fact.action()
    }

    /// What is planned for each deposed object of an instance.
    pub(crate) fn deposed_actions(&self, vertex: &Address) -> impl Iterator<Item = Action> {
        self.of(vertex, FactKind::Deposed)
            .filter_map(|(_, fact)| fact.action())
    }

    /// The totals that the `Plan:` line states, then the totals of the actions that were read.
    /// `None` if the two agree, or if there is no such line.
    pub(crate) fn disagreeing_totals(&self) -> Option<(Totals, Totals)> {
        let stated = self.totals?;
        let actions: Vec<_> = [FactKind::Planned, FactKind::Deposed]
            .into_iter()
            .flat_map(|fact_kind| self.table.of_kind(fact_kind))
            .filter_map(|(_, fact)| fact.action())
            .collect();
        if stated.match_actions(&actions) {
            return None;
        }
        Some((stated, Totals::of(actions)))
    }

    /// Counts the instances that `is_wanted` accepts, by planned action. If the log holds no plan,
    /// it counts applied actions. Deposed objects are included.
    pub(crate) fn action_counts(
        &self,
        is_wanted: impl Fn(Option<&Address>) -> bool,
    ) -> BTreeMap<Action, usize> {
        let fact_kind = if self.table.has_kind(FactKind::Planned) {
            FactKind::Planned
        } else {
            FactKind::Applied
        };
        let counted = self
            .table
            .of_kind(fact_kind)
            .chain(self.table.of_kind(FactKind::Deposed))
            .filter(|(key, _)| is_wanted(key.vertex));
        let mut counts = BTreeMap::new();
        for action in counted.filter_map(|(_, fact)| fact.action()) {
            *counts.entry(action.plain()).or_default() += 1;
        }
        counts
    }

    /// The reasons that the log states for a vertex's change. With `None`, those that apply to the
    /// whole command.
    pub(crate) fn reasons(
        &self,
        vertex: Option<&Address>,
    ) -> impl Iterator<Item = &Reason> + use<'_> {
        self.table
            .at(vertex, FactKind::Reason)
            .filter_map(|(key, _)| match key.subject {
                Subject::Reason(reason) => Some(reason),
                _ => None,
            })
    }

    /// Every instance and root output.
    pub(crate) fn instances(&self) -> impl Iterator<Item = &Address> {
        self.table
            .of_kinds(FactKind::shows_instance)
            .filter_map(|(key, _)| key.vertex)
            .dedup()
    }

    /// Each direct dependency: a block, the block that it refers to, and the fact that says so.
    pub(crate) fn edges(&self) -> impl Iterator<Item = (&Address, &Address, FactRef<'_>)> {
        self.table
            .of_kind(FactKind::DependsOn)
            .filter_map(|(key, fact)| match (key.vertex, key.subject) {
                (Some(from), Subject::Vertex(to)) => Some((from, to, fact)),
                _ => None,
            })
    }
}
