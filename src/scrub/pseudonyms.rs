//! What stands in for a secret or an identifier. It comes from a random key that is never stored, so nothing leads back.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};

use anyhow::{Result, anyhow};
use foldhash::{HashMap, HashSet};
use sha2::{Digest, Sha256};

use super::identifiers::Kind;
use crate::redact::SCRUBBED;
use crate::text::pattern;

/// After this many tries a word's shape has no room left, and its pseudonym grows.
const MOST_TRIES: usize = 64;

pub(super) struct Pseudonyms {
    key: [u8; 32],
    /// By word in lower case, so that a company reads alike in a host, an address and a resource's name.
    words: HashMap<String, String>,
    taken: HashSet<String>,
    /// From each pseudonym that was written to what it stands for.
    pub used: BTreeMap<String, String>,
}

impl Pseudonyms {
    pub(super) fn new() -> Result<Pseudonyms> {
        let mut key = [0; 32];
        getrandom::fill(&mut key)
            .map_err(|error| anyhow!("the system gives no random numbers: {error}"))?;
        Ok(Pseudonyms {
            key,
            words: HashMap::default(),
            taken: HashSet::default(),
            used: BTreeMap::new(),
        })
    }

    /// Equal secrets get equal tags, so that a comparison still sees whether one changed. A number stays a number.
    pub(super) fn of_secret(&self, secret: &str, is_in_name: bool) -> String {
        let [a, b, c, d, ..] = self.digest(secret, 0);
        let tag = u32::from_le_bytes([a, b, c, d]);
        match is_in_name {
            _ if crate::text::is_number(secret) => format!("9990{:08}", tag % 100_000_000),
            true => format!("{SCRUBBED}{tag:08X}"),
            // Scanners take this for a variable, and not for a credential.
            false => format!("${SCRUBBED}{tag:08X}"),
        }
    }

    pub(super) fn of(&mut self, kind: Kind, text: &str) -> String {
        let pseudonym = match text.replace('-', ".").parse() {
            Ok(address) if kind == Kind::Address && text.contains('-') => {
                self.of_address(address).replace('.', "-")
            }
            Ok(address) if kind == Kind::Address => self.of_address(address),
            _ => pattern!(r"%[0-9A-F]{2}|[0-9A-Za-z[^\x00-\x7f]]+")
                .replace_all(text, |word: &regex::Captures<'_>| self.of_word(&word[0]))
                .into_owned(),
        };
        self.used
            .entry(pseudonym.clone())
            .or_insert_with(|| text.to_owned());
        pseudonym
    }

    /// From ranges that belong to nobody. A network's address stays one.
    fn of_address(&self, address: IpAddr) -> String {
        let [a, b, c, d, e, f, ..] = self.digest(&address.to_string(), 0);
        match address {
            IpAddr::V4(old) => format!(
                "{}.{b}.{c}.{}",
                240 + a % 15,
                if old.octets()[3] == 0 { 0 } else { d.max(1) }
            ),
            IpAddr::V6(old) => {
                let [first, second, last] = [[a, b], [c, d], [e, f]].map(u16::from_le_bytes);
                Ipv6Addr::new(
                    0x2001,
                    0xdb8,
                    first,
                    second,
                    0,
                    0,
                    0,
                    if old.segments()[7] == 0 { 0 } else { last },
                )
                .to_string()
            }
        }
    }

    /// Letters become letters and digits digits, in the same case. No two words get the same one.
    fn of_word(&mut self, word: &str) -> String {
        if word.starts_with('%') {
            return word.to_owned();
        }
        let plain = word.to_lowercase();
        if !self.words.contains_key(&plain) {
            let mut tries = (0..).map(|attempt| self.shaped_like(&plain, attempt));
            let free = tries
                .find(|new| *new != plain && !self.taken.contains(new))
                .unwrap_or_default();
            self.taken.insert(free.clone());
            self.words.insert(plain.clone(), free);
        }
        let cases = word
            .chars()
            .map(char::is_uppercase)
            .chain(std::iter::repeat(false));
        self.words[&plain]
            .chars()
            .zip(cases)
            .map(|(c, is_upper)| if is_upper { c.to_ascii_uppercase() } else { c })
            .collect()
    }

    fn shaped_like(&self, word: &str, attempt: usize) -> String {
        let letters = if word.len() >= 4 && word.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            6
        } else {
            26
        };
        let random = (0..).flat_map(|round| self.digest(word, attempt << 16 | round));
        let shape = word
            .chars()
            .cycle()
            .take(word.chars().count() + attempt / MOST_TRIES);
        let like = |(at, (c, random)): (usize, (char, u8))| match c {
            // JSON has no number that starts with 0.
            '0'..='9' if at == 0 => b'1' + random % 9,
            '0'..='9' => b'0' + random % 10,
            _ => b'a' + random % letters,
        };
        shape
            .zip(random)
            .enumerate()
            .map(like)
            .map(char::from)
            .collect()
    }

    fn digest(&self, text: &str, round: usize) -> [u8; 32] {
        Sha256::new()
            .chain_update(self.key)
            .chain_update(round.to_le_bytes())
            .chain_update(text)
            .finalize()
            .into()
    }
}
