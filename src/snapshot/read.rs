//! Parses the text of a snapshot into a `Run`, which has facts and failures but no log lines.
//!
//! Formats 1 and 2 are converted with the help of `v1.rs` and `v2.rs`. Snapshots live in version
//! control, so a merge conflict or a truncated file gets an error that says how to repair it.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A fact
//! is something that a command did. Its key is a vertex (a node of Terraform's graph), a kind, and
//! a subject such as an attribute's path. A walk is one pass over the graph, such as plan or apply.
//! "Format" alone means the version of the snapshot file.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::IntoDeserializer;

use super::{FORMAT, HEADING, v1, v2, values};
use crate::model::redact::Redactor;
use crate::model::text::printable;
use crate::model::{
    Address, CallFact, Command, Content, Ending, Fact, FactKind, FactShape, Facts, Failure,
    FailureKind, Gap, Inference, Key, Outcome, Path, Proof, Reason, Run, Scope, Signature,
    SourceFormat, Subject, Totals, Value, Versions, Walk,
};

const REPAIR: &str = "restore it from version control, or delete it and save it again";

/// How many lines at the start of a file are searched for the heading.
const HEADING_SEARCH_LINES: usize = 12;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SnapshotFile {
    format: i64,
    command: Vec<CommandTable>,
    /// The empty `[end]` table, which shows that the file is not cut off.
    #[serde(rename = "end")]
    _end: toml::Table,
}

#[derive(Deserialize)]
struct CommandTable {
    name: String,
    unit: Option<String>,
    tool: Option<String>,
    version: Option<String>,
    #[serde(default)]
    providers: BTreeMap<String, String>,
    outcome: Outcome,
    /// Whether the log would look the same had the command been killed just before its end.
    #[serde(default)]
    outcome_assumed: bool,
    /// Whether this is a command that wrappers run on the side, such as `version`.
    #[serde(default)]
    helper: bool,
    /// Whether the facts were carried over from a snapshot of format 1. Such facts have no types.
    #[serde(default)]
    flat: bool,
    /// Whether the facts were carried over from a snapshot of format 1 or 2.
    #[serde(default)]
    before_format_3: bool,
    /// Whether the log named the folder that the command ran in.
    #[serde(default)]
    working_folder_known: bool,
    walks: Vec<Walk>,
    totals: Option<Totals>,
    /// The kinds of fact that the log showed in full. A value is `true`, or names the
    /// `SourceFormat`, which is how the log showed those facts.
    #[serde(default)]
    #[serde(rename = "witnessed")]
    coverage: BTreeMap<FactKind, toml::Value>,
    /// The failures of the command.
    #[serde(default)]
    cause: Vec<CauseTable>,
    /// The `[command.WALK.VERTEX]` tables.
    #[serde(flatten)]
    by_walk: BTreeMap<String, BTreeMap<String, VertexTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CauseTable {
    kind: FailureKind,
    walk: Walk,
    vertex: Option<String>,
    #[serde(default)]
    candidates: Vec<String>,
    /// Other vertices that failed with the same error.
    #[serde(default)]
    alike: Vec<String>,
    /// How many more times the error is printed under the same addresses.
    #[serde(default)]
    repeats: usize,
    /// What tflogdiff concluded from the log, if the log does not state the failure.
    inferred: Option<Inference>,
    #[serde(default, alias = "message")]
    summary: String,
    #[serde(default)]
    detail: String,
    #[serde(default)]
    expression: String,
    /// Whether `summary` holds the whole message, because the log did not separate the summary from
    /// the detail.
    #[serde(default)]
    joined: bool,
}

#[derive(Deserialize)]
struct VertexTable {
    #[serde(default)]
    call: Vec<CallTable>,
    #[serde(flatten)]
    facts: BTreeMap<String, toml::Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CallTable {
    operation: String,
    /// The request's parameters.
    #[serde(default)]
    with: BTreeMap<String, toml::Value>,
    status: Option<u16>,
    /// Whether the log may lack some of the parameters.
    #[serde(default)]
    partial: bool,
    /// Whether only some of the runs make this call, in a snapshot made from several runs.
    #[serde(default)]
    optional: bool,
}

/// Whether a file that starts with `start` is a snapshot. The heading, `# tflogdiff snapshot`, may
/// follow a merge marker, or the front matter that the `insta` testing crate adds. A file without
/// the heading is recognised by its first key and a `[[command]]` table.
pub(crate) fn is_snapshot(start: &str) -> bool {
    let mut first_lines = start.lines().take(HEADING_SEARCH_LINES);
    first_lines.any(|line| line.starts_with(HEADING))
        || (start.starts_with("format = ") && start.contains("[[command]]"))
}

/// Parses a snapshot. Its text is redacted like a log's, because it may have been edited, or
/// written before a rule about secrets existed.
pub(crate) fn parse(text: &str, redactor: &Redactor) -> Result<Run> {
    check_is_readable(text)?;
    // Skip the front matter that insta puts before a snapshot.
    let start = if text.starts_with("---") {
        text.find(HEADING).unwrap_or(0)
    } else {
        0
    };
    // Turns an offset in the TOML into a line number of the whole file, counted from 1.
    let line_at = |offset: usize| {
        text.get(..start + offset)
            .map_or(0, |before| before.matches('\n').count())
            + 1
    };
    let file: SnapshotFile = toml::from_str(&text[start..]).map_err(|error| {
        anyhow!(
            "the snapshot is damaged at line {}: {}; {REPAIR}",
            error.span().map_or(1, |span| line_at(span.start)),
            error.message()
        )
    })?;
    let read = |(table, number): (CommandTable, usize)| {
        let names = table.by_walk.values().flat_map(BTreeMap::keys);
        let reader = SnapshotReader {
            redactor,
            format: file.format,
            renumbered: match file.format {
                2 => v2::renumbered(names, redactor),
                _ => BTreeMap::new(),
            },
        };
        reader.command(table, number)
    };
    let commands = file
        .command
        .into_iter()
        .zip(1..)
        .map(read)
        .collect::<Result<Vec<_>>>();
    let commands =
        commands.map_err(|error| anyhow!("the snapshot is damaged: {error}; {REPAIR}"))?;
    Ok(Run {
        commands,
        is_snapshot: true,
        ..Run::default()
    })
}

/// Fails on a file that has a merge conflict, has an unknown format or is cut off. The TOML parser
/// would give a less helpful error for these, or none.
fn check_is_readable(text: &str) -> Result<()> {
    if let Some(index) = text.lines().position(is_merge_marker) {
        bail!(
            "the snapshot has a merge conflict at line {}; keep one side, then run `tflogdiff snapshot test`",
            index + 1
        );
    }
    let format = text
        .lines()
        .find_map(|line| line.strip_prefix("format = ")?.trim().parse::<i64>().ok());
    match format {
        Some(1..=FORMAT) => {}
        Some(newer) if newer > FORMAT => bail!(
            "the snapshot has format {newer}, which is newer than this tflogdiff reads ({FORMAT}); upgrade tflogdiff"
        ),
        _ => bail!("the snapshot is damaged: it does not give its format; {REPAIR}"),
    }
    if !text.lines().any(|line| line.trim_end() == "[end]") {
        bail!("the snapshot is damaged: it is cut off before its [end] line; {REPAIR}");
    }
    Ok(())
}

fn is_merge_marker(line: &str) -> bool {
    let markers = ["<<<<<<< ", ">>>>>>> ", "||||||| "];
    markers.iter().any(|marker| line.starts_with(marker)) || line.trim_end() == "======="
}

/// Parses the name of an enum's variant. `what` describes the enum in the error.
fn named<'a, T: Deserialize<'a>>(name: &'a str, what: &str) -> Result<T> {
    let parsed: Result<T, serde::de::value::Error> = T::deserialize(name.into_deserializer());
    parsed
        .ok()
        .with_context(|| format!("`{}` is not {what}", printable(name)))
}

struct SnapshotReader<'a> {
    redactor: &'a Redactor,
    format: i64,
    /// The addresses that the current format writes differently, by their name in the file.
    renumbered: BTreeMap<String, Address>,
}

impl SnapshotReader<'_> {
    fn command(&self, table: CommandTable, number: usize) -> Result<Command> {
        let safe = |text: String| self.redactor.text(&text);
        // A coverage value of `true` becomes the empty name, which stands for `SourceFormat::Any`.
        let source_name = |value: toml::Value| self.redactor.text(value.as_str().unwrap_or(""));
        let coverage = table
            .coverage
            .into_iter()
            .map(|(fact_kind, value)| (fact_kind, SourceFormat::from_name(source_name(value))));
        let mut facts = Facts {
            coverage: Arc::new(coverage.collect()),
            totals: table.totals,
            ..Facts::default()
        };
        let mut items = Vec::new();
        for (walk, vertices) in table.by_walk {
            let walk = named(&walk, "a walk")?;
            for (name, table) in vertices {
                self.add_vertex(&mut items, &mut facts.calls, walk, self.scope(&name), table)?;
            }
        }
        facts.table.extend(items);

        if self.format == 1 {
            v1::merge_parts(&mut facts);
            v1::mark_missing_bodies(&mut facts);
        }
        if self.format <= 2 {
            v2::move_deposed_objects(&mut facts);
        }

        let ending = match table.outcome {
            Outcome::Succeeded => Ending::Succeeded(Proof::Stored {
                is_weak: table.outcome_assumed,
            }),
            Outcome::Failed => Ending::Failed,
            Outcome::Crashed => Ending::Crashed,
            Outcome::Incomplete => Ending::Incomplete(Gap::CutOff),
        };
        let mut command = Command {
            unit: table.unit.map(safe),
            versions: Versions {
                tool: table.tool.map(safe),
                core: table.version.map(safe),
                providers: table
                    .providers
                    .into_iter()
                    .map(|(name, version)| (safe(name), safe(version)))
                    .collect(),
            },
            is_helper: table.helper,
            walks: table.walks,
            facts,
            failures: table
                .cause
                .into_iter()
                .map(|table| self.failure(table))
                .collect(),
            ..Command::new(number, safe(table.name), ending)
        };
        command.capture.is_format_1 = table.flat || self.format == 1;
        command.capture.is_before_format_3 = table.before_format_3 || self.format < 3;
        command.capture.has_working_folder = table.working_folder_known;
        Ok(command)
    }

    fn failure(&self, table: CauseTable) -> Failure {
        let summary = self.redactor.text(&table.summary);
        let (inference, signature) = if self.format == 1 {
            v1::failure(&summary)
        } else {
            let inference = table.inferred.or(v2::inference(&summary));
            let signature = Signature {
                summary,
                detail: self.redactor.text(&table.detail),
                expression: self.redactor.text(&table.expression),
                is_joined: table.joined,
                digest: None,
            };
            (inference, signature)
        };
        // If a provider's configuration needed an instance that was not known until apply, the file
        // stores that instance as the summary.
        let is_late = inference == Some(Inference::ConfiguredTooLate);
        let awaited = is_late.then(|| Address::new(signature.summary.clone()));
        let addresses = |names: &[String]| names.iter().map(|name| self.address(name)).collect();
        let scope = match table.candidates.as_slice() {
            [] => self.scope(table.vertex.as_deref().unwrap_or("")),
            [only] => self.scope(only),
            several => Scope::OneOf(addresses(several)),
        };
        let mut detail = Vec::new();
        if !signature.detail.is_empty() {
            detail.push(signature.detail.clone());
        }
        Failure {
            kind: table.kind,
            walk: table.walk,
            scope,
            with_same_error: addresses(&table.alike),
            repeats: table.repeats,
            inference,
            awaited,
            summary: signature.summary.clone(),
            detail,
            signature,
            ..Failure::default()
        }
    }

    fn add_vertex(
        &self,
        items: &mut Vec<(Key, Fact)>,
        calls: &mut Vec<CallFact>,
        walk: Walk,
        scope: Scope,
        table: VertexTable,
    ) -> Result<()> {
        for (key, value) in table.facts {
            let (fact_kind, name) = key.split_once(' ').unwrap_or((&key, ""));
            let fact_kind = FactKind::from_stored_name(fact_kind).map_err(anyhow::Error::msg)?;
            let (fact_kind, subject) = self.subject(fact_kind, name)?;
            let mut fact = self
                .fact(fact_kind, name, &value, walk)
                .with_context(|| format!("`{}` has no valid value", self.redactor.text(&key)))?;
            let mut vertex = scope.vertex().cloned();
            // A warning belongs to the command as a whole, so its key has no vertex. The file lists
            // it under the vertex that it is about, and that vertex goes into the fact.
            if fact_kind.is_about_command() {
                fact = fact.with_about(vertex.take());
            }
            items.push((
                Key {
                    vertex,
                    fact_kind,
                    subject,
                },
                fact,
            ));
        }
        for call in table.call {
            let mut parameters = Vec::with_capacity(call.with.len());
            for (name, stored) in &call.with {
                let Some(value) = values::read_parameter(stored, self.redactor) else {
                    bail!("`with.{name}` has a value of an unknown form");
                };
                parameters.push((Path::from_text(self.redactor.text(name)), value));
            }
            calls.push(CallFact {
                scope: scope.clone(),
                walk,
                operation: self.redactor.text(&call.operation),
                parameters: parameters.into_iter().collect(),
                is_partial: call.partial,
                is_optional: call.optional,
                status: call.status,
                exchange: None,
            });
        }
        Ok(())
    }

    /// Parses a fact's subject, which follows the kind in a TOML key: `tags.Name` in
    /// `attribute tags.Name`. The kind is returned too, because format 1 stored a dependency on a
    /// module under `declared`.
    fn subject(&self, fact_kind: FactKind, name: &str) -> Result<(FactKind, Subject)> {
        if fact_kind == FactKind::Declared && !name.is_empty() {
            return self.subject(FactKind::DependsOn, name);
        }
        let subject = match fact_kind.stored_form().shape {
            FactShape::Presence | FactShape::Action if name.is_empty() => Subject::Itself,
            FactShape::Presence
            | FactShape::Action
            | FactShape::NamedAction
            | FactShape::NamedValue => Subject::Path(Path::from_text(self.redactor.text(name))),
            FactShape::Dependency => Subject::Vertex(self.address(name)),
            FactShape::TitledValue => Subject::Title(self.redactor.text(name)),
            FactShape::Reason => {
                let (kind, subject) = name.split_once(' ').unwrap_or((name, ""));
                let kind = named(kind, "a kind of reason")?;
                Subject::Reason(Reason::new(kind, &self.redactor.text(subject)))
            }
        };
        Ok((fact_kind, subject))
    }

    fn fact(
        &self,
        fact_kind: FactKind,
        name: &str,
        value: &toml::Value,
        walk: Walk,
    ) -> Option<Fact> {
        if self.format == 1 {
            return Some(Fact::new(
                v1::content(fact_kind, name, value, self.redactor)?,
                walk,
                None,
            ));
        }
        let read = |value| values::read(value, self.redactor);
        // An update is stored as `{ from = X, to = Y }`, or in format 2 as one list of removed and
        // added elements. Anything else is just the new value.
        let removed_and_added = v2::split_removed(value);
        let (before, after) = match (value.get("from"), value.get("to"), &removed_and_added) {
            (Some(from), Some(to), _) | (_, _, Some((from, to))) => (Some(from), to),
            _ => (None, value),
        };
        let content = match (fact_kind.stored_form().shape, read(after)?) {
            // A fact's shape says what its kind stores: mere presence, an action or a value. These
            // placeholders can stand in for any of the three.
            (_, placeholder @ (Value::Unknown | Value::Uncertain | Value::Varies)) => {
                Content::Value(placeholder)
            }
            (FactShape::Presence | FactShape::Dependency | FactShape::Reason, _) => {
                Content::Present
            }
            (FactShape::Action | FactShape::NamedAction, _) => {
                Content::Action(after.clone().try_into().ok()?)
            }
            (FactShape::TitledValue | FactShape::NamedValue, value) => Content::Value(value),
        };
        Some(Fact::new(content, walk, None).with_before(before.and_then(read)))
    }

    /// Parses a table's name: an address, `TYPE.*`, or an empty name for the command as a whole.
    fn scope(&self, name: &str) -> Scope {
        if name.is_empty() {
            Scope::Command
        } else if let Some(resource_type) = name.strip_suffix(".*") {
            Scope::Type(self.redactor.text(resource_type))
        } else {
            Scope::Vertex(self.address(name))
        }
    }

    fn address(&self, name: &str) -> Address {
        match self.renumbered.get(name) {
            Some(address) => address.clone(),
            None => Address::new(self.redactor.address(&name.into())),
        }
    }
}
