//! API calls as a set of operation, parameters and final status.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use indexmap::IndexMap;

use super::Gatherer;
use super::graph::Influence;
use crate::address;
use crate::normalize::{Strength, anonymous};
use crate::run::{Call, CallFact, Value};
use crate::terraform::http::body;
use crate::terraform::{BACKEND, knowledge};

pub(super) fn gather(gatherer: &Gatherer<'_>) -> Vec<CallFact> {
    let trace = gatherer.trace;
    if trace.calls.is_empty() {
        return Vec::new();
    }
    // By type and not by instance, so that the facts do not depend on how well a call could be attributed.
    let mut influences: HashMap<&str, Influence> = HashMap::default();
    for (id, address) in trace.vertices.keys().enumerate().filter(|(_, address)| !address.contains('[')) {
        if let Some(resource_type) = address::resource_type(address) {
            for pool in [resource_type, knowledge::provider_of_type(resource_type)] {
                let sum = influences.entry(pool).or_default();
                *sum = sum.with(gatherer.graph.influence(id));
            }
        }
    }

    let mut distinct: IndexMap<(String, BTreeMap<String, Value>), CallFact, foldhash::fast::RandomState> =
        IndexMap::default();
    for (index, call) in trace.calls.iter().enumerate().filter(|(_, call)| call.source.provider != BACKEND) {
        let pool = call.source.resource_type.as_deref().unwrap_or(&call.source.provider);
        let influence = influences.get(pool).copied().unwrap_or_default();
        // A provider signs in with credentials that are often made for the one run.
        let influence = Influence {
            is_derived: false,
            has_secret: influence.has_secret || call.source.resource_type.is_none() && call.owner.is_none(),
            ..influence
        };
        let operation = anonymous(
            &gatherer
                .normalizer
                .normalize(&call.operation, if influence.is_hidden { Strength::Derived } else { Strength::Configured }),
        )
        .into_owned();
        let fact =
            distinct.entry((operation, parameters(gatherer, call, influence))).or_insert_with_key(|(operation, _)| {
                CallFact {
                    scope: scope(gatherer, call),
                    walk: call.walk,
                    operation: operation.clone(),
                    parameters: BTreeMap::new(),
                    is_partial: call.request.is_partial,
                    is_optional: false,
                    status: None,
                    call: Some(index),
                }
            });
        // The last answer counts, so a retry that was cured leaves no trace.
        fact.status = call.status.filter(|_| call.expects_response).or(fact.status);
        // Which of several instances makes a shared call first is a matter of scheduling.
        if fact.scope != scope(gatherer, call) {
            fact.scope = format!("provider.{}", call.source.provider);
        }
    }

    let mut facts: Vec<_> =
        distinct.into_iter().map(|((_, parameters), fact)| CallFact { parameters, ..fact }).collect();
    forget_guessed_statuses(&mut facts, &trace.calls);
    facts
}

fn scope(gatherer: &Gatherer<'_>, call: &Call) -> String {
    match (call.owner.filter(|_| call.is_owner_certain), &call.source.resource_type) {
        (Some(owner), _) => gatherer.trace.address(owner).to_owned(),
        (None, Some(resource_type)) => format!("{resource_type}.*"),
        (None, None) => format!("provider.{}", call.source.provider),
    }
}

fn parameters(gatherer: &Gatherer<'_>, call: &Call, influence: Influence) -> BTreeMap<String, Value> {
    // Lists are sorted by their masked values, so each value is worked out first and found again by its text.
    let values = std::cell::RefCell::new(HashMap::default());
    let clean = |text: &str| {
        let value = gatherer.value(text, "", Strength::Configured);
        let shown = value.text().to_owned();
        if !matches!(value, Value::Known(_)) {
            let is_generated = influence.has_secret && matches!(value, Value::Secret(..));
            values
                .borrow_mut()
                .insert(shown.clone(), if is_generated { Value::Secret(shown.clone(), None) } else { value });
        }
        shown
    };
    let fields = body::fields(&call.request.tree, &clean);
    let values = values.into_inner();
    let parameter = |(name, text): (String, String)| {
        let value = match values.get(&text) {
            Some(value) => value.clone(),
            None if crate::redact::is_secret_name(&name) => gatherer.influenced(&text, &name, influence),
            None if influence.is_hidden && !super::values::is_plain(&text) => Value::Unknown,
            None => Value::Known(text),
        };
        (name, value)
    };
    let mut parameters: BTreeMap<_, _> = fields
        .into_iter()
        .filter(|(name, _)| !knowledge::is_per_request(name.trim_start_matches('?')))
        .map(parameter)
        .collect();
    // The operation names the ids in its path without their origin, which is kept here.
    let path = gatherer.normalizer.normalize(&call.operation, Strength::Configured);
    if anonymous(&path) != path {
        parameters.insert(crate::run::calls::TARGET.to_owned(), Value::Known(path));
    }
    parameters
}

/// Where only order links responses to requests, parallel calls of one operation may have swapped statuses.
fn forget_guessed_statuses(facts: &mut [CallFact], calls: &[Call]) {
    let mut statuses: HashMap<String, BTreeSet<Option<u16>>> = HashMap::default();
    let is_guessed = |fact: &CallFact| fact.call.is_some_and(|call| calls[call].is_pairing_guessed);
    // With no operation names at all, any two calls can have swapped.
    let pool = |fact: &CallFact| if fact.operation.contains(' ') { String::new() } else { fact.operation.clone() };
    for fact in facts.iter().filter(|fact| is_guessed(fact)) {
        statuses.entry(pool(fact)).or_default().insert(fact.status);
    }
    for fact in facts.iter_mut().filter(|fact| is_guessed(fact)) {
        if statuses.get(&pool(fact)).is_some_and(|statuses| statuses.len() > 1) {
            fact.status = None;
        }
    }
}
