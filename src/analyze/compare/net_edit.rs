//! The net effect of an edit to a list: which values leave it, and which enter it.
//!
//! It takes the facts inside one list and drops their indexes. A plan's text, its JSON and the
//! releases of Terraform pair a list's old and new elements in different ways, but agree on the net
//! effect. A fact here is one attribute path with its old and new value.

use foldhash::HashMap;

use super::values::{as_printed, is_reprinted};
use crate::model::{FactRef, Path, Piece, Precision, Text, Value};

/// How many values are searched for an inexact match. The cap keeps long lists from taking
/// quadratic time.
const MAX_SEARCHED_LOOSELY: usize = 256;

/// The innermost values of a nested list, which are the leaves of its tree. Each path has a
/// multiset of values. List indexes are dropped: `rule[0].port` and `rule[1].port` share an entry.
#[derive(Clone, Default)]
pub(super) struct Leaves<'a>(HashMap<String, Vec<&'a Value>>);

impl<'a> Leaves<'a> {
    /// Adds a value, or each element of a list of plain values. Empty values are left out, because
    /// some formats do not print them. `Unprinted`, which stands for
    /// `# (3 unchanged elements hidden)`, is left out too.
    pub(super) fn add(&mut self, path: &Path, value: &'a Value) {
        let values = value.elements_or_itself();
        // A plan prints `""` as one empty line if it pairs it with a heredoc.
        let is_empty = |value: &Value| {
            value.is_empty() || value.text().is_some_and(|text| text.as_ref() == "\n")
        };
        let printed = values
            .iter()
            .filter(|value| !is_empty(value) && !matches!(value, Value::Unprinted { .. }));
        self.0
            .entry(path.without_indexes())
            .or_default()
            .extend(printed);
    }

    /// What is left after each value of `other` has cancelled one value here under the same path.
    /// Identical values always cancel, and `matches` says which others do.
    pub(super) fn without(
        &self,
        other: &Leaves<'_>,
        matches: impl Fn(&Value, &Value) -> bool,
    ) -> Leaves<'a> {
        let mut remaining = self.clone();
        for (path, values) in &mut remaining.0 {
            values.sort();
            let mut others = other.0.get(path).cloned().unwrap_or_default();
            others.sort();
            // Go from the greatest value down, so that removals are near the end of `values`.
            others.reverse();
            // Exact matches go first, so that a looser one cannot take their values.
            others.retain(|other| {
                let found = values.binary_search(other);
                if let Ok(at) = found {
                    values.remove(at);
                }
                found.is_err()
            });
            // An open value, such as `(known after apply)` or `(sensitive value)`, can match
            // anything, and a bare mask such as `‹ip›` any text. So those are tried last.
            for is_left_out in [is_open_or_bare_mask, Value::is_open] {
                cancel(values, &mut others, |value, other| {
                    !is_left_out(value) && !is_left_out(other) && matches(value, other)
                });
            }
            cancel(values, &mut others, &matches);
        }
        remaining
    }

    /// The values whose path is at or inside one where `other` has an `Uncertain` value.
    fn inside_hidden_values_of(&self, other: &Leaves<'_>) -> Leaves<'a> {
        let hidden = other
            .0
            .iter()
            .filter(|(_, values)| values.contains(&&Value::Uncertain));
        let hidden: Vec<_> = hidden.map(|(path, _)| Path::borrowed(path)).collect();
        let mut inside = self.clone();
        inside.0.retain(|path, _| {
            hidden
                .iter()
                .any(|outer| Path::borrowed(path).is_within(outer))
        });
        inside
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &'a Value> {
        self.0.values().flatten().copied()
    }

    pub(super) fn count(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    /// Whether `value`, or any element of it if it is a list, is stored for `path`. The values must
    /// be sorted, as `without` leaves them.
    pub(super) fn holds(&self, path: &Path, value: &Value) -> bool {
        let values = value.elements_or_itself();
        let own = self.0.get(&path.without_indexes());
        own.is_some_and(|own| values.iter().any(|value| own.binary_search(&value).is_ok()))
    }
}

fn is_open_or_bare_mask(value: &Value) -> bool {
    let has_literal = |text: &Text| text.has(|piece| matches!(piece, Piece::Literal(_)));
    value.is_open() || value.text().is_some_and(|text| !has_literal(text))
}

/// Removes each pair of values that `matches`, one from each list.
fn cancel(
    values: &mut Vec<&Value>,
    others: &mut Vec<&Value>,
    matches: impl Fn(&Value, &Value) -> bool,
) {
    others.retain(|other| {
        let mut from_end = (0..values.len()).rev().take(MAX_SEARCHED_LOOSELY);
        let found = from_end.find(|at| matches(values[*at], other));
        if let Some(at) = found {
            values.remove(at);
        }
        found.is_none()
    });
}

/// The old and the new value at one path inside a list.
pub(super) struct ValueEdit<'a> {
    pub path: &'a Path,
    pub old: Option<&'a Value>,
    pub new: Option<&'a Value>,
}

impl<'a> ValueEdit<'a> {
    pub(super) fn of(path: &'a Path, fact: FactRef<'a>) -> ValueEdit<'a> {
        ValueEdit {
            path,
            old: fact.before(),
            new: fact.value(),
        }
    }
}

/// The old and the new values of the facts inside a list.
#[derive(Default)]
pub(super) struct ElementEdit<'a> {
    pub old: Leaves<'a>,
    pub new: Leaves<'a>,
}

impl<'a> ElementEdit<'a> {
    pub(super) fn of(values: impl Iterator<Item = ValueEdit<'a>>) -> ElementEdit<'a> {
        let mut edit = ElementEdit::default();
        for ValueEdit { path, old, new } in values {
            if let Some(old) = old {
                edit.old.add(path, old);
            }
            if let Some(new) = new {
                edit.new.add(path, new);
            }
        }
        edit
    }

    /// The net effect: this edit without the values that only move from one element to another.
    pub(super) fn net(&self) -> ElementEdit<'a> {
        self.without_moves(is_same_known_value)
    }

    /// This edit without those of the new `values` that are among its old values too.
    pub(super) fn without_moves_of(&self, values: &Leaves<'a>) -> ElementEdit<'a> {
        let only_identical = |_: &Value, _: &Value| false;
        // A secret without a digest would match any value.
        let is_wildcard = |value: &Value| {
            value
                .text()
                .is_some_and(|text| text.is_all_secret() && text.digest.is_none())
        };
        let is_same = |left: &Value, right: &Value| {
            let is_guess =
                (is_wildcard(left) || is_wildcard(right)) && left.is_secret() != right.is_secret();
            !is_guess && is_same_known_value(left, right)
        };
        let not_old = values.without(&self.old, is_same);
        // An old value that the plan hides may be a list or an object, and so hold any of the rest.
        let hidden = not_old.inside_hidden_values_of(&self.old);
        let moved = values.without(&not_old, only_identical);
        ElementEdit {
            old: self.old.without(&moved, is_same),
            new: self
                .new
                .without(&moved, only_identical)
                .without(&hidden, only_identical),
        }
    }

    /// Whether any old or new value is one that Terraform marks as sensitive.
    pub(super) fn has_secret(&self) -> bool {
        self.old
            .values()
            .chain(self.new.values())
            .any(Value::is_sensitive)
    }

    pub(super) fn without_moves(
        &self,
        is_same: impl Fn(&Value, &Value) -> bool,
    ) -> ElementEdit<'a> {
        ElementEdit {
            old: self.old.without(&self.new, &is_same),
            new: self.new.without(&self.old, &is_same),
        }
    }
}

fn is_same_known_value(left: &Value, right: &Value) -> bool {
    !left.is_open() && !right.is_open() && may_be_equal(left, right)
}

/// Whether two values may be the same one. A masked value, in which tflogdiff has replaced noise,
/// is compared loosely, because more is masked in an old value than in a new one.
pub(super) fn may_be_equal(left: &Value, right: &Value) -> bool {
    if left.agrees(right, Precision::Typed) || is_reprinted(left, right, Precision::Typed) {
        return true;
    }
    // `‹` starts a mask, as in `‹id›`. But a secret that has a digest can be compared exactly.
    let is_masked = |value: &Value| {
        value.is_generated()
            || value
                .text()
                .is_some_and(|text| text.digest.is_none() && text.shown.contains('‹'))
    };
    if !is_masked(left) && !is_masked(right) {
        return false;
    }
    let [left, right] = [left, right].map(as_printed);
    match left.text().zip(right.text()) {
        Some((left, right)) => left.agrees_loosely(right),
        None => left.agrees(&right, Precision::Untyped),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::built::string;
    use crate::model::redact::Safe;

    fn leaves(values: &[Value]) -> Leaves<'_> {
        let mut leaves = Leaves::default();
        for value in values {
            leaves.add(&Path::from_text(Safe::fixed("v")), value);
        }
        leaves
    }

    #[test]
    fn a_hidden_value_is_cancelled_only_if_no_visible_one_matches() {
        let values = [string("a\nb"), Value::Uncertain];
        let others = [string("a\nb\n")];
        let left = leaves(&values).without(&leaves(&others), may_be_equal);
        assert_eq!(left.0["v"], [&Value::Uncertain]);
    }

    #[test]
    fn a_bare_mask_is_cancelled_only_if_no_other_matches() {
        let values = [string("sha256:‹id›"), string("‹ip›")];
        let others = [string("sha256:9f86")];
        let left = leaves(&values).without(&leaves(&others), may_be_equal);
        assert_eq!(left.0["v"], [&values[1]]);
    }

    #[test]
    fn an_empty_string_is_left_out_even_as_a_heredoc() {
        assert_eq!(
            leaves(&[string(""), string("\n"), string("a\n")]).count(),
            1
        );
    }

    #[test]
    fn a_masked_line_of_a_heredoc_may_be_the_plain_string_that_it_was() {
        assert!(may_be_equal(
            &string("sha256:‹id›\n"),
            &string("sha256:9f86")
        ));
        assert!(!may_be_equal(&string("sha256:‹id›\n"), &string("md5:9f86")));
    }

    #[test]
    fn a_heredoc_differs_from_one_with_another_line() {
        assert!(!may_be_equal(&string("a\n  b\n"), &string("a\nnew\n  b")));
    }
}
