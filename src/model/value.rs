//! The value of an attribute, an output or a request's parameter.

use std::fmt;

use super::{Piece, Text};

/// A log's own text, not yet redacted. Most values are short enough to be held inline.
pub(crate) type Raw = ecow::EcoString;

/// Objects, and lists of them, are told by the paths of what is in them. `T` is [`Raw`] until it is redacted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Value<T = Text> {
    Null,
    Bool(bool),
    Number(T),
    String(T),
    /// From a source that prints every type alike: a form, or Terraform 0.11.
    Untyped(T),
    EmptyMap,
    List(Vec<Value<T>>),
    /// An element that the change takes out of a list.
    Removed(Box<Value<T>>),
    /// The plan does not know it yet.
    Unknown,
    /// It may be generated, and the log does not let that be told. It matches anything.
    Uncertain,
    /// Terraform did not print it.
    Sensitive,
    /// Good runs disagree about it, so neither its value nor its absence means anything.
    Varies,
}

/// How much of a difference in print is a difference in value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precision {
    Typed,
    /// The logs print types differently.
    Untyped,
    /// One side is from a snapshot of format 1, which has no types and wider masks.
    Flat,
}

impl<T: AsRef<str>> Value<T> {
    pub(crate) fn map<U>(&self, convert: &impl Fn(&T) -> U) -> Value<U> {
        match self {
            Value::Null => Value::Null,
            Value::Bool(flag) => Value::Bool(*flag),
            Value::Number(text) => Value::Number(convert(text)),
            Value::String(text) => Value::String(convert(text)),
            Value::Untyped(text) => Value::Untyped(convert(text)),
            Value::EmptyMap => Value::EmptyMap,
            Value::List(items) => Value::List(items.iter().map(|item| item.map(convert)).collect()),
            Value::Removed(item) => Value::Removed(Box::new(item.map(convert))),
            Value::Unknown => Value::Unknown,
            Value::Uncertain => Value::Uncertain,
            Value::Sensitive => Value::Sensitive,
            Value::Varies => Value::Varies,
        }
    }

    /// The text of a number or a string.
    pub(crate) fn text(&self) -> Option<&T> {
        match self {
            Value::Number(text) | Value::String(text) | Value::Untyped(text) => Some(text),
            _ => None,
        }
    }

    /// Some releases print such a value, and others leave it out.
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Value::Null | Value::EmptyMap => true,
            Value::List(items) => items.is_empty(),
            _ => self.text().is_some_and(|text| text.as_ref().is_empty()),
        }
    }
}

impl Value {
    pub(crate) fn agrees(&self, other: &Value, precision: Precision) -> bool {
        match (self, other) {
            (withheld @ (Value::Unknown | Value::Sensitive), other)
            | (other, withheld @ (Value::Unknown | Value::Sensitive))
                if precision == Precision::Typed =>
            {
                withheld == other
                    || other.matches_anything()
                    || *withheld == Value::Unknown && other.is_generated()
            }
            _ if self.is_open() && self.text().is_none()
                || other.is_open() && other.text().is_none() =>
            {
                true
            }
            (Value::List(left), Value::List(right)) => {
                left.len() == right.len()
                    && left
                        .iter()
                        .zip(right)
                        .all(|(left, right)| left.agrees(right, precision))
            }
            (Value::Removed(left), Value::Removed(right)) => left.agrees(right, precision),
            _ if !self.has_type_of(other) && precision == Precision::Typed => false,
            _ => match (self.text(), other.text()) {
                (Some(left), Some(right)) if precision == Precision::Flat => {
                    super::flat::agree(left, right)
                }
                (Some(left), Some(right)) => left.agrees(right),
                _ if self.is_empty() && other.is_empty() => true,
                _ => self.is_open() || other.is_open() || self.to_string() == other.to_string(),
            },
        }
    }

    /// Whether anything at all may be behind it.
    pub(crate) fn is_open(&self) -> bool {
        self.is_withheld()
            || self.matches_anything()
            || self.text().is_some_and(Text::is_all_secret)
    }

    /// Terraform itself did not print it, and that is a fact of its own.
    pub(crate) fn is_withheld(&self) -> bool {
        matches!(self, Value::Unknown | Value::Sensitive)
    }

    fn matches_anything(&self) -> bool {
        matches!(self, Value::Uncertain | Value::Varies)
            || self
                .text()
                .is_some_and(|text| text.pieces().eq([Piece::Hidden]))
    }

    /// Whether a part of it differs from run to run.
    pub(crate) fn is_generated(&self) -> bool {
        match self {
            Value::List(items) => items
                .iter()
                .any(|item| *item == Value::Unknown || item.is_generated()),
            _ => self.text().is_some_and(|text| {
                text.has(|piece| {
                    matches!(
                        piece,
                        Piece::Generated(_) | Piece::Masked(_) | Piece::Folder
                    )
                })
            }),
        }
    }

    /// Whether it stands whole in the other's text.
    pub(crate) fn stands_in(&self, whole: &Value) -> bool {
        !self.is_open() && crate::text::stands_whole_in(&self.to_string(), &whole.to_string())
    }

    /// Whether the plan does not know it, or one of its elements.
    pub(crate) fn has_unknown(&self) -> bool {
        *self == Value::Unknown
            || matches!(self, Value::List(items) if items.contains(&Value::Unknown))
    }

    fn has_type_of(&self, other: &Value) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
            || [self, other]
                .iter()
                .any(|value| matches!(value, Value::Untyped(_)) || value.is_open())
    }

    /// As Terraform would write it, so that its type shows.
    pub(crate) fn with_type(&self) -> String {
        match self {
            Value::String(text) => serde_json::Value::from(text.as_ref()).to_string(),
            Value::List(items) => format!(
                "[{}]",
                items
                    .iter()
                    .map(Value::with_type)
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
            Value::Removed(item) => format!("- {}", item.with_type()),
            other => other.to_string(),
        }
    }
}

/// Without quotes or brackets.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => f.write_str("null"),
            Value::Bool(flag) => flag.fmt(f),
            Value::Number(text) | Value::String(text) | Value::Untyped(text)
                if !self.is_empty() =>
            {
                text.fmt(f)
            }
            Value::Number(_) | Value::String(_) | Value::Untyped(_) => f.write_str("\"\""),
            Value::EmptyMap => f.write_str("{}"),
            Value::List(items) if items.is_empty() => f.write_str("[]"),
            Value::List(items) => f.write_str(
                &items
                    .iter()
                    .map(Value::to_string)
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
            Value::Removed(item) => write!(f, "- {item}"),
            Value::Unknown => f.write_str("‹unknown›"),
            Value::Uncertain => f.write_str("‹uncertain›"),
            Value::Sensitive => f.write_str("‹sensitive›"),
            Value::Varies => f.write_str("‹varies›"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::built::{number, string, text};

    #[test]
    fn types_and_structure_count_where_both_logs_print_them() {
        let list = |items: &[Value]| Value::List(items.to_vec());
        let removed = |name| Value::Removed(Box::new(string(name)));
        for (left, right, typed, untyped) in [
            (number(1), string("1"), false, true),
            (number(1), Value::Untyped(text("1")), true, true),
            (Value::Bool(true), Value::Untyped(text("true")), true, true),
            (Value::Bool(true), Value::Bool(false), false, false),
            (Value::Null, string("null"), false, true),
            (Value::Null, list(&[]), false, true),
            (
                list(&[string("a, b")]),
                list(&[string("a"), string("b")]),
                false,
                false,
            ),
            (
                list(&[string("a"), string("b")]),
                list(&[string("b"), string("a")]),
                false,
                false,
            ),
            (
                list(&[Value::Unknown]),
                list(&[Value::Unknown, Value::Unknown]),
                false,
                false,
            ),
            (list(&[Value::Unknown]), list(&[string("a")]), false, true),
            (Value::Unknown, string("vpc-‹id›"), true, true),
            (Value::Sensitive, string("‹secret›"), false, true),
            (Value::Sensitive, Value::Unknown, false, true),
            (Value::Sensitive, string("***"), true, true),
            (Value::Uncertain, number(1), true, true),
            (list(&[removed("a")]), list(&[string("a")]), false, false),
            (list(&[removed("a")]), list(&[removed("b")]), false, false),
            (string("***"), list(&[number(1)]), true, true),
            (Value::Varies, Value::EmptyMap, true, true),
        ] {
            for (left, right) in [(&left, &right), (&right, &left)] {
                let answers = [Precision::Typed, Precision::Untyped]
                    .map(|precision| left.agrees(right, precision));
                assert_eq!(
                    answers,
                    [typed, untyped],
                    "{} {}",
                    left.with_type(),
                    right.with_type()
                );
            }
        }
    }
}
