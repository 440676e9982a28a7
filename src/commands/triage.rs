//! The `triage` subcommand, which groups the failures of a flaky CI job by cause. This module
//! parses each log into a run, hands the runs to `analyze::triage`, and builds the report.

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::analyze::triage::{self, Cause, Digests, Examination};
use crate::commands::files::FolderListing;
use crate::commands::load::batches::{self, FoundIn};
use crate::model::text::printable;
use crate::parse::mask::UserRules;
use crate::report::json::{
    ExplanationJson, FORMAT_VERSION, FailureGroup, FindingJson, FlakyTest, Share, TriageJson,
};
use crate::report::sentences::hypotheses::advice;

pub(crate) fn triage(files: &FolderListing, user_rules: &Arc<UserRules>) -> Result<TriageJson> {
    // Only a summary of each run, its digest, is kept in memory.
    let mut digests = Digests::default();
    let skipped = batches::each_run(files, user_rules, &mut |run, found_in| match found_in {
        // A lone file may hold several attempts at the job, since `TF_LOG_PATH` appends.
        FoundIn::OnlyFile => digests.add_attempts(&run),
        FoundIn::OneOfMany => digests.add(&run),
    });
    let result = triage::triage(&digests);
    if result.runs == 0 {
        match skipped.first() {
            Some(first) => bail!("{}", first.reason),
            None => bail!("there is no log to read"),
        }
    }
    let failures = result
        .causes
        .iter()
        .map(|(cause, examination)| failure_group(cause, examination));
    let failing = digests.tests.iter().filter(|(_, tally)| tally.failures > 0);
    let mut tests: Vec<_> = failing
        .map(|(name, tally)| FlakyTest {
            name: name.to_string(),
            failing: Share {
                count: tally.failures,
                of: tally.runs,
            },
        })
        .collect();
    tests.sort_by_key(|test| std::cmp::Reverse(test.failing.count));
    Ok(TriageJson {
        tests,
        format_version: FORMAT_VERSION,
        runs: result.runs,
        passing: result.passing,
        failures: failures.collect(),
        skipped,
    })
}

/// The report on the runs that failed in one way. `examination` holds what sets those runs apart
/// from the passing ones.
fn failure_group(cause: &Cause<'_>, examination: &Examination) -> FailureGroup {
    let one_line = |name: &str| printable(name).replace('\n', " ");
    let example = cause.example();
    // The Terragrunt unit that failed, if the job uses Terragrunt.
    let unit = cause.job.unit.as_ref().map(ToString::to_string);
    let explanations = examination
        .found
        .iter()
        .map(|found| ExplanationJson::new(found, cause.vertex()));
    FailureGroup {
        advice: advice(example.finding),
        vertex: cause.vertex().cloned(),
        instances: cause.vertices.keys().copied().cloned().collect(),
        logs: cause
            .runs
            .iter()
            .map(|failed| one_line(&failed.run.name))
            .collect(),
        example: one_line(&example.run.name),
        can_be_reread: example.run.can_be_reread,
        cause: FindingJson::new(example.finding, unit),
        explanations: explanations.collect(),
        compared_with: examination.passing,
        more_runs: examination.more_runs,
    }
}
