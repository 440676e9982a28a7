//! Finds the spans that `scrub` replaces.
//!
//! `scrub` reads the logs twice. The first pass learns what is private, and the second replaces it
//! with pseudonyms, which are made-up stand-ins. A [`Finder`] takes what was learned and gives the
//! [`SpanEdit`]s for each window (a stretch of whole lines) of a log. Everything outside those
//! spans is copied unchanged.
//!
//! Three things are private. A known secret is a value for which there is evidence that it is
//! secret. A presumed secret is a value that may be sensitive, and that nothing shows to be public.
//! An identifier, such as an account id or a host name, reveals whose log it is.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;
#[cfg(feature = "cli")]
use rayon::join;

use super::identifiers::{Identifier, IdentifierKind};
use super::learn::{Knowledge, Survey};
use super::lines::{self, Secret};
use super::splits::Splits;
use super::windows::{Window, count_lines};
use crate::model::LineNumber;
use crate::model::redact::{
    MIN_LEARNED_LEN, Presumed, Redactor, Secrets, ends_with_escape, is_separate_word,
};
use crate::model::text::pattern;
use crate::parse::mask::UserRules;

/// The overlap between windows, enough for a secret that is split over lines.
pub(super) const MARGIN: usize = 16 << 10;

/// The minimum length for an `IdentifierKind::Name`, such as a company's name, to be replaced even
/// inside a longer word. Shorter names are part of too many unrelated words.
const MIN_INSIDE_WORDS_LEN: usize = 4;

/// A known secret of at least this length, but shorter than `MIN_LEARNED_LEN`, is searched for only
/// as a whole JSON value. A still shorter secret is not searched for at all.
const MIN_SHORT_SECRET_LEN: usize = 3;

/// A secret of lower-case letters that is shorter than this may also be an ordinary word.
const MIN_UNCOMMON_WORD_LEN: usize = 16;

/// What a span holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Private<'a> {
    /// A secret, with the name of the rule that found it.
    Secret(&'a str),
    /// A presumed secret, with its text unescaped.
    Presumed(&'a str),
    Identifier(IdentifierKind),
}

/// A span to replace. It never holds a line break, so the copy keeps the log's line numbers.
pub(super) struct SpanEdit<'a> {
    pub span: Range<usize>,
    pub line: LineNumber,
    pub what: Private<'a>,
}

pub(super) struct Finder<'a> {
    /// Finds secrets by rule: by the name of their field, or by their own shape.
    rules: &'a Redactor,
    /// Finds the text of each known secret.
    learned: Redactor,
    /// Finds the text of each presumed secret.
    presumed: Option<&'a Presumed>,
    /// The parts of the Terraform addresses in the logs, such as `aws_vpc` and `main`.
    address_parts: &'a BTreeSet<String>,
    /// Finds the secrets that a line break splits.
    splits: Splits,
    identifiers: Vec<&'a Identifier>,
    /// Finds the text of each of `identifiers`, in lower case.
    literals: AhoCorasick,
}

impl<'a> Finder<'a> {
    pub(super) fn new(
        knowledge: &'a Knowledge,
        presumed: Option<&'a Presumed>,
        rules: &'a Redactor,
        user_rules: &UserRules,
    ) -> Result<Finder<'a>> {
        let identifiers: Vec<_> = knowledge.identifiers.iter().collect();
        let mut literals = AhoCorasick::builder();
        literals.match_kind(MatchKind::LeftmostLongest);
        // A short secret would match too much, so it is searched for only as a whole JSON value.
        // The pattern includes the `":"` before the secret, and `part_to_replace` leaves that
        // prefix out of the span.
        let known = &knowledge.secrets.known;
        let is_short =
            |secret: &&String| (MIN_SHORT_SECRET_LEN..MIN_LEARNED_LEN).contains(&secret.len());
        let short = known.iter().filter(is_short).flat_map(|it| {
            ["\":\"", "\": \"", "\":\\\"", "\": \\\""].map(|before| format!("{before}{it}"))
        });
        let secrets = Secrets {
            known: known.iter().cloned().chain(short).collect(),
            ..Secrets::default()
        };
        Ok(Finder {
            rules,
            learned: user_rules.redactor(&secrets),
            presumed,
            address_parts: &knowledge.names,
            splits: Splits::new(&may_be_split(&knowledge.secrets)),
            literals: literals.build(
                identifiers
                    .iter()
                    .map(|identifier| identifier.text.to_ascii_lowercase()),
            )?,
            identifiers,
        })
    }

    /// Whether `text` holds a secret from the first pass. Presumed secrets count here as well as
    /// known ones.
    pub(super) fn is_known(&self, text: &str) -> bool {
        self.learned.find_learned(text).next().is_some()
            || self
                .presumed
                .is_some_and(|it| it.find(text).next().is_some())
    }

    /// The edits that start in the window's `range`, in order and without overlaps. `survey` is the
    /// first pass's notes on the window's file.
    pub(super) fn edits(&self, window: &Window<'_>, survey: &Survey) -> Vec<SpanEdit<'a>> {
        let (secrets, identifiers) = join(
            || self.secrets(window, survey),
            || self.identifiers(&window.text),
        );
        // Where a secret overlaps an identifier, the rest of the identifier is still replaced.
        let mut all = Vec::new();
        for (span, what) in identifiers {
            let first = secrets.partition_point(|(secret, _)| secret.end <= span.start);
            let overlapping = secrets[first..]
                .iter()
                .take_while(|(secret, _)| secret.start < span.end);
            let mut start = span.start;
            for (secret, _) in overlapping {
                all.push((start..secret.start, what));
                start = secret.end;
            }
            all.push((start..span.end, what));
        }
        all.extend(secrets);
        all.retain(|(span, _)| !span.is_empty() && window.range.contains(&span.start));
        all.sort_by_key(|(span, _)| span.start);

        let mut edits = Vec::with_capacity(all.len());
        let mut line = window.first_line;
        let mut counted_to = window.range.start;
        for (span, what) in all {
            line += count_lines(&window.bytes[counted_to..span.start]);
            counted_to = span.start;
            edits.push(SpanEdit { span, line, what });
        }
        edits
    }

    /// The spans of the secrets in a window, in order, and cut at each line break.
    fn secrets(&self, window: &Window<'_>, survey: &Survey) -> Vec<(Range<usize>, Private<'a>)> {
        let text = &*window.text;
        let mut spans = Vec::new();
        // The first pass has noted the lines in which a rule matches, so only those are searched
        // again.
        for line in window.lines().filter(|line| survey.has_secret(line.number)) {
            for Secret { hit, .. } in lines::secrets(self.rules, line.text) {
                let span = line.start + hit.span.start..line.start + hit.span.end;
                spans.push((span, Private::Secret(hit.rule)));
            }
        }
        for hit in self.learned.find_learned(text) {
            if !self.is_in_address(text, &hit.span)
                && let Some(span) = part_to_replace(text, hit.span)
            {
                spans.push((span, Private::Secret(hit.rule)));
            }
        }
        for span in self.splits.find(text) {
            spans.push((span, Private::Secret("split-over-lines")));
        }
        // Replace the `BEGIN` and `END` lines too, or secret scanners would still report the key.
        for line in pattern!("-----(?:BEGIN|END) [A-Z ]*PRIVATE KEY[A-Z ]*-----").find_iter(text) {
            spans.push((line.range(), Private::Secret("private-key")));
        }
        if let Some(presumed) = self.presumed {
            for (span, value) in presumed.find(text) {
                if !self.is_in_address(text, &span) {
                    spans.push((span, Private::Presumed(value)));
                }
            }
        }
        let by_line = |(span, what): (Range<usize>, Private<'a>)| {
            let lines = pattern!(r"[^\r\n]+").find_iter(&text[span.clone()]);
            lines.map(move |line| (span.start + line.start()..span.start + line.end(), what))
        };
        merged(spans).into_iter().flat_map(by_line).collect()
    }

    /// Whether a match is part of a Terraform address, as `oven-house` is in
    /// `random_pet.oven-house`. Terraform never puts a sensitive value in an address, so such a
    /// match is a name that happens to equal a secret.
    fn is_in_address(&self, text: &str, span: &Range<usize>) -> bool {
        const MAX_NAME_LEN: usize = 256;
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        // Widen the match to the whole name around it.
        let before = text.as_bytes()[..span.start]
            .iter()
            .rev()
            .take(MAX_NAME_LEN);
        let after = text.as_bytes()[span.end..].iter().take(MAX_NAME_LEN);
        let start = span.start - before.take_while(is_in_name).count();
        let end = span.end + after.take_while(is_in_name).count();
        // In an address, the name follows a dot, or is followed by a dot and another name.
        let is_before_name = text[end..]
            .strip_prefix('.')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic()));
        (text[..start].ends_with('.') || is_before_name)
            && self.address_parts.contains(&text[start..end])
    }

    /// The span of the private part of each identifier in `text`: the `ann` of `/home/ann`.
    pub(super) fn identifiers(&self, text: &str) -> Vec<(Range<usize>, Private<'a>)> {
        if self.identifiers.is_empty() {
            return Vec::new();
        }
        // Searching lower-cased text is several times faster than a case-insensitive search.
        let lowered = text.to_ascii_lowercase();
        let mut spans = Vec::new();
        let mut from = 0;
        while let Some(found) = self
            .literals
            .find(aho_corasick::Input::new(&lowered).range(from..))
        {
            let identifier = self.identifiers[found.pattern().as_usize()];
            if stands_apart(identifier.kind, text, found.range()) {
                let private = found.start() + identifier.public_prefix
                    ..found.end() - identifier.public_suffix;
                spans.push((private, Private::Identifier(identifier.kind)));
                from = found.end();
            } else {
                // Another identifier may start inside the rejected match.
                from = found.start() + 1;
            }
        }
        spans
    }
}

/// Without the `cli` feature there is no rayon, so the two closures run one after the other.
#[cfg(not(feature = "cli"))]
fn join<A, B>(first: impl FnOnce() -> A, second: impl FnOnce() -> B) -> (A, B) {
    (first(), second())
}

/// The part of a known secret's match to replace, if any.
fn part_to_replace(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    let before = &text[..span.start];
    let found = &text[span.clone()];
    let after = &text[span.end..];
    // A short secret is matched together with the `":"` before it. Replace only the secret, and
    // only if the JSON string ends right after it, with a plain or an escaped quote.
    if found.starts_with("\":") {
        if !after.starts_with(['"', '\\']) {
            return None;
        }
        let opening_quote = span.start + found.rfind('"').unwrap_or(0);
        return Some(opening_quote + 1..span.end);
    }
    // A password can be a plain word, such as `postgres`. Leave the word alone where it is a
    // field's name or part of a longer name.
    let is_word =
        found.len() < MIN_UNCOMMON_WORD_LEN && found.bytes().all(|byte| byte.is_ascii_lowercase());
    if is_word && !is_separate_word(before, after) {
        return None;
    }
    Some(span)
}

/// The secrets that a line break could split: every known secret, and each presumed secret that
/// holds a space. Terraform may wrap an error at any space.
fn may_be_split(secrets: &Secrets) -> BTreeSet<String> {
    let phrases = secrets.presumed.keys().filter(|value| value.contains(' '));
    let known = secrets.known.iter().cloned();
    known.chain(phrases.map(String::from)).collect()
}

/// Sorts the spans and merges those that overlap or touch. A merged span that includes a
/// `Private::Secret` is itself a `Private::Secret`.
fn merged(mut spans: Vec<(Range<usize>, Private<'_>)>) -> Vec<(Range<usize>, Private<'_>)> {
    spans.sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
    // `dedup_by` drops `later` if the closure returns true. By then the closure has extended
    // `earlier` to cover `later`.
    spans.dedup_by(|(later, later_what), (earlier, what)| {
        if later.start > earlier.end {
            return false;
        }
        match (*what, *later_what) {
            (Private::Presumed(_), Private::Secret(_)) => *what = *later_what,
            // Two presumed secrets overlap, and the merged span is the text of neither.
            (Private::Presumed(_), _) if later.end > earlier.end => {
                *what = Private::Secret("overlapping-values");
            }
            _ => {}
        }
        earlier.end = earlier.end.max(later.end);
        true
    });
    spans
}

/// Whether a match is the identifier itself, and not part of a longer word or number.
fn stands_apart(kind: IdentifierKind, text: &str, span: Range<usize>) -> bool {
    let before = &text[..span.start];
    let after = &text[span.end..];
    let is_clear_of = |is_joined: fn(char) -> bool| {
        !joins_next_word(before, is_joined) && !after.starts_with(is_joined)
    };
    match kind {
        // These are distinctive enough to be replaced wherever they occur.
        IdentifierKind::Account | IdentifierKind::Subscription | IdentifierKind::Email => true,
        IdentifierKind::Name => {
            span.len() >= MIN_INSIDE_WORDS_LEN || is_clear_of(|c| c.is_ascii_alphabetic())
        }
        // `/home/al` must not match the start of `/home/alice`.
        IdentifierKind::Home => !after.starts_with(char::is_alphanumeric),
        // An IP address: `10.0.0.1` must not match inside `110.0.0.12`.
        IdentifierKind::Address => is_clear_of(|c| c.is_ascii_digit()),
        IdentifierKind::Project | IdentifierKind::Host => {
            is_clear_of(|c| c.is_ascii_alphanumeric() || c == '_')
        }
    }
}

/// Whether `before` ends in a character that joins it to the next word. `is_joined` says which
/// characters do that. The last character of an escape such as `\n` never does.
fn joins_next_word(before: &str, is_joined: impl Fn(char) -> bool) -> bool {
    before.ends_with(is_joined) && !ends_with_escape(before)
}
