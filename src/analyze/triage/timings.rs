//! Proposes explanations in which a failure depends on timing: the failing vertex started before
//! another had ended, overlapped with it, or started too soon after it.

use std::collections::BTreeSet;

use super::causes::Cause;
use super::digest::{TimedVisit, VertexIndex};
use super::search::HypothesisSearch;
use crate::model::{Hypothesis, Millis};

/// The visits of the failing instances and of one other vertex, in each run.
struct VisitPairs<'a> {
    failing_visits: &'a [Vec<TimedVisit>],
    other: VertexIndex,
    /// `None` for a run in which the other vertex did not finish.
    other_visits: Vec<Option<&'a TimedVisit>>,
}

pub(super) fn test_all(search: &mut HypothesisSearch<'_>, cause: &Cause<'_>) {
    let phase = cause.failure.walk.phase();
    let vertices = &search.digests.vertices;
    let instances: Vec<_> = cause
        .vertices
        .keys()
        .filter_map(|vertex| vertices.get_index_of(*vertex))
        .map(|index| index as VertexIndex)
        .collect();
    // Use the same instances in every run. Picking only the one that failed in each would itself
    // separate failing runs from passing ones.
    let mut failing_visits: Vec<Vec<TimedVisit>> = Vec::new();
    for command in &search.commands {
        let visits = instances
            .iter()
            .filter_map(|index| command.visit(phase, *index));
        failing_visits.push(visits.copied().collect());
    }
    let usual_duration = median_duration(&failing_visits[search.failing..]);
    let others: BTreeSet<_> = search.commands[..search.failing]
        .iter()
        .flat_map(|command| &command.visits)
        .filter(|visit| visit.phase == phase)
        .map(|visit| visit.vertex)
        .collect();

    for other in others {
        let other_visits = search
            .commands
            .iter()
            .map(|command| command.visit(phase, other).filter(|visit| !visit.is_open));
        let pairs = VisitPairs {
            failing_visits: &failing_visits,
            other,
            other_visits: other_visits.collect(),
        };
        // An instance cannot be made to wait for another of its own block, so do not suggest that.
        let block = vertices[other as usize].block();
        let is_sibling = failing_visits
            .iter()
            .flatten()
            .any(|visit| vertices[visit.vertex as usize].block() == block);
        if !is_sibling {
            test_order(search, &pairs);
        }
        test_overlap(search, &pairs, usual_duration);
        if !is_sibling {
            test_gaps(search, &pairs);
        }
    }
}

fn median_duration(runs: &[Vec<TimedVisit>]) -> u32 {
    let mut durations: Vec<_> = runs
        .iter()
        .flatten()
        .map(|visit| visit.end - visit.start)
        .collect();
    durations.sort_unstable();
    durations.get(durations.len() / 2).copied().unwrap_or(0)
}

fn test_order(search: &mut HypothesisSearch<'_>, pairs: &VisitPairs<'_>) {
    let address = &search.digests.vertices[pairs.other as usize];
    let split =
        search.split(|run| pairs.any(run, |visit, other| visit.first_line < other.last_line));
    search.test(split, || Hypothesis::Order(address.clone()));
}

/// A vertex that takes long to fail overlaps with more vertices as a result. So in failing runs,
/// only overlaps that begin within its `usual_duration` count.
fn test_overlap(search: &mut HypothesisSearch<'_>, pairs: &VisitPairs<'_>, usual_duration: u32) {
    let address = &search.digests.vertices[pairs.other as usize];
    let split = search.split(|run| {
        let is_passing = run >= search.failing;
        pairs.any(run, |visit, other| {
            visit.first_line < other.last_line
                && other.first_line < visit.last_line.max(visit.first_line + 1)
                && (is_passing || other.start <= visit.start.saturating_add(usual_duration))
        })
    });
    search.test(split, || Hypothesis::Overlap(address.clone()));
}

/// Tries each gap that was seen as the limit up to which the failing vertex starts too soon.
fn test_gaps(search: &mut HypothesisSearch<'_>, pairs: &VisitPairs<'_>) {
    let address = &search.digests.vertices[pairs.other as usize];
    let gap = |run: usize| search.commands[run].precision.and(pairs.gap(run));
    let mut split = search.split(|run| gap(run).map(|_| false));
    let mut gaps: Vec<_> = (0..search.commands.len())
        .filter_map(|run| Some((gap(run)?, run)))
        .collect();
    gaps.sort_unstable();
    let precision = search
        .commands
        .iter()
        .filter_map(|command| command.precision)
        .max()
        .unwrap_or(0);
    for (&(within, run), &(enough, _)) in gaps.iter().zip(gaps.iter().skip(1)) {
        split.extend_to(run, run < search.failing);
        if within >= 0 && (enough - within) * 2 >= precision {
            search.test(split, || Hypothesis::TooSoon {
                other: address.clone(),
                within,
                enough,
            });
        }
    }
}

impl VisitPairs<'_> {
    /// Whether `holds` is true of any failing instance's visit and the other vertex's. `None` if
    /// the run lacks either.
    fn any(&self, run: usize, holds: impl Fn(&TimedVisit, &TimedVisit) -> bool) -> Option<bool> {
        let other = self.other_visits[run]?;
        let mut visits = self.visits(run).peekable();
        visits.peek()?;
        Some(visits.any(|visit| holds(visit, other)))
    }

    /// The time from the other vertex's end to the first start of a failing instance.
    fn gap(&self, run: usize) -> Option<Millis> {
        let other = self.other_visits[run]?;
        let start = self.visits(run).map(|visit| visit.start).min()?;
        Some(Millis::from(start) - Millis::from(other.end))
    }

    fn visits(&self, run: usize) -> impl Iterator<Item = &TimedVisit> {
        self.failing_visits[run]
            .iter()
            .filter(|visit| visit.vertex != self.other)
    }
}
