//! Finds the test file of each failed `run` block of `terraform test`, in a log that has no
//! terminal output.
//!
//! The record of a failed assertion names only the block, and several files can have a block of
//! that name. Terminal output gives the file with each result.

use super::Gatherer;
use crate::model::redact::Safe;
use crate::model::{Content, Fact, FactKind, Value, Walk};
use crate::parse::terraform::{DiagnosticOrigin, Milestone};

/// How many of the `run` blocks that began last are searched for the one that failed.
const MAX_SEARCHED_RUNS: usize = 64;

impl Gatherer<'_> {
    pub(super) fn failed_test_runs(&mut self) {
        let log = self.log;
        if !log.is_test() || log.has(Milestone::TestShown) {
            return;
        }
        for error in log.errors_from(DiagnosticOrigin::Logged) {
            let address = error.vertex.map(|id| log.address(id));
            let Some(run) = address.and_then(|it| it.strip_prefix("run.")) else {
                continue;
            };
            // A part is a `run` block, named `FILE/RUN`. Parts are in the order in which they began.
            let begun = log
                .parts
                .partition_point(|(_, it)| it.lines.0 <= error.line);
            let mut latest = log.parts[..begun].iter().rev().take(MAX_SEARCHED_RUNS);
            let file = latest.find_map(|(name, _)| name.strip_suffix(run)?.strip_suffix('/'));
            if let Some(file) = file {
                let result = Content::Value(Value::String(Safe::fixed("fail").into()));
                let fact = Fact::new(result, Walk::Plan, Some(error.line));
                let file = self.normalizer.quote(file);
                self.add_named(error.vertex, FactKind::Test, file, fact);
            }
        }
    }
}
