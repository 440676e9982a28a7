//! The outline of `tflogdiff upgrade`: the answer, a row for each stack (root module) with its
//! reason, and then the changes, from those that destroy something down to the harmless ones.

use indexmap::{IndexMap, IndexSet};

use super::comparison::version_changes;
use super::{Attachment, Block, Headline, Outline, TestCase, Tests, ToOutline, Tone, moves};
use crate::model::text::shorten;
use crate::model::upgrade::Answer;
use crate::model::{Address, GateResult};
use crate::report::amounts::{count, some_of};
use crate::report::json::{
    UpgradeGroup, UpgradeInstance, UpgradeJson, UpgradeKind, UpgradeStack, brief_addresses,
};
use crate::report::wording;

/// More safe stacks than this share one row.
const MAX_SAFE_ROWS: usize = 5;
const MAX_GROUPS: usize = 20;
const MAX_DETAIL_LINES: usize = 6;
/// How many stacks, warnings' places or attributes are named for one group.
const MAX_NAMED: usize = 4;
const MAX_REPORTS: usize = 100;
const MAX_LINE_LEN: usize = 240;

impl ToOutline for UpgradeJson {
    fn outline(&self) -> Outline<'_> {
        let mut blocks = Vec::from_iter(self.error.clone().map(Block::Line));
        blocks.extend(gate(self).map(Block::Line));
        if !self.stacks.is_empty() {
            blocks.push(Block::Table(rows(&self.stacks)));
        }
        blocks.extend(notes(self).map(Block::Note));
        let mut sections: IndexMap<_, Vec<&UpgradeGroup>> = IndexMap::new();
        for group in &self.groups {
            sections.entry(heading(group)).or_default().push(group);
        }
        for (heading, groups) in sections {
            blocks.extend([Block::Heading(heading), Block::Code(section(&groups, self))]);
            blocks.extend(moved_blocks(&groups));
        }
        if let Some(stack) = self.stacks.iter().find(|it| !it.bisect.is_empty()) {
            blocks.push(Block::Heading("If a release brought it, this finds which"));
            blocks.push(Block::Code(stack.bisect.clone()));
        }
        for stack in self.stacks.iter().take(MAX_REPORTS) {
            if let Some(report) = &stack.report
                && report.divergence.is_some()
            {
                blocks.push(Block::Folded {
                    title: stack.name.clone(),
                    content: Attachment::Report(report),
                });
            }
        }
        Outline {
            tests: Some(Tests::Many {
                suite: "upgrade",
                cases: test_cases(self),
            }),
            ..Outline::new(headline(self), blocks)
        }
    }
}

/// `unsafe: 3 stacks: 1 unsafe, 2 safe (aws 5.100.0 → 6.2.0)`
fn headline(result: &UpgradeJson) -> Headline<'static> {
    let by_answer = result
        .stacks
        .chunk_by(|left, right| left.answer == right.answer);
    let counts = by_answer.map(|stacks| format!("{} {}", stacks.len(), stacks[0].answer));
    let mut caption = count(result.stacks.len(), "stack");
    if result.stacks.len() > 1 {
        caption += &format!(": {}", wording::listed(counts));
    }
    let changes = result.stacks.iter().flat_map(|it| &it.version_changes);
    let changes: IndexSet<_> = changes
        .filter_map(|change| version_changes(std::slice::from_ref(change)))
        .collect();
    if !changes.is_empty() {
        caption += &format!(" ({})", some_of(&Vec::from_iter(changes), MAX_NAMED));
    }
    let tone = match result.answer {
        Answer::Safe => Tone::Fine,
        Answer::Review => Tone::Doubtful,
        Answer::Unknown | Answer::Unsafe => Tone::Alarming,
    };
    Headline::new(&result.answer.to_string(), tone, caption)
}

/// The result of `--fail-on`, if it was given.
fn gate(result: &UpgradeJson) -> Option<String> {
    if result.fail_on.is_empty() || result.error.is_some() {
        return None;
    }
    let with = |wanted| {
        let stacks = result.stacks.iter().filter(|it| it.gate == Some(wanted));
        some_of(&stacks.map(|it| &it.name).collect::<Vec<_>>(), MAX_NAMED)
    };
    let mut parts = Vec::new();
    for (wanted, words) in [
        (GateResult::Fails, "fails for"),
        (GateResult::Undecided, "is undecided for"),
    ] {
        if !with(wanted).is_empty() {
            parts.push(format!("{words} {}", with(wanted)));
        }
    }
    if parts.is_empty() {
        parts.push("passes".to_owned());
    }
    let kinds = wording::listed(result.fail_on.iter().map(ToString::to_string));
    Some(format!("gate {} (--fail-on {kinds})", parts.join(", and ")))
}

fn rows(stacks: &[UpgradeStack]) -> Vec<Vec<String>> {
    let row = |name: &str, answer: Answer, reason: &str| {
        let sign = match answer {
            Answer::Unsafe => "✗",
            Answer::Unknown => "?",
            Answer::Review => "!",
            Answer::Safe => "✓",
        };
        vec![sign.into(), name.into(), answer.to_string(), reason.into()]
    };
    // The safe stacks come last.
    let first_safe = stacks.partition_point(|it| it.answer != Answer::Safe);
    let folds_safe = stacks.len() - first_safe > MAX_SAFE_ROWS;
    let (listed, folded) = stacks.split_at(if folds_safe { first_safe } else { stacks.len() });
    let mut rows: Vec<_> = listed
        .iter()
        .map(|it| row(&it.name, it.answer, &it.reason))
        .collect();
    if folds_safe {
        let names: Vec<_> = folded.iter().map(|it| &it.name).collect();
        let reason = format!(
            "do nothing new to a real object: {}",
            some_of(&names, MAX_GROUPS)
        );
        rows.push(row(&count(folded.len(), "stack"), Answer::Safe, &reason));
    }
    rows
}

/// Each distinct note once, with its stacks.
fn notes(result: &UpgradeJson) -> impl Iterator<Item = String> {
    let mut stacks_by_note: IndexMap<String, Vec<&String>> = IndexMap::new();
    for stack in &result.stacks {
        let mut notes = stack.notes.clone();
        if let Some(report) = &stack.report {
            notes.extend(report.gate.as_ref().and_then(wording::undecided));
            if report.hidden > 0 {
                notes.push("Ignores hid some differences".to_owned());
            }
        }
        for note in notes {
            stacks_by_note.entry(note).or_default().push(&stack.name);
        }
    }
    if !result.skipped.is_empty() {
        let note = "Skipped, for holding no configuration".to_owned();
        stacks_by_note.insert(note, result.skipped.iter().collect());
    }
    let notes = stacks_by_note.into_iter();
    notes.map(|(note, stacks)| format!("{note} ({})", some_of(&stacks, MAX_NAMED)))
}

fn heading(group: &UpgradeGroup) -> &'static str {
    match (group.answer, group.kind) {
        (Answer::Unsafe, _) => "Unsafe",
        (Answer::Unknown, _) => "Unknown",
        (Answer::Review, _) => "To review",
        (Answer::Safe, UpgradeKind::Warning) => "To do: new warnings",
        (Answer::Safe, UpgradeKind::Operation | UpgradeKind::State) => "What no plan shows",
        (Answer::Safe, _) => "Harmless",
    }
}

fn section(groups: &[&UpgradeGroup], result: &UpgradeJson) -> Vec<String> {
    let names_stacks = result.stacks.len() > 1;
    let mut lines = Vec::new();
    for group in groups.iter().take(MAX_GROUPS) {
        let under = match (group.answer, group.kind) {
            (Answer::Safe, UpgradeKind::Warning) => places(group, names_stacks),
            (Answer::Safe, _) => Vec::new(),
            _ => instances_with_values(group, names_stacks),
        };
        lines.push(group_line(group, names_stacks));
        lines.extend(under.iter().map(|line| format!("    {line}")));
    }
    if groups.len() > MAX_GROUPS {
        lines.push(format!(
            "and {} more; --format json lists them all",
            groups.len() - MAX_GROUPS
        ));
    }
    lines
        .iter()
        .map(|line| shorten(line, MAX_LINE_LEN).into_owned())
        .collect()
}

/// `aws_instance.user_data now updates in place: 14 instances in 3 stacks`
fn group_line(group: &UpgradeGroup, names_stacks: bool) -> String {
    let instances = group.instances.iter();
    let stacks: IndexSet<_> = instances.clone().map(|it| &it.stack).collect();
    let vertices: IndexSet<_> = instances
        .clone()
        .map(|it| (&it.stack, &it.vertex))
        .collect();
    let mut summary = group.summary.clone();
    if group.kind == UpgradeKind::Attribute {
        let names: IndexSet<_> = instances.clone().flat_map(|it| &it.detail).collect();
        summary += &format!(" ({})", some_of(&Vec::from_iter(names), MAX_NAMED));
    }
    let are_instances = instances.clone().all(|it| {
        it.vertex
            .as_ref()
            .is_some_and(|vertex| vertex.kind().has_provider())
    });
    let extent = match group.kind {
        // The lines below a warning count its places.
        UpgradeKind::Warning => return summary,
        UpgradeKind::Operation if names_stacks => {
            return format!("{summary}: {}", count(stacks.len(), "stack"));
        }
        UpgradeKind::Operation | UpgradeKind::Error => return summary,
        _ if are_instances => count(vertices.len(), "instance"),
        _ => count(vertices.len(), "place"),
    };
    if names_stacks {
        format!("{summary}: {extent} in {}", count(stacks.len(), "stack"))
    } else {
        format!("{summary}: {extent}")
    }
}

/// The group's instances by stack, and the values of the first as an example.
fn instances_with_values(group: &UpgradeGroup, names_stacks: bool) -> Vec<String> {
    let mut by_stack: IndexMap<&String, IndexSet<&Address>> = IndexMap::new();
    for instance in &group.instances {
        by_stack
            .entry(&instance.stack)
            .or_default()
            .extend(&instance.vertex);
    }
    let mut lines = Vec::new();
    for (stack, vertices) in by_stack.iter().take(MAX_NAMED) {
        let vertices = brief_addresses(&Vec::from_iter(vertices.iter().copied()));
        match (names_stacks, vertices.is_empty()) {
            (true, true) => lines.push((*stack).clone()),
            (true, false) => lines.push(format!("{stack}: {vertices}")),
            (false, false) if !group.summary.contains(&vertices) => lines.push(vertices),
            (false, _) => {}
        }
    }
    if by_stack.len() > MAX_NAMED {
        lines.push(format!(
            "and {}",
            count(by_stack.len() - MAX_NAMED, "more stack")
        ));
    }
    if let Some(first) = group.instances.first() {
        // An instance is listed once for each value that differs.
        let (of_first, of_others): (Vec<_>, Vec<_>) = group
            .instances
            .iter()
            .partition(|it| it.stack == first.stack && it.vertex == first.vertex);
        let detail: Vec<_> = of_first.iter().flat_map(|it| &it.detail).collect();
        let differs = of_others.iter().any(|it| it.detail != first.detail);
        if differs && !detail.is_empty() {
            lines.push("the first of them:".to_owned());
        }
        let shown = detail.iter().take(MAX_DETAIL_LINES);
        lines.extend(shown.map(|it| format!("  {it}")));
        if detail.len() > MAX_DETAIL_LINES {
            let left_out = count(detail.len() - MAX_DETAIL_LINES, "more line");
            lines.push(format!("  and {left_out}"));
        }
        lines.extend(first.why.iter().map(|why| format!("  why: {why}")));
    }
    lines
}

/// A line for each place that a warning points at. Stacks that share a module share its places.
fn places(group: &UpgradeGroup, names_stacks: bool) -> Vec<String> {
    let place = |instance: &UpgradeInstance| match (instance.detail.first(), &instance.vertex) {
        (Some(place), _) => place.clone(),
        (None, Some(vertex)) => format!("at {vertex}"),
        (None, None) => "about the whole plan".to_owned(),
    };
    let mut stacks_by_place: IndexMap<String, IndexSet<&String>> = IndexMap::new();
    for instance in &group.instances {
        stacks_by_place
            .entry(place(instance))
            .or_default()
            .insert(&instance.stack);
    }
    let line = |(place, stacks): (&String, &IndexSet<&String>)| {
        if names_stacks {
            format!("{place} ({})", some_of(&Vec::from_iter(stacks), MAX_NAMED))
        } else {
            place.clone()
        }
    };
    let mut lines: Vec<_> = stacks_by_place.iter().take(MAX_NAMED).map(line).collect();
    if stacks_by_place.len() > MAX_NAMED {
        let left_out = count(stacks_by_place.len() - MAX_NAMED, "more place");
        lines.push(format!("and {left_out}; --format json lists them all"));
    }
    lines
}

fn moved_blocks(groups: &[&UpgradeGroup]) -> Vec<Block<'static>> {
    let mut by_stack: IndexMap<&String, Vec<_>> = IndexMap::new();
    for instance in groups.iter().flat_map(|group| &group.instances) {
        if let Some(addresses) = instance.vertex.as_ref().zip(instance.successor.as_ref()) {
            by_stack.entry(&instance.stack).or_default().push(addresses);
        }
    }
    let blocks = |(stack, addresses): (&String, Vec<_>)| {
        let title = Block::Title(format!(
            "To keep the objects that are created again, add to {stack}"
        ));
        moves::blocks(title, &addresses)
    };
    by_stack
        .into_iter()
        .take(MAX_GROUPS)
        .flat_map(blocks)
        .collect()
}

fn test_cases(result: &UpgradeJson) -> Vec<TestCase<'_>> {
    let error = result.error.iter().map(|error| TestCase {
        name: "upgrade",
        failure: Some(error.clone()),
        output: None,
    });
    let stacks = result.stacks.iter().map(|stack| {
        let fails = match stack.gate {
            Some(gate) => gate != GateResult::Passes,
            None => stack.answer != Answer::Safe,
        };
        TestCase {
            name: &stack.name,
            failure: fails.then(|| format!("{}: {}", stack.answer, stack.reason)),
            output: stack
                .report
                .as_ref()
                .map(|report| Attachment::Report(report)),
        }
    });
    error.chain(stacks).collect()
}
