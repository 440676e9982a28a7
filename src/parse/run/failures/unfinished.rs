//! Builds the `Failure` for a command that was interrupted, or whose log ends too early.
//!
//! No error names a cause, so the failure says what the command was doing: waiting at a prompt, or
//! working on certain instances, perhaps with a request that got no response.
//!
//! A vertex is an object in Terraform's graph, such as a resource instance, and a walk is one pass
//! over that graph. A visit is the time that a walk spends on one vertex. The suspects are the
//! vertices that the command may have been stuck on. `narrow` keeps the suspects that score best,
//! so a condition that none of them meets removes nobody.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::{FailureBuilder, narrow};
use crate::model::{Failure, FailureKind, Gap, Inference, LineNumber, Walk};
use crate::parse::providers::BACKEND;
use crate::parse::run::capture::has_visits;
use crate::parse::run::command_log::{CommandLog, LocatedDiagnostic, VertexId, Wait};
use crate::parse::run::ending::open_prompt;
use crate::parse::terraform::{Milestone, messages};

/// `gap` says why the command counts as incomplete: it was `Interrupted`, its log is `CutOff`, or a
/// log of this kind never shows the end (`EndNotLogged`). `symptoms` are the errors that an
/// interrupt caused.
pub(super) fn failure(
    builder: &FailureBuilder<'_>,
    gap: Gap,
    symptoms: &[&LocatedDiagnostic],
) -> Failure {
    let log = builder.log;
    let walk = log.last_walk();
    if gap == Gap::EndNotLogged {
        return builder.inferred(
            FailureKind::Hang,
            walk,
            log.last_line,
            &[],
            Inference::EndNotLogged,
        );
    }
    if gap == Gap::CutOff
        && let Some((question, line)) = open_prompt(log)
    {
        return Failure {
            summary: builder.quote(question),
            ..builder.inferred(
                FailureKind::Hang,
                walk,
                *line,
                &[],
                Inference::WaitingForAnswer,
            )
        };
    }
    let suspects = suspects(builder, walk, symptoms);
    let build = |kind, line, inference| builder.inferred(kind, walk, line, &suspects, inference);
    let mut failure = if let Some(line) = log.line_of(Milestone::Interrupted) {
        build(FailureKind::Interrupt, line, Inference::Interrupted)
    } else if let Some(first) = suspects.first() {
        let line = began(log, *first, walk).unwrap_or(log.last_line);
        build(FailureKind::Hang, line, Inference::StillRunning)
    } else {
        build(FailureKind::Hang, log.last_line, Inference::CutOff)
    };

    // The command may have been waiting for an unanswered HTTP call that is attributed to no
    // instance. Add the last such call that fits: a call to the state backend, a call that the
    // first suspect may have made, or any call if there is no suspect.
    let is_awaited = |call: &usize| {
        let call = &log.calls[*call];
        let is_possible = call.source.provider == BACKEND
            || suspects
                .first()
                .is_none_or(|vertex| call.candidates.contains(vertex));
        call.is_unanswered() && call.walk == walk && is_possible
    };
    failure
        .exchanges
        .extend(builder.unowned_calls.iter().copied().rfind(is_awaited));
    failure.exchanges.sort_unstable();
    // An interrupted resource often reports what it was waiting for.
    for error in symptoms {
        if error.vertex == suspects.first().copied()
            && !messages::means_cancelled(&error.diagnostic.summary)
        {
            let reported = builder.error(error);
            failure.detail.push(reported.summary);
            failure.detail.extend(reported.detail);
        }
    }
    failure
}

/// The line at which work on a vertex began.
fn began(log: &CommandLog, vertex: VertexId, walk: Walk) -> Option<LineNumber> {
    log.vertices[vertex]
        .visit(walk)
        .map(|visit| visit.busy_since.unwrap_or(visit.line))
}

/// The vertices that the command was stuck on. Takes the first of these sets that is not empty:
/// those that failed because of the interrupt, those running at the interrupt, those running when
/// the log ends, and those that other vertices were waiting for.
fn suspects(
    builder: &FailureBuilder<'_>,
    walk: Walk,
    symptoms: &[&LocatedDiagnostic],
) -> Vec<VertexId> {
    let log = builder.log;
    let mut seen = HashSet::default();
    let mut suspects: Vec<_> = symptoms
        .iter()
        .filter_map(|error| error.vertex)
        .filter(|id| seen.insert(*id))
        .collect();
    suspects.sort_by_key(|id| began(log, *id, walk));
    if suspects.is_empty()
        && let Some(line) = log.line_of(Milestone::Interrupted)
    {
        let visits = log
            .leaves()
            .filter_map(|(id, _, vertex)| Some((id, vertex.visit(walk)?)));
        suspects.extend(
            visits
                .filter(|(_, visit)| visit.busy_since.is_some() && visit.covers(line))
                .map(|(id, _)| id),
        );
    }
    if suspects.is_empty() {
        suspects = in_flight(builder, walk);
    }
    if suspects.is_empty() {
        suspects.extend(
            log.waits
                .iter()
                .filter(|(_, wait)| **wait == Wait::OnlyAwaited)
                .map(|(id, _)| *id),
        );
    }
    suspects
}

/// The instances still running when the log ends, narrowed to those that look most stuck.
fn in_flight(builder: &FailureBuilder<'_>, walk: Walk) -> Vec<VertexId> {
    let log = builder.log;
    let visit = |id: VertexId| log.vertices[id].visit(walk);
    let mut running: Vec<_> = (0..log.vertices.len())
        .filter(|id| visit(*id).is_some_and(|visit| visit.is_in_flight()))
        .collect();
    // Without TRACE visits or terminal output, nothing logs that a vertex finished. But once a
    // vertex has started, the vertices that it refers to must have finished. `targets` are the
    // blocks that a block refers to.
    if !has_visits(log) && !log.has_ui() {
        let referred_to: HashSet<_> = running
            .iter()
            .flat_map(|id| log.vertices[log.block_of(*id)].targets())
            .collect();
        running.retain(|id| !referred_to.contains(&log.block_of(*id)));
    }
    // Up to 0.12, the read of a data source prints `Refreshing state...`, and never an end.
    narrow(&mut running, |id| {
        let mut steps = visit(id).into_iter().flat_map(|visit| &visit.steps);
        walk.phase() != Walk::Apply
            || !steps.any(|step| log.text(step.text).starts_with("Refreshing state"))
    });
    // Prefer instances to blocks, then those at work to those waiting for a `-parallelism` slot,
    // then those whose last call failed or got no response.
    narrow(&mut running, |id| !log.vertices[id].is_parent);
    narrow(&mut running, |id| {
        visit(id).is_some_and(|visit| visit.is_busy)
    });
    narrow(&mut running, |id| {
        builder
            .last_call(id, walk)
            .is_some_and(|call| call.is_unanswered() || call.has_failed())
    });
    running.sort_by_key(|id| began(log, *id, walk));

    // Terminal output shows the end of each change, but not of each refresh.
    let prints_ends = || log.has_ui() && walk.phase() == Walk::Apply;
    if !has_visits(log) && !prints_ends() {
        // Ends are not logged, so an instance that has long been silent has probably finished. Put
        // the most recently active first.
        let last_provider_lines: HashMap<_, _> = log
            .provider_steps
            .iter()
            .map(|it| (it.owner, it.step.line))
            .collect();
        let called = |id| builder.last_call(id, walk).map(|call| call.line);
        running.sort_by_key(|id| {
            Reverse(
                called(*id)
                    .max(last_provider_lines.get(&Some(*id)).copied())
                    .max(began(log, *id, walk)),
            )
        });
    }
    running
}
