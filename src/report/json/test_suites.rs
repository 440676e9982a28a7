//! A provider's acceptance tests as reports show them: in groups that ended alike.

use serde::Serialize;

use crate::model::{Address, LineNumber, TestGroup, TestStatus};
use crate::report::sentences;

/// Acceptance tests with the same status and, if they failed, the same cause.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "TestGroup"))]
pub(crate) struct TestGroupJson {
    pub status: TestStatus,
    pub names: Vec<String>,
    /// The error of the first test. For `fixed` it is the good run's, and so is its line.
    pub summary: Option<String>,
    pub detail: Vec<String>,
    pub vertex: Option<Address>,
    pub line: Option<LineNumber>,
}

impl TestGroupJson {
    pub(super) fn new(group: &TestGroup) -> TestGroupJson {
        let failure = group.failure.as_ref();
        TestGroupJson {
            status: group.status,
            names: group.names.iter().map(ToString::to_string).collect(),
            summary: failure.map(sentences::headline),
            detail: failure
                .iter()
                .flat_map(|it| &it.detail)
                .map(ToString::to_string)
                .collect(),
            vertex: failure.and_then(|it| it.scope.vertex()).cloned(),
            line: failure.and_then(|it| it.line),
        }
    }
}
