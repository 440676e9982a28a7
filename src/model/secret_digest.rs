//! The digest (hash) by which two secrets are compared without being shown.
//!
//! A plan's text drops the white space around a string of several lines, and its JSON keeps it. So
//! the digest has two halves: one of the exact content, and one of the content as the text prints
//! it. A digest is never written out.

use std::num::NonZeroU32;

use super::CARRIAGE_RETURN;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SecretDigest {
    /// 0 if only the printed content is known.
    exact: u32,
    printed: NonZeroU32,
}

impl SecretDigest {
    /// Takes the hashes of the exact and of the printed content.
    pub(crate) fn new(exact: u64, printed: u64) -> SecretDigest {
        SecretDigest {
            // The halves take different bits, since the two hashes are equal for most values.
            exact: (exact >> 32) as u32,
            printed: NonZeroU32::MIN | printed as u32,
        }
    }

    /// Whether the contents are equal, as far as both digests cover them.
    pub(crate) fn matches(self, other: SecretDigest) -> bool {
        let is_exact = self.exact != 0 && other.exact != 0;
        self.printed == other.printed && (!is_exact || self.exact == other.exact)
    }

    /// The digest of only what a plan's text shows.
    pub(crate) fn as_printed(self) -> SecretDigest {
        SecretDigest { exact: 0, ..self }
    }
}

/// A string as a plan's text prints it, which trims one that has several lines.
pub(crate) fn without_outer_space(text: &str) -> &str {
    if !text.contains('\n') {
        return text;
    }
    text.trim_matches(|c: char| c.is_whitespace() || CARRIAGE_RETURN.contains(c))
}
