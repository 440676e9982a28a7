//! Renders a comparison, or the summary of one log, as coloured text for a terminal. The verdict
//! and the causes come first. Long lists are cut, since `--format json` has everything.

use super::amounts::{count, duration};
use super::json::{
    ComparisonJson, FindingGroup, FindingJson, RunJson, SMALLEST_SHARE, SummaryJson, grouped,
};
use super::outline::aligned;
use super::style::{BOLD, DIM, GREEN, RED, TextPage, YELLOW};
use super::{ReportSubject, rows, wording};
use crate::model::text::shorten;
use crate::model::{Millis, Outcome, Role, Verdict, WalkResult};

const MAX_CAUSES: usize = 5;
const MAX_GROUPS: usize = 20;
const MAX_NOTES: usize = 4;
const MAX_STEPS: usize = 5;

pub(super) fn report(subject: ReportSubject<'_>, width: usize) -> String {
    match subject {
        ReportSubject::Comparison(report) => comparison(report, width),
        ReportSubject::Summary(report) => summary(report, width),
    }
}

fn comparison(report: &ComparisonJson, width: usize) -> String {
    let mut page = TextPage {
        text: String::new(),
        width,
    };
    let colour = match report.verdict {
        Verdict::Same | Verdict::Fixed => GREEN,
        Verdict::Regressed => RED,
        Verdict::Changed => YELLOW,
    };
    page.line(format_args!(
        "{}{}{colour:#}: {}",
        colour.bold(),
        report.verdict,
        report.outcomes()
    ));
    warnings(&mut page, &report.warnings);
    let name_width = report
        .good
        .file
        .chars()
        .count()
        .max(report.bad.file.chars().count());
    for (label, side) in [("good", &report.good), ("bad ", &report.bad)] {
        page.line(format_args!(
            "  {label}  {:name_width$}  {}  {}",
            side.file,
            side.release(),
            side.command_names()
        ));
    }
    if let Some(changes) = wording::version_changes(report) {
        page.line(format_args!(
            "  {YELLOW}versions changed:{YELLOW:#} {changes}"
        ));
    }
    if let Some(gate) = wording::gate(report) {
        page.line(format_args!("  {BOLD}gate{BOLD:#}  {gate}"));
    }
    if report.verdict != Verdict::Same {
        walks(&mut page, &report.walks);
    }
    findings(
        &mut page,
        &report.findings,
        report.verdict == Verdict::Fixed,
        true,
    );
    chains(&mut page, "Why", &report.chains());

    page.line("");
    if report.verdict == Verdict::Same {
        page.line(format_args!("Compared: {}", report.compared.join(", ")));
    }
    report
        .not_compared
        .iter()
        .take(6)
        .for_each(|missed| page.line(format_args!("{DIM}Not compared: {missed}{DIM:#}")));
    if report.hidden > 0 {
        page.line(format_args!(
            "{YELLOW}Ignores hid {}.{YELLOW:#}",
            count(report.hidden, "difference")
        ));
    }
    if let Some(command) = wording::next_command(report) {
        page.line(format_args!("More: {command}"));
    }
    page.text.trim_end().to_owned() + "\n"
}

fn summary(summary: &SummaryJson, width: usize) -> String {
    let (mut page, side) = (
        TextPage {
            text: String::new(),
            width,
        },
        &summary.side,
    );
    let (outcome, earlier) = summary.headline();
    let colour = if outcome == Outcome::Succeeded {
        GREEN
    } else {
        RED
    };
    page.line(format_args!(
        "{}{}{colour:#}: {}  {}  {}",
        colour.bold(),
        outcome,
        side.file,
        side.release(),
        side.command_names()
    ));
    earlier
        .iter()
        .for_each(|earlier| page.line(format_args!("  {earlier}")));
    warnings(&mut page, &summary.warnings);
    if !side.providers.is_empty() {
        page.line(format_args!("  providers: {}", wording::providers(side)));
    }
    if !summary.actions.is_empty() {
        page.line(format_args!(
            "  actions: {}",
            wording::actions(&summary.actions)
        ));
    }
    walks(&mut page, &summary.walks);
    findings(&mut page, &summary.findings, false, false);
    chains(&mut page, "Changes", &summary.chains());
    commands(&mut page, side);

    if !summary.phases.is_empty() {
        page.heading("Time");
        page.line(format_args!(
            "  {}",
            wording::listed(summary.phases.iter().map(|phase| format!(
                "{} {}",
                phase.name,
                duration(phase.duration_ms)
            )))
        ));
        let least = summary
            .phases
            .iter()
            .map(|phase| phase.duration_ms)
            .sum::<Millis>()
            / SMALLEST_SHARE;
        let mut steps: Vec<_> = summary
            .critical_path
            .iter()
            .filter(|it| it.vertex.is_some() && it.duration_ms > least)
            .collect();
        steps.sort_by_key(|step| std::cmp::Reverse(step.duration_ms));
        for step in steps.into_iter().take(MAX_STEPS) {
            let (took, on) = (duration(step.duration_ms), step.spending());
            page.line(format_args!(
                "  {took:>10}  waiting for {}  {DIM}{}, line {}: {on}{DIM:#}",
                step.name, step.walk, step.line
            ));
        }
        if let Some(silence) = &summary.longest_silence {
            page.line(format_args!(
                "  longest silence: {}, before line {}",
                duration(silence.duration_ms),
                silence.line
            ));
        }
    }
    if let Some(command) = summary
        .cause
        .as_ref()
        .and_then(|cause| wording::show_vertex(side, cause))
    {
        page.line(format_args!("\nMore: {command}"));
    }
    page.text
}

fn warnings(page: &mut TextPage, warnings: &[String]) {
    warnings
        .iter()
        .for_each(|warning| page.line(format_args!("  {YELLOW}warning:{YELLOW:#} {warning}")));
}

fn chains(page: &mut TextPage, heading: &str, chains: &[String]) {
    if chains.is_empty() {
        return;
    }
    page.heading(heading);
    for chain in chains.iter().take(MAX_GROUPS) {
        page.line(format_args!("  {}", chain.replace(" ← ", "\n    ← ")));
    }
    if chains.len() > MAX_GROUPS {
        page.line(format_args!(
            "  {DIM}and {} more; --format json lists them all{DIM:#}",
            chains.len() - MAX_GROUPS
        ));
    }
}

fn commands(page: &mut TextPage, side: &RunJson) {
    let rows = wording::contents(side);
    if !rows.is_empty() {
        page.heading("Commands");
        aligned(&rows)
            .iter()
            .for_each(|row| page.line(format_args!("  {row}")));
    }
}

fn walks(page: &mut TextPage, walks: &[WalkResult]) {
    if !walks.is_empty() {
        let marked: Vec<_> = walks
            .iter()
            .map(|result| format!("{} {}", result.walk, wording::walk_mark(result.status)))
            .collect();
        page.line(format_args!("\n  {}", marked.join("   ")));
    }
}

fn findings(page: &mut TextPage, findings: &[FindingJson], in_good_run: bool, is_pair: bool) {
    let groups = grouped(findings);
    let with_role = |role| groups.iter().filter(move |group| group.first.role == role);
    // Print the causes before any of their log excerpts, so that they fit on the first screen.
    with_role(Role::Cause)
        .take(MAX_CAUSES)
        .for_each(|group| cause(page, group, in_good_run, is_pair));
    for (index, group) in with_role(Role::Cause)
        .filter(|group| !group.first.relevant_excerpt().is_empty())
        .enumerate()
    {
        page.line("");
        if index > 0 || with_role(Role::Cause).nth(1).is_some() {
            page.line(format_args!(
                "  {DIM}{}{DIM:#}",
                group
                    .first
                    .vertex
                    .as_ref()
                    .map_or("", |vertex| vertex.text())
            ));
        }
        rows::write(page, group.first.relevant_excerpt(), page.width, is_pair);
    }
    list(
        page,
        "More causes",
        with_role(Role::Cause).skip(MAX_CAUSES),
        MAX_GROUPS,
    );
    list(
        page,
        "Consequences",
        with_role(Role::Consequence),
        MAX_GROUPS,
    );
    list(page, "Other changes", with_role(Role::Change), MAX_GROUPS);
    list(page, "Notes", with_role(Role::Note), MAX_NOTES);
}

fn cause(page: &mut TextPage, group: &FindingGroup<'_>, in_good_run: bool, is_pair: bool) {
    let finding = group.first;
    let whose = if in_good_run && finding.is_failure() {
        "in the good run, "
    } else {
        ""
    };
    page.line(format_args!(
        "\n{BOLD}{whose}{}: {}{BOLD:#}",
        finding.place(),
        finding.summary
    ));
    finding
        .detail
        .iter()
        .for_each(|line| page.line(format_args!("    {line}")));
    let function_width = finding
        .stack
        .iter()
        .map(|frame| frame.function.len())
        .max()
        .unwrap_or(0);
    finding.stack.iter().for_each(|frame| {
        page.line(format_args!(
            "    {:function_width$}  {DIM}{}{DIM:#}",
            frame.function, frame.file
        ))
    });
    wording::because(finding)
        .iter()
        .for_each(|because| page.line(format_args!("    {because}")));
    wording::failed_alike(group)
        .iter()
        .for_each(|alike| page.line(format_args!("    {alike}")));
    wording::changed_alike(group)
        .iter()
        .for_each(|alike| page.line(format_args!("    {alike}")));
    page.line(format_args!(
        "    {DIM}{}{DIM:#}",
        wording::line_numbers(finding, is_pair)
    ));
}

fn list<'a>(
    page: &mut TextPage,
    heading: &str,
    groups: impl Iterator<Item = &'a FindingGroup<'a>>,
    most: usize,
) {
    let groups: Vec<_> = groups.collect();
    if groups.is_empty() {
        return;
    }
    page.heading(heading);
    for group in groups.iter().take(most) {
        page.line(format_args!(
            "  {}",
            shorten(&wording::group_line(group), 240)
        ));
        if group.members.len() == 1 && group.first.role == Role::Change {
            group
                .first
                .detail
                .iter()
                .take(3)
                .for_each(|line| page.line(format_args!("      {}", shorten(line, 200))));
        }
    }
    if groups.len() > most {
        page.line(format_args!(
            "  {DIM}and {} more; --format json lists them all{DIM:#}",
            groups.len() - most
        ));
    }
}
