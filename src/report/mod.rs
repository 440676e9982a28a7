//! Turns results into reports: text, JSON, Markdown, HTML and JUnit.
//!
//! `sentences` words each change, `report` collects the worded results in the structs that are also
//! the JSON output, and the other modules lay those out. All English about a run is written here.
//! Nothing here analyses a run: it only words, sorts and groups what it is given.

pub(crate) mod amounts;
pub(crate) mod bisection;
pub(crate) mod calls;
mod chart;
mod html;
pub(crate) mod json;
mod junit;
mod markdown;
mod outline;
pub(crate) mod profile;
mod rows;
pub(crate) mod scenarios;
pub(crate) mod scrub;
pub(crate) mod sentences;
pub(crate) mod stacks;
mod style;
mod text;
pub(crate) mod trace_events;
pub(crate) mod triage;
pub(crate) mod vertex_logs;
mod wording;

use std::io::{BufWriter, Write};

use self::json::{ComparisonJson, SummaryJson};
use crate::model::Exploration;

/// The width used when the output is not a terminal. It is fixed, so that the same input gives the
/// same bytes.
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

#[derive(Debug, thiserror::Error)]
#[error("cannot write the report: {0}")]
pub(crate) struct Unwritable(String);

#[derive(Clone, Copy)]
pub(crate) enum ReportSubject<'a> {
    Comparison(&'a ComparisonJson),
    Summary(&'a SummaryJson),
}

/// Renders a comparison or a summary. The text format contains colour codes, which [`plain`]
/// removes. `explore` is called only for HTML.
pub(crate) fn render(
    subject: ReportSubject<'_>,
    format: Format,
    width: usize,
    explore: impl FnOnce() -> Exploration,
) -> Result<String, Unwritable> {
    Ok(match (format, subject) {
        (Format::Text, _) => text::report(subject, width),
        (Format::Markdown, ReportSubject::Comparison(report)) => markdown::comparison(report),
        (Format::Markdown, ReportSubject::Summary(summary)) => markdown::summary(summary),
        (Format::Html, _) => {
            html::page(subject, &explore()).map_err(|error| Unwritable(error.to_string()))?
        }
        (Format::Junit, _) => junit::single(subject),
        (Format::Json, ReportSubject::Comparison(report)) => json(report)?,
        (Format::Json, ReportSubject::Summary(summary)) => json(summary)?,
    })
}

pub(crate) fn json(value: &impl serde::Serialize) -> Result<String, Unwritable> {
    serde_json::to_string_pretty(value)
        .map(|json| json + "\n")
        .map_err(|error| Unwritable(error.to_string()))
}

pub(crate) fn write_json(
    value: &impl serde::Serialize,
    out: &mut dyn Write,
) -> std::io::Result<()> {
    let mut out = BufWriter::with_capacity(128 << 10, out);
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}

/// Removes colour codes and other ANSI escape sequences.
pub(crate) fn plain(text: String) -> String {
    if text.contains('\x1b') {
        anstream::adapter::strip_str(&text).to_string()
    } else {
        text
    }
}
