//! Sorts the findings for the report, and picks the cause.
//!
//! One edit can change everything downstream of it. `reasons` works out which findings are such
//! consequences. Among the other findings, the one behind the most dangerous change comes first, as
//! the cause.
//!
//! A finding is one difference between the runs. Its role is cause, consequence, independent change
//! or note. Every role but a note counts towards the verdict. A pair is a command of the good run
//! with its partner in the bad run.

use super::danger::{self, Danger};
use super::reasons::{self, Relations};
use crate::model::{Address, ChangeKind, Command, Finding, LineNumber, Pair, Role, Walk};

/// A finding's place in the report. The fields are compared in order, and `false` comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    does_not_explain_outcome: bool,
    is_not_slowdown: bool,
    is_note: bool,
    is_consequence: bool,
    /// Whether the finding is outside the pair of commands that decides the verdict. `false` if no
    /// outcomes differ.
    is_in_other_pair: bool,
    /// The finding only says that one run has log lines which the other lacks.
    is_log_line: bool,
    /// The worst of what happens at the finding's block, and of what follows from that.
    danger: Danger,
    /// The index of the finding's pair of commands.
    pair: usize,
    /// The finding is about a variable, a local or a module, and not about a resource that uses it.
    is_declaration: bool,
    /// Another change is upstream of this one.
    is_downstream: bool,
    own_danger: Danger,
    phase: Walk,
    /// Failures come in the order in which they were logged.
    failure_line: Option<LineNumber>,
    precedence: u8,
}

/// Gives the findings their explanations, their final roles and their order. `diverging` is
/// the index of the pair of commands that decides the verdict, if any outcomes differ.
pub(super) fn assign(
    mut findings: Vec<Finding>,
    pairs: &[Pair<&Command>],
    diverging: Option<usize>,
) -> Vec<Finding> {
    let mut ranks = Vec::with_capacity(findings.len());
    for of_pair in findings.chunk_by_mut(|left, right| left.pair == right.pair) {
        let relations = match pairs.get(of_pair[0].pair) {
            Some(pair) if of_pair.iter().any(Finding::counts) => reasons::explain(of_pair, *pair),
            // These findings belong to no pair, or are all notes, so there is nothing to explain.
            _ => Relations::default(),
        };
        let dangers = danger::with_consequences(of_pair, &relations.sources);
        for (index, (finding, danger)) in of_pair.iter().zip(dangers).enumerate() {
            let is_downstream = relations.is_downstream.get(index) == Some(&true);
            ranks.push(Rank::of(finding, danger, is_downstream, diverging));
        }
    }
    // Break ties by address and not by line, since Terraform works on resources in parallel, and
    // they log in any order.
    let mut order = Vec::from_iter(0..findings.len());
    // Two stable sorts are quicker than one, since the findings mostly come in order of address.
    order
        .sort_by(|&left, &right| Address::order(findings[left].vertex(), findings[right].vertex()));
    order.sort_by_key(|&index| &ranks[index]);
    // Free the memory before `rearrange` allocates more.
    drop(ranks);
    rearrange(&mut findings, order);
    if findings.iter().any(Finding::counts) {
        findings[0].role = Role::Cause;
    }
    // Group by role, with causes first. The sort is stable, so each role keeps the order above.
    findings.sort_by_cached_key(|finding| finding.role);
    findings
}

impl Rank {
    fn of(
        finding: &Finding,
        danger: Danger,
        is_downstream: bool,
        diverging: Option<usize>,
    ) -> Rank {
        let kind = finding.change.kind();
        // A failure explains the outcome, even as a note that both runs share. The exception is a
        // failure that has gone (only the other run has it), whose role is `Change`.
        let explains_outcome = finding.is_failure() && finding.role != Role::Change;
        let mut failure_line = None;
        if explains_outcome {
            failure_line = finding.lines.bad.or(finding.lines.good);
        }
        Rank {
            does_not_explain_outcome: !explains_outcome,
            // Only a slowdown over `--max-slowdown` moves up. Any other is a note.
            is_not_slowdown: kind != ChangeKind::Slowdown || !finding.counts(),
            is_note: finding.role == Role::Note,
            is_consequence: finding.role == Role::Consequence,
            is_in_other_pair: diverging.is_some_and(|pair| pair != finding.pair),
            is_log_line: kind == ChangeKind::Line,
            pair: finding.pair,
            danger,
            own_danger: Danger::of(finding),
            is_declaration: finding.is_at_declaration() && !explains_outcome,
            is_downstream,
            phase: finding.walk.phase(),
            failure_line,
            precedence: precedence(kind),
        }
    }
}

/// Of two findings that are otherwise equal, the one with the lower number is the likelier cause.
fn precedence(kind: ChangeKind) -> u8 {
    use ChangeKind::*;
    match kind {
        Error => 0,
        Crash => 1,
        Interrupt => 2,
        Hang => 3,
        Command => 4,
        Setting => 5,
        Added => 6,
        Removed => 7,
        Renamed => 8,
        Action => 9,
        Drift => 10,
        Result => 11,
        Edge => 12,
        Attribute | Provisioner | Test | Output | Warning | Call | Slowdown | Skipped | Line => 13,
    }
}

/// Puts the findings in the given order of their indexes. It works in place, since the findings can
/// be most of the memory in use.
fn rearrange(findings: &mut [Finding], order: Vec<usize>) {
    // `places[i]` is where the finding that is now at `i` belongs. Each swap puts one finding in
    // its place.
    let mut places = vec![0; order.len()];
    for (place, index) in order.into_iter().enumerate() {
        places[index] = place;
    }
    for index in 0..places.len() {
        while places[index] != index {
            let place = places[index];
            findings.swap(index, place);
            places.swap(index, place);
        }
    }
}
