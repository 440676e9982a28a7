//! Parses the time and level that start a log record, in Go's standard format and in hclog's.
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
#[rustfmt::skip]
fn time_length(line: &str) -> Option<usize> {
    match line.as_bytes() {
        [b'1' | b'2', _, _, _, b'/', _, _, b'/', _, _,
         b' ', _, _, b':', _, _, b':', _, b'0'..=b'9', ..] => Some(GO_TIME_LEN),
        [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _,
         b'T', _, _, b':', _, _, b':', _, _, b'.', _, _, _, zone, ..] => match zone {
            b'Z' => Some(UTC_TIME_LEN),
            b'+' | b'-' => Some(ZONED_TIME_LEN),
            _ => None,
        },
        _ => None,
    }
}

/// Parses the header at the start of `line`. Only Go's standard format may lack a level.
#[inline]
pub(super) fn parse(line: &str) -> Option<Header<'_>> {
    let time_length = time_length(line)?;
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

#[inline]
pub(super) fn split_level(text: &str) -> Option<(Level, &str)> {
    let (level, length) = match text.as_bytes() {
        [b'[', b'T', b'R', b'A', b'C', b'E', b']', ..] => (Level::Trace, 7),
        [b'[', b'D', b'E', b'B', b'U', b'G', b']', ..] => (Level::Debug, 7),
        [b'[', b'I', b'N', b'F', b'O', b']', ..] => (Level::Info, 6),
        [b'[', b'E' | b'I' | b'W', ..] => {
            let name = text[1..]
                .split_once(']')
                .filter(|(name, _)| name.len() <= 7)?
                .0;
            (level_named(name.trim_end())?, name.len() + 2)
        }
        _ => return None,
    };
    // hclog pads `[INFO]` and `[WARN]` with a second space.
    let mut rest = text[length..].strip_prefix(' ').unwrap_or(&text[length..]);
    if length < 7 {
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

pub(crate) fn is_record(line: &str) -> bool {
    line.starts_with("{\"@") || parse(line).is_some_and(|header| header.level.is_some())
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

/// The line without its leading timestamp. A line that is not a record is returned whole.
pub(crate) fn after_time(line: &str) -> &str {
    parse(line)
        .and_then(|header| line.strip_prefix(header.time))
        .unwrap_or(line)
}

/// A record that starts in the middle of a line, or whose time is cut off.
pub(super) struct TornRecord<'a> {
    pub header: Header<'a>,
    /// The record has cut other text short.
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
    if let Some(start) = start_of_header(line, at) {
        return Some(TornRecord {
            header: parse(&line[start..])?,
            // PowerShell puts `terraform.exe : ` before the first line of standard error.
            interrupts: !line[..start].ends_with(".exe : "),
        });
    }
    let (level, rest) = split_level(&line[at..])?;
    let end_of_time = pattern!(r"[0-9]:[0-9]{2}(?:\.[0-9]{3}(?:Z|[-+][0-9]{4}))? $");
    if at > 32 || !end_of_time.is_match(&line[..at]) {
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

/// Whether a line is a plan's, and sets a string: `  + message = "..."`.
fn is_planned_string(line: &str) -> bool {
    pattern!(r#"^ +[-+~] (?:\S+ += )?".*"(?:,| -> null| # forces replacement)?$"#).is_match(line)
}

/// Where the header starts whose level, such as `[INFO]`, is at `level_at`.
fn start_of_header(line: &str, level_at: usize) -> Option<usize> {
    split_level(&line[level_at..])?;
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
/// records share theirs with the record before.
#[derive(Default)]
pub(crate) struct Clock {
    second: [u8; 19],
    at_second: Option<Millis>,
    /// The first UTC offset in the log. `shift` is how far the offset has changed since then.
    first_offset: Option<Millis>,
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
        let (second, fraction) = time.as_bytes().split_first_chunk::<19>()?;
        if *second != self.second {
            self.second = *second;
            let civil = time
                .get(..19)?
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
        let millis = match fraction {
            [b'.', digits @ ..] => digits
                .iter()
                .take(3)
                .fold(0, |sum, digit| sum * 10 + Millis::from(digit & 0xf)),
            _ => 0,
        };
        Some(self.at_second? + millis - self.shift)
    }
}

/// Reads the `Z`, `+0100` or `+01:00` that ends a time.
fn zone_offset(time: &str) -> Option<Millis> {
    let zone = time
        .get(19..)?
        .trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
    let Some(digits) = zone.strip_prefix(['+', '-']) else {
        return (zone == "Z").then_some(0);
    };
    let number = Millis::from(digits.replace(':', "").parse::<u16>().ok()?);
    let offset = (number / 100 * 60 + number % 100) * 60_000;
    Some(if zone.starts_with('-') {
        -offset
    } else {
        offset
    })
}
