//! A timeline chart with one bar in each lane (row). The chart holds times and not positions: the
//! writer of each report format works the positions out.

use crate::model::Millis;

pub(crate) struct Chart {
    pub title: String,
    pub lanes: Vec<Lane>,
    /// The time at which the axis ends. Charts with the same scale can be compared by eye.
    pub scale: Millis,
}

#[derive(Default)]
pub(crate) struct Lane {
    pub label: String,
    /// The id of the element in the same page that the lane links to.
    pub anchor: Option<String>,
    /// The lane's CSS class in the HTML report.
    pub class: &'static str,
    pub start: Millis,
    pub length: Millis,
    pub note: String,
    /// Whether the lane only gives context, like a slow resource that did not hold the command up.
    /// A chart that is drawn in characters leaves such a lane out.
    pub is_background: bool,
}
