//! Runs two pieces of work in parallel. Each log is read on a thread of its own, so a thread is
//! idle once reading is over. Outside a rayon pool, as when the crate is used as a library, both
//! pieces run on the calling thread.

/// Below this many items, such as failures or log lines, using a second thread costs more than it
/// saves.
const MIN_PARALLEL_ITEMS: usize = 512;

/// Runs `other` and `here`, waits for both, and returns the result of `here`. `size` is the number
/// of items to process, and decides whether `other` gets a thread of its own.
pub(crate) fn join<T>(size: usize, other: impl FnOnce() + Send, here: impl FnOnce() -> T) -> T {
    if size >= MIN_PARALLEL_ITEMS {
        #[cfg(feature = "cli")]
        // Only a thread of a rayon pool has an index.
        if rayon::current_thread_index().is_some() {
            return rayon::in_place_scope(|scope| {
                scope.spawn(|_| other());
                here()
            });
        }
    }
    other();
    here()
}
