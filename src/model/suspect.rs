//! Possible causes of a flaky failure.
//!
//! `tflogdiff triage` looks for conditions that hold in the failing runs of a job and not in its
//! passing runs. Each condition is a [`Hypothesis`], and a [`Suspicion`] adds how well it fits the
//! runs. "Suspect" is another word for a hypothesis. A vertex is a node of the dependency graph,
//! such as a resource instance.

use serde::Serialize;

use super::{Address, Millis, Path, Value, display_as_serialized};
use crate::model::redact::Safe;

#[derive(Clone, Debug)]
pub(crate) struct Suspicion {
    pub suspect: Hypothesis,
    /// `(holds, known)`: the number of failing runs in which the condition holds, and the number of
    /// failing runs whose logs show whether it holds.
    pub failing: (usize, usize),
    /// The same two numbers for the passing runs.
    pub passing: (usize, usize),
    /// The probability that at least one suspect would fit this well by luck.
    pub chance: f64,
}

/// A condition under which a vertex fails. Below, "the vertex" is the one that fails.
#[derive(Clone, Debug)]
pub(crate) enum Hypothesis {
    /// The vertex starts before this other one has finished.
    Order(Address),
    /// The vertex runs at the same time as this other one.
    Overlap(Address),
    /// The vertex starts at most `within` after `other` has finished. `enough` is the shortest gap
    /// above `within` that any run had.
    TooSoon {
        other: Address,
        within: Millis,
        enough: Millis,
    },
    /// The attribute at `path` of `other` has this value, or is absent if `value` is `None`.
    Value {
        other: Address,
        path: Path,
        value: Option<Value>,
    },
    /// The tool or provider called `name` has this version.
    Version { name: Safe, version: Value },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum SuspectKind {
    // Among suspects that fit equally well, an earlier variant is preferred. A value comes first
    // because it can be the cause of a difference in timing.
    Value,
    Order,
    Overlap,
    TooSoon,
}

display_as_serialized!(SuspectKind);

impl Hypothesis {
    pub(crate) fn kind(&self) -> SuspectKind {
        match self {
            Hypothesis::Order(_) => SuspectKind::Order,
            Hypothesis::Overlap(_) => SuspectKind::Overlap,
            Hypothesis::TooSoon { .. } => SuspectKind::TooSoon,
            Hypothesis::Value { .. } | Hypothesis::Version { .. } => SuspectKind::Value,
        }
    }

    /// The other vertex that the condition names. This is not the vertex that fails.
    pub(crate) fn vertex(&self) -> Option<&Address> {
        match self {
            Hypothesis::Order(other) | Hypothesis::Overlap(other) => Some(other),
            Hypothesis::TooSoon { other, .. } | Hypothesis::Value { other, .. } => Some(other),
            Hypothesis::Version { .. } => None,
        }
    }

    /// The other vertex's address, or the name of the tool or provider whose version is suspected.
    pub(crate) fn other(&self) -> &Safe {
        match self {
            Hypothesis::Order(other) | Hypothesis::Overlap(other) => other.text(),
            Hypothesis::TooSoon { other, .. } | Hypothesis::Value { other, .. } => other.text(),
            Hypothesis::Version { name, .. } => name,
        }
    }
}
