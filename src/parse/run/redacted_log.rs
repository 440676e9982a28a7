//! `RedactedLog`: a command's log, together with the means to redact and mask its text.
//!
//! The code that builds failures and facts takes a `RedactedLog`, so that all the text it passes on
//! to the model goes through the same `Normalizer`.
//!
//! To redact is to replace a secret. To mask is to replace noise, such as a generated id, that
//! differs from run to run.

use foldhash::HashSet;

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
        let mut identities = Identities::default();
        let mut addresses: Vec<Address> = Vec::with_capacity(log.vertices.len());
        for ((raw, vertex), text) in log.vertices.iter().zip(texts) {
            // Only a string key, as in `a.b["key"]`, can hold a secret or a generated value. An
            // address without such a key is matched between runs as it is, and needs no separate
            // `identity`.
            let identity = if raw.contains('"') {
                identities.add(&text, &normalizer)
            } else {
                None
            };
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

/// The identities that are in use. An address's identity is the masked text by which it is matched
/// between runs.
#[derive(Default)]
struct Identities {
    count: usize,
    /// Those in which something may be redacted or masked. Any other is an address as the log has
    /// it, and so is distinct already.
    with_placeholder: HashSet<Safe>,
}

impl Identities {
    /// Makes an identity that differs from all so far. Returns `None` if that is the address
    /// itself.
    fn add(&mut self, address: &Safe, normalizer: &Normalizer) -> Option<Safe> {
        let masked = normalizer.without_generated(address.clone());
        let earlier = self.count;
        self.count += 1;
        if masked.is_ascii() {
            return None;
        }
        // Do not match by the masked address if it holds a bare `‹id›`, which could stand for
        // several keys, or if a mask names this same address, as in `‹id of ADDRESS›`.
        let is_usable = !masked.contains("‹id›") && !masked.contains(address.as_str());
        let mut identity = if is_usable { masked } else { address.clone() };
        if !self.with_placeholder.insert(identity.clone()) {
            // Two keys differ only in what was redacted or masked. To keep them apart, put a number
            // before this key's closing quote, as in `a.b["key #2"]`.
            let end = identity.rfind('"').unwrap_or(0);
            let number = Safe::number(earlier).wrap(" #", "");
            identity = identity.spliced([(end..end, &number)]).unwrap_or(identity);
            self.with_placeholder.insert(identity.clone());
        }
        (identity != *address).then_some(identity)
    }
}
