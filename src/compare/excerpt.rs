//! Diffs the steps of one vertex, to show the exact point at which the runs part.

use std::ops::Range;

use indexmap::IndexSet;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::model::{Level, LineNumber, Pair, Walk};
use crate::report::{Finding, Kind, Row};
use crate::run::{Command, Stories, StoryLine};
use crate::text::head;

const COMMON_ROWS: usize = 2;
const ROWS_PER_SIDE: usize = 4;
/// Distinct steps beyond this many are not diffed; the last ones are kept, where a failure is.
const MOST_STEPS: usize = 4000;
const LONGEST_HIGHLIGHTED: usize = 2000;

pub(super) fn attach(finding: &mut Finding, pair: Pair<&Command>) {
    let Some(vertex) = finding.vertex.as_deref().filter(|_| pair.both().iter().all(|command| command.lines.is_some()))
    else {
        return;
    };
    let stories = pair.map(|command| in_phase(command.evidence.stories(&|address| address == vertex), finding.walk));
    let rows = diff(pair, Pair { good: &stories.good, bad: &stories.bad });
    let differs = Row::differs;

    let position = if finding.is_failure() {
        // Runs can part and meet again, as around a cured retry. What matters is where they part for the last time.
        let (end, in_bad) = (finding.bad_line.or(finding.good_line).unwrap_or(0), !pair.bad.causes.is_empty());
        let end = if in_bad { end } else { finding.good_line.unwrap_or(end) };
        let is_common_before =
            |row: &Row| !differs(row) && (if in_bad { row.bad_line } else { row.good_line }) <= Some(end);
        Some(rows.iter().rposition(is_common_before).map_or(0, |last| last + 1))
    } else {
        let is_its_own = |row: &Row| {
            differs(row)
                && (row.good_line.is_some() && row.good_line == finding.good_line
                    || row.bad_line.is_some() && row.bad_line == finding.bad_line)
        };
        rows.iter().position(is_its_own).filter(|_| !matches!(finding.kind, Kind::Added | Kind::Removed))
    };
    let Some(position) = position else { return };
    let start = rows[..position].iter().rposition(|row| !differs(row)).map_or(0, |last| last + 1);
    let hunk = rows[start..].iter().take_while(|row| differs(row));
    let (good, bad) = (hunk.clone().filter(|row| row.good_line.is_some()), hunk.filter(|row| row.bad_line.is_some()));
    let common = rows[start.saturating_sub(COMMON_ROWS)..start].iter().filter(|row| !differs(row));
    finding.excerpt = common.chain(good.take(ROWS_PER_SIDE)).chain(bad.take(ROWS_PER_SIDE)).cloned().collect();
    if finding.kind == Kind::Crash {
        let (good_line, bad_line) =
            if pair.bad.causes.is_empty() { (finding.good_line, None) } else { (None, finding.bad_line) };
        // What follows a crash is only Terraform noticing it.
        finding.excerpt.retain(|row| {
            !differs(row)
                || row.good_line.is_some() != good_line.is_some()
                || row.good_line.max(row.bad_line) < good_line.max(bad_line) && !row.text.starts_with("error: ")
        });
        finding.excerpt.push(Row { good_line, bad_line, text: finding.summary.clone(), changed: Vec::new() });
    }
    if !finding.excerpt.iter().any(differs) {
        finding.excerpt.clear();
    }

    let first = |line: fn(&Row) -> Option<LineNumber>| {
        finding
            .excerpt
            .iter()
            .filter(|row| differs(row))
            .find_map(line)
            .or_else(|| finding.excerpt.iter().rev().find_map(line))
    };
    (finding.good_line, finding.bad_line) =
        (finding.good_line.or(first(|row| row.good_line)), finding.bad_line.or(first(|row| row.bad_line)));
}

fn in_phase(stories: Stories, walk: Walk) -> Vec<StoryLine> {
    stories.into_iter().filter(|((other, _), _)| other.phase() == walk.phase()).flat_map(|(_, story)| story).collect()
}

/// Whether both logs could hold a line of this kind.
pub(super) fn could_be_in_both(pair: Pair<&Command>, level: Option<Level>, is_from_provider: bool) -> bool {
    let is_same_release = (&pair.good.tool, &pair.good.version) == (&pair.bad.tool, &pair.bad.version);
    match level {
        None => pair.good.has_ui && pair.bad.has_ui,
        Some(_) if is_from_provider && pair.both().iter().all(|command| command.level.is_none()) => true,
        // Each release narrates its own work differently.
        Some(level) => {
            (is_same_release || is_from_provider || level == Level::Error)
                && pair.both().iter().all(|command| command.level.is_some_and(|own| own <= level))
        }
    }
}

/// The two stories as one list of rows, with repeats (polling, retries) told once.
pub(super) fn diff(pair: Pair<&Command>, stories: Pair<&[StoryLine]>) -> Vec<Row> {
    let mut texts = IndexSet::new();
    let mut steps = |command: &Command, story: &[StoryLine]| {
        let mut seen = foldhash::HashSet::default();
        let shared = story.iter().filter(|line| could_be_in_both(pair, line.level, line.is_from_provider));
        let shared: Vec<_> = shared.rev().take(MOST_STEPS * 8).collect();
        let interned =
            shared.into_iter().rev().map(|line| (texts.insert_full(command.evidence.essence(line)).0, line.line));
        let mut distinct: Vec<_> = interned.filter(|(text, _)| seen.insert(*text)).collect();
        distinct.drain(..distinct.len().saturating_sub(MOST_STEPS));
        distinct.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()
    };
    let ((good, good_lines), (bad, bad_lines)) = (steps(pair.good, stories.good), steps(pair.bad, stories.bad));

    let mut rows = Vec::new();
    let row =
        |good_line, bad_line, text: usize| Row { good_line, bad_line, text: texts[text].clone(), changed: Vec::new() };
    for operation in capture_diff_slices(Algorithm::Histogram, &good, &bad) {
        let (tag, in_good, in_bad) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            rows.extend(
                in_good
                    .zip(in_bad)
                    .map(|(left, right)| row(Some(good_lines[left]), Some(bad_lines[right]), good[left])),
            );
            continue;
        }
        let mut removed: Vec<_> = in_good.map(|at| row(Some(good_lines[at]), None, good[at])).collect();
        let mut added: Vec<_> = in_bad.map(|at| row(None, Some(bad_lines[at]), bad[at])).collect();
        removed.iter_mut().zip(&mut added).take(64).for_each(|(removed, added)| highlight(removed, added));
        rows.extend(removed.into_iter().chain(added));
    }
    rows
}

/// Marks the words that differ, if the two rows are versions of one step.
fn highlight(removed: &mut Row, added: &mut Row) {
    let spans = |text: &str| {
        crate::text::pattern!(r"[0-9A-Za-z_]+|(?s:.)")
            .find_iter(head(text, LONGEST_HIGHLIGHTED))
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
    for operation in operations.iter().filter(|operation| operation.tag() != DiffTag::Equal) {
        removed.changed.extend(bytes(&old, operation.old_range()));
        added.changed.extend(bytes(&new, operation.new_range()));
    }
}
