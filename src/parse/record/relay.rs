//! Extracts a plugin's own record from the record in which Terraform relays it.
//!
//! Terraform reads what each plugin writes and logs it again under a header of its own. The inner
//! record has the real level and message. Terraform splits a plugin's very long line into several
//! records, and this module puts the pieces together again.
//!
//! A plugin writes either plain lines or structured records, which can have `key=value` fields.
//! Terraform adds a last field, `timestamp`, to each structured record that it relays.
//!
//! ```text
//! 2024-05-01T10:00:00.123Z [DEBUG] provider.terraform-provider-x: [WARN] slow
//! ```

use indexmap::IndexMap;

use super::header::{self, Header, TornRecord};
use super::{Entry, Record, TakeEntry, before_timestamp_field, json};
use crate::model::LineNumber;
use crate::model::limits::{LimitExceeded, RECORD_BYTES};
use crate::model::text::{ByteSet, split_once};

/// A relayed line this long is taken to continue in the plugin's next line. Terraform reads plugin
/// output through a 64 KiB buffer, and logs each full buffer as a separate record. The limit is a
/// little under 64 KiB, to allow some slack.
const FULL_BUFFER: usize = 65_500;

#[derive(Default)]
pub(super) struct Relay {
    /// For each plugin, the first line number and the text so far of a line that the relay split.
    split_lines: IndexMap<String, (LineNumber, String)>,
}

impl Relay {
    /// Delivers a record of a text log.
    pub(super) fn text_record(
        &mut self,
        line: LineNumber,
        header: &Header<'_>,
        take: &mut TakeEntry<'_>,
    ) -> Result<(), LimitExceeded> {
        self.deliver_text(line, Record::from(header), take)
    }

    /// Delivers a record whose header is not whole at the start of its line: other text comes
    /// first, or the time has lost its start.
    pub(super) fn torn_record(
        &mut self,
        line: LineNumber,
        torn: &TornRecord<'_>,
        take: &mut TakeEntry<'_>,
    ) -> Result<(), LimitExceeded> {
        let mut record = Record::from(&torn.header);
        // `is_torn` is not set for every `TornRecord`, but only for one that cut other text short.
        record.is_torn = torn.interrupts;
        self.deliver_text(line, record, take)
    }

    fn deliver_text(
        &mut self,
        line: LineNumber,
        mut record: Record<'_>,
        take: &mut TakeEntry<'_>,
    ) -> Result<(), LimitExceeded> {
        let Some((plugin, text)) = split_plugin(record.text) else {
            return take(line, Entry::Record(&record));
        };
        record.plugin = Some(plugin);
        record.text = text;
        self.relayed(line, record, take)
    }

    /// Delivers a line of a JSON log. Returns `false`, and does nothing, if it is no JSON record.
    pub(super) fn json_line(
        &mut self,
        line: LineNumber,
        text: &str,
        take: &mut TakeEntry<'_>,
    ) -> Result<bool, LimitExceeded> {
        let relayed_by = None;
        self.deliver_json(line, text, relayed_by, take)
    }

    /// Like `json_line`. `relayed_by` is the plugin, if `text` was the message of another record.
    fn deliver_json(
        &mut self,
        line: LineNumber,
        text: &str,
        relayed_by: Option<&str>,
        take: &mut TakeEntry<'_>,
    ) -> Result<bool, LimitExceeded> {
        let Some(json::JsonLine {
            fields,
            has_lost_line_breaks,
        }) = json::parse(text)
        else {
            return Ok(false);
        };
        if has_lost_line_breaks {
            return Err(LimitExceeded::Joined(line));
        }
        let Some(message) = json::get(&fields, "@message") else {
            return Ok(false);
        };
        let module = json::get(&fields, "@module").unwrap_or_default();
        // `terraform.ui` or `tofu.ui` marks the output of `-json`, which is not a log record.
        if module.ends_with(".ui") {
            let Ok(message) = serde_json::from_str(text) else {
                return Ok(false);
            };
            take(line, Entry::Machine(&message))?;
            return Ok(true);
        }

        let time = json::get(&fields, "@timestamp").unwrap_or_default();
        let level = json::get(&fields, "@level").and_then(|name| header::level_named(&name));
        let mut record = Record {
            time: &time,
            level,
            plugin: None,
            text: &message,
            json_fields: Some(&fields),
            continues: false,
            is_torn: false,
        };
        // Whether a plugin wrote a structured record, as opposed to a plain line. The signs are
        // that the JSON came inside another record, or has a `timestamp` or `tf_req_id` field.
        // `@module` is no reliable sign, because a provider can set it to any name.
        let is_structured = relayed_by.is_some()
            || fields
                .iter()
                .any(|(key, _)| matches!(*key, "timestamp" | "tf_req_id"));
        // `provider.stdio` is Terraform's own logger for the plugins' output streams, and does not
        // name a plugin's binary.
        let binary = module
            .strip_prefix("provider.")
            .filter(|name| *name != "stdio");
        let plugin = relayed_by.or(binary);
        if is_structured {
            record.plugin = Some(plugin.unwrap_or(&module));
            let mut record = without_own_header(record);
            // Some providers log an HTTP dump one line at a time. Each line is a structured record
            // to which the provider added no fields. Only such a record, from a plugin whose binary
            // is known, can continue the last message.
            record.continues &=
                plugin.is_some() && fields.iter().all(|(key, _)| is_standard_key(key));
            take(line, Entry::Record(&record))?;
        } else if plugin.is_some() {
            record.plugin = plugin;
            self.relayed(line, record, take)?;
        } else if module.is_empty() {
            take(line, Entry::Record(&record))?;
        } else {
            // A text log has the module before the message, so put it there.
            let text = &format!("{module}: {message}");
            take(line, Entry::Record(&Record { text, ..record }))?;
        }
        Ok(true)
    }

    /// Delivers the split lines whose last piece never came.
    pub(super) fn finish(&mut self, take: &mut TakeEntry<'_>) -> Result<(), LimitExceeded> {
        for (plugin, (line, text)) in std::mem::take(&mut self.split_lines) {
            let header = Header {
                time: "",
                level: None,
                rest: &text,
            };
            let mut record = Record::from(&header);
            record.plugin = Some(&plugin);
            take(line, Entry::Record(&innermost(record)))?;
        }
        Ok(())
    }

    /// Delivers a plugin's record, or holds it back if it is only a piece of a long line.
    fn relayed(
        &mut self,
        line: LineNumber,
        record: Record<'_>,
        take: &mut TakeEntry<'_>,
    ) -> Result<(), LimitExceeded> {
        if let Some(before) = before_timestamp_field(record.text) {
            // This is a structured record, and `timestamp` comes last, so no piece is missing. The
            // record continues the last message only if `timestamp` is its only field, as when a
            // provider logs an HTTP dump one line at a time.
            let mut record = without_own_header(record);
            record.continues &= before.ends_with(b":");
            return take(line, Entry::Record(&record));
        }
        let plugin = record.plugin.unwrap_or("");
        let has_more_pieces = record.text.len() >= FULL_BUFFER;
        // The usual case: a whole line of plain text, with no earlier piece waiting.
        if !has_more_pieces
            && !record.text.starts_with("{\"@")
            && !self.split_lines.contains_key(plugin)
        {
            return take(line, Entry::Record(&innermost(record)));
        }

        let (line, mut whole) = self
            .split_lines
            .shift_remove(plugin)
            .unwrap_or((line, String::new()));
        whole.push_str(record.text);
        let is_json = whole.starts_with("{\"@");
        if whole.len() > RECORD_BYTES {
            return Err(LimitExceeded::Record(line));
        }
        if is_json && whole.ends_with('}') && self.deliver_json(line, &whole, Some(plugin), take)? {
            return Ok(());
        }
        if has_more_pieces {
            self.split_lines.insert(plugin.to_owned(), (line, whole));
            return Ok(());
        }
        let record = Record {
            text: &whole,
            ..record
        };
        take(line, Entry::Record(&innermost(record)))
    }
}

/// Whether a key of a JSON record is added by the logging itself, and is not a field that the
/// plugin chose to log.
fn is_standard_key(key: &str) -> bool {
    matches!(
        key,
        "@level" | "@message" | "@module" | "@timestamp" | "timestamp"
    )
}

/// Whether a record comes from a named logger, whose messages have fields. `text` follows the
/// record's header, and would start with the logger's name.
pub(super) fn has_logger(text: &str) -> bool {
    match text.as_bytes().first() {
        Some(b'p') if text.starts_with("provider.") || text.starts_with("plugin.terraform-") => {
            true
        }
        // Any lower-case letter but `v`, which is left out for speed: `vertex` records are half of
        // a TRACE log.
        Some(b'a'..=b'u' | b'w'..=b'z') => {
            in_process_logger(text).is_some() || text.starts_with("backend-")
        }
        _ => false,
    }
}

/// Splits `provider.BINARY: text`, `provisioner.BINARY: text`, `plugin.BINARY: text` and the oldest
/// form, `plugin: BINARY: text`. The result is the plugin's name and the text. A text with none of
/// these starts goes to [`in_process_logger`].
fn split_plugin(text: &str) -> Option<(&str, &str)> {
    let named = text
        .strip_prefix("provider.")
        .or_else(|| text.strip_prefix("plugin."))
        .or_else(|| text.strip_prefix("plugin: "))
        .or_else(|| text.strip_prefix("provisioner."));
    let Some(named) = named else {
        return in_process_logger(text);
    };
    let end = memchr::memchr2(b':', b' ', named.as_bytes()).unwrap_or(named.len());
    let (plugin, rest) = named.split_at(end);
    // Other names, as in `provider.stdio`, are Terraform's own loggers.
    let is_binary = plugin.starts_with("terraform") || plugin.starts_with("tofu");
    let rest = if rest.is_empty() {
        rest
    } else {
        rest.strip_prefix(':')?
    };
    is_binary.then(|| (plugin, rest.strip_prefix(' ').unwrap_or(rest)))
}

/// Splits off the logger name of a provider in an acceptance test, as in `sdk.proto: text`. There
/// the provider runs inside the test process, so its records are not relayed.
fn in_process_logger(text: &str) -> Option<(&str, &str)> {
    const NAME_BYTES: ByteSet = ByteSet::DIGITS.with_range(b'a', b'z').with(b"._-");
    // A shortcut for Terraform's commonest records.
    if text.starts_with("vertex ") {
        return None;
    }
    let (logger, rest) = text.split_at(NAME_BYTES.span(text.as_bytes()));
    let rest = rest.strip_prefix(": ")?;
    // A state backend, such as `backend-s3`, is part of Terraform and not a provider.
    if logger.starts_with("backend-") {
        return None;
    }
    // Terraform's own messages can also start with `word: `, so ask for a sign of a provider: the
    // SDK's logger, an `HTTP Request` or `HTTP Response` message, or an RPC id.
    (logger.starts_with("sdk.") || rest.starts_with("HTTP Re") || rest.contains(" tf_req_id="))
        .then_some((logger, rest))
}

/// The record that a plugin wrote as a plain line.
fn innermost(mut record: Record<'_>) -> Record<'_> {
    // A built-in plugin puts its name first: `aws-provider (internal) 2017/02/21 ...`.
    if let Some((name, rest)) = split_once(record.text, " ")
        && let Some(text) = rest.strip_prefix("(internal) ")
    {
        record.plugin = Some(name);
        record.text = text;
    }
    without_own_header(record)
}

/// Strips the plugin's own header and takes its level, which is the real one. A line that has no
/// such header is marked as continuing the plugin's last message.
fn without_own_header(mut record: Record<'_>) -> Record<'_> {
    if let Some(header) = header::parse(record.text) {
        record.level = header.level.or(record.level);
        record.text = header.rest;
    } else if let Some((level, text)) = header::split_level(record.text) {
        record.level = Some(level);
        record.text = text;
    } else {
        record.continues = true;
    }
    record
}
