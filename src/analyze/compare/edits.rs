//! Lists what one run's plan changes on an instance, so that a report can show the values behind
//! an action, such as `the bad run changes engine: pg15 → pg16` behind a replacement.

use crate::model::{Action, Address, Edit, FactKind, Facts, Path, ReasonKind, Value};

/// How many edits of one instance are kept.
pub(super) const MAX_EDITS: usize = 200;

/// How much an edit tells the reader. The most telling comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Relevance {
    ForcesReplacement,
    Known,
    /// `"a" -> (known after apply)`
    Unknown,
    /// `tags = {} -> null`
    Empty,
}

/// The edits of an instance, the most telling first. They come from the plan, or, if the log has no
/// attributes for the instance, from Terraform's warnings about values that the provider changed.
pub(crate) fn edits(facts: &Facts, vertex: &Address) -> Vec<Edit> {
    let has_plan = facts.has(vertex, FactKind::Attribute);
    let fact_kinds = if has_plan {
        &[FactKind::Attribute][..]
    } else {
        &[FactKind::Overridden, FactKind::RefreshWarning]
    };
    let forcing = forcing_paths(facts, vertex);
    let forces = |edit: &Edit| {
        let mut paths = forcing.iter();
        paths.any(|path| edit.path.is_within(path) || path.is_within(&edit.path))
    };
    let changes_object = facts
        .action(vertex)
        .is_some_and(|action| action == Action::Update || action.replaces());
    let is_shown = |edit: &Edit| {
        // An attribute with no old value is an edit only if the object exists already. Even then,
        // the provider computes most of those that are unknown.
        let is_added = changes_object && (edit.after != Value::Unknown || forces(edit));
        (!has_plan || edit.before.is_some() || is_added) && !edit.path.is_heading_note()
    };
    let mut edits: Vec<_> = fact_kinds
        .iter()
        .flat_map(|fact_kind| of_kind(facts, vertex, *fact_kind))
        .filter(is_shown)
        .take(MAX_EDITS)
        .collect();
    join_retyped(&mut edits);
    edits.sort_by_cached_key(|edit| {
        if forces(edit) {
            Relevance::ForcesReplacement
        } else if edit.after == Value::Unknown {
            Relevance::Unknown
        } else if edit.is_between_empty_values() {
            Relevance::Empty
        } else {
            Relevance::Known
        }
    });
    edits
}

/// Makes one edit of `Action = "*" -> ["sns:Publish"]`, whose old value has a path of its own.
fn join_retyped(edits: &mut Vec<Edit>) {
    let (former, mut others): (Vec<_>, Vec<_>) =
        edits.drain(..).partition(|it| it.path.is_former());
    for old in former {
        let path = old.path.parent();
        let is_new_value =
            |it: &&mut Edit| it.before.is_none() && Some(it.path.without_list_suffix()) == path;
        match others.iter_mut().find(is_new_value) {
            Some(new) => new.before = old.before,
            None => others.push(old),
        }
    }
    *edits = others;
}

/// Each of an instance's facts of one kind, as an edit.
pub(super) fn of_kind<'a>(
    facts: &'a Facts,
    vertex: &Address,
    fact_kind: FactKind,
) -> impl Iterator<Item = Edit> + use<'a> {
    facts.of(vertex, fact_kind).filter_map(|(key, fact)| {
        Some(Edit {
            path: key.path()?.clone(),
            before: fact.before().cloned(),
            after: fact.value()?.clone(),
        })
    })
}

/// The attributes that the plan marks with `# forces replacement`.
pub(crate) fn forcing_paths(facts: &Facts, vertex: &Address) -> Vec<Path> {
    facts
        .reasons(Some(vertex))
        .filter(|reason| reason.kind == ReasonKind::ForcesReplacement)
        .map(|reason| Path::from_text(reason.subject.clone()))
        .take(MAX_EDITS)
        .collect()
}
