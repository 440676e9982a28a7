//! Decides the verdict, and which pair of commands it is about.
//!
//! A pair is a command of the good run with its partner in the bad run. A log can hold commands
//! that do not depend on each other, such as those of Terragrunt units. One may then be fixed while
//! another breaks, and the one that breaks matters more. A finding is one difference.

use super::shared_failures::has_new_failure;
use crate::model::{Change, ChangeKind, Command, Finding, Pair, Role, Verdict};

/// The index of the pair that decides the verdict, or `None` if no pair's outcomes differ.
pub(super) fn deciding_pair(pairs: &[Pair<&Command>]) -> Option<usize> {
    let first = pairs
        .iter()
        .position(|pair| pair.good.outcome() != pair.bad.outcome())?;
    if !is_fixed(pairs[first]) {
        return Some(first);
    }
    let broken = pairs.iter().position(|pair| is_broken(*pair));
    broken
        .or_else(|| pairs.iter().position(|pair| has_new_failure(*pair)))
        .or(Some(first))
}

/// Unless the verdict is that the run is fixed, a failure that was fixed is no cause. It becomes a
/// change that is marked as gone, and what followed from it is left out.
pub(super) fn demote_fixed(findings: &mut Vec<Finding>, pairs: &[Pair<&Command>], deciding: usize) {
    if is_fixed(pairs[deciding]) {
        return;
    }
    findings.retain_mut(|finding| {
        if !pairs.get(finding.pair).is_some_and(|pair| is_fixed(*pair)) {
            return true;
        }
        if let Change::Failure(explained) = &mut finding.change {
            explained.is_gone = true;
            finding.role = Role::Change;
        }
        !matches!(finding.change, Change::Affected(_))
    });
}

fn is_fixed(pair: Pair<&Command>) -> bool {
    pair.bad.has_succeeded() && !pair.good.has_succeeded()
}

fn is_broken(pair: Pair<&Command>) -> bool {
    is_fixed(pair.swapped())
}

pub(super) fn decide(deciding: Pair<&Command>, findings: &[Finding]) -> Verdict {
    let counted = || findings.iter().filter(|finding| finding.counts());
    let is_slowdown = |finding: &Finding| finding.change.kind() == ChangeKind::Slowdown;
    if is_fixed(deciding) {
        Verdict::Fixed
    } else if is_broken(deciding) || counted().any(is_slowdown) {
        Verdict::Regressed
    } else if counted().next().is_some() {
        Verdict::Changed
    } else {
        Verdict::Same
    }
}
