//! Writes an outline as coloured text for a terminal. The answer comes first, and long lists are
//! cut, since `--format json` has everything.
//!
//! An outline is what a report says, in no particular format.

mod excerpt;
mod runs;

use anstyle::Style;

use super::outline::{Attachment, Block, Caption, Headline, Outline, Tone};
use super::style::{BOLD, DIM, GREEN, RED, TextPage, YELLOW};
use super::{DEFAULT_WIDTH, EscapeSyntax, FormatSpec, FormatWriter, columns, plain};
use crate::model::text::pattern;

pub(super) const SPEC: FormatSpec = FormatSpec {
    extensions: &[],
    escape: EscapeSyntax::Backslash,
    is_start_of_report,
    writer: FormatWriter::Outline(|outline, width| Ok(write(outline, width))),
};

/// Whether a file starts as one of our text reports does. Such a report has no fixed marker, so
/// this lists the headlines that a report can start with. The test
/// `every_output_replaces_an_empty_file_and_then_its_own_earlier_output` fails if a headline is
/// missing.
fn is_start_of_report(start: &str) -> bool {
    let headlines = pattern!(concat!(
        r"^(?:",
        // A comparison, and `show`.
        r"(?:same|changed|regressed|fixed): (?:the good run|both runs) ",
        r"|(?:succeeded|failed|crashed|incomplete): .+  .+  ",
        // Stacks, `upgrade`, `show --calls`, `triage`, `profile` and `bisect`.
        r"|(?:passes|fails|same|different|safe|review|unsafe|unknown): \d+ stack",
        r"|calls: \d+ API call",
        r"|(?:passing|failing|flaky): \d+ (?:of \d+ )?run",
        r"|(?:took|slower|no slower): \d.*(?: → |  )",
        r"|.+\s+Tried: \d\S* (?:good|bad|skipped)",
        r")"
    ));
    headlines.is_match(start)
}

pub(super) fn write(outline: &Outline<'_>, width: usize) -> String {
    let mut page = TextPage::default();
    if let Some(preface) = &outline.preface {
        page.line(format_args!("{BOLD}{}{BOLD:#}", preface.answer));
        page.line(format_args!("{}\n", preface.steps_line));
    }
    write_headline(&mut page, &outline.headline);
    if let Some(details) = &outline.runs {
        runs::write(&mut page, details, width);
    }
    for block in &outline.blocks {
        write_block(&mut page, block, width);
    }
    if let Caption::Totals(totals) = &outline.headline.caption {
        page.line(totals);
    }
    page.text
}

/// The text of an attachment (a text or a report that is quoted whole), without colour, for another
/// format to quote.
pub(super) fn of_attachment(attachment: &Attachment<'_>) -> String {
    match attachment {
        Attachment::Text(text) => text.clone(),
        Attachment::Report(report) => uncoloured(&report.outline()),
    }
}

pub(super) fn uncoloured(outline: &Outline<'_>) -> String {
    plain(write(outline, DEFAULT_WIDTH))
}

fn colour(tone: Tone) -> Style {
    match tone {
        Tone::Fine => GREEN,
        Tone::Doubtful => YELLOW,
        Tone::Alarming => RED,
    }
}

fn write_headline(page: &mut TextPage, headline: &Headline<'_>) {
    let caption = match &headline.caption {
        Caption::Words(caption) | Caption::Quote(caption) => caption,
        Caption::Log(log) => &log.description(),
        // Totals go at the end of the report.
        Caption::Totals(_) => return,
    };
    let style = colour(headline.tone).bold();
    let answer = &headline.answer;
    page.line(format_args!("{style}{answer}{style:#}: {caption}"));
}

fn write_block(page: &mut TextPage, block: &Block<'_>, width: usize) {
    match block {
        Block::Heading(heading) => page.heading(heading),
        Block::Title(title) => page.heading(title),
        Block::Line(line) => page.line(format_args!("  {line}")),
        Block::Note(note) => page.line(format_args!("  {DIM}{note}{DIM:#}")),
        Block::Table(rows) => page.indented(&columns::table(rows)),
        Block::Stacks(rows) => page.indented(&columns::stacks(rows)),
        Block::Code(lines) => page.indented(lines),
        Block::Chart(chart) => {
            page.heading(&chart.title);
            page.indented(&columns::chart(chart));
        }
        // A terminal cannot collapse details, so they are left out.
        Block::Folded { .. } => {}
        Block::Status { line, tone, report } => {
            let style = colour(*tone);
            page.line(format_args!("{style}{line}{style:#}"));
            if let Some(report) = report {
                page.line(format_args!("\n{}", write(&report.outline(), width)));
            }
        }
    }
}
