//! Finds the critical path of one graph walk.
//!
//! It takes the walk's turns (the timed intervals of its vertices) and the dependency edges.
//! Starting at the turn that ended last, it steps back to whichever turn that one waited for. Where
//! the edges do not explain a wait, it infers the cause from the timing.

use foldhash::{HashMap, HashSet};

use super::load::Load;
use crate::model::{
    Activity, Address, Direction, Millis, Passage, PathStep, References, Span, Timeline,
    VertexKind, Walk,
};

/// The share of slots in use at which a walk counts as full. It is below 1 because some slots go to
/// vertices that the log does not show.
const FULL: f64 = 0.75;
const MAX_SIBLINGS: usize = 1000;

pub(super) struct WalkGraph<'a> {
    pub phase: &'a Span,
    timeline: &'a Timeline,
    edges: &'a References<'a>,
    /// In the order in which they ended.
    pub turns: Vec<Span>,
    /// Indexes into `turns`, by block and by each module that the block is in.
    by_block: HashMap<Address, Vec<usize>>,
    providers: Vec<Address>,
    pub load: Load,
}

impl<'a> WalkGraph<'a> {
    pub(super) fn new(phase: &'a Span, timeline: &'a Timeline, edges: &'a References<'a>) -> Self {
        let is_in = |turn: &&Span| {
            turn.walk == phase.walk && (phase.start..=phase.end()).contains(&turn.start)
        };
        let all = if phase.activity == Activity::Walking {
            timeline.turns()
        } else {
            &[]
        };
        let clipped = |turn: &Span| Span {
            length: turn.length.min(phase.end() - turn.start),
            ..turn.clone()
        };
        let turns = all.iter().filter(is_in).map(clipped).collect();
        let mut graph = WalkGraph {
            phase,
            timeline,
            edges,
            turns,
            by_block: HashMap::default(),
            providers: Vec::new(),
            load: Load::new(&[]),
        };
        graph.index();
        if graph.turns.iter().any(|turn| turn.is_open) && graph.phase.walk.phase() == Walk::Apply {
            graph.close_open_turns();
            graph.index();
        }
        graph.load = Load::new(&graph.turns);
        graph
    }

    fn index(&mut self) {
        self.turns.sort_by_key(|turn| (turn.end(), turn.last_line));
        self.by_block.clear();
        for (index, block) in self
            .turns
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((at, it.vertex()?.block())))
        {
            self.by_block.entry(block.clone()).or_default().push(index);
        }
        let blocks: Vec<_> = self
            .by_block
            .iter()
            .map(|(block, turns)| (block.clone(), turns.clone()))
            .collect();
        for (block, turns) in blocks {
            block
                .modules()
                .for_each(|module| self.by_block.entry(module).or_default().extend(&turns));
        }
        self.by_block
            .values_mut()
            .for_each(|turns| turns.sort_unstable());
        self.providers = self
            .by_block
            .keys()
            .filter(|block| block.kind() == VertexKind::Provider)
            .cloned()
            .collect();
    }

    /// Estimates the ends that the log does not show. Such a turn ended by the time that the first
    /// turn waiting for it began. The last turn to begin lasts until the end of the walk.
    fn close_open_turns(&mut self) {
        let mut order: Vec<_> = (0..self.turns.len()).collect();
        order.sort_by_key(|index| self.turns[*index].line);
        let mut awaited = HashSet::default();
        for &index in &order {
            let (start, line, mut found) = (
                self.turns[index].start,
                self.turns[index].line,
                Vec::<usize>::new(),
            );
            self.each_awaited(&self.turns[index], &mut awaited, &mut |turns| {
                found.extend(turns)
            });
            for before in found {
                let turn = &mut self.turns[before];
                if turn.is_open && turn.line < line && turn.last_line < line {
                    (turn.length, turn.last_line) =
                        ((start - turn.start).max(turn.length), line - 1);
                }
            }
        }
        if let Some(last) = order
            .last()
            .map(|index| &mut self.turns[*index])
            .filter(|turn| turn.is_open)
        {
            last.length = self.phase.end() - last.start;
        }
    }

    /// The steps of the critical path in time order. They never overlap.
    pub(super) fn critical_path(&self) -> Vec<PathStep> {
        let (mut path, mut next, mut until) = (
            Vec::new(),
            self.turns.len().checked_sub(1),
            self.phase.end(),
        );
        while let Some(index) = next {
            let turn = &self.turns[index];
            let (before, slot_wait, is_inferred) = self.held_up_by(index);
            let start = turn.start.min(until) - slot_wait;
            let span = Span {
                start,
                length: turn.end().min(until) - start,
                ..turn.clone()
            };
            path.push(PathStep {
                span,
                slot_wait,
                is_inferred,
            });
            (next, until) = (before, start);
        }
        path.reverse();
        path
    }

    /// What delayed the start of a turn. Returns the turn that it waited for, how long it then
    /// waited for a slot, and whether that earlier turn was inferred from timing alone.
    fn held_up_by(&self, index: usize) -> (Option<usize>, Millis, bool) {
        let (turn, precision) = (&self.turns[index], self.timeline.precision());
        let is_before = |other: &usize| *other < index && self.turns[*other].last_line < turn.line;
        let begun = self
            .turns
            .partition_point(|other| other.end() <= turn.start + precision)
            .min(index);
        let mut awaited = None;
        self.each_awaited(turn, &mut HashSet::default(), &mut |turns| {
            let ended = &turns[..turns.partition_point(|other| *other < begun)];
            awaited = awaited.max(ended.iter().copied().rfind(is_before));
        });
        let ready = awaited
            .map_or(self.phase.start, |before| self.turns[before].end())
            .min(turn.start);
        if turn.start - ready <= precision.min(100) {
            return (awaited, 0, false);
        }
        if !self.edges.is_empty() && self.is_full(ready, turn.start) {
            return (awaited, turn.start - ready, false);
        }
        let latest = (0..begun)
            .rfind(is_before)
            .filter(|other| turn.start - self.turns[*other].end() <= precision);
        if latest > awaited {
            (latest, 0, true)
        } else {
            (awaited, 0, false)
        }
    }

    pub(super) fn limit(&self) -> usize {
        self.timeline.parallelism.unwrap_or(self.load.peak)
    }

    pub(super) fn is_full(&self, start: Millis, end: Millis) -> bool {
        self.load.average(start, end) >= FULL * self.limit().max(1) as f64
    }

    /// Calls `take` with the turns of each block that must finish before `turn` can start. A block
    /// without turns is followed on to the blocks that it waits for.
    fn each_awaited(
        &self,
        turn: &Span,
        seen: &mut HashSet<(&'a Address, bool)>,
        take: &mut dyn FnMut(&[usize]),
    ) {
        let Some(block) = turn.vertex().map(Address::block) else {
            return;
        };
        let turns_of = |block: &Address| self.by_block.get(block).map_or(&[][..], Vec::as_slice);
        // The second half of a replacement waits for the first.
        if let Some(other) = self.other_half(turn, turns_of(block)) {
            take(&[other]);
        }
        for provider in self
            .providers
            .iter()
            .filter(|it| block.kind().has_provider() && it.provider_name() == block.provider_name())
        {
            take(turns_of(provider));
        }
        // Terraform destroys in reverse order, so a destroy waits for the block's dependents.
        let direction = if turn.is_destroy {
            Direction::Downstream
        } else {
            Direction::Upstream
        };
        let passage = |other: &'a Address| {
            if other == block || !seen.insert((other, turn.is_destroy)) {
                Passage::Skip
            } else {
                Passage::continue_if(turns_of(other).is_empty() || other.kind().passes_on())
            }
        };
        let modules: Vec<_> = block.modules().collect();
        for reached in self
            .edges
            .search(modules.iter().chain([block]), direction, passage)
        {
            take(turns_of(reached.vertex));
        }
    }

    fn other_half(&self, turn: &Span, siblings: &[usize]) -> Option<usize> {
        let begun = siblings.partition_point(|other| self.turns[*other].end() <= turn.start);
        let mut recent = siblings[..begun].iter().copied().rev().take(MAX_SIBLINGS);
        recent.find(|other| {
            self.turns[*other].activity == turn.activity
                && self.turns[*other].is_destroy != turn.is_destroy
        })
    }
}
