//! The three answers to "are these two values the same?".
//!
//! A mask can hide a real difference as well as noise. When the answer depends on something hidden,
//! it is `Unsure`. That is not a finding, but the report always says how many such values there
//! were, and why.

/// The variants are ordered from the most to the least equal.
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
    /// The value is a secret. Either the run generated it, or one side lacks its content, as a
    /// snapshot always does.
    Secret,
    /// The log itself has `***` or `REDACTED` there.
    StarredOut,
    /// Part of the value may be generated anew in each run, and the log does not show which part.
    Generated,
    /// Several good runs were given, and they disagree about the value.
    Varies,
    /// The text of a plan does not say which element of a list the value is in.
    Position,
    /// The JSON of a plan sets the value to null, and the plan's text may print that as a removal.
    Nulled,
    /// Two paths end in the same name, and their folders may just be each run's checkout.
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

    /// Combines the answers for the parts of a value: `Different` if any part is, otherwise
    /// `Unsure` if any part is, otherwise `Equal`.
    pub(crate) fn all(parts: impl IntoIterator<Item = Equality>) -> Equality {
        parts.into_iter().max().unwrap_or(Equality::Equal)
    }

    /// Whether the values may be equal. `Unsure` counts as agreeing.
    pub(crate) fn agrees(self) -> bool {
        self != Equality::Different
    }
}
