//! A named rule that takes noise out of text, and a table of them.

use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;

use super::Surroundings;
use crate::redact::Safe;
use crate::text::{Gates, Tally};

/// How much of a text can be trusted to mean something. Each strength includes the rules of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strength {
    /// A value that the user may have written. Even a UUID in it is a fact.
    Configured,
    /// A value that may be built from the ids, keys and times that a provider makes up by itself.
    Computed,
    /// A value that may also be built from what an API assigned, such as an address.
    Derived,
    /// A log line or an error message.
    Line,
}

pub(crate) struct Rule {
    pub name: &'static str,
    pub reason: &'static str,
    pub strength: Strength,
    /// The rule is tried only on text that holds one of these, if there are any.
    pub gates: &'static [&'static str],
    pub mask: Mask,
    /// The first two become equal; the third stays different.
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "read by the test of every rule")
    )]
    pub examples: [&'static str; 3],
}

pub(crate) enum Mask {
    /// A pattern, and the template that replaces it.
    Pattern(&'static str, &'static str),
    /// What the run's surroundings account for, and the mask that replaces it.
    Own(fn(&Surroundings, &str) -> Vec<Range<usize>>, &'static str),
    Code(fn(&str) -> String),
}

/// Rules in the order in which they apply. Each is compiled when it is first needed.
pub(crate) struct RuleSet {
    pub rules: &'static [Rule],
    compiled: OnceLock<(Gates, Vec<OnceLock<Regex>>)>,
}

impl RuleSet {
    pub(crate) const fn new(rules: &'static [Rule]) -> RuleSet {
        RuleSet {
            rules,
            compiled: OnceLock::new(),
        }
    }

    pub(super) fn apply(
        &self,
        mut text: Safe,
        strength: Strength,
        surroundings: &Surroundings,
        tally: &Tally,
    ) -> Safe {
        // No rule can match less, and most values are this short.
        if text.len() < 6 {
            return text;
        }
        let (gates, patterns) = self.compiled.get_or_init(|| {
            (
                Gates::new(self.rules.iter().map(|rule| rule.gates)),
                self.rules.iter().map(|_| OnceLock::new()).collect(),
            )
        });
        let mut open = gates.open_for(&text);
        for (index, rule) in self
            .rules
            .iter()
            .enumerate()
            .filter(|(_, rule)| rule.strength <= strength)
        {
            if !open.has(index) {
                continue;
            }
            let compiled = |source: &str| {
                patterns[index].get_or_init(|| Regex::new(source).expect("every rule is tested"))
            };
            let masked = match rule.mask {
                Mask::Pattern(source, template) => text.replaced(compiled(source), template),
                Mask::Own(find, mask) => {
                    let mask = Safe::fixed(mask);
                    text.spliced(
                        find(surroundings, &text)
                            .into_iter()
                            .map(|range| (range, &mask)),
                    )
                }
                Mask::Code(mask) => Some(text.map(mask)),
            };
            if let Some(masked) = masked.filter(|masked| *masked != text) {
                tally.add(rule.name);
                text = masked;
                open = gates.open_for(&text);
            }
        }
        text
    }

    /// Each rule joins its first two examples and keeps the third apart.
    #[cfg(test)]
    pub(crate) fn check_examples(&self) {
        for rule in self.rules {
            let tally = Tally::counting();
            let [first, second, third] = rule.examples.map(|text| {
                self.apply(
                    Safe::fixed(text),
                    rule.strength,
                    &super::surroundings::example(),
                    &tally,
                )
            });
            assert!(
                tally.take().contains_key(rule.name),
                "{} did nothing",
                rule.name
            );
            assert_eq!(first, second, "{}", rule.name);
            assert_ne!(first, third, "{}", rule.name);
        }
    }
}
