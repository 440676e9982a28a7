//! Whether a run shows the bad end's divergence, got past that point without it, or never got that far.

use anyhow::Result;
use foldhash::HashSet;

use crate::address;
use crate::compare::{Criteria, compare};
use crate::model::{Outcome, Pair, Verdict};
use crate::report::{Comparison, Finding, Kind, Role};
use crate::run::{Cause, Run, VisitResult};
use crate::text::{shorten, words};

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
    /// `None` when the ends do not differ.
    pub(crate) fn new(ends: Pair<&'a Run>, also_good: &'a [&'a Run], criteria: &'a Criteria) -> Result<Option<Self>> {
        let report = compare(ends, also_good, criteria)?;
        Ok(report.divergence.map(|divergence| Judge {
            ends,
            also_good,
            criteria,
            divergence,
            is_fix: report.verdict == Verdict::Fixed,
        }))
    }

    pub(crate) fn judge(&self, run: &Run) -> Judgement {
        let shows_it = |report: Result<Comparison>| {
            report.is_ok_and(|report| report.findings.iter().any(|finding| self.is_divergence(finding)))
        };
        let against_good = || shows_it(compare(Pair { good: self.ends.good, bad: run }, self.also_good, self.criteria));
        let against_bad = || shows_it(compare(Pair { good: run, bad: self.ends.bad }, &[], self.criteria));
        if self.is_fix && against_bad() {
            Judgement::Good
        } else if self.is_fix && self.got_through(run) || !self.is_fix && against_good() {
            Judgement::Bad
        } else if !self.is_fix
            && if self.divergence.is_failure() || self.divergence.kind == Kind::Slowdown {
                self.got_through(run)
            } else {
                against_bad()
            }
        {
            Judgement::Good
        } else {
            let reason = first_cause(run).map(|cause| {
                format!("{} stopped: {}", cause.walk, shorten(crate::text::first_line(&cause.summary), 100))
            });
            Judgement::Skipped(reason.unwrap_or_else(|| "it behaves like neither end".to_owned()))
        }
    }

    /// Whether a good end that failed still shows what the bad end does differently.
    pub(crate) fn has_usable_good_end(&self) -> bool {
        !self.is_fix && self.got_through(self.ends.good)
    }

    fn is_divergence(&self, finding: &Finding) -> bool {
        let wanted = &self.divergence;
        let block = |finding: &Finding| finding.vertex.as_deref().map(|vertex| address::block(vertex).into_owned());
        match wanted.kind {
            _ if finding.role == Role::Note || finding.kind == Kind::Skipped => false,
            Kind::Slowdown => finding.kind == Kind::Slowdown,
            // Releases word the same failure differently, and may hit another instance first.
            _ if wanted.is_failure() => {
                let is_unfinished = |kind| matches!(kind, Kind::Hang | Kind::Interrupt);
                let is_same_place =
                    block(finding) == block(wanted) || finding.vertex.is_none() || wanted.vertex.is_none();
                is_same_place
                    && (is_unfinished(wanted.kind) && is_unfinished(finding.kind)
                        || finding.kind == wanted.kind && read_alike(wanted, finding))
            }
            _ => (finding.kind, &finding.vertex, &finding.summary) == (wanted.kind, &wanted.vertex, &wanted.summary),
        }
    }

    /// Whether the run finished the diverging vertex, whatever else happened to it.
    fn got_through(&self, run: &Run) -> bool {
        let (walk, vertex) = (self.divergence.walk, self.divergence.vertex.as_deref());
        let Some(command) = run.focus() else { return false };
        let is_involved = command.causes.iter().any(|cause| {
            cause.vertex.iter().chain(&cause.alike).chain(&cause.candidates).any(|other| Some(other.as_str()) == vertex)
        }) || command
            .consequences
            .iter()
            .any(|consequence| Some(consequence.vertex.as_str()) == vertex);
        let visits = vertex
            .and_then(|vertex| command.evidence.trace.vertices.get(vertex))
            .into_iter()
            .flat_map(|vertex| &vertex.visits);
        let has_finished = visits.into_iter().any(|visit| {
            visit.walk.phase() == walk.phase()
                && visit.result == VisitResult::Normal
                && visit.end_line.is_some()
                && !visit.is_in_flight()
        });
        let failed_later = command.causes.first().is_some_and(|cause| cause.walk.phase() > walk.phase());
        command.outcome == Outcome::Succeeded
            || self.divergence.kind != Kind::Slowdown && (failed_later || has_finished && !is_involved)
    }
}

pub(super) fn first_cause(run: &Run) -> Option<&Cause> {
    run.focus()?.causes.first()
}

/// Whether half the words of the shorter message are in the longer.
fn read_alike(left: &Finding, right: &Finding) -> bool {
    fn vocabulary(finding: &Finding) -> HashSet<&str> {
        let message = finding
            .detail
            .iter()
            .filter(|line| !line.starts_with("on ") && !line.starts_with("  "))
            .chain([&finding.summary]);
        message
            .flat_map(|line| words(line))
            .filter(|word| word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_alphabetic()))
            .collect()
    }
    let (left, right) = (vocabulary(left), vocabulary(right));
    left.intersection(&right).count() * 2 >= left.len().min(right.len())
}
