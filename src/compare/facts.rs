//! Which facts differ between two commands, given what each log can show.

use std::borrow::Cow;
use std::cell::LazyCell;

use foldhash::{HashMap, HashSet};

use crate::model::{
    Action, Address, Aspect, Command, Content, DOCUMENT, Doubt, ENCODING, Fact, FactRef, Facts,
    InstanceKey, Items, Key, KeyRef, PARTIAL, PRINTED, Pair, Path, Precision, Side, Subject, Text,
    Value, Versions,
};

/// How many neighbours of a path are looked at for its parts.
const MOST_PARTS: usize = 256;

pub(super) struct Difference<'a> {
    pub key: KeyRef<'a>,
    pub facts: Pair<Option<FactRef<'a>>>,
    /// The new values agree, and the old ones do not.
    pub is_in_old_value: bool,
    /// Releases print it differently, so it is only a note.
    pub is_rendering: bool,
}

/// Whether the lack of a fact on either side means something.
pub(super) fn is_comparable(pair: Pair<&Command>, aspect: Aspect) -> bool {
    let dialects = pair.map(|command| command.facts.witnessed.get(&aspect));
    dialects.good.is_some() && dialects.good == dialects.bad
}

pub(super) fn precision(pair: Pair<&Command>, aspect: Aspect) -> Precision {
    let dialects = pair
        .good
        .facts
        .witnessed
        .get(&aspect)
        .zip(pair.bad.facts.witnessed.get(&aspect));
    match dialects {
        _ if pair.good.capture.is_flat || pair.bad.capture.is_flat => Precision::Flat,
        Some((good, bad)) if good != bad => Precision::Untyped,
        _ => Precision::Typed,
    }
}

/// Releases disagree on whether the only instance of `count = 1` has an index. Between two
/// releases the index is dropped where the other side has none.
pub(super) fn without_lone_indexes(pair: Pair<&Command>) -> Pair<Cow<'_, Items>> {
    let facts = pair.map(|command| &command.facts);
    let may_be_spelling = pair.good.versions.core_differs_from(&pair.bad.versions)
        || pair.both().iter().any(|command| command.has_flat_values());
    if !may_be_spelling || facts.good.instances().eq(facts.bad.instances()) {
        return facts.map(|facts| Cow::Borrowed(&facts.items));
    }
    facts
        .zip(facts.swapped())
        .map(|(own, other)| without_own_lone_indexes(own, other))
}

fn without_own_lone_indexes<'a>(facts: &'a Facts, other: &Facts) -> Cow<'a, Items> {
    let has = |facts: &Facts, vertex: &Address| {
        [Aspect::Exists, Aspect::Planned, Aspect::Applied]
            .iter()
            .any(|aspect| facts.has(vertex, *aspect))
    };

    let mut indexed: HashMap<Address, Vec<(&Address, InstanceKey<'_>)>> = HashMap::default();
    for vertex in facts
        .instances()
        .filter(|vertex| vertex.block() != *vertex && !has(other, vertex))
    {
        if let Some((plain, key)) = vertex.split_key() {
            indexed.entry(plain).or_default().push((vertex, key));
        }
    }
    let is_lone = |plain: &Address, keyed: &[(&Address, InstanceKey<'_>)]| {
        keyed.iter().all(|(_, key)| *key == InstanceKey::Index(0))
            // If its action differs too, the configuration has changed and not just the spelling.
            && facts.action(keyed[0].0).zip(other.action(plain)).is_none_or(|(a, b)| a.agrees(b))
            && has(other, plain)
            && !has(facts, plain)
    };
    let lone: HashMap<_, _> = indexed
        .iter()
        .filter(|(plain, keyed)| is_lone(plain, keyed))
        .map(|(plain, keyed)| (keyed[0].0, plain))
        .collect();
    if lone.is_empty() {
        return Cow::Borrowed(&facts.items);
    }
    let renamed = |key: KeyRef<'_>| Key {
        vertex: key
            .vertex
            .map(|vertex| (*lone.get(vertex).unwrap_or(&vertex)).clone()),
        ..key.cloned()
    };
    Cow::Owned(
        facts
            .items
            .iter()
            .map(|(key, fact)| (renamed(key), fact.cloned()))
            .collect(),
    )
}

/// What an earlier run generated is the same in two runs from one state, so there it needs no mask.
pub(super) fn with_earlier_values<'a>(
    pair: Pair<&Command>,
    items: Pair<Cow<'a, Items>>,
) -> Pair<Cow<'a, Items>> {
    let is_one_state =
        pair.good.facts.state.is_some() && pair.good.facts.state == pair.bad.facts.state;
    if is_one_state {
        items.map(unmasked)
    } else {
        items
    }
}

fn unmasked(mut items: Cow<'_, Items>) -> Cow<'_, Items> {
    let earlier = |fact: &Fact| match fact.more.as_ref()?.unmasked.as_ref()? {
        (Doubt::EarlierRun, value) => Some(value.clone()),
        _ => None,
    };
    if items
        .statements()
        .iter()
        .any(|fact| earlier(fact).is_some())
    {
        for fact in items.to_mut().statements_mut() {
            if let Some(value) = earlier(fact) {
                fact.content = Content::Value(value);
            }
        }
    }
    items
}

/// The differences in key order, so those of one vertex are together. Edges are compared apart.
pub(super) fn differences<'a>(pair: Pair<&Command>, items: Pair<&'a Items>) -> Vec<Difference<'a>> {
    // Releases disagree about which empty values they print, and how.
    let ignores_empty = pair.good.versions.differs_from(&pair.bad.versions);
    let is_nothing = |fact: FactRef<'_>| {
        ignores_empty
            && fact.value().is_some_and(Value::is_empty)
            && fact.before().is_none_or(Value::is_empty)
    };
    // Only actions are so plain that one log can vouch for their absence whatever the other is.
    let proves_absence = |lacking: Side, aspect| {
        is_comparable(pair, aspect)
            || matches!(aspect, Aspect::Planned | Aspect::Applied)
                && pair
                    .get(lacking)
                    .facts
                    .witnessed
                    .get(&aspect)
                    .is_some_and(|dialect| dialect.as_str() != PARTIAL)
    };
    let is_across_forms = is_across_forms(pair);
    // Most comparisons find no fact missing, and never need these.
    let open = items.map(|items| LazyCell::new(move || open_paths(items)));
    let is_missing = |key: KeyRef<'a>, only: FactRef<'_>, lacking: Side| {
        let is_unsaid = || {
            key.path()
                .is_some_and(|path| path.as_str().ends_with(ENCODING))
                && precision(pair, key.aspect) != Precision::Typed
        };
        // Format 1 stored no empty value, and an uncertain one may be empty.
        let was_not_stored =
            pair.get(lacking).capture.is_flat && only.value() == Some(&Value::Uncertain);
        let is_excused = only.varies()
            || was_not_stored
            || is_unsaid()
            || key.aspect.holds_values() && is_nothing(only);
        let is_in_both_forms = is_across_forms
            && key.aspect == Aspect::Attribute
            && !only.value().is_some_and(Value::is_empty);
        !is_excused
            && (is_in_both_forms || proves_absence(lacking, key.aspect))
            && !is_covered(open.as_ref().get(lacking), key)
            && parts(only, key, items.get(lacking)).next().is_none()
    };

    // A whole that one plan withholds, and the first part of it that the other prints.
    let known_part = |key: KeyRef<'a>, facts: Pair<Option<FactRef<'a>>>| {
        let (side, whole) = facts
            .latest()
            .filter(|_| facts.good.is_none() || facts.bad.is_none())?;
        let withheld = whole.value().filter(|value| value.is_withheld())?;
        let differs = |value: &Value| {
            !value.is_empty() && !withheld.agrees(value, precision(pair, key.aspect))
        };
        let (key, part) = parts(whole, key, items.get(side.other()))
            .find(|(_, part)| part.value().is_some_and(differs))?;
        let facts = Pair {
            good: Some(part),
            bad: Some(whole),
        };
        Some((
            key,
            if side == Side::Bad {
                facts
            } else {
                facts.swapped()
            },
        ))
    };

    let mut differences = Vec::new();
    let is_equal = |facts: Pair<Option<FactRef<'_>>>| {
        facts
            .good
            .zip(facts.bad)
            .is_some_and(|(good, bad)| good.content == bad.content && good.before() == bad.before())
    };
    for (key, facts) in Items::joined(items).filter(|(_, facts)| !is_equal(*facts)) {
        let (key, facts) = known_part(key, facts).unwrap_or((key, facts));
        let mut is_in_old_value = false;
        let differs = match facts.both() {
            _ if !key.aspect.is_compared_by_key()
                || is_across_forms && is_in_edited_list(key, facts, pair) =>
            {
                false
            }
            [Some(_), Some(_)] if key.aspect.is_about_command() => false,
            [Some(good), Some(bad)] => {
                let precision = precision(pair, key.aspect);
                let is_trimmed = |good: Option<&Value>, bad: Option<&Value>| {
                    is_across_forms && agree_if_trimmed(good, bad)
                };
                let agrees = good.content.agrees(bad.content, precision)
                    || is_trimmed(good.value(), bad.value())
                    || is_nothing(good) && is_nothing(bad)
                    || good
                        .unmasked()
                        .is_some_and(|value| Some(value) == bad.unmasked());
                is_in_old_value = agrees
                    && good
                        .before()
                        .zip(bad.before())
                        .is_some_and(|(good, bad)| !good.agrees(bad, precision))
                    && !is_trimmed(good.before(), bad.before());
                !agrees || is_in_old_value
            }
            [Some(only), None] => is_missing(key, only, Side::Bad),
            [None, Some(only)] => is_missing(key, only, Side::Good),
            [None, None] => false,
        };
        if differs
            && !key
                .aspect
                .superseded_by()
                .iter()
                .any(|stronger| is_comparable(pair, *stronger))
        {
            let is_rendering = is_rendering(key, facts, pair.map(|command| &command.versions));
            differences.push(Difference {
                key,
                facts,
                is_in_old_value,
                is_rendering,
            });
        }
    }
    differences
}

/// Whether one side is a plan's JSON and the other a plan's text.
pub(super) fn is_across_forms(pair: Pair<&Command>) -> bool {
    let dialects = pair
        .map(|command| {
            command
                .facts
                .witnessed
                .get(&Aspect::Attribute)
                .map(|it| it.as_str())
        })
        .both();
    dialects.contains(&Some(DOCUMENT)) && dialects.contains(&Some(PRINTED))
}

/// The text prints a string of several lines without the space around it.
fn agree_if_trimmed(left: Option<&Value>, right: Option<&Value>) -> bool {
    let trimmed = |text: &Text| match text.shown.contains('\n') {
        true => Text::from(text.shown.part(str::trim)),
        false => text.clone(),
    };
    left.zip(right).is_some_and(|(left, right)| {
        left.map(&trimmed)
            .agrees(&right.map(&trimmed), Precision::Untyped)
    })
}

/// The text lists only the elements that change, and the JSON all of them.
fn is_in_edited_list(
    key: KeyRef<'_>,
    facts: Pair<Option<FactRef<'_>>>,
    pair: Pair<&Command>,
) -> bool {
    let is_list = |fact: FactRef<'_>| matches!(fact.value(), Some(Value::List(_)));
    let is_created = |vertex: &Address| pair.bad.facts.action(vertex) == Some(Action::Create);
    (key.path().is_some_and(Path::has_index) || facts.both().into_iter().flatten().any(is_list))
        && !key.vertex.is_some_and(is_created)
}

/// Releases differ in which unknown attributes they print, in what they can plan, and in how far sensitivity spreads.
fn is_rendering(
    key: KeyRef<'_>,
    facts: Pair<Option<FactRef<'_>>>,
    versions: Pair<&Versions>,
) -> bool {
    let versions_differ = versions.good.differs_from(versions.bad);
    let may_differ = versions
        .both()
        .iter()
        .any(|versions| versions.core.is_none());
    let is_attribute = key.aspect == Aspect::Attribute;
    let withholds = |value: &Value| match value {
        Value::List(items) => items.iter().any(Value::is_withheld) && is_attribute,
        _ => *value == Value::Sensitive || *value == Value::Unknown && is_attribute,
    };
    match facts.both() {
        [Some(only), None] | [None, Some(only)] => {
            let is_known_secret = only
                .value()
                .and_then(|value| value.text()?.digest)
                .is_some();
            let is_new_secret = only.value() == Some(&Value::Sensitive) && !versions_differ;
            is_open(key, only) && is_attribute && !is_known_secret && !is_new_secret
        }
        // A value that is both unknown and sensitive is printed as either.
        both if may_differ
            && both.iter().all(|fact| {
                fact.and_then(FactRef::value)
                    .is_some_and(Value::is_withheld)
            }) =>
        {
            true
        }
        both => {
            versions_differ
                && both
                    .into_iter()
                    .flatten()
                    .filter_map(FactRef::value)
                    .any(withholds)
        }
    }
}

/// Where a fact is an open whole, the parts of it that the other side lists.
fn parts<'a>(
    fact: FactRef<'_>,
    key: KeyRef<'_>,
    others: &'a Items,
) -> impl Iterator<Item = (KeyRef<'a>, FactRef<'a>)> + use<'a> {
    let start = key.path().filter(|_| is_open(key, fact)).map(Path::list);
    let near = start.map(|path| {
        let (subject, whole) = (&Subject::Path(path.clone()), path.clone());
        let is_near = move |other: KeyRef<'_>| {
            other
                .path()
                .is_some_and(|other| other.as_str().starts_with(path.as_str()))
        };
        let near = others
            .starting_at(KeyRef { subject, ..key })
            .take_while(move |(other, _)| is_near(*other))
            .take(MOST_PARTS);
        near.filter(move |(other, _)| other.path().is_some_and(|other| other.is_within(&whole)))
    });
    near.into_iter().flatten()
}

type OpenPaths<'a> = HashMap<(Option<&'a Address>, Aspect), HashSet<Path>>;

/// The paths whose value is unknown or hidden, and so matches anything inside it.
fn open_paths(items: &Items) -> OpenPaths<'_> {
    let mut open = OpenPaths::default();
    for (key, _) in items.iter().filter(|(key, fact)| is_open(*key, *fact)) {
        open.entry((key.vertex, key.aspect))
            .or_default()
            .extend(key.path().map(Path::list));
    }
    open
}

fn is_covered<'a>(open: &OpenPaths<'a>, key: KeyRef<'a>) -> bool {
    let paths = open.get(&(key.vertex, key.aspect)).zip(key.path());
    paths.is_some_and(|(open, path)| path.ancestors().any(|path| open.contains(&path)))
}

/// A list of unknown elements may turn out to be one of objects.
fn is_open(key: KeyRef<'_>, fact: FactRef<'_>) -> bool {
    key.aspect.holds_values()
        && fact.value().is_some_and(|value| match value {
            Value::List(items) => {
                !items.is_empty()
                    && items
                        .iter()
                        .all(|item| matches!(item, Value::Unknown | Value::Uncertain))
            }
            _ => value.is_open(),
        })
}
