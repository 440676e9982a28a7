//! Hands a result to `render`, with whatever further analysis its format shows.

use crate::compare::explore;
use crate::model::{Comparison, Pair, Run, Summary};
use crate::render::{Format, Subject, Unwritable, render, report};

pub(crate) fn comparison(
    found: &Comparison,
    runs: Pair<&Run>,
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    let commands = runs.good.numbered(found.shown.good).zip(runs.bad.numbered(found.shown.bad));
    let exploration = || commands.map(|(good, bad)| explore(Pair { good, bad }, &found.findings)).unwrap_or_default();
    render(Subject::Comparison(&report::Comparison::new(found, runs)), format, width, exploration)
}

pub(crate) fn summary(found: &Summary, run: &Run, format: Format, width: usize) -> Result<String, Unwritable> {
    let exploration =
        || run.numbered(found.focus).map(|it| explore(Pair { good: it, bad: it }, &found.findings)).unwrap_or_default();
    render(Subject::Summary(&report::Summary::new(found, run)), format, width, exploration)
}
