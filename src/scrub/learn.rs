//! The first pass: what in the logs is secret or private.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::identifiers::{self, Identifier};
use super::lines::{self, Secret};
use super::seen::Seen;
use super::windows::Window;
use crate::model::LineNumber;
use crate::redact::Redactor;
use crate::run::{RunReader, Traces};
use crate::terraform::is_document;
use crate::text::token::is_opaque;
use crate::text::{Tally, long_runs};

/// A request and its answer, or one resource in a plan, are nearly always within this of each other.
pub(super) const MARGIN: usize = 256 << 10;

/// Each request can carry a token of its own. Past this many they are still replaced where they are seen to be secret.
const MOST_SECRETS: usize = 20_000;
const MOST_SUSPECTS: usize = 1000;
const SHORTEST_SUSPECT: usize = 24;
const LINES_AT_ONCE: usize = 2048;

#[derive(Default)]
pub(super) struct Knowledge {
    pub secrets: BTreeSet<String>,
    pub identifiers: BTreeSet<Identifier>,
    pub is_full: bool,
    seen: Seen,
}

/// What is known of one file's lines.
#[derive(Default)]
pub(super) struct Survey {
    /// A bit for each line, set where a rule finds a secret. The second pass tries the rules on no other.
    marks: Vec<u64>,
    /// Random-looking strings that no rule took, each with its first line and the word before it.
    pub suspects: BTreeMap<String, (LineNumber, String)>,
}

#[derive(Default)]
struct Found {
    secrets: Vec<String>,
    identifiers: BTreeSet<Identifier>,
    lines: Vec<LineNumber>,
    suspects: Vec<(String, (LineNumber, String))>,
}

impl Survey {
    pub(super) fn has_secret(&self, line: LineNumber) -> bool {
        self.marks
            .get(line as usize / 64)
            .is_some_and(|bits| bits >> (line % 64) & 1 == 1)
    }
}

impl Knowledge {
    pub(super) fn learn(&mut self, window: &Window<'_>, redactor: &Redactor, survey: &mut Survey) {
        let by_line = || {
            let lines: Vec<_> = window.lines().collect();
            lines
                .par_chunks(LINES_AT_ONCE)
                .map(|lines| in_lines(lines, redactor, &self.seen))
                .collect::<Vec<_>>()
        };
        let (by_structure, by_line) = rayon::join(|| in_structure(&window.text, redactor), by_line);
        self.add_secrets(by_structure);
        for mut found in by_line {
            self.add_secrets(found.secrets);
            self.identifiers
                .extend(std::mem::take(&mut found.identifiers));
            for line in found.lines {
                survey
                    .marks
                    .resize(survey.marks.len().max(line as usize / 64 + 1), 0);
                survey.marks[line as usize / 64] |= 1 << (line % 64);
            }
            for (suspect, place) in found
                .suspects
                .into_iter()
                .take(MOST_SUSPECTS - survey.suspects.len())
            {
                survey.suspects.entry(suspect).or_insert(place);
            }
        }
    }

    fn add_secrets(&mut self, secrets: Vec<String>) {
        for secret in secrets
            .into_iter()
            .filter(|secret| !lines::is_scrubbed(secret))
        {
            self.is_full = self.secrets.len() >= MOST_SECRETS;
            self.secrets.extend((!self.is_full).then_some(secret));
        }
    }
}

/// What only the reading of plans and bodies shows. Text that cannot be read so still goes through the rules for lines.
fn in_structure(text: &str, redactor: &Redactor) -> Vec<String> {
    let as_log = || {
        let mut reader = RunReader::new();
        reader.block(1, text)?;
        reader.finish(BTreeSet::new(), &Tally::default())
    };
    let mut secrets: Vec<_> = lines::key_lines(text)
        .into_iter()
        .map(str::to_owned)
        .collect();
    if let Ok(traces) = if is_document(text) {
        Traces::of_plan(text)
    } else {
        as_log()
    } {
        secrets.extend(
            traces
                .long_messages()
                .flat_map(|text| lines::secrets(redactor, text))
                .filter_map(distinctive),
        );
        secrets.extend(traces.secrets);
    }
    secrets
}

fn in_lines(lines: &[(LineNumber, usize, &str)], redactor: &Redactor, seen: &Seen) -> Found {
    let mut found = Found::default();
    for &(number, _, line) in lines {
        seen.search(line, || {
            let before = (found.lines.len(), found.suspects.len());
            in_line(number, line, redactor, &mut found);
            before == (found.lines.len(), found.suspects.len())
        });
    }
    found
}

fn in_line(number: LineNumber, line: &str, redactor: &Redactor, found: &mut Found) {
    let secrets = lines::secrets(redactor, line);
    identifiers::find(crate::record::after_time(line), &mut found.identifiers);
    let runs = long_runs(line, SHORTEST_SUSPECT, |byte| {
        byte.is_ascii_alphanumeric() || byte == b'+'
    });
    for run in runs.filter(|run| is_random(&line[run.clone()])) {
        if !secrets
            .iter()
            .any(|secret| secret.hit.span.contains(&run.start))
        {
            let before = line[..run.start].rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let name = before
                .take(8)
                .find(|word| word.len() > 1 && !word.contains(|c: char| c.is_ascii_digit()));
            found.suspects.push((
                line[run].to_owned(),
                (number, name.unwrap_or("").to_owned()),
            ));
        }
    }
    found.lines.extend((!secrets.is_empty()).then_some(number));
    found
        .secrets
        .extend(secrets.into_iter().filter_map(distinctive));
}

/// A rule for running text can take a plain word for a secret, and that must not then vanish from the whole log.
fn distinctive(Secret { hit, value }: Secret<'_>) -> Option<String> {
    // A header's scheme comes first, and a signature is for one request.
    let token = value
        .split_once(' ')
        .filter(|(scheme, _)| matches!(*scheme, "Bearer" | "Basic" | "token"));
    let is_plain = value.len() < 16
        && value
            .trim_end_matches(['.', ':'])
            .bytes()
            .all(|byte| byte.is_ascii_alphabetic());
    let is_telling = !hit.is_precaution() && !is_plain && !value.contains("Signature=");
    is_telling.then(|| token.map_or(&*value, |(_, token)| token).to_owned())
}

/// Hexadecimal is left out, since a log is full of ids and checksums.
fn is_random(run: &str) -> bool {
    let digits = run.bytes().filter(u8::is_ascii_digit).count();
    digits >= 2
        && is_opaque(run)
        && run.contains(|c: char| c.is_ascii_uppercase())
        && run.contains(|c: char| c.is_ascii_lowercase())
}
