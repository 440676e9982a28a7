//! Progress bars for long reads and downloads. A bar starts hidden, and `showing` draws it on
//! standard error only if the work takes more than a second.

use std::sync::mpsc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const QUIET_FOR: Duration = Duration::from_secs(1);

/// A bar that counts bytes. It is hidden until it is given a draw target, as `showing` does. Even
/// then it appears only if standard error is a terminal.
pub(crate) fn bytes_bar(what: &str, total: Option<u64>) -> ProgressBar {
    let template = if total.is_some() {
        "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left"
    } else {
        "{msg} {spinner} {bytes}"
    };
    hidden(what, total, template)
}

pub(crate) fn count_bar(what: &str, total: usize) -> ProgressBar {
    hidden(
        what,
        Some(total as u64),
        "{msg} {wide_bar} {pos}/{len}, {eta} left",
    )
}

/// Runs `work`, and draws the bar if that takes longer than `QUIET_FOR`.
pub(crate) fn showing<T>(bar: &ProgressBar, work: impl FnOnce() -> T) -> T {
    let (running, done) = mpsc::channel::<()>();
    let result = std::thread::scope(|scope| {
        scope.spawn(move || {
            if done.recv_timeout(QUIET_FOR) == Err(mpsc::RecvTimeoutError::Timeout) {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                bar.enable_steady_tick(Duration::from_millis(100));
            }
        });
        // Dropping the sender when the work ends wakes the thread above.
        let _running = running;
        work()
    });
    bar.finish_and_clear();
    result
}

fn hidden(what: &str, total: Option<u64>, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
        .with_style(style)
        .with_message(what.to_owned())
}
