//! Words timings for `profile`, `show` and slowdown findings: what a step was, what its time went
//! on, and why it took longer than in the good run.

use crate::model::{Activity, Cost, Delay, DelayCause, Millis, Slowdown, Walk};
use crate::report::amounts::{count, duration};

/// A vertex's address, or a phase's name.
pub(in crate::report) fn activity(activity: &Activity, walk: Walk) -> String {
    match activity {
        Activity::Visiting(vertex) => vertex.to_string(),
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

/// `polling 8.0 s, API calls 1.2 s`. Parts under a tenth of `whole` are left out.
pub(in crate::report) fn spent(
    parts: impl Iterator<Item = (Cost, Millis)>,
    whole: Millis,
) -> String {
    match parts
        .filter(|(_, length)| length * 10 >= whole)
        .collect::<Vec<_>>()
        .as_slice()
    {
        [(only, _)] => cost(*only).to_owned(),
        parts => parts
            .iter()
            .map(|(on, length)| format!("{} {}", cost(*on), duration(*length)))
            .collect::<Vec<_>>()
            .join(", "),
    }
}

/// Why a step took longer, as a phrase to follow the name of its vertex or phase.
pub(in crate::report) fn delay(delay: &Delay) -> String {
    match &delay.cause {
        DelayCause::Slower {
            instances,
            lengths,
            on,
        } => {
            let who = if *instances > 1 {
                format!("is slower in {instances} instances; the worst ")
            } else {
                String::new()
            };
            let on = on
                .map(|(on, growth)| format!(" ({}: +{})", cost(on), duration(growth)))
                .unwrap_or_default();
            format!(
                "{who}took {}, not {}{on}",
                duration(lengths.bad),
                duration(lengths.good)
            )
        }
        DelayCause::Dependency {
            other,
            is_inferred: false,
        } => format!("now waits for {other}"),
        DelayCause::Dependency {
            other,
            is_inferred: true,
        } => {
            format!("now starts only as {other} ends, so it may wait for it")
        }
        DelayCause::Parallelism(limits) => {
            format!(
                "had ready vertices wait for a slot: the parallelism is {}, not {}",
                limits.bad, limits.good
            )
        }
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

pub(super) fn slowdown(
    Slowdown {
        whole,
        delay: largest,
    }: &Slowdown,
) -> String {
    let (factor, whole) = (
        whole.bad as f64 / whole.good.max(1) as f64,
        whole.map(duration),
    );
    let who = if largest.activity.vertex().is_some() {
        "it".to_owned()
    } else {
        activity(&largest.activity, largest.walk)
    };
    format!(
        "{factor:.1} times slower ({} → {}); {who} {}",
        whole.good,
        whole.bad,
        delay(largest)
    )
}
