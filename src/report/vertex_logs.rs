//! Prints a log's lines grouped by walk and vertex, since Terraform interleaves those of all the
//! vertices that run in parallel.
//!
//! `vertex` prints the chosen vertices with line numbers, for `show --vertex`. `normalized` prints
//! all of them with their noise masked, for `normalize`.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use super::json::{Why, chains};
use super::sentences;
use super::style::{BOLD, DIM, TextPage};
use crate::model::redact::Safe;
use crate::model::text::shorten;
use crate::model::{
    Address, Command, Extent, FactKind, PlannedChange, Run, Step, StepKind, Subject, Walk,
};

/// The first line of a normalized log. It identifies such a file when it is given as input.
pub(crate) const NORMALIZED: &str = "# normalized by tflogdiff";

const MAX_FIELDS: usize = 200;

type ByVertex<T> = BTreeMap<(Walk, Option<Address>), T>;

/// What the log says about the wanted vertices of each command. `None` if it says nothing.
pub(crate) fn vertex(
    run: &Run,
    is_wanted: &dyn Fn(&Command, &Address) -> bool,
    changes: &[PlannedChange],
) -> Option<String> {
    let mut page = TextPage::default();
    let own: Vec<_> = changes
        .iter()
        .map(|change| Why::new(&change.because))
        .collect();
    for chain in chains(own.iter()) {
        page.line(format_args!("{}\n", chain.line()));
    }
    for command in &run.commands {
        let within = if run.commands.len() > 1 {
            format!(" (@{} {})", command.number, sentences::title(command))
        } else {
            String::new()
        };
        for ((walk, vertex), steps) in in_order(command.evidence.vertex_logs(
            &|vertex| vertex.is_some_and(|vertex| is_wanted(command, vertex)),
            Extent::WHOLE,
        )) {
            page.line(format_args!(
                "{BOLD}{walk} {}{within}{BOLD:#}",
                vertex.as_ref().map_or("", |vertex| vertex.text())
            ));
            for step in steps {
                page.line(format_args!(
                    "{DIM}{:>8}{DIM:#}  {}",
                    step.line,
                    worded(command, &step, &step.text)
                ));
                let fields = if let StepKind::Response(index) = step.kind {
                    command.evidence.response(index)
                } else {
                    BTreeMap::new()
                };
                for (path, value) in fields.iter().take(MAX_FIELDS) {
                    page.line(format_args!(
                        "{:12}{DIM}{path} = {}{DIM:#}",
                        "",
                        shorten(&value.replace('\n', " ⏎ "), 200)
                    ));
                }
            }
            for failure in command
                .failures
                .iter()
                .filter(|it| it.walk == walk && it.scope.vertex() == vertex.as_ref())
            {
                let (line, headline) = (failure.line.unwrap_or(0), sentences::headline(failure));
                page.line(format_args!(
                    "{DIM}{line:>8}{DIM:#}  {BOLD}{}: {headline}{BOLD:#}",
                    failure.kind
                ));
                let frames = failure
                    .stack
                    .iter()
                    .map(|frame| Safe::joined([&frame.function, &frame.file], "  "));
                failure
                    .detail
                    .iter()
                    .cloned()
                    .chain(frames)
                    .for_each(|line| page.line(format_args!("{:12}{line}", "")));
            }
        }
    }
    Some(page.text).filter(|text| !text.is_empty())
}

/// The log without its noise, in an order that does not depend on scheduling.
pub(crate) fn normalized(run: &Run) -> String {
    let mut page = format!("{NORMALIZED}\n");
    let mut commands: Vec<_> = run.commands.iter().collect();
    commands.sort_by_key(|command| &command.unit);
    for command in commands {
        page += &format!("\n{}: {}\n", sentences::title(command), command.outcome());
        let mut last_walk = None;
        for ((walk, vertex), lines) in in_order(steps(command)) {
            if last_walk.replace(walk) != Some(walk) {
                page += &format!("\n  {walk}\n");
            }
            page.extend([
                "    ",
                vertex
                    .as_ref()
                    .map_or("(no vertex)", |vertex| vertex.identity()),
                "\n",
            ]);
            lines
                .iter()
                .for_each(|line| page.extend(["      ", line, "\n"]));
        }
    }
    page
}

fn worded(command: &Command, step: &Step, text: &Safe) -> String {
    let answered = if let StepKind::Response(index) = step.kind {
        command.exchanges.get(index)
    } else {
        None
    };
    let answer = answered
        .map(|exchange| format!(" {}", sentences::answer(&exchange.answer)))
        .unwrap_or_default();
    format!("{}{text}{answer}", sentences::step_opening(step.kind))
}

/// The distinct lines of each vertex. Terminal output keeps its order. Log records follow it,
/// sorted, because their order varies from run to run.
fn steps(command: &Command) -> ByVertex<IndexSet<String>> {
    let (mut in_order, mut sorted) = (
        ByVertex::<IndexSet<String>>::new(),
        ByVertex::<BTreeSet<String>>::new(),
    );
    for ((walk, vertex), steps) in command.evidence.vertex_logs(&|_| true, Extent::WHOLE) {
        for step in steps {
            let text = worded(command, &step, &command.evidence.normalized(&step));
            if step.level.is_some() || vertex.is_none() {
                // A record whose vertex was only guessed from what was running is listed under its
                // provider, since the guess would differ from run to run.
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
    for (key, fact) in command.facts.items.iter() {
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
    sorted
        .into_iter()
        .for_each(|(key, lines)| in_order.entry(key).or_default().extend(lines));
    in_order
}

fn in_order<T>(by_vertex: ByVertex<T>) -> Vec<((Walk, Option<Address>), T)> {
    let mut list: Vec<_> = by_vertex.into_iter().collect();
    list.sort_by(|((left_walk, left), _), ((right_walk, right), _)| {
        left_walk
            .cmp(right_walk)
            .then_with(|| Address::order(left.as_ref(), right.as_ref()))
    });
    list
}
