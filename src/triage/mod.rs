//! Many runs of one job: their failures by cause, and what sets each apart from the runs that passed.

mod causes;
mod chance;
mod digest;
mod pointers;
mod reading;
mod suspects;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Result, bail};

use self::digest::Digests;
use crate::files::Listing;
use crate::mask::Custom;
use crate::render::report::{FORMAT_VERSION, Triage};

/// The chance that runs which fail at random get any explanation is at most this.
const SIGNIFICANCE: f64 = 0.05;

pub(crate) use self::reading::files_of;

pub(crate) fn triage(files: &Listing, custom: &Arc<Custom>) -> Result<Triage> {
    let (digests, skipped) = reading::read(files, custom);
    if digests.runs.is_empty() {
        bail!(
            "{}",
            skipped
                .first()
                .map_or("there is no log to read", |first| &first.reason)
        );
    }
    Ok(Triage {
        skipped,
        ..analyse(&digests)
    })
}

fn analyse(digests: &Digests) -> Triage {
    let causes = causes::group(digests);
    // Each cause that is tested is one more chance to be fooled, so they share the risk.
    let passing: Vec<_> = digests
        .runs
        .iter()
        .filter(|run| run.failed.is_none())
        .collect();
    let is_testable =
        |cause: &&causes::Cause<'_>| chance::least(cause.runs.len(), passing.len()) <= SIGNIFICANCE;
    let level = SIGNIFICANCE / causes.iter().filter(is_testable).count().max(1) as f64;
    Triage {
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
