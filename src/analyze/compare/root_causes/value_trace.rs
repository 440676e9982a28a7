//! Follows one attribute's value from the configuration into a request, and back in a response, and
//! says at which point it changed.
//!
//! A log does not say which field of a body belongs to which attribute. A field is taken for the
//! attribute if it has the attribute's name in some spelling, or else its distinctive value.

use itertools::Itertools;

use crate::analyze::compare::body_fields::{has_name_of, is_distinctive, plain_name};
use crate::analyze::compare::vertex_calls::{LoggedCall, VertexCalls};
use crate::model::redact::Safe;
use crate::model::text::{pattern, words};
use crate::model::{
    Address, CallValue, Command, FactKind, Fields, LineNumber, LogPlace, Marker, Path, Side,
    Unsettling, Value, ValueTrace, Walk,
};

/// How many of a vertex's calls are searched for the value.
const MAX_SEARCHED: usize = 32;

/// A command, with the side of its log if there are two logs.
#[derive(Clone, Copy)]
pub(in crate::analyze::compare) struct Placed<'a> {
    pub command: &'a Command,
    pub side: Option<Side>,
}

pub(super) struct ValueTracer<'a> {
    pub vertex: &'a Address,
    pub path: &'a Path,
    pub configured: &'a Value,
    pub configured_at: Option<LogPlace>,
    /// The value that the provider reported in its place.
    pub kept: &'a Value,
    pub kept_at: Option<LogPlace>,
    /// The command that printed the apply's plan.
    pub planned: Placed<'a>,
    pub apply: Placed<'a>,
    /// The later plan. `None` if the apply itself failed.
    pub refresh: Option<Placed<'a>>,
}

impl Placed<'_> {
    pub(super) fn at(self, line: Option<LineNumber>) -> Option<LogPlace> {
        Some(LogPlace {
            side: self.side,
            line: line?,
        })
    }
}

impl ValueTracer<'_> {
    pub(super) fn trace(&self) -> ValueTrace {
        let sent = self.sent();
        let read_back = self.returned(self.apply, Walk::Apply);
        let refreshed = self
            .refresh
            .and_then(|plan| self.returned(plan, Walk::Plan));
        let returned = refreshed.or_else(|| read_back.clone());
        ValueTrace {
            path: self.path.without_list_suffix(),
            kind: self.kind(sent.as_ref(), read_back.as_ref(), returned.as_ref()),
            is_planned_again: self.refresh.is_some(),
            configured: self.configured.clone(),
            configured_at: self.configured_at,
            sent,
            returned,
            kept: self.kept.clone(),
            kept_at: self.kept_at,
        }
    }

    /// `read_back` is the apply's own last response, and `returned` is the last of all.
    fn kind(
        &self,
        sent: Option<&CallValue>,
        read_back: Option<&CallValue>,
        returned: Option<&CallValue>,
    ) -> Unsettling {
        let value = |found: &CallValue| found.field.as_ref().map(|(_, value)| value.clone());
        if let Some(kind) = respelling(self.configured, self.kept) {
            return kind;
        }
        if let Some(other) = self.other_manager() {
            return Unsettling::TwoManagers(other);
        }
        if read_back
            .zip(returned)
            .is_some_and(|(first, last)| value(first) != value(last))
        {
            return Unsettling::ChangedLater;
        }
        match (sent.map(value), returned.map(value)) {
            (_, Some(Some(_))) if self.configured.is_empty() => Unsettling::AddedDefault,
            (Some(None), _) if !self.configured.is_empty() => Unsettling::NeverSent,
            (Some(Some(_)), Some(None)) => Unsettling::Dropped,
            (Some(Some(_)), Some(Some(returned))) if returned.is_empty() => Unsettling::Dropped,
            (Some(Some(sent)), Some(Some(returned))) if sent != returned => Unsettling::Rewritten,
            _ => Unsettling::Unknown,
        }
    }

    /// The request of the apply that carries the value, or else its last write.
    fn sent(&self) -> Option<CallValue> {
        let calls = VertexCalls::of(self.apply.command, self.vertex, Walk::Apply);
        let writes = calls
            .latest_first()
            .filter(|it| !it.exchange.is_read && it.is_accepted());
        let requests = writes.map(|call| Some((call, call.request()?, call.exchange.line)));
        self.search(requests, self.configured, self.apply)
    }

    /// The last response of the vertex in a phase that has the value, or else its last read.
    fn returned(&self, placed: Placed<'_>, walk: Walk) -> Option<CallValue> {
        let calls = VertexCalls::of(placed.command, self.vertex, walk);
        let answered = calls.last_of_each().filter(|it| it.is_accepted());
        let responses =
            answered.map(|call| Some((call, call.response()?, call.exchange.response_line?)));
        // An empty response, such as `204 No Content`, says nothing of the object.
        let bodies = responses.filter(|it| it.as_ref().is_none_or(|(_, body, _)| !body.is_empty()));
        self.search(bodies, self.kept, placed)
    }

    /// `bodies` has `None` for a body that the log lacks. The value may be in that one, and so is
    /// not called missing.
    fn search<'c>(
        &self,
        bodies: impl Iterator<Item = Option<(LoggedCall<'c>, Fields, LineNumber)>>,
        value: &Value,
        placed: Placed<'_>,
    ) -> Option<CallValue> {
        let bodies: Vec<_> = bodies.take(MAX_SEARCHED).collect();
        let found = |(call, body, line): &(LoggedCall<'_>, Fields, LineNumber)| CallValue {
            call: call.exchange.title.clone(),
            field: self.field(body, value),
            at: LogPlace {
                side: placed.side,
                line: *line,
            },
        };
        let logged = bodies.iter().flatten();
        if let Some(with_field) = logged.clone().map(found).find(|it| it.field.is_some()) {
            return Some(with_field);
        }
        // A flag or a small number under another name cannot be recognised.
        let is_recognisable = value.is_empty()
            || is_distinctive(&value.to_string())
            || self.is_named_elsewhere(&bodies);
        if bodies.iter().any(Option::is_none) || !is_recognisable {
            return None;
        }
        logged.map(found).next()
    }

    /// Whether the API is known to spell its fields as the provider does its attributes.
    fn is_named_elsewhere(&self, bodies: &[Option<(LoggedCall<'_>, Fields, LineNumber)>]) -> bool {
        let attributes = self
            .planned
            .command
            .facts
            .of(self.vertex, FactKind::Attribute);
        let names: foldhash::HashSet<_> = attributes
            .filter_map(|(key, _)| key.path())
            .map(plain_name)
            .collect();
        let fields = bodies.iter().flatten().flat_map(|(_, body, _)| body.keys());
        fields
            .map(plain_name)
            .unique()
            .filter(|name| names.contains(name))
            .count()
            > 1
    }

    /// The attribute's field in a body. The elements of a list are joined.
    fn field(&self, body: &Fields, value: &Value) -> Option<(Path, Safe)> {
        let text = value.to_string();
        let named: Vec<_> = body
            .iter()
            .filter(|(path, _)| has_name_of(path, self.path))
            .collect();
        let by_name_and_value = named.iter().copied().find(|(_, it)| ***it == text);
        let by_value = || {
            body.iter()
                .find(|(_, it)| is_distinctive(&text) && ***it == text)
        };
        if let Some((path, value)) =
            by_name_and_value.or_else(|| if named.is_empty() { by_value() } else { None })
        {
            return Some((path.clone(), value.clone()));
        }
        let (first, value) = named.first()?;
        if !first.as_str().ends_with(']') {
            return Some(((*first).clone(), (*value).clone()));
        }
        let list = first.parent()?;
        let in_order = body.get(&list.with_marker(Marker::Order));
        Some((list, in_order.unwrap_or(value).clone()))
    }

    /// Another instance of the apply that gives the same object the value that it has kept.
    fn other_manager(&self) -> Option<Address> {
        let facts = &self.planned.command.facts;
        let kept = self.kept.elements_or_itself();
        let configured = self.configured.elements().unwrap_or_default();
        let sets_kept = |path: &Path, value: &Value| {
            let values = value.elements_or_itself();
            let mut foreign = kept
                .iter()
                .filter(|it| it.is_literal() && !it.is_empty() && !configured.contains(it));
            foreign.any(|it| {
                values.contains(it)
                    && (is_distinctive(&it.to_string()) || has_name_of(path, self.path))
            })
        };
        let own_names = self.object_names(self.vertex);
        facts
            .table
            .of_kind(FactKind::Attribute)
            .filter(|(key, fact)| {
                key.path()
                    .zip(fact.value())
                    .is_some_and(|(path, value)| sets_kept(path, value))
            })
            .filter_map(|(key, _)| key.vertex)
            .find(|other| {
                let refers_to_it = || {
                    facts
                        .edges()
                        .any(|(from, to, _)| from == other.block() && to == self.vertex.block())
                };
                let is_sibling = other.resource_type() == self.vertex.resource_type();
                let names = self.object_names(other);
                // Two instances of one type are the same object only if all of their names agree.
                let is_same_object = if is_sibling {
                    !names.is_empty() && names == own_names
                } else {
                    names.iter().any(|it| own_names.contains(it)) || refers_to_it()
                };
                *other != self.vertex
                    && other.provider_name() == self.vertex.provider_name()
                    && is_same_object
            })
            .cloned()
    }

    /// The planned values that say which object an instance is about.
    fn object_names(&self, vertex: &Address) -> Vec<&Value> {
        let names_object = |path: &Path| {
            pattern!("(?:name|path|id|arn|bucket|role|key)$").is_match(&plain_name(path))
        };
        let attributes = self.planned.command.facts.of(vertex, FactKind::Attribute);
        attributes
            .filter(|(key, _)| {
                key.path()
                    .is_some_and(|it| it != self.path && names_object(it))
            })
            .filter_map(|(_, fact)| fact.value())
            .filter(|value| value.text().is_some() && !value.is_empty())
            .collect()
    }
}

/// How two values differ, if they mean the same.
fn respelling(configured: &Value, kept: &Value) -> Option<Unsettling> {
    let [configured, kept] = [configured, kept].map(ToString::to_string);
    let [left, right] = [&configured, &kept].map(|text| text.to_lowercase());
    let is_same_quantity = || seconds(&left).is_some_and(|it| Some(it) == seconds(&right));
    if configured == kept {
        None
    } else if left == right {
        Some(Unsettling::Case)
    } else if is_same_quantity()
        || (words(&left).eq(words(&right)) && words(&left).next().is_some())
    {
        Some(Unsettling::Format)
    } else if left.contains([',', ' ']) && words(&left).sorted().eq(words(&right).sorted()) {
        Some(Unsettling::Order)
    } else {
        None
    }
}

/// A number, or a duration such as `1h30m` in seconds.
fn seconds(text: &str) -> Option<f64> {
    if !pattern!(r"^(?:[0-9]+(?:\.[0-9]+)?[dhms]?)+$").is_match(text) {
        return None;
    }
    let parts = pattern!(r"([0-9]+(?:\.[0-9]+)?)([dhms]?)").captures_iter(text);
    parts
        .map(|part| {
            let unit = match &part[2] {
                "d" => 86400.0,
                "h" => 3600.0,
                "m" => 60.0,
                _ => 1.0,
            };
            Some(part[1].parse::<f64>().ok()? * unit)
        })
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::built::string;

    #[test]
    fn values_that_mean_the_same_differ_in_case_format_or_order() {
        for (configured, kept, kind) in [
            ("Web", "web", Some(Unsettling::Case)),
            ("90m", "1h30m0s", Some(Unsettling::Format)),
            ("1h", "3600", Some(Unsettling::Format)),
            ("example.test", "example.test.", Some(Unsettling::Format)),
            ("b, a", "a, b", Some(Unsettling::Order)),
            ("10.0.1.2", "10.0.2.1", None),
            ("1h", "60", None),
        ] {
            assert_eq!(
                respelling(&string(configured), &string(kept)),
                kind,
                "{configured}"
            );
        }
    }
}
