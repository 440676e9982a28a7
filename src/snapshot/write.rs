//! Writes a `Run` as the text of a snapshot.
//!
//! Whatever Terraform does in parallel is sorted, so that equivalent runs give the same file. The
//! TOML is formatted here and not by a serializer, so that each fact takes one line and an update
//! of the TOML crate cannot change the bytes.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A fact
//! is something that a command did. Its key is a vertex (a node of Terraform's graph), a kind, and
//! a subject such as an attribute's path. A walk is one pass over the graph, such as plan or apply.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::values::{self, key, string};
use super::{FORMAT, HEADING};
use crate::model::{
    Address, CallFact, Command, Content, FactKind, FactRef, Failure, HOME, KeyRef, Outcome, Run,
    Scope, SourceFormat, Subject, Totals, Walk,
};

pub(crate) fn text(run: &Run) -> String {
    let mut file = format!(
        "{HEADING}: what a run did, without its noise. `tflogdiff SNAPSHOT LOG` compares a log with it.\nformat = {FORMAT}\n"
    );
    // Wrappers run some commands on the side, such as `version`. Such a command is incidental if it
    // succeeded. Keep an incidental command only if it edited the state or the run has nothing
    // else.
    let mut commands: Vec<_> = run
        .commands
        .iter()
        .filter(|command| {
            !command.is_incidental()
                || command.facts.table.has_kind(FactKind::StateEdit)
                || run.commands.iter().all(Command::is_incidental)
        })
        .collect();
    // Parallel Terragrunt units start in any order, so sort by unit. The sort is stable within a
    // unit.
    commands.sort_by_key(|command| &command.unit);
    for command in commands {
        write_header(command, &mut file);
        let mut causes: Vec<_> = command.failures.iter().map(failure).collect();
        // The file calls a failure a cause. Failures come in any order, so sort them. If the
        // outcome is not a plain `Failed`, as after a crash or an interrupt, the first failure says
        // what happened, and stays first.
        let keeps_first = command.outcome() != Outcome::Failed;
        let sorted_from = usize::from(keeps_first).min(causes.len());
        causes[sorted_from..].sort();
        file.extend(causes);
        write_facts(command, &mut file);
    }
    file + "\n[end]\n"
}

fn write_header(command: &Command, file: &mut String) {
    let _ = writeln!(file, "\n[[command]]\nname = {}", string(&command.name));
    let versions = &command.versions;
    for (key, value) in [
        ("unit", &command.unit),
        ("tool", &versions.tool),
        ("version", &versions.core),
    ] {
        if let Some(value) = value {
            let _ = writeln!(file, "{key} = {}", string(value));
        }
    }
    for (name, version) in &versions.providers {
        let _ = writeln!(file, "providers.{} = {}", key(name), string(version));
    }
    let _ = writeln!(file, "outcome = '{}'", command.outcome());
    file.extend(flags([
        // The log would look the same had the command been killed just before its end.
        ("outcome_assumed", command.ending.is_weakly_proven()),
        ("helper", command.is_helper),
        // These two mark facts that were carried over from a snapshot of an older format.
        ("flat", command.capture.is_format_1),
        ("before_format_3", command.capture.is_before_format_3),
        (
            "working_folder_known",
            command.capture.has_working_folder && has_path_under_home(command),
        ),
    ]));
    let _ = writeln!(
        file,
        "walks = {}",
        list(command.walks.iter().map(Walk::to_string))
    );
    if let Some(Totals {
        add,
        change,
        destroy,
    }) = command.facts.totals
    {
        let _ = writeln!(
            file,
            "totals = {{ add = {add}, change = {change}, destroy = {destroy} }}"
        );
    }
    // The kinds of fact that the log showed in full, each with its source format: how the log
    // showed it, such as plan text or plan JSON.
    for (fact_kind, source_format) in command.facts.coverage.iter() {
        let value = match source_format {
            SourceFormat::Any => "true".to_owned(),
            named => string(named.name()),
        };
        let _ = writeln!(file, "witnessed.{fact_kind} = {value}");
    }
}

/// Whether any value holds a path under the home folder, which is masked as `HOME`. Only then does
/// it matter whether the log named the working folder.
fn has_path_under_home(command: &Command) -> bool {
    let mut values = command
        .facts
        .table
        .pooled_facts()
        .filter_map(|fact| fact.value());
    values.any(|value| value.to_string().contains(HOME))
}

/// The text of one `[[command.cause]]` table.
fn failure(failure: &Failure) -> String {
    let mut table = format!(
        "\n[[command.cause]]\nkind = '{}'\nwalk = '{}'\n",
        failure.kind, failure.walk
    );
    let vertices =
        |vertices: &[Address]| list(vertices.iter().map(|vertex| vertex.identity().to_string()));
    match &failure.scope {
        Scope::OneOf(candidates) => table += &format!("candidates = {}\n", vertices(candidates)),
        Scope::Command => {}
        scope => table += &format!("vertex = {}\n", string(&scope_name(scope))),
    }
    if !failure.with_same_error.is_empty() {
        let _ = writeln!(table, "alike = {}", vertices(&failure.with_same_error));
    }
    if failure.repeats > 0 {
        let _ = writeln!(table, "repeats = {}", failure.repeats);
    }
    if let Some(inference) = failure.inference {
        let _ = writeln!(table, "inferred = '{inference}'");
    }
    // A signature is the failure's message with its noise, such as generated ids, masked.
    let signature = &failure.signature;
    let parts = [
        ("summary", &signature.summary),
        ("detail", &signature.detail),
        ("expression", &signature.expression),
    ];
    for (key, text) in parts {
        if !text.is_empty() {
            let _ = writeln!(table, "{key} = {}", string(text));
        }
    }
    // `joined` means that the log did not separate the summary from the detail.
    table.extend(flags([("joined", signature.is_joined)]));
    table
}

/// The text of one `[command.WALK.VERTEX]` table.
#[derive(Default)]
struct TableText {
    facts: String,
    calls: Vec<String>,
}

fn write_facts(command: &Command, file: &mut String) {
    let mut tables: BTreeMap<(Walk, Scope), TableText> = BTreeMap::new();
    for (fact_key, fact) in command.facts.table.iter() {
        // A warning has no vertex in its key, but is filed under the vertex that it is `about`.
        let scope = fact.about().or(fact_key.vertex).cloned().into();
        let table = tables.entry((fact.walk, scope)).or_default();
        let _ = writeln!(
            table.facts,
            "{} = {}",
            key(&fact_name(fact_key)),
            content(fact)
        );
    }
    for fact in &command.facts.calls {
        let table = tables.entry((fact.walk, fact.scope.clone())).or_default();
        table.calls.push(call(fact));
    }

    let mut tables: Vec<_> = tables.into_iter().collect();
    tables.sort_by(|((left_walk, left), _), ((right_walk, right), _)| {
        left_walk
            .cmp(right_walk)
            .then_with(|| Address::order(left.vertex(), right.vertex()))
    });
    for ((walk, scope), mut table) in tables {
        let name = format!("command.{walk}.{}", key(&scope_name(&scope)));
        if !table.facts.is_empty() {
            let _ = write!(file, "\n[{name}]\n{}", table.facts);
        }
        table.calls.sort();
        table.calls.dedup();
        for call in table.calls {
            let _ = write!(file, "\n[[{name}.call]]\n{call}");
        }
    }
}

/// A fact's kind, then its subject if it has one: `attribute tags.Name`.
fn fact_name(key: KeyRef<'_>) -> String {
    let subject = match key.subject {
        Subject::Itself => String::new(),
        Subject::Path(path) => path.to_string(),
        Subject::Vertex(vertex) => vertex.identity().to_string(),
        Subject::Title(title) => title.to_string(),
        Subject::Reason(reason) => format!("{} {}", reason.kind, reason.subject),
    };
    if subject.is_empty() {
        key.fact_kind.to_string()
    } else {
        format!("{} {subject}", key.fact_kind)
    }
}

/// The VERTEX part of a table's name: an address, `TYPE.*`, or nothing for the command as a whole.
/// An address is written as its `identity`, which has any generated key masked.
fn scope_name(scope: &Scope) -> String {
    match scope {
        Scope::Type(name) => format!("{name}.*"),
        _ => scope
            .vertex()
            .map(|vertex| vertex.identity().to_string())
            .unwrap_or_default(),
    }
}

fn content(fact: FactRef<'_>) -> String {
    match (fact.content, fact.before()) {
        (Content::Present, _) => "true".to_owned(),
        (Content::Action(action), _) => format!("'{action}'"),
        (Content::Value(value), None) => values::write(value),
        (Content::Value(value), Some(before)) => {
            format!(
                "{{ from = {}, to = {} }}",
                values::write(before),
                values::write(value)
            )
        }
    }
}

fn call(call: &CallFact) -> String {
    let mut table = format!("operation = {}\n", string(&call.operation));
    for (path, value) in call.parameters.iter() {
        let value = values::write_parameter(value);
        let _ = writeln!(table, "with.{} = {value}", key(path.as_str()));
    }
    if let Some(status) = call.status {
        let _ = writeln!(table, "status = {status}");
    }
    table.extend(flags([
        ("partial", call.is_partial),
        ("optional", call.is_optional),
    ]));
    table
}

/// A `name = true` line for each flag that is set.
fn flags<const N: usize>(flags: [(&str, bool); N]) -> impl Iterator<Item = String> {
    flags
        .into_iter()
        .filter(|(_, is_set)| *is_set)
        .map(|(name, _)| format!("{name} = true\n"))
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!(
        "[{}]",
        items
            .map(|item| string(&item))
            .collect::<Vec<_>>()
            .join(", ")
    )
}
