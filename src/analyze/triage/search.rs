//! Searches for conditions that explain one cause of failure.
//!
//! A cause is a group of like failures. A condition (`Hypothesis`) is something that is true or
//! false of a run, such as "the failing resource started before A had ended". The modules `timings`
//! and `values` propose the conditions. Each is counted in the failing and the passing runs, and
//! the best few that chance does not account for are returned as explanations. Many conditions are
//! tested, so each p-value is corrected for the number of tests.

use std::collections::BTreeSet;

use super::causes::Cause;
use super::chance::{self, Split, TestCounts};
use super::digest::{CommandDigest, Digest, Digests};
use super::ranking::Ranking;
use super::{timings, values};
use crate::model::{Hypothesis, Suspicion};

/// How many of the best candidates (see `Significant`) are considered, since correcting a p-value
/// is slow.
const MAX_CANDIDATES: usize = 200;
const MAX_EXPLANATIONS: usize = 3;

/// A condition whose p-value is within this factor of the best one fits about as well.
const AS_GOOD: f64 = 3.0;

/// The estimate of how many more runs are needed has to allow for the correction of p-values. It
/// assumes that one in `RIVAL_SHARE` tested conditions is a rival, which could split the runs
/// perfectly by luck. The number of rivals is kept between `MIN_RIVALS` and `MAX_RIVALS`.
const RIVAL_SHARE: usize = 4;
const MIN_RIVALS: usize = 10;
const MAX_RIVALS: usize = 1000;

/// It is not practical to ask for this many more runs.
const TOO_MANY_RUNS: usize = 2000;
/// The estimate of more runs goes up in steps of this size.
const RUNS_STEP: usize = 5;

#[derive(Default)]
pub(crate) struct Examination {
    /// The explanations, the likeliest first.
    pub found: Vec<Suspicion>,
    /// How many passing runs include the Terraform command that fails in the others.
    pub passing: usize,
    /// If nothing was found and there are too few runs to tell, about how many more it would take.
    pub more_runs: Option<usize>,
}

pub(super) struct HypothesisSearch<'a> {
    pub digests: &'a Digests,
    /// One command for each run: the command that failed, or its counterpart in a passing run. The
    /// failing runs come first. A `run: usize` is an index into this list.
    pub commands: Vec<&'a CommandDigest>,
    /// How many of `commands` are those of failing runs.
    pub failing_count: usize,
    tests: TestCounts,
    /// The accepted chance of a false explanation.
    level: f64,
    candidates: Vec<Significant>,
}

/// A candidate: a condition that is significant before correcting for the number of tests.
struct Significant {
    hypothesis: Hypothesis,
    split: Split,
    p: f64,
}

/// Looks for explanations of `cause`. `level` is the accepted chance of a false one.
pub(super) fn examine(
    cause: &Cause<'_>,
    passing: &[&Digest],
    digests: &Digests,
    level: f64,
) -> Examination {
    // The digest (summary) of a failing run ends with the command that failed.
    let failed = cause
        .runs
        .iter()
        .filter_map(|failed| failed.run.commands.last());
    let passed = passing.iter().filter_map(|run| {
        run.commands
            .iter()
            .find(|command| command.job == *cause.job)
    });
    let commands: Vec<_> = failed.chain(passed).collect();
    let failing_count = cause.runs.len();
    let passing_count = commands.len() - failing_count;
    let mut search = HypothesisSearch {
        digests,
        tests: TestCounts::new(commands.len()),
        commands,
        failing_count,
        level,
        candidates: Vec::new(),
    };
    let has_enough_runs = chance::smallest_p(failing_count, passing_count) <= level;
    if has_enough_runs {
        timings::test_all(&mut search, cause);
        values::test_all(&mut search);
    }
    let found = search.likeliest(cause);
    // The estimate assumes the same rate of failure, so it needs a run that passed.
    let more_runs = if found.is_empty() && passing_count > 0 {
        search.more_runs_needed()
    } else {
        None
    };
    Examination {
        found,
        passing: passing_count,
        more_runs,
    }
}

impl HypothesisSearch<'_> {
    pub(super) fn is_failing(&self, run: usize) -> bool {
        run < self.failing_count
    }

    /// Counts the runs in which a condition holds. `holds` gives `None` if a run's log does not
    /// say.
    pub(super) fn split(&self, holds: impl Fn(usize) -> Option<bool>) -> Split {
        let mut split = Split::default();
        for run in 0..self.commands.len() {
            split.count(run, self.is_failing(run), holds(run));
        }
        split
    }

    /// Like `split`, for a condition that never holds. A run is counted only if `is_known` returns
    /// true for it.
    pub(super) fn split_as_false(&self, is_known: impl Fn(usize) -> bool) -> Split {
        self.split(|run| is_known(run).then_some(false))
    }

    /// Tests the condition that gave `split`, and keeps it as a candidate if it is significant.
    pub(super) fn test(&mut self, split: Split, hypothesis: impl FnOnce() -> Hypothesis) {
        let p = self.tests.test(&split);
        // A condition that holds in half of the failing runs or fewer cannot be the main
        // explanation of the failures.
        let holds_in_most_failures = split.failing.holding * 2 > split.failing.known;
        if p <= self.level && holds_in_most_failures {
            let hypothesis = hypothesis();
            self.candidates.push(Significant {
                hypothesis,
                split,
                p,
            });
        }
    }

    /// The best candidates that are still significant after correction, at most one for each block,
    /// tool or provider that they blame.
    fn likeliest(&self, cause: &Cause<'_>) -> Vec<Suspicion> {
        let mut found = Vec::new();
        let mut already_blamed = BTreeSet::new();
        for Significant {
            hypothesis,
            split,
            p,
        } in self.ranked(cause).into_iter().take(MAX_CANDIDATES)
        {
            let chance = self.tests.corrected(*p);
            // The block that is blamed or, for a version, the name of the tool or provider.
            let blamed = hypothesis
                .vertex()
                .map_or(hypothesis.other(), |vertex| vertex.block().text());
            if chance <= self.level && already_blamed.insert(blamed) {
                found.push(Suspicion {
                    suspect: hypothesis.clone(),
                    failing: (split.failing.holding, split.failing.known),
                    passing: (split.passing.holding, split.passing.known),
                    chance,
                });
            }
            if found.len() == MAX_EXPLANATIONS {
                break;
            }
        }
        found
    }

    /// The candidates that fit about as well as the best one, the likeliest first.
    fn ranked(&self, cause: &Cause<'_>) -> Vec<&Significant> {
        let best = self.candidates.iter().map(|it| it.p).fold(1.0, f64::min);
        let ranking = Ranking::new(cause, self.digests);
        let mut weighted: Vec<_> = self
            .candidates
            .iter()
            .filter(|it| it.p <= best * AS_GOOD)
            .map(|it| (ranking.weight(&it.hypothesis), it))
            .collect();
        weighted.sort_by(|(left_weight, left), (right_weight, right)| {
            right_weight
                .cmp(left_weight)
                .then(left.p.total_cmp(&right.p))
                .then_with(|| left.hypothesis.kind().cmp(&right.hypothesis.kind()))
                .then_with(|| left.hypothesis.other().cmp(right.hypothesis.other()))
        });
        let mut ranked: Vec<_> = weighted.into_iter().map(|(_, it)| it).collect();
        // If the fix for another candidate would also fix the leading one, that other candidate
        // takes the lead.
        let cures_first =
            |it: &&Significant| ranking.cures_too(&it.hypothesis, &ranked[0].hypothesis);
        if let Some(at) = ranked.iter().position(cures_first) {
            ranked[..=at].rotate_right(1);
        }
        ranked
    }

    /// About how many more runs, failing at the same rate, would let a condition that splits them
    /// perfectly be significant. `None` if there are enough, or if no practical number would do.
    fn more_runs_needed(&self) -> Option<usize> {
        let runs = self.commands.len();
        let passing = runs - self.failing_count;
        let rivals = (self.tests.len() / RIVAL_SHARE).clamp(MIN_RIVALS, MAX_RIVALS) as f64;
        let is_enough = |more: &usize| {
            let more_failing = more * self.failing_count / runs;
            chance::smallest_p(
                self.failing_count + more_failing,
                passing + more - more_failing,
            ) * rivals
                <= self.level
        };
        let mut more = (0..TOO_MANY_RUNS).step_by(RUNS_STEP).find(is_enough)?;
        // Every candidate was significant before its p-value was corrected. If a candidate holds in
        // every failing run, more runs may make it significant after correction too. In that case
        // ask to at least double the number of runs.
        if self
            .candidates
            .iter()
            .any(|it| it.split.failing.holding == self.failing_count)
        {
            more = more.max(runs);
        }
        (more > 0).then_some(more)
    }
}
