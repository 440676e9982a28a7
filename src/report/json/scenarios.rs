//! The result of `snapshot test`, as `--format json` prints it. `commands::scenario` fills in each
//! scenario's result, and `outline::scenarios` arranges the whole for the other formats.
//!
//! A scenario is a Terraform configuration with commands to run on it. Its snapshot is a stored
//! record of what an earlier run did. To witness something is to show it in the log, so
//! `WitnessedLess` means that the new log shows less than the snapshot holds.

use serde::Serialize;

use super::{ComparisonJson, SummaryJson};

/// What `tflogdiff snapshot test` found.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct ScenarioResults {
    pub format_version: u32,
    pub scenarios: Vec<ScenarioResult>,
    /// Snapshot files that belong to no scenario.
    pub stale: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct ScenarioResult {
    pub name: String,
    pub status: ScenarioStatus,
    /// The snapshot against the run. Null when there is no snapshot yet.
    pub report: Option<ComparisonJson>,
    /// What the snapshot holds and this run's log could not show.
    pub unwitnessed: Vec<String>,
    /// Why a scenario with no snapshot yet did not succeed, if it did not.
    pub first_failure: Option<SummaryJson>,
    /// Why the scenario could not be judged, when the status is `trouble`.
    pub trouble: Option<String>,
    /// Set when its clean-up did not finish: what may remain, and where.
    pub left_behind: Option<String>,
    /// The globs of `--only` that match something in this scenario.
    #[serde(skip)]
    pub matched: Vec<String>,
}

impl ScenarioResult {
    /// Whether the run differs from its snapshot. With `--fail-on` it can differ and still pass.
    pub(crate) fn differs(&self) -> bool {
        self.report
            .as_ref()
            .is_some_and(|report| report.divergence.is_some())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum ScenarioStatus {
    Passed,
    Differs,
    New,
    WitnessedLess,
    Trouble,
}
