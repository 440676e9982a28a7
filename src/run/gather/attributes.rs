//! A vertex's listed attributes as facts.

use indexmap::IndexMap;

use super::Gatherer;
use crate::mask::Strength;
use crate::model::{
    Aspect, Content, Doubt, Fact, LineNumber, Path, Piece, Raw, Subject, Value, Walk,
};
use crate::run::attributes::Listed;
use crate::run::influence::Influence;
use crate::run::trace::VertexId;
use crate::terraform::{After, ValueSource};

const MOST_KEPT: usize = 1024;

/// All that an attribute's fact depends on, besides the attribute.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Reading {
    aspect: Aspect,
    walk: Walk,
    influence: Influence,
    /// To 0.11 an apply has the planned values for what it never reached, and the final ones for the rest.
    is_mixed: bool,
}

impl Reading {
    fn doubt(self) -> Option<Doubt> {
        match (self.aspect, self.walk) {
            _ if !self.influence.is_derived => None,
            (Aspect::Attribute, Walk::Plan) => Some(Doubt::EarlierRun),
            (Aspect::Output, _) => Some(Doubt::Generated),
            _ => None,
        }
    }
}

/// A list's first line, its values, and its values with only the lighter masks.
type Elements = (LineNumber, Vec<Value>, Vec<Value>);

impl Gatherer<'_> {
    pub(super) fn attributes<'a>(
        &mut self,
        id: VertexId,
        aspect: Aspect,
        attributes: impl Iterator<Item = Listed<'a>>,
        walk: Walk,
        influence: Influence,
    ) {
        let (reading, mut elements) = (self.reading(id, aspect, walk, influence), Vec::new());
        for attribute in attributes.filter(|attribute| *attribute.after != After::Unchanged) {
            // `rules` counts each use of a rule, and a value with no path goes by its vertex's name.
            let key = attribute.index.filter(|_| {
                !self.normalizer.custom.tally.is_counting() && !attribute.path.is_root()
            });
            let stored = match key.and_then(|index| self.stored.get(&(index, reading))) {
                Some(stored) => *stored,
                None if attribute.path.is_shared() => {
                    elements.push(attribute);
                    continue;
                }
                None => {
                    let (path, fact) = self.single_fact(id, reading, attribute);
                    let stored = self.items.store(aspect, Subject::Path(path), fact);
                    if self.stored.len() == MOST_KEPT {
                        self.stored.clear();
                    }
                    self.stored
                        .extend(key.map(|index| ((index, reading), stored)));
                    stored
                }
            };
            self.items
                .place(Some(&self.addresses[id]), stored, Some(attribute.line));
        }
        self.add_all(id, aspect, self.list_facts(id, reading, elements));
    }

    /// The same facts, for a caller that has to look at them first.
    pub(super) fn attribute_facts<'a>(
        &self,
        id: VertexId,
        aspect: Aspect,
        attributes: impl Iterator<Item = Listed<'a>>,
        walk: Walk,
        influence: Influence,
    ) -> Vec<(Path, Fact)> {
        let (reading, mut elements, mut facts) = (
            self.reading(id, aspect, walk, influence),
            Vec::new(),
            Vec::new(),
        );
        for attribute in attributes.filter(|attribute| *attribute.after != After::Unchanged) {
            match attribute.path.is_shared() {
                true => elements.push(attribute),
                false => facts.push(self.single_fact(id, reading, attribute)),
            }
        }
        facts.extend(self.list_facts(id, reading, elements));
        facts
    }

    pub(super) fn add_all(&mut self, id: VertexId, aspect: Aspect, facts: Vec<(Path, Fact)>) {
        facts
            .into_iter()
            .for_each(|(path, fact)| self.add(id, aspect, Subject::Path(path), fact));
    }

    fn reading(&self, id: VertexId, aspect: Aspect, walk: Walk, influence: Influence) -> Reading {
        let is_flat = self.trace.vertices[id]
            .listing
            .sources()
            .any(ValueSource::is_flat);
        Reading {
            aspect,
            walk,
            influence,
            is_mixed: is_flat && self.trace.span(Walk::Apply).is_some(),
        }
    }

    fn single_fact(&self, id: VertexId, reading: Reading, attribute: Listed<'_>) -> (Path, Fact) {
        let name = attribute.name(self.trace.address(id));
        let (value, configured) = self.new_value(name, reading, attribute);
        // An output's old value is not what the run did, but that it had one is.
        let before = match reading.aspect {
            _ if value == Value::Unknown => None,
            Aspect::PlannedOutput => attribute
                .before
                .filter(|_| value.is_empty())
                .map(|_| Value::Uncertain),
            _ => self.old_value(name, attribute),
        };
        let configured = reading
            .doubt()
            .zip(configured.filter(|configured| *configured != value));
        let unmasked = configured.or_else(|| self.before_surroundings(attribute, name, &value));
        let fact = Fact::new(Content::Value(value), reading.walk, Some(attribute.line));
        (
            self.masked_path(attribute.path.as_str()),
            fact.with_before(before).with_unmasked(unmasked),
        )
    }

    fn list_facts(
        &self,
        id: VertexId,
        reading: Reading,
        elements: Vec<Listed<'_>>,
    ) -> Vec<(Path, Fact)> {
        let mut lists: IndexMap<&Path<Raw>, Elements, foldhash::fast::FixedState> =
            IndexMap::default();
        for element in elements {
            let (value, configured) =
                self.new_value(element.name(self.trace.address(id)), reading, element);
            let (_, items, as_configured) = lists.entry(element.path).or_insert((
                element.line,
                Vec::with_capacity(1),
                Vec::new(),
            ));
            as_configured.extend(
                reading
                    .doubt()
                    .map(|_| configured.unwrap_or_else(|| value.clone())),
            );
            items.push(value);
        }
        let fact = |(path, (line, items, configured)): (&Path<Raw>, Elements)| {
            let configured = reading
                .doubt()
                .filter(|_| configured != items)
                .map(|doubt| (doubt, list(configured)));
            let fact = Fact::new(Content::Value(list(items)), reading.walk, Some(line));
            (
                self.masked_path(path.as_str()).list(),
                fact.with_unmasked(configured),
            )
        };
        lists.into_iter().map(fact).collect()
    }

    fn old_value(&self, name: &str, attribute: Listed<'_>) -> Option<Value> {
        Some(self.masked(attribute.before?, name, Strength::Derived))
    }

    /// With it, where its masks are in doubt, the value with only the lighter ones.
    fn new_value(
        &self,
        name: &str,
        reading: Reading,
        attribute: Listed<'_>,
    ) -> (Value, Option<Value>) {
        match attribute.after {
            After::Removed if attribute.path.is_shared() => (
                Value::Removed(Box::new(
                    self.old_value(name, attribute).unwrap_or(Value::Null),
                )),
                None,
            ),
            After::Removed | After::Unchanged => (Value::Null, None),
            After::Set(Value::Unknown) if reading.is_mixed => (Value::Uncertain, None),
            After::Set(printed) => {
                let value = self.influenced(printed, name, reading.influence);
                let is_doubtful = reading.doubt().is_some() && value.is_generated();
                (
                    value,
                    is_doubtful.then(|| self.masked(printed, name, Strength::Configured)),
                )
            }
        }
    }

    fn before_surroundings(
        &self,
        attribute: Listed<'_>,
        name: &str,
        value: &Value,
    ) -> Option<(Doubt, Value)> {
        let text = value.text().filter(|text| {
            text.digest.is_none()
                && text.has(|piece| matches!(piece, Piece::Masked(_) | Piece::Folder))
        });
        let raw = attribute.new_text().filter(|_| text.is_some())?;
        Some((
            Doubt::Surroundings,
            value.map(&|_| self.normalizer.redactor.field(name, raw).into()),
        ))
    }
}

/// A set is printed in the order of its values, so neighbours that differ first in a generated part come in any order.
fn list(mut items: Vec<Value>) -> Value {
    fn before_mask(item: &Value) -> Option<(bool, &str)> {
        let (is_removed, item) = if let Value::Removed(item) = item {
            (true, &**item)
        } else {
            (false, item)
        };
        let mut pieces = item.text()?.pieces();
        match pieces.next()? {
            Piece::Literal(start) => pieces.next().map(|_| (is_removed, start)),
            _ => Some((is_removed, "")),
        }
    }
    items
        .chunk_by_mut(|left, right| {
            before_mask(left).is_some() && before_mask(left) == before_mask(right)
        })
        .for_each(<[_]>::sort);
    Value::List(items)
}
