//! Short phrases that several outlines or formats share, such as the gate's result or a group of
//! findings in one line. They are built from the structs of `json`.
//!
//! An outline is what a report says, in no particular format. The gate is the check that
//! `--fail-on` asks for. Effects are what it checks: the errors, drift and actions that only the
//! bad log has. A vertex is a node of Terraform's graph, and a walk is one pass over that graph,
//! such as plan or apply.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::model::{
    ACCEPTANCE_TEST, ChangeKind, Effect, Gate, GateResult, LineNumber, Undecided, WalkStatus,
};
use crate::report::amounts::{count, duration};
use crate::report::json::{ComparisonJson, FindingGroup, FindingJson, RunJson, brief_addresses};

/// More successful helper commands of one name than this, such as `fmt`, share a row.
const MAX_UNFOLDED_HELPERS: usize = 2;

pub(super) fn listed(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

pub(super) fn walk_mark(status: WalkStatus) -> &'static str {
    match status {
        WalkStatus::Same => "✓",
        WalkStatus::Differs => "≠",
        WalkStatus::Failed => "✗",
        WalkStatus::NotReached => "not reached",
    }
}

/// `good log line 470, bad log line 498`
pub(super) fn line_numbers(finding: &FindingJson, is_pair: bool) -> String {
    let mut lines = Vec::new();
    for (side, line) in [("good", finding.good_line), ("bad", finding.bad_line)] {
        match line {
            Some(line) if is_pair => lines.push(format!("{side} log line {line}")),
            Some(line) => lines.push(format!("line {line}")),
            None => {}
        }
    }
    lines.join(", ")
}

/// The `why: ...` line of a finding, if the logs show a reason or there is a remark to make.
pub(super) fn because(finding: &FindingJson) -> Vec<String> {
    let why = &finding.why;
    let mut lines = why.root_cause_lines();
    if why.is_informative() {
        lines.push(format!("why: {}", why.line()));
    }
    lines
}

/// Names a group's vertices except the first, whose finding is shown in full:
/// `11 others failed with the same error: local_file.site[*] (11)`, or
/// `also on 2 others: aws_subnet.private[*] (2)`.
pub(super) fn other_members(group: &FindingGroup<'_>) -> Option<String> {
    if group.first.provider.is_some() {
        let vertices = group.vertices();
        return Some(format!(
            "on {}: {}",
            count(vertices.len(), "resource"),
            brief_addresses(&vertices)
        ));
    }
    let with_same_error = group.members.iter().flat_map(|member| &member.alike);
    let others: Vec<_> = with_same_error
        .chain(group.vertices().into_iter().skip(1))
        .collect();
    if others.is_empty() {
        return None;
    }
    let names = brief_addresses(&others);
    let number = count(others.len(), "other");
    Some(if group.first.is_failure() {
        format!("{number} failed with the same error: {names}")
    } else {
        format!("also on {number}: {names}")
    })
}

/// Formats a group of similar findings as one line.
pub(super) fn group_line(group: &FindingGroup<'_>) -> String {
    if group.members.len() > 1
        && let Some(module) = group.first.rewired_module()
    {
        let differences = count(group.members.len(), "difference");
        return format!(
            "{module}: {differences} in its own variables, locals, outputs and dependencies"
        );
    }
    let line = what_changed(group);
    match &group.first.origin {
        Some(origin) => format!("{line}; follows from {origin}"),
        None => line,
    }
}

fn what_changed(group: &FindingGroup<'_>) -> String {
    let finding = group.first;
    let summary = group.summary();
    if finding.is_failure() {
        return format!("{}: {summary}", finding.place());
    }
    let vertices = group.vertices();
    let command = finding.command_suffix();
    if vertices.is_empty() {
        return format!("{summary}{command}");
    }
    if let Some(provider) = &finding.provider {
        let resources = count(vertices.len(), "resource");
        return format!("{provider}{command}: {summary}, on {resources}");
    }
    // `was skipped: a.b, a.c`
    if finding.kind == ChangeKind::Skipped {
        return format!("{summary}: {}", brief_addresses(&vertices));
    }
    if let [vertex] = vertices[..] {
        // There are candidates only if the log does not show which vertex the finding is about.
        if finding.candidates.is_empty() {
            return format!("{vertex}{command}: {}", finding.summary);
        }
        let candidates = brief_addresses(&finding.candidates);
        return format!("one of {candidates}{command}: {}", finding.summary);
    }

    // Several vertices give a line such as
    // "`ttl` changed on 3 resources (300 → 60): aws_route53_record.a[*] (3)".
    // `has_provider` is true of resources and data sources.
    let are_resources = vertices.iter().all(|vertex| vertex.kind().has_provider());
    let noun = match finding.kind {
        _ if are_resources => "resource",
        ChangeKind::Output => "output",
        _ => "vertex",
    };
    let subject = finding.subject().replacen("its value", "the value", 1);
    let mut line = format!("{subject} on {}", count(vertices.len(), noun));
    if let Some(values) = finding.values()
        && group.has_one_summary()
    {
        line += &format!(" ({values})");
    }
    format!("{line}{command}: {}", brief_addresses(&vertices))
}

/// The `tflogdiff show` command line that prints a vertex's own log lines, quoted so that it can be
/// pasted into a shell.
pub(super) fn show_vertex(log: &RunJson, finding: &FindingJson) -> Option<String> {
    if !log.can_be_reread {
        return None;
    }
    let vertex = finding.vertex.as_ref()?.text();
    shlex::try_join(["tflogdiff", "show", &log.file, "--vertex", vertex]).ok()
}

/// `delete a.b, a.c; create a.d`. Effects of one kind share a phrase if they are adjacent.
pub(super) fn effects<'a>(effects: impl Iterator<Item = &'a Effect>) -> String {
    let effects: Vec<_> = effects.collect();
    let mut phrases = Vec::new();
    for of_one_kind in effects.chunk_by(|left, right| left.kind == right.kind) {
        let vertices: Vec<_> = of_one_kind.iter().flat_map(|it| &it.vertex).collect();
        let phrase = format!("{} {}", of_one_kind[0].kind, brief_addresses(&vertices));
        phrases.push(phrase.trim_end().to_owned());
    }
    phrases.join("; ")
}

/// `fails: delete a.b`, if the comparison has a gate.
pub(super) fn gate(report: &ComparisonJson) -> Option<String> {
    let gate = report.gate.as_ref()?;
    Some(match gate.result {
        GateResult::Passes => format!(
            "passes: no new {}",
            listed(gate.fail_on.iter().map(ToString::to_string))
        ),
        GateResult::Fails => {
            let forbidden = report
                .effects
                .iter()
                .filter(|it| gate.fail_on.contains(&it.kind));
            let mut reasons = vec![effects(forbidden)];
            for unit in &gate.missing_units {
                reasons.push(format!("unit {unit} is missing"));
            }
            reasons.retain(|reason| !reason.is_empty());
            format!("fails: {}", reasons.join("; "))
        }
        GateResult::Undecided => format!("undecided: {}", undecided(gate)?),
    })
}

/// Why a gate can neither pass nor fail, and what to do about it.
pub(super) fn undecided(gate: &Gate) -> Option<String> {
    Some(match gate.undecided.as_ref()? {
        Undecided::TotalsDisagree { stated, read } => format!(
            "Terraform counts {stated}, but the log lists {read}; pass the whole log, or \
             the plan's JSON"
        ),
        Undecided::UnknownAction { vertex } => {
            format!("{vertex} has an action that this tflogdiff does not know; upgrade tflogdiff")
        }
        Undecided::NoPlan => "the run ended before it had a whole plan".to_owned(),
        Undecided::ActionsNotShown => {
            "the log does not show its actions; capture it with `tflogdiff record`".to_owned()
        }
        Undecided::WarningsNotShown => {
            "the log does not show its warnings; capture it with `tflogdiff record`".to_owned()
        }
        Undecided::ValuesNotShown { effect } => format!(
            "both runs {}, but a log does not show whether with the same values; pass both \
             plans as JSON, not as text or a snapshot",
            effects(std::iter::once(effect))
        ),
    })
}

pub(super) fn cause(finding: &FindingJson) -> String {
    format!("{}: {}", finding.place(), finding.summary)
}

/// Why a comparison stops a pipeline, in one line, if it does.
pub(super) fn failure(report: &ComparisonJson) -> Option<String> {
    if !report.fails() {
        return None;
    }
    // With `--fail-on`, the gate gives the reason. Otherwise the main cause does.
    gate(report).or_else(|| report.divergence.as_ref().map(cause))
}

/// Each provider with its version, such as `aws 5.1.0`.
pub(super) fn providers(log: &RunJson) -> impl Iterator<Item = String> {
    log.providers
        .iter()
        .map(|(name, version)| format!("{name} {version}"))
}

/// `2 create, 1 update`
pub(super) fn actions(counts: &BTreeMap<String, usize>) -> String {
    listed(
        counts
            .iter()
            .map(|(action, count)| format!("{count} {action}")),
    )
}

/// A log's table of contents: a row for each Terraform command, and for each part of a command. A
/// part is a `run` block of `terraform test`, or a step of an acceptance test. Empty if there would
/// be only one row.
pub(super) fn contents(log: &RunJson) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    // A run of many acceptance tests is listed by how they ended.
    let tests = log
        .commands
        .iter()
        .filter(|it| it.name.as_deref() == Some(ACCEPTANCE_TEST));
    if tests.count() > 1 {
        return rows;
    }
    let mut helpers: IndexMap<_, Vec<_>> = IndexMap::new();
    for command in log.commands.iter().filter(|it| it.is_incidental) {
        helpers
            .entry(&command.name)
            .or_default()
            .push(command.number);
    }
    helpers.retain(|_, numbers| numbers.len() > MAX_UNFOLDED_HELPERS);
    for command in &log.commands {
        if command.is_incidental
            && let Some(numbers) = helpers.get(&command.name)
        {
            if numbers[0] == command.number {
                let name = command.name.as_deref().unwrap_or_default();
                let title = format!("{name}, {}", count(numbers.len(), "time"));
                rows.push(vec![
                    format!("@{}", command.number),
                    title,
                    command.outcome.to_string(),
                ]);
            }
            continue;
        }
        let lines = command.first_line.zip(command.last_line);
        let lines = lines.map(|(first, last)| line_range(first, last));
        rows.push(vec![
            format!("@{}", command.number),
            command.title(),
            command.outcome.to_string(),
            actions(&command.actions),
            command.version.clone().unwrap_or_default(),
            command.duration_ms.map(duration).unwrap_or_default(),
            lines.unwrap_or_default(),
        ]);
        for part in &command.parts {
            let result = part.result.as_deref().unwrap_or("no result logged");
            rows.push(vec![
                String::new(),
                format!("  {}", part.name),
                result.to_owned(),
                actions(&part.actions),
                String::new(),
                String::new(),
                line_range(part.first_line, part.last_line),
            ]);
        }
    }
    if rows.len() > 1 { rows } else { Vec::new() }
}

fn line_range(first: LineNumber, last: LineNumber) -> String {
    if first == last {
        format!("line {first}")
    } else {
        format!("lines {first}-{last}")
    }
}
