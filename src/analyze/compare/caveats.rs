//! Finds reasons to doubt that two logs were meant to be compared, or that they are whole.
//!
//! Examples are logs of unrelated configurations, a `plan` against an `apply`, and a log that was
//! cut short. A report prints each `Caveat` beside the verdict, which it does not change.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A
//! vertex is a node of Terraform's graph, such as a resource instance.

use foldhash::HashSet;
use itertools::Itertools;

use crate::model::{Address, Caveat, Command, FactKind, Pair, REFRESH_ONLY, Run, Side};

/// Take the command with fewer resource and data blocks. If fewer than one in this many of its
/// blocks are also in the other command, the two commands are unrelated.
const MIN_SHARED_ONE_IN: usize = 4;

/// The caveats for a comparison of `runs`. `pair` holds the two commands that the report shows.
pub(super) fn find(runs: Pair<&Run>, pair: Pair<&Command>) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    if are_unrelated(pair) {
        caveats.push(Caveat::UnrelatedConfigurations);
    }
    if are_different_commands(pair) {
        caveats.push(Caveat::DifferentCommands);
    }
    if let Some(side) = refresh_only_side(pair) {
        caveats.push(Caveat::RefreshOnly(side));
    }
    for side in Side::BOTH {
        if let Some(last) = last_before_cut(pair.get(side), pair.get(side.other())) {
            caveats.push(Caveat::MayBeCut(side, last.clone()));
        }
    }
    for side in Side::BOTH {
        for damage in &runs.get(side).damage {
            caveats.push(Caveat::Damage(side, *damage));
        }
    }
    caveats
}

/// Whether the commands have too few resource and data blocks in common to be of one configuration.
pub(super) fn are_unrelated(pair: Pair<&Command>) -> bool {
    let Pair { good, bad } = pair.map(|command| {
        let failed = command.failures.iter().filter_map(|it| it.scope.vertex());
        let vertices = command.facts.instances().chain(failed);
        vertices
            .filter(|vertex| vertex.kind().has_provider())
            .map(Address::block)
            .dedup()
            .collect::<HashSet<_>>()
    });
    good.intersection(&bad).count() * MIN_SHARED_ONE_IN < good.len().min(bad.len())
}

fn are_different_commands(Pair { good, bad }: Pair<&Command>) -> bool {
    // A log with no Terraform version (`core`) is taken to be terminal output. That identifies a
    // destroy only at its end (`Destroy complete!`). So a failed destroy looks like an apply.
    let is_terminal_output = bad.versions.core.is_none();
    let may_be_destroy = is_terminal_output && bad.name.as_str() == "apply" && !bad.has_succeeded();
    if good.name.as_str() == "destroy" && may_be_destroy {
        return false;
    }
    // A name is empty if the log does not show which command ran.
    good.name != bad.name && !good.name.is_empty() && !bad.name.is_empty()
}

/// The side that is a refresh-only plan, if the other is known to be an ordinary one.
pub(super) fn refresh_only_side(pair: Pair<&Command>) -> Option<Side> {
    let is_refresh_only = |command: &Command| {
        // The command's flags are stored as reasons (for changes) that belong to no vertex. A
        // flag's text is in the field `subject`.
        let mut flags = command.facts.reasons(None);
        flags.any(|flag| flag.subject.as_str() == REFRESH_ONLY)
    };
    Side::BOTH.into_iter().find(|side| {
        let other = pair.get(side.other());
        // A plan's JSON, facts that were saved in an old format (before 3), or a failed command may
        // be refresh-only without showing it.
        let would_show_flag =
            !other.is_plan_json() && !other.capture.is_before_format_3 && other.has_succeeded();
        is_refresh_only(pair.get(*side)) && !is_refresh_only(other) && would_show_flag
    })
}

/// The last instance that `command` began to apply, if its log was probably cut short. That is so
/// if the log does not prove that the command finished, and the command applied only some of the
/// instances that `other` applied.
fn last_before_cut<'a>(command: &'a Command, other: &Command) -> Option<&'a Address> {
    let applied = || command.facts.table.of_kind(FactKind::Applied);
    let may_be_cut = command.ending.is_weakly_proven()
        && applied().count() < other.facts.table.of_kind(FactKind::Applied).count()
        && applied().all(|(key, _)| other.facts.table.get(key).is_some());
    if !may_be_cut {
        return None;
    }
    let (last, _) = applied().max_by_key(|(_, fact)| fact.line)?;
    last.vertex
}
