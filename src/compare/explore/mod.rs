//! Gathers what a page lets its reader browse, within a budget.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::edges::Edges;
use super::excerpt;
use crate::model::Extent;
use crate::model::{
    Activity, Address, Aspect, CallView, Cluster, Command, Exploration, Fields, Finding, Node, Pair, Role,
};
use crate::model::{Row, SomeFields, Span, Step, VertexLogs, VertexView, Walk};
use crate::redact::Safe;

/// A graph with more boxes than this cannot be taken in at a glance, so it is folded further.
const MOST_NODES: usize = 40;
const MOST_VERTICES: usize = 2500;
const MOST_LANES: usize = 8;
const MOST_ROWS: usize = 200;
const MOST_CALLS: usize = 40;
const MOST_FIELDS: usize = 30;
const LONGEST_TEXT: usize = 400;

/// Roughly the bytes of markup that steps and calls may take. Vertices past it are listed without them.
const DETAIL_BUDGET: usize = 2_500_000;

type RoleOf<'a> = &'a dyn Fn(&Address) -> Option<Role>;
type ByPhase = BTreeMap<Walk, (Walk, Vec<Step>)>;

/// For one log, pass its command as both sides.
pub(crate) fn explore(pair: Pair<&Command>, findings: &[Finding]) -> Exploration {
    let mut by_vertex: IndexMap<&Address, Vec<usize>> = IndexMap::new();
    for (index, finding) in findings.iter().enumerate() {
        let alike = finding.change.failure().into_iter().flat_map(|failure| &failure.alike);
        finding.vertex().into_iter().chain(alike).for_each(|vertex| by_vertex.entry(vertex).or_default().push(index));
    }
    let role = |vertex: &Address| {
        by_vertex.get(vertex)?.iter().map(|index| findings[*index].role).min().filter(|role| *role != Role::Note)
    };

    let keys = pair.both().into_iter().flat_map(|command| command.facts.items.keys());
    let known: BTreeSet<_> =
        keys.filter(|key| key.aspect <= Aspect::Output).filter_map(|key| key.vertex.as_ref()).collect();
    let mut known: Vec<_> = known.into_iter().filter(|vertex| !by_vertex.contains_key(vertex)).collect();
    known.sort_by(|left, right| left.natural_order(right));
    let all: Vec<_> = by_vertex.keys().copied().chain(known).collect();
    let listed = &all[..all.len().min(MOST_VERTICES)];

    let wanted: HashSet<_> = listed.iter().copied().collect();
    let logs = pair.map(|command| {
        by_address(
            command
                .evidence
                .vertex_logs(&|vertex| vertex.is_some_and(|vertex| wanted.contains(vertex)), Extent::EXCERPT),
        )
    });
    let mut budget = DETAIL_BUDGET;
    let view = |address: &&Address| {
        let mut view = VertexView {
            address: (*address).clone(),
            role: role(address),
            findings: by_vertex.get(address).cloned().unwrap_or_default(),
            walks: Vec::new(),
            calls: Pair::default(),
            is_cut: budget == 0,
        };
        if budget > 0 {
            fill(&mut view, pair, logs.as_ref().map(|logs| logs.get(*address)));
            budget = budget.saturating_sub(weight(&view));
        }
        view
    };
    let (nodes, edges) = graph(pair, &all, &role);
    let timelines = pair.map(|command| timeline(command, &role));
    Exploration {
        nodes,
        edges,
        timelines,
        vertices: listed.iter().map(view).collect(),
        unlisted: all.len() - listed.len(),
    }
}

fn by_address(logs: VertexLogs) -> HashMap<Address, ByPhase> {
    let mut by_address: HashMap<Address, ByPhase> = HashMap::default();
    for (walk, address, mut steps) in
        logs.into_iter().filter_map(|((walk, address), steps)| Some((walk, address?, steps)))
    {
        let (latest, all) = by_address.entry(address).or_default().entry(walk.phase()).or_default();
        *latest = walk;
        all.append(&mut steps);
    }
    by_address
}

fn fill(view: &mut VertexView, pair: Pair<&Command>, logs: Pair<Option<&ByPhase>>) {
    let phases: BTreeMap<_, _> =
        logs.both().into_iter().flatten().flatten().map(|(phase, (walk, _))| (*phase, *walk)).collect();
    for (phase, walk) in phases {
        let mut rows = excerpt::diff(
            pair,
            logs.map(|log| log.and_then(|log| log.get(&phase)).map_or(&[][..], |(_, steps)| steps)),
        );
        view.is_cut |= rows.len() > MOST_ROWS;
        rows.drain(..rows.len().saturating_sub(MOST_ROWS));
        for row in &mut rows {
            row.text = shortened(&row.text);
            row.changed.retain(|change| row.text.get(change.clone()).is_some());
        }
        view.walks.extend((rows.len() > 1 || rows.iter().any(Row::differs)).then_some((walk, rows)));
    }
    view.calls = pair.zip(logs).map(|(command, log)| calls(command, log));
}

fn shortened(text: &Safe) -> Safe {
    text.map(|text| crate::text::shorten(text, LONGEST_TEXT).into_owned())
}

fn calls(command: &Command, log: Option<&ByPhase>) -> Vec<CallView> {
    let steps = log.into_iter().flatten().flat_map(|(_, (_, steps))| steps);
    let indexes: BTreeSet<_> = steps.filter_map(|step| step.kind.exchange()).collect();
    let some = |fields: Fields| SomeFields {
        left_out: fields.len().saturating_sub(MOST_FIELDS),
        shown: fields.into_iter().take(MOST_FIELDS).map(|(path, value)| (path, shortened(&value))).collect(),
    };
    let view = |index: &usize| {
        let (request, response) = (some(command.evidence.request(*index)), some(command.evidence.response(*index)));
        Some(CallView { exchange: command.exchanges.get(*index)?.clone(), request, response })
    };
    indexes.iter().skip(indexes.len().saturating_sub(MOST_CALLS)).filter_map(view).collect()
}

fn weight(view: &VertexView) -> usize {
    let escaped = |text: &str| text.len() + 4 * text.matches(['"', '\'', '<', '>', '&']).count();
    let rows =
        view.walks.iter().flat_map(|(_, rows)| rows).map(|row| 2 * escaped(&row.text) + 110 + 13 * row.changed.len());
    let calls = view.calls.good.iter().chain(&view.calls.bad).map(|call| {
        let fields = call.request.shown.iter().chain(&call.response.shown);
        fields.map(|(path, value)| escaped(path.as_str()) + escaped(value) + 4).sum::<usize>()
            + escaped(&call.exchange.title)
            + 200
    });
    rows.chain(calls).sum()
}

/// The box that a block goes in, at a level of folding. What is marked stays apart for as long as possible.
fn cluster(block: &Address, role: Option<Role>, is_near_cause: bool, level: usize) -> Cluster {
    let coarse = |role| match (block.top_module(), block.resource_type()) {
        (Some(module), _) => Cluster::Named(module, role),
        (None, Some(name)) => Cluster::Type(block.text().slice(0..name.len()), role),
        (None, None) => Cluster::Type(Safe::fixed("output"), role),
    };
    match (level, role) {
        (0, _) | (..=3, Some(Role::Cause)) | (..=2, Some(_)) => Cluster::Named(block.clone(), None),
        (..=2, None) if is_near_cause => Cluster::Named(block.clone(), None),
        (1, None) => Cluster::Named(block.top_module().unwrap_or_else(|| block.clone()), None),
        (2, None) if block.top_module().is_some() => Cluster::OtherModules,
        (2, None) | (3, Some(_)) => coarse(role),
        _ => Cluster::All(role),
    }
}

fn graph(pair: Pair<&Command>, vertices: &[&Address], role: RoleOf<'_>) -> (Vec<Node>, BTreeSet<(usize, usize)>) {
    // Each block's first vertex, and how many it has.
    let mut blocks: IndexMap<&Address, (&Address, usize)> = IndexMap::new();
    for vertex in vertices.iter().filter(|vertex| vertex.kind().has_provider() || role(vertex).is_some()) {
        blocks.entry(vertex.block()).or_insert((vertex, 0)).1 += 1;
    }
    let causes = blocks.values().filter(|(vertex, _)| role(vertex) == Some(Role::Cause));
    let causes: HashSet<_> = causes.filter_map(|(vertex, _)| vertex.top_module()).collect();
    let cluster = |vertex: &Address, level| {
        cluster(vertex.block(), role(vertex), vertex.top_module().is_some_and(|module| causes.contains(&module)), level)
    };
    let fits = |level: &usize| {
        blocks.values().map(|(vertex, _)| cluster(vertex, *level)).collect::<HashSet<_>>().len() <= MOST_NODES
    };
    let level = (0..4).find(fits).unwrap_or(4);

    let (mut nodes, mut places) = (IndexMap::<Cluster, Node>::new(), HashMap::default());
    for (block, (vertex, instances)) in &blocks {
        let entry = nodes.entry(cluster(vertex, level));
        places.insert(*block, entry.index());
        let node = |cluster: &Cluster| Node {
            cluster: cluster.clone(),
            instances: 0,
            role: role(vertex),
            vertex: (*vertex).clone(),
        };
        entry.or_insert_with_key(node).instances += instances;
    }
    let mut joined = BTreeSet::new();
    for edges in pair.map(|command| Edges::new(&command.facts)).both() {
        for block in blocks.keys().take(MOST_VERTICES) {
            let targets = edges.resolved(block).into_keys().filter_map(|target| places.get(target));
            joined.extend(targets.map(|to| (places[block], *to)).filter(|(from, to)| from != to));
        }
    }
    (nodes.into_values().collect(), joined)
}

/// The walks, then the marked and the slowest resources in the order in which they started.
fn timeline(command: &Command, role: RoleOf<'_>) -> Vec<(Span, Option<Role>)> {
    let spans = command.timeline.spans.iter().map(|span| (span.clone(), span.vertex().and_then(role)));
    let (walks, mut lanes): (Vec<_>, Vec<_>) = spans.partition(|(span, _)| span.activity == Activity::Walking);
    lanes.retain(|(span, _)| {
        Some(&span.walk) == command.walks.last() && span.vertex().is_some_and(|vertex| vertex.kind().has_provider())
    });
    lanes.sort_by_key(|(span, role)| (*role != Some(Role::Cause), std::cmp::Reverse(span.length)));
    lanes.truncate(MOST_LANES);
    lanes.sort_by_key(|(span, _)| span.start);
    [walks, lanes].concat()
}
