//! A format-neutral report: a headline followed by headings, lines, tables and charts. Commands
//! such as `triage` and `profile` build one `Outline`, and get text, Markdown and HTML from it.

use unicode_width::UnicodeWidthStr;

use super::amounts::duration;
use super::chart::Chart;
use super::style::{BOLD, DIM, GREEN, RED, TextPage, YELLOW};
use super::{Format, Unwritable, html, json, markdown};
use crate::model::display_as_serialized;
use crate::model::text::shorten;

const MAX_CELL_LEN: usize = 240;

pub(super) struct Outline {
    /// The verdict in a word or two, such as `flaky`. It is never log text.
    pub answer: &'static str,
    pub tone: Tone,
    pub explanation: String,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tone {
    Fine,
    Doubtful,
    Alarming,
}

display_as_serialized!(Tone);

pub(super) enum Block {
    Heading(&'static str),
    /// A heading that contains log text, which Markdown must put in a code span.
    Title(String),
    Line(String),
    Remark(String),
    Table(Vec<Vec<String>>),
    /// A title and a longer text that is collapsed under it. The text format leaves it out.
    Folded(String, String),
    Chart(Chart),
}

/// Renders `result` as JSON, or through its outline. JUnit is an error here, so a caller that
/// supports it must handle it first.
pub(super) fn render<T: serde::Serialize>(
    result: &T,
    format: Format,
    outline: impl FnOnce(&T) -> Outline,
) -> Result<String, Unwritable> {
    match format {
        Format::Json => json(result),
        Format::Text => Ok(text(&outline(result))),
        Format::Markdown => Ok(markdown::outline(&outline(result))),
        Format::Html => {
            html::outline(&outline(result)).map_err(|error| Unwritable(error.to_string()))
        }
        Format::Junit => Err(Unwritable(
            "it has no JUnit form; use --format text, json, markdown or html".to_owned(),
        )),
    }
}

pub(super) fn text(outline: &Outline) -> String {
    let mut page = TextPage {
        text: String::new(),
        width: 0,
    };
    let colour = match outline.tone {
        Tone::Fine => GREEN,
        Tone::Doubtful => YELLOW,
        Tone::Alarming => RED,
    };
    page.line(format_args!(
        "{}{}{colour:#}: {}",
        colour.bold(),
        outline.answer,
        outline.explanation
    ));
    for block in &outline.blocks {
        match block {
            Block::Heading(heading) => page.heading(heading),
            Block::Title(title) => page.heading(title),
            Block::Line(line) => page.line(format_args!("  {line}")),
            Block::Remark(remark) => page.line(format_args!("  {DIM}{remark}{DIM:#}")),
            Block::Table(rows) => aligned(rows)
                .iter()
                .for_each(|row| page.line(format_args!("  {row}"))),
            Block::Chart(chart) => {
                page.line(format_args!("\n{BOLD}{}{BOLD:#}", chart.title));
                drawn(chart)
                    .iter()
                    .for_each(|row| page.line(format_args!("  {row}")));
            }
            Block::Folded(..) => {}
        }
    }
    page.text
}

/// Pads the cells into columns, one line for each row. A column that is all empty takes no room.
pub(super) fn aligned(rows: &[Vec<String>]) -> Vec<String> {
    let cut = |cell: &String| shorten(cell, MAX_CELL_LEN).replace('\n', " ⏎ ");
    let rows: Vec<Vec<_>> = rows
        .iter()
        .map(|row| row.iter().map(cut).collect())
        .collect();
    let width = |column| {
        rows.iter()
            .filter_map(|row| row.get(column))
            .map(|cell: &String| cell.width())
            .max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).filter(|(_, width)| **width > 0);
        let padded =
            cells.map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        padded.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

pub(super) fn drawn(chart: &Chart) -> Vec<String> {
    let width = chart
        .lanes
        .iter()
        .map(|lane| duration(lane.length).len())
        .max()
        .unwrap_or(0);
    let row = |lane: &super::chart::Lane| {
        vec![
            format!("{:>width$}", duration(lane.length)),
            chart.bar(lane),
            lane.label.clone(),
            lane.note.clone(),
        ]
    };
    aligned(&chart.lanes.iter().map(row).collect::<Vec<_>>())
}
