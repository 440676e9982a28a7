//! Places a chart's bars and the labels of its time axis, as CSS for `chart.html`.
//!
//! A chart's `scale` is the time at which its axis ends. A lane is one row of the chart, with one
//! bar.

use crate::model::Millis;
use crate::report::amounts::duration;
use crate::report::outline::{Chart, Lane};

const MAX_TICKS: Millis = 5;
/// The round distances between two ticks, from 10 ms to an hour. The smallest one that covers the
/// axis in `MAX_TICKS` steps is used.
const TICK_STEPS: [Millis; 18] = [
    10, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000, 20_000, 30_000, 60_000, 120_000, 300_000,
    600_000, 1_200_000, 1_800_000, 3_600_000,
];

pub(super) struct Tick {
    pub label: String,
    pub style: String,
}

/// Labels at round times. The last tenth of the axis gets no label, since the text would run past
/// the end.
pub(super) fn ticks(chart: &Chart) -> Vec<Tick> {
    let step = TICK_STEPS
        .into_iter()
        .find(|step| chart.scale < step * MAX_TICKS)
        .unwrap_or(chart.scale / MAX_TICKS);
    let is_before_last_tenth = |time: &Millis| *time * 10 <= chart.scale * 9;
    (0..MAX_TICKS)
        .map(|index| index * step)
        .filter(is_before_last_tenth)
        .map(|time| Tick {
            label: duration(time),
            style: format!("left:{:.2}%", percent(chart, time)),
        })
        .collect()
}

pub(super) fn bar_style(chart: &Chart, lane: &Lane) -> String {
    let left = percent(chart, lane.start);
    let width = percent(chart, lane.length);
    format!("left:{left:.2}%;width:{width:.2}%")
}

fn percent(chart: &Chart, time: Millis) -> f64 {
    100.0 * time as f64 / chart.scale.max(1) as f64
}
