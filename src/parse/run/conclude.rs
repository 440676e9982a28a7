//! Turns each `CommandLog` into a `Command` of the model.
//!
//! It sets up masking and redaction for the command, then puts together its ending, failures, facts
//! and timeline. All text that leaves this module is redacted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::command_log::{CommandLog, CommandLogs, LoggedPart};
use super::evidence::LogEvidence;
use super::gaps::Gaps;
use super::redacted_log::RedactedLog;
use super::timeline;
use super::timings::Timings;
use super::{Call, capture, coverage, diagnostics, ending, failures, gather, generated_values};
use crate::model::parallel::join;
use crate::model::redact::{Safe, Secrets};
use crate::model::{
    Capture, Command, Exchange, FactKind, Facts, Millis, Part, ResponseStatus, Text, Versions, Walk,
};
use crate::parse::mask::{Generated, MaskLevel, Normalizer, RunEnvironment, UserRules};
use crate::parse::providers::{self, http::body};
use crate::parse::terraform::{Milestone, WORKSPACE, subcommands};

pub(super) fn commands(
    mut traces: CommandLogs,
    timings: Vec<Timings>,
    secrets: &Secrets,
    custom: &Arc<UserRules>,
) -> Vec<Command> {
    carry_workspaces(&mut traces);
    let redactor = Arc::new(custom.redactor(secrets));
    // An id that one command generated appears as an ordinary value in later commands and in other
    // units, so every command masks the ids of all.
    let generated: Vec<_> = traces
        .iter()
        .map(|trace| generated_values::generated(trace, &redactor))
        .collect();
    let mut shared = Generated::default();
    if traces.len() > 1 {
        for of_command in &generated {
            shared.extend(of_command);
        }
    }
    let shared = Arc::new(shared.into_masks());
    let began = traces.iter().find_map(|trace| Some(trace.times?.0));

    let mut commands: Vec<Command> = Vec::with_capacity(traces.len());
    let mut last_plans: HashMap<String, usize> = HashMap::default();
    for (trace, timings, generated) in itertools::izip!(traces, timings, generated) {
        let used = trace.provider_names();
        let used = providers::ALL
            .iter()
            .filter(|provider| provider.names.iter().any(|name| used.contains(name)));
        let normalizer = Normalizer {
            custom: custom.clone(),
            in_command: generated.into_masks(),
            shared: shared.clone(),
            redactor: redactor.clone(),
            provider_rules: used.filter_map(|provider| provider.rules).collect(),
            environment: environment(&trace, began),
        };
        // A command with no plan walk of its own applies the last plan of its unit.
        let saved_plan = match last_plans.get(&trace.unit) {
            Some(&index) if trace.span(Walk::Plan).is_none() => Some(&commands[index].facts),
            _ => None,
        };
        if trace.name == "plan" {
            last_plans.insert(trace.unit.clone(), commands.len());
        }
        let log = RedactedLog::new(trace, normalizer);
        let mut command = command(commands.len() + 1, log, timings, saved_plan);
        // A log can hold thousands of commands that were logged the same way, so share one
        // `coverage` map.
        if let Some(last) = commands.last()
            && last.facts.coverage == command.facts.coverage
        {
            command.facts.coverage = last.facts.coverage.clone();
        }
        commands.push(command);
    }
    commands
}

/// Copies the selected workspace to the later commands of the same unit. It stays selected, but
/// below TRACE only the command that selects it names it.
fn carry_workspaces(traces: &mut [Box<CommandLog>]) {
    let mut selected = HashMap::default();
    for trace in traces {
        let selection = trace
            .simple_facts(FactKind::Setting)
            .rfind(|simple_fact| simple_fact.name == WORKSPACE)
            .cloned();
        match selection {
            Some(selection) => _ = selected.insert(trace.unit.clone(), selection),
            None => trace
                .simple_facts
                .extend(selected.get(&trace.unit).cloned()),
        }
    }
}

/// Makes the `Command`, and keeps of the log only what its evidence needs.
fn command(
    number: usize,
    log: RedactedLog,
    timings: Timings,
    saved_plan: Option<&Facts>,
) -> Command {
    let trace = &log.trace;
    let quote = |raw: &str| log.normalizer.quote(raw);
    let errors = diagnostics::errors(trace);
    let ending = ending::ending(trace, &errors);
    let timeline = Arc::new(timeline::build(
        trace,
        timings,
        &log.addresses,
        ending.outcome(),
    ));

    let mut facts = Facts::default();
    let mut exchanges = Arc::<[Exchange]>::default();
    let gather_facts = || {
        exchanges = trace
            .calls
            .iter()
            .map(|call| exchange(&log, call))
            .collect();
        facts = gather::facts(&log, &exchanges, saved_plan);
    };
    let find_failures = || failures::find(&log, ending, &errors);
    let (failures, affected_resources) = join(errors.len(), gather_facts, find_failures);
    let gaps = Gaps::new(trace, ending.outcome());
    facts.coverage = Arc::new(coverage::of_command(trace, ending.outcome(), &gaps, &quote));

    let mut walks: Vec<_> = trace
        .walks
        .iter()
        .map(|span| span.walk)
        .filter(|walk| *walk > Walk::Input)
        .collect();
    walks.dedup();
    Command {
        number,
        unit: Some(quote(&trace.unit)).filter(|unit| !unit.is_empty()),
        name: quote(&trace.name),
        is_helper: subcommands::is_helper(&trace.name),
        versions: versions(&log),
        capture: how_captured(trace, &gaps),
        ending,
        walks,
        facts,
        failures,
        affected_resources,
        parts: trace
            .parts
            .iter()
            .map(|(name, logged)| part(&log, name, logged))
            .collect(),
        timeline,
        exchanges,
        evidence: Arc::new(LogEvidence::new(*log.trace, log.normalizer, log.addresses)),
    }
}

fn versions(log: &RedactedLog) -> Versions {
    let trace = &log.trace;
    let quote = |raw: &str| log.normalizer.quote(raw);
    let named_by_plan = trace
        .has(Milestone::PlannedByOpenTofu)
        .then_some("opentofu");
    Versions {
        tool: trace.tool.or(named_by_plan).map(Safe::fixed),
        core: trace.version.as_deref().map(quote),
        providers: trace
            .providers
            .iter()
            .map(|(name, version)| (quote(name), quote(version)))
            .collect(),
    }
}

fn how_captured(trace: &CommandLog, gaps: &Gaps<'_>) -> Capture {
    Capture {
        lines: Some((trace.first_line, trace.last_line)),
        level: capture::level(trace),
        totals_line: trace.tally.totals.get(&Walk::Plan).map(|(_, line)| *line),
        has_ui: trace.has_ui(),
        has_provider_lines: !trace.provider_steps.is_empty(),
        is_lossy: capture::is_lossy(trace) || gaps.extent().is_some() || trace.has_broken_calls,
        gap: gaps.extent(),
        is_format_1: false,
        is_before_format_3: false,
        has_working_folder: trace.working_directory.is_some(),
    }
}

fn part(log: &RedactedLog, name: &str, logged: &LoggedPart) -> Part {
    let mut actions = BTreeMap::new();
    for action in logged.actions.values() {
        *actions.entry(*action).or_default() += 1;
    }
    Part {
        name: log.normalizer.quote(name),
        result: logged
            .result
            .as_deref()
            .map(|result| log.normalizer.quote(result)),
        has_error: logged.has_error,
        actions,
        lines: logged.lines,
    }
}

fn exchange(log: &RedactedLog, call: &Call) -> Exchange {
    let normalizer = &log.normalizer;
    let code = || body::error_code(&call.response).map(|code| normalizer.quote(code));
    let operation = normalizer.quote(&call.operation);
    Exchange {
        line: call.line,
        title: normalizer.quote(&call.title()),
        masked_operation: Text::anonymous(
            normalizer.mask(operation.clone(), MaskLevel::Configured),
        ),
        operation,
        is_read: call.is_read(),
        answer: match call.status {
            Some(status) => ResponseStatus::Status(status, call.has_failed().then(code).flatten()),
            None if call.is_unanswered() => ResponseStatus::Missing,
            None => ResponseStatus::NotLogged,
        },
        response_line: call.response_line,
        previous_attempt: call.previous_attempt,
        owner: call.owner.map(|owner| log.address(owner)),
        candidates: call.candidates.iter().map(|id| log.address(*id)).collect(),
    }
}

/// What masking needs to know about where and when the command ran. The period starts at `began`,
/// the first time in the whole log, because times from a plan reappear when it is applied.
fn environment(trace: &CommandLog, began: Option<Millis>) -> RunEnvironment {
    let period = trace
        .times
        .map(|(start, end)| began.unwrap_or(start).min(start) - trace.zone..=end - trace.zone)
        .or(trace.stated_times.map(|(first, last)| first..=last));
    let both_ways = |folder: &String| [folder.clone(), folder.replace('\\', "/")];
    let folders: BTreeSet<_> = trace.local_folders.iter().flat_map(both_ways).collect();
    RunEnvironment {
        folders: folders.into_iter().collect(),
        period,
        configured_suffixes: super::configured_suffixes::suffixes(trace),
    }
}
