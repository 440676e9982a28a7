//! Groups similar findings, so that the same change on nine resources is reported once.
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. A block is a vertex's
//! address without instance keys. A finding's subject is its summary without the values, such as
//! "`ttl` changed".

use indexmap::IndexMap;
use itertools::Itertools;

use super::FindingJson;
use crate::model::{Address, ChangeKind, Role};

/// How many blocks [`brief_addresses`] names. It then counts the instances of the others.
const MAX_BLOCKS: usize = 4;

/// Similar findings on several vertices, which are reported as one.
pub(crate) struct FindingGroup<'a> {
    pub first: &'a FindingJson,
    pub members: Vec<&'a FindingJson>,
}

impl FindingGroup<'_> {
    pub(crate) fn has_one_summary(&self) -> bool {
        let mut summaries = self.members.iter().map(|member| &member.summary);
        summaries.all(|summary| *summary == self.first.summary)
    }

    /// The lines to show under the group's own line. Where the members' details differ, those of
    /// the first stand as an example, and name its vertex.
    pub(crate) fn detail(&self) -> Vec<String> {
        let first = self.first;
        let is_shared = self
            .members
            .iter()
            .all(|it| it.detail.own == first.detail.own);
        match &first.vertex {
            Some(vertex) if !is_shared => {
                let lines = first.detail.own.iter();
                lines.map(|line| format!("{vertex}: {line}")).collect()
            }
            _ => first.detail.own.clone(),
        }
    }

    /// The summary if all members have the same one, and otherwise the first member's subject.
    pub(crate) fn summary(&self) -> &str {
        if self.has_one_summary() {
            &self.first.summary
        } else {
            self.first.subject()
        }
    }

    pub(crate) fn vertices(&self) -> Vec<&Address> {
        let vertices: indexmap::IndexSet<_> = self
            .members
            .iter()
            .filter_map(|member| member.vertex.as_ref())
            .collect();
        vertices.into_iter().collect()
    }
}

/// Lists addresses briefly, with a block's instances merged: `aws_subnet.private[*] (3)`.
pub(crate) fn brief_addresses<T: std::borrow::Borrow<Address>>(vertices: &[T]) -> String {
    let mut blocks: IndexMap<_, Vec<&Address>> = IndexMap::new();
    for vertex in vertices.iter().map(T::borrow) {
        // `folded` writes each instance key as `[*]`.
        blocks.entry(vertex.folded()).or_default().push(vertex);
    }
    let name = |(block, instances): (&_, &Vec<&Address>)| match instances[..] {
        [only] => only.to_string(),
        _ => format!("{block} ({})", instances.len()),
    };
    let named = blocks.iter().take(MAX_BLOCKS).map(name).join(", ");
    match blocks.values().skip(MAX_BLOCKS).map(Vec::len).sum() {
        0usize => named,
        instances => format!("{named} and {instances} more"),
    }
}

/// Findings with equal keys are reported as one.
#[derive(PartialEq, Eq, Hash)]
struct FindingGroupKey<'a> {
    role: Role,
    kind: ChangeKind,
    /// The finding's subject, or the last clause of a failure's message.
    text: &'a str,
    edited: &'a str,
    provider: &'a Option<Address>,
    command: &'a Option<String>,
    /// The block that a consequence follows from, if that is not the main cause.
    origin: &'a Option<Address>,
    reach: GroupReach<'a>,
}

/// Which other findings a finding can be grouped with.
#[derive(PartialEq, Eq, Hash)]
enum GroupReach<'a> {
    /// Findings at any vertex.
    Any,
    /// Only findings at instances of this block.
    InBlock(&'a Address),
    /// Any finding about a variable, local, output or dependency inside this module call.
    InModule(Address),
    /// No others. The finding's index makes its key unique.
    Alone(usize),
}

impl<'a> FindingGroupKey<'a> {
    fn new(index: usize, finding: &'a FindingJson) -> Self {
        let mut key = FindingGroupKey {
            // A cause is keyed as a change, so that the same change on other vertices joins its
            // group.
            role: match finding.role {
                Role::Cause => Role::Change,
                other => other,
            },
            kind: finding.kind,
            text: finding.subject(),
            edited: &finding.edited,
            provider: &finding.provider,
            command: &finding.command,
            origin: &finding.origin,
            reach: GroupReach::Any,
        };
        if let Some(module) = finding.rewired_module() {
            return FindingGroupKey {
                role: Role::Change,
                kind: ChangeKind::Edge,
                text: "",
                origin: &None,
                reach: GroupReach::InModule(module),
                ..key
            };
        }
        if finding.is_failure() && finding.role != Role::Consequence {
            // A failure whose role is `Change` is only in the other run, and must not join a cause.
            key.role = finding.role;
            if let Some(vertex) = &finding.vertex {
                key.reach = GroupReach::InBlock(vertex.block());
                key.text = last_clause(finding);
            } else {
                key.reach = GroupReach::Alone(index);
            }
        }
        key
    }
}

/// Groups similar findings, in the order of each group's first member. A stricter rule applies to
/// failures, other than consequences: their vertices must be instances of one block, and their
/// messages must end in the same clause.
pub(crate) fn grouped(findings: &[FindingJson]) -> Vec<FindingGroup<'_>> {
    let mut groups: IndexMap<_, Vec<&FindingJson>> = IndexMap::new();
    for (index, finding) in findings.iter().enumerate() {
        let key = FindingGroupKey::new(index, finding);
        groups.entry(key).or_default().push(finding);
    }
    groups
        .into_values()
        .map(|members| FindingGroup {
            first: members[0],
            members,
        })
        .collect()
}

/// The text after the last `: ` of a failure's message. Go puts context in front when it wraps an
/// error, so this is the underlying reason, without the part that names the instance.
fn last_clause(failure: &FindingJson) -> &str {
    // Terraform quotes source code as `on main.tf line 10:`, followed by indented lines.
    let is_source = |line: &&String| line.starts_with("  ") || line.starts_with("on ");
    let last_line = failure
        .detail
        .own
        .last()
        .filter(|line| !is_source(line))
        .unwrap_or(&failure.summary);
    last_line.rsplit(": ").next().unwrap_or(last_line)
}
