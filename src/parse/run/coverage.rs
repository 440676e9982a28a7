//! Decides which kinds of fact a command's log shows in full, and in which source format.
//!
//! A fact that is missing from a log means something only if the log would have shown it. For
//! example, `-json` output has no attribute values, and a log at INFO has no references. `compare`
//! uses this map to tell a real absence from one that is due to how the command was logged.

use std::collections::{BTreeMap, BTreeSet};

use super::capture::{changes_seen, has_lost_calls, has_visits, is_lossy, level, stated_changes};
use super::command_log::CommandLog;
use super::gaps::Gaps;
use crate::model::redact::Safe;
use crate::model::{FactKind, Level, Outcome, SourceFormat, Walk};
use crate::parse::providers::BACKEND;
use crate::parse::terraform::{Milestone, ValueSource, messages, releases, subcommands};

pub(super) fn of_command(
    trace: &CommandLog,
    outcome: Outcome,
    gaps: &Gaps<'_>,
    quote: &dyn Fn(&str) -> Safe,
) -> BTreeMap<FactKind, SourceFormat> {
    let mut coverage = in_whole_log(trace, outcome, quote);
    if gaps.extent().is_some() {
        coverage.retain(|fact_kind, _| !gaps.spoil(*fact_kind));
    }
    coverage
}

/// The kinds of fact that the log shows in full, assuming that it has no gaps. If several source
/// formats apply to one kind, the first that is added wins.
fn in_whole_log(
    trace: &CommandLog,
    outcome: Outcome,
    quote: &dyn Fn(&str) -> Safe,
) -> BTreeMap<FactKind, SourceFormat> {
    let succeeded = outcome == Outcome::Succeeded;
    let is_old = trace.tally.has_old_header;
    // A log whose start is missing may have lost any fact before its first line.
    let has_head = trace.tool.is_some() || trace.tally.core + trace.tally.plugin == 0;
    let logs = |wanted: Level| {
        has_head
            && !is_lossy(trace)
            && !trace.has(Milestone::Remote)
            && level(trace).is_some_and(|level| level <= wanted)
    };
    let is_announced = |phase| trace.span(phase).is_some_and(|span| span.is_announced);

    let has_applied = trace.span(Walk::Apply).is_some();
    let has_planned = trace.span(Walk::Plan).is_some() && (succeeded || has_applied);
    let graph_is_logged = has_planned && is_announced(Walk::Plan) && logs(Level::Debug);
    let has_source = |source| {
        trace
            .vertices
            .values()
            .any(|vertex| vertex.listing.has(source))
    };
    let lists_changes = trace
        .vertices
        .values()
        .any(|vertex| vertex.planned.is_some());
    let plan_is_shown = has_planned
        && trace.has(Milestone::PlanShown)
        && (trace.has(Milestone::PlanBegan)
            || trace.has(Milestone::MachineUi)
            || !lists_changes
            || has_head);
    let values_are_shown = plan_is_shown && !trace.has(Milestone::MachineUi);
    let plan_is_logged = has_visits(trace)
        && has_head
        && trace.tally.visits > 0
        && (has_planned || is_announced(Walk::Apply));
    let has_edges = logs(Level::Debug)
        && trace
            .walks
            .iter()
            .any(|span| span.is_announced && span.walk > Walk::Setup);
    let release = trace
        .version
        .as_deref()
        .map(|version| version.split('.').take(2).collect::<Vec<_>>().join("."));
    let release = format!(
        "{} {}",
        trace.tool.unwrap_or(""),
        release.unwrap_or_default()
    );

    let scoped = |scope: &str| SourceFormat::Scoped(quote(scope));
    let mut coverage = BTreeMap::new();
    let mut add = |fact_kind, is_shown: bool, format: SourceFormat| {
        if is_shown {
            coverage.entry(fact_kind).or_insert(format);
        }
    };
    if trace.has(Milestone::Document) {
        add(FactKind::Planned, succeeded, SourceFormat::Any);
        add(FactKind::Deposed, succeeded, SourceFormat::Any);
        add(FactKind::OutputAction, succeeded, SourceFormat::Any);
        add(FactKind::Check, succeeded, SourceFormat::Any);
        // A plan that failed still lists the changes that it had planned so far.
        add(FactKind::Planned, true, SourceFormat::FailedPlan);
        add(FactKind::Check, true, SourceFormat::PlanJson);
        [
            FactKind::Exists,
            FactKind::Attribute,
            FactKind::PlannedOutput,
            FactKind::Drift,
            FactKind::Import,
            FactKind::ProviderConfig,
            FactKind::Unrecognised,
        ]
        .into_iter()
        .for_each(|fact_kind| add(fact_kind, succeeded, SourceFormat::PlanJson));
        return coverage;
    }
    if trace.is_test() {
        add(
            FactKind::Test,
            trace.has(Milestone::TestShown),
            SourceFormat::Shown,
        );
        add(FactKind::Test, logs(Level::Debug), SourceFormat::Logged);
        return coverage;
    }
    add(FactKind::Exists, graph_is_logged, SourceFormat::Graph);
    add(
        FactKind::Exists,
        plan_is_shown && has_head && !trace.walks.iter().any(|span| span.is_announced),
        SourceFormat::Text,
    );
    add(FactKind::Declared, graph_is_logged, scoped(&release));
    add(
        FactKind::Planned,
        plan_is_shown || plan_is_logged,
        SourceFormat::Any,
    );
    // The graph of a saved plan's apply does not say what becomes of a deposed object.
    add(
        FactKind::Deposed,
        plan_is_shown || plan_is_logged && has_planned,
        SourceFormat::Any,
    );
    let has_failed_plan = outcome == Outcome::Failed && trace.last_walk() == Walk::Plan;
    add(
        FactKind::Planned,
        has_failed_plan && has_head && trace.has(Milestone::PartialPlan),
        SourceFormat::FailedPlan,
    );
    // OpenTofu's `-concise` leaves the progress out.
    let is_silent = stated_changes(trace, Walk::Apply) > 0 && changes_seen(trace, Walk::Apply) == 0;
    let shows_progress = trace.has_ui() && !is_silent && !subcommands::is_concise(&trace.arguments);
    let applying_is_logged = logs(if is_old { Level::Debug } else { Level::Info });
    add(
        FactKind::Applied,
        succeeded
            && has_applied
            && (applying_is_logged
                || shows_progress && (has_head || trace.has(Milestone::PlanBegan))),
        SourceFormat::Any,
    );
    add(
        FactKind::Attribute,
        values_are_shown && has_source(ValueSource::FlatPlan),
        SourceFormat::FlatPlan,
    );
    add(
        FactKind::Attribute,
        values_are_shown,
        SourceFormat::PlanText,
    );
    add(
        FactKind::Attribute,
        succeeded && !is_lossy(trace) && has_head && has_source(ValueSource::Applying),
        SourceFormat::FlatApply,
    );
    add(
        FactKind::Attribute,
        succeeded && has_visits(trace) && has_source(ValueSource::DiffDump),
        SourceFormat::FlatDump,
    );
    add(
        FactKind::PlannedOutput,
        values_are_shown && !is_old,
        SourceFormat::Any,
    );
    add(
        FactKind::OutputAction,
        plan_is_shown && !is_old,
        SourceFormat::Any,
    );
    add(
        FactKind::ProviderConfig,
        graph_is_logged && !is_old,
        SourceFormat::Any,
    );
    let interface = if trace.has(Milestone::MachineUi) {
        SourceFormat::Json
    } else {
        SourceFormat::Text
    };
    add(
        FactKind::Unrecognised,
        plan_is_shown || trace.has(Milestone::MachineUi),
        interface.clone(),
    );
    add(
        FactKind::Output,
        trace.has(Milestone::ApplyDone),
        if is_old {
            SourceFormat::UntypedOutputs
        } else {
            SourceFormat::Any
        },
    );
    let only_applies = trace
        .walks
        .iter()
        .all(|span| span.walk == Walk::Setup || span.walk >= Walk::Apply);
    add(
        FactKind::DependsOn,
        has_edges && (graph_is_logged || !is_old || only_applies),
        if only_applies {
            SourceFormat::ApplyGraph
        } else {
            SourceFormat::PlanGraph
        },
    );
    add(
        FactKind::LoggedWarning,
        succeeded && logs(Level::Warn) && !is_old,
        SourceFormat::Any,
    );
    add(
        FactKind::RefreshWarning,
        has_planned && logs(Level::Warn) && !is_old,
        SourceFormat::Any,
    );

    let lists_all_drift = trace.has(Milestone::RefreshOnly)
        || trace
            .version
            .as_deref()
            .is_some_and(releases::lists_all_drift);
    add(
        FactKind::Drift,
        plan_is_shown && trace.has(Milestone::MachineUi),
        SourceFormat::Json,
    );
    add(
        FactKind::Drift,
        plan_is_shown && !is_old,
        if lists_all_drift {
            SourceFormat::AllDrift
        } else {
            SourceFormat::RelevantDrift
        },
    );
    add(
        FactKind::Drift,
        has_planned && trace.has(Milestone::RefreshOnly) && logs(Level::Warn),
        if logs(Level::Trace) {
            SourceFormat::Traced
        } else {
            SourceFormat::Logged
        },
    );
    let shows_all_output =
        succeeded && trace.has_ui() && (has_head || trace.has(Milestone::PlanBegan));
    let is_compact = trace
        .problems
        .iter()
        .any(|it| messages::is_failed_check(&it.problem.summary) && it.problem.detail.is_empty());
    add(FactKind::Warning, shows_all_output, SourceFormat::Any);
    add(
        FactKind::UnrecognisedOutput,
        shows_all_output && !trace.has_torn_lines(),
        interface,
    );
    let phases = match (has_planned, has_applied) {
        (true, true) => "plan apply",
        (true, false) => "plan",
        (false, _) => "apply",
    };
    add(
        FactKind::Opened,
        shows_all_output && shows_progress,
        scoped(phases),
    );
    add(
        FactKind::Check,
        shows_all_output && !is_compact,
        SourceFormat::Any,
    );
    add(
        FactKind::Provisioner,
        shows_all_output && has_applied && shows_progress,
        SourceFormat::Any,
    );
    add(
        FactKind::IgnoredFailure,
        succeeded && has_applied && logs(Level::Warn),
        SourceFormat::Any,
    );
    // Each release of a provider normalises values in its own way, so the versions are part of the
    // source format.
    let releases: Vec<_> = trace
        .providers
        .iter()
        .map(|(name, version)| format!("{name} {version}"))
        .collect();
    let stages = [
        (has_planned, "plan"),
        (has_applied, "apply"),
        (values_are_shown, "shown"),
    ];
    let stages = stages
        .into_iter()
        .filter(|(is_there, _)| *is_there)
        .map(|(_, name)| name.to_owned());
    add(
        FactKind::Overridden,
        succeeded && logs(Level::Warn) && !releases.is_empty(),
        scoped(&stages.chain(releases).collect::<Vec<_>>().join(" ")),
    );

    let calls = trace
        .calls
        .iter()
        .filter(|call| call.source.provider != BACKEND);
    let providers: BTreeSet<_> = calls.map(|call| call.source.provider.as_str()).collect();
    let phases = [(Walk::Plan, "plan"), (Walk::Apply, "apply")]
        .into_iter()
        .filter(|(phase, _)| trace.span(*phase).is_some());
    let source_format: Vec<_> = phases
        .map(|(_, name)| name)
        .chain(providers.iter().copied())
        .collect();
    let is_whole = (trace.tool.is_some() || trace.tally.core == 0)
        && !is_lossy(trace)
        && !has_lost_calls(trace);
    add(
        FactKind::Calls,
        succeeded && is_whole && !providers.is_empty(),
        scoped(&source_format.join(" ")),
    );
    coverage
}
