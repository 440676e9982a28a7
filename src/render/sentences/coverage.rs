//! What a comparison could not see, and what to know before trusting it.

use indexmap::{IndexMap, IndexSet};

use super::title;
use crate::model::{Aspect, BlindSpot, Caution, Damage, Lack, Pair, Run};
use crate::render::amounts::some_of;

pub(crate) fn topic(aspect: Aspect) -> &'static str {
    described(aspect).0
}

/// An aspect's name, and what a log without it lacks.
fn described(aspect: Aspect) -> (&'static str, &'static str) {
    match aspect {
        Aspect::Exists | Aspect::Declared => ("resources", "is below DEBUG, or is only a part"),
        Aspect::Planned | Aspect::Deposed | Aspect::Pending | Aspect::Reason | Aspect::Argument => {
            ("planned actions", "has no plan output and no TRACE plan")
        }
        Aspect::Attribute | Aspect::PlannedOutput | Aspect::Overridden | Aspect::Import => {
            ("attribute values", "has no plan output")
        }
        Aspect::Drift | Aspect::Outside => ("drift", "has no plan output"),
        Aspect::Provisioner => ("provisioners' commands", "has no terminal output"),
        Aspect::IgnoredFailure => (
            "failures that a provisioner ignores",
            "has no TF_LOG output",
        ),
        Aspect::Test => ("test results", "has no terminal output"),
        Aspect::Setting => ("workspace and backend", "is below TRACE"),
        Aspect::DependsOn => ("dependencies", "is below DEBUG, or is only a part"),
        Aspect::Applied => ("applied actions", "does not show them all"),
        Aspect::Output | Aspect::Result => ("outputs", "has no terminal output"),
        Aspect::Warning | Aspect::LoggedWarning | Aspect::Check => {
            ("warnings", "has no terminal output")
        }
        Aspect::Calls => ("API calls", "does not show them all"),
    }
}

/// Aspects that are missed for one reason share a line.
pub(crate) fn blind_spots(spots: &[BlindSpot], runs: Pair<&Run>) -> Vec<String> {
    let mut by_reason: IndexMap<String, IndexSet<String>> = IndexMap::new();
    for spot in spots {
        let (what, reason) = match spot {
            BlindSpot::Aspect(aspect, lack) => (topic(*aspect).to_owned(), lacking(*aspect, *lack)),
            BlindSpot::Commands(side, numbers) => {
                let commands = numbers
                    .iter()
                    .filter_map(|number| runs.get(*side).numbered(*number));
                let titles: Vec<_> = commands
                    .map(|command| format!("{} (@{})", title(command), command.number))
                    .collect();
                (some_of(&titles, 4), format!("only in the {side} log"))
            }
            BlindSpot::AbruptEnd => (
                "an abrupt end".to_owned(),
                "at this level a log that is cut short looks like one that succeeded".to_owned(),
            ),
            BlindSpot::Bodies => (
                "the bodies of some requests".to_owned(),
                "the provider cut them short or left them out".to_owned(),
            ),
            BlindSpot::Times => (
                "times".to_owned(),
                "the logs are at different levels, or have none".to_owned(),
            ),
            BlindSpot::UnprintedTimes => (
                "the time of start-up, refreshes and planning".to_owned(),
                "terminal output does not give it".to_owned(),
            ),
            BlindSpot::OtherLines => (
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

fn lacking(aspect: Aspect, lack: Lack) -> String {
    match lack {
        Lack::Dialects => {
            "the logs show them differently, so only those in both were compared".to_owned()
        }
        Lack::Forms => {
            "a plan's text and its JSON show an edited list differently; the rest was compared"
                .to_owned()
        }
        Lack::Document(side) => {
            format!("the {side} side is a plan's JSON, which does not hold them")
        }
        Lack::LostLines => "a log has lost lines or parts of them".to_owned(),
        Lack::Capture(side) => format!("the {side} log {}", described(aspect).1),
        Lack::BothCaptures => format!("each log {}", described(aspect).1),
    }
}

/// `shown` are the numbers of the commands that it is about.
pub(crate) fn caution(caution: &Caution, runs: Pair<&Run>, shown: Pair<usize>) -> String {
    match caution {
        Caution::UnrelatedConfigurations => {
            "these runs seem to be of different configurations: they have few or no resources in common".to_owned()
        }
        Caution::UnlikeCommands => {
            let titles = runs.zip(shown).map(|(run, number)| run.numbered(number).map(title).unwrap_or_default());
            format!("these are different commands: {} and {}", titles.good, titles.bad)
        }
        Caution::MayBeCut(side, vertex) => format!(
            "the {side} run may have hung or been killed: its log cannot show how it ended, and it stops early, after starting {vertex}"
        ),
        Caution::Damage(side, what) => format!("in the {side} log, {}", damage(*what)),
    }
}

pub(crate) fn damage(damage: Damage) -> &'static str {
    match damage {
        Damage::CutArchive => "the archive is cut off or damaged; what it holds was read",
        Damage::SizeLimit => "the CI system stopped collecting output at its size limit",
        Damage::HardWrapped => {
            "its lines were hard-wrapped by a terminal, so values and missing lines prove nothing"
        }
        Damage::Elided => "parts were left out (a `...` line), so missing lines prove nothing",
        Damage::UnitsMixed => {
            "Terragrunt's bare format does not say which unit wrote a line, so values and missing lines prove nothing"
        }
        Damage::SeveralFiles => "line numbers count through the zip's files in name order",
    }
}
