//! Says which elements of an old and a new list are equal, without holding any of their content.
//!
//! Equal elements have the same number. In a plan's JSON, `["a", {}, "b"]` with `"b"` added at its
//! start is `1 2 3 -> 3 1 2 3`. A plan's text numbers only the elements that it hides as unchanged,
//! and has `? 1 2 -> ? ? 1 2`. A snapshot stores them in this notation.

use std::fmt;

use foldhash::HashMap;
use itertools::Itertools;

const ARROW: &str = " -> ";
const NO_NUMBER: &str = "?";

pub(crate) struct ElementNumbers {
    pub old: Vec<Option<usize>>,
    pub new: Vec<Option<usize>>,
}

impl ElementNumbers {
    /// `None` if the text is not what `Display` wrote, as when it has been redacted.
    pub(crate) fn parse(text: &str) -> Option<ElementNumbers> {
        let number = |word: &str| match word {
            NO_NUMBER => Ok(None),
            _ => word.parse().map(Some),
        };
        let numbers = |list: &str| list.split_whitespace().map(number).try_collect().ok();
        let (old, new) = text.split_once(ARROW)?;
        Some(ElementNumbers {
            old: numbers(old)?,
            new: numbers(new)?,
        })
    }

    /// Whether every element has a number, so that those with different numbers differ.
    pub(crate) fn is_complete(&self) -> bool {
        self.old.iter().chain(&self.new).all(Option::is_some)
    }

    /// Whether `other` has lists as long as these, and keeps each element that is hidden here.
    pub(crate) fn fits(&self, other: &ElementNumbers) -> bool {
        if self.old.len() != other.old.len() || self.new.len() != other.new.len() {
            return false;
        }
        if self.is_complete() || !other.is_complete() {
            return true;
        }
        // For each hidden element, its number in `other`.
        let renumbered: HashMap<_, _> = self.old.iter().zip(&other.old).collect();
        let mut new = self.new.iter().zip(&other.new);
        new.all(|(own, other)| own.is_none() || renumbered.get(own) == Some(&other))
    }
}

impl fmt::Display for ElementNumbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word =
            |number: &Option<usize>| number.map_or(NO_NUMBER.to_owned(), |it| it.to_string());
        let [old, new] = [&self.old, &self.new].map(|list| list.iter().map(word).join(" "));
        write!(f, "{old}{ARROW}{new}")
    }
}
