//! Describes the limits of a comparison: the "Not compared" lines, which say what the logs could
//! not show and why, and the warnings to read before trusting the verdict.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. The two
//! runs are called good and bad. A fact is something that a run did, such as a planned action, and
//! a log shows only some kinds of fact. A snapshot is a run's facts, stored in a file.

use indexmap::{IndexMap, IndexSet};

use super::title;
use crate::model::text::shorten;
use crate::model::{
    Address, Caveat, Damage, FactKind, Needs, NotCompared, NotComparedReason, Pair, Path, Run,
    Unsure, UnsureValues,
};
use crate::report::amounts::{count, some_of};

/// The most items that one "Not compared" line names.
const MAX_NAMES: usize = 12;
const MAX_COMMANDS: usize = 4;
const MAX_PATH_LEN: usize = 40;

/// Why a log does not show a kind of fact, as a phrase to follow "the good log".
fn lacks(needs: Needs) -> &'static str {
    match needs {
        Needs::TerminalOutput => "has no terminal output",
        Needs::PlanOutput => "has no plan output",
        Needs::PlanOutputOrTrace => "has no plan output and no TRACE plan",
        Needs::AnyLogLevel => "has no TF_LOG output",
        Needs::DebugLog => "is not a complete log at TF_LOG=debug",
        Needs::TraceLog => "is not at TF_LOG=trace",
        Needs::EveryStep => "does not show them all",
    }
}

/// One thing that was not compared.
struct Omission {
    what: String,
    why: String,
}

impl Omission {
    fn new(what: impl Into<String>, why: impl Into<String>) -> Omission {
        Omission {
            what: what.into(),
            why: why.into(),
        }
    }
}

/// Describes what was not compared. Items with the same reason share a line.
pub(crate) fn not_compared(items: &[NotCompared], runs: Pair<&Run>) -> Vec<String> {
    let mut by_reason: IndexMap<String, IndexSet<String>> = IndexMap::new();
    for item in items {
        let Omission { what, why } = omission(item, runs);
        by_reason.entry(why).or_default().insert(what);
    }
    by_reason
        .into_iter()
        .map(|(why, names)| format!("{}: {why}", some_of(&Vec::from_iter(names), MAX_NAMES)))
        .collect()
}

fn omission(item: &NotCompared, runs: Pair<&Run>) -> Omission {
    match item {
        NotCompared::Facts(fact_kind, reason) => Omission::new(
            fact_kind.spec().label,
            why_not_compared(*fact_kind, *reason),
        ),
        NotCompared::Commands(side, numbers) => {
            let titles: Vec<_> = numbers
                .iter()
                .filter_map(|number| runs.get(*side).numbered(*number))
                .map(|command| format!("{} (@{})", title(command), command.number))
                .collect();
            Omission::new(
                some_of(&titles, MAX_COMMANDS),
                format!("only in the {side} log"),
            )
        }
        NotCompared::Values(reason, values) => unsure(*reason, values),
        NotCompared::Gap(side, from, to) => {
            let what = if from == to {
                format!("what stood at line {from}")
            } else {
                format!("some of lines {from}-{to}")
            };
            Omission::new(what, format!("part of the {side} log is missing"))
        }
        NotCompared::AbruptEnd => Omission::new(
            "an abrupt end",
            "at this level a log that is cut short looks like one that succeeded",
        ),
        NotCompared::Bodies => Omission::new(
            "the bodies of some requests",
            "the provider cut them short or left them out",
        ),
        NotCompared::LongError => Omission::new("part of an error", "it is too long to keep whole"),
        NotCompared::Times => {
            Omission::new("times", "the logs are at different levels, or have none")
        }
        NotCompared::UnprintedTimes => Omission::new(
            "the time of start-up, refreshes and planning",
            "terminal output does not give it",
        ),
        NotCompared::OtherLines => Omission::new("other lines", "a log has lost lines at random"),
    }
}

/// `3 secrets (a_b.c password, a_b.d token, ...)`, and why they were not compared.
fn unsure(reason: Unsure, values: &UnsureValues) -> Omission {
    let (noun, why) = match reason {
        Unsure::Sensitive => ("sensitive value", "Terraform does not print them"),
        Unsure::Secret => (
            "secret",
            "a snapshot does not hold them, or they are made for one run",
        ),
        Unsure::StarredOut => ("hidden value", "the log has *** or REDACTED in their place"),
        Unsure::Generated => (
            "value",
            "they may be generated, or are write-only or cut from the log",
        ),
        Unsure::Varies => ("value", "the good runs disagree about them"),
        Unsure::Position => (
            "list position",
            "a plan's text does not say where an edited block is among the others",
        ),
        Unsure::Nulled => (
            "key",
            "a plan's text may not say whether it is removed or set to null",
        ),
        Unsure::Folder => (
            "path",
            "their folders differ, but may be each run's own checkout",
        ),
    };
    let mut names: Vec<_> = values
        .examples
        .iter()
        .map(|(vertex, path)| value_name(vertex.as_ref(), path.as_ref()))
        .collect();
    if values.count > names.len() {
        names.push("...".to_owned());
    }
    let what = format!("{} ({})", count(values.count, noun), names.join(", "));
    Omission::new(what, why)
}

/// `a_b.c password`
fn value_name(vertex: Option<&Address>, path: Option<&Path>) -> String {
    let vertex = vertex.map(Address::to_string).unwrap_or_default();
    let path = path.map(Path::to_string).unwrap_or_default();
    format!("{vertex} {}", shorten(&path, MAX_PATH_LEN))
        .trim()
        .to_owned()
}

fn why_not_compared(fact_kind: FactKind, reason: NotComparedReason) -> String {
    match reason {
        NotComparedReason::SourceFormats => {
            "the logs show them differently, so only those in both were compared".to_owned()
        }
        NotComparedReason::Document(side) => {
            format!("the {side} side is a plan's JSON, which does not hold them")
        }
        NotComparedReason::LostLines => "a log has lost lines or parts of them".to_owned(),
        NotComparedReason::Capture(side) => {
            format!("the {side} log {}", lacks(fact_kind.spec().needs))
        }
        NotComparedReason::BothCaptures => format!("each log {}", lacks(fact_kind.spec().needs)),
    }
}

/// The text of a caveat, which is a warning about a comparison. `shown` holds, for each run, the
/// number of the command that the report is about.
pub(crate) fn caveat(caveat: &Caveat, runs: Pair<&Run>, shown: Pair<usize>) -> String {
    match caveat {
        Caveat::UnrelatedConfigurations => "these runs seem to be of different configurations: \
                                            they have few or no resources in common"
            .to_owned(),
        Caveat::DifferentCommands => {
            let Pair { good, bad } = runs
                .zip(shown)
                .map(|(run, number)| run.numbered(number).map(title).unwrap_or_default());
            format!("these are different commands: {good} and {bad}")
        }
        Caveat::RefreshOnly(side) => format!(
            "only the {side} run is refresh-only, so it plans no action, whatever the \
             configuration says"
        ),
        Caveat::MayBeCut(side, vertex) => format!(
            "the {side} run may have hung or been killed: its log cannot show how it ended, and it \
             stops early, after starting {vertex}"
        ),
        Caveat::Damage(side, what) => format!("in the {side} log, {}", damage(*what)),
    }
}

/// Says what is wrong with a log's file.
pub(crate) fn damage(damage: Damage) -> &'static str {
    match damage {
        Damage::CutArchive => "the archive is cut off or damaged; what it holds was read",
        Damage::SizeLimit => "the CI system stopped collecting output at its size limit",
        Damage::HardWrapped => {
            "its lines were hard-wrapped by a terminal, so values and missing lines prove nothing"
        }
        Damage::UnitsMixed => {
            "Terragrunt's bare format does not say which unit wrote a line, so values and missing \
             lines prove nothing"
        }
        Damage::PlanJson => "the JSON of a plan is cut off or damaged, and was not read",
        Damage::SeveralFiles => "line numbers count through the zip's files in name order",
    }
}
