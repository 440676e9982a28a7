//! Reads the records that Terraform core logs, as opposed to those of its plugins.
//!
//! They show the graph and its walks, each vertex's progress, planned actions and errors. A record
//! that has no special meaning is kept as a step, so that it can still be compared.
//!
//! ```text
//! Starting graph walk: walkApply
//! vertex "a_b.c": starting visit
//! ```

use super::ui::{flat, test};
use super::{
    Diagnostic, DiagnosticOrigin, Event, Milestone, Out, Owner, PlanSource, Progress, ValueSource,
    WalkSign, addresses, command, errors, releases, sdk_warnings,
};
use crate::model::limits::RECORD_BYTES;
use crate::model::text::{begins, split_once};
use crate::model::{Action, FactKind, Level, LineNumber, Walk};
use crate::parse::record::Record;

/// A message stops growing at this many bytes, which is more than a report would quote.
const MAX_MESSAGE_LEN: usize = 64 << 10;

#[derive(Default)]
pub(super) struct CoreReader {
    open: OpenRecord,
    /// This release gives an error's text only in `dynamic subgraph encountered errors: ...`.
    has_subgraph_errors_only: bool,
    /// The instance whose provisioner failed. Up to 0.13, the error that follows does not name it.
    aborted: Option<String>,
}

/// The multi-line record that is being read, which lines with no header are added to.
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
        let is_whole = match text.strip_prefix("vertex ") {
            Some(rest) => self.read_vertex(rest, out),
            None => read_phase(text, out) || self.read_multi_line(record, out),
        };
        if is_whole || read_plugin_exit(record, out) || test::read_record(text, out) {
            return;
        }
        read_action(text, out);
        if record.level >= Some(Level::Warn) {
            if let Some(vertex) = provisioned(text).filter(|_| text.ends_with(", so aborting")) {
                self.aborted = Some(vertex.to_owned());
                out.emit(Event::Vertex(vertex, Progress::Failed));
            } else if let Some(vertex) = provisioned(text) {
                out.fact(
                    Some(vertex),
                    FactKind::IgnoredFailure,
                    text.rsplit('"').nth(1).unwrap_or(""),
                    "",
                );
            }
            if let Some(vertex) = sdk_warnings::finished(text) {
                out.emit(Event::Vertex(vertex, Progress::Done(None)));
            }
            self.open = OpenRecord::Warning {
                line: out.line,
                level: record.level,
                text: text.to_owned(),
            };
        } else {
            out.emit(Event::Step {
                owner: Owner::Named,
                level: record.level,
                text,
            });
        }
    }

    pub(super) fn is_graph_dump(&mut self, text: &str) -> bool {
        // Terminal output can follow a graph dump with no record between them, so check that the
        // line looks like part of the dump.
        let is_edge = || {
            text.starts_with(' ') && text.contains(" - ") && !text.trim_start().starts_with("- ")
        };
        let is_node = || is_edge() || text.ends_with("------");
        names_node_type(text)
            || matches!(self.open, OpenRecord::GraphDump) && is_node() && !text.contains(" = ")
    }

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

    /// Offers a line that no other reader recognised to the open record. Returns false if there is
    /// no open record.
    pub(super) fn text(&mut self, more: &str) -> bool {
        match &mut self.open {
            OpenRecord::Nothing => return false,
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
    /// Other records stay open: old releases can print such output in the middle of one.
    pub(super) fn yield_to_user(&mut self, out: &mut Out<'_>) {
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
                let (vertex, summary) = (
                    Some(vertex),
                    errors::without_count(summary.trim_end()).into(),
                );
                out.sink.event(
                    line,
                    Event::Diagnostic(Diagnostic {
                        origin: DiagnosticOrigin::Logged,
                        vertex,
                        summary,
                        ..Diagnostic::default()
                    }),
                );
            }
            OpenRecord::Error { line, vertex, text } => {
                for problem in errors::split_list(&text).into_iter().map(errors::named) {
                    let problem = Diagnostic {
                        origin: DiagnosticOrigin::Logged,
                        vertex: vertex.clone().or(problem.vertex),
                        ..problem
                    };
                    out.sink.event(line, Event::Diagnostic(problem));
                }
            }
            OpenRecord::Warning { line, level, text } => {
                // The problems listed under a legacy SDK warning come in map order, so sort them.
                let mut lines: Vec<_> = text
                    .lines()
                    .map(str::trim)
                    .filter(|line| !sdk_warnings::is_routine(line))
                    .collect();
                if let [_, problems @ ..] = lines.as_mut_slice() {
                    problems.sort_unstable();
                }
                let owner = sdk_warnings::finished(crate::model::text::first_line(&text))
                    .map_or(Owner::Named, Owner::Vertex);
                // If every listed problem was routine, only the heading is left. Drop it too.
                if lines.len() == 1 && text.contains('\n') {
                    return;
                }
                out.sink.event(
                    line,
                    Event::Step {
                        owner,
                        level,
                        text: &lines.join(" "),
                    },
                );
            }
        }
    }

    /// Reads the text after `vertex `. Returns whether the record needs no further reading.
    fn read_vertex(&mut self, text: &str, out: &mut Out<'_>) -> bool {
        let Some((name, rest)) = split_quoted(text) else {
            if let Some(name) = text.strip_suffix(": walking") {
                out.emit(Event::Vertex(name.trim_matches('\''), Progress::Mentioned));
            }
            return true;
        };
        let in_subgraph = rest
            .strip_prefix(": dynamic subgraph encountered errors: ")
            .filter(|_| self.has_subgraph_errors_only);
        if let Some(message) = rest.strip_prefix(" error: ").or(in_subgraph) {
            self.open = OpenRecord::VertexError {
                line: out.line,
                vertex: name.to_owned(),
                summary: message.to_owned(),
            };
        }
        let progress = match rest {
            _ if rest.starts_with(": starting visit") => Progress::Entered,
            _ if rest.starts_with(": visit complete") => Progress::Left,
            _ if rest.starts_with(": dynamic subgraph encountered errors") => Progress::Failed,
            " panicked" => Progress::Panicked,
            _ => return true,
        };
        out.emit(Event::Vertex(name, progress));
        if rest.ends_with(", with errors") {
            out.emit(Event::Vertex(name, Progress::Failed));
        }
        true
    }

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
            // Below ERROR level, `err:` is only an early exit. Old releases also log validation
            // warnings this way, with `Errors: []`.
            let error = split_once(step, ", err: ").filter(|_| record.level == Some(Level::Error));
            if let Some((_, error)) = error.filter(|(_, error)| !error.ends_with("Errors: []")) {
                let vertex = self.aborted.take_if(|_| step.contains("EvalApplyPost"));
                self.open = OpenRecord::Error {
                    line: out.line,
                    vertex,
                    text: error.to_owned(),
                };
            }
        } else if let Some((vertex, error)) =
            split_once(text, ": apply errored, but we're indicating that")
        {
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

/// Whether a line names a node with its Go type, as a graph dump does: `a_b.c - *terraform.Node`.
/// `a_b.c - *terraform.Node...`.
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
    let end = crate::model::text::closing_quote(inside)?;
    Some((&inside[..end], &inside[end + 1..]))
}

/// The instance in `Errors while provisioning ADDRESS with "local-exec", so aborting`.
fn provisioned(text: &str) -> Option<&str> {
    Some(
        text.strip_prefix("Errors while provisioning ")?
            .rsplit_once(" with \"")?
            .0,
    )
}

/// Reads a record about the graph's edges or the walk's order, and returns whether it was one.
///
/// ```text
/// ReferenceTransformer: "a_b.c" references: [var.x]
/// ```
pub(super) fn read_graph(text: &str, out: &mut Out<'_>) -> bool {
    if let Some(rest) = text.strip_prefix("ReferenceTransformer: ") {
        let references = split_quoted(rest)
            .and_then(|(name, rest)| Some((name, rest.strip_prefix(" references: [")?)));
        let triggered = references.filter(|(vertex, _)| {
            vertex.ends_with(')') && !vertex.ends_with("(expand)") && vertex.contains(" (apply - ")
        });
        if let Some(action) = triggered.and_then(|(vertex, _)| addresses::action_block(vertex)) {
            out.emit(Event::Planned {
                vertex: &action,
                action: Action::Invoke,
                source: PlanSource::Listed,
            });
        } else if let Some((vertex, list)) = references {
            out.emit(Event::References {
                vertex,
                list: list.strip_suffix(']').unwrap_or(list),
            });
        }
    } else if let Some(rest) = text.strip_prefix("dag/walk: vertex ") {
        let wait = split_quoted(rest)
            .and_then(|(waiter, rest)| Some((waiter, split_quoted(&rest[rest.find('"')?..])?.0)));
        if let Some((waiter, awaited)) = wait {
            out.emit(Event::Waiting { waiter, awaited });
        }
    } else if let Some(rest) = text.strip_prefix("dag/walk: upstream ") {
        if let Some((name, _)) = rest
            .find('"')
            .and_then(|quote| split_quoted(&rest[quote..]))
        {
            out.emit(Event::Vertex(name, Progress::Skipped));
        }
    } else if let Some((tag, rest)) = text
        .strip_prefix("[walk")
        .and_then(|rest| split_once(rest, "] "))
    {
        if let Some(walk) = walk_named(tag) {
            out.emit(Event::Walk(walk, WalkSign::Implied));
        }
        match split_once(rest, " eval tree: ") {
            Some(("Entering", name)) => out.emit(Event::Vertex(name, Progress::EvalEntered)),
            Some(("Exiting", name)) => out.emit(Event::Vertex(name, Progress::EvalLeft)),
            _ => {}
        }
    } else {
        return false;
    }
    true
}

const WALK_SIGNS: &[(&str, WalkSign)] = &[
    ("Starting graph walk: walk", WalkSign::Started),
    ("terraform: building graph: GraphType", WalkSign::Building),
    ("Building and walking ", WalkSign::Building),
    ("backend/local: apply calling ", WalkSign::Building),
    ("backend/local: plan calling ", WalkSign::Building),
    ("backend/local: refresh calling ", WalkSign::Building),
];

const MARKS: &[(&str, Milestone)] = &[
    ("Starting shadow graph walk", Milestone::ShadowBegan),
    ("Shadow graph ", Milestone::ShadowEnded),
    ("terraform: Stop called", Milestone::Interrupted),
    ("tofu: Stop called", Milestone::Interrupted),
    ("Stop called, initiating", Milestone::Interrupted),
    ("statemgr.Filesystem: unlocking", Milestone::ShutDown),
    (
        "backend/local: plan operation completed",
        Milestone::ShutDown,
    ),
    (
        "plugin: waiting for all plugin processes",
        Milestone::ShutDown,
    ),
    ("waiting for all plugin processes", Milestone::ShutDown),
    ("Planning encountered errors", Milestone::Failed),
    ("State storage ", Milestone::StateUpdated),
    (
        "statemgr.Filesystem: writing snapshot at errored.tfstate",
        Milestone::StateLost,
    ),
    // Used in place of `plugin started`, because this line is logged at INFO and that is not.
    ("provider: configuring client", Milestone::PluginStarted),
    ("plugin: configuring client", Milestone::PluginStarted),
    ("backend/remote: starting", Milestone::Remote),
    ("cloud: starting", Milestone::Remote),
];

fn read_phase(text: &str, out: &mut Out<'_>) -> bool {
    if let Some((name, sign)) = WALK_SIGNS
        .iter()
        .find(|(start, _)| begins(text, start))
        .map(|(start, sign)| (&text[start.len()..], *sign))
    {
        if let Some(walk) = walk_named(name.split(' ').next().unwrap_or(name)) {
            out.emit(Event::Walk(walk, sign));
        }
    } else if let Some((_, mark)) = MARKS.iter().find(|(start, _)| begins(text, start)) {
        out.emit(Event::Milestone(*mark));
    } else if text.starts_with("backend/local: Failed to request user input")
        && text.ends_with("interrupted")
    {
        out.emit(Event::Milestone(Milestone::Interrupted));
    } else if begins(text, "no planned changes, skipping")
        || begins(text, "building apply graph to check")
    {
        out.fact(
            None,
            FactKind::HasChanges,
            "",
            if text.starts_with("no") { "no" } else { "yes" },
        );
    } else if let Some(list) = text.strip_prefix("CLI args: ") {
        command::read_arguments(list, out);
    } else if let Some(binary) = text.strip_prefix("found provider \"") {
        let binary = binary.trim_end_matches('"');
        if let Some(version) = addresses::provider_version(binary) {
            out.emit(Event::Provider {
                name: addresses::provider_name(binary),
                version,
            });
        }
    } else {
        return command::header(text).is_some()
            || text.starts_with("backend/local: ")
            || text.starts_with("building ")
            || text.starts_with("statemgr.Filesystem: writing");
    }
    true
}

fn walk_named(name: &str) -> Option<Walk> {
    Some(match name {
        "Init" => Walk::Setup,
        "Input" => Walk::Input,
        "Validate" | "validate" => Walk::Validate,
        "Refresh" => Walk::Refresh,
        "Plan" | "PlanDestroy" | "plan" => Walk::Plan,
        "Apply" | "apply" => Walk::Apply,
        "Destroy" => Walk::Destroy,
        "Import" => Walk::Import,
        "Eval" | "'eval'" => Walk::Eval,
        _ => return None,
    })
}

fn read_plugin_exit(record: &Record<'_>, out: &mut Out<'_>) -> bool {
    if !record.text.starts_with('p') || !record.text.contains(": plugin process exited") {
        return false;
    }
    out.emit(Event::Milestone(Milestone::PluginExited));
    let fields = split_once(record.text, "process exited").map_or("", |(_, fields)| fields);
    let (_, fields) = Record {
        text: fields,
        ..record.clone()
    }
    .split();
    let binary = fields.first_of(&["plugin", "path"]).unwrap_or_default();
    let binary = binary.rsplit(['/', '\\']).next().unwrap_or("");
    let name = addresses::provider_name(binary);
    if let Some(version) = addresses::provider_version(binary) {
        out.emit(Event::Provider { name, version });
    }
    if let Some(error) = fields.get("error") {
        let (vertex, summary) = (Some(format!("provider.{name}")), error.into());
        out.emit(Event::Diagnostic(Diagnostic {
            origin: DiagnosticOrigin::PluginDeath,
            vertex,
            summary,
            ..Diagnostic::default()
        }));
    }
    true
}

fn read_action(text: &str, out: &mut Out<'_>) {
    let Some((subject, rest)) = split_once(text, ": ") else {
        if let Some(vertex) = text.strip_prefix("Starting apply for ") {
            out.emit(Event::Vertex(vertex, Progress::Applying(None)));
        }
        return;
    };
    if let Some((vertex, change)) = split_once(text, ": applying the planned ") {
        out.emit(Event::Vertex(
            vertex,
            Progress::Applying(change.split(' ').next().and_then(action_named)),
        ));
    } else if let Some((vertex, _)) = split_once(rest, " encountered an error during creation") {
        out.emit(Event::Vertex(vertex, Progress::Failed));
    } else if let Some(vertex) = rest
        .strip_suffix(": executing Apply")
        .filter(|_| subject == "apply")
    {
        out.emit(Event::Vertex(vertex, Progress::Applying(None)));
    } else if let Some((verb, vertex)) = split_once(rest, " change for ") {
        let source = match (subject, verb.split_once(' ')) {
            ("writeChange" | "EvalWriteDiff", Some(("recorded", action))) => {
                Some((PlanSource::Recorded, action))
            }
            ("DiffTransformer", Some(("found", action))) => Some((PlanSource::Listed, action)),
            _ => None,
        };
        if let Some((source, action)) =
            source.and_then(|(source, action)| Some((source, action_named(action)?)))
        {
            let deposed =
                addresses::split_deposed(vertex).or_else(|| addresses::split_bare_deposed(vertex));
            out.emit(match deposed {
                Some((vertex, key)) => Event::Deposed {
                    vertex,
                    key,
                    action,
                    source,
                },
                None => Event::Planned {
                    vertex,
                    action,
                    source,
                },
            });
        }
    }
}

fn action_named(name: &str) -> Option<Action> {
    Some(match name {
        "NoOp" => Action::Nothing,
        "Create" => Action::Create,
        "Read" => Action::Read,
        "Update" => Action::Update,
        "Delete" => Action::Delete,
        "DeleteThenCreate" => Action::Replace,
        "CreateThenDelete" => Action::ReplaceCreateFirst,
        "CreateThenForget" | "ForgetThenCreate" => Action::ReplaceKeepingOld,
        "Forget" => Action::Forget,
        _ => return None,
    })
}
