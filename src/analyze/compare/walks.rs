//! Gives each graph walk of a command a status: the same, different, failed or not reached.
//!
//! A report prints these in one line, to show how far the two runs agree.
//!
//! A walk is one pass of Terraform over its graph, such as validate, plan or apply. `Walk` implements
//! `Ord` in the order in which they run. A phase groups the walks that do one job, as refresh and
//! plan do.

use foldhash::HashSet;

use crate::model::{Command, Finding, Inference, Pair, Walk, WalkResult, WalkStatus};

/// The walks of the command that failed, or of the bad one if both or neither did. `findings` are
/// the differences between these two commands. Only those that count towards the verdict make a
/// walk differ.
pub(super) fn results<'a>(
    mut pair: Pair<&Command>,
    findings: impl Iterator<Item = &'a Finding>,
) -> Vec<WalkResult> {
    // From here on, `pair.bad` is the command whose walks are listed.
    if pair.bad.has_succeeded() && !pair.good.has_succeeded() {
        pair = pair.swapped();
    }
    let mut walks = pair.bad.walks.clone();
    let mut failed = None;
    if let Some(failure) = pair.bad.failures.first() {
        if failure.inference == Some(Inference::EndNotLogged) {
            // A walk whose end is not logged neither passed nor failed, so leave it out.
            walks.retain(|walk| *walk != failure.walk);
        } else {
            failed = Some(failure.walk);
            walks.push(failure.walk);
            // Add the later walks that only the other run got to, to list them as not reached.
            let of_other_run = pair.good.walks.iter();
            walks.extend(of_other_run.filter(|walk| walk.phase() > failure.walk.phase()));
        }
    }
    walks.sort_unstable();
    walks.dedup();

    let differing: HashSet<_> = findings
        .filter(|finding| finding.counts())
        .map(|finding| finding.walk.phase())
        .collect();
    let result = |walk: Walk| {
        let status = if failed == Some(walk) {
            WalkStatus::Failed
        } else if failed.is_some_and(|failed| walk > failed) {
            WalkStatus::NotReached
        } else if differing.contains(&walk.phase()) && walk != Walk::Refresh {
            // A refresh belongs to the plan phase, whose differences are shown at the plan walk.
            WalkStatus::Differs
        } else {
            WalkStatus::Same
        };
        WalkResult { walk, status }
    };
    walks.into_iter().map(result).collect()
}
