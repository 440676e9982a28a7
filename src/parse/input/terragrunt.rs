//! Undoes two changes that Terragrunt makes to Terraform's output.
//!
//! Terragrunt replaces a log record's header with its own, so a standard header is rebuilt. It also
//! prints a failed unit's raw output a second time, and that copy is dropped.
//!
//! ```text
//! 10:00:00.123 INFO   [vpc] terraform: TF_LOG: Terraform version: 1.9.8
//! ```

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::{BREAK, Damage, WrappedLine};
use crate::model::text::pattern;

const MARKER: &str = "TF_LOG: ";

#[derive(Default)]
pub(super) struct Terragrunt {
    /// The start time of each relayed command. A second copy is recognised by the same time.
    start_times: HashSet<String>,
    is_in_use: bool,
    is_replaying: bool,
    /// Terragrunt's own error message is being read. It repeats each failed unit's error.
    is_summing_up: bool,
}

impl Terragrunt {
    pub(super) fn restore(
        &mut self,
        block: &str,
        lines: &mut [WrappedLine<'_>],
        damage: &mut BTreeSet<Damage>,
    ) {
        let holds =
            |needle: &str| memchr::memmem::find(block.as_bytes(), needle.as_bytes()).is_some();
        if holds("INFO[0")
            && pattern!(r"INFO\[[0-9]{4}\] .*\n(?:.*\n)?- (?:Unit|Module) ").is_match(block)
        {
            damage.insert(Damage::UnitsMixed);
        }
        if !self.is_in_use && !holds(MARKER) && !holds(" STDERR ") {
            return;
        }
        let stamp = pattern!(
            r"(?:^|[ \t])([0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{3}) ([A-Z]{4,6}) +(?:\[[^\]]*\] )?((?:terraform|tofu)[-.0-9A-Za-z_]*:(?: |$))?"
        );
        for line in lines {
            let Some(found) = stamp.captures(&line.text) else {
                self.skip_replay(line);
                continue;
            };
            (self.is_replaying, self.is_summing_up) = (
                false,
                self.is_in_use && found.get(3).is_none() && &found[2] == "ERROR",
            );
            let Some(program) = found.get(3) else {
                if self.is_in_use && !found[2].starts_with("STD") {
                    (line.text, line.start) = (BREAK.into(), Some(0));
                }
                continue;
            };
            self.is_in_use = true;
            let end = program.end();
            if let Some(message) = line.text[end..].strip_prefix(MARKER) {
                // Terragrunt drops the date. Any date will do for measuring the time between
                // records.
                line.text = format!(
                    "{}1970-01-01T{}Z [{}] {message}",
                    &line.text[..end],
                    &found[1],
                    &found[2]
                )
                .into();
            }
            line.start = Some(end);
            self.start_times
                .extend(start_time(&line.text[end..]).map(str::to_owned));
        }
    }

    fn skip_replay(&mut self, line: &mut WrappedLine<'_>) {
        if let Some(time) = start_time(&line.text) {
            self.is_replaying = self.start_times.contains(time);
        }
        self.is_summing_up &= line.text.is_empty() || line.text.starts_with([' ', '*']);
        if self.is_replaying || self.is_summing_up {
            (line.text, line.start) = (BREAK.into(), Some(0));
        }
    }
}

/// The time of a `Terraform version: ...` record, which is the first that a command logs.
fn start_time(text: &str) -> Option<&str> {
    let time = text
        .contains(" version: ")
        .then(|| {
            pattern!(r"T([0-9:]{8}\.[0-9]{3})")
                .captures_iter(text)
                .last()
        })
        .flatten();
    Some(time?.get(1)?.as_str()).filter(|_| !text.contains("runtime version"))
}
