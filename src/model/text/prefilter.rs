//! A prefilter for tables of regex rules.
//!
//! Each rule lists literals, one of which a text must contain for the rule to apply. [`Prefilter`]
//! searches for all of them in one pass and returns the rules worth trying, so most texts meet no
//! regex at all.

use aho_corasick::Anchored;
use aho_corasick::automaton::{Automaton, StateID};
use aho_corasick::dfa::DFA;

pub(crate) struct Prefilter {
    finder: DFA,
    start: StateID,
    /// For each literal, the index of its rule.
    rules: Vec<usize>,
    /// The rules that have no literals, and so are tried on every text.
    always: CandidateRules,
}

/// A bit set of the rules to try. Past 128 rules the bits are shared, which at worst makes a rule
/// run needlessly.
#[derive(Clone, Copy, Default)]
pub(crate) struct CandidateRules(u128);

impl Prefilter {
    pub(crate) fn new<'a>(by_rule: impl Iterator<Item = &'a [&'a str]>) -> Prefilter {
        let (mut literals, mut rules, mut always) =
            (Vec::new(), Vec::new(), CandidateRules::default());
        for (rule, own) in by_rule.enumerate() {
            if own.is_empty() {
                always = always.with(rule);
            }
            literals.extend(own);
            rules.resize(literals.len(), rule);
        }
        let finder = DFA::builder()
            .prefilter(false)
            .build::<_, &str>(literals)
            .expect("the table is small");
        let start = finder
            .start_state(Anchored::No)
            .expect("it is built for that");
        Prefilter {
            finder,
            start,
            rules,
            always,
        }
    }

    /// The rules that could apply to `text`. This steps through the automaton directly, because
    /// most texts are too short to repay setting up a search.
    pub(crate) fn candidates(&self, text: &str) -> CandidateRules {
        let (mut state, mut open) = (self.start, self.always);
        for byte in text.bytes() {
            state = self.finder.next_state(Anchored::No, state, byte);
            if self.finder.is_match(state) {
                let found = (0..self.finder.match_len(state))
                    .map(|index| self.finder.match_pattern(state, index));
                open = found.fold(open, |open, literal| {
                    open.with(self.rules[literal.as_usize()])
                });
            }
        }
        open
    }
}

impl CandidateRules {
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn has(self, rule: usize) -> bool {
        self.0 >> (rule % 128) & 1 == 1
    }

    fn with(self, rule: usize) -> CandidateRules {
        CandidateRules(self.0 | 1 << (rule % 128))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_rules_can_be_gated() {
        let prefilter = Prefilter::new((0..200).map(|rule| {
            if rule == 150 {
                &["needle"][..]
            } else {
                &["other"]
            }
        }));
        assert!(prefilter.candidates("a needle").has(150));
        assert!(
            !prefilter.candidates("a needle").has(149) && !prefilter.candidates("hay").has(150)
        );
    }
}
