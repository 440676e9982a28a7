//! Decides which command of the good run is compared with which command of the bad run.
//!
//! A log can hold many commands (`init`, `plan`, `apply`), for many Terragrunt units. Commands are
//! paired by unit and name, in order. The resulting `Alignment` also lists those left without a
//! partner.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A lone
//! unit is a Terragrunt unit that only one of the runs has.

use foldhash::HashSet;
use indexmap::IndexMap;

use super::plans::pair_by_content;
use crate::model::redact::Safe;
use crate::model::{
    ACCEPTANCE_TEST, Change, Command, Ending, FactKind, Finding, Pair, Proof, Role, Run, Scope,
    Side, Walk,
};

pub(super) struct Alignment<'a> {
    /// In the order of the bad log.
    pub pairs: Vec<Pair<&'a Command>>,
    /// Commands without a partner in the other run, apart from those in `in_lone_units`. A failed
    /// command is given a partner whenever there is one to give (see `fallback_partner`).
    pub unpaired: Pair<Vec<&'a Command>>,
    /// For each side, its commands in units that the other side does not have at all.
    in_lone_units: Pair<Vec<&'a Command>>,
    /// Whether the logs have a unit name in common. If so, commands are paired within their unit.
    by_unit: bool,
}

pub(super) fn align<'a>(runs: Pair<&'a Run>) -> Alignment<'a> {
    let commands = runs.map(relevant_commands);
    let units = commands.as_ref().map(|commands| {
        let units = commands.iter().map(|command| command.unit.as_deref());
        units.collect::<HashSet<_>>()
    });
    // A unit is read from a label in the log. If the logs share no label, the labels are probably
    // CI step or job names and not units. One test that passed does not stand for another.
    let are_passed_tests = |run: &&Run| {
        run.acceptance_tests().count() == run.commands.len()
            && run.commands.iter().all(Command::has_succeeded)
    };
    let by_unit = units.good.intersection(&units.bad).any(Option::is_some)
        || runs.both().iter().all(are_passed_tests);
    let mut alignment = Alignment {
        pairs: Vec::new(),
        unpaired: Pair::default(),
        in_lone_units: Pair::default(),
        by_unit,
    };

    let mut groups: IndexMap<_, Pair<Vec<&Command>>> = IndexMap::new();
    for side in Side::BOTH {
        for &command in commands.as_ref().get(side) {
            let unit = if by_unit {
                command.unit.as_deref()
            } else {
                None
            };
            let group = groups.entry((unit, command.name.as_str())).or_default();
            group.get_mut(side).push(command);
        }
    }
    let mut left_over: Pair<Vec<&Command>> = Pair::default();
    for group in groups.into_values() {
        if are_several_plans(&group.good) || are_several_plans(&group.bad) {
            alignment.pair_plans(group, &mut left_over);
        } else {
            alignment.pair_in_order(group, &mut left_over);
        }
    }
    for side in Side::BOTH {
        let others = commands.as_ref().get(side.other());
        let other_units = units.as_ref().get(side.other());
        for &command in left_over.as_ref().get(side) {
            let is_in_lone_unit = by_unit && !other_units.contains(&command.unit.as_deref());
            alignment.place_left_over(command, side, others, is_in_lone_unit);
        }
    }

    // Two logs with no command name in common are still compared, by their last commands.
    if alignment.pairs.is_empty()
        && let (Some(good), Some(bad)) = (commands.good.last(), commands.bad.last())
    {
        alignment.pairs.push(Pair { good, bad });
        alignment.unpaired = Pair::default();
    }
    alignment
        .pairs
        .sort_by_key(|pair| (pair.bad.number, pair.good.number));
    alignment
}

/// The commands of the run, without the incidental ones unless it has nothing else. An incidental
/// command is a successful one that wrappers run on the side, such as `version`.
fn relevant_commands(run: &Run) -> Vec<&Command> {
    let mut commands = Vec::from_iter(&run.commands);
    if !commands.iter().all(|command| command.is_incidental()) {
        commands.retain(|command| !command.is_incidental());
    }
    commands
}

fn are_several_plans(commands: &[&Command]) -> bool {
    commands.len() > 1 && commands.iter().all(|command| command.is_plan_json())
}

/// Finds a partner among `others` for a command that pairing by unit and name left over.
///
/// If the other run planned and applied in one command, a plan is paired with that command. Apart
/// from that, only a failed command gets a partner, so that its failure is reported. That partner
/// is the last command of the same name, or else the last of any name. With `by_unit`, the partner
/// must be in the same unit.
fn fallback_partner<'a>(
    command: &Command,
    others: &[&'a Command],
    by_unit: bool,
) -> Option<&'a Command> {
    let others = others
        .iter()
        .copied()
        .filter(|other| !by_unit || other.unit == command.unit);
    let same_name = others.clone().rfind(|other| other.name == command.name);
    let has_plan_walk = |command: &Command| command.walks.contains(&Walk::Plan);
    // A walk is one pass over Terraform's graph. Walks after the plan, such as the apply, compare
    // as greater than `Walk::Plan`.
    let stops_after_plan =
        has_plan_walk(command) && command.walks.iter().all(|walk| *walk <= Walk::Plan);
    // One run saved a plan and applied it, and the other planned and applied in one command.
    if stops_after_plan
        && same_name.is_none()
        && let Some(apply) = others
            .clone()
            .rfind(|other| has_plan_walk(other) && other.walks.contains(&Walk::Apply))
    {
        return Some(apply);
    }
    if command.has_succeeded() {
        return None;
    }
    same_name.or(others.clone().next_back())
}

/// The command in `run`, an additional good run, that has the same name and unit as `command`. If
/// several match, this takes the one whose position in its file is nearest to `command`'s.
pub(super) fn counterpart<'a>(command: &Command, run: &'a Run) -> Option<&'a Command> {
    let candidates = run
        .commands
        .iter()
        .filter(|other| other.name == command.name && other.unit == command.unit);
    candidates.min_by_key(|other| other.number.abs_diff(command.number))
}

impl<'a> Alignment<'a> {
    /// Pairs commands of one unit and name by their position.
    fn pair_in_order(
        &mut self,
        mut group: Pair<Vec<&'a Command>>,
        left_over: &mut Pair<Vec<&'a Command>>,
    ) {
        let shorter = if group.good.len() < group.bad.len() {
            &group.good
        } else {
            &group.bad
        };
        // If the shorter side has several commands and ends in a failure, that run stopped early,
        // so pair from the start. Otherwise the longer log probably holds the commands of earlier
        // jobs too (`TF_LOG_PATH` appends), so pair the latest commands. A single command is always
        // paired with the latest, even if it failed.
        let pair_count = shorter.len();
        let stopped_early = pair_count > 1 && !shorter[pair_count - 1].has_succeeded();
        for side in Side::BOTH {
            let commands = group.get_mut(side);
            let surplus = if stopped_early {
                pair_count..commands.len()
            } else {
                0..commands.len() - pair_count
            };
            left_over.get_mut(side).extend(commands.drain(surplus));
        }
        let pairs = group.good.into_iter().zip(group.bad);
        self.pairs
            .extend(pairs.map(|(good, bad)| Pair { good, bad }));
    }

    /// Pairs the JSON of several plans by what each holds. Each plan stands for a unit.
    fn pair_plans(
        &mut self,
        plans: Pair<Vec<&'a Command>>,
        left_over: &mut Pair<Vec<&'a Command>>,
    ) {
        // The good run may be a snapshot (a run's saved facts). Before version 3 of that file
        // format, a snapshot held only the first plan of a file. The bad run's other plans are then
        // not known to be new.
        let holds_first_only = plans.good.iter().any(|it| it.capture.is_before_format_3);
        let (pairs, unpaired) = pair_by_content(plans);
        self.pairs.extend(pairs);
        self.in_lone_units.good.extend(unpaired.good);
        for plan in unpaired.bad {
            // A failed plan is left over, so that it gets a partner and its failure is reported.
            if plan.has_succeeded() && !holds_first_only {
                self.in_lone_units.bad.push(plan);
            } else {
                left_over.bad.push(plan);
            }
        }
    }

    /// Gives a command of `side` a partner among `others` if it can, and otherwise lists it as
    /// having none.
    fn place_left_over(
        &mut self,
        command: &'a Command,
        side: Side,
        others: &[&'a Command],
        is_in_lone_unit: bool,
    ) {
        let partner = if is_in_lone_unit && command.has_succeeded() {
            None
        } else {
            // If the unit is a lone one, the other run has no command in it. A partner from any
            // unit will then do.
            let needs_same_unit = self.by_unit && !is_in_lone_unit;
            fallback_partner(command, others, needs_same_unit)
        };
        if let Some(partner) = partner {
            let (good, bad) = match side {
                Side::Good => (command, partner),
                Side::Bad => (partner, command),
            };
            self.pairs.push(Pair { good, bad });
        } else if is_in_lone_unit {
            self.in_lone_units.get_mut(side).push(command);
        } else {
            self.unpaired.get_mut(side).push(command);
        }
    }

    pub(super) fn only_in_bad(&self) -> impl Iterator<Item = &Command> {
        self.unpaired
            .bad
            .iter()
            .chain(&self.in_lone_units.bad)
            .copied()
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

    /// The good run's commands to check an action of `bad` against. An action, such as a create or
    /// a delete, is not new if one of these commands has it too.
    ///
    /// These are the partners of `bad` that plan or apply. If there are none, all the good commands
    /// of `bad`'s unit are used instead. That needs `bad` to be a plan or apply, in a unit that
    /// both runs have. A good command does not excuse what the bad run does a second time.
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
        let is_new_unit = || {
            self.in_lone_units
                .bad
                .iter()
                .any(|new| new.number == bad.number)
        };
        if !paired.is_empty() || !bad.plans_or_applies() || is_new_unit() {
            return paired;
        }
        let has_applied = |it: &Command| it.facts.table.has_kind(FactKind::Applied);
        // `bad` applies too, or plans anew after `apply`. A plan's JSON is not a new plan.
        let repeats = |apply: &Command| {
            let is_later_plan = bad.number > apply.number && !bad.is_plan_json();
            apply.has_succeeded() && has_applied(apply) && (has_applied(bad) || is_later_plan)
        };
        let repeated = self.pairs.iter().filter(|pair| repeats(pair.bad));
        let used_up: HashSet<_> = repeated.map(|pair| pair.good.number).collect();
        let of_unit = self.of_same_unit(bad, good);
        of_unit.filter(|it| !used_up.contains(&it.number)).collect()
    }

    /// Each unit that only `side` has, with its last command. A plan's JSON names no unit, so it is
    /// named by its command number, as in `@2`.
    pub(super) fn units_only_in(&self, side: Side) -> impl Iterator<Item = (Safe, &'a Command)> {
        let name = |command: &Command| match &command.unit {
            Some(unit) => unit.clone(),
            None => Safe::number(command.number).wrap("@", ""),
        };
        // A test without a name only stands in for a run that has no test to compare.
        let is_stand_in = |it: &Command| it.unit.is_none() && it.name.as_str() == ACCEPTANCE_TEST;
        let commands = self
            .in_lone_units
            .as_ref()
            .get(side)
            .iter()
            .filter(|it| !is_stand_in(it));
        let units: IndexMap<_, _> = commands.map(|command| (name(command), *command)).collect();
        units.into_iter()
    }

    /// A finding for each apply of the good run whose only partner ends after its plan, and does
    /// not show that it is a `plan`. The apply may have been stopped, so the runs are not the same.
    pub(super) fn unapplied_plans(&self) -> Vec<Finding> {
        let applied_in_both: HashSet<_> = self
            .pairs
            .iter()
            .filter(|pair| {
                pair.bad
                    .walks
                    .iter()
                    .any(|walk| walk.phase() == Walk::Apply)
            })
            .map(|pair| pair.good.number)
            .collect();
        let mut findings = Vec::new();
        for (index, Pair { good, bad }) in self.pairs.iter().enumerate() {
            if bad.ending == Ending::Succeeded(Proof::PlanPrinted)
                && good.facts.table.has_kind(FactKind::Applied)
                && !applied_in_both.contains(&good.number)
            {
                let lines = Pair::only(Side::Bad, bad.capture.lines.map(|(_, last)| last));
                findings.push(Finding {
                    pair: index,
                    ..Finding::new(Scope::Command, Walk::Apply, Change::Unapplied, lines)
                });
            }
        }
        findings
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
                    // An index past the end says that the finding belongs to no pair.
                    pair: self.pairs.len(),
                    role,
                    ..Finding::new(Scope::Command, Walk::Setup, change, lines)
                });
            }
        }
        findings
    }
}
