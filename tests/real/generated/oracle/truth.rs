//! Checks that a fact from a snapshot is true. It follows the fact's path into the `before` and
//! `after` values of the plan's JSON, and compares what it finds there with the fact.

use serde_json::Value;

use super::facts::{Fact, NULL, SENSITIVE, Step, UNCERTAIN, hidden_count};
use super::planned::Planned;
use crate::generated::blocks::SETS;

/// An old value and the new one that takes its place. What is absent is null.
type Place<'a> = (&'a Planned, &'a Planned);

pub fn holds(fact: &Fact, old: &Planned, new: &Planned) -> bool {
    let names = fact.names();
    let in_set = SETS.contains(&names[0]);
    let mut path = &fact.path[..];
    let remark = names
        .last()
        .filter(|name| ["(sensitivity)", "(encoding)", "(key)"].contains(name));
    if remark.is_some() {
        path = &path[..path.len() - 1];
    }
    // Terraform hides a plain value that it pairs with a sensitive one. A fact that calls such a
    // value uncertain is true.
    let is_hidden = |read: Option<&Value>, other: &Planned| {
        read.is_some_and(|read| read == UNCERTAIN) && other.has_at(&names, Planned::is_sensitive)
    };
    if is_hidden(Some(&fact.new), old) || fact.new == NULL && is_hidden(fact.old.as_ref(), new) {
        return true;
    }
    let is_beside_heredoc = [old, new]
        .iter()
        .any(|side| side.has_at(&names, Planned::has_several_lines));
    let mut places = vec![(old, new)];
    for (depth, step) in path.iter().enumerate() {
        let step = if in_set && depth == 1 && !matches!(step, Step::Name(_)) {
            &Step::Unplaced
        } else {
            step
        };
        places = places
            .into_iter()
            .flat_map(|place| follow(place, step))
            .collect();
    }
    // In a list whose indexes are unknown, the path of the first edited element has no index, so
    // try every element too.
    let unplaced: Vec<_> = places
        .iter()
        .flat_map(|place| any_elements(*place))
        .collect();
    places
        .into_iter()
        .chain(unplaced)
        .any(|(old, new)| match remark {
            Some(&"(key)") => *new == Planned::Null && *old != Planned::Null,
            Some(&"(encoding)") => matches!(new, Planned::Encoded(_)),
            Some(_) => {
                old.is_sensitive() != new.is_sensitive()
                    && new.is_sensitive() == fact.new.to_string().contains("now sensitive")
            }
            None => holds_at(
                fact,
                (old, new),
                in_set && path.len() == 1,
                is_beside_heredoc,
            ),
        })
}

fn follow<'a>((old, new): Place<'a>, step: &Step) -> Vec<Place<'a>> {
    let (before, after) = (old.elements(), new.elements());
    match *step {
        Step::Name(ref name) => {
            let mut places = vec![(old.field(name), new.field(name))];
            places.extend(
                any_elements((old, new))
                    .into_iter()
                    .flat_map(|place| follow(place, step)),
            );
            places
        }
        Step::Former => vec![(old, &Planned::Null)],
        Step::Unplaced => any_elements((old, new)),
        // The index refers to the new list. In the old list the element may have had any index, or
        // been absent.
        Step::Index(index) if index < after.len() => {
            or_null(before).map(|old| (old, &after[index])).collect()
        }
        Step::Index(index) | Step::OldIndex(index) => {
            Vec::from_iter(before.get(index).map(|old| (old, &Planned::Null)))
        }
    }
}

fn or_null(list: &[Planned]) -> impl Iterator<Item = &Planned> {
    list.iter().chain([&Planned::Null])
}

fn any_elements<'a>((old, new): Place<'a>) -> Vec<Place<'a>> {
    if old.elements().is_empty() && new.elements().is_empty() {
        return Vec::new();
    }
    let pairs =
        or_null(old.elements()).flat_map(|old| or_null(new.elements()).map(move |new| (old, new)));
    pairs.collect()
}

fn holds_at(fact: &Fact, (old, new): Place<'_>, is_set: bool, is_beside_heredoc: bool) -> bool {
    // Terraform hides both sides of a value if either is sensitive.
    if fact.new == SENSITIVE {
        return new.is_sensitive() || old.is_sensitive();
    }
    // The text prints a value that becomes a sensitive "" as a sensitive one that is removed.
    if fact.new == NULL && *new == Planned::Sensitive("".into()) {
        return fact.old.as_ref().is_some_and(|read| read == SENSITIVE);
    }
    let is_at = |read: &Value, planned: &Planned, other: &Planned| match read.as_array() {
        Some(elements) if !elements.is_empty() => {
            is_list(elements, planned.elements(), other.elements(), is_set)
        }
        _ if is_beside_heredoc && planned.is_line_of(read) => true,
        // The text prints a string that becomes "" as removed, for compatibility with the legacy
        // provider SDK.
        _ => planned.is_read_as(read) || read == NULL && *planned == Planned::Plain("".into()),
    };
    let is_old_true = match &fact.old {
        Some(read) => is_at(read, old, new) && hidden(read, old) == hidden(&fact.new, new),
        None => !fact.is_context || is_at(&fact.new, old, new) || old == new,
    };
    is_old_true && is_at(&fact.new, new, old)
}

fn width(element: &Value) -> usize {
    hidden_count(element).unwrap_or(1)
}

/// `other` is the list on the other side of the change.
fn is_list(read: &[Value], planned: &[Planned], other: &[Planned], is_set: bool) -> bool {
    if read.iter().map(width).sum::<usize>() != planned.len() {
        return false;
    }
    let is_element = |read: &Value, planned: &Planned| {
        planned.is_read_as(read)
            || planned.is_line_of(read) && other.iter().any(Planned::has_several_lines)
            || read == UNCERTAIN && other.iter().any(Planned::is_sensitive)
    };
    let has_places = !is_set && read.iter().all(|it| it.get("unchanged_anywhere").is_none());
    // A snapshot sorts neighbours that start with a mask, since the list may be a set.
    let is_masked = |read: &Value| {
        let text = read.get("number").unwrap_or(read).as_str().unwrap_or("");
        ["‹id›", "‹ip›", "‹time›"]
            .iter()
            .any(|mask| text.starts_with(mask))
    };
    let mut place = 0;
    read.iter().all(|element| {
        place += width(element);
        match hidden_count(element) {
            Some(_) => true,
            None if has_places && !is_masked(element) => is_element(element, &planned[place - 1]),
            None => planned.iter().any(|planned| is_element(element, planned)),
        }
    })
}

/// The elements of `planned` that the fact covers with `{ unchanged = N }`.
fn hidden<'a>(read: &Value, planned: &'a Planned) -> Vec<&'a Planned> {
    let runs = read.as_array().into_iter().flatten();
    let is_hidden =
        runs.flat_map(|run| std::iter::repeat_n(run.get("unchanged").is_some(), width(run)));
    let elements = planned.elements().iter().zip(is_hidden);
    elements
        .filter(|(_, is_hidden)| *is_hidden)
        .map(|(element, _)| element)
        .collect()
}
