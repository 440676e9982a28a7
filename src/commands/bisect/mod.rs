//! Finds the first Terraform, OpenTofu or provider version that behaves differently, by binary
//! search.
//!
//! `Search` takes an ordered list of versions and gets each one's log from a `Trials`: `stored`
//! reads a folder of logs, and `live` runs the version. `judge` classifies each log as good, bad or
//! skipped. The result names the last good and the first bad version, and compares their logs.
//!
//! The ends are the versions that the user calls good and bad. A run is the parsed log of one
//! version. A step is the trial of one version, with any repeats.

pub(crate) mod judge;
pub(crate) mod live;
mod step;
pub(crate) mod stored;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use semver::Version;

use self::judge::{Judge, Judgement, first_cause};
use crate::analyze::compare::{self, Criteria};
use crate::commands::releases::versions::are_consecutive;
use crate::model::{Comparison, Failure, FailureKind, Run};
use crate::model::{Pair, Verdict};
use crate::report::amounts::count;
use crate::report::json::{BisectStep, Bisection, FORMAT_VERSION, StepResult};
use crate::report::{json, sentences};

/// The result of trying a version. `Err` holds the reason why it is skipped, and does not end the
/// search.
pub(crate) type Tried<T> = Result<T, String>;

/// Where a version's log comes from.
pub(crate) trait Trials {
    /// Returns the run of `version`. `attempt` counts the repeats of `--repeat`, from 0.
    fn run(&mut self, version: &Version, attempt: usize) -> Result<Tried<Run>>;
}

pub(crate) struct Search<'a> {
    /// The name of the tool or provider whose versions are searched. Empty if it is not known.
    pub subject: String,
    /// From the good end to the bad one, whichever is newer.
    pub versions: Vec<Version>,
    /// Whether the versions come from the publisher's list, so that no release between the ends is
    /// missing.
    pub has_every_release: bool,
    /// How many times a version may be run, from `--repeat`.
    pub repeat: usize,
    /// Whether the versions are run and not read from stored logs. In a live search, it is an error
    /// if the good end fails before the point at which the two ends diverge, because that suggests
    /// a broken setup.
    pub is_live: bool,
    pub criteria: &'a Criteria,
    /// Prints a line of progress for the user.
    pub notify: &'a dyn Fn(&str),
}

/// The good or the bad version cannot be used, so the user must fix the setup or choose another.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct UnusableEnd(String);

impl UnusableEnd {
    fn failing(version: &Version, cause: &Failure) -> Self {
        let advice = match cause.kind {
            FailureKind::Hang | FailureKind::Interrupt => {
                "If --timeout stopped it, give it longer."
            }
            _ => {
                "Fix that, or choose another --good; state and required_version have to suit it. \
                  To find where this failure ends, swap --good and --bad."
            }
        };
        let walk = cause.walk;
        let reason = describe(cause);
        UnusableEnd(format!(
            "the good version, {version}, does not get through: {walk} stopped: {reason}\n{advice}"
        ))
    }
}

/// A failure's headline, and the first lines of its detail.
pub(crate) fn describe(cause: &Failure) -> String {
    const MAX_DETAIL_LINES: usize = 6;
    let detail = cause
        .detail
        .iter()
        .take(MAX_DETAIL_LINES)
        .map(ToString::to_string);
    [sentences::headline(cause)]
        .into_iter()
        .chain(detail)
        .collect::<Vec<_>>()
        .join("\n    ")
}

pub(crate) struct SearchResult {
    pub result: Bisection,
    /// The comparison that the report shows, which is that of `runs`.
    pub comparison: Comparison,
    /// The last good and the first bad version's runs, or the runs of the two ends if the ends do
    /// not differ.
    pub runs: Pair<Run>,
}

/// How far the search has got. Each number is an index into `Search::versions`.
struct SearchRange {
    last_good: usize,
    first_bad: usize,
    skipped: BTreeSet<usize>,
    /// The runs of `last_good` and `first_bad`.
    runs: Pair<Run>,
}

impl SearchRange {
    fn untried(&self) -> Vec<usize> {
        (self.last_good + 1..self.first_bad)
            .filter(|index| !self.skipped.contains(index))
            .collect()
    }

    fn next_to_try(&self) -> Option<usize> {
        let untried = self.untried();
        untried.get(untried.len() / 2).copied()
    }
}

impl Search<'_> {
    pub(crate) fn run(&self, trials: &mut dyn Trials) -> Result<SearchResult> {
        let last = self.versions.len() - 1;
        let versions_between_ends = last - 1;
        let steps_after_bad_end = steps_to_search(versions_between_ends);
        // The bad end is one more step.
        let steps_after_good_end = steps_after_bad_end + 1;
        let mut steps = Vec::new();

        // Run the good end, at index 0. Its repeats show what varies from run to run.
        let goods = (0..self.repeat)
            .map(|attempt| self.run_end(trials, 0, attempt))
            .collect::<Result<Vec<_>>>()?;
        let good = &goods[0];
        let also_good: Vec<_> = goods[1..].iter().collect();
        // In a live search, a good end that fails is accepted only if it got past the point at
        // which the ends diverge. That point is known only after the bad end has run, so the good
        // end's step is reported then.
        let good_end_failure = if self.is_live {
            first_cause(good)
        } else {
            None
        };
        if good_end_failure.is_none() {
            steps.push(self.step(0, &Judgement::Good, steps_after_good_end));
        }

        // Run the bad end until it differs from the good end, up to `repeat` times, since a flaky
        // fault need not show every time.
        let mut attempt = 0;
        let (bad, ends_comparison) = loop {
            let bad = self.run_end(trials, last, attempt)?;
            let report = compare::compare(Pair { good, bad: &bad }, &also_good, self.criteria)?;
            attempt += 1;
            if report.verdict != Verdict::Same || attempt == self.repeat {
                break (bad, report);
            }
        };
        let ends = Pair { good, bad: &bad };
        let judge = Judge::new(ends, &also_good, self.criteria)?;
        if let Some(cause) = good_end_failure {
            if !judge.as_ref().is_some_and(Judge::has_usable_good_end) {
                bail!(UnusableEnd::failing(&self.versions[0], cause));
            }
            steps.push(self.step(0, &Judgement::Good, steps_after_good_end));
        }
        let Some(judge) = judge else {
            // The ends do not differ, so there is nothing to search for.
            let steps_left = 0;
            steps.push(self.step(last, &Judgement::Good, steps_left));
            return Ok(self.result(steps, ends_comparison, ends.map(Run::clone)));
        };
        steps.push(self.step(last, &Judgement::Bad, steps_after_bad_end));

        let mut range = SearchRange {
            last_good: 0,
            first_bad: last,
            skipped: BTreeSet::new(),
            runs: ends.map(Run::clone),
        };
        while let Some(index) = range.next_to_try() {
            let judgement = self.narrow(&mut range, index, trials, &judge)?;
            steps.push(self.step(index, &judgement, steps_to_search(range.untried().len())));
        }
        self.found(steps, range)
    }

    /// Tries the version at `index`, and makes it the range's `last_good` or `first_bad`, or marks
    /// it as skipped.
    fn narrow(
        &self,
        range: &mut SearchRange,
        index: usize,
        trials: &mut dyn Trials,
        judge: &Judge<'_>,
    ) -> Result<Judgement> {
        let (judgement, run) = self.judge(trials, judge, index)?;
        match (&judgement, run) {
            (Judgement::Good, Some(run)) => {
                range.last_good = index;
                range.runs.good = run;
            }
            (Judgement::Bad, Some(run)) => {
                range.first_bad = index;
                range.runs.bad = run;
            }
            _ => {
                range.skipped.insert(index);
            }
        }
        Ok(judgement)
    }

    /// The result of a search that has no version left to try.
    fn found(&self, steps: Vec<BisectStep>, range: SearchRange) -> Result<SearchResult> {
        let SearchRange {
            last_good,
            first_bad,
            skipped,
            runs,
        } = range;
        let also_good = [];
        let comparison = compare::compare(runs.as_ref(), &also_good, self.criteria)?;
        let name = |index: &usize| self.versions[*index].to_string();
        let mut neighbours = self.versions[last_good..=first_bad].windows(2);
        // Whether the list is sure to have every release from `last_good` to `first_bad`.
        let is_none_missing =
            self.has_every_release || neighbours.all(|two| are_consecutive(&two[0], &two[1]));

        let mut found = self.result(steps, comparison, runs);
        found.result.last_good = Some(name(&last_good));
        found.result.first_bad = Some(name(&first_bad));
        found.result.skipped = skipped.range(last_good..first_bad).map(name).collect();
        found.result.exact = is_none_missing && found.result.skipped.is_empty();
        Ok(found)
    }

    /// A result that names no first bad version.
    fn result(
        &self,
        steps: Vec<BisectStep>,
        comparison: Comparison,
        runs: Pair<Run>,
    ) -> SearchResult {
        let result = Bisection {
            format_version: FORMAT_VERSION,
            subject: self.subject.clone(),
            last_good: None,
            first_bad: None,
            exact: false,
            skipped: Vec::new(),
            steps,
            report: json::ComparisonJson::new(&comparison, runs.as_ref()),
        };
        SearchResult {
            result,
            comparison,
            runs,
        }
    }

    /// The run of the good or the bad end, which cannot be skipped.
    fn run_end(&self, trials: &mut dyn Trials, index: usize, attempt: usize) -> Result<Run> {
        let version = &self.versions[index];
        let advice = if self.is_live {
            "Mend the setup (--init-arg passes an argument to init), or choose another version for that end."
        } else {
            "Choose another version for that end."
        };
        Ok(trials
            .run(version, attempt)?
            .map_err(|reason| UnusableEnd(format!("cannot try {version}: {reason}\n{advice}")))?)
    }

    /// Judges one version, running it up to `repeat` times. One bad run makes it bad, since a flaky
    /// fault need not show every time. Otherwise one good run makes it good.
    fn judge(
        &self,
        trials: &mut dyn Trials,
        judge: &Judge<'_>,
        index: usize,
    ) -> Result<(Judgement, Option<Run>)> {
        // A placeholder, which the first attempt replaces.
        let mut best = (Judgement::Skipped(String::new()), None);
        for attempt in 0..self.repeat {
            let run = match trials.run(&self.versions[index], attempt)? {
                Ok(run) => run,
                Err(reason) => return Ok((Judgement::Skipped(reason), None)),
            };
            let judgement = judge.judge(&run);
            if matches!(judgement, Judgement::Bad) {
                return Ok((judgement, Some(run)));
            }
            if !matches!(best.0, Judgement::Good) {
                best = (judgement, Some(run));
            }
        }
        Ok(best)
    }

    /// Prints a version's judgement, and returns it as a step for the report.
    fn step(&self, index: usize, judgement: &Judgement, steps_left: usize) -> BisectStep {
        let (result, reason) = match judgement {
            Judgement::Good => (StepResult::Good, None),
            Judgement::Bad => (StepResult::Bad, None),
            Judgement::Skipped(reason) => (StepResult::Skipped, Some(reason.clone())),
        };
        let left = match steps_left {
            0 => "done".to_owned(),
            left => format!("about {} left", count(left, "step")),
        };
        let version = self.versions[index].to_string();
        (self.notify)(&format!(
            "{version:10} {:8} {left}{}",
            result.to_string(),
            reason
                .as_ref()
                .map(|reason| format!(" ({})", crate::model::text::first_line(reason)))
                .unwrap_or_default()
        ));
        BisectStep {
            version,
            result,
            reason,
        }
    }
}

/// The most steps that a binary search among this many versions takes: the number of binary
/// digits in `versions`.
fn steps_to_search(versions: usize) -> usize {
    (usize::BITS - versions.leading_zeros()) as usize
}
