//! Reads the records that plugins log: diagnostics, HTTP traffic and free-form messages.
//!
//! HTTP traffic is passed to `providers::http`, after any dump has been collected. A dump is a
//! request or a response in plain text, which spans several lines or records. A free-form message
//! becomes an `Event::Step`, with its fields sorted so that it can be compared between runs.
//!
//! Terraform relays a plugin's output into its own log, under the plugin's name. Two sources log
//! HTTP without being relayed, and get made-up plugin names: a state backend is `BACKEND`, and a
//! provider that runs inside an acceptance test is `IN_PROCESS`.

use indexmap::IndexMap;

use super::{
    Diagnostic, DiagnosticOrigin, Event, Milestone, Out, Owner, PartSign, SkippedRecords,
    addresses, command, go_test,
};
use crate::model::limits::{LimitExceeded, RECORD_BYTES};
use crate::model::{Level, LineNumber};
use crate::parse::providers::http::{self, CallSource, Logged};
use crate::parse::providers::{BACKEND, IN_PROCESS};
use crate::parse::record::{Record, RecordFields};

/// A step keeps at most this many of its record's fields.
const MAX_STEP_FIELDS: usize = 64;

#[derive(Default)]
pub(super) struct ProviderReader {
    /// For each plugin, the HTTP dump whose lines are still arriving.
    dumps: IndexMap<String, HttpDump>,
    /// The plugin whose dump was started by the latest record. Lines with no header (timestamp and
    /// level) are added to that dump.
    just_opened: Option<String>,
    /// Whether the log has Terraform's own version line. If so, AWS traffic with no plugin name
    /// comes from the old S3 backend, and not from a provider in an acceptance test.
    pub has_core: bool,
    /// The plugin of the last record. A provider's version is emitted only when the plugin changes.
    last_binary: String,
    /// A buffer for the text of a step, kept to save allocations.
    step: String,
}

struct HttpDump {
    line: LineNumber,
    source: CallSource,
    text: String,
}

impl ProviderReader {
    pub(super) fn record(
        &mut self,
        plugin: &str,
        record: &Record<'_>,
        skipped_records: &mut SkippedRecords,
        out: &mut Out<'_>,
    ) -> Result<(), LimitExceeded> {
        // A line that continues the plugin's last message is part of its dump, unless the line
        // starts a new request or response.
        if record.continues
            && !http::opens_specific_format(addresses::provider_name(plugin), record.text)
        {
            // The later lines of a built-in plugin's message lack the plugin's name. If only one
            // dump is open, they belong to that dump.
            let is_nameless = !plugin.contains("provider") && self.dumps.len() == 1;
            let dump = if is_nameless {
                self.dumps.values_mut().next()
            } else {
                self.dumps.get_mut(plugin)
            };
            if let Some(dump) = dump {
                // Drop the field that the logger appends to a message's last line.
                let split = record.text.rsplit_once(": timestamp=");
                return dump.extend(split.map_or(record.text, |(text, _)| text));
            }
        } else if !self.dumps.is_empty() {
            self.end_dump(plugin, out);
        }
        if self.last_binary != plugin {
            plugin.clone_into(&mut self.last_binary);
            super::core::read_binary(plugin, out);
        }
        // The SDK logs `Served request` from a deferred call, which also runs during a panic. The
        // record is ignored unless it mentions `runtime/panic.go`, which shows that the request
        // ended in a panic.
        let is_unwinding =
            record.text.starts_with("Served request") && record.mentions("runtime/panic.go");
        let mut is_ignored = || skipped_records.skips(record) || is_start_up_line(record.text);
        if is_unwinding || !is_ignored() {
            self.read(plugin, record, out);
        }
        Ok(())
    }

    /// Reads two kinds of record that Terraform did not relay from a plugin: a backend's records,
    /// and a provider's HTTP traffic in an acceptance test. Returns whether the record was of
    /// either kind.
    pub(super) fn unrelayed_record(&mut self, record: &Record<'_>, out: &mut Out<'_>) -> bool {
        let mut text = record.text;
        let plugin = if let Some(named) = text.strip_prefix("backend")
            && named.starts_with('-')
        {
            // `backend-s3: HTTP Request Sent`
            text = named.split_once(": ").map_or(named, |(_, text)| text);
            BACKEND
        } else if !http::recognises(IN_PROCESS, text) {
            return false;
        } else if self.has_core && (text.starts_with("[aws-sdk") || http::is_method_and_url(text)) {
            BACKEND
        } else {
            IN_PROCESS
        };
        self.read(
            plugin,
            &Record {
                text,
                ..record.clone()
            },
            out,
        );
        true
    }

    /// Adds a line with no header to the dump that was just started, and returns whether it did.
    pub(super) fn text(&mut self, text: &str) -> Result<bool, LimitExceeded> {
        let Some(dump) = self
            .just_opened
            .as_ref()
            .and_then(|plugin| self.dumps.get_mut(plugin))
        else {
            return Ok(false);
        };
        if super::ui::is_terraform_output(text) {
            self.just_opened = None;
            return Ok(false);
        }
        // An opening banner has a title in brackets, as in `---[ REQUEST ]------`.
        let is_closing_banner =
            (text.ends_with("------") || text.ends_with("======")) && !text.contains('[');
        dump.extend(text)?;
        if is_closing_banner {
            self.just_opened = None;
        }
        Ok(true)
    }

    /// Called at each new record. From then on, lines with no header are not part of the last dump.
    /// A dump that is not relayed (a backend's or an acceptance test's) is then complete.
    pub(super) fn end_record(&mut self, out: &mut Out<'_>) {
        self.just_opened = None;
        if !self.dumps.is_empty() {
            self.end_dump(BACKEND, out);
            self.end_dump(IN_PROCESS, out);
        }
    }

    pub(super) fn finish(&mut self, out: &mut Out<'_>) {
        for (_, dump) in self.dumps.drain(..) {
            dump.end(out);
        }
    }

    fn end_dump(&mut self, plugin: &str, out: &mut Out<'_>) {
        if let Some(dump) = self.dumps.shift_remove(plugin) {
            dump.end(out);
        }
    }

    fn read(&mut self, plugin: &str, record: &Record<'_>, out: &mut Out<'_>) {
        let (message, fields) = record.split();
        let source = call_source(plugin, &fields);
        // The method `record` lets this message through to report a request that ended in a panic.
        if message == "Served request" {
            out.emit(Event::Unwound {
                rpc: source.rpc.as_deref().unwrap_or(""),
            });
        } else if let Some(diagnostic) = diagnostic(plugin, message, &fields, &source) {
            out.emit(Event::Diagnostic(diagnostic));
        } else if !http::recognises(&source.provider, message) {
            self.emit_step(message, &fields, record.level, &source, out);
        } else if has_only_logger_fields(&fields) && !message.contains('\n') {
            // The dump is plain text and not in fields, so its other lines will follow separately.
            self.end_dump(plugin, out);
            self.just_opened = Some(plugin.to_owned());
            self.dumps.insert(
                plugin.to_owned(),
                HttpDump {
                    line: out.line,
                    source,
                    text: message.to_owned(),
                },
            );
        } else {
            http::read(
                &Logged {
                    message,
                    fields: &fields,
                    source: &source,
                },
                &mut |message| out.emit(Event::Http(message)),
            );
        }
        if plugin.starts_with(go_test::FRAMEWORK) {
            read_test_step(message, &fields, record.level, out);
        }
    }

    fn emit_step(
        &mut self,
        message: &str,
        fields: &RecordFields<'_>,
        level: Option<Level>,
        source: &CallSource,
        out: &mut Out<'_>,
    ) {
        // Leave out the fields that the logger and the SDK add to every record: `@caller`,
        // `timestamp`, `tf_req_id` and the like. Of the `tf_` fields, only those that end in
        // `_source` are kept.
        let is_informative = |key: &&str| {
            !key.starts_with(['@'])
                && (!key.starts_with("tf_") || key.ends_with("_source"))
                && *key != "timestamp"
        };
        let mut keys: Vec<_> = fields
            .keys()
            .filter(is_informative)
            .take(MAX_STEP_FIELDS)
            .collect();
        keys.sort_unstable();
        message.trim_end().clone_into(&mut self.step);
        for key in keys {
            let value = fields.get(key).unwrap_or_default();
            let quote = if value.contains(char::is_whitespace) {
                "\""
            } else {
                ""
            };
            self.step
                .extend([" ", key, "=", quote, value.trim_end(), quote]);
        }

        out.emit(Event::Step {
            owner: Owner::Provider {
                name: &source.provider,
                rpc: source.rpc.as_deref(),
                resource_type: source.resource_type.as_deref(),
            },
            level,
            text: &self.step,
        });
    }
}

impl HttpDump {
    fn extend(&mut self, line: &str) -> Result<(), LimitExceeded> {
        self.text.extend(["\n", line]);
        if self.text.len() > RECORD_BYTES {
            Err(LimitExceeded::Record(self.line))
        } else {
            Ok(())
        }
    }

    fn end(self, out: &mut Out<'_>) {
        let logged = Logged {
            message: &self.text,
            fields: &RecordFields::default(),
            source: &self.source,
        };
        http::read(&logged, &mut |message| {
            out.sink.event(self.line, Event::Http(message))
        });
    }
}

/// Whether a plugin's line is empty, or is one that a built-in plugin logs as it starts.
fn is_start_up_line(text: &str) -> bool {
    text.is_empty()
        || command::header(text).is_some()
        || text.starts_with("CLI args: ")
        || text.starts_with("plugin: ")
}

/// Whether a record has only the fields that the logger adds to every record.
fn has_only_logger_fields(fields: &RecordFields<'_>) -> bool {
    fields
        .keys()
        .all(|key| key == "timestamp" || key.starts_with('@'))
}

fn call_source(plugin: &str, fields: &RecordFields<'_>) -> CallSource {
    let address = fields.get("tf_provider_addr");
    let resource_type = match fields.get("tf_resource_type") {
        Some(name) => Some(name.into()),
        None => fields
            .get("tf_data_source_type")
            .map(|name| ecow::eco_format!("data.{name}")),
    };
    CallSource {
        provider: addresses::provider_name(address.as_deref().unwrap_or(plugin)).into(),
        rpc: fields
            .first_of(&["tf_req_id", "tf_backend.req_id"])
            .map(Into::into),
        resource_type,
    }
}

/// Reads the progress of an acceptance test.
fn read_test_step(
    message: &str,
    fields: &RecordFields<'_>,
    level: Option<Level>,
    out: &mut Out<'_>,
) {
    let number = fields.get("test_step_number").unwrap_or_default();
    let step = format!("step {number}");
    let message = message.trim_end_matches(':');
    if level == Some(Level::Error) {
        let text = fields.get("error").unwrap_or(message.into());
        let lines: Vec<_> = text.lines().map(str::to_owned).collect();
        let (first, rest) = lines
            .split_first()
            .map_or((message, &[][..]), |(first, rest)| (first, rest));
        let number = Some(&*number).filter(|number| !number.is_empty());
        for mut error in go_test::step_errors(first, rest, number, out) {
            error.origin = DiagnosticOrigin::Logged;
            if number.is_some() {
                error.source.insert(0, format!("in {step}"));
                out.emit(Event::Part(&step, PartSign::AtWork));
            }
            out.emit(Event::Diagnostic(error));
        }
    } else if message == "Starting TestStep" {
        out.emit(Event::Part(&step, PartSign::AtWork));
    } else if message == "Finished TestStep" {
        out.emit(Event::Part(&step, PartSign::Over(Some("pass"))));
    } else if message.starts_with("Skipping TestStep") {
        out.emit(Event::Part(&step, PartSign::Over(Some("skip"))));
    } else if message.starts_with("Finished TestCase") {
        out.emit(Event::Milestone(Milestone::OtherDone));
    }
}

/// The error or warning that a record reports, if it reports one.
fn diagnostic(
    plugin: &str,
    message: &str,
    fields: &RecordFields<'_>,
    source: &CallSource,
) -> Option<Diagnostic> {
    if plugin == BACKEND
        && let Some(error) = message.strip_prefix("request failed with unretryable error ")
    {
        let summary = error
            .split_once("api error ")
            .map_or(error, |(_, words)| words)
            .into();
        return Some(Diagnostic {
            origin: DiagnosticOrigin::Backend,
            summary,
            rpc: source.rpc.clone(),
            ..Diagnostic::default()
        });
    }
    Some(Diagnostic {
        origin: DiagnosticOrigin::Provider,
        summary: fields.get("diagnostic_summary")?.into(),
        is_warning: fields
            .get("diagnostic_severity")
            .is_some_and(|severity| severity == "WARNING"),
        detail: fields
            .get("diagnostic_detail")
            .unwrap_or_default()
            .into_owned(),
        resource_type: source.resource_type.clone(),
        rpc: source.rpc.clone(),
        ..Diagnostic::default()
    })
}
