//! The outline of `profile`: a table of the reasons why a run was slower, and a chart of each
//! command's critical path.
//!
//! An outline is what a report says, in no particular format. A run is everything in one log file,
//! and a command is one invocation of Terraform in it. The critical path is the chain of steps that
//! decided how long a command took. A lane is one row of a chart, and `scale` is the time at which
//! the axis ends. `SMALLEST_SHARE` is 100, so `part * SMALLEST_SHARE >= whole` tests for 1%.

use std::cmp::Reverse;

use super::{Block, Chart, Headline, Lane, Logs, Outline, ToOutline, Tone};
use crate::model::{Millis, Pair, Span, Usage};
use crate::report::amounts::{count, duration, signed_duration};
use crate::report::json::{PathStepJson, ProfileJson, Profiled, SMALLEST_SHARE};
use crate::report::sentences::time;

const MAX_STEPS: usize = 16;
const MAX_REASONS: usize = 12;
const MAX_CHARTS: usize = 6;
/// The listed reasons may leave some time unexplained. Less time than this gets no row.
const MIN_UNEXPLAINED: Millis = 50;

impl ToOutline for ProfileJson {
    fn outline(&self) -> Outline<'_> {
        let mut blocks = Vec::new();
        for warning in &self.warnings {
            blocks.push(Block::Line(format!("warning: {warning}")));
        }
        if !self.reasons.is_empty() {
            blocks.extend([Block::Heading("Why"), Block::Table(reasons(self))]);
        }
        // All charts end at the same time, so that they can be compared by eye.
        let scale = std::iter::once(&self.run)
            .chain(&self.good)
            .flat_map(|run| &run.critical_path)
            .map(|step| step.start_ms + step.duration_ms)
            .max()
            .unwrap_or(0);
        if let Some(good) = &self.good {
            add_charts(&mut blocks, "bad run, ", &self.run, scale);
            add_charts(&mut blocks, "good run, ", good, scale);
        } else {
            add_charts(&mut blocks, "", &self.run, scale);
        }
        for what in &self.inferred {
            blocks.push(Block::Note(format!("Inferred: {what}")));
        }
        let logs = match &self.good {
            Some(good) => Logs::Two(Pair {
                good: &good.side,
                bad: &self.run.side,
            }),
            None => Logs::One(&self.run.side),
        };
        Outline {
            logs: Some(logs),
            ..Outline::new(headline(self), blocks)
        }
    }
}

fn headline(profile: &ProfileJson) -> Headline<'static> {
    let run = &profile.run;
    let took = duration(run.duration_ms);
    let Some(good) = &profile.good else {
        let caption = format!("{took}  {}", run.side.description());
        return Headline::new("took", Tone::Fine, caption);
    };
    let difference = signed_duration(run.duration_ms - good.duration_ms);
    let caption = format!("{} → {took} ({difference})", duration(good.duration_ms));
    if profile.reasons.is_empty() {
        Headline::new("no slower", Tone::Fine, caption)
    } else {
        Headline::new("slower", Tone::Alarming, caption)
    }
}

fn reasons(profile: &ProfileJson) -> Vec<Vec<String>> {
    let length_cell = |length| format!("{:>8}", signed_duration(length));
    let mut rows = Vec::new();
    for reason in profile.reasons.iter().take(MAX_REASONS) {
        let mut summary = reason.summary.clone();
        if let Some(line) = reason.bad_line {
            summary += &format!("; line {line}");
        }
        let kind = reason.kind.to_string().replace('_', " ");
        rows.push(vec![length_cell(reason.length), kind, summary]);
    }
    // The last row sums up the reasons that did not fit and the time that no reason explains.
    let unlisted = profile.reasons.iter().skip(MAX_REASONS);
    let rest = profile.rest_ms + unlisted.map(|reason| reason.length).sum::<Millis>();
    if rest.abs() >= MIN_UNEXPLAINED {
        let summary = if rest < 0 {
            "saved elsewhere"
        } else {
            "smaller changes"
        };
        rows.push(vec![length_cell(rest), String::new(), summary.to_owned()]);
    }
    rows
}

fn total_time(steps: &[PathStepJson]) -> Millis {
    steps.iter().map(|step| step.duration_ms).sum()
}

/// Adds a chart for each of a run's longest commands. `label` starts each chart's title.
fn add_charts(blocks: &mut Vec<Block<'_>>, label: &str, run: &Profiled, scale: Millis) {
    let mut paths: Vec<_> = run
        .critical_path
        .chunk_by(|left, right| left.command == right.command)
        .collect();
    // Keep the longest commands, and then put them back in the order of the log.
    paths.sort_by_key(|path| Reverse(total_time(path)));
    let left_out = paths.split_off(paths.len().min(MAX_CHARTS));
    paths.sort_by_key(|path| path[0].command);
    for path in paths {
        add_chart(blocks, label, run, path, scale);
    }
    if !left_out.is_empty() {
        let time = duration(left_out.iter().map(|path| total_time(path)).sum());
        let commands = count(left_out.len(), "shorter command");
        blocks.push(Block::Note(format!("and {time} in {commands}")));
    }
}

/// Adds the chart of one command, whose critical path is `path`, and the lines under it.
fn add_chart(
    blocks: &mut Vec<Block<'_>>,
    label: &str,
    run: &Profiled,
    path: &[PathStepJson],
    scale: Millis,
) {
    let number = path[0].command;
    // Show the longest steps among those that fill at least 1% of the axis.
    let mut shown: Vec<_> = path
        .iter()
        .filter(|step| step.duration_ms * SMALLEST_SHARE >= scale)
        .collect();
    shown.sort_by_key(|step| Reverse(step.duration_ms));
    shown.truncate(MAX_STEPS);

    let mut lanes: Vec<_> = shown.iter().copied().map(on_path).collect();
    let others = run.slowest_off_path.get(&number).into_iter().flatten();
    lanes.extend(others.map(off_path));
    lanes.sort_by_key(|lane| lane.start);
    let command = run.side.numbered(number).map(|command| command.title());
    blocks.push(Block::Chart(Chart {
        title: format!("Critical path: {label}{}", command.unwrap_or_default()),
        lanes,
        scale,
    }));

    let total = total_time(path);
    let not_shown = total - shown.iter().map(|step| step.duration_ms).sum::<Millis>();
    // Mention the steps that were left out if together they take over 1% of the time.
    if not_shown * SMALLEST_SHARE > total {
        let steps = count(path.len() - shown.len(), "shorter step");
        let note = format!("and {} in {steps}", duration(not_shown));
        blocks.push(Block::Note(note));
    }
    for parallelism in &run.parallelism {
        if parallelism.command == number {
            blocks.push(Block::Line(slots_used(parallelism.usage)));
        }
    }
}

/// `apply used 3.2 of 10 slots on average, and 8 at most`. The slots are those of `-parallelism`.
fn slots_used(usage: Usage) -> String {
    let limit = match usage.limit {
        Some(limit) => format!(" of {}", count(limit, "slot")),
        None => String::new(),
    };
    format!(
        "{} used {:.1}{limit} on average, and {} at most",
        usage.walk, usage.average, usage.peak
    )
}

/// The lane of a step on the critical path. A `~` marks a step whose dependency or end was
/// inferred.
fn on_path(step: &PathStepJson) -> Lane {
    let note = if step.vertex.is_some() {
        format!("{}: {}", step.walk, step.spending())
    } else {
        step.spending()
    };
    Lane {
        label: format!("{}{}", step.name, if step.inferred { " ~" } else { "" }),
        class: "path",
        start: step.start_ms,
        length: step.duration_ms,
        note,
        ..Lane::default()
    }
}

fn off_path(span: &Span) -> Lane {
    Lane {
        label: time::activity(&span.activity, span.walk),
        class: "same",
        start: span.start,
        length: span.length,
        note: "off the path".to_owned(),
        is_background: true,
        ..Lane::default()
    }
}
