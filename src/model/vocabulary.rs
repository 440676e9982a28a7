//! The few words that every stage shares.

use serde::{Deserialize, Serialize};

/// A line number in the user's file, from 1.
pub(crate) type LineNumber = u32;

/// Milliseconds on the log's own wall clock.
pub(crate) type Millis = i64;

/// How a run ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// It did all its work.
    Succeeded,
    /// It reported an error.
    Failed,
    /// Terraform or a provider panicked or died.
    Crashed,
    /// It was interrupted or killed, or the log is cut off.
    #[default]
    Incomplete,
}

/// How the bad run relates to the good one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// No fact that both logs can show differs.
    Same,
    /// The good run succeeded and the bad one did not, or was too slow.
    Regressed,
    /// The bad run succeeded and the good one did not.
    Fixed,
    /// Both succeeded, or neither did, and they behaved differently.
    Changed,
}

/// One pass over the dependency graph. The order is the order in which they run.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Walk {
    #[default]
    Setup,
    Input,
    Validate,
    Import,
    Refresh,
    Plan,
    Apply,
    Destroy,
    Eval,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    Create,
    Read,
    Update,
    Replace,
    #[serde(rename = "replace (create first)")]
    ReplaceCreateFirst,
    /// The log does not say which comes first.
    #[serde(rename = "replace (either order)")]
    ReplaceInEitherOrder,
    /// The old object is forgotten and not destroyed.
    #[serde(rename = "replace (keep the old)")]
    ReplaceKeepingOld,
    Delete,
    Forget,
    /// Of an `action` block.
    Invoke,
    /// The plan names an action that this release does not know.
    #[serde(rename = "unknown action")]
    Unrecognised,
    #[serde(rename = "no change")]
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

/// One thing from each run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Pair<T> {
    pub good: T,
    pub bad: T,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Side {
    Good,
    Bad,
}

impl Side {
    pub(crate) const BOTH: [Side; 2] = [Side::Good, Side::Bad];

    pub(crate) fn other(self) -> Side {
        if self == Side::Good {
            Side::Bad
        } else {
            Side::Good
        }
    }
}

impl<T> Pair<Option<T>> {
    pub(crate) fn only(side: Side, item: Option<T>) -> Self {
        if side == Side::Good {
            Pair {
                good: item,
                bad: None,
            }
        } else {
            Pair {
                good: None,
                bad: item,
            }
        }
    }

    /// The bad run's, or else the good run's.
    pub(crate) fn latest(self) -> Option<(Side, T)> {
        self.bad
            .map(|bad| (Side::Bad, bad))
            .or(self.good.map(|good| (Side::Good, good)))
    }
}

impl<T> Pair<T> {
    pub(crate) fn get(self, side: Side) -> T {
        if side == Side::Good {
            self.good
        } else {
            self.bad
        }
    }

    pub(crate) fn as_ref(&self) -> Pair<&T> {
        Pair {
            good: &self.good,
            bad: &self.bad,
        }
    }

    pub(crate) fn zip<U>(self, other: Pair<U>) -> Pair<(T, U)> {
        Pair {
            good: (self.good, other.good),
            bad: (self.bad, other.bad),
        }
    }

    pub(crate) fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Pair<U> {
        Pair {
            good: convert(self.good),
            bad: convert(self.bad),
        }
    }

    pub(crate) fn swapped(self) -> Self {
        Pair {
            good: self.bad,
            bad: self.good,
        }
    }

    pub(crate) fn both(self) -> [T; 2] {
        [self.good, self.bad]
    }
}

impl Walk {
    /// Walks that do the same job under different names, by version or by command, share a phase.
    pub(crate) fn phase(self) -> Walk {
        match self {
            Walk::Refresh => Walk::Plan,
            Walk::Destroy => Walk::Apply,
            other => other,
        }
    }
}

impl Action {
    pub(crate) fn replaces(self) -> bool {
        matches!(
            self,
            Action::Replace | Action::ReplaceCreateFirst | Action::ReplaceInEitherOrder
        )
    }

    pub(crate) fn agrees(self, other: Action) -> bool {
        let is_order_open =
            self == Action::ReplaceInEitherOrder || other == Action::ReplaceInEitherOrder;
        self == other || is_order_open && self.replaces() && other.replaces()
    }

    /// Without the order of a replacement.
    pub(crate) fn plain(self) -> Action {
        if self.replaces() {
            Action::Replace
        } else {
            self
        }
    }
}

/// People read the same word that JSON holds.
macro_rules! display_as_serialized {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}
pub(crate) use display_as_serialized;

display_as_serialized!(Outcome, Verdict, Walk, Level, Action, Side);
