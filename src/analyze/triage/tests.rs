//! Tests of triage on simulated jobs, where the true cause of failure is known. Each job is a plan
//! of `VERTICES` resources, the vertices of its graph, and the one that can fail is `a.n20`.

use std::sync::Arc;

use fastrand::Rng;

use super::{Digests, triage};
use crate::model::built::{address, plan, run, string};
use crate::model::{Activity, Millis, Span, Timeline, Walk};

const VERTICES: usize = 30;

/// Random start and end times for each vertex. The vertex at index 20 has the address `a.n20`, and
/// so on. Each vertex `n` but the first waits for vertex `n / 3`, and vertex 20 also for vertex 1.
fn schedule(random: &mut Rng) -> Vec<(Millis, Millis)> {
    let mut times: Vec<(Millis, Millis)> = Vec::new();
    for at in 0..VERTICES {
        let awaited = [(at > 0).then_some(at / 3), (at == 20).then_some(1)]
            .into_iter()
            .flatten();
        let start = awaited.map(|other| times[other].1 + 1).max().unwrap_or(0);
        times.push((start, start + random.i64(200..4000)));
    }
    times
}

/// Decides whether a run fails, from each vertex's start and end and the `zone` of `a.n6`.
type FailureRule = fn(&[(Millis, Millis)], u8, &mut Rng) -> bool;

/// Simulates `runs` runs, and returns the top explanation of the failures of `a.n20`. It is given
/// as its kind and the vertex that it blames, such as `order a.n4`.
fn explanation(seed: u64, runs: usize, fails: FailureRule) -> Option<String> {
    let mut random = Rng::with_seed(seed);
    let mut digests = Digests::default();
    for _ in 0..runs {
        let mut times = schedule(&mut random);
        // The first eight vertices have an attribute `zone`, with one of three values.
        let zones = [(); 8].map(|()| random.u8(0..3));
        let has_failed = fails(&times, zones[6], &mut random);
        let mut command = if has_failed {
            plan().failing("a.n20", "refused")
        } else {
            plan()
        };
        // For even seeds, failing takes longer. Triage must not mistake that for the cause.
        if has_failed && seed.is_multiple_of(2) {
            times[20].1 += 5000;
        }
        let span = |(at, &(start, end)): (usize, &(Millis, Millis))| Span {
            activity: Activity::Visiting(address(&format!("a.n{at}"))),
            walk: Walk::Plan,
            // Triage judges order by line numbers, so the times serve as those too.
            line: start as u32,
            last_line: end as u32,
            start,
            length: end - start,
            ..Span::default()
        };
        let spans = times.iter().enumerate().map(span).collect();
        command.timeline = Arc::new(Timeline {
            // Any duration will do. It only marks the log as one that has times.
            duration: Some(1),
            spans,
            ..Timeline::default()
        });
        for (at, zone) in zones.iter().enumerate() {
            command = command.setting(&format!("a.n{at}"), "zone", string(&zone.to_string()));
        }
        // Each list is a chain of references that starts at `a.n20`.
        digests.add(&run([command
            .referring(&["a.n20", "a.n6", "a.n2"])
            .referring(&["a.n20", "a.n1"])]));
    }
    let result = triage(&digests);
    let (_, examination) = result.causes.first()?;
    let found = &examination.found.first()?.suspect;
    Some(format!("{} {}", found.kind(), found.other()))
}

#[test]
fn at_most_one_in_twenty_sets_that_fail_by_chance_gets_an_explanation() {
    for runs in [12, 20, 60] {
        let explained = (0..200)
            // Three runs in ten fail, whatever their times and zones.
            .filter_map(|seed| explanation(seed, runs, |_, _, random| random.u8(0..10) < 3))
            .count();
        // Ten is one in twenty of the 200 sets.
        assert!(explained <= 10, "{explained} of 200 sets of {runs} runs");
    }
}

#[test]
fn each_kind_of_planted_cause_is_found_and_no_other() {
    const MIN_EXACT_OF_20: usize = 18;
    let planted: [(&str, FailureRule); 4] = [
        ("order a.n4", |times, _, _| times[20].0 < times[4].1),
        ("overlap a.n11", |times, _, _| {
            times[20].0 < times[11].1 && times[11].0 < times[20].1
        }),
        ("too_soon a.n1", |times, _, _| {
            times[20].0 - times[1].1 < 1500
        }),
        ("value a.n6", |_, zone, _| zone == 0),
    ];
    for (cause, fails) in planted {
        let found: Vec<_> = (0..20)
            // Odd seeds only, so that failing takes no longer than passing.
            .filter_map(|seed| explanation(2 * seed + 1, 60, fails))
            .collect();
        // `order` means that `a.n20` starts before the other vertex ends. That is the same as
        // `overlap`, unless the other vertex sometimes starts after `a.n20` has ended. So a few
        // answers may have another kind, but every answer must name the right vertex.
        assert!(
            found
                .iter()
                .all(|it| it.split(' ').next_back() == cause.split(' ').next_back()),
            "{cause}: {found:?}"
        );
        assert!(
            found.iter().filter(|it| *it == cause).count() >= MIN_EXACT_OF_20,
            "{cause}: {found:?}"
        );
    }
}
