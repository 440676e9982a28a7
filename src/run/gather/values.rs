//! Attributes, outputs and data source results, without what was generated in them.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Gatherer;
use super::graph::Influence;
use crate::address::{self, Kind};
use crate::model::{Action, LineNumber, Walk};
use crate::normalize::{Strength, anonymous};
use crate::redact::SECRET;
use crate::run::trace::{Vertex, VertexId};
use crate::run::{Aspect, Value};
use crate::terraform::{After, Attribute, PlanSource, ValueSource};
use crate::text::is_number;
use crate::text::token::{is_opaque, tokens};

/// Follows an attribute's path in the name of the fact that holds its value before the change.
pub(crate) const BEFORE: &str = " (before)";

impl Gatherer<'_> {
    pub(super) fn values(&mut self, id: VertexId, address: &str, vertex: &Vertex) {
        let influence = self.graph.influence(self.trace.block_of(id));
        let listed = |source| vertex.attributes.get(&source).map(Vec::as_slice);
        match address::kind(address) {
            Kind::Output => {
                // A destroy only repeats the old values, and nothing in its log says which of them were generated.
                let is_destroy = self.trace.name == "destroy" || self.trace.last_walk() == Walk::Destroy;
                let planned = listed(ValueSource::Plan).filter(|_| !is_destroy).unwrap_or_default();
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
                After::Sensitive => Value::Secret(SECRET.to_owned(), None),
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
            if let Some(before) =
                attribute.before.as_deref().filter(|_| value.is_definite() && aspect != Aspect::PlannedOutput)
            {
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

    pub(super) fn influenced(&self, text: &str, name: &str, influence: Influence) -> Value {
        match self.value(text, name, if influence.is_derived { Strength::Derived } else { Strength::Configured }) {
            Value::Secret(..) if influence.has_secret => Value::Secret(SECRET.to_owned(), None),
            _ if (influence.is_hidden || influence.is_derived && self.trace.is_tail()) && !is_plain(text) => {
                Value::Unknown
            }
            value => value,
        }
    }

    pub(super) fn value(&self, text: &str, name: &str, strength: Strength) -> Value {
        // CI systems and people scrub values, and what is left cannot be compared.
        if text.contains("***") || text.contains("REDACTED") {
            return Value::Unknown;
        }
        let normalizer = self.normalizer;
        let quoted = normalizer.redactor.field(name, text);
        if !quoted.contains(SECRET) {
            let masked = normalizer.mask(&quoted, strength);
            // In a tail, an id may have been announced before the log begins.
            let is_doubtful = self.trace.is_tail() && tokens(&masked).any(is_opaque);
            return if is_doubtful { Value::Unknown } else { Value::Known(masked) };
        }
        let mut digest = DefaultHasher::new();
        anonymous(&normalizer.mask(text, strength)).hash(&mut digest);
        Value::Secret(normalizer.mask(&quoted, strength), Some(digest.finish()))
    }
}

/// Whether `path` is `parent` or lies inside it.
pub(crate) fn is_within(path: &str, parent: &str) -> bool {
    let parent = parent.trim_end_matches("[]");
    parent.is_empty()
        || path.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[', ' ']))
}

/// Too small to be a generated value or a secret.
pub(super) fn is_plain(text: &str) -> bool {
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
    if text.contains(SECRET) { Value::Secret(text, Some(digest.finish())) } else { Value::Known(text) }
}
