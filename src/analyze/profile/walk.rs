//! Finds the critical path of one graph walk: the chain of work that decided when the walk ended.
//!
//! It takes the timed intervals of the walk's vertices, and the dependency edges. Starting at the
//! interval that ended last, it repeatedly steps back to the interval that was waited for. Where
//! the edges do not explain a wait, it infers the cause from the timing.
//!
//! A slot is one of the concurrent operations that `-parallelism` allows. An interval is one timed
//! part of the work on a vertex, such as a resource instance. An interval is open if the log does
//! not show its end. A block is an address without instance keys: `a_b.c` for the instance
//! `a_b.c[0]`.

use foldhash::{HashMap, HashSet};

use super::load::Load;
use crate::model::{
    Activity, Address, Direction, Millis, Passage, PathStep, References, Span, Timeline,
    VertexKind, Walk,
};

/// The share of slots in use at which a walk counts as full. It is below 1 because some slots go to
/// vertices that the log does not show.
const FULL_SHARE: f64 = 0.75;

/// This many intervals of a block are searched for the other half of a replacement.
const MAX_SIBLINGS: usize = 1000;

/// A vertex that starts this soon after its dependencies have ended is taken not to have waited for
/// anything else.
const MAX_START_LAG: Millis = 100;

pub(super) struct WalkGraph<'a> {
    /// The period in which the graph was walked, or in which it was built.
    pub phase: &'a Span,
    timeline: &'a Timeline,
    edges: &'a References<'a>,
    /// In the order in which they ended.
    pub intervals: Vec<Span>,
    /// Indexes into `intervals`, by block and by each module that the block is in.
    by_block: HashMap<Address, Vec<usize>>,
    providers: Vec<Address>,
    /// How many vertices were running at each time.
    pub load: Load,
}

/// What delayed the start of an interval.
struct WaitBeforeStart {
    /// The index of the interval that it waited for.
    previous: Option<usize>,
    /// How long it then waited for a slot.
    slot_wait: Millis,
    /// `previous` was inferred from timing alone.
    is_inferred: bool,
}

impl<'a> WalkGraph<'a> {
    pub(super) fn new(phase: &'a Span, timeline: &'a Timeline, edges: &'a References<'a>) -> Self {
        let is_in = |interval: &&Span| {
            interval.walk == phase.walk && (phase.start..=phase.end()).contains(&interval.start)
        };
        // No vertex runs in a phase that only builds the graph.
        let all = if phase.activity == Activity::Walking {
            timeline.intervals()
        } else {
            &[]
        };
        let clipped = |interval: &Span| Span {
            length: interval.length.min(phase.end() - interval.start),
            ..interval.clone()
        };
        let intervals = all.iter().filter(is_in).map(clipped).collect();
        let mut graph = WalkGraph {
            phase,
            timeline,
            edges,
            intervals,
            by_block: HashMap::default(),
            providers: Vec::new(),
            load: Load::new(&[]),
        };
        graph.index();
        // Only in an apply are the missing ends estimated. The estimates change the order of the
        // intervals, so index again.
        if graph.intervals.iter().any(|interval| interval.is_open)
            && graph.phase.walk.phase() == Walk::Apply
        {
            graph.close_open_intervals();
            graph.index();
        }
        graph.load = Load::new(&graph.intervals);
        graph
    }

    /// Sorts the intervals by their ends, and rebuilds the tables that refer to them.
    fn index(&mut self) {
        self.intervals
            .sort_by_key(|interval| (interval.end(), interval.last_line));
        self.by_block.clear();
        for (index, interval) in self.intervals.iter().enumerate() {
            if let Some(vertex) = interval.vertex() {
                self.by_block
                    .entry(vertex.block().clone())
                    .or_default()
                    .push(index);
            }
        }
        let blocks: Vec<_> = self
            .by_block
            .iter()
            .map(|(block, intervals)| (block.clone(), intervals.clone()))
            .collect();
        for (block, intervals) in blocks {
            for module in block.modules() {
                self.by_block.entry(module).or_default().extend(&intervals);
            }
        }
        for intervals in self.by_block.values_mut() {
            intervals.sort_unstable();
        }
        self.providers = self
            .by_block
            .keys()
            .filter(|block| block.kind() == VertexKind::Provider)
            .cloned()
            .collect();
    }

    /// Estimates the ends that the log does not show. An open interval is taken to end when the
    /// first interval that waits for it begins. If the last interval to begin is open, it lasts
    /// until the end of the walk.
    fn close_open_intervals(&mut self) {
        let mut order: Vec<_> = (0..self.intervals.len()).collect();
        order.sort_by_key(|index| self.intervals[*index].line);
        // Shared by all searches, so that a block is reached only from the first interval that
        // waits for it.
        let mut seen = HashSet::default();
        for &index in &order {
            let Span { start, line, .. } = self.intervals[index];
            let mut found = Vec::<usize>::new();
            self.each_awaited(&self.intervals[index], &mut seen, &mut |intervals| {
                found.extend(intervals)
            });
            for before in found {
                let interval = &mut self.intervals[before];
                // Only an interval whose lines all come before this start can have ended by then.
                if interval.is_open && interval.line < line && interval.last_line < line {
                    interval.length = interval.length.max(start - interval.start);
                    interval.last_line = line - 1;
                }
            }
        }
        if let Some(&last) = order.last()
            && self.intervals[last].is_open
        {
            self.intervals[last].length = self.phase.end() - self.intervals[last].start;
        }
    }

    /// The steps of the critical path in time order. They never overlap.
    pub(super) fn critical_path(&self) -> Vec<PathStep> {
        let mut path = Vec::new();
        let mut next = self.intervals.len().checked_sub(1);
        let mut until = self.phase.end();
        while let Some(index) = next {
            let interval = &self.intervals[index];
            let wait = self.wait_before(index);
            let start = interval.start.min(until) - wait.slot_wait;
            let span = Span {
                start,
                length: interval.end().min(until) - start,
                ..interval.clone()
            };
            path.push(PathStep {
                span,
                slot_wait: wait.slot_wait,
                is_inferred: wait.is_inferred,
            });
            next = wait.previous;
            until = start;
        }
        path.reverse();
        path
    }

    fn wait_before(&self, index: usize) -> WaitBeforeStart {
        let interval = &self.intervals[index];
        // The smallest difference in time that is meaningful for this log.
        let precision = self.timeline.precision();
        // Timestamps are coarse, so the order of the log lines has to agree too.
        let is_before =
            |other: &usize| *other < index && self.intervals[*other].last_line < interval.line;
        // The intervals before this index had ended when this one began.
        let ended_count = self
            .intervals
            .partition_point(|other| other.end() <= interval.start + precision)
            .min(index);
        // The dependency that ended last. Intervals are sorted by their ends, so it has the
        // greatest index.
        let mut awaited = None;
        self.each_awaited(interval, &mut HashSet::default(), &mut |intervals| {
            let ended = &intervals[..intervals.partition_point(|other| *other < ended_count)];
            awaited = awaited.max(ended.iter().copied().rfind(is_before));
        });
        let ready = awaited
            .map_or(self.phase.start, |before| self.intervals[before].end())
            .min(interval.start);
        let mut wait = WaitBeforeStart {
            previous: awaited,
            slot_wait: 0,
            is_inferred: false,
        };
        if interval.start - ready <= precision.min(MAX_START_LAG) {
            return wait;
        }
        // Without edges, `ready` says nothing about when the vertex could have started.
        if !self.edges.is_empty() && self.is_full(ready, interval.start) {
            wait.slot_wait = interval.start - ready;
            return wait;
        }
        // Neither an edge nor a lack of slots explains the wait. Take what ended just before.
        let latest = (0..ended_count)
            .rfind(is_before)
            .filter(|other| interval.start - self.intervals[*other].end() <= precision);
        // `None` is less than any index, so this also holds if no dependency was found.
        if latest > awaited {
            wait.previous = latest;
            wait.is_inferred = true;
        }
        wait
    }

    /// The number of slots: `-parallelism`, or the observed peak if the log does not give that.
    pub(super) fn limit(&self) -> usize {
        self.timeline.parallelism.unwrap_or(self.load.peak)
    }

    pub(super) fn is_full(&self, start: Millis, end: Millis) -> bool {
        self.load.average(start, end) >= FULL_SHARE * self.limit().max(1) as f64
    }

    /// Calls `take` with the intervals of each block that must finish before `interval` can start.
    /// The search goes on past a block that has no intervals, and past a variable, local or output,
    /// to whatever that block waits for in turn. `seen` holds the blocks to leave out, each with
    /// whether it was reached from a destroy.
    fn each_awaited(
        &self,
        interval: &Span,
        seen: &mut HashSet<(&'a Address, bool)>,
        take: &mut dyn FnMut(&[usize]),
    ) {
        let Some(block) = interval.vertex().map(Address::block) else {
            return;
        };
        let intervals_of =
            |block: &Address| self.by_block.get(block).map_or(&[][..], Vec::as_slice);
        // The second half of a replacement waits for the first.
        if let Some(other) = self.other_half(interval, intervals_of(block)) {
            take(&[other]);
        }
        // A resource or a data source waits for its provider to be configured.
        for provider in self
            .providers
            .iter()
            .filter(|it| block.kind().has_provider() && it.provider_name() == block.provider_name())
        {
            take(intervals_of(provider));
        }
        // Terraform destroys in reverse order, so a destroy waits for the block's dependents.
        let direction = if interval.is_destroy {
            Direction::Downstream
        } else {
            Direction::Upstream
        };
        let passage = |other: &'a Address| {
            if other == block || !seen.insert((other, interval.is_destroy)) {
                Passage::Skip
            } else {
                Passage::continue_if(intervals_of(other).is_empty() || other.kind().passes_on())
            }
        };
        // A block also waits for whatever the modules around it wait for.
        let modules: Vec<_> = block.modules().collect();
        for reached in self
            .edges
            .search(modules.iter().chain([block]), direction, passage)
        {
            take(intervals_of(reached.vertex));
        }
    }

    /// If `interval` is the second half of a replacement, the index of the first.
    fn other_half(&self, interval: &Span, siblings: &[usize]) -> Option<usize> {
        let ended_count =
            siblings.partition_point(|other| self.intervals[*other].end() <= interval.start);
        let mut recent = siblings[..ended_count]
            .iter()
            .copied()
            .rev()
            .take(MAX_SIBLINGS);
        recent.find(|other| {
            self.intervals[*other].activity == interval.activity
                && self.intervals[*other].is_destroy != interval.is_destroy
        })
    }
}
