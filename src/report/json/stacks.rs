//! The result of comparing many stacks, from two folders or from `gate`, as `--format json` prints
//! it. `commands::stacks` fills it in, and `outline::stacks` arranges it for the other formats.
//!
//! A stack is one Terraform configuration, with a good log (the baseline) and a bad log (the one
//! under test). Effects are the errors, drift and actions that only the bad log has. A `Gate` is
//! the result of checking the effects against `--fail-on`, whichever subcommand ran.

use serde::Serialize;

use super::{ComparisonJson, FindingJson};
use crate::model::{Effect, Gate, GateResult, Verdict};

/// What `tflogdiff GOOD_DIR BAD_DIR` found.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Stacks {
    pub format_version: u32,
    /// The stacks that both folders have, and any that could not be read. Worst first.
    pub stacks: Vec<Stack>,
    /// The names that only one folder has.
    pub unpaired: Vec<String>,
    /// The `unpaired` stacks that have no bad log.
    pub missing: Vec<String>,
    /// The `unpaired` stacks that have no good log.
    pub new: Vec<NewStack>,
    /// The names that `ignore` left out.
    pub ignored: Vec<String>,
    /// Why each named pipe or device in the folders was not read.
    pub skipped: Vec<String>,
    /// Whether `--fail-on` decides the answer.
    #[serde(skip)]
    pub is_gated: bool,
    /// An error that fails `tflogdiff gate` whatever its stacks do, such as a lost baseline.
    #[serde(skip)]
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Stack {
    /// Its path in the folder, without extensions.
    pub name: String,
    /// Null exactly when there is `trouble`.
    pub report: Option<ComparisonJson>,
    // Why the two logs could not be compared.
    pub trouble: Option<String>,
}

/// A stack that has no good log, so that all of its actions count as new.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct NewStack {
    pub name: String,
    /// Why its run did not succeed, or null if it did.
    pub cause: Option<FindingJson>,
    pub effects: Vec<Effect>,
    pub gate: Option<Gate>,
}

impl Stack {
    pub(crate) fn differs(&self) -> bool {
        self.report
            .as_ref()
            .is_some_and(|report| report.verdict != Verdict::Same)
    }
}

impl NewStack {
    /// Without `--fail-on` there is no gate, and every new stack fails.
    pub(crate) fn fails(&self) -> bool {
        self.gate
            .as_ref()
            .is_none_or(|gate| gate.result != GateResult::Passes)
    }
}
