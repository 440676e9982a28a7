//! Turns results into reports: text, JSON, Markdown, HTML and JUnit.
//!
//! A result passes through four steps. `sentences` puts each change into English. `json` collects
//! that text in structs, whose serialization is the JSON format. `outline` arranges each
//! subcommand's struct as an `Outline`, which says what a report holds in no particular format.
//! Last, the writer of a format, such as `markdown`, lays the outline out.
//!
//! All English about a log is written here. Nothing here analyses a log: this module only
//! describes, sorts and groups what it is given.

pub(crate) mod amounts;
mod columns;
mod html;
pub(crate) mod json;
mod junit;
mod markdown;
mod outline;
pub(crate) mod scrub;
pub(crate) mod sentences;
mod style;
mod text;
pub(crate) mod trace_events;
pub(crate) mod vertex_logs;
mod wording;

use serde::Serialize;

use self::outline::Outline;
pub(crate) use self::outline::{AnalysedRuns, Analyses, Explorable, RunSource, ToOutline};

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

impl Format {
    pub(crate) fn spec(self) -> FormatSpec {
        match self {
            Format::Text => text::SPEC,
            Format::Json => json::SPEC,
            Format::Markdown => markdown::SPEC,
            Format::Html => html::SPEC,
            Format::Junit => junit::SPEC,
        }
    }
}

/// All that the rest of the program needs to know about a format.
pub(crate) struct FormatSpec {
    /// The extensions of an `--output` file that choose this format.
    pub extensions: &'static [&'static str],
    pub escape: EscapeSyntax,
    /// Whether the start of a file shows it to be a report in this format. Only such a file may be
    /// overwritten by another report.
    pub is_start_of_report: fn(&str) -> bool,
    writer: FormatWriter,
}

/// How a format escapes a character that a CI system would act on, such as the `[` of `##[error]`.
#[derive(Clone, Copy)]
pub(crate) enum EscapeSyntax {
    /// `\[`
    Backslash,
    /// `&#91;`
    Xml,
    /// `\u005b`
    Json,
}

enum FormatWriter {
    /// Serializes the result itself.
    Json,
    /// Lays out the result's outline. The number is the terminal's width in columns.
    Outline(fn(&Outline<'_>, usize) -> Result<String, Unwritable>),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write the report: {0}")]
pub(crate) struct Unwritable(String);

impl Unwritable {
    fn new(reason: impl ToString) -> Unwritable {
        Unwritable(reason.to_string())
    }
}

/// Renders a subcommand's result. The text format contains colour codes, which [`plain`] removes.
pub(crate) fn render(
    result: &(impl ToOutline + Serialize),
    format: Format,
    width: usize,
) -> Result<String, Unwritable> {
    match format.spec().writer {
        FormatWriter::Outline(write) => write(&result.outline(), width),
        FormatWriter::Json => {
            let mut bytes = Vec::new();
            json::write(result, &mut bytes).map_err(Unwritable::new)?;
            String::from_utf8(bytes).map_err(Unwritable::new)
        }
    }
}

/// Removes colour codes and other ANSI escape sequences.
pub(crate) fn plain(text: String) -> String {
    if text.contains('\x1b') {
        anstream::adapter::strip_str(&text).to_string()
    } else {
        text
    }
}
