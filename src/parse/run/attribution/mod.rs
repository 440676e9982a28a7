//! Works out which resource instance each API call and provider log line belongs to.
//!
//! Terraform never sends an address to a provider, so a provider's lines cannot name one. Calls and
//! lines are grouped by RPC. Each group is then matched to an instance by a shared error message,
//! by the ids and values in it, or by which instances were running at that line. That instance is
//! the group's owner, and is written to the `owner` fields of the calls and lines.
//!
//! A clue is an id, attribute value, name or key that points to an instance. A step is one of a
//! provider's log lines. A vertex is a node of the dependency graph, such as an instance.

mod by_time;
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

/// A clue's weight is multiplied by this for an instance that was running and is of the right type.
const RUNNING_FACTOR: usize = 20;

// Limits on how much of a group is searched for clues, which keep a long RPC cheap.
const MAX_CALLS: usize = 64;
const MAX_STEPS: usize = 64;
const MAX_RESPONSE_BYTES: usize = 4 << 10;
const MAX_QUOTED_STRINGS: usize = 32;

/// The HTTP calls and log lines of one RPC from Terraform to a provider. If the provider logs no
/// RPC id (`tf_req_id`), each call or line is a group of its own.
#[derive(Default)]
struct CallGroup<'a> {
    line: LineNumber,
    walk: Walk,
    provider: &'a str,
    resource_type: Option<&'a str>,
    /// The group has an RPC id.
    has_rpc: bool,
    /// The resource types that the URL path suggests. Only set if the provider logs no type.
    likely_types: Vec<&'a str>,
    /// Indexes into `CommandLog::calls`.
    calls: Vec<usize>,
    /// Indexes into `CommandLog::provider_steps`.
    steps: Vec<usize>,
    owner: Option<VertexId>,
    /// `owner` is certain, and not just the most likely instance.
    is_certain: bool,
    /// The instances that were running, for when no single owner is found.
    candidates: Vec<VertexId>,
}

/// The result for one `CallGroup`. It borrows nothing, so it can be written back to the log.
struct Attribution {
    calls: Vec<usize>,
    steps: Vec<usize>,
    owner: Option<VertexId>,
    is_certain: bool,
    candidates: Vec<VertexId>,
}

pub(super) fn attribute(log: &mut CommandLog) {
    if log.calls.is_empty() && log.provider_steps.is_empty() {
        return;
    }
    let mut groups = groups(log);
    let mut clues = Clues::new(log);
    by_error(log, &mut groups);
    by_content(log, &clues, &mut groups);
    if groups.values().any(|group| group.owner.is_none()) {
        by_time::attribute(log, &mut groups);
    }
    // Match by content again, with the ids found in the groups that have an owner. This finds
    // owners for groups that use an id before Terraform prints that id.
    if clues.learn(log, &groups) {
        by_content(log, &clues, &mut groups);
    }

    let attributions: Vec<_> = groups
        .into_values()
        .map(|group| Attribution {
            calls: group.calls,
            steps: group.steps,
            owner: group.owner,
            is_certain: group.is_certain,
            candidates: group.candidates,
        })
        .collect();
    for found in attributions {
        for index in found.calls {
            let call = &mut log.calls[index];
            call.owner = found.owner;
            call.is_owner_certain = found.is_certain;
            if found.owner.is_none() {
                call.candidates.clone_from(&found.candidates);
            }
        }
        for index in found.steps {
            log.provider_steps[index].owner = found.owner;
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum GroupKey<'a> {
    Rpc(&'a str),
    Call(usize),
    Step(usize),
}

type Groups<'a> = IndexMap<GroupKey<'a>, CallGroup<'a>, foldhash::fast::RandomState>;

/// Groups the providers' calls and steps, in order of line. A state backend's calls belong to no
/// instance, and are left out.
fn groups(log: &CommandLog) -> Groups<'_> {
    let mut groups = Groups::default();
    let types: BTreeSet<_> = log.resource_types().collect();
    let types = Vec::from_iter(types);
    for (index, call) in log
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
            has_rpc: source.rpc.is_some(),
            likely_types: if source.resource_type.is_none() {
                type_from_url::likely_types(&call.operation, &types)
            } else {
                Vec::new()
            },
            ..CallGroup::default()
        };
        let key = source
            .rpc
            .as_deref()
            .map_or(GroupKey::Call(index), GroupKey::Rpc);
        groups.entry(key).or_insert_with(new).calls.push(index);
    }
    for (index, step) in log.provider_steps.iter().enumerate() {
        let new = || CallGroup {
            line: step.step.line,
            walk: step.walk,
            provider: log.text(step.provider),
            resource_type: step.resource_type.map(|name| log.text(name)),
            has_rpc: step.rpc.is_some(),
            ..CallGroup::default()
        };
        let key = step
            .rpc
            .map_or(GroupKey::Step(index), |rpc| GroupKey::Rpc(log.text(rpc)));
        groups.entry(key).or_insert_with(new).steps.push(index);
    }
    // An RPC with no resource type is the provider's own work, such as checking its credentials,
    // and belongs to no instance.
    groups.retain(|_, group| group.resource_type.is_some() || !group.has_rpc);
    groups.sort_by_cached_key(|_, group| group.line);
    groups
}

/// Attributes groups by error message. The provider logs an error with its RPC id, and Terraform
/// logs the same summary with the instance's address. The summary must fit only one instance.
fn by_error<'a>(log: &'a CommandLog, groups: &mut Groups<'a>) {
    // For each summary that Terraform itself reported, the instances that it was reported for.
    let mut failed: HashMap<&str, BTreeSet<VertexId>> = HashMap::default();
    for reported in log
        .diagnostics
        .iter()
        .filter(|reported| reported.diagnostic.origin != DiagnosticOrigin::Provider)
    {
        let vertex = reported
            .vertex
            // A block with `count` or `for_each` only groups instances, and makes no calls.
            .filter(|vertex| !log.vertices[*vertex].is_parent);
        failed
            .entry(first_line(&reported.diagnostic.summary))
            .or_default()
            .extend(vertex);
    }
    for diagnostic in log
        .diagnostics
        .iter()
        .map(|reported| &reported.diagnostic)
        .filter(|diagnostic| !diagnostic.is_warning)
    {
        if let Some(rpc) = &diagnostic.rpc
            && let Some(group) = groups.get_mut(&GroupKey::Rpc(rpc))
            && let Some(vertices) = failed.get(first_line(&diagnostic.summary))
            && vertices.len() == 1
        {
            group.owner = vertices.first().copied();
            group.is_certain = true;
        }
    }
}

/// The text of a group: the responses of the calls that pass `wanted`, then its log lines.
fn texts_of<'a>(
    log: &'a CommandLog,
    group: &CallGroup<'_>,
    wanted: fn(&super::Call) -> bool,
) -> impl Iterator<Item = &'a str> {
    let responses = group
        .calls
        .iter()
        .map(|call| &log.calls[*call])
        .filter(move |call| wanted(call))
        .flat_map(|call| [head(&call.response, MAX_RESPONSE_BYTES), &call.returned_ids]);
    let texts: Vec<_> = responses
        .chain(
            group
                .steps
                .iter()
                .take(MAX_STEPS)
                .map(|step| log.text(log.provider_steps[*step].step.text)),
        )
        .collect();
    texts.into_iter()
}

/// The name of the remote object, such as a Helm release, that the group's first log line mentions.
/// If the group is only an HTTP call, the next provider line in the log is used.
fn object_of<'a>(log: &'a CommandLog, group: &CallGroup<'_>) -> Option<&'a str> {
    let next = || {
        log.provider_steps
            .partition_point(|it| it.step.line < group.line)
    };
    let step = log
        .provider_steps
        .get(group.steps.first().copied().unwrap_or_else(next))?;
    providers::named(group.provider)
        .find_map(|provider| (provider.object_in)(log.text(step.step.text)))
}

/// Gives each group without an owner to the instance whose clues score highest. After a tie, the
/// group still has no owner.
fn by_content(log: &CommandLog, clues: &Clues<'_>, groups: &mut Groups<'_>) {
    for group in groups.values_mut().filter(|group| group.owner.is_none()) {
        let requested = group
            .calls
            .iter()
            .take(MAX_CALLS)
            .flat_map(|call| log.calls[*call].request_values());
        // Use only the responses to writes and to reads by id, which are about the instance's own
        // object. A response that lists objects also holds the ids of other instances.
        let returned = texts_of(log, group, |call| {
            !call.is_read() || call.operation.rsplit('/').next().is_some_and(is_opaque)
        });
        let returned = returned.flat_map(|text| {
            // Every second piece between quotes is the inside of a string.
            let quoted_strings = text.split('"').skip(1).step_by(2);
            tokens(text)
                .filter(|token| is_opaque(token))
                .chain(quoted_strings.take(MAX_QUOTED_STRINGS))
        });
        let values: HashSet<&str> = requested
            .chain(returned)
            .chain(object_of(log, group))
            .collect();

        let mut scores: HashMap<VertexId, usize> = HashMap::default();
        let mut fitting = Vec::new();
        for value in values {
            clues.look_up(value, &mut |owners| {
                fitting.clear();
                fitting.extend(owners.filter_map(|(owner, weight)| {
                    Some((owner, weight * score_factor(log, group, owner)?))
                }));
                // The weight of a clue that fits several instances is divided among them.
                for (owner, weight) in &fitting {
                    *scores.entry(*owner).or_default() += weight / fitting.len();
                }
            });
        }
        let best = scores.values().copied().max().unwrap_or(0);
        let mut winners = scores.into_iter().filter(|(_, score)| *score == best);
        if let Some((owner, _)) = winners.next()
            && winners.next().is_none()
        {
            group.owner = Some(owner);
            // Without an RPC id, the match rests on a single call or line, and so is not certain.
            group.is_certain = group.has_rpc;
        }
    }
}

/// The factor by which an instance's score for a group is multiplied, or `None` if the instance
/// cannot be the owner.
fn score_factor(log: &CommandLog, group: &CallGroup<'_>, vertex: VertexId) -> Option<usize> {
    let resource_type = log.resource_type(vertex)?;
    let is_running = log.vertices[vertex]
        .visit(group.walk)
        .is_some_and(|visit| visit.covers(group.line));
    if let Some(logged_type) = group.resource_type {
        // A provider's records arrive late through a pipe, so an instance that seems to have
        // finished can still be the owner. It is only less likely.
        let factor = if is_running { RUNNING_FACTOR } else { 1 };
        return (logged_type == resource_type).then_some(factor);
    }
    if !is_running {
        return None;
    }
    if group.likely_types.contains(&resource_type) {
        return Some(RUNNING_FACTOR);
    }
    // The URL does not suggest this type. A resource often reads objects of other types but seldom
    // writes them, so this instance can be the owner only if the URL suggests no type at all, or if
    // all the calls are reads.
    let only_reads = || group.calls.iter().all(|call| log.calls[*call].is_read());
    (group.likely_types.is_empty() || only_reads()).then_some(1)
}

#[cfg(test)]
mod tests {
    use crate::parse::run::test_logs::{command_log, request};

    /// Who made the only call in the lines: `certainly` or `probably` an owner, or the candidates.
    fn owner(lines: &[&str]) -> String {
        let log = command_log(&lines.join("\n"));
        let call = &log.calls[0];
        let candidates: Vec<_> = call.candidates.iter().map(|id| log.address(*id)).collect();
        match call.owner {
            Some(owner) if call.is_owner_certain => format!("certainly {}", log.address(owner)),
            Some(owner) => format!("probably {}", log.address(owner)),
            None => candidates.join(" or "),
        }
    }

    fn put(path: &str) -> String {
        request(
            &format!("PUT {path}"),
            "tf_req_id=1 tf_resource_type=demo_a",
        )
    }

    #[test]
    fn a_call_without_clues_goes_to_the_instances_of_its_type_that_are_running() {
        let first = "demo_a.x: Creating...";
        let sibling = "demo_a.y: Creating...";
        let of_other_type = "demo_b.x: Creating...";
        let first_ends = "demo_a.x: Creation complete after 1s [id=1]";
        let call = put("/z");
        for (lines, expected) in [
            (&[first, of_other_type, &call][..], "certainly demo_a.x"),
            (&[first, sibling, &call], "demo_a.x or demo_a.y"),
            (&[first, sibling, first_ends, &call], "probably demo_a.y"),
            (
                &[first, &request("PUT /z", ""), sibling],
                "probably demo_a.x",
            ),
        ] {
            assert_eq!(owner(lines), expected, "{lines:?}");
        }
    }

    #[test]
    fn a_key_an_id_or_an_error_singles_out_one_of_two_running_siblings() {
        let both = "demo_a.x[\"web\"]: Creating...\ndemo_a.x[\"db\"]: Creating...";
        let id = r#"demo_a.x["db"]: Creation complete after 1s [id=t-0a1b2c3d4e]"#;
        let error = r#"[ERROR] provider.terraform-provider-demo_v1.0.0: Response contains error diagnostic: diagnostic_severity=ERROR diagnostic_summary=Denied tf_req_id=1
                       [ERROR] vertex "demo_a.x[\"db\"]" error: Denied"#;
        for (path, after) in [
            ("/things/shop-db", ""),
            ("/things/t-0a1b2c3d4e", id),
            ("/things", error),
        ] {
            assert_eq!(
                owner(&[both, &put(path), after]),
                r#"certainly demo_a.x["db"]"#,
                "{path}"
            );
        }
    }
}
