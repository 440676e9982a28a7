//! A report in each of its formats. Nothing here analyses.

pub(crate) mod bisection;
mod html;
mod junit;
mod markdown;
mod rows;
pub(crate) mod scenarios;
pub(crate) mod stories;
mod text;
mod wording;

use crate::model::Pair;
use crate::report::{Comparison, Summary};
use crate::run::Run;

/// Used when the output is not a terminal, so that the same input gives the same bytes.
pub(crate) const DEFAULT_WIDTH: usize = 140;

/// The form of a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Format {
    /// For a terminal.
    #[default]
    Text,
    /// Every detail, with stable keys.
    Json,
    /// For a pull request comment, a job summary or a bug report.
    Markdown,
    /// One self-contained page, with the graph and the timelines.
    Html,
    /// For a CI system's test view.
    Junit,
}

/// What there is to report, with the runs that it comes from.
pub(crate) enum Subject<'a> {
    Comparison(&'a Comparison, Pair<&'a Run>),
    Summary(&'a Summary, &'a Run),
}

/// Text holds colour codes; see [`plain`].
pub(crate) fn render(subject: &Subject<'_>, format: Format, width: usize) -> String {
    match (format, subject) {
        (Format::Text, Subject::Comparison(report, _)) => text::comparison(report, width),
        (Format::Text, Subject::Summary(summary, _)) => text::summary(summary, width),
        (Format::Markdown, Subject::Comparison(report, _)) => markdown::comparison(report),
        (Format::Markdown, Subject::Summary(summary, _)) => markdown::summary(summary),
        (Format::Html, subject) => html::page(subject),
        (Format::Junit, subject) => junit::single(subject),
        (Format::Json, Subject::Comparison(report, _)) => json(report),
        (Format::Json, Subject::Summary(summary, _)) => json(summary),
    }
}

pub(crate) fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_default() + "\n"
}

pub(crate) fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string()
}
