//! Renders the results that are about runs (parsed logs): a comparison of two, a summary of one, or
//! a bisection.
//!
//! The HTML page lets its reader browse the runs, which needs more analysis than the other formats.
//! `report` may not import `analyze`, so this module passes the analyses to `report` as function
//! pointers. `report` calls them only for a format that needs them.

use serde::Serialize;

use crate::analyze::{compare, profile};
use crate::model::{Comparison, Pair, Run, Summary};
use crate::report::json::{ComparisonJson, SummaryJson};
use crate::report::{
    AnalysedRuns, Analyses, Explorable, Format, RunSource, ToOutline, Unwritable, render,
};

const ANALYSES: Analyses = Analyses {
    diff_steps: compare::diff_steps,
    profile: profile::profile,
    failures: compare::failure_findings,
};

pub(crate) fn comparison(
    found: &Comparison,
    runs: Pair<&Run>,
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    let result = ComparisonJson::new(found, runs);
    with_comparison(&result, found, runs, format, width)
}

/// Renders `result`, which is the `ComparisonJson` of `found`, or a larger report that includes it.
pub(crate) fn with_comparison(
    result: &(impl ToOutline + Serialize),
    found: &Comparison,
    runs: Pair<&Run>,
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    let source = RunSource {
        runs: AnalysedRuns::Two(found, runs),
        analyses: ANALYSES,
    };
    render(&Explorable { result, source }, format, width)
}

pub(crate) fn summary(
    found: &Summary,
    run: &Run,
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    let result = &SummaryJson::new(found, run);
    let source = RunSource {
        runs: AnalysedRuns::One(found, run),
        analyses: ANALYSES,
    };
    render(&Explorable { result, source }, format, width)
}
