//! The outline of a comparison of many stacks, from two folders or from `gate`. It gives the
//! overall answer, a row for each stack that differs or fails, and their full reports.
//!
//! An outline is what a report says, in no particular format. A stack is one Terraform
//! configuration, with a good log (the baseline) and a bad log (the one under test). A `Gate` is
//! the result of `--fail-on` for one stack, whichever subcommand ran. A comparison's `divergence`
//! is its main cause, which it has only if the logs differ.

use indexmap::{IndexMap, IndexSet};

use super::{Attachment, Block, Headline, Outline, TestCase, Tests, ToOutline, Tone};
use crate::model::{ChangeKind, EffectKind, Gate, GateResult, Role, Verdict};
use crate::report::amounts::{count, some_of};
use crate::report::json::{ComparisonJson, FindingJson, NewStack, Stack, Stacks, brief_addresses};
use crate::report::wording;

const MISSING: &str = "it has no bad log, so it may not have run";

/// At most this many stacks get their full report included.
const MAX_REPORTS: usize = 100;
const MAX_CAVEATS: usize = 12;
const MAX_STACKS_PER_CAVEAT: usize = 3;
const MAX_IGNORED_NAMES: usize = 12;

pub(crate) struct StackRow<'a> {
    pub fails: bool,
    pub name: &'a str,
    /// The verdict, or why there is none.
    pub state: String,
    pub description: String,
}

impl StackRow<'_> {
    pub(crate) fn sign(&self) -> &'static str {
        if self.fails { "✗" } else { "·" }
    }

    pub(crate) fn cells(&self) -> Vec<String> {
        let cells = [self.sign(), self.name, &self.state, &self.description];
        cells.map(str::to_owned).to_vec()
    }
}

impl ToOutline for Stacks {
    fn outline(&self) -> Outline<'_> {
        let rows = rows(self);
        let failing = rows.iter().filter(|row| row.fails).count();
        let mut blocks = Vec::new();
        if let Some(error) = &self.error {
            blocks.push(Block::Line(error.clone()));
        }
        if let Some(gate) = any_gate(self) {
            let stacks = count(failing, "stack");
            let verb = if failing == 1 { "fails" } else { "fail" };
            let kinds = wording::listed(gate.fail_on.iter().map(ToString::to_string));
            let line = format!("gate: {stacks} {verb} (--fail-on {kinds})");
            blocks.push(Block::Line(line));
        }
        if !rows.is_empty() {
            blocks.push(Block::Stacks(rows));
        }
        blocks.extend(notes(self).into_iter().map(Block::Note));
        let differing = self.stacks.iter().filter(|stack| stack.differs());
        for stack in differing.take(MAX_REPORTS) {
            if let Some(content) = full_report(stack) {
                let title = stack.name.clone();
                blocks.push(Block::Folded { title, content });
            }
        }
        blocks.extend(unchanged(self));
        Outline {
            tests: Some(Tests::Many {
                suite: "stacks",
                cases: test_cases(self),
            }),
            ..Outline::new(headline(self, failing), blocks)
        }
    }
}

fn reports(result: &Stacks) -> impl Iterator<Item = &ComparisonJson> {
    result.stacks.iter().flat_map(|stack| &stack.report)
}

/// The gate of any one stack. All of them have the same `--fail-on`.
fn any_gate(result: &Stacks) -> Option<&Gate> {
    let of_compared = reports(result).flat_map(|report| &report.gate);
    let of_new = result.new.iter().flat_map(|stack| &stack.gate);
    of_compared.chain(of_new).next()
}

fn headline(result: &Stacks, failing: usize) -> Headline<'static> {
    let caption = totals(result);
    if result.error.is_some() {
        return Headline::new("fails", Tone::Alarming, caption);
    }
    match (result.is_gated, failing) {
        (true, 0) => Headline::new("passes", Tone::Fine, caption),
        (true, _) => Headline::new("fails", Tone::Alarming, caption),
        (false, 0) => Headline::new("same", Tone::Fine, caption),
        (false, _) => Headline::new("different", Tone::Alarming, caption),
    }
}

/// `5 stacks: 1 different, 1 new, 3 the same`
fn totals(result: &Stacks) -> String {
    let total = result.stacks.len() + result.unpaired.len();
    if total == 0 && result.error.is_some() {
        return "0 stacks were compared".to_owned();
    }
    let different = result.stacks.iter().filter(|stack| stack.differs());
    let not_compared = result.stacks.iter().filter(|stack| stack.trouble.is_some());
    let same = reports(result).filter(|report| report.divergence.is_none());
    let counts = [
        (different.count(), "different"),
        (not_compared.count(), "not compared"),
        (result.missing.len(), "missing"),
        (result.new.len(), "new"),
        (same.count(), "the same"),
    ];
    let counts = counts
        .into_iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, state)| format!("{number} {state}"));
    format!("{}: {}", count(total, "stack"), wording::listed(counts))
}

/// A row for each stack that differs or fails, with those that fail first.
fn rows(result: &Stacks) -> Vec<StackRow<'_>> {
    let mut rows = Vec::new();
    for stack in &result.stacks {
        let fails = failure(stack).is_some();
        if !fails && !stack.differs() {
            continue;
        }
        rows.push(StackRow {
            fails,
            name: &stack.name,
            state: match &stack.report {
                Some(report) => report.verdict.to_string(),
                None => "error".to_owned(),
            },
            description: describe(stack),
        });
    }
    rows.extend(result.missing.iter().map(|name| StackRow {
        fails: true,
        name,
        state: "missing".to_owned(),
        description: MISSING.to_owned(),
    }));
    rows.extend(result.new.iter().map(|stack| StackRow {
        fails: stack.fails(),
        name: &stack.name,
        state: "new".to_owned(),
        description: describe_new(stack),
    }));
    rows.sort_by_key(|row| !row.fails);
    rows
}

/// The names of the stacks that have no row, so that a reader can check that one was compared.
fn unchanged(result: &Stacks) -> Option<Block<'static>> {
    let same = result.stacks.iter();
    let same = same.filter(|stack| !stack.differs() && failure(stack).is_none());
    let names: Vec<_> = same.map(|stack| stack.name.as_str()).collect();
    if names.is_empty() {
        return None;
    }
    Some(Block::Folded {
        title: count(names.len(), "unchanged stack"),
        content: Attachment::Text(names.join("\n")),
    })
}

/// The notes under the table: warnings, what was not compared or was ignored, and a command that
/// shows more.
fn notes(result: &Stacks) -> Vec<String> {
    let named = result.stacks.iter();
    let mut notes = caveats(named.filter_map(|it| Some((&it.name, it.report.as_ref()?))));
    let hidden: usize = reports(result).map(|report| report.hidden).sum();
    if hidden > 0 {
        notes.push(format!("Ignores hid {}.", count(hidden, "difference")));
    }
    if !result.ignored.is_empty() {
        notes.push(format!(
            "Ignored: {}",
            some_of(&result.ignored, MAX_IGNORED_NAMES)
        ));
    }
    notes.extend(result.skipped.iter().map(|why| format!("Skipped: {why}")));
    // The stacks are sorted worst first. Skip a stack if its bad log cannot be opened again. For
    // example, `tflogdiff gate` deletes its logs when it ends.
    let worst = reports(result)
        .filter(|report| report.bad.can_be_reread || report.bad.is_snapshot)
        .find(|report| report.divergence.is_some());
    if let Some(report) = worst
        && let Ok(command) = shlex::try_join(["tflogdiff", &report.good.file, &report.bad.file])
    {
        notes.push(format!("More: {command}"));
    }
    notes
}

/// One line for each caveat, with the stacks that it applies to. A caveat is a warning, a new API
/// call, or a thing that was not compared. A stack whose two logs are the same has no row, so its
/// warnings appear only here.
pub(super) fn caveats<'a>(
    reports: impl Iterator<Item = (&'a String, &'a ComparisonJson)>,
) -> Vec<String> {
    let mut stacks_by_caveat: IndexMap<String, Vec<&String>> = IndexMap::new();
    for (name, report) in reports {
        let warnings = report.warnings.iter().map(|it| format!("Warning: {it}"));
        let gaps = report.not_compared.iter();
        let gaps = gaps.map(|it| format!("Not compared: {it}"));
        let operations = report.new_operations.iter();
        let operations =
            operations.map(|it| format!("New API call, which may need a permission: {it}"));
        for caveat in warnings.chain(operations).chain(gaps) {
            let names = stacks_by_caveat.entry(caveat).or_default();
            names.push(name);
        }
    }
    let left_out = stacks_by_caveat.len().saturating_sub(MAX_CAVEATS);
    let mut lines: Vec<String> = stacks_by_caveat
        .into_iter()
        .take(MAX_CAVEATS)
        .map(|(caveat, names)| format!("{caveat} ({})", some_of(&names, MAX_STACKS_PER_CAVEAT)))
        .collect();
    if left_out > 0 {
        lines.push(format!("and {left_out} more; --format json lists them all"));
    }
    lines
}

/// The last cell of a stack's row: the most useful thing to say about it in one line.
fn describe(stack: &Stack) -> String {
    match &stack.report {
        Some(report) => describe_report(report),
        None => stack.trouble.clone().unwrap_or_default(),
    }
}

pub(super) fn describe_report(report: &ComparisonJson) -> String {
    // The effects are the errors, drift and actions that only the bad run has, worst first.
    let worst = report.effects.first().map(|effect| effect.kind);
    let has_new_error = worst == Some(EffectKind::Error);
    // If the gate can neither pass nor fail, say why. A new error takes priority, since it tells
    // the reader more.
    if !has_new_error && let Some(reason) = report.gate.as_ref().and_then(wording::undecided) {
        return reason;
    }
    let effects = wording::effects(report.effects.iter());
    let Some(divergence) = &report.divergence else {
        return effects;
    };
    let mut cause = with_other_failures(divergence, &report.findings);
    if report.verdict == Verdict::Fixed && divergence.is_failure() {
        cause.insert_str(0, "in the good run, ");
    }
    // The main cause describes an error or a warning best, and is all there is to say if there are
    // no effects.
    if !worst.is_some_and(EffectKind::needs_plan) {
        return cause;
    }
    if !differs_only_in_values(report) {
        return effects;
    }
    // Both runs take these actions, so naming them helps only to say what the gate refuses.
    match &report.gate {
        Some(gate) if gate.result == GateResult::Fails => {
            format!("{effects}, with other values: {cause}")
        }
        _ => cause,
    }
}

fn differs_only_in_values(report: &ComparisonJson) -> bool {
    let mut differences = report.findings.iter().filter(|it| it.role != Role::Note);
    differences.all(|it| {
        matches!(
            it.kind,
            ChangeKind::Attribute | ChangeKind::Output | ChangeKind::Call
        )
    })
}

/// The main cause, with the other vertices that failed of their own accord. They come before the
/// message, since a terminal cuts a long line short.
fn with_other_failures(main: &FindingJson, findings: &[FindingJson]) -> String {
    let failures = findings
        .iter()
        .filter(|it| it.is_failure() && it.role == Role::Cause);
    let others: IndexSet<_> = failures
        .filter_map(|it| it.vertex.as_ref())
        .filter(|vertex| Some(*vertex) != main.vertex.as_ref())
        .collect();
    if others.is_empty() {
        return wording::cause(main);
    }
    let others = brief_addresses(&Vec::from_iter(others));
    format!("{} (and at {others}): {}", main.place(), main.summary)
}

fn describe_new(stack: &NewStack) -> String {
    if let Some(cause) = &stack.cause {
        return wording::cause(cause);
    }
    if let Some(reason) = stack.gate.as_ref().and_then(wording::undecided) {
        return reason;
    }
    if stack.effects.is_empty() {
        return "it has no good log, and its own shows no change".to_owned();
    }
    wording::effects(stack.effects.iter())
}

/// Why a stack fails, or `None` if it passes.
fn failure(stack: &Stack) -> Option<String> {
    match &stack.report {
        Some(report) => wording::failure(report),
        None => stack.trouble.clone(),
    }
}

fn full_report(stack: &Stack) -> Option<Attachment<'_>> {
    Some(Attachment::Report(stack.report.as_ref()?))
}

fn test_cases(result: &Stacks) -> Vec<TestCase<'_>> {
    let mut cases = Vec::new();
    if let Some(error) = &result.error {
        cases.push(TestCase {
            name: "gate",
            failure: Some(error.clone()),
            output: None,
        });
    }
    cases.extend(result.stacks.iter().map(|stack| TestCase {
        name: &stack.name,
        failure: failure(stack),
        output: full_report(stack),
    }));
    cases.extend(result.missing.iter().map(|name| TestCase {
        name,
        failure: Some(MISSING.to_owned()),
        output: None,
    }));
    cases.extend(result.new.iter().map(|stack| TestCase {
        name: &stack.name,
        failure: stack.fails().then(|| describe_new(stack)),
        output: Some(Attachment::Text(describe_new(stack))),
    }));
    cases
}
