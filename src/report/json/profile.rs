//! The result of `profile`, as `--format json` prints it: each run's critical path and use of
//! parallelism, and with two logs the reasons for the slowdown. `outline::profile` arranges it for
//! the other formats.
//!
//! A run is everything in one log file, and a command is one invocation of Terraform in it. A
//! vertex is a node of Terraform's graph, and a walk is one pass over that graph, such as plan or
//! apply. The critical path is the chain of work that decided how long a command took, and a step
//! is one piece of that work. Of two runs, the first is called good and the second bad.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{FORMAT_VERSION, RunJson};
use crate::model::{
    self, Address, Cost, DelayKind, Level, LineNumber, Millis, Run, SlowdownAnalysis, Span, Usage,
    Walk,
};
use crate::report::sentences::{self, time};

/// The smallest share of the time that is worth showing is one part in this many, or 1%. So a step
/// is shown only if `length * SMALLEST_SHARE >= total`.
pub(crate) const SMALLEST_SHARE: Millis = 100;
/// The limit on the slow vertices that are listed beside a command's critical path.
const MAX_OFF_PATH: usize = 24;

const DIFFERENT_LEVELS: &str =
    "the logs are at different levels, and logging more takes longer and shows more";
const INFERRED_TIMES: &str = "times, from the whole seconds that Terraform prints; start-up, \
                              refreshes and planning have none";
const INFERRED_DEPENDENCY: &str =
    "what a step marked ~ waited for, from what ended just before it began";
const INFERRED_END: &str =
    "when a step marked ~ ended, from when the next began; TF_LOG=trace logs that";

/// What `tflogdiff profile` found. With two logs, the keys at the top level describe the second.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Profile"))]
pub(crate) struct ProfileJson {
    pub format_version: u32,
    #[serde(flatten)]
    pub run: Profiled,
    /// Null with one log.
    pub good: Option<Profiled>,
    /// Largest first. Empty with one log, or if the run is no slower.
    pub reasons: Vec<ReasonJson>,
    /// The part of the difference that `reasons` do not explain. It is negative if time was saved.
    pub rest_ms: Millis,
    /// What the logs do not state, and how it was worked out.
    pub inferred: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Profiled {
    #[serde(flatten)]
    pub side: RunJson,
    /// The total of all its commands, without waits for approval.
    pub duration_ms: Millis,
    /// In order of time. The steps add up to `duration_ms`.
    pub critical_path: Vec<PathStepJson>,
    pub parallelism: Vec<Parallelism>,
    /// The slowest vertices that are not on the critical path, by the `number` of their command.
    #[serde(skip)]
    pub slowest_off_path: BTreeMap<usize, Vec<Span>>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "PathStep"))]
pub(crate) struct PathStepJson {
    /// The `number` of its command.
    pub command: usize,
    pub walk: Walk,
    /// Null for time spent outside any vertex, such as building the graph.
    pub vertex: Option<Address>,
    pub name: String,
    pub line: LineNumber,
    /// From the start of its command.
    pub start_ms: Millis,
    pub duration_ms: Millis,
    /// Largest first.
    pub spent: Vec<Spent>,
    /// The log does not show that this step depends on the step before, or does not show when this
    /// step ended.
    pub inferred: bool,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Spent {
    pub on: Cost,
    pub duration_ms: Millis,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Parallelism {
    pub command: usize,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "DelayReason"))]
pub(crate) struct ReasonJson {
    pub kind: DelayKind,
    /// A block, where several of its instances share the reason.
    pub vertex: Option<Address>,
    /// For a `dependency`, what the vertex now waits for.
    pub other: Option<Address>,
    pub command: usize,
    pub walk: Walk,
    pub seconds: f64,
    #[serde(skip)]
    pub length: Millis,
    pub summary: String,
    pub good_line: Option<LineNumber>,
    pub bad_line: Option<LineNumber>,
}

impl ProfileJson {
    pub(crate) fn new(run: &Run, profiles: &[model::Profile]) -> ProfileJson {
        let mut profile = ProfileJson {
            format_version: FORMAT_VERSION,
            run: Profiled::new(run, profiles),
            good: None,
            reasons: Vec::new(),
            rest_ms: 0,
            inferred: Vec::new(),
            warnings: Vec::new(),
        };
        profile.add_caveats(run, profiles);
        profile
    }

    /// Adds the good run, and the reasons why `self.run` was slower than the good run.
    pub(crate) fn against(
        mut self,
        good: &Run,
        profiles: &[model::Profile],
        slowdown: &SlowdownAnalysis,
    ) -> ProfileJson {
        self.add_caveats(good, profiles);
        let good = Profiled::new(good, profiles);
        if good.log_level() != self.run.log_level() {
            self.warnings.push(DIFFERENT_LEVELS.to_owned());
        }
        self.reasons = slowdown
            .delays
            .iter()
            .map(|delay| ReasonJson::new(delay, &self.run.side))
            .collect();
        let explained: Millis = slowdown.delays.iter().map(|delay| delay.length).sum();
        self.rest_ms = slowdown.whole.bad - slowdown.whole.good - explained;
        self.good = Some(good);
        self
    }

    /// Adds the warnings about `run`. Also adds notes that say which of the run's times were
    /// inferred.
    fn add_caveats(&mut self, run: &Run, profiles: &[model::Profile]) {
        let commands: Vec<_> = profiles
            .iter()
            .filter_map(|profile| run.numbered(profile.command))
            .collect();
        let total: Millis = commands.iter().filter_map(|it| it.timeline.duration).sum();
        // `run` may be the good run, while `self.run` is always the bad or only one. The charts of
        // both share a scale, so the longer run decides which steps are shown.
        let longest = total.max(self.run.duration_ms);
        let shown_steps: Vec<_> = profiles
            .iter()
            .flat_map(|profile| &profile.path)
            .filter(|step| step.span.length * SMALLEST_SHARE >= longest)
            .collect();
        // A timeline is pieced together if the log has no timestamps.
        if commands.iter().any(|it| it.timeline.is_pieced_together) {
            self.add_inferred(INFERRED_TIMES);
        }
        if shown_steps.iter().any(|step| step.is_inferred) {
            self.add_inferred(INFERRED_DEPENDENCY);
        }
        // A span is open if the log does not show its end.
        if shown_steps.iter().any(|step| step.span.is_open) {
            self.add_inferred(INFERRED_END);
        }

        let file = super::file_name(run);
        let mut warn = |warning: &str| self.warnings.push(format!("in {file}, {warning}"));
        if commands.iter().any(|command| !command.has_succeeded()) {
            warn("a command did not succeed, so it may not have done all its work");
        }
        if commands.iter().any(|command| command.unit.is_some()) {
            warn("units may have run at the same time, and their times are added up");
        }
        for damage in &run.damage {
            warn(sentences::damage(*damage));
        }
    }

    fn add_inferred(&mut self, note: &str) {
        if !self.inferred.iter().any(|known| known == note) {
            self.inferred.push(note.to_owned());
        }
    }
}

impl Profiled {
    /// The most verbose level of any command. `Trace` is the lowest `Level`.
    fn log_level(&self) -> Option<Level> {
        self.side.commands.iter().filter_map(|it| it.level).min()
    }

    fn new(run: &Run, profiles: &[model::Profile]) -> Profiled {
        let steps = profiles.iter().flat_map(|it| {
            it.path
                .iter()
                .map(|step| PathStepJson::new(step, it.command))
        });
        let usage = profiles.iter().flat_map(|it| {
            it.usage.iter().map(|&usage| Parallelism {
                command: it.command,
                usage,
            })
        });
        Profiled {
            // The last profiled command gives the outcome. If there is none, command 1 does.
            side: RunJson::new(run, profiles.last().map_or(1, |profile| profile.command)),
            duration_ms: profiles
                .iter()
                .flat_map(|profile| &profile.path)
                .map(|step| step.span.length)
                .sum(),
            critical_path: steps.collect(),
            parallelism: usage.collect(),
            slowest_off_path: profiles
                .iter()
                .map(|profile| (profile.command, slowest_off_path(run, profile)))
                .collect(),
        }
    }
}

fn slowest_off_path(run: &Run, profile: &model::Profile) -> Vec<Span> {
    let Some(command) = run.numbered(profile.command) else {
        return Vec::new();
    };
    let total: Millis = profile.path.iter().map(|step| step.span.length).sum();
    let on_path: foldhash::HashSet<_> = profile.path.iter().map(|step| step.span.line).collect();
    let mut spans: Vec<_> = command
        .timeline
        .intervals()
        .iter()
        .filter(|span| span.length * SMALLEST_SHARE >= total && !on_path.contains(&span.line))
        .collect();
    spans.sort_by_key(|span| Reverse(span.length));
    spans.into_iter().take(MAX_OFF_PATH).cloned().collect()
}

impl PathStepJson {
    pub(super) fn new(step: &model::PathStep, command: usize) -> PathStepJson {
        let span = &step.span;
        PathStepJson {
            command,
            walk: span.walk,
            vertex: span.vertex().cloned(),
            name: time::activity(&span.activity, span.walk)
                + if span.is_destroy { " (destroy)" } else { "" },
            line: span.line,
            start_ms: span.start,
            duration_ms: span.length,
            spent: span
                .spent
                .iter()
                .map(|&(on, duration_ms)| Spent { on, duration_ms })
                .collect(),
            inferred: step.is_inferred || span.is_open,
        }
    }

    /// Describes what the step's time went on, such as `polling 8.0 s, API calls 1.2 s`.
    pub(crate) fn spending(&self) -> String {
        time::spent(
            self.spent.iter().map(|part| (part.on, part.duration_ms)),
            self.duration_ms,
        )
    }
}

impl ReasonJson {
    fn new(delay: &model::Delay, side: &RunJson) -> ReasonJson {
        let title = side
            .numbered(delay.command)
            .map(|it| format!("{} (@{})", it.title(), it.number));
        let activity = time::activity(&delay.activity, delay.walk);
        let name = match (&delay.cause, title) {
            // `counts` holds how many instances of a block ran in each run. `counts.bad` is zero if
            // the extra work is a whole command or walk, and not a block.
            (model::DelayCause::MoreWork(counts), Some(title)) if counts.bad == 0 => title,
            (_, Some(title)) if side.commands.len() > 1 => format!("in {title}, {activity}"),
            _ => activity,
        };
        ReasonJson {
            kind: delay.cause.kind(),
            vertex: delay.activity.vertex().cloned(),
            other: if let model::DelayCause::Dependency { other, .. } = &delay.cause {
                Some(other.clone())
            } else {
                None
            },
            command: delay.command,
            walk: delay.walk,
            seconds: delay.length as f64 / 1000.0,
            length: delay.length,
            summary: format!("{name} {}", time::delay(delay)),
            good_line: delay.lines.good,
            bad_line: delay.lines.bad,
        }
    }
}
