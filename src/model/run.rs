//! A [`Run`], which is everything in one log or snapshot, and the commands in it.
//!
//! One file can hold several invocations of Terraform, such as `init`, `plan` and `apply`. Each is
//! a [`Command`] with its own ending, facts, failures and timings. A fact is one thing that the
//! command did, such as planning to create a resource. A snapshot is a file in which tflogdiff has
//! saved the facts of a log. The modules `parse::run` and `snapshot` produce runs, and
//! `analyze::compare` takes them as input.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{
    Action, Address, AffectedResource, Ending, Evidence, Facts, Failure, Inference, Level,
    LineNumber, NoEvidence, Outcome, Timeline, Walk,
};
use crate::model::redact::Safe;

/// The `name` of a command that stands for one of a provider's acceptance tests. Its `unit` is the
/// test's name. A test that was skipped counts as a helper.
pub(crate) const ACCEPTANCE_TEST: &str = "acceptance test";

#[derive(Clone, Default)]
pub(crate) struct Run {
    /// The file as the user named it.
    pub name: String,
    /// Whether `name` is a log file that can be opened again, so that a report may suggest
    /// `tflogdiff show` for it.
    pub can_be_reread: bool,
    pub is_snapshot: bool,
    pub commands: Vec<Command>,
    pub damage: BTreeSet<Damage>,
}

/// A way in which the file lost or altered some of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Damage {
    /// A compressed file or a zip is cut short or damaged.
    CutArchive,
    /// The CI system stopped collecting output at its size limit.
    SizeLimit,
    /// A terminal broke long lines at its width.
    HardWrapped,
    /// A zip holds several files, so line numbers count through all of them.
    SeveralFiles,
    /// The log contains the output of `terraform show -json PLAN`, but the JSON does not parse.
    PlanJson,
    /// Terragrunt's bare log format does not say which unit wrote a line.
    UnitsMixed,
}

/// One invocation of Terraform.
#[derive(Clone)]
pub(crate) struct Command {
    /// Its place in the file, from 1.
    pub number: usize,
    /// The Terragrunt unit or test that it belongs to, where a log holds several.
    pub unit: Option<Safe>,
    /// `plan`, `apply` and so on; empty when the log does not say.
    pub name: Safe,
    /// Whether it is a helper: a command such as `version` or `output`, which scripts and tools
    /// call alongside the main work.
    pub is_helper: bool,
    pub versions: Versions,
    pub capture: Capture,
    pub ending: Ending,
    /// The passes that Terraform made over its dependency graph.
    pub walks: Vec<Walk>,
    pub facts: Facts,
    pub failures: Vec<Failure>,
    pub affected_resources: Vec<AffectedResource>,
    /// The `run` blocks or test steps, if the command is a test.
    pub parts: Vec<Part>,
    pub timeline: Arc<Timeline>,
    pub exchanges: Arc<[Exchange]>,
    /// Gives details from the log on request, such as the fields of an HTTP body.
    pub evidence: Arc<dyn Evidence>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Versions {
    /// `terraform` or `opentofu`.
    pub tool: Option<Safe>,
    /// The version of Terraform or OpenTofu itself.
    pub core: Option<Safe>,
    pub providers: BTreeMap<Safe, Safe>,
}

/// One `run` block of `terraform test`, or a step of an acceptance test.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub name: Safe,
    /// The result as Terraform reported it, if the log holds that.
    pub result: Option<Safe>,
    pub has_error: bool,
    pub actions: BTreeMap<Action, usize>,
    /// Its first and last line.
    pub lines: (LineNumber, LineNumber),
}

/// How a command was logged.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Capture {
    /// The command's first and last line. `None` for a snapshot.
    pub lines: Option<(LineNumber, LineNumber)>,
    /// The most detailed level of Terraform's own records.
    pub level: Option<Level>,
    /// Where the command's `Plan:` line is.
    pub totals_line: Option<LineNumber>,
    /// The log holds terminal output, as text or as `-json` messages.
    pub has_ui: bool,
    pub has_provider_lines: bool,
    /// Lines have gone missing at random.
    pub is_lossy: bool,
    /// The line numbers between which a part of the log is missing.
    pub gap: Option<(LineNumber, LineNumber)>,
    /// The command's facts have no types, since they come from version 1 of the snapshot format.
    pub is_format_1: bool,
    /// The command's facts come from version 1 or 2 of the snapshot format, which stored less about
    /// an edited list.
    pub is_before_format_3: bool,
    /// The log names the folder that the command ran in.
    pub has_working_folder: bool,
}

/// One HTTP request and its response. Ask [`Evidence`] for the fields of their bodies.
#[derive(Clone, Debug)]
pub(crate) struct Exchange {
    pub walk: Walk,
    pub line: LineNumber,
    /// The name shown in reports, such as `EC2 CreateSubnet`.
    pub title: Safe,
    pub operation: Safe,
    /// The operation with ids and other noise masked, as in its [`CallFact`](super::CallFact).
    pub masked_operation: Safe,
    pub is_read: bool,
    pub answer: ResponseStatus,
    pub response_line: Option<LineNumber>,
    /// The index of the failed exchange that this one repeats.
    pub previous_attempt: Option<u32>,
    /// The vertex (node of the dependency graph) that made the request, if that could be worked
    /// out.
    pub owner: Option<Address>,
    /// If `owner` is unknown, the vertices that were running at the time.
    pub candidates: Vec<Address>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ResponseStatus {
    /// The HTTP status, and the API's own error code, such as `UnauthorizedOperation`.
    Status(u16, Option<Safe>),
    /// The request got no response.
    Missing,
    /// The log does not show the status, but that is no sign of a failure.
    NotLogged,
}

impl Run {
    /// The last command that is not a successful helper, or failing that the last of all.
    pub(crate) fn last_command(&self) -> Option<&Command> {
        self.commands
            .iter()
            .rfind(|command| !command.is_incidental())
            .or(self.commands.last())
    }

    /// The command that a report should be about: the last that did not succeed, or else
    /// [`Run::last_command`]. A command that never got going does not hide an earlier failure.
    pub(crate) fn focus(&self) -> Option<&Command> {
        let mut failed = self
            .commands
            .iter()
            .filter(|command| !command.has_succeeded());
        let last = failed.clone().next_back();
        failed
            .rfind(|command| !command.is_stub())
            .or(last)
            .or_else(|| self.last_command())
    }

    pub(crate) fn acceptance_tests(&self) -> impl Iterator<Item = &Command> + Clone {
        self.commands
            .iter()
            .filter(|it| it.name.as_str() == ACCEPTANCE_TEST)
    }

    /// A copy of the run that has only these of its commands.
    pub(crate) fn with_only<'a>(&self, commands: impl IntoIterator<Item = &'a Command>) -> Run {
        Run {
            name: self.name.clone(),
            commands: commands.into_iter().cloned().collect(),
            damage: self.damage.clone(),
            ..*self
        }
    }

    pub(crate) fn numbered(&self, number: usize) -> Option<&Command> {
        // Numbers start at 1, so try the index `number - 1` first. That index is right unless some
        // commands were filtered out.
        let in_place = self.commands.get(number.wrapping_sub(1));
        in_place
            .into_iter()
            .chain(&self.commands)
            .find(|command| command.number == number)
    }

    pub(crate) fn numbered_mut(&mut self, number: usize) -> Option<&mut Command> {
        let mut commands = self.commands.iter_mut();
        commands.find(|command| command.number == number)
    }
}

impl Command {
    /// A command with nothing in it yet.
    pub(crate) fn new(number: usize, name: Safe, ending: Ending) -> Command {
        Command {
            number,
            unit: None,
            name,
            is_helper: false,
            versions: Versions::default(),
            capture: Capture::default(),
            ending,
            walks: Vec::new(),
            facts: Facts::default(),
            failures: Vec::new(),
            affected_resources: Vec::new(),
            parts: Vec::new(),
            timeline: Arc::default(),
            exchanges: Arc::default(),
            evidence: Arc::new(NoEvidence),
        }
    }

    pub(crate) fn outcome(&self) -> Outcome {
        self.ending.outcome()
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.outcome() == Outcome::Succeeded
    }

    /// Whether its log stops before any work and with no error, as after a mistyped flag.
    fn is_stub(&self) -> bool {
        let is_cut_off = |failure: &Failure| failure.inference == Some(Inference::CutOff);
        self.walks.is_empty() && self.failures.iter().all(is_cut_off)
    }

    /// Whether it was read from the JSON of a saved plan.
    pub(crate) fn is_plan_json(&self) -> bool {
        let mut source_formats = self.facts.coverage.values();
        source_formats.any(|source_format| *source_format == super::SourceFormat::PlanJson)
    }

    /// Whether the command lists attributes as Terraform 0.11 and earlier do. This goes by the
    /// format in which the attributes were logged, because terminal output does not say which
    /// release printed it.
    pub(crate) fn has_flat_values(&self) -> bool {
        let source_format = self.facts.coverage.get(&super::FactKind::Attribute);
        source_format.is_some_and(super::SourceFormat::is_flat)
    }

    /// Whether it got as far as planning or applying.
    pub(crate) fn plans_or_applies(&self) -> bool {
        self.has_phase(Walk::Plan) || self.has_phase(Walk::Apply)
    }

    /// Whether the command has a walk in `phase`. A refresh walk belongs to the plan phase, and a
    /// destroy walk to the apply phase.
    pub(crate) fn has_phase(&self, phase: Walk) -> bool {
        self.walks.iter().any(|walk| walk.phase() == phase)
    }

    /// The exchange at `index` and the failed attempts that led up to it, latest first.
    pub(crate) fn attempts_up_to(&self, index: usize) -> impl Iterator<Item = &Exchange> {
        std::iter::successors(self.exchanges.get(index), |exchange| {
            self.exchanges.get(exchange.previous_attempt? as usize)
        })
    }

    /// The attempts of each API call, in order. A request that is repeated after a 404 counts as a
    /// call of its own, because that is polling and not retrying.
    pub(crate) fn attempts_by_call(&self) -> Vec<Vec<&Exchange>> {
        let mut calls: Vec<Vec<&Exchange>> = Vec::new();
        let mut call_of_exchange = Vec::with_capacity(self.exchanges.len());
        for exchange in self.exchanges.iter() {
            let previous = exchange.previous_attempt.map(|index| index as usize);
            let call = match previous {
                Some(previous) if self.exchanges[previous].answer.status() != Some(404) => {
                    call_of_exchange[previous]
                }
                _ => {
                    calls.push(Vec::with_capacity(1));
                    calls.len() - 1
                }
            };
            calls[call].push(exchange);
            call_of_exchange.push(call);
        }
        calls
    }

    /// Whether it is a helper command that succeeded, and so is of no interest.
    pub(crate) fn is_incidental(&self) -> bool {
        self.is_helper && self.has_succeeded()
    }
}

impl Versions {
    pub(crate) fn has_same_core(&self, other: &Versions) -> bool {
        (&self.tool, &self.core) == (&other.tool, &other.core)
    }

    /// Whether both logs name their release of Terraform or OpenTofu, and the releases differ.
    pub(crate) fn core_differs_from(&self, other: &Versions) -> bool {
        self.core.is_some() && other.core.is_some() && !self.has_same_core(other)
    }

    /// Whether the core or a provider is known to differ.
    pub(crate) fn differs_from(&self, other: &Versions) -> bool {
        let mut providers = self.providers.iter();
        self.core_differs_from(other)
            || providers.any(|(name, version)| {
                other
                    .providers
                    .get(name)
                    .is_some_and(|other| other != version)
            })
    }
}

impl ResponseStatus {
    pub(crate) fn status(&self) -> Option<u16> {
        if let ResponseStatus::Status(status, _) = self {
            Some(*status)
        } else {
            None
        }
    }

    pub(crate) fn is_failure(&self) -> bool {
        self.is_http_error() || *self == ResponseStatus::Missing
    }

    pub(crate) fn is_http_error(&self) -> bool {
        self.status().is_some_and(|status| status >= 400)
    }
}
