//! What one command's facts say about the change at one vertex.
//!
//! A `TracedChange` holds the vertex's action, its stated reasons and its edited attributes. It
//! answers the questions by which `rules.rs` decides whether the change began here or upstream.
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. A fact is one thing that
//! the log shows, such as an attribute's planned value. An edit is known if the plan has its new
//! value, and unknown if that is `(known after apply)`. A chain is the list of changes that
//! explains a change, with one link for each vertex.

use super::sources::{Sources, Upstream};
use super::stated::stated_reasons;
use crate::model::{
    Action, Address, FactKind, FactRef, Facts, KeyRef, Link, Marker, Path, Reason, ReasonKind,
    Subject, Value, VertexKind,
};

/// At most this many attributes or reasons of one vertex are examined.
pub(super) const MAX_EDITS: usize = 64;

/// A link in a chain names at most this many attributes.
const MAX_PATHS: usize = 3;

pub(super) type EditedAttribute<'a> = (&'a Path, FactRef<'a>);

pub(super) struct TracedChange<'a> {
    pub vertex: &'a Address,
    pub action: Option<Action>,
    pub reasons: Vec<Reason>,
    /// The attributes whose new value the plan knows.
    pub known: Vec<EditedAttribute<'a>>,
    /// The attributes that are `(known after apply)`, the nested ones first.
    unknown: Vec<EditedAttribute<'a>>,
    /// The changed vertex that the log itself names, as `replace_triggered_by` does.
    pub named: Option<Upstream>,
}

impl<'a> TracedChange<'a> {
    /// With `focus`, only the edits within that attribute count.
    pub(super) fn read(
        facts: &'a Facts,
        sources: &Sources<'_>,
        vertex: &'a Address,
        focus: Option<&Path>,
    ) -> Self {
        let action = facts.action(vertex);
        let reasons = stated_reasons(facts, vertex, action);
        let edits = match (focus, action) {
            (Some(focus), _) => edits_within(facts, vertex, focus),
            (None, Some(Action::Update) | None) => edits_within(facts, vertex, &Path::default()),
            // For any other action, only the attributes that force a replacement count.
            (None, _) => reasons
                .iter()
                .filter(|reason| reason.kind == ReasonKind::ForcesReplacement)
                .map(|reason| Path::from_text(reason.subject.clone()))
                .flat_map(|path| edits_within(facts, vertex, &path))
                .collect(),
        };
        let (mut unknown, known): (Vec<_>, Vec<_>) = edits
            .into_iter()
            .partition(|(_, fact)| fact.value().is_some_and(Value::has_unknown));
        // `false` sorts first, so nested attributes lead. They are the likeliest to be set by the
        // configuration.
        unknown.sort_by_key(may_be_computed);
        TracedChange {
            vertex,
            action,
            named: sources.named_in(&reasons, vertex),
            reasons,
            known,
            unknown,
        }
    }

    /// Whether the change has a reason that needs no other vertex: a flag, a taint, drift or
    /// removal from the configuration.
    pub(super) fn is_stated(&self) -> bool {
        let stated = [ReasonKind::Tainted, ReasonKind::Drift, ReasonKind::Removed];
        self.reasons
            .iter()
            .any(|reason| reason.is_flag() || stated.contains(&reason.kind))
    }

    /// Whether the plan prints a known new value that causes the action.
    pub(super) fn has_known_edit(&self) -> bool {
        // A value also stops being sensitive when it becomes unknown, and the plan then prints only
        // `(sensitive value)` with a warning.
        let prints_a_value = self.known.iter().any(|(path, fact)| {
            path.marker() != Some(Marker::Sensitivity)
                && !fact.value().is_some_and(Value::is_sensitive)
        });
        // If a replacement is forced and some value is unknown, the unknown value is taken as the
        // cause.
        let unknown_forces =
            !self.unknown.is_empty() && self.has_reason(ReasonKind::ForcesReplacement);
        prints_a_value && !unknown_forces
    }

    /// Whether a change upstream can bring this action about.
    pub(super) fn may_come_from_upstream(&self) -> bool {
        let is_dependent =
            |action: Action| action.replaces() || matches!(action, Action::Update | Action::Read);
        self.action.is_some_and(is_dependent) || !self.unknown.is_empty()
    }

    /// Whether the configuration may derive the change from another value. That is possible for a
    /// known edit with no stated reason. It is also possible for a removed instance with a key,
    /// such as `a_b.c[2]`, because its `count` or `for_each` may be derived.
    pub(super) fn may_be_derived(&self) -> bool {
        let is_dropped_instance =
            self.has_reason(ReasonKind::Removed) && self.vertex.block() != self.vertex;
        (self.has_known_edit() && !self.is_stated()) || is_dropped_instance
    }

    /// This change as a link in an explanation's chain, and its reasons other than `Upstream`.
    /// `has_next` says whether the chain goes on to another vertex.
    pub(super) fn into_link(mut self, has_next: bool) -> (Link, Vec<Reason>) {
        let are_unknown = !self.has_known_edit() && self.has_configured_unknown();
        // Only a dependency connects this link to the next one. No value in the log confirms it.
        let rests_on_edge = has_next && !self.shows_origin();
        // Of the unknown attributes, name only the likeliest. The provider may have computed the
        // rest.
        let shown = if are_unknown {
            &self.unknown[..1]
        } else {
            &self.known[..self.known.len().min(MAX_PATHS)]
        };
        self.reasons
            .retain(|reason| reason.kind != ReasonKind::Upstream);
        let link = Link {
            vertex: self.vertex.clone(),
            action: self.action,
            reason: self.reasons.first().cloned(),
            paths: shown.iter().map(|(path, _)| (*path).clone()).collect(),
            are_unknown,
            is_one_of: false,
            rests_on_edge,
            is_unfinished: false,
        };
        (link, self.reasons)
    }

    pub(super) fn has_reason(&self, kind: ReasonKind) -> bool {
        self.reasons.iter().any(|reason| reason.kind == kind)
    }

    /// Whether an unknown value seems to be set by the configuration, and not computed by the
    /// provider. That is assumed if there is no known edit to explain the change, if some attribute
    /// forces a replacement, or if the unknown value is nested.
    fn has_configured_unknown(&self) -> bool {
        self.unknown.first().is_some_and(|first| {
            self.known.is_empty()
                || self.has_reason(ReasonKind::ForcesReplacement)
                || !may_be_computed(first)
        })
    }

    /// Whether the log itself shows where the change comes from. Otherwise only the dependency
    /// graph suggests an origin. A data source that is read during apply always waits for something
    /// upstream.
    pub(super) fn shows_origin(&self) -> bool {
        self.named.is_some()
            || self.has_known_edit()
            || self.has_configured_unknown()
            || self.action == Some(Action::Read)
    }
}

/// Whether the attribute is a top-level one. The attributes that providers compute are mostly
/// top-level, so a nested unknown value is more likely to come from the configuration.
fn may_be_computed((path, _): &EditedAttribute<'_>) -> bool {
    let (parent, _) = path.split_last();
    parent.is_empty()
}

/// The changed attributes of `vertex` at `path` and inside it.
fn edits_within<'a>(facts: &'a Facts, vertex: &Address, path: &Path) -> Vec<EditedAttribute<'a>> {
    let fact_kind = if vertex.kind() == VertexKind::Output {
        FactKind::PlannedOutput
    } else {
        FactKind::Attribute
    };
    let first = KeyRef {
        vertex: Some(vertex),
        fact_kind,
        subject: &Subject::Path(path.clone()),
    };
    facts
        .table
        .starting_at(first)
        .take(MAX_EDITS)
        .filter_map(|(key, fact)| Some((key.path()?, fact)))
        .filter(|(edited, _)| edited.is_within(path))
        .collect()
}
