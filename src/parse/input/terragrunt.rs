//! Undoes three changes that Terragrunt makes to Terraform's output.
//!
//! Terragrunt runs Terraform in each unit (a folder of configuration), and relays its output: it
//! prints each line again after a header of its own.
//!
//! First, Terragrunt drops a log record's own time and level, so this module rebuilds them from
//! Terragrunt's header. Second, Terragrunt replays a failed unit's raw output, and this module
//! drops that second copy. Third, Terragrunt can relay a command's output ahead of the record that
//! starts the command, so this module moves that record back.
//!
//! ```text
//! 10:00:00.123 INFO   [vpc] terraform: TF_LOG: Terraform version: 1.9.8
//! ```

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use jiff::SignedDuration;
use jiff::civil::Time;

use super::{Damage, RawLine};
use crate::model::text::{has_capital_or_at, pattern};

const MARKER: &str = "TF_LOG: ";
/// Matches a line that only Terragrunt would print: a relayed record, relayed standard error, a
/// relayed JSON record, or the `INFO[0000]` of the bare log format.
const SIGNS_OF_USE: &str = r#"TF_LOG: |STDERR|: \{"@|INFO\[0"#;
/// How long a line can wait in Terragrunt's pipes. A larger gap between Terragrunt's time and
/// Terraform's means a different time zone or day, and says nothing about order.
const MAX_RELAY_DELAY: SignedDuration = SignedDuration::from_secs(5);

/// A line that Terragrunt relayed from Terraform.
struct RelayedLine {
    /// Its position in the block.
    index: usize,
    relayed_at: Time,
}

#[derive(Default)]
pub(super) struct Terragrunt {
    /// The start time of each relayed command. A replay is recognised because its command has one
    /// of these start times.
    start_times: HashSet<String>,
    /// A line that Terragrunt relayed has been seen.
    is_in_use: bool,
    /// The second copy of a failed unit's output is being read.
    is_replaying: bool,
    /// Terragrunt's own error message is being read. That message repeats each failed unit's error.
    is_in_error_summary: bool,
}

impl Terragrunt {
    /// Undoes the three changes in `lines`. `block` is the text that they were split from.
    pub(super) fn restore(
        &mut self,
        block: &str,
        lines: &mut [RawLine<'_>],
        damage: &mut BTreeSet<Damage>,
    ) {
        if !self.is_in_use && !lines.iter().any(shows_terragrunt) {
            return;
        }
        // Terragrunt's list of units, in the bare format. That format does not say which unit wrote
        // each later line.
        if pattern!(r"INFO\[[0-9]{4}\] .*\n(?:.*\n)?- (?:Unit|Module) ").is_match(block) {
            damage.insert(Damage::UnitsMixed);
        }
        // The groups are the time, the level, the unit and the program that is relayed.
        let stamp = pattern!(
            r"(?:^|[ \t])([0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{3}) ([A-Z]{4,6}) +(\[[^\]]*\] )?((?:terraform|tofu)[-.0-9A-Za-z_]*:(?: |$))?"
        );
        let mut by_unit: HashMap<String, Vec<RelayedLine>> = HashMap::default();
        let mut moves = Vec::new();
        for (index, line) in lines.iter_mut().enumerate() {
            let Some(found) = stamp.captures(&line.text) else {
                self.skip_replay(line);
                continue;
            };
            self.is_replaying = false;
            let (time, level) = (&found[1], &found[2]);
            let (unit, program) = (found.get(3), found.get(4));
            self.is_in_error_summary = self.is_in_use && program.is_none() && level == "ERROR";
            let Some(program) = program else {
                // A line that names no program is Terragrunt's own message, unless its level is
                // `STDOUT` or `STDERR`.
                if self.is_in_use && !level.starts_with("STD") {
                    line.replace_with_break();
                }
                continue;
            };
            self.is_in_use = true;
            let prefix_end = program.end();
            let unit = unit.map_or("", |unit| unit.as_str());
            let earlier = by_unit.entry(unit.to_owned()).or_default();
            if let Some(first) = first_line_of_command(&line.text[prefix_end..], earlier) {
                moves.push((first, index));
            }
            if let Ok(relayed_at) = time.parse() {
                earlier.push(RelayedLine { index, relayed_at });
            }
            if let Some(message) = line.text[prefix_end..].strip_prefix(MARKER) {
                // Terragrunt drops the date. Any date will do for measuring the time between
                // records.
                line.text = format!(
                    "{}1970-01-01T{time}Z [{level}] {message}",
                    &line.text[..prefix_end]
                )
                .into();
            }
            line.prefix_len = Some(prefix_end);
            self.start_times
                .extend(start_time(&line.text[prefix_end..]).map(str::to_owned));
        }
        move_back(lines, &moves);
    }

    /// Drops a line without Terragrunt's header if it only repeats earlier output.
    fn skip_replay(&mut self, line: &mut RawLine<'_>) {
        if let Some(time) = start_time(&line.text) {
            self.is_replaying = self.start_times.contains(time);
        }
        // Terragrunt's error message goes on while its lines are empty, indented or list items.
        self.is_in_error_summary &= line.text.is_empty() || line.text.starts_with([' ', '*']);
        if self.is_replaying || self.is_in_error_summary {
            line.replace_with_break();
        }
    }
}

fn shows_terragrunt(line: &RawLine<'_>) -> bool {
    // Terragrunt puts a time or `INFO[0000]` before each line. Looking for those first spares the
    // regex for most other lines.
    let text = &*line.text;
    let may_have_prefix = !line.is_bare
        && (text.starts_with("INFO[") || memchr::memchr(b':', text.as_bytes()).is_some())
        && has_capital_or_at(text);
    // A line that starts with a plan's sign has no prefix.
    let is_planned = || {
        matches!(
            text.as_bytes().trim_ascii_start(),
            [b'+' | b'-' | b'~', b' ', b'a'..=b'z' | b'"', ..]
        )
    };
    may_have_prefix && !is_planned() && pattern!(SIGNS_OF_USE).is_match(text)
}

/// If `text` is the record that starts a command, finds that command's first line of output among
/// the unit's `earlier` lines.
///
/// Terragrunt reads standard output and standard error separately, so `Initializing the backend...`
/// can come out before `Terraform version: ...`. The `Terraform version` record gives the command's
/// start time. A unit runs one command at a time, so a line that was relayed after the start
/// belongs to this command.
fn first_line_of_command(text: &str, earlier: &[RelayedLine]) -> Option<usize> {
    if !starts_command(text) {
        return None;
    }
    let started_at: Time = start_time(text)?.parse().ok()?;
    let is_later = |line: &&RelayedLine| {
        let delay = line.relayed_at.duration_since(started_at);
        (SignedDuration::ZERO..MAX_RELAY_DELAY).contains(&delay)
    };
    let first = earlier.iter().rev().take_while(is_later).last()?;
    Some(first.index)
}

/// For each `(to, from)`, puts the line at `from` just before the line at `to`. The moved line
/// takes the line number of the line at `to`, so that numbers never decrease.
fn move_back(lines: &mut [RawLine<'_>], moves: &[(usize, usize)]) {
    if moves.is_empty() {
        return;
    }
    for &(to, from) in moves {
        lines[from].number = lines[to].number;
    }
    // Of two lines with the same number, the one that starts a command comes first.
    lines.sort_by_key(|line| (line.number, !starts_command(&line.text)));
}

fn starts_command(text: &str) -> bool {
    pattern!(r#"(?:\] |"@message":")(?:Terraform|OpenTofu) version: "#).is_match(text)
}

/// The time of a `Terraform version: ...` record, which is the first that a command logs.
fn start_time(text: &str) -> Option<&str> {
    // `Go runtime version: ...` is another record.
    if !text.contains(" version: ") || text.contains("runtime version") {
        return None;
    }
    // Take the last time in the line, since a wrapper's timestamp may come before the record's own.
    let found = pattern!(r"T([0-9:]{8}\.[0-9]{3})")
        .captures_iter(text)
        .last()?;
    Some(found.get(1)?.as_str())
}
