//! A body's tree as a list of fields.

use crate::limits::VALUE_DEPTH;
use crate::model::{PathBuffer, Raw};
use crate::text::{Tree, is_number, sort_as_map};

/// Gives `take` a tree's values, each with its path. Of two with one path, the later counts.
/// `read` is given each value's path without its indexes, for its name, and its text.
///
/// Clients build lists from Go maps, so order means nothing: lists are sorted, and name-value pairs are keyed by name.
pub(crate) fn each<V: Ord>(
    tree: &Tree<'_>,
    read: &mut dyn FnMut(&str, &str) -> V,
    take: &mut dyn FnMut(&str, V),
) {
    let mut flattener = Flattener {
        read,
        name: PathBuffer::default(),
    };
    flattener.tree(&mut PathBuffer::default(), tree, 0, take);
}

struct Flattener<'a, V> {
    read: &'a mut dyn FnMut(&str, &str) -> V,
    name: PathBuffer,
}

impl<V: Ord> Flattener<'_, V> {
    /// `path` starts at the innermost element, whose own place is known only after sorting.
    fn tree(
        &mut self,
        path: &mut PathBuffer,
        tree: &Tree<'_>,
        depth: usize,
        take: &mut dyn FnMut(&str, V),
    ) {
        let mut leaf = |text: &str| take(path.as_str(), (self.read)(self.name.as_str(), text));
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
        take: &mut dyn FnMut(&str, V),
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
        take: &mut dyn FnMut(&str, V),
    ) {
        let (mut unnamed, mut inner) = (Vec::new(), PathBuffer::default());
        for item in items {
            if named_value(item).is_some() && !path.is_root() {
                self.tree(path, item, depth + 1, take);
                continue;
            }
            let mut own = Vec::with_capacity(unnamed.last().map_or(1, Vec::len));
            self.tree(&mut inner, item, depth + 1, &mut |path, value| {
                own.push((Raw::from(path), value))
            });
            sort_as_map(&mut own);
            unnamed.push(own);
        }
        unnamed.sort();
        for (index, own) in unnamed.into_iter().enumerate() {
            let list_end = path.push_index(index);
            for (inner, value) in own {
                let element_end = path.push_path(&inner);
                take(path.as_str(), value);
                path.truncate(element_end);
            }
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
