//! Learns what in the logs is secret or private.
//!
//! It takes each log's raw lines and its parsed run, and gathers secrets and identifiers into one
//! [`Knowledge`] for all logs. A value that is recognised in one place can then be replaced
//! everywhere. It also keeps a [`Survey`] of each file, for the second pass, which writes the
//! copies.
//!
//! An identifier is a value such as an account id or a host name, which reveals whose log it is. A
//! pseudonym is the stand-in that replaces a secret or an identifier. A rule is one of the
//! `Redactor`'s patterns for secrets. A window is the stretch of a file's lines that is in memory.

use std::collections::{BTreeMap, BTreeSet};

#[cfg(feature = "cli")]
use rayon::prelude::*;

use super::identifiers::{self, Identifier};
use super::lines::{self, Secret};
use super::pseudonyms::holds_pseudonym;
use super::seen::HarmlessLines;
use super::windows::{Window, WindowLine};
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
/// The most random-looking strings that are noted in one file, for the user to review.
const MAX_RANDOM_STRINGS: usize = 1000;
/// The least length of a random-looking string that is noted.
const MIN_RANDOM_LEN: usize = 24;
/// How many lines a thread searches as one piece of work.
const LINES_AT_ONCE: usize = 2048;

#[derive(Default)]
pub(super) struct Knowledge {
    pub secrets: Secrets,
    /// The parts of Terraform addresses, such as `aws_vpc` and `main`. No secret is replaced inside
    /// an address.
    pub names: BTreeSet<String>,
    /// The ids that resources such as `random_pet` generated.
    pub generated_ids: BTreeSet<String>,
    pub identifiers: BTreeSet<Identifier>,
    /// Whether `MAX_SECRETS` has been reached.
    pub has_too_many_secrets: bool,
    /// A cache of the lines whose repeats need not be searched.
    harmless_lines: HarmlessLines,
}

/// What is known of one file's lines.
#[derive(Default)]
pub(super) struct Survey {
    /// One bit for each line, 64 lines to an element. A bit is set if a rule found a secret in that
    /// line. The second pass runs the rules only on those lines.
    secret_lines: Vec<u64>,
    /// Random-looking strings that no rule matched, and where each first occurs.
    pub random_strings: BTreeMap<String, StringPlace>,
}

pub(super) struct StringPlace {
    pub line: LineNumber,
    /// The word before the string, which is often the name of its field.
    pub word: String,
}

/// What one thread finds in its share of a window's lines.
#[derive(Default)]
struct Found {
    secrets: Vec<String>,
    custom_header_values: Vec<String>,
    identifiers: BTreeSet<Identifier>,
    lines_with_secrets: Vec<LineNumber>,
    random_strings: Vec<(String, StringPlace)>,
}

impl Survey {
    pub(super) fn has_secret(&self, line: LineNumber) -> bool {
        self.secret_lines
            .get(line as usize / 64)
            .is_some_and(|bits| (bits >> (line % 64)) & 1 == 1)
    }

    fn note_secret(&mut self, line: LineNumber) {
        let index = line as usize / 64;
        if self.secret_lines.len() <= index {
            self.secret_lines.resize(index + 1, 0);
        }
        self.secret_lines[index] |= 1 << (line % 64);
    }
}

impl Knowledge {
    pub(super) fn learn(&mut self, window: &Window<'_>, redactor: &Redactor, survey: &mut Survey) {
        let lines: Vec<_> = window.lines().collect();
        #[cfg(feature = "cli")]
        let chunks = lines.par_chunks(LINES_AT_ONCE);
        #[cfg(not(feature = "cli"))]
        let chunks = lines.chunks(LINES_AT_ONCE);
        let by_chunk: Vec<_> = chunks
            .map(|lines| in_lines(lines, redactor, &self.harmless_lines))
            .collect();
        self.add_secrets(
            lines::private_key_lines(&window.text)
                .into_iter()
                .map(str::to_owned),
        );
        for found in by_chunk {
            self.add_secrets(found.secrets);
            for value in &found.custom_header_values {
                self.presume(value, Reach::Anywhere);
            }
            self.identifiers.extend(found.identifiers);
            for line in found.lines_with_secrets {
                survey.note_secret(line);
            }
            let room = MAX_RANDOM_STRINGS - survey.random_strings.len();
            for (text, place) in found.random_strings.into_iter().take(room) {
                survey.random_strings.entry(text).or_insert(place);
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

    /// Notes a presumed secret: a value that may be sensitive, and that nothing shows to be public.
    /// `reach` says whether it is replaced only as a field's whole value, or inside other text too.
    fn presume(&mut self, value: &str, reach: Reach) {
        // Skip a value that an earlier `scrub` wrote. Skip an IPv4 address or CIDR block too, since
        // as an identifier it gets a pseudonym that is still an IP address.
        if !holds_pseudonym(value) && !identifiers::is_replaced_network(value) {
            self.secrets.presume(value, reach);
        }
    }

    fn add_secrets(&mut self, secrets: impl IntoIterator<Item = String>) {
        for secret in secrets
            .into_iter()
            .filter(|secret| !lines::is_scrubbed(secret))
        {
            self.has_too_many_secrets = self.secrets.known.len() >= MAX_SECRETS;
            if !self.has_too_many_secrets {
                self.secrets.known.insert(secret);
            }
        }
    }
}

fn in_lines(
    lines: &[WindowLine<'_>],
    redactor: &Redactor,
    harmless_lines: &HarmlessLines,
) -> Found {
    let mut found = Found::default();
    for line in lines {
        harmless_lines.search_unless_known(line.text, || {
            in_line(line.number, line.text, redactor, &mut found)
        });
    }
    found
}

/// Adds what a line holds to `found`. Returns whether the line is harmless, which means that it has
/// no secret and no random-looking string. A repeat of a harmless line need not be searched, since
/// it would add only values that have been found already.
fn in_line(number: LineNumber, line: &str, redactor: &Redactor, found: &mut Found) -> bool {
    let secrets = lines::secrets(redactor, line);
    identifiers::find(
        crate::parse::record::after_time(line),
        &mut found.identifiers,
    );
    found
        .custom_header_values
        .extend(custom_headers(line).map(str::to_owned));
    let candidates = long_runs(line, MIN_RANDOM_LEN, |byte| {
        byte.is_ascii_alphanumeric() || byte == b'+'
    });
    let mut is_harmless = secrets.is_empty();
    for span in candidates {
        let text = &line[span.clone()];
        let is_in_secret = || {
            secrets
                .iter()
                .any(|secret| secret.hit.span.contains(&span.start))
        };
        if is_random(text) && !is_in_secret() {
            let word = last_field_name(&line[..span.start]).to_owned();
            found
                .random_strings
                .push((text.to_owned(), StringPlace { line: number, word }));
            is_harmless = false;
        }
    }
    if !secrets.is_empty() {
        found.lines_with_secrets.push(number);
    }
    found
        .secrets
        .extend(secrets.into_iter().filter_map(distinctive));
    is_harmless
}

/// The last word near the end of `text` that could be a field's name, or `""` if there is none. A
/// name has no digit, and is longer than the `n` of an escaped line break.
fn last_field_name(text: &str) -> &str {
    // How far back to look. Adjacent separators leave empty pieces, which count too.
    const MAX_PIECES: usize = 8;
    text.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .take(MAX_PIECES)
        .find(|word| word.len() > 1 && !word.contains(|c: char| c.is_ascii_digit()))
        .unwrap_or("")
}

/// The values of custom headers, such as `X-Partner: VALUE`. They come from a provider's
/// configuration. A plan does not show which parts of that configuration are sensitive, so any of
/// these values may be secret.
fn custom_headers(line: &str) -> impl Iterator<Item = &str> {
    // Group 1 is the name. The value, of six characters or more, is group 2 if it is quoted and
    // otherwise group 3.
    let header =
        pattern!(r#"(?:^|[ "])(X-[-0-9A-Za-z]+)(?:=|: |":")(?:"([^"\\]{6,})|([^\s"\\]{6,}))"#);
    // Headers that are not custom: those of known services and proxies, and any whose name ends in
    // `Id`, `Version` or `Time`.
    let well_known = pattern!(concat!(
        r"(?i-u)^X-(?:Am[az]|Ms-|Goog|Vault|Consul|Kubernetes|Openstack|Terraform|Stainless|Content|",
        r"Frame|Xss|Cache|Rate|Powered|Forwarded|Served|Aspnet|Envoy)|(?:Id|Version|Time)$"
    ));
    header
        .captures_iter(line)
        .filter(move |found| !well_known.is_match(&found[1]))
        .filter_map(|found| Some(found.get(2).or(found.get(3))?.as_str()))
}

/// The secret's text, if it is distinctive enough to be replaced wherever else it occurs.
fn distinctive(Secret { hit, value }: Secret<'_>) -> Option<String> {
    hit.distinctive(&value).map(str::to_owned)
}

/// Whether a string looks like a random token. It must have both cases, which leaves out the
/// hexadecimal ids and checksums that fill a log. It must also have two digits or more, which
/// leaves out a long name such as `PutS3BucketLifecycleConfiguration`.
fn is_random(text: &str) -> bool {
    let digits = text.bytes().filter(u8::is_ascii_digit).count();
    digits >= 2
        && is_opaque(text)
        && text.contains(|c: char| c.is_ascii_uppercase())
        && text.contains(|c: char| c.is_ascii_lowercase())
}
