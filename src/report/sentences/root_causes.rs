//! Puts into English the root cause behind a finding, such as
//! `the good run waited until aws_iam_role.app was created, and the bad run did not`.

use super::failures::answer_in_brief;
use super::values::{shown, value_change};
use crate::model::redact::Safe;
use crate::model::text::{on_one_line, shorten};
use crate::model::{
    Action, CallDifference, CallValue, FieldDifference, FieldValue, HEADER, LogPlace, Pair, Path,
    RootCause, Unsettling, ValueTrace,
};
use crate::report::amounts::{count, some_of};

const MAX_BODY_FIELDS: usize = 12;
const MAX_VALUE_LEN: usize = 80;

/// A sentence, and the lines that go under it.
pub(crate) fn root_cause(cause: &RootCause) -> (String, Vec<String>) {
    let summary = match cause {
        RootCause::Request(difference) => return call_difference("the request", difference),
        RootCause::Response(difference) => return call_difference("the response to", difference),
        RootCause::Attributes(changes) => {
            let named = changes.iter().take(RootCause::MAX_NAMED);
            let detail = named.map(|change| value_change(change).summary).collect();
            return ("perhaps what its plan sets differently".to_owned(), detail);
        }
        RootCause::Unsettled(trace) => return value_trace(trace),
        RootCause::LastResponse { call, line, fields } => {
            let summary = format!("it crashed after the response to {call} (line {line})");
            return (summary, vec![response_body(fields)]);
        }
        RootCause::Polling { times, last } => format!(
            "{} got the same answer {}: {}",
            last.call,
            count(*times, "time"),
            answer_in_brief(last)
        ),
        RootCause::Defaults {
            provider,
            side,
            attributes,
        } => {
            let set = attributes
                .iter()
                .map(|(path, value)| format!("{path} = {}", shown(value)));
            format!(
                "only the {side} run sets {}: a default of its version of {provider}, unless the configuration was edited",
                some_of(&set.collect::<Vec<_>>(), RootCause::MAX_NAMED)
            )
        }
        RootCause::Order {
            other,
            action,
            side,
        } => {
            let done = match action.map(Action::plain) {
                Some(Action::Create) => "created",
                Some(Action::Update) => "updated",
                Some(Action::Delete) => "deleted",
                Some(action) if action.replaces() => "replaced",
                _ => "done",
            };
            format!(
                "the {side} run waited until {other} was {done}, and the {} run did not",
                side.other()
            )
        }
        RootCause::Deferred {
            data_source,
            side,
            awaited,
        } => {
            let after = awaited
                .as_ref()
                .map(|it| format!(", after {it}"))
                .unwrap_or_default();
            format!(
                "the {side} run reads {data_source} at apply{after}; the {} run reads it while planning",
                side.other()
            )
        }
        RootCause::LeftAlone { path, side } => format!(
            "the {} run leaves {path} as it is: it may be configured that way, or listed in ignore_changes",
            side.other()
        ),
        RootCause::Variables { local, variables } => {
            format!(
                "{local} comes from {}",
                some_of(variables, RootCause::MAX_NAMED)
            )
        }
    };
    (summary, Vec::new())
}

/// `Role has Arn, Path, MaxSessionDuration = 60`. The object that holds every field is named once.
fn response_body(fields: &[(Path, Option<Safe>)]) -> String {
    let Some((first, _)) = fields.first() else {
        return "it is empty".to_owned();
    };
    let holds_all = |object: &Path| {
        fields
            .iter()
            .all(|(path, _)| path != object && path.is_within(object))
    };
    let object = first
        .ancestors()
        .filter(holds_all)
        .last()
        .unwrap_or_default();
    let names = fields.iter().map(|(path, value)| {
        let name = path.as_str()[object.as_str().len()..].trim_start_matches('.');
        match value {
            Some(value) => format!("{name} = {}", quoted(value)),
            None => name.to_owned(),
        }
    });
    let subject = if object.is_root() {
        "it"
    } else {
        object.as_str()
    };
    format!(
        "{subject} has {}",
        some_of(&names.collect::<Vec<_>>(), MAX_BODY_FIELDS)
    )
}

fn assignment(path: &Path, value: &str) -> String {
    format!("{path} = {}", quoted(value))
}

fn quoted(value: &str) -> String {
    if value.is_empty() {
        return "\"\"".to_owned();
    }
    shorten(&on_one_line(value), MAX_VALUE_LEN).into_owned()
}

fn call_difference(what: &str, difference: &CallDifference) -> (String, Vec<String>) {
    let CallDifference {
        call,
        lines,
        fields,
    } = difference;
    let mut detail: Vec<_> = fields
        .iter()
        .take(RootCause::MAX_NAMED)
        .map(field)
        .collect();
    if fields.len() > detail.len() {
        detail.push(format!(
            "and {}",
            count(fields.len() - detail.len(), "more field")
        ));
    }
    let summary = format!(
        "{what} {call} differs (good log line {}, bad log line {})",
        lines.good, lines.bad
    );
    (summary, detail)
}

fn field(field: &FieldDifference) -> String {
    let name = match field.path.as_str().strip_prefix(HEADER) {
        Some(name) => format!("the header `{name}`"),
        None => format!("`{}`", field.path),
    };
    let value = |value: &FieldValue| {
        value
            .text()
            .map(|it| format!(": {}", quoted(it)))
            .unwrap_or_default()
    };
    let words = match &field.values {
        Pair {
            good: FieldValue::Absent,
            bad,
        } => format!("{name} is only in the bad run{}", value(bad)),
        Pair {
            good,
            bad: FieldValue::Absent,
        } => {
            let was = good
                .text()
                .map(|it| format!("; the good run has {}", quoted(it)));
            format!(
                "{name} is missing in the bad run{}",
                was.unwrap_or_default()
            )
        }
        Pair {
            good: FieldValue::Text(good),
            bad: FieldValue::Text(bad),
        } if good.contains('\n') && bad.contains('\n') => {
            let mut lines = good.lines().chain([""]).zip(bad.lines().chain([""]));
            let (good, bad) = lines.find(|(good, bad)| good != bad).unwrap_or_default();
            format!(
                "a line of {name} changed: {} → {}",
                quoted(good),
                quoted(bad)
            )
        }
        values => {
            let Pair { good, bad } = values
                .as_ref()
                .map(|it| it.text().map(|it| quoted(it)).unwrap_or_default());
            format!("{name} changed: {good} → {bad}")
        }
    };
    if field.is_never_echoed {
        return format!("{words}; no later response has it");
    }
    words
}

fn value_trace(trace: &ValueTrace) -> (String, Vec<String>) {
    let why = match &trace.kind {
        Unsettling::Case => "it comes back in another case".to_owned(),
        Unsettling::Order => "it comes back in another order".to_owned(),
        Unsettling::Format => "it comes back in another format".to_owned(),
        Unsettling::AddedDefault => "the server adds a default".to_owned(),
        Unsettling::Dropped => "the server drops it".to_owned(),
        Unsettling::NeverSent => "the provider never sent it".to_owned(),
        Unsettling::TwoManagers(other) => format!("{other} manages it too"),
        Unsettling::ChangedLater => "something changed it after the apply".to_owned(),
        Unsettling::Rewritten => "the server stores another value".to_owned(),
        Unsettling::Unknown => "the provider reports another value".to_owned(),
    };
    let path = &trace.path;
    let summary = if trace.is_planned_again {
        format!("the change to {path} is back: {why}")
    } else {
        format!("{path} is not as planned: {why}")
    };
    let call_value = |found: &CallValue| {
        let value = match &found.field {
            Some((path, value)) => assignment(path, value),
            None => "no such field".to_owned(),
        };
        format!("{value}, in {}{}", found.call, place(Some(found.at)))
    };
    let mut detail = vec![format!(
        "configured: {}{}",
        shown(&trace.configured),
        place(trace.configured_at)
    )];
    detail.extend(
        trace
            .sent
            .iter()
            .map(|it| format!("sent:       {}", call_value(it))),
    );
    detail.extend(
        trace
            .returned
            .iter()
            .map(|it| format!("came back:  {}", call_value(it))),
    );
    detail.push(format!(
        "kept:       {}{}",
        shown(&trace.kept),
        place(trace.kept_at)
    ));
    (summary, detail)
}

fn place(place: Option<LogPlace>) -> String {
    match place {
        Some(LogPlace {
            side: Some(side),
            line,
        }) => format!(" ({side} log line {line})"),
        Some(LogPlace { side: None, line }) => format!(" (line {line})"),
        None => String::new(),
    }
}
