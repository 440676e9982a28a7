//! A timeline chart with one bar in each lane. It holds times only, and each writer turns them into
//! positions.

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
    /// A class of the page's style sheet.
    pub class: &'static str,
    pub start: Millis,
    pub length: Millis,
    pub note: String,
    /// Whether the lane only gives context, like a slow vertex that is off the critical path. A
    /// chart that is drawn in characters leaves such a lane out.
    pub is_background: bool,
}
