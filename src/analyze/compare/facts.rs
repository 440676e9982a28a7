//! Which facts differ between two commands, given what each log can show.
//!
//! A fact is one thing that a log shows, such as a planned action or an attribute's value. A fact
//! that both commands have is compared by its value. A fact that only one has is a difference if
//! the other log would have shown it, and no rule in `excuses.rs` covers it.
//!
//! A value is withheld if the plan prints `(known after apply)` or `(sensitive value)` in its
//! place. A value is open if anything may be behind it, as with a withheld value. A marker is a
//! pseudo-attribute that describes a value, such as a change in its sensitivity.

use std::cell::OnceCell;

use foldhash::HashSet;

use super::comparability::{is_across_forms, is_comparable, may_print_differently, precision};
use super::excuses::{LoneFact, is_excused, is_write_only_in_shared_block};
use super::open_values::{OpenPaths, is_open, is_within_open_path, open_paths, parts};
use super::{lists, values};
use crate::model::{
    Command, ElementNumbers, FactKind, FactRef, FactTable, KeyRef, Marker, Pair, Path,
    SensitivityChange, Side, SourceFormat, Subject, Value,
};

pub(super) struct Difference<'a> {
    pub key: KeyRef<'a>,
    pub facts: Pair<Option<FactRef<'a>>>,
    /// The new values agree, and only the old values differ.
    pub is_in_old_value: bool,
    /// The difference may lie only in how releases print the fact, so it is reported as a note.
    pub is_rendering: bool,
}

/// The differences in key order, so those of one vertex (such as a resource instance) are adjacent.
/// Dependencies are compared separately, in `edges.rs`.
pub(super) fn differences<'a>(
    pair: Pair<&Command>,
    tables: Pair<&'a FactTable>,
) -> Vec<Difference<'a>> {
    let comparer = Comparer {
        pair,
        tables,
        open: Pair::default(),
    };
    let is_identical = |facts: Pair<Option<FactRef<'_>>>| {
        let both = facts.good.zip(facts.bad);
        both.is_some_and(|(good, bad)| good.content == bad.content && good.before() == bad.before())
    };
    let mut other_lengths = Vec::new();
    let differences = FactTable::joined(tables)
        .filter(|(key, facts)| !is_identical(*facts) && key.fact_kind.is_compared_by_key())
        .filter_map(|(key, facts)| {
            if !is_element_numbers(key) {
                return comparer.difference(key, facts);
            }
            other_lengths.extend(difference_in_length(key, facts));
            None
        })
        .collect();
    let mut differences = lists::without_renumbered(pair, tables, differences);
    if !other_lengths.is_empty() && is_comparable(pair, FactKind::Attribute) {
        // Any other difference at the vertex says more than the numbers do.
        let differing: HashSet<_> = differences.iter().map(|it| it.key.vertex).collect();
        other_lengths.retain(|it| !differing.contains(&it.key.vertex));
        differences.extend(other_lengths);
        differences.sort_by_key(|it| it.key);
    }
    differences
}

/// The `ElementNumbers` of a list, if the two edits start from one length and end at different
/// ones.
fn difference_in_length<'a>(
    key: KeyRef<'a>,
    facts: Pair<Option<FactRef<'a>>>,
) -> Option<Difference<'a>> {
    let numbers = facts.map(|fact| ElementNumbers::parse(&fact?.value()?.text()?.shown));
    let (good, bad) = numbers.good.zip(numbers.bad)?;
    let differs = good.old.len() == bad.old.len() && good.new.len() != bad.new.len();
    differs.then_some(Difference {
        key,
        facts,
        is_in_old_value: false,
        is_rendering: false,
    })
}

struct Comparer<'a, 'p> {
    pair: Pair<&'p Command>,
    tables: Pair<&'a FactTable>,
    /// Each side's paths that have an open value. Built on first use, since most comparisons find
    /// no fact missing.
    open: Pair<OnceCell<OpenPaths<'a>>>,
}

impl<'a> Comparer<'a, '_> {
    fn difference(
        &self,
        key: KeyRef<'a>,
        facts: Pair<Option<FactRef<'a>>>,
    ) -> Option<Difference<'a>> {
        // Skip a kind of fact if both logs show another kind that says the same in more detail.
        let mut more_detailed = key.fact_kind.spec().superseded_by.iter();
        // An output that only becomes sensitive, or stops being so, keeps its value. Then only its
        // action in a plan's JSON shows the change.
        let shows_more = key.fact_kind == FactKind::OutputAction
            && self.pair.both().into_iter().all(Command::is_plan_json);
        if !shows_more && more_detailed.any(|fact_kind| is_comparable(self.pair, *fact_kind)) {
            return None;
        }
        if self.is_null_behind_sensitive(key) == Some(true) {
            return None;
        }
        // Each form and release has its own choice of which element moves.
        let is_about_moves = key.path().and_then(Path::marker) == Some(Marker::HiddenChanges);
        if is_about_moves && may_print_differently(self.pair) {
            return None;
        }
        let (key, facts) = self.known_part(key, facts).unwrap_or((key, facts));
        let mut is_in_old_value = false;
        match facts.both() {
            [Some(good), Some(bad)] => {
                let [new, old] = values::compare(self.pair, key, Pair { good, bad });
                if new.agrees() && old.agrees() {
                    return None;
                }
                is_in_old_value = new.agrees();
            }
            [Some(only), None] if self.is_missing(key, only, Side::Bad) => {}
            [None, Some(only)] if self.is_missing(key, only, Side::Good) => {}
            _ => return None,
        }
        Some(Difference {
            key,
            facts,
            is_in_old_value,
            is_rendering: self.is_rendering(key, facts),
        })
    }

    /// Whether it is a real difference that the side `lacking` does not have `fact`.
    fn is_missing(&self, key: KeyRef<'a>, fact: FactRef<'_>, lacking: Side) -> bool {
        let lone = LoneFact {
            key,
            fact,
            owner: self.pair.get(lacking.other()),
            other: self.pair.get(lacking),
        };
        if !self.proves_absence(lacking, key.fact_kind) || is_excused(&lone) {
            return false;
        }
        let others = self.tables.get(lacking);
        if is_write_only_in_shared_block(key, fact, others) {
            return false;
        }
        let open = self
            .open
            .as_ref()
            .get(lacking)
            .get_or_init(|| open_paths(others));
        // A change of sensitivity describes a value, so it is not one of the parts that an open
        // value may contain.
        if is_sensitivity(key) {
            return true;
        }
        // An open value on the other side may contain this fact. Or this fact may itself be open,
        // and contain facts of the other side. In neither case is the fact missing.
        !is_within_open_path(open, key) && parts(fact, key, others).is_empty()
    }

    /// Whether a plan's text and its JSON differ at `key` only in how they show one kind of edit.
    /// In that edit a map keeps its key, and the value goes from sensitive to null, or from null to
    /// sensitive.
    ///
    /// The text prints `(sensitive value)`, and says that the sensitivity changes. The JSON shows a
    /// removal or an addition. `None`, like `false`, means that this is not such a case.
    fn is_null_behind_sensitive(&self, key: KeyRef<'_>) -> Option<bool> {
        if !is_across_forms(self.pair) {
            return None;
        }
        let path = key.path()?;
        let path = if is_sensitivity(key) {
            path.parent()?
        } else {
            path.clone()
        };
        let json = if self.pair.good.is_plan_json() {
            Side::Good
        } else {
            Side::Bad
        };
        let at = |side: Side, path: Path| {
            let subject = &Subject::Path(path);
            self.tables.get(side).get(KeyRef { subject, ..key })
        };
        let marked = |marker| path.with_marker(marker);
        let change = at(json.other(), marked(Marker::Sensitivity))?.value()?;
        let change = SensitivityChange::of(change)?;
        let in_text = at(json.other(), path.clone())?;
        let in_json = at(json, path.clone())?;
        let holds_sensitive = |value: Option<&Value>| value.is_some_and(Value::is_sensitive);
        let is_null = if change.is_sensitive {
            // Only the marker is excused here. The new sensitive value is compared like any other.
            is_sensitivity(key) && in_json.before().is_none() && holds_sensitive(in_json.value())
        } else {
            holds_sensitive(in_json.before()) && at(json, marked(Marker::Nulled)).is_some()
        };
        Some(is_null && change.keeps_value == Some(false) && holds_sensitive(in_text.value()))
    }

    /// Whether the log of `lacking` would have shown a fact of this kind. In general that needs
    /// both logs to show the kind in full, in comparable formats. Actions read the same in every
    /// format, so it is enough that the log of `lacking` shows them all.
    fn proves_absence(&self, lacking: Side, fact_kind: FactKind) -> bool {
        let source_format = self.pair.get(lacking).facts.coverage.get(&fact_kind);
        let is_action = matches!(
            fact_kind,
            FactKind::Planned | FactKind::Applied | FactKind::Deposed
        );
        // A failed plan leaves out the changes that depend on the failure.
        let shows_all = source_format.is_some_and(|format| *format != SourceFormat::FailedPlan);
        is_comparable(self.pair, fact_kind) || (is_action && shows_all)
    }

    /// Where one plan withholds a whole value and the other prints its parts, pairs the whole with
    /// the first part that disagrees with it: `tags = (known after apply)` with
    /// `tags.Name = "web"`.
    fn known_part(
        &self,
        key: KeyRef<'a>,
        facts: Pair<Option<FactRef<'a>>>,
    ) -> Option<(KeyRef<'a>, Pair<Option<FactRef<'a>>>)> {
        if facts.good.is_some() && facts.bad.is_some() {
            return None;
        }
        let (side, whole) = facts.latest()?;
        let withheld = whole.value().filter(|value| value.is_withheld())?;
        let differs = |value: &Value| {
            !value.is_empty() && !withheld.agrees(value, precision(self.pair, key.fact_kind))
        };
        // A map that is removed has no value of its own, only members that become null.
        let is_removed = |part: FactRef<'_>| {
            *withheld == Value::Unknown
                && part.value() == Some(&Value::Null)
                && part.before().is_some_and(|old| !old.is_empty())
        };
        let (key, part) = parts(whole, key, self.tables.get(side.other()))
            .into_iter()
            .find(|(_, part)| part.value().is_some_and(differs) || is_removed(*part))?;
        let (good, bad) = match side {
            Side::Good => (Some(whole), Some(part)),
            Side::Bad => (Some(part), Some(whole)),
        };
        Some((key, Pair { good, bad }))
    }

    /// Whether a difference may lie only in how it was printed. Releases differ in their wording,
    /// in which unknown attributes they print, in what they can plan, and in how far sensitivity
    /// spreads.
    fn is_rendering(&self, key: KeyRef<'_>, facts: Pair<Option<FactRef<'_>>>) -> bool {
        let versions = self.pair.map(|command| &command.versions);
        let versions_differ = versions.good.differs_from(versions.bad);
        let is_attribute = key.fact_kind == FactKind::Attribute;
        let values = facts.map(|fact| fact?.value());
        let withholds = |value: &Value| match value {
            Value::List(items) => items.iter().any(Value::is_withheld) && is_attribute,
            _ => value.is_sensitive() || (*value == Value::Unknown && is_attribute),
        };
        let both_are =
            |test: fn(&Value) -> bool| values.both().iter().all(|value| value.is_some_and(test));
        match (key.fact_kind, facts.both()) {
            // Text that tflogdiff does not understand may just be another release's wording.
            (FactKind::Unrecognised | FactKind::UnrecognisedOutput, _) => {
                versions.good.core_differs_from(versions.bad)
            }
            (FactKind::WarningDetail, _) => versions_differ,
            _ if is_sensitivity(key) => versions_differ,
            // Only one plan has the fact. That may be a matter of printing if the fact is an
            // attribute with an open value. But a sensitive value is a real difference, unless the
            // versions are known to differ.
            (_, [Some(only), None] | [None, Some(only)]) => {
                let is_real_difference =
                    only.value().is_some_and(Value::is_sensitive) && !versions_differ;
                is_attribute && is_open(key, only) && !is_real_difference
            }
            // A value that is both unknown and sensitive prints as `(known after apply)` or as
            // `(sensitive value)`, depending on the release.
            _ if values.both().contains(&Some(&Value::Unknown)) && both_are(Value::is_withheld) => {
                let lacks_release = versions.good.core.is_none() || versions.bad.core.is_none();
                versions_differ || lacks_release
            }
            // Two sensitive values that are known to differ are a real difference in any release.
            _ if both_are(Value::is_sensitive) => false,
            // One version may withhold a value that another prints.
            _ => versions_differ && values.both().into_iter().flatten().any(withholds),
        }
    }
}

/// Whether the fact records that a value becomes sensitive, or stops being so.
fn is_sensitivity(key: KeyRef<'_>) -> bool {
    key.path()
        .is_some_and(|path| path.marker() == Some(Marker::Sensitivity))
}

/// Whether the fact only helps to compare a list. See [`Marker::Elements`].
pub(super) fn is_element_numbers(key: KeyRef<'_>) -> bool {
    key.path().and_then(Path::marker) == Some(Marker::Elements)
}
