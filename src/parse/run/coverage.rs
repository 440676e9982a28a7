//! Decides which kinds of fact a command's log shows in full, and in which source format.
//!
//! A fact that is missing from a log means something only if the log would have shown it. For
//! example, `-json` output has no attribute values, and a log at INFO has no references. The
//! `compare` module uses the result to tell a real absence from one that is due to how the command
//! was logged.
//!
//! The two matches on `FactKind` have no catch-all arm, so a new kind must be given a rule in each.
//!
//! A fact is something that the command did, such as planning a change. A source format is the way
//! in which a log shows a kind of fact, such as a printed plan or `-json` messages.
//! `SourceFormat::Any` is for facts that look the same in every log. A record is a line of `TF_LOG`
//! output, as opposed to terminal output. A walk is one pass over Terraform's graph, and is
//! announced if it has a `Starting graph walk` record.

use std::collections::{BTreeMap, BTreeSet};

use super::capture::{changes_seen, has_lost_calls, has_visits, is_lossy, level, stated_changes};
use super::command_log::CommandLog;
use super::gaps::Gaps;
use crate::model::redact::Safe;
use crate::model::{FactKind, Level, Outcome, SourceFormat, Walk};
use crate::parse::providers::BACKEND;
use crate::parse::terraform::{Milestone, ValueSource, messages, releases, subcommands};

/// The source format of each kind of fact that the log shows in full. `gaps` are the places where
/// the log has lost lines, and `quote` redacts the secrets in a text.
pub(super) fn of_command(
    log: &CommandLog,
    outcome: Outcome,
    gaps: &Gaps<'_>,
    quote: &dyn Fn(&str) -> Safe,
) -> BTreeMap<FactKind, SourceFormat> {
    let contents = LogContents::new(log, outcome, quote);
    let has_gaps = gaps.extent().is_some();
    let mut coverage = BTreeMap::new();
    for &fact_kind in FactKind::ALL {
        let format = if log.has(Milestone::Document) {
            in_plan_json(fact_kind, contents.succeeded)
        } else if log.is_test() && fact_kind != FactKind::Test {
            // `terraform test` is compared only by its results.
            None
        } else {
            contents.source_format(fact_kind)
        };
        if let Some(format) = format
            && !(has_gaps && gaps.may_hide(fact_kind))
        {
            coverage.insert(fact_kind, format);
        }
    }
    coverage
}

/// The source format in which a plan's JSON shows every fact of a kind, if it does.
fn in_plan_json(fact_kind: FactKind, succeeded: bool) -> Option<SourceFormat> {
    match fact_kind {
        FactKind::Planned | FactKind::Check if succeeded => Some(SourceFormat::Any),
        // A plan that failed still lists the changes and checks that it had got to.
        FactKind::Planned => Some(SourceFormat::FailedPlan),
        FactKind::Check | FactKind::CheckInModule => Some(SourceFormat::PlanJson),
        FactKind::Deposed | FactKind::OutputAction => succeeded.then_some(SourceFormat::Any),
        FactKind::Exists
        | FactKind::Attribute
        | FactKind::PlannedOutput
        | FactKind::Drift
        | FactKind::Import
        | FactKind::ProviderConfig
        | FactKind::Unrecognised => succeeded.then_some(SourceFormat::PlanJson),
        FactKind::Applied
        | FactKind::Context
        | FactKind::DriftContext
        | FactKind::Output
        | FactKind::SecretKey
        | FactKind::Opened
        | FactKind::DataSourceId
        | FactKind::DependsOn
        | FactKind::Declared
        | FactKind::Warning
        | FactKind::WarningDetail
        | FactKind::LoggedWarning
        | FactKind::RefreshWarning
        | FactKind::Overridden
        | FactKind::Provisioner
        | FactKind::IgnoredFailure
        | FactKind::Test
        | FactKind::Setting
        | FactKind::StateEdit
        | FactKind::StateUpgrade
        | FactKind::UnrecognisedOutput
        | FactKind::HasChanges
        | FactKind::Reason
        | FactKind::Argument
        | FactKind::Calls => None,
    }
}

/// Which parts of a command its log holds, assuming that the log has no gaps.
struct LogContents<'a> {
    log: &'a CommandLog,
    quote: &'a dyn Fn(&str) -> Safe,
    succeeded: bool,
    failed: bool,
    /// The log is from an old release, whose records have the prefix of Go's standard logger.
    is_old: bool,
    /// The start of the log is there, so no fact was lost before its first line.
    has_log_start: bool,
    /// The most detailed level at which every record is in the log.
    complete_level: Option<Level>,
    has_applied: bool,
    /// The plan walk ran to its end.
    has_planned: bool,
    /// The whole plan was printed, as text or as `-json` messages.
    plan_is_shown: bool,
}

impl<'a> LogContents<'a> {
    fn new(log: &'a CommandLog, outcome: Outcome, quote: &'a dyn Fn(&str) -> Safe) -> Self {
        let succeeded = outcome == Outcome::Succeeded;
        // Log records start with a version header, which names the tool. Terminal output has no
        // header, so without records the start is assumed to be there.
        let has_records = log.tally.core + log.tally.plugin > 0;
        let has_log_start = log.tool.is_some() || !has_records;
        // `Remote` means that the work ran on a remote service, whose walks are not in this log.
        let has_every_record = has_log_start && !is_lossy(log) && !log.has(Milestone::Remote);
        let has_applied = log.span(Walk::Apply).is_some();
        // The text of a partial plan says that it is partial. Any other text that has its closing
        // line is a whole plan, even if the apply was then declined. `-json` output does not say.
        let has_closing_line =
            log.tally.totals.contains_key(&Walk::Plan) || log.has(Milestone::NoChanges);
        let prints_whole_plan =
            has_closing_line && !log.has(Milestone::PartialPlan) && !log.has(Milestone::MachineUi);
        let has_planned =
            log.span(Walk::Plan).is_some() && (succeeded || has_applied || prints_whole_plan);
        // Even without the start of the log, a printed plan is taken as whole if it has its
        // heading, is in `-json` messages (`MachineUi`), or lists no action.
        let has_start_of_plan = has_log_start
            || log.has(Milestone::PlanBegan)
            || log.has(Milestone::MachineUi)
            || log.vertices.values().all(|vertex| vertex.planned.is_none());
        LogContents {
            log,
            quote,
            succeeded,
            failed: outcome == Outcome::Failed,
            is_old: log.tally.has_old_header,
            has_log_start,
            complete_level: if has_every_record { level(log) } else { None },
            has_applied,
            has_planned,
            plan_is_shown: has_planned && log.has(Milestone::PlanShown) && has_start_of_plan,
        }
    }

    /// The source format in which the log shows every fact of a kind, if it does.
    fn source_format(&self, fact_kind: FactKind) -> Option<SourceFormat> {
        let log = self.log;
        let any_if = |is_shown: bool| is_shown.then_some(SourceFormat::Any);
        match fact_kind {
            FactKind::Exists => self.instances(),
            FactKind::Declared => self.graph_is_logged().then(|| self.release()),
            FactKind::Planned => self.planned_actions(),
            // The graph of a saved plan's apply does not say what becomes of a deposed object.
            FactKind::Deposed => {
                any_if(self.plan_is_shown || (self.plan_is_logged() && self.has_planned))
            }
            FactKind::Applied => any_if(self.shows_applied_actions()),
            FactKind::Attribute => self.attributes(),
            FactKind::OutputAction => any_if(self.lists_planned_outputs()),
            FactKind::PlannedOutput => {
                any_if(self.lists_planned_outputs() && self.values_are_shown())
            }
            FactKind::Output => self.outputs(),
            FactKind::Opened => self.ephemeral_resources(),
            FactKind::DependsOn => self.dependencies(),
            FactKind::ProviderConfig => any_if(self.graph_is_logged() && !self.is_old),
            FactKind::Warning => any_if(self.shows_all_terminal_output()),
            FactKind::LoggedWarning => {
                any_if(self.succeeded && self.has_level(Level::Warn) && !self.is_old)
            }
            FactKind::RefreshWarning => {
                any_if(self.has_planned && self.has_level(Level::Warn) && !self.is_old)
            }
            FactKind::Drift => self.drift(),
            FactKind::Overridden => self.overridden_values(),
            FactKind::Provisioner => any_if(
                self.shows_all_terminal_output() && self.has_applied && self.shows_progress(),
            ),
            FactKind::IgnoredFailure => {
                let has_every_message = log.has(Milestone::MachineUi) && self.shows_progress();
                let is_logged = self.has_level(Level::Warn) || has_every_message;
                any_if(self.succeeded && self.has_applied && is_logged)
            }
            FactKind::Check => {
                any_if(self.shows_all_terminal_output() && !self.has_compact_checks())
            }
            // Only a plan's JSON names the module.
            FactKind::CheckInModule => None,
            FactKind::Test => self.test_results(),
            FactKind::Unrecognised => {
                let has_plan_or_json = self.plan_is_shown || log.has(Milestone::MachineUi);
                has_plan_or_json.then(|| self.terminal_format())
            }
            // If records are split across lines, an unknown line may be a piece of a record.
            FactKind::UnrecognisedOutput => {
                let is_reliable = self.shows_all_terminal_output() && !log.has_torn_lines();
                is_reliable.then(|| self.terminal_format())
            }
            FactKind::Calls => self.calls(),
            // No log is known to show every fact of these kinds.
            FactKind::Context
            | FactKind::DriftContext
            | FactKind::SecretKey
            | FactKind::DataSourceId
            | FactKind::WarningDetail
            | FactKind::Import
            | FactKind::Setting
            | FactKind::StateEdit
            | FactKind::StateUpgrade
            | FactKind::HasChanges
            | FactKind::Reason
            | FactKind::Argument => None,
        }
    }

    /// The source format that shows which instances exist: the logged graph, or else the printed
    /// plan of a log that announces no walk.
    fn instances(&self) -> Option<SourceFormat> {
        let logs_walks = self.log.walks.iter().any(|span| span.is_announced);
        if self.graph_is_logged() {
            Some(SourceFormat::Graph)
        } else if self.plan_is_shown && self.has_log_start && !logs_walks {
            Some(SourceFormat::Text)
        } else {
            None
        }
    }

    fn planned_actions(&self) -> Option<SourceFormat> {
        let ends_in_plan = !self.succeeded && self.log.last_walk() == Walk::Plan;
        // `-json` output lists a failed plan's actions like those of any other, up to their totals.
        let lists_partial_plan = self.log.has(Milestone::PartialPlan)
            || (self.log.has(Milestone::MachineUi) && self.log.has(Milestone::PlanShown));
        if self.plan_is_shown || self.plan_is_logged() {
            Some(SourceFormat::Any)
        } else if ends_in_plan && self.has_log_start && lists_partial_plan {
            Some(SourceFormat::FailedPlan)
        } else {
            None
        }
    }

    fn shows_applied_actions(&self) -> bool {
        // The record that names each applied change is at INFO, or at DEBUG in old releases.
        let is_logged = self.has_level(if self.is_old {
            Level::Debug
        } else {
            Level::Info
        });
        self.succeeded
            && self.has_applied
            && (is_logged || (self.shows_progress() && self.has_start_of_terminal_output()))
    }

    /// The source format of attribute values. The `Flat*` formats are those of 0.11 and earlier.
    fn attributes(&self) -> Option<SourceFormat> {
        let log = self.log;
        let has_source = |source| {
            log.vertices
                .values()
                .any(|vertex| vertex.attribute_list.has(source))
        };
        if self.values_are_shown() && has_source(ValueSource::FlatPlan) {
            Some(SourceFormat::FlatPlan)
        } else if self.values_are_shown() {
            Some(SourceFormat::PlanText)
        } else if !self.succeeded {
            None
        } else if !is_lossy(log) && self.has_log_start && has_source(ValueSource::Applying) {
            Some(SourceFormat::FlatApply)
        } else if has_visits(log) && has_source(ValueSource::DiffDump) {
            Some(SourceFormat::FlatDump)
        } else {
            None
        }
    }

    /// The source format of the output values that are listed after `Apply complete!`.
    fn outputs(&self) -> Option<SourceFormat> {
        if !self.log.has(Milestone::ApplyDone) {
            None
        } else if self.is_old {
            Some(SourceFormat::UntypedOutputs)
        } else {
            Some(SourceFormat::Any)
        }
    }

    /// Ephemeral resources are opened in each phase, so the phases are part of the source format.
    fn ephemeral_resources(&self) -> Option<SourceFormat> {
        if !self.shows_all_terminal_output() || !self.shows_progress() {
            return None;
        }
        Some(self.scoped(match (self.has_planned, self.has_applied) {
            (true, true) => "plan apply",
            (true, false) => "plan",
            (false, _) => "apply",
        }))
    }

    /// References are logged at DEBUG as a graph is built. An apply graph has only the vertices
    /// that change, so it is a source format of its own.
    fn dependencies(&self) -> Option<SourceFormat> {
        let walks = || {
            self.log
                .walks
                .iter()
                .filter(|span| span.walk != Walk::Setup)
        };
        if !self.has_level(Level::Debug) || !walks().any(|span| span.is_announced) {
            None
        } else if walks().all(|span| span.walk >= Walk::Apply) {
            Some(SourceFormat::ApplyGraph)
        } else if self.graph_is_logged() || !self.is_old {
            // An old release's references count only if its plan walk ran to the end.
            Some(SourceFormat::PlanGraph)
        } else {
            None
        }
    }

    fn drift(&self) -> Option<SourceFormat> {
        let log = self.log;
        let is_refresh_only = log.has(Milestone::RefreshOnly);
        if self.plan_is_shown && log.has(Milestone::MachineUi) {
            Some(SourceFormat::Json)
        } else if self.plan_is_shown && !self.is_old {
            if is_refresh_only
                || log
                    .version
                    .as_deref()
                    .is_some_and(releases::lists_all_drift)
            {
                Some(SourceFormat::AllDrift)
            } else {
                Some(SourceFormat::RelevantDrift)
            }
        } else if !self.has_planned || !is_refresh_only {
            // Log records count as showing drift only in a finished `-refresh-only` plan.
            None
        } else if self.has_level(Level::Trace) {
            Some(SourceFormat::Traced)
        } else if self.has_level(Level::Warn) {
            Some(SourceFormat::Logged)
        } else {
            None
        }
    }

    /// An overridden value is one that a provider returned in place of the expected one, which
    /// Terraform logs at WARN. Each release of a provider normalises values in its own way, so the
    /// providers' versions are part of the source format.
    fn overridden_values(&self) -> Option<SourceFormat> {
        if !self.succeeded || !self.has_level(Level::Warn) || self.log.providers.is_empty() {
            return None;
        }
        let mut scope = Vec::new();
        if self.has_planned {
            scope.push("plan".to_owned());
        }
        if self.has_applied {
            scope.push("apply".to_owned());
        }
        if self.values_are_shown() {
            scope.push("shown".to_owned());
        }
        for (name, version) in &self.log.providers {
            scope.push(format!("{name} {version}"));
        }
        Some(self.scoped(&scope.join(" ")))
    }

    fn test_results(&self) -> Option<SourceFormat> {
        if !self.log.is_test() {
            None
        } else if self.log.has(Milestone::TestShown) {
            Some(SourceFormat::Shown)
        } else if self.has_level(Level::Debug) {
            Some(SourceFormat::Logged)
        } else {
            None
        }
    }

    /// A log has calls only from the phases that it covers, and only from the providers that log
    /// HTTP. So those phases and providers make up the source format.
    fn calls(&self) -> Option<SourceFormat> {
        let log = self.log;
        let providers: BTreeSet<_> = log
            .calls
            .iter()
            .map(|call| call.source.provider.as_str())
            .filter(|provider| *provider != BACKEND)
            .collect();
        // A log of provider records alone never has a version header, so its start is assumed to be
        // there.
        let has_start = log.tool.is_some() || log.tally.core == 0;
        let is_whole = has_start && !is_lossy(log) && !has_lost_calls(log);
        if !self.succeeded || !is_whole || providers.is_empty() {
            return None;
        }
        let mut scope = Vec::new();
        if log.span(Walk::Plan).is_some() {
            scope.push("plan");
        }
        if self.has_applied {
            scope.push("apply");
        }
        scope.extend(providers);
        Some(self.scoped(&scope.join(" ")))
    }

    /// A source format for what differs between minor releases, such as `terraform 1.9`.
    fn release(&self) -> SourceFormat {
        let version = self.log.version.as_deref().unwrap_or("");
        let minor: Vec<_> = version.split('.').take(2).collect();
        self.scoped(&format!(
            "{} {}",
            self.log.tool.unwrap_or(""),
            minor.join(".")
        ))
    }

    /// Whether the terminal output is `-json` messages or text.
    fn terminal_format(&self) -> SourceFormat {
        if self.log.has(Milestone::MachineUi) {
            SourceFormat::Json
        } else {
            SourceFormat::Text
        }
    }

    /// A source format named by `scope`. Two logs have the same one only if their scopes are equal.
    fn scoped(&self, scope: &str) -> SourceFormat {
        SourceFormat::from_name((self.quote)(scope))
    }

    /// Whether the log has every record of this level and of the more severe ones.
    fn has_level(&self, wanted: Level) -> bool {
        self.complete_level.is_some_and(|level| level <= wanted)
    }

    /// Whether the phase has its `Starting graph walk` record.
    fn is_announced(&self, phase: Walk) -> bool {
        self.log.span(phase).is_some_and(|span| span.is_announced)
    }

    fn graph_is_logged(&self) -> bool {
        self.has_planned && self.is_announced(Walk::Plan) && self.has_level(Level::Debug)
    }

    /// Whether the records name each planned action, as they do at TRACE. They do so during the
    /// plan, and again as the apply graph is built. This needs `starting visit` records, which
    /// `tally.visits` counts. `has_visits` alone is not enough, because it also accepts the
    /// `Entering eval tree` records of old releases.
    fn plan_is_logged(&self) -> bool {
        has_visits(self.log)
            && self.has_log_start
            && self.log.tally.visits > 0
            && (self.has_planned || self.is_announced(Walk::Apply))
    }

    /// A plan lists its outputs after its totals, so a log that is cut off there may lack some.
    fn lists_planned_outputs(&self) -> bool {
        let goes_on =
            self.succeeded || self.failed || self.has_applied || self.log.prompt.is_some();
        self.plan_is_shown && !self.is_old && goes_on
    }

    /// Whether the plan was printed with its values, which `-json` omits.
    fn values_are_shown(&self) -> bool {
        self.plan_is_shown && !self.log.has(Milestone::MachineUi)
    }

    fn has_start_of_terminal_output(&self) -> bool {
        self.has_log_start || self.log.has(Milestone::PlanBegan)
    }

    fn shows_all_terminal_output(&self) -> bool {
        self.succeeded && self.log.has_ui() && self.has_start_of_terminal_output()
    }

    /// Whether lines such as `a_b.c: Creating...` are printed. OpenTofu's `-concise` omits them.
    fn shows_progress(&self) -> bool {
        let log = self.log;
        let is_silent = stated_changes(log, Walk::Apply) > 0 && changes_seen(log, Walk::Apply) == 0;
        log.has_ui() && !is_silent && !subcommands::is_concise(&log.arguments)
    }

    /// Whether a failed check is printed without its messages, as under `-compact-warnings`.
    fn has_compact_checks(&self) -> bool {
        self.log.diagnostics.iter().any(|it| {
            messages::is_failed_check(&it.diagnostic.summary) && it.diagnostic.detail.is_empty()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::run::test_logs::{command, with_header};

    const PRINTED_PLAN: &str = r#"Terraform will perform the following actions:

        |  # a_b.c will be created
        |  + resource "a_b" "c" {
        |      + size = 1
        |    }

        Plan: 1 to add, 0 to change, 0 to destroy."#;

    const LOGGED_PLAN: &str = r#"[DEBUG] Building and walking plan graph for NormalMode
        [DEBUG] ReferenceTransformer: "a_b.c (expand)" references: []
        [DEBUG] Starting graph walk: walkPlan
        [INFO]  backend/local: plan operation completed"#;

    const JSON_PLAN: &str = r#"{"@level":"info","@message":"Terraform 1.9.8","@module":"terraform.ui","terraform":"1.9.8","type":"version","ui":"1.2"}
        {"@level":"info","@message":"Plan: 0 to add, 0 to change, 0 to destroy.","@module":"terraform.ui","changes":{"add":0,"change":0,"remove":0,"operation":"plan"},"type":"change_summary"}"#;

    #[test]
    fn each_form_of_a_plan_covers_only_the_facts_that_it_shows() {
        let logged = with_header("plan", LOGGED_PLAN);
        for (log, fact_kind, expected) in [
            (PRINTED_PLAN, FactKind::Planned, Some(SourceFormat::Any)),
            (
                PRINTED_PLAN,
                FactKind::Attribute,
                Some(SourceFormat::PlanText),
            ),
            (PRINTED_PLAN, FactKind::DependsOn, None),
            (PRINTED_PLAN, FactKind::Applied, None),
            (&logged, FactKind::Exists, Some(SourceFormat::Graph)),
            (&logged, FactKind::DependsOn, Some(SourceFormat::PlanGraph)),
            (&logged, FactKind::Planned, None),
            (JSON_PLAN, FactKind::Planned, Some(SourceFormat::Any)),
            (JSON_PLAN, FactKind::Attribute, None),
        ] {
            let coverage = command(log).facts.coverage;
            assert_eq!(
                coverage.get(&fact_kind),
                expected.as_ref(),
                "{fact_kind} in {log}"
            );
        }
    }

    #[test]
    fn a_plan_that_fails_or_lacks_its_header_does_not_cover_which_instances_exist() {
        let failed = format!("{LOGGED_PLAN}\n[ERROR] vertex \"a_b.c\" error: denied");
        for log in [&with_header("plan", &failed), LOGGED_PLAN] {
            assert_eq!(
                command(log).facts.coverage.get(&FactKind::Exists),
                None,
                "{log}"
            );
        }
    }
}
