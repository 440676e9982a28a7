//! Learns which values a command generated, and which are secret, from where each first appears.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use foldhash::HashMap;

use super::HOST;
use super::trace::{Trace, Vertex};
use crate::address::{self, Kind};
use crate::limits::Refusal;
use crate::model::{LineNumber, Walk};
use crate::normalize::Generated;
use crate::redact::{is_secret_field, is_secret_name, might_hold_secrets, secret_values};
use crate::terraform::http::body;
use crate::terraform::knowledge::{self, Generates};
use crate::terraform::{After, Attribute, ValueSource};
use crate::text::token::{self, is_id_like, is_opaque, tokens};

/// A shorter id would match ordinary words and numbers.
pub(super) const SHORTEST_ID: usize = 4;

/// Text for the user comes through its own pipe, and a provider's echo of a value can overtake it by a few lines.
const PRINTING_LAG: LineNumber = 10;

pub(super) fn generated(trace: &Trace) -> Generated {
    let given = given_values(trace);
    let is_given_before = |token: &str, line: LineNumber| given.get(token).is_some_and(|given| *given < line);
    let mut generated = Generated::default();
    environment(trace, &mut generated);
    own_accounts(trace, &is_given_before, &mut generated);
    announced_ids(trace, &is_given_before, &mut generated);

    // Only what is used again needs a mask, and responses are full of ids that never are.
    let used = used_tokens(trace);
    let mut returned = |text: &str, line: LineNumber| {
        for span in token::spans(text).filter(|span| span.len() >= 6) {
            let (token, before) = (&text[span.clone()], &text[..span.start]);
            let is_labelled = || {
                ["Id>", "Id\":\"", "Id\": \"", "\"id\":\"", "\"id\": \""].iter().any(|label| before.ends_with(label))
            };
            let looks_generated =
                || (is_opaque(token) || is_labelled() && is_id_like(token)) && !is_account_or_suffix(token);
            if used.contains(token) && looks_generated() && !is_given_before(token, line) {
                generated.add(token, None);
            }
        }
    };
    for call in trace.calls.iter().filter(|call| !is_data_source(trace, call)) {
        returned(&call.response, call.response_line.unwrap_or(call.line));
        returned(&call.returned_ids, call.response_line.unwrap_or(call.line));
        if starts_from_state(call) {
            call.request_values().into_iter().for_each(|value| returned(value, call.line));
        }
    }
    // Old providers log no responses, only prose about them.
    if trace.tally.has_old_header {
        trace.provider_steps.iter().for_each(|step| returned(trace.text(step.step.text), step.step.line));
    }
    for attribute in trace.vertices.values().flat_map(|vertex| vertex.attributes.values().flatten()) {
        attribute.before.iter().for_each(|before| returned(before, attribute.line));
    }
    generated
}

fn is_data_source(trace: &Trace, call: &super::Call) -> bool {
    let resource_type =
        call.source.resource_type.as_deref().or_else(|| address::resource_type(trace.address(call.owner?)));
    resource_type.is_some_and(|name| name.starts_with("data."))
}

/// A refresh or a delete starts from an id in the state, which an earlier run generated.
fn starts_from_state(call: &super::Call) -> bool {
    call.walk.phase() == Walk::Plan
        || call.walk == Walk::Destroy
        || call.is_read()
        || knowledge::is_delete(&call.operation)
}

/// The words that facts are made of.
fn used_tokens(trace: &Trace) -> foldhash::HashSet<&str> {
    let requested = trace.calls.iter().flat_map(super::Call::request_values);
    let attributes = trace.vertices.values().flat_map(|vertex| vertex.attributes.values().flatten());
    let values = attributes
        .filter_map(|attribute| if let After::Value(value) = &attribute.after { Some(value.as_str()) } else { None });
    requested.chain(values).flat_map(tokens).filter(|token| token.len() >= 6).collect()
}

/// Where each word first came from the user or from a data source.
fn given_values(trace: &Trace) -> HashMap<&str, LineNumber> {
    let mut given = HashMap::default();
    let mut add = |text, line: LineNumber| {
        for token in tokens(text).filter(|token| token.len() >= SHORTEST_ID) {
            given.entry(token).and_modify(|first: &mut LineNumber| *first = line.min(*first)).or_insert(line);
        }
    };
    for (_, address, vertex) in trace.leaves() {
        if address::kind(address) == Kind::Data {
            vertex.new_id.iter().for_each(|(id, line)| add(id, *line));
        }
        for (source, attributes) in vertex.attributes.iter().filter(|(source, _)| **source != ValueSource::FinalOutput)
        {
            let lag = if *source == ValueSource::Applying { PRINTING_LAG } else { 0 };
            for attribute in attributes {
                if let After::Value(value) = &attribute.after {
                    add(value, attribute.line.saturating_sub(lag));
                }
            }
        }
    }
    for call in &trace.calls {
        if is_data_source(trace, call) {
            add(&call.response, call.line);
        }
        if is_data_source(trace, call) || !starts_from_state(call) {
            call.request_values().into_iter().for_each(|value| add(value, call.line.saturating_sub(1)));
        }
    }
    given
}

/// The accounts that the run works in. One that only the configuration names, such as a role's, stays a fact.
fn own_accounts(trace: &Trace, is_given_before: &dyn Fn(&str, LineNumber) -> bool, generated: &mut Generated) {
    let ids = trace.vertices.values().flat_map(|vertex| vertex.old_id.iter().chain(&vertex.new_id));
    let responses = trace.calls.iter().map(|call| (crate::text::head(&call.response, 2 << 10), call.line));
    let targets = trace.calls.iter().map(|call| (call.operation.as_str(), 0));
    for (text, line) in ids.map(|(id, line)| (id.as_str(), *line)).chain(responses).chain(targets) {
        if let Some((account, _)) =
            knowledge::account_in(text).filter(|(account, is_callers)| *is_callers || !is_given_before(account, line))
        {
            generated.add_as(account, "‹account›".to_owned());
        }
    }
}

/// The endpoints and directory of this run.
fn environment(trace: &Trace, generated: &mut Generated) {
    if let Some(directory) = trace.working_directory.as_deref().filter(|directory| directory.len() > SHORTEST_ID) {
        generated.add_as(directory, "‹dir›".to_owned());
    }
    let hosts: BTreeSet<_> = trace.calls.iter().filter_map(|call| call.request.tree.get(HOST)?.as_str()).collect();
    for (host, (name, _)) in hosts.into_iter().filter_map(|host| Some((host, host.rsplit_once(':')?))) {
        generated.add_as(host, format!("{name}:‹port›"));
        generated.add_as(
            &host.replace("127.0.0.1", "localhost"),
            format!("{}:‹port›", name.replace("127.0.0.1", "localhost")),
        );
    }
}

fn announced_ids(trace: &Trace, is_given_before: &dyn Fn(&str, LineNumber) -> bool, generated: &mut Generated) {
    // An id can hold others, as `ROUTE-TABLE_CIDR` does. A part belongs to the instance whose id is shortest.
    let mut claims: HashMap<&str, (usize, Option<String>)> = HashMap::default();
    for (_, address, vertex) in trace.leaves().filter(|(_, address, _)| address::kind(address) == Kind::Resource) {
        let generates = address::resource_type(address).and_then(knowledge::generates);
        for (id, line, origin) in ids_of(address, vertex) {
            let parts: Vec<&str> = match generates {
                Some(Generates::Secret) => Vec::new(),
                Some(_) => Some(id).filter(|id| id.len() >= SHORTEST_ID).into_iter().collect(),
                None => tokens(id)
                    .filter(|token| is_id_like(token) && !is_given_before(token, line) && !is_account_or_suffix(token))
                    .collect(),
            };
            for part in parts {
                let claim = claims.entry(part).or_insert((usize::MAX, None));
                if id.len() <= claim.0 {
                    *claim = (id.len(), (id.len() < claim.0).then(|| origin.clone()));
                }
            }
            if generates == Some(Generates::EncodedId) {
                encodings(id).iter().for_each(|encoded| generated.add(encoded, Some(&origin)));
            }
        }
    }
    claims.into_iter().for_each(|(part, (_, origin))| generated.add(part, origin.as_deref()));
}

/// Rules mask these wherever they stand, also in logs that announce no ids.
fn is_account_or_suffix(token: &str) -> bool {
    token.len() == 12 && crate::text::is_number(token) || token.len() == 26 && token.starts_with("20")
}

fn ids_of<'a>(address: &str, vertex: &'a Vertex) -> impl Iterator<Item = (&'a str, LineNumber, String)> {
    let new = vertex.new_id.as_ref().map(|(id, line)| (id.as_str(), *line, format!("id of {address}")));
    let old = vertex.old_id.as_ref().filter(|(old, _)| vertex.new_id.as_ref().is_none_or(|(new, _)| new != old));
    let age =
        if new.is_some() || vertex.planned.is_some_and(|(action, ..)| action.replaces()) { "old id" } else { "id" };
    new.into_iter().chain(old.map(|(id, line)| (id.as_str(), *line, format!("{age} of {address}"))))
}

/// The other forms in which `random_id` offers its bytes.
fn encodings(id: &str) -> Vec<String> {
    let Ok(bytes) = URL_SAFE_NO_PAD.decode(id) else { return Vec::new() };
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    let decimal = u128::from_str_radix(&hex, 16).ok().map(|number| number.to_string());
    [hex, STANDARD.encode(&bytes)].into_iter().chain(decimal).filter(|encoded| encoded.len() >= SHORTEST_ID).collect()
}

pub(super) fn secrets(trace: &Trace, found: &mut BTreeSet<String>) -> Result<(), Refusal> {
    let assigned = knowledge::assignments(&trace.arguments).filter(|(name, value)| is_secret_field(name, value));
    found.extend(assigned.map(|(_, value)| value.to_owned()));
    for (address, vertex) in &trace.vertices {
        // An environment variable is a block with a name and a value.
        let named = vertex
            .attributes
            .values()
            .flatten()
            .filter_map(|attribute| Some((attribute.path.strip_suffix(".name")?, attribute)));
        let is_secret = |attribute: &Attribute| {
            matches!(&attribute.after, After::Value(name) if is_secret_name(name))
                || attribute.before.as_deref().is_some_and(is_secret_name)
        };
        let secret_entries: BTreeSet<_> =
            named.filter(|(_, attribute)| is_secret(attribute)).map(|(entry, _)| entry).collect();
        for attribute in vertex.attributes.values().flatten() {
            let name = if attribute.path.is_empty() { address } else { &attribute.path };
            let is_marked = attribute.path.strip_suffix(".value").is_some_and(|entry| secret_entries.contains(entry))
                || address::kind(address) == Kind::Output && !attribute.path.is_empty() && is_secret_name(address);
            let after = if let After::Value(value) = &attribute.after { Some(value) } else { None };
            found.extend(
                attribute.before.iter().chain(after).filter(|value| is_marked || is_secret_field(name, value)).cloned(),
            );
        }
    }
    for call in &trace.calls {
        let response = might_hold_secrets(&call.response).then(|| body::parse(&call.response)).transpose();
        let response = response.map_err(|_| Refusal::Nesting(call.response_line.unwrap_or(call.line)))?;
        let mut values = Vec::new();
        response.iter().chain([&call.request]).for_each(|body| secret_values(&body.tree, false, &mut values));
        found.extend(values.into_iter().map(str::to_owned));
    }
    Ok(())
}
