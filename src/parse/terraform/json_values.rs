//! Builds the tree of a value in a plan's JSON or in a `-json` message.
//!
//! The tree is shaped as the plan's text would print the value, so that the text and the JSON of
//! one plan compare equal.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::model::limits::{LimitExceeded, VALUE_DEPTH};
use crate::model::tree::{self, ValueNode, ValueShape};
use crate::model::{LineNumber, Raw, Value};

/// A value with its unknown and sensitive marks, which Terraform gives as separate trees of the
/// same shape (`after_unknown`, `after_sensitive`).
#[derive(Clone, Copy)]
pub(super) struct Marked<'a> {
    /// Kept as raw JSON, because a number can have more digits than 64 bits hold.
    pub value: &'a RawValue,
    pub unknown: &'a Json,
    pub sensitive: &'a Json,
}

impl<'a> Marked<'a> {
    /// A value with no part that is unknown or sensitive.
    pub(super) fn plain(value: &'a RawValue) -> Self {
        Marked {
            value,
            unknown: &Json::Null,
            sensitive: &Json::Null,
        }
    }

    /// The element or member `value`, with the marks that are at `index`.
    fn part(self, value: &'a RawValue, index: impl serde_json::value::Index + Copy) -> Self {
        Marked {
            value,
            unknown: &self.unknown[index],
            // Every part of a sensitive value is sensitive.
            sensitive: if *self.sensitive == true {
                self.sensitive
            } else {
                &self.sensitive[index]
            },
        }
    }
}

/// Where a value is, which decides how Terraform's text output would print it.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    /// An output value after an apply. Terraform prints a string that holds JSON as a plain string
    /// here, and not as `jsonencode(...)`.
    FinalOutput,
    /// A value that the configuration sets. Its null members are kept.
    Argument,
    /// A block. The JSON gives its unset attributes as null, and the plan's text leaves them out.
    Block,
    /// A resource. The function says whether the attribute with a given name is an `Argument`. Any
    /// other attribute is treated as a `Block`.
    Resource(&'a dyn Fn(&str) -> bool),
}

pub(super) struct JsonValues {
    pub line: LineNumber,
    /// The strings that were marked sensitive. They may also appear elsewhere, unmarked.
    pub secrets: Vec<Raw>,
}

impl JsonValues {
    pub(super) fn new(line: LineNumber) -> JsonValues {
        JsonValues {
            line,
            secrets: Vec::new(),
        }
    }

    /// Builds the tree of a whole value. Returns `None` for null.
    pub(super) fn root(
        &mut self,
        marked: Marked<'_>,
        place: Place<'_>,
    ) -> Result<Option<ValueNode>> {
        let node = self.node(marked, place, 0)?;
        Ok(if node.is_null() { None } else { Some(node) })
    }

    fn node(&mut self, marked: Marked<'_>, place: Place<'_>, depth: usize) -> Result<ValueNode> {
        if depth > VALUE_DEPTH {
            bail!(LimitExceeded::Nesting(self.line));
        }
        let shape = if *marked.unknown == true {
            ValueShape::Leaf(Value::Unknown)
        } else {
            self.shape(marked, place, depth)?
        };
        Ok(ValueNode {
            is_sensitive: *marked.sensitive == true,
            ..ValueNode::new(shape, self.line)
        })
    }

    fn shape(&mut self, marked: Marked<'_>, place: Place<'_>, depth: usize) -> Result<ValueShape> {
        let text = marked.value.get();
        Ok(match text.as_bytes().first() {
            Some(b'{') => self.object(marked, place, depth)?,
            Some(b'[') => self.list(marked, place, depth)?,
            Some(b'"') => self.string(serde_json::from_str(text)?, marked, place, depth),
            Some(b't' | b'f') => ValueShape::Leaf(Value::Bool(text == "true")),
            Some(b'n') | None => ValueShape::Leaf(Value::Null),
            Some(_) => ValueShape::Leaf(tree::number(text)),
        })
    }

    fn list(&mut self, marked: Marked<'_>, place: Place<'_>, depth: usize) -> Result<ValueShape> {
        let elements: Vec<&RawValue> = serde_json::from_str(marked.value.get())?;
        let mut nodes = Vec::with_capacity(elements.len());
        for (index, element) in elements.into_iter().enumerate() {
            nodes.push(self.node(marked.part(element, index), place, depth + 1)?);
        }
        Ok(ValueShape::list(nodes))
    }

    fn object(&mut self, marked: Marked<'_>, place: Place<'_>, depth: usize) -> Result<ValueShape> {
        let mut values: BTreeMap<String, &RawValue> = serde_json::from_str(marked.value.get())?;
        // An unknown member is missing from the value, and appears only in the marks.
        for (name, mark) in marked.unknown.as_object().into_iter().flatten() {
            if *mark == true {
                values.entry(name.clone()).or_insert(RawValue::NULL);
            }
        }
        let mut members = Vec::with_capacity(values.len());
        for (name, value) in &values {
            let inner = match place {
                Place::Resource(is_argument) if is_argument(name) => Place::Argument,
                Place::Resource(_) => Place::Block,
                other => other,
            };
            let node = self.node(marked.part(value, name), inner, depth + 1)?;
            if !node.is_null() || matches!(place, Place::Argument | Place::FinalOutput) {
                members.push((name.as_str().into(), node));
            }
        }
        Ok(ValueShape::object(members))
    }

    fn string(
        &mut self,
        text: String,
        marked: Marked<'_>,
        place: Place<'_>,
        depth: usize,
    ) -> ValueShape {
        if *marked.sensitive == true {
            self.secrets.push(text.as_str().into());
        }
        // The text of a final output prints a multi-line string as a heredoc, and does not decode
        // JSON. Elsewhere, decode a string that holds JSON, as the plan's `jsonencode(...)` does.
        // Decode a sensitive string too, so that it compares equal to the same string in a plan
        // where it is not sensitive.
        if matches!(place, Place::FinalOutput) {
            if *marked.sensitive != true && text.contains('\n') {
                // Trim the string as a heredoc is trimmed.
                return ValueShape::Leaf(super::ui::multi_line(text.into()));
            }
        } else if text.starts_with(['{', '['])
            && let Ok(inner) = serde_json::from_str(&text)
            && let Ok(inner) = self.node(Marked::plain(inner), Place::Argument, depth + 1)
        {
            return ValueShape::Json(Box::new(inner));
        }
        ValueShape::Leaf(Value::String(text.into()))
    }
}
