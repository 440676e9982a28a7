//! Keeps an HTML page under a size limit, by counting the bytes that go into it.

/// The bytes that are left.
pub(super) struct Budget(pub usize);

impl Budget {
    /// Spends `bytes`, and returns whether any are left. After one `false`, every call returns
    /// `false`.
    pub(super) fn affords(&mut self, bytes: usize) -> bool {
        self.0 = self.0.saturating_sub(bytes);
        self.0 > 0
    }
}

/// The approximate length of a text once it is escaped for HTML.
pub(super) fn escaped_length(text: &str) -> usize {
    /// One byte becomes an entity of five, such as `&#60;`.
    const EXTRA_BYTES_PER_ESCAPE: usize = 4;
    text.len() + EXTRA_BYTES_PER_ESCAPE * text.matches(['"', '\'', '<', '>', '&']).count()
}
