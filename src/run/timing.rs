//! Where a command's time went.

use super::trace::Trace;
use crate::address;
use crate::model::{LineNumber, Millis, Walk};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SpanKind {
    /// Building the graph, or for [`Walk::Setup`] everything before the first one.
    Building,
    Walking,
    Vertex,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Span<'a> {
    pub kind: SpanKind,
    pub walk: Walk,
    pub vertex: Option<&'a str>,
    pub line: LineNumber,
    /// From the start of the command.
    pub start: Millis,
    pub length: Millis,
}

impl Trace {
    /// The time that Terraform spent working, which leaves out a wait for the user's approval.
    pub(crate) fn duration(&self) -> Option<Millis> {
        let (start, end) = self.times?;
        let asked = self
            .span(Walk::Plan)
            .and_then(|plan| plan.ended)
            .zip(self.span(Walk::Apply).and_then(|apply| apply.building_since));
        let was_asked = !self.arguments.iter().any(|argument| argument.contains("auto-approve"));
        Some(
            (end - start - asked.filter(|_| was_asked).map_or(0, |(asked, approved)| (approved - asked).max(0))).max(0),
        )
    }

    pub(crate) fn spans(&self) -> Vec<Span<'_>> {
        let Some((origin, last)) = self.times else { return Vec::new() };
        let span = |kind, walk, vertex, line, start: Millis, end: Millis| Span {
            kind,
            walk,
            vertex,
            line,
            start: start - origin,
            length: (end - start).max(0),
        };
        let first_graph = self
            .walks
            .iter()
            .find(|span| span.walk > Walk::Setup)
            .and_then(|span| span.building_since.or(span.started));
        let mut spans =
            vec![span(SpanKind::Building, Walk::Setup, None, self.first_line, origin, first_graph.unwrap_or(last))];
        for (index, walk) in self.walks.iter().enumerate().filter(|(_, span)| span.walk > Walk::Setup) {
            let Some(started) = walk.started else { continue };
            let next = self.walks.get(index + 1).and_then(|next| next.building_since.or(next.started));
            // With visits a walk's end is known. Without, it lasts until the next one.
            let ended = walk.ended.filter(|_| self.tally.visits > 0 && next.is_some()).or(next).unwrap_or(last);
            spans.extend(
                walk.building_since.map(|since| span(SpanKind::Building, walk.walk, None, walk.line, since, started)),
            );
            spans.push(span(SpanKind::Walking, walk.walk, None, walk.line, started, ended));
        }
        for (_, address, vertex) in
            self.leaves().filter(|(_, address, _)| address::kind(address) != address::Kind::Module)
        {
            for visit in &vertex.visits {
                let ended = if visit.is_in_flight()
                    && (visit.was_entered || self.has_ui() && visit.walk.phase() == Walk::Apply)
                {
                    Some(last)
                } else {
                    visit.ended
                };
                spans.extend(
                    visit
                        .started
                        .zip(ended)
                        .map(|(start, end)| span(SpanKind::Vertex, visit.walk, Some(address), visit.line, start, end)),
                );
            }
        }
        spans
    }
}
