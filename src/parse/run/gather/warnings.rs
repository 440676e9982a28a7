//! Gathers the facts that come from warnings.
//!
//! These are the `Warning:` diagnostics printed to the user, failed `check` blocks, the warnings
//! that providers log, and the WARN records in which Terraform tolerates an unexpected value from a
//! provider.
//!
//! A vertex is an object in Terraform's graph, such as a resource instance, and a walk is one pass
//! over that graph. `normalize` redacts the secrets in a text and masks its noise, such as
//! generated ids. An `Uncertain` value never counts as a difference between logs.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{Gatherer, Provenance};
use crate::model::text::{head, on_one_line};
use crate::model::{
    Action, Address, Content, Fact, FactKind, Level, LineNumber, Path, Subject, Value, Walk,
};
use crate::parse::mask::MaskLevel;
use crate::parse::run::attributes::Listed;
use crate::parse::run::command_log::{LocatedDiagnostic, Vertex, VertexId};
use crate::parse::run::diagnostics;
use crate::parse::run::value_pool::AttributeRef;
use crate::parse::terraform::{
    Attribute, DiagnosticOrigin, Milestone, ValueSource, messages, sdk_warnings,
};

/// If one summary has more different details than this, its fact becomes `Uncertain`.
const MAX_MESSAGES: usize = 100;

impl Gatherer<'_> {
    /// Adds facts from the WARN records in which Terraform says that a provider returned an
    /// unexpected value for this vertex, and carries on. Such an attribute is called overridden.
    pub(super) fn sdk_warnings(&mut self, id: VertexId, vertex: &Vertex) {
        let log = self.log;
        // An update also changes values that the server computes, such as a revision, although the
        // plan showed no change to them. So in an apply, count an attribute only if the resource
        // was created or the plan asked for the value.
        let is_created = vertex
            .applied
            .iter()
            .any(|(action, _)| *action == Some(Action::Create));
        let planned = log.listed_by(vertex, ValueSource::Plan);
        // `it.before` is the value that the provider was given. The plan asked for that value if it
        // lists the attribute with a different old value.
        let was_asked = |it: &Attribute| {
            let it = AttributeRef::of(it);
            is_created
                || planned
                    .clone()
                    .any(|plan| plan.path == it.path && plan.before != it.before)
        };
        for visit in &vertex.visits {
            for step in visit
                .steps
                .iter()
                .filter(|step| step.level >= Some(Level::Warn))
            {
                let text = log.text(step.text);
                if visit.walk.phase() == Walk::Plan {
                    self.drifted_attributes(id, text, step.line);
                }
                let overridden = sdk_warnings::overridden_attributes(text, step.line);
                let overridden: Vec<_> = overridden
                    .filter(|it| visit.walk.phase() == Walk::Plan || was_asked(it))
                    .collect();
                let overridden = overridden
                    .iter()
                    .map(|it| Listed::new(ValueSource::Plan, it));
                // The provider chose these values, so mask them as values that an API assigned.
                let provenance = Provenance {
                    is_derived: true,
                    is_assigned: true,
                    ..self.provenances[vertex.block]
                };
                self.attributes(id, FactKind::Overridden, overridden, visit.walk, provenance);
            }
        }
    }

    /// Adds the attributes that a WARN record says have changed during the refresh.
    fn drifted_attributes(&mut self, id: VertexId, text: &str, line: LineNumber) {
        let normalizer = self.normalizer;
        // In a `-refresh-only` command without terminal output, these warnings are the only record
        // of changes made outside Terraform.
        let fact_kind = if self.log.has(Milestone::RefreshOnly) && !self.log.has_ui() {
            FactKind::Drift
        } else {
            FactKind::RefreshWarning
        };
        for (name, change) in sdk_warnings::drifted_attributes(text) {
            let change = normalizer.mask(normalizer.redactor.field(name, change), MaskLevel::Line);
            let content = Content::Value(Value::Untyped(change.into()));
            let subject = Subject::Path(Path::from_text(normalizer.quote(name)));
            self.add(
                id,
                fact_kind,
                subject,
                Fact::new(content, Walk::Plan, Some(line)),
            );
        }
    }

    /// Adds one fact for each failed `check` block, with its messages. Checks need facts of their
    /// own because all have the same summary, `Check block assertion failed`. A message is listed
    /// once for each module instance in which it fails.
    pub(super) fn failed_checks(&mut self) {
        // For each check: its first line, and the phase of each warning with each message.
        let mut checks: BTreeMap<_, (_, BTreeMap<_, Vec<Walk>>)> = BTreeMap::new();
        for warning in self
            .log
            .diagnostics
            .iter()
            .filter(|it| messages::is_failed_check(&it.diagnostic.summary))
        {
            let placed = diagnostics::placed(self.log, warning.clone())
                .vertex
                .map(|id| self.addresses[id].block().clone());
            let named = || {
                Some(Address::new(
                    self.normalizer
                        .redactor
                        .address(&warning.diagnostic.block.as_ref()?.into()),
                ))
            };
            let message = self
                .normalizer
                .normalize(&on_one_line(&warning.diagnostic.detail), MaskLevel::Line);
            // Use the block that the warning's source lines name. Failing that, use the vertex that
            // was found for the warning.
            if let Some(check) = named().or(placed) {
                let (_, messages) = checks
                    .entry(check)
                    .or_insert((warning.line, BTreeMap::new()));
                let phases = messages.entry(Value::String(message.into())).or_default();
                phases.push(warning.walk.phase().max(Walk::Plan));
            }
        }
        for (check, (line, messages)) in checks {
            // An apply evaluates the checks of its plan again, so the phases are counted apart.
            let repeated = messages.into_iter().flat_map(|(message, phases)| {
                let most = phases.into_iter().counts().into_values().max();
                std::iter::repeat_n(message, most.unwrap_or(1))
            });
            let fact = Fact::new(
                Content::Value(Value::List(repeated.collect())),
                Walk::Plan,
                Some(line),
            );
            self.table.add(
                Some(&check),
                FactKind::Check,
                Subject::Path(Path::default()),
                fact,
            );
        }
    }

    /// Adds one fact for each warning summary, with the details of those warnings. The fact is
    /// `Uncertain` if Terraform prints one of several warnings and only counts the rest, if a
    /// warning has no detail, or if there are more than `MAX_MESSAGES` different details.
    pub(super) fn warning_details(&mut self) {
        // For each summary: the line of its first warning, and its details. The details become
        // `None` once they are known to be incomplete.
        let mut by_summary: BTreeMap<&str, (LineNumber, Option<BTreeSet<Value>>)> = BTreeMap::new();
        for warning in &self.log.diagnostics {
            let diagnostic = &warning.diagnostic;
            // `failed_checks` covers the checks. A detail that is always the same adds nothing to
            // its summary, and warnings about installation are not compared at all.
            let is_left_out = messages::is_failed_check(&diagnostic.summary)
                || messages::is_about_installation(&diagnostic.summary)
                || messages::has_fixed_detail(&diagnostic.summary);
            if !diagnostic.is_warning || diagnostic.origin != DiagnosticOrigin::Shown || is_left_out
            {
                continue;
            }
            let (_, messages) = by_summary
                .entry(&diagnostic.summary)
                .or_insert((warning.line, Some(BTreeSet::new())));
            // Without a `│` frame, only the first `sure_detail` bytes certainly belong to the
            // warning. The rest may be the next program's output, and is dropped.
            let detail = head(
                &diagnostic.detail,
                diagnostic.sure_detail.unwrap_or(usize::MAX),
            );
            let message = on_one_line(&format!("{} {detail}", diagnostic.expression));
            match messages {
                Some(messages)
                    if diagnostic.similar_count == 0
                        && !message.is_empty()
                        && messages.len() < MAX_MESSAGES =>
                {
                    messages.insert(Value::String(
                        self.normalizer.normalize(&message, MaskLevel::Line).into(),
                    ));
                }
                _ => *messages = None,
            }
        }
        for (summary, (line, messages)) in by_summary {
            let value = messages.map_or(Value::Uncertain, |messages| {
                Value::List(messages.into_iter().collect())
            });
            let subject = Subject::Path(Path::from_text(
                self.normalizer.normalize(summary, MaskLevel::Line),
            ));
            let fact = Fact::new(Content::Value(value), Walk::Plan, Some(line));
            self.table.add(None, FactKind::WarningDetail, subject, fact);
        }
    }

    /// The vertex that a warning is about. A provider's warning names only a resource type. Of the
    /// instances of that type, the one whose address sorts first is chosen.
    fn vertex_of(&self, warning: &LocatedDiagnostic) -> Option<VertexId> {
        let log = self.log;
        if let Some(vertex) = diagnostics::placed(log, warning.clone()).vertex {
            return Some(vertex);
        }
        let resource_type = warning.diagnostic.resource_type.as_deref()?;
        // `leaves` skips the blocks that only group instances.
        let ids = log.leaves().map(|(id, ..)| id);
        ids.filter(|id| log.resource_type(*id) == Some(resource_type))
            .min_by_key(|id| log.address(*id))
    }

    /// Adds one fact for each distinct warning summary. A summary that a provider logged and
    /// Terraform printed gets two facts, a `LoggedWarning` and a `Warning`.
    pub(super) fn warnings(&mut self) {
        let log = self.log;
        let warnings = log.diagnostics.iter().filter(|it| {
            it.diagnostic.is_warning && !messages::is_about_installation(&it.diagnostic.summary)
        });
        let mut first_logged = foldhash::HashMap::default();
        for warning in warnings
            .clone()
            .filter(|it| it.diagnostic.origin == DiagnosticOrigin::Provider)
        {
            first_logged
                .entry(warning.diagnostic.summary.as_str())
                .or_insert(warning.walk);
        }
        let mut seen = foldhash::HashSet::default();
        for warning in warnings.filter(|it| {
            seen.insert((
                it.diagnostic.origin == DiagnosticOrigin::Provider,
                &it.diagnostic.summary,
            ))
        }) {
            let diagnostic = &warning.diagnostic;
            let about = self
                .vertex_of(warning)
                .map(|vertex| self.addresses[vertex].block().clone());
            // Warnings are printed at the end, whichever walk raised them. Prefer the walk in which
            // the provider first logged this warning. Otherwise assume that it was raised no later
            // than the plan.
            let walk = first_logged
                .get(diagnostic.summary.as_str())
                .copied()
                .unwrap_or(warning.walk.min(Walk::Plan));
            let fact_kind = if diagnostic.origin == DiagnosticOrigin::Provider {
                FactKind::LoggedWarning
            } else {
                FactKind::Warning
            };
            let title = Subject::Title(
                self.normalizer
                    .normalize(&diagnostic.summary, MaskLevel::Line),
            );
            let detail = Value::String(
                self.normalizer
                    .normalize(&on_one_line(&diagnostic.detail), MaskLevel::Line)
                    .into(),
            );
            let fact = Fact::new(Content::Value(detail), walk, Some(warning.line));
            self.table
                .add(None, fact_kind, title, fact.with_about(about));
        }
    }
}
