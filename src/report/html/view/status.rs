//! What the findings say about each vertex, as the page shows it: failed, changed, not reached and
//! so on.
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. A finding's role says
//! whether it is a cause, a consequence of one, an independent change, or a note. The verdict is
//! the report's overall answer, such as `regressed`.

use indexmap::IndexMap;

use crate::model::{Address, Change, Finding, Impact, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NodeStatus {
    Failed,
    /// The vertex did not fail, but it has a finding that is a cause.
    Cause,
    /// The vertex differs, independently of the cause.
    Changed,
    /// The vertex differs because of something upstream.
    Consequence,
    /// The vertex was skipped, or Terraform stopped before it.
    NotReached,
    /// The vertex has no finding that affects the verdict.
    Same,
}

/// How a status is shown. It has a sign and a word, so that colour is not the only cue.
pub(crate) struct StatusMark {
    pub class: &'static str,
    pub sign: &'static str,
    pub word: &'static str,
}

impl NodeStatus {
    /// Every status but `Same`, the most serious first.
    pub(super) const BY_SEVERITY: [NodeStatus; 5] = [
        NodeStatus::Failed,
        NodeStatus::Cause,
        NodeStatus::Changed,
        NodeStatus::Consequence,
        NodeStatus::NotReached,
    ];

    fn of(finding: &Finding) -> NodeStatus {
        match (&finding.change, finding.role) {
            (Change::Affected(Impact::Skipped | Impact::NotReached), _) => NodeStatus::NotReached,
            // A failure that both runs share is only a note, but its vertex still failed.
            (Change::Failure(_), Role::Cause | Role::Note) => NodeStatus::Failed,
            (_, Role::Cause) => NodeStatus::Cause,
            (_, Role::Change) => NodeStatus::Changed,
            (_, Role::Consequence) => NodeStatus::Consequence,
            (_, Role::Note) => NodeStatus::Same,
        }
    }

    pub(super) fn most_serious(statuses: impl Iterator<Item = NodeStatus>) -> NodeStatus {
        let rank = |status: &NodeStatus| Self::BY_SEVERITY.iter().position(|it| it == status);
        statuses
            .filter(|status| !status.is_same())
            .min_by_key(rank)
            .unwrap_or(NodeStatus::Same)
    }

    pub(crate) fn is_same(self) -> bool {
        self == NodeStatus::Same
    }

    /// Whether the vertex is to blame. A vertex that failed counts as to blame.
    pub(super) fn is_cause(self) -> bool {
        matches!(self, NodeStatus::Failed | NodeStatus::Cause)
    }

    /// Whether the status follows from something upstream.
    pub(super) fn is_affected(self) -> bool {
        matches!(self, NodeStatus::Consequence | NodeStatus::NotReached)
    }

    pub(crate) fn mark(self) -> StatusMark {
        let mark = |class, sign, word| StatusMark { class, sign, word };
        match self {
            NodeStatus::Failed => mark("cause", "✗", "failed"),
            NodeStatus::Cause => mark("cause", "●", "cause"),
            NodeStatus::Changed => mark("change", "≠", "changed"),
            NodeStatus::Consequence => mark("consequence", "↳", "affected"),
            NodeStatus::NotReached => mark("unreached", "○", "not reached"),
            // The word labels a box that holds all the vertices without findings.
            NodeStatus::Same => mark("same", "", "others"),
        }
    }
}

/// Each vertex's findings. Both the vertices and their findings are in the order of the report.
pub(super) struct FindingsByVertex<'a>(IndexMap<&'a Address, Vec<&'a Finding>>);

impl<'a> FindingsByVertex<'a> {
    /// A failure is also listed under the other vertices that failed with the same error.
    pub(super) fn new(findings: impl IntoIterator<Item = &'a Finding>) -> Self {
        let mut by_vertex: IndexMap<_, Vec<_>> = IndexMap::new();
        for finding in findings {
            let failure = finding.change.failure();
            let with_same_error = failure
                .into_iter()
                .flat_map(|failure| &failure.with_same_error);
            for vertex in finding.vertex().into_iter().chain(with_same_error) {
                by_vertex.entry(vertex).or_default().push(finding);
            }
        }
        FindingsByVertex(by_vertex)
    }

    pub(super) fn vertices(&self) -> impl Iterator<Item = &'a Address> {
        self.0.keys().copied()
    }

    pub(super) fn at(&self, vertex: &Address) -> &[&'a Finding] {
        self.0.get(vertex).map_or(&[], Vec::as_slice)
    }

    pub(super) fn status(&self, vertex: &Address) -> NodeStatus {
        NodeStatus::most_serious(self.at(vertex).iter().copied().map(NodeStatus::of))
    }
}

#[cfg(test)]
mod tests {
    use super::NodeStatus::{self, *};

    #[test]
    fn a_failure_outranks_a_change_and_any_status_outranks_same() {
        let most_serious = |all: &[NodeStatus]| NodeStatus::most_serious(all.iter().copied());
        assert_eq!(most_serious(&[Changed, Failed, Same]), Failed);
        assert_eq!(most_serious(&[Same, NotReached]), NotReached);
        assert_eq!(most_serious(&[]), Same);
    }
}
