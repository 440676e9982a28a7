//! Why a change came about, as far as the logs show.

use serde::{Deserialize, Serialize};
use thin_vec::ThinVec;

use super::{Action, Address, Path, display_as_serialized};
use crate::redact::Safe;

/// The subject of a request to destroy everything.
pub(crate) const DESTROY: &str = "-destroy";

// The order is from the most telling to the least.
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
    /// The subject is the tool or the provider whose version differs. Nothing else explains the change.
    Version,
}

display_as_serialized!(ReasonKind);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reason {
    pub kind: ReasonKind,
    pub subject: Safe,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Explanation {
    /// Most telling first.
    pub reasons: ThinVec<Reason>,
    /// From the change itself upstream to where it began.
    pub chain: ThinVec<Link>,
    /// What the log would need for the chain to go on.
    pub missing: Option<Missing>,
}

/// One change in a chain.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub vertex: Address,
    pub action: Option<Action>,
    /// The most telling reason at the vertex itself.
    pub reason: Option<Reason>,
    /// The first few attributes that bring the change about.
    pub paths: Box<[Path]>,
    pub are_unknown: bool,
    /// The link before it could as well follow from another instance of its block.
    pub is_one_of: bool,
    /// Only an edge ties it to the next link: the log does not show its values.
    pub rests_on_edge: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Missing {
    Values,
    Edges,
    /// It depends on this, which changes too, but no value is seen to pass between them.
    Flow(Address),
}

/// A change that one log plans.
#[derive(Clone, Debug)]
pub(crate) struct PlannedChange {
    pub vertex: Address,
    pub action: Action,
    pub because: Explanation,
}

impl Reason {
    pub(crate) fn new(kind: ReasonKind, subject: &Safe) -> Reason {
        Reason {
            kind,
            subject: subject.clone(),
        }
    }

    /// Whether it is a command-line flag.
    pub(crate) fn is_flag(&self) -> bool {
        self.kind == ReasonKind::Requested && self.subject.starts_with('-')
    }
}
