//! Small types that every stage uses: outcomes, verdicts, walks, actions and log levels.
//!
//! A run is everything in one log file. The two runs of a comparison are called good (the baseline)
//! and bad, whatever their outcomes. [`Side`] names one of the two runs, and [`Pair`] holds a value
//! for each.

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
    // Not a real walk: it stands for everything before the first graph.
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
    /// A replacement where the log does not say whether the create or the destroy comes first.
    #[serde(rename = "replace (either order)")]
    ReplaceInEitherOrder,
    /// The old object is forgotten and not destroyed.
    #[serde(rename = "replace (keep the old)")]
    ReplaceKeepingOld,
    Delete,
    Forget,
    /// An `action` block is invoked.
    Invoke,
    /// The plan names an action that this version of tflogdiff does not know.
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
    /// A pair that has `item` on `side`, and nothing on the other side.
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

    /// The bad run's item if there is one, and otherwise the good run's, with its side. The bad run
    /// is taken to be the later of the two.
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

    pub(crate) fn get_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Good => &mut self.good,
            Side::Bad => &mut self.bad,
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
    /// The phase that the walk belongs to. Some walks do the same job under another name, depending
    /// on the release or the command: a refresh counts as a plan, and a destroy as an apply.
    pub(crate) fn phase(self) -> Walk {
        match self {
            Walk::Refresh => Walk::Plan,
            Walk::Destroy => Walk::Apply,
            other => other,
        }
    }
}

impl Action {
    /// Whether the action creates a new object and destroys the old one. `ReplaceKeepingOld`
    /// destroys nothing, and so does not count.
    pub(crate) fn replaces(self) -> bool {
        matches!(
            self,
            Action::Replace | Action::ReplaceCreateFirst | Action::ReplaceInEitherOrder
        )
    }

    /// Whether the actions are equal, or are replacements whose order is not known to differ.
    pub(crate) fn agrees(self, other: Action) -> bool {
        let is_order_unknown =
            self == Action::ReplaceInEitherOrder || other == Action::ReplaceInEitherOrder;
        self == other || (is_order_unknown && self.replaces() && other.replaces())
    }

    /// The action without the order of a replacement: `ReplaceCreateFirst` becomes `Replace`.
    pub(crate) fn plain(self) -> Action {
        if self.replaces() {
            Action::Replace
        } else {
            self
        }
    }
}

/// Implements `Display` through `Serialize`, so that text reports and JSON use the same word.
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
