//! Renders the result of `triage`. For each cause of failure it gives how many runs it hit, the
//! condition that sets them apart from the passing runs, a remedy, and a log to read.

use super::amounts::{count, some_of};
use super::json::{ExplanationJson, FailureGroup, TriageJson, fold};
use super::outline::{self, Block, Outline, Tone};
use super::{Format, Unwritable};

const MAX_FAILURES: usize = 20;
const MAX_DETAIL_LINES: usize = 8;

pub(crate) fn render(triage: &TriageJson, format: Format) -> Result<String, Unwritable> {
    outline::render(triage, format, outline)
}

fn outline(triage: &TriageJson) -> Outline {
    let (runs, failing) = (count(triage.runs, "run"), triage.runs - triage.passing);
    let failed = format!(
        "{failing} of {runs} did not succeed, with {}",
        count(triage.failures.len(), "cause")
    );
    let (answer, tone, explanation) = match (failing, triage.passing) {
        (0, _) => ("passing", Tone::Fine, format!("{runs}, and none failed")),
        (_, 0) => ("failing", Tone::Alarming, failed),
        _ => ("flaky", Tone::Alarming, failed),
    };
    let mut blocks: Vec<_> = triage
        .failures
        .iter()
        .take(MAX_FAILURES)
        .flat_map(|group| failure(group, triage.runs))
        .collect();
    blocks.extend(more(triage.failures.len(), "rarer cause"));
    blocks.extend((!triage.skipped.is_empty()).then_some(Block::Heading("Skipped")));
    blocks.extend(
        triage
            .skipped
            .iter()
            .take(MAX_FAILURES)
            .map(|it| Block::Line(it.reason.clone())),
    );
    blocks.extend(more(triage.skipped.len(), "skipped file"));
    Outline {
        answer,
        tone,
        explanation,
        blocks,
    }
}

fn more(all: usize, noun: &str) -> Option<Block> {
    let rest = all.checked_sub(MAX_FAILURES).filter(|rest| *rest > 0)?;
    Some(Block::Remark(format!(
        "and {}; --format json lists them all",
        count(rest, noun)
    )))
}

fn failure(group: &FailureGroup, runs: usize) -> Vec<Block> {
    let cause = &group.cause;
    let mut blocks = vec![Block::Title(format!(
        "{} of {runs}: {}: {}",
        group.logs.len(),
        cause.place(),
        cause.summary
    ))];
    // Keep the last lines, since Terraform prints the message after the source snippet.
    let detail = &cause.detail[cause.detail.len().saturating_sub(MAX_DETAIL_LINES)..];
    let detail: Vec<_> = detail
        .iter()
        .map(|line| vec![format!("  {line}")])
        .collect();
    blocks.extend((!detail.is_empty()).then_some(Block::Table(detail)));
    blocks.extend(
        (group.instances.len() > 1)
            .then(|| Block::Line(format!("It fails at {}", fold(&group.instances)))),
    );
    for (index, found) in group.explanations.iter().enumerate() {
        blocks.push(Block::Line(format!(
            "{} when {}: {}",
            if index == 0 {
                "It fails"
            } else {
                "Or, fitting as well,"
            },
            found.summary,
            counts(found)
        )));
        blocks.extend((index == 0).then(|| Block::Line(format!("Remedy: {}", found.remedy))));
    }
    blocks.extend(
        group
            .explanations
            .is_empty()
            .then(|| Block::Line(unexplained(group))),
    );
    let command = shlex::try_join(["tflogdiff", "show", &group.example])
        .ok()
        .filter(|_| group.can_be_reread);
    let line = cause
        .bad_line
        .map(|line| format!("  (line {line})"))
        .unwrap_or_default();
    blocks.push(Block::Remark(format!(
        "Read: {}{line}",
        command.as_ref().unwrap_or(&group.example)
    )));
    blocks.push(Block::Folded(
        count(group.logs.len(), "log"),
        some_of(&group.logs, 200).replace(", ", "\n"),
    ));
    blocks
}

fn counts(
    ExplanationJson {
        failing,
        passing,
        p,
        ..
    }: &ExplanationJson,
) -> String {
    let chance = if *p < 0.001 {
        "p < 0.001".to_owned()
    } else {
        format!("p = {p:.3}")
    };
    format!(
        "{} of {} failing, {} of {} passing ({chance})",
        failing.count, failing.of, passing.count, passing.of
    )
}

fn unexplained(group: &FailureGroup) -> String {
    match (group.compared_with, group.more_runs) {
        (0, _) => {
            "No explanation: no run of this command passed, so there is nothing to set it against."
                .to_owned()
        }
        (_, Some(more)) => {
            format!(
                "No explanation yet: these are too few runs to tell a cause from chance. Add about {more} more."
            )
        }
        (passing, None) => format!(
            "No explanation: no order, overlap, gap or value in the logs sets these apart from the {} by more than chance.",
            count(passing, "passing run")
        ),
    }
}
