//! What `tflogdiff scrub` needs to know about a log: its secrets, the names that have to stay, and
//! a fingerprint of each command. `scrub` writes a copy of the log that is safe to share, and uses
//! the fingerprints to check that the copy still reads the same.

use std::collections::BTreeMap;

use super::command_log::CommandLog;
use super::sensitive::{self, Presumption};
use super::{ParsedLog, diagnostics, ending};
use crate::model::redact::{SCRUBBED, Secrets};
use crate::parse::providers;

/// What scrubbing must not change about a command: a list of properties, each with a label such as
/// `outcome` and a value.
#[derive(PartialEq, Eq)]
pub(crate) struct RunFingerprint(Vec<(&'static str, String)>);

impl RunFingerprint {
    fn of(log: &CommandLog) -> RunFingerprint {
        let errors = diagnostics::errors(log);
        let warnings = log.diagnostics.iter().filter(|it| it.diagnostic.is_warning);
        let vertices = || log.vertices.values();
        let planned = vertices().filter_map(|vertex| vertex.planned_action());
        let applied = vertices().flat_map(|vertex| &vertex.applied);
        let answered = log.calls.iter().filter(|call| call.status.is_some());
        let redacted_names = block_names(log).filter(|name| name.contains(SCRUBBED));
        let outcome = ending::ending(log, &errors).outcome();
        RunFingerprint(vec![
            ("name", log.name.clone()),
            ("outcome", outcome.to_string()),
            ("number of errors", errors.len().to_string()),
            ("number of warnings", warnings.count().to_string()),
            ("number of vertices", vertices().len().to_string()),
            (
                "number of redacted addresses",
                redacted_names.count().to_string(),
            ),
            ("planned actions", counted(planned)),
            (
                "applied actions",
                counted(applied.filter_map(|(action, _)| *action)),
            ),
            ("number of API calls", log.calls.len().to_string()),
            ("number of answered calls", answered.count().to_string()),
        ])
    }

    /// The label of the first property in which the two fingerprints differ.
    pub(crate) fn difference(&self, other: &RunFingerprint) -> Option<&'static str> {
        let mut pairs = self.0.iter().zip(&other.0);
        pairs
            .find(|(left, right)| left != right)
            .map(|((label, _), _)| *label)
    }
}

/// Lists how often each item occurs, as in `2 create, 1 update`.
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

/// The types and names that addresses are made of. An address with a quoted instance key is
/// skipped, so that no key is among them.
fn block_names(log: &CommandLog) -> impl Iterator<Item = &str> {
    log.blocks()
        .map(|id| log.address(id))
        .filter(|address| !address.contains('"'))
        .flat_map(|address| address.split('.'))
}

impl ParsedLog {
    /// The secrets that a report would redact, plus more values that are presumed secret. Only a
    /// plan shows which of a resource's values are sensitive. So if no plan prints all of a
    /// resource's attributes, any of its values may be secret.
    pub(crate) fn secrets_for_sharing(&self) -> Secrets {
        let mut secrets = self.secrets.clone();
        let presumption = Presumption::UnlessPlansShow;
        sensitive::presume(&self.logs, &self.sightings, presumption, &mut secrets);
        secrets
    }

    pub(crate) fn fingerprints(&self) -> Vec<RunFingerprint> {
        self.logs
            .iter()
            .map(|log| RunFingerprint::of(log))
            .collect()
    }

    pub(crate) fn names_in_addresses(&self) -> impl Iterator<Item = &str> {
        self.logs.iter().flat_map(|log| block_names(log))
    }

    /// The ids that resources such as `random_pet` made up.
    pub(crate) fn generated_ids(&self) -> impl Iterator<Item = &str> {
        self.logs.iter().flat_map(|log| {
            // `leaves` yields every vertex except the blocks that only group instances.
            let generators = log.leaves().filter(|(id, ..)| {
                log.resource_type(*id)
                    .and_then(providers::generates)
                    .is_some()
            });
            generators
                .flat_map(|(.., vertex)| log.ids(vertex))
                .map(|(id, _)| id)
        })
    }

    /// The messages and values that span several lines, without their line prefixes.
    pub(crate) fn long_messages(&self) -> impl Iterator<Item = &str> {
        let logged_messages = self
            .logs
            .iter()
            .flat_map(|log| &log.texts)
            .map(|(_, text)| text);
        let details = self
            .logs
            .iter()
            .flat_map(|log| &log.diagnostics)
            .map(|it| it.diagnostic.detail.as_str());
        // The attributes that the log lists for each vertex, with their old and new values.
        let listed = self
            .logs
            .iter()
            .flat_map(|log| log.vertices.values().flat_map(|it| log.listed(it)));
        let values = listed.flat_map(|it| it.texts());
        logged_messages
            .chain(details)
            .chain(values)
            .filter(|text| text.contains('\n'))
    }
}
