//! Decides which facts of a run had no place in a snapshot of format 1 or 2, the old formats.
//!
//! A snapshot is a file in which tflogdiff has saved a run's facts, such as its actions and
//! attribute values. That a snapshot lacks a fact which it could not hold is not a difference.
//!
//! A command named `old` is the snapshot's, and one named `new` is the other run's.

use crate::model::{
    Action, Address, Command, FactKind, FactRef, KeyRef, Layout, Marker, Path, SourceFormat, Value,
};

/// Whether the old format had no place for this fact.
pub(super) fn was_left_out(
    old: &Command,
    new: &Command,
    key: KeyRef<'_>,
    fact: FactRef<'_>,
) -> bool {
    if key.fact_kind == FactKind::DependsOn {
        return false;
    }
    if let Some(vertex) = key.vertex {
        if new.facts.action(vertex).is_some() && lost_action_of(old, vertex) {
            return true;
        }
        if old.is_plan_json() && is_action_block(vertex) {
            return true;
        }
    }
    // For a fact without a value, use a stand-in that is neither empty nor sensitive.
    let value = fact.value().unwrap_or(&Value::Bool(true));
    match key.fact_kind {
        // The old formats kept only an instance's first deposed object, whose path is `[0]`.
        FactKind::Deposed => last_name(key) != "0",
        // They did not keep the `identity` by which an object is imported.
        FactKind::Import => last_name(key) == "identity",
        // Nor did they keep a provisioner's fact if its value is sensitive, or when it runs.
        FactKind::Provisioner => value.is_sensitive() || last_name(key) == Marker::When.name(),
        // They kept one failure for each type of provisioner, and so none with a number.
        FactKind::IgnoredFailure => last_name(key).contains(" #"),
        // With no terminal output, they did not keep in which file a test fails.
        FactKind::Test => {
            new.facts.coverage.get(&FactKind::Test) != Some(&SourceFormat::Shown)
                && key.path().is_some_and(|file| !file.is_root())
        }
        FactKind::Attribute | FactKind::PlannedOutput | FactKind::Output | FactKind::Drift => {
            let action = key.vertex.and_then(|vertex| new.facts.action(vertex));
            was_value_left_out(key, value, fact.before(), action)
                || was_path_left_out(old, key, action)
                || (old.is_plan_json() && changes_sensitivity(new, key))
        }
        _ => false,
    }
}

fn was_value_left_out(
    key: KeyRef<'_>,
    value: &Value,
    before: Option<&Value>,
    action: Option<Action>,
) -> bool {
    if *value == Value::Null && before.is_some() {
        // The value is removed. The old formats dropped a removal if the action was not an update,
        // as in a replacement, or if the removed value was itself null.
        return action.is_some_and(|action| action != Action::Update)
            || before == Some(&Value::Null);
    }
    // The old formats dropped empty values, and a block with a sensitive value in it. `Uncertain`
    // is a value that the log does not pin down, so it may have been empty.
    value.is_empty() || is_sensitive_block(key, value) || *value == Value::Uncertain
}

/// Whether the path is a pseudo-attribute that the old formats lacked, such as `(imported)`.
fn was_path_left_out(old: &Command, key: KeyRef<'_>, action: Option<Action>) -> bool {
    let name = last_name(key);
    let markers = [
        Marker::Sensitivity,
        Marker::Encoding,
        Marker::Nulled,
        Marker::HiddenChanges,
    ];
    // From a plan's JSON, a move was stored only if the instance also had an action.
    let is_bare_move_in_json = name == "(moved from)" && old.is_plan_json() && action.is_none();
    markers.iter().any(|marker| marker.name() == name)
        || name == "(imported)"
        || is_bare_move_in_json
        || key.path().is_some_and(Path::is_former)
}

pub(super) fn last_name(key: KeyRef<'_>) -> &str {
    key.path().map_or("", |path| path.split_last().1)
}

/// Whether the vertex is an `action` block of the configuration, such as `action.a_b.c`.
fn is_action_block(vertex: &Address) -> bool {
    let text = vertex.text();
    Layout::of(text).local_part(text).starts_with("action.")
}

/// Whether the snapshot lost this vertex's action. The old formats lost the destroy of `a_b.c` when
/// `a_b.c["k"]` was created. They also lost the create of `a_b.c` when `a_b.c["k"]` was destroyed.
fn lost_action_of(old: &Command, vertex: &Address) -> bool {
    let swaps_with_it = |other: &Address| {
        other.block() == vertex
            && matches!(
                old.facts.action(other),
                Some(Action::Create | Action::Delete)
            )
    };
    let has_no_key = vertex.block() == vertex;
    has_no_key
        && vertex.kind().has_provider()
        && !old.facts.has(vertex, FactKind::Exists)
        && old.facts.instances().any(swaps_with_it)
}

/// Whether the value becomes sensitive or stops being so. From a plan's JSON, the old formats
/// stored nothing if that was the only change.
fn changes_sensitivity(new: &Command, key: KeyRef<'_>) -> bool {
    key.path().is_some_and(|path| {
        let inside = new.facts.table.within(key.vertex, key.fact_kind, path);
        inside
            .iter()
            .any(|(inner, _)| inner.split_last() == (path.as_str(), Marker::Sensitivity.name()))
    })
}

/// Whether the value is a nested block that is hidden as sensitive: one element (`rule[0]`), or a
/// list in which every printed element is hidden.
fn is_sensitive_block(key: KeyRef<'_>, value: &Value) -> bool {
    match value.elements() {
        Some(blocks) => blocks
            .iter()
            .all(|it| it.is_sensitive() || matches!(it, Value::Unprinted { .. })),
        None => value.is_sensitive() && key.path().is_some_and(|path| path.as_str().ends_with(']')),
    }
}
