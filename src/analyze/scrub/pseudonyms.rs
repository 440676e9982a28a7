//! Makes pseudonyms: the stand-ins that `scrub` writes in place of secrets, and of identifiers such
//! as account ids and host names.
//!
//! Equal values get equal pseudonyms, so logs that are scrubbed together can still be compared.
//! Each pseudonym is derived from a random key that is never stored, so it cannot be reversed by
//! hashing guesses.

use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use sha2::{Digest, Sha256};

use super::identifiers::IdentifierKind;
use crate::model::redact::SCRUBBED;
use crate::model::text::token::{self, is_opaque};
use crate::model::text::{is_number, pattern};

/// How the pseudonym of a presumed secret starts. A presumed secret is a value that may be
/// sensitive, and that nothing in the log shows to be public.
const ANONYMOUS: &str = "anon";

/// A pseudonym that is tried for a word may be taken already. Each time this many tries have
/// failed, the pseudonym grows by a character.
const MAX_TRIES: usize = 64;

pub(super) struct Pseudonyms {
    key: [u8; 32],
    /// The pseudonym of each word, keyed in lower case. So a company's name gets the same one in a
    /// host name, an e-mail address and a resource's name.
    words: HashMap<String, String>,
    /// The values of `words`.
    taken: HashSet<String>,
    /// A cache from identifier to pseudonym, since one address can occur on thousands of lines.
    by_identifier: HashMap<String, String>,
    /// From the pseudonym of each identifier to that identifier. Secrets are not recorded.
    pub used: BTreeMap<String, String>,
}

/// Whether a value contains a pseudonym, which means that its log has been scrubbed already. The
/// pattern lists the forms that `of_presumed`, `of_random_word` and `of_secret` write.
pub(super) fn holds_pseudonym(value: &str) -> bool {
    pattern!(concat!(
        r"(?-u:\b)(?:anon(?:[a-z]{8}|(?:[0-9][a-z]){6})|9990[0-9]{8}|00000000-[-0-9a-f]{27})(?-u:\b)",
        r"|^\$?REDACTED_[0-9A-F]{8}$"
    ))
    .is_match(value)
}

impl Pseudonyms {
    pub(super) fn new(key: [u8; 32]) -> Pseudonyms {
        Pseudonyms {
            key,
            words: HashMap::default(),
            taken: HashSet::default(),
            by_identifier: HashMap::default(),
            used: BTreeMap::new(),
        }
    }

    /// The pseudonym of a secret: `$REDACTED_` and eight hexadecimal digits, or the same without
    /// the `$` if the secret is part of a longer name (`is_in_name`). A number becomes another
    /// number. Equal secrets get equal pseudonyms, so that a comparison still sees whether one
    /// changed.
    pub(super) fn of_secret(&self, secret: &str, is_in_name: bool) -> String {
        if is_number(secret) {
            return self.of_number(secret);
        }
        // The first digit is made a letter. Eight decimal digits would read as a date or a size, so
        // a secret that a run generates would no longer look generated.
        let tag = self.tag(secret) | 0xA000_0000;
        if is_in_name {
            format!("{SCRUBBED}{tag:08X}")
        } else {
            // With the `$`, secret scanners take this for a variable and not for a credential.
            format!("${SCRUBBED}{tag:08X}")
        }
    }

    /// The pseudonym of a number: `9990`, by which it is recognised later, and eight more digits.
    fn of_number(&self, number: &str) -> String {
        format!("9990{:08}", self.tag(number) % 100_000_000)
    }

    /// A 32-bit keyed hash of `secret`.
    fn tag(&self, secret: &str) -> u32 {
        let [a, b, c, d, ..] = self.digest(secret, 0);
        u32::from_le_bytes([a, b, c, d])
    }

    /// The pseudonym of a presumed secret. A comparison of scrubbed logs treats this pseudonym like
    /// any other value. Parts of `value` may be generated, and so change from run to run. Those
    /// parts must still look generated. Times are kept, and so are `public_words`, which are ids
    /// and instance keys. A random-looking word becomes another such word, the same one everywhere.
    pub(super) fn of_presumed(&self, value: &str, public_words: &BTreeSet<String>) -> String {
        if is_number(value) {
            return self.of_number(value);
        }

        // Move the generated parts into `generated`. `rest` is the value with a NUL in place of
        // each of them.
        let time = pattern!(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[.0-9]{2,12}Z");
        let mut generated: Vec<_> = time
            .find_iter(value)
            .map(|it| it.as_str().to_owned())
            .collect();
        let value = time.replace_all(value, "\0");
        let mut rest = String::new();
        let mut copied = 0;
        for span in token::spans(&value) {
            let word = &value[span.clone()];
            // The plugin SDK ends a generated name with 18 digits of time and a hexadecimal
            // counter. That suffix is kept too.
            let is_unique_suffix = pattern!("^20[0-9]{16}[0-9a-f]{8}$").is_match(word);
            if public_words.contains(word) || is_unique_suffix {
                generated.push(word.to_owned());
            } else if is_opaque(word) {
                generated.push(self.of_random_word(word));
            } else {
                continue;
            }
            rest.extend([&value[copied..span.start], "\0"]);
            copied = span.end;
        }
        rest.push_str(&value[copied..]);

        // The value is one generated part and nothing else.
        if let ("\0", [only]) = (rest.as_str(), generated.as_slice()) {
            return only.clone();
        }

        // Otherwise the result is `anon`, eight letters for `rest`, and the generated parts.
        let letters = self
            .digest(&rest, 0)
            .map(|byte| char::from(b'a' + byte % 26));
        let word = ANONYMOUS.to_owned() + &String::from_iter(&letters[..8]);
        [word]
            .into_iter()
            .chain(generated)
            .collect::<Vec<_>>()
            .join("-")
    }

    /// The pseudonym of a random-looking word. A UUID stays a UUID, and a number a number.
    fn of_random_word(&self, word: &str) -> String {
        if is_number(word) {
            return self.of_number(word);
        }
        let digest = self.digest(word, 0);
        // Of the random-looking words, only a UUID has dashes.
        let is_uuid = word.contains('-');
        if is_uuid {
            let hex: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
            let groups = ["00000000", &hex[..4], &hex[4..8], &hex[8..12], &hex[12..24]];
            return groups.join("-");
        }
        // Each byte gives a digit and a letter, as in `anon3k7a0x9c1m4e`.
        let pairs = digest[..6]
            .iter()
            .flat_map(|byte| [b'0' + byte % 10, b'a' + byte / 10]);
        ANONYMOUS.chars().chain(pairs.map(char::from)).collect()
    }

    /// The pseudonym of an identifier. An IP address becomes another IP address. Anything else
    /// keeps its punctuation, and each of its words is replaced.
    pub(super) fn of_identifier(&mut self, kind: IdentifierKind, text: &str) -> String {
        if let Some(known) = self.by_identifier.get(text) {
            return known.clone();
        }
        // An IP address may be written with dashes, as in the host name `ip-10-1-2-3`.
        let pseudonym = match text.replace('-', ".").parse() {
            Ok(address) if kind == IdentifierKind::Address && text.contains('-') => {
                self.of_address(address).replace('.', "-")
            }
            Ok(address) if kind == IdentifierKind::Address => self.of_address(address),
            _ => pattern!(r"%[0-9A-F]{2}|[0-9A-Za-z[^\x00-\x7f]]+")
                .replace_all(text, |word: &regex::Captures<'_>| self.of_word(&word[0]))
                .into_owned(),
        };
        self.used
            .entry(pseudonym.clone())
            .or_insert_with(|| text.to_owned());
        self.by_identifier
            .insert(text.to_owned(), pseudonym.clone());
        pseudonym
    }

    /// The pseudonym of a private IPv4 address, or `None` for a public one. The pseudonym is in the
    /// same private range. If two addresses share a /16 or a /24 network, so do their pseudonyms.
    fn of_private_address(&self, address: Ipv4Addr) -> Option<Ipv4Addr> {
        let [first, second, third, last] = address.octets();
        // The values that the second octet can have in this private range.
        let second_range = match (first, second) {
            (10, _) => 0..=255,
            (172, 16..=31) => 16..=31,
            (192, 168) => 168..=168,
            (100, 64..=127) => 64..=127,
            _ => return None,
        };
        // `shuffled` keeps a number that is outside its range. So a 0 in either of the last two
        // octets stays as it is, and so does a final 255.
        let network = format!("{first}.{second}");
        Some(Ipv4Addr::new(
            first,
            self.shuffled(second, second_range, &first.to_string()),
            self.shuffled(third, 1..=255, &network),
            self.shuffled(last, 1..=254, &format!("{network}.{third}")),
        ))
    }

    /// Shuffles `range` in an order that depends on the key, and maps `number` to its successor in
    /// that order. So no two numbers get the same result. A number outside the range, such as the 0
    /// that ends a network's address, is kept. Each `network` has a shuffle of its own.
    fn shuffled(&self, number: u8, range: RangeInclusive<u8>, network: &str) -> u8 {
        let mut order = Vec::from_iter(range);
        order.sort_by_cached_key(|other| self.digest(network, usize::from(*other)));
        match order.iter().position(|other| *other == number) {
            Some(position) => order[(position + 1) % order.len()],
            None => number,
        }
    }

    /// The pseudonym of an IP address. A public one moves to a reserved range, `240.0.0.0/4` or
    /// `2001:db8::/32`. A network's address still ends in 0.
    fn of_address(&self, address: IpAddr) -> String {
        if let IpAddr::V4(address) = address
            && let Some(private) = self.of_private_address(address)
        {
            return private.to_string();
        }
        let [a, b, c, d, e, f, ..] = self.digest(&address.to_string(), 0);
        match address {
            IpAddr::V4(old) => format!(
                "{}.{b}.{c}.{}",
                // From 240 to 254, which avoids the broadcast address.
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

    /// The pseudonym of a word. Letters become letters of the same case, and digits become digits.
    /// No two words get the same pseudonym.
    fn of_word(&mut self, word: &str) -> String {
        // A URL escape, such as the `%40` for `@`, is punctuation and is kept.
        if word.starts_with('%') {
            return word.to_owned();
        }
        let lower = word.to_lowercase();
        if !self.words.contains_key(&lower) {
            let mut tries = (0..).map(|attempt| self.shaped_like(&lower, attempt));
            let free = tries
                .find(|new| *new != lower && !self.taken.contains(new))
                .unwrap_or_default();
            self.taken.insert(free.clone());
            self.words.insert(lower.clone(), free);
        }
        let cases = word
            .chars()
            .map(char::is_uppercase)
            .chain(std::iter::repeat(false));
        self.words[&lower]
            .chars()
            .zip(cases)
            .map(|(c, is_upper)| if is_upper { c.to_ascii_uppercase() } else { c })
            .collect()
    }

    /// A random word with digits where `word` has digits. A hexadecimal word stays hexadecimal.
    fn shaped_like(&self, word: &str, attempt: usize) -> String {
        // A shorter word, such as `db`, may well be hexadecimal by chance.
        const MIN_HEX_LEN: usize = 4;
        let is_hex = word.len() >= MIN_HEX_LEN && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let alphabet_len = if is_hex { 6 } else { 26 };
        // An endless supply of bytes, different for each attempt. The shift keeps the rounds of one
        // attempt apart from those of the next.
        let random = (0..).flat_map(|round| self.digest(word, (attempt << 16) | round));
        // `word`, lengthened by a character for every `MAX_TRIES` attempts.
        let shape = word
            .chars()
            .cycle()
            .take(word.chars().count() + attempt / MAX_TRIES);
        let like = |(at, (c, random)): (usize, (char, u8))| match c {
            // A JSON number cannot start with 0.
            '0'..='9' if at == 0 => b'1' + random % 9,
            '0'..='9' => b'0' + random % 10,
            _ => b'a' + random % alphabet_len,
        };
        shape
            .zip(random)
            .enumerate()
            .map(like)
            .map(char::from)
            .collect()
    }

    /// A keyed hash of `text`. Each `round` gives an unrelated hash of the same text.
    fn digest(&self, text: &str, round: usize) -> [u8; 32] {
        Sha256::new()
            .chain_update(self.key)
            .chain_update(round.to_le_bytes())
            .chain_update(text)
            .finalize()
            .into()
    }
}
