//! The outline of `bisect`: the first bad version and the versions tried, above the comparison of
//! the last good run with the first bad one. It is meant to be pasted into a bug report.
//!
//! An outline is what a report says, in no particular format. The two ends are the good and the bad
//! version that the search starts from.

use super::{Outline, Preface, Tests, ToOutline};
use crate::model::text::printable;
use crate::report::json::Bisection;
use crate::report::wording;

impl ToOutline for Bisection {
    fn outline(&self) -> Outline<'_> {
        let tried = self
            .steps
            .iter()
            .map(|step| format!("{} {}", step.version, step.result));
        let rows = self.steps.iter().map(|step| {
            let reason = printable(step.reason.as_deref().unwrap_or_default());
            vec![step.version.clone(), step.result.to_string(), reason.into()]
        });
        let has_found_change = self.first_bad.is_some();
        Outline {
            preface: Some(Preface {
                answer: answer(self),
                steps_line: format!("Tried: {}", wording::listed(tried)),
                steps_table: rows.collect(),
            }),
            tests: Some(Tests::One {
                name: format!("bisect {}", subject(self)),
                failure: has_found_change.then(|| answer(self)),
            }),
            ..self.report.outline()
        }
    }
}

/// The name of the tool or provider whose versions were bisected.
fn subject(result: &Bisection) -> &str {
    match result.subject.as_str() {
        "terraform" => "Terraform",
        "opentofu" => "OpenTofu",
        provider => provider,
    }
}

fn answer(result: &Bisection) -> String {
    let (Some(good), Some(bad)) = (&result.last_good, &result.first_bad) else {
        return "No difference: the two ends behave the same. If the fault is flaky, add --repeat; \
                if it needs an apply, --allow-apply."
            .to_owned();
    };
    let subject = subject(result);
    if result.exact {
        return format!("The first bad version is {subject} {bad}; the last good one is {good}.");
    }
    let untried = if result.skipped.is_empty() {
        "No release between them was tried".to_owned()
    } else {
        format!("{} could not be tested", result.skipped.join(", "))
    };
    format!("The change lies between {subject} {good} (good) and {bad} (bad). {untried}.")
}
