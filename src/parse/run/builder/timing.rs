//! Records when the work on each vertex starts and ends, as a list of `Interval`s.
//!
//! Log records have timestamps, but terminal output has only durations, as in
//! `Creation complete after 2s`. `TimingBuilder` keeps a current time from both, so that every line can be
//! given one.

use std::num::NonZeroU32;

use crate::model::{Action, LineNumber, Millis, Walk};
use crate::parse::run::command_log::{Interval, Times, VertexId};
use crate::parse::terraform::Progress;

/// Terraform prints durations in whole seconds.
const ROUNDING: Millis = 1000;
/// `Times::at_lines` gets a new entry only when the time has advanced this much.
const SMALLEST_STEP: Millis = 5;

/// A vertex, and whether it is being destroyed.
type TimedVertex = (VertexId, bool);

#[derive(Default)]
pub(super) struct TimingBuilder {
    /// The last timestamp, or a later time that a printed duration implies.
    now: Millis,
    stamp: Option<(LineNumber, Millis)>,
    pub stamp_before: Option<Millis>,
    /// The index plus one of each vertex's latest turn. Indexed by vertex, then by whether the turn
    /// destroys it.
    latest_turns: Vec<[Option<NonZeroU32>; 2]>,
    /// Turns that ended on a line without a timestamp. The next timestamp may be closer to their
    /// real end.
    unsettled: Vec<usize>,
}

impl TimingBuilder {
    pub(super) fn now(&self) -> Millis {
        self.now
    }

    pub(super) fn stamp(
        &mut self,
        line: LineNumber,
        time: Millis,
        is_plugins: bool,
        times: &mut Times,
    ) {
        if !times.is_stamped {
            // Turns before the first timestamp were timed from zero and do not fit this clock, so
            // drop them.
            (times.is_stamped, times.period, self.now) = (true, Some((time, time)), time);
            times.turns.clear();
            *self = TimingBuilder {
                now: time,
                ..TimingBuilder::default()
            };
        }
        let before = self.stamp.map_or(time, |(_, before)| before);
        let time = time.max(before);
        for turn in self.unsettled.drain(..) {
            let (start, end) = &mut times.turns[turn].times;
            if time - *end <= ROUNDING.min(*end - before) {
                (*start, *end) = ((*start).min(time), time);
            }
        }
        (self.stamp_before, self.stamp, self.now) = (Some(before), Some((line, time)), time);
        times.period = times.period.map(|(start, _)| (start, time));
        if is_plugins
            && times
                .at_lines
                .last()
                .is_none_or(|(_, last)| time - last >= SMALLEST_STEP)
        {
            times.at_lines.push((line, time));
        }
    }

    pub(super) fn elapsed(
        &mut self,
        line: LineNumber,
        vertex: VertexId,
        length: Millis,
        times: &mut Times,
    ) {
        let Some(index) = self.working(vertex, times) else {
            return;
        };
        let (turn, is_stamped) = (&mut times.turns[index], self.is_stamped(line));
        // Advance the clock by the printed duration only if nothing better exists. A TRACE visit
        // logs its end to the millisecond.
        if !is_stamped && turn.depth == 0 {
            self.now = self.now.max(turn.times.0 + length);
        }
        (turn.lines.1, turn.times.1, times.has_lengths) = (line, self.now, true);
        times.period = Some(
            times
                .period
                .map_or((0, self.now), |(start, end)| (start, end.max(self.now))),
        );
    }

    pub(super) fn at_work(&mut self, line: LineNumber, vertex: VertexId, times: &mut Times) {
        if let Some(index) = self.working(vertex, times) {
            self.take_slot(line, &mut times.turns[index]);
        }
    }

    pub(super) fn provisions(&self, vertex: VertexId, times: &mut Times) {
        if let Some(index) = self.working(vertex, times) {
            times.turns[index].provisions_since.get_or_insert(self.now);
        }
    }

    pub(super) fn failed(&mut self, line: LineNumber, vertex: VertexId, times: &mut Times) {
        if let Some(index) = self
            .working(vertex, times)
            .filter(|index| times.turns[*index].depth == 0)
        {
            self.end(line, index, times);
        }
    }

    /// Starts, updates or ends a turn of a vertex. The flag in `node` is true if the line names a
    /// destroy node, such as `aws_instance.web (destroy)`.
    pub(super) fn progress(
        &mut self,
        line: LineNumber,
        node: TimedVertex,
        walk: Walk,
        progress: Progress,
        times: &mut Times,
    ) {
        let node = match progress {
            Progress::Applying(Some(action)) | Progress::Done(Some(action)) => {
                (node.0, action == Action::Delete)
            }
            Progress::Applying(None) | Progress::Reading | Progress::Done(None) => self
                .working(node.0, times)
                .map_or(node, |index| (node.0, times.turns[index].is_destroy)),
            _ => node,
        };
        let latest = self
            .latest(node)
            .filter(|index| times.turns[*index].walk == walk);
        let open = latest.filter(|index| !times.turns[*index].has_ended);
        // The node of an orphan destroys it, but its name does not say so. Use the vertex's open
        // turn.
        let open = open.or_else(|| {
            self.working(node.0, times)
                .filter(|it| node.1 && !times.turns[*it].has_slot && progress != Progress::Entered)
        });
        match (progress, open) {
            (Progress::Entered, _) => {
                let index = open.unwrap_or_else(|| self.begin(line, node, walk, times));
                times.turns[index].depth = times.turns[index].depth.saturating_add(1);
            }
            // Terminal output can reach the file before the log records, so a record may announce a
            // change that has already ended.
            (Progress::Applying(_), None) if latest.is_some() && self.is_stamped(line) => {}
            (Progress::Applying(_) | Progress::Reading, _) => {
                let index = open.unwrap_or_else(|| self.begin(line, node, walk, times));
                times.turns[index].is_destroy = node.1;
                self.take_slot(line, &mut times.turns[index]);
            }
            (Progress::Left | Progress::Done(_), Some(index)) => {
                let depth = &mut times.turns[index].depth;
                *depth = depth.saturating_sub(u32::from(progress == Progress::Left));
                if *depth == 0 {
                    self.end(line, index, times);
                }
            }
            _ => {}
        }
    }

    fn begin(
        &mut self,
        line: LineNumber,
        node: TimedVertex,
        walk: Walk,
        times: &mut Times,
    ) -> usize {
        let (vertex, is_destroy) = node;
        times.turns.push(Interval {
            vertex,
            is_destroy,
            walk,
            lines: (line, line),
            times: (self.now, self.now),
            ..Interval::default()
        });
        times.period.get_or_insert((self.now, self.now));
        self.latest_turns
            .resize(self.latest_turns.len().max(vertex + 1), [None; 2]);
        self.latest_turns[vertex][usize::from(is_destroy)] =
            NonZeroU32::new(times.turns.len() as u32);
        times.turns.len() - 1
    }

    /// Notes that the vertex has got one of the `-parallelism` slots. Its turn starts here, so the
    /// wait for the slot does not count.
    fn take_slot(&self, line: LineNumber, turn: &mut Interval) {
        let is_stamped = self.is_stamped(line);
        if !turn.has_slot {
            (turn.lines, turn.times) = ((line, line), (self.now, self.now));
        } else if is_stamped && !turn.is_start_stamped {
            turn.times = (self.now, self.now);
        }
        (turn.has_slot, turn.is_start_stamped) = (true, turn.is_start_stamped || is_stamped);
    }

    fn end(&mut self, line: LineNumber, index: usize, times: &mut Times) {
        let turn = &mut times.turns[index];
        (turn.lines.1, turn.times.1, turn.has_ended) = (line, self.now.max(turn.times.0), true);
        self.unsettled
            .extend((times.is_stamped && !self.is_stamped(line)).then_some(index));
    }

    /// The vertex's latest turn that has not ended.
    fn working(&self, vertex: VertexId, times: &Times) -> Option<usize> {
        let turns = [false, true]
            .into_iter()
            .filter_map(|is_destroy| self.latest((vertex, is_destroy)));
        turns.filter(|index| !times.turns[*index].has_ended).max()
    }

    fn latest(&self, (vertex, is_destroy): TimedVertex) -> Option<usize> {
        Some(self.latest_turns.get(vertex)?[usize::from(is_destroy)]?.get() as usize - 1)
    }

    fn is_stamped(&self, line: LineNumber) -> bool {
        self.stamp.is_some_and(|(stamped, _)| stamped == line)
    }
}
