//! Text without its noise: named rules, generated values masked by identity, and secrets.

mod generated;
mod go_map;
mod rules;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use regex::Regex;

pub(crate) use self::generated::{Generated, Masks, agree, anonymous};
pub(crate) use self::rules::{RULES, Strength};
use crate::redact::{Policy, Redactor};
use crate::text::Tally;

/// The first line of a normalized log, by which it is known when it is given again.
pub(crate) const NORMALIZED: &str = "# normalized by tflogdiff";

/// What the user has added to the built-in rules.
#[derive(Debug, Default)]
pub(crate) struct Custom {
    pub masks: Vec<CustomMask>,
    pub secrets: Policy,
    pub tally: Arc<Tally>,
}

impl Custom {
    /// `secrets` are the values that a log has shown to be secret.
    pub(crate) fn redactor(&self, secrets: &BTreeSet<String>) -> Redactor {
        Redactor::new(&self.secrets, secrets, self.tally.clone())
    }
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
    pub redactor: Arc<Redactor>,
    /// The dates on which the command ran.
    pub dates: Vec<String>,
}

impl Normalizer {
    /// Text as it stands in the log, made safe to show.
    pub(crate) fn quote(&self, text: &str) -> String {
        self.redactor.text(text).to_string()
    }

    /// Text without its noise. It may still hold secrets.
    pub(crate) fn mask(&self, text: &str, strength: Strength) -> String {
        let mut text = Cow::Borrowed(text);
        for mask in &self.custom.masks {
            if let Cow::Owned(masked) = mask.pattern.replace_all(&text, regex::NoExpand(&format!("‹{}›", mask.name)))
            {
                self.custom.tally.add(&mask.name);
                text = masked.into();
            }
        }
        for masks in [&self.own, &self.shared] {
            if let Some(masked) = masks.apply(&text) {
                text = masked.into();
            }
        }
        rules::apply(text, strength, &self.dates, |rule| self.custom.tally.add(RULES[rule].name)).into_owned()
    }

    /// Text without its noise, and safe to show.
    pub(crate) fn normalize(&self, text: &str, strength: Strength) -> String {
        self.mask(&self.quote(text), strength)
    }
}
