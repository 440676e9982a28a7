//! Finds secrets in log text and redacts them.
//!
//! A [`Redactor`] takes raw text and gives either the spans of its secrets, or [`Safe`] text with
//! each one replaced by `‹secret›`. It recognises a secret by its shape, by the name of its field,
//! by a pattern from the user, or because the log showed elsewhere that the value is secret.
//! Nothing else makes `Safe` text from a log, so every report follows the same rules.
//!
//! A secret is "learned" if the log shows it in a secret field, or Terraform marks it as sensitive.
//! A value is "presumed" secret if it may be what a plan prints as `(sensitive value)`, and nothing
//! shows it to be public. A secret is "known" if any other rule finds it, so learned secrets are
//! known too.

mod assignments;
mod documents;
mod encoded;
mod learned;
mod marks;
mod names;
mod presumed;
mod safe;
mod secrets;
mod shapes;

use std::ops::Range;
use std::sync::Arc;

use ecow::EcoString;
use regex::Regex;

pub(crate) use self::documents::secret_values;
use self::learned::KnownSecrets;
pub(crate) use self::learned::MIN_LEARNED_LEN;
pub(crate) use self::marks::{is_state, marked_values};
pub(crate) use self::names::{
    can_be_secret, is_secret_field, is_secret_name, may_be_secret_name, might_hold_secrets,
};
pub(crate) use self::presumed::{Presumed, ends_with_escape, is_separate_word};
pub(crate) use self::safe::Safe;
pub(crate) use self::secrets::{Reach, Secrets};
use crate::model::text::{Tally, pattern, split_once};

/// The text that replaces a secret.
pub(crate) const SECRET: &str = "‹secret›";

/// The prefix of the text with which `tflogdiff scrub` replaces a secret. Eight hexadecimal digits
/// follow.
pub(crate) const SCRUBBED: &str = "REDACTED_";

/// The name and reason that `tflogdiff rules` prints for a rule that is not in `shapes::SHAPES`.
struct RuleName {
    name: &'static str,
    reason: &'static str,
}

const LEARNED: RuleName = RuleName {
    name: "seen-before",
    reason: "a value that stands in a secret field anywhere in the log",
};
const PRESUMED: RuleName = RuleName {
    name: "not-shown-public",
    reason: "a value of a resource whose plan hides one, unless the log shows it to be public",
};
const NAMED: RuleName = RuleName {
    name: "named-field",
    reason: "a header, field or attribute that is named like a secret",
};
const ENCODED: RuleName = RuleName {
    name: "base64",
    reason: "encoded text that holds a secret",
};

/// The name and reason of every built-in rule.
pub(crate) fn rules() -> impl Iterator<Item = (&'static str, &'static str)> {
    let first = [LEARNED, PRESUMED].map(|rule| (rule.name, rule.reason));
    let shapes = shapes::SHAPES
        .iter()
        .map(|shape| (shape.name, shape.reason));
    let last = [NAMED, ENCODED].map(|rule| (rule.name, rule.reason));
    first.into_iter().chain(shapes).chain(last)
}

/// The user's settings: further patterns to redact, and `--show-secrets`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub patterns: Vec<Regex>,
    pub shows_secrets: bool,
}

/// Where a secret is, and the rule that found it.
pub(crate) struct Hit<'a> {
    pub span: Range<usize>,
    pub rule: &'a str,
}

impl Hit<'_> {
    /// Whether the rule redacts a place that might hold a secret, such as any `-var` value, without
    /// evidence that this value is one.
    pub(crate) fn is_precaution(&self) -> bool {
        matches!(self.rule, "command-line" | "logged-state" | "go-bytes")
    }

    /// Returns the secret if it is distinctive enough to redact everywhere else too. `value` is the
    /// text of this hit. A rule can mistake a plain word for a secret, and that word must not
    /// vanish from the rest of the log.
    pub(crate) fn distinctive<'a>(&self, value: &'a str) -> Option<&'a str> {
        // A longer run of letters is more likely a token than a word.
        const MAX_WORD_LEN: usize = 15;
        let is_plain_word = value.len() <= MAX_WORD_LEN
            && value
                .trim_end_matches(['.', ':'])
                .bytes()
                .all(|byte| byte.is_ascii_alphabetic());
        // A request's signature is valid for that request only, so it need not be looked for
        // elsewhere.
        if self.is_precaution() || is_plain_word || value.contains("Signature=") {
            return None;
        }
        // In an `Authorization` header, the secret is what follows the scheme.
        match value.split_once(' ') {
            Some(("Bearer" | "Basic" | "token", token)) => Some(token),
            _ => Some(value),
        }
    }
}

/// Redacts text according to the user's policy and the secrets learned from the logs.
#[derive(Default)]
pub(crate) struct Redactor {
    policy: Policy,
    /// Values that the logs show to be secret.
    learned: Option<KnownSecrets>,
    /// Values that are presumed secret: their resource has a sensitive value that the plan does not
    /// print, and the log does not show them to be public.
    presumed: Option<Presumed>,
    /// Counts how often each rule redacted something.
    tally: Arc<Tally>,
}

impl Redactor {
    pub(crate) fn new(policy: &Policy, secrets: &Secrets, tally: Arc<Tally>) -> Redactor {
        Redactor {
            policy: policy.clone(),
            // `secrets.known` has only the learned secrets, and not those that a shape or pattern
            // finds.
            learned: KnownSecrets::new(&secrets.known),
            presumed: Presumed::new(&secrets.presumed),
            tally,
        }
    }

    /// A redactor that leaves every secret in place, as under `--show-secrets`.
    pub(crate) fn transparent() -> Redactor {
        Redactor {
            policy: Policy {
                shows_secrets: true,
                ..Policy::default()
            },
            ..Redactor::default()
        }
    }

    /// The secrets in a text, in order and without overlaps. It rewrites nothing.
    pub(crate) fn find(&self, raw: &str) -> Vec<Hit<'_>> {
        self.find_with(raw, self.presumed.as_ref())
    }

    /// Like `find`. Pass `None` as `presumed` to find only the known secrets.
    fn find_with(&self, raw: &str, presumed: Option<&Presumed>) -> Vec<Hit<'_>> {
        let mut hits = Vec::new();
        for pattern in &self.policy.patterns {
            hits.extend(pattern.find_iter(raw).map(|found| Hit {
                span: found.range(),
                rule: pattern.as_str(),
            }));
        }
        // Terraform wraps an error by turning spaces into line breaks, also inside a quoted secret.
        // So search a copy with spaces too. Its offsets are the same as those of `raw`.
        let searches_for_values = self.learned.is_some() || presumed.is_some();
        let unwrapped = (searches_for_values && raw.contains('\n')).then(|| raw.replace('\n', " "));
        for text in [raw].into_iter().chain(unwrapped.as_deref()) {
            let learned = self.find_learned(text);
            // Rebuilding each hit shortens its `'static` lifetime to that of `hits`.
            hits.extend(learned.map(|Hit { span, rule }| Hit { span, rule }));
            if let Some(presumed) = presumed {
                hits.extend(presumed.find(text).map(|(span, _)| Hit {
                    span,
                    rule: PRESUMED.name,
                }));
            }
        }
        shapes::find(raw, &mut hits);
        hits.extend(assignments::find(raw).into_iter().map(|span| Hit {
            span,
            rule: NAMED.name,
        }));
        let encoded = encoded::find(raw, &|decoded| {
            !self.find_with(decoded, presumed).is_empty()
        });
        hits.extend(encoded.into_iter().map(|span| Hit {
            span,
            rule: ENCODED.name,
        }));
        // Merge hits that overlap or touch. The merged hit keeps the rule of the earliest.
        hits.sort_by_key(|hit| hit.span.start);
        hits.dedup_by(|later, earlier| {
            let overlaps = later.span.start <= earlier.span.end;
            if overlaps {
                earlier.span.end = earlier.span.end.max(later.span.end);
            }
            overlaps
        });
        hits
    }

    pub(crate) fn find_learned<'a>(
        &'a self,
        raw: &'a str,
    ) -> impl Iterator<Item = Hit<'static>> + 'a {
        self.learned
            .iter()
            .flat_map(|learned| learned.find(raw))
            .map(|span| Hit {
                span,
                rule: LEARNED.name,
            })
    }

    pub(crate) fn text(&self, raw: &str) -> Safe {
        self.with_hits_redacted(self.hits(raw), raw)
    }

    /// Like `text`, but saves memory by sharing the buffer of a text that holds no secret.
    pub(crate) fn shared_text(&self, raw: &EcoString) -> Safe {
        let hits = self.hits(raw);
        if hits.is_empty() {
            return Safe::shared(raw);
        }
        self.with_hits_redacted(hits, raw)
    }

    fn hits(&self, raw: &str) -> Vec<Hit<'_>> {
        if self.policy.shows_secrets {
            Vec::new()
        } else {
            self.find(raw)
        }
    }

    /// The text with its known secrets redacted but its presumed ones visible, or `None` if it
    /// holds no presumed secret. Use it only to make a hash, which distinguishes two texts that
    /// look the same once fully redacted.
    pub(crate) fn showing_presumed(&self, raw: &str) -> Option<Safe> {
        let presumed = self.presumed.as_ref()?;
        let unwrapped = raw.replace('\n', " ");
        let has_presumed = presumed.find(&unwrapped).next().is_some();
        if !has_presumed {
            return None;
        }
        Some(self.with_hits_redacted(self.find_with(raw, None), raw))
    }

    fn with_hits_redacted(&self, hits: Vec<Hit<'_>>, raw: &str) -> Safe {
        if hits.is_empty() {
            return Safe::redacted(raw);
        }
        let mut redacted = String::new();
        let mut copied = 0;
        for hit in hits {
            self.tally.add(hit.rule);
            redacted.extend([&raw[copied..hit.span.start], SECRET]);
            copied = hit.span.end;
        }
        Safe::redacted(&(redacted + &raw[copied..]))
    }

    /// Redacts the value of a field, attribute or output. The whole value is replaced if `name`
    /// suggests a secret, or if the value is a presumed secret. Otherwise only the secrets inside
    /// it are replaced.
    pub(crate) fn field(&self, name: &str, raw: &str) -> Safe {
        if self.is_all_secret(name, raw) {
            self.secret(raw)
        } else {
            self.text(raw)
        }
    }

    /// Like `field`, but shares the buffer of a value that holds no secret.
    pub(crate) fn shared_field(&self, name: &str, raw: &EcoString) -> Safe {
        if self.is_all_secret(name, raw) {
            self.secret(raw)
        } else {
            self.shared_text(raw)
        }
    }

    fn is_all_secret(&self, name: &str, raw: &str) -> bool {
        is_secret_field(name, raw) || self.presumed.as_ref().is_some_and(|it| it.contains(raw))
    }

    /// Like `field`, for a value that the caller takes to be secret because of where it stands,
    /// whatever its name. A value that cannot be a secret, such as `true`, is treated as an
    /// ordinary field.
    pub(crate) fn marked_field(&self, raw: &str) -> Safe {
        if can_be_secret(raw) {
            self.secret(raw)
        } else {
            let no_name = "";
            self.field(no_name, raw)
        }
    }

    /// Whether a field holds a secret by any rule other than the one for presumed secrets.
    pub(crate) fn holds_known_secret(&self, name: &str, raw: &str) -> bool {
        is_secret_field(name, raw) || !self.find_with(raw, None).is_empty()
    }

    /// Redacts an address such as `aws_iam_user.u["ann"]`. Block names come from the configuration,
    /// so only a quoted instance key can hold a secret.
    pub(crate) fn address(&self, raw: &EcoString) -> Safe {
        let Some((before_key, _)) = split_once(raw, "[\"") else {
            return Safe::shared(raw);
        };
        let bracket = before_key.len();
        // Fast path: nearly every such address has one key, at its end, with no escape and no
        // secret in it. The fast path searches only the key, so it is not taken if the user gave
        // patterns, which could match the text around the key.
        if let Some(key) = raw[bracket + "[\"".len()..].strip_suffix("\"]")
            && !key.contains(['"', '\\'])
            && self.find(key).is_empty()
            && self.policy.patterns.is_empty()
        {
            return Safe::shared(raw);
        }
        let mut redacted = raw[..bracket].to_owned();
        let mut copied = bracket;
        for quoted in pattern!(r#""(?:[^"\\]|\\.)*""#).find_iter(raw) {
            // The key without its quotes.
            let key = quoted.start() + 1..quoted.end() - 1;
            redacted.push_str(raw.get(copied..key.start).unwrap_or(""));
            redacted.push_str(&self.text(&raw[key.clone()]));
            copied = key.end;
        }
        Safe::redacted(&(redacted + &self.text(&raw[copied..])))
    }

    /// Replaces a whole value with [`SECRET`], unless `--show-secrets` is on.
    pub(crate) fn secret(&self, raw: &str) -> Safe {
        if self.policy.shows_secrets {
            return Safe::redacted(raw);
        }
        self.tally.add(NAMED.name);
        Safe::secret()
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::*;

    use super::*;

    #[test]
    fn a_secret_is_redacted_in_every_notation() {
        for text in [
            r#"{"adminPassword": "S3CR3T x", "a": 1}"#,
            r#"body="{\"client_secret\":\"S3CR3T\"}""#,
            "<SecretAccessKey>S3CR3T</SecretAccessKey>",
            "Action=x&MasterUserPassword=S3CR3T&b=1",
            r#"Opts{Password:"S3CR3T", Header:map[Authorization:[Bearer S3CR3T]]}"#,
            "Authorization: PVEAPIToken=root@pam!x=S3CR3T",
            "X-Vault-Token: S3CR3T",
            "db:\n  password: correct horse S3CR3T staple\n  port: 1",
            "    - token: my S3CR3T",
            r#"password: "" => "S3CR3T""#,
            r#"- .password: planned cty.Value{"password":cty.StringVal("S3CR3T")}"#,
            "postgres://app:S3CR3T@db/x",
            r#"[]string{"apply", "-var", "region=S3CR3T", "-var=x=S3CR3T"}"#,
            "-----BEGIN RSA PRIVATE KEY-----\nS3CR3T\n-----END RSA PRIVATE KEY-----",
            r#"{"Type":"SecureString","Value":"S3CR3T"}"#,
            r#"{"version": 4, "terraform_version": "1.5.7", "resources": ["S3CR3T"]}"#,
            "key AKIAS3CR3TS3CR3TABCD",
            "https://a.blob.core.windows.net/c?sv=1&sig=S3CR3T",
            "postgres://app:a/S3CR3T@db/x",
            "https://S3CR3Tabcdefghijklmnopq@git.example.com/x",
            "app:S3CR3T@tcp(db:3306)/x",
            "https://hooks.slack.com/services/T0000/B0000/S3CR3Tabcdefgh",
            "https://discord.com/api/webhooks/12345/S3CR3Tabcdefghijkl",
            "https://f.example.com/api/run?code=S3CR3Tabcdefghijk==",
            "tool --password 'a S3CR3T' --verbose",
            r#"["/bin/sh" "-c" "tool --client-secret \"S3CR3T\""]"#,
            "mysql -h db -pS3CR3T app",
            "docker login -u me -p S3CR3T registry",
            "ALTER ROLE app WITH PASSWORD 'S3CR3T'",
            "Value 'S3CR3T' at 'masterUserPassword' failed to satisfy constraint",
            r#"var.db_password is "S3CR3T""#,
            "env:\n  - name: DB_PASSWORD\n    value: S3CR3T\n",
            r#"{"ParameterKey":"DbPassword","ParameterValue":"S3CR3T"}"#,
            "<OptionName>API_TOKEN</OptionName><Value>S3CR3T</Value>",
            "password: |\n  first\n  S3CR3T\nnext: 1",
            "export STRIPE_KEY=S3CR3T",
            r#"{"auths":{"r":{"auth":"S3CR3Tabc="}}}"#,
            r#"{"passwords":["a","S3CR3T"]}"#,
            "Data:[]uint8{0x70, S3CR3T}",
            "DefaultEndpointsProtocol=https;AccountKey=S3CR3T==;x",
        ] {
            let redacted = Redactor::default().text(text).to_string();
            assert!(
                !redacted.contains("S3CR3T") && redacted.contains(SECRET),
                "{redacted}"
            );
            assert_eq!(Redactor::default().text(&redacted).to_string(), redacted);
        }
    }

    #[test]
    fn talk_about_secrets_stays() {
        for text in [
            "api error AuthorizationError: not allowed",
            "reading secret: access denied",
            "Retrieving credentials: tf_provider_addr=registry/aws",
            "x_amz_security_token= tf_provider_addr=aws password= region=eu",
            r#"secret "db" not found"#,
            r#"Creating new Secret: map[string]interface {}{"labels":nil}"#,
            r#"Creating new secret: v1.Secret{TypeMeta:v1.TypeMeta{Kind:""}}"#,
            "--- PASS: TestAccOven_basic (4.20s)",
            r#"{"format_version":"1.2","terraform_version":"1.9.8","planned_values":{}}"#,
            r#"{"after_sensitive":{"passwords":[false,true]}}"#,
            "https://host:8443/users/me@example.com",
            "mysql -h db -P 3306 --protocol tcp; mkdir -p out",
            "tool --password-file creds.txt --token --help",
            "- name: REGION\n  value: eu-west-1",
            "key = network/terraform.tfstate, kms_key = 1234abcd-12ab-34cd-56ef-1234567890ab",
            "arn:aws:secretsmanager:eu-west-1:1:secret:db-AbCdEf",
            r#"{"SecretId":"db","password_length":20,"require_password":true}"#,
        ] {
            assert_eq!(Redactor::default().text(text).to_string(), text);
        }
    }

    #[test]
    fn encoded_text_goes_only_if_it_holds_a_secret() {
        let redacted = |text: &str| {
            Redactor::default()
                .text(&BASE64_STANDARD.encode(text))
                .to_string()
        };
        assert_eq!(redacted("#!/bin/sh\nexport DB_PASSWORD=hunter2\n"), SECRET);
        assert_ne!(redacted("#!/bin/sh\nexport REGION=eu-west-1\n"), SECRET);
    }

    #[test]
    fn a_learned_secret_goes_wherever_it_turns_up() {
        let secrets = Redactor::new(
            &Policy::default(),
            &Secrets {
                known: ["two words!".to_owned()].into(),
                ..Secrets::default()
            },
            Arc::default(),
        );
        assert_eq!(
            secrets.text("echo two words! x=two+words%21").as_str(),
            "echo ‹secret› x=‹secret›"
        );
    }
}
