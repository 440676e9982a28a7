//! Which facts differ between two commands, given what each log can show.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::model::Pair;
use crate::run::{Aspect, BEFORE, Fact, Facts, Key, Value, is_within};

pub(super) struct Difference<'a> {
    pub key: &'a Key,
    pub facts: Pair<Option<&'a Fact>>,
}

/// Whether the lack of a fact on either side means something.
pub(super) fn is_comparable(facts: Pair<&Facts>, aspect: Aspect) -> bool {
    let dialects = facts.map(|facts| facts.witnessed.get(&aspect));
    dialects.good.is_some() && dialects.good == dialects.bad
}

/// Releases disagree on whether the only instance of `count = 1` has an index, so the index is dropped where the other side has none.
pub(super) fn without_lone_indexes<'a>(facts: &'a Facts, other: &Facts) -> Cow<'a, BTreeMap<Key, Fact>> {
    let is_instance = |facts: &Facts, vertex: &str| {
        [Aspect::Exists, Aspect::Planned, Aspect::Applied]
            .iter()
            .any(|aspect| facts.of(vertex, *aspect).next().is_some())
    };
    let indexed = facts
        .items
        .keys()
        .filter(|key| key.aspect <= Aspect::Applied)
        .filter_map(|key| Some((key.vertex.as_str(), key.vertex.strip_suffix("[0]")?)));
    let is_lone = |(vertex, plain): &(&str, &str)| {
        is_instance(other, plain)
            && !is_instance(other, vertex)
            && !is_instance(facts, plain)
            && !is_instance(facts, &format!("{plain}[1]"))
    };
    let lone: HashMap<_, _> = indexed.filter(is_lone).collect();
    if lone.is_empty() {
        return Cow::Borrowed(&facts.items);
    }
    let renamed = |key: &Key| Key {
        vertex: lone.get(key.vertex.as_str()).copied().unwrap_or(&key.vertex).to_owned(),
        ..key.clone()
    };
    Cow::Owned(facts.items.iter().map(|(key, fact)| (renamed(key), fact.clone())).collect())
}

/// The differences in key order, so those of one vertex are together.
pub(super) fn differences<'a>(facts: Pair<&Facts>, items: Pair<&'a BTreeMap<Key, Fact>>) -> Vec<Difference<'a>> {
    let is_superseded = |aspect: Aspect| aspect.superseded_by().is_some_and(|stronger| is_comparable(facts, stronger));
    // Only actions are so plain that one log can vouch for their absence whatever the other is.
    let proves_absence = |lacking: &Facts, aspect| {
        is_comparable(facts, aspect)
            || matches!(aspect, Aspect::Planned | Aspect::Applied) && lacking.witnessed.contains_key(&aspect)
    };
    // Most comparisons find no fact missing, and never need these.
    let open = items.map(|items| std::cell::LazyCell::new(move || open_paths(items)));
    let is_covered = |open: &OpenPaths<'_>, key: &Key| {
        let paths = open.get(&(key.vertex.as_str(), key.aspect));
        paths.is_some_and(|paths| ancestors(&key.name).any(|path| paths.contains(path)))
    };

    let mut differences = Vec::new();
    let (mut good, mut bad) = (items.good.iter().peekable(), items.bad.iter().peekable());
    while let Some(key) = good.peek().into_iter().chain(bad.peek()).map(|(key, _)| *key).min() {
        let pair = Pair { good: good.next_if(|(next, _)| *next == key), bad: bad.next_if(|(next, _)| *next == key) }
            .map(|item| item.map(|(_, fact)| fact));
        let differs = match pair.both() {
            [Some(good), Some(bad)] => !good.value.agrees(&bad.value) && !key.aspect.is_about_command(),
            [Some(only), None] | [None, Some(only)] if only.value == Value::Varies || key.name.ends_with(BEFORE) => {
                false
            }
            [Some(only), None] => {
                proves_absence(facts.bad, key.aspect) && !is_covered(&open.bad, key) && !is_parent(only, key, items.bad)
            }
            [None, Some(only)] => {
                proves_absence(facts.good, key.aspect)
                    && !is_covered(&open.good, key)
                    && !is_parent(only, key, items.good)
            }
            [None, None] => false,
        };
        if differs && !is_superseded(key.aspect) {
            differences.push(Difference { key, facts: pair });
        }
    }
    differences
}

/// Whether a fact is an unknown whole whose parts the other side lists.
fn is_parent(fact: &Fact, key: &Key, others: &BTreeMap<Key, Fact>) -> bool {
    let name = key.name.trim_end_matches("[]");
    let start = Key { name: name.to_owned(), ..key.clone() };
    let later = others.range(start..).take_while(|(other, _)| {
        other.vertex == key.vertex && other.aspect == key.aspect && other.name.starts_with(name)
    });
    is_open(&fact.value) && holds_values(key.aspect) && later.take(256).any(|(other, _)| is_within(&other.name, name))
}

type OpenPaths<'a> = HashMap<(&'a str, Aspect), HashSet<&'a str>>;

/// The paths whose value is unknown or hidden, and so matches anything inside it.
fn open_paths(items: &BTreeMap<Key, Fact>) -> OpenPaths<'_> {
    let mut open = OpenPaths::default();
    for (key, _) in items.iter().filter(|(key, fact)| holds_values(key.aspect) && is_open(&fact.value)) {
        open.entry((key.vertex.as_str(), key.aspect)).or_default().insert(key.name.trim_end_matches("[]"));
    }
    open
}

fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(path.match_indices(['.', '[']).map(|(at, _)| &path[..at])).chain([path])
}

pub(super) fn holds_values(aspect: Aspect) -> bool {
    matches!(aspect, Aspect::Attribute | Aspect::PlannedOutput | Aspect::Output)
}

pub(super) fn is_open(value: &Value) -> bool {
    matches!(value, Value::Unknown | Value::Varies)
        || matches!(value, Value::Secret(text, _) if text == crate::redact::SECRET)
}
