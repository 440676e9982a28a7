//! Where a command's log has lost lines, and which kinds of fact may have been in them.
//!
//! A gap has one of three signs: a `...` line, TRACE records `starting visit` and `visit complete`
//! that do not pair up, or a summary that counts more changes than the log lists. A fact is
//! something that the command did, such as planning a change. A gap affects only the kinds of fact
//! that Terraform prints in that part of the log, so the other kinds can still be compared.

use std::ops::RangeInclusive;

use super::capture::{changes_seen, stated_changes};
use super::command_log::CommandLog;
use crate::model::{FactKind, LineNumber, Outcome, Walk};
use crate::parse::terraform::Milestone;

type Lines = RangeInclusive<LineNumber>;

pub(super) struct Gaps<'a> {
    log: &'a CommandLog,
    /// Ranges of lines, each with a gap somewhere inside it.
    ranges: Vec<Lines>,
}

impl<'a> Gaps<'a> {
    pub(super) fn new(log: &'a CommandLog, outcome: Outcome) -> Gaps<'a> {
        // If the command has its version header, a `...` before that is not a gap in this command.
        let has_header = log.tool.is_some();
        let is_inside = |line: &&LineNumber| !has_header || **line > log.first_line;
        let mut ranges: Vec<_> = log
            .elisions
            .iter()
            .filter(is_inside)
            .map(|line| *line..=*line)
            .collect();
        // Skip these checks for old releases, whose totals include data sources and whose records
        // can be split across lines. Skip them for a test too, which plans and applies many times.
        if !log.tally.has_old_header && !log.is_test() {
            ranges.extend(unpaired_visits(log, outcome));
            for phase in [Walk::Plan, Walk::Apply] {
                ranges.extend(short_of_totals(log, phase, &ranges));
            }
        }
        Gaps { log, ranges }
    }

    /// From the start of the first gap to the end of the last.
    pub(super) fn extent(&self) -> Option<(LineNumber, LineNumber)> {
        let starts = self.ranges.iter().map(|range| *range.start());
        starts
            .min()
            .zip(self.ranges.iter().map(|range| *range.end()).max())
    }

    /// Whether a fact of this kind may have been lost.
    pub(super) fn may_hide(&self, fact_kind: FactKind) -> bool {
        let log = self.log;
        // Whether the phase has a summary, such as `Plan: 1 to add, ...`, and the log lists at
        // least that many changes.
        let adds_up = |phase| {
            log.tally.totals.contains_key(&phase)
                && changes_seen(log, phase) >= stated_changes(log, phase)
        };
        // `-json` messages (`MachineUi`) have no heading above the plan.
        let has_plan = log.has(Milestone::PlanBegan) || log.has(Milestone::MachineUi);
        let is_plan_whole = log.has(Milestone::NoChanges) || (has_plan && adds_up(Walk::Plan));
        let plan_began = log
            .line_of(Milestone::PlanBegan)
            .or(log.line_of(Milestone::NoChanges));
        let plan_end = totals_line(log, Walk::Plan).or(plan_began).unwrap_or(0);
        let apply_began = log.span(Walk::Apply).map(|span| span.line);
        let apply_end = totals_line(log, Walk::Apply).unwrap_or(LineNumber::MAX);
        // The lines in which Terraform prints this kind of fact. Drift comes before the plan,
        // planned outputs after its `Plan:` line, and final outputs after `Apply complete!`.
        let lines = match fact_kind {
            // No change of the plan was lost. A gap inside one resource's values affects only that
            // resource, and `ui/plan.rs` handles that.
            FactKind::Planned
            | FactKind::Deposed
            | FactKind::Attribute
            | FactKind::Unrecognised
                if is_plan_whole =>
            {
                return false;
            }
            FactKind::Applied if adds_up(Walk::Apply) => return false,
            FactKind::Drift => 0..=plan_began.unwrap_or(LineNumber::MAX),
            FactKind::PlannedOutput | FactKind::OutputAction => {
                plan_end + 1
                    ..=log
                        .line_of(Milestone::PlanClosed)
                        .or(apply_began)
                        .unwrap_or(LineNumber::MAX)
            }
            FactKind::Applied | FactKind::Provisioner | FactKind::IgnoredFailure => {
                plan_end + 1..=apply_end
            }
            FactKind::Output => {
                log.line_of(Milestone::ApplyDone).unwrap_or(0) + 1..=LineNumber::MAX
            }
            // A gap anywhere counts for the remaining kinds.
            FactKind::Exists
            | FactKind::Planned
            | FactKind::Deposed
            | FactKind::Attribute
            | FactKind::Context
            | FactKind::DriftContext
            | FactKind::SecretKey
            | FactKind::Opened
            | FactKind::DataSourceId
            | FactKind::DependsOn
            | FactKind::Declared
            | FactKind::Warning
            | FactKind::WarningDetail
            | FactKind::LoggedWarning
            | FactKind::RefreshWarning
            | FactKind::Overridden
            | FactKind::Import
            | FactKind::Check
            | FactKind::CheckInModule
            | FactKind::Test
            | FactKind::Setting
            | FactKind::ProviderConfig
            | FactKind::StateEdit
            | FactKind::StateUpgrade
            | FactKind::Unrecognised
            | FactKind::UnrecognisedOutput
            | FactKind::HasChanges
            | FactKind::Reason
            | FactKind::Argument
            | FactKind::Calls => 0..=LineNumber::MAX,
        };
        self.ranges
            .iter()
            .any(|gap| gap.start() <= lines.end() && lines.start() <= gap.end())
    }
}

fn totals_line(log: &CommandLog, phase: Walk) -> Option<LineNumber> {
    log.tally.totals.get(&phase).map(|(_, line)| *line)
}

/// The line range of each walk, or pass over the graph, that has a `visit complete` without its
/// `starting visit`. In a command that succeeded, a visit that never ends (`depth > 0`) counts too.
fn unpaired_visits(log: &CommandLog, outcome: Outcome) -> Vec<Lines> {
    // Only TRACE logs visits. A log without its version header may simply start inside a visit.
    if log.tool.is_none() || log.tally.visits == 0 {
        return Vec::new();
    }
    let visits = || log.vertices.values().flat_map(|vertex| &vertex.visits);
    let mut walks = Vec::from_iter(log.tally.walks_with_unopened_visits.iter().copied());
    if outcome == Outcome::Succeeded {
        walks.extend(
            visits()
                .filter(|visit| visit.depth > 0)
                .map(|visit| visit.walk),
        );
    }
    walks.sort_unstable();
    walks.dedup();
    let lines = |walk| {
        let first = log
            .walks
            .iter()
            .find(|span| span.walk == walk)
            .map_or(log.first_line, |span| span.line);
        let ends = visits()
            .filter(|visit| visit.walk == walk)
            .map(|visit| visit.end_line.unwrap_or(visit.line));
        first..=ends.max().unwrap_or(log.last_line)
    };
    walks.into_iter().map(lines).collect()
}

/// The line range of a plan or apply that lists fewer changes than its summary counts, unless a gap
/// in `known` already explains that.
fn short_of_totals(log: &CommandLog, phase: Walk, known: &[Lines]) -> Option<Lines> {
    let seen = changes_seen(log, phase);
    // OpenTofu's `-concise` prints no progress at all.
    let may_be_concise = seen == 0 && phase == Walk::Apply;
    if seen >= stated_changes(log, phase) || may_be_concise {
        return None;
    }
    let began = if phase == Walk::Plan {
        log.line_of(Milestone::PlanBegan)
    } else {
        totals_line(log, Walk::Plan)
    };
    let lines = began.unwrap_or(log.first_line)..=totals_line(log, phase)?;
    (!known.iter().any(|gap| lines.contains(gap.start()))).then_some(lines)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::run::test_logs::{command_log, with_header};

    /// A plan that lists one resource and counts `total`. `before` comes above its heading.
    fn plan(before: &str, total: usize) -> CommandLog {
        command_log(&format!(
            r#"a_b.old: Refreshing state... [id=1]
            {before}
            Terraform will perform the following actions:

            |  # a_b.c will be created
            |  + resource "a_b" "c" {{
            |      + size = 1
            |    }}

            Plan: {total} to add, 0 to change, 0 to destroy."#
        ))
    }

    #[test]
    fn a_gap_hides_only_the_facts_of_its_part_of_a_plan() {
        for (log, extent, hidden) in [
            (plan("", 1), None, &[][..]),
            (plan("...", 1), Some((2, 2)), &[FactKind::Drift]),
            (
                plan("", 2),
                Some((3, 10)),
                &[FactKind::Drift, FactKind::Planned],
            ),
        ] {
            let gaps = Gaps::new(&log, Outcome::Succeeded);
            assert_eq!(gaps.extent(), extent);
            let mut kinds = vec![FactKind::Drift, FactKind::Planned, FactKind::PlannedOutput];
            kinds.retain(|kind| gaps.may_hide(*kind));
            assert_eq!(kinds, hidden);
        }
    }

    #[test]
    fn the_destroy_of_a_deposed_object_counts_beside_that_of_its_instance() {
        let destroys = "a_b.c: Destroying... [id=1]
            a_b.c: Destruction complete after 0s
            a_b.c (deposed object 1a2b3c4d): Destroying... [id=2]
            a_b.c: Destruction complete after 0s";
        for (total, extent) in [(2, None), (3, Some((1, 5)))] {
            let summary =
                format!("Apply complete! Resources: 0 added, 0 changed, {total} destroyed.");
            let log = command_log(&format!("{destroys}\n{summary}"));
            assert_eq!(Gaps::new(&log, Outcome::Succeeded).extent(), extent);
        }
    }

    #[test]
    fn a_visit_that_never_ends_is_a_gap_only_if_the_command_succeeded() {
        let log = command_log(&with_header(
            "apply",
            r#"[DEBUG] Starting graph walk: walkApply
               [TRACE] vertex "a_b.c": starting visit (*terraform.NodeApplyableResourceInstance)"#,
        ));
        assert_eq!(Gaps::new(&log, Outcome::Succeeded).extent(), Some((3, 4)));
        assert_eq!(Gaps::new(&log, Outcome::Incomplete).extent(), None);
    }
}
