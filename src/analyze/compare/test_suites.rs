//! Sorts a provider's acceptance tests into groups by how they ended, in one run or in two, and
//! picks the tests that a report examines in full.
//!
//! Tests are paired by name. Each names its objects at random and makes other resources, so two
//! failures have one cause if their messages end in the same words.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::model::redact::Safe;
use crate::model::text::{is_number, words};
use crate::model::{Command, Failure, FailureKind, Outcome, Pair, Run, TestGroup, TestStatus};

/// A shorter last clause, such as `timeout`, is too common to be a cause.
const MIN_CLAUSE_WORDS: usize = 2;

/// A run's tests by name.
type TestsByName<'a> = IndexMap<&'a Safe, &'a Command>;

/// One test, in each run that has it.
struct SortedTest<'a> {
    name: &'a Safe,
    commands: Pair<Option<&'a Command>>,
}

/// The groups of one run, and a copy of the run with only the test to report on: the first of the
/// largest group that failed, or else the last test. `None` if the run has no tests.
pub(super) fn of_one(run: &Run) -> Option<(Vec<TestGroup>, Run)> {
    let tests = by_name(run);
    let sorted = sort(tests.iter().map(|(name, command)| {
        let commands = Pair {
            good: None,
            bad: Some(*command),
        };
        (status_alone(command), SortedTest { name, commands })
    }));
    let (status, first) = sorted.first()?;
    let shown = if status.is_failure() {
        first[0].commands.bad
    } else {
        run.acceptance_tests().last()
    };
    Some((groups(&sorted), run.with_only(shown)))
}

/// The groups of two runs, and a copy of each with only the tests to compare: one of each group
/// that failed, and all that did not. Failures that a worse one would hide are left out.
pub(super) fn between(runs: Pair<&Run>) -> Option<(Vec<TestGroup>, Pair<Run>)> {
    let tests = runs.map(by_name);
    if tests.good.is_empty() || tests.bad.is_empty() {
        return None;
    }
    let names = tests
        .bad
        .keys()
        .chain(tests.good.keys().filter(|it| !tests.bad.contains_key(**it)));
    let sorted = sort(names.map(|name| {
        let commands = tests.as_ref().map(|tests| tests.get(*name).copied());
        (status_between(commands), SortedTest { name, commands })
    }));

    // The verdict is that of the worst status that any test has.
    let ranks = [
        &[TestStatus::NewlyFailing, TestStatus::Unfinished][..],
        &[TestStatus::FailingDifferently],
        &[TestStatus::Fixed],
        &[TestStatus::StillFailing],
    ];
    let worst = ranks
        .into_iter()
        .find(|rank| sorted.iter().any(|(status, _)| rank.contains(status)));
    let is_settled = worst.is_some_and(|it| it != [TestStatus::StillFailing]);
    let mut examined = Vec::new();
    for (status, tests) in &sorted {
        let all = tests.iter().map(|test| test.commands);
        match status {
            // Two runs are the same only if every failure is, in all its detail.
            TestStatus::StillFailing if !is_settled => examined.extend(all),
            _ if worst.is_some_and(|worst| worst.contains(status)) => examined.extend(all.take(1)),
            TestStatus::Passing | TestStatus::Skipped => examined.extend(all),
            TestStatus::NotRun if !is_settled => {
                examined.extend(all.map(|test| Pair { bad: None, ..test }))
            }
            _ => {}
        }
    }
    let narrowed = |run: &Run, commands: Vec<Option<&Command>>| {
        let mut commands: Vec<_> = commands.into_iter().flatten().collect();
        commands.sort_by_key(|command| command.number);
        if !commands.is_empty() {
            return run.with_only(commands);
        }
        // A run needs some command to be compared at all. Without its name, it pairs with no test.
        let mut stand_in = run.with_only(run.acceptance_tests().take(1));
        stand_in.commands[0].unit = None;
        stand_in
    };
    let runs = Pair {
        good: narrowed(runs.good, examined.iter().map(|it| it.good).collect()),
        bad: narrowed(runs.bad, examined.iter().map(|it| it.bad).collect()),
    };
    Some((groups(&sorted), runs))
}

fn by_name(run: &Run) -> TestsByName<'_> {
    let tests = run.acceptance_tests();
    tests
        .filter_map(|command| Some((command.unit.as_ref()?, command)))
        .collect()
}

fn status_alone(test: &Command) -> TestStatus {
    match test.outcome() {
        Outcome::Succeeded if test.is_helper => TestStatus::Skipped,
        Outcome::Succeeded => TestStatus::Passing,
        Outcome::Incomplete => TestStatus::Unfinished,
        Outcome::Failed | Outcome::Crashed => TestStatus::Failing,
    }
}

fn status_between(test: Pair<Option<&Command>>) -> TestStatus {
    use TestStatus::*;
    let Pair { good, bad } = test.map(|command| command.map_or(Skipped, status_alone));
    let reasons = test.map(|command| {
        let failures = command.into_iter().flat_map(|it| it.failures.iter());
        // `expression` holds the number of the step.
        let reasons = failures.map(|it| (cause(it), &it.signature.expression));
        reasons.collect::<foldhash::HashSet<_>>()
    });
    match (good, bad) {
        (Skipped, Skipped) => Skipped,
        (_, Skipped) => NotRun,
        (Failing, Passing) => Fixed,
        (_, Passing) => Passing,
        (_, Unfinished) => Unfinished,
        (Failing, _) if reasons.good == reasons.bad => StillFailing,
        (Failing, _) => FailingDifferently,
        _ => NewlyFailing,
    }
}

impl<'a> SortedTest<'a> {
    fn failure(&self) -> Option<&'a Failure> {
        let failure = |command: Option<&'a Command>| command?.failures.first();
        failure(self.commands.bad).or(failure(self.commands.good))
    }
}

/// The tests in groups of one status and cause, the worst status and the largest group first.
fn sort<'a>(
    tests: impl Iterator<Item = (TestStatus, SortedTest<'a>)>,
) -> Vec<(TestStatus, Vec<SortedTest<'a>>)> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for (status, test) in tests {
        let failure = if has_failure(status) {
            test.failure()
        } else {
            None
        };
        groups
            .entry((status, failure.map(cause)))
            .or_default()
            .push(test);
    }
    let mut sorted: Vec<_> = groups
        .into_iter()
        .map(|((status, _), tests)| (status, tests))
        .collect();
    sorted.sort_by_key(|(status, tests)| (*status, Reverse(tests.len())));
    sorted
}

fn has_failure(status: TestStatus) -> bool {
    status.is_failure() || status == TestStatus::Fixed
}

fn groups(sorted: &[(TestStatus, Vec<SortedTest<'_>>)]) -> Vec<TestGroup> {
    let group = |(status, tests): &(TestStatus, Vec<SortedTest<'_>>)| TestGroup {
        status: *status,
        names: tests.iter().map(|test| test.name.clone()).collect(),
        failure: if has_failure(*status) {
            tests[0].failure().cloned()
        } else {
            None
        },
    };
    sorted.iter().map(group).collect()
}

/// The words that stand for a failure's cause. Go puts context in front when it wraps an error, so
/// the text after the last `: ` is the underlying reason.
fn cause(failure: &Failure) -> (FailureKind, Vec<&str>) {
    let signature = &failure.signature;
    let whole = || {
        [&signature.summary, &signature.detail]
            .into_iter()
            .flat_map(|it| stable_words(it, failure))
    };
    let message = if signature.detail.is_empty() {
        &signature.summary
    } else {
        &signature.detail
    };
    // All of a plan or a diff matters.
    let is_document = signature.detail.contains(['{', '#']);
    let clause = message
        .rsplit_once(": ")
        .map(|(_, clause)| stable_words(clause, failure));
    match clause {
        Some(clause) if clause.len() >= MIN_CLAUSE_WORDS && !is_document => (failure.kind, clause),
        _ => (failure.kind, whole().collect()),
    }
}

/// The words of a message that stay the same from run to run. Words with digits and the keys of the
/// failing instance are dropped, and so is masked text: noise, such as a request id, that tflogdiff
/// has replaced. An HTTP error status such as `403` is kept.
pub(crate) fn stable_words<'a>(text: &'a str, failure: &Failure) -> Vec<&'a str> {
    let address = failure
        .scope
        .vertex()
        .map_or("", |vertex| vertex.text().as_str());
    // An instance key follows a `[`, as in `aws_subnet.a["blue"]`.
    let is_key = |word: &str| {
        address
            .split('[')
            .skip(1)
            .flat_map(words)
            .any(|key| key == word)
    };
    let is_status = |word: &str| word.len() == 3 && is_number(word) && word.starts_with(['4', '5']);
    // Masked text is written `‹like this›`.
    let outside_masks = text
        .split('‹')
        .flat_map(|part| words(part.rsplit('›').next().unwrap_or(part)));
    outside_masks
        .filter(|word| {
            let has_digit = word.contains(|c: char| c.is_ascii_digit());
            is_status(word) || (!has_digit && !is_key(word))
        })
        .collect()
}
