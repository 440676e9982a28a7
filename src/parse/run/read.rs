//! The entry point for reading a log: `RunReader` takes blocks of text and gives `ParsedLog`.
//!
//! One file can interleave several streams of lines, such as Terragrunt units or CI jobs. A
//! stream's label is the name that tells it apart, usually taken from the prefix of its lines. Each
//! stream gets its own pipeline from lines to records, events and commands, where a command is one
//! invocation of Terraform. `ParsedLog::conclude` then makes the `Run`, which is everything in the
//! file. That is a separate step so that the caller can supply the secrets to redact.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use itertools::Itertools;

use super::acceptance::{Destination, TestSorter};
use super::builder::Builder;
use super::command_log::{CommandLog, CommandLogs};
use super::dump::{Dump, Stage};
use super::sensitive::{self, Presumption, Sightings};
use super::timings::Timings;
use super::{attribution, conclude, ending, pairing, retries, secrets};
use crate::model::limits::LimitExceeded;
use crate::model::redact::Secrets;
use crate::model::text::Tally;
use crate::model::{Damage, LineNumber, Run};
use crate::parse::input::{self, ForeignLine, Line, Unwrapper};
use crate::parse::mask::UserRules;
use crate::parse::record::{Assembler, Entry};
use crate::parse::terraform::{self, EmbeddedPlans, EventReader, go_test};

/// The error for a text in which no Terraform command was found.
#[derive(Debug, thiserror::Error)]
#[error("{}", if *.is_empty { "it is empty, not a log" } else { "there is no Terraform log in it" })]
pub(crate) struct NoLog {
    is_empty: bool,
    /// The ways in which the file lost or altered some of the log.
    pub damage: BTreeSet<Damage>,
}

/// A log that has been read to its end.
#[derive(Clone)]
pub(crate) struct ParsedLog {
    pub(super) logs: CommandLogs,
    /// One for each of `logs`.
    timings: Vec<Timings>,
    damage: BTreeSet<Damage>,
    pub(super) sightings: Box<Sightings>,
    pub secrets: Secrets,
    /// Empty unless a stage was to be dumped.
    pub dumps: Vec<Dump>,
}

/// A command whose HTTP calls are paired and attributed.
struct PairedLog {
    log: Box<CommandLog>,
    timings: Timings,
}

pub(crate) struct RunReader {
    unwrapper: Unwrapper,
    streams: Streams,
}

#[derive(Default)]
struct Streams {
    by_label: IndexMap<String, Stream>,
    /// The index in `by_label` of the stream that lines are going to.
    current: usize,
    /// A reused buffer for the label of the current line.
    label: String,
    /// Set once the log is known to be of a provider's acceptance tests. All lines then pass through
    /// this assembler, since a record of several lines may name its test only in the last.
    acceptance: Option<Box<(Assembler, TestSorter)>>,
    /// Some label is known to name a unit, such as a Terragrunt unit or an Atlantis project, and
    /// not just a CI job or step.
    has_units: bool,
    last_line: LineNumber,
    damage: BTreeSet<Damage>,
    /// What the raw lines show about which values may be secret.
    sightings: Sightings,
    /// The stage to record for `--dump`, if any.
    dumped: Option<Stage>,
}

/// The stages that the lines of one label pass through.
#[derive(Default)]
struct Stream {
    assembler: Assembler,
    reader: EventReader,
    builder: Builder,
    plans: EmbeddedPlans,
}

impl RunReader {
    /// A reader that also collects the values that only `tflogdiff scrub` redacts.
    pub(crate) fn for_scrub() -> Self {
        let mut reader = Self::dumping(None);
        reader.streams.sightings.wants_traced_values = true;
        reader
    }

    /// A new reader. `dumped` is the stage to record for `--dump`, or `None` for ordinary reading.
    pub(crate) fn dumping(dumped: Option<Stage>) -> Self {
        let mut streams = Streams {
            dumped,
            ..Streams::default()
        };
        streams.open("");
        Self {
            unwrapper: Unwrapper::new(terraform::is_bare, terraform::find_start),
            streams,
        }
    }

    /// Reads the next block of text. `first` is the number of its first line.
    pub(crate) fn block(&mut self, first: LineNumber, block: &str) -> Result<(), LimitExceeded> {
        if first == 1 && go_test::is_acceptance_log(block) {
            self.streams.acceptance = Some(Default::default());
        }
        self.streams.sightings.block(block);
        self.unwrapper
            .block(first, block, &mut |line| self.streams.line(&line))
    }

    /// Ends the reading, and fails with `NoLog` if no command was found. `damage` is what the
    /// caller already knows to be lost or altered. `tally` counts skipped records for
    /// `tflogdiff rules`.
    pub(crate) fn finish(mut self, damage: BTreeSet<Damage>, tally: &Tally) -> Result<ParsedLog> {
        self.unwrapper
            .finish(&mut |line| self.streams.line(&line))?;
        let is_empty = self.streams.last_line == 0;
        let read = self.finish_any_text(damage, tally)?;
        if read.logs.is_empty() {
            let damage = read.damage;
            bail!(NoLog { is_empty, damage });
        }
        Ok(read)
    }

    /// Like `finish`, but accepts text with no Terraform log in it. Such text has no commands, but
    /// it may still reveal secrets.
    pub(crate) fn finish_any_text(
        mut self,
        mut damage: BTreeSet<Damage>,
        tally: &Tally,
    ) -> Result<ParsedLog> {
        self.unwrapper
            .finish(&mut |line| self.streams.line(&line))?;
        self.streams.sightings.end_document();
        self.streams.conclude_tests()?;
        damage.append(&mut self.unwrapper.damage);
        damage.append(&mut self.streams.damage);
        let mut commands = Vec::new();
        let mut dumps = Vec::new();
        for (label, mut stream) in self.streams.by_label {
            stream.flush(self.streams.last_line, tally)?;
            dumps.extend(stream.builder.dump.take());
            for mut command in stream.into_commands(&mut damage)? {
                command.log.unit.clone_from(&label);
                commands.push(command);
            }
        }
        commands.sort_by_key(|command| command.log.first_line);
        drop_second_copies(&mut commands);
        // Drop a label that all commands share, since it distinguishes nothing. Keep it if it names
        // a unit, because the run that this one is compared with may have more units.
        if !self.streams.has_units && commands.iter().map(|it| &it.log.unit).all_equal() {
            for command in &mut commands {
                command.log.unit.clear();
            }
        }
        Ok(ParsedLog {
            dumps,
            ..ParsedLog::new(commands, damage, self.streams.sightings)?
        })
    }
}

impl Stream {
    /// Passes on what each stage is still holding back at the end of the log.
    fn flush(&mut self, last_line: LineNumber, tally: &Tally) -> Result<(), LimitExceeded> {
        self.assembler.finish(&mut |line, entry| {
            read_entry(line, entry, &mut self.reader, &mut self.builder)
        })?;
        self.reader.finish(last_line, &mut self.builder);
        self.reader.skipped_records.add_to(tally);
        Ok(())
    }

    /// The stream's commands, then one for each plan that it prints as JSON.
    fn into_commands(self, damage: &mut BTreeSet<Damage>) -> Result<Vec<PairedLog>, LimitExceeded> {
        let mut commands = paired_commands(self.builder)?;
        for (line, json) in self.plans.into_plans() {
            let Ok(plans) = read_plan(&json, line, &mut Builder::default()) else {
                damage.insert(Damage::PlanJson);
                continue;
            };
            for mut plan in plans {
                plan.log.name = terraform::subcommands::SHOWN_PLAN.to_owned();
                commands.push(plan);
            }
        }
        Ok(commands)
    }
}

impl ParsedLog {
    fn new(
        commands: Vec<PairedLog>,
        damage: BTreeSet<Damage>,
        sightings: Sightings,
    ) -> Result<ParsedLog> {
        let (logs, timings): (CommandLogs, _) =
            commands.into_iter().map(|it| (it.log, it.timings)).unzip();
        let mut secrets = Secrets::default();
        secrets.known.clone_from(&sightings.marked);
        for log in &logs {
            secrets::learn(log, &mut secrets.known)?;
        }
        // Besides the known secrets, redact as a precaution the values that a plan may be hiding.
        sensitive::presume(&logs, &sightings, Presumption::WherePlansHide, &mut secrets);
        Ok(ParsedLog {
            logs,
            timings,
            damage,
            sightings: Box::new(sightings),
            secrets,
            dumps: Vec::new(),
        })
    }

    /// Reads what `terraform show -json` prints.
    pub(crate) fn of_plan(document: &str) -> Result<ParsedLog> {
        ParsedLog::of_plan_dumping(document, None)
    }

    pub(crate) fn of_plan_dumping(document: &str, dumped: Option<Stage>) -> Result<ParsedLog> {
        let mut builder = Builder::default();
        builder.dump = dumped.map(Dump::new);
        let commands = read_plan(document, 1, &mut builder)?;
        let dumps = Vec::from_iter(builder.dump);
        Ok(ParsedLog {
            dumps,
            ..ParsedLog::new(commands, BTreeSet::new(), Sightings::default())?
        })
    }

    pub(crate) fn conclude(self, secrets: &Secrets, user_rules: &Arc<UserRules>) -> Run {
        let ParsedLog {
            logs,
            timings,
            damage,
            ..
        } = self;
        // If lines were wrapped or mixed up, keep only the facts that an instance exists or has an
        // action. Clearing `coverage` means that a missing fact proves nothing.
        let is_garbled =
            damage.contains(&Damage::HardWrapped) || damage.contains(&Damage::UnitsMixed);
        let mut commands = conclude::commands(logs, timings, secrets, user_rules);
        if is_garbled {
            for command in &mut commands {
                command.capture.is_lossy = true;
                let facts = &mut command.facts;
                facts.coverage = Arc::default();
                facts.calls.clear();
                facts.table = facts
                    .table
                    .cloned()
                    .filter(|(key, _)| key.fact_kind.shows_instance())
                    .collect();
            }
        }
        Run {
            commands,
            damage,
            ..Run::default()
        }
    }
}

impl Streams {
    fn line(&mut self, line: &Line<'_>) -> Result<(), LimitExceeded> {
        self.last_line = line.number;
        self.sightings.line(line.number, line.text);
        if self.acceptance.is_none() && go_test::starts_acceptance_test(line.text) {
            self.acceptance = Some(Default::default());
        }
        if let Some(mut acceptance) = self.acceptance.take() {
            let (assembler, sorter) = &mut *acceptance;
            let text = match line.foreign {
                None | Some(ForeignLine::TaggedError) => line.text,
                Some(_) => input::BREAK,
            };
            assembler.line(line.number, text, &mut |number, entry| {
                self.test_entry(number, entry, sorter)
            })?;
            if line.foreign == Some(ForeignLine::Notice) {
                sorter.notice(line.text, line.number);
            }
            self.acceptance = Some(acceptance);
            return Ok(());
        }
        self.select_stream(line);
        let Stream {
            assembler,
            reader,
            builder,
            plans,
        } = &mut self.by_label[self.current];
        // The JSON of a saved plan is set aside, to be read as a command of its own at the end.
        let is_plan_json = !reader.is_in_value() && plans.take(line.number, line.text)?;
        // A line that looks like another program's is replaced by a marker, unless it is part of a
        // value or a message that Terraform is printing. The marker `BREAK` ends any error or
        // warning that is being read. An `Elision` is a line such as `...`, and a `Notice` is a
        // message from a CI runner or a shell.
        let failed_step;
        let mut starts_step = false;
        let text = if is_plan_json {
            input::BREAK
        } else {
            match line.foreign {
                Some(_) if reader.is_in_value() => line.text,
                Some(ForeignLine::Elision) if reader.is_in_message() => line.text,
                Some(ForeignLine::Elision) => input::ELISION,
                Some(ForeignLine::Notice) if reader.is_quoted(line.text) => line.text,
                Some(foreign) if is_failed_step(foreign, line.text, &reader.job_step) => {
                    failed_step = [
                        terraform::FAILED_STEP,
                        line.text.trim_start_matches("Error: "),
                    ]
                    .concat();
                    &failed_step
                }
                Some(ForeignLine::Notice) => {
                    starts_step = reader.job_step.notice(line.text);
                    input::BREAK
                }
                Some(ForeignLine::SizeLimit) => {
                    self.damage.insert(Damage::SizeLimit);
                    input::BREAK
                }
                None | Some(ForeignLine::TaggedError) => {
                    terraform::without_log_level_warning(line.text)
                }
            }
        };
        reader
            .line_ends
            .add(line.number, line.padding, line.carriage_returns);
        // A line of a heredoc may look like a log record, so it bypasses the assembler, which
        // groups lines into records.
        if reader.is_in_value() && assembler.is_verbatim(text) {
            return read_entry(line.number, Entry::Text(text), reader, builder);
        }
        assembler.line(line.number, text, &mut |number, entry| {
            read_entry(number, entry, reader, builder)
        })?;
        if starts_step {
            builder.note_next_step();
        }
        Ok(())
    }

    fn test_entry(
        &mut self,
        line: LineNumber,
        entry: Entry<'_>,
        sorter: &mut TestSorter,
    ) -> Result<(), LimitExceeded> {
        let index = match sorter.sort(line, &entry) {
            Destination::Nowhere => return Ok(()),
            Destination::Shared => 0,
            Destination::Test(name) => {
                let name = name.to_owned();
                self.open_test(&name, sorter)
            }
        };
        let Stream {
            reader, builder, ..
        } = &mut self.by_label[index];
        read_entry(line, entry, reader, builder)
    }

    fn open_test(&mut self, name: &str, sorter: &TestSorter) -> usize {
        let is_new = !self.by_label.contains_key(name);
        let index = self.open(name);
        if is_new {
            sorter.begin(name, &mut self.by_label[index].builder);
        }
        index
    }

    /// Gives each acceptance test its result, and drops those that only group subtests.
    fn conclude_tests(&mut self) -> Result<(), LimitExceeded> {
        let Some((mut assembler, mut sorter)) = self.acceptance.take().map(|boxed| *boxed) else {
            return Ok(());
        };
        assembler.finish(&mut |number, entry| self.test_entry(number, entry, &mut sorter))?;
        let tests = sorter.tests();
        for name in &tests {
            let index = self.open_test(name, &sorter);
            sorter.conclude(name, &mut self.by_label[index].builder);
        }
        let kept: foldhash::HashSet<_> = tests.into_iter().collect();
        self.by_label.retain(|label, stream| {
            !stream.builder.is_acceptance_test() || kept.contains(label.as_str())
        });
        self.has_units = true;
        Ok(())
    }

    /// Makes `current` the stream that a line belongs to.
    fn select_stream(&mut self, line: &Line<'_>) {
        if let Some(project) = input::atlantis_project(line.text) {
            self.has_units = true;
            self.current = self.open(&project);
        } else if !line.prefix.is_empty() {
            self.select_by_prefix(line);
        }
    }

    fn select_by_prefix(&mut self, line: &Line<'_>) {
        input::stream_label(line.prefix, &mut self.label);
        // Stream 0 has the empty label. Once there are other streams, a line whose prefix gives no
        // label stays in the current stream, unless it starts a command.
        if let Some(index) = self.by_label.get_index_of(&self.label)
            && (index > 0 || self.by_label.len() == 1)
        {
            self.current = index;
            return;
        }
        // A new label opens a stream only on a line that starts a command, because a prefix may
        // also be a thread name or other noise.
        if terraform::opens_stream(line.text, self.by_label[self.current].builder.has_records()) {
            self.has_units |= input::names_unit(line.prefix);
            self.current = self.open(&self.label.clone());
        }
    }

    fn open(&mut self, label: &str) -> usize {
        self.by_label.get_index_of(label).unwrap_or_else(|| {
            let mut stream = Stream::default();
            stream.builder.dump = self.dumped.map(Dump::new);
            self.by_label.insert_full(label.to_owned(), stream).0
        })
    }
}

fn is_failed_step(foreign: ForeignLine, text: &str, step: &terraform::JobStep) -> bool {
    match foreign {
        ForeignLine::Notice => step.fails_with(text),
        ForeignLine::TaggedError => step.is_other_action(),
        ForeignLine::SizeLimit | ForeignLine::Elision => false,
    }
}

/// Reads a plan's JSON. `builder` is reset afterwards, except for its dump.
fn read_plan(json: &str, first_line: LineNumber, builder: &mut Builder) -> Result<Vec<PairedLog>> {
    terraform::read_document(json, first_line, builder)?;
    let mut filled = std::mem::take(builder);
    builder.dump = filled.dump.take();
    Ok(paired_commands(filled)?)
}

fn read_entry(
    line: LineNumber,
    entry: Entry<'_>,
    reader: &mut EventReader,
    builder: &mut Builder,
) -> Result<(), LimitExceeded> {
    if let Some(dump) = &mut builder.dump {
        dump.entry(line, &entry);
    }
    reader.entry(line, entry, builder)
}

fn paired_commands(builder: Builder) -> Result<Vec<PairedLog>, LimitExceeded> {
    let mut commands = Vec::new();
    for unpaired in builder.finish() {
        let mut log = unpaired.log;
        if log.name.is_empty() {
            log.name = ending::inferred_name(&log).to_owned();
        }
        pairing::pair(unpaired.messages, &mut log)?;
        attribution::attribute(&mut log);
        retries::link(&mut log.calls);
        commands.push(PairedLog {
            log,
            timings: unpaired.timings,
        });
    }
    Ok(commands)
}

/// Drops a command that repeats the one before it, as when someone pastes `crash.log` and then the
/// terminal output of the same invocation. The copy with terminal output is kept.
fn drop_second_copies(commands: &mut Vec<PairedLog>) {
    commands.dedup_by(|later, earlier| {
        let is_copy = is_same_command(&earlier.log, &later.log);
        if is_copy && later.log.has_ui() && !earlier.log.has_ui() {
            std::mem::swap(later, earlier);
        }
        is_copy
    });
}

/// Whether two commands are copies of one invocation. They must start at the same time with the
/// same arguments, and either both crash or have the same content.
fn is_same_command(earlier: &CommandLog, later: &CommandLog) -> bool {
    let Some(((start, end), (later_start, later_end))) = earlier.times.zip(later.times) else {
        return false;
    };
    if start != later_start || earlier.unit != later.unit || earlier.arguments != later.arguments {
        return false;
    }
    if earlier.panic.is_some() && later.panic.is_some() {
        return true;
    }
    // If all records have one timestamp, equal times are no evidence of a copy.
    start < end
        && end == later_end
        && later.last_line - later.first_line == earlier.last_line - earlier.first_line
        && later.texts == earlier.texts
        && later.values.has_same_texts(&earlier.values)
        && later.vertices.keys().eq(earlier.vertices.keys())
        && later.diagnostics.len() == earlier.diagnostics.len()
}
