//! Gathers the facts about an output: its value in the plan, and its final value after the apply.
//!
//! A value that is an object gives one fact for each field. A final field is explained if it holds
//! a secret or a recognised generated value, such as a resource's id.

use std::ops::Range;

use foldhash::HashSet;

use super::{Gatherer, Provenance};
use crate::model::{Content, FactKind, FactRef, MaskReason, Path, Subject, Unmasked, Value, Walk};
use crate::parse::run::command_log::{Vertex, VertexId};
use crate::parse::terraform::ValueSource;

impl Gatherer<'_> {
    pub(super) fn output(&mut self, id: VertexId, vertex: &Vertex, provenance: Provenance) {
        let log = self.log;
        let first_planned = self.table.len();
        // Skip the planned outputs of a destroy. They only repeat the old values, and a destroy's
        // log does not show which of those were generated.
        if !self.is_destroy() {
            let planned = log.listed_by(vertex, ValueSource::Plan);
            let configured = Provenance::default();
            self.attributes(id, FactKind::PlannedOutput, planned, Walk::Plan, configured);
        }

        // If the log shows no references, assume that any output may be built from generated
        // values.
        let provenance = Provenance {
            is_derived: provenance.is_derived || !self.has_edges,
            is_assigned: provenance.is_assigned || !self.has_edges,
            is_hidden: provenance.is_hidden || provenance.was_hidden,
            ..provenance
        };
        let first_final = self.table.len();
        let finals = log.listed_by(vertex, ValueSource::FinalOutput);
        self.attributes(id, FactKind::Output, finals, self.apply_walk(), provenance);

        let finals = first_final..self.table.len();
        if !self.fields(finals.clone()).all(|(_, it)| is_explained(it)) {
            let unknown = self.unknown_parts(id, first_planned..first_final);
            self.mark_as_uncertain(finals, &unknown);
        }
    }

    /// The path and the fact at each of these positions in the table.
    fn fields(&self, positions: Range<usize>) -> impl Iterator<Item = (&Path, FactRef<'_>)> {
        positions.filter_map(|position| match self.table.added(position) {
            (Subject::Path(path), fact) => Some((path, fact)),
            _ => None,
        })
    }

    /// The paths that were `(known after apply)`, among the `planned` facts of this command or in
    /// the saved plan that it applies.
    fn unknown_parts(&self, id: VertexId, planned: Range<usize>) -> HashSet<Path> {
        let saved = self
            .plan
            .into_iter()
            .flat_map(|plan| plan.of(&self.addresses[id], FactKind::PlannedOutput))
            .filter_map(|(key, fact)| Some((key.path()?, fact)));
        self.fields(planned)
            .chain(saved)
            .filter(|(_, fact)| fact.value().is_some_and(Value::has_unknown))
            .map(|(path, _)| path.clone())
            .collect()
    }

    /// Marks as `Uncertain` each of the `finals` that is unexplained and lies in an `unknown` part,
    /// since it may differ in every run. If the part has no recognised generated value, its
    /// uncertain fields also take the part's path, so that they collapse into one fact.
    fn mark_as_uncertain(&mut self, finals: Range<usize>, unknown: &HashSet<Path>) {
        if unknown.is_empty() {
            return;
        }
        let unknown_part = |path: &Path| path.ancestors().find(|path| unknown.contains(path));
        let parts_with_generated: HashSet<_> = self
            .fields(finals.clone())
            .filter(|(_, fact)| fact.value().is_some_and(Value::is_generated))
            .filter_map(|(path, _)| unknown_part(path))
            .collect();
        for position in finals {
            if let (Subject::Path(path), fact) = self.table.added(position)
                && !is_explained(fact)
                && let Some(part) = unknown_part(path)
            {
                let new_path = if parts_with_generated.contains(&part) {
                    path.clone()
                } else {
                    part
                };
                // Keep the original in `unmasked`, so that a report can say that a difference was
                // ignored. That is not done for a list, or for a field that loses its own path.
                let original = fact
                    .value()
                    .filter(|value| *path == new_path && !matches!(value, Value::List(_)));
                let mut uncertain = fact.cloned();
                uncertain.content = Content::Value(Value::Uncertain);
                uncertain.details.get_or_insert_default().unmasked = original
                    .map(|value| Box::new(Unmasked::new(MaskReason::Generated, value.clone())));
                self.table
                    .revise(position, Subject::Path(new_path), uncertain);
            }
        }
    }
}

fn is_explained(fact: FactRef<'_>) -> bool {
    fact.value()
        .is_some_and(|value| value.is_generated() || value.is_sensitive())
}
