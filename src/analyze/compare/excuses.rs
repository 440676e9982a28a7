//! The rules under which a fact that only one log has is not a difference.
//!
//! Plan text, plan JSON and the releases of Terraform and OpenTofu each leave out different things,
//! mostly empty values. Most rules here recognise one such omission. A fact is one thing that a log
//! shows, such as a planned action or an attribute's value.
//!
//! A marker is a fact about a value, stored under a pseudo-attribute of that value. For example,
//! the marker `Nulled` is written `(key)`: `tags.a.(key)` says that `tags.a` becomes null but stays
//! in the map. `Value::Uncertain` stands here for a write-only attribute.

use super::comparability::{may_print_differently, precision};
use super::values;
use crate::model::{
    Command, FactKind, FactRef, FactTable, KeyRef, Marker, Pair, Path, Precision, Subject, Value,
};

/// A fact that only one side has.
pub(super) struct LoneFact<'a> {
    pub key: KeyRef<'a>,
    pub fact: FactRef<'a>,
    /// The command that has it.
    pub owner: &'a Command,
    /// The command that lacks it.
    pub other: &'a Command,
}

impl<'a> LoneFact<'a> {
    /// Both commands, for a test in which it does not matter which is good and which is bad.
    fn commands(&self) -> Pair<&'a Command> {
        Pair {
            good: self.owner,
            bad: self.other,
        }
    }
}

/// The cases in which a fact that only one side has is not a difference.
const EXCUSES: &[fn(&LoneFact<'_>) -> bool] = &[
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

pub(super) fn is_excused(lone: &LoneFact<'_>) -> bool {
    EXCUSES.iter().any(|excuse| excuse(lone))
}

/// The user can give several good runs. A fact on which they disagree is noise.
fn varies_among_good_runs(lone: &LoneFact<'_>) -> bool {
    lone.fact.varies()
}

/// Versions of Terraform and of providers disagree about which empty values they print, and how.
/// `is_nothing` holds for a fact that neither sets nor removes anything but an empty value.
fn is_empty_across_releases(lone: &LoneFact<'_>) -> bool {
    lone.key.fact_kind.holds_values()
        && lone.owner.versions.differs_from(&lone.other.versions)
        && values::is_nothing(lone.fact)
}

/// A plan's JSON has `[]` for each absent kind of nested block, and `""` for a string that the
/// legacy provider SDK leaves unset. Plan text prints neither. An empty map is neither of these, so
/// it is not excused.
fn is_unset_in_json(lone: &LoneFact<'_>) -> bool {
    lone.key.fact_kind == FactKind::Attribute
        && lone.owner.is_plan_json()
        && !lone.other.is_plan_json()
        && values::is_nothing(lone.fact)
        && lone.key.path().is_some_and(Path::may_be_in_block)
        && lone.fact.value() != Some(&Value::EmptyMap)
}

/// Plan text prints an object member that becomes null just like one that is removed. The `Nulled`
/// marker tells the two apart. The marker is therefore ignored if only the JSON has it, or if the
/// versions differ.
fn is_null_in_json(lone: &LoneFact<'_>) -> bool {
    if !is_nulled(lone.key) || is_object_removed_by_other(lone) {
        return false;
    }
    let is_only_in_json = lone.owner.is_plan_json() && !lone.other.is_plan_json();
    is_only_in_json || lone.owner.versions.differs_from(&lone.other.versions)
}

/// Whether the other side removes the whole object whose members all become null on this side.
///
/// Plan text prints members that all become null as `~ v = { - a = 1 -> null }`, which gives the
/// fact `v = {}`. If the other side lacks that fact, its plan printed `- v = { ... } -> null`.
fn is_object_removed_by_other(lone: &LoneFact<'_>) -> bool {
    if !is_all_nulled(lone.fact) {
        return false;
    }
    // The marker's path is `v.a.(key)`, so the object `v` is two levels up.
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
fn is_object_of_nulls(lone: &LoneFact<'_>) -> bool {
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

/// Whether the fact is a `Nulled` marker in an object whose members all become null.
fn is_all_nulled(fact: FactRef<'_>) -> bool {
    let text = fact.value().and_then(Value::text);
    text.is_some_and(|text| text.as_ref() == Marker::ALL_NULLED)
}

/// Plan text can show a null member being removed from a computed value. In a plan's JSON that
/// looks like an unset attribute, which gives no fact. A null that the JSON is known to keep is
/// stored as context, and is not excused.
fn is_null_in_text(lone: &LoneFact<'_>) -> bool {
    let kept = KeyRef {
        fact_kind: lone.key.fact_kind.context(),
        ..lone.key
    };
    removes_null(lone.fact)
        && lone.other.is_plan_json()
        && !lone.owner.is_plan_json()
        && lone.other.facts.table.get(kept).is_none()
}

/// Some releases print an attribute that becomes `""` as removed. So a `""` is excused if the log
/// that lacks it is plan text, and the two logs differ in form (text or JSON), tool or release.
fn is_empty_string_in_block(lone: &LoneFact<'_>) -> bool {
    lone.key.fact_kind == FactKind::Attribute
        && matches!(lone.fact.value(), Some(Value::String(_)))
        && values::is_nothing(lone.fact)
        && lone.key.path().is_some_and(Path::may_be_in_block)
        && !lone.other.is_plan_json()
        && may_print_differently(lone.commands())
}

/// Whether the fact is the removal of a value that was already null.
pub(super) fn removes_null(fact: FactRef<'_>) -> bool {
    [fact.before(), fact.value()] == [Some(&Value::Null); 2]
}

/// A plan shows an edited list by pairing its old and new elements. `PAIRED_BY_RELEASE` records
/// that another release could pair them differently. It says nothing about the list's contents.
fn is_mark_of_pairing(lone: &LoneFact<'_>) -> bool {
    lone.fact.value() == Some(&Value::PAIRED_BY_RELEASE)
}

/// Whether the key is the marker of an object member that becomes null but is not removed.
pub(super) fn is_nulled(key: KeyRef<'_>) -> bool {
    key.path().is_some_and(|path| {
        path.marker() == Some(Marker::Nulled) && !Path::borrowed(path.split_last().0).is_element()
    })
}

/// Plan text prints every write-only attribute. A plan's JSON holds null for each, and so has no
/// fact for it.
fn is_write_only(lone: &LoneFact<'_>) -> bool {
    lone.key.fact_kind == FactKind::Attribute
        && lone.other.is_plan_json()
        && [lone.fact.value(), lone.fact.before()].contains(&Some(&Value::Uncertain))
}

/// From Terraform 1.11 a removed block lists all of its write-only attributes, set or not, and
/// earlier releases list none. So the removal of such an attribute is no difference at the top
/// level. In a nested block, it is no difference if `others` (the other side's table) has facts
/// about that block.
pub(super) fn is_write_only_in_shared_block(
    key: KeyRef<'_>,
    fact: FactRef<'_>,
    others: &FactTable,
) -> bool {
    key.fact_kind == FactKind::Attribute
        && [fact.before(), fact.value()] == [Some(&Value::Uncertain), Some(&Value::Null)]
        && key.path().and_then(Path::parent).is_some_and(|block| {
            block.is_root() || !others.within(key.vertex, key.fact_kind, &block).is_empty()
        })
}

/// The `Encoding` marker says that a string holds JSON. A log that shows no types cannot show this
/// marker.
fn is_encoding_without_types(lone: &LoneFact<'_>) -> bool {
    lone.key
        .path()
        .is_some_and(|path| path.marker() == Some(Marker::Encoding))
        && precision(lone.commands(), lone.key.fact_kind) != Precision::Typed
}
