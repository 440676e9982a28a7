//! Gives each value of an HTTP body its path.
//!
//! Clients build some lists from Go maps and sets, whose order differs from run to run. So
//! elements are numbered in the order of their masked values. Where the order that was sent does
//! matter, as in a container's `args`, it is a further field beside them.

use super::values::value_tree;
use crate::model::text::{Tree, sort_as_map};
use crate::model::tree::{ValueNode, ValueShape};
use crate::model::{Marker, PathBuffer, Raw, Value};

/// Information in a body other than its scalar values: empty values and the order of lists.
pub(crate) enum Structure<'a, V> {
    /// A null, which removes a field in a patch, or an empty list or object.
    Empty(&'a Value<Raw>),
    /// Several plain values, in the order in which they were sent.
    Values(&'a [&'a V]),
    /// A list of objects, in the order in which they were sent: the index that each gets after
    /// sorting, and the fields of each.
    Objects(&'a [usize], &'a [&'a [(Raw, V)]]),
}

/// A callback that makes a `V` from a field's path without indexes and the field's text.
type Read<'a, V> = dyn FnMut(&str, &str) -> V + 'a;

/// Like [`Read`], for a [`Structure`]. Returning `None` leaves the structure out.
type ReadStructure<'a, V> = dyn FnMut(&str, Structure<'_, V>) -> Option<V> + 'a;

/// Calls `take` with the path and value of each scalar in a body. If two have the same path, the
/// later one counts.
pub(crate) fn each<V: Ord>(body: &Tree<'_>, read: &mut Read<'_, V>, take: &mut dyn FnMut(&str, V)) {
    each_with_structure(body, read, &mut |_, _| None, take);
}

/// Like [`each`], but also gives empty values, and each list's order under [`Marker::Order`].
pub(crate) fn each_with_structure<'a, V: Ord>(
    body: &Tree<'_>,
    read: &mut Read<'a, V>,
    read_structure: &mut ReadStructure<'a, V>,
    take: &mut dyn FnMut(&str, V),
) {
    let mut walk = BodyWalker {
        read,
        read_structure,
        name: PathBuffer::default(),
    };
    let root = value_tree(body);
    // Clients differ in whether a call without parameters has the body `{}` or none.
    if !matches!(root.shape, ValueShape::Leaf(Value::Null | Value::EmptyMap)) {
        walk.node(&mut PathBuffer::default(), &root, &mut |path, value, _| {
            take(path, value)
        });
    }
}

struct BodyWalker<'a, 'b, V> {
    read: &'a mut Read<'b, V>,
    read_structure: &'a mut ReadStructure<'b, V>,
    name: PathBuffer,
}

#[derive(Clone, Copy)]
enum FieldKind {
    Plain,
    Structure,
}

type TakeField<'a, V> = dyn FnMut(&str, V, FieldKind) + 'a;

/// The fields of one list element. Elements sort by their scalar fields first, because snapshots of
/// formats 1 and 2 numbered them by those alone.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Element<V> {
    plain: Vec<(Raw, V)>,
    structure: Vec<(Raw, V)>,
    sent_at: usize,
}

fn plain_text(node: &ValueNode) -> Option<&str> {
    match &node.shape {
        ValueShape::Leaf(Value::Untyped(text)) => Some(text),
        _ => None,
    }
}

fn take_order<V>(list: &mut PathBuffer, order: Option<V>, take: &mut TakeField<'_, V>) {
    if let Some(order) = order {
        let list_end = list.push_path(Marker::Order.name());
        take(list.as_str(), order, FieldKind::Structure);
        list.truncate(list_end);
    }
}

impl<V: Ord> BodyWalker<'_, '_, V> {
    /// Visits a node. `path` is relative to the innermost list element, because that element's
    /// index is known only after sorting.
    fn node(&mut self, path: &mut PathBuffer, node: &ValueNode, take: &mut TakeField<'_, V>) {
        match &node.shape {
            ValueShape::Leaf(Value::Untyped(text)) => {
                let value = (self.read)(self.name.as_str(), text);
                take(path.as_str(), value, FieldKind::Plain);
            }
            ValueShape::Leaf(empty) => {
                if let Some(value) =
                    (self.read_structure)(self.name.as_str(), Structure::Empty(empty))
                {
                    take(path.as_str(), value, FieldKind::Structure);
                }
            }
            ValueShape::Json(document) => self.node(path, document, take),
            ValueShape::List(elements) if elements.iter().all(|it| plain_text(it).is_some()) => {
                self.plain_list(path, elements, take)
            }
            ValueShape::List(elements) => self.list(path, elements, take),
            ValueShape::Object(members) => {
                for (name, member) in members {
                    let path_end = path.push_name(name);
                    let name_end = self.name.push_name(name);
                    self.node(path, member, take);
                    path.truncate(path_end);
                    self.name.truncate(name_end);
                }
            }
        }
    }

    /// Gives the same fields as [`Self::list`], without an [`Element`] for each value.
    fn plain_list(
        &mut self,
        path: &mut PathBuffer,
        nodes: &[ValueNode],
        take: &mut TakeField<'_, V>,
    ) {
        let mut values = Vec::with_capacity(nodes.len());
        for text in nodes.iter().filter_map(plain_text) {
            values.push((self.read)(self.name.as_str(), text));
        }
        if values.len() > 1 {
            let sent: Vec<_> = values.iter().collect();
            let order = (self.read_structure)(self.name.as_str(), Structure::Values(&sent));
            take_order(path, order, take);
        }
        values.sort();
        for (index, value) in values.into_iter().enumerate() {
            let list_end = path.push_index(index);
            take(path.as_str(), value, FieldKind::Plain);
            path.truncate(list_end);
        }
    }

    fn list(&mut self, path: &mut PathBuffer, nodes: &[ValueNode], take: &mut TakeField<'_, V>) {
        let mut elements: Vec<Element<V>> = Vec::with_capacity(nodes.len());
        let mut inner = PathBuffer::default();
        for (sent_at, node) in nodes.iter().enumerate() {
            let mut element = Element {
                plain: Vec::with_capacity(elements.last().map_or(1, |last| last.plain.len())),
                structure: Vec::new(),
                sent_at,
            };
            self.node(&mut inner, node, &mut |path, value, field| match field {
                FieldKind::Plain => element.plain.push((path.into(), value)),
                FieldKind::Structure => element.structure.push((path.into(), value)),
            });
            sort_as_map(&mut element.plain);
            sort_as_map(&mut element.structure);
            elements.push(element);
        }
        elements.sort();
        take_order(path, self.order(&elements), take);
        for (index, element) in elements.into_iter().enumerate() {
            let list_end = path.push_index(index);
            for (fields, field) in [
                (element.plain, FieldKind::Plain),
                (element.structure, FieldKind::Structure),
            ] {
                for (inner, value) in fields {
                    let element_end = path.push_path(&inner);
                    take(path.as_str(), value, field);
                    path.truncate(element_end);
                }
            }
            path.truncate(list_end);
        }
    }

    fn order(&mut self, sorted: &[Element<V>]) -> Option<V> {
        if sorted.len() < 2 {
            return None;
        }
        let mut numbers: Vec<usize> = (0..sorted.len()).collect();
        numbers.sort_by_key(|number| sorted[*number].sent_at);
        let sent: Vec<_> = numbers
            .iter()
            .map(|number| sorted[*number].plain.as_slice())
            .collect();
        let values = sent.iter().map(|fields| match fields {
            [(inner, value)] if inner.is_empty() => Some(value),
            _ => None,
        });
        match values.collect::<Option<Vec<_>>>() {
            Some(values) => (self.read_structure)(self.name.as_str(), Structure::Values(&values)),
            None => (self.read_structure)(self.name.as_str(), Structure::Objects(&numbers, &sent)),
        }
    }
}
