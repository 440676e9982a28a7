//! Finds the first Terraform, OpenTofu or provider version that behaves differently, by binary
//! search.
//!
//! `Search` takes an ordered list of versions and gets each one's log from a `Trials`: `stored`
//! reads a folder of logs, and `live` runs the version. `judge` classifies each log as good, bad or
//! skipped. The result names the last good and the first bad version, and compares their logs.

pub(crate) mod binaries;
mod hcl;
pub(crate) mod judge;
pub(crate) mod live;
pub(crate) mod releases;
pub(crate) mod source;
pub(crate) mod stored;
pub(crate) mod versions;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use semver::Version;

use self::judge::{Judge, Judgement, first_cause};
use self::versions::are_consecutive;
use crate::analyze::compare::{self, Criteria};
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
    pub subject: String,
    /// From the good end to the bad one, whichever is newer.
    pub versions: Vec<Version>,
    /// The versions come from the publisher's list, so no release between the ends is missing.
    pub has_every_release: bool,
    pub repeat: usize,
    /// Whether the versions are run and not read from stored logs. In a live search, a good end
    /// that fails before the divergence is an error, because it points to a broken setup.
    pub is_live: bool,
    pub criteria: &'a Criteria,
    pub tell: &'a dyn Fn(&str),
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
        let (walk, reason) = (cause.walk, describe(cause));
        UnusableEnd(format!(
            "the good version, {version}, does not get through: {walk} stopped: {reason}\n{advice}"
        ))
    }
}

fn describe(cause: &Failure) -> String {
    let detail = cause.detail.iter().take(6).map(ToString::to_string);
    [sentences::headline(cause)]
        .into_iter()
        .chain(detail)
        .collect::<Vec<_>>()
        .join("\n    ")
}

impl Search<'_> {
    /// Runs the search. Returns the result, the comparison shown in its report, and the two runs
    /// that were compared.
    pub(crate) fn run(
        &self,
        trials: &mut dyn Trials,
    ) -> Result<(Bisection, Comparison, Pair<Run>)> {
        let (mut low, mut high) = (0, self.versions.len() - 1);
        let mut steps = Vec::new();
        let goods = (0..self.repeat)
            .map(|attempt| self.end(trials, low, attempt))
            .collect::<Result<Vec<_>>>()?;
        let (good, also_good) = (&goods[0], goods[1..].iter().collect::<Vec<_>>());
        let failure = first_cause(good).filter(|_| self.is_live);
        if failure.is_none() {
            self.note(&mut steps, low, &Judgement::Good, high - 1, 1);
        }

        let mut attempt = 0;
        let (bad, of_ends) = loop {
            let bad = self.end(trials, high, attempt)?;
            let report = compare::compare(Pair { good, bad: &bad }, &also_good, self.criteria)?;
            attempt += 1;
            if report.verdict != Verdict::Same || attempt == self.repeat {
                break (bad, report);
            }
        };
        let mut runs = Pair {
            good: good.clone(),
            bad: bad.clone(),
        };
        let mut result = Bisection {
            format_version: FORMAT_VERSION,
            subject: self.subject.clone(),
            last_good: None,
            first_bad: None,
            exact: false,
            skipped: Vec::new(),
            steps: Vec::new(),
            report: json::ComparisonJson::new(&of_ends, runs.as_ref()),
        };
        let judge = Judge::new(Pair { good, bad: &bad }, &also_good, self.criteria)?;
        if let Some(cause) = failure {
            if !judge.as_ref().is_some_and(Judge::has_usable_good_end) {
                bail!(UnusableEnd::failing(&self.versions[low], cause));
            }
            self.note(&mut steps, low, &Judgement::Good, high - 1, 1);
        }
        let Some(judge) = judge else {
            self.note(&mut steps, high, &Judgement::Good, 0, 0);
            return Ok((Bisection { steps, ..result }, of_ends, runs));
        };
        self.note(&mut steps, high, &Judgement::Bad, high - 1, 0);

        let mut skipped = BTreeMap::new();
        let untried = |low: usize, high: usize, skipped: &BTreeMap<usize, String>| {
            (low + 1..high)
                .filter(|index| !skipped.contains_key(index))
                .collect::<Vec<_>>()
        };
        while let Some(&middle) = middle(&untried(low, high, &skipped)) {
            let (judgement, run) = self.judge(trials, &judge, middle)?;
            match (&judgement, run) {
                (Judgement::Good, Some(run)) => (low, runs.good) = (middle, run),
                (Judgement::Bad, Some(run)) => (high, runs.bad) = (middle, run),
                _ => drop(skipped.insert(middle, self.versions[middle].to_string())),
            }
            self.note(
                &mut steps,
                middle,
                &judgement,
                untried(low, high, &skipped).len(),
                0,
            );
        }
        let comparison = compare::compare(runs.as_ref(), &[], self.criteria)?;
        result.report = json::ComparisonJson::new(&comparison, runs.as_ref());
        result.skipped = skipped
            .range(low..high)
            .map(|(_, version)| version.clone())
            .collect();
        let ends = &self.versions[low..=high];
        let lacks_none =
            self.has_every_release || ends.windows(2).all(|two| are_consecutive(&two[0], &two[1]));
        result.exact = lacks_none && result.skipped.is_empty();
        (result.last_good, result.first_bad) = (
            Some(self.versions[low].to_string()),
            Some(self.versions[high].to_string()),
        );
        Ok((Bisection { steps, ..result }, comparison, runs))
    }

    fn end(&self, trials: &mut dyn Trials, index: usize, attempt: usize) -> Result<Run> {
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
        let mut best = (Judgement::Skipped(String::new()), None);
        for attempt in 0..self.repeat {
            let run = match trials.run(&self.versions[index], attempt)? {
                Ok(run) => run,
                Err(reason) => return Ok((Judgement::Skipped(reason), None)),
            };
            match judge.judge(&run) {
                Judgement::Bad => return Ok((Judgement::Bad, Some(run))),
                _ if matches!(best.0, Judgement::Good) => {}
                judgement => best = (judgement, Some(run)),
            }
        }
        Ok(best)
    }

    /// Records a step, and prints it with an estimate of how many steps remain.
    fn note(
        &self,
        steps: &mut Vec<BisectStep>,
        index: usize,
        judgement: &Judgement,
        untried: usize,
        ends_left: usize,
    ) {
        let (result, reason) = match judgement {
            Judgement::Good => (StepResult::Good, None),
            Judgement::Bad => (StepResult::Bad, None),
            Judgement::Skipped(reason) => (StepResult::Skipped, Some(reason.clone())),
        };
        let left = match (usize::BITS - untried.leading_zeros()) as usize + ends_left {
            0 => "done".to_owned(),
            left => format!("about {} left", count(left, "step")),
        };
        let version = self.versions[index].to_string();
        (self.tell)(&format!(
            "{version:10} {:8} {left}{}",
            result.to_string(),
            reason
                .as_ref()
                .map(|reason| format!(" ({})", crate::model::text::first_line(reason)))
                .unwrap_or_default()
        ));
        steps.push(BisectStep {
            version,
            result,
            reason,
        });
    }
}

fn middle(indexes: &[usize]) -> Option<&usize> {
    indexes.get(indexes.len() / 2)
}
