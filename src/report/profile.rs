//! Renders the result of `profile`: a table of the reasons why a run was slower, and a chart of
//! each command's critical path.

use super::amounts::{count, duration, signed_duration};
use super::chart::{Chart, Lane};
use super::json::{PathStepJson, ProfileJson, Profiled, SMALLEST_SHARE};
use super::outline::{self, Block, Outline, Tone};
use super::{Format, Unwritable};
use crate::model::{Millis, Pair, Run, Span};

const MAX_STEPS: usize = 16;
const MAX_REASONS: usize = 12;
const MAX_CHARTS: usize = 6;

/// The HTML chart also shows up to this many of the slowest vertices off the critical path.
const MAX_OTHERS: usize = 24;

pub(crate) fn render(
    profile: &ProfileJson,
    runs: Pair<&Run>,
    format: Format,
) -> Result<String, Unwritable> {
    outline::render(profile, format, |profile| {
        outline(profile, runs, format == Format::Html)
    })
}

fn outline(profile: &ProfileJson, runs: Pair<&Run>, shows_others: bool) -> Outline {
    let (own, mut blocks) = (&profile.run, Vec::new());
    blocks.extend(
        profile
            .warnings
            .iter()
            .map(|warning| Block::Line(format!("warning: {warning}"))),
    );
    let (answer, tone, explanation) = match &profile.good {
        None => {
            let (side, took) = (&own.side, duration(own.duration_ms));
            (
                "took",
                Tone::Fine,
                format!(
                    "{took}  {}  {}  {}",
                    side.file,
                    side.release(),
                    side.command_names()
                ),
            )
        }
        Some(good) => {
            let difference = signed_duration(own.duration_ms - good.duration_ms);
            let times = format!(
                "{} → {} ({difference})",
                duration(good.duration_ms),
                duration(own.duration_ms)
            );
            if profile.reasons.is_empty() {
                ("no slower", Tone::Fine, times)
            } else {
                ("slower", Tone::Alarming, times)
            }
        }
    };
    if !profile.reasons.is_empty() {
        blocks.extend([Block::Heading("Why"), Block::Table(reasons(profile))]);
    }
    let sides: Vec<_> = match &profile.good {
        Some(good) => vec![
            ("bad run, ", own, runs.bad),
            ("good run, ", good, runs.good),
        ],
        None => vec![("", own, runs.bad)],
    };
    let ends = sides
        .iter()
        .flat_map(|(_, side, _)| &side.critical_path)
        .map(|step| step.start_ms + step.duration_ms);
    let scale = ends.max().unwrap_or(0);
    for (label, side, run) in sides {
        blocks.extend(charts(label, side, shows_others.then_some(run), scale));
    }
    blocks.extend(
        profile
            .inferred
            .iter()
            .map(|what| Block::Remark(format!("Inferred: {what}"))),
    );
    Outline {
        answer,
        tone,
        explanation,
        blocks,
    }
}

fn reasons(profile: &ProfileJson) -> Vec<Vec<String>> {
    let (shown, more) = profile
        .reasons
        .split_at(profile.reasons.len().min(MAX_REASONS));
    let row = |length, kind: String, what: String| {
        vec![format!("{:>8}", signed_duration(length)), kind, what]
    };
    let mut rows: Vec<_> = shown
        .iter()
        .map(|it| {
            let line = it
                .bad_line
                .map(|line| format!("; line {line}"))
                .unwrap_or_default();
            row(
                it.length,
                it.kind.to_string().replace('_', " "),
                it.summary.clone() + &line,
            )
        })
        .collect();
    let rest = profile.rest_ms + more.iter().map(|reason| reason.length).sum::<Millis>();
    let what = if rest < 0 {
        "saved elsewhere"
    } else {
        "smaller changes"
    };
    rows.extend((rest.abs() >= 50).then(|| row(rest, String::new(), what.to_owned())));
    rows
}

/// A critical-path chart for each of the longest commands. If `run` is given, slow vertices off the
/// path are drawn too.
fn charts(label: &str, side: &Profiled, run: Option<&Run>, scale: Millis) -> Vec<Block> {
    let total = |steps: &[PathStepJson]| steps.iter().map(|step| step.duration_ms).sum::<Millis>();
    let mut commands: Vec<_> = side
        .critical_path
        .chunk_by(|left, right| left.command == right.command)
        .collect();
    commands.sort_by_key(|steps| std::cmp::Reverse(total(steps)));
    let left_out = commands.split_off(commands.len().min(MAX_CHARTS));
    commands.sort_by_key(|steps| steps[0].command);
    let mut blocks = Vec::new();
    for steps in commands {
        let (number, whole) = (steps[0].command, total(steps));
        let command = side
            .side
            .commands
            .iter()
            .find(|command| command.number == number);
        let mut shown: Vec<_> = steps
            .iter()
            .filter(|step| step.duration_ms * SMALLEST_SHARE >= scale)
            .collect();
        shown.sort_by_key(|step| std::cmp::Reverse(step.duration_ms));
        shown.truncate(MAX_STEPS);
        let (others, rest) = (
            steps.len() - shown.len(),
            whole - shown.iter().map(|step| step.duration_ms).sum::<Millis>(),
        );
        let turns = run
            .and_then(|run| run.numbered(number))
            .map_or(&[][..], |command| command.timeline.turns());
        let mut lanes: Vec<_> = shown
            .into_iter()
            .map(on_path)
            .chain(off_path(turns, steps, whole))
            .collect();
        lanes.sort_by_key(|lane| lane.start);
        let title = format!(
            "Critical path: {label}{}",
            command.map(|command| command.title()).unwrap_or_default()
        );
        blocks.push(Block::Chart(Chart {
            title,
            lanes,
            scale,
        }));
        blocks.extend((rest * SMALLEST_SHARE > whole).then(|| {
            Block::Remark(format!(
                "and {} in {}",
                duration(rest),
                count(others, "shorter step")
            ))
        }));
        for usage in side
            .parallelism
            .iter()
            .filter(|it| it.command == number)
            .map(|it| it.usage)
        {
            let limit = usage
                .limit
                .map(|limit| format!(" of {}", count(limit, "slot")))
                .unwrap_or_default();
            let (walk, average, peak) = (usage.walk, usage.average, usage.peak);
            blocks.push(Block::Line(format!(
                "{walk} used {average:.1}{limit} on average, and {peak} at most"
            )));
        }
    }
    let rest = duration(left_out.iter().map(|steps| total(steps)).sum());
    blocks.extend((!left_out.is_empty()).then(|| {
        Block::Remark(format!(
            "and {rest} in {}",
            count(left_out.len(), "shorter command")
        ))
    }));
    blocks
}

fn on_path(step: &PathStepJson) -> Lane {
    let walk = if step.vertex.is_some() {
        format!("{}: ", step.walk)
    } else {
        String::new()
    };
    Lane {
        label: format!("{}{}", step.name, if step.inferred { " ~" } else { "" }),
        class: "path".to_owned(),
        start: step.start_ms,
        length: step.duration_ms,
        note: format!("{walk}{}", step.spending()),
        ..Lane::default()
    }
}

fn off_path(turns: &[Span], path: &[PathStepJson], whole: Millis) -> impl Iterator<Item = Lane> {
    let lines: foldhash::HashSet<_> = path.iter().map(|step| step.line).collect();
    let mut others: Vec<_> = turns
        .iter()
        .filter(|it| !lines.contains(&it.line) && it.length * SMALLEST_SHARE >= whole)
        .collect();
    others.sort_by_key(|turn| std::cmp::Reverse(turn.length));
    others.into_iter().take(MAX_OTHERS).map(|turn| Lane {
        label: super::sentences::time::activity(&turn.activity, turn.walk),
        class: "same".to_owned(),
        start: turn.start,
        length: turn.length,
        note: "off the path".to_owned(),
        ..Lane::default()
    })
}
