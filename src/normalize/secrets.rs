//! Redacts secrets in text: by the name of their field, by their own shape, and by having seen them in such a place before.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};
use regex::{Captures, Regex};
use serde_json::Value;

use super::gates::Gates;
use super::secret_fields::{is_secret_name, is_telling, might_hold_secrets};
use crate::vocabulary::pattern;

pub(crate) const REDACTED: &str = "‹secret›";

/// Shorter values would match ordinary words if they were replaced everywhere.
const SHORTEST_LEARNED: usize = 6;

pub(crate) struct SecretRule {
    pub name: &'static str,
    pub reason: &'static str,
    gates: &'static [&'static str],
    finder: Finder,
}

enum Finder {
    /// Its first group is kept and the rest of the match is replaced.
    Pattern(&'static str),
    Learned,
    NamedFields,
}

#[rustfmt::skip]
pub(crate) const SECRET_RULES: [SecretRule; 10] = [
    SecretRule {
        name: "seen-before", reason: "a value that stands in a secret field anywhere in the log", gates: &[],
        finder: Finder::Learned,
    },
    SecretRule {
        name: "private-key", reason: "a PEM private key, whole or line by line", gates: &["PRIVATE KEY", "-exec): "],
        finder: Finder::Pattern(r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----).*?(?:-----END [A-Z ]*-----|$)|(-exec\): )[+/0-9A-Za-z]{20,}={0,2}$"),
    },
    SecretRule {
        name: "logged-state", reason: "state holds every sensitive value in clear", gates: &["terraform_version"],
        finder: Finder::Pattern(r#"(?s)(\\?"terraform_version\\?": *\\?"[^"]*",).*"#),
    },
    SecretRule {
        name: "secure-string", reason: "the value of an SSM SecureString, or of a listed storage key", gates: &["SecureString", "keyName"],
        finder: Finder::Pattern(r#"(\\?"[Vv]alue\\?": *\\?"|Value: *"|<Value>|Value=)(?:[^"<&\\]|\\[^"])*"#),
    },
    SecretRule {
        name: "known-token", reason: "access keys and tokens with a well-known prefix",
        gates: &["AKIA", "ASIA", "eyJ", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xox", "hvs.", "ya29.", "AIza", "atlasv1", "dapi", "_live_"],
        finder: Finder::Pattern(r"()(?:(?-u:\b)(?:A[KS]IA[*0-9A-Z]{16}|eyJ[-0-9A-Za-z_]{6,}\.[-0-9A-Za-z_]{6,}\.[-0-9A-Za-z_]*|(?:gh[posu]_|github_pat_|glpat-|xox[a-z]-|hvs\.|ya29\.|AIza|[rs]k_live_)[-.0-9A-Za-z_]{16,}|dapi[0-9a-f]{32})|[0-9A-Za-z]+\.atlasv1\.[0-9A-Za-z]+)"),
    },
    SecretRule {
        name: "bearer", reason: "what follows an HTTP authentication scheme", gates: &["Bearer ", "Basic ", "bearer "],
        finder: Finder::Pattern(r"((?:[Bb]earer|Basic) )[-+./0-9A-Za-z_~]*[0-9=_.][-+./0-9A-Za-z_~=]{3,}"),
    },
    SecretRule {
        name: "url-password", reason: "the password in a URL", gates: &["@"],
        finder: Finder::Pattern(r#"(://[^\s/:@"]*:)[^\s/"]+(?P<after>@)"#),
    },
    SecretRule {
        name: "signed-url", reason: "the signature that makes a URL a credential", gates: &["sig="],
        finder: Finder::Pattern(r#"([?&;]sig=)[^\s&"]+"#),
    },
    SecretRule {
        name: "command-line", reason: "any value given with -var or -backend-config, or as a password flag", gates: &["-var", "-backend-config", "--", " -u "],
        finder: Finder::Pattern(r#"(-(?:var|backend-config)(?:=|", "| +)['"]?[-0-9A-Za-z_]+=|--(?:password|token|secret|api-key) +| (?:-u|--user) +[^ :]+:)(?:[^"'\s\\]|\\.)+"#),
    },
    SecretRule {
        name: "named-field", reason: "a header, field or attribute that is named like a secret", gates: &[],
        finder: Finder::NamedFields,
    },
];

static GATES: LazyLock<Gates> = LazyLock::new(|| Gates::new(SECRET_RULES.iter().map(|rule| rule.gates)));
static COMPILED: [OnceLock<Regex>; SECRET_RULES.len()] = [const { OnceLock::new() }; SECRET_RULES.len()];

/// The secrets seen in one log.
#[derive(Default)]
pub(crate) struct Secrets {
    learned: Option<AhoCorasick>,
}

impl Secrets {
    pub(crate) fn new(values: &BTreeSet<String>) -> Self {
        let is_distinctive = |value: &&String| value.len() >= SHORTEST_LEARNED && is_telling(value);
        // The same secret also turns up escaped in JSON and in forms.
        let spellings = |value: &String| {
            let escaped = Value::from(value.as_str()).to_string().trim_matches('"').to_owned();
            [value.clone(), escaped, form_urlencoded::byte_serialize(value.as_bytes()).collect()]
        };
        let patterns: BTreeSet<String> = values.iter().filter(is_distinctive).flat_map(spellings).collect();
        let learned = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&patterns);
        Self { learned: learned.ok().filter(|_| !patterns.is_empty()) }
    }

    /// `fired` is told the index of each rule that applies, counting on from [`SECRET_RULES`] into `custom`.
    pub(super) fn redact<'a>(&self, text: &'a str, custom: &[Regex], fired: &dyn Fn(usize)) -> Cow<'a, str> {
        let open = GATES.open_for(text);
        let mut text = Cow::Borrowed(text);
        // The user's patterns see the text first, before anything inside their match has been replaced.
        for index in (0..custom.len()).map(|index| index + SECRET_RULES.len()).chain(0..SECRET_RULES.len()) {
            let redacted = match SECRET_RULES.get(index) {
                None => custom[index - SECRET_RULES.len()].replace_all(&text, REDACTED),
                Some(_) if !open.has(index) => continue,
                Some(SecretRule { finder: Finder::Pattern(source), .. }) => COMPILED[index]
                    .get_or_init(|| Regex::new(source).expect("every rule is tested"))
                    .replace_all(&text, keep_groups),
                Some(SecretRule { finder: Finder::Learned, .. }) => {
                    match self.learned.as_ref().filter(|learned| learned.is_match(text.as_ref())) {
                        Some(learned) => replace_learned(learned, &text).into(),
                        None => continue,
                    }
                }
                Some(_) if might_hold_secrets(&text) => redact_named_fields(&text),
                Some(_) => continue,
            };
            if let Cow::Owned(redacted) = redacted {
                fired(index);
                text = redacted.into();
            }
        }
        text
    }
}

fn replace_learned(learned: &AhoCorasick, text: &str) -> String {
    let mut redacted = String::new();
    learned.replace_all_with(text, &mut redacted, |_, _, redacted| {
        redacted.push_str(REDACTED);
        true
    });
    redacted
}

fn keep_groups(found: &Captures<'_>) -> String {
    let after = found.name("after").map_or("", |after| after.as_str());
    let before = found.iter().skip(1).flatten().next().map_or("", |before| before.as_str());
    format!("{before}{REDACTED}{after}")
}

/// `name=value` in all its spellings: JSON, escaped JSON, XML, forms, headers, HCL and Go dumps.
fn redact_named_fields(text: &str) -> Cow<'_, str> {
    let field = pattern!(
        r#"([A-Za-z][-.0-9A-Za-z_]*)(?:\\?["'])?(?:>| *[:=] *(?:"" => |cty\.StringVal\(|\[\]string\{|\(\*string\)\()?)"#
    );
    let (mut redacted, mut copied) = (String::new(), 0);
    for found in field.captures_iter(text) {
        let (Some(whole), name) = (found.get(0), &found[1]) else { continue };
        let is_closing_tag = text[..whole.start()].ends_with("</");
        if whole.start() < copied || is_closing_tag || !is_secret_name(name) {
            continue;
        }
        let is_header =
            name.to_ascii_lowercase().ends_with("authorization") || name.to_ascii_lowercase().ends_with("cookie");
        let (skipped, value) = value_after(whole.as_str(), &text[whole.end()..], is_header);
        // In `arn:aws:secretsmanager:eu:1:secret:db`, and in prose, a bare colon separates nothing secret.
        let is_bare = skipped == 0 && whole.as_str().ends_with(':') && text[..whole.start()].ends_with([':', '/']);
        let is_prose = skipped == 0
            && whole.as_str().ends_with(": ")
            && !is_header
            && reads_as_prose(value, &text[whole.end() + value.len()..]);
        if is_telling(value) && !is_bare && !is_prose {
            redacted.extend([&text[copied..whole.end() + skipped], REDACTED]);
            copied = whole.end() + skipped + value.len();
        }
    }
    if copied == 0 { text.into() } else { (redacted + &text[copied..]).into() }
}

/// `reading secret: access denied` goes on as a sentence, where `password: hunter2` ends.
fn reads_as_prose(word: &str, after: &str) -> bool {
    word.trim_end_matches(':').bytes().all(|byte| byte.is_ascii_alphabetic())
        && (after.starts_with(' ') || word.ends_with(':'))
}

/// The length of a value's opening quote, and the value.
fn value_after<'a>(separator: &str, text: &'a str, is_header: bool) -> (usize, &'a str) {
    let until = |start: usize, end: &Regex| {
        (start, &text[start..end.find_at(text, start).map_or(text.len(), |end| end.end() - 1)])
    };
    match text.as_bytes() {
        _ if separator.ends_with('>') => (0, text.split('<').next().unwrap_or("")),
        [b'\\', b'"', ..] => (2, text[2..].split("\\\"").next().unwrap_or("")),
        [b'"', b'"', ..] | [b'{', ..] | [b'[', b'{' | b']', ..] => (0, ""),
        [b'"', ..] => until(1, pattern!(r#"[^\\]""#)),
        [b'\'', ..] => until(1, pattern!("'")),
        [b'[', ..] => until(1, pattern!(r"\]")),
        _ if is_header => until(0, pattern!(r"\n")),
        _ => until(0, pattern!(r#"[ \t\n&,;"\]})]"#)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_in_every_spelling() {
        for text in [
            r#"{"adminPassword": "S3CR3T x", "a": 1}"#,
            r#"body="{\"client_secret\":\"S3CR3T\"}""#,
            "<SecretAccessKey>S3CR3T</SecretAccessKey>",
            "Action=x&MasterUserPassword=S3CR3T&b=1",
            r#"Opts{Password:"S3CR3T", Header:map[Authorization:[Bearer S3CR3T]]}"#,
            "Authorization: PVEAPIToken=root@pam!x=S3CR3T",
            "X-Vault-Token: S3CR3T",
            r#"password: "" => "S3CR3T""#,
            r#"- .password: planned cty.Value{"password":cty.StringVal("S3CR3T")}"#,
            "postgres://app:S3CR3T@db/x",
            r#"[]string{"apply", "-var", "region=S3CR3T", "-var=x=S3CR3T"}"#,
            "-----BEGIN RSA PRIVATE KEY-----\nS3CR3T\n-----END RSA PRIVATE KEY-----",
            r#"{"Type":"SecureString","Value":"S3CR3T"}"#,
            r#"{"version": 4, "terraform_version": "1.5.7", "resources": ["S3CR3T"]}"#,
            "key AKIAS3CR3TS3CR3TABCD",
            "https://a.blob.core.windows.net/c?sv=1&sig=S3CR3T",
            "DefaultEndpointsProtocol=https;AccountKey=S3CR3T==;x",
        ] {
            let redacted = Secrets::default().redact(text, &[], &|_| ());
            assert!(!redacted.contains("S3CR3T") && redacted.contains(REDACTED), "{redacted}");
            assert_eq!(Secrets::default().redact(&redacted, &[], &|_| ()), redacted);
        }
    }

    #[test]
    fn talk_about_secrets_stays() {
        for text in [
            "api error AuthorizationError: not allowed",
            "reading secret: access denied",
            "arn:aws:secretsmanager:eu-west-1:1:secret:db-AbCdEf",
            r#"{"SecretId":"db","password_length":20,"require_password":true}"#,
        ] {
            assert_eq!(Secrets::default().redact(text, &[], &|_| ()), text);
        }
    }

    #[test]
    fn a_learned_secret_goes_wherever_it_turns_up() {
        let secrets = Secrets::new(&BTreeSet::from(["two words!".to_owned()]));
        assert_eq!(secrets.redact("echo two words! x=two+words%21", &[], &|_| ()), "echo ‹secret› x=‹secret›");
    }
}
