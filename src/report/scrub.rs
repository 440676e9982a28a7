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
const RULES_CAN_MISS_ON_PAGE: &str =
    "Rules can miss a secret in running text, so read the copy before you publish it.";

/// Where the scrubbed copies went.
#[derive(Clone, Copy)]
pub(crate) enum Copies<'a> {
    /// `--check` makes none.
    NotMade,
    InFolder(&'a str),
    /// The page in a browser offers them for saving.
    #[cfg_attr(
        not(feature = "web"),
        allow(dead_code, reason = "only the page makes it")
    )]
    OnPage,
}

/// `logs` is how many logs were read.
pub(crate) fn render(result: &Scrubbed, logs: usize, copies: Copies<'_>) -> String {
    let mut blocks = Vec::new();
    // Scrubbing should not change what a log says about its run. Report each copy that now says
    // something different.
    for Altered { log, subject } in &result.altered {
        blocks.push(Block::Line(format!(
            "The copy of {log} does not read as the same run: {subject} differs. \
             A secret or a --name may be a word of Terraform's own."
        )));
    }
    // A name with a typing mistake leaves the real name in the copy. `--check` expects to find none.
    if !matches!(copies, Copies::NotMade) {
        for name in &result.absent_names {
            let warning =
                format!("Warning: the name \"{name}\" was not found, so check its spelling.");
            blocks.push(Block::Line(warning));
        }
    }
    if !result.replaced.is_empty() {
        blocks.push(Block::Heading(match copies {
            Copies::NotMade => "Would be replaced",
            Copies::InFolder(_) | Copies::OnPage => "Replaced",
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
    let limits = match copies {
        Copies::NotMade | Copies::InFolder(_) => RULES_CAN_MISS,
        Copies::OnPage => RULES_CAN_MISS_ON_PAGE,
    };
    blocks.push(Block::Note(limits.to_owned()));
    let outline = Outline::new(headline(result, logs, copies), blocks);
    text::write(&outline, DEFAULT_WIDTH)
}

fn headline(result: &Scrubbed, logs: usize, copies: Copies<'_>) -> Headline<'static> {
    let logs = count(logs, "log");
    let caption = match copies {
        Copies::InFolder(folder) => format!("{logs}, written to {folder}"),
        Copies::OnPage => format!("{logs}, ready to save"),
        Copies::NotMade if result.has_secret() => {
            let caption = format!("there are secrets, or values that may be, in {logs}");
            return Headline::new("not safe", Tone::Alarming, caption);
        }
        Copies::NotMade => {
            return Headline::new("no secret found", Tone::Fine, format!("{logs} checked"));
        }
    };
    if result.altered.is_empty() {
        Headline::new("scrubbed", Tone::Fine, caption)
    } else {
        Headline::new("scrubbed, but altered", Tone::Alarming, caption)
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
