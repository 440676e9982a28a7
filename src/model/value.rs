//! The value of an attribute, an output or a request parameter, and how two values compare.
//!
//! A log often does not show a value: it may be unknown, sensitive or left out of a plan's text.
//! [`Value`] has a variant for each such case, so that a comparison can answer "unsure".
//!
//! In a text, this tool has masked noise such as ids (`‹id›`) and redacted secrets (`‹secret›`). A
//! snapshot is a file in which this tool has saved what it read from a log.

use std::fmt;

use super::{Equality, Piece, SecretDigest, Text, Unsure};

/// A log's own text, not yet redacted. Most values are short enough to be held inline.
pub(crate) type Raw = ecow::EcoString;

/// A scalar or a list of scalars. An object, or a list of objects, is stored as one value for each
/// path inside it. `T` is [`Raw`] until the text is redacted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Value<T = Text> {
    Null,
    Bool(bool),
    Number(T),
    String(T),
    /// From a source that prints every type in the same way: a URL-encoded form, or Terraform 0.11.
    Untyped(T),
    EmptyMap,
    List(Vec<Value<T>>),
    /// Unchanged elements that a plan's text only counts: `# (3 unchanged elements hidden)`.
    /// `is_placed` says whether the text shows their position in the list. It is false for a set
    /// and for blocks.
    Unprinted {
        count: u32,
        is_placed: bool,
    },
    /// `(known after apply)` in a plan.
    Unknown,
    /// A value that may have been generated anew in this run; the log does not show whether it was.
    /// Such a value never counts as different from another value.
    Uncertain,
    /// Terraform marks the value as sensitive. A plan's JSON still contains the value, and in that
    /// case the variant holds a digest (a hash) for comparing. The digest is never written out.
    Sensitive(Option<SecretDigest>),
    /// Several runs were given as the baseline, and they disagree about this value. So neither the
    /// value nor its absence is a difference.
    Varies,
}

/// How strictly two values can be compared, given the way in which each log prints them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precision {
    /// Both logs show types, so `1` and `"1"` differ.
    Typed,
    /// The logs print types differently.
    Untyped,
    /// One side is from version 1 of the snapshot format, which stored no types and masked more of
    /// each text.
    Format1,
}

impl<T: AsRef<str>> Value<T> {
    /// Marks an edited list whose old and new elements another Terraform release could pair
    /// differently, as when elements move. The position of each element is still known. The marker
    /// stands for no elements, and is stored at a path such as `rule[?]`: see
    /// [`Path::unplaced_mark`](super::Path::unplaced_mark).
    pub(crate) const PAIRED_BY_RELEASE: Self = Value::Unprinted {
        count: 0,
        is_placed: true,
    };

    pub(crate) fn map<U>(&self, convert: &impl Fn(&T) -> U) -> Value<U> {
        match self {
            Value::Null => Value::Null,
            Value::Bool(flag) => Value::Bool(*flag),
            Value::Number(text) => Value::Number(convert(text)),
            Value::String(text) => Value::String(convert(text)),
            Value::Untyped(text) => Value::Untyped(convert(text)),
            Value::EmptyMap => Value::EmptyMap,
            Value::List(items) => Value::List(items.iter().map(|item| item.map(convert)).collect()),
            &Value::Unprinted { count, is_placed } => Value::Unprinted { count, is_placed },
            Value::Unknown => Value::Unknown,
            Value::Uncertain => Value::Uncertain,
            Value::Sensitive(digest) => Value::Sensitive(*digest),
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

    pub(crate) fn elements(&self) -> Option<&[Value<T>]> {
        match self {
            Value::List(elements) => Some(elements),
            _ => None,
        }
    }

    /// The elements of a list, or else the value alone.
    pub(crate) fn elements_or_itself(&self) -> &[Value<T>] {
        self.elements().unwrap_or(std::slice::from_ref(self))
    }

    pub(crate) fn is_sensitive(&self) -> bool {
        matches!(self, Value::Sensitive(_))
    }

    /// Whether the value is null, `""`, `[]` or `{}`. Some releases print such values, and others
    /// leave them out.
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Value::Null | Value::EmptyMap => true,
            Value::List(items) => items.is_empty(),
            _ => self.text().is_some_and(|text| text.as_ref().is_empty()),
        }
    }
}

impl Value {
    pub(crate) fn compare(&self, other: &Value, precision: Precision) -> Equality {
        let either = |holds: fn(&Value) -> bool| holds(self) || holds(other);
        if either(|value| matches!(value, Value::Varies)) {
            return Equality::Unsure(Unsure::Varies);
        }
        if either(|value| matches!(value, Value::Uncertain)) {
            return Equality::Unsure(Unsure::Generated);
        }
        match (self, other) {
            (Value::Unknown, Value::Unknown) => Equality::Equal,
            (Value::Sensitive(Some(left)), Value::Sensitive(Some(right))) => {
                Equality::of(left.matches(*right))
            }
            (Value::Sensitive(_), Value::Sensitive(_)) => Equality::Unsure(Unsure::Sensitive),
            (Value::List(left), Value::List(right)) if left.len() == right.len() => {
                let pairs = left.iter().zip(right);
                Equality::all(pairs.map(|(left, right)| left.compare(right, precision)))
            }
            // `***` can stand for a value of any type, but not an empty one.
            _ if either(Value::is_starred_out) && !either(Value::is_empty) => {
                Equality::Unsure(Unsure::StarredOut)
            }
            _ if either(Value::is_withheld) => self.compare_withheld(other, precision),
            _ => self.compare_printed(other, precision),
        }
    }

    /// Compares two values of which at least one is `(known after apply)` or `(sensitive value)`.
    fn compare_withheld(&self, other: &Value, precision: Precision) -> Equality {
        // One plan may already know an id that the other prints as `(known after apply)`. That is
        // not a difference.
        if let (Value::Unknown, known) | (known, Value::Unknown) = (self, other)
            && known.may_be_unknown_elsewhere()
        {
            Equality::Equal
        } else if precision == Precision::Typed {
            // Both logs print values alike, so the placeholder itself is a difference.
            Equality::Different
        } else if self.is_sensitive() || other.is_sensitive() {
            Equality::Unsure(Unsure::Sensitive)
        } else {
            Equality::Unsure(Unsure::Generated)
        }
    }

    /// Compares two values that both logs show.
    fn compare_printed(&self, other: &Value, precision: Precision) -> Equality {
        if precision == Precision::Typed && !self.has_type_of(other) {
            Equality::Different
        } else if let Some((left, right)) = self.text().zip(other.text()) {
            match precision {
                Precision::Format1 => super::format_1::compare(left, right),
                Precision::Typed | Precision::Untyped => left.compare(right),
            }
        } else if self.is_empty() && other.is_empty() {
            Equality::Equal
        } else if self.elements().is_some() && other.elements().is_some() {
            // `compare` has dealt with lists of the same length, so these differ in length.
            Equality::Different
        } else {
            // What is left compares as text, so that `true` equals an untyped `"true"`.
            Equality::of(self.to_string() == other.to_string())
        }
    }

    /// Whether the two values are equal, or at least not known to differ.
    pub(crate) fn agrees(&self, other: &Value, precision: Precision) -> bool {
        self.compare(other, precision).agrees()
    }

    /// Whether it is a text, or a list of texts, in which nothing is masked, redacted or replaced
    /// by `***`.
    pub(crate) fn is_literal(&self) -> bool {
        match self {
            Value::List(items) => items.iter().all(Value::is_literal),
            _ => self.text().is_some_and(Text::is_literal),
        }
    }

    /// Whether the real value is left open: this is a placeholder that could stand for any value,
    /// even a list or an object.
    pub(crate) fn is_open(&self) -> bool {
        self.is_withheld()
            || matches!(self, Value::Uncertain | Value::Varies)
            || self.is_starred_out()
    }

    /// Whether Terraform printed `(known after apply)` or `(sensitive value)` in place of the
    /// value. With `Precision::Typed`, that in itself counts as a difference from an ordinary
    /// value.
    pub(crate) fn is_withheld(&self) -> bool {
        matches!(self, Value::Unknown | Value::Sensitive(_))
    }

    /// Whether the whole value is secret: Terraform marks it as sensitive, or this tool redacted
    /// it.
    pub(crate) fn is_secret(&self) -> bool {
        self.is_sensitive() || self.text().is_some_and(Text::is_all_secret)
    }

    /// Whether the whole text is `***` or the like, which a CI system or a person put in the log.
    fn is_starred_out(&self) -> bool {
        self.text()
            .filter(|text| text.may_start_hidden())
            .is_some_and(|text| text.pieces().eq([Piece::Hidden]))
    }

    /// The value as a snapshot would hold it, which is without the digests of its secrets.
    pub(crate) fn without_digest(&self) -> Value {
        match self {
            Value::Sensitive(_) => Value::Sensitive(None),
            Value::List(items) => Value::List(items.iter().map(Value::without_digest).collect()),
            other => other.map(&|text| text.shown.clone().into()),
        }
    }

    /// Whether another plan could show this value as `(known after apply)`. That holds for a
    /// generated id or a time, which one plan may already know. It does not hold for the path of a
    /// folder, which every plan knows.
    fn may_be_unknown_elsewhere(&self) -> bool {
        match self {
            Value::List(items) => items
                .iter()
                .any(|item| *item == Value::Unknown || item.may_be_unknown_elsewhere()),
            _ => self.text().is_some_and(|text| {
                text.has(|piece| matches!(piece, Piece::Generated(_) | Piece::Masked(_)))
            }),
        }
    }

    /// Whether a part of the value differs from run to run: an id, a time, a folder, or an element
    /// that is `(known after apply)`.
    pub(crate) fn is_generated(&self) -> bool {
        match self {
            Value::List(items) => items
                .iter()
                .any(|item| *item == Value::Unknown || item.is_generated()),
            _ => self.text().is_some_and(|text| {
                text.may_have_mask()
                    && text.has(|piece| {
                        matches!(
                            piece,
                            Piece::Generated(_) | Piece::Masked(_) | Piece::Folder(_)
                        )
                    })
            }),
        }
    }

    /// Whether this value's text occurs in `whole` with no letter or digit on either side. Always
    /// false if this value is a placeholder or a secret.
    pub(crate) fn stands_in(&self, whole: &Value) -> bool {
        !self.is_open()
            && !self.is_secret()
            && crate::model::text::stands_whole_in(&self.to_string(), &whole.to_string())
    }

    /// Whether the value, or one of its elements, is `(known after apply)`.
    pub(crate) fn has_unknown(&self) -> bool {
        *self == Value::Unknown
            || matches!(self, Value::List(items) if items.contains(&Value::Unknown))
    }

    /// Whether the two values can be of the same type. An untyped value fits any type.
    fn has_type_of(&self, other: &Value) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
            || [self, other]
                .iter()
                .any(|value| matches!(value, Value::Untyped(_)))
    }

    /// The value with quotes and brackets, as Terraform would write it, so that its type shows.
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
            other => other.to_string(),
        }
    }
}

/// Writes strings without quotes and lists without brackets, unless they are empty.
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
            Value::Unprinted { count, .. } => write!(f, "({count} unchanged)"),
            Value::Unknown => f.write_str("‹unknown›"),
            Value::Uncertain => f.write_str("‹uncertain›"),
            Value::Sensitive(_) => f.write_str("‹sensitive›"),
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
        // `sensitive(0)` has no digest.
        let sensitive = |digest: u64| {
            Value::Sensitive((digest > 0).then(|| SecretDigest::new(digest << 32, 0)))
        };
        // The flags say whether the values agree with `Precision::Typed` and with `Untyped`.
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
            (sensitive(0), string("‹secret›"), false, true),
            (sensitive(0), Value::Unknown, false, true),
            (sensitive(0), string("***"), true, true),
            (Value::Uncertain, number(1), true, true),
            (sensitive(1), sensitive(2), false, false),
            (sensitive(1), sensitive(0), true, true),
            (string("‹secret›"), string(""), false, false),
            (string("‹secret›"), Value::Null, false, false),
            (string("***"), Value::Null, false, false),
            (Value::Unknown, string("‹dir›/src"), false, true),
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
