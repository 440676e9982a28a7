//! The outline of one log's summary: how it ended and why, what it changes, and where its time
//! went.
//!
//! An outline is what a report says, in no particular format. A command is one invocation of
//! Terraform in the log, and `@2` names the second.

use std::cmp::Reverse;

use super::runs::LongWait;
use super::{
    Caption, Findings, Headline, Logs, Outline, Property, RunDetails, Section, Tests, TimeSummary,
    ToOutline, Tone, test_suites,
};
use crate::model::{Millis, Outcome};
use crate::report::amounts::{duration, some_of};
use crate::report::json::{ListedJson, RunJson, SMALLEST_SHARE, SummaryJson, chains};
use crate::report::wording;

const MAX_WAITS: usize = 5;
const MAX_FAILED_COMMANDS: usize = 6;

impl ToOutline for SummaryJson {
    fn outline(&self) -> Outline<'_> {
        let log = &self.side;
        let chains = chains(self.changes.iter().map(|change| &change.why));
        let mut findings = Findings::new(&self.findings, "Changes", chains);
        findings.sections = sections(self);
        let cause = self.cause.as_ref();
        let runs = RunDetails {
            failed_commands: if self.tests.is_empty() {
                failed_commands(log)
            } else {
                None
            },
            warnings: &self.warnings,
            properties: properties(self),
            walks: &self.walks,
            time: time(self),
            next_command: cause.and_then(|cause| wording::show_vertex(log, cause)),
            ..RunDetails::new(Logs::One(log), findings)
        };
        Outline {
            runs: Some(runs),
            tests: test_suites::cases(&self.tests).or_else(|| {
                Some(Tests::One {
                    name: log.file.clone(),
                    failure: cause.map(wording::cause),
                })
            }),
            ..Outline::new(headline(self), Vec::new())
        }
    }
}

fn sections(summary: &SummaryJson) -> Vec<Section> {
    let listed = |title, id, items: &[ListedJson]| Section {
        title,
        id,
        items: items
            .iter()
            .map(|it| (it.summary.clone(), it.detail.clone()))
            .collect(),
    };
    let recurring = summary.changes.iter().flat_map(|change| {
        let causes = change.why.root_causes.iter();
        causes.map(|it| {
            (
                format!("{}: {}", change.vertex, it.summary),
                it.detail.clone(),
            )
        })
    });
    let of_other_units = summary.other_changes.iter().flat_map(|(unit, changes)| {
        let chains = chains(changes.iter().map(|change| &change.why)).into_iter();
        chains.map(move |chain| (format!("{unit}: {}", chain.line()), Vec::new()))
    });
    let mut sections = vec![
        Section {
            title: "Changes in other units",
            id: "unit",
            items: of_other_units.collect(),
        },
        Section {
            title: "Applied, and planned again",
            id: "recurring",
            items: recurring.collect(),
        },
        listed("Changed outside Terraform", "drift", &summary.drift),
        listed("Outputs", "output", &summary.outputs),
        listed("Warnings", "warning", &summary.terraform_warnings),
    ];
    sections.retain(|section| !section.items.is_empty());
    sections.extend(test_suites::sections(&summary.tests));
    sections
}

/// Leads with the outcome of the command that the report is about, which is one that did not
/// succeed if there is any.
fn headline(summary: &SummaryJson) -> Headline<'_> {
    let log = &summary.side;
    let outcome = log
        .numbered(summary.focus)
        .map_or(log.outcome, |it| it.outcome);
    Headline {
        answer: outcome.to_string(),
        tone: match outcome {
            Outcome::Succeeded => Tone::Fine,
            Outcome::Failed | Outcome::Crashed | Outcome::Incomplete => Tone::Alarming,
        },
        caption: Caption::Log(log),
    }
}

/// Lists the commands that did not succeed, if there are several or if a later one succeeded.
fn failed_commands(log: &RunJson) -> Option<String> {
    let numbers: Vec<_> = log
        .commands
        .iter()
        .filter(|command| command.outcome != Outcome::Succeeded)
        .map(|command| format!("@{}", command.number))
        .collect();
    // `log.outcome` is that of the last command.
    let is_only_the_last = numbers.len() == 1 && log.outcome != Outcome::Succeeded;
    if numbers.is_empty() || is_only_the_last {
        return None;
    }
    let last = if log.outcome == Outcome::Succeeded {
        "; the last one succeeded"
    } else {
        ""
    };
    Some(format!(
        "{} of {} commands did not succeed: {}{last}",
        numbers.len(),
        log.commands.len(),
        some_of(&numbers, MAX_FAILED_COMMANDS)
    ))
}

fn properties(summary: &SummaryJson) -> Vec<Property> {
    let mut properties = vec![
        Property {
            label: "providers",
            value: wording::listed(wording::providers(&summary.side)),
        },
        Property {
            label: "actions",
            value: wording::actions(&summary.actions),
        },
    ];
    properties.extend(test_suites::counts(&summary.tests));
    properties.retain(|property| !property.value.is_empty());
    properties
}

fn time(summary: &SummaryJson) -> Option<TimeSummary> {
    if summary.phases.is_empty() {
        return None;
    }
    let total: Millis = summary.phases.iter().map(|phase| phase.duration_ms).sum();
    // The critical path is the chain of work that decided how long the command took. A vertex on
    // that path, such as a resource instance, counts as a wait if it took over 1%
    // (`1 / SMALLEST_SHARE`) of the time.
    let mut steps: Vec<_> = summary
        .critical_path
        .iter()
        .filter(|step| step.vertex.is_some() && step.duration_ms > total / SMALLEST_SHARE)
        .collect();
    steps.sort_by_key(|step| Reverse(step.duration_ms));
    let waits = steps.into_iter().take(MAX_WAITS).map(|step| LongWait {
        duration: duration(step.duration_ms),
        vertex: step.name.clone(),
        note: format!("{}, line {}: {}", step.walk, step.line, step.spending()),
    });
    let phases = summary
        .phases
        .iter()
        .map(|phase| format!("{} {}", phase.name, duration(phase.duration_ms)));
    Some(TimeSummary {
        phases: wording::listed(phases),
        waits: waits.collect(),
        longest_silence: summary.longest_silence.as_ref().map(|silence| {
            let length = duration(silence.duration_ms);
            format!("{length}, before line {}", silence.line)
        }),
    })
}
