//! Compares the API calls that providers made in two commands.
//!
//! Calls run in parallel, so they are compared as sets. A call with no equal in the other run is
//! paired with the most similar leftover call there, so that a finding can name the parameter or
//! status that changed.
//!
//! A call's operation is what it asks for, such as `GET /items`. Its scope says who made it: a
//! resource instance or, if the log does not show that, a resource type or a provider. An exchange
//! is one logged request with its response.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use itertools::{EitherOrBoth, Itertools};

use super::comparability::{is_comparable, precision};
use super::new_operations;
use crate::model::parallel::join;
use crate::model::{
    Address, CallChange, CallFact, Change, Command, Exchange, FactKind, Finding, Marker, Pair,
    Path, Precision, Scope, Text, Value, ValueChange,
};

/// How many calls `CallIndex::candidates` takes from each of its lists. The cap keeps the work
/// linear when every call differs.
const MAX_TRIED: usize = 64;

/// How many instances of a resource type are listed as the possible makers of a call.
const MAX_INSTANCES_OF_TYPE: usize = 12;

/// A call that has no equal in the other run, and the most similar call there, if any.
pub(super) struct Mismatch {
    /// The index of each call in its command's `facts.calls`. `None` for a side with no such call.
    pub indexes: Pair<Option<usize>>,
    /// The parameters in which the two calls differ.
    pub parameters: Vec<Path>,
}

pub(super) struct Mismatches {
    pub list: Vec<Mismatch>,
    /// Whether each of the calls has a twin in the other run that differs only in its HTTP status.
    are_only_statuses: bool,
}

/// The calls of one command that have no equal in the other.
#[derive(Default)]
struct Unmatched {
    indexes: Vec<usize>,
    are_only_statuses: bool,
}

/// The calls that differ between the commands.
pub(super) fn mismatches(pair: Pair<&Command>) -> Mismatches {
    let comparable = comparable_calls(pair);
    let calls = comparable.as_ref().map(|calls| &**calls);
    let precision = precision(pair, FactKind::Calls);
    let mut unmatched: Pair<Unmatched> = Pair::default();
    join(
        pair.bad.facts.size(),
        || unmatched.good = CallIndex::new(calls.bad).unmatched(calls.good, precision),
        || unmatched.bad = CallIndex::new(calls.good).unmatched(calls.bad, precision),
    );
    let are_only_statuses = unmatched.good.are_only_statuses && unmatched.bad.are_only_statuses;
    let unmatched = unmatched.map(|side| side.indexes);
    let leftovers = CallIndex::of(calls.good, unmatched.good.iter().copied());
    let mut taken = HashSet::default();
    let mut mismatches = Vec::new();
    for bad in unmatched.bad {
        let call = &calls.bad[bad];
        let is_free = |good: &usize| {
            !taken.contains(good) && could_be_one_instance(&calls.good[*good].scope, &call.scope)
        };
        let closest = leftovers
            .candidates(call)
            .filter(is_free)
            .min_by_key(|good| differing(&calls.good[*good], call, precision).count());
        let mut parameters = Vec::new();
        if let Some(good) = closest {
            taken.insert(good);
            parameters.extend(differing(&calls.good[good], call, precision).cloned());
        }
        mismatches.push(Mismatch {
            indexes: Pair {
                good: closest,
                bad: Some(bad),
            },
            parameters,
        });
    }
    let lost = unmatched
        .good
        .into_iter()
        .filter(|good| !taken.contains(good));
    mismatches.extend(lost.map(|good| Mismatch {
        indexes: Pair {
            good: Some(good),
            bad: None,
        },
        parameters: Vec::new(),
    }));
    Mismatches {
        list: mismatches,
        are_only_statuses,
    }
}

/// For each of `calls`, the indexes of the `others` that have the same operation and parameters.
/// An index can appear more than once.
pub(super) fn twins(calls: &[CallFact], others: &[CallFact]) -> Vec<Vec<usize>> {
    let index = CallIndex::new(others);
    let twins_of = |call| {
        let is_twin = |at: &usize| are_twins(&others[*at], call);
        index.candidates(call).filter(is_twin).collect()
    };
    calls.iter().map(twins_of).collect()
}

/// A call that is logged only in part could be any other, and so is the twin of no whole one.
fn are_twins(left: &CallFact, right: &CallFact) -> bool {
    left.operation == right.operation
        && left.is_partial == right.is_partial
        && differing(left, right, Precision::Untyped).next().is_none()
}

/// The calls of both commands. A snapshot is a run's saved facts. Versions 1 and 2 of its format
/// did not store a request's nulls, empty lists and empty objects, so these are dropped from both
/// sides if either is such a snapshot.
fn comparable_calls(pair: Pair<&Command>) -> Pair<Cow<'_, [CallFact]>> {
    let calls = pair.map(|command| command.facts.calls.as_slice());
    if !pair.good.capture.is_before_format_3 && !pair.bad.capture.is_before_format_3 {
        return calls.map(Cow::Borrowed);
    }
    let without_empty_values = |call: &CallFact| CallFact {
        parameters: call
            .parameters
            .iter()
            .filter(|(_, value)| {
                !matches!(**value, Value::Null | Value::EmptyMap)
                    && value.elements().is_none_or(|items| !items.is_empty())
            })
            .map(|(path, value)| (path.clone(), value.clone()))
            .collect(),
        ..call.clone()
    };
    calls.map(|calls| calls.iter().map(without_empty_values).collect())
}

/// Some of a command's calls, with maps for finding those that resemble a given call.
struct CallIndex<'a> {
    calls: &'a [CallFact],
    /// Which of `calls` are in this index.
    indexes: Vec<usize>,
    /// This map and `by_place` are built on first use. Only a call without an exact match needs
    /// them, which is rare.
    by_shape: OnceCell<HashMap<u64, Vec<usize>>>,
    by_place: OnceCell<Places<'a>>,
}

#[derive(Default)]
struct Places<'a> {
    by_scope: HashMap<(&'a str, &'a Scope), Vec<usize>>,
    by_operation: HashMap<&'a str, Vec<usize>>,
}

impl<'a> CallIndex<'a> {
    fn new(calls: &'a [CallFact]) -> Self {
        Self::of(calls, 0..calls.len())
    }

    fn of(calls: &'a [CallFact], indexes: impl Iterator<Item = usize>) -> Self {
        CallIndex {
            calls,
            by_shape: OnceCell::new(),
            indexes: indexes.collect(),
            by_place: OnceCell::new(),
        }
    }

    fn places(&self) -> &Places<'a> {
        self.by_place.get_or_init(|| {
            let mut places = Places::default();
            for &at in &self.indexes {
                let call = &self.calls[at];
                places
                    .by_scope
                    .entry((&call.operation, &call.scope))
                    .or_default()
                    .push(at);
                places
                    .by_operation
                    .entry(&call.operation)
                    .or_default()
                    .push(at);
            }
            places
        })
    }

    /// The indexes of calls that may match `call`, best first: same operation and scope, then same
    /// `shape`, then same operation. An index can appear more than once.
    fn candidates(&self, call: &'a CallFact) -> impl Iterator<Item = usize> {
        let same_shape = std::iter::once_with(move || self.by_shape().get(&shape(call)));
        let in_scope = self
            .places()
            .by_scope
            .get(&(call.operation.as_str(), &call.scope));
        let lists = [in_scope]
            .into_iter()
            .chain(same_shape)
            .chain([self.places().by_operation.get(call.operation.as_str())]);
        lists
            .flatten()
            .flat_map(|list| list.iter().take(MAX_TRIED).copied())
    }

    fn by_shape(&self) -> &HashMap<u64, Vec<usize>> {
        self.by_shape.get_or_init(|| {
            let mut by_shape = HashMap::<_, Vec<_>>::default();
            for &at in &self.indexes {
                by_shape.entry(shape(&self.calls[at])).or_default().push(at);
            }
            by_shape
        })
    }

    /// The calls in `others` that have no equal in this index. When several good runs are given, a
    /// call that only some of them make is optional, and is never listed.
    fn unmatched(&self, others: &'a [CallFact], precision: Precision) -> Unmatched {
        let exact: HashMap<_, _> = self
            .calls
            .iter()
            .map(|call| ((&call.operation, &call.parameters), call))
            .collect();
        // Whether some call has the same parameters as `call`, and passes `fits`.
        let has_twin = |call: &'a CallFact, fits: fn(&CallFact, &CallFact) -> bool| {
            let is_twin = |twin: &CallFact| {
                fits(twin, call) && differing(twin, call, precision).next().is_none()
            };
            let exact = exact.get(&(&call.operation, &call.parameters));
            exact.is_some_and(|twin| fits(twin, call))
                || self.candidates(call).any(|twin| is_twin(&self.calls[twin]))
        };
        let statuses_agree = |twin: &CallFact, call: &CallFact| {
            let statuses = twin.status.zip(call.status);
            statuses.is_none_or(|(left, right)| left == right)
        };
        let indexes: Vec<_> = (0..others.len())
            .filter(|at| !others[*at].is_optional && !has_twin(&others[*at], statuses_agree))
            .collect();
        Unmatched {
            are_only_statuses: indexes.iter().all(|at| has_twin(&others[*at], |_, _| true)),
            indexes,
        }
    }
}

/// A hash that is equal for calls which differ only in parameters that may be unrecorded, or in
/// which resource a generated value, such as an id, came from.
fn shape(call: &CallFact) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    call.operation.hash(&mut hasher);
    for (path, value) in call
        .parameters
        .iter()
        .filter(|(name, _)| !may_be_unrecorded(name))
    {
        path.hash(&mut hasher);
        let text = value.text().map(|text| Text::anonymous(text.shown.clone()));
        text.hash(&mut hasher);
    }
    hasher.finish()
}

/// Whether a parameter may be absent without that being a difference, because not every log or
/// snapshot records it. One such kind is a parameter that the logged request stars out. The other
/// is a marker (a pseudo-parameter) for the call's host, for the resources in its URL, or for a
/// list's order.
fn may_be_unrecorded(parameter: &Path) -> bool {
    matches!(
        parameter.marker(),
        Some(Marker::Host | Marker::Target | Marker::Order)
    ) || parameter.is_withheld()
}

/// The paths of the parameters that differ between two calls, in sorted order.
fn differing<'a>(
    good: &'a CallFact,
    bad: &'a CallFact,
    precision: Precision,
) -> impl Iterator<Item = &'a Path> {
    let both = good
        .parameters
        .iter()
        .merge_join_by(bad.parameters.iter(), |(left, _), (right, _)| {
            left.cmp(right)
        });
    // Whether it matters that `other` lacks a parameter. It does not if the good runs disagree
    // about the parameter, or if the log of `other` may have left it out.
    let absence_counts = |path, value: &Value, other: &CallFact| {
        *value != Value::Varies && !may_be_unrecorded(path) && !other.is_partial
    };
    both.filter_map(move |parameter| match parameter {
        EitherOrBoth::Both((path, good), (_, bad)) => {
            (good != bad && !good.agrees(bad, precision)).then_some(path)
        }
        EitherOrBoth::Left((path, value)) => absence_counts(path, value, bad).then_some(path),
        EitherOrBoth::Right((path, value)) => absence_counts(path, value, good).then_some(path),
    })
}

/// Whether two calls with these scopes may come from the same resource instance.
fn could_be_one_instance(left: &Scope, right: &Scope) -> bool {
    if left == right {
        return true;
    }
    if left.instance().is_some() && right.instance().is_some() {
        return false;
    }
    let types = left.resource_type().zip(right.resource_type());
    types.is_none_or(|(left, right)| left == right)
}

pub(super) fn findings(pair: Pair<&Command>) -> Vec<Finding> {
    if pair.good.facts.calls.is_empty() || pair.bad.facts.calls.is_empty() {
        return Vec::new();
    }
    let mut findings = Vec::new();
    // When a command failed, the failure explains calls that differ only in status.
    let has_failure = !pair.good.has_succeeded() || !pair.bad.has_succeeded();
    let mismatches = mismatches(pair);
    if has_failure && mismatches.are_only_statuses {
        return findings;
    }
    for mismatch in mismatches.list {
        let calls = pair
            .zip(mismatch.indexes)
            .map(|(command, index)| command.facts.calls.get(index?));
        let Some((side, shown)) = calls.latest() else {
            continue;
        };
        let exchanges = pair
            .zip(calls)
            .map(|(command, call)| command.exchanges.get(call?.exchange?));
        let scope = std::cell::LazyCell::new(|| scope(pair, calls, exchanges));
        let lines = exchanges.map(|exchange| Some(exchange?.line));
        for change in changes(pair, calls, mismatch.parameters) {
            let operation = match change {
                CallChange::Only { .. } => new_operations::title(pair.get(side), shown),
                _ => shown.operation.clone(),
            };
            let change = Change::Call { operation, change };
            findings.push(Finding::new((*scope).clone(), shown.walk, change, lines));
        }
    }
    findings
}

/// What to report about a mismatch. `parameters` are the paths at which its two calls differ.
fn changes(
    pair: Pair<&Command>,
    calls: Pair<Option<&CallFact>>,
    parameters: Vec<Path>,
) -> Vec<CallChange> {
    let shows_every_call = is_comparable(pair, FactKind::Calls);
    let [Some(good), Some(bad)] = calls.both() else {
        // A call that only one run makes is a difference only if both logs show every call.
        return match calls.latest() {
            Some((side, call)) if shows_every_call => {
                let parameters = call
                    .parameters
                    .iter()
                    .filter(|(path, _)| !may_be_unrecorded(path))
                    .map(|(path, value)| (path.clone(), value.clone()))
                    .collect();
                vec![CallChange::Only { side, parameters }]
            }
            _ => Vec::new(),
        };
    };
    // If a log may lack calls, two calls of one operation may be unrelated. Compare them only if
    // both belong to the same instance and phase (such as plan or apply).
    let is_same_caller = good.scope == bad.scope
        && bad.scope.instance().is_some()
        && good.walk.phase() == bad.walk.phase();
    if !shows_every_call && !is_same_caller {
        return Vec::new();
    }
    // Only the status differs. That is reported only if both commands succeeded.
    if parameters.is_empty() {
        let have_succeeded = pair.good.has_succeeded() && pair.bad.has_succeeded();
        return match good.status.zip(bad.status) {
            Some((good, bad)) if have_succeeded => vec![CallChange::Status(Pair { good, bad })],
            _ => Vec::new(),
        };
    }
    let change = |path: Path| {
        let values = Pair { good, bad }.map(|call| call.parameters.get(&path).cloned());
        CallChange::Parameter(Box::new(ValueChange {
            fact_kind: FactKind::Calls,
            path,
            values,
            is_old_value: false,
        }))
    };
    // A list's order is stored as one more parameter, such as `ports.(order)`. If an element of the
    // list changed, a change of order only repeats that difference.
    let is_repeat = |path: &Path| {
        let (list, last) = path.split_last();
        let is_element = |other: &Path| other != path && other.as_str().starts_with(list);
        last == Marker::Order.name() && parameters.iter().any(is_element)
    };
    let relevant = parameters.iter().filter(|path| !is_repeat(path));
    relevant.cloned().map(change).collect()
}

/// What to attribute a call to. In order of preference, that is: the instance that its content
/// identifies; its owner (the instance that probably made the request); the instances that could
/// have made it; the provider.
fn scope(
    pair: Pair<&Command>,
    calls: Pair<Option<&CallFact>>,
    exchanges: Pair<Option<&Exchange>>,
) -> Scope {
    // Ask the bad run first.
    let calls = calls.swapped().both().into_iter().flatten();
    let exchanges = exchanges.swapped().both().into_iter().flatten();
    let identified = calls.clone().find_map(|call| call.scope.instance());
    let likely_owner = || {
        exchanges
            .clone()
            .find_map(|exchange| exchange.owner.as_ref())
    };
    if let Some(vertex) = identified.or_else(likely_owner) {
        return Scope::Vertex(vertex.clone());
    }
    let mut candidates: Vec<_> = exchanges
        .flat_map(|exchange| exchange.candidates.clone())
        .collect();
    match calls.map(|call| &call.scope).next() {
        Some(Scope::Type(name)) if candidates.is_empty() => {
            let instances = pair
                .bad
                .facts
                .instances()
                .filter(|vertex| vertex.resource_type() == Some(name));
            candidates.extend(instances.take(MAX_INSTANCES_OF_TYPE).cloned());
        }
        Some(provider) if candidates.is_empty() => return provider.clone(),
        _ => {}
    }
    candidates.sort_by(Address::natural_order);
    candidates.dedup();
    Scope::among(candidates)
}
