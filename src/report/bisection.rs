//! Renders the result of `bisect`: the first bad version, the versions tried, and the comparison of
//! the last good run with the first bad one. It is meant to be pasted into a bug report.

use super::json::Bisection;
use super::style::BOLD;
use super::{Format, Unwritable, json, markdown, wording};

/// `report` is the final comparison, already rendered in `format`.
pub(crate) fn render(
    result: &Bisection,
    report: String,
    format: Format,
) -> Result<String, Unwritable> {
    let tried = format!(
        "Tried: {}",
        wording::listed(
            result
                .steps
                .iter()
                .map(|step| format!("{} {}", step.version, step.result))
        )
    );
    Ok(match format {
        Format::Json => json(result)?,
        Format::Text => format!("{BOLD}{}{BOLD:#}\n{tried}\n\n{}", answer(result), report),
        Format::Markdown => format!(
            "## {}\n\n{}\n\n{}",
            markdown::code(&answer(result)),
            markdown::code(&crate::model::text::shorten(&tried, 1000)),
            report
        ),
        Format::Html | Format::Junit => report,
    })
}

fn answer(result: &Bisection) -> String {
    let subject = match result.subject.as_str() {
        "terraform" => "Terraform",
        "opentofu" => "OpenTofu",
        provider => provider,
    };
    match result.last_good.as_ref().zip(result.first_bad.as_ref()) {
        None => "No difference: the two ends behave the same. If the fault is flaky, add --repeat; if it needs an apply, --allow-apply.".to_owned(),
        Some((good, bad)) if result.exact => format!("The first bad version is {subject} {bad}; the last good one is {good}."),
        Some((good, bad)) => {
            let untried = match result.skipped.as_slice() {
                [] => "No release between them was tried".to_owned(),
                skipped => format!("{} could not be tested", skipped.join(", ")),
            };
            format!("The change lies between {subject} {good} (good) and {bad} (bad). {untried}.")
        }
    }
}
