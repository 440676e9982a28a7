//! Where a command's time went, and what it waited for.
//!
//! `parse::run` builds a [`Timeline`] from a log's timestamps. `analyze` derives a [`Profile`] (the
//! critical path) from one timeline, and a [`SlowdownAnalysis`] (why one run was slower) from two.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A walk
//! is one pass over the dependency graph, and a vertex is a node of that graph.

use serde::Serialize;

use super::{Address, LineNumber, Millis, Pair, Walk, display_as_serialized};

#[derive(Debug, Default)]
pub(crate) struct Timeline {
    /// The time spent working, which leaves out a wait for the user's approval.
    pub duration: Option<Millis>,
    /// The log has no timestamps, so times are reconstructed from the durations that Terraform
    /// prints, as in `Creation complete after 3s`.
    pub is_pieced_together: bool,
    /// First come the "phases", in sequence: the spans of building and of walking each graph. Then
    /// come the "intervals", by start time: the spans in which a vertex was at work.
    pub spans: Vec<Span>,
    /// How many vertices may run at once, if the log says.
    pub parallelism: Option<usize>,
    /// When a provider's process started (`true`) or exited (`false`).
    pub provider_processes: Vec<(Millis, bool)>,
    /// The longest gap between two meaningful lines, and the number of the line after the gap.
    pub silence: (Millis, LineNumber),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Span {
    pub activity: Activity,
    pub walk: Walk,
    pub line: LineNumber,
    /// The last line that is known to be part of the span. `line` is the first.
    pub last_line: LineNumber,
    /// The start time, relative to the start of the command.
    pub start: Millis,
    pub length: Millis,
    /// The log does not show the span's end, so `length` is only a lower bound.
    pub is_open: bool,
    pub is_destroy: bool,
    /// What a vertex's interval was spent on, as far as the log shows.
    pub spent: Box<[(Cost, Millis)]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Activity {
    /// Building the graph. With [`Walk::Setup`], everything that comes before the first graph.
    #[default]
    Building,
    /// The whole walk of a graph, from its first vertex to its last.
    Walking,
    Visiting(Address),
}

/// What time is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cost {
    ProviderStart,
    GraphBuilding,
    ApiCalls,
    /// Attempts that were refused or throttled, and the pauses after them.
    Retries,
    Polling,
    Provisioner,
    /// The vertex was ready, and as many others were at work as the parallelism allows.
    Slot,
    /// Inside a provider, on something that the log does not show.
    Provider,
    /// Terraform's own work, such as evaluating expressions and saving the state.
    Terraform,
}

/// The critical path of one command, and how much of its parallelism it used.
#[derive(Clone, Debug)]
pub(crate) struct Profile {
    /// The command's number in its file.
    pub command: usize,
    /// The critical path in order of time. The lengths add up to the command's duration.
    pub path: Vec<PathStep>,
    pub usage: Vec<Usage>,
}

#[derive(Clone, Debug)]
pub(crate) struct PathStep {
    /// The step's interval, including any wait for a free `-parallelism` slot at its start.
    pub span: Span,
    pub slot_wait: Millis,
    /// No dependency links this step to the previous step. It merely began as the previous step
    /// ended.
    pub is_inferred: bool,
}

/// How many vertices were at work in a walk.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Usage {
    pub walk: Walk,
    pub average: f64,
    pub peak: usize,
    pub limit: Option<usize>,
}

/// Why one run took longer than another.
#[derive(Clone, Debug, Default)]
pub(crate) struct SlowdownAnalysis {
    /// The total duration of each run.
    pub whole: Pair<Millis>,
    /// The delays, largest first. Empty if the second (`bad`) run is no slower than the first
    /// (`good`).
    pub delays: Vec<Delay>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Delay {
    pub cause: DelayCause,
    /// What was delayed. `Visiting` with a block's address stands for several of its instances.
    pub activity: Activity,
    pub walk: Walk,
    /// The number of the slower run's command.
    pub command: usize,
    /// How much of the difference in duration this delay accounts for.
    pub length: Millis,
    pub lines: Pair<Option<LineNumber>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DelayCause {
    /// The same work took longer, in this many instances.
    Slower {
        instances: usize,
        /// The durations of the instance that slowed down most.
        lengths: Pair<Millis>,
        /// The kind of cost that grew most, and by how much.
        on: Option<(Cost, Millis)>,
    },
    /// The vertex waited for `other`. `is_inferred` is as in [`PathStep`].
    Dependency { other: Address, is_inferred: bool },
    /// Vertices waited for a free slot. Holds the parallelism of each run.
    Parallelism(Pair<usize>),
    /// More instances of the block ran. Holds the number of instances in each run. Both numbers are
    /// zero if the extra work is a whole command or walk.
    MoreWork(Pair<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum DelayKind {
    Slower,
    Dependency,
    Parallelism,
    MoreWork,
}

display_as_serialized!(Cost, DelayKind);

impl Timeline {
    pub(crate) fn phases(&self) -> impl Iterator<Item = &Span> {
        self.spans.iter().take_while(|span| span.vertex().is_none())
    }

    /// The spans in which a vertex was at work.
    pub(crate) fn intervals(&self) -> &[Span] {
        &self.spans[self.phases().count()..]
    }

    /// The smallest difference in time that is meaningful for this log.
    pub(crate) fn precision(&self) -> Millis {
        // Terraform prints its durations in whole seconds.
        if self.is_pieced_together { 1000 } else { 100 }
    }
}

impl Span {
    pub(crate) fn vertex(&self) -> Option<&Address> {
        self.activity.vertex()
    }

    pub(crate) fn end(&self) -> Millis {
        self.start + self.length
    }
}

impl Activity {
    pub(crate) fn vertex(&self) -> Option<&Address> {
        if let Activity::Visiting(vertex) = self {
            Some(vertex)
        } else {
            None
        }
    }
}

impl DelayCause {
    pub(crate) fn kind(&self) -> DelayKind {
        match self {
            DelayCause::Slower { .. } => DelayKind::Slower,
            DelayCause::Dependency { .. } => DelayKind::Dependency,
            DelayCause::Parallelism(_) => DelayKind::Parallelism,
            DelayCause::MoreWork(_) => DelayKind::MoreWork,
        }
    }
}
