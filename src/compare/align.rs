//! Pairs each command with its like in the other log.

use indexmap::{IndexMap, IndexSet};

use super::plans::pair_by_content;
use crate::model::{Change, Command, Finding, Pair, Role, Run, Scope, Side, Walk};
use crate::redact::Safe;

pub(super) struct Alignment<'a> {
    /// In the order of the bad log.
    pub pairs: Vec<Pair<&'a Command>>,
    /// Commands that succeeded and have no like on the other side.
    pub unpaired: Pair<Vec<&'a Command>>,
    /// The units that each side lacks altogether.
    lacking: Pair<Vec<&'a Command>>,
    /// The logs name the same units, so a command is compared only within its own.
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
    // Labels that the logs do not share are step or job names, not units.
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
            // Before format 3 a snapshot held only the first plan of a file.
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
        // A run that failed stops early, so it lines up from the start. Otherwise a file has grown, and its end is current.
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

/// What to compare a command with when its like is taken or missing. A failure always gets something, so that it is never hidden.
fn stand_in<'a>(command: &Command, others: &[&'a Command], by_unit: bool) -> Option<&'a Command> {
    let others = others
        .iter()
        .copied()
        .filter(|other| !by_unit || other.unit == command.unit);
    let like = others.clone().rfind(|other| other.name == command.name);
    let plans = |command: &Command| command.walks.contains(&Walk::Plan);
    let only_plans = plans(command) && command.walks.iter().all(|walk| *walk <= Walk::Plan);
    // One side saved a plan and applied it, and the other did both in one command.
    let planner = others.clone().rfind(|other| {
        only_plans && like.is_none() && plans(other) && other.walks.contains(&Walk::Apply)
    });
    if command.has_succeeded() {
        planner
    } else {
        like.or(planner).or(others.clone().next_back())
    }
}

/// The like of a command in a further good run.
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

    /// The good run's commands that can excuse an action of `bad`: its like, or else any of its unit.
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

    /// Each unit that only one side has, with its last command. A plan's JSON goes by its number.
    pub(super) fn units_only_in(&self, side: Side) -> impl Iterator<Item = (Safe, &'a Command)> {
        let name = |command: &Command| match &command.unit {
            Some(unit) => unit.clone(),
            None => Safe::number(command.number).between("@", ""),
        };
        let commands = self.lacking.as_ref().get(side).iter();
        let units: IndexMap<_, _> = commands.map(|command| (name(command), *command)).collect();
        units.into_iter()
    }

    /// A unit that ran on one side only was held back by a failure, or else it is a change.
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
