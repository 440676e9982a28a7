//! Proposes explanations in which a failure depends on timing: the failing vertex started before
//! another had ended, overlapped with it, or started too soon after it.
//!
//! A vertex is a node of Terraform's graph, here an instance of a resource or data source. The
//! failing instances are the vertices that failed with the error under study (the `Cause`) in any
//! run. A visit is the interval in which a vertex ran.

use std::collections::BTreeSet;

use super::causes::Cause;
use super::digest::{TimedVisit, VertexIndex};
use super::search::HypothesisSearch;
use crate::model::{Hypothesis, Millis};

/// The visits of the failing instances and of one other vertex. Both lists are indexed by run, and
/// cover the passing runs too.
struct VisitPairs<'a> {
    instance_visits: &'a [Vec<TimedVisit>],
    other: VertexIndex,
    /// `None` for a run in which the other vertex did not finish.
    other_visits: Vec<Option<&'a TimedVisit>>,
}

/// Tests the failing instances against each vertex that ran in the same phase, such as apply, of a
/// failing run.
pub(super) fn test_all(search: &mut HypothesisSearch<'_>, cause: &Cause<'_>) {
    let phase = cause.failure.walk.phase();
    let vertices = &search.digests.vertices;
    let instances: Vec<_> = cause
        .vertices
        .keys()
        .filter_map(|vertex| vertices.get_index_of(*vertex))
        .map(|index| index as VertexIndex)
        .collect();
    // Use the same instances in every run. Picking only the instance that failed in each run would
    // itself separate failing runs from passing ones.
    let mut instance_visits: Vec<Vec<TimedVisit>> = Vec::new();
    for command in &search.commands {
        let visits = instances
            .iter()
            .filter_map(|index| command.visit(phase, *index));
        instance_visits.push(visits.copied().collect());
    }
    // The failing runs come first in both lists.
    let failing_commands = &search.commands[..search.failing_count];
    let visits_in_passing_runs = &instance_visits[search.failing_count..];
    let usual_duration = median_duration(visits_in_passing_runs);
    let others: BTreeSet<_> = failing_commands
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
            instance_visits: &instance_visits,
            other,
            other_visits: other_visits.collect(),
        };
        // If an instance starts before the other vertex ends, or too soon after, the fix is to wait
        // for that vertex. But an instance cannot be made to wait for a sibling, an instance of the
        // same block. So for a sibling only overlap is tested.
        let block = vertices[other as usize].block();
        let is_sibling = instance_visits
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

/// Tests the condition "a failing instance starts before the other vertex has ended".
fn test_order(search: &mut HypothesisSearch<'_>, pairs: &VisitPairs<'_>) {
    let address = &search.digests.vertices[pairs.other as usize];
    let split =
        search.split(|run| pairs.any(run, |visit, other| visit.first_line < other.last_line));
    search.test(split, || Hypothesis::Order(address.clone()));
}

/// Tests the condition "a failing instance runs at the same time as the other vertex".
///
/// An instance that takes long to fail overlaps with more vertices as a result. So in failing runs,
/// an overlap counts only if it begins within `usual_duration`, the time that the instance takes in
/// passing runs.
fn test_overlap(search: &mut HypothesisSearch<'_>, pairs: &VisitPairs<'_>, usual_duration: u32) {
    let address = &search.digests.vertices[pairs.other as usize];
    let split = search.split(|run| {
        let is_passing = !search.is_failing(run);
        pairs.any(run, |visit, other| {
            // A visit that is known from a single line is taken to last until the next line.
            let end_line = visit.last_line.max(visit.first_line + 1);
            let overlaps = visit.first_line < other.last_line && other.first_line < end_line;
            let begins_in_usual_time = other.start <= visit.start.saturating_add(usual_duration);
            overlaps && (is_passing || begins_in_usual_time)
        })
    });
    search.test(split, || Hypothesis::Overlap(address.clone()));
}

/// Tests conditions of the form "the failing vertex starts at most `within` after the other ended".
///
/// A run's gap is the time between that end and that start. Each gap is tried as `within`, from the
/// shortest up, so that at each step the condition becomes true in one more run.
fn test_gaps(search: &mut HypothesisSearch<'_>, pairs: &VisitPairs<'_>) {
    let address = &search.digests.vertices[pairs.other as usize];
    let gap = |run: usize| {
        let has_times = search.commands[run].precision.is_some();
        if has_times { pairs.gap(run) } else { None }
    };
    let mut split = search.split_as_false(|run| gap(run).is_some());
    let mut gaps: Vec<_> = (0..search.commands.len())
        .filter_map(|run| Some((gap(run)?, run)))
        .collect();
    gaps.sort_unstable();
    // The smallest meaningful difference in time, in the log with the coarsest clock.
    let precision = search
        .commands
        .iter()
        .filter_map(|command| command.precision)
        .max()
        .unwrap_or(0);

    // `enough` is the next longer gap, the shortest for which the condition is still false.
    for (&(within, run), &(enough, _)) in gaps.iter().zip(gaps.iter().skip(1)) {
        split.change_to_true(run, search.is_failing(run));
        // A negative gap is a start before the other vertex ended, which `test_order` covers.
        let starts_after_other = within >= 0;
        // Gaps less than half the precision apart are taken as equal, so `within` cannot separate
        // them.
        let are_gaps_distinct = (enough - within) * 2 >= precision;
        if starts_after_other && are_gaps_distinct {
            search.test(split, || Hypothesis::TooSoon {
                other: address.clone(),
                within,
                enough,
            });
        }
    }
}

impl VisitPairs<'_> {
    /// Pairs each failing instance's visit with the other vertex's visit, and returns whether
    /// `holds` is true of any pair. `None` if the run has no such pair.
    fn any(&self, run: usize, holds: impl Fn(&TimedVisit, &TimedVisit) -> bool) -> Option<bool> {
        let other = self.other_visits[run]?;
        let mut visits = self.visits(run).peekable();
        let has_visits = visits.peek().is_some();
        has_visits.then(|| visits.any(|visit| holds(visit, other)))
    }

    /// The time from the other vertex's end to the first start of a failing instance.
    fn gap(&self, run: usize) -> Option<Millis> {
        let other = self.other_visits[run]?;
        let start = self.visits(run).map(|visit| visit.start).min()?;
        Some(Millis::from(start) - Millis::from(other.end))
    }

    /// The visits of the failing instances in a run, except for the instance that is `other`.
    fn visits(&self, run: usize) -> impl Iterator<Item = &TimedVisit> {
        self.instance_visits[run]
            .iter()
            .filter(|visit| visit.vertex != self.other)
    }
}
