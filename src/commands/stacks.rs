//! Compares many stacks (root modules) at once, and collects the results in one `Stacks` report.
//!
//! `StackPairing` matches the logs of two folders by name, for `tflogdiff GOOD_DIR BAD_DIR`. `gate`
//! calls `compare` with runs of its own. A run is a parsed log: the good run is the reference, and
//! the bad run is the one being judged. An error in one stack is recorded in that stack's result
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
use crate::model::{Pair, Run, Side};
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
    /// A message for each pipe or device in the folders, which is not read.
    skipped: Vec<String>,
}

enum StackResult {
    /// The stack's comparison, or the error that prevented it.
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
                let name = files::name_within(folders.get(side), &path);
                let files = stacks.entry(stem(&name).to_owned()).or_default();
                match side {
                    Side::Good => files.good.push(path),
                    Side::Bad => files.bad.push(path),
                }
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
        user_rules: &Arc<UserRules>,
        criteria: &Criteria,
    ) -> (Stacks, BTreeSet<String>) {
        let names = self.stacks.keys().cloned().collect();
        let read = |name: &str| read(&self.stacks[name], user_rules);
        let (mut result, matched) = compare(&names, read, user_rules, criteria);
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
    user_rules: &UserRules,
    criteria: &Criteria,
) -> (Stacks, BTreeSet<String>) {
    // An `--only` glob that matches a stack's name selects whole stacks. Any other glob selects
    // resource addresses. `names_unit` matches a glob with a path, here the stack's name.
    let names_stack = |glob: &String| names.iter().any(|name| names_unit(glob, name));
    let (stack_globs, address_globs): (Vec<_>, Vec<_>) =
        criteria.only.iter().cloned().partition(names_stack);
    let (ignored, mut wanted): (Vec<_>, Vec<_>) = names
        .iter()
        .partition(|name| any_matches(&criteria.ignore, name));
    // Keep just the stacks that `--only` names. If there is an address glob, keep every stack,
    // since that glob can match in any of them.
    if !stack_globs.is_empty() && address_globs.is_empty() {
        wanted.retain(|name| any_matches(&stack_globs, name));
    }
    // `s2` comes before `s10`.
    wanted.sort_by(|left, right| alphanumeric_sort::compare_str(left, right));

    let bar = progress::count_bar("comparing", wanted.len());
    let compare_one = |name: &&String| {
        let mut criteria = criteria.clone();
        // A stack that `--only` names is compared in full.
        criteria.only = if any_matches(&stack_globs, name) {
            Vec::new()
        } else {
            address_globs.clone()
        };
        let mut matched = Vec::new();
        let result = read(name).and_then(|runs| {
            matched = globs_with_match(&address_globs, &runs);
            compare_stack(name, &runs, &criteria)
        });
        bar.inc(1);
        (
            result.unwrap_or_else(|error| not_compared(name, &error, user_rules)),
            matched,
        )
    };
    let (results, matched): (Vec<_>, Vec<_>) =
        progress::showing(&bar, || wanted.par_iter().map(compare_one).unzip());

    let report = Stacks {
        ignored: ignored.into_iter().cloned().collect(),
        is_gated: !criteria.fail_on.is_empty(),
        ..sorted_report(results)
    };
    (
        report,
        matched.into_iter().flatten().chain(stack_globs).collect(),
    )
}

/// Whether any glob matches the stack's name or a folder above it, as the glob `prod` matches the
/// stack `prod/vpc`.
fn any_matches(globs: &[String], stack: &str) -> bool {
    globs.iter().any(|glob| names_unit(glob, stack))
}

fn globs_with_match(globs: &[String], runs: &[Run]) -> Vec<String> {
    let has_match = |glob: &&String| runs.iter().any(|run| compare::has_match(run, glob));
    globs.iter().filter(has_match).cloned().collect()
}

/// A file's name without the `EXTENSIONS` at its end.
fn stem(mut name: &str) -> &str {
    while let Some((stem, extension)) = name.rsplit_once('.')
        && EXTENSIONS.contains(&&*extension.to_lowercase())
    {
        name = stem;
    }
    name
}

/// Reads a stack's good run and its bad one, or only the bad one if the stack is new. Reads nothing
/// if there is no bad one.
fn read(files: &Pair<Vec<PathBuf>>, user_rules: &Arc<UserRules>) -> Result<Vec<Run>> {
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
    load::read_together(&sources, user_rules, &ProgressBar::hidden())
}

/// `runs` is as the `read` argument of `compare` returns it.
fn compare_stack(name: &str, runs: &[Run], criteria: &Criteria) -> Result<StackResult> {
    let name = name.to_owned();
    Ok(match runs {
        [good, bad] => {
            let pair = Pair { good, bad };
            let other_good_runs = [];
            let comparison = compare::compare(pair, &other_good_runs, criteria)?;
            StackResult::Paired(Box::new(Stack {
                name,
                report: Some(json::ComparisonJson::new(&comparison, pair)),
                trouble: None,
            }))
        }
        [new] => {
            let (effects, gate) = compare::of_new_run(new, criteria);
            let mut cause = None;
            if new.commands.iter().any(|command| !command.has_succeeded()) {
                cause = json::SummaryJson::new(&compare::summarize(new, criteria)?, new).cause;
            }
            StackResult::New(Box::new(NewStack {
                name,
                cause,
                effects,
                gate,
            }))
        }
        _ => StackResult::Missing(name),
    })
}

fn not_compared(name: &str, error: &anyhow::Error, user_rules: &UserRules) -> StackResult {
    StackResult::Paired(Box::new(Stack {
        name: name.to_owned(),
        report: None,
        trouble: Some(user_rules.quote(&format!("{error:#}"))),
    }))
}

/// Builds the report, with the stacks that could not be compared first and then the worst results.
fn sorted_report(all: Vec<StackResult>) -> Stacks {
    let mut result = Stacks {
        format_version: FORMAT_VERSION,
        ..Stacks::default()
    };
    for stack in all {
        match stack {
            StackResult::Paired(stack) => result.stacks.push(*stack),
            StackResult::New(stack) => {
                result.unpaired.push(stack.name.clone());
                result.new.push(*stack);
            }
            StackResult::Missing(name) => {
                result.unpaired.push(name.clone());
                result.missing.push(name);
            }
        }
    }
    // A stack that was not compared has the key `None`, and leads.
    result
        .stacks
        .sort_by_key(|stack| stack.report.as_ref().map(json::ComparisonJson::worst_first));
    result
}
