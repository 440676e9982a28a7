//! Turns each command's trace into a `Command` of the model.
//!
//! It sets up masking and redaction for the command, then puts together its ending, failures, facts
//! and timeline. All text that leaves this module is redacted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::command_log::{self, CommandLog, CommandLogs};
use super::evidence::RedactedLog;
use super::gaps::Gaps;
use super::timeline;
use super::timings::Timings;
use super::{Call, capture, coverage, diagnostics, ending, failures, gather, generated_values};
use crate::model::parallel::join;
use crate::model::redact::{Safe, Secrets};
use crate::model::{
    Address, Capture, Command, Exchange, FactKind, Facts, Millis, NoEvidence, Part, Raw,
    ResponseStatus, Text, Versions, Walk,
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
    let own: Vec<_> = traces
        .iter()
        .map(|trace| generated_values::generated(trace, &redactor))
        .collect();
    let mut shared = Generated::default();
    own.iter()
        .filter(|_| traces.len() > 1)
        .for_each(|generated| shared.extend(generated));
    let shared = Arc::new(shared.into_masks());
    let began = traces.iter().find_map(|trace| Some(trace.times?.0));

    let mut commands: Vec<Command> = Vec::with_capacity(traces.len());
    let mut last_plans: HashMap<String, usize> = HashMap::default();
    for (trace, timings, own) in itertools::izip!(traces, timings, own) {
        let used = trace.provider_names();
        let used = providers::ALL
            .iter()
            .filter(|provider| provider.names.iter().any(|name| used.contains(name)));
        let normalizer = Normalizer {
            custom: custom.clone(),
            own: own.into_masks(),
            shared: shared.clone(),
            redactor: redactor.clone(),
            provider_rules: used.filter_map(|provider| provider.rules).collect(),
            environment: environment(&trace, began),
        };
        let saved_plan = last_plans
            .get(&trace.unit)
            .copied()
            .filter(|_| trace.span(Walk::Plan).is_none());
        if trace.name == "plan" {
            last_plans.insert(trace.unit.clone(), commands.len());
        }
        let unit = Some(normalizer.quote(&trace.unit)).filter(|unit| !unit.is_empty());
        let traced = RedactedLog {
            addresses: addresses(&trace, &normalizer),
            trace,
            normalizer,
        };
        let mut command = command(
            traced,
            timings,
            saved_plan.map(|plan| &commands[plan].facts),
        );
        // A log can hold thousands of commands that were logged the same way, so share one
        // `coverage` map.
        if let Some(last) = commands
            .last()
            .filter(|last| last.facts.coverage == command.facts.coverage)
        {
            command.facts.coverage = last.facts.coverage.clone();
        }
        commands.push(Command {
            number: commands.len() + 1,
            unit,
            ..command
        });
    }
    commands
}

/// Copies the selected workspace to the later commands of the same unit. It stays selected, but
/// below TRACE only the command that selects it names it.
fn carry_workspaces(traces: &mut [Box<CommandLog>]) {
    let mut selected = HashMap::default();
    for trace in traces {
        let own = trace
            .remarks(FactKind::Setting)
            .rfind(|remark| remark.name == WORKSPACE)
            .cloned();
        match own {
            Some(own) => _ = selected.insert(trace.unit.clone(), own),
            None => trace.remarks.extend(selected.get(&trace.unit).cloned()),
        }
    }
}

fn command(mut traced: RedactedLog, timings: Timings, saved_plan: Option<&Facts>) -> Command {
    let errors = diagnostics::errors(&traced.trace);
    let ending = ending::ending(&traced.trace, &errors);
    let timeline = Arc::new(timeline::build(
        &traced.trace,
        timings,
        &traced.addresses,
        ending.outcome(),
    ));

    let (trace, quote) = (&traced.trace, |raw: &str| traced.normalizer.quote(raw));
    let (mut facts, mut exchanges) = (Facts::default(), Arc::<[Exchange]>::default());
    let gather = || {
        exchanges = trace
            .calls
            .iter()
            .map(|call| exchange(&traced, call))
            .collect();
        facts = gather::facts(&traced, &exchanges, saved_plan);
    };
    let (failures, affected_resources) = join(errors.len(), gather, || {
        failures::find(&traced, ending, &errors)
    });
    let gaps = Gaps::new(trace, ending.outcome());
    let coverage = coverage::of_command(trace, ending.outcome(), &gaps, &quote);
    let mut walks: Vec<_> = trace
        .walks
        .iter()
        .map(|span| span.walk)
        .filter(|walk| *walk > Walk::Input)
        .collect();
    walks.dedup();
    let command = Command {
        is_helper: subcommands::is_helper(&trace.name),
        versions: Versions {
            tool: trace
                .tool
                .or(trace
                    .has(Milestone::PlannedByOpenTofu)
                    .then_some("opentofu"))
                .map(Safe::fixed),
            core: trace.version.as_deref().map(quote),
            providers: trace
                .providers
                .iter()
                .map(|(name, version)| (quote(name), quote(version)))
                .collect(),
        },
        capture: Capture {
            lines: Some((trace.first_line, trace.last_line)),
            level: capture::level(trace),
            totals_line: trace.tally.totals.get(&Walk::Plan).map(|(_, line)| *line),
            has_ui: trace.has_ui(),
            has_provider_lines: !trace.provider_steps.is_empty(),
            is_lossy: capture::is_lossy(trace) || gaps.extent().is_some() || trace.has_broken_calls,
            gap: gaps.extent(),
            is_flat: false,
            is_before_format_3: false,
            has_working_folder: trace.working_directory.is_some(),
        },
        walks,
        facts: Facts {
            coverage: Arc::new(coverage),
            ..facts
        },
        failures,
        affected_resources,
        parts: trace
            .parts
            .iter()
            .map(|(name, part)| counted(quote(name), part, &traced))
            .collect(),
        timeline,
        exchanges,
        number: 0,
        unit: None,
        name: quote(&trace.name),
        ending,
        evidence: Arc::new(NoEvidence),
    };
    traced.trace.keep_evidence();
    Command {
        evidence: Arc::new(traced),
        ..command
    }
}

fn counted(name: Safe, part: &command_log::LoggedPart, traced: &RedactedLog) -> Part {
    let mut actions = BTreeMap::new();
    part.actions
        .values()
        .for_each(|action| *actions.entry(*action).or_default() += 1);
    let result = part
        .result
        .as_deref()
        .map(|result| traced.normalizer.quote(result));
    Part {
        name,
        result,
        has_error: part.has_error,
        actions,
        lines: part.lines,
    }
}

/// The redacted address of each vertex, with the masked form by which it is matched between runs.
/// Only a string key, as in `a.b["key"]`, can hold a secret or a generated value.
fn addresses(trace: &CommandLog, normalizer: &Normalizer) -> Vec<Address> {
    let (mut taken, mut addresses) = (
        HashSet::default(),
        Vec::<Address>::with_capacity(trace.vertices.len()),
    );
    let mut address = |raw: &Raw, block: Option<Address>| {
        let text = normalizer.redactor.address(raw).sharing(raw);
        if !raw.contains('"') {
            return Address::instance(text, None, block);
        }
        let masked = normalizer.without_generated(text.clone());
        // Do not match by the masked address if it holds a bare `‹id›`, which could stand for
        // several keys, or if the mask only quotes this same address.
        let is_usable = !masked.contains("‹id›") && !masked.contains(text.as_str());
        let mut identity = if is_usable { masked } else { text.clone() };
        if !taken.insert(identity.clone()) {
            // Two keys differ only in what was redacted or masked. Number this one to keep them
            // apart.
            let (end, number) = (
                identity.rfind('"').unwrap_or(0),
                Safe::number(taken.len()).wrap(" #", ""),
            );
            identity = identity.spliced([(end..end, &number)]).unwrap_or(identity);
            taken.insert(identity.clone());
        }
        Address::instance(
            text.clone(),
            Some(identity).filter(|identity| *identity != text),
            block,
        )
    };
    // A block is added before its first instance.
    for (raw, vertex) in &trace.vertices {
        addresses.push(address(raw, addresses.get(vertex.block).cloned()));
    }
    addresses
}

fn exchange(traced: &RedactedLog, call: &Call) -> Exchange {
    let normalizer = &traced.normalizer;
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
        owner: call.owner.map(|owner| traced.address(owner)),
        candidates: call
            .candidates
            .iter()
            .map(|id| traced.address(*id))
            .collect(),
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
    let folders: BTreeSet<_> = trace.own_folders.iter().flat_map(both_ways).collect();
    RunEnvironment {
        folders: folders.into_iter().collect(),
        period,
        pinned_suffixes: super::configured_suffixes::suffixes(trace),
    }
}
