//! An exploration in words, as the template shows it.

use crate::model::{self, Address, Cluster, LineNumber, Millis, Pair, Role, SomeFields, Span, Walk};
use crate::render::amounts::count;
use crate::render::report::{Finding, Row};
use crate::render::sentences;
use crate::text::shorten;

const LONGEST_TITLE: usize = 400;

pub(super) struct View<'a> {
    pub nodes: Vec<Node>,
    pub timelines: Pair<Vec<Bar>>,
    pub vertices: Vec<VertexView<'a>>,
    pub unlisted: usize,
}

pub(super) struct Node {
    pub name: String,
    /// Its last part names one thing, and the rest says where that is.
    pub is_block: bool,
    pub instances: usize,
    pub role: Option<Role>,
    pub vertex: Address,
}

pub(super) struct Bar {
    pub name: String,
    pub vertex: Option<Address>,
    pub role: Option<Role>,
    pub start: Millis,
    pub length: Millis,
}

pub(super) struct VertexView<'a> {
    pub address: Address,
    pub role: Option<Role>,
    pub findings: Vec<&'a Finding>,
    pub walks: Vec<(Walk, Vec<Row>)>,
    pub calls: Pair<Vec<CallView>>,
    pub is_cut: bool,
}

pub(super) struct CallView {
    pub title: String,
    pub result: String,
    pub has_failed: bool,
    pub line: LineNumber,
    pub request: String,
    pub response: String,
}

impl<'a> View<'a> {
    pub(super) fn new(exploration: &model::Exploration, findings: &'a [Finding]) -> Self {
        let vertex = |vertex: &model::VertexView| VertexView {
            address: vertex.address.clone(),
            role: vertex.role,
            findings: vertex.findings.iter().filter_map(|index| findings.get(*index)).collect(),
            walks: vertex.walks.iter().map(|(walk, rows)| (*walk, rows.iter().map(Row::new).collect())).collect(),
            calls: vertex.calls.as_ref().map(|calls| calls.iter().map(call).collect()),
            is_cut: vertex.is_cut,
        };
        View {
            nodes: exploration.nodes.iter().map(node).collect(),
            timelines: exploration.timelines.as_ref().map(|spans| spans.iter().map(bar).collect()),
            vertices: exploration.vertices.iter().map(vertex).collect(),
            unlisted: exploration.unlisted,
        }
    }
}

impl Node {
    pub(super) fn size(&self) -> String {
        if self.instances > 1 { count(self.instances, "instance") } else { String::new() }
    }
}

fn node(node: &model::Node) -> Node {
    let with_role = |role: &Option<Role>| role.map(|role| format!(" ({role})")).unwrap_or_default();
    let name = match &node.cluster {
        Cluster::Named(address, role) => format!("{address}{}", with_role(role)),
        Cluster::Type(name, role) => format!("{name}.*{}", with_role(role)),
        Cluster::OtherModules => "other modules".to_owned(),
        Cluster::All(Some(role)) => format!("{role}s"),
        Cluster::All(None) => "unchanged".to_owned(),
    };
    let is_block = matches!(&node.cluster, Cluster::Named(address, _) if address.kind() != model::VertexKind::Module);
    Node { name, is_block, instances: node.instances, role: node.role, vertex: node.vertex.clone() }
}

fn bar((span, role): &(Span, Option<Role>)) -> Bar {
    let name = span.vertex().map_or_else(|| span.walk.to_string(), Address::to_string);
    Bar { name, vertex: span.vertex().cloned(), role: *role, start: span.start, length: span.length }
}

fn call(call: &model::CallView) -> CallView {
    let listed = |fields: &SomeFields| {
        let more = (fields.left_out > 0).then(|| format!("and {} more", fields.left_out));
        fields.shown.iter().map(|(path, value)| format!("{path} = {value}")).chain(more).collect::<Vec<_>>().join("\n")
    };
    let exchange = &call.exchange;
    CallView {
        title: shorten(&exchange.title, LONGEST_TITLE).into_owned(),
        result: sentences::answer(&exchange.answer),
        has_failed: exchange.answer.is_failure(),
        line: exchange.line,
        request: listed(&call.request),
        response: listed(&call.response),
    }
}
