//! The types for masking rules, and the code that applies a table of them to a text.
//!
//! A rule replaces one kind of noise with a placeholder. Its `MaskLevel` limits where it applies, so
//! that a value that the user wrote is masked less than a log line.

use std::ops::Range;
use std::sync::OnceLock;

use regex::Regex;

use super::RunEnvironment;
use crate::model::redact::Safe;
use crate::model::text::{Prefilter, Tally};

/// How much masking a text gets, which depends on where it comes from. Each level also applies the
/// rules of the levels before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum MaskLevel {
    /// A value that the user may have written. Even a UUID in it is compared.
    Configured,
    /// A value that may contain ids, keys and times that a provider generated.
    Computed,
    /// A value that may also be built from what an API assigned, such as an address.
    Derived,
    /// A log line or an error message.
    Line,
}

pub(crate) struct Rule {
    pub name: &'static str,
    pub reason: &'static str,
    pub mask_level: MaskLevel,
    /// A prefilter: the rule is tried only on text that contains one of these. If there are none,
    /// it is always tried.
    pub prefilter: &'static [&'static str],
    pub mask: Mask,
    /// Test data: after masking, the first two must be equal and the third must differ.
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "read by the test of every rule")
    )]
    pub examples: [&'static str; 3],
}

pub(crate) enum Mask {
    /// A pattern, and the template that replaces it.
    Pattern(&'static str, &'static str),
    /// A function that finds the spans that come from the run's environment (its folders, its
    /// clock), and the mask that replaces them.
    Own(fn(&RunEnvironment, &str) -> Vec<Range<usize>>, &'static str),
    Code(fn(&str) -> String),
}

/// Rules in the order in which they apply. Each is compiled when it is first needed.
pub(crate) struct RuleSet {
    pub rules: &'static [Rule],
    compiled: OnceLock<(Prefilter, Vec<OnceLock<Regex>>)>,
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
        mask_level: MaskLevel,
        environment: &RunEnvironment,
        tally: &Tally,
    ) -> Safe {
        // No rule matches a text this short, and most values are this short.
        if text.len() < 6 {
            return text;
        }
        let (prefilter, patterns) = self.compiled.get_or_init(|| {
            (
                Prefilter::new(self.rules.iter().map(|rule| rule.prefilter)),
                self.rules.iter().map(|_| OnceLock::new()).collect(),
            )
        });
        let mut open = prefilter.candidates(&text);
        for (index, rule) in self
            .rules
            .iter()
            .enumerate()
            .filter(|(_, rule)| rule.mask_level <= mask_level)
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
                        find(environment, &text)
                            .into_iter()
                            .map(|range| (range, &mask)),
                    )
                }
                Mask::Code(mask) => Some(text.map(mask)),
            };
            if let Some(masked) = masked.filter(|masked| *masked != text) {
                tally.add(rule.name);
                text = masked;
                open = prefilter.candidates(&text);
            }
        }
        text
    }

    /// Asserts that each rule makes its first two examples equal and leaves the third different.
    #[cfg(test)]
    pub(crate) fn check_examples(&self) {
        for rule in self.rules {
            let tally = Tally::counting();
            let [first, second, third] = rule.examples.map(|text| {
                self.apply(
                    Safe::fixed(text),
                    rule.mask_level,
                    &super::environment::example(),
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
