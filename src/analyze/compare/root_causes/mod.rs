//! Looks behind a finding for its root cause, in what the verdict leaves out: the bodies of
//! responses, the number of polls, and the order of steps.
//!
//! It takes findings that already have their roles and their `reasons`, and adds to the first few.
//! A finding is one difference between two runs, and a vertex is a node of Terraform's graph, such
//! as a resource instance.

mod defaults;
mod messages;
mod order;
mod polling;
mod unsettled;
mod value_trace;
mod variables;

use foldhash::{HashMap, HashSet};

pub(super) use self::unsettled::ApplyThenPlan;
use self::value_trace::Placed;
use super::edits::edits;
use super::vertex_calls::VertexCalls;
use crate::model::{
    Action, Address, Change, Command, ExplainedFailure, FactKind, FailureKind, Finding, Hint, Pair,
    Role, RootCause, Run, Scope, Side, ValueChange, Walk,
};

/// How many findings are examined. Each takes the parsing of several bodies.
const MAX_EXAMINED: usize = 8;

/// `findings` are in the order of the report, and `pairs` are the compared commands.
pub(super) fn attach(findings: &mut [Finding], pairs: &[Pair<&Command>], runs: Pair<&Run>) {
    // The vertices that have a root cause. Their other findings would only repeat it.
    let mut explained_vertices = HashSet::default();
    let mut attributes = attributes_of_failed(findings);
    let independent = findings
        .iter_mut()
        .filter(|finding| matches!(finding.role, Role::Cause | Role::Change));
    for finding in independent.take(MAX_EXAMINED) {
        let Some(pair) = pairs.get(finding.pair).copied() else {
            continue;
        };
        let Some(vertex) = finding
            .vertex()
            .filter(|it| !explained_vertices.contains(*it))
        else {
            continue;
        };
        let unsettled = apply_then_plan(pair, runs)
            .map(|it| it.unsettled(vertex))
            .unwrap_or_default();
        let found = match &finding.change {
            Change::Failure(explained) if !explained.is_gone && !explained.is_shared => {
                let mut found = of_failure(finding, explained, vertex, pair);
                let edited = attributes.remove(&(finding.pair, vertex.clone()));
                let is_turned_away = |hint: &Hint| matches!(hint, Hint::Refused { answer, .. } if messages::is_turned_away(answer));
                if !found.iter().any(RootCause::outweighs_version)
                    && !explained.hints.iter().any(is_turned_away)
                {
                    found.extend(
                        edited
                            .filter(|it| !it.is_empty())
                            .map(RootCause::Attributes),
                    );
                }
                found
            }
            Change::Action(_) | Change::Value(_) if !unsettled.is_empty() => unsettled,
            Change::Action(_) => of_action(finding, vertex, pair),
            Change::Value(change) if finding.because.reasons.is_empty() => {
                Vec::from_iter(left_alone(change, vertex, pair))
            }
            _ => continue,
        };
        if !found.is_empty() {
            explained_vertices.insert(vertex.clone());
        }
        finding.because.set_root_causes(found);
    }
}

/// For each of the first failures, by its pair of commands and its vertex, the attributes of that
/// vertex that differ.
fn attributes_of_failed(findings: &[Finding]) -> HashMap<(usize, Address), Vec<ValueChange>> {
    let key = |finding: &Finding| Some((finding.pair, finding.vertex()?.clone()));
    let failures = findings
        .iter()
        .take(MAX_EXAMINED)
        .filter(|it| it.is_failure());
    let mut found: HashMap<_, Vec<_>> = failures
        .filter_map(key)
        .map(|key| (key, Vec::new()))
        .collect();
    if found.is_empty() {
        return found;
    }
    for finding in findings
        .iter()
        .filter(|it| it.counts() && !it.is_provider_wide)
    {
        if let Change::Value(change) = &finding.change
            && change.fact_kind == FactKind::Attribute
            && let Some(changes) = key(finding).and_then(|key| found.get_mut(&key))
        {
            changes.push(ValueChange::clone(change));
        }
    }
    found
}

/// The apply that the bad command follows: one in its own log, or else the good command.
fn apply_then_plan<'a>(pair: Pair<&'a Command>, runs: Pair<&'a Run>) -> Option<ApplyThenPlan<'a>> {
    ApplyThenPlan::in_run(runs.bad, pair.bad, Some(Side::Bad))
        .or_else(|| ApplyThenPlan::across_runs(runs.good, pair.good, pair.bad))
}

/// A note for each change that the bad command plans although it has been applied. A plan that
/// repeats its apply's own plan has no difference to attach that to.
pub(super) fn recurring_notes(pairs: &[Pair<&Command>], runs: Pair<&Run>) -> Vec<Finding> {
    let mut notes = Vec::new();
    for (index, pair) in pairs.iter().enumerate() {
        let Some(commands) = apply_then_plan(*pair, runs) else {
            continue;
        };
        let planned = pair.bad.facts.table.of_kind(FactKind::Planned);
        for (key, fact) in planned.take(MAX_EXAMINED) {
            let Some(vertex) = key.vertex else {
                continue;
            };
            let lines = Pair::only(Side::Bad, fact.line);
            let mut note = Finding::new(
                Scope::Vertex(vertex.clone()),
                Walk::Plan,
                Change::Recurring,
                lines,
            );
            note.because.root_causes = commands.unsettled(vertex).into();
            note.pair = index;
            if !note.because.root_causes.is_empty() {
                notes.push(note.with_role(Role::Note));
            }
        }
    }
    notes
}

fn of_failure(
    finding: &Finding,
    explained: &ExplainedFailure,
    vertex: &Address,
    pair: Pair<&Command>,
) -> Vec<RootCause> {
    let failure = &explained.failure;
    let side = if pair.bad.has_succeeded() {
        Side::Good
    } else {
        Side::Bad
    };
    let calls = VertexCalls::of_failure(pair.get(side), failure);
    let others = VertexCalls::possibly_of(pair.get(side.other()), vertex, failure.walk);
    let request = messages::request_behind(explained, &calls, &others, side);
    let response = messages::response_behind(explained, &calls, &others, side, request.as_ref());
    let defaults = defaults::behind_failure(finding, vertex, pair, side, request.as_ref());

    let mut found = Vec::from_iter(order::deferred_read(vertex, failure.walk, pair, side));
    found.extend(request.map(RootCause::Request));
    found.extend(defaults);
    // The trace of an inconsistent result shows the response.
    let has_response = response.is_some();
    if failure.unexpected_value.is_none() {
        found.extend(response.map(RootCause::Response));
    }
    if found.is_empty() {
        found.extend(order::lost_or_new_wait(vertex, failure.walk, pair, side));
    }
    found.extend(in_one_run(
        explained,
        pair.get(side),
        Some(side),
        has_response,
    ));
    found
}

/// The root causes that need no second run. `side` is given if there is one. `has_odd_response`
/// says that a response is already
/// known to differ from the other run's.
pub(super) fn in_one_run(
    explained: &ExplainedFailure,
    failed: &Command,
    side: Option<Side>,
    has_odd_response: bool,
) -> Vec<RootCause> {
    let failure = &explained.failure;
    let calls = VertexCalls::of_failure(failed, failure);
    let mut found = Vec::from_iter(polling::without_progress(failure, &calls));
    if failure.kind == FailureKind::Crash && !has_odd_response {
        found.extend(messages::last_response(failure, &calls));
    }
    found.extend(unsettled::inconsistent_result(
        failure,
        Placed {
            command: failed,
            side,
        },
    ));
    found.extend(variables::behind_local(failure, failed));
    found
}

/// The root causes of an update or a replacement that only the bad run plans.
fn of_action(finding: &Finding, vertex: &Address, pair: Pair<&Command>) -> Vec<RootCause> {
    let edits_object = |action: Action| action == Action::Update || action.replaces();
    if !pair.bad.facts.action(vertex).is_some_and(edits_object) {
        return Vec::new();
    }
    let edits = edits(&pair.bad.facts, vertex);
    let refreshes = pair.map(|command| VertexCalls::of(command, vertex, Walk::Plan));
    match messages::response_behind_edits(&edits, refreshes.as_ref()) {
        Some(response) => vec![RootCause::Response(response)],
        None => Vec::from_iter(defaults::behind_action(finding, vertex, &edits, pair)),
    }
}

/// Logs do not show `ignore_changes`. Its sign is an existing value that only one run's plan edits.
fn left_alone(change: &ValueChange, vertex: &Address, pair: Pair<&Command>) -> Option<RootCause> {
    let side = match &change.values {
        Pair {
            good: None,
            bad: Some(_),
        } => Side::Bad,
        Pair {
            good: Some(_),
            bad: None,
        } => Side::Good,
        _ => return None,
    };
    let edits = edits(&pair.get(side).facts, vertex);
    let edit = edits.iter().find(|edit| edit.path == change.path)?;
    // A removal, or an edit of a list's element, has other likely reasons.
    (edit.before.is_some()
        && !edit.after.is_open()
        && !edit.after.is_empty()
        && !edit.path.as_str().contains('['))
    .then(|| RootCause::LeftAlone {
        path: change.path.clone(),
        side,
    })
}
