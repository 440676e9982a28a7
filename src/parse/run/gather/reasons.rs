//! Gathers the facts that say why a resource changes.
//!
//! Terraform states some reasons, such as `# forces replacement`. Others are inferred from this log
//! alone: a resource that the refresh found gone, or a value that comes from a replaced resource or
//! from a `-var` argument.
//!
//! A vertex is an object in Terraform's graph. A reason has a kind, and a subject, which is the
//! address, flag or attribute that it names. The kind `Upstream` says that the change comes from
//! another vertex, which is the subject. `CommandLog::leaves` gives every vertex except the blocks
//! that only group instances.

use foldhash::HashMap;

use super::Gatherer;
use crate::model::text::stands_whole_in;
use crate::model::text::token::tokens;
use crate::model::{
    Action, Content, DESTROY, Fact, FactKind, Path, REFRESH_ONLY, Reason, ReasonKind, Subject,
    VertexKind, Walk,
};
use crate::parse::mask::MaskLevel;
use crate::parse::providers;
use crate::parse::run::attributes::Listed;
use crate::parse::run::command_log::{LoggedReason, SimpleFact, Vertex, VertexId};
use crate::parse::run::generated_values::MIN_ID_LEN;
use crate::parse::terraform::{After, Milestone, ValueSource, reasons};

impl Gatherer<'_> {
    pub(super) fn reasons(&mut self) {
        let log = self.log;
        for reason in &log.reasons {
            if self.is_worth_stating(reason) {
                self.reason(reason.vertex, reason.kind, &reason.subject);
            }
        }
        let is_targeted = || {
            log.diagnostics
                .iter()
                .any(|it| reasons::means_targeting(&it.diagnostic.summary))
        };
        if log.has(Milestone::RefreshOnly) {
            self.reason(None, ReasonKind::Requested, REFRESH_ONLY);
        } else if log.name == "destroy" {
            self.reason(None, ReasonKind::Requested, DESTROY);
        } else if log.arguments.is_empty() && is_targeted() {
            // The command line is not in the log, but Terraform's warning shows the flag.
            self.reason(None, ReasonKind::Requested, "-target");
        }

        // Collect the ids that stop existing: those of replaced instances, and those of instances
        // that are to be created although they had an id.
        let replaced = log.leaves().filter(|(.., vertex)| {
            vertex
                .planned_action()
                .is_some_and(|action| action.replaces() || action == Action::Create)
        });
        let old_ids = replaced.filter_map(|(id, _, vertex)| Some((log.old_id(vertex)?.0, id)));
        let old_ids: HashMap<_, _> = old_ids.filter(|(old, _)| old.len() >= MIN_ID_LEN).collect();
        let arguments: Vec<_> = log.simple_facts(FactKind::Argument).collect();
        for (id, _, vertex) in log.leaves() {
            self.implied_reasons(id, vertex);
            self.upstream_ids(id, vertex, &old_ids);
            self.upstream_arguments(id, vertex, &arguments);
        }
    }

    /// Whether a reason that the log gives should become a fact.
    fn is_worth_stating(&self, reason: &LoggedReason) -> bool {
        // The subject `TRIGGER` says only that some `replace_triggered_by` fired. Drop that reason
        // if another names the trigger.
        if reason.subject == reasons::TRIGGER {
            // Reasons are sorted by vertex, kind and subject. So those of this vertex and kind
            // start at `first`. Only one of them can be `reason` itself, so it is enough to look at
            // two.
            let first = LoggedReason {
                subject: String::new(),
                ..*reason
            };
            let is_named = self.log.reasons.range(first..).take(2).any(|other| {
                other.vertex == reason.vertex
                    && other.kind == reason.kind
                    && other.subject != reason.subject
            });
            if is_named {
                return false;
            }
        }
        // A logged `Upstream` reason explains why a read is deferred, so it counts only if the
        // vertex's read is deferred. A block with instances has no action of its own, so its reason
        // is always kept.
        let is_deferred = |id: VertexId| {
            let vertex = &self.log.vertices[id];
            vertex.is_parent || vertex.planned_action() == Some(Action::Read)
        };
        reason.kind != ReasonKind::Upstream || reason.vertex.is_some_and(is_deferred)
    }

    /// Adds the reasons that Terraform does not state, but that an instance's plan implies.
    fn implied_reasons(&mut self, id: VertexId, vertex: &Vertex) {
        let log = self.log;
        let is_imported = || {
            log.simple_facts(FactKind::Import)
                .any(|import| import.vertex == Some(id))
        };
        if vertex.layout.kind != VertexKind::Resource {
            return;
        }
        match vertex.planned_action() {
            // It has an old id but is to be created, so the refresh found that it was gone.
            Some(Action::Create) if vertex.old_id.is_some() && !is_imported() => {
                self.reason(Some(id), ReasonKind::Drift, log.address(id))
            }
            Some(action) if action.replaces() => {
                // Some types have an attribute that forces a replacement but that the plan does not
                // mark with `# forces replacement`.
                let forcing_attribute = log
                    .resource_type(id)
                    .and_then(providers::replaced_by)
                    .map(Path::named);
                let mut changed = log
                    .listed_by(vertex, ValueSource::Plan)
                    .filter(|it| !matches!(it.after, After::Unchanged | After::Kept));
                if let Some(attribute) = forcing_attribute
                    && changed.any(|it| it.path.is_within(&attribute))
                {
                    self.reason(Some(id), ReasonKind::ForcesReplacement, attribute.as_str());
                }
            }
            _ => {}
        }
    }

    /// Adds an `Upstream` reason if an attribute held the id of a replaced or recreated instance,
    /// and now becomes unknown or is removed. This finds the cause even in a log with no
    /// references.
    fn upstream_ids(&mut self, id: VertexId, vertex: &Vertex, old_ids: &HashMap<&str, VertexId>) {
        if old_ids.is_empty() {
            return;
        }
        let unknown_or_removed = self
            .log
            .listed_by(vertex, ValueSource::Plan)
            .filter(|it| it.becomes_unknown() || it.after == After::Removed);
        let held = unknown_or_removed
            .filter_map(|attribute| attribute.old_text())
            .flat_map(|old| tokens(old).chain([old]));
        // Two objects can have the same id, such as a name. So a value that equals the vertex's own
        // id is no sign that the value came from the other object.
        let is_its_old_id = |held: &&str| {
            self.log
                .old_id(vertex)
                .is_some_and(|(old_id, _)| old_id == *held)
        };
        if let Some(origin) = held
            .filter(|held| !is_its_old_id(held))
            .find_map(|held| old_ids.get(held))
        {
            self.reason(Some(id), ReasonKind::Upstream, self.log.address(*origin));
        }
    }

    /// Adds an `Upstream` reason if the value of a `-var` argument newly appears in an attribute.
    /// This has to be done here, because later stages get that value only in redacted form.
    fn upstream_arguments(&mut self, id: VertexId, vertex: &Vertex, arguments: &[&SimpleFact]) {
        let is_new_in = |value: &str, attribute: Listed<'_>| {
            let holds = |text: &str| stands_whole_in(value, text);
            attribute.new_text().is_some_and(holds) && !attribute.old_text().is_some_and(holds)
        };
        let planned = self.log.listed_by(vertex, ValueSource::Plan);
        let is_edited = vertex
            .planned_action()
            .is_some_and(|action| action == Action::Update || action.replaces());
        if !is_edited {
            return;
        }
        for argument in arguments {
            if let Some(variable) = argument.vertex
                && planned.clone().any(|edit| is_new_in(&argument.value, edit))
            {
                self.reason(Some(id), ReasonKind::Upstream, self.log.address(variable));
            }
        }
    }

    /// Adds a reason, which is about the whole command if `vertex` is `None`. `subject` is an
    /// address, a flag, or an attribute's path, from which the `[]` of a list is dropped.
    pub(super) fn reason(&mut self, vertex: Option<VertexId>, kind: ReasonKind, subject: &str) {
        let subject = match self.log.vertices.get_index_of(subject) {
            Some(named) => self.addresses[named].identity().clone(),
            None => self
                .normalizer
                .normalize(subject.trim_end_matches("[]"), MaskLevel::Configured),
        };
        let vertex = vertex.map(|id| &self.addresses[id]);
        let subject = Subject::Reason(Reason { kind, subject });
        self.table.add(
            vertex,
            FactKind::Reason,
            subject,
            Fact::new(Content::Present, Walk::Plan, None),
        );
    }
}
