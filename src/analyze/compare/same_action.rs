//! Decides, for the gate (the check behind `--fail-on`), whether an action of the bad run is the
//! same one that the good run has.
//!
//! A good run that replaces a database to go from `a` to `b` must not excuse a later plan that
//! replaces it again to go from `b` to `c`. So the same action on the same address is not enough:
//! the old and new values have to agree, or else the log has to show that both act on the same real
//! object.
//!
//! A secret here is a value that Terraform marks as sensitive, or that tflogdiff has redacted. A
//! fact is one thing that a log shows, such as the edit of one attribute.

use std::cell::OnceCell;

use foldhash::HashSet;

use super::adjustments::with_earlier_values;
use super::comparability::{may_print_differently, precision};
use super::facts::differences;
use crate::model::{
    Address, Command, EffectKind, Equality, FactKind, FactRef, Facts, Pair, Precision, Value,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Match {
    Different,
    /// The actions are of the same kind, but the logs do not show that they have the same values,
    /// or act on the same object.
    Unproven,
    Same,
}

pub(super) struct ActionMatcher<'a> {
    pair: Pair<&'a Command>,
    /// The instances whose values differ. Most comparisons never need to work them out.
    with_other_values: OnceCell<HashSet<Address>>,
}

impl<'a> ActionMatcher<'a> {
    pub(super) fn new(pair: Pair<&'a Command>) -> Self {
        ActionMatcher {
            pair,
            with_other_values: OnceCell::new(),
        }
    }

    /// How well the good run matches the action `kind`, which the bad run takes on `vertex`.
    pub(super) fn at(&self, vertex: &Address, kind: EffectKind) -> Match {
        let facts = self.pair.map(|command| &command.facts);
        let mut planned = facts.good.of(vertex, FactKind::Planned);
        if planned.any(|(_, fact)| fact.varies()) {
            // The user gave several good runs, and they disagree about this action, so it is noise.
            // A destroy is never excused as noise.
            let destroys = matches!(kind, EffectKind::Delete | EffectKind::Replace);
            return if destroys {
                Match::Different
            } else {
                Match::Same
            };
        }
        if facts.good.action(vertex).and_then(EffectKind::of) != Some(kind)
            || self.is_other_object(vertex)
        {
            return Match::Different;
        }

        // A digest of the id of the real object that is to be deleted or replaced, if it is known.
        let objects = facts.map(|facts| facts.doomed_objects.get(vertex));
        let is_same_object = objects.good.zip(objects.bad).map(|(good, bad)| good == bad);
        // A delete sets no values, so only the object can tell two deletes apart.
        if kind == EffectKind::Delete {
            return match is_same_object {
                Some(false) => Match::Different,
                Some(true) | None => Match::Same,
            };
        }

        let shows_values = facts
            .both()
            .iter()
            .all(|facts| facts.coverage.contains_key(&FactKind::Attribute));
        if shows_values && self.values_differ(vertex) {
            return Match::Different;
        }
        let edits = || {
            facts
                .good
                .of(vertex, FactKind::Attribute)
                .map(|(_, fact)| fact)
        };
        if kind != EffectKind::Replace {
            let is_create = kind == EffectKind::Create;
            // The action is not a delete or a replacement. A secret that it sets could differ
            // unseen between the runs. That is accepted in a create, which harms no existing object.
            let is_proven = shows_values && (is_create || !self.has_uncompared_edit(vertex));
            return if is_proven {
                Match::Same
            } else {
                Match::Unproven
            };
        }

        // What remains is a replacement whose values agree, as far as the logs show them.
        match is_same_object {
            // Once a known edit has been applied, no later plan can repeat it. Equal edits
            // therefore mean the same replacement.
            _ if shows_values && edits().any(is_known_edit) => Match::Same,
            Some(true) => Match::Same,
            Some(false) => Match::Different,
            // The object is unknown, but there is no edit to a secret that could make the
            // replacements differ.
            None if shows_values && !edits().any(is_secret_edit) => Match::Same,
            None => Match::Unproven,
        }
    }

    /// Whether the runs import different objects into the vertex. Or whether its address, or a path
    /// in it, looks the same in both runs only because a secret is redacted.
    fn is_other_object(&self, vertex: &Address) -> bool {
        let Pair { good, bad } = self.pair.map(|command| &command.facts);
        let imported = bad.of(vertex, FactKind::Import);
        imported
            .chain(bad.of(vertex, FactKind::SecretKey))
            .any(|(key, fact)| {
                let known = good.table.get(key);
                known.is_some_and(|known| !known.content.agrees(fact.content, Precision::Untyped))
            })
    }

    /// Whether the good run sets a secret that cannot be shown to be equal in the bad run.
    fn has_uncompared_edit(&self, vertex: &Address) -> bool {
        let Pair { good, bad } = self.pair.map(|command| &command.facts);
        good.of(vertex, FactKind::Attribute).any(|(key, fact)| {
            let is_equal = |other: FactRef<'_>| {
                fact.content.compare(other.content, Precision::Untyped) == Equality::Equal
            };
            sets_secret(fact) && !bad.table.get(key).is_some_and(is_equal)
        })
    }

    fn values_differ(&self, vertex: &Address) -> bool {
        let Pair { good, bad } = self.pair.map(|command| &command.facts);
        let edits = |(key, fact): (_, FactRef<'a>)| (key, fact.content, fact.before());
        let [good_edits, bad_edits] = [good, bad].map(|facts| {
            facts
                .of(vertex, FactKind::Attribute)
                .chain(facts.of(vertex, FactKind::Context))
                .map(edits)
        });
        if good_edits.eq(bad_edits) {
            return false;
        }
        // The general comparison, `differences`, ignores the old value in
        // `"a" -> (known after apply)`, but the gate must not.
        let had_other_value = bad.of(vertex, FactKind::Attribute).any(|(key, fact)| {
            let known = good.table.get(key).and_then(FactRef::before);
            fact.value() == Some(&Value::Unknown)
                && known
                    .zip(fact.before())
                    .is_some_and(|(good, bad)| !good.agrees(bad, Precision::Untyped))
        });
        had_other_value
            || self.sets_other_literal(vertex)
            || self.with_other_values().contains(vertex)
    }

    /// Whether the two plans print values in the same way, and set the same attribute to different
    /// literals. That is the usual difference, and finding it here saves comparing the whole plans
    /// again.
    fn sets_other_literal(&self, vertex: &Address) -> bool {
        let Pair { good, bad } = self.pair.map(|command| &command.facts);
        // `Context` facts are the unchanged parts of an edited list, whose elements the two plans
        // may number differently.
        let edits_list = |facts: &Facts| facts.has(vertex, FactKind::Context);
        let is_typed = precision(self.pair, FactKind::Attribute) == Precision::Typed;
        if !is_typed || may_print_differently(self.pair) || edits_list(good) || edits_list(bad) {
            return false;
        }
        let mut both = good
            .of(vertex, FactKind::Attribute)
            .zip(bad.of(vertex, FactKind::Attribute));
        both.any(|((good_key, good), (bad_key, bad))| {
            let Some((good, bad)) = good.value().zip(bad.value()) else {
                return false;
            };
            good != bad
                && good_key.subject == bad_key.subject
                && is_plain_literal(good)
                && is_plain_literal(bad)
        })
    }

    fn with_other_values(&self) -> &HashSet<Address> {
        self.with_other_values.get_or_init(|| {
            let tables = self
                .pair
                .map(|command| std::borrow::Cow::Borrowed(&command.facts.table));
            let tables = with_earlier_values(self.pair, tables);
            differences(self.pair, tables.as_ref().map(|table| table.as_ref()))
                .iter()
                // `is_rendering` marks a difference that may lie only in how it was printed.
                .filter(|it| {
                    matches!(it.key.fact_kind, FactKind::Attribute | FactKind::Context)
                        && !it.is_rendering
                })
                .filter_map(|it| it.key.vertex.cloned())
                .collect()
        })
    }
}

/// Whether a value is a string or a number that is not empty, and in which nothing is replaced by a
/// placeholder.
fn is_plain_literal(value: &Value) -> bool {
    matches!(value, Value::String(_) | Value::Number(_)) && value.is_literal() && !value.is_empty()
}

/// Whether a fact is an edit to a visible, fixed value: `~ size = "a" -> "b"`.
fn is_known_edit(fact: FactRef<'_>) -> bool {
    fact.value().zip(fact.before()).is_some_and(|(new, old)| {
        new != old && !new.is_open() && !new.is_secret() && !new.is_empty() && !new.is_generated()
    })
}

/// Whether a fact is an edit to a secret: `~ password = (sensitive value)`, or an edit whose new
/// value tflogdiff has redacted.
fn is_secret_edit(fact: FactRef<'_>) -> bool {
    fact.before().is_some() && sets_secret(fact)
}

/// Whether the new value is a secret, or a list with one in it.
fn sets_secret(fact: FactRef<'_>) -> bool {
    let parts = fact.value().map(Value::elements_or_itself);
    parts.is_some_and(|parts| parts.iter().any(Value::is_secret))
}
