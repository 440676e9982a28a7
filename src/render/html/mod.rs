//! One self-contained page. The template escapes all text, and the page's policy forbids every request.

mod layout;
mod view;

use askama::Template;
use base64::Engine;
use sha2::{Digest, Sha256};

use self::view::{Bar, CallView, VertexView, View};
use super::outline::{Block, Outline};
use super::rows::side_by_side;
use super::{Subject, wording};
use crate::model::{Address, Exploration, Millis, Pair, Role, Verdict, WalkResult};
use crate::render::amounts::{count, duration};
use crate::render::report::{Finding, Group, Row, Side, grouped};
use crate::text::shorten;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const MOST_CAUSES: usize = 5;
const MOST_GROUPS: usize = 40;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    /// The verdict, or the outcome of a single log.
    answer: String,
    explanation: String,
    is_pair: bool,
    is_fix: bool,
    sides: Vec<(&'static str, &'a Side)>,
    version_changes: Option<String>,
    warnings: &'a [String],
    walks: &'a [WalkResult],
    groups: Vec<Group<'a>>,
    chains: Vec<String>,
    footnotes: Vec<(&'static str, String)>,
    graph: layout::Drawing<'a>,
    exploration: &'a View<'a>,
}

#[derive(Template)]
#[template(path = "outline.html")]
struct OutlinePage<'a> {
    outline: &'a Outline,
}

pub(super) fn outline(outline: &Outline) -> askama::Result<String> {
    OutlinePage { outline }.render()
}

pub(super) fn page(subject: Subject<'_>, explored: &Exploration) -> askama::Result<String> {
    let findings = match subject {
        Subject::Comparison(report) => &report.findings,
        Subject::Summary(summary) => &summary.findings,
    };
    let exploration = View::new(explored, findings);
    let common = |answer, explanation, sides, warnings, walks| Page {
        answer,
        explanation,
        is_pair: false,
        is_fix: false,
        sides,
        version_changes: None,
        warnings,
        walks,
        groups: grouped(findings),
        chains: match subject {
            Subject::Comparison(report) => report.chains(),
            Subject::Summary(summary) => summary.chains(),
        },
        footnotes: Vec::new(),
        graph: layout::draw(&exploration.nodes, &explored.edges),
        exploration: &exploration,
    };
    let page = match subject {
        Subject::Summary(summary) => common(
            summary.headline().0.to_string(),
            summary.headline().1.unwrap_or_else(|| summary.side.file.clone()),
            vec![("log", &summary.side)],
            &summary.warnings,
            &summary.walks,
        ),
        Subject::Comparison(report) => {
            let hidden = (report.hidden > 0).then(|| ("ignored", count(report.hidden, "difference")));
            let missed = report.not_compared.iter().map(|missed| ("not compared", missed.clone()));
            Page {
                is_pair: true,
                is_fix: report.verdict == Verdict::Fixed,
                version_changes: wording::version_changes(report),
                footnotes: (report.verdict == Verdict::Same)
                    .then(|| ("compared", report.compared.join(", ")))
                    .into_iter()
                    .chain(missed)
                    .chain(hidden)
                    .chain(wording::gate(report).map(|gate| ("gate", gate)))
                    .collect(),
                ..common(
                    report.verdict.to_string(),
                    report.outcomes(),
                    vec![("good", &report.good), ("bad", &report.bad)],
                    &report.warnings,
                    &report.walks,
                )
            }
        }
    };
    page.render()
}

impl<'a> Page<'a> {
    fn causes(&self) -> impl Iterator<Item = &Group<'a>> {
        self.groups.iter().filter(|group| group.first.role == Role::Cause).take(MOST_CAUSES)
    }

    /// Each list of further findings: its title, the groups shown, and how many are not.
    fn lists(&self) -> Vec<(&'static str, Vec<&Group<'a>>, usize)> {
        let lists = [
            (Role::Cause, "More causes", MOST_CAUSES),
            (Role::Consequence, "Consequences", 0),
            (Role::Change, "Other changes", 0),
            (Role::Note, "Notes", 0),
        ];
        let list = |(role, title, skipped)| {
            let groups = self.groups.iter().filter(move |group| group.first.role == role).skip(skipped);
            (title, groups.clone().take(MOST_GROUPS).collect::<Vec<_>>(), groups.count().saturating_sub(MOST_GROUPS))
        };
        lists.into_iter().map(list).filter(|(_, groups, _)| !groups.is_empty()).collect()
    }

    fn timelines(&self) -> Vec<(&'static str, &[Bar])> {
        self.by_side(Pair { good: &self.exploration.timelines.good, bad: &self.exploration.timelines.bad })
    }

    fn calls<'b>(&self, vertex: &'b VertexView<'_>) -> Vec<(&'static str, &'b [CallView])> {
        self.by_side(Pair { good: &vertex.calls.good, bad: &vertex.calls.bad })
    }

    fn by_side<'b, T>(&self, lists: Pair<&'b [T]>) -> Vec<(&'static str, &'b [T])> {
        let sides =
            if self.is_pair { vec![("good", lists.good), ("bad", lists.bad)] } else { vec![("run", lists.bad)] };
        sides.into_iter().filter(|(_, list)| !list.is_empty()).collect()
    }

    /// Both timelines share one scale, so that a slower run is a longer one.
    fn time_scale(&self) -> Millis {
        self.timelines().iter().flat_map(|(_, bars)| *bars).map(|bar| bar.start + bar.length).max().unwrap_or(0).max(1)
    }

    fn extent(&self, bar: &Bar) -> String {
        let percent = |time: Millis| 100.0 * time as f64 / self.time_scale() as f64;
        format!("left:{:.2}%;width:{:.2}%", percent(bar.start), percent(bar.length))
    }

    fn script_hash(&self) -> String {
        base64::engine::general_purpose::STANDARD.encode(Sha256::digest(SCRIPT))
    }
}

/// The id of a vertex's panel, which is also its link.
fn anchor(vertex: &Address) -> String {
    let safe = |byte: u8| {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-') {
            char::from(byte).to_string()
        } else {
            format!("~{byte:02x}")
        }
    };
    format!("v-{}", vertex.identity().bytes().map(safe).collect::<String>())
}

fn class(role: &Option<Role>) -> String {
    role.map_or_else(|| "same".to_owned(), |role| role.to_string())
}

/// Roles are told by a sign as well as by colour.
fn sign(role: &Option<Role>) -> &'static str {
    match role {
        Some(Role::Cause) => "✗",
        Some(Role::Consequence) => "↳",
        Some(Role::Change) => "≠",
        _ => "",
    }
}

/// A row's text in pieces, each with whether it changed.
fn pieces(row: &Row) -> Vec<(bool, &str)> {
    let mut pieces = Vec::new();
    let mut done = 0;
    for change in &row.changed {
        pieces.extend(row.text.get(done..change.start).map(|text| (false, text)));
        pieces.extend(row.text.get(change.clone()).map(|text| (true, text)));
        done = change.end;
    }
    pieces.extend(row.text.get(done..).map(|text| (false, text)));
    pieces
}

fn detail(finding: &Finding) -> String {
    shorten(&finding.detail.join("\n"), 20_000).into_owned()
}

fn has_difference(rows: &[Row]) -> bool {
    rows.iter().any(Row::differs)
}
