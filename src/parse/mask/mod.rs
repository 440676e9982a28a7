//! Masks noise: the parts of a text that differ between runs that behave the same.
//!
//! A `Normalizer` takes raw log text, redacts its secrets, and replaces times, ids, ports and the
//! like with placeholders such as `‹time›`. Replacing a secret is called redacting, replacing noise
//! is masking, and doing both is normalizing.
//!
//! Masking has four steps: the user's masks, the values known to be generated (such as resource
//! ids), the providers' rules, and the general rules.

mod environment;
mod generated;
mod go_map;
mod rule;
mod rules;

use std::sync::Arc;

use regex::Regex;

pub(crate) use self::environment::{RunEnvironment, name_suffixes};
pub(crate) use self::generated::{Generated, Masks};
pub(crate) use self::rule::{Mask, MaskLevel, Rule, RuleSet};
pub(crate) use self::rules::GENERAL;
use crate::model::redact::{Policy, Redactor, SECRET, Safe, Secrets};
use crate::model::text::Tally;
use crate::model::{CARRIAGE_RETURN, Raw, SecretDigest, Text};

/// What the user has added to the built-in rules.
#[derive(Debug, Default)]
pub(crate) struct UserRules {
    pub masks: Vec<UserMask>,
    pub secrets: Policy,
    pub tally: Arc<Tally>,
}

impl UserRules {
    /// Builds a redactor from the user's policy and `secrets`, the secret values found in a log.
    pub(crate) fn redactor(&self, secrets: &Secrets) -> Redactor {
        Redactor::new(&self.secrets, secrets, self.tally.clone())
    }

    /// Redacts a message that may quote a command line or a file.
    pub(crate) fn quote(&self, text: &str) -> String {
        self.redactor(&Secrets::default()).text(text).to_string()
    }
}

#[derive(Debug)]
pub(crate) struct UserMask {
    pub name: String,
    pub reason: String,
    pub pattern: Regex,
}

/// Redacts and masks the text of one Terraform command. A log can hold several commands.
#[derive(Default)]
pub(crate) struct Normalizer {
    pub user_rules: Arc<UserRules>,
    /// The values generated in this command. They are masked before those in `shared`.
    pub in_command: Masks,
    /// The values generated anywhere in the log.
    pub shared: Arc<Masks>,
    pub redactor: Arc<Redactor>,
    /// The rules of the providers that the command uses.
    pub provider_rules: Vec<&'static RuleSet>,
    pub environment: RunEnvironment,
}

impl Normalizer {
    /// Whether results may be reused. Not for `tflogdiff rules`, which counts each use of a rule.
    pub(crate) fn may_cache(&self) -> bool {
        !self.user_rules.tally.is_counting()
    }

    /// Redacts text from the log, but does not mask its noise.
    pub(crate) fn quote(&self, raw: &str) -> Safe {
        self.redactor.text(raw)
    }

    pub(crate) fn normalize(&self, raw: &str, mask_level: MaskLevel) -> Safe {
        self.mask(self.quote(raw), mask_level)
    }

    /// Redacts and masks a field's value. A value that contains a secret also gets a digest (a
    /// hash), so that a change in the secret can be detected without showing the secret.
    pub(crate) fn value(&self, name: &str, raw: &Raw, mask_level: MaskLevel) -> Text {
        self.masked_value(self.redactor.shared_field(name, raw), raw, mask_level)
    }

    /// Like `value`, for a value that counts as a secret whatever its name, such as one given on
    /// the command line.
    pub(crate) fn marked_value(&self, raw: &Raw, mask_level: MaskLevel) -> Text {
        self.masked_value(self.redactor.marked_field(raw), raw, mask_level)
    }

    fn masked_value(&self, redacted: Safe, raw: &Raw, mask_level: MaskLevel) -> Text {
        let shown = self.mask(with_carriage_returns(redacted, raw), mask_level);
        // `SECRET` is not ASCII, so an ASCII value cannot contain it, and most values need no
        // search.
        let has_secret = !shown.is_ascii() && shown.contains(SECRET);
        let digest = has_secret.then(|| self.digest(raw, mask_level));
        Text { shown, digest }
    }

    /// Redacts a whole value, whatever its name and shape, and keeps only its digest.
    pub(crate) fn secret(&self, raw: &str, mask_level: MaskLevel) -> Text {
        if raw.is_empty() {
            return Text::default();
        }
        Text {
            shown: Safe::secret(),
            digest: Some(self.digest(raw, mask_level)),
        }
    }

    /// A hash of the value with its secrets left in but its noise masked, so that it changes only
    /// if the value really does.
    fn digest(&self, raw: &str, mask_level: MaskLevel) -> SecretDigest {
        let unredacted = with_carriage_returns(Redactor::transparent().text(raw), raw);
        Text::digest_of(self.mask(unredacted, mask_level))
    }

    pub(crate) fn mask(&self, mut text: Safe, mask_level: MaskLevel) -> Safe {
        for mask in &self.user_rules.masks {
            // The transparent redactor replaces nothing. It only turns the name into `Safe` text.
            let name = Redactor::transparent().text(&mask.name).wrap("‹", "›");
            let edits = mask
                .pattern
                .find_iter(&text)
                .map(|found| (found.range(), &name));
            if let Some(masked) = text.spliced(edits) {
                self.user_rules.tally.add(&mask.name);
                text = masked;
            }
        }
        text = self.without_generated(text);
        for rules in self.provider_rules.iter().copied().chain([&GENERAL]) {
            text = rules.apply(text, mask_level, &self.environment, &self.user_rules.tally);
        }
        text
    }

    pub(crate) fn without_generated(&self, text: Safe) -> Safe {
        [&self.in_command, &self.shared]
            .into_iter()
            .fold(text, |text, masks| masks.apply(&text).unwrap_or(text))
    }
}

/// Puts `␍` at the end of each line that ended in CRLF in `raw`. `Safe` text has plain line breaks,
/// but the difference matters: CRLF in a value can break a script.
fn with_carriage_returns(safe: Safe, raw: &str) -> Safe {
    if memchr::memchr(b'\r', raw.as_bytes()).is_none() {
        return safe;
    }
    let mark = Safe::fixed(CARRIAGE_RETURN);
    let had_crlf = raw.split('\n').map(|line| line.ends_with('\r'));
    let ends = safe
        .match_indices('\n')
        .zip(had_crlf)
        .filter(|(_, had_crlf)| *had_crlf);
    safe.spliced(ends.map(|((end, _), _)| (end..end, &mark)))
        .unwrap_or(safe)
}
