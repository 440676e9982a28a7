//! Prepares the lists of findings on the HTML page. The page shows each of the first few causes in
//! full, in a box called a card, and these lists hold all the other findings. Lists and texts are
//! capped to keep the page small.

use super::budget::Budget;
use super::prose::estimated_bytes;
use crate::model::Role;
use crate::model::text::shorten;
use crate::report::json::{FindingGroup, FindingJson};
use crate::report::outline::{FindingList, Findings};
use crate::report::wording;

/// How many items of a list are shown at first. The rest are collapsed.
const MAX_OPEN: usize = 20;
const MAX_LIST_BYTES: usize = 200_000;
const MAX_TEXT_LEN: usize = 20_000;

pub(super) struct ListHtml<'a> {
    pub title: &'static str,
    /// The prefix of each item's HTML id. The item's number follows it.
    pub id: &'static str,
    /// The items that are visible at first.
    pub open: Vec<ListItem<'a>>,
    /// The items that are collapsed under the visible ones.
    pub folded: Vec<ListItem<'a>>,
    /// How many findings did not fit in `MAX_LIST_BYTES`.
    pub left_out: usize,
}

pub(super) struct ListItem<'a> {
    pub number: usize,
    pub text: String,
    pub finding: Option<&'a FindingJson>,
    /// How many findings the item stands for. One change on nine instances is nine findings.
    size: usize,
}

impl<'a> ListItem<'a> {
    fn new(text: String) -> Self {
        ListItem {
            number: 0,
            text,
            finding: None,
            size: 1,
        }
    }

    fn of_group(group: &FindingGroup<'a>) -> Self {
        ListItem {
            finding: Some(group.first),
            size: group.members.len(),
            ..ListItem::new(wording::group_line(group))
        }
    }
}

/// A list for each role (cause, consequence, change or note), without the first `cards` causes. One
/// more list, just before the notes, holds the chains that explain why resources change.
pub(super) fn lists<'a>(findings: &'a Findings<'a>, cards: usize) -> Vec<ListHtml<'a>> {
    let by_role = findings.lists_after_causes(cards);
    let mut lists: Vec<_> = by_role.iter().map(of_role).collect();
    if !findings.chains.is_empty() {
        let chains = findings
            .chains
            .iter()
            .map(|chain| ListItem::new(chain.line()));
        let notes_index = by_role.iter().position(|list| list.role == Role::Note);
        let list = ListHtml::new(findings.chains_title, "why", findings.chains.len(), chains);
        lists.insert(notes_index.unwrap_or(lists.len()), list);
    }
    for section in &findings.sections {
        let items = section.texts().map(ListItem::new);
        lists.push(ListHtml::new(
            section.title,
            section.id,
            section.items.len(),
            items,
        ));
    }
    lists
}

fn of_role<'a>(list: &FindingList<'a>) -> ListHtml<'a> {
    let id = match list.role {
        Role::Cause => "more-cause",
        Role::Consequence => "consequence",
        Role::Change => "change",
        Role::Note => "note",
    };
    let total = list.groups.iter().map(|group| group.members.len()).sum();
    let items = list.groups.iter().map(|group| ListItem::of_group(group));
    ListHtml::new(list.title, id, total, items)
}

fn total_size(items: &[ListItem<'_>]) -> usize {
    items.iter().map(|item| item.size).sum()
}

impl<'a> ListHtml<'a> {
    /// How many findings are collapsed.
    pub(super) fn folded_size(&self) -> usize {
        total_size(&self.folded)
    }

    /// `total` is how many findings all of `items` stand for.
    fn new(
        title: &'static str,
        id: &'static str,
        total: usize,
        items: impl Iterator<Item = ListItem<'a>>,
    ) -> Self {
        let mut budget = Budget(MAX_LIST_BYTES);
        let mut kept = Vec::new();
        for item in items {
            let text = capped(&item.text);
            if !budget.affords(estimated_bytes(&text)) {
                break;
            }
            kept.push(ListItem {
                number: kept.len() + 1,
                text,
                ..item
            });
        }
        let left_out = total - total_size(&kept);
        let folded = kept.split_off(kept.len().min(MAX_OPEN));
        ListHtml {
            title,
            id,
            open: kept,
            folded,
            left_out,
        }
    }
}

pub(super) fn capped(text: &str) -> String {
    shorten(text, MAX_TEXT_LEN).into_owned()
}

pub(super) fn detail(finding: &FindingJson) -> String {
    capped(&finding.detail.own.join("\n"))
}
