//! Gives each value of an HTTP body its path.
//!
//! Clients build some lists from Go maps and sets, whose order differs from run to run. So elements
//! are numbered in the sorted order of their values. The caller makes those values, of type `V`, so
//! it can mask noise such as ids before the sort. The original order can matter too, as in a
//! container's `args`. The caller can ask for that order as one more field of the list.

use super::values::value_tree;
use crate::model::text::{Tree, is_number, sort_as_map};
use crate::model::tree::{ValueNode, ValueShape};
use crate::model::{Marker, PathBuffer, Raw, Value};

/// Information in a body other than its scalar values: empty values and the order of lists.
pub(crate) enum Structure<'a, V> {
    /// A null, which removes a field in a patch, or an empty list or object.
    Empty(&'a Value<Raw>),
    /// A list of scalars, in the order in which they were sent.
    Values(&'a [&'a V]),
    /// A list of objects. Both slices are in the order in which the objects were sent. The first
    /// slice has the index that each object gets after sorting, and the second has each object's
    /// fields.
    Objects(&'a [usize], &'a [&'a [(Raw, V)]]),
}

/// A callback that makes a `V` from a field's path without indexes and the field's text.
type MakeValue<'a, V> = dyn FnMut(&str, &str) -> V + 'a;

/// Like [`MakeValue`], for a [`Structure`]. Returning `None` leaves the structure out.
type MakeStructureValue<'a, V> = dyn FnMut(&str, Structure<'_, V>) -> Option<V> + 'a;

/// Calls `take` with the path and value of each scalar in a body, each empty value, and each list's
/// order under [`Marker::Order`]. If two scalars have the same path, the later is the one to keep.
pub(crate) fn each<'a, V: Ord>(
    body: &Tree<'_>,
    make_value: &mut MakeValue<'a, V>,
    make_structure_value: &mut MakeStructureValue<'a, V>,
    take: &mut dyn FnMut(&str, V),
) {
    let mut walk = BodyWalker {
        make_value,
        make_structure_value,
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
    make_value: &'a mut MakeValue<'b, V>,
    make_structure_value: &'a mut MakeStructureValue<'b, V>,
    /// The path of the current node from the root, without list indexes or numbered keys.
    name: PathBuffer,
}

#[derive(Clone, Copy)]
enum FieldKind {
    /// A string, a number or a boolean.
    Scalar,
    /// An empty value, or the order of a list.
    Structure,
}

type TakeField<'a, V> = dyn FnMut(&str, V, FieldKind) + 'a;

/// The fields of one list element. Versions 1 and 2 of the snapshot format sorted elements by their
/// scalar fields alone. The derived order compares those fields first, so that an element gets the
/// same index as in such a snapshot.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Element<V> {
    scalars: Vec<(Raw, V)>,
    structure: Vec<(Raw, V)>,
    /// The element's index in the list as it was sent.
    sent_at: usize,
}

fn scalar_text(node: &ValueNode) -> Option<&str> {
    match &node.shape {
        ValueShape::Leaf(Value::Untyped(text)) => Some(text),
        _ => None,
    }
}

/// Passes on `order`, if there is one, as a field under the path of `list`.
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
                let value = (self.make_value)(self.name.as_str(), text);
                take(path.as_str(), value, FieldKind::Scalar);
            }
            ValueShape::Leaf(empty) => {
                if let Some(value) =
                    (self.make_structure_value)(self.name.as_str(), Structure::Empty(empty))
                {
                    take(path.as_str(), value, FieldKind::Structure);
                }
            }
            ValueShape::Json(document) => self.node(path, document, take),
            ValueShape::List(elements) if elements.iter().all(|it| scalar_text(it).is_some()) => {
                self.scalar_list(path, elements, take)
            }
            ValueShape::List(elements) => self.list(path, elements, take),
            ValueShape::Object(members) => {
                for (name, member) in members {
                    let path_end = path.push_name(name);
                    // Like an index, a number says nothing of what a value is, such as a secret.
                    let name_end = if is_number(name) {
                        self.name.as_str().len()
                    } else {
                        self.name.push_name(name)
                    };
                    self.node(path, member, take);
                    path.truncate(path_end);
                    self.name.truncate(name_end);
                }
            }
        }
    }

    /// A faster [`Self::list`] for a list of scalars. It gives the same fields, but builds no
    /// [`Element`] for each value.
    fn scalar_list(
        &mut self,
        path: &mut PathBuffer,
        nodes: &[ValueNode],
        take: &mut TakeField<'_, V>,
    ) {
        let mut values = Vec::with_capacity(nodes.len());
        for text in nodes.iter().filter_map(scalar_text) {
            values.push((self.make_value)(self.name.as_str(), text));
        }
        // A single element has no order to record.
        if values.len() > 1 {
            let sent: Vec<_> = values.iter().collect();
            let order = (self.make_structure_value)(self.name.as_str(), Structure::Values(&sent));
            take_order(path, order, take);
        }
        values.sort();
        for (index, value) in values.into_iter().enumerate() {
            let list_end = path.push_index(index);
            take(path.as_str(), value, FieldKind::Scalar);
            path.truncate(list_end);
        }
    }

    fn list(&mut self, path: &mut PathBuffer, nodes: &[ValueNode], take: &mut TakeField<'_, V>) {
        let mut elements: Vec<Element<V>> = Vec::with_capacity(nodes.len());
        let mut inner = PathBuffer::default();
        for (sent_at, node) in nodes.iter().enumerate() {
            let mut element = Element {
                scalars: Vec::with_capacity(elements.last().map_or(1, |last| last.scalars.len())),
                structure: Vec::new(),
                sent_at,
            };
            self.node(&mut inner, node, &mut |path, value, field| match field {
                FieldKind::Scalar => element.scalars.push((path.into(), value)),
                FieldKind::Structure => element.structure.push((path.into(), value)),
            });
            sort_as_map(&mut element.scalars);
            sort_as_map(&mut element.structure);
            elements.push(element);
        }
        elements.sort();
        take_order(path, self.order(&elements), take);
        for (index, element) in elements.into_iter().enumerate() {
            let list_end = path.push_index(index);
            for (fields, field) in [
                (element.scalars, FieldKind::Scalar),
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

    /// The value that records the order in which a list was sent. One element has no order.
    fn order(&mut self, sorted: &[Element<V>]) -> Option<V> {
        if sorted.len() < 2 {
            return None;
        }
        let mut sorted_indexes: Vec<usize> = (0..sorted.len()).collect();
        sorted_indexes.sort_by_key(|index| sorted[*index].sent_at);
        let sent: Vec<_> = sorted_indexes
            .iter()
            .map(|index| sorted[*index].scalars.as_slice())
            .collect();
        // An element that is a single scalar has one field, whose path is empty.
        let values = sent.iter().map(|fields| match fields {
            [(inner, value)] if inner.is_empty() => Some(value),
            _ => None,
        });
        match values.collect::<Option<Vec<_>>>() {
            Some(values) => {
                (self.make_structure_value)(self.name.as_str(), Structure::Values(&values))
            }
            None => (self.make_structure_value)(
                self.name.as_str(),
                Structure::Objects(&sorted_indexes, &sent),
            ),
        }
    }
}
