//! The lines behind the facts. Redacting all of them up front would cost more than the comparison, so they are asked for.

use std::collections::BTreeMap;

use super::{Address, Level, LineNumber, Path, Walk};
use crate::redact::Safe;

/// The only way from a later stage to a log's text. Each answer is empty for a snapshot.
pub(crate) trait Evidence: Send + Sync {
    fn vertices(&self) -> &[Address] {
        &[]
    }

    /// The steps of the vertices that `wanted` accepts. It is asked with `None` for the steps of no vertex.
    fn vertex_logs(
        &self,
        _wanted: &dyn Fn(Option<&Address>) -> bool,
        _extent: Extent,
    ) -> VertexLogs {
        VertexLogs::new()
    }

    /// A step's text without its noise. Generated values keep their origins.
    fn normalized(&self, step: &Step) -> Safe {
        step.text.clone()
    }

    /// Every line that carries no known fact, without its text.
    fn lines(&self) -> Vec<LoggedLine<'_>> {
        Vec::new()
    }

    fn normalized_line(&self, _line: &LoggedLine<'_>) -> Safe {
        Safe::default()
    }

    /// Whether the vertex's work in a phase came to a normal end.
    fn has_finished(&self, _vertex: &Address, _phase: Walk) -> bool {
        false
    }

    fn request(&self, _exchange: usize) -> Fields {
        Fields::new()
    }

    fn response(&self, _exchange: usize) -> Fields {
        Fields::new()
    }

    /// Only a body that was logged whole can show that a field is missing.
    fn has_whole_response(&self, _exchange: usize) -> bool {
        false
    }
}

/// How much of a vertex's log to give.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// Of its own lines, its provider's and its calls, each walk keeps the latest few.
    pub steps: usize,
    pub value_bytes: usize,
}

impl Extent {
    pub(crate) const WHOLE: Extent = Extent {
        steps: usize::MAX,
        value_bytes: usize::MAX,
    };
    /// The end, where a failure is. A file's content can be most of a log.
    pub(crate) const EXCERPT: Extent = Extent {
        steps: 4000,
        value_bytes: 64 << 10,
    };
}

pub(crate) struct NoEvidence;

impl Evidence for NoEvidence {}

pub(crate) type Fields = BTreeMap<Path, Safe>;

/// Each vertex's steps, by walk. A provider's line that belongs to no instance is under that provider.
pub(crate) type VertexLogs = BTreeMap<(Walk, Option<Address>), Vec<Step>>;

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub line: LineNumber,
    /// `None` for text meant for the user.
    pub level: Option<Level>,
    pub kind: StepKind,
    /// As it was logged, on one line.
    pub text: Safe,
    pub is_from_provider: bool,
    /// The provider that wrote it, where only timing ties it to this vertex.
    pub uncertain_provider: Option<Address>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum StepKind {
    Visited,
    Skipped,
    Said,
    /// A planned value, in which even a UUID may be a fact.
    Planned,
    Error,
    Crash,
    Warning,
    Request(usize),
    Response(usize),
}

#[derive(Clone, Copy)]
pub(crate) struct LoggedLine<'a> {
    pub walk: Walk,
    pub vertex: Option<&'a Address>,
    pub line: LineNumber,
    pub level: Option<Level>,
    pub is_from_provider: bool,
    /// Which of its command's distinct texts it has, and whose address is left out of that.
    pub text: (u32, Option<u32>),
    /// Equal for equal texts, in any log.
    pub digest: u64,
    /// Lines with different ones cannot become equal by masking.
    pub opening_digest: u64,
}

impl StepKind {
    pub(crate) fn exchange(self) -> Option<usize> {
        if let StepKind::Request(exchange) | StepKind::Response(exchange) = self {
            Some(exchange)
        } else {
            None
        }
    }

    /// What two runs' steps have to share in order to be the same step.
    pub(crate) fn general(self) -> StepKind {
        match self {
            StepKind::Request(_) => StepKind::Request(0),
            StepKind::Response(_) => StepKind::Response(0),
            other => other,
        }
    }
}
