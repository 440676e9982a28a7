//! The second pass of `scrub`. The first pass has collected the secrets in the logs, and the
//! identifiers such as account ids and host names. This pass writes each log's copy, with
//! pseudonyms (made-up stand-ins) in place of those values. It counts what it replaced, and notes
//! the random-looking strings that it left.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Seek, Write};
use std::ops::Range;

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::container::{self, FileEditor};
use super::finder::{self, Finder, Private, SpanEdit};
use super::first_pass::{Learned, SurveyedLog};
use super::learn::{StringPlace, Survey};
use super::parsing;
use super::pseudonyms::Pseudonyms;
use super::windows::{self, Window};
use crate::model::scrubbed::{Altered, RemainingStrings, Replaced, Scrubbed};
use crate::parse::mask::UserRules;

pub(crate) struct SecondPass<'a> {
    finder: Finder<'a>,
    /// Ids and instance keys that are not secret. If a presumed secret (a value that nothing shows
    /// to be public) contains one of these words, the word is kept in the secret's pseudonym.
    public_words: &'a BTreeSet<String>,
    pseudonyms: Pseudonyms,
    /// How often each kind of private text was replaced, and where first.
    replaced: BTreeMap<Private<'a>, Replaced>,
    result: Scrubbed,
}

/// The second pass, at work on one log.
struct LogEditor<'a, 'b> {
    pass: &'b mut SecondPass<'a>,
    name: &'b str,
    /// The first pass's notes on each file that is yet to be copied. A zip archive has several
    /// files.
    surveys: std::slice::Iter<'b, Survey>,
}

impl<'a> SecondPass<'a> {
    /// `key` must be random and must not be kept, since it would let guesses at a secret be tested.
    pub(crate) fn new(learned: &'a Learned, user_rules: &UserRules, key: [u8; 32]) -> Result<Self> {
        let Learned {
            redactor,
            knowledge,
            presumed,
        } = learned;
        Ok(SecondPass {
            finder: Finder::new(knowledge, presumed.as_ref(), redactor, user_rules)?,
            public_words: &knowledge.secrets.public_words,
            pseudonyms: Pseudonyms::new(key),
            replaced: BTreeMap::new(),
            result: Scrubbed {
                is_overfull: knowledge.has_too_many_secrets,
                ..Scrubbed::default()
            },
        })
    }

    /// Writes the copy of a log, or with no `copy` only counts what would be replaced. `log` must
    /// give the same bytes as in the first pass. `name` is what the result calls the log.
    pub(crate) fn copy(
        &mut self,
        name: &str,
        surveyed: &SurveyedLog,
        log: impl Read + Seek,
        copy: Option<impl Write + Seek>,
    ) -> Result<()> {
        let mut editor = LogEditor {
            pass: self,
            name,
            surveys: surveyed.files.iter(),
        };
        match copy {
            Some(copy) => container::copy(log, copy, &mut editor)?,
            None => container::read(log, &mut |file, sink| editor.edit(file, sink))?,
        }
        for survey in &surveyed.files {
            self.note_remaining_strings(name, survey);
        }
        Ok(())
    }

    /// Parses a finished copy, and notes in the result if it does not describe the same run.
    pub(crate) fn check_copy(
        &mut self,
        name: &str,
        surveyed: &SurveyedLog,
        copy: impl Read + Seek,
    ) -> Result<()> {
        // `subject` names what differs, such as "the outcome of command 2".
        if let Some(subject) = parsing::difference(&surveyed.fingerprints, copy)? {
            let log = name.to_owned();
            self.result.altered.push(Altered { log, subject });
        }
        Ok(())
    }

    /// Returns the result, and a map from each identifier's pseudonym to the original.
    pub(crate) fn finish(mut self) -> (Scrubbed, BTreeMap<String, String>) {
        self.result.replaced = self.replaced.into_values().collect();
        (self.result, self.pseudonyms.used)
    }

    /// Counts an edit in the log called `log_name`.
    fn count(&mut self, log_name: &str, edit: &SpanEdit<'a>) {
        // A presumed secret's text is dropped from the map's key, so that all presumed secrets are
        // counted together.
        let key = match edit.what {
            Private::Presumed(_) => Private::Presumed(""),
            other => other,
        };
        let replaced = self.replaced.entry(key).or_insert_with(|| Replaced {
            kind: description(key),
            is_secret: !matches!(key, Private::Identifier(_)),
            count: 0,
            first: format!("{log_name}:{}", edit.line),
        });
        replaced.count += 1;
    }

    /// The window's `range`, with the edits applied. What lies between the edits is copied from
    /// `window.bytes` and not from `window.text`, which preserves any invalid UTF-8.
    fn edited(&mut self, window: &Window<'_>, edits: &[SpanEdit<'_>]) -> Vec<u8> {
        let Range {
            start: mut copied,
            end,
        } = window.range;
        let mut copy = Vec::with_capacity(end - copied);
        for SpanEdit { span, what, .. } in edits {
            let old = &window.text[span.clone()];
            let new = match what {
                Private::Secret(_) => {
                    // After `.` or `_`, the secret is part of a longer name, as in `user_SECRET`.
                    let is_in_name = window.text[..span.start].ends_with(['.', '_']);
                    self.pseudonyms.of_secret(old, is_in_name)
                }
                Private::Presumed(value) => self.pseudonyms.of_presumed(value, self.public_words),
                Private::Identifier(kind) => self.pseudonyms.of_identifier(*kind, old),
            };
            copy.extend_from_slice(&window.bytes[copied..span.start]);
            copy.extend_from_slice(new.as_bytes());
            copied = span.end;
        }
        copy.extend_from_slice(&window.bytes[copied..end]);
        copy
    }

    /// Notes the random-looking strings that were not replaced, grouped by the word before them,
    /// for the user to review.
    fn note_remaining_strings(&mut self, name: &str, survey: &Survey) {
        let mut remaining: Vec<_> = survey.random_strings.iter().collect();
        remaining.retain(|(text, _)| !self.finder.is_known(text));
        remaining.sort_by_key(|(_, place)| place.line);
        let mut groups = IndexMap::new();
        for (text, StringPlace { line, word }) in remaining {
            let group = groups.entry(word).or_insert_with(|| RemainingStrings {
                // The word before the string may itself be a secret, which must not be shown.
                after: if self.finder.is_known(word) {
                    String::new()
                } else {
                    word.clone()
                },
                first: format!("{name}:{line}"),
                length: text.len(),
                count: 0,
            });
            group.count += 1;
        }
        self.result.suspects.extend(groups.into_values());
    }
}

impl FileEditor for LogEditor<'_, '_> {
    /// Replaces the identifiers in a file's name.
    fn rename(&mut self, name: &str) -> String {
        let identifiers = self.pass.finder.identifiers(name).into_iter();
        let edits: Vec<_> = identifiers
            .map(|(span, what)| SpanEdit {
                span,
                // A file name is on no line. These edits are not counted, so this is unused.
                line: 0,
                what,
            })
            .collect();
        let first_line = 1;
        let window = Window::new(name.as_bytes(), 0..name.len(), first_line);
        String::from_utf8_lossy(&self.pass.edited(&window, &edits)).into_owned()
    }

    fn edit(&mut self, file: &mut dyn Read, copy: &mut dyn Write) -> Result<()> {
        let survey = self
            .surveys
            .next()
            .context("it changed while it was being read")?;
        let ignore_block = &mut |_, _: &[u8]| Ok(());
        windows::each(file, finder::MARGIN, ignore_block, &mut |window| {
            let edits = self.pass.finder.edits(window, survey);
            for edit in &edits {
                self.pass.count(self.name, edit);
            }
            Ok(copy.write_all(&self.pass.edited(window, &edits))?)
        })
    }
}

fn description(what: Private<'_>) -> String {
    match what {
        Private::Secret(rule) => format!("secret ({rule})"),
        Private::Presumed(_) => "value that nothing shows to be public".to_owned(),
        Private::Identifier(kind) => kind.name().to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;
    use crate::analyze::scrub::first_pass::FirstPass;

    fn scrubbed(log: &str, key: u8) -> String {
        let user_rules = UserRules::default();
        let mut first = FirstPass::new(&user_rules, vec!["correct-horse".into()], &["acme".into()]);
        let surveyed = first.read(Cursor::new(log)).unwrap();
        let learned = first.finish();
        let mut second = SecondPass::new(&learned, &user_rules, [key; 32]).unwrap();
        let mut copy = Cursor::new(Vec::new());
        second
            .copy("a.log", &surveyed, Cursor::new(log), Some(&mut copy))
            .unwrap();
        String::from_utf8(copy.into_inner()).unwrap()
    }

    #[test]
    fn a_log_in_memory_gets_pseudonyms_that_depend_only_on_the_key() {
        let log = "signed in to acme with correct-horse\n";
        let copy = scrubbed(log, 1);
        let expected =
            regex::Regex::new(r"^signed in to [a-z]{4} with \$REDACTED_[0-9A-F]{8}\n$").unwrap();
        assert!(expected.is_match(&copy) && !copy.contains("acme"), "{copy}");
        assert_eq!(scrubbed(log, 1), copy);
        assert_ne!(scrubbed(log, 2), copy);
    }
}
