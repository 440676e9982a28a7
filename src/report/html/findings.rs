//! Prepares the lists of findings on the HTML page. The page shows each of the first few causes in
//! full, in a box called a card, and these lists hold all the other findings. Lists and texts are
//! capped to keep the page small.

use super::budget::Budget;
use super::prose::estimated_bytes;
use crate::model::Role;
use crate::model::text::shorten;
use crate::report::json::FindingJson;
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
    /// How many items did not fit in `MAX_LIST_BYTES`.
    pub left_out: usize,
}

pub(super) struct ListItem<'a> {
    pub number: usize,
    pub text: String,
    pub finding: Option<&'a FindingJson>,
}

/// A list for each role (cause, consequence, change or note), without the first `cards` causes. One
/// more list, just before the notes, holds the chains that explain why resources change.
pub(super) fn lists<'a>(findings: &'a Findings<'a>, cards: usize) -> Vec<ListHtml<'a>> {
    let by_role = findings.lists_after_causes(cards);
    let mut lists: Vec<_> = by_role.iter().map(of_role).collect();
    if !findings.chains.is_empty() {
        let chains = findings.chains.iter().map(|chain| (chain.line(), None));
        let notes_index = by_role.iter().position(|list| list.role == Role::Note);
        let list = ListHtml::new(findings.chains_title, "why", chains);
        lists.insert(notes_index.unwrap_or(lists.len()), list);
    }
    for section in &findings.sections {
        let items = section.texts().map(|text| (text, None));
        lists.push(ListHtml::new(section.title, section.id, items));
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
    let groups = list.groups.iter();
    let items = groups.map(|group| (wording::group_line(group), Some(group.first)));
    ListHtml::new(list.title, id, items)
}

impl<'a> ListHtml<'a> {
    /// Each of `items` is a text, and the finding that the text links to, if any.
    fn new(
        title: &'static str,
        id: &'static str,
        items: impl ExactSizeIterator<Item = (String, Option<&'a FindingJson>)>,
    ) -> Self {
        let total = items.len();
        let mut budget = Budget(MAX_LIST_BYTES);
        let mut kept = Vec::new();
        for (text, finding) in items {
            let text = capped(&text);
            if !budget.affords(estimated_bytes(&text)) {
                break;
            }
            kept.push(ListItem {
                number: kept.len() + 1,
                text,
                finding,
            });
        }
        let left_out = total - kept.len();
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
    capped(&finding.detail.join("\n"))
}
