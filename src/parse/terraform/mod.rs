//! The third stage of reading: turns log records and terminal output into events.
//!
//! Terraform and OpenTofu word the same thing differently from release to release. All of that
//! wording is in this module, one topic to a file, so later stages see only an `Event`.
//! `EventReader` passes each entry (a log record, a `-json` message or a line of other text) to the
//! reader for its topic.
//!
//! A stream is the part of a log that comes from one source, such as one Terragrunt unit. A
//! record's header is its timestamp and level.

pub(crate) mod addresses;
mod ci_job;
mod command;
mod core;
mod crash;
mod document;
mod edits;
mod errors;
mod event;
pub(crate) mod flags;
pub(crate) mod go_test;
mod ignored_records;
mod invocations;
mod json_values;
mod line_ends;
pub(crate) mod messages;
mod prompts;
mod provider;
mod provider_config;
pub(crate) mod reasons;
mod refresh_only;
pub(crate) mod releases;
pub(crate) mod sdk_warnings;
pub(crate) mod stack_frames;
mod start_up;
pub(crate) mod state_edits;
mod state_upgrades;
pub(crate) mod subcommands;
mod timing;
mod ui;

pub(crate) use self::ci_job::{JobStep, names_terraform};
pub(crate) use self::command::{
    EXIT_STATUS, RECORDED, WORKING_DIRECTORY, WORKSPACE, without_log_level_warning,
};
pub(crate) use self::crash::{LoggedFrame, Panic, relevant_frames};
#[cfg(feature = "cli")]
pub(crate) use self::document::plan_shape;
pub(crate) use self::document::{EmbeddedPlans, is_document, read_document};
pub(crate) use self::event::*;
pub(crate) use self::ignored_records::{IGNORED_RECORDS, SkippedRecords};
pub(crate) use self::ui::test::RAN;
use crate::model::limits::LimitExceeded;
use crate::model::text::{begins, has_capital_or_at};
use crate::model::{Level, LineNumber};
use crate::parse::record::{self, Entry, Record};

/// Marks a CI runner's notice of a failed step. The marker goes before the notice, so that no
/// reader takes the notice for a Terraform error.
pub(crate) const FAILED_STEP: &str = "\u{c}!";

/// Whether a line is known to be part of a log record with no prefix from another program.
/// `follows_bare` is the answer for the line before it.
pub(crate) fn is_bare(line: &str, follows_bare: bool) -> bool {
    record::is_bare_record(line)
        || (follows_bare && (record::is_later_line(line) || core::names_node_type(line)))
}

/// Where Terraform's own text starts in a line that another program, such as a CI runner, may have
/// prefixed.
pub(crate) fn find_start(line: &str) -> Option<usize> {
    // A value inside a resource of a plan is not searched for a start.
    if is_signed_value(line) {
        return None;
    }
    // Nor is a line of a record's multi-line field, such as `  | {"name": "web"}`.
    if line.starts_with("  | ") {
        return None;
    }
    // The `Invalid log level` warning before a record is Terraform's own, and not a prefix.
    if without_log_level_warning(line).len() < line.len() {
        return Some(0);
    }
    let is_graph_dump = || core::names_node_type(line) && !record::is_record(line);
    // Every recognisable start has a capital letter or the `@` of a JSON record.
    if !has_capital_or_at(line) || is_graph_dump() {
        return None;
    }
    let start = record::find_start(line)
        .or_else(|| ui::find_start(line))
        .or_else(|| go_test::find_start(line))?;
    // A provisioner can run Terraform too. What it prints after `a_b.c (local-exec): ` is not part
    // of this log.
    (!line[..start].contains("-exec): ")).then_some(start)
}

/// Whether a line is a value inside a resource of a plan, such as `+ name = "web"` after six or
/// more spaces.
fn is_signed_value(line: &str) -> bool {
    let text = line.strip_prefix("      ").map(str::trim_ascii_start);
    matches!(
        text.map(str::as_bytes),
        Some([b'+' | b'-' | b'~', b' ', ..])
    )
}

/// Whether a line can be the first of a new stream. In a log that has records, only the record
/// `Terraform version: ...` can start one.
pub(crate) fn opens_stream(line: &str, has_records: bool) -> bool {
    command::is_header(line) || (!has_records && ui::find_start(line).is_some())
}

/// Whether a record is the version line with which Terraform starts a command's log.
pub(crate) fn starts_command(record: &Record<'_>) -> bool {
    record.plugin.is_none() && command::header(record.text).is_some()
}

/// Reads one stream's entries in order.
#[derive(Default)]
pub(crate) struct EventReader {
    crash: crash::CrashReader,
    core: core::CoreReader,
    provider: provider::ProviderReader,
    ui: ui::UiReader,
    machine: ui::MachineReader,
    prompts: prompts::Prompts,
    deleted_objects: refresh_only::DeletedObjects,
    /// The line number of the record that some releases log before a command's version line.
    preamble: Option<LineNumber>,
    pub job_step: JobStep,
    pub skipped_records: SkippedRecords,
    pub line_ends: line_ends::LineEnds,
}

impl EventReader {
    pub(crate) fn entry(
        &mut self,
        line: LineNumber,
        entry: Entry<'_>,
        sink: &mut impl Sink,
    ) -> Result<(), LimitExceeded> {
        let out = &mut Out { line, sink };
        let trailing_space = self.line_ends.take(line);
        match entry {
            Entry::Record(record) => self.record(record, out),
            Entry::Machine(message) => {
                self.machine.message(message, out);
                Ok(())
            }
            Entry::Text(text) => match trailing_space {
                // In a heredoc, trailing white space is part of the value, so put it back.
                Some(end) if self.ui.is_in_value() => self.text(&format!("{text}{end}"), out),
                _ => self.text(text, out),
            },
        }
    }

    /// Whether the next line is inside a heredoc, and so is part of a value whatever it looks like.
    pub(crate) fn is_in_value(&self) -> bool {
        self.ui.is_in_value()
    }

    /// Whether an error or a warning in the terminal output is being read.
    pub(crate) fn is_in_message(&self) -> bool {
        self.ui.is_in_message()
    }

    /// Whether a line is script output quoted by the error being read, even if it looks like a CI
    /// runner's notice.
    pub(crate) fn is_quoted(&self, text: &str) -> bool {
        self.ui.is_quoted(text)
    }

    /// Delivers whatever was still waiting for more lines.
    pub(crate) fn finish(&mut self, line: LineNumber, sink: &mut dyn Sink) {
        let out = &mut Out { line, sink };
        self.core.end_record(out);
        self.provider.finish(out);
        self.ui.finish(out);
        self.crash.finish(out);
    }

    fn record(&mut self, record: &Record<'_>, out: &mut Out<'_>) -> Result<(), LimitExceeded> {
        self.core.end_record(out);
        self.provider.end_record(out);
        if record.plugin.is_none()
            && let Some((tool, version)) = command::header(record.text)
        {
            self.start_command(tool, version, out)?;
        } else if command::is_preamble(record.text) {
            self.preamble = Some(out.line);
            return Ok(());
        }
        // After a panic, old releases print the records again. Skip the copies.
        if self.crash.is_reprinting() {
            return Ok(());
        }
        out.sink.record(out.line, record);
        self.ui.note_record();

        match record.plugin {
            Some(plugin) => self.plugin_record(plugin, record, out)?,
            None => self.core_record(record, out),
        }
        Ok(())
    }

    /// Ends the previous command and resets the readers. `rest` is what follows
    /// `Terraform version: `.
    fn start_command(
        &mut self,
        tool: &'static str,
        rest: &str,
        out: &mut Out<'_>,
    ) -> Result<(), LimitExceeded> {
        // Another record on the same line shows that the log has lost its line breaks.
        if record::find_start(rest).is_some() {
            return Err(LimitExceeded::Joined(out.line));
        }
        self.finish(out.line, out.sink);
        let first_line = self.preamble.unwrap_or(out.line);
        let version = rest.split_whitespace().next().unwrap_or("");
        *self = EventReader {
            core: core::CoreReader::of_release(version),
            skipped_records: std::mem::take(&mut self.skipped_records),
            job_step: std::mem::take(&mut self.job_step),
            line_ends: std::mem::take(&mut self.line_ends),
            ..EventReader::default()
        };
        // The version record shows that Terraform itself wrote this log, and not an acceptance
        // test.
        self.provider.has_core = true;
        out.sink.event(first_line, Event::Started { tool, version });
        Ok(())
    }

    fn core_record(&mut self, record: &Record<'_>, out: &mut Out<'_>) {
        // A record normally ends the diagnostic being read. But before 0.15, Terraform ran under a
        // wrapper process that copied the log and the terminal output separately, so a record could
        // land inside a diagnostic. The old header identifies those releases.
        if !record.has_old_header() {
            self.ui.end_message(out);
        }
        // A fast path: `vertex` records are half of a TRACE log, and none is ignored.
        if record.text.starts_with("vertex ") {
            return self.core.record(record, out);
        }
        start_up::read(record.text, out);
        timing::read(record.text, out);
        reasons::in_record(record.text, out);
        provider_config::read(record.text, out);
        state_upgrades::read(record.text, out);
        prompts::in_record(record.text, out);
        self.deleted_objects.read(record.text, out);
        // The readers above all see the record. The readers below are tried in turn, until one
        // takes it.
        if !self.skipped_records.skips(record)
            && !core::read_graph(record.text, out)
            && !self.provider.unrelayed_record(record, out)
        {
            self.core.record(record, out);
        }
    }

    fn plugin_record(
        &mut self,
        plugin: &str,
        record: &Record<'_>,
        out: &mut Out<'_>,
    ) -> Result<(), LimitExceeded> {
        // Terraform relays a plugin's panic as raw lines. Such a line either has no header of its
        // own (`continues`), or is logged at a level other than TRACE.
        if record.continues {
            if self.crash.line(record.text, Some(plugin), out) {
                return Ok(());
            }
            // The wrapper process of old releases holds back a panic's text, but lets through the
            // start of the record that relays the panic. An error meant for the user can then
            // appear as that record's text.
            let text = crate::parse::input::without_bare_colour(record.text);
            if ui::opens_old_error(&text) {
                self.ui.line(&text, out)?;
                return Ok(());
            }
        } else if record.level != Some(Level::Trace)
            && self.crash.line(record.text, Some(plugin), out)
        {
            return Ok(());
        }
        self.provider
            .record(plugin, record, &mut self.skipped_records, out)
    }

    fn text(&mut self, text: &str, out: &mut Out<'_>) -> Result<(), LimitExceeded> {
        let may_be_graph = !self.ui.is_in_value() && !is_signed_value(text);
        if may_be_graph && self.core.is_graph_dump(text) {
            return Ok(());
        }
        if !self.ui.is_quoting_stack(text) && self.crash.line(text, None, out) {
            self.ui.end_message(out);
            return Ok(());
        }
        if self.provider.text(text)? || self.core.diff_dump_text(text, out) {
            return Ok(());
        }
        // A JSON message arrives here as text only if it could not be parsed.
        if begins(text, "{\"@level\"") && !self.ui.is_in_value() {
            out.emit(Event::Milestone(Milestone::BrokenMessage));
        }
        if let Some(words) = text.strip_prefix(FAILED_STEP) {
            self.ui.finish(out);
            out.emit(Event::StepFailed(self.job_step.fail(words)));
            return Ok(());
        }
        if !self.ui.is_in_block() {
            self.prompts.in_output(text, out);
        }
        if self.ui.line(text, out)? {
            self.core.end_record_at_output(out);
            self.job_step.note_terraform_output();
        } else if !self.core.text(text) {
            self.job_step.output(text);
            self.ui.unknown_line(text, out);
        }
        Ok(())
    }
}
