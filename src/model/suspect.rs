//! What sets the failing runs of a flaky job apart from the passing ones.

use serde::Serialize;

use super::{Address, Millis, Path, Value, display_as_serialized};
use crate::redact::Safe;

#[derive(Clone, Debug)]
pub(crate) struct Suspicion {
    pub suspect: Suspect,
    /// In how many runs it holds, of those whose logs show whether it does.
    pub failing: (usize, usize),
    pub passing: (usize, usize),
    /// The chance that any suspect would fit this well by luck.
    pub chance: f64,
}

/// When the vertex fails.
#[derive(Clone, Debug)]
pub(crate) enum Suspect {
    /// It starts before this has finished.
    Order(Address),
    Overlap(Address),
    /// It starts no more than `within` after `other` has finished. The next longer gap is `enough`.
    TooSoon {
        other: Address,
        within: Millis,
        enough: Millis,
    },
    /// `None` stands for no value at all.
    Value {
        other: Address,
        path: Path,
        value: Option<Value>,
    },
    Version {
        name: Safe,
        version: Value,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum SuspectKind {
    // Of those that fit equally well, the earlier is the likelier: a value comes before any timing that it causes.
    Value,
    Order,
    Overlap,
    TooSoon,
}

display_as_serialized!(SuspectKind);

impl Suspect {
    pub(crate) fn kind(&self) -> SuspectKind {
        match self {
            Suspect::Order(_) => SuspectKind::Order,
            Suspect::Overlap(_) => SuspectKind::Overlap,
            Suspect::TooSoon { .. } => SuspectKind::TooSoon,
            Suspect::Value { .. } | Suspect::Version { .. } => SuspectKind::Value,
        }
    }

    pub(crate) fn vertex(&self) -> Option<&Address> {
        match self {
            Suspect::Order(other) | Suspect::Overlap(other) => Some(other),
            Suspect::TooSoon { other, .. } | Suspect::Value { other, .. } => Some(other),
            Suspect::Version { .. } => None,
        }
    }

    /// The vertex's address, or the name of what has the version.
    pub(crate) fn other(&self) -> &Safe {
        match self {
            Suspect::Order(other) | Suspect::Overlap(other) => other.text(),
            Suspect::TooSoon { other, .. } | Suspect::Value { other, .. } => other.text(),
            Suspect::Version { name, .. } => name,
        }
    }
}
