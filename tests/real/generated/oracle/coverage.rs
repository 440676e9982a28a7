//! Checks that a snapshot misses no edit. Each value that the plan's JSON adds to a resource or
//! removes from it must appear in the snapshot's facts, as many times as it is added or removed.

use std::cmp::Reverse;

use serde_json::Value;

use super::facts::{Fact, SENSITIVE, UNCERTAIN, UNKNOWN, hidden_count};
use super::planned::Planned;

/// A part of a value, with its path without indexes.
struct Part<'a> {
    names: Vec<&'a str>,
    value: &'a Planned,
}

pub fn edits_without_facts(facts: &[Fact], old: &Planned, new: &Planned) -> Vec<String> {
    let [old, new] = [old, new].map(|value| {
        let mut parts = Vec::new();
        collect(
            Part {
                names: Vec::new(),
                value,
            },
            &mut parts,
        );
        parts
    });
    let edits = || facts.iter().filter(|fact| !fact.is_context);
    let mut lost = Vec::new();
    for (verb, own, other) in [("enters", &new, &old), ("leaves", &old, &new)] {
        let mut stated = Vec::new();
        for fact in edits() {
            let value = if verb == "enters" {
                Some(&fact.new)
            } else {
                fact.old.as_ref()
            };
            stated.extend(
                value
                    .into_iter()
                    .flat_map(elements)
                    .map(|value| (fact.names(), value)),
            );
        }
        // A masked value such as `‹id›` can match several planned values. Sort unmasked facts
        // first, and then those with the most literal text, so that each value takes its closest
        // match.
        stated.sort_by_key(|(_, read)| {
            let text = read.get("number").unwrap_or(read).as_str().unwrap_or("");
            (
                text.contains('‹'),
                Reverse(
                    text.split(['‹', '›'])
                        .step_by(2)
                        .map(str::len)
                        .sum::<usize>(),
                ),
            )
        });
        for part in surplus(own, other) {
            let is_beside_heredoc = other
                .iter()
                .any(|it| it.names == part.names && it.value.has_several_lines());
            let at = stated.iter().position(|(names, read)| {
                *names == part.names
                    && (part.value.is_read_as(read)
                        || is_beside_heredoc && part.value.is_line_of(read))
            });
            if let Some(at) = at {
                stated.remove(at);
                continue;
            }
            let is_withheld = edits().any(|fact| {
                let withholds = |value: &Value| {
                    value == SENSITIVE || value == UNCERTAIN || verb == "leaves" && value == UNKNOWN
                };
                part.names.starts_with(&fact.names())
                    && fact
                        .old
                        .iter()
                        .chain([&fact.new])
                        .flat_map(elements)
                        .any(withholds)
            });
            if !is_withheld {
                lost.push(format!("{:?} {verb} {}", part.value, part.names.join(".")));
            }
        }
    }
    lost
}

fn collect<'a>(part: Part<'a>, parts: &mut Vec<Part<'a>>) {
    for value in part.value.elements() {
        collect(
            Part {
                names: part.names.clone(),
                value,
            },
            parts,
        );
    }
    if let Planned::Object(fields) = part.value.decoded() {
        for (name, value) in fields {
            let names = [&part.names[..], &[name]].concat();
            collect(Part { names, value }, parts);
        }
    }
    parts.push(part);
}

fn elements(read: &Value) -> impl Iterator<Item = &Value> {
    let elements = read
        .as_array()
        .map_or(std::slice::from_ref(read), Vec::as_slice);
    elements
        .iter()
        .filter(|element| hidden_count(element).is_none())
}

/// The scalar values that occur more often in `own` than in `other`. Nulls and empty strings are
/// skipped, because a plan's text leaves most of them out.
fn surplus<'a, 'p>(own: &'a [Part<'p>], other: &[Part<'_>]) -> Vec<&'a Part<'p>> {
    let mut surplus: Vec<_> = own
        .iter()
        .filter(|part| match part.value.decoded() {
            Planned::Plain(value) | Planned::Sensitive(value) => value != "" && !value.is_null(),
            _ => false,
        })
        .collect();
    for part in other {
        if let Some(at) = surplus
            .iter()
            .position(|it| it.names == part.names && it.value == part.value)
        {
            surplus.swap_remove(at);
        }
    }
    surplus
}
