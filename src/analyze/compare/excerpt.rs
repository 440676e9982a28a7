//! Diffs the log lines of one vertex in two commands.
//!
//! `attach` adds a few rows of that diff to a finding, to show the point at which the runs diverge.
//! The HTML report uses `diff` to show a vertex's lines side by side.
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. A finding is one
//! difference in the report. A step is one log entry of a vertex. A row is one line of the diff: a
//! step that one run has, or both.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use itertools::Itertools;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use thin_vec::ThinVec;

use crate::model::redact::Safe;
use crate::model::text::{first_line, head, pattern};
use crate::model::{
    Change, Command, Extent, Failure, FailureKind, Finding, Level, LineNumber, Pair,
    ResponseStatus, Row, Side, Step, StepKind, Text,
};

/// An excerpt starts with this many rows that the runs share.
const COMMON_ROWS: usize = 2;
/// An excerpt then shows this many of each run's own rows.
const ROWS_PER_SIDE: usize = 4;

/// A call without an owner is looked for among at most this many of the other run's calls.
const MAX_SIMILAR_CALLS: usize = 100;

/// Changed words are marked in at most this many rows of a hunk (a stretch of differing rows).
const MAX_HIGHLIGHTED_ROWS: usize = 64;
/// Changed words are marked in at most this many bytes of a row.
const MAX_HIGHLIGHTED_LEN: usize = 2000;

/// Two rows are taken for versions of one line only if they share at least this fraction of their
/// words.
const MIN_SIMILARITY: f32 = 0.6;

/// Gives the finding its excerpt. If the finding has no line number for a run, the number is taken
/// from the excerpt.
pub(super) fn attach(finding: &mut Finding, pair: Pair<&Command>) {
    let Some(vertex) = finding.vertex() else {
        return;
    };
    // A snapshot (a run's saved facts) has no log lines.
    if pair.good.capture.lines.is_none() || pair.bad.capture.lines.is_none() {
        return;
    }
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
    // The side that failed. It is used only if the finding is a failure.
    let failed = if pair.bad.failures.is_empty() {
        Side::Good
    } else {
        Side::Bad
    };
    let Some(position) = divergence(finding, &rows, failed) else {
        return;
    };
    let mut excerpt = rows_around(&rows, position);
    if let Some(failure) = finding.change.failure()
        && failure.kind == FailureKind::Crash
    {
        end_with_crash(&mut excerpt, failure, failed, finding.lines.get(failed));
    }
    if !excerpt.iter().any(Row::differs) {
        return;
    }
    for side in Side::BOTH {
        let line = finding.lines.get_mut(side);
        *line = line.or(line_of_divergence(&excerpt, side));
    }
    finding.excerpt = excerpt;
}

/// The index of the row at which the runs diverge for this finding.
fn divergence(finding: &Finding, rows: &[Row], failed: Side) -> Option<usize> {
    match finding.change {
        // Runs can diverge and agree again, as around a successful retry. Take the last divergence
        // before the failure.
        Change::Failure(_) => {
            let lines = finding.lines;
            let failure_line = lines.get(failed).or(lines.get(failed.other())).unwrap_or(0);
            let last_common = rows
                .iter()
                .rposition(|row| !row.differs() && row.lines.get(failed) <= Some(failure_line));
            Some(last_common.map_or(0, |last| last + 1))
        }
        // Only one run has the vertex, so there is nothing to diff.
        Change::Presence { .. } => None,
        _ => {
            let is_at = |row: &Row, side| {
                row.lines.get(side).is_some() && row.lines.get(side) == finding.lines.get(side)
            };
            rows.iter()
                .position(|row| row.differs() && (is_at(row, Side::Good) || is_at(row, Side::Bad)))
        }
    }
}

/// The first rows of the hunk (the consecutive differing rows) that `position` is in, after the
/// common rows that lead up to it.
fn rows_around(rows: &[Row], position: usize) -> ThinVec<Row> {
    let start = rows[..position]
        .iter()
        .rposition(|row| !row.differs())
        .map_or(0, |last| last + 1);
    let before = &rows[start.saturating_sub(COMMON_ROWS)..start];
    let mut excerpt: ThinVec<_> = before
        .iter()
        .filter(|row| !row.differs())
        .cloned()
        .collect();
    for side in Side::BOTH {
        let differing = rows[start..].iter().take_while(|row| row.differs());
        let of_side = differing.filter(|row| row.lines.get(side).is_some());
        excerpt.extend(of_side.take(ROWS_PER_SIDE).cloned());
    }
    excerpt
}

/// Ends the excerpt with the first line of the panic. The failed run's own errors, and its rows
/// from the crash on, are dropped: they only show Terraform noticing the crash.
fn end_with_crash(
    excerpt: &mut ThinVec<Row>,
    crash: &Failure,
    failed: Side,
    crash_line: Option<LineNumber>,
) {
    excerpt.retain(|row| {
        let only_in_failed = row.differs() && row.lines.get(failed).is_some();
        let leads_up_to_crash = row.lines.get(failed) < crash_line && row.kind != StepKind::Error;
        !only_in_failed || leads_up_to_crash
    });
    // A crash that was only inferred has no panic to quote.
    if crash.inference.is_none() {
        excerpt.push(Row {
            lines: Pair::only(failed, crash_line),
            kind: StepKind::Crash,
            text: crash.summary.part(first_line),
            answer: None,
            changed: Vec::new(),
        });
    }
}

/// The first line that only `side` has, or else its last line.
fn line_of_divergence(excerpt: &[Row], side: Side) -> Option<LineNumber> {
    let differing = excerpt.iter().filter(|row| row.differs());
    differing
        .chain(excerpt.iter().rev())
        .find_map(|row| row.lines.get(side))
}

/// Whether both logs could hold a line of this level, so that it means something if one log lacks
/// the line. A `level` of `None` stands for terminal output.
pub(super) fn could_be_in_both(
    pair: Pair<&Command>,
    level: Option<Level>,
    is_from_provider: bool,
) -> bool {
    let captures = pair.map(|command| command.capture).both();
    let Some(level) = level else {
        return captures.iter().all(|capture| capture.has_ui);
    };
    // A log has no level if it has none of Terraform's own log entries. Both logs then hold only a
    // provider's lines, as with `TF_LOG_PROVIDER`.
    if is_from_provider && captures.iter().all(|capture| capture.level.is_none()) {
        return true;
    }
    // Each Terraform release phrases its own log lines differently. Across releases, compare only
    // errors and providers' lines.
    let has_same_wording = pair.good.versions.has_same_core(&pair.bad.versions)
        || is_from_provider
        || level == Level::Error;
    // Levels are ordered from the most detailed, so a log holds its own level and all above it.
    has_same_wording
        && captures
            .iter()
            .all(|capture| capture.level.is_some_and(|logged| logged <= level))
}

/// The row for one step of `command`, shown as `text`.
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

/// What a row says. Steps with equal content are the same step.
#[derive(Clone, PartialEq, Eq, Hash)]
struct RowContent {
    kind: StepKind,
    text: Safe,
    answer: Option<ResponseStatus>,
}

impl RowContent {
    /// Whether this is an element of a planned list, such as `files[] = a`, whose position matters.
    fn is_list_element(&self) -> bool {
        self.kind == StepKind::Planned && self.text.contains("[] = ")
    }
}

/// One run's log of a vertex, without repeats. Each distinct `RowContent` is replaced by an id.
struct InternedLog {
    /// The id of each step: an index into one table of `RowContent`, which serves both logs.
    ids: Vec<usize>,
    lines: Vec<LineNumber>,
    /// The line of each step whose position does not matter, by id.
    movable: HashMap<usize, LineNumber>,
}

impl InternedLog {
    fn new(
        pair: Pair<&Command>,
        command: &Command,
        steps: &[Step],
        contents: &mut IndexSet<RowContent>,
    ) -> Self {
        let mut seen = HashSet::default();
        let mut distinct = Vec::new();
        for step in steps {
            // A `Visited` step only says that Terraform came to the vertex.
            if step.kind == StepKind::Visited
                || !could_be_in_both(pair, step.level, step.is_from_provider)
            {
                continue;
            }
            // Replace noise, such as ids and times, so that equal steps get equal text.
            let masked = Text::anonymous(command.evidence.normalized(step));
            let Row {
                kind, text, answer, ..
            } = row(command, step, masked, Pair::default());
            let (id, _) = contents.insert_full(RowContent { kind, text, answer });
            if seen.insert(id) {
                distinct.push((id, step.line));
            }
        }
        // Keep only the last steps, where a failure would be.
        distinct.drain(..distinct.len().saturating_sub(Extent::EXCERPT.steps));
        let movable = distinct
            .iter()
            .filter(|(id, _)| !contents[*id].is_list_element());
        let movable = movable.copied().collect();
        let (ids, lines) = distinct.into_iter().unzip();
        InternedLog {
            ids,
            lines,
            movable,
        }
    }
}

/// Diffs two logs of a vertex into one list of rows. A repeated line (polling, retries) appears
/// once.
pub(crate) fn diff(pair: Pair<&Command>, steps: Pair<&[Step]>) -> Vec<Row> {
    let mut contents = IndexSet::new();
    let [good, bad] = Side::BOTH.map(|side| {
        let steps = with_equal_calls(pair, steps, side);
        InternedLog::new(pair, pair.get(side), &steps, &mut contents)
    });
    let row = |id: usize, good, bad| {
        let RowContent { kind, text, answer } = contents[id].clone();
        Row {
            lines: Pair { good, bad },
            kind,
            text,
            answer,
            changed: Vec::new(),
        }
    };
    let mut rows = Vec::new();
    for operation in capture_diff_slices(Algorithm::Histogram, &good.ids, &bad.ids) {
        let (tag, in_good, in_bad) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            for (left, right) in in_good.zip(in_bad) {
                rows.push(row(
                    good.ids[left],
                    Some(good.lines[left]),
                    Some(bad.lines[right]),
                ));
            }
            continue;
        }
        // Providers and provisioners work in parallel, so a step that only changed position counts
        // as present in both runs. It is shown where the bad run has it.
        let mut removed: Vec<_> = in_good
            .filter(|at| !bad.movable.contains_key(&good.ids[*at]))
            .map(|at| row(good.ids[at], Some(good.lines[at]), None))
            .collect();
        let mut added = Vec::new();
        for at in in_bad {
            let id = bad.ids[at];
            match good.movable.get(&id) {
                Some(&moved_from) => rows.push(row(id, Some(moved_from), Some(bad.lines[at]))),
                None => added.push(row(id, None, Some(bad.lines[at]))),
            }
        }
        for (removed, added) in removed
            .iter_mut()
            .zip(&mut added)
            .take(MAX_HIGHLIGHTED_ROWS)
        {
            highlight(removed, added);
        }
        rows.extend(removed.into_iter().chain(added));
    }
    rows
}

/// The steps of `side`, with its own copy of each call that the other run failed over.
///
/// A log may not say which instance made a call. The run that failed gives the call to the vertex
/// that failed, but the other run cannot, so the call would look like a new one.
fn with_equal_calls<'a>(
    pair: Pair<&Command>,
    steps: Pair<&'a [Step]>,
    side: Side,
) -> Cow<'a, [Step]> {
    let command = pair.get(side);
    let mut added = Vec::new();
    for step in steps.get(side.other()) {
        if let StepKind::Request(index) = step.kind
            && let Some(equal) = equal_unowned_call(pair.get(side.other()), index, command)
        {
            added.extend(command.evidence.exchange_steps(equal));
        }
    }
    if added.is_empty() {
        return Cow::Borrowed(steps.get(side));
    }
    let mut all = [steps.get(side), &added].concat();
    all.sort_by_key(|step| step.line);
    Cow::Owned(all)
}

/// If a call of `failed` has no owner, the index of one in `other` that has none either, and sends
/// the same request.
fn equal_unowned_call(failed: &Command, index: usize, other: &Command) -> Option<usize> {
    let call = failed
        .exchanges
        .get(index)
        .filter(|it| it.owner.is_none())?;
    let request = failed.evidence.whole_request(index)?;
    let mut similar = other
        .exchanges
        .iter()
        .positions(|it| {
            it.owner.is_none()
                && it.walk == call.walk
                && it.masked_operation == call.masked_operation
        })
        .take(MAX_SIMILAR_CALLS);
    similar.find(|index| other.evidence.whole_request(*index).as_ref() == Some(&request))
}

/// Marks the words that differ, if the two rows are similar enough to be versions of one line.
fn highlight(removed: &mut Row, added: &mut Row) {
    let spans = |text: &str| {
        pattern!(r"[0-9A-Za-z_]+|(?s:.)")
            .find_iter(head(text, MAX_HIGHLIGHTED_LEN))
            .map(|word| word.range())
            .collect::<Vec<_>>()
    };
    let old = spans(&removed.text);
    let new = spans(&added.text);
    let old_words: Vec<_> = old.iter().map(|span| &removed.text[span.clone()]).collect();
    let new_words: Vec<_> = new.iter().map(|span| &added.text[span.clone()]).collect();
    let operations = capture_diff_slices(Algorithm::Myers, &old_words, &new_words);
    if similar::diff_ratio(&operations, old.len(), new.len()) < MIN_SIMILARITY {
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
