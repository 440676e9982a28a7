//! Diffs the log lines of one vertex in two commands.
//!
//! `attach` adds a few rows of that diff to a finding, to show the point at which the runs diverge.
//! The HTML report uses `diff` to show a vertex's lines side by side.

use std::ops::Range;

use indexmap::IndexSet;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::model::redact::Safe;
use crate::model::text::head;
use crate::model::{
    Change, Command, Extent, FailureKind, Finding, Level, LineNumber, Pair, Row, Side, Step,
    StepKind, Text,
};

const COMMON_ROWS: usize = 2;
const ROWS_PER_SIDE: usize = 4;
const MAX_HIGHLIGHTED_LEN: usize = 2000;

pub(super) fn attach(finding: &mut Finding, pair: Pair<&Command>) {
    let Some(vertex) = finding.vertex().filter(|_| {
        pair.both()
            .iter()
            .all(|command| command.capture.lines.is_some())
    }) else {
        return;
    };
    let steps = pair.map(|command| {
        let logs = command
            .evidence
            .vertex_logs(&|other| other == Some(vertex), Extent::EXCERPT)
            .into_iter();
        logs.filter(|((walk, _), _)| walk.phase() == finding.walk.phase())
            .flat_map(|(_, steps)| steps)
            .collect::<Vec<_>>()
    });
    let rows = diff(pair, steps.as_ref().map(Vec::as_slice));
    let failed = if pair.bad.failures.is_empty() {
        Side::Good
    } else {
        Side::Bad
    };
    let Some(position) = parting(finding, &rows, failed) else {
        return;
    };

    let start = rows[..position]
        .iter()
        .rposition(|row| !row.differs())
        .map_or(0, |last| last + 1);
    let hunk = |side| {
        rows[start..]
            .iter()
            .take_while(|row| row.differs())
            .filter(move |row| row.lines.get(side).is_some())
    };
    let common = rows[start.saturating_sub(COMMON_ROWS)..start]
        .iter()
        .filter(|row| !row.differs());
    let mut excerpt: thin_vec::ThinVec<_> = common
        .chain(
            Side::BOTH
                .into_iter()
                .flat_map(|side| hunk(side).take(ROWS_PER_SIDE)),
        )
        .cloned()
        .collect();
    if let Some(crash) = finding
        .change
        .failure()
        .filter(|failure| failure.kind == FailureKind::Crash)
    {
        // Drop what the failed run logs after a crash: that is only Terraform noticing it.
        let line = finding.lines.get(failed);
        excerpt.retain(|row| {
            !row.differs()
                || row
                    .lines
                    .get(failed)
                    .is_none_or(|own| Some(own) < line && row.kind != StepKind::Error)
        });
        let row = Row {
            lines: Pair::only(failed, line),
            kind: StepKind::Crash,
            text: crash.summary.part(crate::model::text::first_line),
            answer: None,
            changed: Vec::new(),
        };
        excerpt.extend(crash.inference.is_none().then_some(row));
    }
    if !excerpt.iter().any(Row::differs) {
        return;
    }
    let nearest = |side| {
        let line = |row: &Row| row.lines.get(side);
        excerpt
            .iter()
            .filter(|row| row.differs())
            .find_map(line)
            .or_else(|| excerpt.iter().rev().find_map(line))
    };
    finding.lines = Pair {
        good: finding.lines.good.or(nearest(Side::Good)),
        bad: finding.lines.bad.or(nearest(Side::Bad)),
    };
    finding.excerpt = excerpt;
}

/// The index of the row at which the runs diverge for this finding.
fn parting(finding: &Finding, rows: &[Row], failed: Side) -> Option<usize> {
    match finding.change {
        // Runs can diverge and agree again, as around a successful retry. Take the last divergence
        // before the failure.
        Change::Failure(_) => {
            let end = finding
                .lines
                .get(failed)
                .or(finding.lines.get(failed.other()))
                .unwrap_or(0);
            Some(
                rows.iter()
                    .rposition(|row| !row.differs() && row.lines.get(failed) <= Some(end))
                    .map_or(0, |last| last + 1),
            )
        }
        Change::Presence { .. } => None,
        _ => {
            let is_at = |row: &Row, side| {
                row.lines.get(side).is_some() && row.lines.get(side) == finding.lines.get(side)
            };
            rows.iter().position(|row| {
                row.differs() && Side::BOTH.into_iter().any(|side| is_at(row, side))
            })
        }
    }
}

/// Whether both logs could hold a line of this level, so that its absence from one means something.
/// A `level` of `None` stands for terminal output.
pub(super) fn could_be_in_both(
    pair: Pair<&Command>,
    level: Option<Level>,
    is_from_provider: bool,
) -> bool {
    let captures = pair.map(|command| command.capture).both();
    match level {
        None => captures.iter().all(|capture| capture.has_ui),
        Some(_) if is_from_provider && captures.iter().all(|capture| capture.level.is_none()) => {
            true
        }
        Some(level) => {
            // Each release words its own log lines differently. Across releases, compare only
            // errors and providers' lines.
            let is_worded_alike = pair.good.versions.has_same_core(&pair.bad.versions)
                || is_from_provider
                || level == Level::Error;
            is_worded_alike
                && captures
                    .iter()
                    .all(|capture| capture.level.is_some_and(|own| own <= level))
        }
    }
}

pub(super) fn row(
    command: &Command,
    step: &Step,
    text: Safe,
    lines: Pair<Option<LineNumber>>,
) -> Row {
    let answered = if let StepKind::Response(index) = step.kind {
        command.exchanges.get(index)
    } else {
        None
    };
    Row {
        lines,
        kind: step.kind.general(),
        text,
        answer: answered.map(|exchange| exchange.answer.clone()),
        changed: Vec::new(),
    }
}

/// Diffs two logs of a vertex into one list of rows. A repeated line (polling, retries) appears
/// once.
pub(crate) fn diff(pair: Pair<&Command>, steps: Pair<&[Step]>) -> Vec<Row> {
    let mut distinct = IndexSet::new();
    let interned = pair.zip(steps).map(|(command, steps)| {
        let mut seen = foldhash::HashSet::default();
        let shared = steps.iter().filter(|step| {
            step.kind != StepKind::Visited
                && could_be_in_both(pair, step.level, step.is_from_provider)
        });
        let interned = shared.map(|step| {
            let Row {
                kind, text, answer, ..
            } = row(
                command,
                step,
                Text::anonymous(command.evidence.normalized(step)),
                Pair::default(),
            );
            (distinct.insert_full((kind, text, answer)).0, step.line)
        });
        let mut interned: Vec<_> = interned.filter(|(id, _)| seen.insert(*id)).collect();
        interned.drain(..interned.len().saturating_sub(Extent::EXCERPT.steps));
        interned.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()
    });
    let Pair {
        good: (good, good_lines),
        bad: (bad, bad_lines),
    } = interned;

    let mut rows = Vec::new();
    let row = |good, bad, id: usize| {
        let (kind, text, answer) = distinct[id].clone();
        Row {
            lines: Pair { good, bad },
            kind,
            text,
            answer,
            changed: Vec::new(),
        }
    };
    // A provider makes calls in parallel, so a call that only changed position counts as present in
    // both runs.
    let lines_of_calls = |ids: &[usize], lines: &[LineNumber]| -> foldhash::HashMap<_, _> {
        ids.iter()
            .copied()
            .zip(lines.iter().copied())
            .filter(|(id, _)| distinct[*id].0.exchange().is_some())
            .collect()
    };
    let calls = Pair {
        good: lines_of_calls(&good, &good_lines),
        bad: lines_of_calls(&bad, &bad_lines),
    };
    for operation in capture_diff_slices(Algorithm::Histogram, &good, &bad) {
        let (tag, in_good, in_bad) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            rows.extend(in_good.zip(in_bad).map(|(left, right)| {
                row(Some(good_lines[left]), Some(bad_lines[right]), good[left])
            }));
            continue;
        }
        let mut removed: Vec<_> = in_good
            .filter(|at| !calls.bad.contains_key(&good[*at]))
            .map(|at| row(Some(good_lines[at]), None, good[at]))
            .collect();
        let later = in_bad.map(|at| {
            row(
                calls.good.get(&bad[at]).copied(),
                Some(bad_lines[at]),
                bad[at],
            )
        });
        let (mut added, moved): (Vec<_>, Vec<_>) = later.partition(Row::differs);
        removed
            .iter_mut()
            .zip(&mut added)
            .take(64)
            .for_each(|(removed, added)| highlight(removed, added));
        rows.extend(moved.into_iter().chain(removed).chain(added));
    }
    rows
}

/// Marks the words that differ, if the two rows are similar enough to be versions of one line.
fn highlight(removed: &mut Row, added: &mut Row) {
    let spans = |text: &str| {
        crate::model::text::pattern!(r"[0-9A-Za-z_]+|(?s:.)")
            .find_iter(head(text, MAX_HIGHLIGHTED_LEN))
            .map(|word| word.range())
            .collect::<Vec<_>>()
    };
    let (old, new) = (spans(&removed.text), spans(&added.text));
    let old_words: Vec<_> = old.iter().map(|span| &removed.text[span.clone()]).collect();
    let new_words: Vec<_> = new.iter().map(|span| &added.text[span.clone()]).collect();
    let operations = capture_diff_slices(Algorithm::Myers, &old_words, &new_words);
    if similar::diff_ratio(&operations, old.len(), new.len()) < 0.6 {
        return;
    }
    let bytes = |spans: &[Range<usize>], words: Range<usize>| {
        Some(spans[words.clone()].first()?.start..spans[words].last()?.end)
    };
    for operation in operations
        .iter()
        .filter(|operation| operation.tag() != DiffTag::Equal)
    {
        removed.changed.extend(bytes(&old, operation.old_range()));
        added.changed.extend(bytes(&new, operation.new_range()));
    }
}
