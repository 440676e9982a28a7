//! Works out where a command's time went (`profile`), and why it took longer than another
//! (`delays_between`).
//!
//! Both rest on the critical path: the chain of vertices that decided when each graph walk ended.
//! In these modules a turn is one timed interval of a vertex's work (a replacement has two), and a
//! slot is one of the concurrent operations that `-parallelism` allows.

mod delays;
mod load;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::BTreeMap;

pub(crate) use self::delays::delays_between;
use self::load::Load;
use self::walk::WalkGraph;
use crate::model::{
    Activity, Command, Cost, Millis, PathStep, Profile, References, Run, Span, Timeline, Usage,
    VertexKind, Walk,
};

/// A shorter delay may be start-up jitter, or rounding in old logs that have only whole seconds.
pub(crate) const MIN_DELAY: Millis = 1000;

/// The commands that have a duration. Successful helpers such as `version` are left out, unless the
/// run has nothing else.
pub(crate) fn timed_commands(run: &Run) -> impl Iterator<Item = &Command> {
    let has_others = run.commands.iter().any(|command| !command.is_incidental());
    run.commands
        .iter()
        .filter(move |it| it.timeline.duration.is_some() && !(has_others && it.is_incidental()))
}

pub(crate) fn profile(command: &Command) -> Profile {
    let (timeline, edges) = (&*command.timeline, References::of(&command.facts));
    let (mut path, mut usage) = (Vec::new(), Vec::new());
    for phase in timeline.phases() {
        let graph = WalkGraph::new(phase, timeline, &edges);
        let mut done = phase.start;
        for step in graph.critical_path() {
            path.extend(own_work(phase, done..step.span.start, timeline));
            done = step.span.end();
            path.push(accounted(step));
        }
        path.extend(own_work(phase, done..phase.end(), timeline));
        usage.extend(used(phase, &graph.load, timeline));
    }
    Profile {
        command: command.number,
        path,
        usage,
    }
}

/// A step for an interval of the critical path in which no vertex is running. Its time is split
/// between starting providers and Terraform's own work. `None` if the interval is empty.
fn own_work(phase: &Span, times: std::ops::Range<Millis>, timeline: &Timeline) -> Option<PathStep> {
    let length = Some(times.end - times.start).filter(|length| *length > 0)?;
    let events = &timeline.provider_processes;
    let within = events[events.partition_point(|(time, _)| *time < times.start)..].iter();
    let (mut alive, mut since, mut starting) = (0_usize, times.start, 0);
    for &(time, starts) in within
        .take_while(|(time, _)| *time < times.end)
        .chain([&(times.end, false)])
    {
        starting += if alive > 0 { (time - since).max(0) } else { 0 };
        (alive, since) = (
            if starts {
                alive + 1
            } else {
                alive.saturating_sub(1)
            },
            time.max(since),
        );
    }
    // At the end of a walk, a running provider may be serving vertices that the log does not show,
    // so that time is not counted as start-up.
    let is_building = phase.activity == Activity::Building;
    let starting = if is_building || times.end < phase.end() {
        starting
    } else {
        0
    };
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

/// The step, with all of its time attributed to costs, including the wait for a slot.
fn accounted(mut step: PathStep) -> PathStep {
    let mut spent = costs(&Span {
        length: step.span.length - step.slot_wait,
        ..step.span.clone()
    });
    spent.insert(Cost::Slot, step.slot_wait);
    step.span.spent = largest_first(spent);
    step
}

/// What a turn's time was spent on. Time that the log does not explain goes to a default cost for
/// the kind of vertex.
fn costs(turn: &Span) -> BTreeMap<Cost, Millis> {
    let (mut spent, mut left) = (BTreeMap::new(), turn.length);
    for (cost, length) in &turn.spent {
        left -= *spent.entry(*cost).or_insert(left.min(*length));
    }
    let rest = match turn.vertex().map(|vertex| vertex.kind()) {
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

fn used(phase: &Span, load: &Load, timeline: &Timeline) -> Option<Usage> {
    let average = (load.average(phase.start, phase.end()) * 10.0).round() / 10.0;
    let is_informative = average > 0.0 && phase.length >= MIN_DELAY;
    is_informative.then_some(Usage {
        walk: phase.walk,
        average,
        peak: load.peak,
        limit: timeline.parallelism,
    })
}
