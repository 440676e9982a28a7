//! Reads a snapshot back into a run that has facts and no evidence.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::IntoDeserializer;

use super::{FORMAT, HEADING};
use crate::model::{Outcome, Walk};
use crate::redact::SECRET;
use crate::run::{Aspect, CallFact, Cause, CauseKind, Command, Fact, Facts, Key, Run, Value};
use crate::text::printable;

const REPAIR: &str = "restore it from version control, or delete it and save it again";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: i64,
    command: Vec<CommandTable>,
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
    #[serde(default)]
    outcome_assumed: bool,
    walks: Vec<Walk>,
    #[serde(default)]
    witnessed: BTreeMap<Aspect, Text>,
    #[serde(default)]
    cause: Vec<CauseTable>,
    #[serde(flatten)]
    by_walk: BTreeMap<String, BTreeMap<String, VertexTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CauseTable {
    kind: CauseKind,
    walk: Walk,
    vertex: Option<String>,
    #[serde(default)]
    candidates: Vec<String>,
    #[serde(default)]
    alike: Vec<String>,
    message: String,
}

#[derive(Deserialize)]
struct VertexTable {
    #[serde(default)]
    call: Vec<CallTable>,
    #[serde(flatten)]
    facts: BTreeMap<String, Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CallTable {
    operation: String,
    #[serde(default)]
    with: BTreeMap<String, String>,
    status: Option<u16>,
    #[serde(default)]
    partial: bool,
    #[serde(default)]
    optional: bool,
}

/// `true` stands for empty text.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct Text(String);

impl TryFrom<toml::Value> for Text {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::Boolean(true) => Ok(Text(String::new())),
            toml::Value::String(text) => Ok(Text(text)),
            other => Err(format!("expected text or true, found {other}")),
        }
    }
}

/// The heading may follow a merge marker, or insta's front matter.
pub(crate) fn is_snapshot(start: &str) -> bool {
    start.lines().take(12).any(|line| line.starts_with(HEADING))
        || start.starts_with("format = ") && start.contains("[[command]]")
}

pub(crate) fn parse(text: &str) -> Result<Run> {
    let is_marker = |line: &str| {
        ["<<<<<<< ", ">>>>>>> ", "||||||| "].iter().any(|marker| line.starts_with(marker))
            || line.trim_end() == "======="
    };
    if let Some(index) = text.lines().position(is_marker) {
        bail!(
            "the snapshot has a merge conflict at line {}; keep one side, then run `tflogdiff snapshot test`",
            index + 1
        );
    }
    // A newer format may not parse at all, so its number is read first.
    let format = text.lines().find_map(|line| line.strip_prefix("format = ")?.trim().parse::<i64>().ok());
    match format {
        Some(FORMAT) => {}
        Some(newer) if newer > FORMAT => bail!(
            "the snapshot has format {newer}, which is newer than this tflogdiff reads ({FORMAT}); upgrade tflogdiff"
        ),
        _ => bail!("the snapshot is damaged: it does not give its format; {REPAIR}"),
    }
    if !text.lines().any(|line| line.trim_end() == "[end]") {
        bail!("the snapshot is damaged: it is cut off before its [end] line; {REPAIR}");
    }

    let start = if text.starts_with("---") { text.find(HEADING).unwrap_or(0) } else { 0 };
    let line_at = |offset: usize| text.get(..start + offset).map_or(0, |before| before.matches('\n').count()) + 1;
    let file: File = toml::from_str(&text[start..]).map_err(|error| {
        anyhow!(
            "the snapshot is damaged at line {}: {}; {REPAIR}",
            error.span().map_or(1, |span| line_at(span.start)),
            error.message()
        )
    })?;
    let commands =
        file.command.into_iter().zip(1..).map(|(table, number)| command(table, number)).collect::<Result<Vec<_>>>();
    let commands = commands.map_err(|error| anyhow!("the snapshot is damaged: {error}; {REPAIR}"))?;
    Ok(Run { commands, is_snapshot: true, ..Run::default() })
}

/// A snapshot can be edited, so its text is no safer to print than a log's.
fn safe(text: String) -> String {
    printable(&text).into_owned()
}

fn named<'a, T: Deserialize<'a>>(name: &'a str, what: &str) -> Result<T> {
    let parsed: Result<T, serde::de::value::Error> = T::deserialize(name.into_deserializer());
    parsed.ok().with_context(|| format!("`{}` is not {what}", printable(name)))
}

fn command(table: CommandTable, number: usize) -> Result<Command> {
    let mut facts = Facts {
        witnessed: table.witnessed.into_iter().map(|(aspect, Text(dialect))| (aspect, dialect)).collect(),
        ..Facts::default()
    };
    for (walk, vertices) in table.by_walk {
        let walk = named(&walk, "a walk")?;
        for (vertex, table) in vertices {
            add_vertex(&mut facts, walk, safe(vertex), table)?;
        }
    }
    let cause = |table: CauseTable| Cause {
        kind: table.kind,
        walk: table.walk,
        vertex: table.vertex.map(safe),
        candidates: table.candidates.into_iter().map(safe).collect(),
        alike: table.alike.into_iter().map(safe).collect(),
        summary: safe(table.message.clone()),
        signature: table.message,
        ..Cause::default()
    };
    Ok(Command {
        number,
        unit: table.unit.map(safe),
        name: safe(table.name),
        tool: table.tool.map(safe),
        version: table.version.map(safe),
        providers: table.providers.into_iter().map(|(name, version)| (safe(name), safe(version))).collect(),
        outcome: table.outcome,
        is_outcome_assumed: table.outcome_assumed,
        walks: table.walks,
        facts,
        causes: table.cause.into_iter().map(cause).collect(),
        ..Command::default()
    })
}

fn add_vertex(facts: &mut Facts, walk: Walk, vertex: String, table: VertexTable) -> Result<()> {
    for (key, Text(text)) in table.facts {
        let (aspect, name) = key.split_once(' ').unwrap_or((&key, ""));
        let aspect: Aspect = named(aspect, "a kind of fact")?;
        let (vertex, about) = if aspect.is_about_command() {
            (String::new(), Some(vertex.clone()).filter(|vertex| !vertex.is_empty()))
        } else {
            (vertex.clone(), None)
        };
        facts.items.insert(
            Key { vertex, aspect, name: safe(name.to_owned()) },
            Fact { value: value(text), walk, line: None, about },
        );
    }
    facts.calls.extend(table.call.into_iter().map(|call| CallFact {
        scope: vertex.clone(),
        walk,
        operation: safe(call.operation),
        parameters: call.with.into_iter().map(|(name, text)| (safe(name), value(text))).collect(),
        is_partial: call.partial,
        is_optional: call.optional,
        status: call.status,
        call: None,
    }));
    Ok(())
}

fn value(text: String) -> Value {
    match [Value::Unknown, Value::Varies].into_iter().find(|special| special.text() == text) {
        Some(special) => special,
        None if text.contains(SECRET) => Value::Secret(safe(text), None),
        None => Value::Known(safe(text)),
    }
}
