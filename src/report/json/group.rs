//! Groups similar findings, so that the same change on nine resources is reported once.

use indexmap::IndexMap;

use super::FindingJson;
use crate::model::{Address, Role};
use crate::report::amounts::some_of;

/// Similar findings on several vertices, which are reported as one.
pub(crate) struct FindingGroup<'a> {
    pub first: &'a FindingJson,
    pub members: Vec<&'a FindingJson>,
}

impl FindingGroup<'_> {
    /// The shared summary, or what the summaries have in common.
    pub(crate) fn summary(&self) -> &str {
        let are_equal = self
            .members
            .iter()
            .all(|member| member.summary == self.first.summary);
        if are_equal || self.first.group.is_empty() {
            &self.first.summary
        } else {
            &self.first.group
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

    /// `aws_vpc.main, aws_subnet.private[*] (3) and 2 more`
    pub(crate) fn folded_vertices(&self) -> String {
        fold(&self.vertices())
    }
}

/// Lists addresses briefly, with a block's instances merged: `aws_subnet.private[*] (3)`.
pub(crate) fn fold<T: std::borrow::Borrow<Address>>(vertices: &[T]) -> String {
    let mut blocks: IndexMap<_, Vec<&Address>> = IndexMap::new();
    vertices
        .iter()
        .map(T::borrow)
        .for_each(|vertex| blocks.entry(vertex.folded()).or_default().push(vertex));
    let name = |(block, instances): (_, Vec<&Address>)| match instances[..] {
        [only] => only.to_string(),
        _ => format!("{block} ({})", instances.len()),
    };
    some_of(&blocks.into_iter().map(name).collect::<Vec<_>>(), 4)
}

/// Groups similar findings, in the order of each group's first member. Failures that are not
/// consequences are grouped only if they are instances of one block and their messages end in the
/// same clause.
pub(crate) fn grouped(findings: &[FindingJson]) -> Vec<FindingGroup<'_>> {
    let mut groups: IndexMap<_, Vec<&FindingJson>> = IndexMap::new();
    for (index, finding) in findings.iter().enumerate() {
        let shared = if finding.group.is_empty() {
            &finding.summary
        } else {
            &finding.group
        };
        let is_alone = finding.is_failure() && finding.role != Role::Consequence;
        let block = finding
            .vertex
            .as_ref()
            .filter(|_| is_alone)
            .map(Address::block);
        let shared = if block.is_some() {
            last_clause(finding)
        } else {
            shared
        };
        let role = finding.role.max(Role::Change);
        groups
            .entry((
                (is_alone && block.is_none()).then_some(index),
                block,
                role,
                finding.kind,
                shared,
                (&finding.command, &finding.origin),
            ))
            .or_default()
            .push(finding);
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
    let is_source = |line: &&String| line.starts_with("  ") || line.starts_with("on ");
    let last_line = failure
        .detail
        .last()
        .filter(|line| !is_source(line))
        .unwrap_or(&failure.summary);
    last_line.rsplit(": ").next().unwrap_or(last_line)
}
