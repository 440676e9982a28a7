//! A log's own lines, untangled: for one vertex as they were logged, or for all without their noise.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::text::{BOLD, DIM};
use crate::address;
use crate::model::Walk;
use crate::normalize::{NORMALIZED, Strength};
use crate::run::{Aspect, Command, Run, Stories};
use crate::text::shorten;

const MOST_FIELDS: usize = 200;

/// What the log says about a vertex, or about all instances of a block. `None` if it says nothing.
pub(crate) fn vertex(run: &Run, wanted: &str) -> Option<String> {
    let mut page = String::new();
    let is_wanted =
        |address: &str| address == wanted || address::block(address) == wanted || address::folded(address) == wanted;
    for command in &run.commands {
        let evidence = &command.evidence;
        for ((walk, address), story) in in_order(evidence.stories(&is_wanted)) {
            let within = if run.commands.len() > 1 {
                format!(" (@{} {})", command.number, command.title())
            } else {
                String::new()
            };
            let _ = writeln!(page, "{BOLD}{walk} {address}{within}{BOLD:#}");
            for line in story {
                let _ = writeln!(page, "{DIM}{:>8}{DIM:#}  {}", line.line, line.text);
                let answered = line
                    .call
                    .and_then(|call| evidence.trace.calls.get(call))
                    .filter(|call| call.response_line == Some(line.line) && line.text.starts_with('←'));
                for (name, value) in
                    answered.map(|call| evidence.response_fields(call)).unwrap_or_default().iter().take(MOST_FIELDS)
                {
                    let _ =
                        writeln!(page, "{:12}{DIM}{name} = {}{DIM:#}", "", shorten(&value.replace('\n', " ⏎ "), 200));
                }
            }
            for cause in
                command.causes.iter().filter(|cause| cause.walk == walk && cause.vertex.as_ref() == Some(&address))
            {
                let _ = writeln!(
                    page,
                    "{DIM}{:>8}{DIM:#}  {BOLD}{}: {}{BOLD:#}",
                    cause.line.unwrap_or(0),
                    cause.kind,
                    cause.summary
                );
                let frames = cause.stack.iter().map(|(function, file)| format!("{function}  {file}"));
                cause.detail.iter().cloned().chain(frames).for_each(|line| page += &format!("{:12}{line}\n", ""));
            }
        }
    }
    Some(page).filter(|page| !page.is_empty())
}

/// The log without its noise, in an order that does not depend on scheduling.
pub(crate) fn normalized(run: &Run) -> String {
    let mut page = format!("{}\n", NORMALIZED);
    let mut commands: Vec<_> = run.commands.iter().collect();
    commands.sort_by_key(|command| &command.unit);
    for command in commands {
        let _ = writeln!(page, "\n{}: {}", command.title(), command.outcome);
        let mut last_walk = None;
        for ((walk, address), lines) in in_order(steps(command)) {
            if last_walk.replace(walk) != Some(walk) {
                let _ = writeln!(page, "\n  {walk}");
            }
            let _ = writeln!(page, "    {}", if address.is_empty() { "(no vertex)" } else { &address });
            lines.iter().for_each(|line| page += &format!("      {line}\n"));
        }
    }
    page
}

/// Each vertex's distinct steps. Text for the user keeps its order; records race with it and with each other, so they follow, sorted.
fn steps(command: &Command) -> std::collections::BTreeMap<(Walk, String), Vec<String>> {
    let evidence = &command.evidence;
    let mut own = std::collections::BTreeMap::<_, indexmap::IndexSet<String>>::new();
    let mut sorted = std::collections::BTreeMap::<_, BTreeSet<String>>::new();
    let stories: Stories = evidence.stories(&|_| true);
    for ((walk, address), line) in stories.iter().flat_map(|(key, story)| story.iter().map(move |line| (key, line))) {
        let text =
            evidence.normalizer.mask(&line.text, if line.is_value { Strength::Configured } else { Strength::Line });
        // An owner known only from what was in flight would differ from run to run.
        let provider = line.uncertain_provider.as_ref().map(|provider| format!("provider.{provider}"));
        if line.level.is_some() || address.is_empty() {
            sorted.entry((*walk, provider.unwrap_or_else(|| address.clone()))).or_default().insert(text);
        } else {
            own.entry((*walk, address.clone())).or_default().insert(text);
        }
    }
    for (key, fact) in
        command.facts.items.iter().filter(|(key, _)| matches!(key.aspect, Aspect::DependsOn | Aspect::Planned))
    {
        let text = if key.aspect == Aspect::Planned {
            format!("planned: {}", fact.value)
        } else {
            format!("depends on {}", key.name)
        };
        sorted.entry((fact.walk, key.vertex.clone())).or_default().insert(text);
    }
    for cause in &command.causes {
        sorted
            .entry((cause.walk, cause.vertex.clone().unwrap_or_default()))
            .or_default()
            .insert(format!("{}: {}", cause.kind, cause.signature));
    }
    sorted.into_iter().for_each(|(key, lines)| own.entry(key).or_default().extend(lines));
    own.into_iter().map(|(key, lines)| (key, lines.into_iter().collect())).collect()
}

fn in_order<T>(by_vertex: std::collections::BTreeMap<(Walk, String), T>) -> Vec<((Walk, String), T)> {
    let mut list: Vec<_> = by_vertex.into_iter().collect();
    list.sort_by(|((left_walk, left), _), ((right_walk, right), _)| {
        left_walk.cmp(right_walk).then_with(|| address::order(left, right))
    });
    list
}
