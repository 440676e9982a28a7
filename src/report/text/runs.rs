//! Writes the `RunDetails` of an outline as text: a few lines about the logs, then the causes, then
//! the other findings, and last what was not compared.
//!
//! An outline is what a report says, in no particular format. Its `RunDetails` are what was found
//! in one run (log file) or between two. A walk is one pass over Terraform's graph, such as plan or
//! apply. An excerpt is the log lines that lead up to a finding, and a chain explains a change by
//! the changes upstream of it.

use super::excerpt;
use crate::model::text::shorten;
use crate::model::{ChangeKind, Pair, Role, WalkResult};
use crate::report::amounts::count;
use crate::report::json::RunJson;
use crate::report::outline::{
    CauseOutline, FindingList, Findings, Logs, RunDetails, Section, TimeSummary,
};
use crate::report::style::{BOLD, DIM, TextPage, YELLOW};
use crate::report::{columns, wording};

/// How many causes are shown in full. Any others go in a list, with one line each.
const MAX_CAUSES: usize = 5;
const MAX_LISTED: usize = 20;
const MAX_NOTES: usize = 4;
const MAX_DETAIL_LINES: usize = 6;
const MAX_LINE_LEN: usize = 240;
const MAX_DETAIL_LINE_LEN: usize = 200;

pub(super) fn write(page: &mut TextPage, runs: &RunDetails<'_>, width: usize) {
    let is_pair = runs.logs.is_pair();
    write_header(page, runs);
    // How far the runs got is of no interest if they behaved the same.
    if !runs.is_same {
        write_walks(page, runs.walks);
    }
    // All causes come before the first excerpt, so that the causes fit on the first screen.
    for cause in runs.findings.causes(MAX_CAUSES) {
        write_cause(page, &cause, is_pair);
    }
    write_excerpts(page, &runs.findings, width, is_pair);
    for list in runs.findings.lists_after_causes(MAX_CAUSES) {
        write_list(page, &list);
    }
    write_chains(page, &runs.findings);
    for section in &runs.findings.sections {
        write_section(page, section);
    }
    if let Logs::One(log) = runs.logs {
        write_commands(page, log);
    }
    if let Some(time) = &runs.time {
        write_time(page, time);
    }
    write_footer(page, runs);
}

fn write_header(page: &mut TextPage, runs: &RunDetails<'_>) {
    if let Some(failed) = &runs.failed_commands {
        page.line(format_args!("  {failed}"));
    }
    for warning in runs.warnings {
        page.line(format_args!("  {YELLOW}warning:{YELLOW:#} {warning}"));
    }
    // A single log is named in the headline.
    if let Logs::Two(logs) = runs.logs {
        write_logs(page, logs);
    }
    if let Some(changes) = &runs.version_changes {
        page.line(format_args!(
            "  {YELLOW}versions changed:{YELLOW:#} {changes}"
        ));
    }
    if let Some(gate) = &runs.gate {
        page.line(format_args!("  {BOLD}gate{BOLD:#}  {gate}"));
    }
    for property in &runs.properties {
        page.line(format_args!("  {}: {}", property.label, property.value));
    }
}

fn write_logs(page: &mut TextPage, logs: Pair<&RunJson>) {
    let name_widths = logs.map(|log| log.file.chars().count());
    let name_width = name_widths.good.max(name_widths.bad);
    for (label, log) in [("good", logs.good), ("bad ", logs.bad)] {
        page.line(format_args!(
            "  {label}  {:name_width$}  {}  {}",
            log.file,
            log.release(),
            log.command_names()
        ));
    }
}

fn write_walks(page: &mut TextPage, walks: &[WalkResult]) {
    if walks.is_empty() {
        return;
    }
    let marked: Vec<_> = walks
        .iter()
        .map(|result| format!("{} {}", result.walk, wording::walk_mark(result.status)))
        .collect();
    page.line(format_args!("\n  {}", marked.join("   ")));
}

fn write_cause(page: &mut TextPage, cause: &CauseOutline<'_>, is_pair: bool) {
    let finding = cause.finding;
    let run = if cause.is_in_good_run {
        "in the good run, "
    } else {
        ""
    };
    page.heading(&format!("{run}{}", wording::cause(finding)));
    for line in &finding.detail.own {
        page.line(format_args!("    {line}"));
    }
    let function_widths = finding.stack.iter().map(|frame| frame.function.len());
    let function_width = function_widths.max().unwrap_or(0);
    for frame in &finding.stack {
        page.line(format_args!(
            "    {:function_width$}  {DIM}{}{DIM:#}",
            frame.function, frame.file
        ));
    }
    for because in wording::because(finding) {
        page.line(format_args!("    {because}"));
    }
    if let Some(others) = &cause.others {
        page.line(format_args!("    {others}"));
    }
    let lines = wording::line_numbers(finding, is_pair);
    page.line(format_args!("    {DIM}{lines}{DIM:#}"));
}

fn write_excerpts(page: &mut TextPage, findings: &Findings<'_>, width: usize, is_pair: bool) {
    let has_several_causes = findings.with_role(Role::Cause).nth(1).is_some();
    for group in findings.with_role(Role::Cause).take(MAX_CAUSES) {
        let rows = group.first.relevant_excerpt();
        if rows.is_empty() {
            continue;
        }
        page.line("");
        if has_several_causes {
            let vertex = group.first.vertex.as_ref();
            let vertex = vertex.map_or("", |vertex| vertex.text());
            page.line(format_args!("  {DIM}{vertex}{DIM:#}"));
        }
        excerpt::write(page, rows, width, is_pair);
    }
}

fn write_list(page: &mut TextPage, list: &FindingList<'_>) {
    let limit = if list.role == Role::Note {
        MAX_NOTES
    } else {
        MAX_LISTED
    };
    page.heading(list.title);
    for group in list.groups.iter().take(limit) {
        let line = wording::group_line(group);
        page.line(format_args!("  {}", shorten(&line, MAX_LINE_LEN)));
        // The values behind an action matter even if the action follows from another change.
        if list.role == Role::Change || group.first.kind == ChangeKind::Action {
            write_detail(page, &group.detail());
        }
        write_detail(page, &group.first.why.root_cause_lines());
    }
    write_left_out(page, list.groups.len(), limit);
}

fn write_detail(page: &mut TextPage, lines: &[String]) {
    for line in lines.iter().take(MAX_DETAIL_LINES) {
        page.line(format_args!("      {}", shorten(line, MAX_DETAIL_LINE_LEN)));
    }
    if lines.len() > MAX_DETAIL_LINES {
        let left_out = count(lines.len() - MAX_DETAIL_LINES, "more line");
        page.line(format_args!("      {DIM}and {left_out}{DIM:#}"));
    }
}

fn write_chains(page: &mut TextPage, findings: &Findings<'_>) {
    if findings.chains.is_empty() {
        return;
    }
    page.heading(findings.chains_title);
    for chain in findings.chains.iter().take(MAX_LISTED) {
        page.line(format_args!("  {}", chain.joined("\n    ← ")));
    }
    write_left_out(page, findings.chains.len(), MAX_LISTED);
}

fn write_section(page: &mut TextPage, section: &Section) {
    page.heading(section.title);
    for (line, detail) in section.items.iter().take(MAX_LISTED) {
        page.line(format_args!("  {}", shorten(line, MAX_LINE_LEN)));
        write_detail(page, detail);
    }
    write_left_out(page, section.items.len(), MAX_LISTED);
}

fn write_left_out(page: &mut TextPage, total: usize, limit: usize) {
    if total > limit {
        page.line(format_args!(
            "  {DIM}and {} more; --format json lists them all{DIM:#}",
            total - limit
        ));
    }
}

fn write_commands(page: &mut TextPage, log: &RunJson) {
    let rows = wording::contents(log);
    if !rows.is_empty() {
        page.heading("Commands");
        page.indented(&columns::table(&rows));
    }
}

fn write_time(page: &mut TextPage, time: &TimeSummary) {
    page.heading("Time");
    page.line(format_args!("  {}", time.phases));
    for wait in &time.waits {
        page.line(format_args!(
            "  {:>10}  waiting for {}  {DIM}{}{DIM:#}",
            wait.duration, wait.vertex, wait.note
        ));
    }
    if let Some(silence) = &time.longest_silence {
        page.line(format_args!("  longest silence: {silence}"));
    }
}

fn write_footer(page: &mut TextPage, runs: &RunDetails<'_>) {
    let mut lines = Vec::new();
    if runs.is_same {
        lines.push(format!("Compared: {}", runs.compared.join(", ")));
    }
    for what in runs.not_compared {
        lines.push(format!("{DIM}Not compared: {what}{DIM:#}"));
    }
    if let Some(ignored) = &runs.ignored {
        lines.push(format!("{YELLOW}Ignores hid {ignored}.{YELLOW:#}"));
    }
    if let Some(command) = &runs.next_command {
        lines.push(format!("More: {command}"));
    }
    if !lines.is_empty() {
        page.line(format_args!("\n{}", lines.join("\n")));
    }
}
