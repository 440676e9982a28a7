//! The rules that say where one vertex's change comes from.
//!
//! The first of [`RULES`] that applies to a change gives its source: a changed vertex upstream, or
//! none. If no rule applies, as with a plain create or delete, the change has no source.
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. A rule has a test of the
//! change (`applies`), and a way to find the source among the changed vertices upstream
//! (`Sources`).

use super::sources::{Sources, Upstream};
use super::traced_change::TracedChange;
use crate::model::ReasonKind;

struct SourceRule {
    applies: fn(&TracedChange<'_>) -> bool,
    source: fn(&TracedChange<'_>, &Sources<'_>) -> Option<Upstream>,
}

const RULES: [SourceRule; 4] = [STATED, KNOWN_EDIT, SHOWN_DEPENDENCY, POSSIBLE_DEPENDENCY];

/// The plan says why, so the change begins here: `# a_b.c is tainted, so must be replaced`.
const STATED: SourceRule = SourceRule {
    applies: |change| change.is_stated(),
    source: |_, _| None,
};

/// The plan sets a known value, as in `~ size = 1 -> 2`. The source is an upstream instance whose
/// own old and new values appear in this edit's, or a variable that the log names as the reason.
/// This rule skips a change that was requested, as by `replace_triggered_by`, because the edit did
/// not cause it.
const KNOWN_EDIT: SourceRule = SourceRule {
    applies: |change| change.has_known_edit() && !change.has_reason(ReasonKind::Requested),
    source: |change, sources| sources.of_known_edit(change),
};

/// The log shows that the change comes from something that the vertex refers to, as in
/// `~ subnet_id = "subnet-1" -> (known after apply)`. A vertex that the log names is preferred.
/// Next comes a changed resource, because that makes values unknown. Last comes a variable whose
/// value differs between the two runs.
const SHOWN_DEPENDENCY: SourceRule = SourceRule {
    applies: |change| change.may_come_from_upstream() && change.shows_origin(),
    source: |change, sources| {
        let named = change.named.clone();
        named
            .or_else(|| sources.nearest(change.vertex))
            .or_else(|| sources.differing_variable(change.vertex))
    },
};

/// The log shows an update or a replacement but no values, so only the graph suggests a source.
const POSSIBLE_DEPENDENCY: SourceRule = SourceRule {
    applies: |change| change.may_come_from_upstream(),
    source: |change, sources| {
        let variable = sources.differing_variable(change.vertex);
        variable.or_else(|| sources.nearest(change.vertex))
    },
};

pub(super) fn source_of(change: &TracedChange<'_>, sources: &Sources<'_>) -> Option<Upstream> {
    let rule = RULES.iter().find(|rule| (rule.applies)(change))?;
    (rule.source)(change, sources)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::built::{address, path, plan, safe, string};
    use crate::model::{
        Action, Command, Content, Fact, FactKind, Key, Reason, Subject, Value, Walk,
    };

    /// `a.b` has `action`, and refers to `a.up`, which is replaced, and to `var.x`.
    fn with_action(action: Action) -> Command {
        plan()
            .planning("a.b", action)
            .planning("a.up", Action::Replace)
            .with(
                "var.x",
                FactKind::Argument,
                Subject::Itself,
                Content::Present,
            )
            .referring(&["a.b", "a.up"])
            .referring(&["a.b", "var.x"])
    }

    fn with_reason(command: Command, kind: ReasonKind, subject: &str) -> Command {
        let reason = Subject::Reason(Reason::new(kind, &safe(subject)));
        command.with("a.b", FactKind::Reason, reason, Content::Present)
    }

    fn with_edit(mut command: Command, vertex: &str, old: &str, new: &str) -> Command {
        let key = Key::new(
            &address(vertex),
            FactKind::Attribute,
            Subject::Path(path("name")),
        );
        let fact = Fact::new(Content::Value(string(new)), Walk::Plan, None);
        command
            .facts
            .table
            .extend([(key, fact.with_before(Some(string(old))))]);
        command
    }

    /// The source of the change at `a.b`, if the runs differ in the given blocks.
    fn source(command: &Command, differing: &[&str]) -> String {
        let differing = differing.iter().map(|block| address(block)).collect();
        let sources = Sources::new(&command.facts, &differing);
        let vertex = address("a.b");
        let change = TracedChange::read(&command.facts, &sources, &vertex, None);
        source_of(&change, &sources).map_or("none".to_owned(), |it| it.vertex.to_string())
    }

    #[test]
    fn a_tainted_instance_has_no_source_although_a_dependency_changes() {
        let command = with_reason(with_action(Action::Replace), ReasonKind::Tainted, "a.b");
        assert_eq!(source(&command, &[]), "none");
    }

    #[test]
    fn a_known_edit_has_a_source_only_if_both_values_appear_upstream() {
        let command = with_edit(with_action(Action::Update), "a.b", "web-blue", "web-green");
        let upstream = |new| with_edit(command.clone(), "a.up", "blue", new);
        assert_eq!(source(&upstream("green"), &[]), "a.up");
        assert_eq!(source(&upstream("red"), &[]), "none");
    }

    #[test]
    fn an_unknown_value_comes_from_a_changed_resource_before_a_variable() {
        let command = with_action(Action::Update).setting("a.b", "name", Value::Unknown);
        assert_eq!(source(&command, &["var.x"]), "a.up");
    }

    #[test]
    fn a_hidden_value_that_stops_being_sensitive_may_come_from_upstream() {
        let command = with_action(Action::Update)
            .setting("a.b", "name", Value::Sensitive(None))
            .setting("a.b", "name.(sensitivity)", string("no longer sensitive"));
        assert_eq!(source(&command, &[]), "a.up");
    }

    #[test]
    fn a_requested_replacement_comes_from_the_instance_that_the_log_names() {
        let command = with_action(Action::Replace).planning("a.trigger", Action::Update);
        let command = with_reason(command, ReasonKind::Requested, "a.trigger");
        assert_eq!(source(&command, &[]), "a.trigger");
    }

    #[test]
    fn an_update_without_values_comes_from_a_differing_variable_before_a_resource() {
        let command = with_action(Action::Update);
        assert_eq!(source(&command, &["var.x"]), "var.x");
        assert_eq!(source(&command, &[]), "a.up");
    }

    #[test]
    fn a_create_has_no_source() {
        assert_eq!(source(&with_action(Action::Create), &["var.x"]), "none");
    }
}
