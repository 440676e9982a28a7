//! Reduces each run to what triage needs: its failures, vertex timings, values and versions.
//!
//! Triage reads many logs, so each `Run` is dropped once it has a `Digest`. Addresses and values
//! that runs have in common are stored once, in `Digests`.

use std::collections::BTreeSet;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::analyze::compare;
use crate::model::redact::Safe;
use crate::model::{
    Address, Command, Content, FactKind, Finding, LineNumber, Millis, Path, Run, Subject, Value,
    Walk,
};

/// How many failures are kept for one run. Further ones are likely to be more of the same.
const MAX_FAILURES: usize = 32;

/// An index into [`Digests::vertices`].
pub(super) type VertexIndex = u32;

/// A command's unit and name. Only commands that agree in both are compared.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct CommandKey {
    pub unit: Option<Safe>,
    pub name: Safe,
}

#[derive(Default)]
pub(crate) struct Digests {
    pub runs: Vec<Digest>,
    pub vertices: IndexSet<Address, RandomState>,
    pub settings: IndexSet<RunSettings, RandomState>,
    /// Each direct reference seen in any run, as a block and the block that it refers to.
    pub edges: BTreeSet<(Address, Address)>,
}

pub(crate) struct Digest {
    pub name: String,
    pub can_be_reread: bool,
    /// The commands up to and including the first that did not succeed, without successful helpers.
    pub commands: Vec<CommandDigest>,
    /// The failures of that command, or `None` if the run passed.
    pub failed: Option<Vec<Finding>>,
}

pub(crate) struct CommandDigest {
    pub job: CommandKey,
    /// The resolution of the log's clock: intervals that differ by less may be equal. `None` if the
    /// log has no times.
    pub precision: Option<Millis>,
    /// Sorted by phase and vertex, for binary search.
    pub turns: Box<[TimedVisit]>,
    /// Indexes into [`Digests::settings`].
    pub settings: Box<[u32]>,
}

/// The last interval in which a vertex ran in a phase. Order is judged by line numbers, since they
/// are exact and every log has them.
#[derive(Clone, Copy)]
pub(crate) struct TimedVisit {
    pub phase: Walk,
    pub vertex: VertexIndex,
    pub lines: (LineNumber, LineNumber),
    pub times: (u32, u32),
    pub is_open: bool,
}

/// The values of one vertex, or one version, in a run. Only values that can cause a failure are
/// kept: planned attributes, data source results and arguments.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct RunSettings {
    pub owner: StepOwner,
    pub values: Vec<(Path, Value)>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum StepOwner {
    Vertex(Address, FactKind),
    /// The version of `terraform`, `opentofu` or a provider.
    Release(Safe),
}

impl CommandDigest {
    pub(super) fn turn(&self, phase: Walk, vertex: VertexIndex) -> Option<&TimedVisit> {
        self.turns
            .binary_search_by_key(&(phase, vertex), |turn| (turn.phase, turn.vertex))
            .ok()
            .map(|at| &self.turns[at])
    }
}

impl Digests {
    pub(crate) fn add(&mut self, run: &Run) {
        self.add_commands(run.name.clone(), run.can_be_reread, &run.commands);
    }

    /// Adds each run that one file holds, since `TF_LOG_PATH` appends. A new run starts at each
    /// command with the same unit and name as the file's first.
    pub(crate) fn add_attempts(&mut self, file: &Run) {
        let Some(opening) = file.commands.first() else {
            return;
        };
        let starts_run =
            |command: &Command| command.unit == opening.unit && command.name == opening.name;
        if !file.commands[1..].iter().any(starts_run) {
            return self.add(file);
        }
        for commands in file.commands.chunk_by(|_, next| !starts_run(next)) {
            let first = commands[0].number;
            let last = commands[commands.len() - 1].number;
            let name = if first == last {
                format!("{}@{first}", file.name)
            } else {
                format!("{}@{first}-{last}", file.name)
            };
            self.add_commands(name, file.can_be_reread, commands);
        }
    }

    fn add_commands(&mut self, name: String, can_be_reread: bool, commands: &[Command]) {
        let mut digest = Digest {
            name,
            can_be_reread,
            commands: Vec::new(),
            failed: None,
        };
        for command in commands {
            if !command.is_incidental() {
                let mut added = self.of_command(command);
                // Applying a saved plan prints no values, so add those of the unit's previous command.
                if !command.walks.contains(&Walk::Plan)
                    && let Some(plan) = digest
                        .commands
                        .iter()
                        .rfind(|it| it.job.unit == command.unit)
                {
                    added.settings = [&*added.settings, &plan.settings].concat().into();
                }
                digest.commands.push(added);
            }
            if !command.has_succeeded() {
                digest.failed = Some(compare::causes(command).take(MAX_FAILURES).collect());
                break;
            }
        }
        self.runs.push(digest);
    }

    fn of_command(&mut self, command: &Command) -> CommandDigest {
        let (timeline, mut turns) = (&command.timeline, Vec::new());
        for (vertex, turn) in timeline
            .turns()
            .iter()
            .rev()
            .filter_map(|turn| Some((turn.vertex()?, turn)))
        {
            let millis = |time: Millis| u32::try_from(time).unwrap_or(u32::MAX);
            turns.extend(vertex.kind().has_provider().then(|| TimedVisit {
                phase: turn.walk.phase(),
                vertex: self.vertices.insert_full(vertex.clone()).0 as VertexIndex,
                lines: (turn.line, turn.last_line),
                times: (millis(turn.start), millis(turn.end())),
                is_open: turn.is_open,
            }));
        }
        turns.sort_by_key(|turn| (turn.phase, turn.vertex));
        turns.dedup_by_key(|turn| (turn.phase, turn.vertex));
        self.edges.extend(
            command
                .facts
                .edges()
                .map(|(from, to, _)| (from.clone(), to.clone())),
        );
        let settings = settings(command)
            .into_iter()
            .map(|settings| self.settings.insert_full(settings).0 as u32);
        CommandDigest {
            job: CommandKey {
                unit: command.unit.clone(),
                name: command.name.clone(),
            },
            precision: timeline.duration.map(|_| timeline.precision()),
            turns: turns.into(),
            settings: settings.collect(),
        }
    }
}

fn settings(command: &Command) -> Vec<RunSettings> {
    let release = |name: &Safe, version: &Safe| RunSettings {
        owner: StepOwner::Release(name.clone()),
        values: vec![(Path::default(), Value::Untyped(version.clone().into()))],
    };
    let versions = &command.versions;
    let core = versions.tool.as_ref().zip(versions.core.as_ref());
    let mut all: Vec<_> = core
        .into_iter()
        .chain(&versions.providers)
        .map(|(name, version)| release(name, version))
        .collect();
    for (key, fact) in command.facts.items.iter() {
        let (Some(vertex), Content::Value(value)) = (key.vertex, fact.content) else {
            continue;
        };
        if !matches!(
            key.fact_kind,
            FactKind::Attribute | FactKind::DataSourceId | FactKind::Argument
        ) {
            continue;
        }
        let owner = StepOwner::Vertex(vertex.clone(), key.fact_kind);
        let path = if let Subject::Path(path) = key.subject {
            path.clone()
        } else {
            Path::default()
        };
        match all.last_mut().filter(|last| last.owner == owner) {
            Some(last) => last.values.push((path, value.clone())),
            None => all.push(RunSettings {
                owner,
                values: vec![(path, value.clone())],
            }),
        }
    }
    all
}
