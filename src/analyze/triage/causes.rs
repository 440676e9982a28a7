//! Groups the failures of many runs by cause.
//!
//! Two failures have the same cause if their messages match once ids and numbers are removed, and
//! they agree in all of these: the Terraform command, the phase (such as plan or apply), the block
//! in the configuration, the kind of failure, and (if the log has no error message) what was
//! inferred about the failure.
//!
//! Each run comes as a `Digest`, a summary of its log. A vertex is a node of Terraform's graph. The
//! vertex that fails is usually an instance of a resource block, and is called the instance here.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::digest::{CommandKey, Digest, Digests};
use crate::analyze::compare::stable_words;
use crate::model::{Address, Failure, Finding};

pub(crate) struct Cause<'a> {
    /// The Terraform command that failed: its name, and its unit, such as a Terragrunt folder.
    pub job: &'a CommandKey,
    pub runs: Vec<FailedRun<'a>>,
    /// The instances that failed, and how often.
    pub vertices: BTreeMap<&'a Address, usize>,
    /// The failure that stands for all: the first whose error has a detail (the text under its
    /// summary), or else the very first.
    pub failure: &'a Failure,
    /// The words of the error's detail, as `stable_words` gives them.
    detail: Vec<&'a str>,
}

/// A run that failed from a given cause, and the first of its failures that has this cause. A
/// `Finding` is the form in which reports take a failure.
#[derive(Clone, Copy)]
pub(crate) struct FailedRun<'a> {
    pub run: &'a Digest,
    pub finding: &'a Finding,
}

/// The causes, starting with the one that has the most runs.
pub(super) fn group(digests: &Digests) -> Vec<Cause<'_>> {
    // The causes in one list differ only in the error's detail.
    let mut causes: IndexMap<_, Vec<Cause<'_>>> = IndexMap::new();
    for run in &digests.runs {
        // A digest ends at the first command that failed.
        let Some(command) = run.commands.last() else {
            continue;
        };
        for finding in run.failed.iter().flatten() {
            let Some(failure) = finding.change.failure() else {
                continue;
            };
            let key = (
                &command.job,
                failure.walk.phase(),
                failure.scope.vertex().map(Address::block),
                failure.kind,
                failure.inference,
                stable_words(&failure.signature.summary, failure),
            );
            let similar = causes.entry(key).or_default();
            let detail = stable_words(&failure.signature.detail, failure);
            let index = similar
                .iter()
                .position(|cause| cause.fits(&detail))
                .unwrap_or(similar.len());
            if index == similar.len() {
                similar.push(Cause {
                    job: &command.job,
                    runs: Vec::new(),
                    vertices: BTreeMap::new(),
                    failure,
                    detail: Vec::new(),
                });
            }
            similar[index].add(FailedRun { run, finding }, failure, detail);
        }
    }
    let mut causes: Vec<_> = causes.into_values().flatten().collect();
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.runs.len()));
    causes
}

impl<'a> Cause<'a> {
    /// The instance that failed most often.
    pub(crate) fn vertex(&self) -> Option<&Address> {
        // `max_by_key` takes the last of equals, so reverse to get the first.
        self.vertices
            .iter()
            .rev()
            .max_by_key(|(_, count)| **count)
            .map(|(vertex, _)| *vertex)
    }

    /// The run to show: by preference a run that fails at the most frequent instance, and among
    /// those a run whose log has the error's detail. Of equally good runs, the first is taken.
    pub(crate) fn example(&self) -> FailedRun<'a> {
        let merit = |failed: &&FailedRun<'_>| {
            let has_detail = failed
                .finding
                .change
                .failure()
                .is_some_and(|it| !it.detail.is_empty());
            (failed.finding.vertex() == self.vertex(), has_detail)
        };
        // `max_by_key` takes the last of equals, so reverse to get the first.
        *self
            .runs
            .iter()
            .rev()
            .max_by_key(merit)
            .unwrap_or(&self.runs[0])
    }

    /// Whether a failure with this `detail` belongs to this cause. A log without terminal output
    /// lacks the error's detail, so an empty detail fits any other.
    fn fits(&self, detail: &[&str]) -> bool {
        self.detail == detail || self.detail.is_empty() || detail.is_empty()
    }

    fn add(&mut self, failed: FailedRun<'a>, failure: &'a Failure, detail: Vec<&'a str>) {
        if self.detail.is_empty() && !detail.is_empty() {
            self.detail = detail;
            self.failure = failure;
        }
        // A run is listed once, even if several of its failures have this cause.
        let is_listed = self
            .runs
            .last()
            .is_some_and(|last| std::ptr::eq(last.run, failed.run));
        if !is_listed {
            self.runs.push(failed);
        }
        if let Some(vertex) = failure.scope.vertex() {
            // Other instances of the block that failed with the same error count too.
            let siblings = failure
                .with_same_error
                .iter()
                .filter(|other| other.block() == vertex.block());
            for instance in std::iter::once(vertex).chain(siblings) {
                *self.vertices.entry(instance).or_default() += 1;
            }
        }
    }
}
