//! Writes an outline as Markdown for a pull request or a bug report, cut to fit in a GitHub
//! comment. All log text goes in code spans and fences, where markup and @mentions have no effect.
//!
//! An outline is what a report says, in no particular format. A run is everything in one log file,
//! and a command is one invocation of Terraform in it.

use super::json::{RowJson, RunJson};
use super::outline::{
    Block, Caption, CauseOutline, FindingList, Headline, Logs, Outline, RunDetails,
};
use super::{EscapeSyntax, FormatSpec, FormatWriter, columns, text, wording};
use crate::model::LineNumber;
use crate::model::text::{head, pattern, shorten};

pub(super) const SPEC: FormatSpec = FormatSpec {
    extensions: &["md", "markdown"],
    escape: EscapeSyntax::Backslash,
    is_start_of_report,
    writer: FormatWriter::Outline(|outline, _| Ok(write(outline))),
};

/// GitHub refuses a comment of more than 65,536 characters. The margin leaves room for what is
/// added later, such as the backslashes that keep a CI system from acting on `##[error]`.
const MAX_DOCUMENT_LEN: usize = 60_000;
const MAX_SPAN_LEN: usize = 600;
const MAX_FENCE_LEN: usize = 8_000;
const MAX_LINE_LEN: usize = 300;
const MAX_CAUSES: usize = 4;
const MAX_LISTED: usize = 60;

/// Whether a file starts as one of our Markdown reports does. Such a report has no fixed marker, so
/// this lists every possible headline. The test
/// `a_report_in_any_format_is_replaced_by_the_next_report` fails if a headline is missing.
fn is_start_of_report(start: &str) -> bool {
    let headlines = pattern!(concat!(
        r"^### (?:",
        // A comparison, and `show`.
        r"(?:same|changed|regressed|fixed): (?:the good run|both runs) ",
        r"|(?:succeeded|failed|crashed|incomplete)\s",
        // Stacks, `upgrade`, `show --calls`, `triage`, `profile` and `snapshot test`.
        r"|(?:passes|fails|same|different|safe|review|unsafe|unknown): [` ]*\d+ stack",
        r"|calls: [` ]*\d+ API call",
        r"|(?:passing|failing|flaky): [` ]*\d+ (?:of \d+ )?run",
        r"|(?:took|slower|no slower): [` ]*\d.*(?: → |  )",
        r"|Snapshots: \d+ passed",
        // `bisect`.
        r")|^## .+\s+[` ]*Tried: \d\S* (?:good|bad|skipped)",
    ));
    headlines.is_match(start)
}

fn write(outline: &Outline<'_>) -> String {
    let mut document = Document::default();
    if let Some(preface) = &outline.preface {
        document.add(&format!("## {}", code(&preface.answer)));
        document.add(&code(&preface.steps_line));
    }
    document.add(&headline(&outline.headline));
    if let Some(runs) = &outline.runs {
        write_runs(&mut document, runs);
    }
    for block in &outline.blocks {
        write_block(&mut document, block);
    }
    document.finish()
}

fn headline(headline: &Headline<'_>) -> String {
    let answer = &headline.answer;
    match &headline.caption {
        Caption::Words(words) | Caption::Totals(words) => format!("### {answer}: {words}"),
        Caption::Quote(quote) => format!("### {answer}: {}", code(quote)),
        // `write_runs` names the log further down, below the causes.
        Caption::Log(_) => format!("### {answer}"),
    }
}

fn write_block(document: &mut Document, block: &Block<'_>) {
    match block {
        Block::Heading(heading) => document.add(&format!("#### {heading}")),
        Block::Title(title) => document.add(&format!("#### {}", code(title))),
        Block::Line(line) | Block::Note(line) => document.add(&code(line)),
        Block::Table(rows) => document.add_lines(&columns::table(rows)),
        Block::Stacks(rows) => document.add_lines(&columns::stacks(rows)),
        Block::Code(lines) => document.add_lines(lines),
        Block::Chart(chart) => {
            document.add(&format!("#### {}", code(&chart.title)));
            document.add_lines(&columns::chart(chart));
        }
        Block::Folded { title, content } => {
            // Inside an HTML tag, a code span works only between blank lines.
            let title = format!("\n\n{}\n\n", code(title));
            document.add_folded(&title, "text", &text::of_attachment(content));
        }
        Block::Status { line, report, .. } => {
            document.add(&code(line));
            if let Some(report) = report {
                document.add_folded("Report", "text", &text::uncoloured(&report.outline()));
            }
        }
    }
}

/// The causes are shown in full, and the rest is collapsed so that a comment stays short.
fn write_runs(document: &mut Document, runs: &RunDetails<'_>) {
    let findings = &runs.findings;
    if let Some(failed) = &runs.failed_commands {
        document.add(&code(failed));
    }
    for warning in runs.warnings {
        document.add(&format!("> **Warning:** {}", code(warning)));
    }
    if let Some(gate) = &runs.gate {
        document.add(&format!("**Gate:** {}", code(gate)));
    }
    for cause in findings.causes(MAX_CAUSES) {
        write_cause(document, &cause, runs.logs.is_pair());
    }
    document.add(&list_of_logs(runs));
    let chains: Vec<_> = findings.chains.iter().map(|chain| chain.line()).collect();
    document.add_folded(findings.chains_title, "text", &chains.join("\n"));
    for section in &findings.sections {
        document.add_folded(
            section.title,
            "text",
            &itertools::join(section.texts(), "\n"),
        );
    }
    if let Logs::One(log) = runs.logs {
        let commands = columns::table(&wording::contents(log));
        document.add_folded("Commands", "text", &commands.join("\n"));
    }
    for list in findings.lists_after_causes(MAX_CAUSES) {
        write_list(document, &list);
    }
    document.add_folded("Not compared", "text", &runs.not_compared.join("\n"));
    if let Some(ignored) = &runs.ignored {
        document.add(&format!("Ignores hid {ignored}."));
    }
}

fn list_of_logs(runs: &RunDetails<'_>) -> String {
    let mut list = String::new();
    for (label, log) in runs.logs.labelled() {
        let file = code(&log.file);
        list += &format!("- **{label}:** {file} {}\n", code(&what_ran(log)));
    }
    if let Some(changes) = &runs.version_changes {
        list += &format!("- **versions changed:** {}\n", code(changes));
    }
    list
}

/// `Terraform 1.9.8, init, apply, aws 5.1.0`
fn what_ran(log: &RunJson) -> String {
    let mut parts = vec![log.release(), log.command_names()];
    parts.extend(wording::providers(log));
    parts.retain(|part| !part.is_empty());
    parts.join(", ")
}

fn write_cause(document: &mut Document, cause: &CauseOutline<'_>, is_pair: bool) {
    let finding = cause.finding;
    let run = if cause.is_in_good_run {
        "In the good run, "
    } else {
        ""
    };
    document.add(&format!(
        "{run}**{}**: {} ({})",
        code(&finding.place()),
        code(&finding.summary),
        wording::line_numbers(finding, is_pair)
    ));

    let mut lines = Vec::new();
    // A summary this long was cut in the code span above, so repeat it in the fence below.
    if finding.summary.chars().count() > MAX_SPAN_LEN {
        lines.push(finding.summary.clone());
    }
    lines.extend_from_slice(&finding.detail.own);
    for frame in &finding.stack {
        lines.push(format!("{}  {}", frame.function, frame.file));
    }
    lines.extend(wording::because(finding));
    lines.extend(cause.others.clone());
    if !lines.is_empty() {
        document.add(&fence("text", &lines.join("\n")));
    }

    let rows = finding.relevant_excerpt().iter();
    let steps: Vec<_> = rows.map(|row| diff_line(row, is_pair)).collect();
    document.add_folded("Steps", "diff", &steps.join("\n"));
}

fn diff_line(row: &RowJson, is_pair: bool) -> String {
    let number = |line: Option<LineNumber>| line.map(|line| line.to_string()).unwrap_or_default();
    format!(
        "{} {:>6} {:>6}  {}",
        if is_pair { row.sign() } else { ' ' },
        number(row.good_line),
        number(row.bad_line),
        shorten(&row.text, MAX_LINE_LEN)
    )
}

fn write_list(document: &mut Document, list: &FindingList<'_>) {
    let total = list.groups.len();
    let mut lines = Vec::new();
    for group in list.groups.iter().take(MAX_LISTED) {
        lines.push(shorten(&wording::group_line(group), MAX_LINE_LEN).into_owned());
    }
    if total > MAX_LISTED {
        lines.push(format!("and {} more", total - MAX_LISTED));
    }
    let title = format!("{} ({total})", list.title);
    document.add_folded(&title, "text", &lines.join("\n"));
}

/// A Markdown document with a size limit. A piece of text that does not fit is left out whole, so
/// that no fence is left open.
#[derive(Default)]
struct Document {
    text: String,
    is_cut: bool,
}

impl Document {
    fn add(&mut self, block: &str) {
        if self.text.len() + block.len() < MAX_DOCUMENT_LEN {
            self.text.extend([block.trim_end(), "\n\n"]);
        } else {
            self.is_cut = true;
        }
    }

    /// Adds `content` as code that is collapsed under `title`. Does nothing if `content` is empty.
    /// The title is not escaped.
    fn add_folded(&mut self, title: &str, language: &str, content: &str) {
        if !content.is_empty() {
            self.add(&format!(
                "<details><summary>{title}</summary>\n\n{}\n\n</details>",
                fence(language, content)
            ));
        }
    }

    /// Adds lines as code, split over several fences so that `MAX_FENCE_LEN` does not cut them.
    fn add_lines(&mut self, lines: &[String]) {
        let longest = lines.iter().map(String::len).max().unwrap_or(0) + "\n".len();
        let lines_per_fence = (MAX_FENCE_LEN / longest).max(1);
        for chunk in lines.chunks(lines_per_fence) {
            self.add(&fence("text", &chunk.join("\n")));
        }
    }

    fn finish(self) -> String {
        let mut text = self.text.trim_end().to_owned();
        if self.is_cut {
            text += "\n\n_Cut to fit a comment; `--format json` holds everything._";
        }
        text + "\n"
    }
}

/// A delimiter with one more backtick than the longest sequence of backticks in `text`, so that the
/// text cannot close its own span or fence. It has at least `min_len` backticks.
fn backticks(text: &str, min_len: usize) -> String {
    let longest_sequence = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(min_len.max(longest_sequence + 1))
}

/// Text as an inline code span, cut to `MAX_SPAN_LEN`.
fn code(text: &str) -> String {
    let text = shorten(text, MAX_SPAN_LEN).replace(['\n', '\r'], " ");
    let ticks = backticks(&text, 1);
    // Without the spaces, the delimiters would merge with a backtick in the text, or with each
    // other.
    if text.contains('`') || text.is_empty() {
        format!("{ticks} {text} {ticks}")
    } else {
        format!("{ticks}{text}{ticks}")
    }
}

fn fence(language: &str, text: &str) -> String {
    let shown = head(text, MAX_FENCE_LEN);
    let ticks = backticks(shown, 3);
    let ellipsis = if shown.len() < text.len() { "…" } else { "" };
    format!("{ticks}{language}\n{}{ellipsis}\n{ticks}", shown.trim_end())
}
