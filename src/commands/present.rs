//! Renders the results that are about runs: a comparison, a summary or a bisection.
//!
//! The HTML page lets its reader browse the runs, which needs more analysis than the other formats.
//! `report` may not import `compare`, so this module hands that analysis over, and it runs only if
//! the format needs it.

use serde::Serialize;

use crate::analyze::compare::{explore_comparison, explore_summary};
use crate::model::{Comparison, Pair, Run, Summary};
use crate::report::json::{ComparisonJson, SummaryJson};
use crate::report::{Explorable, Format, ToOutline, Unwritable, render};

pub(crate) fn comparison(
    found: &Comparison,
    runs: Pair<&Run>,
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    let result = ComparisonJson::new(found, runs);
    with_comparison(&result, found, runs, format, width)
}

/// Renders a `result` that is or includes the worded form of the comparison `found`.
pub(crate) fn with_comparison(
    result: &(impl ToOutline + Serialize),
    found: &Comparison,
    runs: Pair<&Run>,
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    let explore = &|| explore_comparison(found, runs);
    render(&Explorable { result, explore }, format, width)
}

pub(crate) fn summary(
    found: &Summary,
    run: &Run,
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    let result = &SummaryJson::new(found, run);
    let explore = &|| explore_summary(found, run);
    render(&Explorable { result, explore }, format, width)
}
