//! Progress bars for long reads and downloads.

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// Hidden until it is given a target. On standard error it draws only on a terminal.
pub(crate) fn bytes_bar(what: &str, total: Option<u64>) -> ProgressBar {
    let template =
        if total.is_some() { "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left" } else { "{msg} {spinner} {bytes}" };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden()).with_style(style).with_message(what.to_owned())
}
