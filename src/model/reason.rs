//! Why Terraform planned a change, as far as the logs show.
//!
//! A [`Reason`] is one cause, such as a tainted resource or an attribute that forces replacement.
//! Its subject is the attribute, address or flag that it is about. An [`Explanation`] adds the
//! chain of upstream changes (changes to dependencies) that led to the planned change. `compare`
//! builds these, so that a report can point to where a change began.

use serde::{Deserialize, Serialize};
use thin_vec::ThinVec;

use super::{Action, Address, Path, RootCause, display_as_serialized};
use crate::model::redact::Safe;

/// The subject of a `Requested` reason when the whole plan is a destroy.
pub(crate) const DESTROY: &str = "-destroy";

// The variants are ordered from the most informative reason to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReasonKind {
    Tainted,
    /// The subject is a flag, or what `replace_triggered_by` names.
    Requested,
    /// The subject is the attribute or the address that changed outside Terraform.
    Drift,
    /// The subject is the attribute.
    ForcesReplacement,
    /// The subject is the address or the key that the configuration no longer has.
    Removed,
    /// The subject is the old address.
    Moved,
    /// A read is put off until apply.
    Deferred,
    /// The subject is the vertex or variable whose change this one follows from.
    Upstream,
    /// The subject is the field or header in which a request differs.
    Request,
    /// The subject is the field or header in which a response differs. If none does, it is the call
    /// whose response came last.
    Response,
    /// The subject is an attribute that a provider's new version adds and sets.
    Default,
    /// The subject is the call that was repeated without progress.
    Polling,
    /// The subject is the vertex that this one followed in one run, and not in the other.
    Order,
    /// The subject is the tool or the provider whose version differs. It is a possible reason, given
    /// when nothing else explains the change.
    Version,
}

display_as_serialized!(ReasonKind);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reason {
    pub kind: ReasonKind,
    /// The attribute, address or flag that the reason is about. See each [`ReasonKind`].
    pub subject: Safe,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Explanation {
    /// The most informative reason comes first.
    pub reasons: ThinVec<Reason>,
    /// The changes that led to this one. The first link is the explained change itself, and each
    /// later link is a cause of the link before it.
    pub chain: ThinVec<Link>,
    /// What the log lacks that would let the chain be followed further.
    pub missing: Option<Missing>,
    /// What the API calls or the order of steps show. These say more than `reasons`, and the most
    /// telling comes first.
    pub root_causes: ThinVec<RootCause>,
}

/// One change in a chain.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub vertex: Address,
    pub action: Option<Action>,
    /// The most informative of this vertex's own reasons.
    pub reason: Option<Reason>,
    /// The first few attributes that bring the change about.
    pub paths: Box<[Path]>,
    /// Whether the attributes in `paths` are `(known after apply)`.
    pub are_unknown: bool,
    /// Whether other instances of this vertex's block could equally be the cause of the previous
    /// link.
    pub is_one_of: bool,
    /// Whether this link is connected to the next only by an edge of the dependency graph. The log
    /// then shows no value passing between the two.
    pub rests_on_edge: bool,
    /// Whether the apply failed or stopped before it had done `action`.
    pub is_unfinished: bool,
}

/// What a log lacks, so that a chain cannot be followed further.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Missing {
    /// The attribute values, which a plan's terminal output shows.
    Values,
    /// The dependencies, which a debug log shows.
    Edges,
    /// The vertex depends on this address, which also changes, but the log shows no value passing
    /// between the two.
    Flow(Address),
}

/// A change that one log plans.
#[derive(Clone, Debug)]
pub(crate) struct PlannedChange {
    pub vertex: Address,
    pub action: Action,
    pub because: Explanation,
}

impl Explanation {
    /// Sets the root causes, and drops the weaker reasons that they replace.
    pub(crate) fn set_root_causes(&mut self, found: Vec<RootCause>) {
        if found.iter().any(RootCause::outweighs_version) {
            self.reasons
                .retain(|reason| reason.kind != ReasonKind::Version);
        }
        // Terraform takes a value that the server respells for drift.
        if found.iter().any(|it| matches!(it, RootCause::Unsettled(_))) {
            self.reasons
                .retain(|reason| reason.kind != ReasonKind::Drift);
            if let Some(link) = self.chain.first_mut() {
                link.reason
                    .take_if(|reason| reason.kind == ReasonKind::Drift);
            }
        }
        self.root_causes = found.into();
    }
}

impl Reason {
    pub(crate) fn new(kind: ReasonKind, subject: &Safe) -> Reason {
        Reason {
            kind,
            subject: subject.clone(),
        }
    }

    /// Whether the reason is a command-line flag, such as `-destroy`.
    pub(crate) fn is_flag(&self) -> bool {
        self.kind == ReasonKind::Requested && self.subject.starts_with('-')
    }
}
