//! Prints a log's lines grouped by walk and vertex, since Terraform interleaves the lines of
//! vertices that run in parallel.
//!
//! `vertex` prints the chosen vertices with line numbers, for `show --vertex`. `normalized` prints
//! all of them with their noise masked, for `normalize`.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A
//! vertex is a node of Terraform's graph, and a walk is one pass over that graph, such as plan or
//! apply. A step is one line of a vertex's own log. Noise is what differs between equivalent runs,
//! such as times and generated ids.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::json::{Why, chains};
use super::sentences;
use super::style::{BOLD, DIM, TextPage};
use crate::model::redact::Safe;
use crate::model::text::shorten;
use crate::model::{
    Address, Command, Extent, FactKind, Failure, PlannedChange, Run, Step, StepKind, Subject, Walk,
};

/// The first line of a normalized log. It lets tflogdiff recognise a normalized log that a user
/// gives as input.
pub(crate) const NORMALIZED: &str = "# normalized by tflogdiff";

const MAX_FIELDS: usize = 200;
const MAX_VALUE_LEN: usize = 200;
/// The indent of the details under a numbered line.
const INDENT: &str = "            ";

type ByVertex<T> = BTreeMap<(Walk, Option<Address>), T>;

/// What the log says about the wanted vertices of each command, preceded by the reasons for the
/// planned `changes`. `None` if there is nothing to print.
pub(crate) fn vertex(
    run: &Run,
    is_wanted: &dyn Fn(&Command, &Address) -> bool,
    changes: &[PlannedChange],
) -> Option<String> {
    let mut page = TextPage::default();
    let explanations: Vec<_> = changes.iter().map(|it| Why::new(&it.because)).collect();
    for chain in chains(explanations.iter()) {
        page.line(format_args!("{}\n", chain.line()));
    }
    for command in &run.commands {
        let suffix = if run.commands.len() > 1 {
            format!(" (@{} {})", command.number, sentences::title(command))
        } else {
            String::new()
        };
        let wanted = |vertex: Option<&Address>| vertex.is_some_and(|it| is_wanted(command, it));
        let logs = command.evidence.vertex_logs(&wanted, Extent::WHOLE);
        for ((walk, vertex), steps) in by_walk_and_address(logs) {
            let name = vertex.as_ref().map_or("", |vertex| vertex.text());
            page.line(format_args!("{BOLD}{walk} {name}{suffix}{BOLD:#}"));
            for step in &steps {
                write_step(&mut page, command, step);
            }
            for failure in &command.failures {
                if failure.walk == walk && failure.scope.vertex() == vertex.as_ref() {
                    write_failure(&mut page, failure);
                }
            }
        }
    }
    (!page.text.is_empty()).then_some(page.text)
}

/// Writes a step with its line number. A response is followed by its fields.
fn write_step(page: &mut TextPage, command: &Command, step: &Step) {
    let text = step_text(command, step, &step.text);
    page.line(format_args!("{DIM}{:>8}{DIM:#}  {text}", step.line));
    let StepKind::Response(index) = step.kind else {
        return;
    };
    for (path, value) in command.evidence.response(index).iter().take(MAX_FIELDS) {
        let value = value.replace('\n', " ⏎ ");
        let value = shorten(&value, MAX_VALUE_LEN);
        page.line(format_args!("{INDENT}{DIM}{path} = {value}{DIM:#}"));
    }
}

fn write_failure(page: &mut TextPage, failure: &Failure) {
    page.line(format_args!(
        "{DIM}{:>8}{DIM:#}  {BOLD}{}: {}{BOLD:#}",
        failure.line.unwrap_or(0),
        failure.kind,
        sentences::headline(failure)
    ));
    for line in &failure.detail {
        page.line(format_args!("{INDENT}{line}"));
    }
    for frame in &failure.stack {
        page.line(format_args!("{INDENT}{}  {}", frame.function, frame.file));
    }
}

/// The log without its noise, in an order that does not depend on scheduling.
pub(crate) fn normalized(run: &Run) -> String {
    let mut page = format!("{NORMALIZED}\n");
    let mut commands: Vec<_> = run.commands.iter().collect();
    // Terragrunt units run in parallel and start in any order, so sort by unit.
    commands.sort_by_key(|command| &command.unit);
    for command in commands {
        page += &format!("\n{}: {}\n", sentences::title(command), command.outcome());
        let mut last_walk = None;
        for ((walk, vertex), lines) in by_walk_and_address(distinct_lines(command)) {
            if last_walk != Some(walk) {
                page += &format!("\n  {walk}\n");
                last_walk = Some(walk);
            }
            // `identity` is the address with any generated key masked.
            let name = vertex.as_ref().map_or("(no vertex)", |it| it.identity());
            page.extend(["    ", name, "\n"]);
            for line in &lines {
                page.extend(["      ", line, "\n"]);
            }
        }
    }
    page
}

/// Puts an arrow or a word for the step's kind before `text`. For a response, also appends the
/// status.
fn step_text(command: &Command, step: &Step, text: &Safe) -> String {
    let opening = sentences::step_opening(step.kind);
    if let StepKind::Response(index) = step.kind
        && let Some(exchange) = command.exchanges.get(index)
    {
        let status = sentences::response_status(&exchange.answer);
        return format!("{opening}{text} {status}");
    }
    format!("{opening}{text}")
}

/// The distinct lines of each vertex. A vertex's terminal output keeps its order. Log records,
/// dependencies, planned actions and failures come next. They are sorted, because their order
/// varies from run to run.
fn distinct_lines(command: &Command) -> ByVertex<IndexSet<String>> {
    let mut in_order = ByVertex::<IndexSet<String>>::new();
    let mut sorted = ByVertex::<BTreeSet<String>>::new();
    for ((walk, vertex), steps) in command.evidence.vertex_logs(&|_| true, Extent::WHOLE) {
        for step in steps {
            let text = step_text(command, &step, &command.evidence.normalized(&step));
            // Log records are sorted, and so is terminal output that belongs to no vertex. Only a
            // log record has a level.
            let is_record = step.level.is_some();
            if is_record || vertex.is_none() {
                // A record's vertex may be only a guess, based on what was running. The guess would
                // differ from run to run, so such a record is listed under its provider.
                sorted
                    .entry((walk, step.uncertain_provider.or_else(|| vertex.clone())))
                    .or_default()
                    .insert(text);
            } else {
                in_order
                    .entry((walk, vertex.clone()))
                    .or_default()
                    .insert(text);
            }
        }
    }

    // Add the dependencies and the planned actions.
    for (key, fact) in command.facts.table.iter() {
        let text = match (key.subject, fact.action()) {
            (Subject::Vertex(target), _) => format!("depends on {target}"),
            (_, Some(action)) if key.fact_kind == FactKind::Planned => format!("planned: {action}"),
            _ => continue,
        };
        sorted
            .entry((fact.walk, key.vertex.cloned()))
            .or_default()
            .insert(text);
    }

    // Add the failures. A signature is a failure's message with its noise masked. A failure that
    // was inferred, and not logged, is described in tflogdiff's own words.
    for failure in &command.failures {
        let signature = &failure.signature;
        let summary = if failure.inference.is_some() {
            sentences::headline(failure)
        } else {
            signature.summary.to_string()
        };
        let text = format!("{}: {summary} {}", failure.kind, signature.detail)
            .trim_end()
            .to_owned();
        sorted
            .entry((failure.walk, failure.scope.vertex().cloned()))
            .or_default()
            .insert(text);
    }

    for (key, lines) in sorted {
        in_order.entry(key).or_default().extend(lines);
    }
    in_order
}

/// Sorts addresses as a person would, with `a[2]` before `a[10]`.
fn by_walk_and_address<T>(by_vertex: ByVertex<T>) -> Vec<((Walk, Option<Address>), T)> {
    let mut list: Vec<_> = by_vertex.into_iter().collect();
    list.sort_by(|((left_walk, left), _), ((right_walk, right), _)| {
        left_walk
            .cmp(right_walk)
            .then_with(|| Address::order(left.as_ref(), right.as_ref()))
    });
    list
}
