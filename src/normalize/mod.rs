//! Text without its noise: named rules, generated values masked by identity, and secrets.

mod gates;
mod generated;
mod go_map;
mod rules;
mod secret_fields;
mod secrets;
pub(crate) mod token;

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use regex::Regex;

pub(crate) use self::generated::{Generated, Masks, agree, anonymous};
pub(crate) use self::rules::{RULES, Strength};
pub(crate) use self::secret_fields::{is_secret_name, might_hold_secrets, secret_values};
pub(crate) use self::secrets::{REDACTED, SECRET_RULES, Secrets};

/// The first line of a normalized log, by which it is known when it is given again.
pub(crate) const NORMALIZED: &str = "# normalized by tflogdiff";

/// What the user has added to the built-in rules.
#[derive(Debug, Default)]
pub(crate) struct Custom {
    pub masks: Vec<CustomMask>,
    pub secrets: Vec<Regex>,
    pub show_secrets: bool,
}

#[derive(Debug)]
pub(crate) struct CustomMask {
    pub name: String,
    pub reason: String,
    pub pattern: Regex,
}

/// Normalizes and redacts the text of one command.
#[derive(Default)]
pub(crate) struct Normalizer {
    pub custom: Arc<Custom>,
    /// Values generated in this command, then those generated anywhere in its log.
    pub own: Masks,
    pub shared: Arc<Masks>,
    pub secrets: Arc<Secrets>,
    /// The dates on which the command ran.
    pub dates: Vec<String>,
    pub fired: Arc<Tally>,
}

/// How often each rule has changed a text: [`RULES`], the custom masks, [`SECRET_RULES`], then the custom secrets.
#[derive(Default)]
pub(crate) struct Tally(Vec<AtomicU64>);

impl Tally {
    pub(crate) fn new(custom: &Custom) -> Self {
        Self(
            (0..RULES.len() + custom.masks.len() + SECRET_RULES.len() + custom.secrets.len())
                .map(|_| AtomicU64::new(0))
                .collect(),
        )
    }

    pub(crate) fn get(&self, rule: usize) -> u64 {
        self.0.get(rule).map_or(0, |count| count.load(Ordering::Relaxed))
    }

    pub(crate) fn reset(&self) {
        self.0.iter().for_each(|count| count.store(0, Ordering::Relaxed));
    }

    fn add(&self, rule: usize) {
        if let Some(count) = self.0.get(rule) {
            count.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl Normalizer {
    /// Text as it stands in the log, made safe to show.
    pub(crate) fn quote(&self, text: &str) -> String {
        let fired = |rule| self.fired.add(RULES.len() + self.custom.masks.len() + rule);
        let text = if self.custom.show_secrets {
            text.into()
        } else {
            self.secrets.redact(text, &self.custom.secrets, &fired)
        };
        crate::text::printable(&text).into_owned()
    }

    /// Text without its noise. It may still hold secrets.
    pub(crate) fn mask(&self, text: &str, strength: Strength) -> String {
        let mut text = Cow::Borrowed(text);
        for (index, mask) in self.custom.masks.iter().enumerate() {
            if let Cow::Owned(masked) = mask.pattern.replace_all(&text, regex::NoExpand(&format!("‹{}›", mask.name)))
            {
                self.fired.add(RULES.len() + index);
                text = masked.into();
            }
        }
        for masks in [&self.own, &self.shared] {
            if let Some(masked) = masks.apply(&text) {
                text = masked.into();
            }
        }
        rules::apply(text, strength, &self.dates, |rule| self.fired.add(rule)).into_owned()
    }

    /// Text without its noise, and safe to show.
    pub(crate) fn normalize(&self, text: &str, strength: Strength) -> String {
        self.mask(&self.quote(text), strength)
    }
}
