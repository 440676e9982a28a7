//! Assigns a provider's HTTP calls and log lines to resource instances, by which instances were
//! running when the call or line was logged.
//!
//! A group is the calls and lines of one RPC to a provider, and its owner is the instance that the
//! RPC was for. A visit is Terraform's handling of one instance in one walk (one pass over the
//! graph).
//!
//! Timing is the fallback for groups that no error message, id or value has tied to an instance.
//! One sweep over the starts and ends of visits keeps the sets of running instances. A single
//! candidate becomes the owner, and several are recorded as `candidates`.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::Groups;
use crate::model::{LineNumber, Walk};
use crate::parse::providers;
use crate::parse::run::command_log::{CommandLog, VertexId, VisitResult};

const MAX_CANDIDATES: usize = 12;

/// Identifies a set of instances: the walk, and a name that is a resource type, a provider or
/// [`ALL`].
type InstanceSet<'a> = (Walk, &'a str);

/// The name of the set that holds every instance.
const ALL: &str = "";

/// On the same line, a start sorts before an end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Edge {
    Start,
    End,
}

/// An instance starts or stops running.
struct TimelineEntry<'a> {
    line: LineNumber,
    edge: Edge,
    walk: Walk,
    set_name: &'a str,
    vertex: VertexId,
}

pub(super) fn attribute(log: &CommandLog, groups: &mut Groups<'_>) {
    let mut events = Vec::new();
    let mut instances_of_type: HashMap<InstanceSet<'_>, usize> = HashMap::default();
    // `leaves` yields every graph node except those that only group the instances of a `count` or
    // `for_each`. The `else` below skips nodes with no resource type, such as variables.
    for (id, _, vertex) in log.leaves() {
        let Some(resource_type) = log.resource_type(id) else {
            continue;
        };
        for visit in &vertex.visits {
            // An apply also visits instances for which it never begins any work.
            let is_idle = visit.walk.phase() == Walk::Apply && visit.busy_since.is_none();
            if is_idle || visit.result == VisitResult::Skipped {
                continue;
            }
            *instances_of_type
                .entry((visit.walk, resource_type))
                .or_default() += 1;
            let start = visit.busy_since.unwrap_or(visit.line);
            // A visit that never finished runs to the end of the log.
            let end = match visit.end_line {
                Some(line) if !visit.is_in_flight() => line,
                _ => LineNumber::MAX,
            };
            for set_name in [resource_type, providers::name_in_type(resource_type), ALL] {
                let event = |line, edge| TimelineEntry {
                    line,
                    edge,
                    walk: visit.walk,
                    set_name,
                    vertex: id,
                };
                events.extend([event(start, Edge::Start), event(end, Edge::End)]);
            }
        }
    }
    events.sort_unstable_by_key(|event| (event.line, event.edge));

    let mut events = events.into_iter().peekable();
    let mut running: HashMap<InstanceSet<'_>, BTreeSet<VertexId>> = HashMap::default();
    // The groups are sorted by line too, so for each group the sweep resumes where it stopped for
    // the previous group.
    for group in groups.values_mut().filter(|group| group.owner.is_none()) {
        while let Some(event) = events.next_if(|event| event.line <= group.line) {
            let set = running.entry((event.walk, event.set_name)).or_default();
            if event.edge == Edge::End {
                set.remove(&event.vertex);
            } else {
                set.insert(event.vertex);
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
        // Prefer the resource types that the call's URL suggests.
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
            // Timing can mislead, so the owner is certain only if the provider logged a resource
            // type, and the walk has no other instance of that type. If `set_name` is a provider or
            // `ALL`, it is not in `instances_of_type`, and the owner stays uncertain.
            group.is_certain = instances_of_type.get(&(group.walk, set_name)) == Some(&1);
        }
    }
}
