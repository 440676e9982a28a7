//! Learns which values are known to be secret, so that they can be redacted everywhere else too.
//!
//! A value is known to be secret when Terraform marks it as sensitive, or when it stands in a
//! field, a flag or a structure that is named for secrets. [`super::sensitive`] adds the values
//! that are only presumed to be secret.

use std::collections::BTreeSet;

use super::Call;
use super::attributes::Listed;
use super::command_log::{CommandLog, Vertex};
use crate::model::limits::LimitExceeded;
use crate::model::redact::{
    Redactor, is_secret_field, is_secret_name, is_state, marked_values, may_be_secret_name,
    might_hold_secrets, secret_values,
};
use crate::model::text::token::{is_opaque, tokens};
use crate::model::text::{Tree, on_one_line};
use crate::model::{FactKind, VertexKind};
use crate::parse::providers::http::CallSource;
use crate::parse::providers::{self, http::body};
use crate::parse::terraform::subcommands;

/// Adds one command's known secrets to `found`.
pub(super) fn learn(log: &CommandLog, found: &mut BTreeSet<String>) -> Result<(), LimitExceeded> {
    let assigned = subcommands::assignments(&log.arguments)
        .filter(|(name, value)| is_secret_field(name, value));
    found.extend(assigned.map(|(_, value)| value.to_owned()));
    found.extend(log.secrets.iter().cloned());
    // `log.values` holds the attributes of all vertices, so check it first. In most logs, no
    // attribute's name suggests a secret. Then only the outputs need to be searched, because an
    // output's own name may suggest a secret.
    let has_secret_names = log
        .values
        .attributes()
        .any(|it| is_entry_name(it.path.as_str()) || may_be_secret_name(it.path.as_str()));
    let may_hold = |vertex: &Vertex| has_secret_names || vertex.layout.kind == VertexKind::Output;
    for (address, vertex) in log.vertices.iter().filter(|(_, vertex)| may_hold(vertex)) {
        found.extend(
            in_attributes(address, log.listed(vertex), vertex.layout.kind).map(str::to_owned),
        );
    }
    in_sentences(log, found);
    in_provider_lines(log, found);
    for call in &log.calls {
        in_call(call, found)?;
    }
    Ok(())
}

/// Finds the secrets in the providers' free-form log messages, by each provider's own rules.
fn in_provider_lines(log: &CommandLog, found: &mut BTreeSet<String>) {
    let mut seen = foldhash::HashSet::default();
    for logged in &log.provider_steps {
        if !seen.insert(logged.step.text) {
            continue;
        }
        for provider in providers::named(log.text(logged.provider)) {
            let secrets = (provider.secrets_in)(log.text(logged.step.text));
            found.extend(secrets.into_iter().map(str::to_owned));
        }
    }
}

/// Finds the secrets in an HTTP request and its response. If either body is a Terraform state, the
/// secrets include the values that the state marks as sensitive.
fn in_call(call: &Call, found: &mut BTreeSet<String>) -> Result<(), LimitExceeded> {
    found.extend(
        call.request
            .secrets
            .iter()
            .map(|secret| secret.as_str().to_owned()),
    );
    if call.request.is_state {
        found.extend(marked_values(&call.request.tree()));
    }
    if !might_hold_secrets(&call.response)
        && provider_secret_fields(&call.source, &call.operation).is_empty()
    {
        return Ok(());
    }
    let response = body::parse(&call.response)
        .map_err(|_| LimitExceeded::Nesting(call.response_line.unwrap_or(call.line)))?;
    if is_state(&response.tree) {
        found.extend(marked_values(&response.tree));
    }
    let secrets = in_body(&call.source, &call.operation, &response.tree);
    found.extend(secrets.into_iter().map(str::to_owned));
    Ok(())
}

/// Finds the secrets that follow a secret's name in a provisioner's command or an error, as in
/// `-H 'X-Api-Key: KEY'`. Terraform wraps an error at any space, so the lines are joined first.
fn in_sentences(log: &CommandLog, found: &mut BTreeSet<String>) {
    let commands = log.simple_facts(FactKind::Provisioner).map(|it| &it.value);
    let details = log.diagnostics.iter().map(|it| &it.diagnostic.detail);
    // A default `Redactor` knows no values, and finds secrets by its patterns alone.
    let rules = Redactor::default();
    for text in commands.chain(details).filter(|it| might_hold_secrets(it)) {
        let text = on_one_line(text);
        for hit in rules.find(&text) {
            // Drop a closing quote, its escape, or the full stop of the sentence.
            let value = text[hit.span.clone()].trim_end_matches(['\'', '\\', '.']);
            // `distinctive` rejects a value, such as a plain word, that cannot safely be redacted
            // everywhere.
            let secret = hit.distinctive(value).filter(|it| !it.contains(' '));
            found.extend(secret.filter(|it| is_credential(it)).map(str::to_owned));
        }
    }
}

/// Whether a word looks like a credential. Prose can follow a secret's name too, as in
/// `invalid token: expired-or-revoked`.
fn is_credential(word: &str) -> bool {
    let mixes_digits_and_letters =
        || word.contains(|c: char| c.is_ascii_digit()) && word.contains(char::is_alphabetic);
    tokens(word).any(is_opaque) || mixes_digits_and_letters()
}

/// A quick test for a Terraform state. It misses no state, but other bodies can pass too.
pub(super) fn may_be_state(body: &str) -> bool {
    body.contains("\"lineage\"")
}

/// The values in an HTTP body whose field names show them to be secret.
pub(super) fn in_body<'a>(
    source: &CallSource,
    operation: &str,
    tree: &'a Tree<'_>,
) -> Vec<&'a str> {
    secret_values(tree, &provider_secret_fields(source, operation))
}

/// The fields that this provider's API uses for secrets in this operation. Empty if the log does
/// not name the provider.
fn provider_secret_fields(source: &CallSource, operation: &str) -> Vec<&'static str> {
    let named = providers::ALL
        .iter()
        .filter(|provider| provider.names.contains(&source.provider.as_str()));
    named
        .flat_map(|provider| (provider.secret_fields)(operation))
        .copied()
        .collect()
}

/// The values of one vertex that a name shows to be secret. The name can be an attribute's, an
/// output's, or the first half of a name and value pair.
fn in_attributes<'a>(
    address: &'a str,
    listed: impl Iterator<Item = Listed<'a>> + Clone,
    kind: VertexKind,
) -> impl Iterator<Item = &'a str> {
    let entry_names = listed
        .clone()
        .filter(|attribute| is_entry_name(attribute.path.as_str()));
    let secret_entries: BTreeSet<_> = entry_names
        .filter(|name| name.texts().any(is_secret_name))
        .map(|name| name.path.split_last().0.to_owned())
        .collect();
    let is_secret_output = kind == VertexKind::Output && is_secret_name(address);
    listed.flat_map(move |attribute| {
        let is_value_of_secret_entry = attribute
            .path
            .as_str()
            .strip_suffix(".value")
            .is_some_and(|entry| secret_entries.contains(entry));
        let name = if is_secret_output {
            address
        } else {
            attribute.path.into_str()
        };
        attribute
            .texts()
            .filter(move |value| is_value_of_secret_entry || is_secret_field(name, value))
    })
}

/// Whether the path may be the name in a name and value pair, such as `env[0].name`. If the name is
/// like `DB_PASSWORD`, then `env[0].value` is a secret.
fn is_entry_name(path: &str) -> bool {
    path.ends_with(".name") || path.ends_with(".key")
}
