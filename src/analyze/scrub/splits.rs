//! Finds given secrets where line breaks have split them into pieces, as when an error is wrapped.
//!
//! A plain search misses a split secret. This module checks, for each line, whether the line ends
//! with the start of a secret, and then looks for the rest on the following lines.

use std::collections::BTreeSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use foldhash::HashMap;

/// The least length of a secret that is looked for. It is also the least length of a middle piece,
/// one that is neither the first nor the last.
const MIN_SECRET_LEN: usize = 8;
/// A secret of this length or more is not looked for.
const MAX_SECRET_LEN: usize = 4 << 10;

/// A line's last bytes are used to look up the secrets that may continue on the next line. This is
/// the number of bytes.
const TAIL_LEN: usize = 3;

pub(super) struct Splits {
    /// Each secret as it is, and in base64.
    secrets: Vec<String>,
    /// For each sequence of `TAIL_LEN` bytes, the prefixes that end in that sequence. A prefix is
    /// the part of a secret that would come before a line break.
    prefixes: HashMap<[u8; TAIL_LEN], Vec<SecretPrefix>>,
}

struct SecretPrefix {
    /// An index into `Splits::secrets`.
    secret: u32,
    len: u16,
}

impl Splits {
    pub(super) fn new(secrets: &BTreeSet<String>) -> Splits {
        let fitting = secrets
            .iter()
            .filter(|secret| (MIN_SECRET_LEN..MAX_SECRET_LEN).contains(&secret.len()));
        let secrets: Vec<_> = fitting
            .flat_map(|secret| [secret.clone(), STANDARD_NO_PAD.encode(secret)])
            .collect();
        let mut prefixes: HashMap<_, Vec<_>> = HashMap::default();
        for (index, secret) in secrets.iter().enumerate() {
            for end in (TAIL_LEN..secret.len()).filter(|end| secret.is_char_boundary(*end)) {
                if let Some(tail) = secret.as_bytes()[..end].last_chunk() {
                    prefixes.entry(*tail).or_default().push(SecretPrefix {
                        secret: index as u32,
                        len: end as u16,
                    });
                }
            }
        }
        Splits { secrets, prefixes }
    }

    /// The span of each piece of each split secret in `text`.
    pub(super) fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        if self.prefixes.is_empty() {
            return spans;
        }
        for line_end in memchr::memchr_iter(b'\n', text.as_bytes()) {
            let before = text[..line_end].trim_end_matches([' ', '\r']);
            let tail = before.as_bytes().last_chunk();
            let Some(prefixes) = tail.and_then(|tail| self.prefixes.get(tail)) else {
                continue;
            };
            for prefix in prefixes {
                let (head, rest) = self.secrets[prefix.secret as usize].split_at(prefix.len.into());
                if before.ends_with(head)
                    && let Some(pieces) = follow(text, line_end + 1, rest)
                {
                    spans.push(before.len() - head.len()..before.len());
                    spans.extend(pieces);
                }
            }
        }
        spans
    }
}

/// The spans of `rest`, the remainder of a secret, in the lines from offset `start`. Each line may
/// have other text, such as a timestamp, before its piece. `None` if the secret does not continue
/// there.
fn follow(text: &str, mut start: usize, mut rest: &str) -> Option<Vec<Range<usize>>> {
    let mut pieces = Vec::new();
    loop {
        let whole = text[start..].split_inclusive('\n').next()?;
        let line = whole.trim_end();
        rest = rest.trim_start();

        // The secret may end in this line. Its last piece must not start in the middle of a word.
        let opens_word = |at: &usize| !line[..*at].ends_with(|c: char| c.is_ascii_alphanumeric());
        if let Some(at) = line.match_indices(rest).map(|(at, _)| at).find(opens_word) {
            pieces.push(start + at..start + at + rest.len());
            return Some(pieces);
        }

        // Otherwise the line must end with a middle piece of the secret. Take the longest that fits
        // in the line and leaves some of `rest` for the next line. The `+ 1` lets the piece be the
        // whole line.
        let fitting_lengths = MIN_SECRET_LEN..rest.len().min(line.len() + 1);
        let middle_len = fitting_lengths
            .rev()
            .find(|len| rest.get(..*len).is_some_and(|piece| line.ends_with(piece)))?;
        pieces.push(start + line.len() - middle_len..start + line.len());
        start += whole.len();
        rest = &rest[middle_len..];
    }
}
