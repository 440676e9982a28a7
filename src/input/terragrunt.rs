//! Terragrunt replaces a record's header with its own stamp, and prints a failed unit's raw output a second time.

use foldhash::HashSet;

use super::{BREAK, Raw};
use crate::vocabulary::pattern;

const MARKER: &str = "TF_LOG: ";

#[derive(Default)]
pub(super) struct Terragrunt {
    /// When each command that Terragrunt relayed began, which is how its second copy is known.
    start_times: HashSet<String>,
    is_replaying: bool,
}

impl Terragrunt {
    pub(super) fn restore(&mut self, block: &str, lines: &mut [Raw<'_>]) {
        if self.start_times.is_empty() && memchr::memmem::find(block.as_bytes(), MARKER.as_bytes()).is_none() {
            return;
        }
        let stamp = pattern!(
            r"(?:^|[ \t])([0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{3}) ([A-Z]{4,6}) +(?:\[[^\]]*\] )?([-.0-9A-Za-z_]+:(?: |$))?"
        );
        for line in lines {
            let Some(found) = stamp.captures(&line.text) else {
                self.skip_replay(line);
                continue;
            };
            self.is_replaying = false;
            let end = found.get(3).map_or(0, |program| program.end());
            let (prefix, rest) = line.text.split_at(end);
            if let Some(message) = rest.strip_prefix(MARKER) {
                if message.contains(" version: ") {
                    self.start_times.insert(found[1].to_owned());
                }
                // The date is gone for good. Only differences between times are ever used.
                line.text = format!("{prefix}1970-01-01T{}Z [{}] {message}", &found[1], &found[2]).into();
            }
            line.start = Some(end);
            if end == 0 {
                line.text = BREAK.into();
            }
        }
    }

    fn skip_replay(&mut self, line: &mut Raw<'_>) {
        if let Some(found) =
            pattern!(r"T([0-9:.]{12})(?:Z|[-+][0-9]{4}) \[INFO\] +[A-Za-z]+ version: ").captures(&line.text)
        {
            self.is_replaying = self.start_times.contains(&found[1]);
        }
        if self.is_replaying {
            (line.text, line.start) = (BREAK.into(), Some(0));
        }
    }
}
