//! Where to look for the origin of one vertex's change.
//!
//! It takes the vertex's action, its stated reasons and its edited attributes. The first rule in
//! [`RULES`] that holds says whether the change began here or upstream, and `tracer.rs` follows it.

use super::sources::Upstream;
use crate::model::{Action, Address, FactRef, Link, Path, Reason, ReasonKind, Value};

const MAX_PATHS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ChangeOrigin {
    /// The plan says why: a flag, a taint, drift or a removed block.
    Stated,
    /// The plan changes an attribute to a known value. That is traced upstream only if the value
    /// appears there too.
    OwnEdit,
    /// The log shows that the change comes from something that the vertex refers to.
    Dependency,
    /// The change could come from a dependency, but only the graph suggests so.
    PerhapsDependency,
    /// Nothing upstream is looked for, as with a plain create or delete.
    Nowhere,
}

type OriginRule = fn(&TracedChange<'_>) -> bool;

const RULES: [(OriginRule, ChangeOrigin); 4] = [
    (|change| change.is_stated(), ChangeOrigin::Stated),
    (
        |change| change.has_own_edit() && !change.has_reason(ReasonKind::Requested),
        ChangeOrigin::OwnEdit,
    ),
    (
        |change| change.can_follow() && change.shows_origin(),
        ChangeOrigin::Dependency,
    ),
    (
        |change| change.can_follow(),
        ChangeOrigin::PerhapsDependency,
    ),
];

type EditedAttribute<'a> = (&'a Path, FactRef<'a>);

pub(super) struct TracedChange<'a> {
    pub vertex: &'a Address,
    pub action: Option<Action>,
    pub reasons: Vec<Reason>,
    pub known: Vec<EditedAttribute<'a>>,
    /// The attributes that are `(known after apply)`, the nested ones first.
    unknown: Vec<EditedAttribute<'a>>,
    /// The changed vertex that the log itself names, as `replace_triggered_by` does.
    pub named: Option<Upstream>,
}

impl<'a> TracedChange<'a> {
    pub(super) fn new(
        vertex: &'a Address,
        action: Option<Action>,
        reasons: Vec<Reason>,
        edits: Vec<EditedAttribute<'a>>,
        named: Option<Upstream>,
    ) -> Self {
        let (mut unknown, known): (Vec<_>, Vec<_>) = edits
            .into_iter()
            .partition(|(_, fact)| fact.value().is_some_and(Value::has_unknown));
        unknown.sort_by_key(may_be_computed);
        TracedChange {
            vertex,
            action,
            reasons,
            known,
            unknown,
            named,
        }
    }

    pub(super) fn origin(&self) -> ChangeOrigin {
        let rule = RULES.iter().find(|(holds, _)| holds(self));
        rule.map_or(ChangeOrigin::Nowhere, |(_, origin)| *origin)
    }

    pub(super) fn is_stated(&self) -> bool {
        let stated = [ReasonKind::Tainted, ReasonKind::Drift, ReasonKind::Removed];
        self.reasons
            .iter()
            .any(|reason| reason.is_flag() || stated.contains(&reason.kind))
    }

    /// Whether the plan prints a known new value that causes the action.
    pub(super) fn has_own_edit(&self) -> bool {
        let prints_a_value = self
            .known
            .iter()
            .any(|(_, fact)| !fact.value().is_some_and(Value::is_sensitive));
        let unknown_forces =
            !self.unknown.is_empty() && self.has_reason(ReasonKind::ForcesReplacement);
        prints_a_value && !unknown_forces
    }

    /// Whether a change upstream can bring this action about.
    pub(super) fn can_follow(&self) -> bool {
        let can_follow =
            |action: Action| action.replaces() || matches!(action, Action::Update | Action::Read);
        self.action.is_some_and(can_follow) || !self.unknown.is_empty()
    }

    /// Whether the change may be computed from another value, as a known attribute or the number of
    /// a block's instances can be.
    pub(super) fn may_be_derived(&self) -> bool {
        let is_dropped_instance =
            self.has_reason(ReasonKind::Removed) && self.vertex.block() != self.vertex;
        self.has_own_edit() && !self.is_stated() || is_dropped_instance
    }

    /// This change as a link in an explanation's chain, and its reasons other than `Upstream`.
    pub(super) fn into_link(mut self, has_next: bool) -> (Link, Vec<Reason>) {
        let are_unknown = !self.has_own_edit() && self.has_configured_unknown();
        let rests_on_edge = has_next && !self.shows_origin();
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
        };
        (link, self.reasons)
    }

    fn has_reason(&self, kind: ReasonKind) -> bool {
        self.reasons.iter().any(|reason| reason.kind == kind)
    }

    /// Whether an unknown value seems to be set by the configuration, and not computed by the
    /// provider.
    fn has_configured_unknown(&self) -> bool {
        self.unknown.first().is_some_and(|first| {
            self.known.is_empty()
                || self.has_reason(ReasonKind::ForcesReplacement)
                || !may_be_computed(first)
        })
    }

    fn shows_origin(&self) -> bool {
        self.named.is_some()
            || self.has_own_edit()
            || self.has_configured_unknown()
            || self.action == Some(Action::Read)
    }
}

/// Whether the attribute is a top-level one. Providers mostly compute those, so a nested unknown is
/// more likely to come from the configuration.
fn may_be_computed((path, _): &EditedAttribute<'_>) -> bool {
    path.split_last().0.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::built::path;
    use crate::model::redact::Safe;
    use crate::model::{Content, Fact, Walk};

    #[test]
    fn the_first_rule_that_holds_gives_the_origin() {
        let fact = |value| Fact::new(Content::Value(value), Walk::Plan, None);
        let (known, unknown) = (fact(Value::Bool(true)), fact(Value::Unknown));
        let (vertex, size) = (Address::new(Safe::fixed("a_b.c")), path("size"));
        for (action, reason, edit, expected) in [
            (
                Action::Replace,
                Some(ReasonKind::Tainted),
                Some(&known),
                ChangeOrigin::Stated,
            ),
            (Action::Update, None, Some(&known), ChangeOrigin::OwnEdit),
            (
                Action::Replace,
                Some(ReasonKind::Requested),
                Some(&known),
                ChangeOrigin::Dependency,
            ),
            (
                Action::Update,
                None,
                Some(&unknown),
                ChangeOrigin::Dependency,
            ),
            (Action::Read, None, None, ChangeOrigin::Dependency),
            (Action::Update, None, None, ChangeOrigin::PerhapsDependency),
            (Action::Create, None, None, ChangeOrigin::Nowhere),
        ] {
            let reasons =
                Vec::from_iter(reason.map(|kind| Reason::new(kind, &Safe::fixed("a_b.other"))));
            let edits = Vec::from_iter(edit.map(|fact| (&size, fact.view())));
            let change = TracedChange::new(&vertex, Some(action), reasons, edits, None);
            assert_eq!(change.origin(), expected, "{action:?} {reason:?}");
        }
    }
}
