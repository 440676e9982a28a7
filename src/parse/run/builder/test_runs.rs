//! Tracks the `run` blocks of `terraform test` and the steps of a provider's acceptance test.
//!
//! Each becomes a `LoggedPart` with its lines, result and actions. They are collected apart from the
//! traces because one step can span several commands.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::UnpairedLog;
use crate::model::{Action, LineNumber};
use crate::parse::run::command_log::LoggedPart;
use crate::parse::terraform::{DiagnosticOrigin, Event, PartSign, PlanSource, Progress};

#[derive(Default)]
pub(super) struct PartTracker {
    /// The parts of earlier commands. They are moved here when a name gets a second result.
    earlier: Vec<(String, LoggedPart)>,
    current: IndexMap<String, LoggedPart>,
    at_work: BTreeSet<usize>,
    /// The last part whose result was printed. With `-verbose`, its plan follows that line.
    reported: Option<usize>,
}

impl PartTracker {
    pub(super) fn note(&mut self, line: LineNumber, event: &Event<'_>) {
        // A change can be attributed only while exactly one run is active, since the line does not
        // name its run.
        let alone = self
            .at_work
            .first()
            .copied()
            .filter(|_| self.at_work.len() == 1);
        match *event {
            Event::Part(name, sign) => self.sign(line, name, sign),
            Event::Planned {
                vertex,
                action,
                source: PlanSource::Shown,
            } => self.act(alone.or(self.reported), vertex, action),
            Event::Planned { vertex, action, .. }
            | Event::Vertex(vertex, Progress::Applying(Some(action))) => {
                self.act(alone, vertex, action);
            }
            Event::Diagnostic(ref problem)
                if !problem.is_warning && problem.origin == DiagnosticOrigin::Logged =>
            {
                if let Some(index) = alone
                    .or(self.current.len().checked_sub(1))
                    .filter(|index| !self.current[*index].is_over)
                {
                    (self.current[index].has_error, self.current[index].lines.1) = (true, line);
                }
            }
            _ => {}
        }
    }

    fn sign(&mut self, line: LineNumber, name: &str, sign: PartSign<'_>) {
        let is_again = self
            .current
            .get(name)
            .is_some_and(|part| part.result.is_some());
        if is_again && matches!(sign, PartSign::Over(Some(_))) {
            self.earlier.extend(self.current.drain(..));
            (self.at_work, self.reported) = Default::default();
        }
        let entry = self.current.entry(name.to_owned());
        let (index, part) = (
            entry.index(),
            entry.or_insert(LoggedPart {
                lines: (line, line),
                ..LoggedPart::default()
            }),
        );
        self.at_work.remove(&index);
        match sign {
            PartSign::Over(None) => part.is_over = true,
            PartSign::Over(Some(result)) => {
                (part.is_over, part.result, part.lines.1) = (true, Some(result.to_owned()), line);
                self.reported = Some(index);
            }
            // Cleaning up logs the run's name again.
            _ if part.is_over => {}
            PartSign::AtWork | PartSign::Idle => {
                part.lines.1 = line;
                self.at_work
                    .extend((sign == PartSign::AtWork).then_some(index));
            }
        }
    }

    fn act(&mut self, part: Option<usize>, vertex: &str, action: Action) {
        let Some(part) = part.filter(|_| action != Action::Nothing && action != Action::Read)
        else {
            return;
        };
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

    /// Gives each part to the command in which it began.
    pub(super) fn hand_over(self, drafts: &mut [UnpairedLog]) {
        for (name, part) in self.earlier.into_iter().chain(self.current) {
            let later = drafts.partition_point(|draft| draft.trace.first_line <= part.lines.0);
            if let Some(draft) = drafts.get_mut(later.saturating_sub(1)) {
                draft.trace.parts.push((name, part));
            }
        }
    }
}
