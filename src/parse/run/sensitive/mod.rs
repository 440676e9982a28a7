//! Finds the values that Terraform hides in a plan but that a provider logs under ordinary names.
//!
//! A plan prints `+ bindpass = (sensitive value)`, and the provider then logs a request that
//! holds the value in clear, perhaps renamed, nested or encoded. No name or shape gives it away.
//! So every value in that resource's requests, responses and state dumps is presumed secret,
//! unless the log shows it to be public.
//!
//! [`hidden`] says which resources that applies to, [`leaves`] takes their HTTP bodies apart into
//! keys and plain values, [`kinds`] tells ids, statuses and structure from free text, and
//! [`suspects`] weighs each remaining value against what Terraform prints.
//!
//! A suspect is a value that may be secret. The `in_...` functions add suspects. The `clear_...`
//! functions drop the suspects that the log shows to be public. The rest are presumed secret, and
//! are redacted.

mod hidden;
mod kinds;
mod leaves;
mod provisioners;
mod sightings;
mod suspects;
mod vocabulary;

use self::hidden::{Hidden, HiddenNames};
pub(super) use self::sightings::Sightings;
use self::suspects::{Suspects, ValueOrigin};
use super::Call;
use super::attributes::Listed;
use super::command_log::{CommandLog, CommandLogs, VertexView};
use crate::model::redact::{Secrets, is_secret_field, is_state};
use crate::model::text::{Tree, pattern};
use crate::model::{FactKind, Level, Walk};
use crate::parse::providers::http::body;
use crate::parse::providers::http::operations;
use crate::parse::providers::{self, BACKEND};

/// Which resources may have a sensitive value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presumption {
    /// Only the resources for which a plan hides a value. This is for reports. A report has to show
    /// the values of all other resources, since a log with no plan has no other evidence of what
    /// changed.
    WherePlansHide,
    /// All resources except those for which a plan prints every value. This is for
    /// `tflogdiff scrub`, which prepares a log to be shared.
    UnlessPlansShow,
}

/// Each response that has been searched, with what else decides the result: the names of its
/// resource's sensitive attributes, and whether it is a backend's.
type SearchedResponses<'a> = foldhash::HashSet<(&'a str, &'a HiddenNames, bool)>;

/// Adds the presumed secrets of one log file to `secrets`, which already holds the known secrets.
pub(super) fn presume(
    logs: &CommandLogs,
    sightings: &Sightings,
    presumption: Presumption,
    secrets: &mut Secrets,
) {
    let hidden = Hidden::new(logs, sightings, presumption);
    let mut suspects = Suspects::default();
    let mut searched = SearchedResponses::default();
    for log in logs {
        for call in &log.calls {
            in_call(log, call, &hidden, &mut searched, &mut suspects);
        }
    }
    for log in logs {
        in_dumps(log, &hidden, &mut suspects);
        in_copies(log, &hidden, &mut suspects);
        provisioners::in_suppressed_errors(log, &mut suspects);
    }
    if hidden.covers_state_dumps() {
        for dump in &sightings.state_dumps {
            in_go_strings(dump, hidden.all_names(), &mut suspects);
        }
    }
    // Only `scrub` needs the values traced by the plugin framework. Reports never show those TRACE
    // lines, which the framework logs for every resource.
    if presumption == Presumption::UnlessPlansShow {
        for value in &sightings.traced_values {
            in_go_strings(value, hidden.all_names(), &mut suspects);
        }
    }
    // A secret can be a document, of which a request or an error repeats only one part.
    for secret in &secrets.known {
        if secret.starts_with(['{', '[']) {
            leaves::in_text("", secret, &mut |leaf| {
                suspects.add(leaf, ValueOrigin::Returned, &HiddenNames::new());
            });
        }
    }
    if suspects.is_empty() {
        return;
    }
    for log in logs {
        clear_public(log, &hidden, &mut suspects);
    }
    suspects.add_to(secrets);
}

/// Returns a test for whether a field of a refresh's response may be secret, or `None` for any
/// other response. Use it only for a command that prints a plan. `owner` is the instance that made
/// the call.
///
/// A plan prints nothing about an unchanged resource, so any value that the refresh returns may be
/// sensitive. Every resource has such a response, and these responses are not compared between
/// runs. So a response is examined only when a report is about to show it.
pub(super) fn in_unplanned_response(
    call: &Call,
    owner: Option<VertexView<'_>>,
    response: &Tree<'_>,
) -> Option<impl Fn(&str) -> bool + use<>> {
    // A refresh is a successful call in the plan phase.
    if call.walk.phase() != Walk::Plan || call.has_failed() {
        return None;
    }
    let mut suspects = Suspects::default();
    leaves::in_tree(response, &mut |leaf| {
        suspects.add(leaf, ValueOrigin::Returned, &HiddenNames::new());
    });
    suspects.clear_id(&call.request.path());
    if let Some(owner) = owner {
        // Clear every attribute that the log lists for the instance.
        clear_vertex(owner, &mut suspects, |_| true);
    }
    let mut secrets = Secrets::default();
    suspects.add_to(&mut secrets);
    Some(move |text: &str| {
        let mut is_secret = false;
        leaves::in_text("", text, &mut |leaf| {
            is_secret |= secrets.presumed.contains_key(leaf.text);
        });
        is_secret
    })
}

/// Adds the values in a request and its response, if a sensitive value can be among them.
fn in_call<'a>(
    log: &CommandLog,
    call: &'a Call,
    hidden: &'a Hidden<'_>,
    searched: &mut SearchedResponses<'a>,
    suspects: &mut Suspects,
) {
    // A state holds every sensitive value of every resource, whoever uploads or fetches it.
    let is_state_call = call.request.is_state
        || (call.source.provider == BACKEND && super::secrets::may_be_state(&call.response));
    let names = if is_state_call {
        hidden.all_names()
    } else if let Some(names) = hidden.in_call(log, call) {
        names
    } else {
        return;
    };
    // An uploaded state is a dump of what servers returned, and not of the configuration.
    let origin = if call.request.is_state {
        ValueOrigin::Returned
    } else if call.is_read() || operations::is_delete(&call.operation) {
        ValueOrigin::FromState
    } else {
        ValueOrigin::Sent
    };
    // Skip the parameters that the provider gives a new value in every request.
    let is_per_request = providers::per_request(&call.source.provider);
    leaves::in_tree(&call.request.tree(), &mut |leaf| {
        if !is_per_request(leaf.name) {
            suspects.add(leaf, origin, names);
        }
    });
    // Skip a failed response: its code and message are public, and any secret in them is an echo of
    // the request. Of a backend's responses, only a state is searched.
    if !call.has_failed()
        && searched.insert((&call.response, names, call.source.provider == BACKEND))
        && let Ok(response) = body::parse(&call.response)
        && (call.source.provider != BACKEND || is_state(&response.tree))
    {
        leaves::in_tree(&response.tree, &mut |leaf| {
            suspects.add(leaf, ValueOrigin::Returned, names);
        });
    }
}

/// Adds the strings in two kinds of Go value. A provider prints the first kind about a resource.
/// Terraform quotes the second kind when a provider gives an unexpected answer.
fn in_dumps(log: &CommandLog, hidden: &Hidden<'_>, suspects: &mut Suspects) {
    if hidden.is_empty() {
        return;
    }
    let mut seen = foldhash::HashSet::default();
    for logged in &log.provider_steps {
        let resource_type = logged.resource_type.map(|name| log.text(name));
        if let Some(names) = hidden.in_provider(log.text(logged.provider), resource_type)
            && seen.insert(logged.step.text)
        {
            in_go_strings(log.text(logged.step.text), names, suspects);
        }
    }
    let warnings = log.vertices.values().enumerate().flat_map(|(id, vertex)| {
        let steps = vertex.visits.iter().flat_map(|visit| &visit.steps);
        steps
            .filter(|step| step.level >= Some(Level::Warn))
            .map(move |step| (id, log.text(step.text)))
    });
    let errors = log
        .diagnostics
        .iter()
        .filter_map(|reported| Some((reported.vertex?, reported.diagnostic.detail.as_str())));
    for (id, text) in warnings.chain(errors) {
        // Terraform quotes a value as in `cty.StringVal("a")`.
        if text.contains("cty.")
            && let Some(names) = hidden.in_vertex(log, id)
        {
            in_go_strings(text, names, suspects);
        }
    }
}

/// Adds the string values in a dump in Go's notation. `names` lists the sensitive attributes. Each
/// string is named after the last field or key before it:
///
/// ```text
/// ObjectMeta{Name:"pull"}
/// map[string]interface {}{"value":[]interface {}{"a", "b"}}
/// - .note: was cty.StringVal("a"), but now cty.StringVal("b")
/// ```
fn in_go_strings(dump: &str, names: &HiddenNames, suspects: &mut Suspects) {
    // Group 1 is a quoted string, group 2 the colon that makes it a key, and group 3 an unquoted
    // field name.
    let part = pattern!(r#"("(?:[^"\\]|\\.)*")(:)?|([A-Za-z_][0-9A-Za-z_]*):"#);
    let mut name = "";
    for found in part.captures_iter(dump) {
        if let Some(bare) = found.get(3) {
            name = bare.as_str();
        }
        let Some(quoted) = found.get(1) else {
            continue;
        };
        let inside = &dump[quoted.start() + 1..quoted.end() - 1];
        let before = &dump[..quoted.start()];
        let is_key = found.get(2).is_some();
        // A string after a word, as in `Provider "aws"`, is part of a sentence.
        let is_value = || before.trim_end().ends_with([':', '{', '[', '(', ',']);
        if is_key {
            name = inside;
        } else if is_value() && !name.is_empty() {
            // Go's escapes are JSON's, but for `\x00` and a few more that only binary data needs.
            let text = serde_json::from_str(quoted.as_str()).unwrap_or_else(|_| inside.to_owned());
            leaves::in_text(name, &text, &mut |leaf| {
                suspects.add(leaf, ValueOrigin::Returned, names);
            });
        }
    }
}

/// Adds the values that a provider copies from a sensitive attribute into another attribute. The
/// copy is not marked as sensitive, so a plan prints it in clear:
///
/// ```text
/// + tags     = { + "note" = (sensitive value) }
/// + tags_all = { + "note" = "in clear" }
/// ```
fn in_copies(log: &CommandLog, hidden: &Hidden<'_>, suspects: &mut Suspects) {
    if !hidden.has_copies() {
        return;
    }
    for (id, vertex) in log.vertices.values().enumerate() {
        let Some(names) = hidden.in_vertex(log, id) else {
            continue;
        };
        for listed in log.listed(vertex) {
            if hidden.is_copy(log.address(id), listed.path.as_str()) {
                for text in listed.texts() {
                    leaves::in_text(listed.path.split_last().1, text, &mut |leaf| {
                        suspects.add(leaf, ValueOrigin::Returned, names);
                    });
                }
            }
        }
    }
}

/// Clears the suspects that Terraform itself prints, and those that only say which object is meant.
fn clear_public(log: &CommandLog, hidden: &Hidden<'_>, suspects: &mut Suspects) {
    let mut seen_attributes = foldhash::HashSet::default();
    for vertex in (0..log.vertices.len()).filter_map(|id| log.view(id)) {
        // Instances share most of their attributes, and each needs looking at only once.
        clear_vertex(vertex, suspects, |listed| {
            !hidden.is_copy(vertex.address, listed.path.as_str())
                && seen_attributes.insert(listed.index)
        });
    }
    for simple_fact in &log.simple_facts {
        match simple_fact.fact_kind {
            FactKind::Import => suspects.clear_id(&simple_fact.value),
            FactKind::Setting => suspects.clear(&simple_fact.value),
            // Terraform prints a provisioner's command only if no part of it is sensitive.
            FactKind::Provisioner => {
                provisioners::words(&simple_fact.value).for_each(|word| suspects.clear(word));
            }
            _ => {}
        }
    }
    let mut last_called = None;
    for call in &log.calls {
        let host = call.request.host();
        let called = Some((&call.service, &call.operation, host));
        // Consecutive calls often go to one operation, whose names need clearing only once.
        if called != last_called {
            last_called = called;
            suspects.clear(&call.service);
            suspects.clear(&call.operation);
            suspects.clear_name(host);
        }
        suspects.clear_id(&call.request.path());
    }
    for name in log.provider_names() {
        suspects.clear(name);
    }
}

/// Clears a vertex's address, its ids, and the attributes for which `is_included` is true.
fn clear_vertex(
    vertex: VertexView<'_>,
    suspects: &mut Suspects,
    is_included: impl FnMut(&Listed<'_>) -> bool,
) {
    suspects.clear_address(vertex.address);
    for id in vertex.ids() {
        suspects.clear_id(id);
    }
    for listed in vertex.listed().filter(is_included) {
        suspects.clear_attribute(listed.path.as_str());
        for text in listed.texts() {
            // Terraform prints a password if the provider did not mark it as sensitive. The
            // password is still a secret.
            if is_secret_field(listed.path.as_str(), text) {
                continue;
            }
            suspects.clear(text);
            leaves::in_text("", text, &mut |leaf| suspects.clear(leaf.text));
        }
    }
}
