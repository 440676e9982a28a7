//! An index from values to the resource instances that they identify.
//!
//! It holds each instance's ids, attribute values, block name and `for_each` keys, with weights.
//! Each such value is a clue, and the instances that have it are its owners. The strings of an API
//! call are looked up here to find the instance that made the call.

use foldhash::HashMap;

use super::{CallGroup, Groups, object_of, texts_of};
use crate::model::InstanceKey;
use crate::model::text::token::{is_opaque, tokens};
use crate::model::text::words;
use crate::parse::run::Call;
use crate::parse::run::command_log::{CommandLog, VertexId};

/// A value shared by more instances than this is ignored. It identifies none of them, and scoring
/// them all would take quadratic time. A list of owners stops growing at one past the limit, and
/// that length shows that the value has too many.
const MAX_OWNERS: usize = 48;

/// A shorter value or name would match by chance.
const MIN_CLUE_LEN: usize = 3;

/// How many words of a value are looked up as parts of a `for_each` key.
const MAX_KEY_LOOKUPS: usize = 16;

// How strongly a clue points to an instance: its block's name, a value of an attribute, or its id.
const LABEL_WEIGHT: usize = 100;
const VALUE_WEIGHT: usize = 1_000;
const ID_WEIGHT: usize = 10_000;

/// The values by which instances can be recognised.
#[derive(Default)]
pub(super) struct Clues<'a> {
    /// For each value, the instances that have it, each with a weight.
    values: HashMap<&'a str, Vec<(VertexId, usize)>>,
    /// `for_each` keys, indexed by each of their words, because object names are usually built from
    /// the key.
    keys: HashMap<&'a str, Vec<(VertexId, &'a str)>>,
}

impl<'a> Clues<'a> {
    pub(super) fn new(log: &'a CommandLog) -> Self {
        let mut clues = Clues::default();
        // Every instance of a resource or data source. `leaves` skips the graph nodes that only
        // group the instances of a `count` or `for_each`.
        for (id, address, vertex) in log
            .leaves()
            .filter(|(.., vertex)| vertex.layout.kind.has_provider())
        {
            for (value, _) in log.ids(vertex) {
                clues.add_id(value, id);
            }
            for value in log.listed(vertex).filter_map(|it| it.new_text()) {
                if value.len() >= MIN_CLUE_LEN {
                    clues.add(value, id, VALUE_WEIGHT);
                }
            }
            // The cloud object is often named like its block: `web` for `aws_instance.web`.
            if let Some(label) = log.local_part(vertex.block).rsplit('.').next()
                && label.len() >= MIN_CLUE_LEN
            {
                clues.add(label, id, LABEL_WEIGHT);
            }
            for key in vertex.layout.keys(address) {
                if let InstanceKey::Name(key) = key {
                    clues.add_key(key, id);
                }
            }
        }
        clues
    }

    /// Adds an id, the random-looking tokens in it, and its last segment if it is a path or an ARN.
    fn add_id(&mut self, id: &'a str, vertex: VertexId) {
        for token in tokens(id).filter(|token| is_opaque(token)) {
            self.add(token, vertex, ID_WEIGHT);
        }
        self.add(id, vertex, ID_WEIGHT);
        if let Some(last) = last_segment(id)
            && last.len() >= MIN_CLUE_LEN
        {
            self.add(last, vertex, ID_WEIGHT);
        }
    }

    fn add_key(&mut self, key: &'a str, vertex: VertexId) {
        for word in words(key) {
            let owners = self
                .keys
                .entry(word)
                .or_insert_with(|| Vec::with_capacity(1));
            if owners.len() <= MAX_OWNERS {
                owners.push((vertex, key));
            }
        }
    }

    fn add(&mut self, clue: &'a str, vertex: VertexId, weight: usize) {
        let owners = self
            .values
            .entry(clue)
            .or_insert_with(|| Vec::with_capacity(1));
        if owners.len() <= MAX_OWNERS && !owners.iter().any(|(owner, _)| *owner == vertex) {
            owners.push((vertex, weight));
        }
    }

    /// Adds clues from each group whose instance is already known. A group is the calls and log
    /// lines of one provider RPC. The random tokens in the group's responses and lines become clues
    /// to its instance.
    ///
    /// The new clues are meant for groups that have neither a known instance nor an RPC id. If
    /// there is no such group, or no group without an instance has a random token, this adds
    /// nothing and returns `false`. Otherwise it returns `true`.
    pub(super) fn learn(&mut self, log: &'a CommandLog, groups: &Groups<'a>) -> bool {
        let every_call = |_: &_| true;
        let has_random_token = |group: &CallGroup<'_>| {
            let calls = group.calls.iter().map(|call| &log.calls[*call]);
            let mut texts = calls
                .flat_map(Call::request_values)
                .chain(texts_of(log, group, every_call))
                .chain(object_of(log, group));
            texts.any(|text| tokens(text).any(is_opaque))
        };
        let mut unowned = groups.values().filter(|group| group.owner.is_none());
        if unowned.clone().all(|group| group.has_rpc) || !unowned.any(has_random_token) {
            return false;
        }
        for (group, owner) in groups
            .values()
            .filter_map(|group| Some((group, group.owner?)))
        {
            for token in texts_of(log, group, every_call).flat_map(tokens) {
                if is_opaque(token) {
                    self.add(token, owner, VALUE_WEIGHT);
                }
            }
        }
        true
    }

    /// Calls `vote` once for each piece of `value` that is a known clue, with the instances that it
    /// points to and their weights.
    pub(super) fn look_up(
        &self,
        value: &str,
        vote: &mut impl FnMut(&mut dyn Iterator<Item = (VertexId, usize)>),
    ) {
        // The pieces are the random tokens in the value, the whole value, and the last segment of a
        // path or an ARN. The length test keeps the whole value from voting twice. The last segment
        // is only a fallback for a value that is not a clue itself.
        let last = match last_segment(value) {
            Some(_) if self.values.contains_key(value) => None,
            last => last,
        };
        for clue in tokens(value)
            .filter(|token| token.len() < value.len() && is_opaque(token))
            .chain([value])
            .chain(last)
        {
            if let Some(owners) = self
                .values
                .get(clue)
                .filter(|owners| owners.len() <= MAX_OWNERS)
            {
                vote(&mut owners.iter().copied());
            }
        }

        // A `for_each` key votes if the value contains all of it. A longer key weighs a little
        // more, so that `web-2` beats `web`.
        for owners in words(value)
            .take(MAX_KEY_LOOKUPS)
            .filter_map(|word| self.keys.get(word))
            .filter(|owners| owners.len() <= MAX_OWNERS)
        {
            vote(
                &mut owners
                    .iter()
                    .filter(|(_, key)| value.contains(key))
                    .map(|(owner, key)| (*owner, VALUE_WEIGHT + key.len())),
            );
        }
    }
}

/// The end of a path or an ARN. `None` if the text has only one segment.
fn last_segment(text: &str) -> Option<&str> {
    Some(&text[memchr::memrchr2(b'/', b':', text.as_bytes())? + 1..])
}
