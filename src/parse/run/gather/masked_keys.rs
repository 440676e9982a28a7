//! Keeps apart the map keys that masking or redaction makes look alike.
//!
//! Two keys of one map can both become `‹id›`. Their values would then share a path, and only one
//! would be compared. So all but the first get a number, as in `tags.‹id› #2`. They are numbered in
//! the order of their values, since the order of generated keys differs in every run.

use std::sync::Arc;

use super::Gatherer;
use super::attributes::PathFact;
use crate::model::{Path, Subject, Value};
use crate::parse::run::command_log::VertexId;

/// A fact whose path has a mask in it, with the path as the log has it.
pub(super) struct FactAtMaskedKey<'a> {
    pub raw_path: &'a str,
    pub masked: PathFact,
}

impl Gatherer<'_> {
    pub(super) fn add_at_masked_keys(&mut self, id: VertexId, mut facts: Vec<FactAtMaskedKey<'_>>) {
        // A log can list one attribute twice. As for any other path, the first is kept.
        facts.sort_by_key(|it| (it.raw_path, it.masked.fact_kind));
        facts.dedup_by_key(|it| (it.raw_path, it.masked.fact_kind));

        facts.sort_by(|left, right| order(&left.masked).cmp(&order(&right.masked)));
        number_repeats(facts.iter_mut().map(|it| &mut it.masked.path));
        for FactAtMaskedKey { masked, .. } in facts {
            self.add(
                id,
                masked.fact_kind,
                Subject::Path(masked.path),
                masked.fact,
            );
        }
    }
}

fn order(masked: &PathFact) -> impl Ord {
    let fact = masked.fact.view();
    (&masked.path, masked.fact_kind, fact.value(), fact.before())
}

/// Numbers the parameters of a request whose masked paths are alike.
pub(super) fn number_parameters(parameters: &mut [(Path, Arc<Value>)]) {
    parameters.sort();
    number_repeats(parameters.iter_mut().map(|(path, _)| path));
}

/// Gives each path that repeats the one before it a number, from 2.
fn number_repeats<'a>(paths: impl Iterator<Item = &'a mut Path>) {
    let mut first = Path::default();
    let mut count = 0;
    for path in paths {
        if *path == first {
            count += 1;
            *path = first.numbered(count);
        } else {
            first = path.clone();
            count = 1;
        }
    }
}
