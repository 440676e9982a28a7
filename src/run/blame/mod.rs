//! Finds why a command did not succeed, by evidence and not by position, and what merely followed from it.

mod crash;

use foldhash::{HashMap, HashSet};

use super::capture::has_visits;
use super::trace::{Reported, Trace, VertexId, VisitResult};
use super::{Call, Cause, CauseKind, Consequence};
use crate::address::{self, Kind};
use crate::model::{LineNumber, Outcome, Walk};
use crate::normalize::{Normalizer, Strength, anonymous};
use crate::terraform::http::body::error_code;
use crate::terraform::{BACKEND, Mark, knowledge};
use crate::text::on_one_line;

/// With fewer, two faults that happen to read alike are more likely than one fault.
const FEWEST_ALIKE: usize = 3;

pub(super) struct Blame<'a> {
    trace: &'a Trace,
    normalizer: &'a Normalizer,
    calls_by_owner: HashMap<VertexId, Vec<usize>>,
    unowned_calls: Vec<usize>,
}

pub(super) fn blame(
    trace: &Trace,
    normalizer: &Normalizer,
    outcome: Outcome,
    errors: &[Reported],
) -> (Vec<Cause>, Vec<Consequence>) {
    if outcome == Outcome::Succeeded {
        return (Vec::new(), Vec::new());
    }
    let blame = Blame::new(trace, normalizer);
    let is_symptom = |error: &&Reported| match outcome {
        Outcome::Crashed => {
            knowledge::means_lost_provider(&error.problem.summary) || knowledge::means_cancelled(&error.problem.summary)
        }
        _ => {
            trace.line_of(Mark::Interrupted).is_some_and(|line| error.line > line)
                || knowledge::means_cancelled(&error.problem.summary) && trace.has(Mark::Interrupted)
        }
    };
    let (symptoms, real): (Vec<_>, Vec<_>) = errors.iter().partition(is_symptom);

    let mut causes = match outcome {
        Outcome::Crashed => vec![crash::cause(&blame, &symptoms)],
        Outcome::Incomplete => vec![blame.unfinished(&symptoms)],
        _ if real.is_empty() => vec![blame.silent_failure()],
        _ => Vec::new(),
    };
    causes.extend(fold_alike(trace, real.into_iter().map(|error| blame.error(error)).collect()));

    let blamed: HashSet<_> = causes
        .iter()
        .flat_map(|cause| cause.vertex.iter().chain(&cause.alike).chain(&cause.candidates))
        .map(|vertex| address::block(vertex).into_owned())
        .chain(causes.iter().filter_map(|cause| cause.vertex.clone()))
        .collect();
    let reason = if outcome == Outcome::Crashed { "failed with it" } else { "was stopped with it" };
    let victims = symptoms.iter().filter_map(|error| Some((error.vertex?, error.walk, error.line, reason)));
    let skipped =
        trace.vertices.values().enumerate().flat_map(|(id, vertex)| vertex.visits.iter().map(move |visit| (id, visit)));
    let skipped = skipped
        .filter(|(id, visit)| visit.result == VisitResult::Skipped && address::kind(trace.address(*id)).has_provider());
    let mut seen = HashSet::default();
    let consequences = victims
        .chain(skipped.map(|(id, visit)| (id, visit.walk, visit.line, "was skipped")))
        .filter(|(id, ..)| !blamed.contains(trace.address(*id)) && seen.insert(*id))
        .map(|(id, walk, line, reason)| Consequence { vertex: trace.address(id).to_owned(), walk, line, reason });
    let mut consequences: Vec<_> = consequences.collect();
    // A block is skipped along with its instances, and they say more.
    let blocks: HashSet<_> = consequences
        .iter()
        .filter(|it| it.vertex.contains('['))
        .map(|it| address::block(&it.vertex).into_owned())
        .collect();
    consequences.retain(|it| !blocks.contains(&it.vertex));
    consequences
        .sort_by(|left, right| left.reason.cmp(right.reason).then_with(|| address::order(&left.vertex, &right.vertex)));
    (causes, consequences)
}

impl<'a> Blame<'a> {
    fn new(trace: &'a Trace, normalizer: &'a Normalizer) -> Self {
        let mut blame = Blame { trace, normalizer, calls_by_owner: HashMap::default(), unowned_calls: Vec::new() };
        for (index, call) in trace.calls.iter().enumerate() {
            match call.owner {
                Some(owner) => blame.calls_by_owner.entry(owner).or_default().push(index),
                None if call.has_failed() || call.is_unanswered() => blame.unowned_calls.push(index),
                None => {}
            }
        }
        blame
    }

    fn cause(&self, kind: CauseKind, walk: Walk, line: LineNumber, suspects: &[VertexId], summary: &str) -> Cause {
        let addresses = suspects.iter().map(|id| self.trace.address(*id).to_owned());
        let mut calls =
            suspects.first().and_then(|vertex| self.calls_by_owner.get(vertex)).cloned().unwrap_or_default();
        calls.retain(|call| self.trace.calls[*call].walk == walk);
        Cause {
            kind,
            walk,
            vertex: addresses.clone().next(),
            candidates: if suspects.len() > 1 { addresses.collect() } else { Vec::new() },
            line: Some(line),
            summary: self.normalizer.quote(summary),
            signature: self.signature(summary),
            calls,
            ..Cause::default()
        }
    }

    fn signature(&self, text: &str) -> String {
        anonymous(&self.normalizer.mask(&on_one_line(&self.normalizer.quote(text)), Strength::Line)).into_owned()
    }

    fn error(&self, error: &Reported) -> Cause {
        let problem = &error.problem;
        let mut cause = self.cause(CauseKind::Error, error.walk, error.line, error.vertex.as_slice(), &problem.summary);
        let message = format!("{} {}", problem.summary, problem.detail);
        cause.signature = self.signature(&message);
        cause.vertex = cause.vertex.or_else(|| problem.block.clone());
        if let (None, Some(resource_type)) = (&cause.vertex, &problem.resource_type) {
            cause.candidates = vec![format!("{resource_type}.*")];
        }
        let detail = self.normalizer.quote(&problem.detail);
        cause.detail = problem
            .source
            .iter()
            .map(|line| self.normalizer.quote(line))
            .chain(detail.lines().map(str::to_owned))
            .collect();

        // A call that nothing else ties to an instance belongs to the error that quotes it.
        let is_quoted = |call: &Call| {
            let target = call.operation.rsplit(' ').next().unwrap_or("");
            let is_same_rpc = problem.rpc.is_some() && call.source.rpc == problem.rpc;
            let is_possible =
                error.vertex.is_none_or(|vertex| call.candidates.is_empty() || call.candidates.contains(&vertex));
            is_same_rpc
                || call.walk == error.walk
                    && is_possible
                    && (target.len() > 1 && message.contains(target)
                        || error_code(&call.response).is_some_and(|code| message.contains(code)))
        };
        let unowned = self.unowned_calls.iter().rev().take(256).copied();
        cause.calls.extend(
            unowned
                .filter(|call| self.trace.calls[*call].has_failed())
                .find(|call| is_quoted(&self.trace.calls[*call])),
        );
        cause.calls.sort_unstable();
        cause
    }

    /// The instances at work when the log ends, those with the strongest sign of being stuck first.
    fn in_flight(&self, walk: Walk) -> Vec<VertexId> {
        let trace = self.trace;
        let visits =
            trace.vertices.values().enumerate().filter_map(|(id, vertex)| Some((id, vertex, vertex.visit(walk)?)));
        let mut running: Vec<_> = visits.filter(|(.., visit)| visit.is_in_flight()).collect();
        // Without visits or text for the user nothing marks an end, but a dependent's start implies one.
        if !has_visits(trace) && !trace.has_ui() {
            let awaited: HashSet<_> =
                running.iter().flat_map(|(id, ..)| trace.vertices[trace.block_of(*id)].references.keys()).collect();
            running.retain(|(id, ..)| !awaited.contains(&trace.block_of(*id)));
        }
        let rank = |(id, vertex, visit): &(VertexId, &super::trace::Vertex, &super::trace::Visit)| {
            let last_call = self.calls_by_owner.get(id).and_then(|calls| calls.last()).map(|call| &trace.calls[*call]);
            (!vertex.is_parent, visit.is_busy, last_call.is_some_and(|call| call.is_unanswered() || call.has_failed()))
        };
        let best = running.iter().map(rank).max();
        running.retain(|visit| Some(rank(visit)) == best);
        running.sort_by_key(|(_, _, visit)| visit.busy_since.unwrap_or(visit.line));
        running.into_iter().map(|(id, ..)| id).collect()
    }

    fn unfinished(&self, symptoms: &[&Reported]) -> Cause {
        let (trace, walk) = (self.trace, self.trace.last_walk());
        let mut suspects: Vec<_> = symptoms.iter().filter_map(|error| error.vertex).collect();
        let mut seen = HashSet::default();
        suspects.retain(|vertex| seen.insert(*vertex));
        suspects.sort_by_key(|id| trace.vertices[*id].visit(walk).map(|visit| visit.busy_since.unwrap_or(visit.line)));
        let interrupt = trace.line_of(Mark::Interrupted);
        if let Some(line) = interrupt.filter(|_| suspects.is_empty()) {
            let was_busy = |vertex: &super::trace::Vertex| {
                vertex.visit(walk).is_some_and(|visit| visit.busy_since.is_some() && visit.covers(line))
            };
            suspects.extend(trace.leaves().filter(|(.., vertex)| was_busy(vertex)).map(|(id, ..)| id));
        }
        if suspects.is_empty() {
            suspects = self.in_flight(walk);
        }
        if suspects.is_empty() {
            suspects.extend(trace.waits.iter().filter(|(_, is_waiting)| !**is_waiting).map(|(id, _)| *id));
        }

        let began = suspects
            .first()
            .and_then(|id| trace.vertices[*id].visit(walk))
            .map(|visit| visit.busy_since.unwrap_or(visit.line));
        let mut cause = match (interrupt, began) {
            (Some(line), _) => {
                self.cause(CauseKind::Interrupt, walk, line, &suspects, "interrupted while it was running")
            }
            (None, began) if !suspects.is_empty() => self.cause(
                CauseKind::Hang,
                walk,
                began.unwrap_or(trace.last_line),
                &suspects,
                "still running when the log ends",
            ),
            (None, _) => {
                self.cause(CauseKind::Hang, walk, trace.last_line, &[], "the log ends before the command does")
            }
        };
        let is_possible = |call: &Call| {
            call.source.provider == BACKEND || suspects.first().is_none_or(|vertex| call.candidates.contains(vertex))
        };
        let mut unowned = self.unowned_calls.iter().rev().copied();
        cause.calls.extend(unowned.find(|call| {
            trace.calls[*call].is_unanswered() && trace.calls[*call].walk == walk && is_possible(&trace.calls[*call])
        }));
        cause.calls.sort_unstable();
        let own = symptoms.iter().filter(|error| {
            error.vertex == suspects.first().copied() && !knowledge::means_cancelled(&error.problem.summary)
        });
        cause.detail = own
            .map(|error| self.error(error))
            .flat_map(|error| [vec![error.summary], error.detail])
            .flatten()
            .collect();
        cause
    }

    /// From 0.14 to 1.0 a failed vertex logs no error: it ends like any other, and what depends on it is skipped.
    fn silent_failure(&self) -> Cause {
        let (trace, walk) = (self.trace, self.trace.last_walk());
        if let Some((line, _)) = trace.marks.get(&Mark::Declined) {
            return self.cause(CauseKind::Error, Walk::Apply, *line, &[], "it was cancelled at the approval prompt");
        }
        let with_ending = |ending| {
            let visits = trace
                .vertices
                .values()
                .enumerate()
                .filter(move |(_, vertex)| vertex.visit(walk).is_some_and(|visit| visit.result == ending));
            visits.map(|(id, _)| trace.block_of(id)).collect::<HashSet<_>>()
        };
        let (skipped, failed_inside) = (with_ending(VisitResult::Skipped), with_ending(VisitResult::Failed));
        let ran: Vec<_> = trace
            .leaves()
            .filter_map(|(id, _, vertex)| {
                vertex.visit(walk).and_then(|visit| visit.end_line.or(visit.busy_since)).map(|line| (id, line))
            })
            .collect();
        let references = |block: VertexId| trace.vertices[block].references.keys().copied();
        let awaited: HashSet<_> = skipped.iter().copied().flat_map(references).collect();
        let cleared: HashSet<_> = ran
            .iter()
            .map(|(id, _)| trace.block_of(*id))
            .filter(|block| !skipped.contains(block))
            .flat_map(references)
            .collect();

        let rank = |id: VertexId| {
            let block = trace.block_of(id);
            let is_tainted = trace.vertices[id].visit(walk).is_some_and(|visit| {
                visit.result == VisitResult::Failed
                    || visit.steps.iter().any(|step| knowledge::means_failure(trace.text(step.text)))
            });
            (
                is_tainted,
                failed_inside.contains(&block),
                !cleared.contains(&block),
                awaited.contains(&block),
                address::kind(trace.address(id)) == Kind::Resource,
            )
        };
        let best = ran
            .iter()
            .map(|(id, _)| rank(*id))
            .max()
            .filter(|(is_tainted, ..)| *is_tainted || !skipped.is_empty() || !failed_inside.is_empty());
        let mut suspects: Vec<_> = ran.into_iter().filter(|(id, _)| Some(rank(*id)) == best).collect();
        suspects.sort_by_key(|(_, end)| std::cmp::Reverse(*end));
        let line = suspects.first().map_or(trace.last_line, |(_, end)| *end);
        let suspects: Vec<_> = suspects.into_iter().map(|(id, _)| id).collect();
        let mut cause = self.cause(
            CauseKind::Error,
            walk,
            line,
            &suspects,
            "the log does not hold the error; Terraform printed it to the terminal only",
        );
        cause.signature.clear();
        cause
    }
}

/// Where many vertices fail for one reason, such as expired credentials, that is one cause.
fn fold_alike(trace: &Trace, causes: Vec<Cause>) -> Vec<Cause> {
    let mut groups: indexmap::IndexMap<String, Vec<Cause>> = indexmap::IndexMap::new();
    for cause in causes {
        let refusal = cause.calls.last().map(|call| &trace.calls[*call]).filter(|call| call.has_failed());
        groups.entry(refusal.map_or_else(|| cause.signature.clone(), Call::result)).or_default().push(cause);
    }
    let mut folded = Vec::new();
    for mut group in groups.into_values() {
        let block = |cause: &Cause| cause.vertex.as_deref().map(|vertex| address::block(vertex).into_owned());
        let are_siblings =
            group.iter().all(|cause| block(cause) == block(&group[0]) && cause.signature == group[0].signature);
        if group.len() >= FEWEST_ALIKE || are_siblings {
            group.sort_by(|left, right| {
                address::order(left.vertex.as_deref().unwrap_or(""), right.vertex.as_deref().unwrap_or(""))
            });
            group[0].alike = group.drain(1..).filter_map(|cause| cause.vertex).collect();
        }
        folded.append(&mut group);
    }
    folded.sort_by_key(|cause| (cause.vertex.is_none(), cause.line));
    folded
}
