//! Writes a `Run` as the text of a snapshot.
//!
//! Whatever Terraform does in parallel is sorted, so that equivalent runs give the same file. The
//! TOML is formatted here and not by a serializer, so that each fact takes one line and a
//! dependency update cannot change the bytes.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::values::{self, key, string};
use super::{FORMAT, HEADING};
use crate::model::{
    Address, CallFact, Command, Content, FactKind, FactRef, Failure, HOME, Outcome, Run, Scope,
    SourceFormat, Subject, Totals, Walk,
};

pub(crate) fn text(run: &Run) -> String {
    let mut file = format!(
        "{HEADING}: what a run did, without its noise. `tflogdiff SNAPSHOT LOG` compares a log with it.\nformat = {FORMAT}\n"
    );
    let mut commands: Vec<_> = run
        .commands
        .iter()
        .filter(|command| {
            !command.is_incidental()
                || command.facts.items.has_kind(FactKind::StateEdit)
                || run.commands.iter().all(Command::is_incidental)
        })
        .collect();
    // Parallel units start in any order, so sort by unit. The sort is stable within a unit.
    commands.sort_by_key(|command| &command.unit);
    for command in commands {
        header(command, &mut file);
        let mut causes: Vec<_> = command.failures.iter().map(failure).collect();
        // Errors come in any order, so sort them. A crash or an interrupt keeps its place as the
        // first cause.
        let fixed = usize::from(command.outcome() != Outcome::Failed).min(causes.len());
        causes[fixed..].sort();
        file.extend(causes);
        facts(command, &mut file);
    }
    file + "\n[end]\n"
}

fn header(command: &Command, file: &mut String) {
    let _ = writeln!(file, "\n[[command]]\nname = {}", string(&command.name));
    let versions = &command.versions;
    for (key, value) in [
        ("unit", &command.unit),
        ("tool", &versions.tool),
        ("version", &versions.core),
    ] {
        file.extend(
            value
                .as_ref()
                .map(|value| format!("{key} = {}\n", string(value))),
        );
    }
    file.extend(
        versions
            .providers
            .iter()
            .map(|(name, version)| format!("providers.{} = {}\n", key(name), string(version))),
    );
    let _ = writeln!(file, "outcome = '{}'", command.outcome());
    file.extend(flags([
        ("outcome_assumed", command.ending.is_weakly_proven()),
        ("helper", command.is_helper),
        ("flat", command.capture.is_flat),
        ("before_format_3", command.capture.is_before_format_3),
        (
            "working_folder_known",
            command.capture.has_working_folder && names_home(command),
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
    for (fact_kind, source_format) in command.facts.coverage.iter() {
        let _ = writeln!(
            file,
            "witnessed.{fact_kind} = {}",
            if *source_format == SourceFormat::Any {
                "true".to_owned()
            } else {
                string(source_format.name())
            }
        );
    }
}

/// Whether any value holds a path under the home directory. Only then does it matter whether the
/// working directory was known.
fn names_home(command: &Command) -> bool {
    let mut values = command
        .facts
        .items
        .statements()
        .iter()
        .filter_map(|fact| fact.view().value());
    values.any(|value| value.to_string().contains(HOME))
}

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
    table.extend(
        (!failure.alike.is_empty()).then(|| format!("alike = {}\n", vertices(&failure.alike))),
    );
    table.extend(
        failure
            .inference
            .map(|inference| format!("inferred = '{inference}'\n")),
    );
    let signature = &failure.signature;
    let parts = [
        ("summary", &signature.summary),
        ("detail", &signature.detail),
        ("expression", &signature.expression),
    ];
    table.extend(
        parts
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(key, text)| format!("{key} = {}\n", string(text))),
    );
    table.extend(flags([("joined", signature.is_joined)]));
    table
}

fn facts(command: &Command, file: &mut String) {
    let mut tables: BTreeMap<(Walk, Scope), (String, Vec<String>)> = BTreeMap::new();
    for (fact_key, fact) in command.facts.items.iter() {
        let subject = match fact_key.subject {
            Subject::Itself => String::new(),
            Subject::Path(path) => path.to_string(),
            Subject::Vertex(vertex) => vertex.identity().to_string(),
            Subject::Title(title) => title.to_string(),
            Subject::Reason(reason) => format!("{} {}", reason.kind, reason.subject),
        };
        let name = format!(
            "{}{}{subject}",
            fact_key.fact_kind,
            if subject.is_empty() { "" } else { " " }
        );
        let (lines, _) = tables
            .entry((fact.walk, fact.about().or(fact_key.vertex).cloned().into()))
            .or_default();
        let _ = writeln!(lines, "{} = {}", key(&name), content(fact));
    }
    for fact in &command.facts.calls {
        tables
            .entry((fact.walk, fact.scope.clone()))
            .or_default()
            .1
            .push(call(fact));
    }

    let mut tables: Vec<_> = tables.into_iter().collect();
    tables.sort_by(|((left_walk, left), _), ((right_walk, right), _)| {
        left_walk
            .cmp(right_walk)
            .then_with(|| Address::order(left.vertex(), right.vertex()))
    });
    for ((walk, scope), (lines, mut calls)) in tables {
        let table = format!("command.{walk}.{}", key(&scope_name(&scope)));
        file.extend((!lines.is_empty()).then(|| format!("\n[{table}]\n{lines}")));
        calls.sort();
        calls.dedup();
        file.extend(
            calls
                .iter()
                .map(|call| format!("\n[[{table}.call]]\n{call}")),
        );
    }
}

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
    table.extend(call.parameters.iter().map(|(path, value)| {
        format!(
            "with.{} = {}\n",
            key(path.as_str()),
            values::write_parameter(value)
        )
    }));
    table.extend(call.status.map(|status| format!("status = {status}\n")));
    table.extend(flags([
        ("partial", call.is_partial),
        ("optional", call.is_optional),
    ]));
    table
}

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
