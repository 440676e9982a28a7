//! Works out what a comparison covered and what it could not.
//!
//! Logs show different things depending on `TF_LOG`, `-json` and the release, so "no difference"
//! needs qualifying. From the paired commands, this module lists the kinds of fact that were and
//! were not compared, the result of each graph walk, and caveats about the logs.

use foldhash::HashSet;
use indexmap::IndexSet;
use itertools::Itertools;

use super::align::{Alignment, align};
use super::facts::is_comparable;
use super::{Criteria, time, unsure};
use crate::model::{
    Address, Caveat, Command, DESTROY, FactKind, Failure, Finding, Inference, NotCompared,
    NotComparedReason, Outcome, Pair, REFRESH_ONLY, Run, Side, Walk, WalkResult, WalkStatus,
};

/// Whether the logs have enough in common for the verdict `same` to mean anything. Two matching
/// `init` commands are not enough if only one log goes on to a plan.
pub(super) fn have_common_ground(alignment: &Alignment<'_>) -> bool {
    let works = |command: &&Command| !command.walks.is_empty();
    let is_work_unpaired = alignment
        .unpaired
        .as_ref()
        .both()
        .into_iter()
        .flatten()
        .any(works)
        && !alignment
            .pairs
            .iter()
            .any(|pair| pair.both().iter().any(works));
    !is_work_unpaired && alignment.pairs.iter().any(|pair| share_anything(*pair))
}

fn share_anything(pair: Pair<&Command>) -> bool {
    let both = |holds: fn(&Command) -> bool| holds(pair.good) && holds(pair.bad);
    let (good, bad) = (&pair.good.facts, &pair.bad.facts);
    let have_walked = both(|command| !command.walks.is_empty());
    let is_whole = both(|command| !command.capture.is_lossy);

    let have_proven_endings = pair.good.name == pair.bad.name
        && both(|command| !command.ending.is_weakly_proven() && !command.name.is_empty())
        && (pair.bad.outcome() != Outcome::Incomplete || have_walked);
    let have_informative_failures = both(|command| command.failures.iter().any(is_informative));
    let share_a_kind = have_walked
        && FactKind::listed().iter().any(|(fact_kind, _)| {
            is_comparable(pair, *fact_kind) && *fact_kind != FactKind::IgnoredFailure
        });
    let share_calls = good.calls.first().is_some_and(|call| {
        is_comparable(pair, FactKind::Calls)
            || is_whole
                && bad
                    .calls
                    .iter()
                    .any(|other| other.operation == call.operation)
    });
    let are_provider_logs = is_whole
        && both(|command| command.capture.has_provider_lines && command.capture.level.is_none());
    let grounds = [
        have_proven_endings,
        have_informative_failures,
        share_a_kind,
        share_calls,
        are_provider_logs,
    ];
    grounds.contains(&true)
        || good.items.keys().any(|key| {
            key.vertex.is_some()
                && key.fact_kind != FactKind::Argument
                && bad.items.get(key).is_some()
        })
}

/// Whether a failure is specific enough to compare: it has a vertex, a detail or a stack.
fn is_informative(failure: &Failure) -> bool {
    failure.scope.vertex().is_some() || !failure.detail.is_empty() || !failure.stack.is_empty()
}

pub(super) fn compared(alignment: &Alignment<'_>) -> Vec<FactKind> {
    let fact_kinds = FactKind::listed()
        .into_iter()
        .map(|(fact_kind, _)| fact_kind);
    let is_compared = |pair: &Pair<&Command>, fact_kind| {
        let needs_actions = matches!(fact_kind, FactKind::Planned | FactKind::Attribute);
        is_comparable(*pair, fact_kind)
            && !(needs_actions && refresh_only_side(*pair).is_some())
            && (!is_rare(fact_kind) || pair.both().iter().any(|command| shows(command, fact_kind)))
    };
    fact_kinds
        .filter(|fact_kind| {
            alignment
                .pairs
                .iter()
                .any(|pair| is_compared(pair, *fact_kind))
        })
        .collect()
}

/// Whether most runs have no facts of this kind. Reports mention such a kind only if a run has
/// some.
fn is_rare(fact_kind: FactKind) -> bool {
    fact_kind
        .spec()
        .listing
        .is_some_and(|listing| listing.is_rare)
}

fn shows(command: &Command, fact_kind: FactKind) -> bool {
    command.facts.items.has_kind(fact_kind)
}

/// Everything that the report lists as not compared.
pub(super) fn not_compared(alignment: &Alignment<'_>, criteria: &Criteria) -> Vec<NotCompared> {
    let mut spots = IndexSet::new();
    for (fact_kind, listing) in FactKind::listed() {
        let blind = alignment.pairs.iter().filter(|pair| {
            !is_comparable(**pair, fact_kind) && should_show(**pair, fact_kind, listing.walk)
        });
        spots.extend(blind.map(|pair| NotCompared::Facts(fact_kind, lack(*pair, fact_kind))));
    }
    spots.extend(unsure::count(&alignment.pairs));
    let has_stopped = alignment
        .pairs
        .iter()
        .any(|pair| pair.good.outcome() != pair.bad.outcome());
    for side in Side::BOTH {
        let numbers: Vec<_> = alignment
            .unpaired
            .as_ref()
            .get(side)
            .iter()
            .map(|command| command.number)
            .collect();
        spots.extend(
            (!numbers.is_empty() && !has_stopped).then_some(NotCompared::Commands(side, numbers)),
        );
    }
    for (index, pair) in alignment.pairs.iter().enumerate() {
        let either = |holds: fn(&Command) -> bool| holds(pair.good) || holds(pair.bad);
        for side in Side::BOTH {
            spots.extend(
                pair.get(side)
                    .capture
                    .gap
                    .map(|(from, to)| NotCompared::Gap(side, from, to)),
            );
        }
        let could_be_cut = |command: &&Command| {
            command.ending.is_weakly_proven()
                && (!command.walks.is_empty() || index + 1 == alignment.pairs.len())
        };
        spots.extend(
            pair.both()
                .iter()
                .any(could_be_cut)
                .then_some(NotCompared::AbruptEnd),
        );
        let lacks_bodies = |command: &Command| {
            command.has_succeeded()
                && command
                    .facts
                    .calls
                    .iter()
                    .any(|call| call.is_partial && !call.is_optional)
        };
        spots.extend(either(lacks_bodies).then_some(NotCompared::Bodies));
        spots.extend(
            (criteria.max_slowdown.is_some() && !time::are_comparable(*pair))
                .then_some(NotCompared::Times),
        );
        let is_rough =
            time::are_comparable(*pair) && either(|command| command.timeline.is_pieced_together);
        spots.extend(
            (criteria.max_slowdown.is_some() && is_rough).then_some(NotCompared::UnprintedTimes),
        );
        spots.extend(
            (criteria.strict && either(|command| command.capture.is_lossy))
                .then_some(NotCompared::OtherLines),
        );
    }
    spots.into_iter().collect()
}

/// Whether a user would expect facts of this kind to be compared, so that the report must say if
/// they were not. Never true if a command failed, since that already explains what is missing.
fn should_show(pair: Pair<&Command>, fact_kind: FactKind, walk: Walk) -> bool {
    let has_it = |command: &Command| match fact_kind {
        _ if !command.walks.iter().any(|own| own.phase() == walk) => false,
        FactKind::Output => !is_destroy(command),
        FactKind::Calls => !command.facts.calls.is_empty(),
        // Only terminal output shows whether a provisioner ran. Without it, any apply may have run
        // one.
        FactKind::Provisioner if !command.capture.has_ui && command.capture.lines.is_some() => {
            shows(command, FactKind::Applied)
        }
        FactKind::IgnoredFailure => {
            shows(command, FactKind::Provisioner) || shows(command, fact_kind)
        }
        _ => !is_rare(fact_kind) || shows(command, fact_kind),
    };
    pair.both().into_iter().all(Command::has_succeeded) && pair.both().into_iter().any(has_it)
}

/// Whether the command destroys everything, and so leaves no outputs. Only a log at DEBUG or TRACE
/// is sure to name the destroy walk.
fn is_destroy(command: &Command) -> bool {
    let mut flags = command.facts.reasons(None);
    command.walks.contains(&Walk::Destroy) || flags.any(|flag| flag.subject.as_str() == DESTROY)
}

/// Why facts of this kind could not be compared.
fn lack(pair: Pair<&Command>, fact_kind: FactKind) -> NotComparedReason {
    let shows = |command: &Command| command.facts.coverage.contains_key(&fact_kind);
    let is_document = |side: &Side| {
        let command = pair.get(*side);
        !shows(command) && command.is_plan_json()
    };
    if let Some(side) = Side::BOTH.into_iter().find(is_document) {
        return NotComparedReason::Document(side);
    }
    match pair.map(shows).both() {
        [true, true] => NotComparedReason::SourceFormats,
        _ if pair
            .both()
            .iter()
            .any(|command| command.capture.is_lossy && !shows(command)) =>
        {
            NotComparedReason::LostLines
        }
        [true, false] => NotComparedReason::Capture(Side::Bad),
        [false, true] => NotComparedReason::Capture(Side::Good),
        [false, false] => NotComparedReason::BothCaptures,
    }
}

/// The kinds of fact that the good run shows in full and the bad run does not, and the good run's
/// commands that have no partner in the bad run.
pub(crate) fn lost_coverage(runs: Pair<&Run>) -> (Vec<FactKind>, Vec<&Command>) {
    let alignment = align(runs);
    let is_lost = |fact_kind: &FactKind| {
        let mut succeeded = alignment
            .pairs
            .iter()
            .filter(|pair| pair.bad.has_succeeded());
        succeeded.any(|pair| {
            pair.map(|command| command.facts.coverage.contains_key(fact_kind))
                .both()
                == [true, false]
        })
    };
    let is_missed = |fact_kind: &FactKind| {
        !is_rare(*fact_kind)
            || runs
                .good
                .commands
                .iter()
                .any(|command| shows(command, *fact_kind))
    };
    (
        FactKind::listed()
            .into_iter()
            .map(|(fact_kind, _)| fact_kind)
            .filter(is_missed)
            .filter(is_lost)
            .collect(),
        alignment.unpaired.good,
    )
}

pub(super) fn walk_results<'a>(
    pair: Pair<&Command>,
    findings: impl Iterator<Item = &'a Finding>,
) -> Vec<WalkResult> {
    let pair = if pair.bad.has_succeeded() && !pair.good.has_succeeded() {
        pair.swapped()
    } else {
        pair
    };
    let is_shown = |failure: &&Failure| failure.inference != Some(Inference::EndNotLogged);
    let failed = pair
        .bad
        .failures
        .first()
        .filter(is_shown)
        .map(|failure| failure.walk);
    let later = pair
        .good
        .walks
        .iter()
        .filter(|walk| failed.is_some_and(|failed| walk.phase() > failed.phase()));
    // A walk whose end is not logged neither passed nor failed, so leave it out.
    let open = pair
        .bad
        .failures
        .first()
        .filter(|failure| !is_shown(failure))
        .map(|failure| failure.walk);
    let mut walks: Vec<_> = pair
        .bad
        .walks
        .iter()
        .filter(|walk| Some(**walk) != open)
        .chain(&failed)
        .chain(later)
        .copied()
        .collect();
    walks.sort_unstable();
    walks.dedup();
    let differing: HashSet<_> = findings
        .filter(|finding| finding.counts())
        .map(|finding| finding.walk.phase())
        .collect();
    let status = |walk: Walk| match failed {
        Some(failed) if walk == failed => WalkStatus::Failed,
        Some(failed) if walk > failed => WalkStatus::NotReached,
        _ if differing.contains(&walk.phase()) && walk != Walk::Refresh => WalkStatus::Differs,
        _ => WalkStatus::Same,
    };
    walks
        .into_iter()
        .map(|walk| WalkResult {
            walk,
            status: status(walk),
        })
        .collect()
}

pub(super) fn caveats(runs: Pair<&Run>, pair: Pair<&Command>) -> Vec<Caveat> {
    let blocks = pair.map(|command| {
        let vertices = command.facts.instances().chain(
            command
                .failures
                .iter()
                .filter_map(|failure| failure.scope.vertex()),
        );
        vertices
            .filter(|vertex| vertex.kind().has_provider())
            .map(Address::block)
            .dedup()
            .collect::<HashSet<_>>()
    });
    let are_unrelated =
        blocks.good.intersection(&blocks.bad).count() * 4 < blocks.good.len().min(blocks.bad.len());
    let are_unlike =
        pair.good.name != pair.bad.name && !pair.good.name.is_empty() && !pair.bad.name.is_empty();
    // Terminal output identifies a destroy only at its end (`Destroy complete!`), so a failed one
    // looks like an apply.
    let may_be_destroy = |command: &Command| {
        command.versions.core.is_none()
            && command.name.as_str() == "apply"
            && !command.has_succeeded()
    };
    let are_unlike =
        are_unlike && !(pair.good.name.as_str() == "destroy" && may_be_destroy(pair.bad));
    let mut caveats = Vec::from_iter(are_unrelated.then_some(Caveat::UnrelatedConfigurations));
    caveats.extend(are_unlike.then_some(Caveat::UnlikeCommands));
    caveats.extend(refresh_only_side(pair).map(Caveat::RefreshOnly));
    caveats.extend(
        Side::BOTH
            .into_iter()
            .filter_map(|side| may_be_cut(side, pair)),
    );
    caveats.extend(Side::BOTH.into_iter().flat_map(|side| {
        runs.get(side)
            .damage
            .iter()
            .map(move |damage| Caveat::Damage(side, *damage))
    }));
    caveats
}

/// The side that is a refresh-only plan, if the other is known to be an ordinary one.
fn refresh_only_side(pair: Pair<&Command>) -> Option<Side> {
    let is_refresh_only = |command: &Command| {
        let mut flags = command.facts.reasons(None);
        flags.any(|flag| flag.subject.as_str() == REFRESH_ONLY)
    };
    Side::BOTH.into_iter().find(|side| {
        let other = pair.get(side.other());
        let would_say =
            !other.is_plan_json() && !other.capture.is_before_format_3 && other.has_succeeded();
        is_refresh_only(pair.get(*side)) && !is_refresh_only(other) && would_say
    })
}

/// Warns that a log was probably cut short: it cannot prove that its command finished, and it
/// applied only a subset of what the other command applied.
fn may_be_cut(side: Side, pair: Pair<&Command>) -> Option<Caveat> {
    let (own, other) = (pair.get(side), pair.get(side.other()));
    let started = own.facts.items.of_kind(FactKind::Applied);
    let is_part = own.ending.is_weakly_proven()
        && started.clone().count() < other.facts.items.of_kind(FactKind::Applied).count()
        && started
            .clone()
            .all(|(key, _)| other.facts.items.get(key).is_some());
    let (last, _) = started
        .max_by_key(|(_, fact)| fact.line)
        .filter(|_| is_part)?;
    Some(Caveat::MayBeCut(side, last.vertex?.clone()))
}
