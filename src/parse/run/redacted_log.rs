//! `RedactedLog`: a command's log, together with the means to redact and mask its text.
//!
//! The code that builds failures and facts takes a `RedactedLog`, so that all the text it passes on
//! to the model goes through the same `Normalizer`.
//!
//! To redact is to replace a secret. To mask is to replace noise, such as a generated id, that
//! differs from run to run.

use foldhash::HashMap;

use super::command_log::{CommandLog, VertexId};
use crate::model::Address;
use crate::model::redact::{Redactor, Safe};
use crate::parse::mask::Normalizer;

pub(super) struct RedactedLog {
    pub log: Box<CommandLog>,
    pub normalizer: Normalizer,
    /// The redacted address of each vertex, indexed by [`VertexId`].
    pub addresses: Vec<Address>,
}

/// The redacted text of each vertex's address, indexed by [`VertexId`].
pub(super) fn redacted_addresses(log: &CommandLog, redactor: &Redactor) -> Vec<Safe> {
    log.vertices
        .keys()
        .map(|raw| redactor.address(raw))
        .collect()
}

impl RedactedLog {
    /// `texts` are the log's [`redacted_addresses`].
    pub(super) fn new(log: Box<CommandLog>, texts: Vec<Safe>, normalizer: Normalizer) -> Self {
        let mut identities = identities(&log, &texts, &normalizer);
        let mut addresses: Vec<Address> = Vec::with_capacity(log.vertices.len());
        for (id, ((raw, vertex), text)) in log.vertices.iter().zip(texts).enumerate() {
            let identity = identities.remove(&id);
            // `vertex.block` is the id of the block that declares the vertex. A block comes before
            // its instances, so its address has already been built. For a block itself this is
            // `None`.
            let block = addresses.get(vertex.block).cloned();
            addresses.push(if text.as_str() == raw.as_str() {
                Address::laid_out(vertex.layout, text, identity, block)
            } else {
                Address::instance(text, identity, block)
            });
        }
        RedactedLog {
            log,
            normalizer,
            addresses,
        }
    }

    pub(super) fn address(&self, id: VertexId) -> Address {
        self.addresses[id].clone()
    }

    pub(super) fn provider(&self, name: &str) -> Address {
        Address::of_provider(&self.normalizer.quote(name))
    }
}

/// The identity of each vertex that is not matched between runs by its redacted address, `texts`.
fn identities(
    log: &CommandLog,
    texts: &[Safe],
    normalizer: &Normalizer,
) -> HashMap<VertexId, Safe> {
    let mut by_identity: HashMap<Safe, Vec<VertexId>> = HashMap::default();
    // Only a string key, as in `a.b["key"]`, can hold a secret or a generated value.
    for (id, text) in texts.iter().enumerate().filter(|(_, it)| it.contains('"')) {
        let masked = normalizer.without_generated(text.clone());
        if masked.is_ascii() {
            continue;
        }
        // Do not match by the masked address if it holds a bare `‹id›`, which could stand for
        // several keys, or if a mask names this same address, as in `‹id of ADDRESS›`.
        let is_usable = !masked.contains("‹id›") && !masked.contains(text.as_str());
        let identity = if is_usable { masked } else { text.clone() };
        by_identity.entry(identity).or_default().push(id);
    }
    let mut identities = HashMap::default();
    for (identity, mut alike) in by_identity {
        // Instances log in any order, so those that look alike are numbered by their real keys.
        alike.sort_by_key(|id| log.address(*id));
        for (id, number) in alike.into_iter().zip(1..) {
            identities.insert(id, Address::numbered_identity(&identity, number));
        }
    }
    identities
}
