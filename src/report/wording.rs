//! Short phrases that the text, Markdown, HTML and JUnit formats share, such as the gate's result
//! or a group of findings in one line. They are built from the structs of `report`.

use std::collections::BTreeMap;

use crate::model::{ChangeKind, Effect, Gate, GateResult, Undecided, WalkStatus};
use crate::report::amounts::{count, duration};
use crate::report::json::{ComparisonJson, FindingGroup, FindingJson, RunJson, fold};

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
    let lines = [
        ("good log ", finding.good_line),
        ("bad log ", finding.bad_line),
    ];
    listed(lines.into_iter().filter_map(|(side, line)| {
        Some(format!("{}line {}", if is_pair { side } else { "" }, line?))
    }))
}

pub(super) fn because(finding: &FindingJson) -> Option<String> {
    finding
        .why
        .is_informative()
        .then(|| format!("why: {}", finding.why.line()))
}

/// Names the vertices of a group other than the first, which is shown in full:
/// `11 others failed with the same error: local_file.site[*] (11)`, or
/// `also on 2 others: aws_subnet.private[*] (2)`.
pub(super) fn other_members(group: &FindingGroup<'_>) -> Option<String> {
    let with_same_error = group.members.iter().flat_map(|member| &member.alike);
    let others: Vec<_> = with_same_error
        .chain(group.vertices().into_iter().skip(1))
        .collect();
    if others.is_empty() {
        return None;
    }
    let number = count(others.len(), "other");
    let names = fold(&others);
    Some(if group.first.is_failure() {
        format!("{number} failed with the same error: {names}")
    } else {
        format!("also on {number}: {names}")
    })
}

/// Formats a group of similar findings as one line.
pub(super) fn group_line(group: &FindingGroup<'_>) -> String {
    let origin = group
        .first
        .origin
        .as_ref()
        .map(|origin| format!("; follows from {origin}"));
    changes(group) + &origin.unwrap_or_default()
}

fn changes(group: &FindingGroup<'_>) -> String {
    let (finding, summary, vertices) = (group.first, group.summary(), group.vertices());
    let within = finding
        .command
        .as_ref()
        .map(|command| format!(" ({command})"))
        .unwrap_or_default();
    match vertices[..] {
        _ if finding.is_failure() => format!("{}: {summary}", finding.place()),
        [] => format!("{summary}{within}"),
        _ if finding.kind == ChangeKind::Skipped => {
            format!("{summary}: {}", group.folded_vertices())
        }
        [vertex] if finding.candidates.is_empty() => {
            format!("{vertex}{within}: {}", finding.summary)
        }
        [_] => format!(
            "one of {}{within}: {}",
            fold(&finding.candidates),
            finding.summary
        ),
        _ => {
            let noun = if vertices.iter().all(|vertex| vertex.kind().has_provider()) {
                "resource"
            } else {
                "vertex"
            };
            let shared = if finding.group.is_empty() {
                summary
            } else {
                &finding.group
            };
            let values = summary
                .strip_prefix(shared)
                .and_then(|values| values.strip_prefix(": "))
                .map(|values| format!(" ({values})"));
            format!(
                "{shared} on {}{}{within}: {}",
                count(vertices.len(), noun),
                values.unwrap_or_default(),
                group.folded_vertices()
            )
        }
    }
}

/// The command that prints a vertex's own lines, quoted so that it can be pasted into a shell.
pub(super) fn show_vertex(side: &RunJson, finding: &FindingJson) -> Option<String> {
    let vertex = finding.vertex.as_ref().filter(|_| side.can_be_reread)?;
    let words = ["tflogdiff", "show", &side.file, "--vertex", vertex.text()];
    shlex::try_join(words).ok()
}

/// `delete a.b, a.c; create a.d`
pub(super) fn effects<'a>(effects: impl Iterator<Item = &'a Effect>) -> String {
    let effects: Vec<_> = effects.collect();
    let of_kind = |alike: &[&Effect]| {
        let vertices: Vec<_> = alike
            .iter()
            .filter_map(|effect| effect.vertex.as_ref())
            .collect();
        format!("{} {}", alike[0].kind, fold(&vertices))
            .trim_end()
            .to_owned()
    };
    effects
        .chunk_by(|left, right| left.kind == right.kind)
        .map(of_kind)
        .collect::<Vec<_>>()
        .join("; ")
}

pub(super) fn gate(report: &ComparisonJson) -> Option<String> {
    let gate = report.gate.as_ref()?;
    Some(match gate.result {
        GateResult::Passes => format!(
            "passes: no new {}",
            listed(gate.fail_on.iter().map(ToString::to_string))
        ),
        GateResult::Fails => {
            let named = report
                .effects
                .iter()
                .filter(|it| gate.fail_on.contains(&it.kind));
            let mut reasons = vec![effects(named)];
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
            "Terraform counts {stated}, but the log lists {read}; pass the whole log, or the plan's JSON"
        ),
        Undecided::UnknownAction { vertex } => {
            format!("{vertex} has an action that this tflogdiff does not know; upgrade tflogdiff")
        }
        Undecided::NoPlan => "the run ended before it had a whole plan".to_owned(),
        Undecided::ActionsNotShown => {
            "the log does not show its actions; capture it with `tflogdiff record`".to_owned()
        }
        Undecided::ValuesNotShown { effect } => format!(
            "both runs {}, but a log does not show whether with the same values; pass both plans as JSON, not as text or a snapshot",
            effects(std::iter::once(effect))
        ),
    })
}

pub(super) fn cause(finding: &FindingJson) -> String {
    format!("{}: {}", finding.place(), finding.summary)
}

/// Why a comparison stops a pipeline, in one line, if it does.
pub(super) fn failure(report: &ComparisonJson) -> Option<String> {
    gate(report)
        .or_else(|| report.divergence.as_ref().map(cause))
        .filter(|_| report.fails())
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

/// A log's table of contents: a row for each command, and for each test run or step within it.
/// Empty if there would be only one row.
pub(super) fn contents(side: &RunJson) -> Vec<Vec<String>> {
    let lines = |first, last| {
        if first == last {
            format!("line {first}")
        } else {
            format!("lines {first}-{last}")
        }
    };
    let mut rows = Vec::new();
    for command in &side.commands {
        rows.push(vec![
            format!("@{}", command.number),
            command.title(),
            command.outcome.to_string(),
            actions(&command.actions),
            command.version.clone().unwrap_or_default(),
            command.duration_ms.map(duration).unwrap_or_default(),
            command
                .first_line
                .zip(command.last_line)
                .map(|(first, last)| lines(first, last))
                .unwrap_or_default(),
        ]);
        for part in &command.parts {
            let (result, lines) = (
                part.result.as_deref().unwrap_or("no result logged"),
                lines(part.first_line, part.last_line),
            );
            let cells = [
                "",
                &format!("  {}", part.name),
                result,
                &actions(&part.actions),
                "",
                "",
                &lines,
            ];
            rows.push(cells.map(str::to_owned).to_vec());
        }
    }
    if rows.len() > 1 { rows } else { Vec::new() }
}
