//! Draws a finding's log excerpt in a terminal, as a diff of the good and the bad run's steps. The
//! two runs are shown side by side if the terminal is wide enough, and in one column otherwise.

use unicode_width::UnicodeWidthChar;

use super::style::{DIM, GREEN, RED, TextPage};
use crate::model::{LineNumber, Pair};
use crate::report::json::RowJson;

/// The narrowest terminal that gets two columns. Narrower columns would cut most steps.
const SIDE_BY_SIDE_FROM: usize = 160;
const CONTEXT_BEFORE_CHANGE: usize = 30;

pub(super) fn write(page: &mut TextPage, rows: &[RowJson], width: usize, is_pair: bool) {
    let digits = rows
        .iter()
        .flat_map(|row| row.good_line.max(row.bad_line))
        .max()
        .unwrap_or(0)
        .to_string()
        .len()
        .max(4);
    let number = |line: Option<LineNumber>| {
        format!(
            "{DIM}{:>digits$}{DIM:#}",
            line.map(|line| line.to_string()).unwrap_or_default()
        )
    };
    if !is_pair {
        let plain = |row: &RowJson| RowJson {
            good_line: row.bad_line,
            ..row.clone()
        };
        return rows.iter().for_each(|row| {
            page.line(format_args!(
                "  {} {}",
                number(row.bad_line),
                cell(&plain(row), width.saturating_sub(digits + 3))
            ))
        });
    }
    if width < SIDE_BY_SIDE_FROM {
        page.line(format_args!(
            "  {DIM}{:>digits$} {:>digits$}{DIM:#}",
            "good", "bad"
        ));
        let room = width.saturating_sub(2 * digits + 5);
        return rows.iter().for_each(|row| {
            page.line(format_args!(
                "  {} {}  {}",
                number(row.good_line),
                number(row.bad_line),
                cell(row, room)
            ))
        });
    }
    let room = (width - 2 * digits - 7) / 2;
    page.line(format_args!(
        "  {DIM}{:>digits$} {:room$} │ {:>digits$}{DIM:#}",
        "good", "", "bad"
    ));
    for sides in side_by_side(rows) {
        let [good, bad] = sides
            .map(|row| row.map_or_else(|| " ".repeat(room), |row| cell(row, room)))
            .both();
        let (good_line, bad_line) = (
            sides.good.and_then(|row| row.good_line),
            sides.bad.and_then(|row| row.bad_line),
        );
        page.line(format_args!(
            "  {} {good} {DIM}│{DIM:#} {} {bad}",
            number(good_line),
            number(bad_line)
        ));
    }
}

/// Puts each run of removed rows beside the added rows that follow it.
pub(super) fn side_by_side(rows: &[RowJson]) -> Vec<Pair<Option<&RowJson>>> {
    let mut paired = Vec::new();
    for run in rows.chunk_by(|left, right| left.differs() == right.differs()) {
        let (mut good, mut bad) = (
            run.iter().filter(|row| row.good_line.is_some()),
            run.iter().filter(|row| row.bad_line.is_some()),
        );
        paired.extend(
            std::iter::repeat_with(|| Pair {
                good: good.next(),
                bad: bad.next(),
            })
            .take_while(|sides| sides.good.or(sides.bad).is_some()),
        );
    }
    paired
}

/// A row's sign and text in exactly `room` columns, cut so that its first change stays in view.
fn cell(row: &RowJson, room: usize) -> String {
    let sign = row.sign();
    let style = match sign {
        '-' | '+' if row.is_failure => RED.bold(),
        '-' => RED,
        '+' => GREEN,
        _ => anstyle::Style::new(),
    };
    let room = room.max(24) - 2;
    let before_change = row
        .changed
        .first()
        .map_or(0, |change| row.text[..change.start].chars().count());
    let skipped = if before_change + 10 > room {
        before_change.saturating_sub(CONTEXT_BEFORE_CHANGE.min(room / 2))
    } else {
        0
    };

    let (mut cell, mut used, mut current) = (
        format!("{style}{sign} {}", if skipped > 0 { "…" } else { "" }),
        usize::from(skipped > 0),
        style,
    );
    for (at, c) in row.text.char_indices().skip(skipped) {
        let c = if c == '\t' { ' ' } else { c };
        let columns = c.width().unwrap_or(0);
        if used + columns >= room && at + c.len_utf8() < row.text.len() {
            cell.push('…');
            used += 1;
            break;
        }
        let wanted = if row.changed.iter().any(|change| change.contains(&at)) {
            style.invert()
        } else {
            style
        };
        if wanted != current {
            cell += &format!("{current:#}{wanted}");
            current = wanted;
        }
        cell.push(c);
        used += columns;
    }
    format!("{cell}{current:#}{}", " ".repeat(room.saturating_sub(used)))
}
