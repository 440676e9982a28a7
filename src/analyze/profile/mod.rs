//! Works out where a command's time went (`profile`), and why it took longer than another
//! (`delays_between`).
//!
//! Both rest on the critical path: the chain of vertices that decided when each graph walk ended. A
//! vertex is a node of Terraform's graph, and a step is one link of that chain.
//!
//! In these modules a `Span` is a period of time, and is a phase or an interval. A phase is a part
//! of the whole command, such as building a graph or walking it. An interval is one timed part of a
//! vertex's work (a replacement has two). A cost is one thing that time was spent on. A slot is one
//! of the concurrent operations that `-parallelism` allows.

mod delays;
mod load;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::BTreeMap;
use std::ops::Range;

pub(crate) use self::delays::delays_between;
use self::load::Load;
use self::walk::WalkGraph;
use crate::model::{
    Activity, Command, Cost, Millis, PathStep, Profile, References, Run, Span, Timeline, Usage,
    VertexKind, Walk,
};

/// A shorter delay may be start-up jitter, or rounding in old logs that have only whole seconds.
pub(crate) const MIN_DELAY: Millis = 1000;

/// The commands that have a duration. Incidental commands (successful ones that wrappers run on the
/// side, such as `version`) are left out, unless the run has nothing else.
pub(crate) fn timed_commands(run: &Run) -> impl Iterator<Item = &Command> {
    let has_others = run.commands.iter().any(|command| !command.is_incidental());
    run.commands
        .iter()
        .filter(move |it| it.timeline.duration.is_some() && !(has_others && it.is_incidental()))
}

pub(crate) fn profile(command: &Command) -> Profile {
    let timeline = &*command.timeline;
    let references = References::of(&command.facts);
    let mut path = Vec::new();
    let mut usage = Vec::new();
    for phase in timeline.phases() {
        let graph = WalkGraph::new(phase, timeline, &references);
        let mut done = phase.start;
        for step in graph.critical_path() {
            path.extend(own_work(phase, done..step.span.start, timeline));
            done = step.span.end();
            path.push(with_costs(step));
        }
        path.extend(own_work(phase, done..phase.end(), timeline));
        usage.extend(slot_usage(phase, &graph.load, timeline));
    }
    Profile {
        command: command.number,
        path,
        usage,
    }
}

/// A step for a part of the critical path in which no vertex is running. Its time is split between
/// starting providers and Terraform's own work. `None` if `times` is empty.
fn own_work(phase: &Span, times: Range<Millis>, timeline: &Timeline) -> Option<PathStep> {
    if times.is_empty() {
        return None;
    }
    let length = times.end - times.start;
    // At the end of a walk, a running provider may be serving vertices that the log does not show,
    // so that time is not counted as start-up.
    let is_building = phase.activity == Activity::Building;
    let is_end_of_walk = !is_building && times.end >= phase.end();
    let starting = if is_end_of_walk {
        0
    } else {
        time_with_new_provider(&times, timeline)
    };
    // The setup phase comes before any graph, so none of its time is graph building.
    let rest = if is_building && phase.walk != Walk::Setup {
        Cost::GraphBuilding
    } else {
        Cost::Terraform
    };
    let spent = largest_first([(Cost::ProviderStart, starting), (rest, length - starting)]);
    Some(PathStep {
        span: Span {
            start: times.start,
            length,
            spent,
            ..phase.clone()
        },
        slot_wait: 0,
        is_inferred: false,
    })
}

/// For how much of `times` a newly started provider process was running. A process is new if it
/// started within `times`.
fn time_with_new_provider(times: &Range<Millis>, timeline: &Timeline) -> Millis {
    let events = &timeline.provider_processes;
    let later = &events[events.partition_point(|(time, _)| *time < times.start)..];
    let within = later.iter().take_while(|(time, _)| *time < times.end);
    let mut running = 0_usize;
    let mut since = times.start;
    let mut total = 0;
    // Each event is the start or the exit of a process. A made-up exit at the end counts the last
    // stretch.
    for &(time, is_start) in within.chain([&(times.end, false)]) {
        if running > 0 {
            total += (time - since).max(0);
        }
        running = if is_start {
            running + 1
        } else {
            running.saturating_sub(1)
        };
        since = since.max(time);
    }
    total
}

/// The step, with all of its time attributed to costs, including the wait for a slot.
fn with_costs(mut step: PathStep) -> PathStep {
    let mut spent = costs(&Span {
        length: step.span.length - step.slot_wait,
        ..step.span.clone()
    });
    spent.insert(Cost::Slot, step.slot_wait);
    step.span.spent = largest_first(spent);
    step
}

/// What an interval's time was spent on. Time that the log does not explain goes to a default cost
/// for the kind of vertex.
fn costs(interval: &Span) -> BTreeMap<Cost, Millis> {
    let mut spent = BTreeMap::new();
    let mut left = interval.length;
    for (cost, length) in &interval.spent {
        // The logged costs can add up to more than the interval, so cap each at what is left.
        let counted = *spent.entry(*cost).or_insert(left.min(*length));
        left -= counted;
    }
    let rest = match interval.vertex().map(|vertex| vertex.kind()) {
        Some(VertexKind::Provider) => Cost::ProviderStart,
        Some(kind) if kind.has_provider() => Cost::Provider,
        _ => Cost::Terraform,
    };
    spent.insert(rest, left);
    spent
}

fn largest_first(spent: impl IntoIterator<Item = (Cost, Millis)>) -> Box<[(Cost, Millis)]> {
    let mut spent: Vec<_> = spent
        .into_iter()
        .filter(|(_, length)| *length > 0)
        .collect();
    spent.sort_by_key(|(_, length)| std::cmp::Reverse(*length));
    spent.into()
}

/// How many slots the phase used. `None` if the phase is too short, or has too little work, for an
/// average to mean anything.
fn slot_usage(phase: &Span, load: &Load, timeline: &Timeline) -> Option<Usage> {
    // Rounded to one decimal place.
    let average = (load.average(phase.start, phase.end()) * 10.0).round() / 10.0;
    let is_informative = average > 0.0 && phase.length >= MIN_DELAY;
    is_informative.then_some(Usage {
        walk: phase.walk,
        average,
        peak: load.peak,
        limit: timeline.parallelism,
    })
}
