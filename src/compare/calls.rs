//! Compares API calls as sets, and says which parameter changed.

use std::borrow::Cow;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::changes::value_change;
use super::facts::is_comparable;
use crate::address;
use crate::model::{Outcome, Pair};
use crate::normalize::anonymous;
use crate::report::{Finding, Kind};
use crate::run::{Aspect, CallFact, Command, HOST, TARGET, Value};
use crate::text::shorten;

/// A call with no exact twin is tried against this many others, so that "everything differs" stays linear.
const MOST_TRIED: usize = 64;

/// A call that has no equal on the other side, and the call there that it most resembles.
pub(super) struct Mismatch {
    pub indexes: Pair<Option<usize>>,
    pub parameters: Vec<String>,
}

pub(super) fn mismatches(calls: Pair<&[CallFact]>) -> Vec<Mismatch> {
    let indexes = calls.map(Index::new);
    let unmatched = Pair { good: indexes.bad.unmatched(calls.good), bad: indexes.good.unmatched(calls.bad) };
    let leftovers = Index::of(calls.good, unmatched.good.iter().copied());
    let mut taken = HashSet::default();
    let mut mismatches = Vec::new();
    for bad in unmatched.bad {
        let call = &calls.bad[bad];
        let is_free =
            |good: &usize| !taken.contains(good) && could_be_one_vertex(&calls.good[*good].scope, &call.scope);
        let twin = leftovers
            .candidates(call)
            .filter(is_free)
            .map(|good| (good, differing(&calls.good[good], call)))
            .min_by_key(|(_, differing)| differing.len());
        taken.extend(twin.as_ref().map(|(good, _)| *good));
        let (good, parameters) = twin.map_or((None, Vec::new()), |(good, differing)| (Some(good), differing));
        mismatches.push(Mismatch { indexes: Pair { good, bad: Some(bad) }, parameters });
    }
    let lost = unmatched.good.into_iter().filter(|good| !taken.contains(good));
    mismatches
        .extend(lost.map(|good| Mismatch { indexes: Pair { good: Some(good), bad: None }, parameters: Vec::new() }));
    mismatches
}

type Shape<'a> = (&'a str, Vec<(&'a str, Cow<'a, str>)>);

struct Index<'a> {
    calls: &'a [CallFact],
    by_shape: HashMap<Shape<'a>, Vec<usize>>,
    by_scope: HashMap<(&'a str, &'a str), Vec<usize>>,
    by_operation: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Index<'a> {
    fn new(calls: &'a [CallFact]) -> Self {
        Self::of(calls, 0..calls.len())
    }

    fn of(calls: &'a [CallFact], indexes: impl Iterator<Item = usize>) -> Self {
        let mut index = Index {
            calls,
            by_shape: HashMap::default(),
            by_scope: HashMap::default(),
            by_operation: HashMap::default(),
        };
        for at in indexes {
            let call = &calls[at];
            index.by_shape.entry(shape(call)).or_default().push(at);
            index.by_scope.entry((&call.operation, &call.scope)).or_default().push(at);
            index.by_operation.entry(&call.operation).or_default().push(at);
        }
        index
    }

    fn candidates(&self, call: &'a CallFact) -> impl Iterator<Item = usize> {
        let lists = [
            self.by_scope.get(&(call.operation.as_str(), call.scope.as_str())),
            self.by_shape.get(&shape(call)),
            self.by_operation.get(call.operation.as_str()),
        ];
        lists.into_iter().flatten().flat_map(|list| list.iter().take(MOST_TRIED).copied())
    }

    fn unmatched(&self, others: &'a [CallFact]) -> Vec<usize> {
        let exact: HashSet<_> =
            self.calls.iter().map(|call| (&call.operation, &call.parameters, call.status)).collect();
        let has_equal = |call: &'a CallFact| {
            let is_equal = |twin: &CallFact| {
                twin.status.zip(call.status).is_none_or(|(left, right)| left == right)
                    && differing(twin, call).is_empty()
            };
            exact.contains(&(&call.operation, &call.parameters, call.status))
                || self.candidates(call).any(|twin| is_equal(&self.calls[twin]))
        };
        (0..others.len()).filter(|at| !others[*at].is_optional && !has_equal(&others[*at])).collect()
    }
}

fn shape(call: &CallFact) -> Shape<'_> {
    let parameters = call.parameters.iter().filter(|(name, _)| !is_optional(name));
    (&call.operation, parameters.map(|(name, value)| (name.as_str(), anonymous(value.text()))).collect())
}

fn is_optional(parameter: &str) -> bool {
    parameter == HOST || parameter == TARGET
}

fn differing(good: &CallFact, bad: &CallFact) -> Vec<String> {
    let names: BTreeSet<_> = good.parameters.keys().chain(bad.parameters.keys()).collect();
    let differs = |name: &&String| match (good.parameters.get(*name), bad.parameters.get(*name)) {
        (Some(good), Some(bad)) => !good.agrees(bad),
        (Some(Value::Varies), None) | (None, Some(Value::Varies)) => false,
        (good_value, _) => !is_optional(name) && !(if good_value.is_some() { bad } else { good }).is_partial,
    };
    names.into_iter().filter(differs).cloned().collect()
}

fn is_instance(scope: &str) -> bool {
    !scope.ends_with(".*") && address::kind(scope).has_provider()
}

fn could_be_one_vertex(left: &str, right: &str) -> bool {
    let types = address::resource_type(left).zip(address::resource_type(right));
    left == right || !(is_instance(left) && is_instance(right)) && types.is_none_or(|(left, right)| left == right)
}

pub(super) fn findings(pair: Pair<&Command>) -> Vec<Finding> {
    let calls = pair.map(|command| command.facts.calls.as_slice());
    if calls.good.is_empty() || calls.bad.is_empty() {
        return Vec::new();
    }
    let is_whole = is_comparable(pair.map(|command| &command.facts), Aspect::Calls);
    let both_succeeded = pair.both().iter().all(|command| command.outcome == Outcome::Succeeded);
    let mut findings = Vec::new();
    for mismatch in mismatches(calls) {
        let facts = Pair {
            good: mismatch.indexes.good.map(|at| &calls.good[at]),
            bad: mismatch.indexes.bad.map(|at| &calls.bad[at]),
        };
        let base = located(pair, facts);
        match facts.both() {
            // In a partial log two calls of one operation are the same call only if both are known to be one instance's.
            [Some(good), Some(bad)]
                if !is_whole
                    && (good.scope != bad.scope
                        || !is_instance(&bad.scope)
                        || good.walk.phase() != bad.walk.phase()) => {}
            [Some(good), Some(bad)] if mismatch.parameters.is_empty() => {
                let statuses = good.status.zip(bad.status).filter(|_| both_succeeded);
                findings.extend(
                    statuses
                        .map(|(was, now)| Finding { summary: format!("{} {was} → {now}", bad.operation), ..base }),
                );
            }
            [Some(good), Some(bad)] => findings.extend(mismatch.parameters.iter().map(|name| {
                let (group, summary, detail) =
                    value_change(name, Pair { good, bad }.map(|call| call.parameters.get(name)));
                Finding {
                    group: format!("{}: {group}", bad.operation),
                    summary: format!("{}: {summary}", bad.operation),
                    detail,
                    ..base.clone()
                }
            })),
            [Some(only), None] | [None, Some(only)] if is_whole => {
                let parameters: Vec<_> = only
                    .parameters
                    .iter()
                    .filter(|(name, _)| !is_optional(name))
                    .map(|(name, value)| format!("{name}={value}"))
                    .collect();
                let detail = Some(shorten(&parameters.join(" "), 300).into_owned())
                    .filter(|text| !text.is_empty())
                    .into_iter()
                    .collect();
                let summary =
                    format!("{} {}", if facts.bad.is_some() { "new call" } else { "no longer calls" }, only.operation);
                findings.push(Finding { summary, detail, ..base });
            }
            _ => {}
        }
    }
    findings
}

fn located(pair: Pair<&Command>, facts: Pair<Option<&CallFact>>) -> Finding {
    let sides = [(pair.bad, facts.bad), (pair.good, facts.good)].map(|(command, fact)| {
        let trace = &command.evidence.trace;
        (trace, fact, fact.and_then(|fact| trace.calls.get(fact.call?)))
    });
    let certain = sides.iter().find_map(|(_, fact, _)| Some((*fact)?.scope.clone()).filter(|scope| is_instance(scope)));
    let likely = || sides.iter().find_map(|(trace, _, call)| Some(trace.address((*call)?.owner?).to_owned()));
    let vertex = certain.or_else(likely);
    let shown = facts.bad.or(facts.good);
    let scope = shown.map_or("", |fact| fact.scope.as_str());

    let mut candidates: Vec<String> = Vec::new();
    if vertex.is_none() {
        candidates.extend(sides.iter().flat_map(|(trace, _, call)| {
            call.iter().flat_map(|call| &call.candidates).map(|id| trace.address(*id).to_owned())
        }));
        if let (true, Some(resource_type)) = (candidates.is_empty(), scope.strip_suffix(".*")) {
            let instances = pair.bad.facts.items.keys().filter(|key| {
                key.aspect <= Aspect::Applied && address::resource_type(&key.vertex) == Some(resource_type)
            });
            candidates.extend(instances.take(12).map(|key| key.vertex.clone()));
        }
        candidates.sort_by(|left, right| address::order(left, right));
        candidates.dedup();
    }
    let vertex = vertex
        .or_else(|| candidates.first().cloned())
        .or_else(|| scope.starts_with("provider.").then(|| scope.to_owned()));
    Finding {
        kind: Kind::Call,
        walk: shown.map(|fact| fact.walk).unwrap_or_default(),
        vertex,
        candidates: if candidates.len() > 1 { candidates } else { Vec::new() },
        bad_line: sides[0].2.map(|call| call.line),
        good_line: sides[1].2.map(|call| call.line),
        ..Finding::default()
    }
}
