//! Hands a result to `render`, with whatever further analysis its format shows.

use crate::compare::{explore_comparison, explore_summary};
use crate::model::{Comparison, Pair, Run, Summary};
use crate::render::{Format, Subject, Unwritable, render, report};

pub(crate) fn comparison(
    found: &Comparison,
    runs: Pair<&Run>,
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    let exploration = || explore_comparison(found, runs);
    render(
        Subject::Comparison(&report::Comparison::new(found, runs)),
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
        Subject::Summary(&report::Summary::new(found, run)),
        format,
        width,
        exploration,
    )
}
