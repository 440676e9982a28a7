//! Measures how many vertices were running at once during a graph walk.
//!
//! From their start and end times it gives the peak, and the average over any interval. These show
//! whether `-parallelism` was holding the walk back.

use crate::model::{Millis, Span};

/// A slot is handed on just before its previous holder's end is logged. An overlap this short
/// therefore does not count towards the peak.
const HANDOVER: Millis = 20;

pub(super) struct Load {
    /// At each start or end: the time, how many vertices run from then on, and the total running
    /// time of all vertices until then.
    levels: Vec<(Millis, usize, Millis)>,
    pub peak: usize,
}

impl Load {
    pub(super) fn new(turns: &[Span]) -> Load {
        let lasting = turns.iter().filter(|turn| turn.length > 0);
        let mut changes: Vec<_> = lasting
            .flat_map(|turn| [(turn.start, true), (turn.end(), false)])
            .collect();
        changes.sort_unstable();
        let (mut levels, mut last) = (Vec::new(), (0, 0_usize, 0 as Millis));
        for (time, begins) in changes {
            let (since, level, work) = last;
            let work = work.saturating_add((time - since).saturating_mul(level as Millis));
            last = (
                time,
                if begins {
                    level + 1
                } else {
                    level.saturating_sub(1)
                },
                work,
            );
            levels.push(last);
        }

        let held = levels
            .windows(2)
            .filter(|pair| pair[1].0 - pair[0].0 > HANDOVER)
            .map(|pair| pair[0].1)
            .max();
        Load {
            peak: held
                .or(levels.iter().map(|level| level.1).max())
                .unwrap_or(0),
            levels,
        }
    }

    pub(super) fn average(&self, start: Millis, end: Millis) -> f64 {
        (self.work_before(end) - self.work_before(start)) as f64 / (end - start).max(1) as f64
    }

    fn work_before(&self, time: Millis) -> Millis {
        let last = self.levels[..self.levels.partition_point(|level| level.0 <= time)].last();
        last.map_or(0, |&(since, level, work)| {
            work.saturating_add((time - since).saturating_mul(level as Millis))
        })
    }
}
