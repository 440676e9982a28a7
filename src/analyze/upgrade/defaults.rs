//! Leaves out the attributes that only one version of a provider has, where the configuration does
//! not set them.
//!
//! A resource that both plans create gets `+ region = "eu-west-1"` under aws 6 alone. That is the
//! same create, so it must cancel out. An action that only one plan has keeps all of its
//! attributes, since a new default may be the very reason for it.

use foldhash::HashSet;

use super::actions::{action, new_move};
use super::{PlannedSide, saved_plan};
use crate::analyze::compare::ignored_attributes::without_attributes;
use crate::model::upgrade::{Configured, PlanShape, UpgradeChange, UpgradeEffect};
use crate::model::{Address, Command, FactKind, Pair, Path, Run, Side, Value};

/// Both runs without such attributes, and a change for each of them.
pub(super) fn leave_out(sides: Pair<&PlannedSide>) -> (Pair<Run>, Vec<UpgradeChange>) {
    let shared = match sides.map(|side| saved_plan(&side.run)).both() {
        [Some(good), Some(bad)] => with_same_action(Pair { good, bad }),
        _ => Vec::new(),
    };
    let mut changes = Vec::new();
    let each_side = Pair {
        good: Side::Good,
        bad: Side::Bad,
    };
    let runs = each_side.map(|side| {
        let own = sides.get(side);
        let vertices = shared.iter().map(|vertices| vertices.as_ref().get(side));
        let found = defaults(own, &sides.get(side.other()).shape, vertices);
        for (vertex, path) in &found {
            let effect = match side {
                Side::Good => UpgradeEffect::DroppedAttribute(path.clone()),
                Side::Bad => UpgradeEffect::NewAttribute(path.clone()),
            };
            changes.push(UpgradeChange::new(Some(vertex), effect));
        }
        let found: HashSet<_> = found.iter().map(|(vertex, path)| (vertex, path)).collect();
        without_attributes(&own.run, &|vertex, path| found.contains(&(vertex, path)))
    });
    (runs, changes)
}

/// The address in each plan of every instance on which both have the same action.
fn with_same_action(plans: Pair<&Command>) -> Vec<Pair<Address>> {
    let addresses = plans.bad.facts.table.vertices().map(|vertex| Pair {
        good: new_move(plans, vertex).unwrap_or_else(|| vertex.clone()),
        bad: vertex.clone(),
    });
    let has_same_action = |vertices: &Pair<Address>| {
        let after = action(plans.bad, &vertices.bad);
        after.is_some() && after == action(plans.good, &vertices.good)
    };
    addresses.filter(has_same_action).collect()
}

/// The attributes of `vertices` that the `other` side's schema lacks, and that have their default.
fn defaults<'a>(
    side: &PlannedSide,
    other: &PlanShape,
    vertices: impl Iterator<Item = &'a Address>,
) -> Vec<(Address, Path)> {
    let mut found = Vec::new();
    for vertex in vertices {
        let commands = side.run.commands.iter();
        for (key, fact) in commands.flat_map(|it| it.facts.of(vertex, FactKind::Attribute)) {
            if let (Some(path), Some(value)) = (key.path(), fact.value())
                && is_default(vertex, path, value, &side.shape, other) == Some(true)
            {
                found.push((vertex.clone(), path.clone()));
            }
        }
    }
    found
}

/// `None`, like `false`, means that the plans do not show the attribute to be a lone default.
fn is_default(
    vertex: &Address,
    path: &Path,
    value: &Value,
    shape: &PlanShape,
    other: &PlanShape,
) -> Option<bool> {
    let resource_type = vertex.resource_type()?;
    let own = shape.attributes.get(resource_type)?;
    let others = other.attributes.get(resource_type)?;
    let configured = shape.configured.get(vertex.block().text().as_str())?;

    // The outermost part of the path that the other schema lacks.
    let path = path.without_indexes();
    let ends = path
        .match_indices('.')
        .map(|(at, _)| at)
        .chain([path.len()]);
    let mut prefixes = ends.map(|end| &path[..end]);
    let lone = prefixes.clone().find(|prefix| !others.contains(*prefix))?;
    let parent = lone.rsplit_once('.').map(|(parent, _)| parent);
    // The other plan shows what a nested block lacks only if it has such a block.
    let is_known_to_lack = parent.is_none_or(|parent| {
        let inside = format!("{parent}.");
        others.iter().any(|it| it.starts_with(&inside))
    });
    let is_set = configured.contains_key(lone)
        || prefixes.any(|prefix| configured.get(prefix) == Some(&Configured::Argument));
    if !own.contains(lone) || !is_known_to_lack || is_set {
        return Some(false);
    }
    // The JSON omits `dynamic` blocks, so in a block that it does not list, only a value that says
    // nothing is certainly a default.
    let is_shown_unset = lone == path && parent.is_none_or(|it| configured.contains_key(it));
    let says_nothing = value.is_empty() || matches!(value, Value::Unknown | Value::Bool(false));
    Some(is_shown_unset || says_nothing)
}
