//! Tracks the `run` blocks of `terraform test` and the steps of a provider's acceptance test.
//!
//! Both are called parts. Each becomes a `LoggedPart` with its lines, result and actions. Parts are
//! collected separately from the commands because one step can span several Terraform commands.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::UnpairedLog;
use crate::model::{Action, LineNumber};
use crate::parse::run::command_log::LoggedPart;
use crate::parse::terraform::{DiagnosticOrigin, Event, PartSign, PlanSource, Progress};

#[derive(Default)]
pub(super) struct PartTracker {
    /// The parts from earlier executions of the tests. A second result for one name means that the
    /// tests are being run again, and all of `current` is then moved here.
    earlier: Vec<(String, LoggedPart)>,
    current: IndexMap<String, LoggedPart>,
    /// The indexes in `current` of the parts that are running.
    running: BTreeSet<usize>,
    /// The last part whose result was printed. With `-verbose`, its plan follows that line.
    reported: Option<usize>,
}

impl PartTracker {
    pub(super) fn note(&mut self, line: LineNumber, event: &Event<'_>) {
        // A change can be attributed only while exactly one part is running, since the line does
        // not name its part.
        let only_running = if self.running.len() == 1 {
            self.running.first().copied()
        } else {
            None
        };
        match *event {
            Event::Part(name, sign) => self.update_part(line, name, sign),
            Event::Planned {
                vertex,
                action,
                source: PlanSource::Shown,
            } => self.add_action(only_running.or(self.reported), vertex, action),
            Event::Planned { vertex, action, .. }
            | Event::Vertex(vertex, Progress::Applying(Some(action))) => {
                self.add_action(only_running, vertex, action);
            }
            Event::Diagnostic(ref diagnostic)
                if !diagnostic.is_warning && diagnostic.origin == DiagnosticOrigin::Logged =>
            {
                // Unless exactly one part is running, the error goes to the newest part.
                let newest = self.current.len().checked_sub(1);
                if let Some(index) = only_running.or(newest)
                    && !self.current[index].is_over
                {
                    self.current[index].has_error = true;
                    // `lines` is the part's first and last line.
                    self.current[index].lines.1 = line;
                }
            }
            _ => {}
        }
    }

    fn update_part(&mut self, line: LineNumber, name: &str, sign: PartSign<'_>) {
        let has_result = self
            .current
            .get(name)
            .is_some_and(|part| part.result.is_some());
        // `Over` means that the part has ended, and holds its result if the line gives one.
        if has_result && matches!(sign, PartSign::Over(Some(_))) {
            self.earlier.extend(self.current.drain(..));
            self.running.clear();
            self.reported = None;
        }
        let entry = self.current.entry(name.to_owned());
        let index = entry.index();
        let part = entry.or_insert(LoggedPart {
            lines: (line, line),
            ..LoggedPart::default()
        });
        self.running.remove(&index);
        match sign {
            PartSign::Over(None) => part.is_over = true,
            PartSign::Over(Some(result)) => {
                part.is_over = true;
                part.result = Some(result.to_owned());
                part.lines.1 = line;
                self.reported = Some(index);
            }
            // Terraform logs a `run` block's name again as it cleans up, which does not reopen the
            // part.
            PartSign::AtWork | PartSign::Idle if part.is_over => {}
            PartSign::AtWork => {
                part.lines.1 = line;
                self.running.insert(index);
            }
            PartSign::Idle => part.lines.1 = line,
        }
    }

    /// Records a part's first change to the instance at the address `vertex`. A delete and a create
    /// of the same instance, in either order, become one replacement.
    fn add_action(&mut self, part: Option<usize>, vertex: &str, action: Action) {
        let Some(part) = part else {
            return;
        };
        if matches!(action, Action::Nothing | Action::Read) {
            return;
        }
        let known = self.current[part]
            .actions
            .entry(vertex.to_owned())
            .or_insert(action.plain());
        if matches!(
            (*known, action),
            (Action::Delete, Action::Create) | (Action::Create, Action::Delete)
        ) {
            *known = Action::Replace;
        }
    }

    /// Gives each part to the command in which it began, or to the first command if the part began
    /// before any.
    pub(super) fn hand_over(self, unpaired_logs: &mut [UnpairedLog]) {
        for (name, part) in self.earlier.into_iter().chain(self.current) {
            let first_later =
                unpaired_logs.partition_point(|unpaired| unpaired.log.first_line <= part.lines.0);
            if let Some(unpaired) = unpaired_logs.get_mut(first_later.saturating_sub(1)) {
                unpaired.log.parts.push((name, part));
            }
        }
    }
}
