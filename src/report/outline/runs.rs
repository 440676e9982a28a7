//! The part of an outline that is about runs: which logs were read, what was found in them, and how
//! far to trust it. A comparison and the summary of one log each fill in what applies to them.
//!
//! An outline is what a report says, in no particular format. A run is everything in one log file,
//! and a command is one invocation of Terraform in it.

use super::{Findings, RunSource};
use crate::model::{Pair, WalkResult};
use crate::report::json::RunJson;

pub(crate) struct RunDetails<'a> {
    pub logs: Logs<'a>,
    /// `2 of 5 commands did not succeed: @2, @4`
    pub failed_commands: Option<String>,
    pub warnings: &'a [String],
    /// `Terraform 1.9.8 → Terraform 1.10.0, aws 5.1.0 → 6.0.0`
    pub version_changes: Option<String>,
    /// The result of `--fail-on`, such as `fails: delete aws_vpc.main`.
    pub gate: Option<String>,
    pub properties: Vec<Property>,
    /// How far Terraform got: each walk of its graph, such as plan or apply, with how it ended.
    pub walks: &'a [WalkResult],
    pub findings: Findings<'a>,
    /// Whether two runs were found to behave the same. The report then says what was compared,
    /// which matters more than how far the runs got.
    pub is_same: bool,
    pub compared: &'a [String],
    pub not_compared: &'a [String],
    /// `3 differences`, if `--ignore` or `--only` hid any.
    pub ignored: Option<String>,
    pub time: Option<TimeSummary>,
    /// A shell command that shows more about the cause.
    pub next_command: Option<String>,
    /// The runs themselves, for a format in which they can be browsed.
    pub source: Option<RunSource<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) enum Logs<'a> {
    One(&'a RunJson),
    Two(Pair<&'a RunJson>),
}

/// A labelled value, such as `actions` and `2 create, 1 update`.
#[derive(Clone)]
pub(crate) struct Property {
    pub label: &'static str,
    pub value: String,
}

/// Where a run's time went, in brief.
pub(crate) struct TimeSummary {
    /// `plan 1.2 s, apply 8.0 s`
    pub phases: String,
    /// The longest steps of the critical path, which is the chain of work that decided how long the
    /// command took. The longest comes first.
    pub waits: Vec<LongWait>,
    /// `5.0 s, before line 310`
    pub longest_silence: Option<String>,
}

pub(crate) struct LongWait {
    pub duration: String,
    pub vertex: String,
    /// `apply, line 310: polling`
    pub note: String,
}

impl<'a> RunDetails<'a> {
    /// Details with the optional parts left empty.
    pub(super) fn new(logs: Logs<'a>, findings: Findings<'a>) -> Self {
        RunDetails {
            logs,
            failed_commands: None,
            warnings: &[],
            version_changes: None,
            gate: None,
            properties: Vec::new(),
            walks: &[],
            findings,
            is_same: false,
            compared: &[],
            not_compared: &[],
            ignored: None,
            time: None,
            next_command: None,
            source: None,
        }
    }
}

impl<'a> Logs<'a> {
    pub(crate) fn is_pair(self) -> bool {
        matches!(self, Logs::Two(_))
    }

    /// Each log with its label: `good` and `bad`, or `log`.
    pub(crate) fn labelled(self) -> Vec<(&'static str, &'a RunJson)> {
        match self {
            Logs::One(log) => vec![("log", log)],
            Logs::Two(logs) => vec![("good", logs.good), ("bad", logs.bad)],
        }
    }
}
