//! Lays out tables and charts in characters of a fixed width, for the terminal and for Markdown's
//! code blocks.

use unicode_width::UnicodeWidthStr;

use super::amounts::duration;
use super::outline::{Chart, Lane, StackRow};
use crate::model::Millis;
use crate::model::text::shorten;

const MAX_CELL_LEN: usize = 240;
const COLUMN_GAP: usize = 2;
/// The width of a chart's time axis, in characters.
const AXIS_WIDTH: Millis = 32;

/// Pads the cells into columns, one line for each row. A column that is all empty takes no room.
pub(super) fn table(rows: &[Vec<String>]) -> Vec<String> {
    let one_line = |cell: &String| shorten(cell, MAX_CELL_LEN).replace('\n', " ⏎ ");
    let rows: Vec<Vec<_>> = rows
        .iter()
        .map(|row| row.iter().map(one_line).collect())
        .collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in &rows {
        for (cell, width) in row.iter().zip(&mut widths) {
            *width = cell.width().max(*width);
        }
    }
    rows.iter().map(|row| padded(row, &widths)).collect()
}

pub(super) fn stacks(rows: &[StackRow<'_>]) -> Vec<String> {
    table(&Vec::from_iter(rows.iter().map(StackRow::cells)))
}

/// One row as a line, with each cell padded to the width of its column.
fn padded(row: &[String], widths: &[usize]) -> String {
    let mut line = String::new();
    for (cell, &width) in row.iter().zip(widths) {
        if width > 0 {
            line += cell;
            line.extend(std::iter::repeat_n(' ', width + COLUMN_GAP - cell.width()));
        }
    }
    line.trim_end().to_owned()
}

/// A line for each lane (one timed row of the chart), with its duration, bar, label and note.
/// Background lanes, which only give context, are left out.
pub(super) fn chart(chart: &Chart) -> Vec<String> {
    let lanes = chart.lanes.iter().filter(|lane| !lane.is_background);
    let durations = lanes.clone().map(|lane| duration(lane.length).len());
    let width = durations.max().unwrap_or(0);
    let cells = |lane: &Lane| {
        vec![
            format!("{:>width$}", duration(lane.length)),
            bar(lane, chart.scale),
            lane.label.clone(),
            lane.note.clone(),
        ]
    };
    table(&lanes.map(cells).collect::<Vec<_>>())
}

/// `····████····`, on an axis that ends at the time `scale`. Even the shortest bar fills one
/// character.
fn bar(lane: &Lane, scale: Millis) -> String {
    // Adding `scale / 2` rounds to the nearest character.
    let position = |time: Millis| (time.clamp(0, scale) * AXIS_WIDTH + scale / 2) / scale.max(1);
    let start = position(lane.start).min(AXIS_WIDTH - 1);
    let filled = start..position(lane.start + lane.length).max(start + 1);
    (0..AXIS_WIDTH)
        .map(|at| if filled.contains(&at) { '█' } else { '·' })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_aligns_wide_characters_and_drops_an_empty_column() {
        let rows = [["日本", "", "a"], ["x", "", "b"]].map(|row| row.map(String::from).to_vec());
        assert_eq!(table(&rows), ["日本  a", "x     b"]);
    }
}
