//! What a report says, in no particular format.
//!
//! Each subcommand's result becomes an [`Outline`], in a file of this folder named after the
//! result. Each format has one writer of outlines. So a subcommand needs to know nothing about
//! formats, and a format nothing about subcommands. A writer chooses the order of the parts and how
//! many items of a long list it has room for. Every string may hold log text unless its comment
//! says otherwise.

mod bisection;
mod calls;
mod chart;
mod comparison;
mod explorable;
mod findings;
mod moves;
mod profile;
mod runs;
mod scenarios;
mod stacks;
mod summary;
mod test_suites;
mod triage;
#[cfg(feature = "cli")]
mod upgrade;

pub(crate) use self::chart::{Chart, Lane};
pub(crate) use self::explorable::{AnalysedRuns, Analyses, Explorable, RunSource};
pub(crate) use self::findings::{CauseOutline, FindingList, Findings, Section, side_by_side};
pub(crate) use self::runs::{Logs, Property, RunDetails, TimeSummary};
pub(crate) use self::stacks::StackRow;
use super::json::RunJson;
use crate::model::display_as_serialized;

/// A subcommand's result.
pub(crate) trait ToOutline {
    fn outline(&self) -> Outline<'_>;
}

pub(crate) struct Outline<'a> {
    pub preface: Option<Preface>,
    pub headline: Headline<'a>,
    /// The logs that the report is about, for a page that is passed on without the command that
    /// made it. Only set if there are no `runs`, which name their own.
    pub logs: Option<Logs<'a>>,
    /// What was found in one run (one log file), or between two. It follows the headline.
    pub runs: Option<RunDetails<'a>>,
    pub blocks: Vec<Block<'a>>,
    /// The result as tests that pass or fail. `None` if it has no such meaning.
    pub tests: Option<Tests<'a>>,
}

/// An answer that goes above the headline. The rest of the report is the evidence for it. `bisect`
/// puts the first bad version here.
pub(crate) struct Preface {
    pub answer: String,
    /// How the answer was reached, in one line.
    pub steps_line: String,
    /// The same steps in more detail, for a format that has room for a table.
    pub steps_table: Vec<Vec<String>>,
}

/// `regressed: the good run succeeded, the bad run failed`
pub(crate) struct Headline<'a> {
    /// The verdict in a word or two, such as `flaky`. It is never log text.
    pub answer: String,
    pub tone: Tone,
    pub caption: Caption<'a>,
}

/// What follows the answer in a headline.
pub(crate) enum Caption<'a> {
    /// A phrase that holds no log text.
    Words(String),
    /// A phrase that may hold log text or the name of a file.
    Quote(String),
    /// The one log that the report is about.
    Log(&'a RunJson),
    /// `3 passed, 1 failed`. A terminal shows it last, as test runners do. It holds no log text.
    Totals(String),
}

/// Whether something is good or bad news, which decides its colour.
#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tone {
    Fine,
    Doubtful,
    Alarming,
}

display_as_serialized!(Tone);

pub(crate) enum Block<'a> {
    /// A heading that holds no log text.
    Heading(&'static str),
    /// A heading that may hold log text.
    Title(String),
    Line(String),
    /// A line of less importance.
    Note(String),
    Table(Vec<Vec<String>>),
    /// A table of stacks or scenarios. A row's full report is the `Folded` block with its name.
    Stacks(Vec<StackRow<'a>>),
    /// Lines that are shown as they are, such as configuration or a command to copy.
    Code(Vec<String>),
    Chart(Chart),
    /// Details that are collapsed under a title. A format that cannot collapse leaves them out.
    Folded {
        title: String,
        content: Attachment<'a>,
    },
    /// How one item of several ended, with a report that explains the ending, if there is one.
    Status {
        line: String,
        tone: Tone,
        report: Option<&'a dyn ToOutline>,
    },
}

/// Text that a report quotes whole.
pub(crate) enum Attachment<'a> {
    Text(String),
    /// The text report of another result. It is made only if the writer uses it.
    Report(&'a dyn ToOutline),
}

pub(crate) enum Tests<'a> {
    /// The result is a single test, whose output is this report.
    One {
        name: String,
        /// Why it failed, in one line.
        failure: Option<String>,
    },
    Many {
        /// The subcommand, such as `snapshot test`.
        suite: &'static str,
        cases: Vec<TestCase<'a>>,
    },
}

pub(crate) struct TestCase<'a> {
    pub name: &'a str,
    /// Why it failed, in one line.
    pub failure: Option<String>,
    pub output: Option<Attachment<'a>>,
}

impl<'a> Outline<'a> {
    pub(super) fn new(headline: Headline<'a>, blocks: Vec<Block<'a>>) -> Self {
        Outline {
            preface: None,
            headline,
            logs: None,
            runs: None,
            blocks,
            tests: None,
        }
    }
}

impl Headline<'_> {
    /// A headline whose caption may hold log text.
    pub(super) fn new(answer: &str, tone: Tone, caption: String) -> Self {
        Headline {
            answer: answer.to_owned(),
            tone,
            caption: Caption::Quote(caption),
        }
    }
}
