//! Extracts a plugin's own record from the record in which Terraform relays it.
//!
//! Terraform reads what each plugin writes and logs it again under a header of its own. The inner
//! record has the real level and message. Long lines that the relay split are joined here too.
//!
//! ```text
//! 2024-05-01T10:00:00.123Z [DEBUG] provider.terraform-provider-x: [WARN] slow
//! ```

use indexmap::IndexMap;

use super::header::{self, Header};
use super::{Entry, Record, TakeEntry, ends_relayed_record, json};
use crate::model::LineNumber;
use crate::model::limits::{LimitExceeded, RECORD_BYTES};
use crate::model::text::split_once;

/// A relayed line this long is taken to continue in the plugin's next one. Terraform reads plugin
/// output through a 64 KiB buffer, and logs each full buffer as a separate record.
const FULL_BUFFER: usize = 65_500;

#[derive(Default)]
pub(super) struct Relay {
    /// For each plugin, the first line number and the text so far of a line that the relay split.
    split_lines: IndexMap<String, (LineNumber, String)>,
}

impl Relay {
    pub(super) fn text_record(
        &mut self,
        line: LineNumber,
        header: &Header<'_>,
        is_torn: bool,
        take: &mut TakeEntry<'_>,
    ) -> Result<(), LimitExceeded> {
        let mut record = Record::from(header);
        record.is_torn = is_torn;
        let Some((plugin, text)) = split_plugin(header.rest) else {
            return take(line, Entry::Record(&record));
        };
        record.plugin = Some(plugin);
        record.text = text;
        self.relayed(line, record, take)
    }

    /// Returns whether the line was a JSON record.
    pub(super) fn json_line(
        &mut self,
        line: LineNumber,
        text: &str,
        relayed_by: Option<&str>,
        take: &mut TakeEntry<'_>,
    ) -> Result<bool, LimitExceeded> {
        let Some(json::JsonLine { fields, is_joined }) = json::parse(text) else {
            return Ok(false);
        };
        if is_joined {
            return Err(LimitExceeded::Joined(line));
        }
        let Some(message) = json::get(&fields, "@message") else {
            return Ok(false);
        };
        let module = json::get(&fields, "@module").unwrap_or_default();
        if module.ends_with(".ui") {
            let Ok(message) = serde_json::from_str(text) else {
                return Ok(false);
            };
            return take(line, Entry::Machine(&message)).map(|()| true);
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
        // A provider can set `@module` to a name of its own in place of its binary's. Such a record
        // is still recognised by the relay's `timestamp` field, or by `tf_req_id`.
        let is_structured = relayed_by.is_some()
            || fields
                .iter()
                .any(|(key, _)| matches!(*key, "timestamp" | "tf_req_id"));
        let binary = module
            .strip_prefix("provider.")
            .filter(|name| *name != "stdio");
        let plugin = relayed_by.or(binary);
        if is_structured {
            record.plugin = Some(plugin.unwrap_or(&module));
            let mut record = innermost(record);
            record.continues &=
                plugin.is_some() && fields.iter().all(|(key, _)| is_header_key(key));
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
        if ends_relayed_record(record.text) {
            // Some providers log an HTTP dump one line at a time. Each of those lines has
            // `timestamp` as its only field.
            let mut record = innermost(record);
            record.continues &= ends_with_only_field(record.text);
            return take(line, Entry::Record(&record));
        }
        let plugin = record.plugin.unwrap_or("");
        let is_split = record.text.len() >= FULL_BUFFER;
        if !is_split && !record.text.starts_with("{\"@") && !self.split_lines.contains_key(plugin) {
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
        if is_json && whole.ends_with('}') && self.json_line(line, &whole, Some(plugin), take)? {
            return Ok(());
        }
        if is_split {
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

/// Whether a key of a JSON record is one that every relayed record has.
fn is_header_key(key: &str) -> bool {
    matches!(
        key,
        "@level" | "@message" | "@module" | "@timestamp" | "timestamp"
    )
}

/// Whether a record comes from a named logger, whose messages have fields.
pub(super) fn has_logger(text: &str) -> bool {
    match text.as_bytes().first() {
        Some(b'p') if text.starts_with("provider.") || text.starts_with("plugin.terraform-") => {
            true
        }
        // `v` is left out for speed: `vertex` records are half of a TRACE log.
        Some(b'a'..=b'u' | b'w'..=b'z') => {
            in_process_logger(text).is_some() || text.starts_with("backend-")
        }
        _ => false,
    }
}

/// Splits `provider.BINARY: text`, `plugin.BINARY: text` and the oldest form,
/// `plugin: BINARY: text`.
fn split_plugin(text: &str) -> Option<(&str, &str)> {
    let named = text
        .strip_prefix("provider.")
        .or_else(|| text.strip_prefix("plugin."))
        .or_else(|| text.strip_prefix("plugin: "));
    let Some(named) = named.or_else(|| text.strip_prefix("provisioner.")) else {
        return in_process_logger(text);
    };
    let end = memchr::memchr2(b':', b' ', named.as_bytes()).unwrap_or(named.len());
    let (plugin, rest) = named.split_at(end);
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
    if text.starts_with("vertex ") {
        return None;
    }
    let is_name_byte = |byte: &u8| {
        byte.is_ascii_lowercase() || byte.is_ascii_digit() || matches!(byte, b'.' | b'_' | b'-')
    };
    let (logger, rest) = text.split_at(memchr::memchr(b':', text.as_bytes())?);
    // Check from the end, which quickly rejects an address such as `a_b.c[0]`.
    if !logger.as_bytes().iter().rev().all(is_name_byte) {
        return None;
    }
    if logger.starts_with("backend-") {
        return None;
    }
    let rest = rest.strip_prefix(": ")?;
    (logger.starts_with("sdk.") || rest.starts_with("HTTP Re") || rest.contains(" tf_req_id="))
        .then_some((logger, rest))
}

/// Strips the plugin's own header and takes its level, which is the real one. A line that has no
/// such header is marked as continuing the plugin's last message.
fn innermost(mut record: Record<'_>) -> Record<'_> {
    // A built-in plugin puts its name first: `aws-provider (internal) 2017/02/21 ...`.
    if let Some((name, rest)) = split_once(record.text, " ")
        && let Some(text) = rest.strip_prefix("(internal) ")
    {
        record.plugin = Some(name);
        record.text = text;
    }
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

/// Whether `timestamp` is the only field of a record.
fn ends_with_only_field(text: &str) -> bool {
    let tail = &text.as_bytes()[text.len().saturating_sub(44)..];
    memchr::memchr_iter(b':', tail).any(|at| tail[at..].starts_with(b": timestamp="))
}
