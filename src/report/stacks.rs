//! Renders the comparison of many stacks, from two folders or from `gate`. It gives the overall
//! answer, a line for each stack that differs or fails, and in Markdown and HTML the full reports.

use itertools::{Either, Itertools};

use super::amounts::{count, some_of};
use super::json::{ComparisonJson, NewStack, Stack, Stacks};
use super::junit::{self, Case};
use super::outline::{self, Block, Outline, Tone};
use super::{DEFAULT_WIDTH, Format, ReportSubject, Unwritable, plain, text, wording};
use crate::model::EffectKind;

const MISSING: &str = "it has no bad log, so it may not have run";

/// At most this many stacks get their full report included.
const MAX_REPORTS: usize = 100;

pub(crate) fn render(stacks: &Stacks, format: Format) -> Result<String, Unwritable> {
    match format {
        Format::Junit => Ok(junit::suite("tflogdiff stacks", &cases(stacks))),
        _ => outline::render(stacks, format, outline),
    }
}

fn outline(result: &Stacks) -> Outline {
    let row = |name: &String, fails: bool, state: &str, what: String| {
        let mark = if fails { "✗" } else { "·" };
        (
            fails,
            vec![mark.to_owned(), name.clone(), state.to_owned(), what],
        )
    };
    let paired = result
        .stacks
        .iter()
        .filter(|stack| stack.differs() || failure(stack).is_some())
        .map(|stack| {
            let state = stack
                .report
                .as_ref()
                .map_or("trouble".to_owned(), |report| report.verdict.to_string());
            row(&stack.name, failure(stack).is_some(), &state, line(stack))
        });
    let missing = result
        .missing
        .iter()
        .map(|name| row(name, true, "missing", MISSING.to_owned()));
    let new = result
        .new
        .iter()
        .map(|stack| row(&stack.name, stack.fails(), "new", line_of_new(stack)));
    let (mut rows, passing): (Vec<_>, Vec<_>) =
        paired
            .chain(missing)
            .chain(new)
            .partition_map(|(fails, row)| {
                if fails {
                    Either::Left(row)
                } else {
                    Either::Right(row)
                }
            });
    let (failing, total) = (rows.len(), result.stacks.len() + result.unpaired.len());
    rows.extend(passing);

    let reports = result
        .stacks
        .iter()
        .filter_map(|stack| stack.report.as_ref());
    let gate = reports
        .clone()
        .map(|report| &report.gate)
        .chain(result.new.iter().map(|new| &new.gate))
        .flatten()
        .next();
    let counts = [
        (
            result.stacks.iter().filter(|stack| stack.differs()).count(),
            "different",
        ),
        (
            result
                .stacks
                .iter()
                .filter(|stack| stack.trouble.is_some())
                .count(),
            "not compared",
        ),
        (result.missing.len(), "missing"),
        (result.new.len(), "new"),
        (
            reports
                .clone()
                .filter(|report| report.divergence.is_none())
                .count(),
            "the same",
        ),
    ];
    let counts = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!("{number} {what}"));
    let (answer, tone) = match (result.is_gated, failing) {
        _ if result.trouble.is_some() => ("fails", Tone::Alarming),
        (true, 0) => ("passes", Tone::Fine),
        (true, _) => ("fails", Tone::Alarming),
        (false, 0) => ("same", Tone::Fine),
        (false, _) => ("different", Tone::Alarming),
    };

    let gate = gate.map(|gate| {
        let kinds = wording::listed(gate.fail_on.iter().map(ToString::to_string));
        Block::Line(format!(
            "gate: {} {} (--fail-on {kinds})",
            count(failing, "stack"),
            if failing == 1 { "fails" } else { "fail" }
        ))
    });
    let mut blocks = Vec::from_iter(result.trouble.clone().map(Block::Line));
    blocks.extend(gate);
    blocks.extend((!rows.is_empty()).then_some(Block::Table(rows)));
    blocks.extend(remarks(result).into_iter().map(Block::Remark));
    let differing = result
        .stacks
        .iter()
        .filter(|stack| stack.differs())
        .take(MAX_REPORTS);
    blocks.extend(differing.map(|stack| Block::Folded(stack.name.clone(), whole(stack))));
    let explanation = match total {
        0 if result.trouble.is_some() => "0 stacks were compared".to_owned(),
        _ => format!("{}: {}", count(total, "stack"), wording::listed(counts)),
    };
    Outline {
        answer,
        tone,
        explanation,
        blocks,
    }
}

/// The notes under the table: warnings, what was not compared or was ignored, and a command that
/// shows more. A stack that is the same has no row, so its warnings appear only here.
fn remarks(result: &Stacks) -> Vec<String> {
    let reports = result
        .stacks
        .iter()
        .filter_map(|stack| Some((&stack.name, stack.report.as_ref()?)));
    let mut names: indexmap::IndexMap<String, Vec<&String>> = indexmap::IndexMap::new();
    for (name, report) in reports.clone() {
        let warnings = report
            .warnings
            .iter()
            .map(|warning| format!("Warning: {warning}"));
        let missed = report
            .not_compared
            .iter()
            .map(|missed| format!("Not compared: {missed}"));
        warnings
            .chain(missed)
            .for_each(|remark| names.entry(remark).or_default().push(name));
    }
    let mut remarks: Vec<_> = names
        .into_iter()
        .take(12)
        .map(|(remark, names)| format!("{remark} ({})", some_of(&names, 3)))
        .collect();
    let hidden: usize = reports.clone().map(|(_, report)| report.hidden).sum();
    remarks.extend((hidden > 0).then(|| format!("Ignores hid {}.", count(hidden, "difference"))));
    remarks.extend(
        (!result.ignored.is_empty()).then(|| format!("Ignored: {}", some_of(&result.ignored, 12))),
    );
    remarks.extend(result.skipped.iter().map(|why| format!("Skipped: {why}")));
    let worst = reports
        .map(|(_, report)| report)
        // The logs of `tflogdiff gate` are deleted when it ends.
        .filter(|report| report.bad.can_be_reread || report.bad.is_snapshot)
        .find(|report| report.divergence.is_some());
    let more = worst.and_then(|report| {
        shlex::try_join(["tflogdiff", &report.good.file, &report.bad.file]).ok()
    });
    remarks.extend(more.map(|command| format!("More: {command}")));
    remarks
}

fn line(stack: &Stack) -> String {
    let Some(report) = &stack.report else {
        return stack.trouble.clone().unwrap_or_default();
    };
    let worst = report.effects.first().map(|effect| effect.kind);
    // If the run has a new error, show that. It says more than that the gate lacks a plan.
    if worst != Some(EffectKind::Error)
        && let Some(reason) = report.gate.as_ref().and_then(wording::undecided)
    {
        return reason;
    }
    let is_reported_by_cause = worst.is_none_or(|worst| worst == EffectKind::Error);
    match report.divergence.as_ref().filter(|_| is_reported_by_cause) {
        Some(divergence) => wording::cause(divergence),
        None => wording::effects(report.effects.iter()),
    }
}

fn line_of_new(stack: &NewStack) -> String {
    if let Some(cause) = &stack.cause {
        return wording::cause(cause);
    }
    if let Some(reason) = stack.gate.as_ref().and_then(wording::undecided) {
        return reason;
    }
    match stack.effects.as_slice() {
        [] => "it has no good log, and its own shows no change".to_owned(),
        effects => wording::effects(effects.iter()),
    }
}

fn failure(stack: &Stack) -> Option<String> {
    stack
        .report
        .as_ref()
        .map_or_else(|| stack.trouble.clone(), wording::failure)
}

fn whole(stack: &Stack) -> String {
    let text = |report: &ComparisonJson| {
        plain(text::report(
            ReportSubject::Comparison(report),
            DEFAULT_WIDTH,
        ))
    };
    stack.report.as_ref().map(text).unwrap_or_default()
}

fn cases(result: &Stacks) -> Vec<Case> {
    let case = |name: &String, failure, text| Case {
        name: name.clone(),
        failure,
        text,
    };
    let paired = result
        .stacks
        .iter()
        .map(|stack| case(&stack.name, failure(stack), whole(stack)));
    let missing = result
        .missing
        .iter()
        .map(|name| case(name, Some(MISSING.to_owned()), String::new()));
    let new = result.new.iter().map(|new| {
        case(
            &new.name,
            new.fails().then(|| line_of_new(new)),
            line_of_new(new),
        )
    });
    let whole_gate = result.trouble.iter().map(|trouble| Case {
        name: "gate".to_owned(),
        failure: Some(trouble.clone()),
        text: String::new(),
    });
    whole_gate.chain(paired).chain(missing).chain(new).collect()
}
