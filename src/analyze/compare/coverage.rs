//! Works out what a comparison covered and what it could not.
//!
//! Logs show different things depending on `TF_LOG`, `-json` and the release, so "no difference"
//! needs qualifying. From the paired commands, this module lists the kinds of fact that were and
//! were not compared, and anything else that the comparison could not see.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A fact
//! is one thing that a log shows, such as a planned action or an attribute's value. A log covers a
//! kind of fact if it would show every fact of that kind. A command's `capture` describes how it
//! was logged.

use indexmap::IndexSet;

use super::align::{Alignment, align};
use super::caveats::refresh_only_side;
use super::comparability::is_comparable;
use super::{Criteria, time, unsure};
use crate::model::{
    Command, DESTROY, FactKind, Failure, NotCompared, NotComparedReason, Outcome, Pair, Run, Side,
    Walk,
};

/// Whether the logs have enough in common for the verdict `same` to mean anything. Two matching
/// `init` commands are not enough if only one log goes on to a plan.
pub(super) fn have_common_ground(alignment: &Alignment<'_>) -> bool {
    let has_walk = |command: &Command| !command.walks.is_empty();
    let mut unpaired = alignment
        .unpaired
        .good
        .iter()
        .chain(&alignment.unpaired.bad);
    let mut paired = alignment.pairs.iter().flat_map(|pair| pair.both());
    if unpaired.any(|command| has_walk(command)) && !paired.any(has_walk) {
        return false;
    }
    alignment.pairs.iter().any(|pair| share_anything(*pair))
}

/// Whether there is anything at all by which the two commands can be compared.
fn share_anything(pair: Pair<&Command>) -> bool {
    let both = |holds: fn(&Command) -> bool| holds(pair.good) && holds(pair.bad);
    let have_walked = both(|command| !command.walks.is_empty());
    let lost_no_lines = both(|command| !command.capture.is_lossy);

    // The same command ran, and both logs show how it ended. A weakly proven success is not enough:
    // its log would look the same had the command been killed just before its end. A log that just
    // stops (`Incomplete`) counts only if both commands got as far as a graph walk.
    let have_proven_endings = pair.good.name == pair.bad.name
        && both(|command| !command.ending.is_weakly_proven() && !command.name.is_empty())
        && (pair.bad.outcome() != Outcome::Incomplete || have_walked);
    let have_informative_failures = both(|command| command.failures.iter().any(is_informative));
    // Both logs show some kind of fact in full. Ignored provisioner failures alone are not enough.
    let share_a_kind = have_walked
        && listed_kinds().any(|kind| kind != FactKind::IgnoredFailure && is_comparable(pair, kind));
    // The good run makes API calls, and either both logs show all their calls, or the bad run also
    // calls the good run's first operation.
    let share_calls = pair.good.facts.calls.first().is_some_and(|call| {
        let mut others = pair.bad.facts.calls.iter();
        is_comparable(pair, FactKind::Calls)
            || (lost_no_lines && others.any(|other| other.operation == call.operation))
    });
    // Both logs hold a provider's lines and none of Terraform's own, as with `TF_LOG_PROVIDER`.
    let are_provider_logs = lost_no_lines
        && both(|command| command.capture.has_provider_lines && command.capture.level.is_none());
    have_proven_endings
        || have_informative_failures
        || share_a_kind
        || share_calls
        || are_provider_logs
        || share_a_fact(pair)
}

/// Whether both commands have a fact with the same key, about a vertex of the graph. A `-var`
/// argument does not count.
fn share_a_fact(pair: Pair<&Command>) -> bool {
    pair.good.facts.table.keys().any(|key| {
        key.vertex.is_some()
            && key.fact_kind != FactKind::Argument
            && pair.bad.facts.table.get(key).is_some()
    })
}

/// Whether a failure is specific enough to compare: it has a vertex, a detail or a stack.
fn is_informative(failure: &Failure) -> bool {
    failure.scope.vertex().is_some() || !failure.detail.is_empty() || !failure.stack.is_empty()
}

/// The kinds of fact that a report names as compared or not.
fn listed_kinds() -> impl Iterator<Item = FactKind> {
    FactKind::listed()
        .into_iter()
        .map(|(fact_kind, _)| fact_kind)
}

/// The kinds of fact that were compared in at least one pair of commands.
pub(super) fn compared(alignment: &Alignment<'_>) -> Vec<FactKind> {
    listed_kinds()
        .filter(|kind| {
            alignment
                .pairs
                .iter()
                .any(|pair| was_compared(*pair, *kind))
        })
        .collect()
}

fn was_compared(pair: Pair<&Command>, fact_kind: FactKind) -> bool {
    let needs_actions = matches!(fact_kind, FactKind::Planned | FactKind::Attribute);
    if !is_comparable(pair, fact_kind) {
        return false;
    }
    // A refresh-only plan has no actions to compare with those of an ordinary plan.
    if needs_actions && refresh_only_side(pair).is_some() {
        return false;
    }
    !is_rare(fact_kind) || has_facts(pair.good, fact_kind) || has_facts(pair.bad, fact_kind)
}

/// Whether most runs have no facts of this kind. Reports mention such a kind only if a run has
/// some.
fn is_rare(fact_kind: FactKind) -> bool {
    fact_kind
        .spec()
        .listing
        .is_some_and(|listing| listing.is_rare)
}

fn has_facts(command: &Command, fact_kind: FactKind) -> bool {
    command.facts.table.has_kind(fact_kind)
}

/// Whether the log would show every fact of this kind.
fn covers(command: &Command, fact_kind: FactKind) -> bool {
    command.facts.coverage.contains_key(&fact_kind)
}

/// Everything that the report lists as not compared.
pub(super) fn not_compared(alignment: &Alignment<'_>, criteria: &Criteria) -> Vec<NotCompared> {
    let pairs = &alignment.pairs;
    let mut listed = IndexSet::new();
    for (fact_kind, listing) in FactKind::listed() {
        for &pair in pairs {
            if !is_comparable(pair, fact_kind) && is_expected(pair, fact_kind, listing.walk) {
                listed.insert(NotCompared::Facts(fact_kind, reason(pair, fact_kind)));
            }
        }
    }
    listed.extend(unsure::count(pairs));
    // List the commands without a partner only if all outcomes agree. Otherwise a failure already
    // explains why one run lacks the later commands.
    if pairs.iter().all(|it| it.good.outcome() == it.bad.outcome()) {
        for side in Side::BOTH {
            let unpaired = alignment.unpaired.as_ref().get(side);
            if !unpaired.is_empty() {
                let numbers = unpaired.iter().map(|command| command.number).collect();
                listed.insert(NotCompared::Commands(side, numbers));
            }
        }
    }
    for (index, pair) in pairs.iter().enumerate() {
        let is_last = index + 1 == pairs.len();
        listed.extend(limits_of_logs(*pair, is_last, criteria));
    }
    listed.into_iter().collect()
}

/// What could not be compared in one pair of commands because of how they were logged.
fn limits_of_logs(pair: Pair<&Command>, is_last: bool, criteria: &Criteria) -> Vec<NotCompared> {
    let mut limits = Vec::new();
    for side in Side::BOTH {
        if let Some((from, to)) = pair.get(side).capture.gap {
            limits.push(NotCompared::Gap(side, from, to));
        }
    }
    // The log would look the same had the command been killed just before its end. That is not
    // worth saying of an earlier command that has no graph walk, such as `init`.
    let could_be_cut = |command: &Command| {
        command.ending.is_weakly_proven() && (is_last || !command.walks.is_empty())
    };
    if could_be_cut(pair.good) || could_be_cut(pair.bad) {
        limits.push(NotCompared::AbruptEnd);
    }
    if lacks_bodies(pair.good) || lacks_bodies(pair.bad) {
        limits.push(NotCompared::Bodies);
    }
    let mut failures = pair.good.failures.iter().chain(&pair.bad.failures);
    if pair.good.outcome() == pair.bad.outcome() && failures.any(|it| it.is_abridged) {
        limits.push(NotCompared::LongError);
    }
    if criteria.max_slowdown.is_some() {
        if !time::are_comparable(pair) {
            limits.push(NotCompared::Times);
        } else if pair.bad.timeline.is_pieced_together {
            // The log has no timestamps, so only the durations that Terraform prints are known.
            limits.push(NotCompared::UnprintedTimes);
        }
    }
    if criteria.strict && (pair.good.capture.is_lossy || pair.bad.capture.is_lossy) {
        limits.push(NotCompared::OtherLines);
    }
    limits
}

/// Whether a successful command has a call whose parameters are not all logged. An optional call
/// (one that only some of several good runs make) does not count.
fn lacks_bodies(command: &Command) -> bool {
    let mut calls = command.facts.calls.iter();
    command.has_succeeded() && calls.any(|call| call.is_partial && !call.is_optional)
}

/// Whether a user would expect facts of this kind to be compared, so that the report must say if
/// they were not. Never true if a command failed, since that already explains what is missing.
fn is_expected(pair: Pair<&Command>, fact_kind: FactKind, phase: Walk) -> bool {
    let is_expected_of =
        |command: &Command| command.has_phase(phase) && may_have(command, fact_kind);
    // The report already says that only one log has an apply.
    let is_lone_apply =
        phase == Walk::Apply && pair.good.has_phase(phase) != pair.bad.has_phase(phase);
    pair.both().into_iter().all(Command::has_succeeded)
        && !is_lone_apply
        && pair.both().into_iter().any(is_expected_of)
}

/// Whether the command may have done something that gives a fact of this kind.
fn may_have(command: &Command, fact_kind: FactKind) -> bool {
    // A snapshot is a run's saved facts, and has no log lines.
    let is_snapshot = command.capture.lines.is_none();
    match fact_kind {
        FactKind::Output => !is_destroy(command),
        FactKind::Calls => !command.facts.calls.is_empty(),
        // Only terminal output (`has_ui`) shows whether a provisioner ran. In a log without
        // terminal output, any apply may have run a provisioner.
        FactKind::Provisioner if !command.capture.has_ui && !is_snapshot => {
            has_facts(command, FactKind::Applied)
        }
        FactKind::IgnoredFailure => {
            has_facts(command, FactKind::Provisioner) || has_facts(command, fact_kind)
        }
        _ => !is_rare(fact_kind) || has_facts(command, fact_kind),
    }
}

/// Whether the command destroys everything, and so leaves no output values. The `-destroy` flag is
/// checked too, because only a log at DEBUG or TRACE is sure to name the destroy walk.
fn is_destroy(command: &Command) -> bool {
    // Flags are stored as reasons that belong to no vertex, with their text as `subject`.
    let mut flags = command.facts.reasons(None);
    command.walks.contains(&Walk::Destroy) || flags.any(|flag| flag.subject.as_str() == DESTROY)
}

/// Why facts of this kind could not be compared.
fn reason(pair: Pair<&Command>, fact_kind: FactKind) -> NotComparedReason {
    let mut uncovered = Vec::from(Side::BOTH);
    uncovered.retain(|side| !covers(pair.get(*side), fact_kind));
    if let Some(side) = uncovered.iter().find(|it| pair.get(**it).is_plan_json()) {
        return NotComparedReason::Document(*side);
    }
    if uncovered.iter().any(|it| pair.get(*it).capture.is_lossy) {
        return NotComparedReason::LostLines;
    }
    match uncovered[..] {
        // Both logs show the kind in full, but in formats that cannot be compared.
        [] => NotComparedReason::SourceFormats,
        [side] => NotComparedReason::Capture(side),
        _ => NotComparedReason::BothCaptures,
    }
}

/// The kinds of fact that the good run shows in full and the bad run does not, and the good run's
/// commands that have no partner in the bad run.
pub(crate) fn lost_coverage(runs: Pair<&Run>) -> (Vec<FactKind>, Vec<&Command>) {
    let alignment = align(runs);
    let mut lost = Vec::new();
    for fact_kind in listed_kinds() {
        let mut commands = runs.good.commands.iter();
        let matters = !is_rare(fact_kind) || commands.any(|it| has_facts(it, fact_kind));
        let is_lost = alignment.pairs.iter().any(|pair| {
            pair.bad.has_succeeded() && covers(pair.good, fact_kind) && !covers(pair.bad, fact_kind)
        });
        if matters && is_lost {
            lost.push(fact_kind);
        }
    }
    (lost, alignment.unpaired.good)
}
