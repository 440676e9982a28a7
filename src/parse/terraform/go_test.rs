//! The wording of a provider's acceptance tests: what `go test` prints, and what the test framework
//! (terraform-plugin-testing, or the plugin SDK) says when a step fails.
//!
//! ```text
//! === NAME  TestAccShelf_basic
//!     shelf_test.go:31: Step 1/2 error: Error running apply: exit status 1
//!
//!         Error: creating the shelf: the zone has no capacity left
//! --- FAIL: TestAccShelf_basic (3.12s)
//! ```

use super::{Diagnostic, Event, Milestone, Out, PartSign, Sink, ui};
use crate::model::text::{begins, pattern};
use crate::model::{LineNumber, Walk};
use crate::parse::input::IN_PACKAGE;
use crate::parse::record::Record;

/// The logger of the test framework.
pub(super) const FRAMEWORK: &str = "sdk.helper_resource";

/// A line that `go test` itself prints.
pub(crate) enum GoLine<'a> {
    Started(&'a str),
    Paused(&'a str),
    Continued(&'a str),
    /// The next lines are of another package, whose output `go test -json` has interleaved.
    InPackage {
        package: &'a str,
        test: &'a str,
    },
    /// The next lines are this test's.
    Named(&'a str),
    Ended(&'a str, TestEnd),
    /// The first line of a message from the test, which starts with its file and line.
    Message(&'a str),
    /// `test timed out after 30m0s`. A dump of every goroutine follows.
    TimedOut(&'a str),
    Panicked,
    /// `PASS` or `FAIL` alone, which only sums up.
    Total,
    /// The tests of a package are over. `failure` is the line, if it says that they failed.
    PackageEnded {
        package: &'a str,
        failure: Option<&'a str>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TestEnd {
    Passed,
    Failed,
    Skipped,
}

/// Whether the start of a log shows that it is of acceptance tests. Other Go tests, such as
/// Terratest's, run Terraform as a user does, and are read as ordinary logs.
pub(crate) fn is_acceptance_log(start: &str) -> bool {
    [
        " sdk.helper_resource: ",
        "\"sdk.helper_resource\"",
        "=== RUN   TestAcc",
        "--- FAIL: TestAcc",
    ]
    .iter()
    .any(|sign| memchr::memmem::find(start.as_bytes(), sign.as_bytes()).is_some())
}

/// Whether a line starts an acceptance test, whose name begins with `TestAcc` by convention, or
/// says that a provider's package has failed.
pub(crate) fn starts_acceptance_test(line: &str) -> bool {
    begins(line, "=== RUN   TestAcc")
        || begins(line, "--- FAIL: TestAcc")
        || (begins(line, "FAIL") && line.contains("/terraform-provider-"))
}

/// Where `go test`'s own text starts in a line that a CI runner may have prefixed.
pub(super) fn find_start(line: &str) -> Option<usize> {
    let marker = memchr::memchr(b'=', line.as_bytes())?;
    let rest = line[marker..].strip_prefix("=== ")?;
    rest.get("PAUSE ".len()..)?
        .starts_with("TestAcc")
        .then_some(marker)
}

pub(crate) fn parse(line: &str) -> Option<GoLine<'_>> {
    let text = line.trim_start();
    if let Some(rest) = text.strip_prefix("=== ") {
        let (word, name) = rest.split_once(' ')?;
        return match word {
            "RUN" => Some(GoLine::Started(name.trim())),
            "CONT" => Some(GoLine::Continued(name.trim())),
            "PAUSE" => Some(GoLine::Paused(name.trim())),
            "NAME" => Some(match name.split_once(IN_PACKAGE) {
                Some((test, package)) => GoLine::InPackage {
                    package,
                    test: test.trim(),
                },
                None => GoLine::Named(name.trim()),
            }),
            _ => None,
        };
    }
    if let Some((word, rest)) = text.strip_prefix("--- ").and_then(|it| it.split_once(": ")) {
        let end = match word {
            "PASS" => TestEnd::Passed,
            "FAIL" => TestEnd::Failed,
            "SKIP" => TestEnd::Skipped,
            _ => return None,
        };
        return Some(GoLine::Ended(rest.split(' ').next()?, end));
    }
    if let Some(reason) = line.strip_prefix("panic: ") {
        let is_time_limit = reason.starts_with("test timed out");
        return Some(if is_time_limit {
            GoLine::TimedOut(reason)
        } else {
            GoLine::Panicked
        });
    }
    if line.starts_with("fatal error: ") {
        return Some(GoLine::Panicked);
    }
    if matches!(line, "PASS" | "FAIL") {
        return Some(GoLine::Total);
    }
    if let Some(found) = pattern!(r"^(?:ok|FAIL|\?)\s+(\S+)\s").captures(line) {
        return Some(GoLine::PackageEnded {
            package: found.get(1)?.as_str(),
            failure: line.starts_with("FAIL").then_some(line),
        });
    }
    pattern!(r"^\s+[-.0-9A-Za-z_/]+\.go:[0-9]+: ")
        .is_match(line)
        .then_some(GoLine::Message(text))
}

/// The test that a record of the framework is about.
pub(crate) fn test_of(record: &Record<'_>) -> Option<String> {
    record
        .plugin
        .filter(|plugin| plugin.starts_with(FRAMEWORK))?;
    Some(record.split().1.get("test_name")?.into_owned())
}

/// Whether the first line of a message is the framework's, as it ends a test.
pub(crate) fn is_failure_message(line: &str) -> bool {
    pattern!(r"^\S+ (?:(?:Test)?Step [0-9]|TestCase |Test validation|Error )").is_match(line)
}

/// Emits the error of a failed test. `lines` are a message of `go test`, without its indentation.
pub(crate) fn emit_message(lines: &[String], line: LineNumber, sink: &mut dyn Sink) {
    let Some((first, rest)) = lines.split_first() else {
        return;
    };
    let (place, text) = first.split_once(": ").unwrap_or(("", first));
    let step = pattern!(r"^(?:Test)?Step ([0-9]+)(?:/[0-9]+)?,? ?(?:error: )?").captures(text);
    let text = &text[step.as_ref().map_or(0, |found| found[0].len())..];
    let number = step.as_ref().map(|found| &found[1]);
    let out = &mut Out { line, sink };
    if let Some(number) = number {
        out.emit(Event::Part(
            &format!("step {number}"),
            PartSign::Over(Some("error")),
        ));
    }
    let place = match number {
        Some(number) => format!("in step {number}, at {place}"),
        None => format!("at {place}"),
    };
    for mut error in step_errors(text, rest, number, out) {
        error.source.insert(0, place.clone());
        out.emit(Event::Diagnostic(error));
    }
}

/// The errors of a failed step, from the framework's text. Also emits the walk that failed.
pub(super) fn step_errors(
    first: &str,
    rest: &[String],
    step: Option<&str>,
    out: &mut Out<'_>,
) -> Vec<Diagnostic> {
    if let Some(walk) = walk_in(first) {
        out.emit(Event::Walk(walk, super::WalkSign::Implied));
    }
    let mut errors = quoted_errors(first, rest);
    if errors.is_empty() {
        errors.push(own_error(first, rest));
    }
    for error in &mut errors {
        // A failure in another step is another failure.
        error.expression = step
            .map(|number| format!("step {number}"))
            .unwrap_or_default();
    }
    errors
}

/// Terraform's errors, where the framework's own words say only that it exited with status 1.
fn quoted_errors(first: &str, rest: &[String]) -> Vec<Diagnostic> {
    if !first.contains("exit status") {
        return Vec::new();
    }
    let is_heading = |line: &String| line.starts_with("Error: ") || line.starts_with("Warning: ");
    let parse = |block: &[String]| {
        let mut lines = block.to_vec();
        lines[0] = block[0].strip_prefix("Error: ")?.to_owned();
        let mut error = ui::parse_diagnostic(&lines);
        // The same error means something else in the clean-up, or where another was expected.
        if !first.starts_with("Error running") || first.contains("post-test") {
            let context = first.trim_end_matches(": exit status 1");
            error.source.insert(0, context.to_owned());
        }
        Some(error)
    };
    let blocks = rest.chunk_by(|_, next| !is_heading(next));
    blocks.filter_map(parse).collect()
}

/// An error that the framework found itself, such as a failed check or a plan that is not empty.
fn own_error(first: &str, rest: &[String]) -> Diagnostic {
    let changed = rest.iter().enumerate().find_map(|(index, line)| {
        let heading = pattern!(r"^\s*# (\S+) (?:will be|must be|is tainted)").captures(line)?;
        Some((index, heading[1].to_owned()))
    });
    // Terraform's legend before the first resource says nothing.
    let start = changed.as_ref().map_or(0, |(index, _)| *index);
    let detail = rest[start..]
        .iter()
        .map(String::as_str)
        .filter(|line| !line.trim().is_empty());
    let checked = pattern!(r"(?:^|: )((?:data\.|module\.)?[a-z0-9]+_\w+\.[-\w.\[\]]+)(?::| -) ")
        .captures(first);
    Diagnostic {
        summary: first.into(),
        detail: itertools::join(detail, "\n"),
        vertex: changed
            .map(|(_, vertex)| vertex)
            .or(checked.map(|found| found[1].to_owned())),
        ..Diagnostic::default()
    }
}

/// The walk that the first line of the framework's error is about.
fn walk_in(text: &str) -> Option<Walk> {
    let start = text.split(": exit status").next()?.to_lowercase();
    let walks = [
        ("check failed", Walk::Apply),
        ("destroy", Walk::Destroy),
        ("import", Walk::Import),
        ("plan", Walk::Plan),
        ("refresh", Walk::Refresh),
        ("apply", Walk::Apply),
    ];
    let (_, walk) = walks.into_iter().find(|(word, _)| start.contains(word))?;
    Some(walk)
}

impl TestEnd {
    pub(crate) fn milestone(self) -> Milestone {
        match self {
            TestEnd::Passed => Milestone::OtherDone,
            TestEnd::Failed => Milestone::Failed,
            TestEnd::Skipped => Milestone::TestSkipped,
        }
    }
}
