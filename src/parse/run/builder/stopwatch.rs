//! `Stopwatch` keeps the current time, and starts and ends the `Interval`s of work on vertices.
//!
//! Log records have timestamps, but terminal output has only durations, as in
//! `Creation complete after 2s`. The current time follows both, so that every line can be given
//! a time. The `visits` module decides which event starts or ends work.
//!
//! A vertex is an object in Terraform's graph, such as a resource instance, and a walk is one pass
//! over that graph. At TRACE, the work on a vertex is enclosed by its visit, from a
//! `starting visit` record to a `visit complete`. `Interval::depth` counts the visits that are
//! open. Intervals are referred to by their index in `Timings::intervals`.

use std::num::NonZeroU32;

use crate::model::{LineNumber, Millis, Walk};
use crate::parse::run::command_log::VertexId;
use crate::parse::run::timings::{Interval, Timings};

/// Terraform prints durations in whole seconds.
const ROUNDING: Millis = 1000;
/// `Timings::plugin_times` gets a new entry only when the time has advanced this much.
const MIN_TIME_STEP: Millis = 5;

/// What an interval times. Destroying a vertex is timed apart from any other work on it.
#[derive(Clone, Copy)]
pub(super) struct Work {
    pub vertex: VertexId,
    pub walk: Walk,
    pub is_destroy: bool,
}

#[derive(Default)]
pub(super) struct Stopwatch {
    pub timings: Timings,
    /// The last timestamp, or a later time that a printed duration implies.
    now: Millis,
    last_timestamp: Option<(LineNumber, Millis)>,
    /// The timestamp before the last.
    pub previous_timestamp: Option<Millis>,
    /// Each vertex's latest interval, stored as its index plus one. Indexed by vertex, then by
    /// whether the interval destroys the vertex.
    latest_intervals: Vec<[Option<NonZeroU32>; 2]>,
    /// Intervals that ended on a line without a timestamp, in a log that has some. The next
    /// timestamp may be closer to their real end.
    roughly_ended: Vec<usize>,
}

impl Stopwatch {
    pub(super) fn now(&self) -> Millis {
        self.now
    }

    pub(super) fn finish(mut self) -> Timings {
        self.timings.intervals.shrink_to_fit();
        self.timings
    }

    /// Sets the current time to the timestamp of `line`. A timestamp before the previous one counts
    /// as equal to it.
    pub(super) fn timestamp(&mut self, line: LineNumber, time: Millis) {
        if !self.timings.has_timestamps {
            self.timings.has_timestamps = true;
            self.timings.period = Some((time, time));
            // Intervals before the first timestamp were timed from zero and cannot be related to
            // the timestamps.
            self.timings.intervals.clear();
            self.latest_intervals.clear();
        }
        let previous = self.last_timestamp.map_or(time, |(_, previous)| previous);
        let time = time.max(previous);
        while let Some(index) = self.roughly_ended.pop() {
            let interval = &mut self.timings.intervals[index];
            // The end was estimated from a rounded duration. Move the end to this timestamp if two
            // things hold: the move is at most `ROUNDING`, and the previous timestamp is no nearer
            // to the estimate.
            let to_this = time - interval.end;
            let to_previous = interval.end - previous;
            if to_this <= ROUNDING.min(to_previous) {
                interval.start = interval.start.min(time);
                interval.end = time;
            }
        }
        self.previous_timestamp = Some(previous);
        self.last_timestamp = Some((line, time));
        self.now = time;
        if let Some((_, end)) = &mut self.timings.period {
            *end = time;
        }
    }

    /// Notes that a plugin wrote the line whose timestamp was just given.
    pub(super) fn plugin_line(&mut self, line: LineNumber) {
        let times = &mut self.timings.plugin_times;
        if times
            .last()
            .is_none_or(|(_, last)| self.now - last >= MIN_TIME_STEP)
        {
            times.push((line, self.now));
        }
    }

    /// Takes a duration that Terraform prints, as in `Still creating... [10s elapsed]`.
    pub(super) fn elapsed(&mut self, line: LineNumber, vertex: VertexId, duration: Millis) {
        let Some(index) = self.running(vertex) else {
            return;
        };
        let has_timestamp = self.has_timestamp(line);
        let interval = &mut self.timings.intervals[index];
        // Advance the current time by the printed duration only if nothing better exists. A
        // timestamp is better, and so is an open TRACE visit, which will log its end to the
        // millisecond.
        let has_open_visit = interval.depth > 0;
        if !has_timestamp && !has_open_visit {
            self.now = self.now.max(interval.start + duration);
        }
        interval.last_line = line;
        interval.end = self.now;
        self.timings.has_durations = true;
        let (_, end) = self.timings.period.get_or_insert((0, self.now));
        *end = self.now.max(*end);
    }

    pub(super) fn start_provisioning(&mut self, vertex: VertexId) {
        if let Some(index) = self.running(vertex) {
            self.timings.intervals[index]
                .provisioning_since
                .get_or_insert(self.now);
        }
    }

    pub(super) fn interval(&mut self, index: usize) -> &mut Interval {
        &mut self.timings.intervals[index]
    }

    /// The vertex's latest interval that has not ended, whatever its work.
    pub(super) fn running(&self, vertex: VertexId) -> Option<usize> {
        let latest = [false, true]
            .into_iter()
            .filter_map(|is_destroy| self.latest(vertex, is_destroy));
        latest
            .filter(|index| !self.timings.intervals[*index].has_ended)
            .max()
    }

    /// The latest interval of this work, whether or not it has ended.
    pub(super) fn latest_of(&self, work: Work) -> Option<usize> {
        let index = self.latest(work.vertex, work.is_destroy)?;
        (self.timings.intervals[index].walk == work.walk).then_some(index)
    }

    /// The interval of this work that has not ended.
    pub(super) fn open(&self, work: Work) -> Option<usize> {
        self.latest_of(work)
            .filter(|index| !self.timings.intervals[*index].has_ended)
    }

    /// Like `open`, but a destroy also takes over an interval that is still waiting for a
    /// `-parallelism` slot. An orphan is an instance that is no longer in the configuration. The
    /// node that destroys it has no `(destroy)` in its name, so its interval was begun with
    /// `is_destroy` false.
    pub(super) fn open_or_orphaned(&self, work: Work) -> Option<usize> {
        let open = self.open(work);
        if open.is_some() || !work.is_destroy {
            return open;
        }
        self.running(work.vertex)
            .filter(|index| !self.timings.intervals[*index].has_slot)
    }

    pub(super) fn begin(&mut self, line: LineNumber, work: Work) -> usize {
        let index = self.timings.intervals.len();
        self.timings.intervals.push(Interval {
            vertex: work.vertex,
            walk: work.walk,
            is_destroy: work.is_destroy,
            first_line: line,
            last_line: line,
            start: self.now,
            end: self.now,
            ..Interval::default()
        });
        self.timings.period.get_or_insert((self.now, self.now));
        if self.latest_intervals.len() <= work.vertex {
            self.latest_intervals.resize(work.vertex + 1, [None; 2]);
        }
        self.latest_intervals[work.vertex][usize::from(work.is_destroy)] =
            NonZeroU32::new(index as u32 + 1);
        index
    }

    /// Notes that the vertex has got one of the `-parallelism` slots. Its interval restarts here,
    /// so that the wait for the slot does not count.
    pub(super) fn take_slot(&mut self, line: LineNumber, index: usize) {
        let has_timestamp = self.has_timestamp(line);
        let interval = &mut self.timings.intervals[index];
        if !interval.has_slot {
            interval.first_line = line;
            interval.last_line = line;
        }
        // Both terminal output and a log record can report the slot. A second report moves the
        // start only if it has a timestamp and the first report had none.
        let is_more_exact = has_timestamp && !interval.is_start_exact;
        if !interval.has_slot || is_more_exact {
            interval.start = self.now;
            interval.end = self.now;
        }
        interval.has_slot = true;
        interval.is_start_exact |= has_timestamp;
    }

    /// Ends an interval, unless a `visit complete` record is still to come and will time it better.
    pub(super) fn end(&mut self, line: LineNumber, index: usize) {
        let interval = &mut self.timings.intervals[index];
        if interval.depth > 0 {
            return;
        }
        interval.last_line = line;
        interval.end = self.now.max(interval.start);
        interval.has_ended = true;
        if self.timings.has_timestamps && !self.has_timestamp(line) {
            self.roughly_ended.push(index);
        }
    }

    pub(super) fn has_timestamp(&self, line: LineNumber) -> bool {
        self.last_timestamp.is_some_and(|(last, _)| last == line)
    }

    fn latest(&self, vertex: VertexId, is_destroy: bool) -> Option<usize> {
        let number = self.latest_intervals.get(vertex)?[usize::from(is_destroy)]?;
        Some(number.get() as usize - 1)
    }
}
