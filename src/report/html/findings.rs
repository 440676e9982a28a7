//! Arranges the findings for the top of the HTML report: a card for each of the first causes, and
//! lists of the rest by role. Lists and texts are capped to keep the page small.

use super::prose::weight;
use crate::model::Role;
use crate::model::text::{Budget, shorten};
use crate::report::json::{FindingGroup, FindingJson, grouped};
use crate::report::wording;

const MAX_CARDS: usize = 5;
/// How many items of a list are shown at first. The rest are collapsed.
const MAX_OPEN: usize = 20;
const BYTES_OF_A_LIST: usize = 200_000;
const MAX_TEXT_LEN: usize = 20_000;

pub(super) struct Findings<'a> {
    pub cards: Vec<FindingGroup<'a>>,
    pub lists: Vec<List<'a>>,
}

pub(super) struct List<'a> {
    pub title: &'static str,
    /// The prefix of each item's HTML id. The item's number follows it.
    pub id: &'static str,
    pub open: Vec<Item<'a>>,
    pub folded: Vec<Item<'a>>,
    pub left_out: usize,
}

pub(super) struct Item<'a> {
    pub number: usize,
    pub text: String,
    pub finding: Option<&'a FindingJson>,
}

impl<'a> Findings<'a> {
    pub(super) fn new(
        findings: &'a [FindingJson],
        title_of_chains: &'static str,
        chains: Vec<String>,
    ) -> Self {
        let mut groups = grouped(findings);
        let causes = groups
            .iter()
            .take(MAX_CARDS)
            .take_while(|group| group.first.role == Role::Cause)
            .count();
        let cards = groups.drain(..causes).collect();
        let of_role = |title, id, role| {
            let own: Vec<_> = groups
                .iter()
                .filter(|group| group.first.role == role)
                .collect();
            List::new(
                title,
                id,
                own.into_iter()
                    .map(|group| (wording::group_line(group), Some(group.first))),
            )
        };
        let lists = [
            of_role("More causes", "more-cause", Role::Cause),
            of_role("Consequences", "consequence", Role::Consequence),
            of_role("Other changes", "change", Role::Change),
            List::new(
                title_of_chains,
                "why",
                chains.into_iter().map(|chain| (chain, None)),
            ),
            of_role("Notes", "note", Role::Note),
        ];
        Findings {
            cards,
            lists: lists
                .into_iter()
                .filter(|list| !list.open.is_empty())
                .collect(),
        }
    }
}

impl<'a> List<'a> {
    fn new(
        title: &'static str,
        id: &'static str,
        items: impl ExactSizeIterator<Item = (String, Option<&'a FindingJson>)>,
    ) -> Self {
        let (all, mut budget) = (items.len(), Budget(BYTES_OF_A_LIST));
        let items = items.zip(1..).map(|((text, finding), number)| Item {
            number,
            text: capped(&text),
            finding,
        });
        let mut open: Vec<_> = items
            .take_while(|item| budget.affords(weight(&item.text)))
            .collect();
        let left_out = all - open.len();
        let folded = open.split_off(open.len().min(MAX_OPEN));
        List {
            title,
            id,
            open,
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
