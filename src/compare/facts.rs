//! Which facts differ between two commands, given what each log can show.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::model::{Address, Aspect, Command, Fact, Facts, InstanceKey, Key, Pair, Path, Precision, Side, Value};

pub(super) type Items = BTreeMap<Key, Fact>;

pub(super) struct Difference<'a> {
    pub key: &'a Key,
    pub facts: Pair<Option<&'a Fact>>,
    /// The new values agree, and the old ones do not.
    pub is_in_old_value: bool,
}

/// Whether the lack of a fact on either side means something.
pub(super) fn is_comparable(pair: Pair<&Command>, aspect: Aspect) -> bool {
    let dialects = pair.map(|command| command.facts.witnessed.get(&aspect));
    dialects.good.is_some() && dialects.good == dialects.bad
}

pub(super) fn precision(pair: Pair<&Command>, aspect: Aspect) -> Precision {
    let dialects = pair.good.facts.witnessed.get(&aspect).zip(pair.bad.facts.witnessed.get(&aspect));
    match dialects {
        _ if pair.good.capture.is_flat || pair.bad.capture.is_flat => Precision::Flat,
        Some((good, bad)) if good != bad => Precision::Untyped,
        _ => Precision::Typed,
    }
}

/// Releases disagree on whether the only instance of `count = 1` has an index, so the index is dropped where the other side has none.
pub(super) fn without_lone_indexes<'a>(facts: &'a Facts, other: &Facts) -> Cow<'a, Items> {
    let has = |facts: &Facts, vertex: &Address| {
        [Aspect::Exists, Aspect::Planned, Aspect::Applied].iter().any(|aspect| facts.has(vertex, *aspect))
    };
    let mut indexed: HashMap<Address, Vec<(&Address, InstanceKey<'_>)>> = HashMap::default();
    for vertex in facts.instances().filter(|vertex| vertex.block() != *vertex && !has(other, vertex)) {
        if let Some((plain, key)) = vertex.split_key() {
            indexed.entry(plain).or_default().push((vertex, key));
        }
    }
    let is_lone = |plain: &Address, keyed: &[(&Address, InstanceKey<'_>)]| {
        keyed.iter().all(|(_, key)| *key == InstanceKey::Index(0)) && has(other, plain) && !has(facts, plain)
    };
    let lone: HashMap<_, _> = indexed
        .iter()
        .filter(|(plain, keyed)| is_lone(plain, keyed))
        .map(|(plain, keyed)| (keyed[0].0, plain))
        .collect();
    if lone.is_empty() {
        return Cow::Borrowed(&facts.items);
    }
    let renamed = |key: &Key| Key {
        vertex: key.vertex.as_ref().map(|vertex| (*lone.get(vertex).unwrap_or(&vertex)).clone()),
        ..key.clone()
    };
    Cow::Owned(facts.items.iter().map(|(key, fact)| (renamed(key), fact.clone())).collect())
}

/// The differences in key order, so those of one vertex are together. Edges are compared apart.
pub(super) fn differences<'a>(pair: Pair<&Command>, items: Pair<&'a Items>) -> Vec<Difference<'a>> {
    // Releases disagree about which empty values they print, and how.
    let ignores_empty = pair.good.versions.differs_from(&pair.bad.versions);
    let is_nothing = |fact: &Fact| {
        ignores_empty && fact.value().is_some_and(Value::is_empty) && fact.before().is_none_or(Value::is_empty)
    };
    // Only actions are so plain that one log can vouch for their absence whatever the other is.
    let proves_absence = |lacking: Side, aspect| {
        is_comparable(pair, aspect)
            || matches!(aspect, Aspect::Planned | Aspect::Applied)
                && pair.get(lacking).facts.witnessed.contains_key(&aspect)
    };
    // Most comparisons find no fact missing, and never need these.
    let open = items.map(|items| LazyCell::new(move || open_paths(items)));
    let is_missing = |key: &Key, only: &Fact, lacking: Side| {
        let is_excused = only.varies() || key.aspect.holds_values() && is_nothing(only);
        !is_excused
            && proves_absence(lacking, key.aspect)
            && !is_covered(open.as_ref().get(lacking), key)
            && !is_parent(only, key, items.get(lacking))
    };

    let mut differences = Vec::new();
    let (mut good, mut bad) = (items.good.iter().peekable(), items.bad.iter().peekable());
    while let Some(key) = bad.peek().into_iter().chain(good.peek()).map(|(key, _)| *key).min() {
        let facts = Pair { good: good.next_if(|(next, _)| *next == key), bad: bad.next_if(|(next, _)| *next == key) };
        let facts = facts.map(|item| item.map(|(_, fact)| fact));
        let mut is_in_old_value = false;
        let differs = match facts.both() {
            _ if key.aspect == Aspect::DependsOn => false,
            [Some(good), Some(bad)]
                if key.aspect.is_about_command() || good.content == bad.content && good.before() == bad.before() =>
            {
                false
            }
            [Some(good), Some(bad)] => {
                let precision = precision(pair, key.aspect);
                let agrees = good.content.agrees(&bad.content, precision) || is_nothing(good) && is_nothing(bad);
                is_in_old_value =
                    agrees && good.before().zip(bad.before()).is_some_and(|(good, bad)| !good.agrees(bad, precision));
                !agrees || is_in_old_value
            }
            [Some(only), None] => is_missing(key, only, Side::Bad),
            [None, Some(only)] => is_missing(key, only, Side::Good),
            [None, None] => false,
        };
        if differs && !key.aspect.superseded_by().is_some_and(|stronger| is_comparable(pair, stronger)) {
            differences.push(Difference { key, facts, is_in_old_value });
        }
    }
    differences
}

/// Whether a fact is an unknown whole whose parts the other side lists.
fn is_parent(fact: &Fact, key: &Key, others: &Items) -> bool {
    let Some(path) = key.path().filter(|_| is_open(key, fact)).map(Path::list) else { return false };
    let start = Key { subject: crate::model::Subject::Path(path.clone()), ..key.clone() };
    let later =
        others.range(start..).take_while(|(other, _)| (&other.vertex, other.aspect) == (&key.vertex, key.aspect));
    let later =
        later.filter_map(|(other, _)| other.path()).take_while(|other| other.as_str().starts_with(path.as_str()));
    later.take(256).any(|other| other.is_within(&path))
}

type OpenPaths<'a> = HashMap<(&'a Option<Address>, Aspect), HashSet<Path>>;

/// The paths whose value is unknown or hidden, and so matches anything inside it.
fn open_paths(items: &Items) -> OpenPaths<'_> {
    let mut open = OpenPaths::default();
    for (key, _) in items.iter().filter(|(key, fact)| is_open(key, fact)) {
        open.entry((&key.vertex, key.aspect)).or_default().extend(key.path().map(Path::list));
    }
    open
}

fn is_covered(open: &OpenPaths<'_>, key: &Key) -> bool {
    let paths = open.get(&(&key.vertex, key.aspect)).zip(key.path());
    paths.is_some_and(|(open, path)| path.ancestors().any(|path| open.contains(&path)))
}

/// A list of unknown elements may turn out to be one of objects.
pub(super) fn is_open(key: &Key, fact: &Fact) -> bool {
    key.aspect.holds_values()
        && fact.value().is_some_and(|value| match value {
            Value::List(items) => !items.is_empty() && items.iter().all(|item| *item == Value::Unknown),
            _ => value.is_open(),
        })
}
