//! The part of an outline that lists a provider's acceptance tests: their counts, a section for each
//! status that needs attention, and a JUnit case for each test.

use super::{Attachment, Property, Section, TestCase, Tests};
use crate::model::TestStatus;
use crate::model::text::first_line;
use crate::report::amounts::{count, some_of};
use crate::report::json::TestGroupJson;
use crate::report::wording;

const MAX_NAMES: usize = 6;
const MAX_DETAIL_LINES: usize = 3;

/// The status as a heading, as words after a number, and as one word for a link.
fn words(status: TestStatus) -> (&'static str, &'static str, &'static str) {
    match status {
        TestStatus::Failing => ("Failing", "failed", "failing"),
        TestStatus::NewlyFailing => ("Newly failing", "newly failing", "new"),
        TestStatus::FailingDifferently => (
            "Still failing, for another reason",
            "failing for another reason",
            "other",
        ),
        TestStatus::Unfinished => ("Not finished", "not finished", "unfinished"),
        TestStatus::StillFailing => (
            "Still failing, for the same reason",
            "still failing",
            "still",
        ),
        TestStatus::NotRun => ("No longer run", "no longer run", "missing"),
        TestStatus::Fixed => ("Fixed", "fixed", "fixed"),
        TestStatus::Skipped => ("Skipped", "skipped", "skipped"),
        TestStatus::Passing => ("Passing", "passed", "passing"),
    }
}

fn by_status(groups: &[TestGroupJson]) -> impl Iterator<Item = &[TestGroupJson]> {
    groups.chunk_by(|left, right| left.status == right.status)
}

/// `tests: 2 newly failing, 28 passed`
pub(super) fn counts(groups: &[TestGroupJson]) -> Option<Property> {
    let counts = by_status(groups).map(|groups| {
        let total: usize = groups.iter().map(|it| it.names.len()).sum();
        format!("{total} {}", words(groups[0].status).1)
    });
    (!groups.is_empty()).then(|| Property {
        label: "tests",
        value: wording::listed(counts),
    })
}

pub(super) fn sections(groups: &[TestGroupJson]) -> Vec<Section> {
    let listed = by_status(groups).filter(|groups| groups[0].status < TestStatus::Skipped);
    let section = |groups: &[TestGroupJson]| {
        let (title, _, id) = words(groups[0].status);
        Section {
            title,
            id,
            items: groups.iter().map(item).collect(),
        }
    };
    listed.map(section).collect()
}

/// `31 tests: quota exceeded`, and under it the end of the error and the tests' names.
fn item(group: &TestGroupJson) -> (String, Vec<String>) {
    let names = some_of(&group.names, MAX_NAMES);
    let Some(summary) = &group.summary else {
        return (names, Vec::new());
    };
    // Terraform's snippet of the configuration comes first, and says little of the cause.
    let is_place = |line: &&String| {
        ["in step ", "at ", "on "]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let is_code = |line: &&String| {
        line.trim_start()
            .split_once(':')
            .is_some_and(|(number, _)| number.parse::<u32>().is_ok())
    };
    let message = group
        .detail
        .iter()
        .filter(|line| !is_place(line) && !is_code(line));
    let mut detail: Vec<_> = message.take(MAX_DETAIL_LINES).cloned().collect();
    let line = group
        .line
        .map(|line| format!(" (line {line})"))
        .unwrap_or_default();
    if let [only] = &group.names[..] {
        return (format!("{only}: {}{line}", first_line(summary)), detail);
    }
    detail.push(names);
    (
        format!(
            "{}: {}{line}",
            count(group.names.len(), "test"),
            first_line(summary)
        ),
        detail,
    )
}

/// A case for each test that ran. `None` if the report is not about acceptance tests.
pub(super) fn cases(groups: &[TestGroupJson]) -> Option<Tests<'_>> {
    let ran = groups
        .iter()
        .filter(|it| !matches!(it.status, TestStatus::Skipped | TestStatus::NotRun));
    let cases = ran.flat_map(|group| {
        let fails = group.status.is_failure();
        let (heading, ..) = words(group.status);
        group.names.iter().map(move |name| TestCase {
            name,
            failure: fails.then(|| {
                format!(
                    "{heading}: {}",
                    group.summary.as_deref().unwrap_or_default()
                )
            }),
            output: fails.then(|| Attachment::Text(group.detail.join("\n"))),
        })
    });
    (!groups.is_empty()).then(|| Tests::Many {
        suite: "acceptance tests",
        cases: cases.collect(),
    })
}
