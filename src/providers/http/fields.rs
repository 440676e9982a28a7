//! A body's tree as a list of fields.
//!
//! Clients build some lists from Go maps and sets, whose order differs from run to run. So
//! elements are numbered in sorted order, and name-value pairs are keyed by name. Where the order
//! that was sent does matter, as in a container's `args`, it is a further field beside them.

use crate::limits::VALUE_DEPTH;
use crate::model::{Marker, PathBuffer, Raw};
use crate::text::{Tree, is_number, sort_as_map};

/// Makes a value of a field's path without its indexes, and its text.
type Read<'a, V> = dyn FnMut(&str, &str) -> V + 'a;

/// Makes a value of a list's path without its indexes, and its plain elements as they were sent.
/// `None` leaves the list with only the fields of its elements.
type ReadList<'a, V> = dyn FnMut(&str, &[&V]) -> Option<V> + 'a;

/// Gives `take` a tree's values, each with its path. Of two with one path, the later counts.
pub(crate) fn each<V: Ord>(tree: &Tree<'_>, read: &mut Read<'_, V>, take: &mut dyn FnMut(&str, V)) {
    each_with_lists(tree, read, &mut |_, _| None, take);
}

/// The same, and also each empty list, and under [`Marker::Order`] each list of several plain values.
pub(crate) fn each_with_lists<'a, V: Ord>(
    tree: &Tree<'_>,
    read: &mut Read<'a, V>,
    read_list: &mut ReadList<'a, V>,
    take: &mut dyn FnMut(&str, V),
) {
    let mut flattener = Flattener {
        read,
        read_list,
        name: PathBuffer::default(),
    };
    flattener.tree(
        &mut PathBuffer::default(),
        tree,
        0,
        &mut |path, value, _| take(path, value),
    );
}

struct Flattener<'a, 'b, V> {
    read: &'a mut Read<'b, V>,
    read_list: &'a mut ReadList<'b, V>,
    name: PathBuffer,
}

#[derive(Clone, Copy)]
enum Field {
    Plain,
    WholeList,
}

type Take<'a, V> = dyn FnMut(&str, V, Field) + 'a;

/// The fields of one element of a list. Elements sort by their plain fields first, which is all
/// that snapshots of formats 1 and 2 numbered them by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Element<V> {
    plain: Vec<(Raw, V)>,
    lists: Vec<(Raw, V)>,
}

impl<V: Ord> Flattener<'_, '_, V> {
    /// `path` starts at the innermost element, whose own place is known only after sorting.
    fn tree(
        &mut self,
        path: &mut PathBuffer,
        tree: &Tree<'_>,
        depth: usize,
        take: &mut Take<'_, V>,
    ) {
        let mut leaf = |text: &str| {
            let value = (self.read)(self.name.as_str(), text);
            take(path.as_str(), value, Field::Plain);
        };
        match tree {
            Tree::Null => {}
            Tree::Bool(flag) => leaf(if *flag { "true" } else { "false" }),
            Tree::Number(number) => leaf(&ecow::eco_format!("{number}")),
            Tree::String(text) => {
                let is_document = text.trim_start().starts_with('{') && depth < VALUE_DEPTH;
                match is_document
                    .then(|| serde_json::from_str(text).ok())
                    .flatten()
                {
                    // Policies travel as JSON inside a string.
                    Some(document) => self.tree(path, &document, depth + 1, take),
                    None => leaf(text),
                }
            }
            Tree::List(items) if items.is_empty() => {
                if let Some(list) = (self.read_list)(self.name.as_str(), &[]) {
                    take(path.as_str(), list, Field::WholeList);
                }
            }
            Tree::List(items) => self.items(path, items.iter(), depth, take),
            Tree::Object(members) if members.iter().all(|(name, _)| is_number(name)) => {
                self.items(path, members.iter().map(|(_, item)| item), depth, take)
            }
            Tree::Object(members) => match named_value(tree).filter(|_| !path.is_root()) {
                Some(member) => self.member(path, member, depth, take),
                None => members
                    .iter()
                    .for_each(|(name, value)| self.member(path, (name, value), depth, take)),
            },
        }
    }

    fn member(
        &mut self,
        path: &mut PathBuffer,
        (name, value): (&str, &Tree<'_>),
        depth: usize,
        take: &mut Take<'_, V>,
    ) {
        let (path_end, name_end) = (path.push_name(name), self.name.push_name(name));
        self.tree(path, value, depth + 1, take);
        path.truncate(path_end);
        self.name.truncate(name_end);
    }

    fn items<'a>(
        &mut self,
        path: &mut PathBuffer,
        items: impl Iterator<Item = &'a Tree<'a>>,
        depth: usize,
        take: &mut Take<'_, V>,
    ) {
        let mut unnamed: Vec<Element<V>> = Vec::new();
        let mut inner = PathBuffer::default();
        for item in items {
            if named_value(item).is_some() && !path.is_root() {
                self.tree(path, item, depth + 1, take);
                continue;
            }
            let mut element = Element {
                plain: Vec::with_capacity(unnamed.last().map_or(1, |last| last.plain.len())),
                lists: Vec::new(),
            };
            self.tree(
                &mut inner,
                item,
                depth + 1,
                &mut |path, value, field| match field {
                    Field::Plain => element.plain.push((path.into(), value)),
                    Field::WholeList => element.lists.push((path.into(), value)),
                },
            );
            sort_as_map(&mut element.plain);
            sort_as_map(&mut element.lists);
            unnamed.push(element);
        }
        self.order(path, &unnamed, take);
        unnamed.sort();
        for (index, Element { plain, lists }) in unnamed.into_iter().enumerate() {
            let list_end = path.push_index(index);
            for (fields, field) in [(plain, Field::Plain), (lists, Field::WholeList)] {
                for (inner, value) in fields {
                    let element_end = path.push_path(&inner);
                    take(path.as_str(), value, field);
                    path.truncate(element_end);
                }
            }
            path.truncate(list_end);
        }
    }

    /// A list of objects is left out: those are the ones that come from maps, as a patch's steps do.
    fn order(&mut self, path: &mut PathBuffer, elements: &[Element<V>], take: &mut Take<'_, V>) {
        if elements.len() < 2 {
            return;
        }
        let values = elements.iter().map(|element| match &element.plain[..] {
            [(inner, value)] if inner.is_empty() => Some(value),
            _ => None,
        });
        if let Some(values) = values.collect::<Option<Vec<_>>>()
            && let Some(list) = (self.read_list)(self.name.as_str(), &values)
        {
            let list_end = path.push_path(Marker::Order.name());
            take(path.as_str(), list, Field::WholeList);
            path.truncate(list_end);
        }
    }
}

/// The name and the value of a pair such as `{"Key": "team", "Value": "a"}`.
pub(crate) fn named_value<'a>(tree: &'a Tree<'a>) -> Option<(&'a str, &'a Tree<'a>)> {
    if !matches!(tree, Tree::Object(members) if members.len() == 2) {
        return None;
    }
    let get = |names: &[&str]| names.iter().find_map(|name| tree.get(name));
    let value = get(&["Value", "value", "TagValue"])?;
    Some((
        get(&["Key", "key", "Name", "name", "TagKey"])?.as_str()?,
        value,
    ))
}
