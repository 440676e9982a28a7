//! Turns a comparison or a summary into a report in the requested format.
//!
//! The HTML report needs more analysis than the others, and `render` may not import `compare`. So
//! this module passes that analysis in as a closure, which runs only if the format needs it.

use crate::compare::{explore_comparison, explore_summary};
use crate::model::{Comparison, Pair, Run, Summary};
use crate::render::{Format, ReportSubject, Unwritable, render, report};

pub(crate) fn comparison(
    found: &Comparison,
    runs: Pair<&Run>,
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    let exploration = || explore_comparison(found, runs);
    render(
        ReportSubject::Comparison(&report::ComparisonJson::new(found, runs)),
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
        ReportSubject::Summary(&report::SummaryJson::new(found, run)),
        format,
        width,
        exploration,
    )
}
