//! The digest (hash) by which two secrets are compared without being shown.
//!
//! A plan's text drops the white space around a string of several lines, and its JSON keeps it. So
//! the digest has two halves: one of the exact content, and one of the content as the text prints
//! it. A digest is never written out.

use std::num::NonZeroU32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SecretDigest {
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

    /// The digest of only what a plan's text shows.
    pub(crate) fn as_printed(self) -> SecretDigest {
        SecretDigest { exact: 0, ..self }
    }
}
