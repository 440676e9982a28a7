//! Prepares the interactive part of the HTML report. It turns a `model::Exploration` into what the
//! templates show for each command: the dependency graph, the timelines, and a panel for each
//! vertex with its findings, log lines and API calls.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::findings;
use super::layout::{self, Drawing};
use super::prose::weight;
use crate::model::text::{Budget, shorten};
use crate::model::{
    self, Address, Bar, Cluster, LineNumber, NodeStatus, Pair, SomeFields, VertexKind, Walk,
};
use crate::report::json::{FindingJson, RowJson, RunJson};
use crate::report::outline::{Chart, Lane};
use crate::report::sentences;

const MAX_TITLE_LEN: usize = 400;
/// How many findings a panel shows at first. The rest are collapsed.
const MAX_OPEN_FINDINGS: usize = 12;
const BYTES_OF_FINDINGS: usize = 1_200_000;

#[derive(Default)]
pub(super) struct View<'a> {
    pub commands: Vec<CommandHtml>,
    pub left_out: usize,
    links: Links<'a>,
}

/// The HTML id and the status of each vertex's panel. The key is the index of the pair of compared
/// commands, and the vertex.
#[derive(Default)]
struct Links<'a>(HashMap<(usize, &'a Address), (String, Option<NodeStatus>)>);

pub(super) struct CommandHtml {
    /// `apply in vpc (@3)`
    pub title: String,
    pub graph: Drawing,
    pub charts: Vec<Chart>,
    pub vertices: Vec<VertexHtml>,
    pub unlisted: usize,
}

pub(super) struct NodeBox {
    pub name: String,
    /// Whether `name` is the address of a block or an instance, so that its label can be split at
    /// the last dot.
    pub is_block: bool,
    pub standing: Option<NodeStatus>,
    /// `1 of 110 failed`
    pub tally: String,
    /// The id of the panel that a click opens: that of its only member, or else its own.
    pub id: String,
    /// The members that have a panel, each with the panel's id and its status.
    pub members: Vec<(Address, String, Option<NodeStatus>)>,
    pub unlisted: usize,
    pub has_own_panel: bool,
}

pub(super) struct VertexHtml {
    pub id: String,
    pub address: Address,
    pub standing: Option<NodeStatus>,
    pub findings: Vec<FindingJson>,
    pub folded_findings: Vec<FindingJson>,
    pub walks: Vec<WalkHtml>,
    pub calls: Vec<(&'static str, Vec<CallHtml>)>,
    pub is_cut: bool,
}

pub(super) struct WalkHtml {
    pub walk: Walk,
    pub differs: bool,
    /// The steps before `rows`: their number, and the steps as plain text.
    pub earlier: (usize, String),
    pub rows: Vec<RowJson>,
}

pub(super) struct CallHtml {
    pub title: String,
    pub result: String,
    pub has_failed: bool,
    pub line: LineNumber,
    pub request: String,
    pub response: String,
}

/// How a vertex's status is shown. It has a sign and a word, so that colour is not the only cue.
pub(super) struct Mark {
    pub class: &'static str,
    pub sign: &'static str,
    pub word: &'static str,
}

pub(super) fn mark(standing: &Option<NodeStatus>) -> Mark {
    let (class, sign, word) = match standing {
        Some(NodeStatus::Failed) => ("cause", "✗", "failed"),
        Some(NodeStatus::Cause) => ("cause", "●", "cause"),
        Some(NodeStatus::Changed) => ("change", "≠", "changed"),
        Some(NodeStatus::Consequence) => ("consequence", "↳", "affected"),
        Some(NodeStatus::NotReached) => ("unreached", "○", "not reached"),
        None => ("same", "", "others"),
    };
    Mark { class, sign, word }
}

impl<'a> View<'a> {
    /// `side` is the bad run, or the only one.
    pub(super) fn new(exploration: &'a model::Exploration, side: &RunJson, is_pair: bool) -> Self {
        let (links, mut budget) = (Links::new(exploration), Budget(BYTES_OF_FINDINGS));
        let view = |command: &model::CommandView| {
            let summary = side.commands.iter().find(|it| it.number == command.number);
            let nodes = command
                .nodes
                .iter()
                .enumerate()
                .map(|(index, it)| node(it, index, command.pair, &links));
            let id = |vertex: &model::VertexView| {
                links.id(command.pair, &vertex.address).unwrap_or_default()
            };
            CommandHtml {
                title: format!(
                    "{} (@{})",
                    summary.map(|it| it.title()).unwrap_or_default(),
                    command.number
                ),
                graph: layout::draw(nodes.collect(), &command.edges),
                charts: charts(command, &links, is_pair),
                vertices: command
                    .vertices
                    .iter()
                    .map(|it| vertex(it, id(it), is_pair, &mut budget))
                    .collect(),
                unlisted: command.unlisted,
            }
        };
        View {
            commands: exploration.commands.iter().map(view).collect(),
            left_out: exploration.left_out,
            links,
        }
    }

    /// The id of the panel of a finding's vertex, if it has one.
    pub(super) fn panel(&self, finding: &FindingJson) -> Option<String> {
        self.links.id(finding.pair, finding.vertex.as_ref()?)
    }

    pub(super) fn has_vertices(&self) -> bool {
        !self.links.0.is_empty()
    }

    /// How many vertices the page's search cannot fully see, because their panel is missing or cut.
    pub(super) fn unsearched(&self) -> usize {
        self.commands
            .iter()
            .map(|it| it.unlisted + it.vertices.iter().filter(|vertex| vertex.is_cut).count())
            .sum()
    }
}

impl CommandHtml {
    pub(super) fn legend(&self) -> Vec<Mark> {
        let standings: BTreeSet<_> = self
            .graph
            .boxes
            .iter()
            .filter_map(|placed| placed.node.standing)
            .collect();
        standings
            .into_iter()
            .map(|standing| mark(&Some(standing)))
            .collect()
    }
}

impl<'a> Links<'a> {
    fn new(exploration: &'a model::Exploration) -> Self {
        let safe = |byte: u8| match byte {
            b'.' | b'_' | b'-' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => {
                char::from(byte).to_string()
            }
            _ => format!("~{byte:02x}"),
        };
        let mut links = HashMap::default();
        for (index, command) in exploration.commands.iter().enumerate() {
            let number = if index == 0 {
                String::new()
            } else {
                command.number.to_string()
            };
            for vertex in &command.vertices {
                let id = format!(
                    "v{number}-{}",
                    vertex
                        .address
                        .identity()
                        .bytes()
                        .map(safe)
                        .collect::<String>()
                );
                links.insert((command.pair, &vertex.address), (id, vertex.standing));
            }
        }
        Links(links)
    }

    fn id(&self, pair: usize, vertex: &Address) -> Option<String> {
        self.0.get(&(pair, vertex)).map(|(id, _)| id.clone())
    }
}

fn node(node: &model::GraphNode, index: usize, pair: usize, links: &Links<'_>) -> NodeBox {
    let (size, word) = (node.members.len(), mark(&node.standing).word);
    let name = match &node.cluster {
        _ if size == 1 => node.members.iter().map(Address::to_string).collect(),
        Cluster::Named(address, _) => address.to_string(),
        Cluster::Type(name, _) => format!("{name}.*"),
        Cluster::OtherModules => "other modules".to_owned(),
        Cluster::All(_) => word.to_owned(),
    };
    let tally = match node.standing {
        _ if size == 1 => String::new(),
        None => format!("{size} instances"),
        Some(NodeStatus::Cause) => format!("the cause is in {} of {size}", node.marked),
        Some(_) => format!("{} of {size} {word}", node.marked),
    };
    let linked = |member: &Address| {
        links
            .0
            .get(&(pair, member))
            .map(|(id, standing)| (member.clone(), id.clone(), *standing))
    };
    let members: Vec<_> = node.members.iter().filter_map(linked).collect();
    let only = members
        .first()
        .filter(|_| size == 1)
        .map(|(_, id, _)| id.clone());
    NodeBox {
        name,
        is_block: size == 1
            || matches!(&node.cluster, Cluster::Named(address, _) if address.kind() != VertexKind::Module),
        standing: node.standing,
        tally,
        has_own_panel: only.is_none(),
        id: only.unwrap_or_else(|| format!("group-{pair}-{index}")),
        unlisted: size - members.len(),
        members,
    }
}

/// Labels each run's list and drops the empty ones. For a single log both sides are the same, so
/// only one is kept.
fn by_side<T>(lists: Pair<Vec<T>>, is_pair: bool) -> Vec<(&'static str, Vec<T>)> {
    let sides = if is_pair {
        vec![("good run", lists.good), ("bad run", lists.bad)]
    } else {
        vec![("", lists.bad)]
    };
    sides
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .collect()
}

/// The timeline of each run. Both share one scale, so that a slower run looks longer.
fn charts(command: &model::CommandView, links: &Links<'_>, is_pair: bool) -> Vec<Chart> {
    let lane = |it: &Bar| {
        let (span, mark) = (&it.span, mark(&it.standing));
        let walk = span.vertex().map(|_| span.walk.to_string());
        let path = (it.is_on_critical_path && walk.is_some()).then(|| "critical path".to_owned());
        Lane {
            label: format!(
                "{} {}",
                mark.sign,
                sentences::time::activity(&span.activity, span.walk)
            )
            .trim_start()
            .to_owned(),
            anchor: span
                .vertex()
                .and_then(|vertex| links.id(command.pair, vertex)),
            class: if span.vertex().is_some() {
                mark.class
            } else {
                "phase"
            },
            start: span.start,
            length: span.length,
            note: walk.into_iter().chain(path).collect::<Vec<_>>().join(", "),
            is_background: false,
        }
    };
    let scale = command
        .timelines
        .good
        .iter()
        .chain(&command.timelines.bad)
        .map(|it| it.span.end())
        .max()
        .unwrap_or(0);
    let lanes = command
        .timelines
        .as_ref()
        .map(|stretches| stretches.iter().filter(|_| scale > 0).map(lane).collect());
    by_side(lanes, is_pair)
        .into_iter()
        .map(|(title, lanes)| Chart {
            title: title.to_owned(),
            lanes,
            scale,
        })
        .collect()
}

fn vertex(
    vertex: &model::VertexView,
    id: String,
    is_pair: bool,
    budget: &mut Budget,
) -> VertexHtml {
    let worded = vertex
        .findings
        .iter()
        .map(|finding| FindingJson::new(finding, None));
    let text =
        |it: &FindingJson| findings::capped(&it.summary) + &findings::detail(it) + &it.why.line();
    let mut findings: Vec<_> = worded
        .take_while(|finding| budget.affords(weight(&text(finding))))
        .collect();
    VertexHtml {
        id,
        address: vertex.address.clone(),
        standing: vertex.standing,
        is_cut: vertex.is_cut || findings.len() < vertex.findings.len(),
        folded_findings: findings.split_off(findings.len().min(MAX_OPEN_FINDINGS)),
        findings,
        walks: vertex.walks.iter().map(walk).collect(),
        calls: by_side(
            vertex
                .calls
                .as_ref()
                .map(|calls| calls.iter().map(call).collect()),
            is_pair,
        ),
    }
}

fn walk(walk: &model::WalkView) -> WalkHtml {
    let line = |row: RowJson| {
        format!(
            "{} {:>6}  {}\n",
            row.sign(),
            row.bad_line.or(row.good_line).unwrap_or(0),
            row.text
        )
    };
    WalkHtml {
        walk: walk.walk,
        differs: walk
            .earlier
            .iter()
            .chain(&walk.rows)
            .any(model::Row::differs),
        earlier: (
            walk.earlier.len(),
            walk.earlier.iter().map(RowJson::new).map(line).collect(),
        ),
        rows: walk.rows.iter().map(RowJson::new).collect(),
    }
}

fn call(call: &model::CallView) -> CallHtml {
    let listed = |fields: &SomeFields| {
        let more = (fields.left_out > 0).then(|| format!("and {} more", fields.left_out));
        fields
            .shown
            .iter()
            .map(|(path, value)| format!("{path} = {value}"))
            .chain(more)
            .collect::<Vec<_>>()
            .join("\n")
    };
    let exchange = &call.exchange;
    CallHtml {
        title: shorten(&exchange.title, MAX_TITLE_LEN).into_owned(),
        result: sentences::answer(&exchange.answer),
        has_failed: exchange.answer.is_failure(),
        line: exchange.line,
        request: listed(&call.request),
        response: listed(&call.response),
    }
}
