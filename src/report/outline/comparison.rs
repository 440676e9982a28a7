//! The outline of a comparison of two runs: the verdict, the findings, and what was not compared.
//!
//! An outline is what a report says, in no particular format. A run is everything in one log file,
//! and the two are called good and bad whatever their outcomes. The `divergence` of a comparison is
//! its main cause. A chain explains a change by the changes upstream of it.

use indexmap::IndexSet;

use super::{
    Block, Caption, Findings, Headline, Logs, Outline, RunDetails, Tests, ToOutline, Tone, moves,
    test_suites,
};
use crate::model::{ChangeKind, Outcome, Pair, ReasonKind, Role, TestStatus, Verdict};
use crate::report::amounts::count;
use crate::report::json::{Chain, ComparisonJson, RunJson, VersionChange, Why, chains};
use crate::report::wording;

impl ToOutline for ComparisonJson {
    fn outline(&self) -> Outline<'_> {
        let headline = Headline {
            answer: self.verdict.to_string(),
            tone: match self.verdict {
                Verdict::Same | Verdict::Fixed => Tone::Fine,
                Verdict::Changed => Tone::Doubtful,
                Verdict::Regressed => Tone::Alarming,
            },
            caption: Caption::Words(outcomes(self)),
        };
        let logs = Logs::Two(Pair {
            good: &self.good,
            bad: &self.bad,
        });
        let mut findings = Findings::new(&self.findings, "Why", other_chains(self));
        findings.are_failures_fixed = self.verdict == Verdict::Fixed;
        findings.sections = test_suites::sections(&self.tests);
        let runs = RunDetails {
            properties: Vec::from_iter(test_suites::counts(&self.tests)),
            warnings: &self.warnings,
            version_changes: version_changes(&self.version_changes),
            gate: wording::gate(self),
            walks: &self.walks,
            is_same: self.verdict == Verdict::Same,
            compared: &self.compared,
            not_compared: &self.not_compared,
            // `hidden` counts the differences that `--ignore` and `--only` left out.
            ignored: (self.hidden > 0).then(|| count(self.hidden, "difference")),
            next_command: next_command(self),
            ..RunDetails::new(logs, findings)
        };
        Outline {
            runs: Some(runs),
            tests: test_suites::cases(&self.tests).or_else(|| {
                Some(Tests::One {
                    name: format!("{} vs {}", self.good.file, self.bad.file),
                    failure: wording::failure(self),
                })
            }),
            ..Outline::new(headline, moved_blocks(self))
        }
    }
}

fn moved_blocks(report: &ComparisonJson) -> Vec<Block<'static>> {
    let findings = report.findings.iter();
    let moves: IndexSet<_> = findings
        .filter_map(|it| it.vertex.as_ref().zip(it.successor.as_ref()))
        .collect();
    let heading = Block::Heading("To keep the objects that are destroyed and created again, add");
    moves::blocks(heading, &Vec::from_iter(moves))
}

/// `the good run succeeded, the bad run crashed`
fn outcomes(report: &ComparisonJson) -> String {
    let has = |status| report.tests.iter().any(|group| group.status == status);
    if report.verdict == Verdict::Regressed
        && (has(TestStatus::StillFailing)
            || has(TestStatus::Fixed)
            || has(TestStatus::FailingDifferently))
    {
        return "tests fail that did not before".to_owned();
    }
    if report.verdict == Verdict::Fixed && has(TestStatus::StillFailing) {
        return "some tests now pass, and the others fail as before".to_owned();
    }
    if report.tests.is_empty() {
        if report.verdict == Verdict::Regressed && has_other_failed_unit(&report.good) {
            return "a unit fails that did not before".to_owned();
        }
        if report.verdict == Verdict::Fixed && has_other_failed_unit(&report.bad) {
            return "a unit now succeeds, and another fails as before".to_owned();
        }
    }
    let verb = |outcome| match outcome {
        Outcome::Incomplete => "did not finish".to_owned(),
        other => other.to_string(),
    };
    let good = verb(report.good.outcome);
    let bad = verb(report.bad.outcome);
    if report.good.outcome != report.bad.outcome {
        return format!("the good run {good}, the bad run {bad}");
    }
    match report.verdict {
        Verdict::Same if report.bad.outcome == Outcome::Succeeded => {
            "both runs succeeded and behaved the same".to_owned()
        }
        Verdict::Same => format!("both runs {bad}, in the same way"),
        // With equal outcomes, only a slowdown gives this verdict.
        Verdict::Regressed => "both runs succeeded, but the bad run was too slow".to_owned(),
        Verdict::Changed | Verdict::Fixed => {
            format!("both runs {bad}, but they behaved differently")
        }
    }
}

/// Whether a Terragrunt unit failed besides the one that decides the verdict.
fn has_other_failed_unit(run: &RunJson) -> bool {
    let commands = || run.commands.iter();
    let deciding = commands().find(|it| it.number == run.command);
    let mut failed = commands().filter(|it| it.outcome == Outcome::Failed && it.unit.is_some());
    deciding.is_some_and(|deciding| failed.any(|it| it.unit != deciding.unit))
}

pub(super) fn version_changes(changes: &[VersionChange]) -> Option<String> {
    if changes.is_empty() {
        return None;
    }
    Some(wording::listed(changes.iter().map(|change| {
        let VersionChange { name, good, bad } = change;
        // For Terraform or OpenTofu itself, `good` and `bad` already hold the name:
        // `Terraform 1.9.8`.
        if name == VersionChange::CORE {
            format!("{good} → {bad}")
        } else {
            format!("{name} {good} → {bad}")
        }
    })))
}

/// The explanations of the findings that are not causes. An explanation is left out if it repeats
/// the main cause's, which the report already shows.
fn other_chains(report: &ComparisonJson) -> Vec<Chain<'_>> {
    let repeats_cause = |why: &Why| {
        let cause = report.divergence.as_ref();
        cause.is_some_and(|cause| cause.why.is_like(why))
    };
    let explanations = report
        .findings
        .iter()
        .filter(|finding| finding.role != Role::Cause)
        .map(|finding| &finding.why)
        .filter(|why| says_more_than_version(why) && !repeats_cause(why));
    chains(explanations)
}

/// Whether an explanation adds anything to the report's line about changed versions.
fn says_more_than_version(why: &Why) -> bool {
    if why.chain_reasons().is_empty() {
        return why.remark.is_some();
    }
    why.chain_reasons()
        .iter()
        .any(|reason| reason.kind != ReasonKind::Version)
}

/// The `tflogdiff show` command line that prints the log lines of the main cause's vertex. A vertex
/// is a node of Terraform's graph, such as a resource instance.
fn next_command(report: &ComparisonJson) -> Option<String> {
    let divergence = report.divergence.as_ref()?;
    // A failure that was fixed, or a vertex that was removed, is only in the good log.
    let log = if report.verdict == Verdict::Fixed || divergence.kind == ChangeKind::Removed {
        &report.good
    } else {
        &report.bad
    };
    wording::show_vertex(log, divergence)
}
