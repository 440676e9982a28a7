//! Finds the attributes that a provider's new version adds and sets, as in
//! `+ take_ownership = false` on an object that the old version left alone.
//!
//! Logs do not show the configuration, so an edit could have added them too. They are offered only
//! where the provider's version differs, and nothing shows such an edit.

use crate::analyze::compare::body_fields::{has_name_of, is_distinctive};
use crate::analyze::compare::edits::edits;
use crate::model::redact::Safe;
use crate::model::text::pattern;
use crate::model::{
    Action, Address, CallDifference, Command, Edit, FactKind, Finding, Pair, Path, ReasonKind,
    RootCause, Side, Value,
};

/// The vertex's provider, if its version differs between the runs.
fn upgraded_provider(vertex: &Address, pair: Pair<&Command>) -> Option<Safe> {
    let name = vertex.provider_name()?;
    let mut providers = pair.bad.versions.providers.iter();
    let (name, version) = providers.find(|(it, _)| it.as_str() == name)?;
    (pair.good.versions.providers.get(name)? != version).then(|| name.clone())
}

/// Whether the finding has no reason but a version, or a new attribute that forces a replacement.
fn is_unexplained(finding: &Finding) -> bool {
    let reasons = &finding.because.reasons;
    let is_open = |kind| matches!(kind, ReasonKind::Version | ReasonKind::ForcesReplacement);
    !reasons.is_empty() && reasons.iter().all(|reason| is_open(reason.kind))
}

/// The attributes that `edits` add, unless they also change a value that the plan prints.
fn only_additions(edits: &[Edit]) -> Vec<(Path, Value)> {
    let printed = edits
        .iter()
        .filter(|edit| !edit.after.is_open() && !edit.is_between_empty_values());
    if printed.clone().any(|edit| edit.before.is_some()) {
        return Vec::new();
    }
    // A key of a map, such as `tags.team`, is not in a provider's schema.
    let attributes =
        printed.filter(|edit| edit.path.may_be_in_block() && could_be_default(&edit.after));
    attributes
        .map(|edit| (edit.path.clone(), edit.after.clone()))
        .collect()
}

/// A default is a flag, a number or a word, and not a sentence or a pattern.
fn could_be_default(value: &Value) -> bool {
    pattern!("^[-./:0-9A-Za-z_]+$").is_match(&value.to_string())
}

pub(super) fn behind_action(
    finding: &Finding,
    vertex: &Address,
    edits: &[Edit],
    pair: Pair<&Command>,
) -> Option<RootCause> {
    let provider = upgraded_provider(vertex, pair)?;
    let attributes = only_additions(edits);
    let applies = is_unexplained(finding) && pair.good.facts.action(vertex).is_none();
    (applies && !attributes.is_empty()).then_some(RootCause::Defaults {
        provider,
        side: Side::Bad,
        attributes,
    })
}

/// `side` is the failed run, and `request` is how its request differs from the other run's.
pub(super) fn behind_failure(
    finding: &Finding,
    vertex: &Address,
    pair: Pair<&Command>,
    side: Side,
    request: Option<&CallDifference>,
) -> Option<RootCause> {
    let provider = upgraded_provider(vertex, pair)?;
    if !is_unexplained(finding) {
        return None;
    }
    let own = &pair.get(side).facts;
    let other = &pair.get(side.other()).facts;
    let attributes = match (own.action(vertex)?, other.action(vertex)) {
        (_, None) => only_additions(&edits(own, vertex)),
        // Most new attributes of a create are harmless, so take those that reach the request.
        (Action::Create, Some(Action::Create)) if other.has(vertex, FactKind::Attribute) => {
            let lone = own
                .of(vertex, FactKind::Attribute)
                .filter(|(key, _)| other.table.get(*key).is_none());
            lone.filter_map(|(key, fact)| Some((key.path()?.clone(), fact.value()?.clone())))
                .filter(|(path, value)| {
                    path.may_be_in_block() && is_sent(path, value, request, side)
                })
                .collect()
        }
        _ => Vec::new(),
    };
    (!attributes.is_empty()).then_some(RootCause::Defaults {
        provider,
        side,
        attributes,
    })
}

fn is_sent(path: &Path, value: &Value, request: Option<&CallDifference>, side: Side) -> bool {
    let mut fields = request.into_iter().flat_map(|it| &it.fields);
    !value.is_open()
        && fields.any(|field| {
            field.values.as_ref().get(side).text().is_some_and(|sent| {
                has_name_of(&field.path, path)
                    || (is_distinctive(sent) && **sent == value.to_string())
            })
        })
}
