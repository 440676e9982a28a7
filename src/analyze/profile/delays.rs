//! Explains why a command took longer in the bad run than in the good one.
//!
//! For each phase that got slower, it follows the bad run's critical path and measures how much
//! further behind the good run each step falls. Each `Delay` has a cause: a slower vertex, more
//! work, a new dependency or lower parallelism.

use std::collections::BTreeMap;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::walk::WalkGraph;
use super::{costs, own_work};
use crate::model::{
    Activity, Address, Command, Cost, Delay, DelayCause, Millis, Pair, PathStep, References, Span,
    Timeline,
};

/// At most this many turns are examined when a wait for a slot is shared among the slots' holders.
const MAX_HOLDERS: usize = 100_000;

/// The delays, largest first. They add up to the time lost in the phases that got slower.
pub(crate) fn delays_between(pair: Pair<&Command>) -> Vec<Delay> {
    let (timelines, edges) = (
        pair.map(|command| &*command.timeline),
        pair.map(|command| References::of(&command.facts)),
    );
    let (mut earlier, mut delays): (Vec<_>, _) = (timelines.good.phases().collect(), Vec::new());
    for phase in timelines.bad.phases() {
        let like = |is_like: &dyn Fn(&Span) -> bool| {
            earlier
                .iter()
                .position(|it| it.activity == phase.activity && is_like(it))
        };
        let before = like(&|it| it.walk == phase.walk)
            .or_else(|| like(&|it| it.walk.phase() == phase.walk.phase()));
        let absent = Span {
            length: 0,
            start: -1,
            ..phase.clone()
        };
        let phases = Pair {
            good: before.map_or(&absent, |at| earlier.remove(at)),
            bad: phase,
        };
        if phases.bad.length > phases.good.length {
            let graphs = phases
                .zip(timelines)
                .zip(edges.as_ref())
                .map(|((it, times), edges)| WalkGraph::new(it, times, edges));
            delays.extend(Account::new(graphs.as_ref(), timelines, pair.bad.number).settled());
        }
    }
    delays.sort_by_key(|delay| std::cmp::Reverse(delay.length));
    delays
}

/// Collects the delays of one phase, by comparing it in both runs.
struct Account<'a> {
    graphs: Pair<&'a WalkGraph<'a>>,
    timelines: Pair<&'a Timeline>,
    command: usize,
    /// The good run's turns, by activity and by whether they destroy.
    before: HashMap<(&'a Activity, bool), &'a Span>,
    /// How many turns each block has.
    counts: HashMap<&'a Address, Pair<usize>>,
    delays: Vec<Delay>,
}

impl<'a> Account<'a> {
    fn new(graphs: Pair<&'a WalkGraph<'a>>, timelines: Pair<&'a Timeline>, command: usize) -> Self {
        let before = graphs
            .good
            .turns
            .iter()
            .map(|turn| ((&turn.activity, turn.is_destroy), turn))
            .collect();
        let mut counts: HashMap<_, Pair<usize>> = HashMap::default();
        let blocks = graphs.map(|graph| {
            graph
                .turns
                .iter()
                .filter_map(|turn| Some(turn.vertex()?.block()))
        });
        blocks
            .good
            .for_each(|block| counts.entry(block).or_default().good += 1);
        blocks
            .bad
            .for_each(|block| counts.entry(block).or_default().bad += 1);
        Account {
            graphs,
            timelines,
            command,
            before,
            counts,
            delays: Vec::new(),
        }
    }

    fn settled(mut self) -> Vec<Delay> {
        let phases = self.graphs.map(|graph| graph.phase);
        // When the previous step ended in each run, and that step's vertex.
        let (mut reached, mut last) = (phases.map(|phase| phase.start), None);
        let path = self.graphs.bad.critical_path();
        for step in &path {
            let turn = Span {
                start: step.span.start + step.slot_wait,
                length: step.span.length - step.slot_wait,
                ..step.span.clone()
            };
            let before = self.like(&turn);
            let gaps = Pair {
                good: before.map_or(0, |it| it.start - reached.good),
                bad: turn.start - reached.bad,
            };
            self.link(step, last, gaps, before);
            self.delays.extend(self.of_turn(&turn, turn.length));
            reached = Pair {
                good: before.map_or(reached.good, Span::end),
                bad: turn.end(),
            };
            last = step.span.vertex();
        }
        let last_end = self
            .graphs
            .good
            .turns
            .last()
            .map_or(phases.good.start, Span::end);
        self.absorb(last_end - reached.good);
        self.own(Pair {
            good: last_end..phases.good.end(),
            bad: reached.bad..phases.bad.end(),
        });
        self.merged(phases.bad.length - phases.good.length)
    }

    fn like(&self, turn: &Span) -> Option<&'a Span> {
        self.before.get(&(&turn.activity, turn.is_destroy)).copied()
    }

    /// Accounts for the gap between a step and the previous one, at `last`. The good run's gap is
    /// negative if the two overlapped there. `before` is the step's turn in the good run.
    fn link(
        &mut self,
        step: &PathStep,
        last: Option<&Address>,
        gaps: Pair<Millis>,
        before: Option<&Span>,
    ) {
        let (limits, start) = (self.graphs.map(WalkGraph::limit), step.span.start);
        let precision = self
            .timelines
            .map(Timeline::precision)
            .both()
            .into_iter()
            .max()
            .unwrap_or(0);
        let was_full = step.is_inferred && self.graphs.bad.is_full(start - precision, start);
        let has_fewer_slots = limits.bad < limits.good;
        let lines = Pair {
            good: before.map(|turn| turn.line),
            bad: Some(step.span.line),
        };
        let for_slots = |length| Delay {
            lines,
            ..self.delay(DelayCause::Parallelism(limits), Activity::Walking, length)
        };
        match last.filter(|_| gaps.good < -precision) {
            Some(_) if was_full && has_fewer_slots => self.delays.push(for_slots(-gaps.good)),
            // When both runs use all their slots, which vertex gets one first is chance, and not a
            // new dependency.
            Some(_) if was_full && limits.bad > 1 && self.graphs.good.load.peak >= limits.good => {}
            Some(other) => {
                let cause = DelayCause::Dependency {
                    other: other.clone(),
                    is_inferred: step.is_inferred,
                };
                self.delays.push(Delay {
                    lines,
                    ..self.delay(cause, step.span.activity.clone(), -gaps.good)
                });
            }

            None => {}
        }
        if step.slot_wait > 0 {
            let unexplained = self.blame_holders(start, start + step.slot_wait);
            let lost = unexplained - gaps.good.max(0);
            if lost > 0 && has_fewer_slots {
                self.delays.push(Delay {
                    lines,
                    ..self.delay(DelayCause::Parallelism(limits), Activity::Walking, lost)
                });
            }
            self.absorb(-lost);
        } else if gaps.bad > gaps.good.max(0) {
            let good_start = before.map_or(0, |turn| turn.start);
            self.own(Pair {
                good: good_start - gaps.good.max(0)..good_start,
                bad: start - gaps.bad..start,
            });
        } else {
            self.absorb(gaps.good - gaps.bad);
        }
    }

    /// Shares a wait for a slot among the turns that held the slots meanwhile. Returns the part of
    /// the wait that new or slower turns do not explain.
    fn blame_holders(&mut self, start: Millis, end: Millis) -> Millis {
        let turns = &self.graphs.bad.turns;
        let later = turns[turns.partition_point(|turn| turn.end() <= start)..]
            .iter()
            .take(MAX_HOLDERS);
        let (slots, mut left) = (
            self.graphs.bad.load.average(start, end).max(1.0),
            end - start,
        );
        for turn in later.filter(|turn| turn.start < end) {
            let share = (turn.end().min(end) - turn.start.max(start)) as f64 / slots;
            if let Some(delay) = self.of_turn(turn, share.round() as Millis) {
                left -= delay.length;
                self.delays.push(delay);
            }
        }
        left
    }

    /// The delay that a turn adds by being new or slower, if only `share` of its length is on the
    /// critical path.
    fn of_turn(&self, turn: &Span, share: Millis) -> Option<Delay> {
        let before = self.like(turn);
        let lengths = Pair {
            good: before.map_or(0, |it| it.length),
            bad: turn.length,
        };
        // A missing turn means new work only for a resource or data source. Other vertices get a
        // turn only when they take a while.
        let cause = match turn
            .vertex()
            .filter(|vertex| before.is_none() && vertex.kind().has_provider())
        {
            Some(vertex) => {
                DelayCause::MoreWork(self.counts.get(vertex.block()).copied().unwrap_or_default())
            }
            None => DelayCause::Slower {
                instances: 1,
                lengths,
                // If one cost grew by over 10% more than the whole turn, the logs only attribute
                // the time differently, so do not name it.
                on: grown(before.map(costs).unwrap_or_default(), costs(turn))
                    .filter(|(_, growth)| growth * 10 <= (lengths.bad - lengths.good) * 11),
            },
        };
        let length = (share as f64 * (lengths.bad - lengths.good) as f64
            / lengths.bad.max(1) as f64)
            .round() as Millis;
        let lines = Pair {
            good: before.map(|it| it.line),
            bad: Some(turn.line),
        };
        (length > 0).then(|| Delay {
            lines,
            ..self.delay(cause, turn.activity.clone(), length)
        })
    }

    /// Accounts for an interval of the critical path in which no vertex is running.
    fn own(&mut self, times: Pair<std::ops::Range<Millis>>) {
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
            on: grown(
                spent.good.into_iter().collect(),
                spent.bad.into_iter().collect(),
            ),
        };
        let delay = self.delay(
            cause,
            self.graphs.bad.phase.activity.clone(),
            lengths.bad - lengths.good,
        );
        self.delays.extend((delay.length > 0).then_some(delay));
    }

    /// Shrinks the delays so far by `spare`, the slack that the good run had at this point.
    fn absorb(&mut self, spare: Millis) {
        let total: Millis = if spare > 0 {
            self.delays.iter().map(|delay| delay.length).sum()
        } else {
            0
        };
        if total > 0 {
            scale(&mut self.delays, (total - spare).max(0));
            self.delays.retain(|delay| delay.length > 0);
        }
    }

    fn delay(&self, cause: DelayCause, activity: Activity, length: Millis) -> Delay {
        let phases = self.graphs.map(|graph| graph.phase);
        let lines = Pair {
            good: (phases.good.start >= 0).then_some(phases.good.line),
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
        let mut alike: IndexMap<_, Vec<&Delay>> = IndexMap::new();
        for delay in &self.delays {
            alike
                .entry((
                    delay.cause.kind(),
                    delay.activity.vertex().map(Address::block),
                ))
                .or_default()
                .push(delay);
        }
        let merge = |((_, block), parts): ((_, Option<&Address>), Vec<&Delay>)| {
            let mut whole = (*parts.iter().max_by_key(|delay| delay.length)?).clone();
            whole.length = parts.iter().map(|delay| delay.length).sum();
            let distinct = parts
                .iter()
                .map(|delay| &delay.activity)
                .collect::<foldhash::HashSet<_>>()
                .len();
            if let DelayCause::Slower { instances, .. } = &mut whole.cause {
                *instances = distinct;
            }
            whole.activity = block
                .filter(|_| distinct > 1)
                .cloned()
                .map_or(whole.activity, Activity::Visiting);
            Some(whole)
        };
        let mut delays: Vec<_> = alike.into_iter().filter_map(merge).collect();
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

fn grown(before: BTreeMap<Cost, Millis>, after: BTreeMap<Cost, Millis>) -> Option<(Cost, Millis)> {
    let growth = after
        .into_iter()
        .map(|(cost, length)| (cost, length - before.get(&cost).unwrap_or(&0)));
    growth
        .max_by_key(|(_, growth)| *growth)
        .filter(|(_, growth)| *growth > 0)
}

/// Scales the delays in proportion, so that they add up to exactly `total`.
fn scale(delays: &mut [Delay], total: Millis) {
    let sum: Millis = delays.iter().map(|delay| delay.length).sum();
    let (mut before, mut given) = (0, 0);
    for delay in delays {
        before += delay.length;
        let due = (i128::from(total) * i128::from(before) / i128::from(sum.max(1))) as Millis;
        (delay.length, given) = (due - given, due);
    }
}
