//! Turns each `SimpleFact`, a fact that a single line states, into a `Fact` that can be compared
//! between logs. `quote` redacts the secrets in a text. `normalize` and `masked` also mask its
//! noise, such as generated ids.
//!
//! Simple facts include command-line arguments, settings, imports, state edits, and terminal output
//! that the parser did not recognise.

use super::Gatherer;
use crate::model::redact::{SECRET, Safe};
use crate::model::{Content, Fact, FactKind, Path, Subject, Text, Value, Walk};
use crate::parse::mask::MaskLevel;
use crate::parse::run::command_log::VertexId;
use crate::parse::terraform::{Milestone, Printed, RAN, state_edits};

impl Gatherer<'_> {
    pub(super) fn simple_facts(&mut self) {
        let log = self.log;
        let has_printed_edits = log
            .simple_facts(FactKind::StateEdit)
            .any(|edit| edit.name != state_edits::ASKED);
        for simple_fact in &log.simple_facts {
            // `terraform test` is compared only by its results.
            if log.is_test() && simple_fact.fact_kind != FactKind::Test {
                continue;
            }
            let redacted = || Value::String(self.normalizer.quote(&simple_fact.value).into());
            let printed = Printed::String(simple_fact.value.as_str().into());
            let mut vertex = simple_fact.vertex;
            let mut name = self.normalizer.quote(&simple_fact.name);
            let (walk, value) = match simple_fact.fact_kind {
                // `provisioners`, `ignored_failures` and `unrecognised` add these.
                FactKind::Provisioner
                | FactKind::IgnoredFailure
                | FactKind::Unrecognised
                | FactKind::UnrecognisedOutput => {
                    continue;
                }
                // `RAN` says only that a test started. A printed result says more.
                FactKind::Test if simple_fact.value == RAN && log.has(Milestone::TestShown) => {
                    continue;
                }
                // `ASKED` marks an edit of the state, such as `state rm`, that was read from the
                // command line. What Terraform prints about the edit is more exact.
                FactKind::StateEdit
                    if has_printed_edits && simple_fact.name == state_edits::ASKED =>
                {
                    continue;
                }
                // A destroy removes every output value, so those actions say nothing.
                FactKind::OutputAction if self.is_destroy() => continue,
                FactKind::StateEdit => {
                    // The edit's text is the fact's name, so the value only says that it happened.
                    name = self
                        .normalizer
                        .normalize(&simple_fact.value, MaskLevel::Configured);
                    (Walk::Setup, Value::Bool(true))
                }
                FactKind::CheckInModule => {
                    // An instance key can be a generated value.
                    name = self.normalizer.without_generated(
                        self.normalizer
                            .redactor
                            .address(&simple_fact.name.as_str().into()),
                    );
                    (Walk::Plan, Value::Bool(true))
                }
                // Any value on a command line may be a secret.
                FactKind::Argument => (Walk::Setup, self.masked_secret(&printed)),
                FactKind::Setting => {
                    // A local server's port can differ in every run, so mask its URL more strongly.
                    let is_local_server = ["//127.0.0.1:", "//localhost:"]
                        .iter()
                        .any(|host| simple_fact.value.contains(host));
                    let mask_level = if is_local_server {
                        MaskLevel::Computed
                    } else {
                        MaskLevel::Configured
                    };
                    (Walk::Setup, self.masked(&printed, "", mask_level))
                }
                FactKind::ProviderConfig => {
                    vertex = vertex.map(|id| log.block_of(id));
                    (Walk::Plan, redacted())
                }
                FactKind::Import => (Walk::Plan, self.imported_id(&simple_fact.value)),
                FactKind::OutputAction
                | FactKind::Opened
                | FactKind::Drift
                | FactKind::StateUpgrade
                | FactKind::Test
                | FactKind::HasChanges => (Walk::Plan, redacted()),
                // The parser never sends these as a `SimpleFact`. The other files of this folder
                // make them.
                FactKind::Exists
                | FactKind::Planned
                | FactKind::Applied
                | FactKind::Deposed
                | FactKind::Attribute
                | FactKind::Context
                | FactKind::DriftContext
                | FactKind::PlannedOutput
                | FactKind::Output
                | FactKind::SecretKey
                | FactKind::DataSourceId
                | FactKind::DependsOn
                | FactKind::Declared
                | FactKind::Warning
                | FactKind::WarningDetail
                | FactKind::LoggedWarning
                | FactKind::RefreshWarning
                | FactKind::Overridden
                | FactKind::Check
                | FactKind::Reason
                | FactKind::Calls => continue,
            };
            let fact = Fact::new(Content::Value(value), walk, Some(simple_fact.line));
            self.add_named(vertex, simple_fact.fact_kind, name, fact);
        }
    }

    /// An id that the user gave, so nothing in it is noise. It can be a secret, as an access key is.
    fn imported_id(&self, id: &str) -> Value {
        let shown = self.normalizer.quote(id);
        let mut digest = None;
        if shown.contains(SECRET) {
            digest = self.normalizer.secret(id, MaskLevel::Configured).digest;
        }
        Value::String(Text { shown, digest })
    }

    /// Adds a fact for each piece of terminal output that the parser did not recognise. A line of
    /// text is named by its masked words. JSON is named by its key, and its content is treated as a
    /// secret.
    pub(super) fn unrecognised(&mut self) {
        let log = self.log;
        for fact_kind in [FactKind::Unrecognised, FactKind::UnrecognisedOutput] {
            for simple_fact in log.simple_facts(fact_kind) {
                // If `TF_LOG` records are split across lines, an unknown line may be a piece of a
                // record. Then trust only a plan's comments, which start with `# `.
                if log.has_torn_lines() && !simple_fact.value.starts_with("# ") {
                    continue;
                }
                let (name, value) = if simple_fact.name.is_empty() {
                    (&simple_fact.value, Value::Bool(true))
                } else {
                    (
                        &simple_fact.name,
                        Value::String(self.normalizer.secret(&simple_fact.value, MaskLevel::Line)),
                    )
                };
                let name = self.normalizer.normalize(name, MaskLevel::Line);
                let fact = Fact::new(
                    Content::Value(value),
                    log.walk_at(simple_fact.line).max(Walk::Plan),
                    Some(simple_fact.line),
                );
                self.add_named(simple_fact.vertex, fact_kind, name, fact);
            }
        }
    }

    pub(super) fn add_named(
        &mut self,
        vertex: Option<VertexId>,
        fact_kind: FactKind,
        name: Safe,
        fact: Fact,
    ) {
        let vertex = vertex.map(|id| &self.addresses[id]);
        self.table.add(
            vertex,
            fact_kind,
            Subject::Path(Path::from_text(name)),
            fact,
        );
    }
}
