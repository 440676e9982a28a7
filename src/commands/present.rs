//! Turns a comparison or a summary into a report in the requested format.
//!
//! The HTML report needs more analysis than the others, and `report` may not import `compare`. So
//! this module passes that analysis in as a closure, which runs only if the format needs it.

use crate::analyze::compare::{explore_comparison, explore_summary};
use crate::model::{Comparison, Pair, Run, Summary};
use crate::report::{Format, ReportSubject, Unwritable, json, render};

pub(crate) fn comparison(
    found: &Comparison,
    runs: Pair<&Run>,
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    let exploration = || explore_comparison(found, runs);
    render(
        ReportSubject::Comparison(&json::ComparisonJson::new(found, runs)),
        format,
        width,
        exploration,
    )
}

pub(crate) fn summary(
    found: &Summary,
    run: &Run,
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    let exploration = || explore_summary(found, run);
    render(
        ReportSubject::Summary(&json::SummaryJson::new(found, run)),
        format,
        width,
        exploration,
    )
}
