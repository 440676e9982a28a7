//! Turns each `CommandLog` into a `Command` of the model.
//!
//! It sets up masking and redaction for the command, then puts together its ending, failures, facts
//! and timeline. All text that leaves this module is redacted.
//!
//! To mask is to replace noise, such as a generated id, and to redact is to replace a secret. A
//! unit is one of several sources in a log, such as a Terragrunt unit. A fact is something that a
//! command did, in a form that can be compared between logs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::command_log::VertexId;
use super::command_log::{CommandLog, CommandLogs, LoggedPart};
use super::evidence::LogEvidence;
use super::gaps::Gaps;
use super::redacted_log::{RedactedLog, redacted_addresses};
use super::timeline;
use super::timings::Timings;
use super::{
    capture, coverage, diagnostics, ending, exchanges, failures, gather, generated_values,
};
use crate::model::parallel::join;
use crate::model::redact::{Safe, Secrets};
use crate::model::{
    Capture, Command, Exchange, FactKind, Facts, Failure, Millis, Part, Versions, Walk,
};
use crate::parse::mask::{Generated, Normalizer, RunEnvironment, UserRules};
use crate::parse::providers;
use crate::parse::terraform::{Milestone, WORKSPACE, subcommands};

pub(super) fn commands(
    mut logs: CommandLogs,
    timings: Vec<Timings>,
    secrets: &Secrets,
    user_rules: &Arc<UserRules>,
) -> Vec<Command> {
    carry_workspaces(&mut logs);
    let redactor = Arc::new(user_rules.redactor(secrets));
    let addresses: Vec<_> = logs
        .iter()
        .map(|log| redacted_addresses(log, &redactor))
        .collect();
    // An id that one command generated appears as an ordinary value in later commands and in other
    // units, so each command also masks the ids that the other commands generated.
    let generated: Vec<_> = logs
        .iter()
        .zip(&addresses)
        .map(|(log, addresses)| generated_values::generated(log, addresses, &redactor))
        .collect();
    let mut shared = Generated::default();
    if logs.len() > 1 {
        for of_command in &generated {
            shared.extend(of_command);
        }
    }
    let shared = Arc::new(shared.into_masks());
    let first_time = logs.iter().find_map(|log| Some(log.times?.0));

    let mut commands: Vec<Command> = Vec::with_capacity(logs.len());
    // By unit: the index in `commands` of its latest `plan`.
    let mut last_plans: HashMap<String, usize> = HashMap::default();
    for (log, timings, addresses, generated) in
        itertools::izip!(logs, timings, addresses, generated)
    {
        let used_names = log.provider_names();
        let used_providers = providers::ALL
            .iter()
            .filter(|provider| provider.names.iter().any(|name| used_names.contains(name)));
        let normalizer = Normalizer {
            user_rules: user_rules.clone(),
            in_command: generated.into_masks(),
            shared: shared.clone(),
            redactor: redactor.clone(),
            provider_rules: used_providers
                .filter_map(|provider| provider.rules)
                .collect(),
            environment: environment(&log, first_time),
        };
        // A command that does not plan, such as `apply FILE`, is taken to apply the last plan of
        // its unit.
        let saved_plan = match last_plans.get(&log.unit) {
            Some(&index) if log.span(Walk::Plan).is_none() => Some(&commands[index].facts),
            _ => None,
        };
        if log.name == "plan" {
            last_plans.insert(log.unit.clone(), commands.len());
        }
        let redacted = RedactedLog::new(log, addresses, normalizer);
        let mut command = command(commands.len() + 1, redacted, timings, saved_plan);
        // A log can hold thousands of commands that were logged the same way, so they share one
        // `coverage` map. That map says which kinds of fact the log shows in full.
        if let Some(last) = commands.last()
            && last.facts.coverage == command.facts.coverage
        {
            command.facts.coverage = last.facts.coverage.clone();
        }
        commands.push(command);
    }
    commands
}

/// Copies the selected workspace to the later commands of the same unit. A workspace stays
/// selected, but at levels less verbose than TRACE its name appears only in the command that
/// selects it.
fn carry_workspaces(logs: &mut [Box<CommandLog>]) {
    let mut selected = HashMap::default();
    for log in logs {
        let selection = log
            .simple_facts(FactKind::Setting)
            .rfind(|simple_fact| simple_fact.name == WORKSPACE)
            .cloned();
        match selection {
            Some(selection) => _ = selected.insert(log.unit.clone(), selection),
            None => log.simple_facts.extend(selected.get(&log.unit).cloned()),
        }
    }
}

/// Makes the `Command`, and frees all of the log except what a report may quote. `number` is the
/// command's place in the file, from 1.
fn command(
    number: usize,
    redacted: RedactedLog,
    timings: Timings,
    saved_plan: Option<&Facts>,
) -> Command {
    let log = &redacted.log;
    let quote = |raw: &str| redacted.normalizer.quote(raw);
    let errors = diagnostics::errors(log);
    let ending = ending::ending(log, &errors);
    let timeline = Arc::new(timeline::build(
        log,
        timings,
        &redacted.addresses,
        ending.outcome(),
    ));

    let mut facts = Facts::default();
    let mut exchanges = Arc::<[Exchange]>::default();
    let gather_facts = || {
        exchanges = exchanges::of(&redacted);
        facts = gather::facts(&redacted, &exchanges, saved_plan);
    };
    let find_failures = || failures::find(&redacted, ending, &errors);
    // `join` may run the two closures in parallel. It decides from the number of errors whether
    // that is worthwhile.
    let (failures, affected_resources) = join(errors.len(), gather_facts, find_failures);
    let gaps = Gaps::new(log, ending.outcome());
    facts.coverage = Arc::new(coverage::of_command(log, ending.outcome(), &gaps, &quote));

    // Leave out the setup and input walks, which only prepare for the others.
    let mut walks: Vec<_> = log
        .walks
        .iter()
        .map(|span| span.walk)
        .filter(|walk| *walk > Walk::Input)
        .collect();
    walks.dedup();
    let blamed = blamed_calls(&failures, &redacted);
    Command {
        number,
        unit: Some(quote(&log.unit)).filter(|unit| !unit.is_empty()),
        name: quote(&log.name),
        is_helper: subcommands::is_helper(&log.name) || log.has(Milestone::TestSkipped),
        versions: versions(&redacted),
        capture: how_captured(log, &gaps),
        ending,
        walks,
        facts,
        failures,
        affected_resources,
        parts: log
            .parts
            .iter()
            .map(|(name, logged)| part(&redacted, name, logged))
            .collect(),
        timeline,
        exchanges,
        evidence: Arc::new(LogEvidence::new(
            *redacted.log,
            redacted.normalizer,
            redacted.addresses,
            &blamed,
        )),
    }
}

/// The calls that a failure quotes, such as the request that a hung run waits for, each with the
/// vertex of that failure. The log itself may give such a call no owner.
fn blamed_calls(failures: &[Failure], redacted: &RedactedLog) -> Vec<(usize, VertexId)> {
    let mut blamed = Vec::new();
    for failure in failures {
        for &index in &failure.exchanges {
            let mut candidates = redacted.log.calls[index].candidates.iter();
            let failed =
                candidates.find(|id| failure.scope.vertex() == redacted.addresses.get(**id));
            blamed.extend(failed.map(|id| (index, *id)));
        }
    }
    blamed
}

fn versions(redacted: &RedactedLog) -> Versions {
    let log = &redacted.log;
    let quote = |raw: &str| redacted.normalizer.quote(raw);
    let named_by_plan = log.has(Milestone::PlannedByOpenTofu).then_some("opentofu");
    Versions {
        tool: log.tool.or(named_by_plan).map(Safe::fixed),
        core: log.version.as_deref().map(quote),
        providers: log
            .providers
            .iter()
            .map(|(name, version)| (quote(name), quote(version)))
            .collect(),
    }
}

fn how_captured(log: &CommandLog, gaps: &Gaps<'_>) -> Capture {
    Capture {
        lines: Some((log.first_line, log.last_line)),
        level: capture::level(log),
        totals_line: log.tally.totals.get(&Walk::Plan).map(|(_, line)| *line),
        has_ui: log.has_ui(),
        has_provider_lines: !log.provider_steps.is_empty(),
        is_lossy: capture::is_lossy(log) || gaps.extent().is_some() || log.has_broken_calls,
        gap: gaps.extent(),
        // These two describe old snapshot files, and never apply to a log.
        is_format_1: false,
        is_before_format_3: false,
        has_working_folder: log.working_directory.is_some(),
    }
}

/// A `run` block of `terraform test` or a step of an acceptance test, with a count of each action.
fn part(redacted: &RedactedLog, name: &str, logged: &LoggedPart) -> Part {
    let mut actions = BTreeMap::new();
    for action in logged.actions.values() {
        *actions.entry(*action).or_default() += 1;
    }
    Part {
        name: redacted.normalizer.quote(name),
        result: logged
            .result
            .as_deref()
            .map(|result| redacted.normalizer.quote(result)),
        has_error: logged.has_error,
        actions,
        lines: logged.lines,
    }
}

/// What masking needs to know about where and when the command ran. The period starts at
/// `first_time`, the first timestamp in the whole file, because times from a plan reappear in its
/// apply.
fn environment(log: &CommandLog, first_time: Option<Millis>) -> RunEnvironment {
    let to_utc = |local: Millis| local - log.zone;
    let period = log
        .times
        .map(|(start, end)| {
            let start = first_time.unwrap_or(start).min(start);
            to_utc(start)..=to_utc(end)
        })
        .or(log.stated_times.map(|(first, last)| first..=last));
    let with_either_slash = |folder: &String| [folder.clone(), folder.replace('\\', "/")];
    let folders: BTreeSet<_> = log
        .local_folders
        .iter()
        .flat_map(with_either_slash)
        .collect();
    RunEnvironment {
        folders: folders.into_iter().collect(),
        period,
        configured_suffixes: super::configured_suffixes::suffixes(log),
    }
}
