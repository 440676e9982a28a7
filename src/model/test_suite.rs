//! The results of a provider's acceptance tests, in one run or set against another's.
//!
//! Each test is a command named [`ACCEPTANCE_TEST`](super::ACCEPTANCE_TEST). A nightly run has
//! thousands, so a report gives them in groups that ended alike.

use serde::Serialize;

use super::Failure;
use crate::model::redact::Safe;

/// Tests with the same status and, if they failed, the same cause.
#[derive(Clone, Debug)]
pub(crate) struct TestGroup {
    pub status: TestStatus,
    pub names: Vec<Safe>,
    /// The failure of the first test. For `Fixed` it is the good run's.
    pub failure: Option<Failure>,
}

/// In the order in which a report lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub(crate) enum TestStatus {
    /// There is no other run to compare with.
    Failing,
    /// It passed in the good run, or is not in it.
    NewlyFailing,
    FailingDifferently,
    /// The log ends before the test does.
    Unfinished,
    StillFailing,
    /// It ran in the good run, and is missing or skipped in the bad one.
    NotRun,
    Fixed,
    Skipped,
    Passing,
}

impl TestStatus {
    pub(crate) fn is_failure(self) -> bool {
        self <= TestStatus::StillFailing
    }
}
