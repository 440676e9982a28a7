//! The suspects: values that may be secret, until the log shows that they are public.
//!
//! Suspects come from the HTTP bodies and dumps of resources that may have a sensitive attribute.
//! They arrive as leaves: single keys and values, each with its field's name. To clear a value is
//! to drop it from the suspects because it is public. A suspect that is never cleared is presumed
//! secret, and is redacted.
//!
//! All suspects are collected first, and the public values are then only looked up among them. This
//! avoids building a set of every value that the plan prints.

use foldhash::{HashMap, HashSet};

use super::hidden::{HiddenNames, comparable};
use super::kinds::{self, LeafKind};
use super::leaves::{Leaf, LeafRole};
use super::vocabulary;
use crate::model::Raw;
use crate::model::redact::{MIN_LEARNED_LEN, Reach, SCRUBBED, Secrets};
use crate::model::text::token::{is_id_like, is_opaque, tokens};

/// Shorter values, such as `1` or `on`, are never suspects, because too many other fields have
/// them. This minimum is for a field that is named like a sensitive attribute. In any other field
/// the minimum is the greater `MIN_LEARNED_LEN`. A value of that length can be redacted everywhere
/// without matching ordinary words.
const MIN_SUSPECT_LEN: usize = 3;

/// The minimum for any field in a request of a resource that has a sensitive attribute. It is above
/// the length of an HTTP status.
const MIN_PIN_LEN: usize = 4;

const NAME_SEPARATORS: [char; 4] = ['.', '[', ']', ':'];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ValueOrigin {
    /// In a request that creates or changes something, so the value comes from the configuration.
    Sent,
    /// In a request that reads or deletes something, so its ids come from the state.
    FromState,
    /// In a response or a dump, among the defaults that the server filled in.
    Returned,
}

struct Suspect {
    /// Where the suspect would be redacted: anywhere, or only where it is the whole value of a
    /// field.
    reach: Reach,
    /// Whether the suspect's field is named like an attribute that the plan prints as sensitive.
    has_sensitive_name: bool,
}

#[derive(Default)]
pub(super) struct Suspects {
    values: HashMap<Raw, Suspect>,
    /// Each word in the keys of `values`, with how the log has shown that word in public.
    words: HashMap<Raw, Exposure>,
    /// The ids that the bodies themselves hold. They clear suspects once all suspects are known.
    ids: HashSet<Raw>,
    /// The keys, statuses and other structure in the bodies. They clear suspects as `ids` do.
    structure: HashSet<Raw>,
    /// The attribute paths and block addresses that have been cleared. Every instance repeats them,
    /// and they need clearing only once.
    cleared_attributes: HashSet<Raw>,
    cleared_blocks: HashSet<Raw>,
}

/// How the log has shown a word of a suspect in public. The order matters: a later variant is a
/// stronger sign that the word is no secret. A word keeps the strongest variant that applies.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Exposure {
    /// It has not occurred in any text that was cleared.
    #[default]
    Unseen,
    /// It occurs in a cleared value or name.
    Public,
    /// It is a part of an id or an address, by which a call is tied to its resource.
    Identifying,
}

impl Suspects {
    pub(super) fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Files a leaf as a suspect, an id or structure. `sensitive_names` lists the attributes that
    /// the plan prints as sensitive.
    pub(super) fn add(
        &mut self,
        leaf: Leaf<'_>,
        origin: ValueOrigin,
        sensitive_names: &HiddenNames,
    ) {
        let text = leaf.text;
        if text.len() < MIN_SUSPECT_LEN {
            return;
        }
        if leaf.role == LeafRole::Key {
            return insert(&mut self.structure, text);
        }
        let has_sensitive_name = has_sensitive_name(&leaf, sensitive_names);
        // A field named like a sensitive attribute is a suspect whatever its shape, unless it holds
        // only a boolean or Terraform's placeholder.
        if has_sensitive_name && !matches!(text, "true" | "false" | "(sensitive value)") {
            return self.add_with_parts(text, origin, has_sensitive_name);
        }
        // Skip a string of several lines, because its parts arrive as leaves of their own.
        if leaf.role == LeafRole::Document {
            return;
        }
        // What is sent for a sensitive document has the names of that document's own keys. A short
        // value in a URL's query, as in `?alt=json`, is an option of the API instead.
        let may_be_in_sensitive = origin == ValueOrigin::Sent
            && !sensitive_names.is_empty()
            && !leaf.name.starts_with('?');
        let min_len = if may_be_in_sensitive {
            MIN_PIN_LEN
        } else {
            MIN_LEARNED_LEN
        };
        match kinds::of(&leaf) {
            LeafKind::Reference => insert(&mut self.ids, text),
            // An id is public only if the server chose it. An id that the configuration sends, or
            // that is already a suspect, may be a credential.
            LeafKind::Id if origin != ValueOrigin::Sent && !self.values.contains_key(text) => {
                insert(&mut self.ids, text);
            }
            LeafKind::Structure => insert(&mut self.structure, text),
            LeafKind::Message if origin == ValueOrigin::Returned => {}
            _ if text.len() < min_len => {}
            LeafKind::Id | LeafKind::Message | LeafKind::FreeText => {
                self.add_with_parts(text, origin, has_sensitive_name)
            }
        }
    }

    /// Adds `text` as a suspect, and also each part of it that looks like a credential.
    fn add_with_parts(&mut self, text: &str, origin: ValueOrigin, has_sensitive_name: bool) {
        let may_be_server_default =
            origin != ValueOrigin::Sent && !has_sensitive_name && kinds::is_plain(text);
        let reach = if may_be_server_default || text.len() < MIN_LEARNED_LEN {
            Reach::WholeValue
        } else {
            Reach::Anywhere
        };
        self.add_value(text, reach, has_sensitive_name);
        // Do not split a value that `tflogdiff scrub` has already redacted. The digits in its
        // `REDACTED_1a2b3c4d` would look like a credential.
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

    /// Adds a word of a longer text, which has no field name, as a suspect to redact wherever it
    /// occurs.
    pub(super) fn add_word(&mut self, word: &str) {
        let has_sensitive_name = false;
        self.add_value(word, Reach::Anywhere, has_sensitive_name);
    }

    /// Adds a suspect without classifying it first. Words of Terraform's own messages are left out.
    fn add_value(&mut self, text: &str, reach: Reach, has_sensitive_name: bool) {
        if let Some(suspect) = self.values.get_mut(text) {
            suspect.reach = suspect.reach.max(reach);
            suspect.has_sensitive_name |= has_sensitive_name;
        } else if !vocabulary::contains(text) {
            self.words
                .extend(tokens(text).map(|word| (word.into(), Exposure::Unseen)));
            let suspect = Suspect {
                reach,
                has_sensitive_name,
            };
            self.values.insert(text.into(), suspect);
        }
    }

    /// Clears a value that Terraform itself prints.
    pub(super) fn clear(&mut self, text: &str) {
        self.values.remove(text.trim());
        self.note_words(text, Exposure::Public);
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
            self.cleared_blocks.insert(block.into());
            self.note_words(block, Exposure::Public);
            self.remove_all(block.split(NAME_SEPARATORS));
        }
        self.values.remove(address.trim());
        self.remove_all(address.split('"').chain(keys.split(NAME_SEPARATORS)));
        // Only the instance keys identify the resource. The words of its type are in many
        // addresses.
        self.note_words(keys, Exposure::Identifying);
    }

    /// Clears the name of an attribute that a plan prints. A request may use that name as a value,
    /// as in `AttributeName=DisplayName`.
    pub(super) fn clear_attribute(&mut self, path: &str) {
        if self.cleared_attributes.contains(path) {
            return;
        }
        self.cleared_attributes.insert(path.into());
        self.clear_name(path);
        let capitalized = |word: &str| {
            let (first, rest) = word.split_at_checked(1).unwrap_or((word, ""));
            first.to_ascii_uppercase() + rest
        };
        self.values.remove(
            path.split('_')
                .map(capitalized)
                .collect::<String>()
                .as_str(),
        );
    }

    /// Clears an id and its parts, which can be other ids or names. A query string is not cleared:
    /// the id of an `http` data source is its URL, and the query does not identify the object.
    pub(super) fn clear_id(&mut self, id: &str) {
        let id = id.split('?').next().unwrap_or(id);
        self.values.remove(id);
        self.remove_all(id.split(['/', ':', '|', ',']));
        self.note_words(id, Exposure::Identifying);
    }

    fn remove_all<'a>(&mut self, texts: impl Iterator<Item = &'a str>) {
        for text in texts.filter(|text| text.len() >= MIN_SUSPECT_LEN) {
            self.values.remove(text);
        }
    }

    fn note_words(&mut self, text: &str, seen: Exposure) {
        for word in tokens(text) {
            if let Some(known) = self.words.get_mut(word) {
                *known = seen.max(*known);
            }
        }
    }

    /// Adds the suspects that nothing has cleared to `secrets`, as presumed secrets.
    pub(super) fn add_to(mut self, secrets: &mut Secrets) {
        // A value in a field named like a sensitive attribute can be cleared only by Terraform's
        // output. Set such values aside before the bodies' own ids and keys clear the rest.
        let named: Vec<_> = self
            .values
            .extract_if(|_, suspect| suspect.has_sensitive_name)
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
        let may_be_secret = |word: &str| match seen(word) {
            Exposure::Unseen => true,
            // A long word that is not plain letters could be a credential. Such a word may be
            // secret even if it occurs in a cleared value. It is safe only as part of an id or an
            // address.
            Exposure::Public => word.len() >= MIN_LEARNED_LEN && !kinds::is_plain(word),
            Exposure::Identifying => false,
        };
        // Text that is not ASCII is never taken to be made of public words.
        let has_secret_word = |text: &str| !text.is_ascii() || tokens(text).any(may_be_secret);
        let others = self.values.iter().filter(|(text, _)| has_secret_word(text));
        for (text, suspect) in others.chain(named.iter().map(|(text, suspect)| (text, suspect))) {
            secrets.presume(text, suspect.reach);
            // `tflogdiff scrub` replaces a presumed secret with made-up text, but keeps any
            // `public_words` in it, so that the value can still be tied to its resource. A word
            // that is the whole value is not added to `public_words`. From a field named like a
            // sensitive attribute, only words that look like ids are added.
            let identifying = tokens(text).filter(|word| {
                seen(word) == Exposure::Identifying
                    && word.len() < text.len()
                    && (is_id_like(word) || !suspect.has_sensitive_name)
            });
            secrets.public_words.extend(identifying.map(str::to_owned));
        }
    }
}

fn has_sensitive_name(leaf: &Leaf<'_>, sensitive_names: &HiddenNames) -> bool {
    if sensitive_names.is_empty() {
        return false;
    }
    let name = comparable(leaf.name);
    // In a key and value pair, the key is the leaf's `parent`.
    sensitive_names.contains(&name)
        || (name == "value" && sensitive_names.contains(&comparable(leaf.parent)))
}

/// Inserts `text`, and allocates only if it is new.
fn insert(set: &mut HashSet<Raw>, text: &str) {
    if !set.contains(text) {
        set.insert(text.into());
    }
}
