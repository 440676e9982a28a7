//! Classifies one run of a bisect as good, bad or skipped.
//!
//! Comparing the good and the bad end gives the divergence to look for. A run is bad if it shows
//! that divergence, and good if it got past the same point without it. A run that stopped earlier,
//! or behaves like neither end, is skipped.

use anyhow::Result;
use foldhash::HashSet;

use crate::analyze::compare::{Criteria, Incomparable, compare};
use crate::model::text::{first_line, shorten, words};
use crate::model::{
    Address, CallChange, Change, ChangeKind, Comparison, Failure, FailureKind, Finding, Pair, Run,
    Verdict,
};
use crate::report::sentences;

pub(crate) enum Judgement {
    Good,
    Bad,
    Skipped(String),
}

pub(crate) struct Judge<'a> {
    ends: Pair<&'a Run>,
    also_good: &'a [&'a Run],
    criteria: &'a Criteria,
    divergence: Finding,
    /// The good end is the one that fails, so the search is for a fix.
    is_fix: bool,
}

impl<'a> Judge<'a> {
    /// Returns `None` if the ends do not differ.
    pub(crate) fn new(
        ends: Pair<&'a Run>,
        also_good: &'a [&'a Run],
        criteria: &'a Criteria,
    ) -> Result<Option<Self>> {
        let report = compare(ends, also_good, criteria)?;
        Ok(report.divergence().cloned().map(|divergence| Judge {
            ends,
            also_good,
            criteria,
            divergence,
            is_fix: report.verdict == Verdict::Fixed,
        }))
    }

    pub(crate) fn judge(&self, run: &Run) -> Judgement {
        let shows_it = |report: Result<Comparison, Incomparable>| {
            report.is_ok_and(|report| {
                report
                    .findings
                    .iter()
                    .any(|finding| self.is_divergence(finding))
            })
        };
        let against_good = || {
            shows_it(compare(
                Pair {
                    good: self.ends.good,
                    bad: run,
                },
                self.also_good,
                self.criteria,
            ))
        };
        let against_bad = || {
            shows_it(compare(
                Pair {
                    good: run,
                    bad: self.ends.bad,
                },
                &[],
                self.criteria,
            ))
        };
        if self.is_fix && against_bad() {
            Judgement::Good
        } else if self.is_fix && self.got_through(run) || !self.is_fix && against_good() {
            Judgement::Bad
        } else if !self.is_fix
            && if self.divergence.is_failure()
                || self.divergence.change.kind() == ChangeKind::Slowdown
            {
                self.got_through(run)
            } else {
                against_bad()
            }
        {
            Judgement::Good
        } else {
            let reason = first_cause(run).map(|cause| {
                format!(
                    "{} stopped: {}",
                    cause.walk,
                    shorten(first_line(&sentences::headline(cause)), 100)
                )
            });
            Judgement::Skipped(reason.unwrap_or_else(|| "it behaves like neither end".to_owned()))
        }
    }

    /// Whether the good end, even if it failed, got past the point where the bad end diverges.
    pub(crate) fn has_usable_good_end(&self) -> bool {
        !self.is_fix && self.got_through(self.ends.good)
    }

    /// Whether `finding` is the same difference as the one between the two ends.
    fn is_divergence(&self, finding: &Finding) -> bool {
        let wanted = &self.divergence;
        match (wanted.change.failure(), finding.change.failure()) {
            _ if !finding.counts() => false,
            // Releases word the same failure differently, and may hit another instance first.
            (Some(wanted), Some(failure)) => {
                let blocks =
                    [wanted, failure].map(|failure| failure.scope.vertex().map(Address::block));
                let is_unfinished = |failure: &Failure| {
                    matches!(failure.kind, FailureKind::Hang | FailureKind::Interrupt)
                };
                let is_alike = failure.kind == wanted.kind && read_alike(wanted, failure);
                (blocks[0] == blocks[1] || blocks.contains(&None))
                    && (is_alike || is_unfinished(wanted) && is_unfinished(failure))
            }
            _ if wanted.change.kind() == ChangeKind::Slowdown => {
                finding.change.kind() == ChangeKind::Slowdown
            }
            _ => {
                finding.vertex() == wanted.vertex()
                    && is_same_change(&finding.change, &wanted.change)
            }
        }
    }

    /// Whether the run got past the divergence: it succeeded, first failed in a later phase, or
    /// finished the diverging vertex. For a slowdown only success counts.
    fn got_through(&self, run: &Run) -> bool {
        let (phase, Some(command)) = (self.divergence.walk.phase(), run.focus()) else {
            return false;
        };
        let has_finished = self.divergence.vertex().is_some_and(|vertex| {
            let is_involved = command
                .failures
                .iter()
                .any(|failure| failure.involves(vertex))
                || command
                    .affected_resources
                    .iter()
                    .any(|affected_resource| affected_resource.vertex == *vertex);
            !is_involved && command.evidence.has_finished(vertex, phase)
        });
        let failed_later = command
            .failures
            .first()
            .is_some_and(|failure| failure.walk.phase() > phase);
        command.has_succeeded()
            || self.divergence.change.kind() != ChangeKind::Slowdown
                && (failed_later || has_finished)
    }
}

pub(super) fn first_cause(run: &Run) -> Option<&Failure> {
    run.focus()?.failures.first()
}

/// Whether two changes are the same. Actions, warnings and calls that only one side made are
/// compared without their supporting details, which may differ between versions.
fn is_same_change(left: &Change, right: &Change) -> bool {
    use CallChange::Only;
    match (left, right) {
        (Change::Action(left), Change::Action(right)) => {
            (left.is_planned, left.actions) == (right.is_planned, right.actions)
        }
        (
            Change::Warning { title, side, .. },
            Change::Warning {
                title: other_title,
                side: other_side,
                ..
            },
        )
        | (
            Change::Call {
                operation: title,
                change: Only { side, .. },
            },
            Change::Call {
                operation: other_title,
                change: Only {
                    side: other_side, ..
                },
            },
        ) => (title, side) == (other_title, other_side),
        _ => left == right,
    }
}

/// Whether two error messages are similar: at least half of the distinct words in the shorter one
/// also occur in the longer.
fn read_alike(left: &Failure, right: &Failure) -> bool {
    fn vocabulary(failure: &Failure) -> HashSet<&str> {
        let all = words(&failure.signature.summary).chain(words(&failure.signature.detail));
        all.filter(|word| word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_alphabetic()))
            .collect()
    }
    let (left, right) = (vocabulary(left), vocabulary(right));
    left.intersection(&right).count() * 2 >= left.len().min(right.len())
}
