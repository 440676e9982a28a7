//! Works out which kinds of generated value can reach each block of the configuration through its
//! references. A generated value is one that a resource or its API makes, such as an id.
//!
//! References are followed through variables, locals, outputs, modules and data sources. The result
//! decides how strongly a block's values are masked, that is, how much of them is replaced as
//! noise. A value that comes only from the configuration can be compared exactly, but one built
//! from another resource may differ in every run.

use crate::model::VertexKind;
use crate::parse::providers::{self, Generates};
use crate::parse::run::command_log::{CommandLog, VertexId};
use crate::parse::run::generated_values::MIN_ID_LEN;

/// Which kinds of generated value can reach a block. "It" in each field is that block.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Provenance {
    /// It depends on a managed resource, so its values can hold what that resource generated.
    pub is_derived: bool,
    /// It depends on a resource behind an API, which may have assigned values such as an IP
    /// address.
    pub is_assigned: bool,
    /// It depends on a value generated in an earlier run, which a plan then shows as known.
    pub is_stale: bool,
    /// It depends on a value generated in this run that the log never shows, so masking cannot
    /// recognise that value.
    pub is_hidden: bool,
    /// Like `is_hidden`, for a value generated in an earlier run.
    pub was_hidden: bool,
    /// It depends on a resource that may generate a secret, such as `random_password`.
    pub has_secret: bool,
    /// It depends on a generated value that the log never shows and that has no recognisable shape,
    /// such as an element of a shuffled list.
    pub has_plain_hidden: bool,
}

impl Provenance {
    pub(super) fn with(self, other: Provenance) -> Provenance {
        Provenance {
            is_derived: self.is_derived || other.is_derived,
            is_assigned: self.is_assigned || other.is_assigned,
            is_stale: self.is_stale || other.is_stale,
            is_hidden: self.is_hidden || other.is_hidden,
            was_hidden: self.was_hidden || other.was_hidden,
            has_secret: self.has_secret || other.has_secret,
            has_plain_hidden: self.has_plain_hidden || other.has_plain_hidden,
        }
    }
}

/// The generated values that reach each block, indexed by `VertexId`.
pub(super) fn provenances(log: &CommandLog) -> Vec<Provenance> {
    let made = made_by_each_block(log);
    // Variables, locals and outputs pass values on, and so do modules. A data source can pass its
    // arguments on to its result, as a template does.
    let passes_on = |id: VertexId| {
        log.kind(id).passes_on() || matches!(log.kind(id), VertexKind::Data | VertexKind::Module)
    };
    let mut received = vec![Provenance::default(); log.vertices.len()];
    for id in log.reference_graph().dependencies_first() {
        // `targets` are the blocks that this block refers to.
        let from_references = log.vertices[id].targets().map(|target| {
            if passes_on(target) {
                received[target]
            } else {
                // A resource such as `terraform_data` passes on any API-assigned value that it was
                // given. For the other flags, only what the resource makes itself counts.
                let is_assigned = made[target].is_assigned || received[target].is_assigned;
                Provenance {
                    is_assigned,
                    ..made[target]
                }
            }
        });
        received[id] = from_references.fold(Provenance::default(), Provenance::with);
    }
    received
}

/// The generated values that each resource block makes itself, indexed by `VertexId`.
fn made_by_each_block(log: &CommandLog) -> Vec<Provenance> {
    let mut made = vec![Provenance::default(); log.vertices.len()];
    // `leaves` gives the instances. Those of one type are mostly adjacent, so `generates` is looked
    // up only when the type changes. It is `None` except for types such as `random_pet`.
    let mut last_type = None;
    let mut generates = None;
    for (id, _, vertex) in log
        .leaves()
        .filter(|(.., vertex)| vertex.layout.kind == VertexKind::Resource)
    {
        let resource_type = log.resource_type(id);
        if resource_type != last_type {
            last_type = resource_type;
            generates = resource_type.and_then(providers::generates);
        }
        // Whether the log fails to show the generated value, given the instance's id if the log has
        // it. An id shorter than `MIN_ID_LEN` is never masked, so it counts as not shown.
        let is_unseen = |id: Option<(&str, _)>| match generates {
            Some(Generates::Hidden | Generates::Key) => true,
            Some(Generates::Id | Generates::EncodedId) => {
                id.is_none_or(|(id, _)| id.len() < MIN_ID_LEN)
            }
            Some(Generates::RecognisableId | Generates::Secret) | None => false,
        };
        made[vertex.block] = made[vertex.block].with(Provenance {
            is_derived: true,
            // Only generators such as `random_pet` are taken to have no API behind them.
            is_assigned: generates.is_none(),
            is_stale: generates.is_some() && vertex.old_id.is_some(),
            // The value is from this run if the instance was applied, and otherwise from the state.
            is_hidden: is_unseen(log.new_id(vertex)) && !vertex.applied.is_empty(),
            was_hidden: is_unseen(log.old_id(vertex)) && vertex.applied.is_empty(),
            has_secret: matches!(
                generates,
                Some(Generates::Secret | Generates::Hidden | Generates::Key)
            ),
            // A key is never shown either, but it can be recognised by its shape.
            has_plain_hidden: generates != Some(Generates::Key) && is_unseen(log.new_id(vertex)),
        });
    }
    made
}
