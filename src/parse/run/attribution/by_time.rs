//! Attributes calls and lines by which instances were running when they were logged.
//!
//! This is the last resort, for groups that hold no id or value of any instance. One sweep over the
//! starts and ends of visits keeps the sets of running instances. A single candidate becomes the
//! owner, and several are recorded as `candidates`.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::Groups;
use crate::model::{LineNumber, Walk};
use crate::parse::providers;
use crate::parse::run::command_log::{CommandLog, VertexId, VisitResult};

const MAX_CANDIDATES: usize = 12;

/// A set of instances in one walk, named by their resource type, their provider or [`ALL`].
type InstanceSet<'a> = (Walk, &'a str);

/// The name of the set that holds every instance.
const ALL: &str = "";

/// An instance starts or stops running.
struct Change<'a> {
    line: LineNumber,
    is_end: bool,
    walk: Walk,
    set_name: &'a str,
    vertex: VertexId,
}

pub(super) fn attribute(log: &CommandLog, groups: &mut Groups<'_>) {
    let mut changes = Vec::new();
    let mut instances_of_type: HashMap<InstanceSet<'_>, usize> = HashMap::default();
    for (id, _, vertex) in log.leaves() {
        let Some(resource_type) = log.resource_type(id) else {
            continue;
        };
        for visit in &vertex.visits {
            let is_idle = visit.walk.phase() == Walk::Apply && visit.busy_since.is_none();
            if is_idle || visit.result == VisitResult::Skipped {
                continue;
            }
            *instances_of_type
                .entry((visit.walk, resource_type))
                .or_default() += 1;
            let start = visit.busy_since.unwrap_or(visit.line);
            let end = match visit.end_line {
                Some(line) if !visit.is_in_flight() => line,
                _ => LineNumber::MAX,
            };
            for set_name in [resource_type, providers::name_in_type(resource_type), ALL] {
                let change = |line, is_end| Change {
                    line,
                    is_end,
                    walk: visit.walk,
                    set_name,
                    vertex: id,
                };
                changes.extend([change(start, false), change(end, true)]);
            }
        }
    }
    changes.sort_unstable_by_key(|change| (change.line, change.is_end));

    let mut changes = changes.into_iter().peekable();
    let mut running: HashMap<InstanceSet<'_>, BTreeSet<VertexId>> = HashMap::default();
    for group in groups.values_mut().filter(|group| group.owner.is_none()) {
        while let Some(change) = changes.next_if(|change| change.line <= group.line) {
            let set = running.entry((change.walk, change.set_name)).or_default();
            if change.is_end {
                set.remove(&change.vertex);
            } else {
                set.insert(change.vertex);
            }
        }
        let set_name = match group.resource_type {
            Some(resource_type) => resource_type,
            // A built-in plugin's lines carry only the name of Terraform's binary.
            None if group.provider.starts_with("terraform") => ALL,
            None => group.provider,
        };
        let running_in = |set_name| {
            let set = running.get(&(group.walk, set_name));
            set.into_iter().flatten().take(MAX_CANDIDATES).copied()
        };
        group.candidates = group
            .likely_types
            .iter()
            .copied()
            .flat_map(running_in)
            .collect();
        if group.candidates.is_empty() {
            group.candidates = running_in(set_name).collect();
        }
        if let [only] = group.candidates[..] {
            group.owner = Some(only);
            group.is_certain = instances_of_type.get(&(group.walk, set_name)) == Some(&1);
        }
    }
}
