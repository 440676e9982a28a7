//! Works out which resource instance each API call and provider log line belongs to.
//!
//! Terraform never sends an address to a provider, so a provider's lines cannot name one. Calls and
//! lines are grouped by RPC. Each group is then matched to an instance by a shared error message,
//! by the ids and values in it, or by which instances were running at that line. The result is
//! written to the `owner` fields in the trace.

mod clues;
mod type_from_url;

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use self::clues::Clues;
use super::command_log::{CommandLog, VertexId};
use crate::model::text::token::{is_opaque, tokens};
use crate::model::text::{first_line, head};
use crate::model::{LineNumber, Walk};
use crate::parse::providers::{self, BACKEND};
use crate::parse::terraform::DiagnosticOrigin;

const MAX_CANDIDATES: usize = 12;

/// The HTTP calls and log lines of one RPC from Terraform to a provider. If the provider logs no
/// RPC id (`tf_req_id`), each call or line is a group of its own.
#[derive(Default)]
struct CallGroup<'a> {
    line: LineNumber,
    walk: Walk,
    provider: &'a str,
    resource_type: Option<&'a str>,
    /// The group has an RPC id.
    is_tagged: bool,
    /// The resource types that the URL path suggests. Only set if the provider logs no type.
    likely_types: Vec<&'a str>,
    calls: Vec<usize>,
    steps: Vec<usize>,
    owner: Option<VertexId>,
    is_certain: bool,
    candidates: Vec<VertexId>,
}

pub(super) fn attribute(trace: &mut CommandLog) {
    if trace.calls.is_empty() && trace.provider_steps.is_empty() {
        return;
    }
    let mut groups = groups(trace);
    let mut clues = Clues::new(trace);
    by_error(trace, &mut groups);
    by_content(trace, &clues, &mut groups);
    if groups.values().any(|group| group.owner.is_none()) {
        by_time(trace, &mut groups);
    }
    // Match by content again, with the ids found in the groups that have an owner. This reaches
    // groups that use an id before Terraform prints it.
    if clues.learn(trace, &groups) {
        by_content(trace, &clues, &mut groups);
    }

    let owners: Vec<_> = groups
        .into_values()
        .map(|group| {
            (
                group.calls,
                group.steps,
                group.owner,
                group.is_certain,
                group.candidates,
            )
        })
        .collect();
    for (calls, steps, owner, is_certain, candidates) in owners {
        for call in calls {
            let call = &mut trace.calls[call];
            (call.owner, call.is_owner_certain) = (owner, is_certain);
            call.candidates = if owner.is_some() {
                Vec::new()
            } else {
                candidates.clone()
            };
        }
        steps
            .into_iter()
            .for_each(|step| trace.provider_steps[step].owner = owner);
    }
}

#[derive(PartialEq, Eq, Hash)]
enum GroupKey<'a> {
    Rpc(&'a str),
    Call(usize),
    Step(usize),
}

type Groups<'a> = IndexMap<GroupKey<'a>, CallGroup<'a>, foldhash::fast::RandomState>;

fn groups(trace: &CommandLog) -> Groups<'_> {
    let mut groups = Groups::default();
    let types: BTreeSet<_> = trace.resource_types().collect();
    let types = Vec::from_iter(types);
    for (index, call) in trace
        .calls
        .iter()
        .enumerate()
        .filter(|(_, call)| call.source.provider != BACKEND)
    {
        let source = &call.source;
        let new = || CallGroup {
            line: call.line,
            walk: call.walk,
            provider: &source.provider,
            resource_type: source.resource_type.as_deref(),
            is_tagged: source.rpc.is_some(),
            likely_types: if source.resource_type.is_none() {
                type_from_url::likely_types(&call.operation, &types)
            } else {
                Vec::new()
            },
            ..CallGroup::default()
        };
        groups
            .entry(
                source
                    .rpc
                    .as_deref()
                    .map_or(GroupKey::Call(index), GroupKey::Rpc),
            )
            .or_insert_with(new)
            .calls
            .push(index);
    }
    for (index, step) in trace.provider_steps.iter().enumerate() {
        let (provider, resource_type) = (
            trace.text(step.provider),
            step.resource_type.map(|name| trace.text(name)),
        );
        let new = || CallGroup {
            line: step.step.line,
            walk: step.walk,
            provider,
            resource_type,
            is_tagged: step.rpc.is_some(),
            ..CallGroup::default()
        };
        groups
            .entry(
                step.rpc
                    .map_or(GroupKey::Step(index), |rpc| GroupKey::Rpc(trace.text(rpc))),
            )
            .or_insert_with(new)
            .steps
            .push(index);
    }
    // An RPC with no resource type is the provider's own work, such as checking its credentials,
    // and belongs to no instance.
    groups.retain(|_, group| group.resource_type.is_some() || !group.is_tagged);
    groups.sort_by_cached_key(|_, group| group.line);
    groups
}

/// Attributes groups by error message. The provider logs an error with its RPC id, and Terraform
/// logs the same summary with the instance's address. The summary must fit only one instance.
fn by_error<'a>(trace: &'a CommandLog, groups: &mut Groups<'a>) {
    let mut failed: HashMap<&str, BTreeSet<VertexId>> = HashMap::default();
    for reported in trace
        .problems
        .iter()
        .filter(|reported| reported.problem.origin != DiagnosticOrigin::Provider)
    {
        let vertex = reported
            .vertex
            .filter(|vertex| !trace.vertices[*vertex].is_parent);
        failed
            .entry(first_line(&reported.problem.summary))
            .or_default()
            .extend(vertex);
    }
    for problem in trace
        .problems
        .iter()
        .map(|reported| &reported.problem)
        .filter(|problem| !problem.is_warning)
    {
        let group = problem
            .rpc
            .as_deref()
            .and_then(|rpc| groups.get_mut(&GroupKey::Rpc(rpc)));
        if let (Some(group), Some(vertices)) = (
            group,
            failed
                .get(first_line(&problem.summary))
                .filter(|vertices| vertices.len() == 1),
        ) {
            (group.owner, group.is_certain) = (vertices.first().copied(), true);
        }
    }
}

/// The text of a group: the responses of the calls that pass `wanted`, then its log lines.
fn texts_of<'a>(
    trace: &'a CommandLog,
    group: &CallGroup<'_>,
    wanted: fn(&super::Call) -> bool,
) -> impl Iterator<Item = &'a str> {
    let responses = group
        .calls
        .iter()
        .map(|call| &trace.calls[*call])
        .filter(move |call| wanted(call))
        .flat_map(|call| [head(&call.response, 4 << 10), &call.returned_ids]);
    let texts: Vec<_> = responses
        .chain(
            group
                .steps
                .iter()
                .take(64)
                .map(|step| trace.text(trace.provider_steps[*step].step.text)),
        )
        .collect();
    texts.into_iter()
}

/// The object name in the provider's first log line of the group. If the group is only an HTTP
/// call, the next provider line in the log is used.
fn object_of<'a>(trace: &'a CommandLog, group: &CallGroup<'_>) -> Option<&'a str> {
    let next = || {
        trace
            .provider_steps
            .partition_point(|it| it.step.line < group.line)
    };
    let step = trace
        .provider_steps
        .get(group.steps.first().copied().unwrap_or_else(next))?;
    providers::named(group.provider)
        .find_map(|provider| (provider.object_in)(trace.text(step.step.text)))
}

/// Gives each group without an owner to the instance whose clues score highest. A tie leaves it
/// without an owner.
fn by_content(trace: &CommandLog, clues: &Clues<'_>, groups: &mut Groups<'_>) {
    for group in groups.values_mut().filter(|group| group.owner.is_none()) {
        let requested = group
            .calls
            .iter()
            .take(64)
            .flat_map(|call| trace.calls[*call].request_values());
        // Use only responses about the instance's own object: those of writes, and of reads by id.
        // A response that lists objects also holds the ids of other instances.
        let said = texts_of(trace, group, |call| {
            !call.is_read() || call.operation.rsplit('/').next().is_some_and(is_opaque)
        });
        let said = said.flat_map(|text| {
            tokens(text)
                .filter(|token| is_opaque(token))
                .chain(text.split('"').skip(1).step_by(2).take(32))
        });
        let values: HashSet<&str> = requested
            .chain(said)
            .chain(object_of(trace, group))
            .collect();

        let mut scores: HashMap<VertexId, usize> = HashMap::default();
        let mut fitting = Vec::new();
        for value in values {
            clues.look_up(value, &mut |owners| {
                fitting.clear();
                fitting.extend(owners.filter_map(|(owner, weight)| {
                    Some((owner, weight * fit(trace, group, owner)?))
                }));
                fitting.iter().for_each(|(owner, weight)| {
                    *scores.entry(*owner).or_default() += weight / fitting.len()
                });
            });
        }
        let best = scores.values().copied().max().unwrap_or(0);
        let mut winners = scores.into_iter().filter(|(_, score)| *score == best);
        if let (Some((owner, _)), None) = (winners.next(), winners.next()) {
            (group.owner, group.is_certain) = (Some(owner), group.is_tagged);
        }
    }
}

/// The factor by which an instance's score for a group is multiplied, or `None` if the instance
/// cannot be the owner.
fn fit(trace: &CommandLog, group: &CallGroup<'_>, vertex: VertexId) -> Option<usize> {
    let resource_type = trace.resource_type(vertex)?;
    let is_running = trace.vertices[vertex]
        .visit(group.walk)
        .is_some_and(|visit| visit.covers(group.line));
    match group.resource_type {
        // A provider's records arrive late through a pipe, so an instance that seems to have
        // finished can still be the owner. It is only less likely.
        Some(wanted) => (wanted == resource_type).then_some(if is_running { 20 } else { 1 }),
        None if group.likely_types.contains(&resource_type) => is_running.then_some(20),
        // The URL does not suggest this type. A resource often reads objects of other types but
        // seldom writes them, so it fits only if all calls are reads or no type is suggested.
        None => (is_running
            && (group.likely_types.is_empty()
                || group.calls.iter().all(|call| trace.calls[*call].is_read())))
        .then_some(1),
    }
}

/// Attributes the remaining groups by which instances were running at their line.
///
/// One sweep over the starts and ends of visits keeps the running instances by resource type and by
/// provider. A single candidate becomes the owner. Several are recorded as `candidates`.
fn by_time(trace: &CommandLog, groups: &mut Groups<'_>) {
    let mut changes = Vec::new();
    let mut totals: HashMap<(Walk, &str), usize> = HashMap::default();
    for (id, _, vertex) in trace.leaves() {
        let Some(resource_type) = trace.resource_type(id) else {
            continue;
        };
        for visit in vertex
            .visits
            .iter()
            .filter(|visit| visit.result != super::command_log::VisitResult::Skipped)
        {
            if visit.walk.phase() == Walk::Apply && visit.busy_since.is_none() {
                continue;
            }
            *totals.entry((visit.walk, resource_type)).or_default() += 1;
            let end = visit
                .end_line
                .filter(|_| !visit.is_in_flight())
                .unwrap_or(LineNumber::MAX);
            for pool in [resource_type, providers::name_in_type(resource_type), ""] {
                changes.extend([
                    (
                        visit.busy_since.unwrap_or(visit.line),
                        false,
                        visit.walk,
                        pool,
                        id,
                    ),
                    (end, true, visit.walk, pool, id),
                ]);
            }
        }
    }
    changes.sort_unstable_by_key(|&(line, is_end, ..)| (line, is_end));

    let mut changes = changes.into_iter().peekable();
    let mut running: HashMap<(Walk, &str), BTreeSet<VertexId>> = HashMap::default();
    for group in groups.values_mut().filter(|group| group.owner.is_none()) {
        while let Some((_, is_end, walk, pool, id)) =
            changes.next_if(|(line, ..)| *line <= group.line)
        {
            let pool = running.entry((walk, pool)).or_default();
            if is_end {
                pool.remove(&id)
            } else {
                pool.insert(id)
            };
        }
        // A built-in plugin's lines carry only the name of Terraform's binary.
        let provider = if group.provider.starts_with("terraform") {
            ""
        } else {
            group.provider
        };
        let pool = (group.walk, group.resource_type.unwrap_or(provider));
        let at_work = |pool: &str| {
            running
                .get(&(group.walk, pool))
                .into_iter()
                .flatten()
                .take(MAX_CANDIDATES)
                .copied()
                .collect::<Vec<_>>()
        };
        let likely: Vec<_> = group
            .likely_types
            .iter()
            .flat_map(|name| at_work(name))
            .collect();
        group.candidates = if likely.is_empty() {
            at_work(pool.1)
        } else {
            likely
        };
        if let [only] = group.candidates[..] {
            (group.owner, group.is_certain) = (Some(only), totals.get(&pool) == Some(&1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Layout;
    use crate::parse::providers::http::{CallSource, Message};
    use crate::parse::run::command_log::{Vertex, Visit};

    /// A trace of an apply in which each instance runs from its first line number to its second.
    fn applying(instances: &[(&str, LineNumber, LineNumber)]) -> CommandLog {
        let mut trace = CommandLog::default();
        trace.walks.push(crate::parse::run::command_log::WalkSpan {
            walk: Walk::Apply,
            ..Default::default()
        });
        for (block, (address, start, end)) in instances.iter().enumerate() {
            let visit = Visit {
                walk: Walk::Apply,
                line: *start,
                busy_since: Some(*start),
                end_line: Some(*end),
                ..Visit::default()
            };
            trace.vertices.insert(
                (*address).into(),
                Vertex {
                    layout: Layout::of(address),
                    block,
                    visits: thin_vec::thin_vec![visit],
                    ..Vertex::default()
                },
            );
        }
        trace
    }

    /// The owner of one request, whether that is certain, and how many candidates there are.
    fn owner(
        mut trace: CommandLog,
        line: LineNumber,
        resource_type: Option<&str>,
        url: &str,
    ) -> (Option<VertexId>, bool, usize) {
        let (rpc, resource_type) = (
            resource_type.map(|_| "1".into()),
            resource_type.map(Into::into),
        );
        let source = CallSource {
            provider: "demo".into(),
            rpc,
            resource_type,
        };
        let request = Message {
            source,
            method: "PUT".to_owned(),
            url: url.to_owned(),
            ..Message::default()
        };
        trace.calls = crate::parse::run::calls::pair(vec![(line, request)], &mut trace).unwrap();
        attribute(&mut trace);
        (
            trace.calls[0].owner,
            trace.calls[0].is_owner_certain,
            trace.calls[0].candidates.len(),
        )
    }

    #[test]
    fn the_only_instance_of_a_type_owns_its_calls() {
        assert_eq!(
            owner(
                applying(&[("demo_a.x", 1, 9), ("demo_b.x", 1, 9)]),
                5,
                Some("demo_b"),
                "/x"
            ),
            (Some(1), true, 0)
        );
    }

    #[test]
    fn timing_gives_an_owner_but_no_certainty() {
        let siblings = || applying(&[("demo_a.x", 1, 5), ("demo_a.y", 3, 9)]);
        assert_eq!(
            owner(siblings(), 7, Some("demo_a"), "/z"),
            (Some(1), false, 0)
        );
        assert_eq!(owner(siblings(), 4, Some("demo_a"), "/z"), (None, false, 2));
        assert_eq!(owner(siblings(), 2, None, "/z"), (Some(0), false, 0));
    }

    #[test]
    fn a_key_or_an_id_in_the_request_tells_siblings_apart() {
        let siblings = || applying(&[(r#"demo_a.x["web"]"#, 1, 9), (r#"demo_a.x["db"]"#, 1, 9)]);
        assert_eq!(
            owner(siblings(), 5, Some("demo_a"), "/things/shop-db"),
            (Some(1), true, 0)
        );
        let mut announced = siblings();
        announced.vertices[0].new_id = Some((announced.texts.get_or_intern("t-0a1b2c3d4e"), 9));
        assert_eq!(
            owner(announced, 5, Some("demo_a"), "/things/t-0a1b2c3d4e"),
            (Some(0), true, 0)
        );
    }
}
