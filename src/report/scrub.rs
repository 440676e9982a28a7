//! Renders the result of `scrub`: what was replaced, and the suspects. A suspect is a
//! random-looking string that was left in place. The report gives counts and locations only, and
//! never quotes the values.

use super::amounts::count;
use super::outline::{Block, Headline, Outline, Tone};
use super::{DEFAULT_WIDTH, text};
use crate::model::scrubbed::{Altered, RemainingStrings, Replaced, Scrubbed};

const MAX_SUSPECTS: usize = 20;
const TOO_MANY_SECRETS: &str = "Warning: there are too many secrets to look for each everywhere; \
                                some were replaced only where a rule saw them.";
const RULES_CAN_MISS: &str =
    "Rules can miss a secret in running text; --secrets-from and --name add your own.";

/// `logs` is how many logs were read. `folder` is where the scrubbed copies were written, or `None`
/// with `--check`.
pub(crate) fn render(result: &Scrubbed, logs: usize, folder: Option<&str>) -> String {
    let mut blocks = Vec::new();
    // Scrubbing should not change what a log says about its run. Report each copy that now says
    // something different.
    for Altered { log, subject } in &result.altered {
        blocks.push(Block::Line(format!(
            "The copy of {log} does not read as the same run: {subject} differs. \
             A secret or a --name may be a word of Terraform's own."
        )));
    }
    if !result.replaced.is_empty() {
        blocks.push(Block::Heading(match folder {
            Some(_) => "Replaced",
            None => "Would be replaced",
        }));
        let rows = result.replaced.iter().map(replaced_cells);
        blocks.push(Block::Table(rows.collect()));
    }
    if !result.suspects.is_empty() {
        blocks.push(Block::Heading("Left, but worth a look"));
        let shown = result.suspects.iter().take(MAX_SUSPECTS);
        blocks.push(Block::Table(shown.map(remaining_cells).collect()));
    }
    if result.suspects.len() > MAX_SUSPECTS {
        let more = result.suspects.len() - MAX_SUSPECTS;
        blocks.push(Block::Note(format!("and {more} more")));
    }
    // There were too many secrets to search every line for each of them.
    if result.is_overfull {
        blocks.push(Block::Line(TOO_MANY_SECRETS.to_owned()));
    }
    blocks.push(Block::Note(RULES_CAN_MISS.to_owned()));
    let outline = Outline::new(headline(result, logs, folder), blocks);
    text::write(&outline, DEFAULT_WIDTH)
}

fn headline(result: &Scrubbed, logs: usize, folder: Option<&str>) -> Headline<'static> {
    let logs = count(logs, "log");
    if let Some(folder) = folder {
        let caption = format!("{logs}, written to {folder}");
        if result.altered.is_empty() {
            Headline::new("scrubbed", Tone::Fine, caption)
        } else {
            Headline::new("scrubbed, but altered", Tone::Alarming, caption)
        }
    } else if result.has_secret() {
        let caption = format!("there are secrets, or values that may be, in {logs}");
        Headline::new("not safe", Tone::Alarming, caption)
    } else {
        Headline::new("no secret found", Tone::Fine, format!("{logs} checked"))
    }
}

fn replaced_cells(replaced: &Replaced) -> Vec<String> {
    vec![
        format!("{:>6}", replaced.count),
        replaced.kind.clone(),
        format!("first at {}", replaced.first),
    ]
}

fn remaining_cells(strings: &RemainingStrings) -> Vec<String> {
    let mut description = format!("{} random characters", strings.length);
    if !strings.after.is_empty() {
        description += &format!(" after `{}`", strings.after);
    }
    vec![
        format!("{:>6}", strings.count),
        description,
        format!("first at {}", strings.first),
    ]
}
