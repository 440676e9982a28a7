//! Gathers the data that a reader can browse in the HTML report.
//!
//! From a comparison or a summary it builds an `Exploration`: for each command, a dependency graph,
//! timelines and a panel for each vertex. All of it is capped, so that a huge log gives a usable
//! page.

mod graph;
mod panels;
mod timeline;

use std::collections::BTreeSet;

use indexmap::IndexMap;

use self::panels::Budgets;
use super::summary::troubles;
use crate::model::{
    Address, Change, Command, CommandView, Comparison, Exploration, FactKind, Finding, Impact,
    NodeStatus, Pair, Role, Run, Summary,
};

const MAX_COMMANDS: usize = 12;
const MAX_VERTICES: usize = 2500;
/// The limit on listed vertices for every command but the one that the report is about.
const MAX_OTHER_VERTICES: usize = 200;

/// Each vertex's findings, in the order of the report.
struct Marks<'a>(IndexMap<&'a Address, Vec<&'a Finding>>);

pub(crate) fn explore_comparison(found: &Comparison, runs: Pair<&Run>) -> Exploration {
    let commands = |numbers: Pair<usize>| {
        Some(Pair {
            good: runs.good.numbered(numbers.good)?,
            bad: runs.bad.numbered(numbers.bad)?,
        })
    };
    let mut pairs: Vec<_> = found
        .pairs
        .iter()
        .enumerate()
        .filter_map(|(index, it)| Some((index, commands(*it)?)))
        .collect();
    let differing: BTreeSet<_> = found
        .findings
        .iter()
        .filter(|it| it.counts())
        .map(|it| it.pair)
        .collect();
    pairs.sort_by_key(|(index, pair)| {
        (
            pair.bad.number != found.shown.bad,
            !differing.contains(index),
        )
    });
    explore(pairs, |index, pair, room| {
        command(
            index,
            pair,
            found.findings.iter().filter(|it| it.pair == index),
            room,
        )
    })
}

pub(crate) fn explore_summary(found: &Summary, run: &Run) -> Exploration {
    let index = |command: &Command| {
        if command.number == found.focus {
            0
        } else {
            command.number
        }
    };
    let mut pairs: Vec<_> = run
        .commands
        .iter()
        .map(|it| (index(it), Pair { good: it, bad: it }))
        .collect();
    pairs.sort_by_key(|(index, pair)| (*index != 0, pair.bad.has_succeeded()));
    explore(pairs, |index, pair, room| match index {
        0 => command(index, pair, found.findings.iter(), room),
        _ => command(index, pair, troubles(pair.bad).iter(), room),
    })
}

struct Room {
    vertices: usize,
    budgets: Budgets,
}

/// Builds a view of each pair of commands. `pairs` must be sorted with the most relevant first,
/// since the first gets the most room and the last may be left out.
fn explore(
    mut pairs: Vec<(usize, Pair<&Command>)>,
    view: impl Fn(usize, Pair<&Command>, &mut Room) -> CommandView,
) -> Exploration {
    pairs.retain(|(_, pair)| {
        pair.both().iter().any(|it| {
            !it.walks.is_empty() || !it.failures.is_empty() || it.facts.instances().next().is_some()
        })
    });
    let left_out = pairs.drain(pairs.len().min(MAX_COMMANDS)..).count();
    let (mut room, mut commands) = (
        Room {
            vertices: MAX_VERTICES,
            budgets: Budgets::default(),
        },
        Vec::new(),
    );
    for (index, pair) in pairs {
        commands.push(view(index, pair, &mut room));
        room.vertices = MAX_OTHER_VERTICES;
    }
    commands
        .get_mut(1..)
        .into_iter()
        .for_each(|others| others.sort_by_key(|command| command.number));
    Exploration { commands, left_out }
}

fn command<'a>(
    index: usize,
    pair: Pair<&'a Command>,
    findings: impl Iterator<Item = &'a Finding>,
    room: &mut Room,
) -> CommandView {
    let marks = Marks::new(findings);
    let keys = pair
        .both()
        .into_iter()
        .flat_map(|command| command.facts.items.keys());
    let known = keys
        .filter(|key| {
            key.fact_kind.shows_instance()
                || key.fact_kind.holds_values()
                || key.fact_kind == FactKind::Deposed
        })
        .filter_map(|key| key.vertex);
    let mut unmarked: Vec<_> = known
        .filter(|vertex| !marks.0.contains_key(vertex))
        .collect::<foldhash::HashSet<_>>()
        .into_iter()
        .collect();
    unmarked.sort_by(|left, right| left.natural_order(right).then_with(|| left.cmp(right)));
    let all: Vec<_> = marks.0.keys().copied().chain(unmarked).collect();
    let listed = &all[..all.len().min(room.vertices)];
    let (nodes, edges) = graph::fold(pair, &all, &marks);
    CommandView {
        pair: index,
        number: pair.bad.number,
        nodes,
        edges,
        timelines: pair
            .zip(pair.swapped())
            .map(|(command, other)| timeline::stretches(command, other, &marks)),
        vertices: panels::panels(pair, listed, &marks, &mut room.budgets),
        unlisted: all.len() - listed.len(),
    }
}

impl<'a> Marks<'a> {
    fn new(findings: impl Iterator<Item = &'a Finding>) -> Self {
        let mut by_vertex: IndexMap<_, Vec<_>> = IndexMap::new();
        for finding in findings {
            let alike = finding
                .change
                .failure()
                .into_iter()
                .flat_map(|failure| &failure.alike);
            finding
                .vertex()
                .into_iter()
                .chain(alike)
                .for_each(|vertex| by_vertex.entry(vertex).or_default().push(finding));
        }
        Marks(by_vertex)
    }

    fn findings(&self, vertex: &Address) -> &[&'a Finding] {
        self.0.get(vertex).map_or(&[], Vec::as_slice)
    }

    fn standing(&self, vertex: &Address) -> Option<NodeStatus> {
        let standing = |finding: &&Finding| match (&finding.change, finding.role) {
            (Change::Casualty(Impact::Skipped | Impact::NotReached), _) => {
                Some(NodeStatus::NotReached)
            }
            (Change::Failure(_), Role::Cause | Role::Note) => Some(NodeStatus::Failed),
            (_, Role::Cause) => Some(NodeStatus::Cause),
            (_, Role::Change) => Some(NodeStatus::Changed),
            (_, Role::Consequence) => Some(NodeStatus::Consequence),
            (_, Role::Note) => None,
        };
        self.findings(vertex).iter().filter_map(standing).min()
    }
}
