//! What the comparison rests on, and what it could not see.

use foldhash::HashSet;
use indexmap::IndexSet;

use super::align::Alignment;
use super::facts::is_comparable;
use super::{Criteria, time};
use crate::address;
use crate::model::{Outcome, Pair, Walk};
use crate::report::{Finding, Role, Side, VersionChange, WalkResult, WalkStatus};
use crate::run::{Aspect, Command, Run};
use crate::text::some_of;

/// Each aspect that a user would miss: its name, the walk that it needs, and what a log without it lacks.
const ASPECTS: [(Aspect, &str, Walk, &str); 8] = [
    (Aspect::Exists, "resources", Walk::Plan, "is below DEBUG, or is only a part"),
    (Aspect::Planned, "planned actions", Walk::Plan, "has no plan output and no TRACE plan"),
    (Aspect::Attribute, "attribute values", Walk::Plan, "has no plan output"),
    (Aspect::DependsOn, "dependencies", Walk::Plan, "is below DEBUG, or is only a part"),
    (Aspect::Applied, "applied actions", Walk::Apply, "does not show them all"),
    (Aspect::Output, "outputs", Walk::Apply, "has no terminal output"),
    (Aspect::Warning, "warnings", Walk::Plan, "has no terminal output"),
    (Aspect::Calls, "API calls", Walk::Plan, "does not show them all"),
];

/// Whether `same` would rest on anything.
pub(super) fn have_common_ground(pair: Pair<&Command>) -> bool {
    let facts = pair.map(|command| &command.facts);
    let is_same_ending = pair.good.name == pair.bad.name
        && pair.both().iter().all(|command| !command.is_outcome_assumed && !command.name.is_empty());
    let have_walked = pair.both().iter().all(|command| !command.walks.is_empty());
    is_same_ending && (pair.bad.outcome != Outcome::Incomplete || have_walked)
        || pair.both().iter().all(|command| {
            command
                .causes
                .iter()
                .any(|cause| cause.vertex.is_some() || !cause.detail.is_empty() || !cause.stack.is_empty())
        })
        || have_walked && ASPECTS.iter().any(|(aspect, ..)| is_comparable(facts, *aspect))
        || facts.good.items.keys().any(|key| facts.bad.items.contains_key(key))
        || !facts.good.calls.is_empty() && is_comparable(facts, Aspect::Calls)
        || facts
            .good
            .calls
            .first()
            .filter(|_| !pair.good.is_lossy && !pair.bad.is_lossy)
            .is_some_and(|call| facts.bad.calls.iter().any(|other| other.operation == call.operation))
        || pair.both().iter().all(|command| {
            !command.evidence.trace.provider_steps.is_empty() && command.level.is_none() && !command.is_lossy
        })
}

/// What was compared, and what was not and why.
pub(super) fn describe(alignment: &Alignment<'_>, criteria: &Criteria) -> (Vec<String>, Vec<String>) {
    let mut compared = IndexSet::from(["outcome".to_owned()]);
    let mut missed: indexmap::IndexMap<String, IndexSet<&str>> = indexmap::IndexMap::new();
    for (aspect, name, walk, lack) in ASPECTS {
        for pair in &alignment.pairs {
            let facts = pair.map(|command| &command.facts);
            if is_comparable(facts, aspect) {
                compared.insert(name.to_owned());
                continue;
            }
            let has_calls = pair.both().iter().any(|command| !command.facts.calls.is_empty());
            // A run that stopped has an obvious reason not to show the rest.
            let should_show = pair.both().iter().all(|command| command.outcome == Outcome::Succeeded)
                && pair.both().iter().any(|command| {
                    command.walks.iter().any(|own| own.phase() == walk)
                        && (aspect != Aspect::Output || !command.walks.contains(&Walk::Destroy))
                })
                && (aspect != Aspect::Calls || has_calls);
            let reason = match facts.map(|facts| facts.witnessed.contains_key(&aspect)).both() {
                [true, true] => "the logs show them differently, so only those in both were compared".to_owned(),
                _ if pair
                    .both()
                    .iter()
                    .any(|command| command.is_lossy && !command.facts.witnessed.contains_key(&aspect)) =>
                {
                    "a log has lost lines or parts of them".to_owned()
                }
                [true, false] => format!("the bad log {lack}"),
                [false, true] => format!("the good log {lack}"),
                [false, false] => format!("each log {lack}"),
            };
            if should_show {
                missed.entry(reason).or_default().insert(name);
            }
        }
    }
    let mut missed: IndexSet<_> =
        missed.into_iter().map(|(reason, names)| format!("{}: {reason}", some_of(&Vec::from_iter(names), 8))).collect();

    let stopped = alignment.pairs.iter().any(|pair| pair.good.outcome != pair.bad.outcome);
    for (side, commands) in [("good", &alignment.unpaired.good), ("bad", &alignment.unpaired.bad)] {
        let titles: Vec<_> =
            commands.iter().map(|command| format!("{} (@{})", command.title(), command.number)).collect();
        missed.extend(
            (!titles.is_empty() && !stopped).then(|| format!("{}: only in the {side} log", some_of(&titles, 4))),
        );
    }
    for pair in &alignment.pairs {
        let is_assumed = pair.both().iter().any(|command| command.is_outcome_assumed && !command.walks.is_empty());
        missed.extend(
            is_assumed.then(|| {
                "an abrupt end: at this level a log that is cut short looks like one that succeeded".to_owned()
            }),
        );
        missed.extend(
            (criteria.max_slowdown.is_some() && !time::are_comparable(*pair))
                .then(|| "times: the logs are at different levels, or have none".to_owned()),
        );
        missed.extend(
            (criteria.strict && (pair.good.is_lossy || pair.bad.is_lossy))
                .then(|| "other lines: a log has lost lines at random".to_owned()),
        );
    }
    (compared.into_iter().collect(), missed.into_iter().collect())
}

pub(super) fn lost_in_bad(alignment: &Alignment<'_>) -> Vec<String> {
    let succeeded = alignment.pairs.iter().filter(|pair| pair.bad.outcome == Outcome::Succeeded);
    let lost = |pair: &'_ Pair<&Command>, aspect| {
        pair.good.facts.witnessed.contains_key(aspect) && !pair.bad.facts.witnessed.contains_key(aspect)
    };
    let aspects = ASPECTS
        .iter()
        .filter(|(aspect, ..)| succeeded.clone().any(|pair| lost(pair, aspect)))
        .map(|(_, name, ..)| (*name).to_owned());
    aspects.chain(alignment.unpaired.good.iter().map(|command| format!("the {} command", command.title()))).collect()
}

pub(super) fn version_changes(sides: Pair<&Side>) -> Vec<VersionChange> {
    let core = sides.map(|side| side.version.as_ref().map(|_| side.release()));
    let providers = sides
        .good
        .providers
        .iter()
        .filter_map(|(name, good)| Some((name.clone(), good.clone(), sides.bad.providers.get(name)?.clone())));
    let all = core.good.zip(core.bad).map(|(good, bad)| ("core".to_owned(), good, bad)).into_iter().chain(providers);
    all.filter(|(_, good, bad)| good != bad).map(|(name, good, bad)| VersionChange { name, good, bad }).collect()
}

pub(super) fn walk_results(
    pair: Pair<&Command>,
    divergence: Option<&Finding>,
    findings: &[Finding],
) -> Vec<WalkResult> {
    let pair = if pair.bad.outcome == Outcome::Succeeded && pair.good.outcome != Outcome::Succeeded {
        pair.swapped()
    } else {
        pair
    };
    let failed = pair.bad.causes.first().map(|cause| cause.walk);
    let later = pair.good.walks.iter().filter(|walk| failed.is_some_and(|failed| walk.phase() > failed.phase()));
    let mut walks: Vec<_> = pair.bad.walks.iter().chain(&failed).chain(later).copied().collect();
    walks.sort_unstable();
    walks.dedup();
    let differs = |walk: Walk| {
        findings.iter().any(|finding| {
            finding.role != Role::Note
                && finding.walk.phase() == walk.phase()
                && Some(finding.pair) == divergence.map(|it| it.pair)
        })
    };
    let status = |walk: Walk| match failed {
        Some(failed) if walk == failed => WalkStatus::Failed,
        Some(failed) if walk > failed => WalkStatus::NotReached,
        _ if differs(walk) && walk != Walk::Refresh => WalkStatus::Differs,
        _ => WalkStatus::Same,
    };
    walks.into_iter().map(|walk| WalkResult { walk, status: status(walk) }).collect()
}

pub(super) fn warnings(runs: Pair<&Run>, pair: Pair<&Command>) -> Vec<String> {
    let blocks = pair.map(|command| {
        let vertices =
            command.facts.items.keys().filter(|key| key.aspect <= Aspect::Applied).map(|key| key.vertex.as_str());
        let vertices = vertices.chain(command.causes.iter().filter_map(|cause| cause.vertex.as_deref()));
        vertices.filter(|vertex| address::kind(vertex).has_provider()).map(address::block).collect::<HashSet<_>>()
    });
    let fewest = blocks.good.len().min(blocks.bad.len());
    let are_unrelated = fewest > 0 && blocks.good.intersection(&blocks.bad).count() * 4 < fewest;
    let unrelated = are_unrelated.then(|| {
        "these runs seem to be of different configurations: they have few or no resources in common".to_owned()
    });
    let unlike = (pair.good.name != pair.bad.name && !pair.good.name.is_empty() && !pair.bad.name.is_empty())
        .then(|| format!("these are different commands: {} and {}", pair.good.title(), pair.bad.title()));
    let damage = [("good", runs.good), ("bad", runs.bad)]
        .into_iter()
        .flat_map(|(side, run)| run.warnings.iter().map(move |warning| format!("in the {side} log, {warning}")));
    let cut = [("good", pair.swapped()), ("bad", pair)].into_iter().filter_map(|(side, pair)| may_be_cut(side, pair));
    unrelated.into_iter().chain(unlike).chain(cut).chain(damage).collect()
}

/// A log that cannot show its own end, and that applied only part of what the other did, was probably cut short.
fn may_be_cut(side: &str, Pair { good: other, bad: own }: Pair<&Command>) -> Option<String> {
    let applied = |command: &'_ Command| command.facts.items.keys().filter(|key| key.aspect == Aspect::Applied).count();
    let started = own.facts.items.iter().filter(|(key, _)| key.aspect == Aspect::Applied);
    let is_part = own.is_outcome_assumed
        && applied(own) < applied(other)
        && started.clone().all(|(key, _)| other.facts.items.contains_key(key));
    let (last, _) = started.max_by_key(|(_, fact)| fact.line).filter(|_| is_part)?;
    Some(format!(
        "the {side} run may have hung or been killed: its log cannot show how it ended, and it stops early, after starting {}",
        last.vertex
    ))
}
