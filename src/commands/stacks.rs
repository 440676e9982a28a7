//! Compares many stacks (root modules) at once, and collects the results in one `Stacks` report.
//!
//! `StackPairing` matches the logs of two folders by name, for `tflogdiff GOOD_DIR BAD_DIR`. `gate`
//! calls `compare` with runs of its own. An error in one stack is recorded in that stack's result
//! and does not stop the others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use rayon::prelude::*;

use crate::analyze::compare::{self, Criteria, names_unit};
use crate::commands::files;
use crate::commands::load;
use crate::commands::progress;
use crate::model::text::printable;
use crate::model::{Pair, Run, Side, Verdict};
use crate::parse::mask::UserRules;
use crate::report::json::{self, FORMAT_VERSION, NewStack, Stack, Stacks};

/// Extensions that are stripped from a file's name to get its stack's name, so that `db.log.gz`
/// pairs with `db.snap`.
const EXTENSIONS: &[&str] = &[
    "gz", "zst", "zip", "log", "txt", "out", "trace", "json", "jsonl", "ndjson", "snap",
];

pub(crate) struct StackPairing {
    /// For each stack's name, its files in the good folder and in the bad one.
    stacks: BTreeMap<String, Pair<Vec<PathBuf>>>,
    skipped: Vec<String>,
}

enum Judged {
    Paired(Box<Stack>),
    /// The stack has only a bad run.
    New(Box<NewStack>),
    /// The stack has no bad run.
    Missing(String),
}

impl StackPairing {
    pub(crate) fn of(folders: Pair<&Path>) -> Result<StackPairing> {
        let mut stacks: BTreeMap<_, Pair<Vec<_>>> = BTreeMap::new();
        let mut skipped = Vec::new();
        for side in Side::BOTH {
            let listing = files::logs_in(folders.get(side))?;
            for path in &listing.special_files {
                skipped.push(printable(&files::why_skipped(path)).into_owned());
            }
            for path in listing.logs {
                let files = stacks
                    .entry(stem(&files::name_within(folders.get(side), &path)).to_owned())
                    .or_default();
                (if side == Side::Good {
                    &mut files.good
                } else {
                    &mut files.bad
                })
                .push(path);
            }
        }
        if stacks.is_empty() {
            bail!(
                "there is no log in {} or in {}",
                folders.good.display(),
                folders.bad.display()
            );
        }
        Ok(StackPairing { stacks, skipped })
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        self.stacks
            .values()
            .flat_map(|files| files.good.iter().chain(&files.bad))
            .map(PathBuf::as_path)
    }

    /// Compares each pair of logs. Also returns the `--only` globs that matched something.
    pub(crate) fn compare(
        &self,
        custom: &Arc<UserRules>,
        criteria: &Criteria,
    ) -> (Stacks, BTreeSet<String>) {
        let names = self.stacks.keys().cloned().collect();
        let read = |name: &str| read(&self.stacks[name], custom);
        let (mut result, matched) = compare(&names, read, custom, criteria);
        result.skipped.clone_from(&self.skipped);
        (result, matched)
    }
}

/// Compares the named stacks in parallel. Also returns the `--only` globs that matched something.
///
/// `read` returns a stack's runs: the good one and the bad one, only the bad one if the stack is
/// new, or none if it has no bad run.
pub(crate) fn compare(
    names: &BTreeSet<String>,
    read: impl Fn(&str) -> Result<Vec<Run>> + Sync,
    custom: &UserRules,
    criteria: &Criteria,
) -> (Stacks, BTreeSet<String>) {
    // An `--only` glob selects whole stacks if it matches a stack's name, and addresses otherwise.
    let names_stack = |glob: &String| names.iter().any(|name| names_unit(glob, name));
    let (of_stacks, of_addresses): (Vec<_>, Vec<_>) =
        criteria.only.iter().cloned().partition(names_stack);
    let is_named = |globs: &[String], name: &str| globs.iter().any(|glob| names_unit(glob, name));
    let (ignored, mut wanted): (Vec<_>, Vec<_>) = names
        .iter()
        .partition(|name| is_named(&criteria.ignore, name));
    wanted.retain(|name| {
        of_stacks.is_empty() || !of_addresses.is_empty() || is_named(&of_stacks, name)
    });

    let bar = progress::count_bar("comparing", wanted.len());
    let judge = |name: &&String| {
        let only = if is_named(&of_stacks, name) {
            Vec::new()
        } else {
            of_addresses.clone()
        };
        let (criteria, mut matched) = (
            Criteria {
                only,
                ..criteria.clone()
            },
            Vec::new(),
        );
        let judged = read(name).and_then(|runs| {
            let has_match = |glob: &&String| runs.iter().any(|run| compare::has_match(run, glob));
            matched.extend(of_addresses.iter().filter(has_match).cloned());
            judged(name, &runs, &criteria)
        });
        bar.inc(1);
        let troubled = |error| Stack {
            name: (*name).clone(),
            report: None,
            trouble: Some(custom.quote(&format!("{error:#}"))),
        };
        (
            judged.unwrap_or_else(|error| Judged::Paired(Box::new(troubled(error)))),
            matched,
        )
    };
    let (all, matched): (Vec<_>, Vec<_>) =
        progress::showing(&bar, || wanted.par_iter().map(judge).unzip());

    let ignored = ignored.into_iter().cloned().collect();
    (
        Stacks {
            ignored,
            is_gated: !criteria.fail_on.is_empty(),
            ..gathered(all)
        },
        matched.into_iter().flatten().chain(of_stacks).collect(),
    )
}

fn stem(mut name: &str) -> &str {
    while let Some((stem, _)) = name
        .rsplit_once('.')
        .filter(|(_, last)| EXTENSIONS.contains(&&*last.to_lowercase()))
    {
        name = stem;
    }
    name
}

/// Reads a stack's good run and its bad one, or only the bad one if the stack is new. Reads nothing
/// if there is no bad one.
fn read(files: &Pair<Vec<PathBuf>>, custom: &Arc<UserRules>) -> Result<Vec<Run>> {
    for side in Side::BOTH {
        if let [first, second, ..] = files.as_ref().get(side).as_slice() {
            bail!(
                "{} and {} are both its log; remove or rename one",
                first.display(),
                second.display()
            );
        }
    }
    if files.bad.is_empty() {
        return Ok(Vec::new());
    }
    let sources = load::sources(files.good.iter().chain(&files.bad));
    load::read_together(&sources, custom, &ProgressBar::hidden())
}

fn judged(name: &str, runs: &[Run], criteria: &Criteria) -> Result<Judged> {
    let name = name.to_owned();
    Ok(match runs {
        [good, bad] => {
            let (pair, trouble) = (Pair { good, bad }, None);
            let report = Some(json::ComparisonJson::new(
                &compare::compare(pair, &[], criteria)?,
                pair,
            ));
            Judged::Paired(Box::new(Stack {
                name,
                report,
                trouble,
            }))
        }
        [new] => {
            let (effects, gate) = compare::of_new_run(new, criteria);
            let mut cause = None;
            if new.commands.iter().any(|command| !command.has_succeeded()) {
                cause = json::SummaryJson::new(&compare::summarize(new, criteria)?, new).cause;
            }
            Judged::New(Box::new(NewStack {
                name,
                cause,
                effects,
                gate,
            }))
        }
        _ => Judged::Missing(name),
    })
}

/// Builds the report, with the stacks that could not be compared first and then the worst results.
fn gathered(all: Vec<Judged>) -> Stacks {
    let mut result = Stacks {
        format_version: FORMAT_VERSION,
        ..Stacks::default()
    };
    for judged in all {
        match judged {
            Judged::Paired(stack) => result.stacks.push(*stack),
            Judged::New(stack) => {
                result.unpaired.push(stack.name.clone());
                result.new.push(*stack);
            }
            Judged::Missing(name) => {
                result.unpaired.push(name.clone());
                result.missing.push(name);
            }
        }
    }
    let mildness = |report: &json::ComparisonJson| {
        let worst = report.effects.first().map(|effect| effect.kind);
        (
            !report.fails(),
            worst.is_none(),
            worst,
            report.verdict == Verdict::Same,
        )
    };
    result
        .stacks
        .sort_by_key(|stack| stack.report.as_ref().map(mildness));
    result
}
