//! Reads the progress and results of `terraform test`, from its terminal output
//! (`run "name"... pass`) and from its log records (`TestFileRunner: starting plan for ...`).

use crate::model::FactKind;
use crate::model::text::pattern;
use crate::parse::terraform::{Diagnostic, DiagnosticOrigin, Event, Milestone, Out, PartSign};

/// The result recorded for a `run` block when the log shows only that it started.
pub(crate) const RAN: &str = "ran";

/// How many bytes at the end of a line are searched for the `... ` before a result. What follows
/// the dots is one or two short words, such as `pass` or `in progress`.
const RESULT_SEARCH_LEN: usize = 16;

pub(super) enum TestLine<'a> {
    /// `main.tftest.hcl... in progress`
    File(&'a str),
    /// `run "name"... pass`
    Run { name: &'a str, result: &'a str },
    /// `Success! 2 passed, 0 failed.`
    Summary { has_passed: bool },
}

pub(super) fn parse(text: &str) -> Option<TestLine<'_>> {
    let tail = &text.as_bytes()[text.len().saturating_sub(RESULT_SEARCH_LEN)..];
    if tail.windows("... ".len()).any(|dots| dots == b"... ")
        && let Some((before_dots, result)) = text.rsplit_once("... ")
    {
        let name = before_dots
            .trim_start()
            .strip_prefix("run \"")
            .and_then(|name| name.strip_suffix('"'));
        if let Some(name) = name {
            return Some(TestLine::Run { name, result });
        }
        let is_file = pattern!(r"^[^ ]+\.t(?:f|ofu)test\.(?:hcl|json)$").is_match(before_dots);
        return is_file.then_some(TestLine::File(before_dots));
    }
    let has_passed = text.starts_with("Success! ");
    let is_summary = (has_passed || text.starts_with("Failure! ")) && text.contains(" passed, ");
    is_summary.then_some(TestLine::Summary { has_passed })
}

#[derive(Default)]
pub(super) struct TestReader {
    /// The test file that the following `run` lines belong to.
    file: String,
}

impl TestReader {
    pub(super) fn emit(&mut self, line: TestLine<'_>, out: &mut Out<'_>) {
        out.emit(Event::Milestone(Milestone::TestShown));
        match line {
            TestLine::File(file) => file.clone_into(&mut self.file),
            TestLine::Run { name, result } => emit_result(&self.file, name, result, out),
            TestLine::Summary { has_passed } => out.emit(Event::Milestone(if has_passed {
                Milestone::TestsPassed
            } else {
                Milestone::TestsFailed
            })),
        }
    }
}

/// Emits the result of the `run` block called `name`, and marks the end of that block.
pub(super) fn emit_result(file: &str, name: &str, result: &str, out: &mut Out<'_>) {
    out.fact(Some(&format!("run.{name}")), FactKind::Test, file, result);
    out.emit(Event::Part(
        &format!("{file}/{name}"),
        PartSign::Over(Some(result)),
    ));
}

/// Emits what a log record says about a test. Returns `true` if the caller need not read the record
/// any further. A record that only marks the progress of a `run` block returns `false`.
pub(in crate::parse::terraform) fn read_record(text: &str, out: &mut Out<'_>) -> bool {
    // The address that stands for a `run` block: `main.tftest.hcl/setup` and `run.setup` both
    // become `run.setup`.
    let vertex = |name: &str| format!("run.{}", name.rsplit(['/', '.']).next().unwrap_or(name));
    // Track when each `run` block is at work. In an `Event`, such a block is a `Part` of the
    // command. A `starting plan` record is also matched by the second `if` below.
    if let Some((stage, run)) = text
        .strip_prefix("TestFileRunner: ")
        .and_then(|rest| rest.split_once(" for "))
    {
        match stage {
            "starting plan" | "starting apply" => out.emit(Event::Part(run, PartSign::AtWork)),
            "completed plan" | "completed apply" => out.emit(Event::Part(run, PartSign::Idle)),
            "starting destroy plan" | "called destroy" => {
                out.emit(Event::Part(run, PartSign::Over(None)))
            }
            _ => {}
        }
    }

    if let Some(rest) = text.strip_prefix("TestSuiteRunner: found ") {
        // The count is the fourth word of `2 files with 5 run blocks`.
        if let Some(Ok(count)) = rest.split(' ').nth(3).map(str::parse) {
            out.emit(Event::TestRuns(count));
        }
    } else if let Some(name) = text.strip_prefix("TestFileRunner: starting plan for ") {
        // The empty string takes the place of the test file's name.
        out.fact(Some(&vertex(name)), FactKind::Test, "", RAN);
    } else if text.starts_with("EvalContext.Evaluate for ") {
        out.emit(Event::Milestone(Milestone::TestEvaluated));
    } else if let Some(rest) = text.strip_prefix("EvalContext.Evaluate: test assertion failed for ")
    {
        out.emit(Event::Diagnostic(Diagnostic {
            origin: DiagnosticOrigin::Logged,
            vertex: rest.split(' ').next().map(vertex),
            summary: "Test assertion failed".into(),
            ..Diagnostic::default()
        }));
    } else {
        return false;
    }
    true
}
