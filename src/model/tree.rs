//! A nested value, whether it was logged as plan text, in a `-json` message or in a plan's JSON.
//!
//! The parser for each of these formats only builds this tree. `terraform/edits/mod.rs` then turns
//! the old and the new tree into attributes, so one change gives the same attributes however it was
//! logged.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;

use super::{LineNumber, Raw, SecretDigest, Value, without_outer_space};

#[derive(Clone, Debug)]
pub(crate) struct ValueNode {
    pub shape: ValueShape,
    pub line: LineNumber,
    /// Terraform marks it as sensitive. `shape` may still have the content, as it does in the JSON
    /// of a plan.
    pub is_sensitive: bool,
    /// The plan says `# forces replacement` beside it.
    pub forces_replacement: bool,
    /// The plan marks it as changed, although its old and new values may print the same.
    pub is_edited: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum ValueShape {
    /// A plain value, or an empty list or object.
    Leaf(Value<Raw>),
    List(Vec<ValueNode>),
    Object(Vec<(Raw, ValueNode)>),
    /// A string that holds JSON, which a plan prints as `jsonencode(...)`.
    Json(Box<ValueNode>),
}

impl ValueShape {
    pub(crate) fn list(elements: Vec<ValueNode>) -> ValueShape {
        if elements.is_empty() {
            return ValueShape::Leaf(Value::List(Vec::new()));
        }
        ValueShape::List(elements)
    }

    pub(crate) fn object(members: Vec<(Raw, ValueNode)>) -> ValueShape {
        if members.is_empty() {
            return ValueShape::Leaf(Value::EmptyMap);
        }
        ValueShape::Object(members)
    }
}

impl ValueNode {
    pub(crate) fn new(shape: ValueShape, line: LineNumber) -> ValueNode {
        ValueNode {
            is_sensitive: matches!(shape, ValueShape::Leaf(Value::Sensitive(_))),
            shape,
            line,
            forces_replacement: false,
            is_edited: false,
        }
    }

    /// The node's value, unless it has children. A sensitive node always counts as a leaf.
    pub(crate) fn leaf(&self) -> Option<Value<Raw>> {
        if self.is_sensitive {
            return Some(self.hidden());
        }
        match &self.shape {
            ValueShape::Leaf(value) => Some(value.clone()),
            _ => None,
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self.shape, ValueShape::Leaf(Value::Null))
    }

    /// Whether the node was printed as `(sensitive value)`, so that its content is unknown. A node
    /// from JSON can have `is_sensitive` set and still hold its content.
    pub(crate) fn is_printed_as_sensitive(&self) -> bool {
        matches!(self.shape, ValueShape::Leaf(Value::Sensitive(_)))
    }

    /// The node as a `Value::Sensitive`. If the log shows the node's content, the result has a
    /// digest (a hash) of that content, by which two sensitive values can be compared.
    pub(crate) fn hidden(&self) -> Value<Raw> {
        if self.is_printed_as_sensitive() {
            return Value::Sensitive(None);
        }
        let hashes = self.content_digest().zip(self.digest(without_outer_space));
        Value::Sensitive(hashes.map(|(exact, printed)| SecretDigest::new(exact, printed)))
    }

    pub(crate) fn elements(&self) -> Option<&[ValueNode]> {
        match &self.shape {
            ValueShape::List(elements) => Some(elements),
            ValueShape::Leaf(Value::List(_)) => Some(&[]),
            _ => None,
        }
    }

    pub(crate) fn members(&self) -> Option<&[(Raw, ValueNode)]> {
        match &self.shape {
            ValueShape::Object(members) => Some(members),
            ValueShape::Leaf(Value::EmptyMap) => Some(&[]),
            _ => None,
        }
    }

    /// How many elements the node stands for, if it is `# (3 unchanged elements hidden)`.
    pub(crate) fn unprinted_count(&self) -> Option<usize> {
        match self.shape {
            ValueShape::Leaf(Value::Unprinted { count, .. }) => Some(count as usize),
            _ => None,
        }
    }

    /// Whether it is, or holds, a count such as `# (3 unchanged attributes hidden)`.
    pub(crate) fn has_unprinted(&self) -> bool {
        self.has_part(|part| part.unprinted_count().is_some())
    }

    /// Whether this node, or any inside it, is wanted.
    pub(crate) fn has_part(&self, is_wanted: fn(&ValueNode) -> bool) -> bool {
        is_wanted(self)
            || match &self.shape {
                ValueShape::Leaf(_) => false,
                ValueShape::Json(inner) => inner.has_part(is_wanted),
                ValueShape::List(elements) => elements.iter().any(|it| it.has_part(is_wanted)),
                ValueShape::Object(members) => members.iter().any(|(_, it)| it.has_part(is_wanted)),
            }
    }

    /// Whether a plan's text leaves out some of this value, as it does when it prints only an edit.
    pub(crate) fn is_partial(&self) -> bool {
        match &self.shape {
            ValueShape::Leaf(Value::Unprinted { .. }) => true,
            // The plan printed `(sensitive value)`. That counts as partial if the value changed. It
            // also counts if this side of the change (old or new) is not sensitive itself, and is
            // hidden only because the other side is sensitive.
            ValueShape::Leaf(Value::Sensitive(_)) => self.is_edited || !self.is_sensitive,
            // An edited heredoc does not show the white space around its old or its new text.
            ValueShape::Leaf(_) => self.is_edited,
            ValueShape::Json(inner) => inner.is_partial(),
            ValueShape::List(elements) => elements.iter().any(ValueNode::is_partial),
            ValueShape::Object(members) => members.iter().any(|(_, member)| member.is_partial()),
        }
    }

    /// Whether this node, the new side of a change, is the same as `old`.
    pub(crate) fn is_unchanged_from(&self, old: &ValueNode) -> bool {
        if self.is_edited || self.is_sensitive != old.is_sensitive {
            return false;
        }
        match (&self.shape, &old.shape) {
            (ValueShape::Leaf(new), ValueShape::Leaf(old)) => new == old,
            (ValueShape::Json(new), ValueShape::Json(old)) => new.is_unchanged_from(old),
            (ValueShape::List(new), ValueShape::List(old)) => {
                new.len() == old.len()
                    && new
                        .iter()
                        .zip(old)
                        .all(|(new, old)| new.is_unchanged_from(old))
            }
            (ValueShape::Object(new), ValueShape::Object(old)) => {
                new.len() == old.len()
                    && new
                        .iter()
                        .zip(old)
                        .all(|((new_name, new), (old_name, old))| {
                            new_name == old_name && new.is_unchanged_from(old)
                        })
            }
            _ => false,
        }
    }

    /// A hash of the node's content. `None` if any part is `(known after apply)` or is marked
    /// `is_edited`.
    pub(crate) fn content_digest(&self) -> Option<u64> {
        self.digest(|text| text)
    }

    /// `hashed` gives the part of each string that counts.
    fn digest(&self, hashed: fn(&str) -> &str) -> Option<u64> {
        let mut hasher = FixedState::default().build_hasher();
        self.hash_content(&mut hasher, hashed)?;
        Some(hasher.finish())
    }

    /// Returns `None` if the content has no digest.
    fn hash_content(&self, hasher: &mut impl Hasher, hashed: fn(&str) -> &str) -> Option<()> {
        if self.is_edited {
            return None;
        }
        std::mem::discriminant(&self.shape).hash(hasher);
        match &self.shape {
            ValueShape::Leaf(Value::Unknown) => return None,
            ValueShape::Leaf(value @ Value::String(text)) => {
                (std::mem::discriminant(value), hashed(text)).hash(hasher);
            }
            ValueShape::Leaf(value) => value.hash(hasher),
            ValueShape::Json(inner) => inner.hash_content(hasher, hashed)?,
            ValueShape::List(elements) => {
                elements.len().hash(hasher);
                for element in elements {
                    element.hash_content(hasher, hashed)?;
                }
            }
            ValueShape::Object(members) => {
                members.len().hash(hasher);
                for (name, member) in members {
                    name.hash(hasher);
                    member.hash_content(hasher, hashed)?;
                }
            }
        }
        Some(())
    }
}

/// A number as Terraform prints it, which is never with an exponent.
pub(crate) fn number(text: &str) -> Value<Raw> {
    match text.parse::<f64>() {
        Ok(number) if text.contains(['e', 'E']) && number.is_finite() => {
            Value::Number(number.to_string().into())
        }
        _ => Value::Number(text.into()),
    }
}
