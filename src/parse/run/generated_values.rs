//! Finds the values that a command generated, such as ids, so that they can be masked: replaced by
//! a fixed text such as `‹id›` before logs are compared.
//!
//! Shape alone cannot decide: `ami-0a1b2c3d` in the configuration is a real input, while
//! `vpc-0a1b2c3d` from an API differs in every run. So this module looks at where a value first
//! appears. A value that first appears as a resource's id or in an HTTP response is generated. A
//! value that came earlier from the user or a data source is called given, and is not masked.
//!
//! A token is a word of a text. It is opaque if it looks machine-made, like a UUID or a hash, and
//! id-like if it passes a looser test. `CommandLog::leaves` gives every object in Terraform's
//! graph, or vertex, except the blocks that only group instances.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::Call;
use super::attributes::Listed;
use super::command_log::{CommandLog, Vertex};
use super::provenance;
use super::value_pool::AttributeRef;
use crate::model::redact::{Redactor, Safe};
use crate::model::text::token::{self, is_id_like, is_opaque, tokens};
use crate::model::text::{Tree, head, pattern};
use crate::model::{FactKind, InstanceKey, LineNumber, UNSEEN, VertexKind, WORKING_FOLDER, Walk};
use crate::parse::mask::Generated;
use crate::parse::providers::http::operations;
use crate::parse::providers::{self, Generates};
use crate::parse::terraform::ValueSource;

/// A shorter id would match ordinary words and numbers.
pub(super) const MIN_ID_LEN: usize = 4;

/// A shorter word in a response is never taken for an id.
const MIN_RETURNED_LEN: usize = 6;
/// Given words are kept in two indexes, one for short words and one for words of at least this
/// length.
const LONG_WORD: usize = 8;
/// A value that is printed during an apply is treated as if it had been given this many lines
/// earlier. Terminal output has its own pipe, so a provider's record of the value can reach the
/// file first.
const PRINTING_LAG: LineNumber = 10;
/// How many bytes at the start of a response are searched by the rules of its provider.
const MAX_SEARCHED_LEN: usize = 2 << 10;
/// `unseen_names` does not mask a shorter name, because it could match ordinary words.
const MIN_UNSEEN_NAME_LEN: usize = 2 * MIN_ID_LEN;
/// The line number for a value that counts as known before the log's first line.
const BEFORE_LOG: LineNumber = 0;

/// `addresses` has the redacted address of each vertex.
pub(super) fn generated(log: &CommandLog, addresses: &[Safe], redactor: &Redactor) -> Generated {
    // Index short and long words separately, and lazily. Most words are short and most ids are
    // long, so the index of short words, which is the larger, is often never built.
    let given = [MIN_ID_LEN..LONG_WORD, LONG_WORD..usize::MAX]
        .map(|lengths| LazyCell::new(move || given_values(log, &lengths)));
    let is_given_before = |token: &str, line: LineNumber| {
        given[usize::from(token.len() >= LONG_WORD)]
            .get(token)
            .is_some_and(|given| *given < line)
    };
    let mut generated = Generated::with_capacity(count_with_id(log));
    environment(log, redactor, &mut generated);
    by_provider(log, &is_given_before, &mut generated);
    announced_ids(log, addresses, &is_given_before, &mut generated);
    unseen_names(log, &mut generated);

    returned_ids(log, &is_given_before, &mut generated);
    generated
}

/// Adds the ids that an API returned, in this command or when the state was written.
fn returned_ids(
    log: &CommandLog,
    is_given_before: &dyn Fn(&str, LineNumber) -> bool,
    generated: &mut Generated,
) {
    // Responses are full of ids. Only those that also appear in a request or an attribute need a
    // mask.
    let used = LazyCell::new(|| used_tokens(log));
    let mut add_ids_in = |text: &str, line: LineNumber| {
        for span in token::spans(text).filter(|span| span.len() >= MIN_RETURNED_LEN) {
            let before = &text[..span.start];
            let token = &text[span];
            if looks_generated(before, token)
                && used.contains(token)
                && !is_given_before(token, line)
            {
                generated.add(token, None);
            }
        }
    };
    for call in log.calls.iter().filter(|call| !is_data_source(log, call)) {
        let response_line = call.response_line.unwrap_or(call.line);
        add_ids_in(&call.response, response_line);
        add_ids_in(&call.returned_ids, response_line);
        if takes_ids_from_state(call) {
            for value in call.request_values() {
                add_ids_in(value, call.line);
            }
        }
    }
    // Old providers do not log responses, only messages about them.
    if log.tally.has_old_header {
        for logged in &log.provider_steps {
            add_ids_in(log.text(logged.step.text), logged.step.line);
        }
    }
    // Also take ids from the old values of computed attributes. Those are taken to be the top-level
    // attributes for which the plan gives no new known value.
    let is_computed =
        |listed: &Listed<'_>| listed.new_text().is_none() && listed.path.split_last().0.is_empty();
    if log.values.attributes().any(|it| it.before.is_some()) {
        let all = log.vertices.values().flat_map(|vertex| log.listed(vertex));
        for listed in all.filter(is_computed) {
            if let Some(old) = listed.old_text() {
                add_ids_in(old, listed.line);
            }
        }
    }
}

/// Whether a token is opaque, or is id-like and follows a label such as `"id":"`. `before` is the
/// text before the token. Account numbers and `name_prefix` suffixes do not count.
fn looks_generated(before: &str, token: &str) -> bool {
    const ID_LABELS: [&str; 5] = ["Id>", "Id\":\"", "Id\": \"", "\"id\":\"", "\"id\": \""];
    let is_labelled = || ID_LABELS.iter().any(|label| before.ends_with(label));
    (is_opaque(token) || (is_labelled() && is_id_like(token))) && !is_account_or_suffix(token)
}

fn is_data_source(log: &CommandLog, call: &Call) -> bool {
    let resource_type = call
        .source
        .resource_type
        .as_deref()
        .or_else(|| log.resource_type(call.owner?));
    resource_type.is_some_and(|name| name.starts_with("data."))
}

/// Whether the call refreshes, reads or deletes an object. The ids in such a request come from
/// the state, so they were generated and not configured.
pub(super) fn takes_ids_from_state(call: &Call) -> bool {
    call.walk.phase() == Walk::Plan
        || call.walk == Walk::Destroy
        || call.is_read()
        || operations::is_delete(&call.operation)
}

/// The tokens in requests and new attribute values, which are the ones that can end up in a fact.
fn used_tokens(log: &CommandLog) -> foldhash::HashSet<&str> {
    let requested = log.calls.iter().flat_map(Call::request_values);
    let values = log.values.attributes().filter_map(AttributeRef::new_text);
    requested
        .chain(values)
        .flat_map(tokens)
        .filter(|token| token.len() >= MIN_RETURNED_LEN)
        .collect()
}

/// The first line at which each word came from the user or a data source, for words whose length is
/// in `lengths`.
fn given_values<'a>(log: &'a CommandLog, lengths: &Range<usize>) -> HashMap<&'a str, LineNumber> {
    let mut given = HashMap::default();
    let mut add = |text, line: LineNumber| {
        for token in tokens(text).filter(|token| lengths.contains(&token.len())) {
            given
                .entry(token)
                .and_modify(|first: &mut LineNumber| *first = line.min(*first))
                .or_insert(line);
        }
    };
    for (.., vertex) in log.leaves() {
        if vertex.layout.kind == VertexKind::Data
            && let Some((id, line)) = log.new_id(vertex)
        {
            add(id, line);
        }
        for listed in log
            .listed(vertex)
            .filter(|it| !matches!(it.source, ValueSource::FinalOutput | ValueSource::Drift))
        {
            let lag = if listed.source == ValueSource::Applying {
                PRINTING_LAG
            } else {
                0
            };
            if let Some(value) = listed.new_text() {
                add(value, listed.line.saturating_sub(lag));
            }
        }
    }
    for import in log.simple_facts(FactKind::Import) {
        add(&import.value, BEFORE_LOG);
    }
    for call in &log.calls {
        if is_data_source(log, call) {
            add(&call.response, call.line);
        }
        if is_data_source(log, call) || !takes_ids_from_state(call) {
            for value in call.request_values() {
                // One line early, so that the value counts as given before the call's own line.
                add(value, call.line.saturating_sub(1));
            }
        }
    }
    given
}

/// Adds the account ids and generated values that the rules in `providers` recognise. The account
/// that the provider is signed in to is always masked. Another account is not masked if it was
/// given, like that of a role to assume.
fn by_provider(
    log: &CommandLog,
    is_given_before: &dyn Fn(&str, LineNumber) -> bool,
    generated: &mut Generated,
) {
    let mut search = |provider_name: &str, text: &str, line: LineNumber| {
        for provider in providers::named(provider_name) {
            if let Some((account, is_signed_in)) = (provider.account_in)(text)
                && (is_signed_in || !is_given_before(account, line))
            {
                generated.add_as(account, Safe::fixed("‹account›"));
            }
            for part in (provider.generated_in)(text) {
                if !is_given_before(part, line) {
                    generated.add(part, None);
                }
            }
        }
    };
    for (index, vertex) in log.vertices.values().enumerate() {
        if vertex.has_id() {
            // `?` is no provider's name, so that no rules apply to a vertex without a type.
            let provider = log
                .resource_type(index)
                .map_or("?", providers::name_in_type);
            // The built-in provider's name selects the rules of every provider. None of them applies
            // to the UUID that it gives a `terraform_data`, so that search is skipped.
            let is_built_in = |id: &str| provider == "terraform" && token::is_uuid(id);
            for (id, line) in log.ids(vertex).filter(|(id, _)| !is_built_in(id)) {
                search(provider, id, line);
            }
        }
    }
    for call in &log.calls {
        search(
            &call.source.provider,
            head(&call.response, MAX_SEARCHED_LEN),
            call.line,
        );
        // Nothing is given before `BEFORE_LOG`, so what the rules find in a path is always masked.
        search(&call.source.provider, &call.operation, BEFORE_LOG);
    }
}

/// Adds masks for the command's working directory and for the ports of the endpoints that it
/// called.
fn environment(log: &CommandLog, redactor: &Redactor, generated: &mut Generated) {
    // A very short directory, such as `/app`, would match unrelated text.
    if let Some(directory) = log
        .working_directory
        .as_deref()
        .filter(|directory| directory.len() > MIN_ID_LEN)
    {
        generated.add_as(directory, Safe::fixed(WORKING_FOLDER));
    }
    // Some providers call URLs that the configuration gives, and those should be compared. The
    // exception is a local server on a port that the system picked, such as `127.0.0.1:43817`.
    let called = log.calls.iter().filter_map(|call| {
        let host = call.request.host();
        if providers::calls_configured_urls(&call.source.provider) {
            temporary_host(host)
        } else {
            Some(host)
        }
    });
    let data_sources = log
        .vertices
        .values()
        .filter(|vertex| vertex.layout.kind == VertexKind::Data);
    // A data source such as `http` has its URL as its id.
    let read = data_sources.filter_map(|vertex| temporary_host(log.new_id(vertex)?.0));
    let hosts: BTreeSet<_> = called.chain(read).collect();
    for host in hosts
        .into_iter()
        .flat_map(|host| [host.to_owned(), host.replace("127.0.0.1", "localhost")])
    {
        if let Some((name, _)) = host.rsplit_once(':') {
            generated.add_as(&host, redactor.text(name).wrap("", ":‹port›"));
        }
    }
}

/// The host and port of a URL, if it is a local server on a port that the system picked.
fn temporary_host(url: &str) -> Option<&str> {
    // Ports from 30000 up count as picked by the system.
    let local = pattern!(r"(?:^|//)((?:127\.0\.0\.1|localhost):[3-6][0-9]{4})(?:/|$)");
    Some(local.captures(url)?.get(1)?.as_str())
}

/// The instance that a generated value is attributed to.
struct Claim {
    /// The length of the shortest id that contains the value.
    id_len: usize,
    /// The mask that names the instance, such as `‹id of a_b.c›`. `None` if several ids of that
    /// length contain the value, or if the instance's key looks generated.
    mask: Option<Safe>,
}

/// Adds masks for the ids that Terraform prints for resources, as in
/// `Creation complete after 1s [id=vpc-0a1b2c3d]`.
fn announced_ids(
    log: &CommandLog,
    addresses: &[Safe],
    is_given_before: &dyn Fn(&str, LineNumber) -> bool,
    generated: &mut Generated,
) {
    // An id can contain other ids, as a route's `ROUTE-TABLE_CIDR` does. Each part is attributed to
    // the instance with the shortest id that contains it.
    let mut claims: IndexMap<&str, Claim, RandomState> =
        IndexMap::with_capacity_and_hasher(count_with_id(log), RandomState::default());
    for (index, address, vertex) in log
        .leaves()
        .filter(|(.., vertex)| vertex.layout.kind == VertexKind::Resource && vertex.has_id())
    {
        let generates = log.resource_type(index).and_then(providers::generates);
        // The mask `‹id of ADDRESS›` must be the same in every run, so it cannot name an address
        // whose key looks generated.
        let is_stable =
            |key| !matches!(key, InstanceKey::Name(name) if tokens(name).any(is_opaque));
        let has_stable_address = vertex.layout.keys(address).all(is_stable);
        for (id, line, mask_start) in ids_of(log, vertex) {
            let mask = has_stable_address.then(|| addresses[index].wrap(mask_start, "›"));
            // The parts of the id to mask. `generates` is `None` for an ordinary resource type.
            let parts: Vec<&str> = match generates {
                Some(Generates::Secret) => Vec::new(),
                Some(_) if id.len() < MIN_ID_LEN => Vec::new(),
                // The id of a type such as `random_pet` is the generated value itself.
                Some(_) => vec![id],
                None => tokens(id)
                    .filter(|token| {
                        (is_id_like(token) || is_serial(id))
                            && !is_given_before(token, line)
                            && !is_account_or_suffix(token)
                    })
                    .collect(),
            };
            for part in parts {
                let claim = claims.entry(part).or_insert(Claim {
                    id_len: usize::MAX,
                    mask: None,
                });
                if id.len() < claim.id_len {
                    claim.id_len = id.len();
                    claim.mask = mask.clone();
                } else if id.len() == claim.id_len {
                    claim.mask = None;
                }
            }
            if generates == Some(Generates::EncodedId) {
                for encoded in encodings(id) {
                    generated.add(&encoded, mask.clone());
                }
            }
        }
    }
    for (part, claim) in claims {
        generated.add(part, claim.mask);
    }
}

fn count_with_id(log: &CommandLog) -> usize {
    log.vertices.values().filter(|it| it.has_id()).count()
}

/// Whether the id is a plain number, as from a server that numbers its objects.
fn is_serial(id: &str) -> bool {
    id.len() >= MIN_ID_LEN && crate::model::text::is_number(id)
}

/// Masks an object's whole name if its resource depends on a generated value that the log never
/// shows. For example, a log without terminal output does not show a random suffix, but the suffix
/// is probably somewhere in that name.
fn unseen_names(log: &CommandLog, generated: &mut Generated) {
    let provenances = LazyCell::new(|| provenance::provenances(log));
    // A REST call is named by its method and path, as in `PUT /groups/shop`.
    for call in log
        .calls
        .iter()
        .filter(|call| !call.is_read() && call.operation.contains(" /"))
    {
        let mut possible_owners = call.owner.iter().chain(&call.candidates).peekable();
        let depends_on_unseen_value = possible_owners.peek().is_some()
            && possible_owners.all(|owner| provenances[log.block_of(*owner)].is_hidden);
        if !depends_on_unseen_value {
            continue;
        }
        if let Some(name) = object_name(&call.operation, &call.request.tree())
            && name.len() >= MIN_UNSEEN_NAME_LEN
        {
            generated.add_as(name, Safe::fixed(UNSEEN));
        }
    }
}

/// The name that a REST request gives to an object: `name` or `metadata.name` in its body, or else
/// the end of the path of a `PUT`.
fn object_name<'a>(operation: &'a str, body: &'a Tree<'_>) -> Option<&'a str> {
    let in_body = [Some(body), body.get("metadata")]
        .into_iter()
        .find_map(|object| object?.get("name")?.as_str());
    in_body.or_else(|| operation.strip_prefix("PUT ")?.rsplit('/').next())
}

/// Whether the token is a 12-digit account number or a `name_prefix` suffix. Fixed rules mask those
/// in every log, including logs that print no ids, so this module does not add them.
fn is_account_or_suffix(token: &str) -> bool {
    let is_account = token.len() == 12 && crate::model::text::is_number(token);
    // A suffix is 26 characters that start with the year, such as `20210304050607123400000001`.
    let is_suffix = token.len() == 26 && token.starts_with("20");
    is_account || is_suffix
}

/// The vertex's new and old ids, each with its line and the start of its mask.
fn ids_of<'a>(
    log: &'a CommandLog,
    vertex: &Vertex,
) -> impl Iterator<Item = (&'a str, LineNumber, &'static str)> {
    let new = log.new_id(vertex).map(|(id, line)| (id, line, "‹id of "));
    let old = log
        .old_id(vertex)
        .filter(|(old, _)| new.is_none_or(|(new, ..)| new != *old));
    let is_replaced = new.is_some()
        || vertex
            .planned_action()
            .is_some_and(|action| action.replaces());
    let old_mask_start = if is_replaced {
        "‹old id of "
    } else {
        "‹id of "
    };
    new.into_iter()
        .chain(old.map(|(id, line)| (id, line, old_mask_start)))
}

/// The other forms in which `random_id` offers its bytes.
fn encodings(id: &str) -> Vec<String> {
    let Ok(bytes) = URL_SAFE_NO_PAD.decode(id) else {
        return Vec::new();
    };
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    let decimal = u128::from_str_radix(&hex, 16)
        .ok()
        .map(|number| number.to_string());
    [hex, STANDARD.encode(&bytes)]
        .into_iter()
        .chain(decimal)
        .filter(|encoded| encoded.len() >= MIN_ID_LEN)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::mask::Normalizer;
    use crate::parse::run::redacted_log::redacted_addresses;
    use crate::parse::run::test_logs::{command_log, request, response, with_header};

    /// Reads an apply with these lines, then masks in `text` the values that the apply generated.
    fn masked(lines: &str, text: &str) -> String {
        let log = command_log(&with_header("apply", lines));
        let redactor = Redactor::default();
        let addresses = redacted_addresses(&log, &redactor);
        let normalizer = Normalizer {
            in_command: generated(&log, &addresses, &redactor).into_masks(),
            ..Normalizer::default()
        };
        normalizer
            .without_generated(normalizer.quote(text))
            .to_string()
    }

    #[test]
    fn an_id_is_masked_only_if_a_resource_made_it() {
        let created = "a_b.c: Creation complete after 1s [id=img-0a1b2c3d]";
        let read = "data.a_b.d: Read complete after 1s [id=img-0a1b2c3d]";
        let destroyed = "a_b.c: Destroying... [id=img-0a1b2c3d]";
        let recreated = "a_b.c: Creation complete after 1s [id=img-9f8e7d6c]";
        for (lines, expected) in [
            (&[created][..], "img-‹id of a_b.c›"),
            (&[destroyed, recreated], "img-‹old id of a_b.c›"),
            (&[read], "img-0a1b2c3d"),
            (&[read, created], "img-0a1b2c3d"),
        ] {
            assert_eq!(
                masked(&lines.join("\n"), "img-0a1b2c3d"),
                expected,
                "{lines:?}"
            );
        }
    }

    #[test]
    fn an_id_in_a_response_is_masked_unless_a_request_sent_it_first() {
        let apply = "[DEBUG] Starting graph walk: walkApply\n";
        let sends = request("PUT /disks/d-0a1b2c3d4e", "tf_http_trans_id=1");
        let returns = request("POST /disks", "tf_http_trans_id=2")
            + &response(
                201,
                r#"tf_http_trans_id=2 tf_http_res_body={"id":"d-0a1b2c3d4e"}"#,
            );
        assert_eq!(
            masked(&format!("{apply}{returns}{sends}"), "d-0a1b2c3d4e"),
            "d-‹id›"
        );
        assert_eq!(
            masked(&format!("{apply}{sends}{returns}"), "d-0a1b2c3d4e"),
            "d-0a1b2c3d4e"
        );
    }

    #[test]
    fn a_name_is_masked_whole_if_it_depends_on_a_random_value_that_is_never_printed() {
        let in_path = request("PUT /groups/shop-wise-owl", "");
        let in_body = request(
            "POST /buckets",
            r#"tf_http_req_body={"name":"shop-wise-owl"}"#,
        );
        let in_metadata = request(
            "POST /namespaces",
            r#"tf_http_req_body={"metadata":{"name":"shop-wise-owl"}}"#,
        );
        for (dependency, call, expected) in [
            ("random_pet.suffix", &in_path, UNSEEN),
            ("random_string.suffix", &in_body, UNSEEN),
            ("random_id.suffix", &in_metadata, UNSEEN),
            ("other_thing.base", &in_body, "shop-wise-owl"),
        ] {
            let lines = format!(
                r#"[DEBUG] ReferenceTransformer: "demo_thing.a" references: [{dependency}]
                   [DEBUG] Starting graph walk: walkApply
                   [DEBUG] {dependency}: applying the planned Create change
                   [DEBUG] demo_thing.a: applying the planned Create change
                   {call}"#
            );
            assert_eq!(masked(&lines, "shop-wise-owl"), expected, "{lines}");
        }
    }
}
