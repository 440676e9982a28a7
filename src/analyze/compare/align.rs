//! Decides which command of the good run is compared with which command of the bad run.
//!
//! A log can hold many commands (`init`, `plan`, `apply`), for many Terragrunt units. Commands are
//! paired by unit and name, in order. The resulting `Alignment` also lists those left without a
//! partner.

use indexmap::{IndexMap, IndexSet};

use super::plans::pair_by_content;
use crate::model::redact::Safe;
use crate::model::{Change, Command, Finding, Pair, Role, Run, Scope, Side, Walk};

pub(super) struct Alignment<'a> {
    /// In the order of the bad log.
    pub pairs: Vec<Pair<&'a Command>>,
    /// Commands without a partner in the other run, apart from those in `lacking`. A failed command
    /// is given a partner whenever there is one to give (see `stand_in`).
    pub unpaired: Pair<Vec<&'a Command>>,
    /// For each side, its commands in units that the other side does not have at all.
    lacking: Pair<Vec<&'a Command>>,
    /// Whether the logs have a unit name in common. If so, commands are paired within their unit.
    by_unit: bool,
}

pub(super) fn align<'a>(runs: Pair<&'a Run>) -> Alignment<'a> {
    let commands = runs.map(|run| {
        let telling: Vec<_> = run
            .commands
            .iter()
            .filter(|command| !command.is_incidental())
            .collect();
        if telling.is_empty() {
            run.commands.iter().collect()
        } else {
            telling
        }
    });
    let units = Pair {
        good: &commands.good,
        bad: &commands.bad,
    }
    .map(|commands| {
        commands
            .iter()
            .map(|command| command.unit.as_deref())
            .collect::<IndexSet<_>>()
    });
    // If the logs share no label, the labels are probably CI step or job names and not units.
    let by_unit = units
        .good
        .iter()
        .any(|unit| unit.is_some() && units.bad.contains(unit));
    let unit_of = |command: &'a Command| command.unit.as_deref().filter(|_| by_unit);

    let mut alike: IndexMap<_, Pair<Vec<&Command>>> = IndexMap::new();
    commands.good.iter().for_each(|command| {
        alike
            .entry((unit_of(command), command.name.as_str()))
            .or_default()
            .good
            .push(command)
    });
    commands.bad.iter().for_each(|command| {
        alike
            .entry((unit_of(command), command.name.as_str()))
            .or_default()
            .bad
            .push(command)
    });

    let mut alignment = Alignment {
        pairs: Vec::new(),
        unpaired: Pair::default(),
        lacking: Pair::default(),
        by_unit,
    };
    let mut extra: Pair<Vec<&Command>> = Pair::default();
    for Pair { mut good, mut bad } in alike.into_values() {
        let has_several_plans =
            |plans: &[&Command]| plans.len() > 1 && plans.iter().all(|plan| plan.is_plan_json());
        if has_several_plans(&good) || has_several_plans(&bad) {
            // Before format 3, a snapshot held only the first plan of a file. The bad run's other
            // plans are then not known to be new.
            let holds_first_only = good.iter().any(|plan| plan.capture.is_before_format_3);
            let (pairs, left_over) = pair_by_content(Pair { good, bad });
            alignment.pairs.extend(pairs);
            alignment.lacking.good.extend(left_over.good);
            for plan in left_over.bad {
                if plan.has_succeeded() && !holds_first_only {
                    alignment.lacking.bad.push(plan);
                } else {
                    extra.bad.push(plan);
                }
            }
            continue;
        }
        // If the shorter side has several commands and ends in a failure, it stopped early, so pair
        // from the start. Otherwise the longer log was probably appended to (`TF_LOG_PATH`
        // appends), so pair its latest commands.
        let shorter = if good.len() < bad.len() { &good } else { &bad };
        let from_start =
            shorter.len() > 1 && shorter.last().is_some_and(|last| !last.has_succeeded());
        let shared = shorter.len();
        for (commands, extra) in [(&mut good, &mut extra.good), (&mut bad, &mut extra.bad)] {
            let surplus = if from_start {
                shared..commands.len()
            } else {
                0..commands.len() - shared
            };
            extra.extend(commands.drain(surplus));
        }
        alignment.pairs.extend(
            good.into_iter()
                .zip(bad)
                .map(|(good, bad)| Pair { good, bad }),
        );
    }

    for (is_bad, extra) in [(false, extra.good), (true, extra.bad)] {
        let (others, other_units) = if is_bad {
            (&commands.good, &units.good)
        } else {
            (&commands.bad, &units.bad)
        };
        for command in extra {
            let is_lacking = by_unit && !other_units.contains(&command.unit.as_deref());
            match stand_in(command, others, by_unit && !is_lacking)
                .filter(|_| !is_lacking || !command.has_succeeded())
            {
                Some(other) if is_bad => alignment.pairs.push(Pair {
                    good: other,
                    bad: command,
                }),
                Some(other) => alignment.pairs.push(Pair {
                    good: command,
                    bad: other,
                }),
                None => {
                    let list = if is_lacking {
                        &mut alignment.lacking
                    } else {
                        &mut alignment.unpaired
                    };
                    (if is_bad {
                        &mut list.bad
                    } else {
                        &mut list.good
                    })
                    .push(command);
                }
            }
        }
    }
    if let (true, Some(good), Some(bad)) = (
        alignment.pairs.is_empty(),
        commands.good.last(),
        commands.bad.last(),
    ) {
        alignment.pairs.push(Pair { good, bad });
        alignment.unpaired = Pair::default();
    }
    alignment
        .pairs
        .sort_by_key(|pair| (pair.bad.number, pair.good.number));
    alignment
}

/// Finds a partner among `others` for a command that the first pass left over.
///
/// A failed command falls back on any command of its unit, so that its failure is reported. A
/// successful one gets a partner only if it is a plan that the other run made as part of `apply`.
fn stand_in<'a>(command: &Command, others: &[&'a Command], by_unit: bool) -> Option<&'a Command> {
    let others = others
        .iter()
        .copied()
        .filter(|other| !by_unit || other.unit == command.unit);
    let like = others.clone().rfind(|other| other.name == command.name);
    let plans = |command: &Command| command.walks.contains(&Walk::Plan);
    let only_plans = plans(command) && command.walks.iter().all(|walk| *walk <= Walk::Plan);
    // One run saved a plan and applied it, and the other planned and applied in one command.
    let planner = others.clone().rfind(|other| {
        only_plans && like.is_none() && plans(other) && other.walks.contains(&Walk::Apply)
    });
    if command.has_succeeded() {
        planner
    } else {
        like.or(planner).or(others.clone().next_back())
    }
}

/// The command in an additional good run that has the same name and unit, and the nearest number.
pub(super) fn counterpart<'a>(command: &Command, run: &'a Run) -> Option<&'a Command> {
    let like = run
        .commands
        .iter()
        .filter(|other| other.name == command.name && other.unit == command.unit);
    like.min_by_key(|other| other.number.abs_diff(command.number))
}

impl<'a> Alignment<'a> {
    pub(super) fn only_in_bad(&self) -> impl Iterator<Item = &Command> {
        self.unpaired.bad.iter().chain(&self.lacking.bad).copied()
    }

    /// The commands of the other run that ran in the same unit as `command`.
    pub(super) fn of_same_unit(
        &self,
        command: &Command,
        other: &'a Run,
    ) -> impl Iterator<Item = &'a Command> {
        let commands = other.commands.iter();
        commands.filter(move |other| !self.by_unit || other.unit == command.unit)
    }

    /// The good run's commands in which an action of `bad` may already appear, so that it is not
    /// new.
    ///
    /// These are its partners that plan or apply. If there are none, a plan or apply in a unit that
    /// both runs have falls back on all the good commands of that unit.
    pub(super) fn baselines(&self, bad: &Command, good: &'a Run) -> Vec<&'a Command> {
        let start = self
            .pairs
            .partition_point(|pair| pair.bad.number < bad.number);
        let paired: Vec<_> = self.pairs[start..]
            .iter()
            .take_while(|pair| pair.bad.number == bad.number)
            .map(|pair| pair.good)
            .filter(|good| good.plans_or_applies())
            .collect();
        let is_new_unit = || self.lacking.bad.iter().any(|new| new.number == bad.number);
        if !paired.is_empty() || !bad.plans_or_applies() || is_new_unit() {
            return paired;
        }
        self.of_same_unit(bad, good).collect()
    }

    /// Each unit that only `side` has, with its last command. A plan's JSON names no unit, so it is
    /// named by its command number, as in `@2`.
    pub(super) fn units_only_in(&self, side: Side) -> impl Iterator<Item = (Safe, &'a Command)> {
        let name = |command: &Command| match &command.unit {
            Some(unit) => unit.clone(),
            None => Safe::number(command.number).wrap("@", ""),
        };
        let commands = self.lacking.as_ref().get(side).iter();
        let units: IndexMap<_, _> = commands.map(|command| (name(command), *command)).collect();
        units.into_iter()
    }

    /// One finding for each unit that only one run has. With `has_failure`, the unit is taken to
    /// have been held back by that failure, and is a consequence. Otherwise it is a change.
    pub(super) fn missing_units(&self, has_failure: bool) -> Vec<Finding> {
        let role = if has_failure {
            Role::Consequence
        } else {
            Role::Change
        };
        let mut findings = Vec::new();
        for side in Side::BOTH {
            for (name, command) in self.units_only_in(side) {
                let change = Change::Unit { name, side };
                let lines = Pair::only(side, command.capture.lines.map(|(first, _)| first));
                findings.push(Finding {
                    pair: self.pairs.len(),
                    role,
                    ..Finding::new(Scope::Command, Walk::Setup, change, lines)
                });
            }
        }
        findings
    }
}
