//! What each block depends on, seen through variables, locals and outputs, and what that means for its values.

use std::collections::BTreeMap;

use crate::address::{self, Kind};
use crate::model::LineNumber;
use crate::run::learn::SHORTEST_ID;
use crate::run::trace::{Trace, VertexId};
use crate::terraform::knowledge::{self, Generates};

/// How generated values can reach a vertex.
#[derive(Clone, Copy, Default)]
pub(super) struct Influence {
    /// It depends on a managed resource, so its values can hold what that generated.
    pub is_derived: bool,
    /// It depends on a value generated in an earlier run, which a plan then shows as known.
    pub is_stale: bool,
    /// It depends on a value generated in this run that the log never shows, so none can be recognised.
    pub is_hidden: bool,
    pub has_secret: bool,
}

pub(super) struct Graph {
    /// By block: resources, data sources and modules, with the line of the reference that leads to each.
    dependencies: Vec<Vec<(VertexId, LineNumber)>>,
    /// By block: what it passes on to its dependents.
    sources: Vec<Influence>,
    pub has_edges: bool,
}

impl Influence {
    pub(super) fn with(self, other: Influence) -> Influence {
        Influence {
            is_derived: self.is_derived || other.is_derived,
            is_stale: self.is_stale || other.is_stale,
            is_hidden: self.is_hidden || other.is_hidden,
            has_secret: self.has_secret || other.has_secret,
        }
    }
}

impl Graph {
    pub(super) fn new(trace: &Trace) -> Self {
        let mut sources = vec![Influence::default(); trace.vertices.len()];
        for (id, address, vertex) in trace.leaves().filter(|(_, address, _)| address::kind(address) == Kind::Resource) {
            let resource_type = address::resource_type(address).unwrap_or("");
            let generates = knowledge::generates(resource_type);
            let is_shown = vertex.new_id.as_ref().is_some_and(|(id, _)| id.len() >= SHORTEST_ID)
                || knowledge::has_recognisable_id(resource_type);
            let own = Influence {
                is_derived: true,
                is_stale: generates.is_some() && vertex.old_id.is_some(),
                is_hidden: !vertex.applied.is_empty()
                    && generates
                        .is_some_and(|kind| kind == Generates::Hidden || kind != Generates::Secret && !is_shown),
                has_secret: generates.is_some_and(|kind| matches!(kind, Generates::Secret | Generates::Hidden)),
            };
            let block = trace.block_of(id);
            sources[block] = sources[block].with(own);
        }
        let dependencies = resolve(trace);
        Self { has_edges: trace.vertices.values().any(|vertex| !vertex.references.is_empty()), dependencies, sources }
    }

    pub(super) fn dependencies(&self, block: VertexId) -> &[(VertexId, LineNumber)] {
        &self.dependencies[block]
    }

    pub(super) fn influence(&self, block: VertexId) -> Influence {
        let direct = self.dependencies[block].iter().map(|(target, _)| *target);
        // A data source hands on what it was given, as a template does.
        let through_data =
            direct.clone().filter(|target| !self.sources[*target].is_derived).flat_map(|data| &self.dependencies[data]);
        direct
            .chain(through_data.map(|(target, _)| *target))
            .fold(Influence::default(), |sum, target| sum.with(self.sources[target]))
    }
}

/// Follows references through the vertices that only pass values on. Each is resolved once, without recursion.
fn resolve(trace: &Trace) -> Vec<Vec<(VertexId, LineNumber)>> {
    let passes_on =
        |id: VertexId| matches!(address::kind(trace.address(id)), Kind::Variable | Kind::Local | Kind::Output);
    let mut resolved = vec![Vec::new(); trace.vertices.len()];
    let mut is_seen = vec![false; trace.vertices.len()];
    for start in 0..trace.vertices.len() {
        let mut pending = vec![(start, false)];
        while let Some((id, is_ready)) = pending.pop() {
            let references = &trace.vertices[id].references;
            if is_ready {
                let mut found = BTreeMap::new();
                for (&target, &line) in references {
                    match address::kind(trace.address(target)) {
                        _ if passes_on(target) => found.extend(resolved[target].iter().map(|(far, _)| (*far, line))),
                        Kind::Resource | Kind::Data | Kind::Module => drop(found.insert(target, line)),
                        _ => {}
                    }
                }
                found.remove(&id);
                resolved[id] = found.into_iter().collect();
            } else if !std::mem::replace(&mut is_seen[id], true) {
                pending.push((id, true));
                pending.extend(references.keys().filter(|target| passes_on(**target)).map(|target| (*target, false)));
            }
        }
    }
    resolved
}
