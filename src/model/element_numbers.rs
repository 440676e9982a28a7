//! Says which elements of an old and a new list are equal, without holding any of their content.
//!
//! Equal elements have the same number. In a plan's JSON, `["a", {}, "b"]` with `"b"` added at its
//! start is `1 2 3 -> 3 1 2 3`. A plan's text numbers only the elements that it hides as unchanged,
//! and has `? 1 2 -> ? ? 1 2`. A snapshot stores them in this notation.

use std::fmt;

use foldhash::HashMap;
use itertools::Itertools;

const ARROW: &str = " -> ";

pub(crate) struct ElementNumbers {
    pub old: Vec<ElementNumber>,
    pub new: Vec<ElementNumber>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ElementNumber {
    Number(usize),
    /// `?`: the text prints the whole element.
    Printed,
    /// `~`: the text prints the element, but hides some of its unchanged parts.
    PartlyPrinted,
}

impl ElementNumber {
    fn is_number(self) -> bool {
        matches!(self, ElementNumber::Number(_))
    }
}

impl ElementNumbers {
    /// `None` if the text is not what `Display` wrote, as when it has been redacted.
    pub(crate) fn parse(text: &str) -> Option<ElementNumbers> {
        let number = |word: &str| match word {
            "?" => Ok(ElementNumber::Printed),
            "~" => Ok(ElementNumber::PartlyPrinted),
            _ => word.parse().map(ElementNumber::Number),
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
        self.old.iter().chain(&self.new).all(|it| it.is_number())
    }

    /// The indexes of the new elements of which the plan shows every part.
    pub(crate) fn wholly_shown(&self) -> impl Iterator<Item = usize> {
        let is_complete = self.is_complete();
        self.new
            .iter()
            .positions(move |it| is_complete || *it == ElementNumber::Printed)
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
        new.all(|(own, other)| !own.is_number() || renumbered.get(own) == Some(&other))
    }
}

impl fmt::Display for ElementNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ElementNumber::Number(number) => number.fmt(f),
            ElementNumber::Printed => f.write_str("?"),
            ElementNumber::PartlyPrinted => f.write_str("~"),
        }
    }
}

impl fmt::Display for ElementNumbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [old, new] = [&self.old, &self.new].map(|list| list.iter().join(" "));
        write!(f, "{old}{ARROW}{new}")
    }
}
