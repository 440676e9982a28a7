//! Resolves a name in the log to a vertex, and adds the vertex if it is new.
//!
//! A vertex is one address in Terraform's graph. The graph can have several nodes for it, each with
//! its own name: `aws_instance.web`, `aws_instance.web (expand)` and `aws_instance.web (destroy)`
//! all resolve to the same vertex. Old releases also leave out the module.

use std::cell::Cell;

use foldhash::HashMap;

use crate::model::Layout;
use crate::parse::run::command_log::{CommandLog, Vertex, VertexId};
use crate::parse::terraform::addresses::{self, CanonicalName, NodeRole, without_expand};
use crate::parse::terraform::{Attribute, ValueSource};

/// How many vertices in modules are considered for a name that lacks its module.
const MAX_MATCHES: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum Resolved {
    Vertex {
        id: VertexId,
        /// The vertex with the same address but no instance keys.
        block: VertexId,
        /// Which of the vertex's nodes the name is for.
        role: NodeRole,
    },
    /// The node that ends a walk.
    Root,
    /// Any other node that Terraform adds for its own use.
    Bookkeeping,
}

#[derive(Default)]
pub(super) struct Names {
    /// The vertex that was last found by its address. One line often gives several events about
    /// its vertex, so trying that first saves most lookups.
    latest: Cell<VertexId>,
    /// A cache of the names that are not plain addresses, so that each is parsed only once.
    parsed: HashMap<Box<str>, Resolved>,
    /// Vertices in modules, by their address inside the module. Filled only for an old release,
    /// whose records have Go's standard header (`has_old_header`).
    by_local_part: HashMap<Box<str>, Vec<VertexId>>,
    /// Attributes from the diff that 0.11 and earlier dump to the log, which names instances
    /// without their module. The attributes are held until the command ends and all instances are
    /// known.
    unplaced: Vec<(String, Vec<Attribute>)>,
}

impl Resolved {
    pub(super) fn vertex(self) -> Option<VertexId> {
        match self {
            Resolved::Vertex { id, .. } => Some(id),
            _ => None,
        }
    }
}

impl Names {
    /// The vertex of that name, which is added if it is new.
    pub(super) fn resolve(&mut self, name: &str, log: &mut CommandLog) -> Resolved {
        if name == "root" {
            return Resolved::Root;
        }
        if let Some(resolved) = self.look_up(name, log) {
            return resolved;
        }
        let resolved = match addresses::canonical(name) {
            CanonicalName::Vertex(address, role) => {
                let id = self.add(&address, log);
                let resolved = Resolved::Vertex {
                    id,
                    block: log.block_of(id),
                    role,
                };
                // `look_up` finds a plain address, with or without ` (expand)`, among the vertices,
                // so it needs no cache entry.
                if address == without_expand(&addresses::unescaped(name)).0 {
                    self.latest.set(id);
                    return resolved;
                }
                resolved
            }
            CanonicalName::Root => Resolved::Root,
            CanonicalName::Bookkeeping => Resolved::Bookkeeping,
        };
        self.parsed.insert(name.into(), resolved);
        resolved
    }

    /// What a name resolves to, if that is known without parsing it.
    fn look_up(&self, name: &str, log: &CommandLog) -> Option<Resolved> {
        let found = |id, vertex: &Vertex, role| {
            self.latest.set(id);
            Some(Resolved::Vertex {
                id,
                block: vertex.block,
                role,
            })
        };
        if let Some((address, vertex)) = log.vertices.get_index(self.latest.get())
            && address == name
        {
            return found(self.latest.get(), vertex, NodeRole::Itself);
        }
        let unescaped = addresses::unescaped(name);
        let (address, role) = without_expand(&unescaped);
        // A name that still ends in `)` has another suffix, such as ` (destroy)`. It cannot be a
        // vertex's address, so only the cache can know it.
        if !address.ends_with(')')
            && let Some((id, _, vertex)) = log.vertices.get_full(address)
        {
            return found(id, vertex, role);
        }
        self.parsed.get(name).copied()
    }

    /// The existing vertex that a word of a message names. Never adds one.
    pub(super) fn known(&self, word: &str, log: &CommandLog) -> Option<VertexId> {
        let word = word
            .strip_prefix('"')
            .and_then(|quoted| quoted.strip_suffix('"'))
            .unwrap_or(word);
        self.look_up(word, log)?.vertex()
    }

    /// Like [`Self::resolve`], for a name that an old release may have written without its module.
    /// Of several vertices that fit, the last that is running is chosen, or else the first.
    pub(super) fn locate(&mut self, name: &str, log: &mut CommandLog) -> Option<VertexId> {
        let candidates = if log.tally.has_old_header {
            self.candidates_for(name, log)
        } else {
            Vec::new()
        };
        let is_in_flight = |id: &&VertexId| {
            log.vertices[**id]
                .visits
                .last()
                .is_some_and(|visit| visit.is_in_flight())
        };
        match candidates.iter().rfind(is_in_flight).or(candidates.first()) {
            Some(id) => Some(*id),
            None => self.resolve(name, log).vertex(),
        }
    }

    /// Holds the attributes of a diff dump for `place_held_attributes`.
    pub(super) fn place_later(&mut self, name: &str, attributes: Vec<Attribute>) {
        self.unplaced.push((name.to_owned(), attributes));
    }

    /// Gives each held list of attributes to its vertex, if exactly one vertex matches the name.
    pub(super) fn place_held_attributes(mut self, log: &mut CommandLog) {
        for (name, attributes) in std::mem::take(&mut self.unplaced) {
            if let [only] = self.candidates_for(&name, log)[..] {
                let attribute_list = &mut log.vertices[only].attribute_list;
                // A later dump replaces an earlier one.
                attribute_list.forget(ValueSource::DiffDump);
                attribute_list.add(ValueSource::DiffDump, attributes, &mut log.values);
            }
        }
    }

    /// The vertices, in any module, that a name without a module could mean.
    fn candidates_for(&self, name: &str, log: &CommandLog) -> Vec<VertexId> {
        let CanonicalName::Vertex(address, _) = addresses::canonical(name) else {
            return Vec::new();
        };
        let in_modules = self
            .by_local_part
            .get(address.as_str())
            .into_iter()
            .flatten()
            .copied();
        log.vertices
            .get_index_of(address.as_str())
            .into_iter()
            .chain(in_modules.take(MAX_MATCHES))
            .collect()
    }

    /// The vertex with this address, which is added if it is new. An instance's block, the same
    /// address without keys, is added before the instance.
    fn add(&mut self, address: &str, log: &mut CommandLog) -> VertexId {
        if let Some(id) = log.vertices.get_index_of(address) {
            return id;
        }
        let layout = Layout::of(address);
        // Rekeying with an empty key drops the instance keys.
        let block = (!layout.is_block()).then(|| self.add(&layout.rekeyed(address, ""), log));
        let id = log.vertices.len();
        if log.tally.has_old_header && address.starts_with("module.") {
            self.by_local_part
                .entry(layout.local_part(address).into())
                .or_default()
                .push(id);
        }
        log.vertices.insert(
            address.into(),
            Vertex {
                layout,
                block: block.unwrap_or(id),
                ..Vertex::default()
            },
        );
        id
    }
}
