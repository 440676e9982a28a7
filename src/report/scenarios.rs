//! Renders the results of `snapshot test`: a status line for each scenario, the report of each one
//! that differs or fails, and the totals.

use super::junit::{self, Case};
use super::style::{GREEN, RED};
use super::{Format, ReportSubject, Unwritable, json, markdown, plain, text, wording};
use crate::model::Outcome;
use crate::report::json::{ComparisonJson, ScenarioResult, ScenarioResults, ScenarioStatus};

pub(crate) fn render(
    results: &ScenarioResults,
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    let failed = results
        .scenarios
        .iter()
        .filter(|result| result.status != ScenarioStatus::Passed)
        .count();
    let total = format!(
        "{} passed, {failed} failed",
        results.scenarios.len() - failed
    );
    let stale = results
        .stale
        .iter()
        .map(|path| format!("stale: no scenario has {path}; delete it, or add its scenario"));
    Ok(match format {
        Format::Json => json(results)?,
        Format::Junit => {
            let case = |result: &ScenarioResult| Case {
                name: result.name.clone(),
                failure: (result.status != ScenarioStatus::Passed).then(|| status(result)),
                text: plain(explanation(result, width)),
            };
            junit::suite(
                "tflogdiff snapshot test",
                &results.scenarios.iter().map(case).collect::<Vec<_>>(),
            )
        }
        Format::Markdown => {
            let parts = results.scenarios.iter().map(|result| {
                (
                    format!("{}: {}", result.name, status(result)),
                    plain(explanation(result, width)),
                )
            });
            markdown::sections(
                &format!("Snapshots: {total}"),
                parts.chain(stale.map(|stale| (stale, String::new()))),
            )
        }
        _ => {
            let mut page = String::new();
            for result in &results.scenarios {
                let (colour, explanation) = (
                    if result.status == ScenarioStatus::Passed {
                        GREEN
                    } else {
                        RED
                    },
                    explanation(result, width),
                );
                page += &format!("{colour}{}: {}{colour:#}\n", result.name, status(result));
                page.extend((!explanation.is_empty()).then(|| format!("\n{explanation}\n")));
            }
            page.extend(stale.chain([total]).map(|line| line + "\n"));
            page
        }
    })
}

fn status(result: &ScenarioResult) -> String {
    match result.status {
        ScenarioStatus::Passed => result
            .report
            .as_ref()
            .map_or_else(|| "passed".to_owned(), pass),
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
fn pass(report: &ComparisonJson) -> String {
    let providers = report
        .bad
        .providers
        .iter()
        .map(|(name, version)| format!("{name} {version}"));
    let versions = wording::listed(
        report
            .bad
            .version
            .iter()
            .map(|_| report.bad.release())
            .chain(providers),
    );
    let remark = match report.bad.outcome {
        _ if report.divergence.is_some() => {
            " (it differs, but in no way that fails the gate)".to_owned()
        }
        Outcome::Succeeded => String::new(),
        outcome => format!(" (its snapshot expects it to end as `{outcome}`)"),
    };
    format!(
        "passed{remark}{}{versions}",
        if versions.is_empty() { "" } else { " on " }
    )
}

fn explanation(result: &ScenarioResult, width: usize) -> String {
    match (&result.report, &result.first_failure) {
        (Some(report), _) if result.differs() => {
            text::report(ReportSubject::Comparison(report), width)
        }
        (_, Some(summary)) => text::report(ReportSubject::Summary(summary), width),
        _ => String::new(),
    }
}
