//! A table of the texts that a line may start with, for a test that runs on every line of a log.

pub(crate) struct Starts {
    texts: &'static [&'static str],
    /// For each first byte, a bit for each second byte that some text has after it. That rules out
    /// most lines at once.
    openings: [u128; 128],
}

impl Starts {
    /// Each text must begin with two ASCII characters. In a constant, any other fails the build.
    pub(crate) const fn new(texts: &'static [&'static str]) -> Starts {
        let mut openings = [0; 128];
        let mut index = 0;
        while index < texts.len() {
            let bytes = texts[index].as_bytes();
            openings[bytes[0] as usize] |= 1 << bytes[1];
            index += 1;
        }
        Starts { texts, openings }
    }

    #[inline]
    pub(crate) fn matches(&self, line: &str) -> bool {
        let [first @ ..128, second @ ..128, ..] = *line.as_bytes() else {
            return false;
        };
        self.openings[usize::from(first)] >> second & 1 == 1
            && self.texts.iter().any(|start| line.starts_with(start))
    }
}
