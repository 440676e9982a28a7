//! A small thread pool that runs several child processes at once, for `snapshot test --jobs` and
//! `gate --jobs`.

use std::io;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Signals;

/// Calls `work` for each item, on at most `jobs` threads, and gives the results in the order of the
/// items. Each thread has its own `Signals`, a counter of Ctrl-C and the like, so that every thread
/// sees a Ctrl-C and can pass it on to its child.
pub(crate) fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T, &Signals) -> R + Sync,
) -> io::Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let work_on_queue = |signals: Signals| {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            match items.get(index) {
                Some(item) => done.push((index, work(item, &signals))),
                None => return done,
            }
        }
    };
    let signals = (0..jobs.min(items.len()))
        .map(|_| Signals::catch())
        .collect::<io::Result<Vec<_>>>()?;
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = signals
            .into_iter()
            .map(|signals| scope.spawn(|| work_on_queue(signals)))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
            .collect()
    });
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
