//! Where a command's time went.

use super::trace::Trace;
use crate::model::{Activity, Address, Millis, Span, Timeline, VertexKind, Walk};
use crate::terraform::knowledge;

impl Trace {
    pub(super) fn timeline(&self, addresses: &[Address]) -> Timeline {
        Timeline { duration: self.duration(), spans: self.spans(addresses), silence: self.silence }
    }

    fn duration(&self) -> Option<Millis> {
        let (start, end) = self.times?;
        let asked = self
            .span(Walk::Plan)
            .and_then(|plan| plan.ended)
            .zip(self.span(Walk::Apply).and_then(|apply| apply.building_since));
        let was_asked = !knowledge::is_approved(&self.arguments);
        Some(
            (end - start - asked.filter(|_| was_asked).map_or(0, |(asked, approved)| (approved - asked).max(0))).max(0),
        )
    }

    fn spans(&self, addresses: &[Address]) -> Vec<Span> {
        let Some((origin, last)) = self.times else { return Vec::new() };
        let span = |activity, walk, line, start: Millis, end: Millis| Span {
            activity,
            walk,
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
            vec![span(Activity::Building, Walk::Setup, self.first_line, origin, first_graph.unwrap_or(last))];
        for (index, walk) in self.walks.iter().enumerate().filter(|(_, span)| span.walk > Walk::Setup) {
            let Some(started) = walk.started else { continue };
            let next = self.walks.get(index + 1).and_then(|next| next.building_since.or(next.started));
            // With visits a walk's end is known. Without, it lasts until the next one.
            let ended = walk.ended.filter(|_| self.tally.visits > 0 && next.is_some()).or(next).unwrap_or(last);
            spans.extend(
                walk.building_since.map(|since| span(Activity::Building, walk.walk, walk.line, since, started)),
            );
            spans.push(span(Activity::Walking, walk.walk, walk.line, started, ended));
        }
        for (id, _, vertex) in self.leaves().filter(|(.., vertex)| vertex.layout.kind != VertexKind::Module) {
            for visit in &vertex.visits {
                let ended = if visit.is_in_flight()
                    && (visit.was_entered || self.has_ui() && visit.walk.phase() == Walk::Apply)
                {
                    Some(last)
                } else {
                    visit.ended
                };
                spans.extend(visit.started.zip(ended).map(|(start, end)| {
                    span(Activity::Visiting(addresses[id].clone()), visit.walk, visit.line, start, end)
                }));
            }
        }
        spans
    }
}
