//! Tells in one pass over a text which rules could apply to it, so that most texts meet no regex at all.

use aho_corasick::{AhoCorasick, AhoCorasickKind};

pub(crate) struct Gates {
    finder: AhoCorasick,
    /// By literal, the index of its rule.
    rules: Vec<usize>,
    /// The rules that have no literal to wait for.
    always: Open,
}

/// A set of rules. Past 128 they share bits, which only opens a gate needlessly.
#[derive(Clone, Copy, Default)]
pub(crate) struct Open(u128);

impl Gates {
    pub(crate) fn new<'a>(by_rule: impl Iterator<Item = &'a [&'a str]>) -> Gates {
        let (mut literals, mut rules, mut always) = (Vec::new(), Vec::new(), Open::default());
        for (rule, own) in by_rule.enumerate() {
            if own.is_empty() {
                always = always.with(rule);
            }
            literals.extend(own);
            rules.resize(literals.len(), rule);
        }
        let finder = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::DFA))
            .prefilter(false)
            .build::<_, &str>(literals);
        Gates {
            finder: finder.expect("the table is small"),
            rules,
            always,
        }
    }

    pub(crate) fn open_for(&self, text: &str) -> Open {
        let found = self.finder.find_overlapping_iter(text);
        found.fold(self.always, |open, found| {
            open.with(self.rules[found.pattern().as_usize()])
        })
    }
}

impl Open {
    pub(crate) fn has(self, rule: usize) -> bool {
        self.0 >> (rule % 128) & 1 == 1
    }

    fn with(self, rule: usize) -> Open {
        Open(self.0 | 1 << (rule % 128))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_rules_can_be_gated() {
        let gates = Gates::new((0..200).map(|rule| {
            if rule == 150 {
                &["needle"][..]
            } else {
                &["other"]
            }
        }));
        assert!(gates.open_for("a needle").has(150));
        assert!(!gates.open_for("a needle").has(149) && !gates.open_for("hay").has(150));
    }
}
