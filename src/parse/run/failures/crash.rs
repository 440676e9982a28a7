//! Builds the `Failure` for a crash of Terraform or a provider, and finds the vertex behind it.
//!
//! When a provider dies, every resource that it was working on fails with the same error, so the
//! errors do not show the culprit. The stack trace and the last API calls narrow the suspects.
//!
//! A vertex is an object in Terraform's graph, such as a resource instance, and a walk is one pass
//! over that graph. A visit is the time that a walk spends on one vertex. The suspects are the
//! vertices that may have caused the crash. `narrow` keeps the suspects that score best, so a
//! condition that none of them meets removes nobody. `CommandLog::leaves` gives every vertex except
//! the blocks that only group instances.

use super::{FailureBuilder, narrow};
use crate::model::{
    Address, Failure, FailureKind, Frame, Inference, LineNumber, Scope, VertexKind, Walk,
};
use crate::parse::providers;
use crate::parse::run::command_log::{CommandLog, LocatedDiagnostic, VertexId, VisitResult};
use crate::parse::terraform::{DiagnosticOrigin, Panic, relevant_frames, stack_frames};

/// How many lines before a plugin's death are searched for its last output.
const LAST_LINES: LineNumber = 6;
/// The end of a visit that panicked can be logged up to this many lines after the panic.
const MAX_UNWINDING_LINES: LineNumber = 2;
/// How many of the last vertices to finish are suspected of a panic in Terraform itself.
const MAX_RECENTLY_ENDED: usize = 4;

/// The failure for a command that crashed. `symptoms` are the errors that only follow from the
/// crash, such as `Plugin did not respond`.
pub(super) fn failure(builder: &FailureBuilder<'_>, symptoms: &[&LocatedDiagnostic]) -> Failure {
    let log = builder.log;
    let death = log
        .diagnostics
        .iter()
        .find(|it| it.diagnostic.origin == DiagnosticOrigin::PluginDeath);
    let empty_panic = Panic::default();
    let panic = log.panic.as_ref().unwrap_or(&empty_panic);
    let line = log
        .panic
        .as_ref()
        .map(|panic| panic.line)
        .or(death.map(|death| death.line))
        .or(symptoms.first().map(|it| it.line));
    let line = line.unwrap_or(log.last_line);
    let mut walk = symptoms
        .first()
        .map_or_else(|| log.walk_at(line), |symptom| symptom.walk);
    // Terminal output alone shows no walks, but the stack may name the provider call.
    if log.walks.is_empty() {
        let mut frames = panic.frames.iter();
        walk = frames
            .find_map(|frame| stack_frames::walk_of_call(&frame.function))
            .unwrap_or(walk);
    }

    // Errors such as `Plugin did not respond`, or a plugin's death, also mean a provider crashed.
    // But plugins die too when Terraform itself panics.
    let has_lost_plugin = !symptoms.is_empty() || death.is_some();
    let in_provider =
        panic.provider.is_some() || (has_lost_plugin && !stack_frames::is_in_core(&panic.frames));
    let suspects = if in_provider {
        suspects_in_provider(builder, panic, symptoms, walk, line)
    } else {
        suspects_in_terraform(log, panic, walk, line)
    };
    let mut failure = builder.failure(FailureKind::Crash, walk, line, &suspects);
    // `quote` redacts secrets. Without a panic message, `inference` says what was concluded.
    if !panic.message.is_empty() {
        failure.summary = builder.quote(&panic.message);
    } else if let Some(death) = death {
        failure.inference = Some(Inference::ProviderDied);
        failure.summary = builder.quote(&death.diagnostic.summary);
        failure.detail = last_output(log, death)
            .map(|text| builder.quote(text))
            .collect();
    } else if in_provider {
        failure.inference = Some(Inference::ProviderSilent);
    } else {
        failure.inference = Some(Inference::PanicNotLogged);
    }
    if suspects.is_empty() && in_provider {
        failure.scope = Scope::from(crashed_provider(builder, panic, death));
    }

    let frames = relevant_frames(&panic.frames, in_provider).into_iter();
    failure.stack = frames
        .map(|frame| Frame {
            function: builder.quote(frame.short_function()),
            file: builder.quote(frame.short_file()),
        })
        .collect();
    // The signature is what is compared between logs: the message and the top stack frame.
    failure.signature.summary = builder.for_signature(&failure.summary);
    failure.signature.detail = failure
        .stack
        .first()
        .map(|top| top.function.wrap("in ", ""))
        .unwrap_or_default();
    failure
}

fn crashed_provider(
    builder: &FailureBuilder<'_>,
    panic: &Panic,
    death: Option<&LocatedDiagnostic>,
) -> Option<Address> {
    match panic.provider.as_deref() {
        Some(name) if !name.is_empty() => Some(builder.redacted.provider(name)),
        _ => Some(builder.named(death?.diagnostic.vertex.as_ref()?)),
    }
}

/// What a plugin wrote just before it died, such as the loader's reason for not starting it.
fn last_output<'a>(
    log: &'a CommandLog,
    death: &'a LocatedDiagnostic,
) -> impl Iterator<Item = &'a str> {
    let name = death
        .diagnostic
        .vertex
        .as_deref()
        .and_then(|vertex| vertex.strip_prefix("provider."));
    let is_close =
        |line: LineNumber| (death.line.saturating_sub(LAST_LINES)..death.line).contains(&line);
    // A line with an RPC id is ordinary logging, so only lines without an id are taken.
    let steps = log.provider_steps.iter().filter(move |it| {
        Some(log.text(it.provider)) == name && it.rpc.is_none() && is_close(it.step.line)
    });
    steps.map(|it| log.text(it.step.text))
}

/// The instances that may have made a provider crash at `line`.
fn suspects_in_provider(
    builder: &FailureBuilder<'_>,
    panic: &Panic,
    symptoms: &[&LocatedDiagnostic],
    walk: Walk,
    line: LineNumber,
) -> Vec<VertexId> {
    let log = builder.log;
    // A `Visit` is also added when a line merely mentions the vertex. Such a visit has neither a
    // TRACE record of its start nor a line at which work began, and does not count.
    let running = log.leaves().filter(|(.., vertex)| {
        vertex.visit(walk).is_some_and(|visit| {
            (visit.was_entered || visit.busy_since.is_some()) && visit.covers(line)
        })
    });
    let mut suspects: Vec<_> = symptoms
        .iter()
        .filter_map(|symptom| symptom.vertex)
        .collect();
    // Also suspect every running vertex if no error has a vertex, or if some error's vertex is only
    // a guess.
    if suspects.is_empty() || symptoms.iter().any(|symptom| symptom.is_guess) {
        suspects.extend(running.map(|(id, ..)| id));
    }
    suspects.sort_unstable();
    suspects.dedup();

    // Prefer instances of resources and data sources, then those of the provider that panicked.
    let resource_type = |id| log.resource_type(id).unwrap_or("");
    let last_call = |id| builder.last_call(id, walk);
    narrow(&mut suspects, |id| {
        !log.vertices[id].is_parent && !resource_type(id).is_empty()
    });
    narrow(&mut suspects, |id| {
        panic.provider.as_deref() == Some(providers::name_in_type(resource_type(id)))
    });
    // At TRACE the log gives the id of the RPC that the provider was serving when it panicked,
    // which is decisive.
    narrow(&mut suspects, |id| {
        log.unwound_rpc.is_some()
            && last_call(id).is_some_and(|call| call.source.rpc == log.unwound_rpc)
    });
    narrow(&mut suspects, |id| {
        stack_frames::stack_affinity(&panic.frames, resource_type(id))
    });
    // A log without its version header may have lost its start, and the culprit may be in the lost
    // part. So when the stack names a resource, drop the suspects that do not match the stack, even
    // if none remain.
    let lacks_header = log.tool.is_none();
    if lacks_header && stack_frames::names_a_resource(&panic.frames) {
        suspects.retain(|id| stack_frames::stack_affinity(&panic.frames, resource_type(*id)) > 0);
    }
    // An instance that is waiting for an HTTP response runs no code, so it did not panic.
    narrow(&mut suspects, |id| {
        !last_call(id).is_some_and(|call| call.is_unanswered() && !call.is_pairing_guessed)
    });
    // A panic in a read function points at an instance whose last call was an answered read.
    if stack_frames::is_reading(&panic.frames) {
        narrow(&mut suspects, |id| {
            last_call(id).is_some_and(|call| call.is_read() && !call.is_unanswered())
        });
    }
    // A stack trace means a panic, and not a kill from outside. Blame the last active suspect.
    if !panic.frames.is_empty()
        && let Some(last) = last_active(log, &suspects, line)
    {
        return vec![last];
    }
    suspects
}

/// The suspect with the last HTTP response or provider line before `line`. `None` if a later
/// response or line, still before `line`, could not be attributed to any instance.
fn last_active(log: &CommandLog, suspects: &[VertexId], line: LineNumber) -> Option<VertexId> {
    let responses = log
        .calls
        .iter()
        .filter_map(|call| Some((call.response_line?, call.owner)));
    let logged = log.provider_steps.iter().map(|it| (it.step.line, it.owner));
    let (_, owner) = responses
        .chain(logged)
        .filter(|(at, owner)| *at < line && owner.is_none_or(|owner| suspects.contains(&owner)))
        .max_by_key(|(at, _)| *at)?;
    owner
}

/// The vertices that may have caused a panic in Terraform itself.
fn suspects_in_terraform(
    log: &CommandLog,
    panic: &Panic,
    walk: Walk,
    line: LineNumber,
) -> Vec<VertexId> {
    let visit = |id: VertexId| log.vertices[id].visit(walk);
    let visited = (0..log.vertices.len()).filter(|id| visit(*id).is_some());
    if let Some(panicked) = visited
        .clone()
        .find(|id| visit(*id).is_some_and(|visit| visit.result == VisitResult::Panicked))
    {
        return vec![panicked];
    }
    let mut suspects: Vec<_> = if log.tally.visits > 0 {
        // Terraform logs the end of a visit while the panic unwinds, so the culprit is among the
        // last vertices that seem to have finished.
        let last_line = line + MAX_UNWINDING_LINES;
        let mut ended: Vec<_> = visited
            .filter_map(|id| Some((visit(id)?.end_line.filter(|end| *end <= last_line)?, id)))
            .collect();
        ended.sort_unstable_by(|left, right| right.cmp(left));
        ended
            .into_iter()
            .take(MAX_RECENTLY_ENDED)
            .map(|(_, id)| id)
            .collect()
    } else if log.tally.evaluations_entered > 0 {
        // Old releases log `Entering eval tree` and `Exiting eval tree` instead of visits. The
        // vertex that panicked never logs the second.
        visited
            .filter(|id| visit(*id).is_some_and(|visit| visit.is_in_flight()))
            .collect()
    } else {
        // Without TRACE records, only the panic's message can name the vertex.
        visited
            .filter(|id| panic.message.contains(log.address(*id)))
            .collect()
    };
    // For matching the stack, a data source counts as a resource.
    let kind = |id| {
        if log.kind(id).has_provider() {
            VertexKind::Resource
        } else {
            log.kind(id)
        }
    };
    narrow(&mut suspects, |id| panic.message.contains(log.address(id)));
    narrow(&mut suspects, |id| {
        Some(kind(id)) == stack_frames::kind_in_stack(&panic.frames)
    });
    // With TRACE visits, the suspects are sorted by their end, latest first. Keep the latest.
    if log.tally.visits > 0 {
        suspects.truncate(1);
    }
    suspects
}
