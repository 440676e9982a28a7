//! Reduces each run to what triage needs: its failures, vertex timings, values and versions.
//!
//! Triage reads many logs, so each `Run` is dropped once it has a `Digest`. Addresses and values
//! that runs have in common are stored once, in `Digests`.
//!
//! A command is one invocation of Terraform, and a run is the commands of one attempt at the job. A
//! vertex is a node of Terraform's graph, such as a resource instance. A phase is a stage of a
//! command, such as plan or apply.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::analyze::compare;
use crate::model::redact::Safe;
use crate::model::{
    ACCEPTANCE_TEST, Address, Command, Content, FactKind, Finding, LineNumber, Millis, Outcome,
    Path, Run, Subject, Value, Walk,
};

/// How many failures are kept for one run. Further ones are likely to be more of the same.
const MAX_FAILURES: usize = 32;
const MAX_TEST_FAILURES: usize = 1000;

/// An index into [`Digests::vertices`].
pub(super) type VertexIndex = u32;

/// A command's unit, such as a Terragrunt folder, and its name, such as `plan`. Only commands that
/// agree in both are compared.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct CommandKey {
    pub unit: Option<Safe>,
    pub name: Safe,
}

#[derive(Default)]
pub(crate) struct Digests {
    pub runs: Vec<Digest>,
    pub vertices: IndexSet<Address, RandomState>,
    pub value_sets: IndexSet<ValueSet, RandomState>,
    /// Each direct reference seen in any run, as a block and the block that it refers to.
    pub edges: BTreeSet<(Address, Address)>,
    /// Each acceptance test that ran, by name.
    pub tests: BTreeMap<Safe, TestTally>,
}

/// In how many runs an acceptance test ran to its end, and in how many of those it failed.
#[derive(Clone, Copy, Default)]
pub(crate) struct TestTally {
    pub runs: usize,
    pub failures: usize,
}

pub(crate) struct Digest {
    pub name: String,
    /// Whether the log can be opened a second time. Standard input cannot.
    pub can_be_reread: bool,
    /// The commands up to and including the first that did not succeed. A successful command that
    /// does no real work, such as `version`, is left out.
    pub commands: Vec<CommandDigest>,
    /// The failures of the command that did not succeed, or `None` if the run passed.
    pub failed: Option<Vec<Finding>>,
}

pub(crate) struct CommandDigest {
    pub job: CommandKey,
    /// The resolution of the log's clock: intervals that differ by less may be equal. `None` if the
    /// log has no times.
    pub precision: Option<Millis>,
    /// Sorted by phase and vertex, for binary search.
    pub visits: Box<[TimedVisit]>,
    /// Indexes into [`Digests::value_sets`].
    pub value_sets: Box<[u32]>,
}

/// The last interval in which a vertex ran in a phase. Which of two visits came first is judged by
/// line numbers, since those are exact and every log has them.
#[derive(Clone, Copy)]
pub(crate) struct TimedVisit {
    pub phase: Walk,
    pub vertex: VertexIndex,
    pub first_line: LineNumber,
    pub last_line: LineNumber,
    /// In milliseconds from the start of the command, as is `end`.
    pub start: u32,
    pub end: u32,
    /// Whether the log ends before the vertex does.
    pub is_open: bool,
}

/// The values that one owner has in one command. For a tool or provider, the only value is its
/// version. For a vertex, only values that can cause a failure are kept: planned attributes, data
/// source results and arguments.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct ValueSet {
    pub owner: ValueOwner,
    /// Sorted by path, for binary search. A value that has no path, such as a version, has the
    /// empty path.
    pub values: Vec<(Path, Value)>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ValueOwner {
    /// A vertex, and which kind of its values the set holds.
    Vertex(Address, FactKind),
    /// `terraform`, `opentofu` or a provider, by name. The set holds its version.
    Release(Safe),
}

impl CommandDigest {
    pub(super) fn visit(&self, phase: Walk, vertex: VertexIndex) -> Option<&TimedVisit> {
        self.visits
            .binary_search_by_key(&(phase, vertex), |visit| (visit.phase, visit.vertex))
            .ok()
            .map(|at| &self.visits[at])
    }
}

impl Digests {
    pub(crate) fn add(&mut self, run: &Run) {
        if run.acceptance_tests().next().is_some() {
            return self.add_tests(run);
        }
        self.add_commands(run.name.clone(), run.can_be_reread, &run.commands);
    }

    /// Adds each attempt in one file as a run of its own. The whole file is parsed as one `Run`,
    /// but can hold several attempts at the job, since Terraform appends to `TF_LOG_PATH`. A new
    /// run starts at each command with the same unit and name as the file's first command.
    pub(crate) fn add_attempts(&mut self, file: &Run) {
        let Some(opening) = file.commands.first() else {
            return;
        };
        let starts_run =
            |command: &Command| command.unit == opening.unit && command.name == opening.name;
        if !file.commands[1..].iter().any(starts_run) || file.acceptance_tests().next().is_some() {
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

    /// Adds a run of acceptance tests. Each test fails by itself, so all their failures are kept.
    fn add_tests(&mut self, run: &Run) {
        let tests = run.acceptance_tests().filter(|it| !it.is_helper);
        for test in tests
            .clone()
            .filter(|it| it.outcome() != Outcome::Incomplete)
        {
            let tally = self
                .tests
                .entry(test.unit.clone().unwrap_or_default())
                .or_default();
            tally.runs += 1;
            tally.failures += usize::from(!test.has_succeeded());
        }
        let failures: Vec<_> = tests
            .flat_map(compare::causes)
            .take(MAX_TEST_FAILURES)
            .collect();
        let job = CommandKey {
            unit: None,
            name: Safe::fixed(ACCEPTANCE_TEST),
        };
        self.runs.push(Digest {
            name: run.name.clone(),
            can_be_reread: run.can_be_reread,
            commands: vec![CommandDigest {
                job,
                precision: None,
                visits: Box::default(),
                value_sets: Box::default(),
            }],
            failed: (!failures.is_empty()).then_some(failures),
        });
    }

    fn add_commands(&mut self, name: String, can_be_reread: bool, commands: &[Command]) {
        let mut digest = Digest {
            name,
            can_be_reread,
            commands: Vec::new(),
            failed: None,
        };
        for command in commands {
            // Leave out a successful command that does no real work, such as `version`.
            if !command.is_incidental() {
                let mut added = self.of_command(command);
                // A command that does not plan, such as the apply of a saved plan, prints no
                // planned values. Add the values of the unit's previous command.
                if !command.walks.contains(&Walk::Plan)
                    && let Some(previous) = digest
                        .commands
                        .iter()
                        .rfind(|it| it.job.unit == command.unit)
                {
                    added.value_sets = [&*added.value_sets, &previous.value_sets].concat().into();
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
        let millis = |time: Millis| u32::try_from(time).unwrap_or(u32::MAX);
        let timeline = &command.timeline;
        let mut visits = Vec::new();
        // Only resources and data sources, the vertices that have a provider, are kept.
        // Go backwards, so that removing duplicates keeps each vertex's last interval.
        for interval in timeline.intervals().iter().rev() {
            if let Some(vertex) = interval.vertex()
                && vertex.kind().has_provider()
            {
                visits.push(TimedVisit {
                    phase: interval.walk.phase(),
                    vertex: self.vertices.insert_full(vertex.clone()).0 as VertexIndex,
                    first_line: interval.line,
                    last_line: interval.last_line,
                    start: millis(interval.start),
                    end: millis(interval.end()),
                    is_open: interval.is_open,
                });
            }
        }
        visits.sort_by_key(|visit| (visit.phase, visit.vertex));
        visits.dedup_by_key(|visit| (visit.phase, visit.vertex));
        self.edges.extend(
            command
                .facts
                .edges()
                .map(|(from, to, _)| (from.clone(), to.clone())),
        );
        let value_sets = value_sets(command)
            .into_iter()
            .map(|set| self.value_sets.insert_full(set).0 as u32);
        let has_times = timeline.duration.is_some();
        CommandDigest {
            job: CommandKey {
                unit: command.unit.clone(),
                name: command.name.clone(),
            },
            precision: has_times.then(|| timeline.precision()),
            visits: visits.into(),
            value_sets: value_sets.collect(),
        }
    }
}

fn value_sets(command: &Command) -> Vec<ValueSet> {
    let release = |name: &Safe, version: &Safe| ValueSet {
        owner: ValueOwner::Release(name.clone()),
        values: vec![(Path::default(), Value::Untyped(version.clone().into()))],
    };
    let versions = &command.versions;
    let core = versions.tool.as_ref().zip(versions.core.as_ref());
    let mut all: Vec<_> = core
        .into_iter()
        .chain(&versions.providers)
        .map(|(name, version)| release(name, version))
        .collect();
    // A fact is one thing that the log says of the command. Keep only the facts that give a value
    // of a vertex.
    for (key, fact) in command.facts.table.iter() {
        let (Some(vertex), Content::Value(value)) = (key.vertex, fact.content) else {
            continue;
        };
        if !matches!(
            key.fact_kind,
            FactKind::Attribute | FactKind::DataSourceId | FactKind::Argument
        ) {
            continue;
        }
        let owner = ValueOwner::Vertex(vertex.clone(), key.fact_kind);
        let path = if let Subject::Path(path) = key.subject {
            path.clone()
        } else {
            Path::default()
        };
        // Consecutive values of one owner go into one set.
        match all.last_mut().filter(|last| last.owner == owner) {
            Some(last) => last.values.push((path, value.clone())),
            None => all.push(ValueSet {
                owner,
                values: vec![(path, value.clone())],
            }),
        }
    }
    all
}
