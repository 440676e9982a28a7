//! Gathers the facts about values: resource attributes and the ids of data sources.
//!
//! Generated values such as ids differ between runs that did the same thing. So they are masked:
//! replaced by a fixed text. A vertex is an object in Terraform's graph. Its `Provenance` says
//! which generated values can reach it, and so how strongly its values are masked. A value that
//! masking cannot make comparable becomes `Uncertain`, which never counts as a difference.
//!
//! The flags of `Provenance` say what a vertex depends on: any managed resource (`is_derived`), one
//! whose API may assign values (`is_assigned`), a value that an earlier run generated (`is_stale`),
//! or a generated value that the log never shows (`is_hidden`, or `was_hidden` if it is from an
//! earlier run).

use super::{Gatherer, Provenance};
use crate::model::redact::Safe;
use crate::model::text::is_number;
use crate::model::text::token::{is_opaque, tokens};
use crate::model::{
    Action, Content, Fact, FactKind, Path, Raw, Subject, Text, Value, VertexKind, Walk,
};
use crate::parse::mask::MaskLevel;
use crate::parse::run::command_log::{Vertex, VertexId};
use crate::parse::terraform::{PlanSource, Printed, ValueSource};

/// A number with up to this many digits, such as a port or a size, is taken to be configured.
const MAX_PLAIN_DIGITS: usize = 5;

impl Gatherer<'_> {
    pub(super) fn values(&mut self, id: VertexId, vertex: &Vertex) {
        let provenance = self.provenances[vertex.block];
        if vertex.layout.kind == VertexKind::Output {
            return self.output(id, vertex, provenance);
        }
        let log = self.log;
        let listed = |source| log.listed_by(vertex, source);
        if vertex.attribute_list.has(ValueSource::Drift) {
            // Drifted values come from the API, so they are masked like any value that an API
            // assigned.
            self.attributes(
                id,
                FactKind::Drift,
                listed(ValueSource::Drift),
                Walk::Plan,
                Provenance {
                    is_derived: true,
                    is_assigned: true,
                    ..Provenance::default()
                },
            );
        }
        // A log can list a vertex's attributes in several places, or sources. Only the last source
        // counts, since they are sorted by precedence.
        match vertex.attribute_list.sources().next_back() {
            None | Some(ValueSource::Drift) => {}
            // Releases up to 0.11 print the attributes as a change starts.
            Some(source @ ValueSource::Applying) => {
                // If the start of the log is missing (`is_tail`), so are the references. Assume
                // then that any value may come from another resource.
                let provenance = Provenance {
                    is_derived: provenance.is_derived || log.is_tail(),
                    is_assigned: provenance.is_assigned || log.is_tail(),
                    ..provenance
                };
                self.attributes(
                    id,
                    FactKind::Attribute,
                    listed(source),
                    self.apply_walk(),
                    provenance,
                );
            }
            Some(source) => {
                // A plan shows a generated value only if an earlier run made it.
                let provenance = Provenance {
                    is_derived: provenance.is_stale,
                    is_assigned: provenance.is_assigned,
                    ..Provenance::default()
                };
                self.attributes(
                    id,
                    FactKind::Attribute,
                    listed(source),
                    Walk::Plan,
                    provenance,
                );
            }
        }
        if vertex.layout.kind == VertexKind::Data {
            self.data_source_id(id, vertex, provenance);
        }
    }

    fn data_source_id(&mut self, id: VertexId, vertex: &Vertex, provenance: Provenance) {
        if let Some((result, line)) = self.log.new_id(vertex) {
            // Many data sources use a checksum of their arguments, the time or the account number
            // as their id. So an id that is a number, or that may depend on a resource, is
            // uncertain.
            let is_informative = !is_number(result) && !provenance.is_derived;
            let value = if is_informative {
                Printed::String(result.into())
            } else {
                Printed::Uncertain
            };
            // The read belongs to the apply if the command has no plan walk, or if the plan printed
            // `will be read during apply`.
            let is_deferred = self.log.span(Walk::Plan).is_none()
                || vertex.planned.is_some_and(|planned| {
                    planned.action == Action::Read && planned.source == PlanSource::Shown
                });
            let walk = if is_deferred {
                self.apply_walk()
            } else {
                Walk::Plan
            };
            let fact = Fact::new(
                Content::Value(self.masked(&value, "", MaskLevel::Configured)),
                walk,
                Some(line),
            );
            self.add(
                id,
                FactKind::DataSourceId,
                Subject::Path(Path::from_text(Safe::fixed("id"))),
                fact,
            );
        }
    }

    /// Masks a value as strongly as the generated values that can reach it require.
    pub(super) fn masked_by_provenance(
        &self,
        value: &Printed,
        name: &str,
        provenance: Provenance,
    ) -> Value {
        let mask_level = if !provenance.is_derived {
            MaskLevel::Configured
        } else if !provenance.is_assigned {
            MaskLevel::Computed
        } else {
            MaskLevel::Derived
        };
        let masked = self.masked(value, name, mask_level);
        // A sensitive value is compared by its digest, in which nothing can be masked. Drop the
        // digest if the value may contain a generated value.
        if masked.is_sensitive() && provenance.is_derived {
            return Value::Sensitive(None);
        }
        // Masking cannot recognise a generated value that the log never shows, or that may have
        // appeared only in the missing start of the log.
        let may_hold_unseen_value =
            provenance.is_hidden || (provenance.is_derived && self.log.is_tail());
        match masked.text() {
            // The text holds a secret, which may be a generated one, so forget its digest.
            Some(text) if provenance.has_secret && text.digest.is_some() => {
                masked.map(&|_| Safe::secret().into())
            }
            Some(text) if may_hold_unseen_value && !is_plain(&text.shown) => Value::Uncertain,
            _ => masked,
        }
    }

    /// Redacts and masks the value of the field `name`.
    pub(super) fn masked(&self, value: &Printed, name: &str, mask_level: MaskLevel) -> Value {
        self.masked_by(value, mask_level, |raw| {
            self.normalizer.value(name, raw, mask_level)
        })
    }

    /// Like `masked`, for a value whose place marks it as a secret, whatever its name.
    pub(super) fn masked_secret(&self, value: &Printed) -> Value {
        let mask_level = MaskLevel::Configured;
        self.masked_by(value, mask_level, |raw| {
            self.normalizer.marked_value(raw, mask_level)
        })
    }

    fn masked_by(
        &self,
        value: &Printed,
        mask_level: MaskLevel,
        mask: impl Fn(&Raw) -> Text,
    ) -> Value {
        // The plan does not say which values are sensitive, so redact them all. An `Untyped` value,
        // such as the note `(moved from)`, does not come from the plan's attributes.
        if self.hides_all_values && !matches!(value, Value::Untyped(_)) {
            return value.map(&|raw| self.normalizer.secret(raw, mask_level));
        }
        let masked = value.map(&mask);
        // If the start of the log is missing, an id-like token may be a generated id that was
        // printed in the missing part.
        let is_doubtful = self.log.is_tail()
            && masked
                .text()
                .is_some_and(|text| tokens(&text.shown).any(is_opaque));
        if is_doubtful {
            Value::Uncertain
        } else {
            masked
        }
    }
}

/// Whether a value is too simple to be generated: empty, a boolean or a short number.
pub(super) fn is_plain(text: &str) -> bool {
    matches!(text, "" | "true" | "false") || (is_number(text) && text.len() <= MAX_PLAIN_DIGITS)
}
