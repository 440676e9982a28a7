//! Tests of critical paths and delays on simulated graph walks, where the true answer is known.
//!
//! The critical path is the chain of steps that decided when a walk ended. A delay is one part of
//! the time that the bad run lost against the good run. A slot is one of the concurrent operations
//! that `-parallelism` allows. A block is an address without instance keys.

use std::sync::Arc;

use super::{delays_between, profile};
use crate::model::built::{address, plan};
use crate::model::{Activity, Command, Cost, Millis, Pair, Span, Timeline, Walk};

/// One instance to apply.
struct PlannedWork {
    name: String,
    seconds: Millis,
    /// The blocks that it depends on.
    after: &'static [&'static str],
}

/// Simulates an apply with a parallelism of `slots`. Each turn of the loop stands for one log line.
/// The turn starts a job that is ready, or else finishes the running job that ends first.
fn walked(jobs: &[PlannedWork], slots: usize) -> Command {
    let block = |name: &str| name.split('[').next().unwrap_or(name).to_owned();
    let mut intervals = Vec::<Span>::new();
    let mut running = Vec::<usize>::new();
    let mut now = 0;
    let mut line = 0;
    let mut waiting: Vec<_> = jobs.iter().collect();
    while !waiting.is_empty() || !running.is_empty() {
        let busy = running
            .iter()
            .filter_map(|at| intervals[*at].vertex())
            .map(|it| block(it.text()));
        let unfinished: Vec<_> = waiting
            .iter()
            .map(|job| block(&job.name))
            .chain(busy)
            .collect();
        let ready = waiting
            .iter()
            .position(|job| !unfinished.iter().any(|it| job.after.contains(&it.as_str())));
        line += 1;
        if let Some(ready) = ready
            && running.len() < slots
        {
            let job = waiting.remove(ready);
            running.push(intervals.len());
            intervals.push(Span {
                activity: Activity::Visiting(address(&job.name)),
                walk: Walk::Apply,
                line,
                start: now,
                length: job.seconds * 1000,
                ..Span::default()
            });
        } else {
            running.sort_by_key(|at| intervals[*at].end());
            let done = &mut intervals[running.remove(0)];
            done.last_line = line;
            now = done.end();
        }
    }
    // The first span is the walk as a whole.
    intervals.insert(
        0,
        Span {
            activity: Activity::Walking,
            walk: Walk::Apply,
            length: now,
            ..Span::default()
        },
    );
    let timeline = Timeline {
        duration: Some(now),
        spans: intervals,
        parallelism: Some(slots),
        ..Timeline::default()
    };
    let edges = jobs
        .iter()
        .flat_map(|job| job.after.iter().map(|other| (block(&job.name), *other)));
    // One unrelated edge makes the log show a graph, even if no job depends on another.
    let command = edges.fold(
        plan().referring(&["x.x", "var.x"]),
        |command, (from, to)| command.referring(&[&from, to]),
    );
    Command {
        timeline: Arc::new(timeline),
        ..command
    }
}

/// Each row is a name, a duration in seconds, and the blocks that the job depends on.
fn jobs(rows: &[(&str, Millis, &'static [&'static str])]) -> Vec<PlannedWork> {
    let job = |&(name, seconds, after): &(&str, _, _)| PlannedWork {
        name: name.to_owned(),
        seconds,
        after,
    };
    rows.iter().map(job).collect()
}

/// `count` independent instances of one block.
fn instances(count: usize, seconds: Millis) -> Vec<PlannedWork> {
    let job = |index| PlannedWork {
        name: format!("a.many[{index}]"),
        seconds,
        after: &[],
    };
    (0..count).map(job).collect()
}

/// Each delay as `KIND ADDRESS MILLISECONDS`. The address is `-` for a delay of the walk as a
/// whole.
fn delays(good: Command, bad: Command) -> Vec<String> {
    let delays = delays_between(Pair {
        good: &good,
        bad: &bad,
    });
    let name = |activity: &Activity| {
        activity
            .vertex()
            .map_or("-".to_owned(), ToString::to_string)
    };
    delays
        .iter()
        .map(|it| format!("{} {} {}", it.cause.kind(), name(&it.activity), it.length))
        .collect()
}

#[test]
fn the_path_is_the_longest_chain_and_not_the_slowest_vertex() {
    let command = walked(
        &jobs(&[
            ("a.slow", 5, &[]),
            ("a.one", 3, &[]),
            ("a.two", 3, &["a.one"]),
        ]),
        10,
    );
    let path: Vec<_> = profile(&command)
        .path
        .iter()
        .filter_map(|step| Some(step.span.vertex()?.to_string()))
        .collect();
    assert_eq!(path, ["a.one", "a.two"]);
}

#[test]
fn a_wait_for_a_slot_is_part_of_its_step() {
    // Four instances of 2 seconds each share two slots, so the last one waits for 2 seconds.
    let found = profile(&walked(&instances(4, 2), 2));
    assert_eq!(
        *found.path[0].span.spent,
        [(Cost::Slot, 2000), (Cost::Provider, 2000)]
    );
    assert_eq!(
        (
            found.path.len(),
            found.usage[0].average,
            found.usage[0].peak
        ),
        (1, 2.0, 2)
    );
}

#[test]
fn slack_in_the_good_run_shortens_only_the_delays_before_it() {
    let with = |early, late| {
        jobs(&[
            ("a.long", 10, &[]),
            ("a.early", early, &[]),
            ("a.late", late, &["a.long", "a.early"]),
        ])
    };
    assert_eq!(
        delays(walked(&with(2, 1), 10), walked(&with(9, 1), 10)),
        Vec::<String>::new()
    );
    assert_eq!(
        delays(walked(&with(2, 1), 10), walked(&with(12, 7), 10)),
        ["slower a.late 6000", "slower a.early 2000"]
    );
}

#[test]
fn a_new_edge_is_blamed_and_not_what_it_puts_on_the_path() {
    let with = |after| jobs(&[("a.one", 6, &[]), ("a.two", 4, after)]);
    assert_eq!(
        delays(walked(&with(&[]), 10), walked(&with(&["a.one"]), 10)),
        ["dependency a.two 4000"]
    );
}

#[test]
fn a_longer_wait_for_slots_is_blamed_on_parallelism_more_work_or_slower_instances() {
    let good = || walked(&instances(20, 2), 10);
    assert_eq!(
        delays(good(), walked(&instances(20, 2), 2)),
        ["parallelism - 16000"]
    );
    assert_eq!(
        delays(good(), walked(&instances(60, 2), 10)),
        ["more_work a.many 8000"]
    );
    assert_eq!(
        delays(good(), walked(&instances(20, 7), 10)),
        ["slower a.many 10000"]
    );
}

#[test]
fn steps_and_delays_always_add_up() {
    /// Job `n` takes one of the first `n + 1` of these lists as its dependencies. Those lists name
    /// only earlier jobs, so there is no cycle.
    const EARLIER: [&[&str]; 4] = [&[], &["a.n0"], &["a.n1"], &["a.n0", "a.n2"]];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let [good, bad] = [(); 2].map(|()| {
            let job = |at: usize| PlannedWork {
                name: format!("a.n{at}"),
                seconds: random.i64(0..9),
                after: EARLIER[random.usize(0..=at.min(3))],
            };
            let jobs: Vec<_> = (0..10).map(job).collect();
            walked(&jobs, random.usize(1..6))
        });
        let lengths = [&good, &bad].map(|command| command.timeline.duration.unwrap_or(0));
        assert_eq!(
            profile(&bad)
                .path
                .iter()
                .map(|step| step.span.length)
                .sum::<Millis>(),
            lengths[1]
        );
        let delays = delays_between(Pair {
            good: &good,
            bad: &bad,
        });
        assert_eq!(
            delays.iter().map(|delay| delay.length).sum::<Millis>(),
            (lengths[1] - lengths[0]).max(0)
        );
    }
}
