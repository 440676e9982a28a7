//! Finds secrets by their own shape or by the text around them, such as `AKIA...` or
//! `postgres://app:PASSWORD@db`.
//!
//! Each row of [`SHAPES`] is a named regex. A row is compiled and tried only when the text holds
//! one of the literals in its `prefilter`, so most text is never searched with a regex.

use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use super::Hit;
use crate::model::text::Prefilter;

pub(super) struct SecretShape {
    pub name: &'static str,
    /// Why the match is redacted, as `tflogdiff rules` prints it.
    pub reason: &'static str,
    /// Literals for the prefilter. The pattern is tried only on text that holds one of them.
    prefilter: &'static [&'static str],
    /// A regex whose capture groups are the secrets.
    pattern: &'static str,
}

#[rustfmt::skip]
pub(super) const SHAPES: &[SecretShape] = &[
    SecretShape {
        name: "scrubbed",
        reason: "what `tflogdiff scrub` put in a secret's place",
        prefilter: &[super::SCRUBBED],
        pattern: r"(\$?REDACTED_[0-9A-F]{8})",
    },
    SecretShape {
        // A provisioner's output has `(local-exec): ` before each line, so a key that a provisioner
        // prints comes as separate lines of base64. The second alternative matches one such line.
        name: "private-key",
        reason: "a PEM private key, whole or line by line",
        prefilter: &["PRIVATE KEY", "-exec): "],
        pattern: r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(.*?(?:-----END [A-Z ]*-----|$))|-exec\): ([+/0-9A-Za-z]{20,}={0,2})$",
    },
    SecretShape {
        name: "logged-state",
        reason: "state holds every sensitive value in clear",
        prefilter: &["terraform_version"],
        pattern: r#"(?s)\\?"terraform_version\\?": *\\?"[^"]*",((?:\s|\\n)*\\?"(?:serial|lineage|outputs|resources|modules)\\?".*)"#,
    },
    SecretShape {
        // The pattern matches any `Value` field. Only the prefilter limits it to texts that mention
        // an SSM `SecureString` or the `keyName` of a storage key.
        name: "secure-string",
        reason: "the value of an SSM SecureString, or of a listed storage key",
        prefilter: &["SecureString", "keyName"],
        pattern: r#"(?:\\?"[Vv]alue\\?": *\\?"|Value: *"|<Value>|Value=)((?:[^"<&\\]|\\[^"])*)"#,
    },
    SecretShape {
        name: "known-token",
        reason: "access keys and tokens with a well-known prefix",
        prefilter: &[
            "AKIA", "ASIA", "eyJ", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xox",
            "hvs.", "ya29.", "AIza", "atlasv1", "dapi", "_live_",
        ],
        pattern: concat!(
            r"((?-u:\b)(?:A[KS]IA[*0-9A-Z]{16}|eyJ[-0-9A-Za-z_]{6,}\.[-0-9A-Za-z_]{6,}\.[-0-9A-Za-z_]*",
            r"|(?:gh[posu]_|github_pat_|glpat-|xox[a-z]-|hvs\.|ya29\.|AIza|[rs]k_live_)[-.0-9A-Za-z_]{16,}",
            r"|dapi[0-9a-f]{32})|[0-9A-Za-z]+\.atlasv1\.[0-9A-Za-z]+)",
        ),
    },
    SecretShape {
        name: "bearer",
        reason: "what follows an HTTP authentication scheme",
        prefilter: &["Bearer ", "Basic ", "bearer "],
        pattern: r"(?:[Bb]earer|Basic) ([-+./0-9A-Za-z_~]*[0-9=_.][-+./0-9A-Za-z_~=]{3,})",
    },
    SecretShape {
        name: "url-password",
        reason: "the password or token in a URL or a data source name",
        prefilter: &["://", "@tcp(", "@unix("],
        pattern: concat!(
            r#"://[^\s/:@"]*:([^\s/"]+|[0-9]*[^\s/"0-9@][^\s"@?]*)@|://([-.0-9A-Za-z_]{20,})@"#,
            r#"|[0-9A-Za-z_]:([^\s"]+)@(?:tcp|unix)\("#,
        ),
    },
    SecretShape {
        name: "go-bytes",
        reason: "Go prints secret data as a list of bytes",
        prefilter: &["[]uint8{0x", "[]byte{0x"],
        pattern: r"\[\](?:uint8|byte)\{(0x[^}]*)",
    },
    SecretShape {
        name: "signed-url",
        reason: "the signature, key or webhook path that makes a URL a credential",
        prefilter: &["sig=", "key=", "code=", "hook"],
        pattern: concat!(
            r#"[?&;]sig=([^\s&"]+)|[?&](?:key|code)=([-%+=0-9A-Za-z_]{16,})"#,
            r#"|https://(?:hooks\.[^/\s]+/[a-z]+|[^\s"]+?/webhook(?:s|b2)?)/([-/@0-9A-Za-z_]{20,})"#,
        ),
    },
    SecretShape {
        name: "command-line",
        reason: "any value given with -var or -backend-config, or as a password flag",
        prefilter: &["-var", "-backend-config", "--", " -u "],
        pattern: concat!(
            r#"(?:-(?:var|backend-config)(?:=|", "| +)['"]?[-0-9A-Za-z_]+="#,
            r#"| (?:-u|--user) +[^ :]+:)((?:[^"'\s\\]|\\.)+)"#,
        ),
    },
    SecretShape {
        name: "short-flag",
        reason: "the password that a well-known client takes after one letter",
        prefilter: &[" -p", " -a "],
        pattern: concat!(
            r#"(?:(?:mysql|mariadb)[a-z]*(?: [^\n;|&]*?)? -p|(?: login|sshpass|mongo[a-z]*)(?: [^\n;|&]*?)? -p +"#,
            r#"|redis-cli(?: [^\n;|&]*?)? -a +)(?:\\?"([^"]*[^"\\])|'([^']+)|([^\s"']+))"#,
        ),
    },
    SecretShape {
        name: "quoted-password",
        reason: "a password that a statement or a message quotes",
        prefilter: &["PASSWORD", "assword", "IDENTIFIED", "identified", "assphrase"],
        pattern: concat!(
            r#"(?i-u:password|passphrase|identified by) +(?:'([^']+)'|\\?"([^"]*[^"\\])\\?")"#,
            r#"|[Vv]alue (?:'([^']+)'|"([^"]+)") (?:at|for|of|in) [^\s]*(?i-u:password)"#,
            r#"|(?i-u:password)[^,\n]*, got:? +"?([^\s"]+)"#,
        ),
    },
    SecretShape {
        // `H4sI` is how gzip data starts in base64.
        name: "registry-login",
        reason: "Docker keeps a user and password, and cloud-init compressed data, in base64",
        prefilter: &["auth\"", "auth\\\"", "H4sI"],
        pattern: r#""auth\\?": *\\?"([+/=0-9A-Za-z]{8,})|(H4sI[+/=0-9A-Za-z]{16,})"#,
    },
];

static PREFILTER: LazyLock<Prefilter> =
    LazyLock::new(|| Prefilter::new(SHAPES.iter().map(|shape| shape.prefilter)));
static COMPILED: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];

pub(super) fn find(text: &str, hits: &mut Vec<Hit<'_>>) {
    let candidates = PREFILTER.candidates(text);
    if candidates.is_empty() {
        return;
    }
    for (index, shape) in SHAPES.iter().enumerate() {
        if !candidates.has(index) {
            continue;
        }
        let pattern = COMPILED[index]
            .get_or_init(|| Regex::new(shape.pattern).expect("every shape is tested"));
        for found in pattern.captures_iter(text) {
            // Group 0 is the whole match, and the groups of the other alternatives are `None`.
            let secrets = found
                .iter()
                .skip(1)
                .flatten()
                .filter(|secret| !secret.is_empty());
            hits.extend(secrets.map(|secret| Hit {
                span: secret.range(),
                rule: shape.name,
            }));
        }
    }
}
