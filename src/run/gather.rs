//! Turns a trace into facts.

mod calls;
mod graph;

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use self::graph::{Graph, Influence};
use super::trace::{Trace, Vertex, VertexId};
use super::{Aspect, Fact, Facts, Key, Value, problems};
use crate::address::{self, Kind};
use crate::normalize::token::{is_opaque, tokens};
use crate::normalize::{Normalizer, REDACTED, Strength, anonymous, is_secret_name};
use crate::terraform::{After, Attribute, Mark, Origin, PlanSource, ValueSource, knowledge};
use crate::text::{is_number, on_one_line};
use crate::vocabulary::{Action, LineNumber, Walk};

/// Follows an attribute's path in the name of the fact that holds its value before the change.
pub(crate) const BEFORE: &str = " (before)";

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
    // Where a key repeats, the last one stays.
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
            for step in visit.steps.iter().filter(|step| step.level >= Some(crate::vocabulary::Level::Warn)) {
                for (name, change) in knowledge::drifted_attributes(self.trace.text(step.text)) {
                    let change = if is_secret_name(name) {
                        REDACTED.to_owned()
                    } else {
                        self.normalizer.normalize(change, Strength::Line)
                    };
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

    fn values(&mut self, id: VertexId, address: &str, vertex: &Vertex) {
        let influence = self.graph.influence(self.trace.block_of(id));
        let listed = |source| vertex.attributes.get(&source).map(Vec::as_slice);
        match address::kind(address) {
            Kind::Output => {
                let planned = listed(ValueSource::Plan).unwrap_or_default();
                self.attributes(address, Aspect::PlannedOutput, planned, Walk::Plan, Influence::default());
                let start = self.items.len();
                let was_planned = !planned.is_empty()
                    || self.plan.is_some_and(|plan| plan.of(address, Aspect::PlannedOutput).next().is_some());
                // With no edges in the log, any output may be built from generated values.
                let influence = Influence { is_derived: influence.is_derived || !self.graph.has_edges, ..influence };
                self.attributes(
                    address,
                    Aspect::Output,
                    listed(ValueSource::FinalOutput).unwrap_or_default(),
                    self.apply_walk(),
                    influence,
                );
                if was_planned {
                    self.forget_unplanned(address, planned, start);
                }
            }
            kind => {
                if let Some((source, attributes)) = vertex.attributes.iter().next_back() {
                    let is_planned = *source != ValueSource::Applying;
                    let (walk, influence) = if is_planned {
                        (Walk::Plan, Influence { is_derived: influence.is_stale, ..Influence::default() })
                    } else {
                        (
                            self.apply_walk(),
                            Influence { is_derived: influence.is_derived || self.trace.is_tail(), ..influence },
                        )
                    };
                    self.attributes(address, Aspect::Attribute, attributes, walk, influence);
                }
                if let Some((result, line)) = vertex.new_id.as_ref().filter(|_| kind == Kind::Data) {
                    // Many data sources use a checksum of their arguments, the time or the account as their id.
                    let is_telling = !is_number(result) && !influence.is_derived;
                    let value = if is_telling { self.value(result, "", Strength::Configured) } else { Value::Unknown };
                    let is_deferred = self.trace.span(Walk::Plan).is_none()
                        || matches!(vertex.planned, Some((Action::Read, PlanSource::Shown, _)));
                    self.add(
                        address,
                        Aspect::Result,
                        "id",
                        value,
                        if is_deferred { self.apply_walk() } else { Walk::Plan },
                        *line,
                    );
                }
            }
        }
    }

    /// What was unknown at plan time is generated, whatever it turned out to be.
    fn forget_unplanned(&mut self, address: &str, planned: &[Attribute], start: usize) {
        let earlier = self.plan.into_iter().flat_map(|plan| plan.of(address, Aspect::PlannedOutput));
        let earlier = earlier.filter(|(_, fact)| fact.value == Value::Unknown).map(|(key, _)| key.name.as_str());
        let unknown: Vec<_> =
            planned.iter().filter(|it| it.after == After::Unknown).map(|it| it.path.as_str()).chain(earlier).collect();
        for (key, fact) in &mut self.items[start..] {
            if let Some(path) = unknown.iter().find(|path| is_within(&key.name, path)) {
                (key.name, fact.value) = ((*path).to_owned(), Value::Unknown);
            }
        }
    }

    fn attributes(
        &mut self,
        address: &str,
        aspect: Aspect,
        attributes: &[Attribute],
        walk: Walk,
        influence: Influence,
    ) {
        let mut lists: BTreeMap<&str, (LineNumber, Vec<Value>)> = BTreeMap::new();
        for attribute in attributes {
            let name = if attribute.path.is_empty() { address } else { &attribute.path };
            let value = match &attribute.after {
                After::Unchanged => continue,
                After::Unknown => Value::Unknown,
                After::Sensitive => Value::Secret(REDACTED.to_owned(), None),
                After::Removed if attribute.before.is_none() => continue,
                After::Removed if attribute.path.ends_with("[]") => Value::Known(format!(
                    "- {}",
                    self.value(attribute.before.as_deref().unwrap_or(""), name, Strength::Derived)
                )),
                After::Removed => Value::Known("null".to_owned()),
                // Some releases print an empty value, and others leave it out.
                After::Value(value) if value.is_empty() && attribute.before.is_none() && !attribute.path.is_empty() => {
                    continue;
                }
                After::Value(value) => self.influenced(value, name, influence),
            };
            if attribute.path.contains("[]") {
                lists.entry(&attribute.path).or_insert((attribute.line, Vec::new())).1.push(value);
                continue;
            }
            let path = self.normalizer.normalize(&attribute.path, Strength::Configured);
            if let Some(before) = attribute.before.as_deref().filter(|_| value.is_definite()) {
                self.add(
                    address,
                    aspect,
                    &format!("{path}{BEFORE}"),
                    self.value(before, name, Strength::Derived),
                    walk,
                    attribute.line,
                );
            }
            self.add(address, aspect, &path, value, walk, attribute.line);
        }
        for (path, (line, items)) in lists {
            self.add(
                address,
                aspect,
                &self.normalizer.normalize(path, Strength::Configured),
                joined(items),
                walk,
                line,
            );
        }
    }

    fn influenced(&self, text: &str, name: &str, influence: Influence) -> Value {
        match self.value(text, name, if influence.is_derived { Strength::Derived } else { Strength::Configured }) {
            Value::Secret(..) if influence.has_secret => Value::Secret(REDACTED.to_owned(), None),
            _ if (influence.is_hidden || influence.is_derived && self.trace.is_tail()) && !is_plain(text) => {
                Value::Unknown
            }
            value => value,
        }
    }

    fn value(&self, text: &str, name: &str, strength: Strength) -> Value {
        // CI systems and people scrub values, and what is left cannot be compared.
        if text.contains("***") || text.contains("REDACTED") {
            return Value::Unknown;
        }
        let normalizer = self.normalizer;
        let is_secret = !normalizer.custom.show_secrets && is_secret_name(name) && !is_plain(text) && !text.is_empty();
        let quoted = if is_secret { REDACTED.to_owned() } else { normalizer.quote(text) };
        if !quoted.contains(REDACTED) {
            let masked = normalizer.mask(&quoted, strength);
            // In a tail, an id may have been announced before the log begins.
            let is_doubtful = self.trace.is_tail() && tokens(&masked).any(is_opaque);
            return if is_doubtful { Value::Unknown } else { Value::Known(masked) };
        }
        let mut digest = DefaultHasher::new();
        anonymous(&normalizer.mask(text, strength)).hash(&mut digest);
        Value::Secret(normalizer.mask(&quoted, strength), Some(digest.finish()))
    }

    /// Terraform shows one of several like warnings and counts the rest, so they are compared by their summary alone.
    fn warnings(&mut self) {
        let trace = self.trace;
        let warnings = trace.problems.iter().filter(|it| it.problem.is_warning);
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

/// Whether `path` is `parent` or lies inside it.
pub(crate) fn is_within(path: &str, parent: &str) -> bool {
    let parent = parent.trim_end_matches("[]");
    parent.is_empty()
        || path.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[', ' ']))
}

/// Too small to be a generated value or a secret.
fn is_plain(text: &str) -> bool {
    matches!(text, "true" | "false") || is_number(text) && text.len() <= 5
}

/// A list as one value. A set of generated values is printed in their order, which differs from run to run.
fn joined(mut items: Vec<Value>) -> Value {
    if items.iter().any(|item| !item.is_definite()) {
        items.retain(Value::is_definite);
        if items.is_empty() {
            return Value::Unknown;
        }
    }
    if items.iter().any(|item| item.text().contains('‹')) {
        items.sort();
    }
    let text = items.iter().map(Value::text).collect::<Vec<_>>().join(", ");
    let mut digest = DefaultHasher::new();
    items.hash(&mut digest);
    if text.contains(REDACTED) { Value::Secret(text, Some(digest.finish())) } else { Value::Known(text) }
}
