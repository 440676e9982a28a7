//! Parses a file for `scrub` as the other subcommands do, to find the secrets that its plans and
//! HTTP bodies reveal.
//!
//! The scrubbed copy is parsed in the same way. If it describes a different run, scrubbing replaced
//! something that the parser needs, and the user has to know before sharing it.

use std::collections::BTreeSet;
use std::io::{Read, Seek};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::container;
use crate::model::LineNumber;
use crate::model::limits::{LimitExceeded, SNAPSHOT_BYTES};
use crate::model::text::Tally;
use crate::parse::input::Blocks;
use crate::parse::run::{ParsedLog, RunFingerprint, RunReader};
use crate::parse::terraform::is_document;

pub(super) struct FileParser {
    log: RunReader,
    /// The whole text, if it starts like the output of `terraform show -json`.
    document: Option<String>,
}

impl FileParser {
    pub(super) fn new() -> FileParser {
        FileParser {
            log: RunReader::for_scrub(),
            document: None,
        }
    }

    /// Takes the next block of whole lines. Lines are numbered from 1.
    pub(super) fn block(&mut self, first_line: LineNumber, block: &[u8]) -> Result<()> {
        let text = encoding_rs::UTF_8.decode_without_bom_handling(block).0;
        container::refuse_mixed_encodings(block, &text)?;
        if first_line == 1 && is_document(&text) {
            self.document = Some(String::new());
        }
        if let Some(document) = &mut self.document {
            // A plan's JSON is held in memory, so its size is limited. The limit and the error are
            // the same as for tflogdiff's snapshot files.
            if document.len() > SNAPSHOT_BYTES {
                return Err(LimitExceeded::Snapshot.into());
            }
            document.push_str(&text);
        }
        Ok(self.log.block(first_line, &text)?)
    }

    /// Returns the text parsed as a log and, if it is a plan's JSON, as a plan too. A state's JSON
    /// is not a plan, but parsing it as a log still finds what it marks as sensitive.
    pub(super) fn finish(self) -> Result<Vec<ParsedLog>> {
        // Refuse JSON that is incomplete. Sensitivity marks come after their values, so a truncated
        // document may hold a secret without its mark.
        if let Some(text) = &self.document {
            // The wrapper of GitHub Actions prints a `[command]` line before the JSON.
            let json = &text[text.find('{').unwrap_or(0)..];
            IgnoredAny::deserialize(&mut serde_json::Deserializer::from_str(json))
                .context("its JSON is cut off or damaged; run `terraform show -json` again")?;
        }
        let known_damage = BTreeSet::new();
        let log = self.log.finish_any_text(known_damage, &Tally::default())?;
        let plan = self
            .document
            .and_then(|text| ParsedLog::of_plan(&text).ok());
        Ok([log].into_iter().chain(plan).collect())
    }
}

/// Parses the copy and names the first way in which it differs from the original, if any.
/// `original` has a fingerprint for each Terraform command in the original: what scrubbing must not
/// change, such as the command's outcome and its number of errors.
pub(super) fn difference(
    original: &[RunFingerprint],
    copy: impl Read + Seek,
) -> Result<Option<String>> {
    let mut copied = Vec::new();
    container::read(copy, &mut |file, _copy| {
        let mut parser = FileParser::new();
        Blocks::default().read(file, &mut |first_line, block| {
            parser.block(first_line, block)
        })?;
        copied.extend(parser.finish()?.iter().flat_map(ParsedLog::fingerprints));
        Ok(())
    })?;
    if copied.len() != original.len() {
        return Ok(Some("the number of commands".to_owned()));
    }
    let mut commands = (1..).zip(original.iter().zip(&copied));
    Ok(commands.find_map(|(number, (before, after))| {
        Some(format!(
            "the {} of command {number}",
            before.difference(after)?
        ))
    }))
}
