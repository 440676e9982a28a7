//! Reads what a log says about timing: when a vertex starts work, the `-parallelism` limit and
//! elapsed times. These are used to measure a slowdown and to explain it.

use super::{Event, Out, TimingEvent, command, flags};
use crate::model::Millis;
use crate::model::text::{begins, split_once};

const DEFAULT_PARALLELISM: usize = 10;

/// Limits on the text of an elapsed time and on each number in it, so that a damaged line cannot
/// overflow the total.
const MAX_TIME_LEN: usize = 16;
const MAX_NUMBER: Millis = 1 << 24;

/// Reads the start of a vertex's work, or the parallelism, from a log record. These records are
/// used for nothing else.
pub(super) fn read(text: &str, out: &mut Out<'_>) {
    /// Prefixes of the records that show that a vertex has got a `-parallelism` slot and begun
    /// work. The vertex's address follows the prefix.
    const FIRST_WORK: [&str; 2] = [
        "readResourceInstanceState: reading state for ",
        "readDataSource: Re-validating config for ",
    ];
    if let Some(words) = FIRST_WORK.iter().find(|words| begins(text, words)) {
        out.emit(Event::Timing(TimingEvent::AtWork(&text[words.len()..])));
    } else if begins(text, "CLI command args: ") {
        // Unlike `CLI args`, this line holds what `TF_CLI_ARGS` adds.
        let arguments: Vec<_> = command::go_strings(text).collect();
        let given =
            flags::last(&arguments, "parallelism").and_then(|flag| flag.value?.parse().ok());
        out.emit(Event::Timing(TimingEvent::Parallelism(
            given.unwrap_or(DEFAULT_PARALLELISM),
        )));
    }
}

/// The duration in `Creation complete after 1m2s` or `Still creating... [10s elapsed]`.
pub(super) fn elapsed(text: &str) -> Option<Millis> {
    let time = match split_once(text, " complete after ") {
        Some((_, after)) => after.split(' ').next()?,
        None => {
            let (before, _) = text.rsplit_once(" elapsed")?;
            before.rsplit([' ', '[', '(']).next()?
        }
    };
    let mut total = 0;
    let mut number = 0;
    for byte in time.bytes().take(MAX_TIME_LEN) {
        match byte {
            b'0'..=b'9' => number = (number * 10 + Millis::from(byte - b'0')).min(MAX_NUMBER),
            b'h' => total += std::mem::take(&mut number) * 3_600_000,
            b'm' => total += std::mem::take(&mut number) * 60_000,
            b's' => total += std::mem::take(&mut number) * 1000,
            _ => return None,
        }
    }
    Some(total)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_release_prints_a_time_in_its_own_way() {
        let texts = [
            "Creation complete after 1h2m3s [id=a]",
            "Still creating... [id=a, 00m10s elapsed]",
            "Still destroying... (ID: a, 1m0s elapsed)",
            "Creation complete",
        ];
        assert_eq!(
            texts.map(super::elapsed),
            [Some(3_723_000), Some(10_000), Some(60_000), None]
        );
    }
}
