//! Picks the JSON of saved plans out of a job's log.
//!
//! A job may run `terraform show -json PLAN` between other commands, and that can be the only place
//! where a plan appears. The JSON is one line, or an indented object after `| jq .`.

use super::split::find_start;
use crate::model::LineNumber;
use crate::model::limits::{LimitExceeded, SNAPSHOT_BYTES};

#[derive(Default)]
pub(crate) struct EmbeddedPlans {
    /// Each JSON object that starts like `show -json` output, with the number of its first line.
    objects: Vec<(LineNumber, String)>,
    state: Position,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Position {
    #[default]
    Outside,
    /// The last line was a lone `{`. The next line shows whether it opened a plan.
    AfterBrace,
    /// In an indented object, which ends at an unindented `}`.
    Inside,
}

impl EmbeddedPlans {
    /// Reads a line, and returns whether it is part of an object that starts like a plan's JSON.
    pub(crate) fn take(&mut self, number: LineNumber, line: &str) -> Result<bool, LimitExceeded> {
        // Taking the state resets it to `Outside`, unless an arm sets it again.
        match std::mem::take(&mut self.state) {
            Position::Inside if line.starts_with([' ', '\t']) || line == "}" => {
                if let Some((_, object)) = self.objects.last_mut() {
                    object.extend(["\n", line]);
                    // A plan's JSON has the same size limit as a snapshot.
                    if object.len() > SNAPSHOT_BYTES {
                        return Err(LimitExceeded::Snapshot);
                    }
                }
                if line != "}" {
                    self.state = Position::Inside;
                }
                return Ok(true);
            }
            Position::AfterBrace => {
                let opening = format!("{{\n{line}");
                if starts_like_plan(&opening) {
                    // The object began at the `{` on the line before.
                    self.objects.push((number.saturating_sub(1), opening));
                    self.state = Position::Inside;
                    return Ok(true);
                }
            }
            Position::Inside | Position::Outside => {}
        }
        // A line of `TF_LOG=json` or `-json` output starts like `{"@level":`.
        let is_log_message = line.starts_with("{\"@");
        if line == "{" {
            self.state = Position::AfterBrace;
        } else if line.starts_with("{\"") && !is_log_message && starts_like_plan(line) {
            self.objects.push((number, line.to_owned()));
            return Ok(true);
        }
        Ok(false)
    }

    /// The collected objects that are plans. The JSON of a state, of provider schemas and of
    /// `validate` also starts with `format_version`, and is left out.
    pub(crate) fn into_plans(self) -> impl Iterator<Item = (LineNumber, String)> {
        self.objects.into_iter().filter(|(_, object)| {
            object.contains("\"planned_values\"") || object.contains("\"resource_changes\"")
        })
    }
}

/// Whether `text` starts with the first key of a plan's JSON.
fn starts_like_plan(text: &str) -> bool {
    /// Enough for the brace and the first key. The rest of a line can be megabytes long.
    const OPENING_LEN: usize = 100;
    find_start(crate::model::text::head(text, OPENING_LEN)) == Some(0)
}
