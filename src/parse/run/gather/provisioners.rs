//! Gathers the facts about provisioners: the commands that they run, and their failures under
//! `on_failure = continue`.
//!
//! Both are read from a `SimpleFact`, a fact that a single line states. Its name is the
//! provisioner's type, such as `local-exec`.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::Gatherer;
use crate::model::redact::Safe;
use crate::model::{Action, Content, Fact, FactKind, LineNumber, Marker, Path, Subject, Value};
use crate::parse::mask::MaskLevel;
use crate::parse::run::command_log::{SimpleFact, Vertex, VertexId, Visit, VisitResult};
use crate::parse::run::provenance::Provenance;
use crate::parse::terraform::Printed;

impl Gatherer<'_> {
    /// Adds each instance's provisioner commands, numbered in order. A command that Terraform does
    /// not print becomes a sensitive value.
    pub(super) fn provisioners(&mut self) {
        let log = self.log;
        let mut by_vertex: IndexMap<VertexId, Vec<&SimpleFact>> = IndexMap::new();
        for simple_fact in log.simple_facts(FactKind::Provisioner) {
            let Some(id) = simple_fact.vertex else {
                continue;
            };
            let of_vertex = by_vertex.entry(id).or_default();
            // `Provisioning with 'local-exec'...` gives no command. If a line with the command
            // follows, it replaces that entry.
            if !simple_fact.value.is_empty() {
                of_vertex.pop_if(|last| last.value.is_empty() && last.name == simple_fact.name);
            }
            of_vertex.push(simple_fact);
        }
        for (id, simple_facts) in by_vertex {
            // `is_hidden` means that the provisioner's command may hold a generated value that the
            // log never shows. Such a command is not compared. But a generated key can still be
            // masked by its shape. So keep the flag only if the hidden value can look like any word
            // (`has_plain_hidden`).
            let provenance = self.provenances[log.block_of(id)];
            let provenance = Provenance {
                is_hidden: provenance.is_hidden && provenance.has_plain_hidden,
                ..provenance
            };
            // Printed and unprinted commands are numbered separately.
            let mut counts: HashMap<bool, usize> = HashMap::default();
            for simple_fact in simple_facts {
                let is_unprinted = simple_fact.value.is_empty();
                let (name, value) = if is_unprinted {
                    (
                        format!("{} (not printed)", simple_fact.name),
                        Value::Sensitive(None),
                    )
                } else {
                    let command = Printed::String(simple_fact.value.as_str().into());
                    (
                        simple_fact.name.clone(),
                        self.masked_by_provenance(&command, "", provenance),
                    )
                };
                let count = counts.entry(is_unprinted).or_default();
                let name = self.normalizer.quote(&format!("{name}[{count}]"));
                *count += 1;
                let fact = Fact::new(
                    Content::Value(value),
                    self.apply_walk(),
                    Some(simple_fact.line),
                );
                if runs_at_destroy_of_replaced(&log.vertices[id], simple_fact.line) {
                    let when = Content::Value(Value::String(Safe::fixed("destroy").into()));
                    let when = Fact::new(when, fact.walk, fact.line);
                    let path = Path::from_text(name.clone()).with_marker(Marker::When);
                    self.add(id, FactKind::Provisioner, Subject::Path(path), when);
                }
                self.add_named(Some(id), FactKind::Provisioner, name, fact);
            }
        }
    }

    /// Adds each failure of a provisioner that Terraform carried on from. The second at one
    /// instance is named `local-exec #2`.
    pub(super) fn ignored_failures(&mut self) {
        let log = self.log;
        // A failure from a log record has no value. One from a `-json` message has the message's
        // type, and only repeats the record, if the log has records.
        let failures = || log.simple_facts(FactKind::IgnoredFailure);
        let has_records = failures().any(|it| it.value.is_empty());
        let mut counts: HashMap<_, usize> = HashMap::default();
        for failure in failures().filter(|it| it.value.is_empty() == has_records) {
            // A message is also sent for a failure that stops the change.
            let visit = failure
                .vertex
                .and_then(|id| log.vertices[id].visit(failure.walk));
            if !has_records
                && visit.is_some_and(|it| it.is_busy || it.result == VisitResult::Failed)
            {
                continue;
            }
            let count = counts.entry((failure.vertex, &failure.name)).or_default();
            *count += 1;
            let name = match *count {
                1 => failure.name.clone(),
                number => format!("{} #{number}", failure.name),
            };
            let output = Content::Value(self.last_output(visit, failure.line));
            let fact = Fact::new(output, failure.walk, Some(failure.line));
            self.add_named(
                failure.vertex,
                FactKind::IgnoredFailure,
                self.normalizer.quote(&name),
                fact,
            );
        }
    }

    /// The last line that a provisioner printed before it failed at `line`, without the prefix of
    /// `a_b.c (local-exec): TEXT`.
    fn last_output(&self, visit: Option<&Visit>, line: LineNumber) -> Value {
        // `steps` are the instance's lines in that walk. Those with no log level are terminal
        // output.
        let mut printed = visit
            .into_iter()
            .flat_map(|visit| &visit.steps)
            .filter(|step| step.level.is_none() && step.line < line);
        let output = printed
            .next_back()
            .and_then(|step| self.log.text(step.text).split_once("): "));
        output.map_or(Value::Uncertain, |(_, output)| {
            Value::String(self.normalizer.normalize(output, MaskLevel::Line).into())
        })
    }
}

/// Whether the provisioner at `line` runs as a replacement destroys the old object. For any other
/// change, the action alone says whether a provisioner has `when = destroy`.
fn runs_at_destroy_of_replaced(vertex: &Vertex, line: LineNumber) -> bool {
    let current = vertex.applied.iter().rfind(|(_, start)| *start <= line);
    let is_creating = |(action, _): &(Option<Action>, _)| *action == Some(Action::Create);
    matches!(current, Some((Some(Action::Delete), _))) && vertex.applied.iter().any(is_creating)
}
