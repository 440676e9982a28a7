//! Builds commands and runs by hand, for tests that need no log. A command is one invocation of
//! Terraform, and a run is all the commands of one log.
//!
//! Start from [`plan`] and add facts, the statements about a command that get compared, with
//! methods such as `planning` and `failing`. No text is redacted.

use std::sync::Arc;

use super::*;
use crate::model::redact::{Redactor, Safe};

pub(crate) fn safe(text: &str) -> Safe {
    Redactor::transparent().text(text)
}

pub(crate) fn text(text: &str) -> Text {
    safe(text).into()
}

pub(crate) fn address(text: &str) -> Address {
    Address::new(safe(text))
}

pub(crate) fn path(text: &str) -> Path {
    Path::from_text(safe(text))
}

pub(crate) fn string(value: &str) -> Value {
    Value::String(text(value))
}

pub(crate) fn number(value: u32) -> Value {
    Value::Number(text(&value.to_string()))
}

/// A plan that succeeded, from a log that shows each kind of fact in `fact_kinds` in full.
pub(crate) fn plan() -> Command {
    let number = 1;
    let mut command = Command::new(number, safe("plan"), Ending::Succeeded(Proof::ClosingWords));
    let fact_kinds = [
        FactKind::Exists,
        FactKind::Planned,
        FactKind::Attribute,
        FactKind::DependsOn,
        FactKind::Declared,
        FactKind::Calls,
    ];
    command.facts.coverage = Arc::new(
        fact_kinds
            .map(|fact_kind| (fact_kind, super::SourceFormat::Any))
            .into(),
    );
    command.walks = vec![Walk::Plan];
    command
}

impl Command {
    /// Adds a fact, as if it was logged at line 1 while Terraform walked the plan's graph.
    /// `subject` tells apart the facts of one kind at one vertex, as an attribute's path does.
    pub(crate) fn with(
        mut self,
        vertex: &str,
        fact_kind: FactKind,
        subject: Subject,
        content: Content,
    ) -> Command {
        self.facts.table.extend([(
            Key::new(&address(vertex), fact_kind, subject),
            Fact::new(content, Walk::Plan, Some(1)),
        )]);
        self
    }

    /// Adds the fact that `vertex` exists.
    pub(crate) fn having(self, vertex: &str) -> Command {
        self.with(vertex, FactKind::Exists, Subject::Itself, Content::Present)
    }

    pub(crate) fn planning(self, vertex: &str, action: Action) -> Command {
        self.having(vertex).with(
            vertex,
            FactKind::Planned,
            Subject::Itself,
            Content::Action(action),
        )
    }

    /// Adds the fact that the attribute `name` of `vertex` has `value`.
    pub(crate) fn setting(self, vertex: &str, name: &str, value: Value) -> Command {
        self.having(vertex).with(
            vertex,
            FactKind::Attribute,
            Subject::Path(path(name)),
            Content::Value(value),
        )
    }

    /// Adds dependencies, so that each block in `chain` refers to the next.
    pub(crate) fn referring(self, chain: &[&str]) -> Command {
        chain.windows(2).fold(self, |command, edge| {
            command.with(
                edge[0],
                FactKind::DependsOn,
                Subject::Vertex(address(edge[1])),
                Content::Present,
            )
        })
    }

    /// Adds an API call that was made for `vertex`, and was answered with the HTTP `status`.
    pub(crate) fn calling(
        mut self,
        vertex: &str,
        operation: &str,
        parameters: &[(&str, &str)],
        status: u16,
    ) -> Command {
        self.facts.calls.push(CallFact {
            scope: Scope::Vertex(address(vertex)),
            walk: Walk::Plan,
            operation: safe(operation),
            parameters: parameters
                .iter()
                .map(|(name, value)| (path(name), Value::Untyped(text(value))))
                .collect(),
            is_partial: false,
            is_optional: false,
            status: Some(status),
            exchange: None,
        });
        self
    }

    pub(crate) fn failing(mut self, vertex: &str, summary: &str) -> Command {
        self.ending = Ending::Failed;
        self.failures.push(Failure {
            walk: Walk::Plan,
            scope: Scope::Vertex(address(vertex)),
            summary: safe(summary),
            signature: Signature {
                summary: safe(summary),
                ..Signature::default()
            },
            ..Failure::default()
        });
        self
    }
}

/// A run of these commands, numbered from 1.
pub(crate) fn run(commands: impl IntoIterator<Item = Command>) -> Run {
    let commands = commands
        .into_iter()
        .zip(1..)
        .map(|(command, number)| Command { number, ..command });
    Run {
        commands: commands.collect(),
        ..Run::default()
    }
}
