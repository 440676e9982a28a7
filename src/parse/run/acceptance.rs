//! Sorts the lines of a provider's acceptance tests by test.
//!
//! `go test` runs tests in parallel and names the test before its lines, and the test framework
//! puts `test_name` on each of its records. A provider's own records name no test, so they can be
//! given to one only while it runs alone. Each test then becomes a command of its own.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::go_packages::GoPackages;
use crate::model::text::head;
use crate::model::{ACCEPTANCE_TEST, LineNumber};
use crate::parse::input::{BREAK, is_stopped_job};
use crate::parse::record::{Entry, Record};
use crate::parse::terraform::go_test::{self, GoLine, TestEnd};
use crate::parse::terraform::{self, Diagnostic, Event, JobStep, Sink};

/// The name under which a failure is listed if it belongs to no one test.
const WHOLE_RUN: &str = "go test";
/// The same for a step of the CI job that failed although none of its tests did.
const JOB_STEP: &str = "the CI job";
const MAX_MESSAGES: usize = 20;
const MAX_MESSAGE_LINES: usize = 200;
const MAX_LINE_LEN: usize = 4096;
/// How far `go test` indents the later lines of a message.
const MESSAGE_INDENT: &str = "        ";

#[derive(Default)]
pub(super) struct TestSorter {
    tests: IndexMap<String, GoTest>,
    /// The indexes in `tests` of those that are running, and have no subtest that is.
    running: BTreeSet<usize>,
    /// The test that `go test` named last.
    named: Option<usize>,
    /// The test that the last record was given to. Its later lines follow it.
    of_last_record: Option<usize>,
    section: OutputSection,
    /// Whether the log holds Terraform's own records, as with `TF_ACC_LOG_PATH`. Its commands are
    /// then read as they would be in any log.
    has_core: bool,
    packages: GoPackages,
    job_step: JobStep,
    /// Whether a failure has been seen in `job_step`, which then explains its exit code.
    has_failure_in_step: bool,
}

/// What the next line of text is part of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum OutputSection {
    #[default]
    Other,
    /// The message that the named test keeps.
    Message,
    /// A message that is of no interest, or the goroutines after a time limit.
    Skipped,
    /// The panic of this test.
    Panic(usize),
}

#[derive(Default)]
struct GoTest {
    first_line: LineNumber,
    end: Option<(TestEnd, LineNumber)>,
    /// The framework's messages about failures, or else the test's last message.
    messages: Vec<TestMessage>,
    /// What stopped the test from outside, such as the time limit.
    stopped_by: Option<Diagnostic>,
    has_panicked: bool,
    /// Whether the last of `messages` may go on, after lines of another package.
    is_in_message: bool,
}

struct TestMessage {
    first_line: LineNumber,
    /// Never empty.
    lines: Vec<String>,
}

/// Where an entry is to be read.
pub(super) enum Destination<'a> {
    Test(&'a str),
    /// Among the lines that belong to no test.
    Shared,
    /// The sorter has read it.
    Nowhere,
}

impl TestSorter {
    pub(super) fn sort(&mut self, line: LineNumber, entry: &Entry<'_>) -> Destination<'_> {
        let test = match entry {
            Entry::Record(record) => self.record(line, record),
            Entry::Machine(_) => None,
            Entry::Text(text) => {
                if let Some(parsed) = go_test::parse(text) {
                    self.go_line(line, parsed);
                    if !matches!(self.section, OutputSection::Panic(_)) {
                        return Destination::Nowhere;
                    }
                } else if self.section == OutputSection::Message {
                    self.extend_message(text);
                } else if self.section == OutputSection::Other && *text != BREAK {
                    self.job_step.output(text);
                }
                match self.section {
                    OutputSection::Message | OutputSection::Skipped => return Destination::Nowhere,
                    OutputSection::Panic(test) => Some(test),
                    OutputSection::Other => self.of_last_record,
                }
            }
        };
        let name = test.and_then(|test| self.tests.get_index(test));
        name.map_or(Destination::Shared, |(name, _)| Destination::Test(name))
    }

    /// Reads a CI runner's own line.
    pub(super) fn notice(&mut self, text: &str, line: LineNumber) {
        if !self.job_step.fails_with(text) {
            if self.job_step.notice(text) {
                self.has_failure_in_step = false;
                self.section = OutputSection::Other;
            }
            return;
        }
        let error = self.job_step.fail(text.trim_start_matches("Error: "));
        // After a panic, the tests that were running never end.
        if !self.running.is_empty() && (is_stopped_job(text) || !self.has_failure_in_step) {
            self.stop_running(&error.summary, line);
        } else if !self.has_failure_in_step {
            let test = self.index_of(JOB_STEP, line);
            self.stop(test, error, line);
        }
    }

    fn record(&mut self, line: LineNumber, record: &Record<'_>) -> Option<usize> {
        self.section = OutputSection::Other;
        self.has_core |= terraform::starts_command(record);
        self.of_last_record = match go_test::test_of(record) {
            Some(name) => {
                let test = self.index_of(&name, line);
                if record.text.starts_with("Finished TestCase") {
                    self.running.remove(&test);
                } else if self.tests[test].end.is_none() {
                    self.running.insert(test);
                }
                Some(test)
            }
            None if self.has_core => None,
            None => self.only_running(),
        };
        self.of_last_record
    }

    fn only_running(&self) -> Option<usize> {
        let first = self.running.first().copied();
        if self.running.len() == 1 { first } else { None }
    }

    fn index_of(&mut self, name: &str, line: LineNumber) -> usize {
        let name = self.packages.unique_name(name);
        self.tests.get_index_of(&*name).unwrap_or_else(|| {
            let test = GoTest {
                first_line: line,
                ..GoTest::default()
            };
            self.tests.insert_full(name.into_owned(), test).0
        })
    }

    fn go_line(&mut self, line: LineNumber, parsed: GoLine<'_>) {
        let previous = std::mem::take(&mut self.section);
        self.of_last_record = None;
        if let Some(named) = self.named {
            self.tests[named].is_in_message = previous == OutputSection::Message;
        }
        match parsed {
            GoLine::Started(name) => {
                self.packages.note_start(name);
                self.end_earlier_subtests(name, line);
                self.run(name, line);
            }
            GoLine::Continued(name) => self.run(name, line),
            GoLine::InPackage { package, test } => {
                self.packages.switch_to(package);
                // A test that is about to start gets its name only then.
                self.named = self.tests.get_index_of(&*self.packages.unique_name(test));
                if self.named.is_some_and(|it| self.tests[it].is_in_message) {
                    self.section = OutputSection::Message;
                }
            }
            GoLine::Paused(name) => {
                let test = self.index_of(name, line);
                self.running.remove(&test);
            }
            GoLine::Named("") => self.named = None,
            GoLine::Named(name) => self.named = Some(self.index_of(name, line)),
            GoLine::Ended(name, end) => self.end(name, end, line),
            GoLine::Message(text) => self.begin_message(text, line),
            GoLine::TimedOut(reason) => self.stop_running(reason, line),
            // A panic that is recovered and raised again prints a second heading.
            GoLine::Panicked if matches!(previous, OutputSection::Panic(_)) => {
                self.section = previous
            }
            GoLine::Panicked => self.begin_panic(line),
            GoLine::Total => {}
            GoLine::PackageEnded { package, failure } => {
                let has_failed_test = self.packages.end();
                // The package did not build, or failed outside its tests.
                if let Some(words) = failure
                    && !has_failed_test
                {
                    let test = self.index_of(&format!("{WHOLE_RUN} {package}"), line);
                    self.stop(test, error_saying(&words.replace('\t', " ")), line);
                }
            }
        }
    }

    fn run(&mut self, name: &str, line: LineNumber) {
        let test = self.index_of(name, line);
        if let Some((parent, _)) = self.packages.unique_name(name).rsplit_once('/')
            && let Some(parent) = self.tests.get_index_of(parent)
        {
            self.running.remove(&parent);
        }
        if self.tests[test].end.is_none() {
            self.running.insert(test);
        }
        self.named = Some(test);
    }

    /// `go test` prints a subtest's result only when its parent ends, which a time limit may
    /// prevent. But a subtest that has not paused is over once the next one starts.
    fn end_earlier_subtests(&mut self, name: &str, line: LineNumber) {
        let name = self.packages.unique_name(name);
        let Some(parent) = name.rfind('/').map(|slash| &name[..=slash]) else {
            return;
        };
        self.running.retain(|index| {
            let Some((other, test)) = self.tests.get_index_mut(*index) else {
                return false;
            };
            let is_over = other.starts_with(parent);
            if is_over && test.messages.iter().any(TestMessage::is_failure) {
                test.end = Some((TestEnd::Failed, line));
            }
            !is_over
        });
    }

    fn end(&mut self, name: &str, end: TestEnd, line: LineNumber) {
        let index = self.index_of(name, line);
        self.running.remove(&index);
        self.named = Some(index);
        if end == TestEnd::Failed {
            self.note_failure();
        }
        // With `-count`, a test runs several times, and one failure fails it.
        let test = &mut self.tests[index];
        if !test.has_failed() {
            test.end = Some((end, line));
        }
    }

    fn begin_message(&mut self, text: &str, line: LineNumber) {
        self.section = OutputSection::Skipped;
        let Some(test) = self.named.map(|index| &mut self.tests[index]) else {
            return;
        };
        test.messages.retain(TestMessage::is_failure);
        let is_wanted = test.messages.is_empty() || go_test::is_failure_message(text);
        if is_wanted && test.messages.len() < MAX_MESSAGES {
            test.messages.push(TestMessage {
                first_line: line,
                lines: vec![head(text, MAX_LINE_LEN).to_owned()],
            });
            self.section = OutputSection::Message;
        }
    }

    fn extend_message(&mut self, text: &str) {
        if let Some(index) = self.named
            && let Some(message) = self.tests[index].messages.last_mut()
            && message.lines.len() < MAX_MESSAGE_LINES
            && text != BREAK
        {
            let text = text
                .strip_prefix(MESSAGE_INDENT)
                .unwrap_or(text.trim_start());
            message.lines.push(head(text, MAX_LINE_LEN).to_owned());
        }
    }

    /// Fails the running tests, or the run as a whole if none is known to be running.
    fn stop_running(&mut self, reason: &str, line: LineNumber) {
        if self.running.is_empty() {
            let whole = self.index_of(WHOLE_RUN, line);
            self.running.insert(whole);
        }
        for index in std::mem::take(&mut self.running) {
            self.stop(index, error_saying(reason), line);
        }
        self.note_failure();
        self.section = OutputSection::Skipped;
    }

    fn stop(&mut self, test: usize, error: Diagnostic, line: LineNumber) {
        self.tests[test].stopped_by = Some(error);
        self.tests[test].end = Some((TestEnd::Failed, line));
        self.has_failure_in_step = true;
    }

    fn note_failure(&mut self) {
        self.packages.note_failure();
        self.has_failure_in_step = true;
    }

    /// A panic in a test's own goroutine follows its `--- FAIL` line. One in the provider ends the
    /// process without naming a test.
    fn begin_panic(&mut self, line: LineNumber) {
        let has_just_failed =
            |index: &usize| self.tests[*index].end == Some((TestEnd::Failed, line - 1));
        let culprit = self
            .named
            .filter(has_just_failed)
            .or_else(|| self.only_running());
        let culprit = culprit.unwrap_or_else(|| self.index_of(WHOLE_RUN, line));
        self.tests[culprit].has_panicked = true;
        self.note_failure();
        self.section = OutputSection::Panic(culprit);
    }

    /// The name of each test. A test that only groups subtests is left out, unless it
    /// failed although none of them did.
    pub(super) fn tests(&self) -> Vec<&str> {
        let mut parents = foldhash::HashMap::<&str, bool>::default();
        // The slashes of a package's path do not make it a subtest.
        for (name, test) in self
            .tests
            .iter()
            .filter(|(it, _)| !it.starts_with(WHOLE_RUN))
        {
            for (end, _) in name.match_indices('/') {
                *parents.entry(&name[..end]).or_default() |= test.has_failed();
            }
        }
        let listed = self
            .tests
            .iter()
            .filter(|(name, test)| match parents.get(name.as_str()) {
                Some(has_failed_subtest) => {
                    test.has_panicked || (test.has_failed() && !has_failed_subtest)
                }
                None => true,
            });
        listed.map(|(name, _)| name.as_str()).collect()
    }

    /// Emits the event that makes a command of the test.
    pub(super) fn begin(&self, name: &str, sink: &mut dyn Sink) {
        let line = self.tests.get(name).map_or(1, |test| test.first_line);
        sink.event(
            line,
            Event::Invoked {
                name: ACCEPTANCE_TEST,
                arguments: Vec::new(),
            },
        );
    }

    /// Emits what `go test` said of the test.
    pub(super) fn conclude(&self, name: &str, sink: &mut dyn Sink) {
        let Some((test, (end, line))) = self.tests.get(name).and_then(|it| Some((it, it.end?)))
        else {
            return;
        };
        if let Some(error) = &test.stopped_by {
            sink.event(line, Event::Diagnostic(error.clone()));
        } else if end == TestEnd::Failed {
            for message in &test.messages {
                go_test::emit_message(&message.lines, message.first_line, sink);
            }
        }
        sink.event(line, Event::Milestone(end.milestone()));
    }
}

fn error_saying(summary: &str) -> Diagnostic {
    Diagnostic {
        summary: summary.into(),
        ..Diagnostic::default()
    }
}

impl GoTest {
    fn has_failed(&self) -> bool {
        matches!(self.end, Some((TestEnd::Failed, _)))
    }
}

impl TestMessage {
    fn is_failure(&self) -> bool {
        go_test::is_failure_message(&self.lines[0])
    }
}
