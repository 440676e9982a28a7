//! Explains why a command took longer in the bad run than in the good one.
//!
//! For each phase that got slower, it follows the bad run's critical path and measures how much
//! further behind the good run each step falls. Each `Delay` has a cause: a slower vertex, more
//! work, a new dependency or lower parallelism.
//!
//! A slot is one of the concurrent operations that `-parallelism` allows. A vertex is a node of
//! Terraform's graph, and an interval is one timed part of its work. A phase is a timed part of the
//! command, such as building a graph or walking it. The critical path is the chain of intervals
//! that decided when a phase ended, and each interval in that chain is a step. Slack is time by
//! which a step could have ended later without delaying the phase. Own work is time that Terraform
//! spends while no vertex on the path is running.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::walk::WalkGraph;
use super::{costs, own_work};
use crate::model::{
    Activity, Address, Command, Cost, Delay, DelayCause, Millis, Pair, PathStep, References, Side,
    Span, Timeline,
};

/// A wait for a slot is shared among the intervals that held the slots. At most this many intervals
/// are examined for that.
const MAX_HOLDERS: usize = 100_000;

/// The start time given to the empty stand-in for a phase that the good run does not have.
const ABSENT: Millis = -1;

/// The delays, largest first. They add up to the time lost in the phases that got slower.
pub(crate) fn delays_between(pair: Pair<&Command>) -> Vec<Delay> {
    let timelines = pair.map(|command| &*command.timeline);
    let references = pair.map(|command| References::of(&command.facts));
    let mut good_phases: Vec<_> = timelines.good.phases().collect();
    let mut delays = Vec::new();
    for phase in timelines.bad.phases() {
        // A phase that the good run lacks is compared with an empty one.
        let absent = Span {
            length: 0,
            start: ABSENT,
            ..phase.clone()
        };
        let phases = Pair {
            good: take_matching(&mut good_phases, phase).unwrap_or(&absent),
            bad: phase,
        };
        if phases.bad.length > phases.good.length {
            let graphs = Pair {
                good: &WalkGraph::new(phases.good, timelines.good, &references.good),
                bad: &WalkGraph::new(phases.bad, timelines.bad, &references.bad),
            };
            delays.extend(PhaseDelays::new(graphs, timelines, pair.bad.number).collect());
        }
    }
    delays.sort_by_key(|delay| std::cmp::Reverse(delay.length));
    delays
}

/// Removes and returns the first of `phases` that has the same walk as `phase`, or else the first
/// with a walk that does the same job. `Walk::phase` groups such walks: for example, a destroy with
/// an apply.
fn take_matching<'a>(phases: &mut Vec<&'a Span>, phase: &Span) -> Option<&'a Span> {
    let same_walk = |it: &&Span| it.activity == phase.activity && it.walk == phase.walk;
    let same_job =
        |it: &&Span| it.activity == phase.activity && it.walk.phase() == phase.walk.phase();
    let index = phases
        .iter()
        .position(same_walk)
        .or_else(|| phases.iter().position(same_job))?;
    Some(phases.remove(index))
}

/// Collects the delays of one phase, by comparing it in both runs.
struct PhaseDelays<'a> {
    graphs: Pair<&'a WalkGraph<'a>>,
    timelines: Pair<&'a Timeline>,
    /// The number of the bad run's command.
    command: usize,
    /// The good run's intervals, by activity and by whether they destroy.
    good_intervals: HashMap<(&'a Activity, bool), &'a Span>,
    /// How many intervals each block (an address without instance keys) has in each run.
    counts: HashMap<&'a Address, Pair<usize>>,
    delays: Vec<Delay>,
}

impl<'a> PhaseDelays<'a> {
    fn new(graphs: Pair<&'a WalkGraph<'a>>, timelines: Pair<&'a Timeline>, command: usize) -> Self {
        let good_intervals = graphs
            .good
            .intervals
            .iter()
            .map(|interval| ((&interval.activity, interval.is_destroy), interval))
            .collect();
        let mut counts: HashMap<_, Pair<usize>> = HashMap::default();
        for side in Side::BOTH {
            for vertex in graphs.get(side).intervals.iter().filter_map(Span::vertex) {
                *counts.entry(vertex.block()).or_default().get_mut(side) += 1;
            }
        }
        PhaseDelays {
            graphs,
            timelines,
            command,
            good_intervals,
            counts,
            delays: Vec::new(),
        }
    }

    /// Follows the bad run's critical path, and compares each step and each gap with the good run.
    fn collect(mut self) -> Vec<Delay> {
        let phases = self.graphs.map(|graph| graph.phase);
        // When the previous step ended in each run, and that step's vertex.
        let mut reached = phases.map(|phase| phase.start);
        let mut previous = None;
        let path = self.graphs.bad.critical_path();
        for step in &path {
            // A step starts with its wait for a slot. The interval is the work after that.
            let interval = Span {
                start: step.span.start + step.slot_wait,
                length: step.span.length - step.slot_wait,
                ..step.span.clone()
            };
            let in_good = self.in_good_run(&interval);
            let gaps = Pair {
                good: in_good.map_or(0, |it| it.start - reached.good),
                bad: interval.start - reached.bad,
            };
            self.add_gap(step, previous, gaps, in_good);
            self.delays
                .extend(self.delay_from(&interval, interval.length));
            reached = Pair {
                good: in_good.map_or(reached.good, Span::end),
                bad: interval.end(),
            };
            previous = step.span.vertex();
        }
        // If the good run's last interval was off this path, the path had that much slack.
        let last_end = self
            .graphs
            .good
            .intervals
            .last()
            .map_or(phases.good.start, Span::end);
        self.subtract_slack(last_end - reached.good);
        self.add_own_work(Pair {
            good: last_end..phases.good.end(),
            bad: reached.bad..phases.bad.end(),
        });
        self.merged(phases.bad.length - phases.good.length)
    }

    fn in_good_run(&self, interval: &Span) -> Option<&'a Span> {
        self.good_intervals
            .get(&(&interval.activity, interval.is_destroy))
            .copied()
    }

    /// Accounts for the gap between a step and the previous step, whose vertex is `previous`. The
    /// good run's gap is negative if the two overlapped there. `in_good` is the step's interval in
    /// the good run.
    fn add_gap(
        &mut self,
        step: &PathStep,
        previous: Option<&Address>,
        gaps: Pair<Millis>,
        in_good: Option<&Span>,
    ) {
        let limits = self.graphs.map(WalkGraph::limit);
        let start = step.span.start;
        let precision = self
            .timelines
            .good
            .precision()
            .max(self.timelines.bad.precision());
        let has_fewer_slots = limits.bad < limits.good;
        let lines = Pair {
            good: in_good.map(|interval| interval.line),
            bad: Some(step.span.line),
        };
        // The two steps overlapped in the good run, and here one waited for the other.
        if let Some(previous) = previous
            && gaps.good < -precision
        {
            // No edge explains the wait, and all slots were taken just before the step began.
            let was_full = step.is_inferred && self.graphs.bad.is_full(start - precision, start);
            // When both runs use all their slots, which vertex gets a slot first is chance, and not
            // a new dependency. A limit of 1 is the exception, because it may not be a real limit.
            // If the log does not give `-parallelism`, the limit is the most vertices seen running
            // at once. That is also 1 when each vertex depends on the previous one.
            let is_chance = was_full && limits.bad > 1 && self.graphs.good.load.peak >= limits.good;
            if was_full && has_fewer_slots {
                let delay = self.delay(
                    DelayCause::Parallelism(limits),
                    Activity::Walking,
                    -gaps.good,
                );
                self.delays.push(Delay { lines, ..delay });
            } else if !is_chance {
                let cause = DelayCause::Dependency {
                    other: previous.clone(),
                    is_inferred: step.is_inferred,
                };
                let delay = self.delay(cause, step.span.activity.clone(), -gaps.good);
                self.delays.push(Delay { lines, ..delay });
            }
        }

        // The gap itself is a wait for a slot, or Terraform's own work, or no longer than in the
        // good run.
        if step.slot_wait > 0 {
            let unexplained = self.share_slot_wait(start, start + step.slot_wait);
            let lost = unexplained - gaps.good.max(0);
            if lost > 0 && has_fewer_slots {
                let delay = self.delay(DelayCause::Parallelism(limits), Activity::Walking, lost);
                self.delays.push(Delay { lines, ..delay });
            }
            // If the good run waited longer, `lost` is negative, and the bad run has caught up.
            self.subtract_slack(-lost);
        } else if gaps.bad > gaps.good.max(0) {
            let good_start = in_good.map_or(0, |interval| interval.start);
            self.add_own_work(Pair {
                good: good_start - gaps.good.max(0)..good_start,
                bad: start - gaps.bad..start,
            });
        } else {
            self.subtract_slack(gaps.good - gaps.bad);
        }
    }

    /// Shares a wait for a slot among the intervals that held the slots meanwhile. Returns the part
    /// of the wait that new or slower intervals do not explain.
    fn share_slot_wait(&mut self, start: Millis, end: Millis) -> Millis {
        let intervals = &self.graphs.bad.intervals;
        let later = intervals[intervals.partition_point(|interval| interval.end() <= start)..]
            .iter()
            .take(MAX_HOLDERS);
        let slots = self.graphs.bad.load.average(start, end).max(1.0);
        let mut left = end - start;
        for interval in later.filter(|interval| interval.start < end) {
            let share = (interval.end().min(end) - interval.start.max(start)) as f64 / slots;
            if let Some(delay) = self.delay_from(interval, share.round() as Millis) {
                left -= delay.length;
                self.delays.push(delay);
            }
        }
        left
    }

    /// The delay that an interval adds by being new or slower, if only `share` of its length is on
    /// the critical path.
    fn delay_from(&self, interval: &Span, share: Millis) -> Option<Delay> {
        let in_good = self.in_good_run(interval);
        let lengths = Pair {
            good: in_good.map_or(0, |it| it.length),
            bad: interval.length,
        };
        let lost = lengths.bad - lengths.good;
        let length = (share as f64 * lost as f64 / lengths.bad.max(1) as f64).round() as Millis;
        if length <= 0 {
            return None;
        }
        // A missing interval means new work only for a resource or data source. Other vertices get
        // an interval only when they take a while.
        let cause = if in_good.is_none()
            && let Some(vertex) = interval.vertex()
            && vertex.kind().has_provider()
        {
            DelayCause::MoreWork(self.counts.get(vertex.block()).copied().unwrap_or_default())
        } else {
            let grown = most_grown(in_good.map(costs).unwrap_or_default(), costs(interval));
            // A cost is one thing that time was spent on, such as starting a provider. If a cost
            // grew by more than 110% of what the whole interval lost, the two logs just attribute
            // the time differently, so do not name that cost.
            let is_plausible = |growth: Millis| growth * 10 <= lost * 11;
            DelayCause::Slower {
                instances: 1,
                lengths,
                on: grown.filter(|(_, growth)| is_plausible(*growth)),
            }
        };
        let lines = Pair {
            good: in_good.map(|it| it.line),
            bad: Some(interval.line),
        };
        Some(Delay {
            lines,
            ..self.delay(cause, interval.activity.clone(), length)
        })
    }

    /// Accounts for Terraform's own work. `times` is the period of that work in each run.
    fn add_own_work(&mut self, times: Pair<Range<Millis>>) {
        let spent = times
            .zip(self.graphs)
            .zip(self.timelines)
            .map(|((times, graph), timeline)| {
                own_work(graph.phase, times, timeline)
                    .map(|step| step.span.spent.into_vec())
                    .unwrap_or_default()
            });
        let lengths = spent
            .as_ref()
            .map(|spent| spent.iter().map(|(_, length)| length).sum::<Millis>());
        let cause = DelayCause::Slower {
            instances: 1,
            lengths,
            on: most_grown(
                spent.good.into_iter().collect(),
                spent.bad.into_iter().collect(),
            ),
        };
        let delay = self.delay(
            cause,
            self.graphs.bad.phase.activity.clone(),
            lengths.bad - lengths.good,
        );
        if delay.length > 0 {
            self.delays.push(delay);
        }
    }

    /// Shrinks the delays so far by `spare`, the slack that the good run had at this point.
    fn subtract_slack(&mut self, spare: Millis) {
        if spare <= 0 {
            return;
        }
        let total: Millis = self.delays.iter().map(|delay| delay.length).sum();
        if total > 0 {
            scale(&mut self.delays, (total - spare).max(0));
            self.delays.retain(|delay| delay.length > 0);
        }
    }

    fn delay(&self, cause: DelayCause, activity: Activity, length: Millis) -> Delay {
        let phases = self.graphs.map(|graph| graph.phase);
        let lines = Pair {
            good: (phases.good.start > ABSENT).then_some(phases.good.line),
            bad: Some(phases.bad.line),
        };
        Delay {
            cause,
            activity,
            walk: phases.bad.walk,
            command: self.command,
            length,
            lines,
        }
    }

    /// Merges the delays that have the same kind of cause and the same block, and scales them to
    /// add up to `lost`.
    fn merged(self, lost: Millis) -> Vec<Delay> {
        let mut groups: IndexMap<_, Vec<&Delay>> = IndexMap::new();
        for delay in &self.delays {
            let block = delay.activity.vertex().map(Address::block);
            groups
                .entry((delay.cause.kind(), block))
                .or_default()
                .push(delay);
        }
        let mut delays: Vec<_> = groups.values().filter_map(|group| merge(group)).collect();
        // No step accounts for the lost time, so blame the phase as a whole.
        if delays.is_empty() {
            let cause = DelayCause::Slower {
                instances: 1,
                lengths: self.graphs.map(|it| it.phase.length),
                on: None,
            };
            delays.push(self.delay(cause, self.graphs.bad.phase.activity.clone(), lost));
        }
        scale(&mut delays, lost);
        delays
    }
}

/// One delay for a group from the same block. It has the details of the largest.
fn merge(group: &[&Delay]) -> Option<Delay> {
    let mut merged = (*group.iter().max_by_key(|delay| delay.length)?).clone();
    merged.length = group.iter().map(|delay| delay.length).sum();
    let activities: HashSet<_> = group.iter().map(|delay| &delay.activity).collect();
    if let DelayCause::Slower { instances, .. } = &mut merged.cause {
        *instances = activities.len();
    }
    if activities.len() > 1
        && let Some(vertex) = merged.activity.vertex()
    {
        merged.activity = Activity::Visiting(vertex.block().clone());
    }
    Some(merged)
}

/// The cost that grew most, and by how much.
fn most_grown(
    in_good: BTreeMap<Cost, Millis>,
    in_bad: BTreeMap<Cost, Millis>,
) -> Option<(Cost, Millis)> {
    let growth = in_bad
        .into_iter()
        .map(|(cost, length)| (cost, length - in_good.get(&cost).unwrap_or(&0)));
    growth
        .max_by_key(|(_, growth)| *growth)
        .filter(|(_, growth)| *growth > 0)
}

/// Scales the delays in proportion, so that they add up to exactly `total`.
fn scale(delays: &mut [Delay], total: Millis) {
    let sum: Millis = delays.iter().map(|delay| delay.length).sum();
    // Round the running total and not each delay, so that rounding errors do not add up.
    let mut running_sum = 0;
    let mut given = 0;
    for delay in delays {
        running_sum += delay.length;
        let due = (i128::from(total) * i128::from(running_sum) / i128::from(sum.max(1))) as Millis;
        delay.length = due - given;
        given = due;
    }
}
