//! The results of analysing runs: a [`Comparison`] of two, or a [`Summary`] of one.
//!
//! `compare` builds these and `report` puts them into words. Besides its findings (the differences
//! and failures to report), a comparison lists what it could not compare, so that a reader knows
//! how far to trust the verdict.
//!
//! A run is everything in one log, and a command is one invocation of Terraform in it. A walk is
//! one pass of Terraform over its graph, such as plan or apply. A fact is one statement read from a
//! log, such as an instance's planned action. A side is the good run or the bad run.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use thin_vec::ThinVec;

use super::{
    Action, Address, Change, Damage, Edit, Effect, Explanation, FactKind, Gate, LineNumber, Pair,
    Path, PathStep, PlannedChange, ResponseStatus, Scope, Side, Span, StepKind, TestGroup, Unsure,
    Verdict, VertexKind, Walk, Warning, display_as_serialized,
};
use crate::model::redact::Safe;

/// The result of comparing two runs. Commands are identified by their `number`.
#[derive(Clone, Debug)]
pub(crate) struct Comparison {
    pub verdict: Verdict,
    /// Unless the verdict is `same`, the first finding is the point at which the runs diverge.
    pub findings: Vec<Finding>,
    /// The commands that were compared with each other, one from each run.
    pub pairs: Vec<Pair<usize>>,
    /// The commands whose outcomes give the verdict.
    pub deciding: Pair<usize>,
    /// The commands in which the runs diverge.
    pub shown: Pair<usize>,
    pub walks: Vec<WalkResult>,
    /// The kinds of fact that both logs show in full.
    pub compared: Vec<FactKind>,
    pub not_compared: Vec<NotCompared>,
    pub caveats: Vec<Caveat>,
    /// How many differences `--ignore` and `--only` left out.
    pub hidden: usize,
    /// What the bad run does and the good one does not, worst first.
    pub effects: Vec<Effect>,
    pub new_operations: Vec<NewOperation>,
    /// Empty unless both runs are of acceptance tests.
    pub tests: Vec<TestGroup>,
    /// Whether a CI pipeline should stop. `None` without `--fail-on`.
    pub gate: Option<Gate>,
}

/// An API operation that only the bad run calls.
#[derive(Clone, Debug)]
pub(crate) struct NewOperation {
    /// The operation with its service, such as `S3 Control ListTagsForResource`.
    pub title: Safe,
    pub is_read: bool,
    /// Who made the first such call.
    pub caller: Scope,
}

/// What was found in a single run.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    /// The number of the run's last command, not counting helper commands, such as `output`, that
    /// succeeded.
    pub last: usize,
    /// The number of the command that the findings are about.
    pub focus: usize,
    pub findings: Vec<Finding>,
    pub walks: Vec<WalkResult>,
    /// The number of instances by planned action, or by applied action if the log holds no plan.
    pub actions: BTreeMap<Action, usize>,
    pub changes: Vec<PlannedChange>,
    /// What the last plan of each other unit changes, with the unit's name.
    pub other_units: Vec<(Safe, Vec<PlannedChange>)>,
    /// The instances that changed outside Terraform.
    pub drift: Vec<EditedVertex>,
    /// The outputs that the plan changes.
    pub outputs: Vec<EditedVertex>,
    pub warnings: Vec<Warning>,
    /// Empty unless the run is of acceptance tests.
    pub tests: Vec<TestGroup>,
    /// The stretches of time that belong to no vertex, such as building or walking a graph.
    pub phases: Vec<Span>,
    /// The longest spans that belong to a vertex, longest first.
    pub slowest: Vec<Span>,
    pub critical_path: Vec<PathStep>,
}

/// The values of one vertex that change within a run.
#[derive(Clone, Debug)]
pub(crate) struct EditedVertex {
    pub vertex: Address,
    pub line: Option<LineNumber>,
    /// An edit with the root path is about the vertex as a whole.
    pub edits: Vec<Edit>,
}

#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub role: Role,
    pub scope: Scope,
    pub walk: Walk,
    pub change: Change,
    pub because: Explanation,
    /// For a delete, the instance that the same plan creates with the same values.
    pub successor: Option<Address>,
    /// Whether the vertex's provider makes this same change to all of its resources.
    pub is_provider_wide: bool,
    pub lines: Pair<Option<LineNumber>>,
    /// An index into [`Comparison::pairs`].
    pub pair: usize,
    /// The last steps (log entries) that the runs have in common at the vertex, and the first that
    /// differ.
    pub excerpt: ThinVec<Row>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Cause,
    /// Independent of the cause.
    Change,
    /// Failed with the cause, was skipped, or changed because of it.
    Consequence,
    /// Does not affect the verdict.
    Note,
}

/// One row of a side-by-side excerpt: a step (log entry) that one run or both have.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub lines: Pair<Option<LineNumber>>,
    pub kind: StepKind,
    pub text: Safe,
    /// A response's status.
    pub answer: Option<ResponseStatus>,
    /// The byte ranges of `text` that differ from the corresponding step of the other run.
    pub changed: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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

/// Something that could not be compared.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NotCompared {
    Facts(FactKind, NotComparedReason),
    /// The numbers of commands that have no counterpart in the other log.
    Commands(Side, Vec<usize>),
    /// Values that are neither known to be equal nor known to differ.
    Values(Unsure, UnsureValues),
    /// A log has lost lines somewhere between these two line numbers.
    Gap(Side, LineNumber, LineNumber),
    /// Whether a command ended abruptly. At the level of logging that was used, a command that was
    /// cut short looks like one that succeeded.
    AbruptEnd,
    /// Requests were logged without their bodies, or with only the start of them.
    Bodies,
    /// The part of an error that was too long to keep.
    LongError,
    /// Durations, because the logs are at different levels or have no timestamps.
    Times,
    /// The time of start-up, refreshes and planning, which terminal output does not give.
    UnprintedTimes,
    /// The lines from which no fact was read, because a log has lost lines at random.
    OtherLines,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct UnsureValues {
    pub count: usize,
    /// The vertex and path of the first few values.
    pub examples: Vec<(Option<Address>, Option<Path>)>,
}

/// Why a kind of fact was not compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NotComparedReason {
    /// The logs show this kind of fact in different formats, such as a plan's text and its JSON.
    SourceFormats,
    /// This side is a plan's JSON, which does not hold this kind of fact.
    Document(Side),
    /// A log has lost lines, or parts of lines.
    LostLines,
    /// This side was logged in a way that does not show this kind of fact, as at too low a level.
    Capture(Side),
    /// Like `Capture`, for both sides.
    BothCaptures,
}

/// A caveat that the reader should know before trusting the verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Caveat {
    UnrelatedConfigurations,
    DifferentCommands,
    /// Only this side is a refresh-only plan, which never has an action.
    RefreshOnly(Side),
    /// This side applied less than the other. Its log would look the same if Terraform had been
    /// killed after starting this vertex.
    MayBeCut(Side, Address),
    Damage(Side, Damage),
}

display_as_serialized!(Role, WalkStatus);

impl Comparison {
    pub(crate) fn divergence(&self) -> Option<&Finding> {
        if self.verdict == Verdict::Same {
            return None;
        }
        self.findings.first()
    }
}

impl Finding {
    /// Makes a finding with the role `Change`. Roles are assigned later.
    pub(crate) fn new(
        scope: Scope,
        walk: Walk,
        change: Change,
        lines: Pair<Option<LineNumber>>,
    ) -> Finding {
        Finding {
            role: Role::Change,
            scope,
            walk,
            change,
            because: Explanation::default(),
            successor: None,
            is_provider_wide: false,
            lines,
            pair: 0,
            excerpt: ThinVec::new(),
        }
    }

    pub(crate) fn with_role(self, role: Role) -> Finding {
        Finding { role, ..self }
    }

    pub(crate) fn vertex(&self) -> Option<&Address> {
        self.scope.vertex()
    }

    pub(crate) fn is_failure(&self) -> bool {
        self.change.failure().is_some()
    }

    /// Whether the finding is about a variable, a local, a module or a module's output. These only
    /// pass values on.
    pub(crate) fn is_at_declaration(&self) -> bool {
        self.vertex().is_some_and(|vertex| {
            let passes_on = vertex.kind().passes_on() && !vertex.is_root_output();
            passes_on || vertex.kind() == VertexKind::Module
        })
    }

    /// Whether the finding affects the verdict.
    pub(crate) fn counts(&self) -> bool {
        self.role != Role::Note
    }
}

impl Row {
    /// Whether only one of the runs has this step.
    pub(crate) fn differs(&self) -> bool {
        self.lines.good.is_none() || self.lines.bad.is_none()
    }
}
