//! Implements `--dump`, which shows how each line of a log was understood. Lines are first
//! assembled into records, and records are then read as events. A dump lists the results of one
//! such stage.
//!
//! A `Dump` holds the log's raw text. [`Dump::redacted`] replaces the secrets as it formats the
//! lines.

use crate::model::redact::{Redactor, Safe};
use crate::model::{LineNumber, Text};
use crate::parse::record::Entry;
use crate::parse::terraform::{After, Attribute, Event, Milestone, Owner, Printed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum Stage {
    Records,
    Events,
    Facts,
}

#[derive(Clone)]
pub(crate) struct Dump {
    stage: Stage,
    lines: Vec<(LineNumber, String)>,
    /// Set when the plan does not mark its sensitive values, so that every value has to be
    /// redacted.
    redacts_all_values: bool,
}

impl Dump {
    pub(super) fn new(stage: Stage) -> Dump {
        Dump {
            stage,
            lines: Vec::new(),
            redacts_all_values: false,
        }
    }

    pub(super) fn entry(&mut self, line: LineNumber, entry: &Entry<'_>) {
        if self.stage != Stage::Records {
            return;
        }
        let text = match entry {
            Entry::Record(record) => {
                let level = record
                    .level
                    .map(|level| level.to_string())
                    .unwrap_or_default();
                format!(
                    "record {level} {}: {}",
                    record.plugin.unwrap_or("core"),
                    record.text
                )
            }
            Entry::Text(text) => format!("text {text}"),
            // Show only these two fields of a `-json` message. The others can hold the value of a
            // sensitive output.
            Entry::Machine(message) => {
                format!("message {}: {}", message["type"], message["@message"])
            }
        };
        self.lines.push((line, text));
    }

    pub(super) fn event(&mut self, line: LineNumber, event: &Event<'_>) {
        self.redacts_all_values |=
            matches!(event, Event::Milestone(Milestone::SensitivityUnmarked));
        if self.stage != Stage::Events {
            return;
        }
        if let Event::Attributes {
            vertex,
            attributes,
            source,
        } = event
        {
            for attribute in attributes {
                let text = format!(
                    "attribute {source:?} {vertex} {}",
                    self.describe_change(attribute)
                );
                self.lines.push((attribute.line, text));
            }
        } else if let Some(text) = described(event) {
            self.lines.push((line, text));
        }
    }

    /// An attribute's path with its new and old values.
    fn describe_change(&self, attribute: &Attribute) -> String {
        let shown = |value: &Printed| match value.text() {
            Some(_) if self.redacts_all_values => Safe::secret().to_string(),
            Some(text) => text.to_string(),
            // A value that is not a single text keeps its shape, with `…` for each text in it.
            None => value.map(&|_| Text::from(Safe::fixed("…"))).to_string(),
        };
        let path = attribute.path.as_str();
        let old = attribute.before.as_ref().map(shown);
        match (&attribute.after, old) {
            (After::Set(new), None) => format!("{path} = {}", shown(new)),
            (After::Set(new), Some(old)) => format!("{path} = {}, was {path} = {old}", shown(new)),
            (other, old) => format!("{other:?} {path} = {}", old.unwrap_or_default()),
        }
    }

    /// The lines of all `dumps` as one text, in the order of the log, with secrets redacted.
    pub(crate) fn redacted(dumps: Vec<Dump>, redactor: &Redactor) -> String {
        let mut lines: Vec<_> = dumps.into_iter().flat_map(|dump| dump.lines).collect();
        lines.sort_by_key(|(line, _)| *line);
        let shown = |(line, text): &(LineNumber, String)| {
            format!(
                "{line:>6}  {}\n",
                redactor.text(text).replace('\n', " ⏎ ").trim_end()
            )
        };
        lines.iter().map(shown).collect()
    }
}

/// One line that describes the event. `None` for the events that accompany every record, and for
/// attributes, which `Dump::event` lists itself.
fn described(event: &Event<'_>) -> Option<String> {
    Some(match event {
        Event::Timing(_) | Event::Attributes { .. } => return None,
        Event::Started { tool, version } | Event::Announced { tool, version } => {
            format!("started {tool} {version}")
        }
        Event::Invoked { name, .. } => format!("invoked {name}"),
        Event::WorkingDirectory(folder) | Event::LocalFolder(folder) => format!("folder {folder}"),
        Event::Provider { name, version } => format!("provider {name} {version}"),
        Event::Milestone(mark) => format!("mark {mark:?}"),
        Event::Walk(walk, sign) => format!("walk {walk} {sign:?}"),
        Event::Vertex(vertex, progress) => format!("vertex {vertex} {progress:?}"),
        Event::Id { vertex, id, .. } => format!("id {vertex} {id}"),
        Event::References { vertex, list } => format!("references {vertex} [{list}]"),
        Event::Planned {
            vertex,
            action,
            source,
        } => format!("planned {source:?} {vertex} {action}"),
        Event::Deposed {
            vertex,
            key,
            action,
            ..
        } => format!("deposed {vertex} {key} {action}"),
        // A fact's value is hidden if the fact is a command-line argument or has a name. An
        // argument's value may be a secret. So may the value of unrecognised JSON, and such JSON
        // gives a fact with a name.
        Event::SimpleFact {
            vertex,
            fact_kind,
            name,
            value,
        } => {
            let shows_value = name.is_empty() && *fact_kind != crate::model::FactKind::Argument;
            format!(
                "{fact_kind} {} {}",
                vertex.unwrap_or("-"),
                if shows_value { value } else { name }
            )
        }
        Event::Reason {
            vertex,
            kind,
            subject,
        } => format!("reason {} {kind} {subject}", vertex.unwrap_or("-")),
        Event::Secret(_) => "sensitive value".to_owned(),
        Event::Totals(phase, totals) => format!("totals {phase} {totals}"),
        Event::Part(name, sign) => format!("test {name} {sign:?}"),
        Event::TestRuns(count) => format!("test runs {count}"),
        Event::Waiting { waiter, awaited } => format!("waiting {waiter} for {awaited}"),
        Event::Clock(time) => format!("clock {time}"),
        Event::Prompted(question) => format!("prompt {question}"),
        Event::StepFailed(error) => format!("failed step {}", error.summary),
        Event::Elided => "gap".to_owned(),
        Event::Diagnostic(diagnostic) => {
            let kind = if diagnostic.is_warning {
                "warning"
            } else {
                "error"
            };
            format!("{kind} {:?} {}", diagnostic.origin, diagnostic.summary)
        }
        Event::Panic(panic) => format!("panic {}", panic.message),
        Event::Unwound { rpc } => format!("unwound {rpc}"),
        Event::Http(message) => format!(
            "http {:?} {} {}",
            message.part, message.method, message.operation
        ),
        Event::Step {
            owner: Owner::Vertex(vertex),
            text,
            ..
        } => format!("step {vertex} {text}"),
        Event::Step { text, .. } => format!("step - {text}"),
    })
}
