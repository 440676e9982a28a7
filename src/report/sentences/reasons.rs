//! Puts into English the links of a chain that explains why a resource changes, and the remark that
//! may follow the chain. `json::because` joins them into lines.
//!
//! Each link says what happens to one vertex, which is a node of Terraform's graph. A link's
//! `paths` are the attributes that bring its change about. A reason's `subject` is the attribute,
//! address or flag that the reason is about.

use std::fmt;

use crate::model::{Action, Explanation, Link, Missing, Reason, ReasonKind, VertexKind};
use crate::report::amounts::some_of;

const MAX_PATHS: usize = 3;

/// What is said about a vertex, such as `is replaced: triggers.zone is unknown`. The verb is kept
/// apart, so that the same can be said about several vertices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Predicate {
    verb: Verb,
    /// The words after the verb, from the space on.
    rest: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Verb {
    Is,
    Has,
    Differs,
    WasToBe,
}

impl Predicate {
    pub(crate) fn plural(&self) -> String {
        let verb = match self.verb {
            Verb::Is => "are",
            Verb::Has => "have",
            Verb::WasToBe => "were to be",
            Verb::Differs => "differ",
        };
        format!("{verb}{}", self.rest)
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.verb {
            Verb::Is => "is",
            Verb::Has => "has",
            Verb::WasToBe => "was to be",
            Verb::Differs => "differs",
        })?;
        f.write_str(&self.rest)
    }
}

impl serde::Serialize for Predicate {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What happens to a link's vertex, and why.
pub(crate) fn link(link: &Link) -> Predicate {
    if let (
        None,
        Some(Reason {
            kind: ReasonKind::Moved,
            subject,
        }),
    ) = (link.action, &link.reason)
    {
        return Predicate {
            verb: Verb::Has,
            rest: format!(" moved from {subject}"),
        };
    }
    // `plain` drops the order of a replacement.
    let (verb, what) = match link.action.map(Action::plain) {
        Some(Action::Create) => (Verb::Is, " created"),
        Some(Action::Read) => (Verb::Is, " read at apply"),
        Some(Action::Update) => (Verb::Is, " updated"),
        Some(Action::Delete) => (Verb::Is, " deleted"),
        Some(Action::Forget) => (Verb::Is, " forgotten"),
        Some(Action::Invoke) => (Verb::Is, " invoked"),
        Some(_) => (Verb::Is, " replaced"),
        None if link.vertex.kind() == VertexKind::Variable => {
            (Verb::Is, " set on the command line")
        }
        None if link.reason.is_some() => (Verb::Has, " no planned action"),
        None => (Verb::Differs, ""),
    };
    let verb = if link.is_unfinished && link.action.is_some() {
        Verb::WasToBe
    } else {
        verb
    };
    let rest = match why(link) {
        Some(why) => format!("{what}: {why}"),
        None if link.paths.is_empty() => what.to_owned(),
        None => format!("{what} ({})", paths(link)),
    };
    Predicate { verb, rest }
}

/// The reason for a link's action: its stated reason, or else the attributes that are unknown.
fn why(link: &Link) -> Option<String> {
    // A `Deferred` reason says "it is read at apply", which would only repeat the link's action.
    let stated = link.reason.as_ref();
    let stated = stated.filter(|stated| stated.kind != ReasonKind::Deferred);
    if let Some(stated) = stated {
        // `identity` is the address with any generated key masked.
        let has_itself_drifted =
            stated.kind == ReasonKind::Drift && stated.subject == *link.vertex.identity();
        if has_itself_drifted {
            return Some(match link.action {
                Some(Action::Create) => "the refresh did not find it".to_owned(),
                _ => "it changed outside Terraform".to_owned(),
            });
        }
        // A forced replacement is described below if the link lists the attributes behind it.
        let is_forced_by_paths =
            stated.kind == ReasonKind::ForcesReplacement && !link.paths.is_empty();
        if !is_forced_by_paths {
            return Some(reason(stated));
        }
    }
    if link.are_unknown {
        Some(format!("{} is unknown", paths(link)))
    } else if stated.is_some() {
        // Only a forced replacement gets here with a stated reason.
        Some(format!("a change in {} forces it", paths(link)))
    } else {
        None
    }
}

fn paths(link: &Link) -> String {
    let mut names = Vec::new();
    for path in &link.paths {
        names.push(if path.is_root() {
            "its value"
        } else {
            path.as_str()
        });
    }
    some_of(&names, MAX_PATHS)
}

fn reason(reason: &Reason) -> String {
    let subject = &reason.subject;
    match reason.kind {
        ReasonKind::Tainted => "it is tainted, or an earlier replacement failed".to_owned(),
        ReasonKind::Requested
            if subject.starts_with("-target") || subject.starts_with("-exclude") =>
        {
            format!("only one run is limited by {subject}")
        }
        ReasonKind::Requested if reason.is_flag() => format!("{subject} asks for that"),
        ReasonKind::Requested => format!("{subject} triggers it"),
        ReasonKind::Drift => format!("{subject} changed outside Terraform"),
        ReasonKind::ForcesReplacement => format!("a change in {subject} forces it"),
        ReasonKind::Removed => format!("the configuration no longer has {subject}"),
        ReasonKind::Moved => format!("it has moved from {subject}"),
        ReasonKind::Deferred => format!("{subject} is read at apply"),
        ReasonKind::Upstream => format!("it follows from {subject}"),
        // These come only with a root cause, which has a fuller sentence of its own.
        ReasonKind::Request
        | ReasonKind::Response
        | ReasonKind::Default
        | ReasonKind::Polling
        | ReasonKind::Order => format!("{}: {subject}", reason.kind),
        ReasonKind::Version => {
            format!("perhaps the version of {subject}, or an edit, which logs do not show")
        }
    }
}

/// The remark after a chain: a reason that concerns the whole run, or what the log lacks to explain
/// more.
pub(crate) fn beyond_chain(explanation: &Explanation) -> Option<String> {
    // A changed version concerns the whole run. Any other reason goes here only if there is no link
    // to carry it.
    if let Some(first) = explanation.reasons.first()
        && (first.kind == ReasonKind::Version || explanation.chain.is_empty())
    {
        return Some(reason(first));
    }
    Some(match explanation.missing.as_ref()? {
        Missing::Values => "the log does not show why; the plan's plain output would, and \
                            `tflogdiff record` captures it"
            .to_owned(),
        Missing::Edges => {
            "the log does not show where that comes from; one with TF_LOG=debug would".to_owned()
        }
        Missing::Flow(source) => format!(
            "it also depends on {source}, which changes, but no value is seen to come from there"
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_predicate_about_several_vertices_has_a_plural_verb() {
        let predicate = Predicate {
            verb: Verb::Has,
            rest: " no planned action: it is tainted".to_owned(),
        };
        assert_eq!(
            predicate.to_string(),
            "has no planned action: it is tainted"
        );
        assert_eq!(predicate.plural(), "have no planned action: it is tainted");
    }
}
