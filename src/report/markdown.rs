//! Renders reports as Markdown for a pull request or a bug report, cut to fit in a GitHub comment.
//! All log text goes in code spans and fences, where markup and @mentions have no effect.

use super::outline::{Block, Outline, aligned, drawn};
use super::wording;
use crate::model::text::{head, shorten};
use crate::model::{Role, Verdict};
use crate::report::amounts::count;
use crate::report::json::{ComparisonJson, FindingJson, RowJson, RunJson, SummaryJson, grouped};

/// The size limit of a document. GitHub refuses a comment of more than 65,536 characters, and the
/// margin leaves room for the text that `bisect` puts before the report.
const LONGEST: usize = 60_000;
const MAX_SPAN: usize = 600;
const MAX_FENCE_LEN: usize = 8_000;
const MAX_CAUSES: usize = 4;
const MAX_LISTED: usize = 60;

/// A Markdown document with a size limit. A block that does not fit is left out whole, so that no
/// fence is left open.
#[derive(Default)]
struct Document {
    text: String,
    is_cut: bool,
}

impl Document {
    fn block(&mut self, block: &str) {
        if self.text.len() + block.len() < LONGEST {
            self.text.extend([block.trim_end(), "\n\n"]);
        } else {
            self.is_cut = true;
        }
    }

    fn folded(&mut self, title: &str, content: &str) {
        if !content.is_empty() {
            self.block(&format!(
                "<details><summary>{title}</summary>\n\n{}\n\n</details>",
                fence("text", content)
            ));
        }
    }

    /// Adds lines as code, split over several fences so that `MAX_FENCE_LEN` does not cut them.
    fn lines(&mut self, lines: &[String]) {
        let longest = lines.iter().map(String::len).max().unwrap_or(0) + 1;
        lines
            .chunks((MAX_FENCE_LEN / longest).max(1))
            .for_each(|some| self.block(&fence("text", &some.join("\n"))));
    }

    fn finish(self) -> String {
        self.text.trim_end().to_owned()
            + if self.is_cut {
                "\n\n_Cut to fit a comment; `--format json` holds everything._\n"
            } else {
                "\n"
            }
    }
}

pub(super) fn comparison(report: &ComparisonJson) -> String {
    let mut document = Document::default();
    document.block(&format!("### {}: {}", report.verdict, report.outcomes()));
    report
        .warnings
        .iter()
        .for_each(|warning| document.block(&format!("> **Warning:** {}", code(warning))));
    wording::gate(report)
        .iter()
        .for_each(|gate| document.block(&format!("**Gate:** {}", code(gate))));
    causes(
        &mut document,
        &report.findings,
        report.verdict == Verdict::Fixed,
        true,
    );
    let changes = wording::version_changes(report)
        .map(|changes| format!("- **versions changed:** {}\n", code(&changes)));
    document.block(&format!(
        "- **good:** {}\n- **bad:** {}\n{}",
        side(&report.good),
        side(&report.bad),
        changes.unwrap_or_default()
    ));
    document.folded("Why", &report.chains().join("\n"));
    the_rest(&mut document, &report.findings);
    document.folded("Not compared", &report.not_compared.join("\n"));
    if report.hidden > 0 {
        document.block(&format!(
            "Ignores hid {}.",
            count(report.hidden, "difference")
        ));
    }
    document.finish()
}

pub(super) fn summary(summary: &SummaryJson) -> String {
    let mut document = Document::default();
    let (outcome, earlier) = summary.headline();
    document.block(&format!("### {outcome}"));
    earlier
        .iter()
        .for_each(|earlier| document.block(&code(earlier)));
    summary
        .warnings
        .iter()
        .for_each(|warning| document.block(&format!("> **Warning:** {}", code(warning))));
    causes(&mut document, &summary.findings, false, false);
    document.block(&format!("- **log:** {}", side(&summary.side)));
    document.folded("Changes", &summary.chains().join("\n"));
    document.folded(
        "Commands",
        &aligned(&wording::contents(&summary.side)).join("\n"),
    );
    the_rest(&mut document, &summary.findings);
    document.finish()
}

/// A document with a heading and, for each part, a title and a collapsed text.
pub(super) fn sections(heading: &str, parts: impl Iterator<Item = (String, String)>) -> String {
    let mut document = Document::default();
    document.block(&format!("### {heading}"));
    for (title, text) in parts {
        document.block(&code(&title));
        document.folded("Report", &text);
    }
    document.finish()
}

fn side(side: &RunJson) -> String {
    let providers = side
        .providers
        .iter()
        .map(|(name, version)| format!("{name} {version}"));
    format!(
        "{} {}",
        code(&side.file),
        code(&wording::listed(
            [side.release(), side.command_names()]
                .into_iter()
                .chain(providers)
                .filter(|part| !part.is_empty())
        ))
    )
}

fn causes(document: &mut Document, findings: &[FindingJson], in_good_run: bool, is_pair: bool) {
    for group in grouped(findings)
        .iter()
        .filter(|group| group.first.role == Role::Cause)
        .take(MAX_CAUSES)
    {
        let finding = group.first;
        let whose = if in_good_run { "In the good run, " } else { "" };
        document.block(&format!(
            "{whose}**{}**: {} ({})",
            code(&finding.place()),
            code(&finding.summary),
            wording::line_numbers(finding, is_pair)
        ));
        let uncut = (finding.summary.chars().count() > MAX_SPAN).then(|| finding.summary.clone());
        let stack = finding
            .stack
            .iter()
            .map(|frame| format!("{}  {}", frame.function, frame.file));
        let alike = wording::failed_alike(group);
        let shared = wording::changed_alike(group);
        let lines: Vec<_> = uncut
            .into_iter()
            .chain(finding.detail.iter().cloned())
            .chain(stack)
            .chain(wording::because(finding))
            .chain(alike)
            .chain(shared)
            .collect();
        if !lines.is_empty() {
            document.block(&fence("text", &lines.join("\n")));
        }
        if !finding.relevant_excerpt().is_empty() {
            let rows: Vec<_> = finding
                .relevant_excerpt()
                .iter()
                .map(|row| diff_line(row, is_pair))
                .collect();
            document.block(&format!(
                "<details><summary>Steps</summary>\n\n{}\n\n</details>",
                fence("diff", &rows.join("\n"))
            ));
        }
    }
}

fn diff_line(row: &RowJson, is_pair: bool) -> String {
    let number = |line: Option<u32>| line.map(|line| line.to_string()).unwrap_or_default();
    format!(
        "{} {:>6} {:>6}  {}",
        if is_pair { row.sign() } else { ' ' },
        number(row.good_line),
        number(row.bad_line),
        shorten(&row.text, 300)
    )
}

fn the_rest(document: &mut Document, findings: &[FindingJson]) {
    let groups = grouped(findings);
    for (role, title, skipped) in [
        (Role::Cause, "More causes", MAX_CAUSES),
        (Role::Consequence, "Consequences", 0),
        (Role::Change, "Other changes", 0),
        (Role::Note, "Notes", 0),
    ] {
        let groups: Vec<_> = groups
            .iter()
            .filter(|group| group.first.role == role)
            .skip(skipped)
            .collect();
        let lines = groups
            .iter()
            .take(MAX_LISTED)
            .map(|group| shorten(&wording::group_line(group), 300).into_owned());
        let more =
            (groups.len() > MAX_LISTED).then(|| format!("and {} more", groups.len() - MAX_LISTED));
        document.folded(
            &format!("{title} ({})", groups.len()),
            &lines.chain(more).collect::<Vec<_>>().join("\n"),
        );
    }
}

/// A delimiter with one more backtick than the longest run of them in `text`, so that the text
/// cannot close its own span or fence.
fn backticks(text: &str, fewest: usize) -> String {
    "`".repeat(
        text.split(|c| c != '`')
            .map(str::len)
            .max()
            .map_or(0, |longest| longest + 1)
            .max(fewest),
    )
}

pub(super) fn code(text: &str) -> String {
    let text = shorten(text, MAX_SPAN).replace(['\n', '\r'], " ");
    let (ticks, padding) = (
        backticks(&text, 1),
        if text.contains('`') || text.is_empty() {
            " "
        } else {
            ""
        },
    );
    format!("{ticks}{padding}{text}{padding}{ticks}")
}

fn fence(language: &str, text: &str) -> String {
    let shown = head(text, MAX_FENCE_LEN);
    let ticks = backticks(shown, 3);
    format!(
        "{ticks}{language}\n{}{}\n{ticks}",
        shown.trim_end(),
        if shown.len() < text.len() { "…" } else { "" }
    )
}

pub(super) fn outline(outline: &Outline) -> String {
    let mut document = Document::default();
    document.block(&format!(
        "### {}: {}",
        outline.answer,
        code(&outline.explanation)
    ));
    for block in &outline.blocks {
        match block {
            Block::Heading(heading) => document.block(&format!("#### {heading}")),
            Block::Title(title) => document.block(&format!("#### {}", code(title))),
            Block::Line(line) | Block::Remark(line) => document.block(&code(line)),
            Block::Table(rows) => document.lines(&aligned(rows)),
            Block::Folded(title, text) => {
                document.folded(&format!("\n\n{}\n\n", code(title)), text)
            }
            Block::Chart(chart) => {
                document.block(&format!("#### {}", code(&chart.title)));
                document.lines(&drawn(chart));
            }
        }
    }
    document.finish()
}
