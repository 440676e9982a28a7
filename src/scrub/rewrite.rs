//! The second pass: a copy of a log in which only what was learned is replaced.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;

use super::identifiers::{Identifier, Kind};
use super::learn::{Knowledge, Survey};
use super::lines::{self, Secret};
use super::splits::Splits;
use super::windows::{Window, count_lines};
use crate::mask::Custom;
use crate::model::LineNumber;
use crate::redact::{Redactor, SHORTEST_LEARNED};
use crate::text::pattern;

/// Room for a secret that is split over lines.
pub(super) const MARGIN: usize = 16 << 10;

/// A word that is shorter is part of too many others.
const SHORTEST_INSIDE_WORDS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Private<'a> {
    /// With the rule that found it.
    Secret(&'a str),
    Identifier(Kind),
}

/// Something to replace. It holds no line break.
pub(super) struct Edit<'a> {
    pub span: Range<usize>,
    pub line: LineNumber,
    pub what: Private<'a>,
}

pub(super) struct Finder<'a> {
    rules: &'a Redactor,
    learned: Redactor,
    splits: Splits,
    identifiers: Vec<&'a Identifier>,
    literals: AhoCorasick,
}

impl<'a> Finder<'a> {
    pub(super) fn new(
        knowledge: &'a Knowledge,
        rules: &'a Redactor,
        custom: &Custom,
    ) -> Result<Finder<'a>> {
        let identifiers: Vec<_> = knowledge.identifiers.iter().collect();
        let mut literals = AhoCorasick::builder();
        literals.match_kind(MatchKind::LeftmostLongest);
        // A short secret is known only where it is a whole value in JSON.
        let is_short = |secret: &&String| (3..SHORTEST_LEARNED).contains(&secret.len());
        let short = knowledge.secrets.iter().filter(is_short).flat_map(|it| {
            ["\":\"", "\": \"", "\":\\\"", "\": \\\""].map(|before| format!("{before}{it}"))
        });
        let secrets: BTreeSet<_> = knowledge.secrets.iter().cloned().chain(short).collect();
        Ok(Finder {
            rules,
            learned: custom.redactor(&secrets),
            splits: Splits::new(&knowledge.secrets),
            literals: literals.build(
                identifiers
                    .iter()
                    .map(|identifier| identifier.text.to_ascii_lowercase()),
            )?,
            identifiers,
        })
    }

    pub(super) fn is_known(&self, text: &str) -> bool {
        self.learned.find_learned(text).next().is_some()
    }

    /// Those in the window's own part, in order and without overlaps.
    pub(super) fn edits(&self, window: &Window<'_>, survey: &Survey) -> Vec<Edit<'a>> {
        let (secrets, identifiers) = rayon::join(
            || self.secrets(window, survey),
            || self.identifiers(&window.text),
        );
        // What a secret leaves of an identifier is still replaced.
        let uncovered = identifiers.into_iter().flat_map(|(span, what)| {
            let first = secrets.partition_point(|(secret, _)| secret.end <= span.start);
            let inside = secrets[first..]
                .iter()
                .map(|(secret, _)| secret)
                .take_while(|secret| secret.start < span.end);
            let starts = [span.start]
                .into_iter()
                .chain(inside.clone().map(|secret| secret.end));
            starts
                .zip(inside.map(|secret| secret.start).chain([span.end]))
                .map(|(start, end)| (start..end, what))
                .collect::<Vec<_>>()
        });
        let mut all: Vec<_> = uncovered.chain(secrets.iter().cloned()).collect();
        all.retain(|(span, _)| span.start < span.end && window.own.contains(&span.start));
        all.sort_by_key(|(span, _)| span.start);
        let (mut line, mut counted) = (window.first_line, window.own.start);
        let numbered = |(span, what): (Range<usize>, _)| {
            line +=
                count_lines(&window.bytes[std::mem::replace(&mut counted, span.start)..span.start]);
            Edit { span, line, what }
        };
        all.into_iter().map(numbered).collect()
    }

    fn secrets(&self, window: &Window<'_>, survey: &Survey) -> Vec<(Range<usize>, Private<'a>)> {
        let (text, mut spans) = (&*window.text, Vec::new());
        for (_, start, line) in window
            .lines()
            .filter(|(number, ..)| survey.has_secret(*number))
        {
            let shifted = |Secret { hit, .. }: Secret<'a>| {
                (start + hit.span.start..start + hit.span.end, hit.rule)
            };
            spans.extend(lines::secrets(self.rules, line).into_iter().map(shifted));
        }
        spans.extend(
            self.learned
                .find_learned(text)
                .filter_map(|hit| Some((narrowed(text, hit.span)?, hit.rule))),
        );
        spans.extend(
            self.splits
                .find(text)
                .into_iter()
                .map(|span| (span, "split-over-lines")),
        );
        // With its first line left, a key would still be reported by every scanner.
        let armour = pattern!("-----(?:BEGIN|END) [A-Z ]*PRIVATE KEY[A-Z ]*-----").find_iter(text);
        spans.extend(armour.map(|line| (line.range(), "private-key")));
        spans.sort_by_key(|(span, _)| span.start);
        spans.dedup_by(|(later, _), (earlier, _)| {
            let overlaps = later.start <= earlier.end;
            earlier.end = if overlaps {
                earlier.end.max(later.end)
            } else {
                earlier.end
            };
            overlaps
        });
        let by_line = |(span, rule): (Range<usize>, &'a str)| {
            let lines = pattern!(r"[^\r\n]+").find_iter(&text[span.clone()]);
            lines.map(move |line| {
                (
                    span.start + line.start()..span.start + line.end(),
                    Private::Secret(rule),
                )
            })
        };
        spans.into_iter().flat_map(by_line).collect()
    }

    pub(super) fn identifiers(&self, text: &str) -> Vec<(Range<usize>, Private<'a>)> {
        if self.identifiers.is_empty() {
            return Vec::new();
        }
        // The search is several times faster where it need not ignore case itself.
        let (lowered, mut spans, mut from) = (text.to_ascii_lowercase(), Vec::new(), 0);
        while let Some(found) = self
            .literals
            .find(aho_corasick::Input::new(&lowered).range(from..))
        {
            let Identifier { kind, kept, .. } = self.identifiers[found.pattern().as_usize()];
            let is_it = stands_apart(*kind, text, found.range());
            spans.extend(is_it.then(|| {
                (
                    found.start() + kept.0..found.end() - kept.1,
                    Private::Identifier(*kind),
                )
            }));
            from = if is_it {
                found.end()
            } else {
                found.start() + 1
            };
        }
        spans
    }
}

/// The part of a known secret's match to replace, if any.
fn narrowed(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    let (before, found, after) = (&text[..span.start], &text[span.clone()], &text[span.end..]);
    if found.starts_with("\":") {
        return after
            .starts_with(['"', '\\'])
            .then(|| span.start + found.rfind('"').unwrap_or(0) + 1..span.end);
    }
    // A password can be a plain word, such as `postgres`. In a longer name, or as a field's, the word is not that password.
    let is_word = found.len() < 16 && found.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_joined = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let is_name = after.trim_start_matches(['\\', '"', ' ']).starts_with('=')
        || after.trim_start_matches('\\').starts_with("\":");
    let goes_on = after.starts_with(is_joined)
        && after
            .strip_prefix('.')
            .is_none_or(|rest| rest.starts_with(is_joined));
    (!is_word || !(is_glued(before, is_joined) || goes_on || is_name)).then_some(span)
}

fn stands_apart(kind: Kind, text: &str, span: Range<usize>) -> bool {
    let (before, after) = (&text[..span.start], &text[span.end..]);
    let is_clear_of =
        |is_joined: fn(char) -> bool| !is_glued(before, is_joined) && !after.starts_with(is_joined);
    match kind {
        Kind::Account | Kind::Subscription | Kind::Email => true,
        Kind::Name => {
            span.len() >= SHORTEST_INSIDE_WORDS || is_clear_of(|c| c.is_ascii_alphabetic())
        }
        Kind::Home => !after.starts_with(char::is_alphanumeric),
        Kind::Address => is_clear_of(|c| c.is_ascii_digit()),
        Kind::Project | Kind::Host => is_clear_of(|c| c.is_ascii_alphanumeric() || c == '_'),
    }
}

/// The last letter of an escape is no part of the word after it.
fn is_glued(before: &str, is_joined: impl Fn(char) -> bool) -> bool {
    before.ends_with(is_joined) && !super::identifiers::ends_with_escape(before)
}
