//! A warning that Terraform gave its user, with the place that it points at.
//!
//! Only a warning's words are compared between runs, since a file's lines move with every edit. The
//! place is for the reader who has to fix it.

use super::{Address, LineNumber};
use crate::model::redact::Safe;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Warning {
    /// The summary with its noise masked, as in the fact about the warning.
    pub title: Safe,
    /// The detail in one line.
    pub detail: Safe,
    /// The file and line of the configuration: `modules/bucket/main.tf:12`.
    pub place: Option<Safe>,
    /// The code at that place, in one line. Empty if the warning quotes none.
    pub code: Safe,
    pub vertex: Option<Address>,
    /// The number in `(and 3 more similar warnings elsewhere)`.
    pub similar_count: usize,
    pub line: LineNumber,
}
