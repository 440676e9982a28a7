//! Why a run did not succeed, in the light of what the other run did at the same place.

use foldhash::HashMap;

use crate::model::{Outcome, Pair};
use crate::normalize::{Strength, anonymous};
use crate::report::{Finding, Kind, Role, StackFrame};
use crate::run::{Call, Cause, CauseKind, Command};
use crate::text::token::{is_opaque, tokens};
use crate::text::{count, some_of};

/// Later causes are listed without a look at the other run's calls.
const MOST_EXPLAINED: usize = 8;

pub(super) fn findings(pair: Pair<&Command>) -> Vec<Finding> {
    let in_good = pair.bad.outcome == Outcome::Succeeded;
    let (failed, other) = if in_good { (pair.good, pair.bad) } else { (pair.bad, pair.good) };
    let new = unshared(failed, other);
    let gone = unshared(other, failed);
    // The same failure twice is no difference, but is still worth saying.
    let is_same = failed.outcome == other.outcome && new.is_empty() && gone.is_empty();

    let mut findings: Vec<_> = failed
        .causes
        .iter()
        .enumerate()
        .map(|(index, cause)| explain(cause, failed, Some(other).filter(|_| index < MOST_EXPLAINED)))
        .collect();
    for (index, finding) in findings.iter_mut().enumerate() {
        finding.role =
            if is_same || !new.is_empty() && new.binary_search(&index).is_err() { Role::Note } else { Role::Cause };
    }
    findings.extend(gone.into_iter().map(|index| {
        let finding = explain(&other.causes[index], other, None);
        Finding {
            role: Role::Change,
            summary: format!("only in the good run: {}", finding.summary),
            good_line: finding.bad_line,
            bad_line: None,
            ..finding
        }
    }));
    if !is_same {
        findings.extend(consequences(failed));
    }
    for finding in findings.iter_mut().filter(|_| in_good) {
        std::mem::swap(&mut finding.good_line, &mut finding.bad_line);
    }
    findings
}

pub(super) fn consequences(failed: &Command) -> impl Iterator<Item = Finding> {
    failed.consequences.iter().map(|consequence| Finding {
        role: Role::Consequence,
        kind: Kind::Skipped,
        walk: consequence.walk,
        vertex: Some(consequence.vertex.clone()),
        summary: consequence.reason.to_owned(),
        bad_line: Some(consequence.line),
        ..Finding::default()
    })
}

/// The indexes of one command's causes that the other does not have.
fn unshared(command: &Command, other: &Command) -> Vec<usize> {
    let mut by_vertex: HashMap<_, Vec<&Cause>> = HashMap::default();
    for cause in &other.causes {
        let vertices = cause.vertex.iter().chain(&cause.candidates).map(Some).chain([None]);
        vertices.for_each(|vertex| by_vertex.entry(vertex).or_default().push(cause));
    }
    let is_shared = |cause: &Cause| {
        // One log may hold less of a message than the other: no detail, or text that followed it.
        let reads_alike =
            |other: &&Cause| cause.signature.contains(&other.signature) || other.signature.contains(&cause.signature);
        let mut at_vertex = cause
            .vertex
            .iter()
            .chain(&cause.candidates)
            .map(Some)
            .chain(cause.vertex.is_none().then_some(None))
            .filter_map(|vertex| by_vertex.get(&vertex))
            .flatten();
        let mut unplaced = other.causes.iter().take(16).filter(|other| other.vertex.is_none());
        let is_twin = |other: &&Cause| other.kind == cause.kind && other.alike == cause.alike && reads_alike(other);
        at_vertex.any(is_twin) || unplaced.any(|other| is_twin(&other))
    };
    (0..command.causes.len()).filter(|index| !is_shared(&command.causes[*index])).collect()
}

/// A cause as a finding, with its line in `bad_line` and the other run's in `good_line`.
pub(super) fn explain(cause: &Cause, failed: &Command, other: Option<&Command>) -> Finding {
    let (summary, more) = cause.summary.split_once('\n').unwrap_or((&cause.summary, ""));
    let mut finding = Finding {
        role: Role::Cause,
        kind: match cause.kind {
            CauseKind::Error => Kind::Error,
            CauseKind::Crash => Kind::Crash,
            CauseKind::Interrupt => Kind::Interrupt,
            CauseKind::Hang => Kind::Hang,
        },
        walk: cause.walk,
        vertex: cause.vertex.clone(),
        summary: summary.to_owned(),
        bad_line: cause.line,
        candidates: cause.candidates.clone(),
        alike: cause.alike.clone(),
        detail: more.lines().map(str::to_owned).chain(cause.detail.iter().cloned()).collect(),
        stack: cause
            .stack
            .iter()
            .map(|(function, file)| StackFrame { function: function.clone(), file: file.clone() })
            .collect(),
        ..Finding::default()
    };
    let calls: Vec<_> = cause.calls.iter().filter_map(|call| failed.evidence.trace.calls.get(*call)).collect();
    let context = Context { cause, failed, other, calls };
    match cause.kind {
        CauseKind::Error => context.refusal(&mut finding),
        CauseKind::Crash => finding.detail.extend(context.last_response()),
        CauseKind::Hang | CauseKind::Interrupt => context.wait(&mut finding),
    }
    finding
}

struct Context<'a> {
    cause: &'a Cause,
    failed: &'a Command,
    other: Option<&'a Command>,
    /// The calls of the cause's vertex.
    calls: Vec<&'a Call>,
}

impl<'a> Context<'a> {
    fn title(&self, call: &Call) -> String {
        let normalizer = &self.failed.evidence.normalizer;
        normalizer.quote(&call.title())
    }

    /// The same operation in the other run, by the same vertex if there is one.
    fn counterpart(&self, call: &Call) -> Option<(Option<u16>, Option<&'a Call>)> {
        let other = self.other?;
        let operation = self.failed.evidence.normalizer.normalize(&call.operation, Strength::Configured);
        let trace = &other.evidence.trace;
        let alike = other
            .facts
            .calls
            .iter()
            .filter(|fact| fact.operation == anonymous(&operation))
            .map(|fact| (fact, fact.call.and_then(|index| trace.calls.get(index))));
        let is_same_vertex = |(fact, call): &(&crate::run::CallFact, Option<&Call>)| {
            let owner = call.and_then(|call| call.owner).map(|owner| trace.address(owner));
            self.cause.vertex.as_deref().is_some_and(|vertex| vertex == fact.scope || Some(vertex) == owner)
        };
        alike.clone().find(is_same_vertex).or(alike.clone().next()).map(|(fact, call)| (fact.status, call))
    }

    /// Leads with the API's answer, where one that the other run did not get, and that no retry cured, explains the error.
    fn refusal(&self, finding: &mut Finding) {
        let message = format!("{} {}", self.cause.summary, self.cause.detail.join(" "));
        let is_refusal = |(position, call): &(usize, &&Call)| {
            let is_cured =
                self.calls[position + 1..].iter().any(|later| later.operation == call.operation && !later.has_failed());
            let other_status = self.counterpart(call).and_then(|(status, _)| status);
            let is_quoted = message.contains(&call.operation)
                || call.result().split(' ').nth(1).is_some_and(|code| message.contains(code));
            // Healthy runs hold errors too, so without the other run's word the error has to point at the call.
            let is_telling = other_status
                .map_or(is_quoted || position + 1 == self.calls.len(), |status| Some(status) != call.status);
            call.has_failed() && !is_cured && is_telling
        };
        let Some((position, call)) = self.calls.iter().enumerate().rev().take(64).find(is_refusal) else {
            return finding.detail.extend(self.last_response());
        };
        let (other_status, other_call) = self.counterpart(call).unwrap_or_default();
        let tries = self.calls.iter().filter(|other| other.operation == call.operation && other.has_failed()).count();
        let result = match (other_status, self.other.is_some_and(|other| other.outcome == Outcome::Succeeded)) {
            (Some(status), true) => format!("{status} → {}", call.result()),
            _ => call.result(),
        };
        let tries = if tries > 1 { format!(" ({})", count(tries, "attempt")) } else { String::new() };
        finding
            .detail
            .insert(0, std::mem::replace(&mut finding.summary, format!("{} {result}{tries}", self.title(call))));
        finding.good_line = other_call.and_then(|call| call.response_line);
        finding.detail.extend(self.stale_id(position));
    }

    /// A request that still uses an id after the API answered that id with another.
    fn stale_id(&self, position: usize) -> Option<String> {
        let evidence = &self.failed.evidence;
        let ids_in = |call: &Call| {
            let text = evidence
                .request_fields(call)
                .into_values()
                .fold(call.operation.clone(), |text, value| text + " " + &value);
            tokens(&text).filter(|token| is_opaque(token)).map(str::to_owned).collect::<Vec<_>>()
        };
        let (refused, used) = (self.calls[position], ids_in(self.calls[position]));
        let earlier = self.calls[..position].iter().rfind(|call| !call.is_read() && !call.has_failed())?;
        let own_id = |(name, _): &(String, String)| {
            name.rsplit('.').next().is_some_and(|name| ["id", "uuid"].contains(&name.to_lowercase().as_str()))
        };
        let (_, returned) =
            evidence.response_fields(earlier).into_iter().filter(own_id).min_by_key(|(name, _)| name.len())?;
        let returned = tokens(&returned).filter(|token| is_opaque(token)).last()?;
        let stale = used.last().filter(|_| !used.iter().any(|id| id == returned))?;
        let line = earlier.response_line.unwrap_or(earlier.line);
        Some(format!(
            "{} uses the id {stale}, but {} had returned {returned} (line {line})",
            refused.operation.split(' ').next()?,
            self.title(earlier)
        ))
    }

    /// How the last response before a failure differs in structure from the other run's.
    fn last_response(&self) -> Option<String> {
        let call = self.calls.iter().rfind(|call| call.response_line.is_some())?;
        // With parallel calls and nothing to link them, the body may be another request's.
        if !self.cause.candidates.is_empty() {
            return None;
        }
        let (other, (_, twin)) = (self.other?, self.counterpart(call)?);
        let twin = twin.filter(|twin| !twin.response.is_empty() && call.has_whole_response())?;
        let fields =
            Pair { good: other.evidence.response_fields(twin), bad: self.failed.evidence.response_fields(call) };
        let is_present = |path: &str| {
            fields.bad.range(path.to_owned()..).next().is_some_and(|(name, _)| crate::run::is_within(name, path))
        };
        // A missing element is named once, not by each of its fields.
        let outermost = |path: &'_ String| {
            path.match_indices(['.', '['])
                .map(|(at, _)| at)
                .chain([path.len()])
                .find(|at| *at > 0 && !is_present(&path[..*at]))
        };
        let mut missing: Vec<_> =
            fields.good.keys().filter_map(|path| Some(format!("`{}`", &path[..outermost(path)?]))).collect();
        missing.dedup();
        let emptied = fields.bad.iter().filter(|(name, value)| {
            value.is_empty()
                && fields
                    .good
                    .range((*name).clone()..)
                    .next()
                    .is_some_and(|(good, was)| crate::run::is_within(good, name) && !was.is_empty())
        });
        let emptied: Vec<_> = emptied.map(|(name, _)| format!("`{name}`")).collect();
        let (what, names) = if emptied.is_empty() { ("lacks", missing) } else { ("has nothing in", emptied) };
        let line = call.response_line?;
        (!names.is_empty()).then(|| {
            format!(
                "the last response, to {} (line {line}), {what} {}, unlike the other run's",
                self.title(call),
                some_of(&names, 4)
            )
        })
    }

    /// What a vertex that never finished was waiting for.
    fn wait(&self, finding: &mut Finding) {
        let Some(last) = self.calls.last() else { return };
        let repeats = self.calls.iter().rev().take_while(|call| call.operation == last.operation);
        let failures: Vec<_> = repeats.clone().filter(|call| call.has_failed()).collect();
        if last.is_unanswered() {
            finding.summary = format!("{}: {} got no response", finding.summary, self.title(last));
            finding.bad_line = Some(last.line);
        } else if failures.is_empty() && repeats.clone().count() > 2 {
            finding.summary =
                format!("{}: polling {} ({})", finding.summary, self.title(last), count(repeats.count(), "time"));
        }
        if let Some(failure) = failures.first() {
            let retried =
                format!("{} {} ({})", self.title(failure), failure.result(), count(failures.len(), "attempt"));
            finding.summary = format!("{}; it was retrying {retried}", finding.summary);
        }
    }
}
