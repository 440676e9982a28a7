//! Runs a randomized check once for each seed in a range, on all cores. The test fails if any seed
//! gives a wrong answer.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

/// `try_seed` returns a list of mistakes for each of its cases. `noun` names those cases in the
/// printed summary. `TFLOGDIFF_SEEDS` overrides the `default` range.
pub fn check<const CASES: usize>(
    noun: &str,
    default: Range<u64>,
    try_seed: fn(u64) -> [Vec<String>; CASES],
) {
    let seeds = std::env::var("TFLOGDIFF_SEEDS").map_or(default, |seeds| {
        let (first, end) = seeds.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (next, wrong) = (AtomicU64::new(seeds.start), AtomicU64::new(0));
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in taken.take_while(|seed| seeds.contains(seed)) {
            let missed = try_seed(seed)
                .into_iter()
                .filter(|misses| !misses.is_empty());
            wrong.fetch_add(missed.count() as u64, Ordering::Relaxed);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(work);
        }
    });
    let (cases, wrong) = (CASES as u64 * (seeds.end - seeds.start), wrong.into_inner());
    println!("{} of {cases} {noun} are right", cases - wrong);
    assert_eq!(
        wrong,
        0,
        "the logs are under {}/generated",
        env!("CARGO_TARGET_TMPDIR")
    );
}
