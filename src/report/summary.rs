//! The result of `show`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Finding, Side, WalkResult};
use crate::model::{LineNumber, Millis, Walk};

/// What `tflogdiff show` says of one log. Its outcome is that of the last command.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Summary {
    pub format_version: u32,
    #[serde(flatten)]
    pub side: Side,
    /// Why the last command that did not succeed failed. Its line is in `bad_line`.
    pub cause: Option<Finding>,
    pub findings: Vec<Finding>,
    pub walks: Vec<WalkResult>,
    /// How many instances each action was planned for, or applied to where the log holds no plan.
    pub actions: BTreeMap<String, usize>,
    /// The walks and their graph building.
    pub phases: Vec<Timing>,
    pub slowest: Vec<Timing>,
    pub longest_silence: Option<Silence>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Timing {
    pub name: String,
    pub walk: Walk,
    pub line: LineNumber,
    pub duration_ms: Millis,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Silence {
    pub duration_ms: Millis,
    /// The line that ends it.
    pub line: LineNumber,
}
