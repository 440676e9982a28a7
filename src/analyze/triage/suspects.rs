//! Searches for conditions that explain one cause of failure.
//!
//! The candidates are that the failing vertex started before another ended, overlapped with it or
//! started too soon after it, and that a value or version was a particular one. Each is counted in
//! the failing and the passing runs, and the best few that chance does not explain are returned.

use std::collections::{BTreeMap, BTreeSet};

use super::causes::Cause;
use super::chance::{self, Split, TestCounts};
use super::digest::{CommandDigest, Digest, Digests, StepOwner, TimedVisit, VertexIndex};
use super::pointers::Ranking;
use crate::model::{Hypothesis, Millis, Path, Suspicion, Value, Walk};

const MAX_EXPLANATIONS: usize = 3;

/// A condition whose p-value is within this factor of the best one fits about as well.
const AS_GOOD: f64 = 3.0;

/// Assume that one in this many tested conditions could split the runs perfectly. It is used to
/// estimate how many more runs are needed.
const RIVAL_SHARE: usize = 4;

#[derive(Default)]
pub(crate) struct Examination {
    /// The likeliest first.
    pub found: Vec<Suspicion>,
    /// How many passing runs have the command that fails.
    pub passing: usize,
    /// If nothing was found and there are too few runs to tell, about how many more it would take.
    pub more_runs: Option<usize>,
}

struct HypothesisSearch<'a> {
    digests: &'a Digests,
    /// The failing runs' commands, and then the passing runs'.
    commands: Vec<&'a CommandDigest>,
    failing: usize,
    trials: TestCounts,
    level: f64,
    /// The conditions that are significant before correcting for the number of tests, each with its
    /// p-value.
    fitting: Vec<(f64, Split, Hypothesis)>,
}

/// Looks for explanations of `cause`. `level` is the accepted chance of a false one.
pub(super) fn examine(
    cause: &Cause<'_>,
    passing: &[&Digest],
    digests: &Digests,
    level: f64,
) -> Examination {
    let failed = cause
        .runs
        .iter()
        .filter_map(|failed| failed.run.commands.last());
    let passed = passing.iter().filter_map(|run| {
        run.commands
            .iter()
            .find(|command| command.job == *cause.job)
    });
    let commands: Vec<_> = failed.chain(passed).collect();
    let (failing, passing) = (cause.runs.len(), commands.len() - cause.runs.len());
    let mut search = HypothesisSearch {
        digests,
        trials: TestCounts::new(commands.len()),
        commands,
        failing,
        level,
        fitting: Vec::new(),
    };
    if chance::least(failing, passing) <= level {
        search.timings(cause);
        search.values();
    }
    let found = search.likeliest(cause);
    let rivals = (search.trials.len() / RIVAL_SHARE).clamp(10, 1000) as f64;
    let is_enough = |more: &usize| {
        let more_failing = more * failing / (failing + passing);
        chance::least(failing + more_failing, passing + more - more_failing) * rivals <= level
    };
    // A condition that holds in every failing run and few others may become significant with more
    // runs. In that case ask for at least twice as many in all.
    let is_promising = search
        .fitting
        .iter()
        .any(|(_, split, _)| split.failing.0 == failing);
    let needed = (0..2000)
        .step_by(5)
        .find(is_enough)
        .map(|more| more.max(if is_promising { failing + passing } else { 0 }));
    Examination {
        more_runs: needed.filter(|more| *more > 0 && found.is_empty() && passing > 0),
        found,
        passing,
    }
}

impl HypothesisSearch<'_> {
    fn split(&self, holds: impl Fn(usize) -> Option<bool>) -> Split {
        let mut split = Split::default();
        (0..self.commands.len()).for_each(|run| split.count(run, run < self.failing, holds(run)));
        split
    }

    fn test(&mut self, split: Split, suspect: impl FnOnce() -> Hypothesis) {
        let p = self.trials.test(&split);
        // Skip a condition that holds in half of the failing runs or fewer. It cannot be their main
        // cause.
        if p <= self.level && split.failing.0 * 2 > split.failing.1 {
            self.fitting.push((p, split, suspect()));
        }
    }

    fn timings(&mut self, cause: &Cause<'_>) {
        let (phase, vertices) = (cause.failure.walk.phase(), &self.digests.vertices);
        let own: Vec<_> = cause
            .vertices
            .keys()
            .filter_map(|it| vertices.get_index_of(*it))
            .map(|id| id as VertexIndex)
            .collect();
        // Use the same instances in every run. Picking only the one that failed in each would
        // itself separate failing runs from passing ones.
        let subjects: Vec<Vec<TimedVisit>> = self
            .commands
            .iter()
            .map(|it| {
                own.iter()
                    .filter_map(|id| it.turn(phase, *id).copied())
                    .collect()
            })
            .collect();
        let mut usual: Vec<_> = subjects[self.failing..]
            .iter()
            .flatten()
            .map(|it| it.times.1 - it.times.0)
            .collect();
        usual.sort_unstable();
        let usual = usual.get(usual.len() / 2).copied().unwrap_or(0);
        let others = self.commands[..self.failing]
            .iter()
            .flat_map(|it| &it.turns)
            .filter(|turn| turn.phase == phase);
        for other in others.map(|turn| turn.vertex).collect::<BTreeSet<_>>() {
            self.timing(&subjects, phase, other, usual);
        }
    }

    /// Tests the order, overlap and gap between the failing instances and `other`. `subjects` holds
    /// those instances' turns in each run, and `usual` is their median duration in passing runs.
    fn timing(
        &mut self,
        subjects: &[Vec<TimedVisit>],
        phase: Walk,
        other: VertexIndex,
        usual: u32,
    ) {
        let theirs: Vec<_> = self
            .commands
            .iter()
            .map(|command| command.turn(phase, other))
            .collect();
        let own = |run: usize| {
            subjects[run]
                .iter()
                .filter(move |turn| turn.vertex != other)
        };
        let any = |run: usize, is_so: &dyn Fn(&TimedVisit, &TimedVisit) -> bool| {
            let theirs = theirs[run].filter(|it| !it.is_open && own(run).next().is_some())?;
            Some(own(run).any(|turn| is_so(turn, theirs)))
        };
        let address = &self.digests.vertices[other as usize];
        let is_sibling = subjects
            .iter()
            .flatten()
            .any(|it| self.digests.vertices[it.vertex as usize].block() == address.block());
        let order = self.split(|run| any(run, &|own, theirs| own.lines.0 < theirs.lines.1));
        // A vertex that takes long to fail overlaps with more vertices as a result. So in failing
        // runs, count only overlaps that begin within its usual duration.
        let overlap = self.split(|run| {
            let is_in_time = |own: &TimedVisit, theirs: &TimedVisit| {
                run >= self.failing || theirs.times.0 <= own.times.0.saturating_add(usual)
            };
            any(run, &|own, theirs| {
                own.lines.0 < theirs.lines.1
                    && theirs.lines.0 < own.lines.1.max(own.lines.0 + 1)
                    && is_in_time(own, theirs)
            })
        });
        let gap = |run: usize| {
            let theirs =
                theirs[run].filter(|it| !it.is_open && self.commands[run].precision.is_some())?;
            own(run)
                .map(|turn| Millis::from(turn.times.0) - Millis::from(theirs.times.1))
                .min()
        };
        let mut gaps: Vec<_> = (0..self.commands.len())
            .filter_map(|run| Some((gap(run)?, run)))
            .collect();
        let mut short = self.split(|run| gap(run).map(|_| false));
        // An instance cannot be made to depend on another of its own block, so do not suggest that.
        if !is_sibling {
            self.test(order, || Hypothesis::Order(address.clone()));
        }
        self.test(overlap, || Hypothesis::Overlap(address.clone()));
        gaps.sort_unstable();
        let precision = self
            .commands
            .iter()
            .filter_map(|command| command.precision)
            .max()
            .unwrap_or(0);
        for pair in gaps.windows(2).filter(|_| !is_sibling) {
            let ((within, run), (enough, _)) = (pair[0], pair[1]);
            short.extend_to(run, run < self.failing);
            if within >= 0 && (enough - within) * 2 >= precision {
                self.test(short, || Hypothesis::TooSoon {
                    other: address.clone(),
                    within,
                    enough,
                });
            }
        }
    }

    fn values(&mut self) {
        let all = &self.digests.settings;
        let mut by_owner: foldhash::HashMap<&StepOwner, BTreeSet<u32>> =
            foldhash::HashMap::default();
        for id in self
            .commands
            .iter()
            .flat_map(|command| &command.settings)
            .collect::<foldhash::HashSet<_>>()
        {
            by_owner
                .entry(&all[*id as usize].owner)
                .or_default()
                .insert(*id);
        }
        let varying: BTreeMap<_, _> = by_owner
            .into_iter()
            .filter(|(_, ids)| ids.len() > 1)
            .collect();
        let mut of_runs: BTreeMap<&StepOwner, Vec<Option<&[_]>>> = BTreeMap::new();
        let is_varying: foldhash::HashSet<_> = varying.values().flatten().collect();
        for (run, command) in self.commands.iter().enumerate() {
            for settings in command
                .settings
                .iter()
                .filter(|id| is_varying.contains(id))
                .map(|id| &all[*id as usize])
            {
                of_runs
                    .entry(&settings.owner)
                    .or_insert_with(|| vec![None; self.commands.len()])[run]
                    .get_or_insert(&settings.values);
            }
        }
        for (owner, runs) in of_runs {
            for path in runs
                .iter()
                .flatten()
                .flat_map(|values| *values)
                .map(|(path, _)| path)
                .collect::<BTreeSet<_>>()
            {
                let at = |values: &'_ [(Path, Value)]| {
                    values
                        .binary_search_by(|(own, _)| own.cmp(path))
                        .ok()
                        .map(|at| values[at].1.clone())
                };
                self.value(
                    owner,
                    path,
                    &runs.iter().map(|values| values.map(at)).collect::<Vec<_>>(),
                );
            }
        }
    }

    /// Tests each value that a path has in more than one run. `values` has an entry for each run:
    /// `None` if its log shows nothing of `owner`, and `Some(None)` if only the path is absent.
    fn value(&mut self, owner: &StepOwner, path: &Path, values: &[Option<Option<Value>>]) {
        let mut holders: BTreeMap<_, Vec<_>> = BTreeMap::new();
        values.iter().enumerate().for_each(|(run, value)| {
            value
                .iter()
                .for_each(|it| holders.entry(it).or_default().push(run))
        });
        let nowhere = self.split(|run| values[run].as_ref().map(|_| false));
        for (value, runs) in holders.into_iter().filter(|(_, runs)| runs.len() > 1) {
            let mut split = nowhere;
            runs.into_iter()
                .for_each(|run| split.extend_to(run, run < self.failing));
            self.test(split, || match owner {
                StepOwner::Vertex(other, _) => Hypothesis::Value {
                    other: other.clone(),
                    path: path.clone(),
                    value: value.clone(),
                },
                StepOwner::Release(name) => Hypothesis::Version {
                    name: name.clone(),
                    version: value.clone().unwrap_or(Value::Null),
                },
            });
        }
    }

    fn likeliest(&self, cause: &Cause<'_>) -> Vec<Suspicion> {
        let best = self.fitting.iter().map(|(p, ..)| *p).fold(1.0, f64::min);
        let pointers = Ranking::new(cause, self.digests);
        let mut close: Vec<_> = self
            .fitting
            .iter()
            .filter(|(p, ..)| *p <= best * AS_GOOD)
            .map(|it| (pointers.weight(&it.2), it))
            .collect();
        close.sort_by(|(left_weight, left), (right_weight, right)| {
            let by_name =
                || (left.2.kind(), left.2.other()).cmp(&(right.2.kind(), right.2.other()));
            right_weight
                .cmp(left_weight)
                .then(left.0.total_cmp(&right.0))
                .then_with(by_name)
        });
        if let Some(at) = close
            .iter()
            .position(|(_, other)| pointers.cures_too(&other.2, &close[0].1.2))
        {
            close[..=at].rotate_right(1);
        }
        let mut told = BTreeSet::new();
        let distinct =
            close
                .into_iter()
                .map(|(_, it)| it)
                .take(200)
                .filter_map(|(p, split, suspect)| {
                    let chance =
                        Some(self.trials.corrected(*p)).filter(|chance| *chance <= self.level)?;
                    let is_new = told.insert(
                        suspect
                            .vertex()
                            .map_or(suspect.other(), |vertex| vertex.block().text()),
                    );
                    is_new.then(|| Suspicion {
                        suspect: suspect.clone(),
                        failing: split.failing,
                        passing: split.passing,
                        chance,
                    })
                });
        distinct.take(MAX_EXPLANATIONS).collect()
    }
}
