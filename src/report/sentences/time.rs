//! Describes timings for `profile`, `show` and slowdown findings: what a step was, what its time
//! went on, and why it took longer than in the good run.
//!
//! A vertex is a node of Terraform's graph, and a walk is one pass over that graph, such as plan or
//! apply. A phase here is a walk, or the building of its graph. A step is the time spent on one
//! vertex or phase.

use crate::model::{Activity, Cost, Delay, DelayCause, Millis, Pair, Slowdown, Walk};
use crate::report::amounts::{count, duration};
use crate::report::wording::listed;

/// A vertex's address, or a phase's name.
pub(in crate::report) fn activity(activity: &Activity, walk: Walk) -> String {
    match activity {
        Activity::Visiting(vertex) => vertex.to_string(),
        // `Setup` stands for all that comes before the first graph, so it has no graph to name.
        Activity::Building if walk != Walk::Setup => format!("{walk} graph"),
        Activity::Building | Activity::Walking => walk.to_string(),
    }
}

pub(in crate::report) fn cost(cost: Cost) -> &'static str {
    match cost {
        Cost::ProviderStart => "starting providers",
        Cost::GraphBuilding => "building the graph",
        Cost::ApiCalls => "API calls",
        Cost::Retries => "retries and throttling",
        Cost::Polling => "polling",
        Cost::Provisioner => "a provisioner",
        Cost::Slot => "waiting for a slot",
        Cost::Provider => "in the provider",
        Cost::Terraform => "outside any vertex that the log shows",
    }
}

/// `polling 8.0 s, API calls 1.2 s`. Parts under a tenth of `whole` are left out. If only one part
/// remains, it is named without its time.
pub(in crate::report) fn spent(
    parts: impl Iterator<Item = (Cost, Millis)>,
    whole: Millis,
) -> String {
    let large: Vec<_> = parts.filter(|(_, length)| length * 10 >= whole).collect();
    if let [(only, _)] = large[..] {
        return cost(only).to_owned();
    }
    let with_times = large
        .into_iter()
        .map(|(on, length)| format!("{} {}", cost(on), duration(length)));
    listed(with_times)
}

/// Why a step took longer, as a phrase to follow the name of its vertex or phase.
pub(in crate::report) fn delay(delay: &Delay) -> String {
    match &delay.cause {
        DelayCause::Slower {
            instances,
            lengths,
            on,
        } => {
            let Pair { good, bad } = lengths.map(duration);
            let mut phrase = format!("took {bad}, not {good}");
            if *instances > 1 {
                phrase = format!("is slower in {instances} instances; the worst {phrase}");
            }
            // `on` is the kind of cost that grew most, such as polling.
            if let Some((on, growth)) = *on {
                phrase += &format!(" ({}: +{})", cost(on), duration(growth));
            }
            phrase
        }
        DelayCause::Dependency { other, is_inferred } => {
            if *is_inferred {
                format!("now starts only as {other} ends, so it may wait for it")
            } else {
                format!("now waits for {other}")
            }
        }
        DelayCause::Parallelism(limits) => {
            format!(
                "had ready vertices wait for a slot: the parallelism is {}, not {}",
                limits.bad, limits.good
            )
        }
        // `counts` holds how many instances of the block ran in each run. Both are zero if the
        // delay is that of a whole command or walk.
        DelayCause::MoreWork(counts) if counts.bad == 0 => "ran only in the bad run".to_owned(),
        DelayCause::MoreWork(counts) if counts.good == 0 && counts.bad == 1 => {
            "had nothing to do in the good run".to_owned()
        }
        DelayCause::MoreWork(counts) => {
            format!(
                "has {} to work on, not {}",
                count(counts.bad, "instance"),
                counts.good
            )
        }
    }
}

/// `3.0 times slower (10.0 s → 30.0 s); it took 22.0 s, not 2.0 s`
pub(super) fn slowdown(slowdown: &Slowdown) -> String {
    let factor = slowdown.whole.bad as f64 / slowdown.whole.good.max(1) as f64;
    let Pair { good, bad } = slowdown.whole.map(duration);
    let largest = &slowdown.delay;
    // This is the summary of a finding, and the finding already names its vertex.
    let subject = match largest.activity.vertex() {
        Some(_) => "it".to_owned(),
        None => activity(&largest.activity, largest.walk),
    };
    let why = delay(largest);
    format!("{factor:.1} times slower ({good} → {bad}); {subject} {why}")
}
