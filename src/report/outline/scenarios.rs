//! The outline of `snapshot test`: a table of the scenarios, worst first, with the report of each
//! one that differs or fails, and the totals.
//!
//! An outline is what a report says, in no particular format. A scenario is a Terraform
//! configuration with commands to run on it, and its snapshot is a stored record of what an earlier
//! run did. The gate is the check that `--fail-on` asks for.

use super::stacks::{self, StackRow};
use super::{Attachment, Block, Caption, Headline, Outline, TestCase, Tests, ToOutline, Tone};
use crate::model::Outcome;
use crate::report::json::{ComparisonJson, ScenarioResult, ScenarioResults, ScenarioStatus};
use crate::report::wording;

impl ToOutline for ScenarioResults {
    fn outline(&self) -> Outline<'_> {
        let mut blocks = match self.scenarios.as_slice() {
            [only] => vec![status_block(only)],
            several => table(several),
        };
        let cases: Vec<_> = self.scenarios.iter().map(test_case).collect();
        for path in &self.stale {
            blocks.push(Block::Status {
                line: format!("stale: no scenario has {path}; delete it, or add its scenario"),
                tone: Tone::Doubtful,
                report: None,
            });
        }
        let failed = cases.iter().filter(|case| case.failure.is_some()).count();
        let passed = cases.len() - failed;
        let headline = Headline {
            answer: "Snapshots".to_owned(),
            tone: tone(failed > 0),
            caption: Caption::Totals(format!("{passed} passed, {failed} failed")),
        };
        Outline {
            tests: Some(Tests::Many {
                suite: "snapshot test",
                cases,
            }),
            ..Outline::new(headline, blocks)
        }
    }
}

fn has_failed(scenario: &ScenarioResult) -> bool {
    scenario.status != ScenarioStatus::Passed
}

fn test_case(scenario: &ScenarioResult) -> TestCase<'_> {
    TestCase {
        name: &scenario.name,
        failure: has_failed(scenario).then(|| status(scenario)),
        output: explanation(scenario).map(Attachment::Report),
    }
}

fn status_block(scenario: &ScenarioResult) -> Block<'_> {
    Block::Status {
        line: format!("{}: {}", scenario.name, status(scenario)),
        tone: tone(has_failed(scenario)),
        report: explanation(scenario),
    }
}

/// A row for each scenario, worst first. If only one has a report, the report follows in full.
fn table(scenarios: &[ScenarioResult]) -> Vec<Block<'_>> {
    let mut scenarios = Vec::from_iter(scenarios);
    scenarios.sort_by_key(|it| {
        let report = it.report.as_ref();
        (!has_failed(it), report.map(ComparisonJson::worst_first))
    });
    let rows = scenarios.iter().map(|it| row(it));
    let mut blocks = vec![Block::Stacks(rows.collect())];
    let explained: Vec<_> = scenarios
        .iter()
        .filter_map(|it| Some((*it, explanation(it)?)))
        .collect();
    if let [(only, _)] = explained[..] {
        blocks.push(status_block(only));
        return blocks;
    }
    let differing = scenarios.iter().filter(|it| it.differs());
    let reports = differing.filter_map(|it| Some((&it.name, it.report.as_ref()?)));
    blocks.extend(stacks::caveats(reports).into_iter().map(Block::Note));
    if !explained.is_empty() {
        blocks.push(Block::Note("More: tflogdiff snapshot review".to_owned()));
    }
    blocks.extend(
        explained
            .into_iter()
            .map(|(scenario, report)| Block::Folded {
                title: scenario.name.clone(),
                content: Attachment::Report(report),
            }),
    );
    blocks
}

fn row(scenario: &ScenarioResult) -> StackRow<'_> {
    let (state, description) = match (&scenario.report, scenario.status) {
        (Some(report), ScenarioStatus::Differs) => {
            (report.verdict.to_string(), stacks::describe_report(report))
        }
        (Some(report), ScenarioStatus::Passed) => (report.verdict.to_string(), status(scenario)),
        (_, ScenarioStatus::New) => ("new".to_owned(), describe_new(scenario)),
        _ => ("error".to_owned(), status(scenario)),
    };
    StackRow {
        fails: has_failed(scenario),
        name: &scenario.name,
        state,
        description,
    }
}

fn describe_new(scenario: &ScenarioResult) -> String {
    match scenario
        .first_failure
        .as_ref()
        .and_then(|it| it.cause.as_ref())
    {
        Some(cause) => format!("{}, and {}", status(scenario), wording::cause(cause)),
        None => status(scenario),
    }
}

fn tone(has_failed: bool) -> Tone {
    if has_failed {
        Tone::Alarming
    } else {
        Tone::Fine
    }
}

fn status(result: &ScenarioResult) -> String {
    match result.status {
        ScenarioStatus::Passed => match &result.report {
            Some(report) => passed(report),
            None => "passed".to_owned(),
        },
        ScenarioStatus::New => "has no snapshot yet".to_owned(),
        ScenarioStatus::WitnessedLess => format!(
            "shows less than its snapshot ({}); check its commands and that nothing lowers TF_LOG",
            result.unwitnessed.join(", ")
        ),
        ScenarioStatus::Differs => "differs from its snapshot".to_owned(),
        ScenarioStatus::Trouble => format!(
            "could not be tested: {}",
            result.trouble.as_deref().unwrap_or("")
        ),
    }
}

/// The status of a scenario that passed. It names the versions that ran, so the user can see that
/// an upgrade under test really took effect.
fn passed(report: &ComparisonJson) -> String {
    // The snapshot is the good side of the comparison, and the scenario's run is the bad side.
    let run = &report.bad;
    let mut status = "passed".to_owned();
    // A comparison has a `divergence`, its main cause, only if the two sides differ.
    if report.divergence.is_some() {
        status += " (it differs, but in no way that fails the gate)";
    } else if run.outcome != Outcome::Succeeded {
        status += &format!(" (its snapshot expects it to end as `{}`)", run.outcome);
    }
    let mut versions = Vec::new();
    if run.version.is_some() {
        versions.push(run.release());
    }
    versions.extend(wording::providers(run));
    if !versions.is_empty() {
        status += &format!(" on {}", versions.join(", "));
    }
    status
}

/// The report that explains a scenario's status. If the run differs from its snapshot, this is
/// their comparison. If a new scenario's run failed, this is the summary of that run.
fn explanation(result: &ScenarioResult) -> Option<&dyn ToOutline> {
    if result.differs() {
        let comparison = result.report.as_ref()?;
        Some(comparison)
    } else {
        let summary = result.first_failure.as_ref()?;
        Some(summary)
    }
}
