//! The steps of a `CommandLog`: lines that are kept as text, for reports to quote.
//!
//! The instances of a block log the same lines, but for their own address or id. That part is left
//! out of the stored text, so that they all share one.

use super::{TextId, VertexId};
use crate::model::{Level, LineNumber, Omitted, Walk};

/// Stands in a step's text for the part that is [`Omitted`].
pub(in crate::parse::run) const PLACEHOLDER: &str = "\0";

/// A line from which no fact was read, kept so that a report can quote it.
#[derive(Clone, Copy)]
pub(crate) struct LoggedStep {
    pub line: LineNumber,
    /// It has [`PLACEHOLDER`] in it if a part is `omitted`, so no fact may be made from it then.
    pub text: TextId,
    /// `None` for terminal output.
    pub level: Option<Level>,
    /// An address is left out of one-line records at TRACE, DEBUG or INFO. An id is left out of
    /// progress lines such as `Destroying... [id=x]`.
    pub omitted: Option<Omitted>,
}

/// A plugin's line. It names no instance, so `owner` is worked out once the command has been read.
#[derive(Clone, Copy)]
pub(crate) struct ProviderStep {
    pub step: LoggedStep,
    pub walk: Walk,
    pub provider: TextId,
    pub rpc: Option<TextId>,
    pub resource_type: Option<TextId>,
    pub owner: Option<VertexId>,
}
