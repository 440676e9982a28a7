//! Renders a report as one self-contained HTML page, from the askama templates. The templates
//! escape all text, and the page's Content Security Policy forbids every network request.

mod findings;
mod layout;
mod prose;
mod view;

use askama::Template;
use base64::Engine;
use sha2::{Digest, Sha256};

use self::findings::Findings;
use self::view::{View, mark};
use super::outline::{Block, Outline};
use super::rows::side_by_side;
use super::{ReportSubject, wording};
use crate::model::text::shorten;
use crate::model::{Exploration, Verdict, WalkResult};
use crate::report::amounts::{count, duration};
use crate::report::json::{ComparisonJson, RowJson, RunJson, SummaryJson};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const MEANING_OF_SAME: &str =
    "no fact that both logs can show differs; times, order and generated ids are left aside";

#[derive(Template)]
#[template(path = "page.html")]
struct HtmlPage<'a> {
    /// The verdict, or the outcome of a single log.
    answer: String,
    explanation: String,
    is_pair: bool,
    is_fix: bool,
    sides: Vec<(&'static str, &'a RunJson)>,
    version_changes: Option<String>,
    warnings: &'a [String],
    walks: &'a [WalkResult],
    footnotes: Vec<(&'static str, String)>,
    findings: Findings<'a>,
    view: View<'a>,
}

#[derive(Template)]
#[template(path = "outline.html")]
struct OutlinePage<'a> {
    outline: &'a Outline,
}

pub(super) fn outline(outline: &Outline) -> askama::Result<String> {
    OutlinePage { outline }.render()
}

pub(super) fn page(subject: ReportSubject<'_>, explored: &Exploration) -> askama::Result<String> {
    match subject {
        ReportSubject::Summary(summary) => HtmlPage::of_summary(summary, explored).render(),
        ReportSubject::Comparison(report) => HtmlPage::of_comparison(report, explored).render(),
    }
}

impl<'a> HtmlPage<'a> {
    fn of_summary(summary: &'a SummaryJson, explored: &'a Exploration) -> Self {
        let (outcome, earlier) = summary.headline();
        let footnotes = [
            ("providers", wording::providers(&summary.side)),
            ("actions", wording::actions(&summary.actions)),
        ];
        HtmlPage {
            answer: outcome.to_string(),
            explanation: earlier.unwrap_or_else(|| summary.side.file.clone()),
            is_pair: false,
            is_fix: false,
            sides: vec![("log", &summary.side)],
            version_changes: None,
            warnings: &summary.warnings,
            walks: &summary.walks,
            footnotes: footnotes
                .into_iter()
                .filter(|(_, text)| !text.is_empty())
                .collect(),
            findings: Findings::new(&summary.findings, "Changes", summary.chains()),
            view: View::new(explored, &summary.side, false),
        }
    }

    fn of_comparison(report: &'a ComparisonJson, explored: &'a Exploration) -> Self {
        let mut footnotes = Vec::new();
        if report.verdict == Verdict::Same {
            footnotes.extend([
                ("same means", MEANING_OF_SAME.to_owned()),
                ("compared", report.compared.join(", ")),
            ]);
        }
        footnotes.extend(
            report
                .not_compared
                .iter()
                .map(|missed| ("not compared", missed.clone())),
        );
        footnotes
            .extend((report.hidden > 0).then(|| ("ignored", count(report.hidden, "difference"))));
        footnotes.extend(wording::gate(report).map(|gate| ("gate", gate)));
        HtmlPage {
            answer: report.verdict.to_string(),
            explanation: report.outcomes(),
            is_pair: true,
            is_fix: report.verdict == Verdict::Fixed,
            sides: vec![("good", &report.good), ("bad", &report.bad)],
            version_changes: wording::version_changes(report),
            warnings: &report.warnings,
            walks: &report.walks,
            footnotes,
            findings: Findings::new(&report.findings, "Why", report.chains()),
            view: View::new(explored, &report.bad, true),
        }
    }

    /// The hash by which the Content Security Policy allows the page's inline script.
    fn script_hash(&self) -> String {
        base64::engine::general_purpose::STANDARD.encode(Sha256::digest(SCRIPT))
    }
}

/// The first rows of a log's table of contents.
fn contents(side: &RunJson) -> Vec<Vec<String>> {
    const MAX_ROWS: usize = 300;
    let mut rows = wording::contents(side);
    let more = rows.drain(rows.len().min(MAX_ROWS)..).count();
    rows.extend((more > 0).then(|| vec![String::new(), format!("and {more} more")]));
    rows
}

/// The CSS class of a step's cell. It follows the row's `-` or `+` sign, except that a failure has
/// a class of its own.
fn cell_class(row: &RowJson, is_pair: bool) -> &'static str {
    match row.sign() {
        _ if row.is_failure && (row.differs() || !is_pair) => "failure",
        '-' if is_pair => "del",
        '+' if is_pair => "add",
        _ => "common",
    }
}
