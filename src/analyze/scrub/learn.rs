//! Learns what in the logs is secret or private.
//!
//! It takes each log's raw lines and its parsed run, and gathers secrets and identifiers into one
//! [`Knowledge`] for all logs. A value that is recognised in one place can then be replaced
//! everywhere. It also keeps a [`Survey`] of each file, for the second pass.

use std::collections::{BTreeMap, BTreeSet};

#[cfg(feature = "cli")]
use rayon::prelude::*;

use super::identifiers::{self, Identifier};
use super::lines::{self, Secret};
use super::pseudonyms::holds_pseudonym;
use super::seen::Seen;
use super::windows::Window;
use crate::model::LineNumber;
use crate::model::redact::{Reach, Redactor, Secrets};
use crate::model::text::token::is_opaque;
use crate::model::text::{long_runs, pattern};
use crate::parse::run::ParsedLog;

/// The overlap between windows, enough for a private key that is printed over many lines.
pub(super) const MARGIN: usize = 32 << 10;

/// The most secrets that are remembered, since each request can carry a new token. Further ones are
/// still replaced where a rule finds them, but are not searched for elsewhere.
const MAX_SECRETS: usize = 20_000;
const MAX_SUSPECTS: usize = 1000;
const MIN_SUSPECT: usize = 24;
const LINES_AT_ONCE: usize = 2048;

#[derive(Default)]
pub(super) struct Knowledge {
    pub secrets: Secrets,
    /// The types and names that addresses are made of. No secret is replaced inside an address.
    pub names: BTreeSet<String>,
    /// The ids that resources such as `random_pet` generated.
    pub generated_ids: BTreeSet<String>,
    pub identifiers: BTreeSet<Identifier>,
    pub is_full: bool,
    seen: Seen,
}

/// What is known of one file's lines.
#[derive(Default)]
pub(super) struct Survey {
    /// One bit for each line, set if a rule found a secret there. The second pass runs the rules
    /// only on those lines.
    marks: Vec<u64>,
    /// Random-looking strings that no rule matched, each with its first line and the word before
    /// it.
    pub suspects: BTreeMap<String, (LineNumber, String)>,
}

#[derive(Default)]
struct Found {
    secrets: Vec<String>,
    headers: Vec<String>,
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
        let lines: Vec<_> = window.lines().collect();
        #[cfg(feature = "cli")]
        let chunks = lines.par_chunks(LINES_AT_ONCE);
        #[cfg(not(feature = "cli"))]
        let chunks = lines.chunks(LINES_AT_ONCE);
        let by_line: Vec<_> = chunks
            .map(|lines| in_lines(lines, redactor, &self.seen))
            .collect();
        self.add_secrets(
            lines::key_lines(&window.text)
                .into_iter()
                .map(str::to_owned),
        );
        for mut found in by_line {
            self.add_secrets(found.secrets);
            for value in &found.headers {
                self.presume(value, Reach::Anywhere);
            }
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
                .take(MAX_SUSPECTS - survey.suspects.len())
            {
                survey.suspects.entry(suspect).or_insert(place);
            }
        }
    }

    /// Learns from the parsed run. Its plans and HTTP bodies reveal secrets that single lines do
    /// not.
    pub(super) fn learn_from_run(&mut self, run: &ParsedLog, redactor: &Redactor) {
        let in_messages = run
            .long_messages()
            .flat_map(|text| lines::secrets(redactor, text));
        self.add_secrets(in_messages.filter_map(distinctive));
        let Secrets {
            known,
            presumed,
            public_words,
        } = run.secrets_for_sharing();
        self.add_secrets(known);
        for (value, reach) in &presumed {
            self.presume(value, *reach);
        }
        self.secrets.public_words.extend(public_words);
        self.names
            .extend(run.names_in_addresses().map(str::to_owned));
        self.generated_ids
            .extend(run.generated_ids().map(str::to_owned));
    }

    fn presume(&mut self, value: &str, reach: Reach) {
        // Skip a value that is scrubbed already. Skip an IP address too, since as an identifier it
        // gets a pseudonym that is still an IP address.
        if !holds_pseudonym(value) && !identifiers::is_replaced_network(value) {
            self.secrets.presume(value, reach);
        }
    }

    fn add_secrets(&mut self, secrets: impl IntoIterator<Item = String>) {
        for secret in secrets
            .into_iter()
            .filter(|secret| !lines::is_scrubbed(secret))
        {
            self.is_full = self.secrets.known.len() >= MAX_SECRETS;
            if !self.is_full {
                self.secrets.known.insert(secret);
            }
        }
    }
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
    identifiers::find(
        crate::parse::record::after_time(line),
        &mut found.identifiers,
    );
    found.headers.extend(own_headers(line).map(str::to_owned));
    let runs = long_runs(line, MIN_SUSPECT, |byte| {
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

/// The values of custom headers, such as `X-Partner: VALUE`. They come from a provider's
/// configuration, and a plan does not show whether that is sensitive.
fn own_headers(line: &str) -> impl Iterator<Item = &str> {
    let header =
        pattern!(r#"(?:^|[ "])(X-[-0-9A-Za-z]+)(?:=|: |":")(?:"([^"\\]{6,})|([^\s"\\]{6,}))"#);
    let well_known = pattern!(concat!(
        r"(?i-u)^X-(?:Am[az]|Ms-|Goog|Vault|Consul|Kubernetes|Openstack|Terraform|Stainless|Content|",
        r"Frame|Xss|Cache|Rate|Powered|Forwarded|Served|Aspnet|Envoy)|(?:Id|Version|Time)$"
    ));
    header
        .captures_iter(line)
        .filter(move |found| !well_known.is_match(&found[1]))
        .filter_map(|found| Some(found.get(2).or(found.get(3))?.as_str()))
}

fn distinctive(Secret { hit, value }: Secret<'_>) -> Option<String> {
    hit.distinctive(&value).map(str::to_owned)
}

/// Whether a string looks like a random token. It must have digits and both cases, which leaves out
/// the hexadecimal ids and checksums that fill a log.
fn is_random(run: &str) -> bool {
    let digits = run.bytes().filter(u8::is_ascii_digit).count();
    digits >= 2
        && is_opaque(run)
        && run.contains(|c: char| c.is_ascii_uppercase())
        && run.contains(|c: char| c.is_ascii_lowercase())
}
