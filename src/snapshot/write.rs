//! Written by hand and not by a serializer, so that each fact is one line and the bytes never change with a dependency.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{FORMAT, HEADING};
use crate::address;
use crate::model::Walk;
use crate::run::{CallFact, Cause, Command, Run};

pub(crate) fn text(run: &Run) -> String {
    let mut file = format!(
        "{HEADING}: what a run did, without its noise. `tflogdiff SNAPSHOT LOG` compares a log with it.\nformat = {FORMAT}\n"
    );
    let mut commands: Vec<_> = run
        .commands
        .iter()
        .filter(|command| !command.is_incidental() || run.commands.iter().all(Command::is_incidental))
        .collect();
    // Parallel units start in any order.
    commands.sort_by_key(|command| &command.unit);
    for command in commands {
        header(command, &mut file);
        let mut causes: Vec<_> = command.causes.iter().map(cause).collect();
        // The first cause of a crash or an interrupt is that itself. Errors come in any order.
        let fixed = usize::from(command.outcome != crate::Outcome::Failed).min(causes.len());
        causes[fixed..].sort();
        file.extend(causes);
        facts(command, &mut file);
    }
    file + "\n[end]\n"
}

fn header(command: &Command, file: &mut String) {
    let _ = writeln!(file, "\n[[command]]\nname = {}", string(&command.name));
    for (key, value) in [("unit", &command.unit), ("tool", &command.tool), ("version", &command.version)] {
        file.extend(value.as_ref().map(|value| format!("{key} = {}\n", string(value))));
    }
    file.extend(
        command.providers.iter().map(|(name, version)| format!("providers.{} = {}\n", key(name), string(version))),
    );
    let _ = writeln!(file, "outcome = '{}'", command.outcome);
    file.extend(command.is_outcome_assumed.then_some("outcome_assumed = true\n"));
    let _ = writeln!(file, "walks = {}", list(command.walks.iter().map(Walk::to_string)));
    file.extend(
        command.facts.witnessed.iter().map(|(aspect, dialect)| format!("witnessed.{aspect} = {}\n", or_true(dialect))),
    );
}

fn cause(cause: &Cause) -> String {
    let mut table = format!("\n[[command.cause]]\nkind = '{}'\nwalk = '{}'\n", cause.kind, cause.walk);
    table.extend(cause.vertex.as_ref().map(|vertex| format!("vertex = {}\n", string(vertex))));
    for (key, vertices) in [("candidates", &cause.candidates), ("alike", &cause.alike)] {
        table.extend((!vertices.is_empty()).then(|| format!("{key} = {}\n", list(vertices.iter().cloned()))));
    }
    table + &format!("message = {}\n", string(&cause.signature))
}

fn facts(command: &Command, file: &mut String) {
    let mut tables: BTreeMap<(Walk, &str), (String, Vec<String>)> = BTreeMap::new();
    for (fact_key, fact) in &command.facts.items {
        let name = format!("{} {}", fact_key.aspect, fact_key.name);
        let (lines, _) = tables.entry((fact.walk, fact.about.as_deref().unwrap_or(&fact_key.vertex))).or_default();
        let _ = writeln!(
            lines,
            "{} = {}",
            key(if fact_key.name.is_empty() { name.trim_end() } else { &name }),
            or_true(fact.value.text())
        );
    }
    for fact in &command.facts.calls {
        tables.entry((fact.walk, &fact.scope)).or_default().1.push(call(fact));
    }

    let mut tables: Vec<_> = tables.into_iter().collect();
    tables.sort_by(|((left_walk, left), _), ((right_walk, right), _)| {
        left_walk.cmp(right_walk).then_with(|| address::order(left, right))
    });
    for ((walk, vertex), (lines, mut calls)) in tables {
        let table = format!("command.{walk}.{}", key(vertex));
        file.extend((!lines.is_empty()).then(|| format!("\n[{table}]\n{lines}")));
        calls.sort();
        calls.dedup();
        file.extend(calls.iter().map(|call| format!("\n[[{table}.call]]\n{call}")));
    }
}

fn call(call: &CallFact) -> String {
    let mut table = format!("operation = {}\n", string(&call.operation));
    table
        .extend(call.parameters.iter().map(|(name, value)| format!("with.{} = {}\n", key(name), string(value.text()))));
    table.extend(call.status.map(|status| format!("status = {status}\n")));
    table.extend(
        [(call.is_partial, "partial = true\n"), (call.is_optional, "optional = true\n")]
            .into_iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, line)| line),
    );
    table
}

fn or_true(text: &str) -> String {
    if text.is_empty() { "true".to_owned() } else { string(text) }
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.map(|item| string(&item)).collect::<Vec<_>>().join(", "))
}

fn key(name: &str) -> String {
    let is_bare =
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
    if is_bare { name.to_owned() } else { string(name) }
}

fn string(text: &str) -> String {
    if text.contains(|c: char| c == '\'' || c.is_control()) {
        // JSON's escapes are TOML's, except that TOML also wants DEL escaped.
        serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
    } else {
        format!("'{text}'")
    }
}
