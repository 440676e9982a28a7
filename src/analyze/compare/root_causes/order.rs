//! Finds a failure's cause in the order of steps: the vertex waited for another in one run only, or
//! a data source is read while planning that the other run reads at apply.
//!
//! Terraform starts independent vertices in any order. So a different order counts only if a log
//! shows that one of them waited: by a dependency, or by starting just as the other ended.

use foldhash::HashSet;

use crate::model::{
    Action, Address, Command, Direction, FactKind, Graph, Pair, Passage, RootCause, Side, Span,
    VertexKind, Walk,
};

const DEFAULT_PARALLELISM: usize = 10;

/// The vertex failed in `walk` of the run on `failed`.
pub(super) fn deferred_read(
    vertex: &Address,
    walk: Walk,
    pair: Pair<&Command>,
    failed: Side,
) -> Option<RootCause> {
    let side = failed.other();
    let other = pair.get(side);
    let is_read_at_apply = other.facts.action(vertex) == Some(Action::Read);
    if vertex.kind() != VertexKind::Data || walk.phase() != Walk::Plan || !is_read_at_apply {
        return None;
    }
    let upstream = related(other, vertex, Direction::Upstream);
    let mut changed = other
        .facts
        .instances()
        .filter(|it| it.kind() == VertexKind::Resource && other.facts.action(it).is_some());
    Some(RootCause::Deferred {
        data_source: vertex.clone(),
        side,
        awaited: changed.find(|it| upstream.contains(it.block())).cloned(),
    })
}

/// The vertex failed in `walk` of the run on `failed`.
pub(super) fn lost_or_new_wait(
    vertex: &Address,
    walk: Walk,
    pair: Pair<&Command>,
    failed: Side,
) -> Option<RootCause> {
    let spans = pair.map(|command| spans_in(command, walk));
    let failed_span = *spans
        .as_ref()
        .get(failed)
        .iter()
        .rfind(|it| it.vertex() == Some(vertex))?;
    let own = spans.as_ref().map(|spans| {
        let is_same_step =
            |it: &&Span| it.vertex() == Some(vertex) && it.is_destroy == failed_span.is_destroy;
        spans.iter().copied().rfind(is_same_step)
    });
    let own = Pair {
        good: own.good?,
        bad: own.bad?,
    };
    // A destroy waits for what depends on the vertex.
    let direction = if failed_span.is_destroy {
        Direction::Downstream
    } else {
        Direction::Upstream
    };
    let awaited = pair.map(|command| related(command, vertex, direction));
    let has_edges = pair
        .both()
        .iter()
        .all(|it| it.facts.coverage.contains_key(&FactKind::DependsOn));

    for side in [failed.other(), failed] {
        let waiting = own.get(side);
        let mut before: Vec<_> = spans
            .as_ref()
            .get(side)
            .iter()
            .copied()
            .filter(|it| it.last_line < waiting.line && it.vertex() != Some(vertex))
            .collect();
        before.sort_by_key(|it| std::cmp::Reverse(it.last_line));
        // Whether the step had not ended when the other run began with the vertex.
        let is_unawaited = |step: &Span| {
            let mut twins = spans
                .as_ref()
                .get(side.other())
                .iter()
                .filter(|it| it.activity == step.activity && it.is_destroy == step.is_destroy);
            twins.any(|twin| twin.is_open || twin.last_line > own.get(side.other()).line)
        };
        let depends = |side, step: &Span| {
            step.vertex()
                .is_some_and(|it| awaited.as_ref().get(side).contains(it.block()))
        };
        let by_edge = before.iter().copied().find(|step| {
            has_edges && depends(side, step) && !depends(side.other(), step) && is_unawaited(step)
        });
        // The edges to and from a destroy come from the state, and are not among the facts.
        let by_time = before.first().copied().filter(|step| {
            let may_have_unlogged_edge = !has_edges || step.is_destroy || waiting.is_destroy;
            let had_other_reason = before
                .iter()
                .any(|it| depends(side, it) && it.last_line > step.line);
            side != failed
                && may_have_unlogged_edge
                && !had_other_reason
                && is_unawaited(step)
                && began_as_it_ended(waiting, step, pair.get(side))
        });
        if let Some(step) = by_edge.or(by_time) {
            let other = step.vertex()?;
            let action = if step.is_destroy {
                Some(Action::Delete)
            } else {
                pair.get(side).facts.action(other)
            };
            return Some(RootCause::Order {
                other: other.clone(),
                action,
                side,
            });
        }
    }
    None
}

/// Whether `waiting` began just as a step of some length ended, although a `-parallelism` slot was
/// free before.
fn began_as_it_ended(waiting: &Span, step: &Span, command: &Command) -> bool {
    let timeline = &command.timeline;
    let running = timeline
        .intervals()
        .iter()
        .filter(|it| (it.line..=it.last_line).contains(&step.last_line));
    running.count() < timeline.parallelism.unwrap_or(DEFAULT_PARALLELISM)
        && step.length >= timeline.precision()
        && waiting.start - step.end() <= timeline.precision()
}

/// The work on resources and data sources in the phase of `walk`.
fn spans_in(command: &Command, walk: Walk) -> Vec<&Span> {
    let is_wanted = |span: &&Span| {
        span.walk.phase() == walk.phase()
            && span.vertex().is_some_and(|it| it.kind().has_provider())
    };
    command
        .timeline
        .intervals()
        .iter()
        .filter(is_wanted)
        .collect()
}

/// Every block that the vertex depends on, or that depends on it.
fn related<'a>(
    command: &'a Command,
    vertex: &Address,
    direction: Direction,
) -> HashSet<&'a Address> {
    Graph::new(command.facts.edges().map(|(from, to, _)| (from, to)))
        .search([vertex.block()], direction, |_| Passage::Continue)
        .map(|reached| reached.vertex)
        .collect()
}
