//! The outline of `triage`. For each cause of failure the outline gives how many runs failed that
//! way, the condition that sets those runs apart from the passing runs, a remedy, and a log to
//! read.
//!
//! An outline is what a report says, in no particular format. A run is one of the logs that
//! `triage` read.

use super::{Attachment, Block, Headline, Outline, ToOutline, Tone};
use crate::report::amounts::{count, some_joined};
use crate::report::json::{ExplanationJson, FailureGroup, FlakyTest, TriageJson, brief_addresses};

/// The limit on the causes that are listed, and on the skipped files.
const MAX_LISTED: usize = 20;
const MAX_DETAIL_LINES: usize = 8;
const MAX_LOGS: usize = 200;

impl ToOutline for TriageJson {
    fn outline(&self) -> Outline<'_> {
        let mut blocks = Vec::new();
        let (broken, flaky): (Vec<_>, Vec<_>) = self
            .tests
            .iter()
            .partition(|it| it.failing.count == it.failing.of);
        add_tests(&mut blocks, "Flaky tests", &flaky);
        add_tests(&mut blocks, "Tests that always fail", &broken);
        for group in self.failures.iter().take(MAX_LISTED) {
            add_failure(&mut blocks, group, self.runs);
        }
        add_left_out(&mut blocks, self.failures.len(), "rarer failure");
        if !self.skipped.is_empty() {
            blocks.push(Block::Heading("Skipped"));
        }
        for skipped in self.skipped.iter().take(MAX_LISTED) {
            blocks.push(Block::Line(skipped.reason.clone()));
        }
        add_left_out(&mut blocks, self.skipped.len(), "skipped file");
        Outline::new(headline(self), blocks)
    }
}

fn headline(triage: &TriageJson) -> Headline<'static> {
    let runs = count(triage.runs, "run");
    let failing = triage.runs - triage.passing;
    if failing == 0 {
        return Headline::new("passing", Tone::Fine, format!("{runs}, and none failed"));
    }
    let has_flaky_test = triage
        .tests
        .iter()
        .any(|it| it.failing.count < it.failing.of);
    let answer = if triage.passing == 0 && !has_flaky_test {
        "failing"
    } else {
        "flaky"
    };
    let is_explained = |it: &&FailureGroup| it.advice.is_some() || !it.explanations.is_empty();
    let explained = triage.failures.iter().filter(is_explained).count();
    let mut parts = Vec::new();
    if explained > 0 {
        parts.push(count(explained, "cause"));
    }
    if explained < triage.failures.len() {
        parts.push(count(
            triage.failures.len() - explained,
            "unexplained failure",
        ));
    }
    let caption = format!(
        "{failing} of {runs} did not succeed, with {}",
        parts.join(" and ")
    );
    Headline::new(answer, Tone::Alarming, caption)
}

fn add_tests(blocks: &mut Vec<Block<'_>>, heading: &'static str, tests: &[&FlakyTest]) {
    if tests.is_empty() {
        return;
    }
    let row = |test: &&FlakyTest| {
        vec![
            test.name.clone(),
            format!(
                "failed in {} of {}",
                test.failing.count,
                count(test.failing.of, "run")
            ),
        ]
    };
    blocks.extend([
        Block::Heading(heading),
        Block::Table(tests.iter().take(MAX_LISTED).map(row).collect()),
    ]);
    add_left_out(blocks, tests.len(), "more test");
}

/// Adds a note on how many of `total` items did not fit in `MAX_LISTED`, if any.
fn add_left_out(blocks: &mut Vec<Block<'_>>, total: usize, noun: &str) {
    if total > MAX_LISTED {
        let rest = count(total - MAX_LISTED, noun);
        let note = format!("and {rest}; --format json lists them all");
        blocks.push(Block::Note(note));
    }
}

fn add_failure(blocks: &mut Vec<Block<'_>>, group: &FailureGroup, runs: usize) {
    let cause = &group.cause;
    blocks.push(Block::Title(format!(
        "{} of {runs}: {}: {}",
        group.logs.len(),
        cause.place(),
        cause.summary
    )));
    // Keep the last lines, since Terraform prints the message after the source snippet.
    let detail = &cause.detail.own[cause.detail.own.len().saturating_sub(MAX_DETAIL_LINES)..];
    if !detail.is_empty() {
        let rows = detail.iter().map(|line| vec![format!("  {line}")]);
        blocks.push(Block::Table(rows.collect()));
    }
    if group.instances.len() > 1 {
        let instances = brief_addresses(&group.instances);
        blocks.push(Block::Line(format!("It fails at {instances}")));
    }
    blocks.extend(explanations(group).into_iter().map(Block::Line));
    blocks.push(Block::Note(log_to_read(group)));
    blocks.push(Block::Folded {
        title: count(group.logs.len(), "log"),
        content: Attachment::Text(some_joined(&group.logs, MAX_LOGS, "\n")),
    });
}

fn explanations(group: &FailureGroup) -> Vec<String> {
    let throttled = group
        .advice
        .as_ref()
        .map(|it| format!("The API throttled it. Remedy: {it}"));
    let Some((best, others)) = group.explanations.split_first() else {
        return vec![throttled.unwrap_or_else(|| unexplained(group))];
    };
    let mut lines = vec![
        format!("It fails when {}", condition(best)),
        format!("Remedy: {}", best.remedy),
    ];
    for other in others {
        lines.push(format!("Or, fitting as well, when {}", condition(other)));
    }
    lines.extend(throttled);
    lines
}

/// `it runs at the same time as a.b: 6 of 6 failing, 0 of 12 passing (p < 0.001)`
fn condition(explanation: &ExplanationJson) -> String {
    let failing = &explanation.failing;
    let passing = &explanation.passing;
    let chance = if explanation.p < 0.001 {
        "p < 0.001".to_owned()
    } else {
        format!("p = {:.3}", explanation.p)
    };
    format!(
        "{}: {} of {} failing, {} of {} passing ({chance})",
        explanation.summary, failing.count, failing.of, passing.count, passing.of
    )
}

fn unexplained(group: &FailureGroup) -> String {
    if group.compared_with == 0 {
        return "No explanation: no run of this command passed, so there is nothing to set it \
                against."
            .to_owned();
    }
    match group.more_runs {
        Some(more) => format!(
            "No explanation yet: these are too few runs to tell a cause from chance. Add about \
             {more} more."
        ),
        None => format!(
            "No explanation: no order, overlap, gap or value in the logs sets these apart from the \
             {} by more than chance.",
            count(group.compared_with, "passing run")
        ),
    }
}

/// `Read: tflogdiff show runs/07.log  (line 310)`. A log that cannot be opened again by its name,
/// such as one inside an archive, is only named.
fn log_to_read(group: &FailureGroup) -> String {
    let mut note = match shlex::try_join(["tflogdiff", "show", &group.example]) {
        Ok(command) if group.can_be_reread => format!("Read: {command}"),
        _ => format!("Read: {}", group.example),
    };
    if let Some(line) = group.cause.bad_line {
        note += &format!("  (line {line})");
    }
    note
}
