//! Turns the attributes listed for a vertex into facts.
//!
//! A vertex is an object in Terraform's graph, and a fact is something about it that can be
//! compared between logs. Each value is masked, which replaces noise such as generated ids. The
//! vertex's `Provenance` says which generated values can reach it, and so how much is masked. A
//! secret is redacted, and compared by a digest. The elements of a list share one path, and become
//! a single fact.
//!
//! `After` says what a change does to an attribute. `Unchanged` is printed only for the reader, and
//! gives no fact. `Kept` is an unchanged part of an edited list. It gives a context fact, which is
//! compared only if both logs have it.

use foldhash::HashMap;
use foldhash::fast::FixedState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::Gatherer;
use super::masked_keys::AtMaskedKey;
use crate::model::{
    Content, Fact, FactKind, MaskReason, Path, Piece, ReasonKind, Subject, Text, Unmasked, Value,
    Walk,
};
use crate::parse::mask::MaskLevel;
use crate::parse::run::attributes::Listed;
use crate::parse::run::command_log::{LoggedReason, VertexId};
use crate::parse::run::provenance::Provenance;
use crate::parse::run::value_pool::PrintedRef;
use crate::parse::terraform::{After, ValueSource};

/// Everything besides the attribute itself that decides its fact. It is part of the cache key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct AttributeReading {
    fact_kind: FactKind,
    walk: Walk,
    provenance: Provenance,
    /// An apply by Terraform 0.11 or earlier. Its log has final values for the resources that it
    /// reached and planned values for the rest. Another run may show the final value where this one
    /// has an unknown, so an unknown becomes `Uncertain`, which never counts as a difference.
    has_planned_and_final_values: bool,
}

impl AttributeReading {
    /// The reason to report if masking makes two different values equal. `None` where that is not
    /// tracked.
    fn mask_reason(self) -> Option<MaskReason> {
        // Only values that depend on a managed resource get the stronger masks.
        if !self.provenance.is_derived {
            return None;
        }
        match (self.fact_kind, self.walk) {
            (FactKind::Attribute, Walk::Plan) => Some(MaskReason::EarlierRun),
            (FactKind::Output, _) => Some(MaskReason::Generated),
            _ => None,
        }
    }
}

/// A fact, with its kind and its attribute path.
struct PathFact {
    fact_kind: FactKind,
    path: Path,
    fact: Fact,
}

impl PathFact {
    fn at_masked_key(self, attribute: Listed<'_>) -> AtMaskedKey<(FactKind, Fact)> {
        AtMaskedKey {
            raw_path: attribute.path.as_str().into(),
            path: self.path,
            content: (self.fact_kind, self.fact),
        }
    }
}

impl Gatherer<'_> {
    /// Adds a fact for each attribute that is not `Unchanged`, and one for each list.
    pub(super) fn attributes<'a>(
        &mut self,
        id: VertexId,
        fact_kind: FactKind,
        attributes: impl Iterator<Item = Listed<'a>>,
        walk: Walk,
        provenance: Provenance,
    ) {
        let reading = self.reading(id, fact_kind, walk, provenance);
        let mut elements = Vec::new();
        let mut at_masked_keys = Vec::new();
        for attribute in attributes.filter(|attribute| attribute.after != After::Unchanged) {
            // The elements of a list are never stored one by one, so they are not found here.
            let cache_key = self.cache_key(id, attribute);
            let stored = match cache_key.and_then(|index| self.stored.get(index, reading)) {
                Some(stored) => stored,
                // The elements of a list share one path. They become one fact after the loop.
                None if attribute.path.is_shared() => {
                    elements.push(attribute);
                    continue;
                }
                None => {
                    let masked = self.single_fact(id, reading, attribute);
                    if masked.path.has_mask() {
                        at_masked_keys.push(masked.at_masked_key(attribute));
                        continue;
                    }
                    let subject = Subject::Path(masked.path);
                    let stored = self.table.store(masked.fact_kind, subject, masked.fact);
                    if let Some(index) = cache_key {
                        self.stored.insert(index, reading, stored);
                    }
                    stored
                }
            };
            self.table
                .place(Some(&self.addresses[id]), stored, Some(attribute.line));
        }
        for list in by_path(elements) {
            let masked = self.list_fact(id, reading, &list);
            if masked.path.has_mask() {
                at_masked_keys.push(masked.at_masked_key(list[0]));
            } else {
                self.add(
                    id,
                    masked.fact_kind,
                    Subject::Path(masked.path),
                    masked.fact,
                );
            }
        }
        if !at_masked_keys.is_empty() {
            self.add_at_masked_keys(id, at_masked_keys, provenance);
        }
    }

    /// The key under which what is made from an attribute can be reused for other vertices. There
    /// is none if the result depends on the vertex, as when a value with no path is named by its
    /// address.
    fn cache_key(&self, id: VertexId, attribute: Listed<'_>) -> Option<u32> {
        let is_reusable = self.normalizer.may_cache()
            && !matches!(attribute.path.as_str(), "" | "[]")
            && !self.is_forced_unknown(id, attribute);
        if is_reusable { attribute.index } else { None }
    }

    fn reading(
        &self,
        id: VertexId,
        fact_kind: FactKind,
        walk: Walk,
        provenance: Provenance,
    ) -> AttributeReading {
        let is_flat = self.log.vertices[id]
            .attribute_list
            .sources()
            .any(ValueSource::is_flat);
        AttributeReading {
            fact_kind,
            walk,
            provenance,
            has_planned_and_final_values: is_flat && self.log.span(Walk::Apply).is_some(),
        }
    }

    /// Whether the attribute becomes unknown and forces a replacement, as in
    /// `~ ami = "ami-1" -> (known after apply) # forces replacement`.
    fn is_forced_unknown(&self, id: VertexId, attribute: Listed<'_>) -> bool {
        let reason = || LoggedReason {
            vertex: Some(id),
            kind: ReasonKind::ForcesReplacement,
            subject: attribute.path.as_str().to_owned(),
        };
        attribute.before.is_some()
            && attribute.becomes_unknown()
            && self.log.vertices[id]
                .planned_action()
                .is_some_and(|action| action.replaces())
            && self.log.reasons.contains(&reason())
    }

    fn single_fact(
        &self,
        id: VertexId,
        reading: AttributeReading,
        attribute: Listed<'_>,
    ) -> PathFact {
        let name = attribute.name(self.log.address(id));
        let path = self.masked_path(attribute.path.as_str());
        let (value, configured) = self.new_value(name, reading, attribute);
        // If masking may have removed a real difference, keep a less masked value and the reason.
        let unmasked = match (reading.mask_reason(), configured) {
            (Some(mask_reason), Some(configured)) if configured != value => {
                Some(Unmasked::new(mask_reason, configured))
            }
            _ => self.without_environment_masks(attribute, name, &value),
        };
        let (fact_kind, before) = match reading.fact_kind {
            fact_kind if attribute.after == After::Kept => (fact_kind.context(), None),
            // The old value of an attribute that becomes `(known after apply)` is noise. Keep it
            // only if the attribute forces a replacement, because `tflogdiff gate` needs the old
            // value then.
            fact_kind if value == Value::Unknown && !self.is_forced_unknown(id, attribute) => {
                (fact_kind, None)
            }
            // An output's old value says nothing about this run. When the new value is empty,
            // record only that an old value existed.
            FactKind::PlannedOutput if attribute.before.is_some() && value.is_empty() => {
                (FactKind::PlannedOutput, Some(Value::Uncertain))
            }
            FactKind::PlannedOutput => (FactKind::PlannedOutput, None),
            fact_kind => (
                fact_kind,
                attribute.before.map(|old| self.old_value(name, old)),
            ),
        };
        let fact = Fact::new(Content::Value(value), reading.walk, Some(attribute.line));
        PathFact {
            fact_kind,
            path,
            fact: fact.with_before(before).with_unmasked(unmasked),
        }
    }

    /// One fact for a whole list. `elements` must not be empty, and must all have the same path.
    fn list_fact(
        &self,
        id: VertexId,
        reading: AttributeReading,
        elements: &[Listed<'_>],
    ) -> PathFact {
        let name = elements[0].name(self.log.address(id));
        let mut new = Vec::with_capacity(elements.len());
        let mut as_configured = Vec::new();
        for element in elements
            .iter()
            .filter(|element| element.after != After::Removed)
        {
            let (value, configured) = self.element_value(id, reading, *element);
            if reading.mask_reason().is_some() {
                as_configured.push(configured.unwrap_or_else(|| value.clone()));
            }
            new.push(value);
        }
        // A list in which no element changes is only context for a change elsewhere.
        let is_context = elements.iter().all(|element| element.after == After::Kept);
        let fact_kind = if is_context {
            reading.fact_kind.context()
        } else {
            reading.fact_kind
        };
        let has_old = !is_context && elements.iter().any(is_old_element);
        let before = |new: &[Value]| has_old.then(|| list(self.old_elements(name, elements, new)));
        let old = before(&new);
        let unmasked = match reading.mask_reason() {
            Some(reason) if as_configured != new => Some(Unmasked {
                reason,
                before: before(&as_configured),
                value: list(as_configured),
            }),
            _ => None,
        };
        let fact = Fact::new(
            Content::Value(list(new)),
            reading.walk,
            Some(elements[0].line),
        )
        .with_before(old)
        .with_unmasked(unmasked);
        PathFact {
            fact_kind,
            path: self
                .masked_path(elements[0].path.as_str())
                .without_list_suffix(),
            fact,
        }
    }

    /// [`Self::new_value`] for an element of a list, which many instances often have.
    fn element_value(
        &self,
        id: VertexId,
        reading: AttributeReading,
        element: Listed<'_>,
    ) -> (Value, Option<Value>) {
        let make = || self.new_value(element.name(self.log.address(id)), reading, element);
        let Some(index) = self.cache_key(id, element) else {
            return make();
        };
        let mut cache = self.elements.borrow_mut();
        cache.get(index, reading).unwrap_or_else(|| {
            let made = make();
            cache.insert(index, reading, made.clone());
            made
        })
    }

    /// The list's elements before the change. An element that stays or moves reuses its new masked
    /// value, so that different masking does not make it look changed.
    fn old_elements(&self, name: &str, elements: &[Listed<'_>], new: &[Value]) -> Vec<Value> {
        // A removed element has moved only if it is added again. An equal element that is kept does
        // not count, because a plan's text may hide that one.
        let is_kept = |element: &Listed<'_>| element.after == After::Kept;
        let masked: HashMap<(bool, PrintedRef<'_>), &Value> = elements
            .iter()
            .filter_map(|it| Some((is_kept(it), printed_after(*it)?)))
            .zip(new)
            .collect();
        let old = elements.iter().filter(|element| is_old_element(element));
        old.filter_map(|element| Some((is_kept(element), element.before?)))
            .map(|key| match masked.get(&key) {
                Some(value) => (*value).clone(),
                None => self.old_value(name, key.1),
            })
            .collect()
    }

    fn old_value(&self, name: &str, old: PrintedRef<'_>) -> Value {
        let old = &*old.printed();
        let value = self.masked(old, name, MaskLevel::Derived);
        // Drop the digest, because a separately created state holds different generated secrets.
        if value.is_sensitive() {
            return Value::Sensitive(None);
        }
        // An old value is masked more strongly than a new one. If the stronger masking changes the
        // value, drop the value's digest. Otherwise a secret that only moved within a list would
        // seem to have changed.
        let parts = value.elements_or_itself();
        let has_digest = parts
            .iter()
            .filter_map(Value::text)
            .any(|text| text.digest.is_some());
        if has_digest && value != self.masked(old, name, MaskLevel::Configured) {
            return value.without_digest();
        }
        value
    }

    /// The masked value after the change. If the masks may have removed a real difference, also
    /// returns the value masked only at `MaskLevel::Configured`, the lightest level.
    fn new_value(
        &self,
        name: &str,
        reading: AttributeReading,
        attribute: Listed<'_>,
    ) -> (Value, Option<Value>) {
        match printed_after(attribute) {
            None => (Value::Null, None),
            Some(PrintedRef::Other(Value::Unknown)) if reading.has_planned_and_final_values => {
                (Value::Uncertain, None)
            }
            // An `id` that is kept comes from the state, so it is masked like an old value.
            Some(id) if attribute.after == After::Kept && attribute.path.split_last().1 == "id" => {
                (self.old_value(name, id), None)
            }
            Some(printed) => {
                let printed = &*printed.printed();
                let value = self.masked_by_provenance(printed, name, reading.provenance);
                // An id whose origin is known is masked alike at every level.
                let is_known_id = |text: &Text| {
                    matches!(text.pieces().exactly_one(), Ok(Piece::Generated(Some(_))))
                };
                let may_be_overmasked = reading.mask_reason().is_some()
                    && !value.text().is_some_and(is_known_id)
                    && (value.is_generated() || value.is_sensitive());
                let configured = || self.masked(printed, name, MaskLevel::Configured);
                (value, may_be_overmasked.then(configured))
            }
        }
    }

    /// The value as it was before masking, if masking replaced a folder or other noise in it.
    /// `None` for a value that holds a secret.
    fn without_environment_masks(
        &self,
        attribute: Listed<'_>,
        name: &str,
        value: &Value,
    ) -> Option<Unmasked> {
        let text = value.text()?;
        // A digest means that the text holds a secret. `may_have_mask` is only a quick first check.
        if text.digest.is_some()
            || !text.may_have_mask()
            || !text.has(|piece| matches!(piece, Piece::Masked(_) | Piece::Folder(_)))
        {
            return None;
        }
        let raw = attribute.new_text()?;
        Some(Unmasked::new(
            MaskReason::Environment,
            value.map(&|_| self.normalizer.redactor.field(name, raw).into()),
        ))
    }
}

/// Splits elements into their lists, none of which is empty.
fn by_path(elements: Vec<Listed<'_>>) -> Vec<Vec<Listed<'_>>> {
    // Most resources have one list, or none.
    if elements.iter().map(|it| it.path).all_equal_value().is_ok() {
        return vec![elements];
    }
    let mut lists: IndexMap<Path<&str>, Vec<Listed<'_>>, FixedState> = IndexMap::default();
    for element in elements {
        lists.entry(element.path).or_default().push(element);
    }
    lists.into_values().collect()
}

/// What the attribute holds after the change.
fn printed_after(attribute: Listed<'_>) -> Option<PrintedRef<'_>> {
    match attribute.after {
        After::Set(value) => Some(value),
        After::Kept => attribute.before,
        After::Removed | After::Unchanged => None,
    }
}

/// Whether the element was in the list before the change.
fn is_old_element(element: &Listed<'_>) -> bool {
    matches!(element.after, After::Removed | After::Kept)
}

/// Builds a list value. Terraform prints a set sorted by value, so neighbours that first differ in
/// a generated part can come in any order. Each group of such neighbours is sorted again after
/// masking.
fn list(mut items: Vec<Value>) -> Value {
    /// The literal text at the start of a value, if a mask follows that text.
    fn before_generated_part(item: &Value) -> Option<&str> {
        let mut pieces = item.text()?.pieces().peekable();
        let start = match pieces.next_if(|piece| matches!(piece, Piece::Literal(_))) {
            Some(Piece::Literal(start)) => start,
            _ => "",
        };
        matches!(pieces.next()?, Piece::Generated(_) | Piece::Masked(_)).then_some(start)
    }
    let have_same_start = |left: &Value, right: &Value| {
        before_generated_part(left).is_some_and(|start| Some(start) == before_generated_part(right))
    };
    items.chunk_by_mut(have_same_start).for_each(<[_]>::sort);
    Value::List(items)
}
