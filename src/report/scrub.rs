//! Renders the result of `scrub`: what it replaced, and the suspicious strings that it left. It
//! gives counts and locations only, and never quotes the values.

use super::amounts::count;
use super::outline::{self, Block, Outline, Tone};
use crate::model::scrubbed::{Altered, RemainingStrings, Replaced, Scrubbed};

const MAX_SUSPECTS: usize = 20;

/// `folder` is where the copies were written, or `None` with `--check`.
pub(crate) fn render(result: &Scrubbed, logs: usize, folder: Option<&str>) -> String {
    let logs = count(logs, "log");
    let (answer, tone, explanation) = match folder {
        Some(folder) if !result.altered.is_empty() => (
            "scrubbed, but altered",
            Tone::Alarming,
            format!("{logs}, written to {folder}"),
        ),
        Some(folder) => (
            "scrubbed",
            Tone::Fine,
            format!("{logs}, written to {folder}"),
        ),
        None if result.has_secret() => (
            "not safe",
            Tone::Alarming,
            format!("there are secrets, or values that may be, in {logs}"),
        ),
        None => ("no secret found", Tone::Fine, format!("{logs} checked")),
    };
    let mut blocks = Vec::new();
    for Altered { log, subject } in &result.altered {
        blocks.push(Block::Line(format!(
            "The copy of {log} does not read as the same run: {subject} differs. \
             A secret or a --name may be a word of Terraform's own."
        )));
    }
    if !result.replaced.is_empty() {
        let row = |it: &Replaced| {
            vec![
                format!("{:>6}", it.count),
                it.kind.clone(),
                format!("first at {}", it.first),
            ]
        };
        blocks.push(Block::Heading(if folder.is_some() {
            "Replaced"
        } else {
            "Would be replaced"
        }));
        blocks.push(Block::Table(result.replaced.iter().map(row).collect()));
    }
    if !result.suspects.is_empty() {
        let row = |it: &RemainingStrings| {
            let after = if it.after.is_empty() {
                String::new()
            } else {
                format!(" after `{}`", it.after)
            };
            vec![
                format!("{:>6}", it.count),
                format!("{} random characters{after}", it.length),
                format!("first at {}", it.first),
            ]
        };
        let more = result.suspects.len().saturating_sub(MAX_SUSPECTS);
        blocks.push(Block::Heading("Left, but worth a look"));
        blocks.push(Block::Table(
            result.suspects.iter().take(MAX_SUSPECTS).map(row).collect(),
        ));
        blocks.extend((more > 0).then(|| Block::Remark(format!("and {more} more"))));
    }
    let overfull = "Warning: there are too many secrets to look for each everywhere; some were replaced only where a rule saw them.";
    blocks.extend(result.is_overfull.then(|| Block::Line(overfull.to_owned())));
    blocks.push(Block::Remark(
        "Rules can miss a secret in running text; --secrets-from and --name add your own."
            .to_owned(),
    ));
    outline::text(&Outline {
        answer,
        tone,
        explanation,
        blocks,
    })
}
