//! Writes the timelines for `profile --trace` in the Chrome trace format, which Perfetto and
//! `chrome://tracing` open.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde_json::{Value, json};

use super::sentences::{self, time};
use crate::model::{Profile, Run, Span};

const PATH_ROW: usize = 0;
const PHASE_ROW: usize = 1;

/// Each command becomes a process in the trace. It has a row for its critical path, one for its
/// phases, and as many more as it had vertices running at once.
pub(crate) fn render(runs: &[(&Run, Vec<Profile>)]) -> String {
    let mut events = Vec::new();
    let profiles = runs
        .iter()
        .flat_map(|(run, profiles)| profiles.iter().map(move |profile| (run, profile)));
    for (process, (run, profile)) in (1..).zip(profiles) {
        let Some(command) = run.numbered(profile.command) else {
            continue;
        };
        let named = |what: &str, row: usize, name: String| json!({"ph": "M", "name": what, "pid": process, "tid": row, "args": {"name": name}});
        events.push(named(
            "process_name",
            0,
            format!(
                "{} @{} {}",
                run.name,
                command.number,
                sentences::title(command)
            ),
        ));
        events.extend(
            [(PATH_ROW, "critical path"), (PHASE_ROW, "phases")]
                .map(|(row, name)| named("thread_name", row, name.to_owned())),
        );
        events.extend(
            profile
                .path
                .iter()
                .map(|step| event(&step.span, process, PATH_ROW)),
        );
        events.extend(
            command
                .timeline
                .phases()
                .map(|phase| event(phase, process, PHASE_ROW)),
        );
        let mut turns: Vec<_> = command
            .timeline
            .turns()
            .iter()
            .filter(|turn| turn.length > 0)
            .collect();
        turns.sort_by_key(|turn| turn.start);
        // Slices in one row must not overlap. The heap holds each row's end time, so that a slice
        // reuses the row that was free first, or else opens a new one.
        let mut rows = BinaryHeap::new();
        for turn in turns {
            let is_free = rows
                .peek()
                .is_some_and(|Reverse((end, _))| *end <= turn.start);
            let row = is_free
                .then(|| rows.pop())
                .flatten()
                .map_or(PHASE_ROW + 1 + rows.len(), |Reverse((_, row))| row);
            rows.push(Reverse((turn.end(), row)));
            events.push(event(turn, process, row));
        }
        events.extend(
            (1..=rows.len())
                .map(|slot| named("thread_name", PHASE_ROW + slot, format!("slot {slot}"))),
        );
    }
    json!({"displayTimeUnit": "ms", "traceEvents": events}).to_string() + "\n"
}

fn event(span: &Span, process: usize, row: usize) -> Value {
    let spent = span
        .spent
        .iter()
        .map(|(cost, length)| (format!("{cost}_ms"), json!(length)));
    json!({
        "ph": "X", "name": time::activity(&span.activity, span.walk), "cat": span.walk, "pid": process, "tid": row,
        "ts": span.start * 1000, "dur": span.length * 1000,
        "args": spent.chain([("line".to_owned(), json!(span.line))]).collect::<serde_json::Map<_, _>>(),
    })
}
