//! The result of each tflogdiff subcommand, built from the model, with its findings put into
//! English. The JSON format is exactly the serialization of these structs, and the other formats
//! are made from them too. The structs' doc comments are the descriptions in `docs/schema.json`.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. The
//! deciding command is the one whose outcome gives the verdict. A unit is a Terragrunt unit or a
//! test, in a log that holds several. A walk is one pass over Terraform's graph, such as plan or
//! apply.

mod because;
mod bisection;
mod calls;
mod finding;
mod group;
mod profile;
mod scenarios;
mod stacks;
mod summary;
mod test_suites;
mod triage;
#[cfg(feature = "cli")]
mod upgrade;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Write};

use serde::Serialize;

pub(crate) use self::because::{Chain, Why, chains};
pub(crate) use self::bisection::{BisectStep, Bisection, StepResult};
pub(crate) use self::calls::{CallJson, Calls};
use self::finding::LazyFindings;
pub(crate) use self::finding::{FindingJson, RowJson};
pub(crate) use self::group::{FindingGroup, brief_addresses, grouped};
pub(crate) use self::profile::{PathStepJson, ProfileJson, Profiled, SMALLEST_SHARE};
pub(crate) use self::scenarios::{ScenarioResult, ScenarioResults, ScenarioStatus};
pub(crate) use self::stacks::{NewStack, Stack, Stacks};
pub(crate) use self::summary::{ListedJson, SummaryJson};
pub(crate) use self::test_suites::TestGroupJson;
pub(crate) use self::triage::{
    ExplanationJson, FailureGroup, FlakyTest, Share, Skipped, TriageJson,
};
#[cfg(feature = "cli")]
pub(crate) use self::upgrade::{
    UpgradeGroup, UpgradeInstance, UpgradeJson, UpgradeKind, UpgradeStack,
};
use super::amounts::count;
use super::{EscapeSyntax, FormatSpec, FormatWriter, sentences};
use crate::model::redact::Safe;
use crate::model::text::{pattern, printable};
use crate::model::{
    self, Action, Command, Effect, Gate, GateResult, Level, LineNumber, Millis, NewOperation,
    Outcome, Pair, Run, Verdict, Walk, WalkResult,
};

pub(crate) const FORMAT_VERSION: u32 = 1;

const WRITE_BUFFER_BYTES: usize = 128 * 1024;
/// A log with more commands than this is described by their number, not by their names.
const MAX_NAMED_COMMANDS: usize = 4;

pub(super) const SPEC: FormatSpec = FormatSpec {
    extensions: &["json"],
    escape: EscapeSyntax::Json,
    // A plan's JSON starts with the same key, but its version is a string.
    is_start_of_report: |start| pattern!(r#"^\{\s*"format_version": ?\d"#).is_match(start),
    writer: FormatWriter::Json,
};

/// Writes indented JSON and a final newline, without holding all of it in memory.
pub(crate) fn write(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(WRITE_BUFFER_BYTES, out);
    serde_json::to_writer_pretty(&mut out, value)?;
    writeln!(out)?;
    out.flush()
}

/// The result of comparing two logs. Later releases may add keys, and values of `kind`.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Comparison"))]
pub(crate) struct ComparisonJson<F = Vec<FindingJson>> {
    pub format_version: u32,
    pub verdict: Verdict,
    pub good: RunJson,
    pub bad: RunJson,
    /// The root cause, or the most upstream change. Null exactly when the verdict is `same`.
    pub divergence: Option<FindingJson>,
    pub findings: F,
    pub version_changes: Vec<VersionChange>,
    /// How far Terraform got: each walk of its graph, with how it ended.
    pub walks: Vec<WalkResult>,
    /// The kinds of fact that both logs show in full.
    pub compared: Vec<String>,
    pub not_compared: Vec<String>,
    /// What to know before trusting the verdict.
    pub warnings: Vec<String>,
    /// How many differences `ignore` and `only` hid.
    pub hidden: usize,
    /// The errors, drift, actions and warnings that the bad run has and the good one lacks, worst first.
    pub effects: Vec<Effect>,
    /// The API operations that only the bad run calls. A role may lack the permission for them.
    pub new_operations: Vec<String>,
    /// Every acceptance test, if both logs are of those.
    pub tests: Vec<TestGroupJson>,
    /// Null without `--fail-on`.
    pub gate: Option<Gate>,
}

/// One log, with the outcome and versions of the command that decides the verdict.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Side"))]
pub(crate) struct RunJson {
    pub file: String,
    #[serde(skip)]
    pub can_be_reread: bool,
    pub is_snapshot: bool,
    pub outcome: Outcome,
    /// `terraform` or `opentofu`.
    pub tool: Option<String>,
    pub version: Option<String>,
    pub providers: BTreeMap<String, String>,
    /// The `number` of the command that decides the verdict.
    pub command: usize,
    pub commands: Vec<CommandSummary>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct CommandSummary {
    /// Its place in the file, as `LOG@N` takes it.
    pub number: usize,
    pub name: Option<String>,
    /// The Terragrunt unit or test, where the log holds several.
    pub unit: Option<String>,
    pub outcome: Outcome,
    pub version: Option<String>,
    pub level: Option<Level>,
    pub walks: Vec<Walk>,
    pub first_line: Option<LineNumber>,
    pub last_line: Option<LineNumber>,
    pub duration_ms: Option<Millis>,
    /// How many instances each action was planned for, or applied to where the log holds no plan.
    pub actions: BTreeMap<String, usize>,
    pub parts: Vec<PartJson>,
    #[serde(skip)]
    pub is_incidental: bool,
}

/// A `run` block of `terraform test`, or a step of an acceptance test.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Part"))]
pub(crate) struct PartJson {
    pub name: String,
    /// The result that the log states, such as `pass`. It is `error` if the log has only an error.
    pub result: Option<String>,
    pub actions: BTreeMap<String, usize>,
    pub first_line: LineNumber,
    pub last_line: LineNumber,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct VersionChange {
    /// `core`, or a provider's name.
    pub name: String,
    pub good: String,
    pub bad: String,
}

impl VersionChange {
    /// The `name` of Terraform or OpenTofu itself.
    pub(crate) const CORE: &str = "core";
}

impl RunJson {
    /// `deciding` is the number of the command that decides the verdict.
    fn new(run: &Run, deciding: usize) -> Self {
        let command = run.numbered(deciding);
        // A provider's version shows only in a command that starts the provider, and in the
        // terminal output of `init`. So also take versions from earlier commands of the same unit.
        let related = run.commands.iter().filter(|other| {
            other.number <= deciding && command.is_some_and(|it| it.unit == other.unit)
        });
        let providers = related.flat_map(|command| &command.versions.providers);
        RunJson {
            file: file_name(run),
            can_be_reread: run.can_be_reread,
            is_snapshot: run.is_snapshot,
            outcome: command.map_or(Outcome::Incomplete, Command::outcome),
            tool: command.and_then(|command| owned(&command.versions.tool)),
            version: command.and_then(|command| owned(&command.versions.core)),
            providers: providers
                .map(|(name, version)| (name.to_string(), version.to_string()))
                .collect(),
            command: deciding,
            commands: run.commands.iter().map(CommandSummary::new).collect(),
        }
    }

    pub(crate) fn numbered(&self, number: usize) -> Option<&CommandSummary> {
        self.commands.iter().find(|it| it.number == number)
    }

    /// `bad.log  Terraform 1.9.8  init, apply`
    pub(crate) fn description(&self) -> String {
        let commands = self.command_names();
        format!("{}  {}  {commands}", self.file, self.release())
    }

    /// `Terraform 1.9.8`
    pub(crate) fn release(&self) -> String {
        let tool = if self.tool.as_deref() == Some("opentofu") {
            "OpenTofu"
        } else {
            "Terraform"
        };
        match &self.version {
            Some(version) => format!("{tool} {version}"),
            None => "version not logged".to_owned(),
        }
    }

    /// `init, plan, apply`, or `8 commands` if there are many.
    pub(crate) fn command_names(&self) -> String {
        let names: Vec<_> = self
            .commands
            .iter()
            .filter_map(|command| command.name.as_deref())
            .collect();
        let tests = names
            .iter()
            .filter(|name| **name == model::ACCEPTANCE_TEST)
            .count();
        if tests > 0 {
            count(tests, model::ACCEPTANCE_TEST)
        } else if names.len() > MAX_NAMED_COMMANDS {
            count(self.commands.len(), "command")
        } else {
            names.join(", ")
        }
    }
}

impl CommandSummary {
    fn new(command: &Command) -> Self {
        CommandSummary {
            number: command.number,
            name: Some(command.name.to_string()).filter(|name| !name.is_empty()),
            unit: owned(&command.unit),
            outcome: command.outcome(),
            version: owned(&command.versions.core),
            level: command.capture.level,
            walks: command.walks.clone(),
            first_line: command.capture.lines.map(|(first, _)| first),
            last_line: command.capture.lines.map(|(_, last)| last),
            duration_ms: command.timeline.duration,
            // `|_| true` is a filter that leaves nothing out.
            actions: by_action_name(&command.facts.action_counts(|_| true)),
            is_incidental: command.is_incidental(),
            parts: command.parts.iter().map(PartJson::new).collect(),
        }
    }

    /// `apply`, or `apply in vpc`.
    pub(crate) fn title(&self) -> String {
        let name = self.name.as_deref().unwrap_or_default();
        sentences::title_from(name, self.unit.as_deref())
    }
}

impl PartJson {
    fn new(part: &model::Part) -> Self {
        PartJson {
            name: part.name.to_string(),
            result: match &part.result {
                Some(result) => Some(result.to_string()),
                None if part.has_error => Some("error".to_owned()),
                None => None,
            },
            actions: by_action_name(&part.actions),
            first_line: part.lines.0,
            last_line: part.lines.1,
        }
    }
}

/// The name of a run's file, in one line and without control characters.
fn file_name(run: &Run) -> String {
    printable(&run.name).replace('\n', " ")
}

fn by_action_name(actions: &BTreeMap<Action, usize>) -> BTreeMap<String, usize> {
    actions
        .iter()
        .map(|(action, count)| (action.to_string(), *count))
        .collect()
}

/// Each title once, though several commands may call the operation.
fn operation_titles(operations: &[NewOperation]) -> Vec<String> {
    let titles: BTreeSet<_> = operations.iter().map(|it| it.title.to_string()).collect();
    titles.into_iter().collect()
}

fn owned(text: &Option<Safe>) -> Option<String> {
    text.as_ref().map(Safe::to_string)
}

/// The versions that both logs show, and that differ.
fn version_changes(sides: Pair<&RunJson>) -> Vec<VersionChange> {
    let mut changes = Vec::new();
    if sides.good.version.is_some() && sides.bad.version.is_some() {
        changes.push(VersionChange {
            name: VersionChange::CORE.to_owned(),
            good: sides.good.release(),
            bad: sides.bad.release(),
        });
    }
    for (name, good) in &sides.good.providers {
        if let Some(bad) = sides.bad.providers.get(name) {
            changes.push(VersionChange {
                name: name.clone(),
                good: good.clone(),
                bad: bad.clone(),
            });
        }
    }
    changes.retain(|change| change.good != change.bad);
    changes
}

impl<'a> ComparisonJson<LazyFindings<'a>> {
    /// A report whose findings are put into words only while it is serialized. Holding the text of
    /// every finding at once could take more memory than the logs do.
    pub(crate) fn lazy(found: &'a model::Comparison, runs: Pair<&Run>) -> Self {
        ComparisonJson::build(found, runs, |findings| findings)
    }
}

impl<F> ComparisonJson<F> {
    fn build<'a>(
        found: &'a model::Comparison,
        runs: Pair<&Run>,
        convert_findings: impl FnOnce(LazyFindings<'a>) -> F,
    ) -> Self {
        let findings = LazyFindings::new(found, runs.bad);
        let sides = runs
            .zip(found.deciding)
            .map(|(run, deciding)| RunJson::new(run, deciding));
        // Outcomes are always compared, whatever kinds of fact the logs show.
        let mut compared = vec!["outcome".to_owned()];
        compared.extend(found.compared.iter().map(|it| it.spec().label.to_owned()));
        ComparisonJson {
            format_version: FORMAT_VERSION,
            verdict: found.verdict,
            divergence: found.divergence().map(|finding| findings.word(finding)),
            findings: convert_findings(findings),
            version_changes: version_changes(sides.as_ref()),
            walks: found.walks.clone(),
            compared,
            not_compared: sentences::not_compared(&found.not_compared, runs),
            warnings: found
                .caveats
                .iter()
                .map(|caveat| sentences::caveat(caveat, runs, found.shown))
                .collect(),
            hidden: found.hidden,
            effects: found.effects.clone(),
            new_operations: operation_titles(&found.new_operations),
            tests: found.tests.iter().map(TestGroupJson::new).collect(),
            gate: found.gate.clone(),
            good: sides.good,
            bad: sides.bad,
        }
    }
}

impl ComparisonJson {
    pub(crate) fn new(found: &model::Comparison, runs: Pair<&Run>) -> ComparisonJson {
        ComparisonJson::build(found, runs, LazyFindings::word_all)
    }

    /// A key that sorts reports: those that fail, then those with an effect (such as a deletion,
    /// the worst kind first), then those that differ.
    pub(crate) fn worst_first(&self) -> impl Ord + use<> {
        let passes = !self.fails();
        let worst_effect = self.effects.first().map(|effect| effect.kind);
        let has_no_effect = worst_effect.is_none();
        let is_same = self.verdict == Verdict::Same;
        (passes, has_no_effect, worst_effect, is_same)
    }

    /// Whether a pipeline should stop.
    pub(crate) fn fails(&self) -> bool {
        match &self.gate {
            Some(gate) => gate.result != GateResult::Passes,
            None => self.verdict != Verdict::Same,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `--format json` prints, which depends on the subcommand.
    #[derive(schemars::JsonSchema)]
    #[serde(untagged)]
    #[schemars(title = "tflogdiff output")]
    #[expect(dead_code, reason = "only its schema is used")]
    #[cfg_attr(test, schemars(rename = "Output"))]
    enum AnyReport {
        Comparison(Box<ComparisonJson>),
        Summary(Box<SummaryJson>),
        ScenarioResults(ScenarioResults),
        Bisection(Box<Bisection>),
        Stacks(Stacks),
        Calls(Calls),
        Triage(TriageJson),
        Upgrade(UpgradeJson),
        Profile(Box<ProfileJson>),
    }

    #[test]
    fn the_committed_schema_is_current() {
        let generator = schemars::generate::SchemaSettings::draft2020_12()
            .for_serialize()
            .into_generator();
        let mut schema = Vec::new();
        write(&generator.into_root_schema_for::<AnyReport>(), &mut schema).unwrap();
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/schema.json");
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(path, &schema).unwrap();
        }
        assert!(
            std::fs::read(path).unwrap() == schema,
            "run the tests once with UPDATE_SCHEMA=1"
        );
    }
}
