//! Parses the time and level that start a log record, in Go's standard format and in that of hclog,
//! Terraform's logging library. The time and level together are the record's header.
//!
//! ```text
//! 2017/02/21 10:24:46 [DEBUG] message
//! 2024-05-01T10:00:00.123Z [INFO]  message
//! ```
//!
//! The bytes are matched by hand, for speed: every line of a log comes through here.

use crate::model::text::pattern;
use crate::model::{Level, Millis};

pub(super) struct Header<'a> {
    pub time: &'a str,
    pub level: Option<Level>,
    pub rest: &'a str,
}

/// The length of `2006/01/02 15:04:05`.
const GO_TIME_LEN: usize = 19;
/// The length of `2006-01-02T15:04:05.000Z`.
const UTC_TIME_LEN: usize = 24;
/// The length of `2006-01-02T15:04:05.000+0100`.
const ZONED_TIME_LEN: usize = 28;
const TIME_LENGTHS: [usize; 3] = [GO_TIME_LEN, UTC_TIME_LEN, ZONED_TIME_LEN];

/// The length of the time that `line` starts with, judged by where its punctuation is.
#[inline]
fn time_length(line: &str) -> Option<usize> {
    let bytes = line.as_bytes();
    if !matches!(bytes.first()?, b'1' | b'2') {
        return None;
    }
    if starts_like(bytes, b"????-??-??T??:??:??.???Z") {
        Some(UTC_TIME_LEN)
    } else if starts_like(bytes, b"????-??-??T??:??:??.????") {
        matches!(bytes[UTC_TIME_LEN - 1], b'+' | b'-').then_some(ZONED_TIME_LEN)
    } else if starts_like(bytes, b"????/??/?? ??:??:??") {
        bytes[GO_TIME_LEN - 1]
            .is_ascii_digit()
            .then_some(GO_TIME_LEN)
    } else {
        None
    }
}

/// Whether `bytes` start with `pattern`, in which `?` stands for any byte.
#[inline]
fn starts_like<const N: usize>(bytes: &[u8], pattern: &[u8; N]) -> bool {
    // `fold` has no early exit, unlike `all`, so the compiler can compare many bytes at once.
    bytes.first_chunk::<N>().is_some_and(|start| {
        let differences = start
            .iter()
            .zip(pattern)
            .fold(0, |differences, (byte, wanted)| {
                let mask = if *wanted == b'?' { 0 } else { u8::MAX };
                differences | ((byte ^ wanted) & mask)
            });
        differences == 0
    })
}

/// Parses the header at the start of `line`. Only Go's standard format may lack a level.
#[inline]
pub(super) fn parse(line: &str) -> Option<Header<'_>> {
    // A shortcut for the header of nearly every record in a large log.
    if starts_like(line.as_bytes(), b"2???-??-??T??:??:??.???Z [?????] ")
        && let Some((start, rest)) = line.split_at_checked(UTC_TIME_LEN + " [TRACE] ".len())
        && let Some((time, tag)) = start.split_at_checked(UTC_TIME_LEN)
        && (tag == " [TRACE] " || tag == " [DEBUG] ")
    {
        let is_trace = tag == " [TRACE] ";
        let level = Some(if is_trace { Level::Trace } else { Level::Debug });
        return Some(Header { time, level, rest });
    }
    parse_any(line, time_length(line)?)
}

fn parse_any(line: &str, time_length: usize) -> Option<Header<'_>> {
    let (time, rest) = line.split_at_checked(time_length)?;
    let rest = if rest.is_empty() {
        rest
    } else {
        rest.strip_prefix(' ')?
    };
    match split_level(rest) {
        Some((level, rest)) => Some(Header {
            time,
            level: Some(level),
            rest,
        }),
        None => (time_length == GO_TIME_LEN).then_some(Header {
            time,
            level: None,
            rest,
        }),
    }
}

/// Splits `[INFO]  message` into its level and the message.
#[inline]
pub(super) fn split_level(text: &str) -> Option<(Level, &str)> {
    const MAX_NAME_LEN: usize = "WARNING".len();
    /// hclog pads a shorter tag, such as `[INFO]`, to this width with a space.
    const PADDED_TAG_LEN: usize = "[DEBUG]".len();

    // The three commonest tags are matched directly, and the others by name.
    let (level, tag_len) = match text.as_bytes() {
        [b'[', b'T', b'R', b'A', b'C', b'E', b']', ..] => (Level::Trace, "[TRACE]".len()),
        [b'[', b'D', b'E', b'B', b'U', b'G', b']', ..] => (Level::Debug, "[DEBUG]".len()),
        [b'[', b'I', b'N', b'F', b'O', b']', ..] => (Level::Info, "[INFO]".len()),
        [b'[', b'E' | b'I' | b'W', ..] => {
            let name = text[1..]
                .split_once(']')
                .filter(|(name, _)| name.len() <= MAX_NAME_LEN)?
                .0;
            (level_named(name.trim_end())?, name.len() + "[]".len())
        }
        _ => return None,
    };
    let mut rest = text[tag_len..]
        .strip_prefix(' ')
        .unwrap_or(&text[tag_len..]);
    if tag_len < PADDED_TAG_LEN {
        rest = rest.strip_prefix(' ').unwrap_or(rest);
    }
    Some((level, rest))
}

pub(super) fn level_named(name: &str) -> Option<Level> {
    match name {
        "TRACE" | "trace" => Some(Level::Trace),
        "DEBUG" | "debug" => Some(Level::Debug),
        "INFO" | "info" => Some(Level::Info),
        "WARN" | "WARNING" | "warn" => Some(Level::Warn),
        "ERROR" | "ERR" | "error" => Some(Level::Error),
        _ => None,
    }
}

/// Whether a line certainly starts a record: it is JSON, or has both a time and a level. A time
/// alone is not enough, although [`parse`] accepts it.
pub(crate) fn is_record(line: &str) -> bool {
    line.starts_with("{\"@") || parse(line).is_some_and(|header| header.level.is_some())
}

/// Whether a line is a record that Terraform itself wrote. If a time follows the header, the header
/// may be a wrapper's: `2025/05/01 10:00:00 [INFO] 10:00:00.123 STDERR ...`.
#[inline]
pub(crate) fn is_bare_record(line: &str) -> bool {
    let Some(header) = parse(line) else {
        return line.starts_with("{\"@");
    };
    header.level.is_some()
        && !matches!(header.rest.as_bytes().trim_ascii_start(), [b'0'..=b'9', ..])
}

/// Where the first record in a line starts.
pub(crate) fn find_start(line: &str) -> Option<usize> {
    if is_record(line) {
        return Some(0);
    }
    memchr::memchr2_iter(b'[', b'{', line.as_bytes()).find_map(|at| {
        let is_json = ["{\"@level\"", "{\"@caller\""]
            .iter()
            .any(|start| line[at..].starts_with(start));
        if is_json {
            Some(at)
        } else {
            start_of_header(line, at)
        }
    })
}

/// The line without the time that starts its header. A line with no header is returned whole.
pub(crate) fn after_time(line: &str) -> &str {
    parse(line)
        .and_then(|header| line.strip_prefix(header.time))
        .unwrap_or(line)
}

/// A torn record: one that starts in the middle of a line, or whose time has lost its start.
pub(super) struct TornRecord<'a> {
    pub header: Header<'a>,
    /// The record was written into the middle of other output, and so cut that output's line short.
    pub interrupts: bool,
}

/// Finds a torn record in `line`. A record that is only quoted, by a provisioner, a diagnostic or a
/// planned string, is not returned.
pub(super) fn find_torn(line: &str) -> Option<TornRecord<'_>> {
    let at = memchr::memchr_iter(b'[', line.as_bytes())
        .find(|&at| split_level(&line[at..]).is_some())?;
    let is_quoted = line.contains("-exec): ") || line.trim_start().starts_with(['|', '│']);
    if is_quoted || is_planned_string(line) {
        return None;
    }
    // A whole header, with other text before it.
    if let Some(start) = start_of_header(line, at) {
        return Some(TornRecord {
            header: parse(&line[start..])?,
            // PowerShell puts `terraform.exe : ` before the first line of standard error.
            interrupts: !line[..start].ends_with(".exe : "),
        });
    }

    // A header whose time has lost its start, as in `0:00.123Z [INFO]`. The level must then come
    // early in the line: a whole time and a few bytes more is the limit.
    const MAX_CUT_TIME_LEN: usize = 32;
    let (level, rest) = split_level(&line[at..])?;
    let end_of_time = pattern!(r"[0-9]:[0-9]{2}(?:\.[0-9]{3}(?:Z|[-+][0-9]{4}))? $");
    if at > MAX_CUT_TIME_LEN || !end_of_time.is_match(&line[..at]) {
        return None;
    }
    Some(TornRecord {
        header: Header {
            time: "",
            level: Some(level),
            rest,
        },
        interrupts: false,
    })
}

/// Whether a line of a plan sets a string: `  + message = "..."`.
fn is_planned_string(line: &str) -> bool {
    pattern!(r#"^ +[-+~] (?:\S+ += )?".*"(?:,| -> null| # forces replacement)?$"#).is_match(line)
}

/// The offset at which a header starts, given the offset of its level, such as `[INFO]`.
fn start_of_header(line: &str, level_at: usize) -> Option<usize> {
    split_level(&line[level_at..])?;
    // A time in one of the formats, and one space, come before the level.
    let mut starts = TIME_LENGTHS
        .iter()
        .filter_map(|length| level_at.checked_sub(length + 1));
    starts.find(|&start| {
        line.get(start..)
            .and_then(parse)
            .is_some_and(|header| header.level.is_some())
    })
}

/// Converts record timestamps to milliseconds. It caches the last whole second, because most
/// records fall in the same second as the record before.
#[derive(Default)]
pub(crate) struct Clock {
    /// The last timestamp up to its seconds, which in every format is `GO_TIME_LEN` bytes.
    second: [u8; GO_TIME_LEN],
    /// `second` as a time, or `None` if it does not parse.
    at_second: Option<Millis>,
    /// The first UTC offset in the log.
    first_offset: Option<Millis>,
    /// How far the offset has changed since `first_offset`, as it does when summer time begins.
    shift: Millis,
}

impl Clock {
    /// How far the times from `read` are ahead of UTC. Zero if the log gives no offset.
    pub(crate) fn zone(&self) -> Millis {
        self.first_offset.unwrap_or(0)
    }

    /// Returns the time in the zone in which the log began. UTC cannot be used, because old logs
    /// mix headers that have an offset with headers that have none.
    pub(crate) fn read(&mut self, time: &str) -> Option<Millis> {
        let (second, fraction) = time.as_bytes().split_first_chunk::<GO_TIME_LEN>()?;
        if *second != self.second {
            self.second = *second;
            let civil = time
                .get(..GO_TIME_LEN)?
                .replace('/', "-")
                .parse::<jiff::civil::DateTime>()
                .ok();
            self.at_second = civil.map(|civil| {
                civil
                    .duration_since(jiff::civil::date(1970, 1, 1).into())
                    .as_secs()
                    * 1000
            });
            if let Some(offset) = zone_offset(time) {
                self.shift = offset - *self.first_offset.get_or_insert(offset);
            }
        }
        // The low four bits of an ASCII digit are its value.
        let millis = match fraction {
            [b'.', hundreds, tens, ones, ..] => [hundreds, tens, ones]
                .into_iter()
                .fold(0, |sum, digit| sum * 10 + Millis::from(digit & 0xf)),
            _ => 0,
        };
        Some(self.at_second? + millis - self.shift)
    }
}

/// Reads the `Z`, `+0100` or `+01:00` that ends a time.
fn zone_offset(time: &str) -> Option<Millis> {
    let zone = time
        .get(GO_TIME_LEN..)?
        .trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
    let Some(digits) = zone.strip_prefix(['+', '-']) else {
        return (zone == "Z").then_some(0);
    };
    let hhmm = Millis::from(digits.replace(':', "").parse::<u16>().ok()?);
    let (hours, minutes) = (hhmm / 100, hhmm % 100);
    let offset = (hours * 60 + minutes) * 60_000;
    Some(if zone.starts_with('-') {
        -offset
    } else {
        offset
    })
}
