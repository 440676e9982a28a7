//! Tells in one pass over a text which rules could apply to it, so that most texts meet no regex at all.

use aho_corasick::{AhoCorasick, AhoCorasickKind};

pub(super) struct Gates {
    finder: AhoCorasick,
    /// By literal, the bit of its rule.
    rules: Vec<u32>,
    /// The rules that have no literal to wait for.
    always: u32,
}

/// A set of rules, by index.
#[derive(Clone, Copy)]
pub(super) struct Open(u32);

impl Gates {
    pub(super) fn new<'a>(by_rule: impl Iterator<Item = &'a [&'a str]> + Clone) -> Gates {
        let bits = by_rule.zip((0..).map(|index| 1_u32 << index));
        let always = bits.clone().filter(|(literals, _)| literals.is_empty()).map(|(_, bit)| bit).sum();
        let (literals, rules): (Vec<&str>, _) =
            bits.flat_map(|(literals, bit)| literals.iter().map(move |literal| (*literal, bit))).unzip();
        let finder = AhoCorasick::builder().kind(Some(AhoCorasickKind::DFA)).prefilter(false).build(literals);
        Gates { finder: finder.expect("the table is small"), rules, always }
    }

    pub(super) fn open_for(&self, text: &str) -> Open {
        Open(
            self.finder
                .find_overlapping_iter(text)
                .fold(self.always, |open, found| open | self.rules[found.pattern().as_usize()]),
        )
    }
}

impl Open {
    pub(super) fn has(self, rule: usize) -> bool {
        self.0 >> rule & 1 == 1
    }
}
