//! Measures how many vertices were running at once during a graph walk.
//!
//! From the start and end times of the vertices, this module computes the peak, and the average
//! over any period. These show whether `-parallelism` was holding the walk back.
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. An interval is one timed
//! part of a vertex's work.

use crate::model::{Millis, Span};

/// When one vertex hands its slot (one of the operations that `-parallelism` allows) to the next,
/// the next one's start can be logged before the first one's end. For a moment, one vertex too many
/// then seems to be running. So the peak ignores any count that holds for this long or less. If
/// every count is that brief, the peak is simply the highest count.
const HANDOVER: Millis = 20;

pub(super) struct Load {
    /// One for each start and each end of an interval, in order of time.
    samples: Vec<Sample>,
    /// The most vertices that ran at once.
    pub peak: usize,
}

#[derive(Clone, Copy, Default)]
struct Sample {
    time: Millis,
    /// How many vertices run from this time on.
    running: usize,
    /// The total running time of all vertices until this time.
    work: Millis,
}

impl Sample {
    /// The total running time until `time`, if nothing starts or ends before then.
    fn work_until(self, time: Millis) -> Millis {
        let more = (time - self.time).saturating_mul(self.running as Millis);
        self.work.saturating_add(more)
    }
}

impl Load {
    pub(super) fn new(intervals: &[Span]) -> Load {
        // Each event is a time, and whether an interval starts then. At equal times, ends sort
        // first.
        let mut events: Vec<_> = intervals
            .iter()
            .filter(|interval| interval.length > 0)
            .flat_map(|interval| [(interval.start, true), (interval.end(), false)])
            .collect();
        events.sort_unstable();
        let mut samples = Vec::new();
        let mut last = Sample::default();
        for (time, is_start) in events {
            let running = if is_start {
                last.running + 1
            } else {
                last.running.saturating_sub(1)
            };
            let work = last.work_until(time);
            last = Sample {
                time,
                running,
                work,
            };
            samples.push(last);
        }

        let lasting_peak = samples
            .windows(2)
            .filter(|pair| pair[1].time - pair[0].time > HANDOVER)
            .map(|pair| pair[0].running)
            .max();
        let any_peak = samples.iter().map(|sample| sample.running).max();
        Load {
            peak: lasting_peak.or(any_peak).unwrap_or(0),
            samples,
        }
    }

    /// How many vertices were running, on average, between `start` and `end`.
    pub(super) fn average(&self, start: Millis, end: Millis) -> f64 {
        (self.work_until(end) - self.work_until(start)) as f64 / (end - start).max(1) as f64
    }

    fn work_until(&self, time: Millis) -> Millis {
        let earlier = &self.samples[..self.samples.partition_point(|it| it.time <= time)];
        earlier.last().map_or(0, |sample| sample.work_until(time))
    }
}
