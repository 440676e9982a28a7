//! Says which elements of an old and a new list are equal, without holding any of their content.
//!
//! Equal elements have the same number. `["a", {}, "b"]` with `"b"` added at its start is
//! `1 2 3 -> 3 1 2 3`. That is the text which a snapshot stores.

use std::fmt;

use itertools::Itertools;

const ARROW: &str = " -> ";

pub(crate) struct ElementNumbers {
    pub old: Vec<usize>,
    pub new: Vec<usize>,
}

impl ElementNumbers {
    /// `None` if the text is not what `Display` wrote, as when it has been redacted.
    pub(crate) fn parse(text: &str) -> Option<ElementNumbers> {
        let numbers = |list: &str| list.split_whitespace().map(str::parse).try_collect().ok();
        let (old, new) = text.split_once(ARROW)?;
        Some(ElementNumbers {
            old: numbers(old)?,
            new: numbers(new)?,
        })
    }
}

impl fmt::Display for ElementNumbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [old, new] = [&self.old, &self.new].map(|list| list.iter().format(" "));
        write!(f, "{old}{ARROW}{new}")
    }
}
