//! Classifies one run of a bisect as good, bad or skipped.
//!
//! The ends are the two runs that the user calls good and bad. Comparing them gives the divergence
//! to look for: the difference that the comparison reports as the place where they part. A run is
//! bad if it shows that divergence, and good if it got past the same point without it. A run that
//! stopped earlier, or behaves like neither end, is skipped.
//!
//! A run is everything in one log, and a command is one invocation of Terraform in it. A finding is
//! one difference that a comparison reports. A vertex is a node of Terraform's graph, such as a
//! resource instance, and a phase is a stage such as plan or apply.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;

use crate::analyze::compare::{Criteria, compare};
use crate::model::text::{first_line, shorten, words};
use crate::model::{
    Address, CallChange, Change, ChangeKind, Failure, FailureKind, Finding, Pair, Run, Verdict,
};
use crate::report::sentences;

/// How much of an error's headline is quoted in the reason for a skip.
const MAX_HEADLINE_LEN: usize = 100;

pub(crate) enum Judgement {
    Good,
    Bad,
    Skipped(String),
}

pub(crate) struct Judge<'a> {
    ends: Pair<Arc<Run>>,
    /// Further runs of the good end. Whatever varies among the good runs is noise.
    also_good: Vec<Arc<Run>>,
    criteria: &'a Criteria,
    divergence: Finding,
    /// Whether the search is for a fix, which means that the good end is the one that fails.
    is_fix: bool,
}

impl<'a> Judge<'a> {
    /// Returns `None` if the ends do not differ.
    pub(super) fn new(
        ends: Pair<Arc<Run>>,
        also_good: Vec<Arc<Run>>,
        criteria: &'a Criteria,
    ) -> Result<Option<Self>> {
        let report = compare(
            ends.as_ref().map(Arc::as_ref),
            &borrowed(&also_good),
            criteria,
        )?;
        Ok(report.divergence().cloned().map(|divergence| Judge {
            ends,
            also_good,
            criteria,
            divergence,
            is_fix: report.verdict == Verdict::Fixed,
        }))
    }

    pub(crate) fn judge(&self, run: &Run) -> Judgement {
        if self.is_fix {
            // Here "good" means that the run still fails as the good end does, and "bad" that it
            // has the fix.
            if self.diverges_from_bad_end(run) {
                return Judgement::Good;
            }
            if self.got_through(run) {
                return Judgement::Bad;
            }
        } else {
            if self.diverges_from_good_end(run) {
                return Judgement::Bad;
            }
            // The run does not show the divergence, but it may have stopped too early to show it.
            // For a failure or a slowdown, the run is good if it got past that point. For any other
            // divergence, the run must differ from the bad end in the way that the good end does.
            let is_good = if self.divergence.is_failure() || self.is_slowdown() {
                self.got_through(run)
            } else {
                self.diverges_from_bad_end(run)
            };
            if is_good {
                return Judgement::Good;
            }
        }
        Judgement::Skipped(why_skipped(run))
    }

    /// Whether the good end, even if it failed, got past the point where the bad end diverges. This
    /// is always false in a search for a fix, where the good end's own failure is the divergence.
    pub(crate) fn has_usable_good_end(&self) -> bool {
        !self.is_fix && self.got_through(&self.ends.good)
    }

    /// Whether `run`, put in the bad end's place, shows the same divergence.
    fn diverges_from_good_end(&self, run: &Run) -> bool {
        let good = &*self.ends.good;
        self.shows_divergence(Pair { good, bad: run }, &borrowed(&self.also_good))
    }

    /// Whether `run`, put in the good end's place, shows the same divergence.
    fn diverges_from_bad_end(&self, run: &Run) -> bool {
        let bad = &*self.ends.bad;
        let also_good = [];
        self.shows_divergence(Pair { good: run, bad }, &also_good)
    }

    fn shows_divergence(&self, runs: Pair<&Run>, also_good: &[&Run]) -> bool {
        compare(runs, also_good, self.criteria)
            .is_ok_and(|report| report.findings.iter().any(|it| self.is_divergence(it)))
    }

    /// Whether `finding` is the same difference as the one between the two ends.
    fn is_divergence(&self, finding: &Finding) -> bool {
        let wanted = &self.divergence;
        // The finding is only a note, and does not make the runs count as different.
        if !finding.counts() {
            return false;
        }
        if let Some(wanted) = wanted.change.failure()
            && let Some(failure) = finding.change.failure()
        {
            return is_same_failure(wanted, failure);
        }
        if self.is_slowdown() {
            return finding.change.kind() == ChangeKind::Slowdown;
        }
        finding.vertex() == wanted.vertex() && is_same_change(&finding.change, &wanted.change)
    }

    fn is_slowdown(&self) -> bool {
        self.divergence.change.kind() == ChangeKind::Slowdown
    }

    /// Whether the run got past the divergence: it succeeded, first failed in a later phase, or
    /// finished the diverging vertex. For a slowdown only success counts.
    fn got_through(&self, run: &Run) -> bool {
        let phase = self.divergence.walk.phase();
        // The last command that did not succeed, or else the last command.
        let Some(command) = run.focus() else {
            return false;
        };
        let has_finished = self.divergence.vertex().is_some_and(|vertex| {
            // The vertex failed, or a failure elsewhere affected it, as by causing a skip.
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
        if self.is_slowdown() {
            return command.has_succeeded();
        }
        command.has_succeeded() || failed_later || has_finished
    }
}

/// The first failure of the run's last unsuccessful command.
pub(crate) fn first_cause(run: &Run) -> Option<&Failure> {
    run.focus()?.failures.first()
}

/// Whether two failures are the same. The test is loose, because two versions may give the same
/// failure different messages, and may fail first at different instances of a block.
fn is_same_failure(left: &Failure, right: &Failure) -> bool {
    let blocks = [left, right].map(|failure| failure.scope.vertex().map(Address::block));
    let are_both_known = !blocks.contains(&None);
    if are_both_known && blocks[0] != blocks[1] {
        return false;
    }
    let is_unfinished =
        |failure: &Failure| matches!(failure.kind, FailureKind::Hang | FailureKind::Interrupt);
    if is_unfinished(left) && is_unfinished(right) {
        return true;
    }
    left.kind == right.kind && have_similar_messages(left, right)
}

/// Whether two changes are the same. Three kinds are compared without their supporting details,
/// which may differ between versions: an action on a resource, a warning, and an API call that only
/// one of the two runs made. `side` says which run, good or bad.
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
/// also occur in the longer. Words with digits, such as ids, and words of one or two letters are
/// not counted.
fn have_similar_messages(left: &Failure, right: &Failure) -> bool {
    fn vocabulary(failure: &Failure) -> HashSet<&str> {
        let all = words(&failure.signature.summary).chain(words(&failure.signature.detail));
        all.filter(|word| word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_alphabetic()))
            .collect()
    }
    let left = vocabulary(left);
    let right = vocabulary(right);
    left.intersection(&right).count() * 2 >= left.len().min(right.len())
}

/// The reason to give for a run that is neither good nor bad.
pub(super) fn why_skipped(run: &Run) -> String {
    match first_cause(run) {
        Some(cause) => format!(
            "{} stopped: {}",
            cause.walk,
            shorten(first_line(&sentences::headline(cause)), MAX_HEADLINE_LEN)
        ),
        None => "it behaves like neither end".to_owned(),
    }
}

pub(super) fn borrowed(runs: &[Arc<Run>]) -> Vec<&Run> {
    runs.iter().map(Arc::as_ref).collect()
}
