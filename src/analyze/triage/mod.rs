//! Finds out why a Terraform job, such as a nightly apply, fails only sometimes, from the logs of
//! many of its runs.
//!
//! It reduces each run to a summary (`digest`) and groups the failures by cause (`causes`). A cause
//! is one error at one place, and not yet a reason for it. For each cause, triage then looks for an
//! explanation: an ordering, timing or value that separates the failing runs from the passing ones
//! (`search`) better than chance would (`chance`).

mod causes;
mod chance;
mod digest;
mod ranking;
mod search;
#[cfg(test)]
mod tests;
mod timings;
mod values;

pub(crate) use self::causes::Cause;
pub(crate) use self::digest::Digests;
pub(crate) use self::search::Examination;

/// The highest accepted chance of reporting any explanation when runs fail at random.
const SIGNIFICANCE: f64 = 0.05;

pub(crate) struct Triage<'a> {
    /// How many runs there are.
    pub runs: usize,
    /// How many of the runs passed.
    pub passing: usize,
    /// Each cause of failure and what may explain it, starting with the cause that occurs in the
    /// most runs.
    pub causes: Vec<(Cause<'a>, Examination)>,
}

pub(crate) fn triage(digests: &Digests) -> Triage<'_> {
    let causes = causes::group(digests);
    let passing: Vec<_> = digests
        .runs
        .iter()
        .filter(|run| run.failed.is_none())
        .collect();
    // Every cause that is tested is another chance of a false explanation, so the significance
    // level is divided among them. A cause is not counted if it has so few runs that no test could
    // be significant.
    let is_testable =
        |cause: &&Cause<'_>| chance::smallest_p(cause.runs.len(), passing.len()) <= SIGNIFICANCE;
    let testable_count = causes.iter().filter(is_testable).count();
    let level = SIGNIFICANCE / testable_count.max(1) as f64;
    let examined = causes.into_iter().map(|cause| {
        let examination = search::examine(&cause, &passing, digests, level);
        (cause, examination)
    });
    Triage {
        runs: digests.runs.len(),
        passing: passing.len(),
        causes: examined.collect(),
    }
}
