//! Writes the timelines for `profile --trace` in the Chrome trace format, which Perfetto and
//! `chrome://tracing` open.
//!
//! A command is one invocation of Terraform. A vertex is a node of Terraform's graph, and a walk is
//! one pass over that graph, such as plan or apply. A phase is a walk, or the building of its
//! graph. The critical path is the chain of work that decided how long the command took.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use serde_json::{Value, json};

use super::sentences::{self, time};
use crate::model::{Command, Millis, Profile, Run, Span};

/// The row of the critical path.
const PATH_ROW: usize = 0;
/// The row of the phases. The rows of the vertices follow it.
const PHASE_ROW: usize = 1;

/// Each command becomes a process in the trace. It has a row for its critical path, one for its
/// phases, and as many more as it had vertices running at once.
pub(crate) fn render(runs: &[(&Run, Vec<Profile>)]) -> String {
    let mut events = Vec::new();
    let mut process = 0;
    for (run, profiles) in runs {
        for profile in profiles {
            process += 1;
            let Some(command) = run.numbered(profile.command) else {
                continue;
            };
            let title = sentences::title(command);
            let name = format!("{} @{} {title}", run.name, command.number);
            // A process's name belongs to no row, so the row is given as 0.
            events.push(name_event("process_name", process, 0, &name));
            add_command(&mut events, process, command, profile);
        }
    }
    json!({"displayTimeUnit": "ms", "traceEvents": events}).to_string() + "\n"
}

fn add_command(events: &mut Vec<Value>, process: usize, command: &Command, profile: &Profile) {
    let name_row = |row, name: &str| name_event("thread_name", process, row, name);
    events.push(name_row(PATH_ROW, "critical path"));
    events.push(name_row(PHASE_ROW, "phases"));
    for step in &profile.path {
        events.push(span_event(&step.span, process, PATH_ROW));
    }
    for phase in command.timeline.phases() {
        events.push(span_event(phase, process, PHASE_ROW));
    }

    let mut spans: Vec<_> = command.timeline.intervals().iter().collect();
    spans.retain(|span| span.length > 0);
    spans.sort_by_key(|span| span.start);
    // Spans in one row must not overlap. The heap holds each row's end time and number, earliest
    // end first. A span reuses the row that ends first if that row is free when the span starts,
    // and otherwise opens a new one.
    let mut rows: BinaryHeap<Reverse<(Millis, usize)>> = BinaryHeap::new();
    for span in spans {
        let mut row = PHASE_ROW + 1 + rows.len();
        if let Some(&Reverse((end, free_row))) = rows.peek()
            && end <= span.start
        {
            rows.pop();
            row = free_row;
        }
        rows.push(Reverse((span.end(), row)));
        events.push(span_event(span, process, row));
    }
    for slot in 1..=rows.len() {
        events.push(name_row(PHASE_ROW + slot, &format!("slot {slot}")));
    }
}

/// A metadata event, which names a process or a row. The format calls a row a thread.
fn name_event(kind: &str, process: usize, row: usize, name: &str) -> Value {
    json!({"ph": "M", "name": kind, "pid": process, "tid": row, "args": {"name": name}})
}

/// An event with a start and a duration, both in microseconds.
fn span_event(span: &Span, process: usize, row: usize) -> Value {
    let mut args = serde_json::Map::new();
    for (cost, length) in &span.spent {
        args.insert(format!("{cost}_ms"), json!(length));
    }
    args.insert("line".to_owned(), json!(span.line));
    json!({
        "ph": "X",
        "name": time::activity(&span.activity, span.walk),
        "cat": span.walk,
        "pid": process,
        "tid": row,
        "ts": span.start * 1000,
        "dur": span.length * 1000,
        "args": args,
    })
}
