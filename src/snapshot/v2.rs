//! Converts what snapshot formats 1 and 2 stored differently from format 3.
//!
//! That covers deposed objects, edited lists, instances whose keys are redacted alike, and the
//! failure that was stored for the JSON of a failed plan. What those formats did not store at all
//! is handled in `compare/old_snapshots/`.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::redact::{Redactor, Safe};
use crate::model::text::pattern;
use crate::model::{
    Action, Address, Content, Fact, FactKind, Facts, Inference, Key, Path, SourceFormat, Subject,
};

/// The made-up attribute under which formats 1 and 2 stored the action on a deposed object.
const DEPOSED: &str = "(deposed object)";

/// The JSON of a failed plan does not hold the error, so these formats stored a fixed sentence as
/// the failure's summary. This recognises that sentence.
pub(super) fn inference(summary: &str) -> Option<Inference> {
    summary
        .starts_with("the plan is incomplete; its JSON")
        .then_some(Inference::ErrorNotLogged)
}

/// Turns each `(deposed object)` attribute into a fact of the kind `Deposed`.
pub(super) fn move_deposed_objects(facts: &mut Facts) {
    // `coverage` lists the kinds of fact that a snapshot shows in full. These formats stored
    // deposed objects as attributes, so a snapshot that covers attributes covers deposed objects
    // too.
    if facts.coverage.contains_key(&FactKind::Attribute) {
        Arc::make_mut(&mut facts.coverage).insert(FactKind::Deposed, SourceFormat::Any);
    }
    let moved = |(key, fact): (Key, Fact)| {
        let is_deposed = key
            .view()
            .path()
            .is_some_and(|path| path.as_str() == DEPOSED);
        if !is_deposed {
            return (key, fact);
        }
        let content = match fact.view().value().map(ToString::to_string).as_deref() {
            Some("delete") => Content::Action(Action::Delete),
            Some("forget") => Content::Action(Action::Forget),
            _ => fact.content.clone(),
        };
        // An instance's deposed objects are now numbered from `[0]`. The old attribute has no
        // number, so it becomes the first.
        let key = Key {
            fact_kind: FactKind::Deposed,
            subject: Subject::Path(Path::from_text(Safe::fixed("[0]"))),
            ..key
        };
        (key, Fact { content, ..fact })
    };
    facts.table = facts.table.cloned().map(moved).collect();
}

/// The address for each of a command's `names` such as `a.b["‹secret› #7"]`. Format 2 numbered such
/// an instance among all of the command, and format 3 only among those that look like it.
pub(super) fn renumbered<'a>(
    names: impl Iterator<Item = &'a String>,
    redactor: &Redactor,
) -> BTreeMap<String, Address> {
    let numbered = pattern!(r#"^(.*›.*) #([0-9]+)("[^"]*)$"#);
    let mut by_identity: BTreeMap<String, BTreeMap<usize, &String>> = BTreeMap::new();
    for name in names {
        if let Some((_, [start, number, end])) = numbered.captures(name).map(|it| it.extract())
            && let Ok(number) = number.parse()
        {
            let alike = by_identity.entry(format!("{start}{end}")).or_default();
            alike.insert(number, name);
        }
    }
    let mut addresses = BTreeMap::new();
    for (identity, alike) in by_identity {
        let identity = redactor.address(&identity.into());
        for (name, number) in alike.into_values().zip(2..) {
            let address = Address::new(Address::numbered_identity(&identity, number));
            addresses.insert(name.clone(), address);
        }
    }
    addresses
}

/// Splits an edited list into its removed and its added elements. Format 2 stored both in one
/// array: `[{ removed = 'a' }, 'b']`. `None` if nothing is removed.
pub(super) fn split_removed(value: &toml::Value) -> Option<(toml::Value, toml::Value)> {
    let elements = value.as_array()?;
    let removed: Vec<_> = elements
        .iter()
        .filter_map(|element| element.get("removed"))
        .cloned()
        .collect();
    let added: Vec<_> = elements
        .iter()
        .filter(|element| element.get("removed").is_none())
        .cloned()
        .collect();
    (!removed.is_empty()).then(|| (removed.into(), added.into()))
}
