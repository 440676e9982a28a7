//! Turns a `CommandLog` into the `Facts` on which a comparison rests.
//!
//! A fact is something that the command did, with noise such as generated ids masked, so that two
//! runs that did the same give equal facts. This file drives the gathering and adds the facts about
//! Terraform's graph: which vertices exist and what they refer to. Each submodule adds other kinds.
//!
//! A vertex is an object in Terraform's graph, such as a resource instance, and a walk is one pass
//! over that graph. A block is a vertex whose address has no instance keys, such as `a_b.c` for
//! `a_b.c[0]`. A fact's key is its vertex, its kind and its `Subject`, such as an attribute's path.

mod actions;
mod attributes;
mod calls;
mod masked_keys;
mod memo;
mod outputs;
mod parameters;
mod provisioners;
mod reasons;
mod simple_facts;
mod test_runs;
mod values;
mod warnings;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::command_log::{CommandLog, Vertex, VertexId};
use super::provenance::{self, Provenance};
use super::redacted_log::RedactedLog;
use crate::model::{
    Address, Content, Exchange, Fact, FactKind, FactTableBuilder, Facts, Path, StoredFact, Subject,
    Value, VertexKind, Walk,
};
use crate::parse::mask::{MaskLevel, Normalizer};
use crate::parse::providers;
use crate::parse::terraform::Milestone;

struct Gatherer<'a> {
    log: &'a CommandLog,
    normalizer: &'a Normalizer,
    addresses: &'a [Address],
    /// Which generated values can reach each block, indexed by the block's `VertexId`.
    provenances: Vec<Provenance>,
    /// The log shows references between blocks.
    has_edges: bool,
    /// The log does not say which values are sensitive, so every value is redacted as a secret.
    hides_all_values: bool,
    /// The variables that the command line sets.
    arguments: Vec<VertexId>,
    /// The facts of the saved plan that this command applies, if the same log holds that plan.
    plan: Option<&'a Facts>,
    /// The facts gathered so far. If two have the same key, the first is kept.
    table: FactTableBuilder,
    /// Instances of a type share their attribute paths, so each path is masked and stored once.
    paths: RefCell<memo::Paths>,
    /// A cache of the facts of recent attributes, by their index in `CommandLog::values`.
    stored: memo::ByAttribute<StoredFact>,
    /// A cache of what `new_value` gave for recent elements of lists.
    elements: RefCell<memo::ByAttribute<(Value, Option<Value>)>>,
}

pub(super) fn facts(redacted: &RedactedLog, exchanges: &[Exchange], plan: Option<&Facts>) -> Facts {
    let RedactedLog {
        log,
        normalizer,
        addresses,
    } = redacted;
    let has_edges = log
        .vertices
        .values()
        .any(|vertex| !vertex.references.is_empty());
    let provenances = provenance::provenances(log);
    let arguments = log
        .simple_facts(FactKind::Argument)
        .filter_map(|argument| argument.vertex)
        .collect();
    let mut gatherer = Gatherer {
        arguments,
        log,
        normalizer,
        addresses,
        provenances,
        has_edges,
        hides_all_values: log.has(Milestone::SensitivityUnmarked),
        plan,
        table: table_for(log),
        paths: RefCell::default(),
        stored: memo::ByAttribute::new(),
        elements: RefCell::new(memo::ByAttribute::new()),
    };
    // Skip the next facts for `terraform test`. It walks the configuration once for each `run`
    // block, so several facts would have the same key.
    if !log.is_test() {
        for (id, vertex) in log.vertices.values().enumerate() {
            gatherer.existence(id, vertex);
            gatherer.dependencies(id, vertex);
            // A parent only groups instances, which have the actions and values.
            if !vertex.is_parent {
                // `refresh` works out a whole plan, and then keeps only what it read.
                if log.name != "refresh" {
                    gatherer.actions(id, vertex);
                }
                gatherer.secret_instance_key(id, vertex);
                gatherer.sdk_warnings(id, vertex);
                gatherer.values(id, vertex);
            }
        }
        gatherer.reasons();
        gatherer.unrecognised();
        gatherer.provisioners();
        gatherer.ignored_failures();
    }
    gatherer.simple_facts();
    gatherer.failed_test_runs();
    gatherer.warnings();
    gatherer.warning_details();
    gatherer.failed_checks();
    let calls = calls::gather(&gatherer, exchanges);
    Facts {
        // The caller fills this in.
        coverage: Default::default(),
        totals: gatherer.totals(),
        doomed_objects: gatherer.doomed_objects().into(),
        table: gatherer.table.finish(),
        calls,
        state: state_digest(log),
        // A digest of the home folder and the working folders that the log names.
        home: (!log.local_folders.is_empty())
            .then(|| FixedState::default().hash_one(&log.local_folders)),
    }
}

/// An empty table with room for the facts that a log is likely to give.
fn table_for(log: &CommandLog) -> FactTableBuilder {
    /// That it exists, its planned action and its applied action.
    const FACTS_OF_INSTANCE: usize = 3;
    let facts = log
        .vertices
        .values()
        .map(|vertex| FACTS_OF_INSTANCE + vertex.attribute_list.len() + vertex.references.len());
    let distinct = FACTS_OF_INSTANCE + log.values.attributes().len();
    FactTableBuilder::with_capacity(log.vertices.len(), facts.sum(), distinct)
}

/// A digest of the ids that resources such as `random_pet` had in the state before the command.
/// Two commands with the same digest started from the same generated values.
fn state_digest(log: &CommandLog) -> Option<u64> {
    let generators = log.leaves().filter(|(id, _, vertex)| {
        vertex.old_id.is_some()
            && log
                .resource_type(*id)
                .and_then(providers::generates)
                .is_some()
    });
    let ids: BTreeSet<_> = generators
        .filter_map(|(.., vertex)| Some(log.old_id(vertex)?.0))
        .collect();
    (!ids.is_empty()).then(|| FixedState::default().hash_one(ids))
}

impl Gatherer<'_> {
    fn add(&mut self, id: VertexId, fact_kind: FactKind, subject: Subject, fact: Fact) {
        self.table
            .add(Some(&self.addresses[id]), fact_kind, subject, fact);
    }

    fn masked_path(&self, path: &str) -> Path {
        let mask = || Path::from_text(self.normalizer.normalize(path, MaskLevel::Configured));
        self.paths.borrow_mut().get_or(path, mask)
    }

    fn is_destroy(&self) -> bool {
        self.log.name == "destroy" || self.log.last_walk() == Walk::Destroy
    }

    fn apply_walk(&self) -> Walk {
        self.log
            .span(Walk::Apply)
            .map_or(Walk::Apply, |span| span.walk)
    }

    /// Adds the fact that a resource instance, a data source or a root output exists. Any other
    /// block, except a provider, gets the fact that it is declared. A resource block that only
    /// groups instances gets neither.
    fn existence(&mut self, id: VertexId, vertex: &Vertex) {
        let Some(line) = vertex.planning_line() else {
            return;
        };
        let layout = &vertex.layout;
        let present = |walk| Fact::new(Content::Present, walk, Some(line));
        let is_resource_or_data = layout.kind.has_provider();
        if (is_resource_or_data || layout.is_root_output()) && !vertex.is_parent {
            self.add(id, FactKind::Exists, Subject::Itself, present(Walk::Plan));
        } else if layout.is_block() && !is_resource_or_data && layout.kind != VertexKind::Provider {
            self.add(
                id,
                FactKind::Declared,
                Subject::Itself,
                present(Walk::Validate),
            );
        }
    }

    /// Adds a fact for each block that a vertex refers to.
    fn dependencies(&mut self, id: VertexId, vertex: &Vertex) {
        // References from and to these two kinds are not compared.
        let has_dependencies =
            |kind: VertexKind| !matches!(kind, VertexKind::Provider | VertexKind::Other);
        if !has_dependencies(vertex.layout.kind) {
            return;
        }
        // Each fact names a walk. Use the first that is not `Setup` or `Input`.
        let mut walks = self.log.walks.iter().map(|span| span.walk);
        let walk = walks.find(|walk| *walk > Walk::Input).unwrap_or(Walk::Plan);
        for &(target, line) in &vertex.references {
            // A dead end is a variable, local or output (`passes_on`) that refers to nothing and
            // that the command line does not set. References to a dead end are left out.
            let is_dead_end = self.log.kind(target).passes_on()
                && self.log.vertices[target].references.is_empty()
                && !self.arguments.contains(&target);
            if has_dependencies(self.log.kind(target)) && !is_dead_end {
                self.add(
                    id,
                    FactKind::DependsOn,
                    Subject::Vertex(self.addresses[target].clone()),
                    Fact::new(Content::Present, walk, Some(line)),
                );
            }
        }
    }
}
