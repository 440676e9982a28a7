//! The three answers to "are these two values the same?".
//!
//! Part of a value may be out of sight: Terraform does not print a sensitive value, and this tool
//! redacts secrets and masks noise such as generated ids. When the answer depends on such a part,
//! it is `Unsure`. That does not count as a difference, but the report always says how many such
//! values there were, and why.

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
    /// Terraform prints `(sensitive value)` in place of the value.
    Sensitive,
    /// This tool redacted the value as a secret. Either the run generated the secret, or one of the
    /// two runs lacks the secret's content. A run that was saved as a snapshot always lacks it.
    Secret,
    /// The log itself has `***` or `REDACTED` there.
    StarredOut,
    /// Part of the value may be generated anew in each run, and the log does not show which part.
    Generated,
    /// Several good runs were given as the reference, and they disagree about the value.
    Varies,
    /// The text of a plan does not say which element of a list the value is in.
    Position,
    /// The JSON of a plan sets the value to null, and the plan's text may print that as a removal.
    Nulled,
    /// Two file paths end in the same name. Their folders may differ only because each run had its
    /// own checkout.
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
