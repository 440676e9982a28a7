//! Everything that a page lets its reader browse: the folded graph, the timelines, and each vertex's steps and calls.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::excerpt;
use crate::address::{self, Kind};
use crate::model::{LineNumber, Millis, Pair, Walk};
use crate::report::{Finding, Role, Row};
use crate::run::{Aspect, Command, SpanKind, Stories, StoryLine};
use crate::text::{count, shorten};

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

pub(crate) struct Exploration<'a> {
    pub nodes: Vec<Node>,
    /// From a node to one that it depends on.
    pub edges: BTreeSet<(usize, usize)>,
    pub timelines: Pair<Vec<Bar>>,
    /// Those with findings first.
    pub vertices: Vec<VertexView<'a>>,
    pub unlisted: usize,
}

pub(crate) struct Node {
    pub name: String,
    pub instances: usize,
    pub role: Option<Role>,
    /// The vertex in it that matters most.
    pub vertex: String,
}

pub(crate) struct Bar {
    pub name: String,
    pub vertex: Option<String>,
    pub role: Option<Role>,
    pub start: Millis,
    pub length: Millis,
}

pub(crate) struct VertexView<'a> {
    pub address: String,
    pub role: Option<Role>,
    pub findings: Vec<&'a Finding>,
    pub walks: Vec<(Walk, Vec<Row>)>,
    pub calls: Pair<Vec<CallView>>,
    pub is_cut: bool,
}

pub(crate) struct CallView {
    pub title: String,
    pub result: String,
    pub has_failed: bool,
    pub line: LineNumber,
    pub request: String,
    pub response: String,
}

/// For one log, pass its command as both sides.
pub(crate) fn explore<'a>(pair: Pair<&Command>, findings: impl Iterator<Item = &'a Finding>) -> Exploration<'a> {
    let mut by_vertex: IndexMap<&str, Vec<&Finding>> = IndexMap::new();
    for finding in findings {
        finding
            .vertex
            .iter()
            .chain(&finding.alike)
            .for_each(|vertex| by_vertex.entry(vertex).or_default().push(finding));
    }
    let role = |vertex: &str| {
        by_vertex.get(vertex)?.iter().map(|finding| finding.role).min().filter(|role| *role != Role::Note)
    };

    let keys = pair.both().into_iter().flat_map(|command| command.facts.items.keys());
    let known: BTreeSet<_> = keys
        .filter(|key| key.aspect <= Aspect::Output)
        .map(|key| key.vertex.as_str())
        .filter(|vertex| !by_vertex.contains_key(vertex))
        .collect();
    let mut known: Vec<_> = known.into_iter().collect();
    known.sort_by(|left, right| address::order(left, right));
    let all: Vec<&str> = by_vertex.keys().copied().chain(known).collect();
    let listed = &all[..all.len().min(MOST_VERTICES)];

    let wanted: HashSet<_> = listed.iter().copied().collect();
    let stories = pair.map(|command| by_address(command.evidence.stories(&|address| wanted.contains(address))));
    let mut budget = DETAIL_BUDGET;
    let view = |address: &&str| {
        let findings = by_vertex.get(address).cloned().unwrap_or_default();
        let mut view = VertexView {
            address: (*address).to_owned(),
            role: role(address),
            findings,
            walks: Vec::new(),
            calls: Pair::default(),
            is_cut: budget == 0,
        };
        if budget > 0 {
            fill(&mut view, pair, Pair { good: stories.good.get(*address), bad: stories.bad.get(*address) });
            budget = budget.saturating_sub(weight(&view));
        }
        view
    };
    let (nodes, edges) = graph(pair, &all, &role);
    Exploration {
        nodes,
        edges,
        timelines: pair.map(|command| timeline(command, &role)),
        vertices: listed.iter().map(view).collect(),
        unlisted: all.len() - listed.len(),
    }
}

type ByPhase = BTreeMap<Walk, (Walk, Vec<StoryLine>)>;

fn by_address(stories: Stories) -> HashMap<String, ByPhase> {
    let mut by_address: HashMap<String, ByPhase> = HashMap::default();
    for ((walk, address), mut story) in stories {
        let (latest, lines) = by_address.entry(address).or_default().entry(walk.phase()).or_default();
        *latest = walk;
        lines.append(&mut story);
    }
    by_address
}

fn fill(view: &mut VertexView<'_>, pair: Pair<&Command>, stories: Pair<Option<&ByPhase>>) {
    let phases: BTreeMap<_, _> =
        stories.both().into_iter().flatten().flatten().map(|(phase, (walk, _))| (*phase, *walk)).collect();
    for (phase, walk) in phases {
        let mut rows = excerpt::diff(
            pair,
            stories.map(|story| story.and_then(|story| story.get(&phase)).map_or(&[][..], |(_, lines)| lines)),
        );
        view.is_cut |= rows.len() > MOST_ROWS;
        rows.drain(..rows.len().saturating_sub(MOST_ROWS));
        for row in &mut rows {
            row.text = shorten(&row.text, LONGEST_TEXT).into_owned();
            row.changed.retain(|change| row.text.get(change.clone()).is_some());
        }
        view.walks.extend((rows.len() > 1 || rows.iter().any(Row::differs)).then_some((walk, rows)));
    }
    view.calls = Pair { good: calls(pair.good, stories.good), bad: calls(pair.bad, stories.bad) };
}

fn calls(command: &Command, story: Option<&ByPhase>) -> Vec<CallView> {
    let indexes: BTreeSet<_> =
        story.into_iter().flatten().flat_map(|(_, (_, lines))| lines).filter_map(|line| line.call).collect();
    let evidence = &command.evidence;
    let listed = |fields: BTreeMap<String, String>| {
        let more = (fields.len() > MOST_FIELDS).then(|| format!("and {} more", fields.len() - MOST_FIELDS));
        fields
            .iter()
            .take(MOST_FIELDS)
            .map(|(name, value)| shorten(&format!("{name} = {value}"), LONGEST_TEXT).into_owned())
            .chain(more)
            .collect::<Vec<_>>()
            .join("\n")
    };
    let view = |call: &crate::run::Call| CallView {
        title: shorten(&evidence.normalizer.quote(&call.title()), LONGEST_TEXT).into_owned(),
        result: call.result(),
        has_failed: call.has_failed() || call.is_unanswered(),
        line: call.line,
        request: listed(evidence.request_fields(call)),
        response: listed(evidence.response_fields(call)),
    };
    indexes
        .iter()
        .skip(indexes.len().saturating_sub(MOST_CALLS))
        .filter_map(|index| evidence.trace.calls.get(*index))
        .map(view)
        .collect()
}

fn weight(view: &VertexView<'_>) -> usize {
    let escaped = |text: &str| text.len() + 4 * text.matches(['"', '\'', '<', '>', '&']).count();
    let rows =
        view.walks.iter().flat_map(|(_, rows)| rows).map(|row| 2 * escaped(&row.text) + 90 + 13 * row.changed.len());
    rows.chain(
        view.calls
            .good
            .iter()
            .chain(&view.calls.bad)
            .map(|call| escaped(&call.title) + escaped(&call.request) + escaped(&call.response) + 200),
    )
    .sum()
}

/// The name of the box that a block goes in, at a level of folding. What is marked stays apart for as long as possible.
fn box_name(block: &str, role: Option<Role>, is_near_cause: bool, level: usize) -> String {
    let coarse = || {
        address::top_module(block)
            .map_or_else(|| format!("{}.*", address::resource_type(block).unwrap_or("output")), str::to_owned)
    };
    match (level, role) {
        (0, _) | (..=3, Some(Role::Cause)) | (..=2, Some(_)) => block.to_owned(),
        (..=2, None) if is_near_cause => block.to_owned(),
        (1, None) => address::top_module(block).unwrap_or(block).to_owned(),
        (2, None) if address::top_module(block).is_none() => coarse(),
        (2, None) => "other modules".to_owned(),
        (3, Some(role)) => format!("{} ({role})", coarse()),
        (_, Some(role)) => format!("{role}s"),
        (_, None) => "unchanged".to_owned(),
    }
}

fn graph(
    pair: Pair<&Command>,
    vertices: &[&str],
    role: &dyn Fn(&str) -> Option<Role>,
) -> (Vec<Node>, BTreeSet<(usize, usize)>) {
    let mut blocks: IndexMap<_, Node> = IndexMap::new();
    for vertex in vertices.iter().filter(|vertex| address::kind(vertex).has_provider() || role(vertex).is_some()) {
        let node = blocks.entry(address::block(vertex)).or_insert_with(|| Node {
            name: String::new(),
            instances: 0,
            role: role(vertex),
            vertex: (*vertex).to_owned(),
        });
        node.instances += 1;
    }
    let causes: HashSet<_> = blocks
        .iter()
        .filter(|(_, node)| node.role == Some(Role::Cause))
        .filter_map(|(block, _)| address::top_module(block))
        .collect();
    let name = |block: &str, node: &Node, level| {
        box_name(block, node.role, address::top_module(block).is_some_and(|module| causes.contains(module)), level)
    };
    let fits = |level: &usize| {
        blocks.iter().map(|(block, node)| name(block, node, *level)).collect::<HashSet<_>>().len() <= MOST_NODES
    };
    let level = (0..4).find(fits).unwrap_or(4);

    let mut nodes: IndexMap<String, Node> = IndexMap::new();
    let mut places = HashMap::default();
    for (block, node) in &blocks {
        let entry = nodes.entry(name(block, node, level));
        places.insert(block.as_ref(), entry.index());
        entry
            .or_insert_with_key(|name| Node {
                name: name.clone(),
                instances: 0,
                role: node.role,
                vertex: node.vertex.clone(),
            })
            .instances += node.instances;
    }
    let edges = pair
        .both()
        .into_iter()
        .flat_map(|command| command.facts.edges())
        .filter_map(|(from, to)| places.get(from).copied().zip(places.get(to).copied()));
    (nodes.into_values().collect(), edges.filter(|(from, to)| from != to).collect())
}

/// The walks, then the marked and the slowest resources in the order in which they started.
fn timeline(command: &Command, role: &dyn Fn(&str) -> Option<Role>) -> Vec<Bar> {
    let spans = command.evidence.trace.spans();
    let bar = |name: String, span: &crate::run::Span<'_>| Bar {
        name,
        vertex: span.vertex.map(str::to_owned),
        role: span.vertex.and_then(role),
        start: span.start,
        length: span.length,
    };
    let walks = spans.iter().filter(|span| span.kind == SpanKind::Walking).map(|span| bar(span.walk.to_string(), span));
    let last_walk = command.walks.last().copied();
    let mut lanes: Vec<_> = spans
        .iter()
        .filter(|span| {
            Some(span.walk) == last_walk
                && span.vertex.is_some_and(|vertex| matches!(address::kind(vertex), Kind::Resource | Kind::Data))
        })
        .collect();
    lanes.sort_by_key(|span| (span.vertex.and_then(role) != Some(Role::Cause), std::cmp::Reverse(span.length)));
    lanes.truncate(MOST_LANES);
    lanes.sort_by_key(|span| span.start);
    walks.chain(lanes.into_iter().map(|span| bar(span.vertex.unwrap_or("").to_owned(), span))).collect()
}

impl Node {
    pub(crate) fn size(&self) -> String {
        if self.instances > 1 { count(self.instances, "instance") } else { String::new() }
    }
}
