//! Keeps a page small by counting the bytes that go into it.

/// The bytes that are left.
pub(crate) struct Budget(pub usize);

impl Budget {
    /// Once it has refused, it refuses all that follows.
    pub(crate) fn affords(&mut self, bytes: usize) -> bool {
        self.0 = self.0.saturating_sub(bytes);
        self.0 > 0
    }
}

/// How long a text is in HTML.
pub(crate) fn escaped_length(text: &str) -> usize {
    text.len() + 4 * text.matches(['"', '\'', '<', '>', '&']).count()
}
