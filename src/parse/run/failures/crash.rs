//! Builds the `Failure` for a crash of Terraform or a provider, and finds the vertex behind it.
//!
//! When a provider dies, every resource that it was working on fails with the same error, so the
//! errors do not show the culprit. The stack trace and the last API calls narrow the suspects.

use super::{Blame, narrow};
use crate::model::{Failure, FailureKind, Frame, Inference, LineNumber, Scope, VertexKind, Walk};
use crate::parse::providers;
use crate::parse::run::command_log::{CommandLog, LocatedDiagnostic, VertexId, VisitResult};
use crate::parse::terraform::{DiagnosticOrigin, Panic, relevant_frames, stack_frames};

/// How many lines before a plugin's death are searched for its last output.
const LAST_LINES: LineNumber = 6;

pub(super) fn failure(blame: &Blame<'_>, victims: &[&LocatedDiagnostic]) -> Failure {
    let trace = blame.trace;
    let death = trace
        .problems
        .iter()
        .find(|it| it.problem.origin == DiagnosticOrigin::PluginDeath);
    let unlogged = Panic::default();
    let panic = trace.panic.as_ref().unwrap_or(&unlogged);
    let line = trace
        .panic
        .as_ref()
        .map(|panic| panic.line)
        .or(death.map(|death| death.line))
        .or(victims.first().map(|it| it.line));
    let line = line.unwrap_or(trace.last_line);
    let walk = victims
        .first()
        .map_or_else(|| trace.walk_at(line), |victim| victim.walk);
    let from_stack = || {
        panic
            .frames
            .iter()
            .find_map(|frame| stack_frames::walk_of_call(&frame.function))
    };
    let walk = if trace.walks.is_empty() {
        from_stack().unwrap_or(walk)
    } else {
        walk
    };

    let in_provider = panic.provider.is_some() || !victims.is_empty() || death.is_some();
    let suspects = if in_provider {
        in_provider_suspects(blame, panic, victims, walk, line)
    } else {
        in_core_suspects(trace, panic, walk, line)
    };
    let (inference, summary) = match death {
        _ if !panic.message.is_empty() => (None, panic.message.as_str()),
        Some(death) => (
            Some(Inference::ProviderDied),
            death.problem.summary.as_str(),
        ),
        None if in_provider => (Some(Inference::ProviderSilent), ""),
        None => (Some(Inference::PanicNotLogged), ""),
    };
    let mut failure = Failure {
        inference,
        summary: blame.quote(summary),
        ..blame.failure(FailureKind::Crash, walk, line, &suspects)
    };
    if suspects.is_empty() {
        let named = panic
            .provider
            .as_deref()
            .filter(|name| !name.is_empty())
            .map(|name| blame.traced.provider(name));
        failure.scope =
            Scope::from(named.or_else(|| Some(blame.named(death?.problem.vertex.as_ref()?))));
    }
    if let Some(death) = death.filter(|_| inference == Some(Inference::ProviderDied)) {
        failure.detail = last_words(trace, death)
            .map(|words| blame.quote(words))
            .collect();
    }
    let frames = relevant_frames(&panic.frames, in_provider).into_iter();
    failure.stack = frames
        .map(|frame| Frame {
            function: blame.quote(frame.short_function()),
            file: blame.quote(frame.short_file()),
        })
        .collect();
    failure.signature.summary = blame.essential(&blame.quote(summary));
    failure.signature.detail = failure
        .stack
        .first()
        .map(|top| top.function.wrap("in ", ""))
        .unwrap_or_default();
    failure
}

/// What a plugin wrote just before it died, such as the loader's reason for not starting it.
fn last_words<'a>(
    trace: &'a CommandLog,
    death: &'a LocatedDiagnostic,
) -> impl Iterator<Item = &'a str> {
    let name = death
        .problem
        .vertex
        .as_deref()
        .and_then(|vertex| vertex.strip_prefix("provider."));
    let is_close =
        |line: LineNumber| (death.line.saturating_sub(LAST_LINES)..death.line).contains(&line);
    let steps = trace.provider_steps.iter().filter(move |it| {
        Some(trace.text(it.provider)) == name && it.rpc.is_none() && is_close(it.step.line)
    });
    steps.map(|it| trace.text(it.step.text))
}

fn in_provider_suspects(
    blame: &Blame<'_>,
    panic: &Panic,
    victims: &[&LocatedDiagnostic],
    walk: Walk,
    line: LineNumber,
) -> Vec<VertexId> {
    let trace = blame.trace;
    let running = trace.leaves().filter(|(.., vertex)| {
        vertex.visit(walk).is_some_and(|visit| {
            (visit.was_entered || visit.busy_since.is_some()) && visit.covers(line)
        })
    });
    let mut suspects: Vec<_> = victims.iter().filter_map(|victim| victim.vertex).collect();
    if suspects.is_empty() || victims.iter().any(|victim| victim.is_guess) {
        suspects.extend(running.map(|(id, ..)| id));
    }
    suspects.sort_unstable();
    suspects.dedup();

    let resource_type = |id| trace.resource_type(id).unwrap_or("");
    let last_call = |id| blame.last_call(id, walk);
    narrow(&mut suspects, |id| {
        !trace.vertices[id].is_parent && !resource_type(id).is_empty()
    });
    narrow(&mut suspects, |id| {
        panic.provider.as_deref() == Some(providers::name_in_type(resource_type(id)))
    });
    // At TRACE the log gives the id of the RPC that the panic unwound, which is decisive.
    narrow(&mut suspects, |id| {
        trace.unwound_rpc.is_some()
            && last_call(id).is_some_and(|call| call.source.rpc == trace.unwound_rpc)
    });
    narrow(&mut suspects, |id| {
        stack_frames::stack_affinity(&panic.frames, resource_type(id))
    });
    // If the start of the log is missing, the culprit may not be in it. So when the stack names a
    // resource, drop the suspects that do not match it, even if none remain.
    if trace.tool.is_none() && stack_frames::names_a_resource(&panic.frames) {
        suspects.retain(|id| stack_frames::stack_affinity(&panic.frames, resource_type(*id)) > 0);
    }
    // An instance that is waiting for an HTTP response runs no code, so it did not panic.
    narrow(&mut suspects, |id| {
        !last_call(id).is_some_and(|call| call.is_unanswered() && !call.is_pairing_guessed)
    });
    if stack_frames::is_reading(&panic.frames) {
        narrow(&mut suspects, |id| {
            last_call(id).is_some_and(|call| call.is_read() && !call.is_unanswered())
        });
    }
    // Pick the suspect with the last response or log line before the panic, unless a response or
    // line with no known owner came after that.
    let calls = trace
        .calls
        .iter()
        .filter_map(|call| Some((call.response_line?, call.owner)));
    let heard = calls.chain(
        trace
            .provider_steps
            .iter()
            .map(|step| (step.step.line, step.owner)),
    );
    let is_relevant = |(at, owner): &(LineNumber, Option<VertexId>)| {
        *at < line && owner.is_none_or(|owner| suspects.contains(&owner))
    };
    if let Some((_, Some(owner))) = heard
        .filter(is_relevant)
        .max_by_key(|(at, _)| *at)
        .filter(|_| !panic.frames.is_empty())
    {
        return vec![owner];
    }
    suspects
}

/// The vertices that may have caused a panic in Terraform itself.
fn in_core_suspects(
    trace: &CommandLog,
    panic: &Panic,
    walk: Walk,
    line: LineNumber,
) -> Vec<VertexId> {
    let visit = |id: VertexId| trace.vertices[id].visit(walk);
    let visited = (0..trace.vertices.len()).filter(|id| visit(*id).is_some());
    if let Some(panicked) = visited
        .clone()
        .find(|id| visit(*id).is_some_and(|visit| visit.result == VisitResult::Panicked))
    {
        return vec![panicked];
    }
    let mut suspects: Vec<_> = if trace.tally.visits > 0 {
        // Terraform logs the end of a visit while the panic unwinds, so the culprit is among the
        // last vertices that seem to have finished.
        let mut ended: Vec<_> = visited
            .filter_map(|id| Some((visit(id)?.end_line.filter(|end| *end <= line + 2)?, id)))
            .collect();
        ended.sort_unstable_by(|left, right| right.cmp(left));
        ended.into_iter().take(4).map(|(_, id)| id).collect()
    } else if trace.tally.evaluations_entered > 0 {
        visited
            .filter(|id| visit(*id).is_some_and(|visit| visit.is_in_flight()))
            .collect()
    } else {
        visited
            .filter(|id| panic.message.contains(trace.address(*id)))
            .collect()
    };
    let kind = |id| {
        if trace.kind(id).has_provider() {
            VertexKind::Resource
        } else {
            trace.kind(id)
        }
    };
    narrow(&mut suspects, |id| {
        panic.message.contains(trace.address(id))
    });
    narrow(&mut suspects, |id| {
        Some(kind(id)) == stack_frames::kind_in_stack(&panic.frames)
    });
    if trace.tally.visits > 0 {
        suspects.truncate(1);
    }
    suspects
}
