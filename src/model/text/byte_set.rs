//! A set of bytes as a lookup table, for scans that run on every line or word of a log. A lookup
//! is quicker than testing several ranges, as `u8::is_ascii_alphanumeric` does.

pub(crate) struct ByteSet([bool; 256]);

impl ByteSet {
    pub(crate) const DIGITS: ByteSet = ByteSet([false; 256]).with_range(b'0', b'9');
    pub(crate) const ALPHANUMERIC: ByteSet = ByteSet::DIGITS
        .with_range(b'a', b'z')
        .with_range(b'A', b'Z');

    pub(crate) const fn with_range(mut self, mut first: u8, last: u8) -> ByteSet {
        while first <= last {
            self.0[first as usize] = true;
            first += 1;
        }
        self
    }

    pub(crate) const fn with(mut self, mut bytes: &[u8]) -> ByteSet {
        while let [byte, rest @ ..] = bytes {
            self.0[*byte as usize] = true;
            bytes = rest;
        }
        self
    }

    #[inline]
    pub(crate) fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte)]
    }

    /// How many bytes at the start of `bytes` are in the set.
    #[inline]
    pub(crate) fn span(&self, bytes: &[u8]) -> usize {
        let outsider = bytes.iter().position(|byte| !self.contains(*byte));
        outsider.unwrap_or(bytes.len())
    }
}
