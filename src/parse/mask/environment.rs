//! Finds the parts of a value that come from where and when the run took place.
//!
//! A path or a time in a value may have been configured on purpose. It is masked (replaced by a
//! placeholder) only if it matches what the log shows about the run: its home or working folder, or
//! its clock. A name suffix that looks generated is masked unless the configuration has it.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use crate::model::Millis;
use crate::model::text::pattern;

const SECOND: Millis = 1000;
const MINUTE: Millis = 60 * SECOND;
const HALF_HOUR: Millis = 30 * MINUTE;
const DAY: Millis = 48 * HALF_HOUR;

/// How long before the log's start a time still counts as the run's own. A pipeline may put the
/// current time in a variable shortly before it starts Terraform.
const LEAD: Millis = 15 * MINUTE;

/// The largest shift by Terraform's `timeadd` function that is recognised: a little over a year.
const MAX_SHIFT: Millis = 400 * DAY;

// The groups of the pattern in `times_in`. The first three are the year, the month and the day.
const HOURS: usize = 4;
const MINUTES: usize = 5;
const SECONDS: usize = 6;
const OFFSET_HOURS: usize = 7;
const OFFSET_MINUTES: usize = 8;
const UNIX_TIME: usize = 9;

#[derive(Clone, Default)]
pub(crate) struct RunEnvironment {
    /// The user's home, and other folders that the log shows to be the run's own.
    pub folders: Vec<String>,
    /// From the log's start to the command's end, in UTC if the log gives its zone.
    pub period: Option<RangeInclusive<Millis>>,
    /// Suffixes that look generated from a `name_prefix`, but are written in the configuration.
    pub configured_suffixes: BTreeSet<String>,
}

impl RunEnvironment {
    /// The spans of `text` where one of `folders` starts a path. Each of those folders counts as a
    /// home here.
    pub(super) fn homes_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for (start, folder) in self
            .folders
            .iter()
            .flat_map(|folder| text.match_indices(folder.as_str()))
        {
            let end = start + folder.len();
            // `›` ends a placeholder such as `‹id›`, which counts as part of a name here.
            let is_name_char = |c: char| c.is_alphanumeric() || matches!(c, '.' | '_' | '-' | '›');
            // The folder must start the path, and a separator must follow: neither
            // `/mnt/home/ann/x` nor `/home/anna/x` is under `/home/ann`.
            if !text[..start].ends_with(is_name_char) && text[end..].starts_with(['/', '\\']) {
                found.push(start..end);
            }
        }
        found.sort_by_key(|range| range.start);
        found
    }

    /// Like `homes_in`, but each span extends to the path's last separator, because a checkout can
    /// be anywhere under a home. Only the path's last component is outside the span.
    pub(super) fn folders_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = self.homes_in(text);
        for range in &mut found {
            let mut words =
                text[range.end..].split(|c: char| c.is_whitespace() || "\"',;:".contains(c));
            range.end += words
                .next()
                .and_then(|path| path.rfind(['/', '\\']))
                .unwrap_or(0);
        }
        found
    }

    pub(super) fn generated_suffixes_in(&self, text: &str) -> Vec<Range<usize>> {
        let generated =
            name_suffixes(text).filter(|found| !self.configured_suffixes.contains(found.as_str()));
        generated.map(|found| found.range()).collect()
    }

    /// The spans of the dates and times in `text` that appear to come from the run's own clock.
    pub(super) fn times_in(&self, text: &str) -> Vec<Range<usize>> {
        let Some(period) = &self.period else {
            return Vec::new();
        };
        // Either a date with an optional time and zone, with or without separators, or a Unix time
        // in seconds or milliseconds. `m=+0.1` is the monotonic clock that Go prints after a time.
        let times = pattern!(
            r"(20[0-9]{2})[-/._]?([01][0-9])[-/._]?([0-3][0-9])(?:[-T_ ]?([012][0-9])[-:.]?([0-5][0-9])(?:[-:.]?([0-5][0-9])(?:\.[0-9]+)?)?(?:Z| ?([-+][01][0-9]):?([034][05])(?: [A-Z]{3,4})?)?(?: m=\+[0-9.]+)?)?|(1[0-9]{9})(?:[0-9]{3})?"
        );
        let mut spans = Vec::new();
        for found in times.captures_iter(text) {
            let span = found.get_match().range();
            let is_in_number = text[..span.start].ends_with(|c: char| c.is_ascii_digit())
                || text[span.end..].starts_with(|c: char| c.is_ascii_digit());
            if !is_in_number
                && let Some(time) = instant(&found)
                && is_from_clock(time, precision(&found), period)
            {
                spans.push(span);
            }
        }
        spans
    }
}

/// Finds the suffixes that the provider SDK adds to a `name_prefix`: a UTC time and a counter, as
/// in `db-20261225164038683700000002`.
pub(crate) fn name_suffixes(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    pattern!(r"20[0-9]{16}0000[0-9a-f]{4}").find_iter(text)
}

/// The smallest unit that a time matched by `times_in` gives.
fn precision(found: &regex::Captures<'_>) -> Millis {
    if found.get(SECONDS).or(found.get(UNIX_TIME)).is_some() {
        SECOND
    } else if found.get(MINUTES).is_some() {
        MINUTE
    } else {
        DAY
    }
}

/// A time matched by `times_in`, as milliseconds since 1970.
fn instant(found: &regex::Captures<'_>) -> Option<Millis> {
    let number = |group: usize| {
        found
            .get(group)
            .and_then(|digits| digits.as_str().parse::<Millis>().ok())
            .unwrap_or(0)
    };
    if found.get(UNIX_TIME).is_some() {
        return Some(number(UNIX_TIME) * SECOND);
    }
    let date = jiff::civil::Date::new(
        found[1].parse().ok()?,
        found[2].parse().ok()?,
        found[3].parse().ok()?,
    )
    .ok()?;
    // The zone's offset in minutes. Only the hours carry the sign.
    let offset = number(OFFSET_HOURS) * 60 + number(OFFSET_MINUTES) * number(OFFSET_HOURS).signum();
    let seconds = date.duration_since(jiff::civil::date(1970, 1, 1)).as_secs()
        + (number(HOURS) * 60 + number(MINUTES) - offset) * 60
        + number(SECONDS);
    Some(seconds * SECOND)
}

/// Whether `time` seems to have been read from the clock during `period`, the time of the run.
fn is_from_clock(time: Millis, precision: Millis, period: &RangeInclusive<Millis>) -> bool {
    // A time is rounded down to its precision, so the run's own date can lie up to a day before the
    // start. The end gets a second of slack.
    let start = period.start() - precision;
    let end = period.end() + SECOND;
    // A time on the hour or half hour is probably configured, so it counts only if it falls between
    // `start` and `end`.
    if time % HALF_HOUR == 0 {
        return (start..=end).contains(&time);
    }
    // A time zone or `timeadd` usually shifts the clock by a multiple of half an hour, so also
    // accept a time that falls in the run's first minute after such a shift. A time on a whole
    // minute is excluded, because it would match too easily by chance.
    let has_seconds = time % MINUTE != 0;
    let is_near_start = (time - start).rem_euclid(HALF_HOUR) <= MINUTE.min(end - start);
    let is_shifted = has_seconds && is_near_start && (time - start).abs() < MAX_SHIFT;
    (start - LEAD..=end).contains(&time) || is_shifted
}

#[cfg(test)]
pub(super) fn example() -> RunEnvironment {
    let start = "2024-05-01T10:00:05Z"
        .parse::<jiff::Timestamp>()
        .unwrap()
        .as_millisecond();
    RunEnvironment {
        folders: vec!["/home/ann".to_owned(), "/var/lib/ci".to_owned()],
        period: Some(start..=start + 20_000),
        configured_suffixes: ["20200101000000123400000001".to_owned()].into(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_is_the_runs_own_only_near_its_clock() {
        for (text, is_from_run) in [
            ("2024-05-01T10:00:07Z", true),
            ("2024-05-01T12:00:07+02:00", true),
            ("db-20240501100007", true),
            ("2024-05-01-0955", true),
            ("2024-05-02T10:00:07Z", true),
            ("1714557607", true),
            ("2024-05-01", true),
            ("2024-05-02", false),
            ("2024-05-01T14:00:00Z", false),
            ("2024-05-01T10:20:07Z", false),
            ("1073741824", false),
        ] {
            assert_eq!(
                super::example().times_in(text).len(),
                usize::from(is_from_run),
                "{text}"
            );
        }
    }
}
