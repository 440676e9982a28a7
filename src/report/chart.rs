//! A timeline chart with one bar in each lane. It gives each bar's position as CSS for the HTML
//! report, and as block characters for text.

use super::amounts::duration;
use crate::model::Millis;

const COLUMNS: Millis = 32;
const MAX_TICKS: Millis = 5;

pub(super) struct Chart {
    pub title: String,
    pub lanes: Vec<Lane>,
    /// The time at which the axis ends. Charts with the same scale can be compared by eye.
    pub scale: Millis,
}

#[derive(Default)]
pub(super) struct Lane {
    pub label: String,
    /// The id of the element in the same page that the lane links to.
    pub anchor: Option<String>,
    /// A class of the page's style sheet.
    pub class: String,
    pub start: Millis,
    pub length: Millis,
    pub note: String,
}

impl Chart {
    /// The axis labels: round times, each with its position as CSS.
    pub(super) fn ticks(&self) -> Vec<(String, String)> {
        let seconds = [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600]
            .map(|seconds| seconds * 1000);
        let step = [10, 50, 100, 200, 500]
            .into_iter()
            .chain(seconds)
            .find(|step| self.scale < step * MAX_TICKS);
        let step = step.unwrap_or(self.scale / MAX_TICKS);
        let tick = |time: Millis| (duration(time), format!("left:{:.2}%", self.percent(time)));
        (0..MAX_TICKS)
            .map(|count| count * step)
            .filter(|time| *time * 10 <= self.scale * 9)
            .map(tick)
            .collect()
    }

    pub(super) fn extent(&self, lane: &Lane) -> String {
        format!(
            "left:{:.2}%;width:{:.2}%",
            self.percent(lane.start),
            self.percent(lane.length)
        )
    }

    /// Draws the lane's bar in characters. Even the shortest bar fills one column.
    pub(super) fn bar(&self, lane: &Lane) -> String {
        let column = |time: Millis| {
            (time.clamp(0, self.scale) * COLUMNS + self.scale / 2) / self.scale.max(1)
        };
        let start = column(lane.start).min(COLUMNS - 1);
        let filled = start..column(lane.start + lane.length).max(start + 1);
        (0..COLUMNS)
            .map(|column| {
                if filled.contains(&column) {
                    '█'
                } else {
                    '·'
                }
            })
            .collect()
    }

    fn percent(&self, time: Millis) -> f64 {
        100.0 * time as f64 / self.scale.max(1) as f64
    }
}
