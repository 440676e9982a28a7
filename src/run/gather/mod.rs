//! Turns a trace into facts.

mod calls;
mod graph;
mod values;

use std::collections::BTreeMap;

use self::graph::Graph;
pub(crate) use self::values::{BEFORE, is_within};
use super::trace::{Trace, Vertex, VertexId};
use super::{Aspect, Fact, Facts, Key, Value, problems};
use crate::address::{self, Kind};
use crate::model::{Action, LineNumber, Walk};
use crate::normalize::{Normalizer, Strength};
use crate::terraform::{Mark, Origin, PlanSource, ValueSource, knowledge};
use crate::text::on_one_line;

struct Gatherer<'a> {
    trace: &'a Trace,
    normalizer: &'a Normalizer,
    graph: Graph,
    /// The plan that this command applies, if the log holds it.
    plan: Option<&'a Facts>,
    items: Vec<(Key, Fact)>,
}

pub(super) fn facts(trace: &Trace, normalizer: &Normalizer, plan: Option<&Facts>) -> Facts {
    let mut gatherer = Gatherer { trace, normalizer, graph: Graph::new(trace), plan, items: Vec::new() };
    for (id, (address, vertex)) in trace.vertices.iter().enumerate() {
        gatherer.structure(id, address, vertex);
        if !vertex.is_parent {
            gatherer.actions(address, vertex);
            gatherer.values(id, address, vertex);
        }
    }
    gatherer.warnings();
    let calls = calls::gather(&gatherer);
    Facts { witnessed: BTreeMap::new(), items: gatherer.items.into_iter().rev().collect(), calls }
}

impl Gatherer<'_> {
    fn add(&mut self, vertex: &str, aspect: Aspect, name: &str, value: Value, walk: Walk, line: LineNumber) {
        let key = Key { vertex: vertex.to_owned(), aspect, name: name.to_owned() };
        self.items.push((key, Fact { value, walk, line: Some(line), about: None }));
    }

    fn apply_walk(&self) -> Walk {
        self.trace.span(Walk::Apply).map_or(Walk::Apply, |span| span.walk)
    }

    fn structure(&mut self, id: VertexId, address: &str, vertex: &Vertex) {
        let present = || Value::Known(String::new());
        let (kind, is_block) = (address::kind(address), !address.contains('['));
        let is_root_output = kind == Kind::Output && !address.starts_with("module.");
        let seen = vertex
            .visits
            .iter()
            .find(|visit| visit.walk.phase() == Walk::Plan)
            .or(vertex.visits.first())
            .map(|visit| visit.line);
        let line = vertex.planned.map(|(.., line)| line).or(seen);
        match line {
            Some(line) if (kind.has_provider() || is_root_output) && !vertex.is_parent => {
                self.add(address, Aspect::Exists, "", present(), Walk::Plan, line)
            }
            Some(line) if is_block && !kind.has_provider() && kind != Kind::Provider => {
                self.add(address, Aspect::Declared, "", present(), Walk::Validate, line)
            }
            _ => {}
        }
        if is_block && (kind.has_provider() || is_root_output || kind == Kind::Module) {
            let walk =
                self.trace.walks.iter().map(|span| span.walk).find(|walk| *walk > Walk::Input).unwrap_or(Walk::Plan);
            for (target, line) in self.graph.dependencies(id).to_vec() {
                let target = self.trace.address(target);
                let is_about_module = kind == Kind::Module || address::kind(target) == Kind::Module;
                self.add(
                    address,
                    if is_about_module { Aspect::Declared } else { Aspect::DependsOn },
                    target,
                    present(),
                    walk,
                    line,
                );
            }
        }
    }

    fn actions(&mut self, address: &str, vertex: &Vertex) {
        let kind = address::kind(address);
        match vertex.planned {
            None | Some((Action::Nothing, ..)) => {}
            // Releases disagree about what they record for a data source that is read or dropped during the plan.
            Some((action, source, _))
                if kind != Kind::Resource
                    && (action != Action::Read
                        || source == PlanSource::Recorded
                        || !self.is_read_late(vertex, source)) => {}
            Some((action, source, line)) if action.replaces() => {
                let hides_order = source == PlanSource::Shown
                    && (self.trace.has(Mark::MachineUi) || vertex.attributes.contains_key(&ValueSource::FlatPlan));
                let order = if action == Action::Replace { "delete first" } else { "create first" };
                self.add(address, Aspect::Planned, "", Value::Known(Action::Replace.to_string()), Walk::Plan, line);
                self.add(
                    address,
                    Aspect::Planned,
                    "order",
                    if hides_order { Value::Unknown } else { Value::Known(order.to_owned()) },
                    Walk::Plan,
                    line,
                );
            }
            Some((action, _, line)) => {
                self.add(address, Aspect::Planned, "", Value::Known(action.to_string()), Walk::Plan, line)
            }
        }

        let applied: Vec<_> = vertex.applied.iter().map(|(action, _)| *action).collect();
        let action = match applied[..] {
            [Some(Action::Delete), Some(Action::Create)] => Some(Action::Replace),
            [Some(Action::Create), Some(Action::Delete)] => Some(Action::ReplaceCreateFirst),
            [first, ..] => first,
            [] => None,
        };
        if let Some((_, line)) = vertex.applied.first().filter(|_| kind == Kind::Resource) {
            self.add(
                address,
                Aspect::Applied,
                "",
                action.map_or(Value::Unknown, |action| Value::Known(action.to_string())),
                self.apply_walk(),
                *line,
            );
        }

        for visit in vertex.visits.iter().filter(|visit| visit.walk.phase() == Walk::Plan) {
            for step in visit.steps.iter().filter(|step| step.level >= Some(crate::model::Level::Warn)) {
                for (name, change) in knowledge::drifted_attributes(self.trace.text(step.text)) {
                    let change = self.normalizer.mask(&self.normalizer.redactor.field(name, change), Strength::Line);
                    self.add(address, Aspect::Drift, name, Value::Known(change), Walk::Plan, step.line);
                }
            }
        }
    }

    /// 0.13 lists a read that it has already done.
    fn is_read_late(&self, vertex: &Vertex, source: PlanSource) -> bool {
        source == PlanSource::Shown
            || !self.trace.tally.has_old_header
            || vertex.visit(Walk::Apply).is_some_and(|visit| visit.busy_since.is_some())
    }

    /// Terraform shows one of several like warnings and counts the rest, so they are compared by their summary alone.
    fn warnings(&mut self) {
        let trace = self.trace;
        let warnings = trace
            .problems
            .iter()
            .filter(|it| it.problem.is_warning && !knowledge::is_about_installation(&it.problem.summary));
        let mut first_logged = foldhash::HashMap::default();
        for warning in warnings.clone().filter(|it| it.problem.origin == Origin::Provider) {
            first_logged.entry(warning.problem.summary.as_str()).or_insert(warning.walk);
        }
        let mut seen = foldhash::HashSet::default();
        for warning in warnings.filter(|it| seen.insert((it.problem.origin == Origin::Provider, &it.problem.summary))) {
            let (problem, vertex) = (&warning.problem, problems::placed(trace, warning.clone()).vertex);
            let is_of_type = |address: &&str| {
                address::resource_type(address).is_some_and(|name| Some(name) == problem.resource_type.as_deref())
            };
            let of_type = || trace.leaves().map(|(_, address, _)| address).filter(is_of_type).min();
            let about = vertex
                .map(|vertex| trace.address(vertex))
                .or_else(of_type)
                .map(|vertex| address::block(vertex).into_owned());
            // Warnings are printed at the end, whichever walk raised them.
            let walk = first_logged.get(problem.summary.as_str()).copied().unwrap_or(warning.walk.min(Walk::Plan));
            let key = Key {
                vertex: String::new(),
                aspect: if problem.origin == Origin::Provider { Aspect::LoggedWarning } else { Aspect::Warning },
                name: self.normalizer.normalize(&problem.summary, Strength::Line),
            };
            let value = Value::Known(self.normalizer.normalize(&on_one_line(&problem.detail), Strength::Line));
            self.items.push((key, Fact { value, walk, line: Some(warning.line), about }));
        }
    }
}
