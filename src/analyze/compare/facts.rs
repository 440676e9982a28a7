//! Which facts differ between two commands, given what each log can show.
//!
//! A fact that both have is compared by its value. A fact that only one has is a difference if the
//! other log would have shown it, and no rule in [`EXCUSES`] covers it.

use std::cell::OnceCell;

use super::open_values::{OpenPaths, is_covered, is_open, open_paths, parts};
use super::{lists, values};
use crate::model::{
    Command, FactKind, FactRef, FactTable, KeyRef, Marker, Pair, Path, Precision, Side,
    SourceFormat, Subject, Value,
};

pub(super) struct Difference<'a> {
    pub key: KeyRef<'a>,
    pub facts: Pair<Option<FactRef<'a>>>,
    /// The new values agree, and only the old values differ.
    pub is_in_old_value: bool,
    /// The difference may lie only in how releases print the fact, so it is reported as a note.
    pub is_rendering: bool,
}

/// Whether both logs show this kind of fact in full and in comparable source formats, so that a
/// fact missing from one of them is a real difference.
pub(super) fn is_comparable(pair: Pair<&Command>, fact_kind: FactKind) -> bool {
    let source_formats = pair.map(|command| command.facts.coverage.get(&fact_kind));
    let is_value = matches!(fact_kind, FactKind::Attribute | FactKind::PlannedOutput);
    source_formats.good.is_some() && source_formats.good == source_formats.bad
        || is_value
            && source_formats.good.and(source_formats.bad).is_some()
            && is_across_forms(pair)
}

/// How strictly values of this kind can be compared, given the formats that they were read from.
pub(super) fn precision(pair: Pair<&Command>, fact_kind: FactKind) -> Precision {
    let is_shown = |command: &Command| command.facts.coverage.contains_key(&fact_kind);
    if pair.good.capture.is_format_1 || pair.bad.capture.is_format_1 {
        Precision::Format1
    } else if is_shown(pair.good) && is_shown(pair.bad) && !is_comparable(pair, fact_kind) {
        Precision::Untyped
    } else {
        Precision::Typed
    }
}

/// Whether one side is a plan's JSON and the other a plan's text.
pub(super) fn is_across_forms(pair: Pair<&Command>) -> bool {
    let formats = pair
        .map(|command| command.facts.coverage.get(&FactKind::Attribute))
        .both();
    formats.contains(&Some(&SourceFormat::PlanJson))
        && formats.contains(&Some(&SourceFormat::PlanText))
}

/// The differences in key order, so those of one vertex are adjacent. Dependencies are compared
/// separately, in `edges.rs`.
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
    let differences = FactTable::joined(tables)
        .filter(|(key, facts)| !is_identical(*facts) && key.fact_kind.is_compared_by_key())
        .filter_map(|(key, facts)| comparer.difference(key, facts));
    lists::without_renumbered(pair, tables, differences.collect())
}

struct Comparer<'a, 'p> {
    pair: Pair<&'p Command>,
    tables: Pair<&'a FactTable>,
    /// Each side's unknown or hidden paths. Built on first use, since most comparisons find no fact
    /// missing.
    open: Pair<OnceCell<OpenPaths<'a>>>,
}

/// A fact that only one side has.
struct Lone<'a> {
    key: KeyRef<'a>,
    fact: FactRef<'a>,
    /// The command that has it.
    owner: &'a Command,
    /// The command that lacks it.
    other: &'a Command,
}

/// The cases in which a fact that only one side has is not a difference.
const EXCUSES: &[fn(&Lone<'_>) -> bool] = &[
    varies_among_good_runs,
    is_empty_across_releases,
    is_unset_in_json,
    is_write_only,
    is_null_in_json,
    is_null_in_text,
    is_object_of_nulls,
    is_empty_string_in_block,
    is_mark_of_pairing,
    is_encoding_without_types,
];

fn varies_among_good_runs(lone: &Lone<'_>) -> bool {
    lone.fact.varies()
}

/// Releases disagree about which empty values they print, and how.
fn is_empty_across_releases(lone: &Lone<'_>) -> bool {
    lone.key.fact_kind.holds_values()
        && lone.owner.versions.differs_from(&lone.other.versions)
        && values::is_nothing(lone.fact)
}

/// A plan's JSON has `[]` for each absent kind of nested block, and `""` for a string that the
/// legacy provider SDK leaves unset. Plan text prints neither.
fn is_unset_in_json(lone: &Lone<'_>) -> bool {
    lone.key.fact_kind == FactKind::Attribute
        && lone.owner.is_plan_json()
        && !lone.other.is_plan_json()
        && values::is_nothing(lone.fact)
        && lone.key.path().is_some_and(Path::may_be_in_block)
        && lone.fact.value() != Some(&Value::EmptyMap)
}

/// Plan text prints an object member that becomes null just like one that is removed. The marker
/// that tells them apart is therefore ignored if only the JSON has it, or if the releases differ.
fn is_null_in_json(lone: &Lone<'_>) -> bool {
    is_nulled(lone.key)
        && !is_object_removed_by_other(lone)
        && (lone.owner.is_plan_json() && !lone.other.is_plan_json()
            || lone.owner.versions.differs_from(&lone.other.versions))
}

/// Whether the other side removes the whole object in which a member becomes null. If all members
/// become null, the text prints `~ v = { - a = 1 -> null }`, which gives the fact `v = {}`. Without
/// that fact it has printed `- v = { ... } -> null`.
fn is_object_removed_by_other(lone: &Lone<'_>) -> bool {
    if !is_all_nulled(lone.fact) {
        return false;
    }
    let Some(object) = lone.key.path().and_then(|path| path.parent()?.parent()) else {
        return false;
    };
    let subject = &Subject::Path(object);
    let key = KeyRef {
        subject,
        ..lone.key
    };
    lone.other.facts.table.get(key).is_none()
}

/// Plan text can print an object whose members all become null as one that is emptied.
fn is_object_of_nulls(lone: &Lone<'_>) -> bool {
    let Some(object) = lone.key.path() else {
        return false;
    };
    if lone.fact.value() != Some(&Value::EmptyMap) || lone.owner.is_plan_json() {
        return false;
    }
    let may_differ =
        lone.other.is_plan_json() || lone.owner.versions.differs_from(&lone.other.versions);
    let others = &lone.other.facts.table;
    let inside = others.within(lone.key.vertex, lone.key.fact_kind, object);
    may_differ && inside.into_iter().any(|(_, fact)| is_all_nulled(fact))
}

fn is_all_nulled(fact: FactRef<'_>) -> bool {
    let text = fact.value().and_then(Value::text);
    text.is_some_and(|text| text.as_ref() == Marker::ALL_NULLED)
}

/// Plan text can show a null member being removed from a computed value. In a plan's JSON that
/// looks like an unset attribute, which gives no fact.
fn is_null_in_text(lone: &Lone<'_>) -> bool {
    removes_null(lone.fact) && lone.other.is_plan_json() && !lone.owner.is_plan_json()
}

/// Some releases print an attribute that becomes `""` as removed.
fn is_empty_string_in_block(lone: &Lone<'_>) -> bool {
    let pair = Pair {
        good: lone.owner,
        bad: lone.other,
    };
    lone.key.fact_kind == FactKind::Attribute
        && matches!(lone.fact.value(), Some(Value::String(_)))
        && values::is_nothing(lone.fact)
        && lone.key.path().is_some_and(Path::may_be_in_block)
        && !lone.other.is_plan_json()
        && lists::may_print_differently(pair)
}

pub(super) fn removes_null(fact: FactRef<'_>) -> bool {
    [fact.before(), fact.value()] == [Some(&Value::Null); 2]
}

/// This marker records how a list was printed, and says nothing about its contents.
fn is_mark_of_pairing(lone: &Lone<'_>) -> bool {
    lone.fact.value() == Some(&Value::PAIRED_BY_RELEASE)
}

pub(super) fn is_nulled(key: KeyRef<'_>) -> bool {
    key.path()
        .is_some_and(|path| path.as_str().ends_with(Marker::Nulled.name()))
}

/// Plan text prints every write-only attribute. A plan's JSON holds null for each, and so has no
/// fact for it.
fn is_write_only(lone: &Lone<'_>) -> bool {
    lone.key.fact_kind == FactKind::Attribute
        && lone.other.is_plan_json()
        && [lone.fact.value(), lone.fact.before()].contains(&Some(&Value::Uncertain))
}

/// From 1.11 a removed block lists all of its write-only attributes, set or not, and earlier
/// releases list none. So they say nothing more where the other side has that block too.
fn is_write_only_in_shared_block(key: KeyRef<'_>, fact: FactRef<'_>, others: &FactTable) -> bool {
    key.fact_kind == FactKind::Attribute
        && [fact.before(), fact.value()] == [Some(&Value::Uncertain), Some(&Value::Null)]
        && key.path().and_then(Path::parent).is_some_and(|block| {
            block.is_root() || !others.within(key.vertex, key.fact_kind, &block).is_empty()
        })
}

/// A source that prints no types does not show that a string holds JSON either.
fn is_encoding_without_types(lone: &Lone<'_>) -> bool {
    let pair = Pair {
        good: lone.owner,
        bad: lone.other,
    };
    lone.key
        .path()
        .is_some_and(|path| path.marker() == Some(Marker::Encoding))
        && precision(pair, lone.key.fact_kind) != Precision::Typed
}

impl<'a> Comparer<'a, '_> {
    fn difference(
        &self,
        key: KeyRef<'a>,
        facts: Pair<Option<FactRef<'a>>>,
    ) -> Option<Difference<'a>> {
        let mut stronger = key.fact_kind.spec().superseded_by.iter();
        if stronger.any(|stronger| is_comparable(self.pair, *stronger)) {
            return None;
        }
        if self.is_null_behind_secret(key) == Some(true) {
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
        let lone = Lone {
            key,
            fact,
            owner: self.pair.get(lacking.other()),
            other: self.pair.get(lacking),
        };
        if !self.proves_absence(lacking, key.fact_kind)
            || EXCUSES.iter().any(|excuses| excuses(&lone))
        {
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
        // An unknown or hidden value on the other side may contain this fact, or the reverse. A
        // change of sensitivity still counts: it describes the value and is not a part of it.
        is_sensitivity(key) || !is_covered(open, key) && parts(fact, key, others).next().is_none()
    }

    /// Where a key is kept, the text prints a secret that becomes null, or a null that becomes a
    /// secret, as a hidden value whose sensitivity changes. The JSON shows a removal or an addition.
    fn is_null_behind_secret(&self, key: KeyRef<'_>) -> Option<bool> {
        let path = key.path().filter(|_| is_across_forms(self.pair))?;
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
        let (printed, held) = (at(json.other(), path.clone())?, at(json, path.clone())?);
        let is_secret = |value: Option<&Value>| value.is_some_and(Value::is_sensitive);
        let is_null = match change.to_string().as_str() {
            // The secret itself is compared as any other.
            "now sensitive" => {
                is_sensitivity(key) && held.before().is_none() && is_secret(held.value())
            }
            "no longer sensitive" => {
                is_secret(held.before()) && at(json, marked(Marker::Nulled)).is_some()
            }
            _ => false,
        };
        Some(is_null && is_secret(printed.value()))
    }

    /// Only actions are so plain that one log can vouch for their absence whatever the other is.
    fn proves_absence(&self, lacking: Side, fact_kind: FactKind) -> bool {
        let source_format = self.pair.get(lacking).facts.coverage.get(&fact_kind);
        is_comparable(self.pair, fact_kind)
            || matches!(
                fact_kind,
                FactKind::Planned | FactKind::Applied | FactKind::Deposed
            ) && source_format
                .is_some_and(|source_format| *source_format != SourceFormat::FailedPlan)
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
            .find(|(_, part)| part.value().is_some_and(differs) || is_removed(*part))?;
        let facts = Pair {
            good: Some(part),
            bad: Some(whole),
        };
        Some((
            key,
            if side == Side::Bad {
                facts
            } else {
                facts.swapped()
            },
        ))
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
            _ => value.is_sensitive() || *value == Value::Unknown && is_attribute,
        };
        match (key.fact_kind, facts.both()) {
            (FactKind::Unrecognised | FactKind::UnrecognisedOutput, _) => {
                versions.good.core_differs_from(versions.bad)
            }
            (FactKind::WarningDetail, _) => versions_differ,
            _ if is_sensitivity(key) => versions_differ,
            (_, [Some(only), None] | [None, Some(only)]) => {
                let is_new_secret =
                    only.value().is_some_and(Value::is_sensitive) && !versions_differ;
                is_attribute && is_open(key, only) && !is_new_secret
            }
            // A value that is both unknown and sensitive prints as `(known after apply)` or as
            // `(sensitive value)`, depending on the release.
            _ if values.both().contains(&Some(&Value::Unknown))
                && values
                    .both()
                    .iter()
                    .all(|value| value.is_some_and(Value::is_withheld)) =>
            {
                versions_differ
                    || versions
                        .both()
                        .iter()
                        .any(|versions| versions.core.is_none())
            }
            // Two sensitive values that are known to differ are a real difference in any release.
            _ if values
                .both()
                .iter()
                .all(|value| value.is_some_and(Value::is_sensitive)) =>
            {
                false
            }
            _ => versions_differ && values.both().into_iter().flatten().any(withholds),
        }
    }
}

fn is_sensitivity(key: KeyRef<'_>) -> bool {
    key.path()
        .is_some_and(|path| path.marker() == Some(Marker::Sensitivity))
}
