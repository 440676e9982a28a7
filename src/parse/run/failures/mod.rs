//! Finds why a command did not succeed.
//!
//! It takes the command's trace, ending and errors. It gives the failures, and the vertices that
//! were only skipped or stopped because of them. The first error is not always the cause: a crash
//! or an interrupt makes other vertices fail too, and some failures log no error at all.

mod crash;
mod unconfigured_provider;
mod unfinished;
mod unlogged_error;

use std::cell::LazyCell;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::Call;
use super::command_log::{CommandLog, LocatedDiagnostic, VertexId, VisitResult};
use super::redacted_log::RedactedLog;
use crate::model::redact::Safe;
use crate::model::text::on_one_line;
use crate::model::{
    Address, AffectedResource, Ending, Failure, FailureKind, Impact, Inference, LineNumber, Scope,
    Signature, Text, Walk,
};
use crate::parse::mask::MaskLevel;
use crate::parse::providers::http::body::error_code;
use crate::parse::terraform::{DiagnosticOrigin, Milestone, messages, releases};

/// How many failures with the same message are merged into one, if they are in different blocks.
/// With fewer, separate faults are more likely than a shared cause.
const MIN_ALIKE: usize = 3;

struct Blame<'a> {
    traced: &'a RedactedLog,
    trace: &'a CommandLog,
    calls_by_owner: HashMap<VertexId, Vec<usize>>,
    /// The calls with no owner that failed or got no response, as indexes into `CommandLog::calls`.
    unowned_calls: Vec<usize>,
}

pub(super) fn find(
    traced: &RedactedLog,
    ending: Ending,
    errors: &[LocatedDiagnostic],
) -> (Vec<Failure>, Vec<AffectedResource>) {
    if matches!(ending, Ending::Succeeded(_)) {
        return (Vec::new(), Vec::new());
    }
    let blame = Blame::new(traced);
    let interrupt = traced.trace.line_of(Milestone::Interrupted);
    let is_symptom = |error: &&LocatedDiagnostic| {
        let is_cancelled = messages::means_cancelled(&error.problem.summary);
        match ending {
            Ending::Crashed => {
                is_cancelled || messages::means_lost_provider(&error.problem.summary)
            }
            _ => interrupt.is_some_and(|line| is_cancelled || error.line > line),
        }
    };
    let (mut symptoms, mut real): (Vec<_>, Vec<_>) = errors.iter().partition(is_symptom);

    let mut failures = match ending {
        Ending::Crashed => vec![crash::failure(&blame, &symptoms)],
        Ending::Incomplete(gap) => vec![unfinished::failure(&blame, gap, &symptoms)],
        _ if real.is_empty() && traced.trace.has(Milestone::Document) => vec![Failure {
            summary: Safe::fixed(
                "the plan is incomplete; its JSON does not hold the error, but its log does",
            ),
            ..blame.inferred(
                FailureKind::Error,
                Walk::Plan,
                traced.trace.first_line,
                &[],
                Inference::ErrorNotLogged,
            )
        }],
        _ if real.is_empty() => vec![unlogged_error::failure(&blame)],
        _ => Vec::new(),
    };
    if let Some((failure, victims)) = unconfigured_provider::failure(&blame, &real) {
        let failed: HashSet<_> = victims.iter().map(|victim| victim.vertex).collect();
        real.retain(|error| !failed.contains(&error.vertex));
        failures.push(failure);
        symptoms.extend(victims);
    }
    failures.extend(fold_alike(real.into_iter().map(|error| blame.error(error))));
    let fate = if matches!(ending, Ending::Incomplete(_)) {
        Impact::StoppedWithIt
    } else {
        Impact::FailedWithIt
    };
    let affected_resources = blame.affected_resources(&failures, &symptoms, fate);
    (failures, affected_resources)
}

/// Keeps the suspects with the highest score. A test that all of them pass, or none, removes
/// nobody.
fn narrow<T: Ord>(suspects: &mut Vec<VertexId>, score: impl Fn(VertexId) -> T) {
    let best = suspects.iter().map(|id| score(*id)).max();
    suspects.retain(|id| Some(score(*id)) == best);
}

impl<'a> Blame<'a> {
    fn new(traced: &'a RedactedLog) -> Self {
        let trace = &traced.trace;
        let mut blame = Blame {
            traced,
            trace,
            calls_by_owner: HashMap::default(),
            unowned_calls: Vec::new(),
        };
        for (index, call) in trace.calls.iter().enumerate() {
            match call.owner {
                Some(owner) => blame.calls_by_owner.entry(owner).or_default().push(index),
                None if call.has_failed() || call.is_unanswered() => {
                    blame.unowned_calls.push(index)
                }
                None => {}
            }
        }
        blame
    }

    fn failure(
        &self,
        kind: FailureKind,
        walk: Walk,
        line: LineNumber,
        suspects: &[VertexId],
    ) -> Failure {
        let calls = suspects
            .first()
            .and_then(|vertex| self.calls_by_owner.get(vertex))
            .into_iter()
            .flatten();
        Failure {
            kind,
            walk,
            scope: Scope::among(suspects.iter().map(|id| self.traced.address(*id)).collect()),
            line: Some(line),
            exchanges: calls
                .copied()
                .filter(|call| self.trace.calls[*call].walk == walk)
                .collect(),
            ..Failure::default()
        }
    }

    fn inferred(
        &self,
        kind: FailureKind,
        walk: Walk,
        line: LineNumber,
        suspects: &[VertexId],
        inference: Inference,
    ) -> Failure {
        Failure {
            inference: Some(inference),
            ..self.failure(kind, walk, line, suspects)
        }
    }

    fn quote(&self, raw: &str) -> Safe {
        self.traced.normalizer.quote(raw)
    }

    /// Puts a message on one line and masks its noise, for use in a `Signature`.
    fn essential(&self, quoted: &Safe) -> Safe {
        Text::anonymous(
            self.traced
                .normalizer
                .mask(quoted.map(on_one_line), MaskLevel::Line),
        )
    }

    /// Redacts an address that the log mentions but that need not be a vertex of the trace.
    fn named(&self, raw: &str) -> Address {
        Address::new(self.traced.normalizer.redactor.address(raw))
    }

    fn last_call(&self, vertex: VertexId, walk: Walk) -> Option<&'a Call> {
        self.calls_by_owner
            .get(&vertex)?
            .iter()
            .map(|call| &self.trace.calls[*call])
            .rfind(|call| call.walk == walk)
    }

    fn error(&self, error: &LocatedDiagnostic) -> Failure {
        let problem = &error.problem;
        let mut failure = self.failure(
            FailureKind::Error,
            error.walk,
            error.line,
            error.vertex.as_slice(),
        );
        if error.vertex.is_none() {
            let of_type = || Some(Scope::Type(self.quote(problem.resource_type.as_ref()?)));
            failure.scope = problem
                .block
                .as_ref()
                .map(|block| Scope::Vertex(self.named(block)))
                .or_else(of_type)
                .unwrap_or_default();
        }
        failure.summary = self.quote(&problem.summary).sharing(&problem.summary);
        let detail = self.quote(&problem.detail);
        failure.detail = problem
            .source
            .iter()
            .map(|line| self.quote(line))
            .chain(detail.split_lines())
            .collect();
        failure.signature = Signature {
            summary: self.essential(&failure.summary),
            detail: self.essential(&detail),
            digest: (self.traced.normalizer.redactor)
                .showing_presumed(&problem.detail)
                .map(|detail| Text::digest_of(self.essential(&detail))),
            expression: self.essential(&self.quote(&problem.expression)),
            // A summary of several lines is printed as if all but the first were the detail.
            is_joined: problem.origin != DiagnosticOrigin::Shown
                && (self.trace.tally.has_old_header
                    || problem.summary.contains('\n')
                    || self
                        .trace
                        .version
                        .as_deref()
                        .is_some_and(releases::logs_subgraph_errors_only)),
        };

        // Attach a failed call that has no owner to this error, if it is from the same RPC or if
        // the message quotes its operation or error code.
        let message = LazyCell::new(|| format!("{} {}", problem.summary, problem.detail));
        let is_its_own = |call: &Call| {
            let target = call.operation.rsplit(' ').next().unwrap_or("");
            let is_same_rpc = problem.rpc.is_some() && call.source.rpc == problem.rpc;
            let is_possible = call.walk == error.walk
                && error.vertex.is_none_or(|vertex| {
                    call.candidates.is_empty() || call.candidates.contains(&vertex)
                });
            let is_quoted = target.len() > 1 && message.contains(target)
                || error_code(&call.response).is_some_and(|code| message.contains(code));
            call.has_failed() && (is_same_rpc || is_possible && is_quoted)
        };
        let mut unowned = self.unowned_calls.iter().rev().take(256).copied();
        failure
            .exchanges
            .extend(unowned.find(|call| is_its_own(&self.trace.calls[*call])));
        failure.exchanges.sort_unstable();
        failure
    }

    /// The vertices that were skipped, or that failed only because of a failure elsewhere.
    fn affected_resources(
        &self,
        failures: &[Failure],
        symptoms: &[&LocatedDiagnostic],
        fate: Impact,
    ) -> Vec<AffectedResource> {
        let involved = failures.iter().flat_map(Failure::involved);
        let blamed: HashSet<_> = involved
            .map(Address::block)
            .chain(failures.iter().filter_map(|failure| failure.scope.vertex()))
            .collect();
        let victims = symptoms
            .iter()
            .filter_map(|error| Some((error.vertex?, error.walk, error.line, fate)));
        let instances = self
            .trace
            .vertices
            .values()
            .enumerate()
            .filter(|(_, vertex)| vertex.layout.kind.has_provider());
        let skipped = instances
            .filter(|_| !self.trace.is_test())
            .flat_map(|(id, vertex)| {
                let visits = vertex
                    .visits
                    .iter()
                    .filter(|visit| visit.result == VisitResult::Skipped);
                visits.map(move |visit| (id, visit.walk, visit.line, Impact::Skipped))
            });
        let mut seen = HashSet::default();
        let mut affected_resources: Vec<_> = victims
            .chain(skipped)
            .filter(|(id, ..)| !blamed.contains(&self.traced.addresses[*id]) && seen.insert(*id))
            .collect();
        // Terraform skips a block along with its instances. List only the instances, which are more
        // specific.
        let parents: HashSet<_> = affected_resources
            .iter()
            .map(|(id, ..)| (*id, self.trace.block_of(*id)))
            .filter(|(id, block)| id != block)
            .map(|(_, block)| block)
            .collect();
        affected_resources.retain(|(id, ..)| !parents.contains(id));
        let affected_resource = |(id, walk, line, fate)| AffectedResource {
            vertex: self.traced.address(id),
            walk,
            line,
            fate,
        };
        let mut affected_resources: Vec<_> = affected_resources
            .into_iter()
            .map(affected_resource)
            .collect();
        affected_resources.sort_by(|left, right| {
            left.fate
                .cmp(&right.fate)
                .then_with(|| left.vertex.natural_order(&right.vertex))
        });
        affected_resources
    }
}

/// Merges failures with the same message into one, as when expired credentials fail every resource.
/// The other vertices are listed in its `alike` field.
fn fold_alike(failures: impl Iterator<Item = Failure>) -> Vec<Failure> {
    let mut groups: IndexMap<_, Vec<Failure>, foldhash::fast::RandomState> = IndexMap::default();
    for failure in failures {
        // Each vertex's error quotes its own source code, so the expression is left out of the key.
        // For errors with no vertex it is kept, because nothing else distinguishes them.
        let Signature {
            summary,
            detail,
            expression,
            ..
        } = failure.signature.clone();
        groups
            .entry((
                summary,
                detail,
                failure.scope.vertex().is_none().then_some(expression),
            ))
            .or_insert_with(|| Vec::with_capacity(1))
            .push(failure);
    }
    let mut folded = Vec::with_capacity(groups.len());
    for mut group in groups.into_values() {
        let are_siblings = group.windows(2).all(|two| {
            two[0].scope.vertex().map(Address::block) == two[1].scope.vertex().map(Address::block)
        });
        if group.len() >= MIN_ALIKE || are_siblings {
            group.sort_by(|left, right| Address::order(left.scope.vertex(), right.scope.vertex()));
            group[0].alike = group
                .drain(1..)
                .filter_map(|failure| failure.scope.vertex().cloned())
                .collect();
        }
        folded.append(&mut group);
    }
    folded.sort_by_cached_key(|failure| (failure.scope.vertex().is_none(), failure.line));
    folded
}
