//! What lies behind a failure or an unexpected action: a field of an API call, a wait that gets
//! nowhere, or the order of two steps.
//!
//! Terraform's error and its plan give the symptom. `compare` looks for a [`RootCause`] in the rest
//! of the logs. It never affects the verdict. `call` always names an API call by its title, such as
//! `EC2 CreateSubnet`.

use super::{
    Action, Address, LineNumber, Pair, Path, Reason, ReasonKind, ServerAnswer, Side, Value,
    ValueChange,
};
use crate::model::redact::Safe;

#[derive(Clone, Debug)]
pub(crate) enum RootCause {
    Request(CallDifference),
    Response(CallDifference),
    /// A provider crashed on this response, although no field differs from the other run's.
    LastResponse {
        call: Safe,
        line: LineNumber,
        /// A value is `None` unless it is a flag, a small number or a status.
        fields: Vec<(Path, Option<Safe>)>,
    },
    /// The vertex made one call again and again, and got the same answer.
    Polling {
        times: usize,
        last: ServerAnswer,
    },
    /// Only the run on `side` sets these attributes, and it has another version of the provider.
    Defaults {
        provider: Safe,
        side: Side,
        attributes: Vec<(Path, Value)>,
    },
    /// The vertex waited for `other` in the run on `side` alone.
    Order {
        other: Address,
        action: Option<Action>,
        side: Side,
    },
    /// The run on `side` puts the read of a data source off until apply, and the other does not.
    Deferred {
        data_source: Address,
        side: Side,
        /// The instance whose change the read waits for.
        awaited: Option<Address>,
    },
    /// The plans give the failed instance these different values.
    Attributes(Vec<ValueChange>),
    /// Both runs change the object, and only the run on `side` changes this attribute of it.
    LeftAlone {
        path: Path,
        side: Side,
    },
    /// An object does not keep a value that an apply gave it.
    Unsettled(Box<ValueTrace>),
    /// The error is about a local, which gets its value from these variables.
    Variables {
        local: Address,
        variables: Vec<Address>,
    },
}

/// How one call of one vertex differs between the runs.
#[derive(Clone, Debug)]
pub(crate) struct CallDifference {
    pub call: Safe,
    pub lines: Pair<LineNumber>,
    /// The most telling first.
    pub fields: Vec<FieldDifference>,
}

#[derive(Clone, Debug)]
pub(crate) struct FieldDifference {
    pub path: Path,
    pub values: Pair<FieldValue>,
    /// A request sent this value, and none of the responses that followed has it.
    pub is_never_echoed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FieldValue {
    Absent,
    Text(Safe),
    /// An object or a list with several values.
    Nested,
}

/// The way of one attribute's value from the configuration to the server and back.
#[derive(Clone, Debug)]
pub(crate) struct ValueTrace {
    pub path: Path,
    pub kind: Unsettling,
    /// Whether a later plan changes the value again. Otherwise the apply itself failed over it.
    pub is_planned_again: bool,
    /// `Value::Null` if the configuration does not set the attribute.
    pub configured: Value,
    pub configured_at: Option<LogPlace>,
    pub sent: Option<CallValue>,
    pub returned: Option<CallValue>,
    /// What the provider then reported to Terraform.
    pub kept: Value,
    pub kept_at: Option<LogPlace>,
}

/// Why an object does not keep its configured value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Unsettling {
    Case,
    Order,
    /// The same value is written another way, as `1h` and `3600` are.
    Format,
    AddedDefault,
    Dropped,
    NeverSent,
    /// This other instance sets the value too.
    TwoManagers(Address),
    /// The apply read the configured value back, and a later read got another.
    ChangedLater,
    /// The server was sent the value, and returns another.
    Rewritten,
    /// The logs do not show the calls.
    Unknown,
}

/// A field of a request or a response.
#[derive(Clone, Debug)]
pub(crate) struct CallValue {
    pub call: Safe,
    /// `None` if the body has no such field.
    pub field: Option<(Path, Safe)>,
    pub at: LogPlace,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LogPlace {
    /// `None` where there is only one log.
    pub side: Option<Side>,
    pub line: LineNumber,
}

impl ValueTrace {
    fn reason(&self) -> Option<Reason> {
        let returned = self.returned.as_ref().and_then(|it| it.field.as_ref());
        let field = returned.map_or(self.path.text(), |(path, _)| path.text());
        Some(match &self.kind {
            Unsettling::NeverSent => Reason::new(ReasonKind::Request, self.path.text()),
            Unsettling::TwoManagers(other) => Reason::new(ReasonKind::Upstream, other.text()),
            Unsettling::ChangedLater | Unsettling::Unknown => return None,
            _ => Reason::new(ReasonKind::Response, field),
        })
    }
}

impl FieldValue {
    pub(crate) fn text(&self) -> Option<&Safe> {
        match self {
            FieldValue::Text(text) => Some(text),
            FieldValue::Absent | FieldValue::Nested => None,
        }
    }
}

impl RootCause {
    /// How many fields or attributes of one root cause a report names.
    pub(crate) const MAX_NAMED: usize = 3;

    /// The root cause as entries of a finding's `because`.
    pub(crate) fn reasons(&self) -> Vec<Reason> {
        let (kind, subjects): (_, Vec<&Safe>) = match self {
            RootCause::Request(difference) => (ReasonKind::Request, difference.paths()),
            RootCause::Response(difference) => (ReasonKind::Response, difference.paths()),
            RootCause::LastResponse { call, .. } => (ReasonKind::Response, vec![call]),
            RootCause::Polling { last, .. } => (ReasonKind::Polling, vec![&last.call]),
            RootCause::Defaults { attributes, .. } => {
                let paths = attributes.iter().map(|(path, _)| path.text());
                (ReasonKind::Default, paths.collect())
            }
            RootCause::Unsettled(trace) => return Vec::from_iter(trace.reason()),
            RootCause::Attributes(_) | RootCause::LeftAlone { .. } => return Vec::new(),
            RootCause::Order { other, .. } => (ReasonKind::Order, vec![other.text()]),
            RootCause::Deferred { data_source, .. } => {
                (ReasonKind::Deferred, vec![data_source.text()])
            }
            RootCause::Variables { variables, .. } => (
                ReasonKind::Upstream,
                variables.iter().map(Address::text).collect(),
            ),
        };
        let named = subjects.into_iter().take(Self::MAX_NAMED);
        named.map(|subject| Reason::new(kind, subject)).collect()
    }

    /// Whether it explains the failure better than a change of version does.
    pub(crate) fn outweighs_version(&self) -> bool {
        !matches!(
            self,
            RootCause::Attributes(_)
                | RootCause::LastResponse { .. }
                | RootCause::Polling { .. }
                | RootCause::Variables { .. }
        )
    }
}

impl CallDifference {
    fn paths(&self) -> Vec<&Safe> {
        self.fields.iter().map(|field| field.path.text()).collect()
    }
}
