//! Turns a command's API calls into facts: one for each distinct operation and parameters, with its
//! final status.
//!
//! The order of calls, retries and the number of polls vary between runs that did the same thing,
//! so the facts leave them out. Calls to the state backend are left out too.
//!
//! A fact is what is compared between two logs. Its text is masked, which replaces noise such as
//! generated ids. A `Provenance` says which kinds of generated value can reach a resource through
//! its references. A call's owner is the instance that made it, and its candidates are the
//! instances that may have, if the owner is not known.

use std::collections::BTreeSet;

use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;

use super::parameters::{Requests, Sender};
use super::{Gatherer, Provenance};
use crate::model::redact::Safe;
use crate::model::{Address, CallFact, Exchange, Parameters, Scope, Text};
use crate::parse::mask::MaskLevel;
use crate::parse::providers::{self, BACKEND};
use crate::parse::run::Call;
use crate::parse::run::command_log::CommandLog;

/// How many recent facts are searched for a fact with the same operation. Two such facts can share
/// their parameter paths, which saves memory. The limit is about as many calls as run at once.
const MAX_RECENT: usize = 16;

/// `exchanges` holds the redacted form of each of the log's calls, in the same order.
pub(super) fn gather(gatherer: &Gatherer<'_>, exchanges: &[Exchange]) -> Vec<CallFact> {
    let log = gatherer.log;
    if log.calls.is_empty() {
        return Vec::new();
    }
    let provenances = provenances_by_group(gatherer);
    let mut distinct: IndexMap<(Safe, Parameters), CallFact, foldhash::fast::RandomState> =
        IndexMap::default();
    // The index in `distinct` of each request seen, so that an identical one is not masked again.
    let mut known_requests = HashMap::default();
    let mut requests = Requests::new(gatherer);
    for (index, call) in log
        .calls
        .iter()
        .enumerate()
        .filter(|(_, call)| call.source.provider != BACKEND)
    {
        let group = group_of(log, call);
        let sender = sender(
            gatherer,
            call,
            provenances.get(group).copied().unwrap_or_default(),
        );
        // `is_hidden` means that the URL's path may hold a generated value that the log never
        // shows, so mask the path more strongly.
        let operation = if sender.provenance.is_hidden {
            Text::anonymous(
                gatherer
                    .normalizer
                    .normalize(&call.operation, MaskLevel::Derived),
            )
        } else {
            exchanges[index].masked_operation.clone()
        };
        // How often a provider polls, and with which parameters, varies between runs. So a poll's
        // fact is optional and has no parameters or status.
        let is_poll = providers::is_poll(&call.source.provider, &call.operation);
        let request_key = (
            call.request.text(),
            &call.operation,
            &call.source.provider,
            group,
            sender,
            requests.withheld(call).to_vec(),
        );
        let index_of_fact = *known_requests.entry(request_key).or_insert_with(|| {
            let mut parameters = if is_poll {
                Parameters::default()
            } else {
                requests.parameters(call, &exchanges[index], sender)
            };
            let mut recent = distinct.keys().rev().take(MAX_RECENT);
            if let Some((_, similar)) = recent.find(|(other, _)| *other == operation) {
                parameters.share_paths(similar);
            }
            let entry = distinct.entry((operation, parameters));
            let index_of_fact = entry.index();
            entry.or_insert_with_key(|(operation, _)| CallFact {
                scope: scope(gatherer, call),
                walk: call.walk,
                operation: operation.clone(),
                // The parameters are in the key for now, and are moved here after the loop.
                parameters: Parameters::default(),
                is_partial: call.request.is_partial || is_poll,
                is_optional: is_poll,
                status: None,
                exchange: Some(index),
            });
            index_of_fact
        });
        let fact = &mut distinct[index_of_fact];
        // Keep the last status, so that an error followed by a successful retry makes no
        // difference.
        if call.expects_response && !is_poll {
            fact.status = call.status.or(fact.status);
        }
        // If several instances make the same call, scheduling decides which is first. Assign such a
        // call to the provider.
        if fact.scope != scope(gatherer, call) {
            fact.scope = provider_scope(gatherer, call);
        }
    }

    let mut facts: Vec<_> = distinct
        .into_iter()
        .map(|((_, parameters), fact)| CallFact { parameters, ..fact })
        .collect();
    forget_guessed_statuses(&mut facts, &log.calls);
    facts
}

/// The combined provenance of each group. A group is all resources of one type, or all resources of
/// one provider. Groups are used instead of instances so that the facts depend little on whether a
/// call's owner was found.
fn provenances_by_group<'a>(gatherer: &Gatherer<'a>) -> HashMap<&'a str, Provenance> {
    let mut provenances: HashMap<&str, Provenance> = HashMap::default();
    for id in gatherer.log.blocks() {
        if let Some(resource_type) = gatherer.log.resource_type(id) {
            for group in [resource_type, providers::name_in_type(resource_type)] {
                let sum = provenances.entry(group).or_default();
                *sum = sum.with(gatherer.provenances[id]);
            }
        }
    }
    provenances
}

/// The resource type that made a call, or its provider if that is not known.
fn group_of<'a>(log: &'a CommandLog, call: &'a Call) -> &'a str {
    if let Some(resource_type) = &call.source.resource_type {
        return resource_type;
    }
    let possible_owners = call.owner.iter().chain(&call.candidates);
    let shared_type = possible_owners
        .map(|id| log.resource_type(*id))
        .all_equal_value();
    shared_type.ok().flatten().unwrap_or(&call.source.provider)
}

/// Which generated values may be in a call's request. `of_group` is what reaches the call's group.
fn sender(gatherer: &Gatherer<'_>, call: &Call, of_group: Provenance) -> Sender {
    // A call that belongs to no resource may be the provider signing in, often with credentials
    // made for this run. Treat it as holding a generated secret.
    let may_sign_in = call.source.resource_type.is_none() && call.owner.is_none();
    let owner_has_secret = |owner| gatherer.provenances[gatherer.log.block_of(owner)].has_secret;
    Sender {
        provenance: Provenance {
            // This flag only selects how strongly to mask, which is fixed for request fields.
            is_derived: false,
            has_secret: of_group.has_secret || may_sign_in,
            ..of_group
        },
        has_generated_secret: call.owner.is_some_and(owner_has_secret),
    }
}

/// What a call's fact is attached to: its owner if that is certain, or else its resource type or
/// its provider.
fn scope(gatherer: &Gatherer<'_>, call: &Call) -> Scope {
    if call.is_owner_certain
        && let Some(owner) = call.owner
    {
        Scope::Vertex(gatherer.addresses[owner].clone())
    } else if let Some(resource_type) = &call.source.resource_type {
        Scope::Type(gatherer.normalizer.quote(resource_type))
    } else {
        provider_scope(gatherer, call)
    }
}

fn provider_scope(gatherer: &Gatherer<'_>, call: &Call) -> Scope {
    Scope::Vertex(Address::of_provider(
        &gatherer.normalizer.quote(&call.source.provider),
    ))
}

/// Drops the statuses that may belong to another call. Where responses were paired by guessing,
/// parallel calls of one operation may have been given each other's status.
fn forget_guessed_statuses(facts: &mut [CallFact], calls: &[Call]) {
    let mut statuses: HashMap<Safe, BTreeSet<Option<u16>>> = HashMap::default();
    let is_guessed = |fact: &CallFact| {
        fact.exchange
            .is_some_and(|call| calls[call].is_pairing_guessed)
    };
    // Calls that may have swapped statuses share a key. A call named only by method and path, such
    // as `GET /disks`, can swap with any other such call, so all of them share one key. They are
    // recognised by the space in their operation. Any other call's key is its operation.
    let swap_key = |fact: &CallFact| {
        if fact.operation.contains(' ') {
            Safe::default()
        } else {
            fact.operation.clone()
        }
    };
    for fact in facts.iter().filter(|fact| is_guessed(fact)) {
        statuses
            .entry(swap_key(fact))
            .or_default()
            .insert(fact.status);
    }
    // A swap makes no difference if all calls with the same key have the same status.
    for fact in facts.iter_mut().filter(|fact| is_guessed(fact)) {
        if statuses
            .get(&swap_key(fact))
            .is_some_and(|statuses| statuses.len() > 1)
        {
            fact.status = None;
        }
    }
}
