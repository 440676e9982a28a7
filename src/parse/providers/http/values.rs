//! Builds the value tree of an HTTP body, from its parsed JSON, XML or URL-encoded form.
//!
//! The three encodings write one request in different ways. Here `Tag.1.Key=a&Tag.1.Value=b` and
//! `{"Tag": [{"Key": "a", "Value": "b"}]}` both become the object `Tag = { a = "b" }`.

use std::borrow::Cow;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::model::limits::VALUE_DEPTH;
use crate::model::text::Tree;
use crate::model::tree::{ValueNode, ValueShape};
use crate::model::{LineNumber, Marker, Raw, Value};

/// The line number of every node. Lines within a body are not tracked.
const NO_LINE: LineNumber = 0;

type Member<'a> = (Cow<'a, str>, Tree<'a>);

pub(super) fn value_tree(body: &Tree<'_>) -> ValueNode {
    node(body, 0)
}

fn node(tree: &Tree<'_>, depth: usize) -> ValueNode {
    // A form and XML have no types. JSON's types are dropped too, so that all three agree.
    let untyped = |text: Raw| ValueShape::Leaf(Value::Untyped(text));
    let shape = match tree {
        Tree::Null => ValueShape::Leaf(Value::Null),
        Tree::Bool(flag) => untyped(if *flag { "true" } else { "false" }.into()),
        Tree::Number(number) => untyped(ecow::eco_format!("{number}")),
        Tree::String(text) => match document_in(tree, depth) {
            Some(document) => ValueShape::Json(Box::new(node(&document, depth + 1))),
            None => untyped(text.as_ref().into()),
        },
        Tree::List(elements) => {
            ValueShape::list(elements.iter().map(|it| node(it, depth + 1)).collect())
        }
        Tree::Object(members) => {
            let members = members.iter().map(|(name, value)| (name.as_ref(), value));
            ValueShape::object(object(members, depth))
        }
    };
    ValueNode::new(shape, NO_LINE)
}

fn object<'a>(
    members: impl Iterator<Item = (&'a str, &'a Tree<'a>)>,
    depth: usize,
) -> Vec<(Raw, ValueNode)> {
    let mut nodes = Vec::with_capacity(members.size_hint().0);
    for (name, value) in members {
        push_member(&mut nodes, name, value, depth + 1);
    }
    nodes
}

/// Adds one member of an object to `nodes`. A list of name-value pairs, such as tags, becomes an
/// object. If the list has other elements too, as a container's `env` can, the member is added
/// twice under the same name: once as the object of pairs, and once as a list of the other
/// elements.
fn push_member(nodes: &mut Vec<(Raw, ValueNode)>, name: &str, value: &Tree<'_>, depth: usize) {
    if let Some(document) = document_in(value, depth) {
        return push_member(nodes, name, &document, depth + 1);
    }
    if !matches!(value, Tree::List(_) | Tree::Object(_)) {
        return nodes.push((name.into(), node(value, depth)));
    }
    // `value` may be a single pair and not a list of pairs, since XML writes a list of one element
    // just like the element.
    let pairs = named_value(value)
        .into_iter()
        .chain(elements(value).filter_map(named_value));
    let pairs = with_earlier_values(object(pairs, depth));
    if pairs.is_empty() {
        return nodes.push((name.into(), node(value, depth)));
    }
    nodes.push((
        name.into(),
        ValueNode::new(ValueShape::Object(pairs), NO_LINE),
    ));
    let others: Vec<_> = elements(value)
        .filter(|element| named_value(element).is_none())
        .map(|element| node(element, depth + 1))
        .collect();
    if !others.is_empty() {
        nodes.push((
            name.into(),
            ValueNode::new(ValueShape::List(others), NO_LINE),
        ));
    }
}

/// Leaves each name with its last value. A name can come several times, as in a rule that matches
/// two values of one query parameter. Its other values are listed under [`Marker::Earlier`].
fn with_earlier_values(pairs: Vec<(Raw, ValueNode)>) -> Vec<(Raw, ValueNode)> {
    if pairs.iter().map(|(name, _)| name).all_unique() {
        return pairs;
    }
    let mut by_name: IndexMap<Raw, Vec<ValueNode>> = IndexMap::new();
    for (name, value) in pairs {
        by_name.entry(name).or_default().push(value);
    }
    let mut members = Vec::new();
    let mut earlier = Vec::new();
    for (name, mut values) in by_name {
        members.extend(values.pop().map(|last| (name.clone(), last)));
        if !values.is_empty() {
            earlier.push((name, ValueNode::new(ValueShape::List(values), NO_LINE)));
        }
    }
    let earlier = ValueNode::new(ValueShape::Object(earlier), NO_LINE);
    members.push((Marker::Earlier.name().into(), earlier));
    members
}

/// Parses a string that holds a JSON object, as a policy in a request does.
fn document_in<'a>(tree: &'a Tree<'_>, depth: usize) -> Option<Tree<'a>> {
    let text = tree.as_str()?;
    if depth >= VALUE_DEPTH || !text.trim_ascii_start().starts_with('{') {
        return None;
    }
    serde_json::from_str(text).ok()
}

/// The elements of a list. Yields nothing for any other tree.
fn elements<'a>(tree: &'a Tree<'a>) -> impl Iterator<Item = &'a Tree<'a>> {
    match tree {
        Tree::List(elements) => elements.iter(),
        _ => [].iter(),
    }
}

/// The name and the value of a pair such as `{"Key": "team", "Value": "a"}`.
pub(crate) fn named_value<'a>(tree: &'a Tree<'a>) -> Option<(&'a str, &'a Tree<'a>)> {
    let Tree::Object(members) = tree else {
        return None;
    };
    let [first, second] = members.as_slice() else {
        return None;
    };
    let as_pair = |(key_name, key): &'a Member<'a>, (value_name, value): &'a Member<'a>| {
        if !matches!(&**value_name, "Value" | "value" | "TagValue")
            || !matches!(&**key_name, "Key" | "key" | "Name" | "name" | "TagKey")
        {
            return None;
        }
        Some((key.as_str()?, value))
    };
    as_pair(first, second).or_else(|| as_pair(second, first))
}
