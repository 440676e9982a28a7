//! Draws a finding's log excerpt in a terminal, as a diff of the good and the bad run's steps. The
//! two runs are shown side by side if the terminal is wide enough, and in one column otherwise.
//!
//! A step is one line of a resource's own log, and a row is a step that one run (log file) or both
//! have. A row's changes are the parts of its text that differ from the other run's.

use anstyle::Style;
use unicode_width::UnicodeWidthChar;

use crate::model::{LineNumber, Side};
use crate::report::json::RowJson;
use crate::report::outline::side_by_side;
use crate::report::style::{DIM, GREEN, RED, TextPage};

/// The narrowest terminal that gets two columns. Narrower columns would cut most steps.
const MIN_SIDE_BY_SIDE_WIDTH: usize = 160;
const MIN_CELL_WIDTH: usize = 24;
/// The column of line numbers is at least as wide as its heading, `good`.
const MIN_DIGITS: usize = 4;
/// How many characters stay before a row's first change when the start of the row is left out.
const CONTEXT_BEFORE_CHANGE: usize = 30;
/// How many characters must be visible, counted from a row's first change. If the cell would end
/// sooner, the start of the row is left out to make room.
const MIN_VISIBLE_CHANGE: usize = 10;

/// `width` is the terminal's. `is_pair` says whether the rows come from two logs or from one.
pub(super) fn write(page: &mut TextPage, rows: &[RowJson], width: usize, is_pair: bool) {
    // `digits` is the width of a column of line numbers, which must fit the largest.
    let lines = rows.iter().flat_map(|row| row.good_line.max(row.bad_line));
    let digits = lines.max().unwrap_or(0).to_string().len().max(MIN_DIGITS);
    if !is_pair {
        write_one_log(page, rows, width, digits);
    } else if width < MIN_SIDE_BY_SIDE_WIDTH {
        write_unified(page, rows, width, digits);
    } else {
        write_side_by_side(page, rows, width, digits);
    }
}

fn write_one_log(page: &mut TextPage, rows: &[RowJson], width: usize, digits: usize) {
    // Besides the cell, a line holds one line number and 3 spaces.
    let cell_width = width.saturating_sub(digits + 3);
    for row in rows {
        let line = number(row.bad_line, digits);
        page.line(format_args!("  {line} {}", cell(row, None, cell_width)));
    }
}

fn write_unified(page: &mut TextPage, rows: &[RowJson], width: usize, digits: usize) {
    // Besides the cell, a line holds two line numbers and 5 spaces.
    let cell_width = width.saturating_sub(2 * digits + 5);
    page.line(format_args!(
        "  {DIM}{:>digits$} {:>digits$}{DIM:#}",
        "good", "bad"
    ));
    for row in rows {
        page.line(format_args!(
            "  {} {}  {}",
            number(row.good_line, digits),
            number(row.bad_line, digits),
            cell(row, row.only_in(), cell_width)
        ));
    }
}

fn write_side_by_side(page: &mut TextPage, rows: &[RowJson], width: usize, digits: usize) {
    // Two cells share what is left after two numbers and 7 columns for the spaces and the `│`.
    let cell_width = (width - 2 * digits - 7) / 2;
    page.line(format_args!(
        "  {DIM}{:>digits$} {:cell_width$} │ {:>digits$}{DIM:#}",
        "good", "", "bad"
    ));
    for sides in side_by_side(rows) {
        let cells = sides.map(|row| match row {
            Some(row) => cell(row, row.only_in(), cell_width),
            None => " ".repeat(cell_width),
        });
        page.line(format_args!(
            "  {} {} {DIM}│{DIM:#} {} {}",
            number(sides.good.and_then(|row| row.good_line), digits),
            cells.good,
            number(sides.bad.and_then(|row| row.bad_line), digits),
            cells.bad
        ));
    }
}

fn number(line: Option<LineNumber>, digits: usize) -> String {
    let line = line.map(|line| line.to_string()).unwrap_or_default();
    format!("{DIM}{line:>digits$}{DIM:#}")
}

/// A row's sign and text, cut or padded to `width` columns, or to `MIN_CELL_WIDTH` if that is more.
/// The text is cut so that its first change stays in view. `only_in` is the one run that has the
/// row, if the row is to be marked as a difference.
fn cell(row: &RowJson, only_in: Option<Side>, width: usize) -> String {
    let style = match only_in {
        None => Style::new(),
        Some(_) if row.is_failure => RED.bold(),
        Some(Side::Good) => RED,
        Some(Side::Bad) => GREEN,
    };
    let sign = if only_in.is_some() { row.sign() } else { ' ' };
    let text_width = width.max(MIN_CELL_WIDTH) - "+ ".len();
    let skipped = characters_to_skip(row, text_width);

    let mut cell = format!("{style}{sign} ");
    let mut used = 0;
    if skipped > 0 {
        cell.push('…');
        used += 1;
    }
    let mut current_style = style;
    for (at, c) in row.text.char_indices().skip(skipped) {
        let c = if c == '\t' { ' ' } else { c };
        let columns = c.width().unwrap_or(0);
        let is_last = at + c.len_utf8() == row.text.len();
        // The last column is kept for a `…`, unless the text ends there.
        if used + columns >= text_width && !is_last {
            cell.push('…');
            used += 1;
            break;
        }
        let is_changed = row.changed.iter().any(|change| change.contains(&at));
        let wanted_style = if is_changed { style.invert() } else { style };
        if wanted_style != current_style {
            cell += &format!("{current_style:#}{wanted_style}");
            current_style = wanted_style;
        }
        cell.push(c);
        used += columns;
    }
    let padding = " ".repeat(text_width.saturating_sub(used));
    format!("{cell}{current_style:#}{padding}")
}

/// How many characters of a row's start to leave out, so that its first change is in view.
fn characters_to_skip(row: &RowJson, width: usize) -> usize {
    let Some(change) = row.changed.first() else {
        return 0;
    };
    let before_change = row.text[..change.start].chars().count();
    if before_change + MIN_VISIBLE_CHANGE <= width {
        return 0;
    }
    before_change.saturating_sub(CONTEXT_BEFORE_CHANGE.min(width / 2))
}
