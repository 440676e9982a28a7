//! Reads the records that Terraform core logs, as opposed to those of its plugins.
//!
//! This file follows each vertex's progress, and collects the errors and warnings that span several
//! lines. The files beside it read planned actions, graph edges, walks and plugin exits. A record
//! that has no special meaning is kept as a step: a plain message that can still be compared
//! between runs.
//!
//! ```text
//! vertex "a_b.c": starting visit
//! vertex "a_b.c" error: creating the bucket: access denied
//! ```

mod actions;
mod graph;
mod phases;
mod plugins;

use self::actions::read_action;
pub(super) use self::graph::read_graph;
use self::phases::read_phase;
pub(super) use self::plugins::read_binary;
use self::plugins::read_plugin_exit;
use super::ui::{flat, test};
use super::{
    Diagnostic, DiagnosticOrigin, Event, Milestone, Out, Owner, Progress, ValueSource, errors,
    releases, sdk_warnings,
};
use crate::model::limits::RECORD_BYTES;
use crate::model::text::{closing_quote, first_line, split_once};
use crate::model::{FactKind, Level, LineNumber};
use crate::parse::record::Record;

/// A message stops growing at this many bytes, which is more than a report would quote.
const MAX_MESSAGE_LEN: usize = 64 << 10;

#[derive(Default)]
pub(super) struct CoreReader {
    open: OpenRecord,
    /// Whether this release gives an error's text only in
    /// `dynamic subgraph encountered errors: ...`.
    has_subgraph_errors_only: bool,
    /// The instance whose provisioner failed. Up to 0.13, the error that follows does not name it.
    aborted_instance: Option<String>,
}

/// The multi-line record that is being read, if any. Any following lines that have no header
/// (timestamp and level) are added to the record.
#[derive(Default)]
enum OpenRecord {
    #[default]
    Nothing,
    GraphDump,
    /// The dump of a graph that holds a cycle.
    InvalidGraph {
        line: LineNumber,
        dump: String,
    },
    /// `vertex "a_b.c" error: ...`, whose summary can span several lines.
    VertexError {
        line: LineNumber,
        vertex: String,
        summary: String,
    },
    /// The diff that 0.11 and earlier dump to the log.
    DiffDump(flat::FlatBlock),
    Error {
        line: LineNumber,
        vertex: Option<String>,
        text: String,
    },
    Warning {
        line: LineNumber,
        level: Option<Level>,
        text: String,
    },
}

impl CoreReader {
    pub(super) fn of_release(version: &str) -> CoreReader {
        CoreReader {
            has_subgraph_errors_only: releases::logs_subgraph_errors_only(version),
            ..CoreReader::default()
        }
    }

    pub(super) fn record(&mut self, record: &Record<'_>, out: &mut Out<'_>) {
        let text = record.text;
        if let Some(rest) = text.strip_prefix("vertex ") {
            return self.read_vertex(rest, out);
        }
        let is_fully_read = read_phase(text, out)
            || self.read_multi_line(record, out)
            || read_plugin_exit(record, out)
            || test::read_record(text, out);
        if is_fully_read {
            return;
        }
        read_action(text, out);
        if record.level >= Some(Level::Warn) {
            self.open_warning(record, out);
        } else {
            out.emit(Event::Step {
                owner: Owner::Named,
                level: record.level,
                text,
            });
        }
    }

    fn open_warning(&mut self, record: &Record<'_>, out: &mut Out<'_>) {
        let text = record.text;
        if let Some(vertex) = with_failed_provisioner(text) {
            if text.ends_with(", so aborting") {
                self.aborted_instance = Some(vertex.to_owned());
                out.emit(Event::Vertex(vertex, Progress::Failed));
            } else {
                // The provisioner has `on_failure = continue`. Its type is the last quoted word.
                let provisioner = text.rsplit('"').nth(1).unwrap_or("");
                out.fact(Some(vertex), FactKind::IgnoredFailure, provisioner, "");
            }
        }
        // Terraform logs a legacy SDK warning after the provider has answered, so the instance is
        // done.
        if let Some(vertex) = sdk_warnings::finished(text) {
            out.emit(Event::Vertex(vertex, Progress::Done(None)));
        }
        self.open = OpenRecord::Warning {
            line: out.line,
            level: record.level,
            text: text.to_owned(),
        };
    }

    /// Whether a line with no header is part of a dump of the graph.
    pub(super) fn is_graph_dump(&mut self, text: &str) -> bool {
        // Terminal output can follow a graph dump with no record between them, so check that the
        // line looks like part of the dump. An edge is an indented `NAME - TYPE`, and not a plan's
        // `- name`.
        let is_edge = || {
            text.starts_with(' ') && text.contains(" - ") && !text.trim_start().starts_with("- ")
        };
        let is_closing_rule = || text.ends_with("------");
        let is_assignment = || text.contains(" = ");
        let is_in_dump = matches!(self.open, OpenRecord::GraphDump);
        names_node_type(text)
            || (is_in_dump && (is_edge() || is_closing_rule()) && !is_assignment())
    }

    /// Reads a line of the diff that 0.11 and earlier dump to the log. Returns whether it was one.
    pub(super) fn diff_dump_text(&mut self, text: &str, out: &mut Out<'_>) -> bool {
        let OpenRecord::DiffDump(block) = &mut self.open else {
            return false;
        };
        match split_once(text, ": ") {
            Some(("CREATE" | "UPDATE" | "DESTROY" | "DESTROY/CREATE", name)) => {
                block.open(name, ValueSource::DiffDump, out);
                true
            }
            _ => block.line(text, out),
        }
    }

    /// Passes a line to the open record, after no other reader has recognised that line. Returns
    /// false if there is no open record.
    pub(super) fn text(&mut self, more: &str) -> bool {
        match &mut self.open {
            OpenRecord::Nothing => return false,
            // Of a warning's later lines, only the listed problems are kept: `- .size: ...`.
            OpenRecord::Warning { .. } if !more.trim_start().starts_with("- .") => {}
            OpenRecord::InvalidGraph { dump, .. } if dump.len() < RECORD_BYTES => {
                dump.extend(["\n", more])
            }
            OpenRecord::Error { text, .. }
            | OpenRecord::Warning { text, .. }
            | OpenRecord::VertexError { summary: text, .. }
                if text.len() < MAX_MESSAGE_LEN =>
            {
                text.extend(["\n", more])
            }
            _ => {}
        }
        true
    }

    /// Ends an open vertex error or invalid-graph dump, because a line of terminal output has come.
    /// Other records stay open: old releases can print such output in the middle of a record.
    pub(super) fn end_record_at_output(&mut self, out: &mut Out<'_>) {
        if matches!(
            self.open,
            OpenRecord::VertexError { .. } | OpenRecord::InvalidGraph { .. }
        ) {
            self.end_record(out);
        }
    }

    pub(super) fn end_record(&mut self, out: &mut Out<'_>) {
        if matches!(self.open, OpenRecord::Nothing) {
            return;
        }
        match std::mem::take(&mut self.open) {
            OpenRecord::Nothing | OpenRecord::GraphDump => {}
            OpenRecord::DiffDump(mut block) => block.close(out),
            OpenRecord::InvalidGraph { line, dump } => out
                .sink
                .event(line, Event::Diagnostic(errors::of_invalid_graph(&dump))),
            OpenRecord::VertexError {
                line,
                vertex,
                summary,
            } => {
                let diagnostic = Diagnostic {
                    origin: DiagnosticOrigin::Logged,
                    vertex: Some(vertex),
                    summary: errors::without_count(summary.trim_end()).into(),
                    ..Diagnostic::default()
                };
                out.sink.event(line, Event::Diagnostic(diagnostic));
            }
            OpenRecord::Error { line, vertex, text } => {
                for diagnostic in errors::split_list(&text).into_iter().map(errors::named) {
                    let diagnostic = Diagnostic {
                        origin: DiagnosticOrigin::Logged,
                        vertex: vertex.clone().or(diagnostic.vertex),
                        ..diagnostic
                    };
                    out.sink.event(line, Event::Diagnostic(diagnostic));
                }
            }
            OpenRecord::Warning { line, level, text } => emit_warning(line, level, &text, out),
        }
    }

    /// Reads the text after `vertex `.
    fn read_vertex(&mut self, text: &str, out: &mut Out<'_>) {
        let Some((name, rest)) = split_quoted(text) else {
            // Old releases do not put the name in double quotes: `vertex 'a_b.c': walking`.
            if let Some(name) = text.strip_suffix(": walking") {
                out.emit(Event::Vertex(name.trim_matches('\''), Progress::Mentioned));
            }
            return;
        };
        let mut message = rest.strip_prefix(" error: ");
        if message.is_none() && self.has_subgraph_errors_only {
            message = rest.strip_prefix(": dynamic subgraph encountered errors: ");
        }
        if let Some(message) = message {
            self.open = OpenRecord::VertexError {
                line: out.line,
                vertex: name.to_owned(),
                summary: message.to_owned(),
            };
        }
        let progress = if rest.starts_with(": starting visit") {
            Progress::Entered
        } else if rest.starts_with(": visit complete") {
            Progress::Left
        } else if rest.starts_with(": dynamic subgraph encountered errors") {
            Progress::Failed
        } else if rest == " panicked" {
            Progress::Panicked
        } else {
            return;
        };
        out.emit(Event::Vertex(name, progress));
        if rest.ends_with(", with errors") {
            out.emit(Event::Vertex(name, Progress::Failed));
        }
    }

    /// Opens a record that may go on in the next lines. Also reads the one-line `DiffTransformer`
    /// and `eval:` records. Returns whether the record needs no further reading.
    fn read_multi_line(&mut self, record: &Record<'_>, out: &mut Out<'_>) -> bool {
        let text = record.text;
        if text.starts_with("Completed graph transform") || text.starts_with("Graph after step") {
            self.open = OpenRecord::GraphDump;
        } else if let Some(dump) = text.strip_prefix("DiffTransformer: Module: ") {
            self.open = OpenRecord::DiffDump(flat::FlatBlock::default());
            self.diff_dump_text(dump, out);
        } else if text.starts_with("DiffTransformer") {
            out.emit(Event::Milestone(Milestone::ChangesListed));
            read_action(text, out);
        } else if text.starts_with("Graph validation failed") {
            self.open = OpenRecord::InvalidGraph {
                line: out.line,
                dump: text.to_owned(),
            };
        } else if let Some(step) = eval_step(text) {
            // Below ERROR level, `err:` only means that the evaluation stopped early, and is no
            // failure. At ERROR level, old releases also log validation warnings, which end in
            // `Errors: []`.
            if record.level == Some(Level::Error)
                && let Some((_, error)) = split_once(step, ", err: ")
                && !error.ends_with("Errors: []")
            {
                // `EvalApplyPost` is the step that reports a provisioner's error.
                let vertex = self
                    .aborted_instance
                    .take_if(|_| step.contains("EvalApplyPost"));
                self.open = OpenRecord::Error {
                    line: out.line,
                    vertex,
                    text: error.to_owned(),
                };
            }
        } else if let Some((vertex, error)) =
            split_once(text, ": apply errored, but we're indicating that")
        {
            // The error itself comes after the rest of that sentence and a colon.
            let error = error.split_once(": ").map_or(error, |(_, error)| error);
            self.open = OpenRecord::Error {
                line: out.line,
                vertex: Some(vertex.to_owned()),
                text: error.to_owned(),
            };
        } else {
            return false;
        }
        true
    }
}

/// Emits a finished warning as one step.
fn emit_warning(line: LineNumber, level: Option<Level>, text: &str, out: &mut Out<'_>) {
    let mut lines: Vec<_> = text
        .lines()
        .map(str::trim)
        .filter(|line| !sdk_warnings::is_routine(line))
        .collect();
    // A routine problem is one that the legacy SDK causes for every resource. If the warning had
    // several lines and only its heading is left, all problems were routine, so drop the heading
    // too.
    if lines.len() == 1 && text.contains('\n') {
        return;
    }
    // The problems listed under a legacy SDK warning come in map order, so sort them.
    if let [_heading, problems @ ..] = lines.as_mut_slice() {
        problems.sort_unstable();
    }
    // A legacy SDK warning gives its instance. Any other belongs to whichever vertex its text
    // names.
    let owner = sdk_warnings::finished(first_line(text)).map_or(Owner::Named, Owner::Vertex);
    let text = &lines.join(" ");
    out.sink.event(line, Event::Step { owner, level, text });
}

/// Whether a line names a node with its Go type, as a graph dump does: `a_b.c - *terraform.Node`.
pub(super) fn names_node_type(text: &str) -> bool {
    memchr::memchr_iter(b'*', text.as_bytes()).any(|at| {
        text[..at].ends_with(" - ")
            && (text[at..].starts_with("*terraform.") || text[at..].starts_with("*tofu."))
    })
}

/// The text after `PATH: eval: `, with which 0.13 and earlier log each evaluation step.
fn eval_step(text: &str) -> Option<&str> {
    text.strip_prefix("eval: ")
        .or_else(|| split_once(text, ": ")?.1.strip_prefix("eval: "))
}

/// Splits `"NAME" rest`, leaving the name's escapes in place.
fn split_quoted(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('"')?;
    let end = closing_quote(inside)?;
    Some((&inside[..end], &inside[end + 1..]))
}

/// The instance in `Errors while provisioning ADDRESS with "local-exec", so aborting`.
fn with_failed_provisioner(text: &str) -> Option<&str> {
    Some(
        text.strip_prefix("Errors while provisioning ")?
            .rsplit_once(" with \"")?
            .0,
    )
}
