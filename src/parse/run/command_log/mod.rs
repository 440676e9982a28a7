//! `CommandLog`: everything that is kept of one Terraform command while its log is read.
//!
//! `builder` fills it from events, and the rest of the `run` module draws conclusions from it. Its
//! text is raw, so it may hold secrets. Logs can be very large, so repeated text is interned and
//! vertices are referred to by index.
//!
//! A record is a line of `TF_LOG` output, as opposed to terminal output. A vertex is an object in
//! Terraform's graph, such as a resource instance, and a walk is one pass over that graph. A block
//! is a vertex whose address has no instance keys, such as `a_b.c` for `a_b.c[0]`. A step is a line
//! that is kept as text for reports to quote.

mod step;
mod vertex;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;
use string_interner::DefaultStringInterner;
use string_interner::symbol::SymbolU32;

pub(super) use self::step::{LoggedStep, PLACEHOLDER, ProviderStep};
pub(super) use self::vertex::{PlannedAction, Vertex, VertexView, Visit, VisitResult};
use super::Call;
use super::value_pool::ValuePool;
use crate::model::{
    Action, FactKind, Graph, Level, LineNumber, Millis, Raw, ReasonKind, Totals, VertexKind, Walk,
};
use crate::parse::terraform::{Diagnostic, DiagnosticOrigin, Milestone, Panic};

/// An index into [`CommandLog::vertices`].
pub(crate) type VertexId = usize;

/// The vertices of a command, by address.
pub(crate) type Vertices = IndexMap<Raw, Vertex, RandomState>;

/// The commands of one file. They are boxed because each is about a kilobyte, and a file can hold
/// thousands that are moved between lists.
pub(super) type CommandLogs = Vec<Box<CommandLog>>;
/// The id of an interned string in [`CommandLog::texts`] or [`CommandLog::values`].
pub(crate) type TextId = SymbolU32;

#[derive(Clone, Default)]
pub(crate) struct CommandLog {
    /// The label that sets the command's lines apart in a file with several sources, such as the
    /// name of a Terragrunt unit. May be empty.
    pub unit: String,
    /// The command's name, such as `plan`.
    pub name: String,
    pub arguments: Vec<String>,
    /// `terraform` or `opentofu`. `None` if the log lacks the command's version header.
    pub tool: Option<&'static str>,
    pub version: Option<String>,
    /// The version of each provider, by name.
    pub providers: BTreeMap<String, String>,
    pub working_directory: Option<String>,
    /// The home folder and the folders that the command works in. They differ between machines, so
    /// they are masked in paths as noise.
    pub local_folders: BTreeSet<String>,
    pub first_line: LineNumber,
    pub last_line: LineNumber,
    /// The first and the latest timestamp of its log records.
    pub times: Option<(Millis, Millis)>,
    /// How far those times are ahead of UTC.
    pub zone: Millis,
    /// The first and last time, in UTC, that a `-json` message or a plan's JSON gives.
    pub stated_times: Option<(Millis, Millis)>,
    /// The longest time between two lines that show activity, and the line that ended it.
    pub silence: (Millis, LineNumber),
    pub tally: RecordTally,
    /// The lines that mark the progress of the command as a whole, such as `Apply complete!`.
    pub milestones: BTreeMap<Milestone, Occurrences>,
    pub walks: Vec<WalkSpan>,
    pub vertices: Vertices,
    /// The attributes and ids of all vertices. Each vertex refers into this pool, and adds the line
    /// on which each was printed.
    pub values: ValuePool,
    /// The texts of steps, and the names in `provider_steps`.
    pub texts: DefaultStringInterner,
    /// Terraform's own lines that name no vertex.
    pub loose_steps: Vec<(Walk, LoggedStep)>,
    pub provider_steps: Vec<ProviderStep>,
    pub calls: Vec<Call>,
    pub diagnostics: Vec<LocatedDiagnostic>,
    /// The actions on deposed objects, by their instance and key.
    pub deposed: BTreeMap<(VertexId, Raw), (Action, LineNumber)>,
    /// The lines, such as `...`, at which someone has cut the log.
    pub elisions: Vec<LineNumber>,
    pub simple_facts: Vec<SimpleFact>,
    /// The `run` blocks of a test, or the `TestStep`s of a provider's acceptance test, by name.
    pub parts: Vec<(String, LoggedPart)>,
    /// The values that Terraform marks as sensitive.
    pub secrets: BTreeSet<String>,
    pub reasons: BTreeSet<LoggedReason>,
    /// The vertices named in `is waiting for` lines since any vertex last made progress.
    pub waits: BTreeMap<VertexId, Wait>,
    /// Some HTTP records have lost their later lines, as when they are picked out with grep.
    pub has_broken_calls: bool,
    /// The last question that Terraform asked, and its line.
    pub prompt: Option<(String, LineNumber)>,
    /// What a CI runner said as it failed or stopped the step, such as `The operation was canceled.`
    pub runner_notice: Option<Raw>,
    pub panic: Option<Panic>,
    /// The id of the RPC that a provider was serving when it panicked.
    pub unwound_rpc: Option<Raw>,
}

/// Counts and flags that describe how a command was logged.
#[derive(Clone, Default)]
pub(crate) struct RecordTally {
    /// The number of records from Terraform itself.
    pub core: usize,
    /// The number of records from plugins.
    pub plugin: usize,
    /// The number of records that start in the middle of another line, cutting that line short.
    pub torn: usize,
    /// The most detailed level among Terraform's own records.
    pub level: Option<Level>,
    /// Some record has the header of Go's standard logger, which old releases use.
    pub has_old_header: bool,
    /// The number of `starting visit` records, which only TRACE has.
    pub visits: usize,
    /// The number of lines that end a change, such as `Destruction complete`.
    pub completed_changes: usize,
    /// How many `run` blocks the test suite says that it has.
    pub test_runs: Option<usize>,
    /// The walks in which a visit ended without having begun.
    pub walks_with_unopened_visits: BTreeSet<Walk>,
    /// Some HTTP response has no request in the log.
    pub has_orphan_responses: bool,
    /// Terraform's summary of each phase, such as `Plan: 1 to add, ...`, and its line.
    pub totals: BTreeMap<Walk, (Totals, LineNumber)>,
    /// How many `Entering eval tree` and `Exiting eval tree` records there are, in 0.13 and before.
    pub evaluations_entered: usize,
    pub evaluations_left: usize,
}

/// How often a milestone was seen, and where last.
#[derive(Clone, Default)]
pub(crate) struct Occurrences {
    pub last_line: LineNumber,
    pub count: usize,
}

/// Why a vertex changes. If `vertex` is `None`, the reason is a flag such as `-target`, which
/// applies to the whole command.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LoggedReason {
    pub vertex: Option<VertexId>,
    pub kind: ReasonKind,
    /// What the reason names: an address, an attribute's path or a flag.
    pub subject: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wait {
    /// The vertex waits for another.
    Waiting,
    /// Others wait for the vertex, and it waits for nothing.
    OnlyAwaited,
}

/// Where and when one walk of the graph took place.
#[derive(Clone, Copy, Default)]
pub(crate) struct WalkSpan {
    pub walk: Walk,
    pub line: LineNumber,
    /// A record says that the walk started. Otherwise it is only implied, or only its graph was
    /// built.
    pub is_announced: bool,
    /// The graph's root, which depends on everything else, has been visited.
    pub reached_root: bool,
    /// When the building of the walk's graph began.
    pub building_since: Option<Millis>,
    pub started: Option<Millis>,
    /// The time of the last record before `building_since`. The time between the two may have been
    /// spent at the approval prompt.
    pub quiet_since: Option<Millis>,
}

/// An error or warning, with the line, walk and vertex at which it was reported.
#[derive(Clone, Default)]
pub(crate) struct LocatedDiagnostic {
    pub line: LineNumber,
    pub walk: Walk,
    pub vertex: Option<VertexId>,
    /// The error names no vertex. `vertex` is a guess: the one whose evaluation ended next.
    pub is_guess: bool,
    pub diagnostic: Diagnostic,
}

/// A fact that a single line states.
/// See [`Event::SimpleFact`](crate::parse::terraform::Event::SimpleFact).
#[derive(Clone)]
pub(crate) struct SimpleFact {
    pub vertex: Option<VertexId>,
    pub fact_kind: FactKind,
    pub name: String,
    pub value: String,
    pub walk: Walk,
    pub line: LineNumber,
}

/// A `run` block of `terraform test`, or a `TestStep` of a provider's acceptance test. See
/// [`Event::Part`](crate::parse::terraform::Event::Part).
#[derive(Clone, Default)]
pub(crate) struct LoggedPart {
    pub lines: (LineNumber, LineNumber),
    pub result: Option<String>,
    pub is_over: bool,
    pub has_error: bool,
    pub actions: BTreeMap<String, Action>,
}

impl CommandLog {
    pub(crate) fn is_acceptance_test(&self) -> bool {
        self.name == crate::model::ACCEPTANCE_TEST
    }

    /// Widens the command's range of lines.
    pub(super) fn include_line(&mut self, line: LineNumber) {
        // Lines count from 1, so 0 means that this is the command's first.
        if self.first_line == 0 {
            self.first_line = line;
        }
        self.last_line = self.last_line.max(line);
    }

    pub(crate) fn is_test(&self) -> bool {
        self.name == "test" || self.has(Milestone::TestShown)
    }

    pub(crate) fn simple_facts(
        &self,
        fact_kind: FactKind,
    ) -> impl DoubleEndedIterator<Item = &SimpleFact> {
        self.simple_facts
            .iter()
            .filter(move |simple_fact| simple_fact.fact_kind == fact_kind)
    }

    /// The errors, without the warnings, that come from `origin`.
    pub(crate) fn errors_from(
        &self,
        origin: DiagnosticOrigin,
    ) -> impl Iterator<Item = &LocatedDiagnostic> {
        self.diagnostics
            .iter()
            .filter(move |it| it.diagnostic.origin == origin && !it.diagnostic.is_warning)
    }

    pub(crate) fn has(&self, milestone: Milestone) -> bool {
        self.milestones.contains_key(&milestone)
    }

    /// The last line that shows the milestone.
    pub(crate) fn line_of(&self, milestone: Milestone) -> Option<LineNumber> {
        self.milestones.get(&milestone).map(|seen| seen.last_line)
    }

    pub(crate) fn count_of(&self, milestone: Milestone) -> usize {
        self.milestones.get(&milestone).map_or(0, |seen| seen.count)
    }

    /// The last line that says that an init, an apply or a destroy is complete.
    pub(crate) fn completion_line(&self) -> Option<LineNumber> {
        let completions = [
            Milestone::InitDone,
            Milestone::ApplyDone,
            Milestone::DestroyDone,
        ];
        completions
            .into_iter()
            .filter_map(|milestone| self.line_of(milestone))
            .max()
    }

    /// Whether the log holds terminal output, as text or as `-json` messages.
    pub(crate) fn has_ui(&self) -> bool {
        let shown = [
            Milestone::UiText,
            Milestone::MachineUi,
            Milestone::InitBegan,
            Milestone::TestShown,
            Milestone::PlanBegan,
            Milestone::PlanShown,
            Milestone::ApplyDone,
            Milestone::DestroyDone,
        ];
        shown.into_iter().any(|milestone| self.has(milestone))
    }

    /// Whether pieces of records may be on lines of their own, as under Terragrunt, before 0.15, or
    /// where one record has interrupted another (`tally.torn`).
    pub(super) fn has_torn_lines(&self) -> bool {
        // Terragrunt's stamps have no date, so its records are given the first day of 1970.
        const DAY: Millis = 24 * 60 * 60 * 1000;
        let is_from_terragrunt = self.times.is_some_and(|(start, _)| start < DAY);
        self.tally.has_old_header || self.tally.torn > 0 || is_from_terragrunt
    }

    /// Whether the log starts in the middle of the command. Its records are verbose enough to
    /// include the version header, which is logged at INFO, and yet it has no header.
    pub(crate) fn is_tail(&self) -> bool {
        self.tool.is_none() && self.tally.core > 0 && self.tally.level < Some(Level::Warn)
    }

    pub(crate) fn text(&self, id: TextId) -> &str {
        self.texts.resolve(id).unwrap_or("")
    }

    pub(super) fn view(&self, id: VertexId) -> Option<VertexView<'_>> {
        VertexView::new(id, &self.vertices, &self.values)
    }

    /// The id that the vertex had before the command, with the line that gives it.
    pub(crate) fn old_id(&self, vertex: &Vertex) -> Option<(&str, LineNumber)> {
        vertex.old_id.map(|(id, line)| (self.values.text(id), line))
    }

    pub(crate) fn new_id(&self, vertex: &Vertex) -> Option<(&str, LineNumber)> {
        vertex.new_id.map(|(id, line)| (self.values.text(id), line))
    }

    /// The vertex's old id, then its new one, where the log gives them.
    pub(crate) fn ids(
        &self,
        vertex: &Vertex,
    ) -> impl Iterator<Item = (&str, LineNumber)> + use<'_> {
        self.old_id(vertex).into_iter().chain(self.new_id(vertex))
    }

    pub(crate) fn address(&self, id: VertexId) -> &str {
        self.vertices
            .get_index(id)
            .map_or("", |(address, _)| address)
    }

    /// The last walk of a phase. A phase is a walk, except that a refresh counts as a plan and a
    /// destroy as an apply.
    pub(crate) fn span(&self, phase: Walk) -> Option<&WalkSpan> {
        self.walks.iter().rfind(|span| span.walk.phase() == phase)
    }

    pub(crate) fn last_walk(&self) -> Walk {
        self.walks.last().map_or(Walk::Setup, |span| span.walk)
    }

    pub(crate) fn walk_at(&self, line: LineNumber) -> Walk {
        walk_at(&self.walks, line)
    }

    /// The id, address and data of every vertex, except the blocks that only group instances.
    pub(crate) fn leaves(&self) -> impl Iterator<Item = (VertexId, &Raw, &Vertex)> {
        self.vertices
            .iter()
            .enumerate()
            .filter(|(_, (_, vertex))| !vertex.is_parent)
            .map(|(id, (address, vertex))| (id, address, vertex))
    }

    /// The vertices whose addresses have no instance keys.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = VertexId> {
        (0..self.vertices.len()).filter(|id| self.block_of(*id) == *id)
    }

    pub(crate) fn block_of(&self, id: VertexId) -> VertexId {
        self.vertices[id].block
    }

    pub(crate) fn kind(&self, id: VertexId) -> VertexKind {
        self.vertices[id].layout.kind
    }

    pub(crate) fn resource_type(&self, id: VertexId) -> Option<&str> {
        // An instance has its block's type. Read the block, which is likelier to be in the
        // processor's cache.
        let block = self.block_of(id);
        self.vertices[block]
            .layout
            .resource_type(self.address(block))
    }

    /// The vertex's address without its module.
    pub(crate) fn local_part(&self, id: VertexId) -> &str {
        self.vertices[id].layout.local_part(self.address(id))
    }

    /// The type of each block. A type can come more than once.
    pub(crate) fn resource_types(&self) -> impl Iterator<Item = &str> {
        self.blocks()
            .filter_map(|id| self.resource_type(id))
            .dedup()
    }

    /// The providers that the command starts, those of its resources, and those with logged calls.
    pub(crate) fn provider_names(&self) -> BTreeSet<&str> {
        let of_types = self
            .resource_types()
            .map(crate::parse::providers::name_in_type);
        let callers = self.calls.iter().map(|call| call.source.provider.as_str());
        let names = self
            .providers
            .keys()
            .map(String::as_str)
            .chain(of_types)
            .chain(callers);
        // The built-in `terraform` provider and the state backend do not count as providers.
        names
            .dedup()
            .filter(|name| !matches!(*name, "terraform" | crate::parse::providers::BACKEND))
            .collect()
    }

    /// Whether the vertex is deleted or forgotten, or has a deposed object.
    fn is_removed(&self, id: VertexId) -> bool {
        let mut actions = self.vertices[id].actions();
        actions.any(|action| matches!(action, Action::Delete | Action::Forget))
            || self.deposed_of(id).next().is_some()
    }

    /// The direct references between blocks.
    pub(super) fn reference_graph(&self) -> Graph<VertexId> {
        let vertices = self.vertices.values().enumerate();
        Graph::new(vertices.flat_map(|(id, vertex)| vertex.targets().map(move |to| (id, to))))
    }

    /// The action on each deposed object of an instance, with its line.
    pub(super) fn deposed_of(&self, id: VertexId) -> impl Iterator<Item = (Action, LineNumber)> {
        let of_vertex = self.deposed.range((id, Raw::new())..(id + 1, Raw::new()));
        of_vertex.map(|(_, action)| *action)
    }

    /// Finishes the log once its command has been read: sorts the references, decides which
    /// blocks only group instances, and frees spare capacity.
    pub(super) fn finish(&mut self) {
        for id in 0..self.vertices.len() {
            let vertex = &mut self.vertices[id];
            vertex.references.sort_by_key(|(target, _)| *target);
            vertex.references.dedup_by_key(|(target, _)| *target);
            vertex.references.shrink_to_fit();
            let block = vertex.block;
            // A block with keyed instances only groups them (`is_parent`), unless its own address
            // is an instance too, which happens in two cases. Adding `for_each` to a resource
            // destroys the unkeyed instance.
            let gains_keys = || self.is_removed(block);
            // Removing `for_each` destroys the keyed instances, and leaves an unkeyed one.
            let loses_keys = || self.is_removed(id) && self.vertices[block].has_object();
            let is_parent = block != id && !gains_keys() && !loses_keys();
            self.vertices[block].is_parent |= is_parent;
        }
        self.values.shrink();
        self.texts.shrink_to_fit();
        self.vertices.shrink_to_fit();
        self.walks.shrink_to_fit();
        self.diagnostics.shrink_to_fit();
    }
}

/// The walk that a line is in.
pub(super) fn walk_at(walks: &[WalkSpan], line: LineNumber) -> Walk {
    let later = walks.partition_point(|span| span.line <= line);
    walks[..later].last().map_or(Walk::Setup, |span| span.walk)
}
