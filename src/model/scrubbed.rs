//! The result of `tflogdiff scrub`, which copies logs with their secrets and other private values
//! replaced. The result lists what was replaced, and the suspicious strings that remain. It holds
//! counts and locations only, and never a value of the log.

#[derive(Default)]
pub(crate) struct Scrubbed {
    pub replaced: Vec<Replaced>,
    pub suspects: Vec<RemainingStrings>,
    pub altered: Vec<Altered>,
    /// The names that the user wanted replaced, and that no log has.
    pub absent_names: Vec<String>,
    /// Whether there were too many secrets to search for each of them in every line.
    pub is_overfull: bool,
}

/// All the replacements of one kind of value.
pub(crate) struct Replaced {
    pub kind: String,
    pub is_secret: bool,
    pub count: usize,
    /// The file and line of the first occurrence.
    pub first: String,
}

/// A scrubbed copy that tflogdiff interprets differently from the original log.
pub(crate) struct Altered {
    pub log: String,
    /// The first thing that differs, such as `the outcome of command 2`.
    pub subject: String,
}

/// Random-looking strings that were left in the copy, grouped by the word before them.
pub(crate) struct RemainingStrings {
    /// The word that the strings come after. Empty if that word must not be shown.
    pub after: String,
    /// The file and line of the first string.
    pub first: String,
    /// The length of the first string.
    pub length: usize,
    pub count: usize,
}

impl Scrubbed {
    pub(crate) fn has_secret(&self) -> bool {
        self.replaced.iter().any(|replaced| replaced.is_secret)
    }
}
