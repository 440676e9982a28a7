//! Compares two edits of a list of plain values, where a plan's text has left elements out.
//!
//! ```text
//!   ~ steps = [
//!         # (2 unchanged elements hidden)
//!         "auth",
//!       + "gzip",
//!     ]
//! ```
//!
//! Such an edit is kept as an old and a new list. Each starts with one `Value::Unprinted` that
//! stands for the two hidden elements. The other log of the comparison may hide different elements,
//! or none. So the lists are compared only where both logs print an element.

use std::collections::BTreeMap;

use super::{ElementNumbers, Equality, Precision, Value};

/// How many unmatched elements, in sorted order, are tried as the partner of one element. This
/// keeps long lists from taking quadratic time.
const MAX_PARTNERS_TRIED: usize = 256;

type CompareElements<'a> = &'a dyn Fn(&Value, &Value) -> Equality;

#[derive(Clone, Copy)]
pub(crate) struct ListEdit<'a> {
    old: &'a [Value],
    new: &'a [Value],
}

/// Adjacent hidden elements. They are in the old and the new list, perhaps at different positions.
struct HiddenStretch {
    old_start: u64,
    new_start: u64,
    len: u64,
}

impl<'a> ListEdit<'a> {
    /// `None` unless the new value is a list.
    pub(crate) fn new(old: Option<&'a Value>, new: &'a Value) -> Option<Self> {
        Some(ListEdit {
            old: old.and_then(Value::elements).unwrap_or(&[]),
            new: new.elements()?,
        })
    }

    pub(crate) fn hides_elements(self) -> bool {
        self.new
            .iter()
            .any(|value| matches!(value, Value::Unprinted { .. }))
    }

    /// `compare` is given an element of this edit, and then one of `other`.
    pub(crate) fn compare(self, other: ListEdit<'_>, compare: CompareElements<'_>) -> Equality {
        if self.lengths() != other.lengths() {
            return Equality::Different;
        }
        // Both edits must add the same elements, and remove the same elements.
        let mut answers = vec![
            compare_unordered(
                surplus(self.new, self.old),
                surplus(other.new, other.old),
                compare,
            ),
            compare_unordered(
                surplus(self.old, self.new),
                surplus(other.old, other.new),
                compare,
            ),
        ];
        // Compare the order too, unless an edit lacks positions. Only a set hides elements without
        // showing their positions, and a set has no order.
        if self.has_positions() && other.has_positions() {
            // An uncertain element is one that may be generated anew in each run. Such an element
            // may be unchanged, so it cannot be counted as added or removed. Drop the two answers
            // above, and compare by position alone.
            let lists = [self.old, self.new, other.old, other.new];
            if lists.iter().any(|list| list.contains(&Value::Uncertain)) {
                answers.clear();
            }
            answers.push(compare_by_position(self.new, other.new, compare));
            answers.push(compare_by_position(self.old, other.old, compare));
            answers.push(Equality::of(
                self.keeps_what_is_hidden_in(other) && other.keeps_what_is_hidden_in(self),
            ));
        }
        Equality::all(answers)
    }

    /// Whether the numbered lists are as long as this edit's, and keep all that it hides as
    /// unchanged. The edit must have positions.
    pub(crate) fn fits(self, numbers: &ElementNumbers) -> bool {
        let ElementNumbers { old, new } = numbers;
        let range = |start: u64, len: u64| start as usize..(start + len) as usize;
        let is_kept = |hidden: HiddenStretch| {
            old.get(range(hidden.old_start, hidden.len))
                == new.get(range(hidden.new_start, hidden.len))
        };
        self.lengths() == [old.len() as u64, new.len() as u64]
            && (!numbers.is_complete() || self.hidden_stretches().all(is_kept))
    }

    /// The elements of the new list that are printed, by their index.
    pub(crate) fn printed_elements(self) -> BTreeMap<u64, &'a Value> {
        printed_by_position(self.new)
    }

    /// The lengths of the old and the new list, with their hidden elements.
    pub(crate) fn lengths(self) -> [u64; 2] {
        [self.old, self.new].map(|list| list.iter().map(width).sum())
    }

    fn hidden_stretches(self) -> impl Iterator<Item = HiddenStretch> {
        let [old, new] = [self.old, self.new].map(|list| {
            with_positions(list).filter(|(_, value)| matches!(value, Value::Unprinted { .. }))
        });
        old.zip(new)
            .map(|((old_start, hidden), (new_start, _))| HiddenStretch {
                old_start,
                new_start,
                len: width(hidden),
            })
    }

    /// Whether the position of every hidden element is known.
    pub(crate) fn has_positions(self) -> bool {
        !self.new.iter().any(|value| {
            matches!(
                value,
                Value::Unprinted {
                    is_placed: false,
                    ..
                }
            )
        })
    }

    /// Whether this edit changes none of the elements that `other` hides as unchanged.
    fn keeps_what_is_hidden_in(self, other: ListEdit<'_>) -> bool {
        let [old, new] = [self.old, self.new].map(printed_by_position);
        other.hidden_stretches().all(|hidden| {
            old.range(hidden.old_start..hidden.old_start + hidden.len)
                .all(|(position, was)| {
                    new.get(&(position - hidden.old_start + hidden.new_start))
                        .is_none_or(|is| was.agrees(is, Precision::Typed))
                })
        })
    }
}

/// How many elements a value stands for: its count if it is `Unprinted`, and otherwise one.
fn width(value: &Value) -> u64 {
    match value {
        Value::Unprinted { count, .. } => u64::from(*count),
        _ => 1,
    }
}

fn with_positions(list: &[Value]) -> impl Iterator<Item = (u64, &Value)> {
    list.iter().scan(0, |next, value| {
        let position = *next;
        *next += width(value);
        Some((position, value))
    })
}

fn printed_by_position(list: &[Value]) -> BTreeMap<u64, &Value> {
    with_positions(list)
        .filter(|(_, value)| !matches!(value, Value::Unprinted { .. }))
        .collect()
}

fn compare_by_position(left: &[Value], right: &[Value], compare: CompareElements<'_>) -> Equality {
    let right = printed_by_position(right);
    let both = printed_by_position(left)
        .into_iter()
        .filter_map(|(position, left)| Some((left, right.get(&position)?)));
    Equality::all(both.map(|(left, right)| compare(left, right)))
}

/// What is left of `list` once `other`'s elements are removed. Identical values cancel first. Then
/// any two secrets that read the same do, since only a plan's JSON can tell all secrets apart.
fn surplus<'a>(list: &'a [Value], other: &[Value]) -> Vec<&'a Value> {
    let other_surplus = without(other.iter(), list.iter(), Value::clone);
    let own_surplus = without(list.iter(), other.iter(), Value::clone);
    without(own_surplus, other_surplus, Value::without_digest)
}

/// The values of `list`, less one for each value of `other` that has the same `key`.
fn without<'a, 'b>(
    list: impl IntoIterator<Item = &'a Value>,
    other: impl IntoIterator<Item = &'b Value>,
    key: fn(&Value) -> Value,
) -> Vec<&'a Value> {
    let mut counts: foldhash::HashMap<Value, usize> = foldhash::HashMap::default();
    for value in other {
        *counts.entry(key(value)).or_default() += 1;
    }
    let mut remaining = Vec::new();
    for value in list {
        match counts.get_mut(&key(value)) {
            Some(count) if *count > 0 => *count -= 1,
            _ => remaining.push(value),
        }
    }
    remaining
}

/// Compares two lists regardless of order, by finding a partner in `right` for each value of
/// `left`.
fn compare_unordered(
    mut left: Vec<&Value>,
    mut right: Vec<&Value>,
    compare: CompareElements<'_>,
) -> Equality {
    if left.len() != right.len() {
        return Equality::Different;
    }
    left.sort();
    right.sort();
    let mut answers = Vec::new();
    // Exact matches go first, so that a placeholder such as `***`, which agrees with anything,
    // cannot take the partner of another value.
    left.retain(|value| match right.binary_search(value) {
        Ok(at) => {
            answers.push(compare(value, right.remove(at)));
            false
        }
        Err(_) => true,
    });
    while let Some(value) = left.pop() {
        let mut nearest = right.iter().enumerate().rev().take(MAX_PARTNERS_TRIED);
        let Some((at, _)) = nearest.find(|(_, other)| compare(value, other).agrees()) else {
            return Equality::Different;
        };
        answers.push(compare(value, right.remove(at)));
    }
    Equality::all(answers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::built::string;

    /// Builds a list from words. A number stands for that many hidden elements of a list, and `?`
    /// for one hidden element of a set.
    fn list(words: &str) -> Value {
        let element = |word: &str| match word.parse() {
            Ok(count) => Value::Unprinted {
                count,
                is_placed: true,
            },
            Err(_) if word == "?" => Value::Unprinted {
                count: 1,
                is_placed: false,
            },
            Err(_) => string(word),
        };
        Value::List(words.split(' ').map(element).collect())
    }

    #[test]
    fn edits_agree_only_if_they_can_be_the_same_edit_of_the_same_list() {
        for (left, right, agree) in [
            (["2 c", "2 c d"], ["a b c", "a b c d"], true),
            (["2 c", "2 c d"], ["a 2", "d a 2"], false),
            (["2 c", "2 c d"], ["a b c", "b a c d"], false),
            (["2 c", "2 c d"], ["a b c", "a x c d"], false),
            (["2 c", "2 c d"], ["1 c", "1 c d"], false),
            (["2 c", "2 c d"], ["2 x", "2 x d"], false),
            (["a ?", "c ?"], ["a b", "b c"], true),
            (["a ?", "c ?"], ["a b", "a c"], false),
        ] {
            let [left, right] = [left, right].map(|lists| lists.map(list));
            let [left, right] =
                [&left, &right].map(|[old, new]| ListEdit::new(Some(old), new).unwrap());
            for (left, right) in [(left, right), (right, left)] {
                assert_eq!(
                    left.compare(right, &|left, right| left.compare(right, Precision::Typed))
                        .agrees(),
                    agree,
                    "{:?} {:?}",
                    left.new,
                    right.new
                );
            }
        }
    }
}
