//! A prefilter for tables of regex rules.
//!
//! Each rule lists literals, and can apply only to a text that contains one of them. [`Prefilter`]
//! searches for the literals of all rules in one pass and returns the rules worth trying, so most
//! texts are never searched with a regex.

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
    pub(crate) fn new<'a>(literals_by_rule: impl Iterator<Item = &'a [&'a str]>) -> Prefilter {
        let mut literals = Vec::new();
        let mut rules = Vec::new();
        let mut always = CandidateRules::default();
        for (rule, rule_literals) in literals_by_rule.enumerate() {
            if rule_literals.is_empty() {
                always = always.with(rule);
            }
            literals.extend(rule_literals);
            rules.resize(literals.len(), rule);
        }
        // The automaton's own prefilter only helps its search functions, which are not used here.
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
        let mut state = self.start;
        let mut candidates = self.always;
        for byte in text.bytes() {
            state = self.finder.next_state(Anchored::No, state, byte);
            if self.finder.is_match(state) {
                for index in 0..self.finder.match_len(state) {
                    let literal = self.finder.match_pattern(state, index);
                    candidates = candidates.with(self.rules[literal.as_usize()]);
                }
            }
        }
        candidates
    }
}

impl CandidateRules {
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn has(self, rule: usize) -> bool {
        self.0 & Self::bit(rule) != 0
    }

    fn with(self, rule: usize) -> CandidateRules {
        CandidateRules(self.0 | Self::bit(rule))
    }

    fn bit(rule: usize) -> u128 {
        1 << (rule % 128)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_past_the_128th_is_a_candidate_only_for_its_literal() {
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
