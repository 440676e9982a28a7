//! `ValuePool` stores the attributes and the ids that a command's log prints, with few repeats.
//!
//! The instances of a block mostly have the same attributes. What differs between them is short
//! text that the log repeats, such as an id that is printed when its object is created and again in
//! an output. So short text is interned, and an attribute is a few indexes.

use std::borrow::Cow;

use string_interner::DefaultStringInterner;

use super::command_log::TextId;
use crate::model::Path;
use crate::model::text::Pool;
use crate::parse::terraform::{After, Attribute, Printed};

/// A longer string keeps its own buffer, which its fact can share instead of copying it.
const MAX_INTERNED_LEN: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct ValuePool {
    attributes: Pool<PooledAttribute>,
    /// Ids, paths and short strings.
    texts: DefaultStringInterner,
    /// Every value that is not a short string.
    others: Pool<Printed>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct PooledAttribute {
    path: TextId,
    before: Option<PooledValue>,
    after: After<PooledValue>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PooledValue {
    ShortString(TextId),
    /// An index into `ValuePool::others`.
    Other(u32),
}

/// A borrowed [`Attribute`], without its line.
#[derive(Clone, Copy)]
pub(super) struct AttributeRef<'a> {
    pub path: Path<&'a str>,
    pub before: Option<PrintedRef<'a>>,
    pub after: After<PrintedRef<'a>>,
}

/// A borrowed [`Printed`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum PrintedRef<'a> {
    ShortString(&'a str),
    Other(&'a Printed),
}

impl ValuePool {
    /// Stores an attribute without its line, and returns its index.
    pub(super) fn add(&mut self, attribute: Attribute) -> u32 {
        let pooled = PooledAttribute {
            path: self.intern(attribute.path.as_str()),
            before: attribute.before.map(|value| self.add_value(value)),
            after: attribute.after.map(|value| self.add_value(value)),
        };
        self.attributes.add(pooled)
    }

    fn add_value(&mut self, value: Printed) -> PooledValue {
        match PrintedRef::of(&value) {
            PrintedRef::ShortString(text) => PooledValue::ShortString(self.intern(text)),
            PrintedRef::Other(_) => PooledValue::Other(self.others.add(value)),
        }
    }

    pub(super) fn intern(&mut self, text: &str) -> TextId {
        self.texts.get_or_intern(text)
    }

    pub(super) fn text(&self, id: TextId) -> &str {
        self.texts.resolve(id).unwrap_or("")
    }

    /// The attribute for which `add` returned `index`.
    #[inline]
    pub(super) fn attribute(&self, index: u32) -> AttributeRef<'_> {
        let pooled = &self.attributes[index as usize];
        let value = |value| match value {
            PooledValue::ShortString(id) => PrintedRef::ShortString(self.text(id)),
            PooledValue::Other(index) => PrintedRef::Other(&self.others[index as usize]),
        };
        AttributeRef {
            path: Path::borrowed(self.text(pooled.path)),
            before: pooled.before.map(value),
            after: pooled.after.map(value),
        }
    }

    /// The attributes of all vertices, with few repeats.
    pub(super) fn attributes(&self) -> impl ExactSizeIterator<Item = AttributeRef<'_>> {
        (0..self.attributes.len() as u32).map(|index| self.attribute(index))
    }

    pub(super) fn has_same_texts(&self, other: &ValuePool) -> bool {
        self.texts == other.texts
    }

    /// Frees the spare capacity.
    pub(super) fn shrink(&mut self) {
        self.attributes.shrink();
        self.texts.shrink_to_fit();
        self.others.shrink();
    }
}

impl<'a> AttributeRef<'a> {
    pub(super) fn of(attribute: &'a Attribute) -> Self {
        AttributeRef {
            path: Path::borrowed(attribute.path.as_str()),
            before: attribute.before.as_ref().map(PrintedRef::of),
            after: attribute.after.as_ref().map(PrintedRef::of),
        }
    }

    pub(super) fn old_text(self) -> Option<&'a str> {
        self.before?.text()
    }

    pub(super) fn new_text(self) -> Option<&'a str> {
        self.after.value()?.text()
    }

    /// Its old text and its new text, where it has them.
    pub(super) fn texts(self) -> impl Iterator<Item = &'a str> {
        self.old_text().into_iter().chain(self.new_text())
    }

    /// Whether its new value is `(known after apply)`.
    pub(super) fn becomes_unknown(self) -> bool {
        self.after == After::Set(PrintedRef::Other(&Printed::Unknown))
    }
}

impl<'a> PrintedRef<'a> {
    fn of(value: &'a Printed) -> Self {
        match value {
            Printed::String(text) if text.len() <= MAX_INTERNED_LEN => Self::ShortString(text),
            other => Self::Other(other),
        }
    }

    /// The text of a number or a string.
    pub(super) fn text(self) -> Option<&'a str> {
        match self {
            Self::ShortString(text) => Some(text),
            Self::Other(value) => Some(value.text()?),
        }
    }

    pub(super) fn printed(self) -> Cow<'a, Printed> {
        match self {
            Self::ShortString(text) => Cow::Owned(Printed::String(text.into())),
            Self::Other(value) => Cow::Borrowed(value),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_value_comes_back_as_it_was_added() {
        let values = [
            Printed::String("1".into()),
            Printed::Number("1".into()),
            Printed::String("x".repeat(MAX_INTERNED_LEN + 1).into()),
            Printed::List(vec![Printed::Null]),
            Printed::Unknown,
        ];
        let mut pool = ValuePool::default();
        for (before, after) in values.iter().zip(values.iter().rev()) {
            let attribute = Attribute {
                path: Path::named("size"),
                before: Some(before.clone()),
                after: After::Set(after.clone()),
                line: 7,
            };
            let index = pool.add(attribute.clone());
            let stored = pool.attribute(index);
            assert_eq!(stored.path.as_str(), "size");
            assert_eq!(*stored.before.unwrap().printed(), *before);
            assert_eq!(*stored.after.value().unwrap().printed(), *after);
            assert_eq!(
                pool.add(Attribute {
                    line: 8,
                    ..attribute
                }),
                index
            );
        }
    }
}
