//! Finds the first Terraform, OpenTofu or provider version that behaves differently, by binary
//! search.
//!
//! `Search` takes an ordered list of versions and gets each one's log from a `Trials`: `stored`
//! reads a folder of logs, and `live` runs the version. `judge` classifies each log as good, bad or
//! skipped. The result names the last good and the first bad version, and compares their logs.
//!
//! The ends are the versions that the user calls good and bad. A run is the parsed log of one
//! version. A step is the trial of one version, with any repeats.

pub(crate) mod ends;
pub(crate) mod judge;
pub(crate) mod live;
mod step;
pub(crate) mod stored;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use semver::Version;

use self::ends::{EndLogs, Ends};
use self::judge::{Judgement, borrowed, first_cause, why_skipped};
use crate::analyze::compare::{self, Criteria};
use crate::commands::load::KeptLog;
use crate::commands::releases::versions::are_consecutive;
use crate::model::redact::Secrets;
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
    /// Returns the log of `version`. `attempt` counts the repeats of `--repeat`, from 0.
    fn run(&mut self, version: &Version, attempt: usize) -> Result<Tried<KeptLog>>;
}

/// Gets the logs of a search, and pools the secrets that they reveal.
struct TrialLogs<'a> {
    trials: &'a mut dyn Trials,
    secrets: Secrets,
}

impl TrialLogs<'_> {
    fn get(&mut self, version: &Version, attempt: usize) -> Result<Tried<KeptLog>> {
        let tried = self.trials.run(version, attempt)?;
        Ok(tried.inspect(|log| self.secrets.add(&log.secrets())))
    }

    /// The log's run, with the secrets of every log so far redacted.
    fn redacted(&self, log: &KeptLog) -> Result<Arc<Run>> {
        log.redacted_with(&self.secrets)
    }

    fn redacted_pair(&self, logs: Pair<&KeptLog>) -> Result<Pair<Run>> {
        Ok(Pair {
            good: Arc::unwrap_or_clone(self.redacted(logs.good)?),
            bad: Arc::unwrap_or_clone(self.redacted(logs.bad)?),
        })
    }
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
    /// Each skipped version, with its log if it has one.
    skipped: BTreeMap<usize, Option<KeptLog>>,
    /// The logs of `last_good` and `first_bad`. `None` while that is still an end.
    logs: Pair<Option<KeptLog>>,
}

impl SearchRange {
    fn untried(&self) -> Vec<usize> {
        (self.last_good + 1..self.first_bad)
            .filter(|index| !self.skipped.contains_key(index))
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
        let logs = &mut TrialLogs {
            trials,
            secrets: Secrets::default(),
        };

        // Run the good end, at index 0. Its repeats show what varies from run to run.
        let goods = (0..self.repeat)
            .map(|attempt| self.run_end(logs, 0, attempt))
            .collect::<Result<Vec<_>>>()?;
        let good = &goods[0];
        let also_good = &goods[1..];
        // In a live search, a good end that fails is accepted only if it got past the point at
        // which the ends diverge. That point is known only after the bad end has run, so the good
        // end's step is reported then.
        let has_good_end_failed = self.is_live && first_cause(&good.run).is_some();
        if !has_good_end_failed {
            steps.push(self.step(0, &Judgement::Good, steps_after_good_end));
        }

        // Run the bad end until it differs from the good end, up to `repeat` times, since a flaky
        // fault need not show every time.
        let mut attempt = 0;
        let (bad, runs, ends_comparison) = loop {
            let bad = self.run_end(logs, last, attempt)?;
            let runs = logs.redacted_pair(Pair { good, bad: &bad })?;
            let repeats = also_good.iter().map(|log| logs.redacted(log));
            let repeats = repeats.collect::<Result<Vec<_>>>()?;
            let report = compare::compare(runs.as_ref(), &borrowed(&repeats), self.criteria)?;
            attempt += 1;
            if report.verdict != Verdict::Same || attempt == self.repeat {
                break (bad, runs, report);
            }
        };
        let ends = EndLogs {
            logs: Pair { good, bad: &bad },
            also_good,
            criteria: self.criteria,
        };
        let ends = ends.compared()?;
        if has_good_end_failed && let Some(cause) = first_cause(&runs.good) {
            if !ends
                .as_ref()
                .is_some_and(|ends| ends.judge.has_usable_good_end())
            {
                bail!(UnusableEnd::failing(&self.versions[0], cause));
            }
            steps.push(self.step(0, &Judgement::Good, steps_after_good_end));
        }
        let Some(ends) = ends else {
            // The ends do not differ, so there is nothing to search for.
            let steps_left = 0;
            steps.push(self.step(last, &Judgement::Good, steps_left));
            return Ok(self.result(steps, ends_comparison, runs));
        };
        steps.push(self.step(last, &Judgement::Bad, steps_after_bad_end));

        let mut range = SearchRange {
            last_good: 0,
            first_bad: last,
            skipped: BTreeMap::new(),
            logs: Pair {
                good: None,
                bad: None,
            },
        };
        while let Some(index) = range.next_to_try() {
            let judgement = self.narrow(&mut range, index, logs, &ends)?;
            steps.push(self.step(index, &judgement, steps_to_search(range.untried().len())));
        }
        self.redact_reasons(&mut steps, &range, logs)?;
        let last_logs = Pair {
            good: range.logs.good.as_ref().unwrap_or(good),
            bad: range.logs.bad.as_ref().unwrap_or(&bad),
        };
        let found = self.found(steps, &range, logs.redacted_pair(last_logs)?)?;
        if found.comparison.verdict == Verdict::Same {
            self.refuse_hidden_difference(last_logs, &range)?;
        }
        Ok(found)
    }

    /// Words each skipped log's reason again, since a later log may have shown that it holds a
    /// secret.
    fn redact_reasons(
        &self,
        steps: &mut [BisectStep],
        range: &SearchRange,
        logs: &TrialLogs<'_>,
    ) -> Result<()> {
        for (index, log) in &range.skipped {
            let version = self.versions[*index].to_string();
            if let Some(log) = log
                && let Some(step) = steps.iter_mut().find(|step| step.version == version)
            {
                step.reason = Some(why_skipped(&*logs.redacted(log)?));
            }
        }
        Ok(())
    }

    /// Fails if the last good and the first bad log differ until the secrets of the other logs are
    /// redacted. A report would have to show those secrets, or call the logs the same.
    fn refuse_hidden_difference(&self, logs: Pair<&KeptLog>, range: &SearchRange) -> Result<()> {
        let alone = EndLogs {
            logs,
            also_good: &[],
            criteria: self.criteria,
        };
        if alone.compared()?.is_some() {
            bail!(
                "the change lies between {} and {}, which differ only in what another version's log shows to be secret; pass --show-secrets to see it",
                self.versions[range.last_good],
                self.versions[range.first_bad]
            );
        }
        Ok(())
    }

    /// Tries the version at `index`, and makes it the range's `last_good` or `first_bad`, or marks
    /// it as skipped.
    fn narrow(
        &self,
        range: &mut SearchRange,
        index: usize,
        logs: &mut TrialLogs<'_>,
        ends: &Ends<'_>,
    ) -> Result<Judgement> {
        let (judgement, log) = self.judge(logs, ends, index)?;
        match judgement {
            Judgement::Good => {
                range.last_good = index;
                range.logs.good = log;
            }
            Judgement::Bad => {
                range.first_bad = index;
                range.logs.bad = log;
            }
            Judgement::Skipped(_) => _ = range.skipped.insert(index, log),
        }
        Ok(judgement)
    }

    /// The result of a search that has no version left to try. `runs` are those of its last good
    /// and its first bad version.
    fn found(
        &self,
        steps: Vec<BisectStep>,
        range: &SearchRange,
        runs: Pair<Run>,
    ) -> Result<SearchResult> {
        let SearchRange {
            last_good,
            first_bad,
            ref skipped,
            ..
        } = *range;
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
        found.result.skipped = skipped
            .range(last_good..first_bad)
            .map(|(index, _)| name(index))
            .collect();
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

    /// The log of the good or the bad end, which cannot be skipped.
    fn run_end(&self, logs: &mut TrialLogs<'_>, index: usize, attempt: usize) -> Result<KeptLog> {
        let version = &self.versions[index];
        let advice = if self.is_live {
            "Mend the setup (--init-arg passes an argument to init), or choose another version for that end."
        } else {
            "Choose another version for that end."
        };
        Ok(logs
            .get(version, attempt)?
            .map_err(|reason| UnusableEnd(format!("cannot try {version}: {reason}\n{advice}")))?)
    }

    /// Judges one version, running it up to `repeat` times. One bad run makes it bad, since a flaky
    /// fault need not show every time. Otherwise one good run makes it good.
    fn judge(
        &self,
        logs: &mut TrialLogs<'_>,
        ends: &Ends<'_>,
        index: usize,
    ) -> Result<(Judgement, Option<KeptLog>)> {
        // A placeholder, which the first attempt replaces.
        let mut best = (Judgement::Skipped(String::new()), None);
        for attempt in 0..self.repeat {
            let log = match logs.get(&self.versions[index], attempt)? {
                Ok(log) => log,
                Err(reason) => return Ok((Judgement::Skipped(reason), None)),
            };
            let judgement = match ends.judgement(&log)? {
                // The reason is printed, so it must not hold what an earlier log revealed either.
                Judgement::Skipped(_) => Judgement::Skipped(why_skipped(&*logs.redacted(&log)?)),
                judgement => judgement,
            };
            if matches!(judgement, Judgement::Bad) {
                return Ok((judgement, Some(log)));
            }
            if !matches!(best.0, Judgement::Good) {
                best = (judgement, Some(log));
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
