//! What `scrub` asks of a log that has been read: its secrets, the names that have to stay, and
//! a fingerprint by which to check that the copy still reads as the same run.

use std::collections::BTreeMap;

use super::command_log::CommandLog;
use super::sensitive::{self, Presumption};
use super::{ParsedLog, diagnostics, ending};
use crate::model::redact::{SCRUBBED, Secrets};
use crate::parse::providers;

/// What scrubbing must not change about a command: each subject, with its value.
#[derive(PartialEq, Eq)]
pub(crate) struct RunFingerprint(Vec<(&'static str, String)>);

impl RunFingerprint {
    fn of(trace: &CommandLog) -> RunFingerprint {
        let errors = diagnostics::errors(trace);
        let warnings = trace.problems.iter().filter(|it| it.problem.is_warning);
        let vertices = || trace.vertices.values();
        let planned = vertices().filter_map(|vertex| vertex.planned_action());
        let applied = vertices().flat_map(|vertex| &vertex.applied);
        let answered = trace.calls.iter().filter(|call| call.status.is_some());
        let tagged_names = block_names(trace).filter(|name| name.contains(SCRUBBED));
        let outcome = ending::ending(trace, &errors).outcome();
        RunFingerprint(vec![
            ("name", trace.name.clone()),
            ("outcome", outcome.to_string()),
            ("number of errors", errors.len().to_string()),
            ("number of warnings", warnings.count().to_string()),
            ("number of vertices", vertices().len().to_string()),
            (
                "number of redacted addresses",
                tagged_names.count().to_string(),
            ),
            ("planned actions", counted(planned)),
            (
                "applied actions",
                counted(applied.filter_map(|(action, _)| *action)),
            ),
            ("number of API calls", trace.calls.len().to_string()),
            ("number of answered calls", answered.count().to_string()),
        ])
    }

    /// The first subject on which the two differ.
    pub(crate) fn difference(&self, other: &RunFingerprint) -> Option<&'static str> {
        let mut pairs = self.0.iter().zip(&other.0);
        pairs
            .find(|(left, right)| left != right)
            .map(|((subject, _), _)| *subject)
    }
}

fn counted<T: Ord + std::fmt::Display>(items: impl Iterator<Item = T>) -> String {
    let mut counts = BTreeMap::<T, usize>::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
        .iter()
        .map(|(item, count)| format!("{count} {item}"))
        .collect::<Vec<_>>()
        .join(", ")
}

/// The types and names that addresses are made of. The keys of instances are not among them.
fn block_names(trace: &CommandLog) -> impl Iterator<Item = &str> {
    trace
        .blocks()
        .map(|id| trace.address(id))
        .filter(|address| !address.contains('"'))
        .flat_map(|address| address.split('.'))
}

impl ParsedLog {
    /// The secrets that a report would redact, plus the values of resources that no plan describes.
    pub(crate) fn secrets_for_sharing(&self) -> Secrets {
        let mut secrets = self.secrets.clone();
        let presumption = Presumption::UnlessPlansShow;
        sensitive::presume(&self.traces, &self.sightings, presumption, &mut secrets);
        secrets
    }

    pub(crate) fn fingerprints(&self) -> Vec<RunFingerprint> {
        self.traces
            .iter()
            .map(|trace| RunFingerprint::of(trace))
            .collect()
    }

    pub(crate) fn names_in_addresses(&self) -> impl Iterator<Item = &str> {
        self.traces.iter().flat_map(|trace| block_names(trace))
    }

    /// The ids that resources such as `random_pet` made up.
    pub(crate) fn generated_ids(&self) -> impl Iterator<Item = &str> {
        self.traces.iter().flat_map(|trace| {
            let generators = trace.leaves().filter(|(id, ..)| {
                trace
                    .resource_type(*id)
                    .and_then(providers::generates)
                    .is_some()
            });
            generators
                .flat_map(|(.., vertex)| trace.ids(vertex))
                .map(|(id, _)| id)
        })
    }

    /// The messages and values that span several lines, without their line prefixes.
    pub(crate) fn long_messages(&self) -> impl Iterator<Item = &str> {
        let steps = self
            .traces
            .iter()
            .flat_map(|trace| &trace.texts)
            .map(|(_, text)| text);
        let details = self
            .traces
            .iter()
            .flat_map(|trace| &trace.problems)
            .map(|it| it.problem.detail.as_str());
        let listed = self
            .traces
            .iter()
            .flat_map(|trace| trace.vertices.values().flat_map(|it| trace.listed(it)));
        let values = listed.flat_map(|it| it.old_text().into_iter().chain(it.new_text()));
        steps
            .chain(details)
            .chain(values)
            .filter(|text| text.contains('\n'))
    }
}
