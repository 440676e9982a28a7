//! Finds out why a job fails only sometimes, from the logs of many of its runs.
//!
//! It reads the logs (`reading`, `digest`) and groups the failures by cause (`causes`). For each
//! cause it then looks for an ordering, timing or value that separates the failing runs from the
//! passing ones (`suspects`) better than chance would (`chance`). The result is the `TriageJson`
//! report.

mod causes;
mod chance;
mod digest;
mod pointers;
mod suspects;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Result, bail};

use self::digest::Digests;
use crate::commands::files::FolderListing;
use crate::commands::load::batches::{self, FoundIn};
use crate::parse::mask::UserRules;
use crate::report::json::{FORMAT_VERSION, TriageJson};

/// The highest accepted chance of reporting any explanation when runs fail at random.
const SIGNIFICANCE: f64 = 0.05;

pub(crate) fn triage(files: &FolderListing, custom: &Arc<UserRules>) -> Result<TriageJson> {
    let mut digests = Digests::default();
    let skipped = batches::each_run(files, custom, &mut |run, found_in| match found_in {
        FoundIn::OnlyFile => digests.add_attempts(&run),
        FoundIn::OneOfMany => digests.add(&run),
    });
    if digests.runs.is_empty() {
        bail!(
            "{}",
            skipped
                .first()
                .map_or("there is no log to read", |first| &first.reason)
        );
    }
    Ok(TriageJson {
        skipped,
        ..analyse(&digests)
    })
}

fn analyse(digests: &Digests) -> TriageJson {
    let causes = causes::group(digests);
    // Every cause that is tested is another chance of a false explanation, so the significance
    // level is divided among them.
    let passing: Vec<_> = digests
        .runs
        .iter()
        .filter(|run| run.failed.is_none())
        .collect();
    let is_testable =
        |cause: &&causes::Cause<'_>| chance::least(cause.runs.len(), passing.len()) <= SIGNIFICANCE;
    let level = SIGNIFICANCE / causes.iter().filter(is_testable).count().max(1) as f64;
    TriageJson {
        format_version: FORMAT_VERSION,
        runs: digests.runs.len(),
        passing: passing.len(),
        failures: causes
            .iter()
            .map(|cause| cause.report(suspects::examine(cause, &passing, digests, level)))
            .collect(),
        skipped: Vec::new(),
    }
}
