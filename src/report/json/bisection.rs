//! The result of `bisect`, as `--format json` prints it. `commands::bisect` fills it in, and
//! `outline::bisection` arranges it for the other formats. The two ends are the good and the bad
//! version that the search starts from.

use serde::Serialize;

use super::ComparisonJson;

/// What `tflogdiff bisect` found.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Bisection {
    pub format_version: u32,
    /// `terraform`, `opentofu`, or a provider's source address.
    pub subject: String,
    /// Null, like `first_bad`, when the two ends do not differ.
    pub last_good: Option<String>,
    pub first_bad: Option<String>,
    /// Whether every release between those two was ruled out. If not, the change lies somewhere
    /// between them.
    pub exact: bool,
    /// The versions between those two that could not be tested. Any may be the first bad one.
    pub skipped: Vec<String>,
    /// The versions tried, in order, starting with the two ends.
    pub steps: Vec<BisectStep>,
    /// The last good version against the first bad one, or the two ends.
    pub report: ComparisonJson,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct BisectStep {
    pub version: String,
    pub result: StepResult,
    /// Why it was skipped.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub(crate) enum StepResult {
    Good,
    Bad,
    Skipped,
}

crate::model::display_as_serialized!(StepResult);
