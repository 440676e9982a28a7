//! Keeps apart the keys that masking or redaction makes look alike.
//!
//! Two keys of one map can both become `‹id›`. Their values would then share a path, and only one
//! would be compared. So all but the first get a number, as in `tags.‹id› #2`. They are numbered in
//! the order of their values, since the order of generated keys differs in every run.
//!
//! A key that holds a secret reads `‹secret›` in both runs, even if it has changed. So it gets a fact
//! of its own, with the secret's digest.

use std::sync::Arc;

use super::attributes::PathFact;
use super::{Gatherer, Provenance};
use crate::model::redact::{SECRET, Safe};
use crate::model::{Content, Fact, FactKind, Path, Subject, Text, Value, Walk};
use crate::parse::mask::MaskLevel;
use crate::parse::run::command_log::{Vertex, VertexId};

/// A fact whose path has a mask in it, with the path as the log has it.
pub(super) struct FactAtMaskedKey<'a> {
    pub raw_path: &'a str,
    pub masked: PathFact,
}

impl Gatherer<'_> {
    pub(super) fn add_at_masked_keys(
        &mut self,
        id: VertexId,
        mut facts: Vec<FactAtMaskedKey<'_>>,
        provenance: Provenance,
    ) {
        // A log can list one attribute twice. As for any other path, the first is kept.
        facts.sort_by_key(|it| (it.raw_path, it.masked.fact_kind));
        facts.dedup_by_key(|it| (it.raw_path, it.masked.fact_kind));

        facts.sort_by(|left, right| order(&left.masked).cmp(&order(&right.masked)));
        number_repeats(facts.iter_mut().map(|it| &mut it.masked.path));
        for FactAtMaskedKey { raw_path, masked } in facts {
            let subject = Subject::Path(masked.path.clone());
            if masked.path.as_str().contains(SECRET) {
                let content = self.secret_key(raw_path, provenance.is_derived);
                let fact = Fact::new(content, masked.fact.walk, masked.fact.line);
                self.add(id, FactKind::SecretKey, subject.clone(), fact);
            }
            self.add(id, masked.fact_kind, subject, masked.fact);
        }
    }

    /// Adds a fact if an instance key in the vertex's address is redacted.
    pub(super) fn secret_instance_key(&mut self, id: VertexId, vertex: &Vertex) {
        let address = self.addresses[id].text();
        if !address.is_ascii() && address.contains(SECRET) {
            let may_be_generated = self.provenances[vertex.block].has_secret;
            let content = self.secret_key(self.log.address(id), may_be_generated);
            let fact = Fact::new(content, Walk::Plan, vertex.planning_line());
            self.add(
                id,
                FactKind::SecretKey,
                Subject::Path(Path::default()),
                fact,
            );
        }
    }

    /// A secret that may be generated gets no digest, and so is reported as not compared.
    fn secret_key(&self, raw: &str, may_be_generated: bool) -> Content {
        let text = if may_be_generated {
            Text::from(Safe::secret())
        } else {
            self.normalizer.secret(raw, MaskLevel::Configured)
        };
        Content::Value(Value::String(text))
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
