//! Distinguishes a `name_prefix` suffix that is written in the configuration from a generated one.
//!
//! `snapshot_identifier = "db-20210304050607123400000001"` names one existing object, so its digits
//! must be compared. The same shape in the name of an object that this run or its state manages is
//! noise. This module gives the suffixes that masking has to leave alone.

use std::collections::BTreeSet;

use super::command_log::CommandLog;
use super::generated_values::starts_from_state;
use crate::model::{Millis, VertexKind};
use crate::parse::mask::name_suffixes;

const DAY: Millis = 24 * 60 * 60 * 1000;

pub(super) fn suffixes(log: &CommandLog) -> BTreeSet<String> {
    let mut pinned = BTreeSet::new();
    for text in log
        .attributes
        .iter()
        .filter_map(|attribute| attribute.after.text())
    {
        pinned.extend(name_suffixes(text).map(|found| found.as_str()));
    }
    // A suffix starts with the date, and a provider generates it just before the request. So an
    // older one in a request must come from the configuration.
    let day_before = log
        .times
        .and_then(|(start, _)| jiff::Timestamp::from_millisecond(start - DAY).ok());
    if let Some(day_before) = day_before.map(|time| time.strftime("%Y%m%d").to_string()) {
        let changes = log.calls.iter().filter(|call| !starts_from_state(call));
        for text in changes.flat_map(super::Call::request_values) {
            let found = name_suffixes(text).map(|found| found.as_str());
            pinned.extend(found.filter(|suffix| *suffix < day_before.as_str()));
        }
    }
    if pinned.is_empty() {
        return BTreeSet::new();
    }
    for text in texts_of_managed_objects(log) {
        for found in name_suffixes(text) {
            pinned.remove(found.as_str());
        }
    }
    pinned.into_iter().map(str::to_owned).collect()
}

/// The ids of the managed objects, and the values in requests that take their ids from the state.
fn texts_of_managed_objects(log: &CommandLog) -> impl Iterator<Item = &str> {
    let managed = log
        .vertices
        .values()
        .filter(|vertex| vertex.layout.kind == VertexKind::Resource);
    let ids = managed.flat_map(|vertex| log.ids(vertex));
    let reads = log.calls.iter().filter(|call| starts_from_state(call));
    ids.map(|(id, _)| id)
        .chain(reads.flat_map(super::Call::request_values))
}
