//! The ways in which two runs can differ. A run is everything in one log. The two sides of a
//! comparison are the good run, which is the reference, and the bad run.
//!
//! `compare` makes one [`Change`] for each difference. A change holds only data: `report` chooses
//! the words, so that every output format describes a change in the same way. A change does not
//! name its vertex in Terraform's graph. The `Finding` that holds the change does.

use serde::Serialize;
use thin_vec::ThinVec;

use super::{
    Action, Address, Delay, FactKind, Failure, FailureKind, Impact, LineNumber, MaskReason, Millis,
    Pair, ResponseStatus,
};
use super::{Path, Side, Totals, Value, Warning, display_as_serialized};
use crate::model::redact::Safe;

/// One difference between two runs. A `side` field names the run that has what the other lacks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Change {
    Failure(Box<ExplainedFailure>),
    /// The vertex was skipped, stopped or failed along with another vertex's failure.
    Affected(Impact),
    /// A Terragrunt unit ran on one side only.
    Unit {
        name: Safe,
        side: Side,
    },
    /// The good run applied its plan. The bad log ends after the same plan, and may be of an apply
    /// that was stopped.
    Unapplied,
    /// The vertex is on one side only.
    Presence {
        side: Side,
        action: Option<Action>,
        /// What that side's plan changes on an object that exists already.
        edits: ThinVec<Edit>,
    },
    /// The vertex has the address `old` in the good run.
    Renamed {
        old: Address,
        /// The bad run's action, if the good run has another at the old address.
        action: Option<Action>,
    },
    /// The runs plan or apply different actions for the instance.
    Action(Box<ActionChange>),
    /// The bad run plans a change that has already been applied. This is only ever a note.
    Recurring,
    /// What each run plans for one deposed object of the instance.
    Deposed(Pair<Action>),
    /// The `Plan:` lines differ, and the actions read from the logs do not explain the difference.
    Totals(Pair<Totals>),
    Value(Box<ValueChange>),
    /// Only the run on `side` logs Terraform's warning that a refresh found this attribute changed.
    /// This is drift as a log record shows it. Drift that a plan's text lists is `External`
    /// instead.
    Drift {
        path: Path,
        side: Side,
        change: Option<Value>,
    },
    /// On one side only, something other than the configuration changed a value. `fact_kind` says
    /// whether that was drift or a provider that overrode the value.
    External {
        fact_kind: FactKind,
        side: Side,
        edit: Box<Edit>,
    },
    /// The vertex depends on `target` on one side only.
    Edge {
        target: Address,
        side: Side,
    },
    Warning {
        title: Safe,
        side: Side,
        detail: Option<Value>,
        /// Each warning with this title, for its place. A snapshot holds none.
        occurrences: ThinVec<Warning>,
    },
    /// A difference in a provider's API call.
    Call {
        operation: Safe,
        change: CallChange,
    },
    Slowdown(Box<Slowdown>),
    /// Two values that differ in the logs, but were treated as equal for the given reason.
    Masked(MaskReason, Box<ValueChange>),
    /// Log lines that only one run has. The parser took nothing else to compare from them. `text`
    /// is the most notable of those lines, and `others` counts the rest.
    Lines {
        text: Safe,
        side: Side,
        /// Whether `text` is a warning or an error.
        is_alarming: bool,
        others: usize,
    },
}

/// A failure, with hints drawn from its API calls and from what the other run did.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ExplainedFailure {
    pub failure: Failure,
    /// Whether this is a failure of the good run that the bad run lacks, although it failed too.
    pub is_gone: bool,
    /// Whether the other run has this failure too.
    pub is_shared: bool,
    pub hints: Vec<Hint>,
}

/// A clue to a failure, taken from API calls or timestamps. `call` names an API call by the `title`
/// of its request and response (an [`Exchange`](super::Exchange)), such as `EC2 CreateSubnet`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Hint {
    /// The API answered with an error. `other_status` is the status of the same call in the other
    /// run, if that run succeeded.
    Refused {
        call: Safe,
        answer: ResponseStatus,
        other_status: Option<u16>,
        attempts: usize,
    },
    /// The first attempt at the refused call got another error than the last. The provider may have
    /// changed its request in between, so that the last error is only a consequence.
    FirstRefusal(ServerAnswer),
    /// The last error that a vertex got while it was still retrying.
    LastRefusal(ServerAnswer),
    /// Another vertex was stuck as well.
    AlsoRunning {
        vertex: Address,
        length: Millis,
        last: Option<ServerAnswer>,
    },
    /// A failed request used the id `used`. But `call`, the last successful write before that
    /// request, had returned the id `returned`.
    StaleId {
        method: Safe,
        used: Safe,
        call: Safe,
        returned: Safe,
        line: LineNumber,
    },
    /// How long the vertex had been running when it was stopped or the log ended.
    Waited(Millis),
    /// The log has a request, but no response to it.
    Unanswered {
        call: Safe,
    },
    Polling {
        call: Safe,
        times: usize,
    },
    Retrying {
        call: Safe,
        answer: ResponseStatus,
        attempts: usize,
    },
}

/// What a server answered to one request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ServerAnswer {
    pub call: Safe,
    pub line: LineNumber,
    pub status: ResponseStatus,
    /// The text of an error.
    pub message: Option<Safe>,
    /// The fields that say how far an object has got, such as `TableStatus`.
    pub statuses: Vec<(Path, Safe)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ActionChange {
    /// True if `actions` were planned, and false if they were applied.
    pub is_planned: bool,
    /// The action in each run. `None` if the log shows that the instance changes, but not how.
    pub actions: Pair<Option<Action>>,
    /// What one run's plan changes on the instance, which is usually why its action differs.
    pub edits: (Side, Vec<Edit>),
}

/// One value going from `before` to `after` within a single run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edit {
    pub path: Path,
    pub before: Option<Value>,
    pub after: Value,
}

/// One value that differs between the two runs. It is `None` in a run that lacks it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ValueChange {
    pub fact_kind: FactKind,
    pub path: Path,
    pub values: Pair<Option<Value>>,
    /// Whether `values` holds the old values, because the runs differ in the old value but set the
    /// same new value.
    pub is_old_value: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum CallChange {
    Status(Pair<u16>),
    Parameter(Box<ValueChange>),
    /// Only the run on `side` makes the call.
    Only {
        side: Side,
        parameters: Vec<(Path, Value)>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slowdown {
    /// How long the whole command took in each run.
    pub whole: Pair<Millis>,
    /// The delay that accounts for the most time.
    pub delay: Delay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Kind"))]
#[serde(rename_all = "snake_case")]
pub(crate) enum ChangeKind {
    Error,
    Crash,
    Interrupt,
    Hang,
    Command,
    Setting,
    Added,
    Removed,
    Renamed,
    Action,
    Drift,
    Result,
    Edge,
    Attribute,
    Provisioner,
    Test,
    Output,
    Warning,
    Call,
    Slowdown,
    Skipped,
    Line,
}

display_as_serialized!(ChangeKind);

impl Change {
    pub(crate) fn kind(&self) -> ChangeKind {
        match self {
            Change::Failure(explained) => match explained.failure.kind {
                FailureKind::Error => ChangeKind::Error,
                FailureKind::Crash => ChangeKind::Crash,
                FailureKind::Interrupt => ChangeKind::Interrupt,
                FailureKind::Hang => ChangeKind::Hang,
            },
            Change::Affected(_) => ChangeKind::Skipped,
            Change::Unit { .. } | Change::Unapplied => ChangeKind::Command,
            Change::Presence {
                side: Side::Bad, ..
            } => ChangeKind::Added,
            Change::Presence {
                side: Side::Good, ..
            } => ChangeKind::Removed,
            Change::Renamed { .. } => ChangeKind::Renamed,
            Change::Action(_) | Change::Recurring | Change::Deposed(_) | Change::Totals(_) => {
                ChangeKind::Action
            }
            Change::Value(change) => change.fact_kind.spec().change,
            Change::External { fact_kind, .. } => fact_kind.spec().change,
            Change::Drift { .. } => ChangeKind::Attribute,
            Change::Edge { .. } => ChangeKind::Edge,
            Change::Warning { .. } => ChangeKind::Warning,
            Change::Call { .. } => ChangeKind::Call,
            Change::Slowdown(_) => ChangeKind::Slowdown,
            Change::Masked(..) | Change::Lines { .. } => ChangeKind::Line,
        }
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        if let Change::Failure(explained) = self {
            Some(&explained.failure)
        } else {
            None
        }
    }

    /// The values of an attribute, an output or a parameter that differ.
    pub(crate) fn values(&self) -> Option<&ValueChange> {
        match self {
            Change::Value(change)
            | Change::Call {
                change: CallChange::Parameter(change),
                ..
            } => Some(change),
            _ => None,
        }
    }
}

impl Edit {
    /// Whether the edit only swaps one way of saying "nothing" for another: `tags = {} -> null`.
    pub(crate) fn is_between_empty_values(&self) -> bool {
        self.after.is_empty() && self.before.as_ref().is_none_or(Value::is_empty)
    }
}

impl ChangeKind {
    pub(crate) fn is_failure(self) -> bool {
        matches!(
            self,
            ChangeKind::Error | ChangeKind::Crash | ChangeKind::Interrupt | ChangeKind::Hang
        )
    }
}
