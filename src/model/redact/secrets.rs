//! The values that logs have shown to be secret.
//!
//! `parse::run` collects them while it reads a log, and a [`Redactor`](super::Redactor) then
//! redacts them in every text. All logs given to one tflogdiff subcommand share these values, since
//! a value that one log marks as sensitive may appear unmarked in another.

use std::collections::{BTreeMap, BTreeSet};

use ecow::EcoString;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Secrets {
    /// Values that Terraform marks as sensitive, or that stand in a field named like a secret. They
    /// are redacted wherever they occur, even inside a longer word.
    pub known: BTreeSet<String>,
    /// Values that are presumed secret: any of them may be what a plan prints as
    /// `(sensitive value)`, and nothing in the log shows that they are public.
    pub presumed: BTreeMap<EcoString, Reach>,
    /// Ids and instance keys that occur inside presumed values, as in `logs-<id of a random_id>`.
    /// When `tflogdiff scrub` replaces a presumed value with a made-up one, it keeps these words in
    /// the replacement, so that the scrubbed log still shows which resource the value belongs to.
    pub public_words: BTreeSet<String>,
}

/// Where a presumed secret is redacted. A later variant covers more places.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    /// Only where it is the whole value of a field. This is for a short value or a plain word,
    /// which also occurs by chance in ordinary sentences.
    WholeValue,
    /// Wherever it stands as a word or a phrase of its own.
    Anywhere,
}

impl Secrets {
    /// Adds a presumed secret. If the value is already presumed, the wider reach is kept.
    pub(crate) fn presume(&mut self, value: &str, reach: Reach) {
        let widest = self.presumed.entry(value.into()).or_insert(reach);
        *widest = reach.max(*widest);
    }

    pub(crate) fn add(&mut self, other: &Secrets) {
        self.known.extend(other.known.iter().cloned());
        self.public_words.extend(other.public_words.iter().cloned());
        if self.presumed.is_empty() {
            return self.presumed.clone_from(&other.presumed);
        }
        for (value, reach) in &other.presumed {
            self.presume(value, *reach);
        }
    }
}
