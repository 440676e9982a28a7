//! Tells causes from consequences among changes, and puts the divergence first.

use foldhash::{HashMap, HashSet};

use crate::address;
use crate::model::Pair;
use crate::report::{Finding, Kind, Role};
use crate::run::Command;

pub(super) fn assign(findings: &mut [Finding], pairs: &[Pair<&Command>], parting: Option<usize>) {
    let mut is_downstream = vec![false; findings.len()];
    let mut start = 0;
    for of_pair in findings.chunk_by_mut(|left, right| left.pair == right.pair) {
        if let Some(pair) = pairs.get(of_pair[0].pair) {
            mark_consequences(of_pair, *pair, &mut is_downstream[start..]);
        }
        start += of_pair.len();
    }

    let counts = |finding: &Finding| finding.role != Role::Note;
    let rank = |(finding, is_downstream): (&Finding, &bool)| {
        // A failure that both runs share still explains the outcome when something else differs.
        let explains_outcome = finding.is_failure() && finding.role != Role::Change;
        let is_elsewhere = parting.is_some_and(|parting| parting != finding.pair);
        let is_slowdown = finding.kind == Kind::Slowdown && counts(finding);
        let is_mere_declaration = finding.vertex.as_deref().is_some_and(|vertex| {
            matches!(address::kind(vertex), address::Kind::Variable | address::Kind::Local | address::Kind::Module)
        });
        let line = finding.bad_line.or(finding.good_line).filter(|_| explains_outcome);
        let tier =
            (!explains_outcome, !is_slowdown, finding.role.max(Role::Change), is_elsewhere, finding.kind == Kind::Line);
        (
            tier,
            finding.pair,
            is_mere_declaration && !explains_outcome,
            *is_downstream,
            finding.walk.phase(),
            line,
            finding.kind.min(Kind::Attribute),
        )
    };
    let ranks: Vec<_> = findings.iter().zip(&is_downstream).map(rank).collect();
    // By address and not by line, so that parallel order cannot change the answer.
    let vertex = |index: usize| findings[index].vertex.as_deref().unwrap_or("");
    let mut order: Vec<_> = (0..findings.len()).collect();
    order.sort_by(|left, right| {
        ranks[*left].cmp(&ranks[*right]).then_with(|| address::order(vertex(*left), vertex(*right)))
    });
    let sorted: Vec<_> = order.into_iter().map(|index| std::mem::take(&mut findings[index])).collect();
    findings.iter_mut().zip(sorted).for_each(|(slot, finding)| *slot = finding);

    if findings.iter().any(counts) {
        findings[0].role = Role::Cause;
    }
    findings.sort_by_key(|finding| finding.role);
}

/// A change is a consequence when something that it depends on changed too, and could have brought it about.
fn mark_consequences(findings: &mut [Finding], pair: Pair<&Command>, is_downstream: &mut [bool]) {
    let is_change =
        |finding: &Finding| finding.role == Role::Change && finding.kind > Kind::Hang && finding.kind <= Kind::Call;
    let block = |finding: &Finding| finding.vertex.as_deref().map(|vertex| address::block(vertex).into_owned());
    let mut changed: HashMap<String, Vec<usize>> = HashMap::default();
    for (index, finding) in findings
        .iter()
        .enumerate()
        .filter(|(_, finding)| is_change(finding) && !matches!(finding.kind, Kind::Edge | Kind::Warning))
    {
        changed.entry(block(finding).unwrap_or_default()).or_default().push(index);
    }
    if changed.is_empty() {
        return;
    }
    let upstream = nearest_changed(pair, &changed);

    let mut roles = Vec::new();
    for (index, finding) in findings.iter().enumerate().filter(|(_, finding)| is_change(finding)) {
        let own = block(finding).unwrap_or_default();
        let above = upstream.get(own.as_str()).and_then(|block| changed.get(*block)).map_or(&[][..], Vec::as_slice);
        is_downstream[index] = !above.is_empty();
        let same_vertex = changed
            .get(&own)
            .into_iter()
            .flatten()
            .take(64)
            .filter(|other| findings[**other].vertex == finding.vertex && findings[**other].kind < finding.kind);
        let mut earlier = above
            .iter()
            .take(64)
            .chain(same_vertex.filter(|_| finding.kind == Kind::Call))
            .map(|other| &findings[*other]);
        // The same change all along a chain, as after an upgrade, has a common cause and not one in the chain.
        let is_echo = above.iter().take(64).any(|other| {
            !finding.group.is_empty()
                && findings[*other].group == finding.group
                && finding.group.ends_with("ed")
                && !finding.group.ends_with("changed")
        });
        roles.extend((!is_echo && earlier.any(|other| brings_about(other, finding))).then_some(index));
    }
    roles.into_iter().for_each(|index| findings[index].role = Role::Consequence);
}

fn brings_about(earlier: &Finding, later: &Finding) -> bool {
    let new_value = |finding: &'_ Finding| finding.summary.rsplit_once(" → ").map(|(_, value)| value.to_owned());
    match later.kind {
        Kind::Edge | Kind::Warning => false,
        Kind::Added | Kind::Removed | Kind::Renamed | Kind::Action => {
            earlier.kind <= Kind::Result || later.kind == Kind::Action
        }
        _ if earlier.kind <= Kind::Result => earlier.kind != Kind::Action || later.kind != Kind::Attribute,
        _ => new_value(earlier).zip(new_value(later)).is_some_and(|(earlier, later)| later.contains(&earlier)),
    }
}

/// For each block, the closest changed block that it depends on.
fn nearest_changed<'a>(pair: Pair<&'a Command>, changed: &'a HashMap<String, Vec<usize>>) -> HashMap<&'a str, &'a str> {
    let mut dependents: HashMap<&str, Vec<&str>> = HashMap::default();
    pair.both()
        .into_iter()
        .flat_map(|command| command.facts.edges())
        .for_each(|(from, to)| dependents.entry(to).or_default().push(from));
    let mut sources: Vec<_> = changed.keys().map(|block| (block.as_str(), block.as_str())).collect();
    sources.sort_unstable();

    let (mut queue, mut nearest) = (std::collections::VecDeque::from(sources), HashMap::default());
    let mut seen = HashSet::default();
    while let Some((block, source)) = queue.pop_front() {
        for dependent in dependents
            .get(block)
            .into_iter()
            .flatten()
            .filter(|dependent| **dependent != source && seen.insert(**dependent))
        {
            nearest.insert(*dependent, source);
            queue.push_back((dependent, source));
        }
    }
    nearest
}
