//! Words the limits of a comparison: the "Not compared" lines, which say what the logs could not
//! show and why, and the warnings to read before trusting the verdict.

use indexmap::{IndexMap, IndexSet};

use super::title;
use crate::model::text::shorten;
use crate::model::{
    Address, Caveat, Damage, FactKind, Needs, NotCompared, NotComparedReason, Pair, Path, Run,
    Unsure, UnsureValues,
};
use crate::report::amounts::{count, some_of};

/// Why a log does not show a kind of fact.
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

/// Words what was not compared. Items with the same reason share a line.
pub(crate) fn not_compared(spots: &[NotCompared], runs: Pair<&Run>) -> Vec<String> {
    let mut by_reason: IndexMap<String, IndexSet<String>> = IndexMap::new();
    for spot in spots {
        let (what, reason) = match spot {
            NotCompared::Facts(fact_kind, lack) => (
                fact_kind.spec().label.to_owned(),
                lacking(*fact_kind, *lack),
            ),
            NotCompared::Commands(side, numbers) => {
                let commands = numbers
                    .iter()
                    .filter_map(|number| runs.get(*side).numbered(*number));
                let titles: Vec<_> = commands
                    .map(|command| format!("{} (@{})", title(command), command.number))
                    .collect();
                (some_of(&titles, 4), format!("only in the {side} log"))
            }
            NotCompared::Values(reason, values) => unsure(*reason, values),
            NotCompared::Gap(side, from, to) => (
                if from == to {
                    format!("what stood at line {from}")
                } else {
                    format!("some of lines {from}-{to}")
                },
                format!("part of the {side} log is missing"),
            ),
            NotCompared::AbruptEnd => (
                "an abrupt end".to_owned(),
                "at this level a log that is cut short looks like one that succeeded".to_owned(),
            ),
            NotCompared::Bodies => (
                "the bodies of some requests".to_owned(),
                "the provider cut them short or left them out".to_owned(),
            ),
            NotCompared::Times => (
                "times".to_owned(),
                "the logs are at different levels, or have none".to_owned(),
            ),
            NotCompared::UnprintedTimes => (
                "the time of start-up, refreshes and planning".to_owned(),
                "terminal output does not give it".to_owned(),
            ),
            NotCompared::OtherLines => (
                "other lines".to_owned(),
                "a log has lost lines at random".to_owned(),
            ),
        };
        by_reason.entry(reason).or_default().insert(what);
    }
    by_reason
        .into_iter()
        .map(|(reason, names)| format!("{}: {reason}", some_of(&Vec::from_iter(names), 12)))
        .collect()
}

/// `3 secrets (a_b.c password, a_b.d token, ...)`, and why they were not compared.
fn unsure(reason: Unsure, values: &UnsureValues) -> (String, String) {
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
    let name = |(vertex, path): &(Option<Address>, Option<Path>)| {
        let [vertex, path] = [
            vertex.as_ref().map(Address::to_string),
            path.as_ref().map(Path::to_string),
        ];
        format!(
            "{} {}",
            vertex.unwrap_or_default(),
            shorten(&path.unwrap_or_default(), 40)
        )
        .trim()
        .to_owned()
    };
    let mut names: Vec<_> = values.examples.iter().map(name).collect();
    if values.count > names.len() {
        names.push("...".to_owned());
    }
    (
        format!("{} ({})", count(values.count, noun), names.join(", ")),
        why.to_owned(),
    )
}

fn lacking(fact_kind: FactKind, lack: NotComparedReason) -> String {
    match lack {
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

/// Words a warning about a comparison. `shown` holds the number of the command meant in each run.
pub(crate) fn caution(caution: &Caveat, runs: Pair<&Run>, shown: Pair<usize>) -> String {
    match caution {
        Caveat::UnrelatedConfigurations => {
            "these runs seem to be of different configurations: they have few or no resources in common".to_owned()
        }
        Caveat::UnlikeCommands => {
            let titles = runs.zip(shown).map(|(run, number)| run.numbered(number).map(title).unwrap_or_default());
            format!("these are different commands: {} and {}", titles.good, titles.bad)
        }
        Caveat::RefreshOnly(side) => format!("only the {side} run is refresh-only, so it plans no action, whatever the configuration says"),
        Caveat::MayBeCut(side, vertex) => format!(
            "the {side} run may have hung or been killed: its log cannot show how it ended, and it stops early, after starting {vertex}"
        ),
        Caveat::Damage(side, what) => format!("in the {side} log, {}", damage(*what)),
    }
}

pub(crate) fn damage(damage: Damage) -> &'static str {
    match damage {
        Damage::CutArchive => "the archive is cut off or damaged; what it holds was read",
        Damage::SizeLimit => "the CI system stopped collecting output at its size limit",
        Damage::HardWrapped => {
            "its lines were hard-wrapped by a terminal, so values and missing lines prove nothing"
        }
        Damage::UnitsMixed => {
            "Terragrunt's bare format does not say which unit wrote a line, so values and missing lines prove nothing"
        }
        Damage::PlanJson => "the JSON of a plan is cut off or damaged, and was not read",
        Damage::SeveralFiles => "line numbers count through the zip's files in name order",
    }
}
