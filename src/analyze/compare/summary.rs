//! Summarizes a single run, for when there is no second log to compare it with.
//!
//! The `Summary` covers the last failed command, or else the last command: its failures, planned
//! changes and timings. `pair_in_one_run` finds two commands to compare within one file.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A
//! vertex is a node of Terraform's graph, such as a resource instance. A finding is one item of the
//! report, here a failure or a resource that it affected.

use foldhash::HashSet;
use indexmap::IndexMap;
use itertools::Itertools;

use super::{
    Criteria, Incomparable, edits, excerpt, failures, planned_changes, root_causes, test_suites,
    walks,
};
use crate::analyze::profile::profile;
use crate::model::redact::Safe;
use crate::model::{
    Address, Change, Command, Edit, EditedVertex, Extent, FactKind, Failure, Finding, Pair,
    PlannedChange, Row, Run, Side, Span, StepKind, Summary, Walk,
};

/// How many of the slowest vertices are listed.
const SLOWEST_SHOWN: usize = 5;
/// How many log lines (steps) of the failed vertex are shown before a failure.
const LAST_STEPS: usize = 5;
/// How many planned changes are checked for having been applied before.
const MAX_TRACED_CHANGES: usize = 100;

/// The file's last failed command, and the nearest successful one with the same name and unit, each
/// as a run of its own.
pub(crate) fn pair_in_one_run(run: &Run) -> Option<Pair<Run>> {
    // An acceptance test runs commands that are meant to fail.
    if run.acceptance_tests().next().is_some() {
        return None;
    }
    let bad = run
        .commands
        .iter()
        .rfind(|command| !command.has_succeeded())?;
    let successes = run.commands.iter().filter(|command| {
        command.has_succeeded() && command.name == bad.name && command.unit == bad.unit
    });
    let good = successes.min_by_key(|command| command.number.abs_diff(bad.number))?;
    let alone = |command: &Command| Run {
        name: format!("{}@{}", run.name, command.number),
        ..run.with_only([command])
    };
    Some(Pair { good, bad }.map(alone))
}

/// Summarizes the run. The result reuses the types of a comparison, which have a good and a bad
/// side. This run takes the bad side.
pub(crate) fn summarize(run: &Run, criteria: &Criteria) -> Result<Summary, Incomparable> {
    let (tests, narrowed) = test_suites::of_one(run).unzip();
    let run = narrowed.as_ref().unwrap_or(run);
    // `focus` is the last failed command, or else the last command.
    let (Some(last), Some(focus)) = (run.last_command(), run.focus()) else {
        return Err(Incomparable::NoCommand(run.name.clone()));
    };
    let mut findings = failure_findings(focus);
    if let Some(cause) = findings.first_mut() {
        cause.excerpt = last_steps(cause, focus).into();
        if let Change::Failure(explained) = &cause.change {
            cause.because.root_causes =
                root_causes::in_one_run(explained, focus, None, false).into();
        }
    }

    let is_wanted = |vertex: Option<&Address>| !criteria.hides(vertex, focus.unit.as_deref());
    findings.retain(|finding| finding.is_failure() || is_wanted(finding.vertex()));
    let actions = focus.facts.action_counts(is_wanted);
    // A span without a vertex is a whole phase, such as a graph walk.
    let (mut slowest, phases): (Vec<_>, Vec<_>) = focus
        .timeline
        .spans
        .iter()
        .cloned()
        .partition(|span| span.vertex().is_some());
    slowest.retain(|span| span.length > 0 && is_wanted(span.vertex()));
    slowest.sort_by_key(|span| std::cmp::Reverse(span.length));
    slowest.truncate(SLOWEST_SHOWN);

    // With no second run, the command stands on both sides, and there are no differences.
    let walks = walks::results(
        Pair {
            good: focus,
            bad: focus,
        },
        std::iter::empty(),
    );
    let plan = planning_command(run, focus);
    let mut changes = planned_changes(plan);
    changes.retain(|change| is_wanted(Some(&change.vertex)));
    mark_unfinished(&mut changes, focus, &findings);
    if let Some(commands) = root_causes::ApplyThenPlan::in_run(run, plan, None) {
        for change in changes.iter_mut().take(MAX_TRACED_CHANGES) {
            change
                .because
                .set_root_causes(commands.unsettled(&change.vertex));
        }
    }
    Ok(Summary {
        changes,
        tests: tests.unwrap_or_default(),
        other_units: other_units(run, focus, criteria),
        drift: edited(plan, FactKind::Drift, &is_wanted),
        outputs: edited(plan, FactKind::PlannedOutput, &is_wanted),
        warnings: focus.evidence.warnings(),
        last: last.number,
        focus: focus.number,
        findings,
        walks,
        actions,
        phases,
        slowest,
        critical_path: profile(focus).path,
    })
}

/// The changes of each unit but that of `focus`, from the unit's last plan or apply.
fn other_units(run: &Run, focus: &Command, criteria: &Criteria) -> Vec<(Safe, Vec<PlannedChange>)> {
    let working = run
        .commands
        .iter()
        .filter(|it| it.plans_or_applies() && it.unit != focus.unit);
    let last: IndexMap<_, _> = working
        .filter_map(|it| Some((it.unit.as_ref()?, it)))
        .collect();
    let of_unit = |(unit, command): (&Safe, &Command)| {
        let mut changes = planned_changes(planning_command(run, command));
        changes.retain(|change| !criteria.hides(Some(&change.vertex), Some(unit)));
        mark_unfinished(&mut changes, command, &failure_findings(command));
        (!changes.is_empty()).then(|| (unit.clone(), changes))
    };
    last.into_iter().filter_map(of_unit).collect()
}

/// Marks the changes that a failed apply did not complete. `findings` are its failures and the
/// instances that they affected.
fn mark_unfinished(changes: &mut [PlannedChange], command: &Command, findings: &[Finding]) {
    if command.has_succeeded() || !command.has_phase(Walk::Apply) {
        return;
    }
    let mut unfinished: HashSet<_> = findings.iter().filter_map(Finding::vertex).collect();
    unfinished.extend(command.failures.iter().flat_map(Failure::involved));
    let last_line = command.capture.lines.map(|(_, last)| last);
    let spans = command.timeline.intervals().iter();
    unfinished.extend(
        spans
            .filter(|it| Some(it.last_line) == last_line)
            .filter_map(Span::vertex)
            .filter(|vertex| !command.evidence.has_finished(vertex, Walk::Apply)),
    );
    for link in changes.iter_mut().flat_map(|it| &mut it.because.chain) {
        link.is_unfinished = unfinished.contains(&link.vertex)
            || !command.facts.has(&link.vertex, FactKind::Applied);
    }
}

/// The vertices that have facts of one kind, with the values of those facts.
fn edited(
    command: &Command,
    fact_kind: FactKind,
    is_wanted: &dyn Fn(Option<&Address>) -> bool,
) -> Vec<EditedVertex> {
    let facts = &command.facts;
    let all = facts
        .table
        .of_kind(fact_kind)
        .filter_map(|(key, _)| key.vertex);
    let vertices = all.dedup().filter(|vertex| is_wanted(Some(vertex)));
    let edited = |vertex: &Address| EditedVertex {
        vertex: vertex.clone(),
        line: facts
            .of(vertex, fact_kind)
            .filter_map(|(_, fact)| fact.line)
            .min(),
        edits: edits::of_kind(facts, vertex, fact_kind)
            .take(edits::MAX_EDITS)
            .collect(),
    };
    let mut all: Vec<_> = vertices.map(edited).collect();
    // A refresh often turns null into `{}`, which is no change to the object.
    let is_real = |edit: &Edit| !edit.is_between_empty_values();
    all.retain_mut(|it| {
        let has_attribute = |edits: &[Edit]| edits.iter().any(|edit| !edit.path.is_root());
        let had_attribute = has_attribute(&it.edits);
        it.edits.retain(is_real);
        had_attribute == has_attribute(&it.edits)
    });
    all
}

/// The command that made the plan for `command`. Applying a saved plan does not print the reasons
/// for its changes, so this may be the previous command of the same Terragrunt unit.
fn planning_command<'a>(run: &'a Run, command: &'a Command) -> &'a Command {
    run.commands
        .iter()
        .rev()
        .filter(|other| other.number <= command.number && other.unit == command.unit)
        // `command` itself, and the one before it.
        .take(2)
        .find(|other| other.walks.contains(&Walk::Plan))
        .unwrap_or(command)
}

/// Findings for a command's failures, and for the instances that they stopped or skipped.
pub(crate) fn failure_findings(command: &Command) -> Vec<Finding> {
    // There is no other run, so the command stands in for it.
    let other = command;
    causes(command)
        .chain(failures::affected_resources(command, Side::Bad, other))
        .collect()
}

/// A finding for each of a command's failures.
pub(crate) fn causes(command: &Command) -> impl Iterator<Item = Finding> {
    command
        .failures
        .iter()
        .map(move |failure| failures::explain(failure, command, Side::Bad, None))
}

/// The last few log lines of the failed vertex, up to its failure.
fn last_steps(cause: &Finding, command: &Command) -> Vec<Row> {
    let logs = command.evidence.vertex_logs(
        &|vertex| vertex.is_some() && vertex == cause.vertex(),
        Extent::EXCERPT,
    );
    let steps = logs
        .into_iter()
        .filter(|((walk, _), _)| *walk == cause.walk)
        .flat_map(|(_, steps)| steps);
    // A `Visited` step only says that Terraform came to the vertex.
    let before: Vec<_> = steps
        .filter(|step| step.kind != StepKind::Visited && Some(step.line) <= cause.lines.bad)
        .collect();
    let last = before.iter().skip(before.len().saturating_sub(LAST_STEPS));
    last.map(|step| {
        excerpt::row(
            command,
            step,
            step.text.clone(),
            Pair::only(Side::Bad, Some(step.line)),
        )
    })
    .collect()
}
