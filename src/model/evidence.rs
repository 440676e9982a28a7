//! Access to the log lines and HTTP bodies behind the facts. A fact is a statement that was read
//! from the log in order to be compared, such as an instance's planned action.
//!
//! Reports quote only a few lines, and redacting the secrets in every line in advance would cost
//! more than the comparison. So the stages after parsing ask for text through [`Evidence`], which
//! redacts as it answers.

use std::collections::BTreeMap;

use super::{Address, Level, LineNumber, Millis, Path, Walk, Warning};
use crate::model::redact::Safe;

/// The only way for a later stage to read a log's text. A snapshot keeps only facts and no text, so
/// it uses the default methods, which return nothing.
pub(crate) trait Evidence: Send + Sync {
    fn vertices(&self) -> &[Address] {
        &[]
    }

    /// The log entries ([`Step`]s) of the vertices that `wanted` accepts. `wanted` is called with
    /// `None` for the steps that belong to no vertex.
    fn vertex_logs(
        &self,
        _wanted: &dyn Fn(Option<&Address>) -> bool,
        _extent: Extent,
    ) -> VertexLogs {
        VertexLogs::new()
    }

    /// The steps of one request and its response, whichever vertex they belong to.
    fn exchange_steps(&self, _exchange: usize) -> Vec<Step> {
        Vec::new()
    }

    /// A step's text with noise masked. The mask of a generated value names the value's origin, as
    /// `‹id of aws_vpc.main›` does.
    fn normalized(&self, step: &Step) -> Safe {
        step.text.clone()
    }

    /// Every line from which no fact was read. Use `normalized_line` to get the text of one.
    fn lines(&self) -> Vec<LoggedLine<'_>> {
        Vec::new()
    }

    fn normalized_line(&self, _line: &LoggedLine<'_>) -> Safe {
        Safe::default()
    }

    /// Whether the vertex's work in a phase came to a normal end. A phase is a group of graph
    /// walks: [`Walk::phase`] counts a refresh as part of the plan.
    fn has_finished(&self, _vertex: &Address, _phase: Walk) -> bool {
        false
    }

    /// For each instance that `wanted` accepts, the known values that the plan lists: the new ones
    /// of an object that it creates, and the old ones of an object that it deletes. Empty values
    /// and those that Terraform hides are left out.
    fn planned_values(&self, _wanted: &dyn Fn(&Address) -> bool) -> BTreeMap<Address, Fields> {
        BTreeMap::new()
    }

    /// The warnings that Terraform printed, in order. If the log has no terminal output, those
    /// that providers logged.
    fn warnings(&self) -> Vec<Warning> {
        Vec::new()
    }

    /// The fields of an HTTP request. An exchange is a request with its response, and `exchange` is
    /// an index into the command's `exchanges`.
    fn request(&self, _exchange: usize) -> Fields {
        Fields::new()
    }

    fn response(&self, _exchange: usize) -> Fields {
        Fields::new()
    }

    /// A request's fields and headers, for setting against another run's. Generated values are
    /// masked, and what differs in every request is left out. `None` if the log lacks part of the
    /// body, since no field can then be called missing. A list's elements are sorted, and
    /// `Marker::Order` gives them as they were sent.
    fn whole_request(&self, _exchange: usize) -> Option<Fields> {
        None
    }

    /// Like `whole_request`, for the response.
    fn whole_response(&self, _exchange: usize) -> Option<Fields> {
        None
    }

    /// The blocks that a block refers to. Unlike the facts, this includes every variable and local.
    fn references(&self, _block: &Address) -> Vec<Address> {
        Vec::new()
    }

    /// When the command began, in UTC.
    fn start_time(&self) -> Option<Millis> {
        None
    }
}

/// How much of a vertex's log to give.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// How many of the latest steps to keep in each walk. The limit applies separately to the
    /// vertex's own lines, its provider's lines and its API calls.
    pub steps: usize,
    /// The most bytes of any one value to keep.
    pub value_bytes: usize,
}

impl Extent {
    pub(crate) const WHOLE: Extent = Extent {
        steps: usize::MAX,
        value_bytes: usize::MAX,
    };
    /// The end of a vertex's log, where a failure would be. Values are capped too, because a single
    /// value, such as a file's content, can make up most of a log.
    pub(crate) const EXCERPT: Extent = Extent {
        steps: 4000,
        value_bytes: 64 << 10,
    };
}

pub(crate) struct NoEvidence;

impl Evidence for NoEvidence {}

/// What the name of a header follows in [`Fields`], to keep it apart from the body's fields.
pub(crate) const HEADER: &str = "header ";

pub(crate) type Fields = BTreeMap<Path, Safe>;

/// Each vertex's steps, by walk. A provider's line that belongs to no instance is listed under the
/// provider's address.
pub(crate) type VertexLogs = BTreeMap<(Walk, Option<Address>), Vec<Step>>;

/// One entry in a vertex's log, such as a message, a planned value or an HTTP request.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub line: LineNumber,
    /// `None` for terminal output.
    pub level: Option<Level>,
    pub kind: StepKind,
    /// The text as it was logged, joined into one line.
    pub text: Safe,
    pub is_from_provider: bool,
    /// The provider that wrote the line, if the line is linked to this vertex only by its timing.
    pub uncertain_provider: Option<Address>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum StepKind {
    Visited,
    Skipped,
    Message,
    /// A value in a plan. Even a UUID may be significant here, since it can be configured.
    Planned,
    Error,
    Crash,
    Warning,
    /// This and `Response` hold an index into the command's `exchanges`.
    Request(usize),
    Response(usize),
}

/// A log line from which no fact was read.
#[derive(Clone, Copy)]
pub(crate) struct LoggedLine<'a> {
    pub walk: Walk,
    pub vertex: Option<&'a Address>,
    pub line: LineNumber,
    pub level: Option<Level>,
    pub is_from_provider: bool,
    /// Identifies the line's text within its command. The first number is the index of the stored
    /// text. If a vertex's address or id was left out of that, the second is the vertex's index.
    pub text: (u32, Option<(Omitted, u32)>),
    /// A hash of the text that can be compared between logs.
    pub digest: u64,
    /// A hash of how the text starts. If two lines differ in this hash, masking their noise cannot
    /// make them equal.
    pub opening_digest: u64,
}

/// The part of a vertex's line that is stored apart, so that instances can share the rest.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Omitted {
    Address,
    OldId,
    NewId,
}

impl StepKind {
    pub(crate) fn exchange(self) -> Option<usize> {
        if let StepKind::Request(exchange) | StepKind::Response(exchange) = self {
            Some(exchange)
        } else {
            None
        }
    }

    /// The kind without its exchange index, so that steps of different runs can be compared.
    pub(crate) fn general(self) -> StepKind {
        match self {
            StepKind::Request(_) => StepKind::Request(0),
            StepKind::Response(_) => StepKind::Response(0),
            other => other,
        }
    }
}
