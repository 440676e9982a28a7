//! What a comparison found. Every output format renders these values, and the JSON format is exactly them.

mod bisection;
mod group;
mod scenarios;
mod summary;

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

pub(crate) use self::bisection::{BisectStep, Bisection, StepResult};
pub(crate) use self::group::{Group, fold, grouped};
pub(crate) use self::scenarios::{ScenarioResult, ScenarioResults, ScenarioStatus};
pub(crate) use self::summary::{Silence, Summary, Timing};
use crate::model::{Level, LineNumber, Millis, Outcome, Verdict, Walk, display_as_serialized};
use crate::run::{Command, Run};
use crate::text::{count, some_of};

pub(crate) const FORMAT_VERSION: u32 = 1;

/// The result of comparing two logs. Later releases may add keys, and values of `kind`.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Comparison {
    pub format_version: u32,
    pub verdict: Verdict,
    pub good: Side,
    pub bad: Side,
    /// The root cause, or the most upstream change. Null exactly when the verdict is `same`.
    pub divergence: Option<Finding>,
    pub findings: Vec<Finding>,
    pub version_changes: Vec<VersionChange>,
    /// How far the run that decides the verdict got.
    pub walks: Vec<WalkResult>,
    /// The kinds of fact that both logs show in full.
    pub compared: Vec<String>,
    pub not_compared: Vec<String>,
    /// What to know before trusting the verdict.
    pub warnings: Vec<String>,
    /// How many differences `ignore` and `only` hid.
    pub hidden: usize,
    /// The numbers of the commands that the divergence is in.
    #[serde(skip)]
    pub shown: crate::model::Pair<usize>,
}

/// One log, with the outcome and versions of the command that decides the verdict.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Side {
    pub file: String,
    pub is_snapshot: bool,
    pub outcome: Outcome,
    /// `terraform` or `opentofu`.
    pub tool: Option<String>,
    pub version: Option<String>,
    pub providers: BTreeMap<String, String>,
    /// The `number` of the deciding command.
    pub command: usize,
    pub commands: Vec<CommandSummary>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct CommandSummary {
    /// Its place in the file, as `LOG@N` takes it.
    pub number: usize,
    pub name: Option<String>,
    /// The Terragrunt unit or test, where the log holds several.
    pub unit: Option<String>,
    pub outcome: Outcome,
    pub version: Option<String>,
    pub level: Option<Level>,
    pub walks: Vec<Walk>,
    pub first_line: Option<LineNumber>,
    pub last_line: Option<LineNumber>,
    pub duration_ms: Option<Millis>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct VersionChange {
    /// `core`, or a provider's name.
    pub name: String,
    pub good: String,
    pub bad: String,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct WalkResult {
    pub walk: Walk,
    pub status: WalkStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum WalkStatus {
    Same,
    Differs,
    Failed,
    NotReached,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Cause,
    /// Independent of the cause.
    #[default]
    Change,
    /// Failed with the cause, was skipped, or changed because of it.
    Consequence,
    /// Does not affect the verdict.
    Note,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Error,
    Crash,
    Interrupt,
    Hang,
    Command,
    Added,
    Removed,
    Renamed,
    Action,
    Result,
    Edge,
    Attribute,
    Output,
    Warning,
    Call,
    Slowdown,
    Skipped,
    #[default]
    Line,
}

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Finding {
    pub role: Role,
    pub kind: Kind,
    pub walk: Walk,
    /// One unfolded address.
    pub vertex: Option<String>,
    pub summary: String,
    pub good_line: Option<LineNumber>,
    pub bad_line: Option<LineNumber>,
    /// Which command it is in, where the logs hold several.
    pub command: Option<String>,
    /// Where the log cannot single out a vertex, all that it could be; `vertex` is the likeliest.
    pub candidates: Vec<String>,
    /// Other vertices that failed for the same reason.
    pub alike: Vec<String>,
    pub detail: Vec<String>,
    pub stack: Vec<StackFrame>,
    /// The last steps that the runs have in common at the vertex, and the first that differ.
    pub excerpt: Vec<Row>,
    /// What like findings on other vertices share, such as "`region` added".
    #[serde(skip)]
    pub group: String,
    /// Which pair of commands it comes from.
    #[serde(skip)]
    pub pair: usize,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct StackFrame {
    pub function: String,
    pub file: String,
}

/// A step in one run or in both.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Row {
    pub good_line: Option<LineNumber>,
    pub bad_line: Option<LineNumber>,
    pub text: String,
    /// The bytes of `text` that differ from the step it replaces, or that replaces it.
    #[serde(skip)]
    pub changed: Vec<Range<usize>>,
}

display_as_serialized!(Role, Kind, WalkStatus);

impl Side {
    pub(crate) fn new(run: &Run, deciding: &Command) -> Self {
        // Only the commands that start a provider log its version, and `init` only when it prints.
        let related =
            run.commands.iter().filter(|command| command.unit == deciding.unit && command.number <= deciding.number);
        Side {
            file: crate::text::printable(&run.name).replace('\n', " "),
            is_snapshot: run.is_snapshot,
            outcome: deciding.outcome,
            tool: deciding.tool.clone(),
            version: deciding.version.clone(),
            providers: related.flat_map(|command| command.providers.clone()).collect(),
            command: deciding.number,
            commands: run.commands.iter().map(CommandSummary::new).collect(),
        }
    }

    /// `Terraform 1.9.8`
    pub(crate) fn release(&self) -> String {
        let tool = if self.tool.as_deref() == Some("opentofu") { "OpenTofu" } else { "Terraform" };
        self.version.as_ref().map_or_else(|| "version not logged".to_owned(), |version| format!("{tool} {version}"))
    }

    /// `init, plan, apply`
    pub(crate) fn command_names(&self) -> String {
        let names: Vec<_> = self.commands.iter().filter_map(|command| command.name.as_deref()).collect();
        if names.len() > 4 { count(names.len(), "command") } else { names.join(", ") }
    }
}

impl CommandSummary {
    fn new(command: &Command) -> Self {
        CommandSummary {
            number: command.number,
            name: Some(command.name.clone()).filter(|name| !name.is_empty()),
            unit: command.unit.clone(),
            outcome: command.outcome,
            version: command.version.clone(),
            level: command.level,
            walks: command.walks.clone(),
            first_line: command.lines.map(|(first, _)| first),
            last_line: command.last_line(),
            duration_ms: command.evidence.trace.duration(),
        }
    }
}

impl Comparison {
    /// `the good run succeeded, the bad run crashed`
    pub(crate) fn outcomes(&self) -> String {
        let ended = |outcome: Outcome| {
            if outcome == Outcome::Incomplete { "did not finish".to_owned() } else { outcome.to_string() }
        };
        let (good, bad) = (ended(self.good.outcome), ended(self.bad.outcome));
        match self.verdict {
            _ if good != bad => format!("the good run {good}, the bad run {bad}"),
            Verdict::Same if self.bad.outcome == Outcome::Succeeded => {
                "both runs succeeded and behaved the same".to_owned()
            }
            Verdict::Same => format!("both runs {bad}, in the same way"),
            Verdict::Regressed => "both runs succeeded, but the bad run was too slow".to_owned(),
            _ => format!("both runs {bad}, but they behaved differently"),
        }
    }
}

impl Row {
    pub(crate) fn differs(&self) -> bool {
        self.good_line.is_none() || self.bad_line.is_none()
    }

    pub(crate) fn sign(&self) -> char {
        match (self.good_line, self.bad_line) {
            (Some(_), None) => '-',
            (None, Some(_)) => '+',
            _ => ' ',
        }
    }
}

impl Finding {
    pub(crate) fn is_failure(&self) -> bool {
        self.kind <= Kind::Hang
    }

    /// `apply failed at aws_subnet.private[1]`
    pub(crate) fn place(&self) -> String {
        let verb = match self.kind {
            Kind::Error => "failed",
            Kind::Crash => "crashed",
            Kind::Interrupt | Kind::Hang => "stopped",
            Kind::Slowdown => "slowed",
            _ => "differs",
        };
        let at = match (&self.vertex, self.candidates.as_slice()) {
            (_, [_, _, ..]) => format!(" at one of {}", some_of(&self.candidates, 4)),
            (Some(vertex), _) | (None, [vertex]) => format!(" at {vertex}"),
            (None, []) => String::new(),
        };
        let within = self.command.as_ref().map(|command| format!(" ({command})")).unwrap_or_default();
        format!("{} {verb}{at}{within}", self.walk)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `--format json` prints: for a comparison, for `show`, for `snapshot test` or for `bisect`.
    #[derive(schemars::JsonSchema)]
    #[serde(untagged)]
    #[schemars(title = "tflogdiff output")]
    #[expect(dead_code, reason = "only its schema is used")]
    enum Output {
        Comparison(Box<Comparison>),
        Summary(Box<Summary>),
        ScenarioResults(ScenarioResults),
        Bisection(Box<Bisection>),
    }

    #[test]
    fn the_committed_schema_is_current() {
        let generator = schemars::generate::SchemaSettings::draft2020_12().for_serialize().into_generator();
        let schema = crate::render::json(&generator.into_root_schema_for::<Output>());
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/schema.json");
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(path, &schema).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == schema, "run the tests once with UPDATE_SCHEMA=1");
    }
}
