//! Runs the stages over one log, with a pipeline for each labelled stream in it, and concludes each command.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexMap;

use super::builder::{Builder, Draft};
use super::trace::Trace;
use super::{Command, Evidence, Run, attribution, blame, calls, capture, ending, gather, learn, problems, witness};
use crate::input::{self, Aside, Damage, Line, Unwrapper};
use crate::limits::Refusal;
use crate::model::{LineNumber, Walk};
use crate::normalize::{Custom, Generated, Normalizer};
use crate::record::Assembler;
use crate::terraform::{self, Dismissed, Origin, Reader};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NoLog(String);

pub(crate) struct RunReader {
    unwrapper: Unwrapper,
    streams: Streams,
}

#[derive(Default)]
struct Streams {
    by_label: IndexMap<String, Stream>,
    current: usize,
    label: String,
    is_acceptance_test: bool,
    last_line: LineNumber,
    damage: BTreeSet<Damage>,
}

#[derive(Default)]
struct Stream {
    assembler: Assembler,
    reader: Reader,
    builder: Builder,
}

impl RunReader {
    pub(crate) fn new() -> Self {
        let streams = Streams { by_label: IndexMap::from([(String::new(), Stream::default())]), ..Streams::default() };
        Self { unwrapper: Unwrapper::new(terraform::find_start), streams }
    }

    pub(crate) fn block(&mut self, first: LineNumber, block: &str) -> Result<(), Refusal> {
        self.streams.is_acceptance_test |= first == 1 && block.contains(" sdk.helper_resource: ");
        self.unwrapper.block(first, block, &mut |line| self.streams.line(&line))
    }

    pub(crate) fn finish(mut self, mut damage: BTreeSet<Damage>, custom: &Arc<Custom>) -> Result<Run> {
        self.unwrapper.finish(&mut |line| self.streams.line(&line))?;
        damage.append(&mut self.unwrapper.damage);
        damage.append(&mut self.streams.damage);
        let (mut traces, mut dismissed) = (Vec::new(), Dismissed::default());
        for (label, Stream { mut assembler, mut reader, mut builder }) in self.streams.by_label {
            assembler.finish(&mut |line, entry| reader.entry(line, entry, &mut builder))?;
            reader.finish(self.streams.last_line, &mut builder);
            dismissed.0.iter_mut().zip(reader.dismissed.0).for_each(|(sum, count)| *sum += count);
            for draft in builder.finish().into_iter().filter(is_terraforms) {
                traces.push(Trace { unit: label.clone(), ..completed(draft)? });
            }
        }
        if traces.is_empty() {
            let what =
                if self.streams.last_line == 0 { "it is empty, not a log" } else { "there is no Terraform log in it" };
            bail!(NoLog(damage.iter().fold(what.to_owned(), |what, damage| format!("{what} ({damage})"))));
        }
        traces.sort_by_key(|trace| trace.first_line);
        drop_second_copies(&mut traces);

        let is_damaged = damage.contains(&Damage::HardWrapped) || damage.contains(&Damage::Elided);
        let mut commands = conclude(traces, custom)?;
        for command in commands.iter_mut().filter(|_| is_damaged) {
            command.facts.witnessed.clear();
            command.is_lossy = true;
            if damage.contains(&Damage::HardWrapped) {
                command.facts.calls.clear();
                command.facts.items.retain(|key, _| {
                    matches!(key.aspect, super::Aspect::Planned | super::Aspect::Applied | super::Aspect::Exists)
                });
            }
        }
        Ok(Run { commands, warnings: damage.iter().map(Damage::to_string).collect(), dismissed, ..Run::default() })
    }
}

impl Streams {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Refusal> {
        self.last_line = line.number;
        if let Some(test) = self.is_acceptance_test.then(|| terraform::test_name(line.text)).flatten() {
            self.current = self.open(test);
        } else if !line.prefix.is_empty() {
            input::stream_label(line.prefix, &mut self.label);
            // Only a command's start opens a stream: a wrapper's words may also be thread names or other noise.
            match self.by_label.get_index_of(&self.label) {
                Some(index) if index > 0 || self.by_label.len() == 1 => self.current = index,
                _ if terraform::opens_stream(line.text, self.by_label[self.current].builder.has_records()) => {
                    self.current = self.open(&self.label.clone())
                }
                _ => {}
            }
        }
        let Stream { assembler, reader, builder } = &mut self.by_label[self.current];
        let text = match line.aside {
            Some(_) if reader.is_in_value() => line.text,
            Some(Aside::Elision) if reader.is_in_message() => line.text,
            Some(aside) => {
                self.damage.extend((aside == Aside::Elision).then_some(Damage::Elided));
                self.damage.extend((aside == Aside::SizeLimit).then_some(Damage::SizeLimit));
                input::BREAK
            }
            None => line.text,
        };
        assembler.line(line.number, text, &mut |number, entry| reader.entry(number, entry, builder))
    }

    fn open(&mut self, label: &str) -> usize {
        self.by_label
            .get_index_of(label)
            .unwrap_or_else(|| self.by_label.insert_full(label.to_owned(), Stream::default()).0)
    }
}

/// Other programs log with the same libraries and print `Error:` too.
fn is_terraforms(draft: &Draft) -> bool {
    let trace = &draft.trace;
    let is_diagnostic = |it: &super::trace::Reported| {
        it.problem.origin != Origin::Shown || it.vertex.is_some() || it.problem.is_laid_out
    };
    trace.tool.is_some()
        || trace.has_ui()
        || !trace.walks.is_empty()
        || !trace.providers.is_empty()
        || !draft.messages.is_empty()
        || trace.tally.visits > 0
        || trace.provider_steps.iter().any(|step| step.rpc.is_some() || trace.text(step.provider) == "sdk")
        || trace.problems.iter().any(is_diagnostic)
        || trace.panic.as_ref().is_some_and(|panic| panic.provider.is_some() || trace.has(terraform::Mark::CrashBanner))
}

fn completed(Draft { mut trace, messages }: Draft) -> Result<Trace, Refusal> {
    trace.mark_parents();
    if trace.name.is_empty() {
        trace.name = ending::inferred_name(&trace).to_owned();
    }
    trace.calls = calls::pair(messages, &mut trace)?;
    attribution::attribute(&mut trace);
    Ok(trace)
}

/// People paste `crash.log` and then the terminal's output of the same run. The copy with text for the user stays.
fn drop_second_copies(traces: &mut Vec<Trace>) {
    traces.dedup_by(|later, earlier| {
        let is_copy = later.times.is_some()
            && later.panic.is_some()
            && earlier.panic.is_some()
            && later.times.map(|(start, _)| start) == earlier.times.map(|(start, _)| start)
            || later.times.is_some_and(|(start, end)| start < end)
                && later.times == earlier.times
                && later.last_line - later.first_line == earlier.last_line - earlier.first_line
                && later.texts == earlier.texts
                && later.problems.len() == earlier.problems.len();
        let is_copy = is_copy && (&later.unit, &later.arguments) == (&earlier.unit, &earlier.arguments);
        if is_copy && later.has_ui() && !earlier.has_ui() {
            std::mem::swap(later, earlier);
        }
        is_copy
    });
}

fn conclude(traces: Vec<Trace>, custom: &Arc<Custom>) -> Result<Vec<Command>, Refusal> {
    // An id made by one command turns up in later ones, and in other units, as an ordinary value.
    let own: Vec<_> = traces.iter().map(learn::generated).collect();
    let mut shared = Generated::default();
    own.iter().filter(|_| traces.len() > 1).for_each(|generated| shared.extend(generated));
    let shared = Arc::new(shared.into_masks());
    let mut secrets = BTreeSet::new();
    traces.iter().try_for_each(|trace| learn::secrets(trace, &mut secrets))?;
    let redactor = Arc::new(custom.redactor(&secrets));
    let has_units = traces.iter().any(|trace| trace.unit != traces[0].unit);

    let mut commands: Vec<Command> = Vec::new();
    let mut last_plans: foldhash::HashMap<String, usize> = foldhash::HashMap::default();
    for (trace, own) in traces.into_iter().zip(own) {
        let dates = trace
            .times
            .into_iter()
            .flat_map(|(start, end)| [start - ZONE_OFFSET, start, end, end + ZONE_OFFSET])
            .filter_map(date)
            .collect();
        let normalizer = Normalizer {
            custom: custom.clone(),
            own: own.into_masks(),
            shared: shared.clone(),
            redactor: redactor.clone(),
            dates,
        };
        let errors = problems::errors(&trace);
        let ending = ending::ending(&trace, &errors);
        let (outcome, is_outcome_assumed) = (ending.outcome(), ending.is_weakly_proven());
        let (causes, consequences) = blame::blame(&trace, &normalizer, outcome, &errors);
        let saved_plan =
            last_plans.get(&trace.unit).filter(|_| trace.span(Walk::Plan).is_none()).map(|plan| &commands[*plan].facts);
        let facts = super::Facts {
            witnessed: witness::witnessed(&trace, outcome),
            ..gather::facts(&trace, &normalizer, saved_plan)
        };
        if trace.name == "plan" {
            last_plans.insert(trace.unit.clone(), commands.len());
        }
        let mut walks: Vec<_> = trace.walks.iter().map(|span| span.walk).filter(|walk| *walk > Walk::Input).collect();
        walks.dedup();
        commands.push(Command {
            number: commands.len() + 1,
            unit: Some(normalizer.quote(&trace.unit)).filter(|unit| has_units && !unit.is_empty()),
            name: normalizer.quote(&trace.name),
            tool: trace.tool.map(str::to_owned),
            version: trace.version.as_deref().map(|version| normalizer.quote(version)),
            providers: trace.providers.clone(),
            level: capture::level(&trace),
            has_ui: trace.has_ui(),
            is_lossy: capture::is_lossy(&trace) || trace.has_broken_calls,
            lines: Some((trace.first_line, trace.last_line)),
            outcome,
            is_outcome_assumed,
            walks,
            facts,
            causes,
            consequences,
            evidence: Arc::new(Evidence { trace, normalizer }),
        });
    }
    Ok(commands)
}

/// The log's clock is local and timestamps in values are usually UTC, and they differ by up to this much.
const ZONE_OFFSET: crate::model::Millis = 14 * 3_600_000;

fn date(time: crate::model::Millis) -> Option<String> {
    Some(jiff::Timestamp::from_millisecond(time).ok()?.to_string().get(..10)?.to_owned())
}
