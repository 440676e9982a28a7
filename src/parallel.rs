//! Work for a thread that has finished reading its log. Outside a pool, as in the library, it all stays on one thread.

/// Fewer findings, failures or lines than this are done sooner than they are handed over.
const FEWEST_SHARED: usize = 512;

/// Runs both and waits for both. `size` is the number of things to be worked on.
pub(crate) fn beside<T>(size: usize, other: impl FnOnce() + Send, here: impl FnOnce() -> T) -> T {
    match size >= FEWEST_SHARED {
        #[cfg(feature = "cli")]
        true if rayon::current_thread_index().is_some() => rayon::in_place_scope(|scope| {
            scope.spawn(|_| other());
            here()
        }),
        _ => {
            other();
            here()
        }
    }
}
