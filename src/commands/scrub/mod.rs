//! `tflogdiff scrub`: makes copies of logs that are fit to share.
//!
//! A first pass learns the secrets and private identifiers in all of the logs, and a second
//! replaces them with pseudonyms. Each copy is then parsed again, to check that it still describes
//! the same run.

mod buckets;
mod container;
mod identifiers;
mod learn;
mod lines;
mod pseudonyms;
mod reading;
mod rewrite;
mod seen;
mod sources;
mod splits;
mod windows;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indexmap::IndexMap;

use self::container::Container;
use self::identifiers::{Identifier, IdentifierKind};
use self::learn::{Knowledge, Survey};
use self::pseudonyms::Pseudonyms;
use self::reading::ScrubInput;
use self::rewrite::{Finder, Private, SpanEdit};
use crate::model::LineNumber;
use crate::model::redact::{Presumed, Secrets};
use crate::parse::mask::UserRules;
use crate::report::scrub::{Altered, RemainingStrings, Replaced, Scrubbed};

pub(crate) struct ScrubRequest<'a> {
    /// Each log's path, and the file for its copy. The file is `None` if the log is only checked.
    pub logs: Vec<(&'a Path, Option<&'a File>)>,
    pub names: &'a [String],
    pub secrets_from: &'a [PathBuf],
    pub custom: &'a UserRules,
}

/// Scrubs the logs. Returns the report, and a map from each identifier's pseudonym to the original.
pub(crate) fn scrub(request: &ScrubRequest<'_>) -> Result<(Scrubbed, BTreeMap<String, String>)> {
    let (rules, mut knowledge) = (
        request.custom.redactor(&Secrets::default()),
        given(request)?,
    );
    let failing = |path: &Path| format!("cannot scrub {}", path.display());
    let mut surveyed = Vec::new();
    for (path, _) in &request.logs {
        let (container, mut surveys) = (
            Container::open(path).with_context(|| failing(path))?,
            Vec::new(),
        );
        let mut outlines = Vec::new();
        let read = container.edit(None, &str::to_owned, &mut |file, _| {
            let mut survey = Survey::default();
            let mut reading = ScrubInput::new();
            let watch = &mut |first, block: &[u8]| reading.block(first, block);
            windows::each(file, learn::MARGIN, watch, &mut |window| {
                knowledge.learn(window, &rules, &mut survey);
                Ok(())
            })?;
            for run in reading.finish()? {
                knowledge.learn_from_run(&run, &rules);
                outlines.extend(run.outlines());
            }
            surveys.push(survey);
            Ok(())
        });
        read.with_context(|| failing(path))?;
        surveyed.push((container, surveys, outlines));
    }
    buckets::keep_generated_endings(&mut knowledge.identifiers, &knowledge.generated_ids);

    let presumed = Presumed::new(&knowledge.secrets.presumed);
    let public_words = &knowledge.secrets.public_words;
    let (finder, pseudonyms) = (
        Finder::new(&knowledge, presumed.as_ref(), &rules, request.custom)?,
        RefCell::new(Pseudonyms::new()?),
    );
    let mut result = Scrubbed {
        is_overfull: knowledge.is_full,
        ..Scrubbed::default()
    };
    let mut counts: BTreeMap<Private<'_>, Replaced> = BTreeMap::new();
    for ((path, copy), (container, surveys, outlines)) in request.logs.iter().zip(&surveyed) {
        let place = |line: LineNumber| {
            format!(
                "{}:{line}",
                crate::model::text::printable(&path.display().to_string())
            )
        };
        let rename = |name: &str| {
            let edits: Vec<_> = finder
                .identifiers(name)
                .into_iter()
                .map(|(span, what)| SpanEdit {
                    span,
                    line: 0,
                    what,
                })
                .collect();
            String::from_utf8_lossy(&edited(
                name.as_bytes(),
                name,
                0..name.len(),
                &edits,
                public_words,
                &mut pseudonyms.borrow_mut(),
            ))
            .into_owned()
        };
        let mut remaining = surveys.iter();
        let written = container.edit(*copy, &rename, &mut |file, copy| {
            let survey = remaining
                .next()
                .context("it changed while it was being read")?;
            windows::each(file, rewrite::MARGIN, &mut |_, _| Ok(()), &mut |window| {
                let edits = finder.edits(window, survey);
                for edit in &edits {
                    let kind = match edit.what {
                        Private::Presumed(_) => Private::Presumed(""),
                        other => other,
                    };
                    counts
                        .entry(kind)
                        .or_insert_with(|| described(edit.what, place(edit.line)))
                        .count += 1;
                }
                Ok(copy.write_all(&edited(
                    window.bytes,
                    &window.text,
                    window.own.clone(),
                    &edits,
                    public_words,
                    &mut pseudonyms.borrow_mut(),
                ))?)
            })
        });
        written.with_context(|| failing(path))?;
        if let Some(copy) = copy {
            let difference = reading::difference(outlines, copy)
                .with_context(|| format!("cannot read the copy of {}", path.display()))?;
            let log = crate::model::text::printable(&path.display().to_string()).into_owned();
            result
                .altered
                .extend(difference.map(|subject| Altered { log, subject }));
        }
        result.suspects.extend(
            surveys
                .iter()
                .flat_map(|survey| left_over(survey, &finder, &place)),
        );
    }
    result.replaced = counts.into_values().collect();
    Ok((result, pseudonyms.into_inner().used))
}

/// What the user supplied: the secrets from `secrets_from`, and the names to replace.
fn given(request: &ScrubRequest<'_>) -> Result<Knowledge> {
    let mut knowledge = Knowledge::default();
    for source in request.secrets_from {
        let secrets = sources::secrets(source)
            .with_context(|| format!("cannot learn secrets from {}", source.display()))?;
        knowledge.secrets.known.extend(
            secrets
                .into_iter()
                .filter(|secret| secret.len() >= crate::model::redact::MIN_LEARNED_LEN),
        );
    }
    let spellings = request
        .names
        .iter()
        .flat_map(|name| [name.clone(), name.to_lowercase(), name.to_uppercase()]);
    knowledge
        .identifiers
        .extend(spellings.map(|text| Identifier {
            text,
            kind: IdentifierKind::Name,
            kept: (0, 0),
        }));
    Ok(knowledge)
}

/// The range `part` of `bytes`, with the edits applied. `text` is the decoded form of `bytes`, with
/// the same offsets. Copying from `bytes` preserves any invalid UTF-8.
fn edited(
    bytes: &[u8],
    text: &str,
    part: Range<usize>,
    edits: &[SpanEdit<'_>],
    public_words: &BTreeSet<String>,
    pseudonyms: &mut Pseudonyms,
) -> Vec<u8> {
    let (mut copy, mut copied) = (Vec::with_capacity(part.len()), part.start);
    for SpanEdit { span, what, .. } in edits {
        let new = match what {
            Private::Secret(_) => pseudonyms.of_secret(
                &text[span.clone()],
                text[..span.start].ends_with(['.', '_']),
            ),
            Private::Presumed(value) => pseudonyms.of_presumed(value, public_words),
            Private::Identifier(kind) => pseudonyms.of(*kind, &text[span.clone()]),
        };
        copy.extend_from_slice(&bytes[copied..span.start]);
        copy.extend_from_slice(new.as_bytes());
        copied = span.end;
    }
    copy.extend_from_slice(&bytes[copied..part.end]);
    copy
}

fn described(what: Private<'_>, first: String) -> Replaced {
    let kind = match what {
        Private::Secret(rule) => format!("secret ({rule})"),
        Private::Presumed(_) => "value that nothing shows to be public".to_owned(),
        Private::Identifier(kind) => kind.name().to_owned(),
    };
    Replaced {
        kind,
        is_secret: !matches!(what, Private::Identifier(_)),
        count: 0,
        first,
    }
}

/// The random-looking strings that were not replaced, grouped by the word before them, for the user
/// to review.
fn left_over(
    survey: &Survey,
    finder: &Finder<'_>,
    place: &dyn Fn(LineNumber) -> String,
) -> Vec<RemainingStrings> {
    let mut left: Vec<_> = survey
        .suspects
        .iter()
        .filter(|(text, _)| !finder.is_known(text))
        .collect();
    left.sort_by_key(|(_, (line, _))| *line);
    let mut groups = IndexMap::new();
    for (text, (line, word)) in left {
        let after = if finder.is_known(word) {
            String::new()
        } else {
            word.clone()
        };
        groups
            .entry(word)
            .or_insert_with(|| RemainingStrings {
                after,
                first: place(*line),
                length: text.len(),
                count: 0,
            })
            .count += 1;
    }
    groups.into_values().collect()
}
