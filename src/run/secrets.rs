//! Learns which values are secret from where they stand, so that they can be redacted everywhere else too.

use std::collections::BTreeSet;

use super::Traces;
use super::attributes::Listed;
use super::trace::{Trace, Vertex, VertexId};
use crate::limits::LimitExceeded;
use crate::model::VertexKind;
use crate::providers::http::Source;
use crate::providers::{self, http::body};
use crate::redact::{
    is_secret_field, is_secret_name, may_be_secret_name, might_hold_secrets, secret_values,
};
use crate::terraform::knowledge;
use crate::text::Tree;

impl Traces {
    /// The messages that span several lines, as they are without their prefixes.
    pub(crate) fn long_messages(&self) -> impl Iterator<Item = &str> {
        let steps = self
            .traces
            .iter()
            .flat_map(|trace| &trace.texts)
            .map(|(_, text)| text);
        let details = self
            .traces
            .iter()
            .flat_map(|trace| &trace.problems)
            .map(|it| it.problem.detail.as_str());
        let listed = self
            .traces
            .iter()
            .flat_map(|trace| trace.vertices.values().flat_map(|it| trace.listed(it)));
        let values = listed.flat_map(|it| it.old_text().into_iter().chain(it.new_text()));
        steps
            .chain(details)
            .chain(values)
            .filter(|text| text.contains('\n'))
    }
}

pub(super) fn learn(trace: &Trace, found: &mut BTreeSet<String>) -> Result<(), LimitExceeded> {
    let assigned = knowledge::assignments(&trace.arguments)
        .filter(|(name, value)| is_secret_field(name, value));
    found.extend(assigned.map(|(_, value)| value.to_owned()));
    found.extend(trace.secrets.iter().cloned());
    // Most logs list no name that could hold a secret, and that shows without going through each vertex.
    let has_secret_names = trace
        .attributes
        .iter()
        .any(|it| is_entry_name(it.path.as_str()) || may_be_secret_name(it.path.as_str()));
    let may_hold = |vertex: &Vertex| has_secret_names || vertex.layout.kind == VertexKind::Output;
    for (address, vertex) in trace.vertices.iter().filter(|(_, vertex)| may_hold(vertex)) {
        found.extend(
            in_attributes(address, trace.listed(vertex), vertex.layout.kind).map(str::to_owned),
        );
    }
    found.extend(in_suppressed_output(trace).map(str::to_owned));
    let mut seen = foldhash::HashSet::default();
    for logged in trace
        .provider_steps
        .iter()
        .filter(|logged| seen.insert(logged.step.text))
    {
        let said = providers::named(trace.text(logged.provider))
            .flat_map(|provider| (provider.secrets_in)(trace.text(logged.step.text)));
        found.extend(said.map(str::to_owned));
    }
    for call in &trace.calls {
        let may_hold = might_hold_secrets(&call.response)
            || !own_fields(&call.source, &call.operation).is_empty();
        let response = may_hold.then(|| body::parse(&call.response)).transpose();
        let response = response
            .map_err(|_| LimitExceeded::Nesting(call.response_line.unwrap_or(call.line)))?;
        let answered = response
            .iter()
            .flat_map(|body| in_body(&call.source, &call.operation, &body.tree));
        found.extend(
            answered
                .chain(call.request.secrets.iter().map(|secret| secret.as_str()))
                .map(str::to_owned),
        );
    }
    Ok(())
}

/// Terraform hides what a provisioner with a sensitive value prints, and then quotes its command in the error.
fn in_suppressed_output(trace: &Trace) -> impl Iterator<Item = &str> {
    let is_suppressed = |vertex: VertexId| {
        let mut steps = trace.vertices[vertex]
            .visits
            .iter()
            .flat_map(|visit| &visit.steps);
        steps.any(|step| knowledge::is_suppressed_output(trace.text(step.text)))
    };
    let errors = trace
        .problems
        .iter()
        .filter(move |it| !it.problem.detail.is_empty() && it.vertex.is_some_and(is_suppressed));
    let words = errors.flat_map(|it| it.problem.detail.split_whitespace());
    words
        .map(|word| word.trim_matches(['\'', '"', ';', ',', '.']))
        .filter(|word| looks_like_password(word))
}

/// Letters of both cases and a digit, as in no path, flag or plain word.
fn looks_like_password(word: &str) -> bool {
    let has = |class: fn(&u8) -> bool| word.as_bytes().iter().any(class);
    word.len() >= 8
        && !word.starts_with(['/', '-'])
        && [
            u8::is_ascii_uppercase,
            u8::is_ascii_lowercase,
            u8::is_ascii_digit,
        ]
        .into_iter()
        .all(has)
}

pub(super) fn in_body<'a>(source: &Source, operation: &str, tree: &'a Tree<'_>) -> Vec<&'a str> {
    secret_values(tree, &own_fields(source, operation))
}

/// A provider that does not say who it is could be any, and then no API's own fields can be told.
fn own_fields(source: &Source, operation: &str) -> Vec<&'static str> {
    let own = providers::ALL
        .iter()
        .filter(|provider| provider.names.contains(&source.provider.as_str()));
    own.flat_map(|provider| (provider.secret_fields)(operation))
        .copied()
        .collect()
}

fn in_attributes<'a>(
    address: &'a str,
    listed: impl Iterator<Item = Listed<'a>> + Clone,
    kind: VertexKind,
) -> impl Iterator<Item = &'a str> {
    let texts =
        |attribute: Listed<'a>| attribute.old_text().into_iter().chain(attribute.new_text());
    let names = listed
        .clone()
        .filter(|attribute| is_entry_name(attribute.path.as_str()));
    let secret_entries: BTreeSet<_> = names
        .filter(|name| texts(*name).any(is_secret_name))
        .map(|name| name.path.split_last().0)
        .collect();
    let is_secret_output = kind == VertexKind::Output && is_secret_name(address);
    listed.flat_map(move |attribute| {
        let is_entrys = attribute
            .path
            .as_str()
            .strip_suffix(".value")
            .is_some_and(|entry| secret_entries.contains(entry));
        let name = if is_secret_output {
            address
        } else {
            attribute.path.as_str()
        };
        texts(attribute).filter(move |value| is_entrys || is_secret_field(name, value))
    })
}

/// An environment variable is a block with a name and a value.
fn is_entry_name(path: &str) -> bool {
    path.ends_with(".name") || path.ends_with(".key")
}
