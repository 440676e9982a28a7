//! The three answers to "are these two values the same?".
//!
//! A mask can hide a difference as well as noise. So where one decides the answer, the answer is
//! `Unsure`: that is no finding, but the report always says how many there were, and why.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Equality {
    Equal,
    Unsure(Unsure),
    Different,
}

/// Why two values could not be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Unsure {
    /// Terraform prints `(sensitive value)` in its place.
    Sensitive,
    /// It is a secret that one side does not hold, as a snapshot never does, or that the run generated.
    Secret,
    /// The log itself has `***` or `REDACTED` there.
    StarredOut,
    /// It may be generated, and the log does not show which part.
    Generated,
    /// The good runs disagree about it.
    Varies,
    /// The text of a plan does not say which element of a list it is in.
    Position,
    /// The JSON of a plan sets it to null, and the text may print that as a removal.
    Nulled,
    /// The paths end in one name, in folders that may each be that run's checkout.
    Folder,
}

impl Equality {
    pub(crate) fn of(is_equal: bool) -> Equality {
        if is_equal {
            Equality::Equal
        } else {
            Equality::Different
        }
    }

    /// The answer for a whole, from those for its parts.
    pub(crate) fn all(parts: impl IntoIterator<Item = Equality>) -> Equality {
        parts.into_iter().max().unwrap_or(Equality::Equal)
    }

    pub(crate) fn agrees(self) -> bool {
        self != Equality::Different
    }
}
