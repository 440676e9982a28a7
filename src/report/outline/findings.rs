//! The findings of an outline, which is what a report says in no particular format. The writer of a
//! format shows the first few causes in full, and the rest as lists with one line for each group of
//! similar findings.
//!
//! There can be tens of thousands of findings, so a group's text is made only when a writer asks
//! for it.

use crate::model::{Pair, Role};
use crate::report::json::{Chain, FindingGroup, FindingJson, RowJson, grouped};
use crate::report::wording;

pub(crate) struct Findings<'a> {
    groups: Vec<FindingGroup<'a>>,
    /// Whether the failures are those of the good run, as when the verdict is `fixed`.
    pub are_failures_fixed: bool,
    /// The heading above `chains`.
    pub chains_title: &'static str,
    /// Why each resource changes. A chain traces a change back to its origin.
    pub chains: Vec<Chain<'a>>,
    /// What else one log shows, such as its drift. None is empty.
    pub sections: Vec<Section>,
}

pub(crate) struct Section {
    pub title: &'static str,
    /// One word, for a link to the section.
    pub id: &'static str,
    /// Each item's line, with the lines that go under it.
    pub items: Vec<(String, Vec<String>)>,
}

impl Section {
    /// Each item as one text, for a format that does not indent.
    pub(crate) fn texts(&self) -> impl ExactSizeIterator<Item = String> {
        self.items.iter().map(|(line, detail)| {
            let lines = [line].into_iter().chain(detail);
            itertools::join(lines, "\n    ")
        })
    }
}

/// A cause that is shown in full.
pub(crate) struct CauseOutline<'a> {
    pub finding: &'a FindingJson,
    pub is_in_good_run: bool,
    /// `also on 2 others: aws_subnet.private[*] (2)`
    pub others: Option<String>,
}

pub(crate) struct FindingList<'a> {
    pub role: Role,
    pub title: &'static str,
    pub groups: Vec<&'a FindingGroup<'a>>,
}

impl<'a> Findings<'a> {
    pub(super) fn new(
        findings: &'a [FindingJson],
        chains_title: &'static str,
        chains: Vec<Chain<'a>>,
    ) -> Self {
        Findings {
            groups: grouped(findings),
            are_failures_fixed: false,
            chains_title,
            chains,
            sections: Vec::new(),
        }
    }

    pub(crate) fn with_role(&self, role: Role) -> impl Iterator<Item = &FindingGroup<'a>> {
        self.groups
            .iter()
            .filter(move |group| group.first.role == role)
    }

    /// The first `limit` causes.
    pub(crate) fn causes(&self, limit: usize) -> Vec<CauseOutline<'a>> {
        self.with_role(Role::Cause)
            .take(limit)
            .map(|group| CauseOutline {
                finding: group.first,
                is_in_good_run: self.are_failures_fixed && group.first.is_failure(),
                others: wording::other_members(group),
            })
            .collect()
    }

    /// Everything but the first `shown_causes` causes, in one list for each role. Empty lists are
    /// left out.
    pub(crate) fn lists_after_causes(&self, shown_causes: usize) -> Vec<FindingList<'_>> {
        let list = |role, title, skipped| FindingList {
            role,
            title,
            groups: self.with_role(role).skip(skipped).collect(),
        };
        let mut lists = vec![
            list(Role::Cause, "More causes", shown_causes),
            list(Role::Consequence, "Consequences", 0),
            list(Role::Change, "Other changes", 0),
            list(Role::Note, "Notes", 0),
        ];
        lists.retain(|list| !list.groups.is_empty());
        lists
    }
}

/// Pairs an excerpt's rows for two columns. Where the runs differ, the good run's rows go beside
/// the bad run's.
pub(crate) fn side_by_side(rows: &[RowJson]) -> Vec<Pair<Option<&RowJson>>> {
    let mut paired = Vec::new();
    // Each chunk holds either rows that both runs have, or rows that only one run has. A row that
    // both have is paired with itself.
    for chunk in rows.chunk_by(|left, right| left.differs() == right.differs()) {
        let mut good_rows = chunk.iter().filter(|row| row.good_line.is_some());
        let mut bad_rows = chunk.iter().filter(|row| row.bad_line.is_some());
        loop {
            let good = good_rows.next();
            let bad = bad_rows.next();
            if good.is_none() && bad.is_none() {
                break;
            }
            paired.push(Pair { good, bad });
        }
    }
    paired
}
