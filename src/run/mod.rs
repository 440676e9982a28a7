//! Events to a run: commands, their walks and vertices, what happened to each, and what the log can witness.

mod attribution;
mod blame;
mod builder;
mod calls;
mod capture;
mod ending;
mod facts;
mod gather;
mod learn;
mod problems;
mod read;
mod story;
mod timing;
mod trace;
mod witness;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use self::calls::{Call, HOST, TARGET};
pub(crate) use self::facts::*;
pub(crate) use self::gather::{BEFORE, is_within};
pub(crate) use self::read::{NoLog, RunReader};
pub(crate) use self::story::{Stories, StoryLine};
pub(crate) use self::timing::{Span, SpanKind};
pub(crate) use self::trace::{Said, Trace, VisitResult};
use crate::model::{Level, LineNumber, Outcome, Walk};
use crate::normalize::Normalizer;
use crate::terraform::{Dismissed, knowledge};

/// Everything in one log or snapshot.
#[derive(Clone, Default)]
pub(crate) struct Run {
    /// The file as the user named it.
    pub name: String,
    pub commands: Vec<Command>,
    /// What the file's form has lost.
    pub warnings: Vec<String>,
    pub is_snapshot: bool,
    pub dismissed: Dismissed,
}

/// One invocation of Terraform.
#[derive(Clone, Default)]
pub(crate) struct Command {
    /// Its place in the file, from 1.
    pub number: usize,
    /// The Terragrunt unit or test that it belongs to, where a log holds several.
    pub unit: Option<String>,
    /// `plan`, `apply` and so on; empty when the log does not say.
    pub name: String,
    pub tool: Option<String>,
    pub version: Option<String>,
    pub providers: BTreeMap<String, String>,
    /// The most detailed level of Terraform's own records.
    pub level: Option<Level>,
    pub has_ui: bool,
    /// Lines have gone missing at random.
    pub is_lossy: bool,
    pub lines: Option<(LineNumber, LineNumber)>,
    pub outcome: Outcome,
    /// The log shows no failure, but could not have shown an abrupt end either.
    pub is_outcome_assumed: bool,
    pub walks: Vec<Walk>,
    pub facts: Facts,
    pub causes: Vec<Cause>,
    pub consequences: Vec<Consequence>,
    /// The lines behind the facts. A snapshot has none.
    pub evidence: Arc<Evidence>,
}

#[derive(Default)]
pub(crate) struct Evidence {
    pub trace: Trace,
    pub normalizer: Normalizer,
}

impl Run {
    /// The last command that did real work.
    pub(crate) fn last_command(&self) -> Option<&Command> {
        self.commands.iter().rfind(|command| !command.is_incidental()).or(self.commands.last())
    }

    /// The command that a reader wants to hear about: the last that failed, or else the last.
    pub(crate) fn focus(&self) -> Option<&Command> {
        self.commands.iter().rfind(|command| command.outcome != Outcome::Succeeded).or_else(|| self.last_command())
    }
}

impl Command {
    /// Whether it is one that wrappers run on the side, such as `version` or `output`, and it went well.
    pub(crate) fn is_incidental(&self) -> bool {
        knowledge::is_helper(&self.name) && self.outcome == Outcome::Succeeded
    }

    /// `apply`, or `apply in vpc`.
    pub(crate) fn title(&self) -> String {
        let name = if self.name.is_empty() { "run" } else { &self.name };
        self.unit.as_ref().map_or_else(|| name.to_owned(), |unit| format!("{name} in {unit}"))
    }

    pub(crate) fn last_line(&self) -> Option<LineNumber> {
        self.lines.map(|(_, last)| last)
    }
}
