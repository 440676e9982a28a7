//! Turns the facts that differ between two commands into findings.
//!
//! One change usually shows in several facts: a new resource has a planned action, attributes and
//! dependencies. This module reports such a change once.
//!
//! A fact is one thing that a log shows, such as a planned action or an attribute's value. A vertex
//! is a node of Terraform's graph, such as a resource instance. A finding is one item of the
//! report. It counts if it affects the verdict, and is otherwise a note.

use std::cell::LazyCell;

use foldhash::HashSet;
use thin_vec::ThinVec;

use super::adjustments::{with_earlier_values, without_lone_indexes};
use super::edits::edits;
use super::facts::{Difference, differences};
use super::{edges, renames, shared_failures, successors};
use crate::model::{
    Action, ActionChange, Address, Change, Command, Edit, FactKind, FactRef, Facts, Finding,
    LineNumber, Pair, Path, Role, Scope, Side, Subject, Value, ValueChange, Walk,
};

pub(super) fn findings(pair: Pair<&Command>) -> Vec<Finding> {
    let tables = with_earlier_values(pair, without_lone_indexes(pair));
    let mut differences = differences(pair, tables.as_ref().map(|table| table.as_ref()));
    // After a failure, drop the kinds of fact that need the command to have finished: how far a
    // failed apply got is a matter of timing.
    if !pair.good.has_succeeded() || !pair.bad.has_succeeded() {
        // Where the errors are the same, only the results of tests show in which file each one is.
        let fail_alike = LazyCell::new(|| shared_failures::fail_alike(pair));
        differences.retain(|difference| match difference.key.fact_kind {
            FactKind::Test => *fail_alike,
            fact_kind => !fact_kind.spec().needs_whole_run,
        });
    }
    let facts = pair.map(|command| &command.facts);
    drop_unexpanded_blocks(&mut differences, facts);
    drop_less_specific(&mut differences);

    let mut findings = Vec::with_capacity(differences.len());
    for of_vertex in differences.chunk_by(|left, right| left.key.vertex == right.key.vertex) {
        let overview = VertexOverview::of(of_vertex);
        if overview.instance_differs {
            findings.extend(existence_or_action(&of_vertex[0], facts));
        }
        for difference in of_vertex {
            if !overview.already_reports(difference) {
                findings.push(finding(difference, change(difference)));
            }
        }
    }
    findings.extend(edge_findings(pair));
    findings.extend(state_upgrades(facts));
    if !findings.iter().any(Finding::counts) {
        findings.extend(unexplained_totals(pair));
    }
    successors::link(&mut findings, pair);
    renames::merge(&mut findings, pair);
    findings
}

/// Gives each finding about a warning the places that the warning points at.
pub(super) fn place_warnings(findings: &mut [Finding], pairs: &[Pair<&Command>]) {
    for of_pair in findings.chunk_by_mut(|left, right| left.pair == right.pair) {
        let Some(pair) = pairs.get(of_pair[0].pair) else {
            continue;
        };
        let warnings = pair.map(|command| LazyCell::new(|| command.evidence.warnings()));
        for finding in of_pair {
            if let Change::Warning {
                title,
                side,
                occurrences,
                ..
            } = &mut finding.change
            {
                let of_side = warnings.as_ref().get(*side).iter();
                occurrences.extend(of_side.filter(|it| it.title == *title).cloned());
            }
        }
    }
}

/// A block that `-target` leaves out is validated, but never expanded into its instances. Its bare
/// address must not be reported as a resource that only the targeted run has.
fn drop_unexpanded_blocks(differences: &mut Vec<Difference<'_>>, facts: Pair<&Facts>) {
    // For each side, the blocks that have instances with a key, such as `a_b.c[0]`.
    let expanded = facts.map(|facts| {
        LazyCell::new(move || {
            let keyed = facts.instances().filter(|it| it.block() != *it);
            keyed.map(Address::block).collect::<HashSet<_>>()
        })
    });
    differences.retain(|difference| {
        let (Some((side, _)), Some(vertex)) = (difference.facts.latest(), difference.key.vertex)
        else {
            return true;
        };
        // The reasons that belong to no vertex are the command's flags, such as `-target`.
        let has_flags = || facts.get(side).reasons(None).next().is_some();
        let is_unexpanded = difference.key.fact_kind == FactKind::Exists
            && has_flags()
            && facts.get(side).action(vertex).is_none()
            && expanded.as_ref().get(side.other()).contains(vertex);
        !is_unexpanded
    });
}

/// Drops differences that repeat a more specific one: a warning on the same lines as a check, the
/// modules of a check that differs anyway, and "the plan has changes" when anything else differs.
fn drop_less_specific(differences: &mut Vec<Difference<'_>>) {
    let (checks, lines_of_checks): (HashSet<_>, HashSet<_>) = differences
        .iter()
        .filter(|it| it.key.fact_kind == FactKind::Check)
        .map(|it| (it.key.vertex, lines(it)))
        .unzip();
    let nothing_else_differs = differences
        .iter()
        .all(|it| it.key.fact_kind == FactKind::HasChanges);
    differences.retain(|it| match it.key.fact_kind {
        FactKind::Warning => !lines_of_checks.contains(&lines(it)),
        FactKind::CheckInModule => !checks.contains(&it.key.vertex),
        FactKind::HasChanges => nothing_else_differs,
        _ => true,
    });
}

/// Which of the broader differences one vertex has. Each makes some narrower differences redundant.
/// For example, the attributes of a new instance need no findings of their own.
struct VertexOverview {
    /// The instance's existence or action differs. Facts are sorted so that this is then the
    /// vertex's first difference.
    instance_differs: bool,
    planned_output_differs: bool,
    drifted_attribute_differs: bool,
}

impl VertexOverview {
    fn of(differences: &[Difference<'_>]) -> Self {
        VertexOverview {
            instance_differs: differences
                .first()
                .is_some_and(|first| first.key.fact_kind.shows_instance()),
            planned_output_differs: differences
                .iter()
                .any(|it| it.key.fact_kind == FactKind::PlannedOutput && !it.is_rendering),
            drifted_attribute_differs: differences.iter().any(|it| {
                it.key.fact_kind == FactKind::Drift
                    && it.key.path().is_some_and(|path| !path.is_root())
            }),
        }
    }

    /// Whether another finding at the vertex says all that this difference would.
    fn already_reports(&self, difference: &Difference<'_>) -> bool {
        let fact_kind = difference.key.fact_kind;
        // `existence_or_action` has reported it.
        if fact_kind.shows_instance() {
            return true;
        }
        match fact_kind {
            // The finding about the instance's action says nothing of its deposed objects, or of
            // plan lines that tflogdiff does not understand.
            FactKind::Deposed | FactKind::Unrecognised => false,
            // The planned value of an output differs, which covers its action and its final value.
            FactKind::OutputAction | FactKind::Output if self.planned_output_differs => true,
            // That the instance drifted at all adds nothing to the attribute that drifted.
            FactKind::Drift if self.drifted_attribute_differs && !self.instance_differs => {
                difference.key.path().is_some_and(Path::is_root)
            }
            // If the action differs, so do the attributes that a plan lists. Only a value that both
            // runs have is then worth a finding.
            _ => self.instance_differs && !(fact_kind.holds_values() && is_in_both(difference)),
        }
    }
}

fn is_in_both(difference: &Difference<'_>) -> bool {
    difference.facts.good.is_some() && difference.facts.bad.is_some()
}

/// A finding for different totals (`Plan: 1 to add, 0 to change, 0 to destroy.`). There is none if
/// each plan's totals match the actions read from it, because those actions are compared already.
fn unexplained_totals(pair: Pair<&Command>) -> Option<Finding> {
    let totals = Pair {
        good: pair.good.facts.totals?,
        bad: pair.bad.facts.totals?,
    };
    let adds_up = |command: &Command| command.facts.disagreeing_totals().is_none();
    if totals.good == totals.bad || (adds_up(pair.good) && adds_up(pair.bad)) {
        return None;
    }
    let lines = pair.map(|command| command.capture.totals_line);
    Some(Finding::new(
        Scope::Command,
        Walk::Plan,
        Change::Totals(totals),
        lines,
    ))
}

fn lines(difference: &Difference<'_>) -> Pair<Option<LineNumber>> {
    difference.facts.map(|fact| fact?.line)
}

/// A finding at the vertex and graph walk of the bad run's fact, or of the good run's if the bad
/// run has none.
fn finding(difference: &Difference<'_>, change: Change) -> Finding {
    let shown = difference.facts.latest().map(|(_, fact)| fact);
    // A fact that is compared for the command as a whole, such as a warning, has no vertex in its
    // key. `about` is the vertex that such a fact came from.
    let vertex = shown
        .and_then(|fact| fact.about().cloned())
        .or_else(|| difference.key.vertex.cloned());
    let walk = shown.map(|fact| fact.walk).unwrap_or_default();
    // `is_rendering` means that the difference may lie only in how Terraform releases print the
    // fact. Such a difference does not affect the verdict.
    let role = if difference.is_rendering {
        Role::Note
    } else {
        Role::Change
    };
    Finding::new(vertex.into(), walk, change, lines(difference)).with_role(role)
}

/// Reports the instance as one that only one run has, or else as having another action in each run.
fn existence_or_action(difference: &Difference<'_>, facts: Pair<&Facts>) -> Option<Finding> {
    let vertex = difference.key.vertex?;
    let fact_kind = difference.key.fact_kind;
    let actions = difference
        .facts
        .map(|fact| fact.map_or(Some(Action::Nothing), FactRef::action));
    let (side, _) = difference.facts.latest()?;
    let is_absent =
        |facts: &Facts| !facts.has(vertex, FactKind::Exists) && !facts.has(vertex, fact_kind);
    let is_new = fact_kind == FactKind::Exists || actions.get(side) == Some(Action::Create);
    let change = if is_new && is_absent(facts.get(side.other())) {
        let action = facts.get(side).action(vertex);
        let edits = match action {
            Some(Action::Create) | None => ThinVec::new(),
            Some(_) => edits(facts.get(side), vertex).into(),
        };
        Change::Presence {
            side,
            action,
            edits,
        }
    } else {
        let edits = (side, edits(facts.get(side), vertex));
        Change::Action(Box::new(ActionChange {
            is_planned: fact_kind == FactKind::Planned,
            actions,
            edits,
        }))
    };
    Some(finding(difference, change))
}

fn change(difference: &Difference<'_>) -> Change {
    let latest = difference.facts.latest();
    let side = latest.map_or(Side::Bad, |(side, _)| side);
    let value = latest.and_then(|(_, fact)| fact.value().cloned());
    let is_in_both = is_in_both(difference);
    // The subject is what the fact is about within its vertex, such as an attribute's path or a
    // warning's title.
    match (difference.key.subject, difference.key.fact_kind) {
        (_, FactKind::Deposed) => Change::Deposed(
            difference
                .facts
                .map(|fact| fact.and_then(FactRef::action).unwrap_or(Action::Nothing)),
        ),
        (Subject::Title(title), _) => Change::Warning {
            title: title.clone(),
            side,
            detail: value,
            occurrences: ThinVec::new(),
        },
        // Drift that only one run has is reported as drift. If both runs have it, the values are
        // compared below.
        (Subject::Path(path), FactKind::RefreshWarning) if !is_in_both => Change::Drift {
            path: path.clone(),
            side,
            change: value,
        },
        (Subject::Path(path), fact_kind @ (FactKind::Drift | FactKind::Overridden))
            if !is_in_both && !path.is_root() =>
        {
            let before = latest.and_then(|(_, fact)| fact.before().cloned());
            let edit = Box::new(Edit {
                path: path.clone(),
                before,
                after: value.unwrap_or(Value::Null),
            });
            Change::External {
                fact_kind,
                side,
                edit,
            }
        }
        (Subject::Path(path), fact_kind) => {
            let is_old_value = difference.is_in_old_value;
            let values = difference.facts.map(|fact| {
                if is_old_value {
                    Some(fact?.before().cloned().unwrap_or(Value::Null))
                } else {
                    fact?.value().cloned()
                }
            });
            Change::Value(Box::new(ValueChange {
                fact_kind,
                path: path.clone(),
                values,
                is_old_value,
            }))
        }
        (Subject::Itself | Subject::Vertex(_) | Subject::Reason(_), _) => Change::Presence {
            side,
            action: None,
            edits: ThinVec::new(),
        },
    }
}

/// A note for each instance whose state only the bad run upgrades to a new schema.
fn state_upgrades(facts: Pair<&Facts>) -> impl Iterator<Item = Finding> {
    let upgrades = facts.bad.table.of_kind(FactKind::StateUpgrade);
    upgrades
        .filter(move |(key, _)| facts.good.table.get(*key).is_none())
        .map(|(key, fact)| {
            let change = Change::Value(Box::new(ValueChange {
                fact_kind: key.fact_kind,
                path: Path::default(),
                values: Pair::only(Side::Bad, fact.value().cloned()),
                is_old_value: false,
            }));
            let lines = Pair::only(Side::Bad, fact.line);
            Finding::new(key.vertex.cloned().into(), fact.walk, change, lines).with_role(Role::Note)
        })
}

/// Findings for dependencies that only one run has. An edge to or from a block that only one run
/// has is left out, because the added or removed block is reported itself.
fn edge_findings(pair: Pair<&Command>) -> Vec<Finding> {
    let blocks = LazyCell::new(|| {
        pair.map(|command| {
            command
                .facts
                .table
                .vertices()
                .map(Address::block)
                .collect::<HashSet<_>>()
        })
    });
    let both_have = |block: &Address| blocks.good.contains(block) && blocks.bad.contains(block);
    let changes = edges::changes(pair)
        .into_iter()
        .filter(|edge| both_have(edge.from) && both_have(edge.to));
    let finding = |edge: edges::EdgeChange<'_>| {
        let change = Change::Edge {
            target: edge.to.clone(),
            side: edge.side,
        };
        Finding::new(
            Scope::Vertex(edge.from.clone()),
            edge.fact.walk,
            change,
            Pair::only(edge.side, edge.fact.line),
        )
    };
    changes.map(finding).collect()
}
