//! The values that may be secret, until the log shows that they are public.
//!
//! To clear a value is to drop it from the suspects because it is public.
//!
//! All suspects are collected first, and the public values are then only looked up among them.
//! So a log in which nothing is hidden never has its plan indexed.

use foldhash::{HashMap, HashSet};

use super::hidden::{HiddenNames, comparable};
use super::kinds::{self, LeafKind};
use super::leaves::{Leaf, LeafRole};
use super::vocabulary;
use crate::model::redact::{MIN_LEARNED_LEN, Reach, SCRUBBED, Secrets};
use crate::model::text::token::{is_id_like, is_opaque, tokens};

/// Shorter values, such as `1` or `on`, are never suspects, because too many other fields have
/// them.
const MIN_HIDDEN_LEN: usize = 3;

const NAME_SEPARATORS: [char; 4] = ['.', '[', ']', ':'];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ValueOrigin {
    /// In a request that creates or changes something, so it comes from the configuration.
    Sent,
    /// In a request that reads or deletes something, so its ids come from the state.
    FromState,
    /// In a response or a dump, among the defaults that the server filled in.
    Returned,
}

struct Suspect {
    reach: Reach,
    /// Its field has the name of an attribute that the plan prints as sensitive.
    is_named_as_hidden: bool,
}

#[derive(Default)]
pub(super) struct Suspects {
    values: HashMap<String, Suspect>,
    /// The words of those values, each with whether the log has shown it to be public.
    words: HashMap<String, Word>,
    /// The ids that the bodies themselves hold. They clear suspects once all suspects are known.
    ids: HashSet<String>,
    /// The keys, statuses and other structure in the bodies. They clear suspects as `ids` do.
    structure: HashSet<String>,
    /// The attributes and blocks that have been cleared. Every instance repeats them.
    cleared_attributes: HashSet<String>,
    cleared_blocks: HashSet<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Word {
    #[default]
    Unseen,
    Public,
    /// It is a part of an id or an address, by which a call is tied to its resource.
    Identifying,
}

impl Suspects {
    pub(super) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Files a leaf as a suspect, an id or structure. `hidden` has the names of the attributes that
    /// the plan prints as sensitive.
    pub(super) fn add(&mut self, leaf: Leaf<'_>, origin: ValueOrigin, hidden: &HiddenNames) {
        let text = leaf.text;
        if text.len() < MIN_HIDDEN_LEN {
            return;
        }
        if leaf.role == LeafRole::Key {
            return insert(&mut self.structure, text);
        }
        let is_named_as_hidden = is_named_as_hidden(&leaf, hidden);
        // A field named like a sensitive attribute is a suspect whatever its shape, unless it holds
        // only a boolean or Terraform's placeholder.
        if is_named_as_hidden && !matches!(text, "true" | "false" | "(sensitive value)") {
            return self.add_with_parts(text, origin, is_named_as_hidden);
        }
        // A document's parts arrive as leaves of their own.
        if leaf.role == LeafRole::Document {
            return;
        }
        match kinds::of(&leaf) {
            LeafKind::Reference => insert(&mut self.ids, text),
            // An id is public only if the server chose it. An id that the configuration sends, or
            // that is already a suspect, may be a credential.
            LeafKind::Id if origin != ValueOrigin::Sent && !self.values.contains_key(text) => {
                insert(&mut self.ids, text);
            }
            LeafKind::Structure => insert(&mut self.structure, text),
            LeafKind::Message if origin == ValueOrigin::Returned => {}
            _ if text.len() < MIN_LEARNED_LEN => {}
            LeafKind::Id | LeafKind::Message | LeafKind::FreeText => {
                self.add_with_parts(text, origin, is_named_as_hidden)
            }
        }
    }

    fn add_with_parts(&mut self, text: &str, origin: ValueOrigin, is_named_as_hidden: bool) {
        let may_be_server_default =
            origin != ValueOrigin::Sent && !is_named_as_hidden && kinds::is_plain(text);
        let reach = if may_be_server_default || text.len() < MIN_LEARNED_LEN {
            Reach::WholeValue
        } else {
            Reach::Anywhere
        };
        self.add_value(text, reach, is_named_as_hidden);
        // The digits of a tag that `scrub` wrote look like a credential.
        if text.contains(SCRUBBED) {
            return;
        }
        // A sensitive variable is often only a part of a value, and an error quotes that part.
        let parts = text.split(|c: char| {
            c.is_whitespace() || matches!(c, '"' | '\'' | '=' | '&' | '?' | ',' | ';' | '@')
        });
        for part in parts.chain(tokens(text).filter(|word| is_opaque(word))) {
            if part.len() < text.len() && kinds::is_distinctive(part) {
                self.add_word(part);
            }
        }
    }

    /// Adds a word of a longer text, which has no field name, as a suspect to hide anywhere.
    pub(super) fn add_word(&mut self, word: &str) {
        let is_named_as_hidden = false;
        self.add_value(word, Reach::Anywhere, is_named_as_hidden);
    }

    /// Adds a suspect without classifying it first. Words of Terraform's own messages are left out.
    fn add_value(&mut self, text: &str, reach: Reach, is_named_as_hidden: bool) {
        if let Some(suspect) = self.values.get_mut(text) {
            suspect.reach = suspect.reach.max(reach);
            suspect.is_named_as_hidden |= is_named_as_hidden;
        } else if !vocabulary::contains(text) {
            self.words
                .extend(tokens(text).map(|word| (word.to_owned(), Word::Unseen)));
            let suspect = Suspect {
                reach,
                is_named_as_hidden,
            };
            self.values.insert(text.to_owned(), suspect);
        }
    }

    /// Clears a value that Terraform itself prints.
    pub(super) fn clear(&mut self, text: &str) {
        self.values.remove(text.trim());
        self.note_words(text, Word::Public);
    }

    /// Clears a public address, path or host name, and each name in it.
    pub(super) fn clear_name(&mut self, text: &str) {
        self.clear(text);
        self.remove_all(text.split('"').chain(text.split(NAME_SEPARATORS)));
    }

    pub(super) fn clear_address(&mut self, address: &str) {
        let Some((block, keys)) = address.split_once('[') else {
            return self.clear_name(address);
        };
        if !self.cleared_blocks.contains(block) {
            self.cleared_blocks.insert(block.to_owned());
            self.note_words(block, Word::Public);
            self.remove_all(block.split(NAME_SEPARATORS));
        }
        self.values.remove(address.trim());
        self.remove_all(address.split('"').chain(keys.split(NAME_SEPARATORS)));
        // Only the instance keys identify the resource. The words of its type are in many
        // addresses.
        self.note_words(keys, Word::Identifying);
    }

    /// Clears the name of an attribute that a plan prints. A request may use that name as a value,
    /// as in `AttributeName=DisplayName`.
    pub(super) fn clear_attribute(&mut self, path: &str) {
        if self.cleared_attributes.contains(path) {
            return;
        }
        self.cleared_attributes.insert(path.to_owned());
        self.clear_name(path);
        let capitalized = |word: &str| {
            let (first, rest) = word.split_at_checked(1).unwrap_or((word, ""));
            first.to_ascii_uppercase() + rest
        };
        self.values
            .remove(&path.split('_').map(capitalized).collect::<String>());
    }

    /// Clears an id and its parts, which can be other ids or names. A query string is not cleared:
    /// the id of an `http` data source is its URL, and the query does not identify the object.
    pub(super) fn clear_id(&mut self, id: &str) {
        let id = id.split('?').next().unwrap_or(id);
        self.values.remove(id);
        self.remove_all(id.split(['/', ':', '|', ',']));
        self.note_words(id, Word::Identifying);
    }

    fn remove_all<'a>(&mut self, texts: impl Iterator<Item = &'a str>) {
        for text in texts.filter(|text| text.len() >= MIN_HIDDEN_LEN) {
            self.values.remove(text);
        }
    }

    fn note_words(&mut self, text: &str, seen: Word) {
        for word in tokens(text) {
            if let Some(known) = self.words.get_mut(word) {
                *known = seen.max(*known);
            }
        }
    }

    /// Adds the suspects that nothing has cleared to `secrets`, as presumed secrets.
    pub(super) fn add_to(mut self, secrets: &mut Secrets) {
        // A value in a field named like a sensitive attribute can be cleared only by Terraform's
        // output, so set those aside before the bodies' own ids and keys clear the rest.
        let named: Vec<_> = self
            .values
            .extract_if(|_, suspect| suspect.is_named_as_hidden)
            .collect();
        for id in std::mem::take(&mut self.ids) {
            self.clear_id(&id);
        }
        for text in std::mem::take(&mut self.structure) {
            self.clear(&text);
        }
        let seen = |word: &str| self.words.get(word).copied().unwrap_or_default();
        // A value made only of public words, such as `logs-<id>`, reveals nothing and is not a
        // secret.
        let is_new = |word: &str| match seen(word) {
            Word::Unseen => true,
            // A long word that is not plain counts as public only if it is part of an id or
            // address.
            Word::Public => word.len() >= MIN_LEARNED_LEN && !kinds::is_plain(word),
            Word::Identifying => false,
        };
        // Text that is not ASCII is never taken to be made of public words.
        let has_new_word = |text: &str| !text.is_ascii() || tokens(text).any(is_new);
        let others = self.values.iter().filter(|(text, _)| has_new_word(text));
        for (text, suspect) in others.chain(named.iter().map(|(text, suspect)| (text, suspect))) {
            secrets.presume(text, suspect.reach);
            // Pseudonyms keep the words that tie a value to its resource. They never keep the whole
            // value, and in a field named as sensitive they keep only words that look like ids.
            let identifying = tokens(text).filter(|word| {
                seen(word) == Word::Identifying
                    && word.len() < text.len()
                    && (is_id_like(word) || !suspect.is_named_as_hidden)
            });
            secrets.public_words.extend(identifying.map(str::to_owned));
        }
    }
}

fn is_named_as_hidden(leaf: &Leaf<'_>, hidden: &HiddenNames) -> bool {
    if hidden.is_empty() {
        return false;
    }
    let name = comparable(leaf.name);
    // In a key and value pair, the key is the leaf's `parent`.
    hidden.contains(&name) || (name == "value" && hidden.contains(&comparable(leaf.parent)))
}

/// Inserts `text`, and allocates only if it is new.
fn insert(set: &mut HashSet<String>, text: &str) {
    if !set.contains(text) {
        set.insert(text.to_owned());
    }
}
