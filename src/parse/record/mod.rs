//! The second stage of reading: groups lines into log records.
//!
//! A record is one log entry, which may span several lines. Go's standard log format, the text of
//! the hclog library and JSON all give the same `Record`. So does a plugin's record that Terraform
//! relays (logs again under its own header), and a record that starts in the middle of another
//! line. Other lines are passed on as text.

mod fields;
mod header;
mod json;
mod relay;

use std::borrow::Cow;

pub(crate) use self::fields::RecordFields;
use self::header::Header;
pub(crate) use self::header::{Clock, after_time, find_start, is_bare_record, is_record};
use crate::model::limits::{LimitExceeded, RECORD_BYTES};
use crate::model::{Level, LineNumber};

pub(crate) enum Entry<'a> {
    Record(&'a Record<'a>),
    /// A line that is not a record: text for the user, or the rest of a multi-line message.
    Text(&'a str),
    /// A message of the `-json` user interface.
    Machine(&'a serde_json::Value),
}

#[derive(Clone)]
pub(crate) struct Record<'a> {
    /// Empty if the timestamp was lost, as when another writer's output cut into the line.
    pub time: &'a str,
    pub level: Option<Level>,
    /// The plugin that wrote it, or `None` for Terraform itself.
    pub plugin: Option<&'a str>,
    /// The message. In a text log it still includes the `key=value` fields: most records are
    /// ignored, so the fields are split off only on request.
    pub text: &'a str,
    pub json_fields: Option<&'a [json::JsonField<'a>]>,
    /// A plugin's line that has no header of its own, and so continues that plugin's last message.
    pub continues: bool,
    /// The record starts in the middle of another line, and has cut that line's text short.
    pub is_torn: bool,
}

pub(crate) type TakeEntry<'a> = dyn FnMut(LineNumber, Entry<'_>) -> Result<(), LimitExceeded> + 'a;

impl<'a> Record<'a> {
    /// The message, and the fields that follow it.
    pub(crate) fn split(&self) -> (&'a str, RecordFields<'a>) {
        match self.json_fields {
            Some(fields) => (self.text, RecordFields::from_json(fields)),
            None => fields::split(self.text),
        }
    }

    /// Whether the message or a field contains `needle`. This does not parse the fields.
    pub(crate) fn mentions(&self, needle: &str) -> bool {
        self.text.contains(needle)
            || self
                .json_fields
                .into_iter()
                .flatten()
                .any(|(_, value)| value.get().contains(needle))
    }

    /// Whether the time is in Go's standard format, `2017/02/21 10:24:46`, used until
    /// Terraform 0.14.
    pub(crate) fn has_old_header(&self) -> bool {
        // The byte after the four digits of the year.
        self.time.as_bytes().get(4) == Some(&b'/')
    }
}

/// Turns one stream's lines into entries.
#[derive(Default)]
pub(crate) struct Assembler {
    /// A record is open while it may go on in the next lines. This holds the open record's first
    /// line and every line read since. Empty if no record is open.
    open: String,
    open_line: LineNumber,
    /// How many bytes of `open` certainly belong to the record. The lines after them are doubtful:
    /// they may be other output.
    certain_len: usize,
    relay: relay::Relay,
    /// The log has colour codes that lost their escape byte.
    has_bare_colour: bool,
}

impl Assembler {
    /// Takes the next line, and calls `take` with each entry that is now complete.
    pub(crate) fn line(
        &mut self,
        number: LineNumber,
        text: &str,
        take: &mut TakeEntry<'_>,
    ) -> Result<(), LimitExceeded> {
        if let Some(header) = header::parse(text) {
            self.close(take)?;
            if !may_continue(header.rest) {
                return self.relay.text_record(number, &header, take);
            }
            self.open.push_str(text);
            self.open_line = number;
            self.certain_len = text.len();
            return Ok(());
        }
        // `json_line` delivers the line if it is a JSON record, and returns whether it was.
        if text.starts_with("{\"@")
            && self.open.is_empty()
            && self.relay.json_line(number, text, take)?
        {
            return Ok(());
        }
        if self.open.is_empty() {
            return self.loose_line(number, text, take);
        }

        // The line may belong to the open record. That is certain if the line continues the
        // record's fields and no doubtful line came before. It is also certain if the line has
        // `timestamp` or `tf_req_id`, fields that only a record has. Then all the doubtful lines so
        // far belong to the record too.
        let continues_fields = self.certain_len == self.open.len() && fields::is_continuation(text);
        self.open.extend(["\n", text]);
        if self.open.len() > RECORD_BYTES {
            return Err(LimitExceeded::Record(self.open_line));
        }
        let is_last = ends_with_timestamp_field(text);
        if continues_fields || is_last || text.contains(" tf_req_id=") {
            self.certain_len = self.open.len();
        }
        if is_last { self.close(take) } else { Ok(()) }
    }

    /// Whether a line in a plan's heredoc is all part of the value. A heredoc can hold a script or
    /// a logger's configuration, so such a line may look like a record or hold colour codes. The
    /// line must be indented, no record may be open, and the log must have no colour codes that
    /// lost their escape byte.
    pub(crate) fn is_verbatim(&self, text: &str) -> bool {
        text.starts_with("    ") && self.open.is_empty() && !self.has_bare_colour
    }

    pub(crate) fn finish(&mut self, take: &mut TakeEntry<'_>) -> Result<(), LimitExceeded> {
        self.close(take)?;
        self.relay.finish(take)
    }

    /// Delivers the open record, then the lines that turned out not to be part of it.
    fn close(&mut self, take: &mut TakeEntry<'_>) -> Result<(), LimitExceeded> {
        if self.open.is_empty() {
            return Ok(());
        }
        let mut open = std::mem::take(&mut self.open);
        let (record, loose) = open.split_at(self.certain_len);
        if let Some(header) = header::parse(record) {
            self.relay.text_record(self.open_line, &header, take)?;
        }
        if !loose.is_empty() {
            let last_line = self
                .open_line
                .saturating_add(record.matches('\n').count() as LineNumber);
            // `loose` starts with the line break that ends the record, so its first piece is empty.
            for (text, offset) in loose.split('\n').zip(0..).skip(1) {
                let number = last_line.saturating_add(offset);
                let was_json_record =
                    text.starts_with("{\"@") && self.relay.json_line(number, text, take)?;
                if !was_json_record {
                    self.loose_line(number, text, take)?;
                }
            }
        }
        // Put the buffer back, to reuse its memory.
        open.clear();
        self.open = open;
        Ok(())
    }

    /// Delivers a line that has no header at its start and is not part of the open record.
    fn loose_line(
        &mut self,
        number: LineNumber,
        text: &str,
        take: &mut TakeEntry<'_>,
    ) -> Result<(), LimitExceeded> {
        // A line with no `[` has neither a colour code nor a level, so skip both searches.
        if memchr::memchr(b'[', text.as_bytes()).is_none() {
            return take(number, Entry::Text(text));
        }
        let text: Cow<'_, str> = crate::parse::input::without_bare_colour(text);
        self.has_bare_colour |= matches!(text, Cow::Owned(_));
        match header::find_torn(&text) {
            Some(torn) => self.relay.torn_record(number, &torn, take),
            None => take(number, Entry::Text(&text)),
        }
    }
}

/// Whether a line reads like a later line of a record with fields: `  key=` or `  | text`.
pub(crate) fn is_later_line(line: &str) -> bool {
    line.starts_with("  ") && fields::is_continuation(line)
}

/// Whether a record may continue on the next line. `rest` is the text after its header. A record is
/// kept open only for its fields, which can span lines. Only the records of a named logger, such as
/// `provider.NAME`, have fields. A record relayed from a plugin is complete once its `timestamp=`
/// field has come.
fn may_continue(rest: &str) -> bool {
    relay::has_logger(rest) && !ends_with_timestamp_field(rest)
}

/// Whether `text` ends in `timestamp=...`, the last field of a record relayed from a plugin.
fn ends_with_timestamp_field(text: &str) -> bool {
    before_timestamp_field(text).is_some()
}

/// What comes before a final `timestamp=...`, if `text` ends in one.
fn before_timestamp_field(text: &str) -> Option<&[u8]> {
    // The value is 24 bytes in UTC and 28 with an offset, or two more if it is quoted.
    [24, 28, 30, 26].into_iter().find_map(|value_len| {
        text.as_bytes()[..text.len().saturating_sub(value_len)].strip_suffix(b" timestamp=")
    })
}

impl<'a> From<&Header<'a>> for Record<'a> {
    fn from(header: &Header<'a>) -> Self {
        Record {
            time: header.time,
            level: header.level,
            plugin: None,
            text: header.rest,
            json_fields: None,
            continues: false,
            is_torn: false,
        }
    }
}

#[cfg(test)]
mod tests;
