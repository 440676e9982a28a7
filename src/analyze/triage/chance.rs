//! Tests whether a condition that is more common in failing runs could be so by chance.
//!
//! A condition is something that is true or false of a run, such as "resource A started before B
//! had ended". Each condition gets Fisher's exact test. Many conditions are tried, so a p-value `p`
//! is then corrected. Each condition has some chance of reaching `p` when runs fail at random, and
//! the corrected value is the sum of those chances. Like Bonferroni's correction, this bounds the
//! chance that any condition is wrongly reported as explaining the failures. Unlike in
//! Bonferroni's, a condition that could never reach `p` adds nothing.

use std::collections::BTreeMap;

use foldhash::HashSet;

/// A tolerance, so that floating-point rounding does not make equal probabilities compare as
/// different.
const ROUNDING: f64 = 1.0 + 1e-9;

/// How a condition divides the runs.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Split {
    pub failing: RunCount,
    pub passing: RunCount,
    /// A hash that is equal for conditions which hold in the same runs, so that they count as one
    /// test.
    pub runs_hash: u64,
}

/// How often a condition holds among the failing runs, or among the passing ones.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RunCount {
    /// The runs in which the condition holds.
    pub holding: usize,
    /// The runs whose logs show whether it holds.
    pub known: usize,
}

/// The totals of a test's table of counts. They decide which p-values the test can give.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Margins {
    failing: usize,
    passing: usize,
    /// The runs of either kind in which the condition holds.
    holding: usize,
}

/// A record of the tests made so far, which `corrected` needs.
pub(super) struct TestCounts {
    /// The `Split::runs_hash` of each test.
    runs_hashes: HashSet<u64>,
    /// The number of distinct tests for each `Margins`.
    counts: BTreeMap<Margins, usize>,
    /// `ln(n!)` at index `n`, up to the number of runs.
    log_factorials: Vec<f64>,
}

impl Split {
    /// Counts one run. `run` is its index, and `holds` is `None` if its log does not say.
    pub(super) fn count(&mut self, run: usize, is_failing: bool, holds: Option<bool>) {
        let Some(holds) = holds else { return };
        let count = self.count_of(is_failing);
        count.holding += usize::from(holds);
        count.known += 1;
        self.runs_hash ^= hash(run, holds);
    }

    /// Records that the condition holds in `run`. That run must already have been counted, with the
    /// condition false.
    pub(super) fn change_to_true(&mut self, run: usize, is_failing: bool) {
        self.count_of(is_failing).holding += 1;
        self.runs_hash ^= hash(run, false) ^ hash(run, true);
    }

    fn count_of(&mut self, is_failing: bool) -> &mut RunCount {
        if is_failing {
            &mut self.failing
        } else {
            &mut self.passing
        }
    }
}

fn hash(run: usize, holds: bool) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), (run, holds))
}

impl TestCounts {
    pub(super) fn new(runs: usize) -> TestCounts {
        let sums = (1..=runs).scan(0.0, |sum, number| {
            *sum += (number as f64).ln();
            Some(*sum)
        });
        TestCounts {
            runs_hashes: HashSet::default(),
            counts: BTreeMap::new(),
            log_factorials: [0.0].into_iter().chain(sums).collect(),
        }
    }

    /// Records a test, and returns its one-sided p-value before correction.
    pub(super) fn test(&mut self, split: &Split) -> f64 {
        let Split {
            failing, passing, ..
        } = split;
        let margins = Margins {
            failing: failing.known,
            passing: passing.known,
            holding: failing.holding + passing.holding,
        };
        if self.runs_hashes.insert(split.runs_hash) {
            *self.counts.entry(margins).or_default() += 1;
        }
        // The condition is no more common in failing runs than in passing ones. This compares the
        // two shares `holding / known`, multiplied out.
        if failing.holding * passing.known <= passing.holding * failing.known {
            return 1.0;
        }
        self.tails(margins)
            .find(|(count, _)| *count == failing.holding)
            .map_or(1.0, |(_, tail)| tail)
    }

    /// An upper bound on the chance that any of the recorded tests reaches `p` by luck.
    pub(super) fn corrected(&self, p: f64) -> f64 {
        // The chance that one test with these margins gives `p` or less: the largest of its
        // possible p-values, the `tails`, that does not exceed `p`.
        let chance_to_reach = |margins| {
            self.tails(margins)
                .map(|(_, tail)| tail)
                .take_while(|tail| *tail <= p * ROUNDING)
                .last()
        };
        self.counts
            .iter()
            .map(|(margins, count)| chance_to_reach(*margins).unwrap_or(0.0) * *count as f64)
            .sum::<f64>()
            .max(p)
            .min(1.0)
    }

    /// The number of distinct tests.
    pub(super) fn len(&self) -> usize {
        self.runs_hashes.len()
    }

    /// The upper tails of the hypergeometric distribution. For each possible count, largest first,
    /// gives the chance that the condition holds in at least that many failing runs.
    fn tails(&self, margins: Margins) -> impl Iterator<Item = (usize, f64)> {
        let Margins {
            failing,
            passing,
            holding,
        } = margins;
        let log_choose = |all: usize, some: usize| {
            self.log_factorials[all] - self.log_factorials[some] - self.log_factorials[all - some]
        };
        (holding.saturating_sub(passing)..=failing.min(holding))
            .rev()
            .scan(0.0, move |tail, count| {
                *tail += (log_choose(failing, count) + log_choose(passing, holding - count)
                    - log_choose(failing + passing, holding))
                .exp();
                Some((count, *tail))
            })
    }
}

/// The smallest p-value possible with this many runs: that of a condition which holds in every
/// failing run and no passing one.
pub(super) fn smallest_p(failing: usize, passing: usize) -> f64 {
    (1..=failing)
        .map(|count| count as f64 / (passing + count) as f64)
        .product()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(failing: (usize, usize), passing: (usize, usize), runs_hash: u64) -> Split {
        let [failing, passing] =
            [failing, passing].map(|(holding, known)| RunCount { holding, known });
        Split {
            failing,
            passing,
            runs_hash,
        }
    }

    #[test]
    fn fishers_cups_of_tea() {
        let mut tests = TestCounts::new(8);
        assert!((tests.test(&split((4, 4), (0, 4), 1)) - 1.0 / 70.0).abs() < 1e-12);
        assert!((tests.test(&split((3, 4), (1, 4), 2)) - 17.0 / 70.0).abs() < 1e-12);
        assert!((smallest_p(4, 4) - 1.0 / 70.0).abs() < 1e-12);
    }

    #[test]
    fn the_correction_counts_only_distinct_conditions_that_could_reach_the_p_value() {
        let mut tests = TestCounts::new(8);
        for tried in [
            split((4, 4), (0, 4), 1),
            split((4, 4), (0, 4), 1),
            split((1, 4), (0, 4), 2),
            split((2, 4), (2, 4), 3),
        ] {
            tests.test(&tried);
        }
        assert!((tests.corrected(1.0 / 70.0) - 2.0 / 70.0).abs() < 1e-12);
    }
}
