//! The types for masking rules, and the code that applies a table of them to a text.
//!
//! A rule replaces one kind of noise, such as a time or a random id, with a placeholder. Its
//! `MaskLevel` limits where it applies, so that a value that the user wrote is masked less than a
//! log line.

use std::borrow::Cow;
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
    /// A value that may also be built from what an API assigned, such as an IP address.
    Derived,
    /// A log line or an error message.
    Line,
}

pub(crate) struct Rule {
    pub name: &'static str,
    /// Why the text is noise, as `tflogdiff rules` prints it.
    pub reason: &'static str,
    /// The lowest level at which the rule applies.
    pub mask_level: MaskLevel,
    /// A prefilter: the rule is tried only on text that contains one of these before any rule has
    /// changed it. If there are none, it is always tried.
    pub prefilter: &'static [&'static str],
    pub mask: Mask,
    /// Test data: after masking, the first two texts must be equal and the third must differ.
    #[cfg_attr(
        not(test),
        expect(dead_code, reason = "read by the test of every rule")
    )]
    pub examples: [&'static str; 3],
}

/// How a rule finds its noise, and what it puts in its place.
pub(crate) enum Mask {
    /// A pattern, and the template that replaces it.
    Pattern(&'static str, &'static str),
    /// A function that finds the spans that come from the run's environment (its folders, its
    /// clock), and the placeholder that replaces them.
    Environment(fn(&RunEnvironment, &str) -> Vec<Range<usize>>, &'static str),
    /// A function that rewrites the whole text, or borrows it if there is nothing to mask.
    Code(fn(&str) -> Cow<'_, str>),
}

/// Rules in the order in which they apply. Each is compiled when it is first needed.
pub(crate) struct RuleSet {
    pub rules: &'static [Rule],
    compiled: OnceLock<CompiledRules>,
}

struct CompiledRules {
    prefilter: Prefilter,
    /// One slot for each rule, which only a [`Mask::Pattern`] fills.
    patterns: Vec<OnceLock<Regex>>,
}

impl Mask {
    /// The masked text, or `None` if nothing matched. `regex` caches the compiled pattern.
    fn apply(
        &self,
        text: &Safe,
        regex: &OnceLock<Regex>,
        environment: &RunEnvironment,
    ) -> Option<Safe> {
        match *self {
            Mask::Pattern(source, template) => {
                let regex = regex.get_or_init(|| Regex::new(source).expect("every rule is tested"));
                text.replaced(regex, template)
            }
            Mask::Environment(find, placeholder) => {
                let placeholder = Safe::fixed(placeholder);
                let spans = find(environment, text);
                text.spliced(spans.into_iter().map(|span| (span, &placeholder)))
            }
            Mask::Code(rewrite) => text.edited(rewrite),
        }
    }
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
        // The rules are meant for longer texts, and most values are shorter than this.
        const MIN_MASKED_LEN: usize = 6;
        if text.len() < MIN_MASKED_LEN {
            return text;
        }
        let compiled = self.compiled.get_or_init(|| CompiledRules {
            prefilter: Prefilter::new(self.rules.iter().map(|rule| rule.prefilter)),
            patterns: self.rules.iter().map(|_| OnceLock::new()).collect(),
        });
        let candidates = compiled.prefilter.candidates(&text);
        for (index, rule) in self.rules.iter().enumerate() {
            if rule.mask_level <= mask_level
                && candidates.has(index)
                && let Some(masked) = rule
                    .mask
                    .apply(&text, &compiled.patterns[index], environment)
                && masked != text
            {
                tally.add(rule.name);
                text = masked;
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
