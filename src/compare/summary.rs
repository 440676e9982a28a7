//! One log on its own.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::{coverage, failures};
use crate::model::{Outcome, Pair, Walk};
use crate::report::{FORMAT_VERSION, Finding, Row, Side, Silence, Summary, Timing};
use crate::run::{Aspect, Command, Run, SpanKind};

const SLOWEST_SHOWN: usize = 5;
const LAST_STEPS: usize = 5;

/// The file's last failed command and the nearest successful one of its kind, each as a run of its own.
pub(crate) fn own_pair(run: &Run) -> Option<Pair<Run>> {
    let bad = run.commands.iter().rfind(|command| command.outcome != Outcome::Succeeded)?;
    let like = run.commands.iter().filter(|command| {
        command.outcome == Outcome::Succeeded && (&command.name, &command.unit) == (&bad.name, &bad.unit)
    });
    let good = like.min_by_key(|command| command.number.abs_diff(bad.number))?;
    let alone = |command: &Command| Run {
        name: format!("{}@{}", run.name, command.number),
        commands: vec![command.clone()],
        warnings: run.warnings.clone(),
        is_snapshot: run.is_snapshot,
        ..Run::default()
    };
    Some(Pair { good, bad }.map(alone))
}

pub(crate) fn summarize(run: &Run) -> Result<Summary> {
    let (last, focus) =
        run.last_command().zip(run.focus()).with_context(|| format!("{} holds no command", run.name))?;
    let command = (run.commands.len() > 1).then(|| format!("{}, @{}", focus.title(), focus.number));
    let causes = focus.causes.iter().map(|cause| failures::explain(cause, focus, None));
    let mut findings: Vec<_> = causes
        .chain(failures::consequences(focus))
        .map(|finding| Finding { command: command.clone(), ..finding })
        .collect();
    if let Some(cause) = findings.first_mut() {
        cause.excerpt = last_steps(cause, focus);
    }

    let planned = focus.facts.items.keys().any(|key| key.aspect == Aspect::Planned);
    let mut actions = BTreeMap::new();
    for (_, fact) in focus.facts.items.iter().filter(|(key, fact)| {
        key.aspect == if planned { Aspect::Planned } else { Aspect::Applied }
            && key.name.is_empty()
            && fact.value.is_definite()
    }) {
        *actions.entry(fact.value.text().to_owned()).or_default() += 1;
    }

    let trace = &focus.evidence.trace;
    let (mut slowest, mut phases) = (Vec::new(), Vec::new());
    for span in trace.spans() {
        let (list, name) = match span.kind {
            SpanKind::Vertex => (&mut slowest, span.vertex.unwrap_or("").to_owned()),
            SpanKind::Building if span.walk != Walk::Setup => (&mut phases, format!("{} graph", span.walk)),
            _ => (&mut phases, span.walk.to_string()),
        };
        list.push(Timing { name, walk: span.walk, line: span.line, duration_ms: span.length });
    }
    slowest.retain(|timing| timing.duration_ms > 0);
    slowest.sort_by_key(|timing| std::cmp::Reverse(timing.duration_ms));
    slowest.truncate(SLOWEST_SHOWN);

    let assumed = (last.is_outcome_assumed && !last.walks.is_empty()).then(|| {
        "success is assumed: the log holds no error, but at this level one that is cut short looks the same".to_owned()
    });
    Ok(Summary {
        format_version: FORMAT_VERSION,
        side: Side::new(run, last),
        cause: findings.first().cloned(),
        walks: coverage::walk_results(Pair { good: focus, bad: focus }, None, &[]),
        findings,
        actions,
        phases,
        slowest,
        longest_silence: Some(Silence { duration_ms: trace.silence.0, line: trace.silence.1 })
            .filter(|silence| silence.duration_ms > 0),
        warnings: run.warnings.iter().cloned().chain(assumed).collect(),
    })
}

fn last_steps(cause: &Finding, command: &Command) -> Vec<Row> {
    let stories = command.evidence.stories(&|address| Some(address) == cause.vertex.as_deref());
    let story = stories.into_iter().filter(|((walk, _), _)| *walk == cause.walk).flat_map(|(_, story)| story);
    let before: Vec<_> = story.filter(|line| Some(line.line) <= cause.bad_line).collect();
    let last = before.iter().skip(before.len().saturating_sub(LAST_STEPS));
    last.map(|line| Row { bad_line: Some(line.line), text: line.text.clone(), ..Row::default() }).collect()
}
