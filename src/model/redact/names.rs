//! Decides from a field's name and value whether it holds a secret.
//!
//! The name alone is not enough: `db_password` holds one, `password_length` does not, and
//! `password_encryption` might. So a name is classified first, and in the uncertain classes the
//! look of the value decides.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use crate::model::text::pattern;
use crate::model::text::token::{is_opaque, tokens};

#[rustfmt::skip]
const SECRET_WORDS: &[&str] = &[
    "password", "passwd", "passphrase", "pwd", "secret", "token", "credential", "authorization",
    "cookie", "apikey", "authkey", "privatekey", "accesskey", "accountkey", "sharedkey",
    "masterkey", "primarykey", "secondarykey", "clientkey", "signingkey", "encryptionkey",
    "licensekey", "subscriptionkey", "connectionstring", "plaintext", "adminpass", "kubeconfig",
    "signature", "clientassertion",
];

/// Words that make a following `key` harmless, as in `public_key` or `sort_key`. Names are compared
/// by their letters alone, so `s` stands for the `s3` of `s3_key`.
const HARMLESS_KEY_KINDS: &[&str] = &[
    "public",
    "ssh",
    "host",
    "authorized",
    "kms",
    "hash",
    "range",
    "partition",
    "sort",
    "row",
    "cache",
    "idempotency",
    "object",
    "state",
    "s",
];

/// Endings of names that describe a secret without holding it: `secret_name`, `password_length`.
#[rustfmt::skip]
const HARMLESS_ENDINGS: &[&str] = &[
    "id", "ids", "arn", "arns", "name", "names", "type", "length", "count", "url", "uri",
    "version", "policy", "policies", "status", "enabled", "required", "tokens", "date", "days", "ttl", "age",
    "path", "file", "ref", "source", "error", "exception", "manager", "validity",
];

/// A name that ends like this is a setting about a secret: `token_period`, `secret_permissions`.
#[rustfmt::skip]
const SETTING_ENDINGS: &[&str] = &[
    "period", "lifetime", "duration", "timeout", "interval", "seconds", "minutes", "hours",
    "expiry", "expiration", "cidrs", "permissions", "scopes", "audiences", "issuer", "algorithm",
    "endpoint",
];

/// Endings after which a name still holds the secret itself: `secret_string`, `db_password_prod`.
/// Digits are dropped first, so `base` and `b` stand for `base64` and `b64`. `s` is a plural, and
/// `wo` marks a write-only attribute.
#[rustfmt::skip]
const HOLDING_ENDINGS: &[&str] = &[
    "s", "string", "value", "data", "text", "binary", "hash", "key", "json", "wo", "base", "b",
    "pem", "raw", "content", "contents", "prod", "production", "staging", "dev", "test", "admin",
    "user", "root", "db", "old", "new", "current", "previous", "primary", "secondary", "default",
    "confirm", "confirmation",
];

/// What a field's name says about its value.
#[derive(PartialEq, Eq)]
enum Naming {
    Harmless,
    /// The field may hold a secret or a setting about one, as `password_encryption` may.
    Mentions,
    /// The field holds a secret, as `db_password` does.
    Holds,
    /// The field holds a secret only if its value looks random, as with `stripe_key`.
    Key,
}

/// Whether a field of this name can hold a secret. The name may be a path, such as
/// `db.users[0].password`.
pub(crate) fn is_secret_name(path: &str) -> bool {
    matches!(naming(path), Naming::Mentions | Naming::Holds)
}

/// Like [`is_secret_name`], but also true for a name such as `stripe_key`, whose field is secret
/// only if the value looks random.
pub(crate) fn may_be_secret_name(path: &str) -> bool {
    naming(path) != Naming::Harmless
}

pub(crate) fn is_secret_field(path: &str, value: &str) -> bool {
    let naming = naming(path);
    if naming == Naming::Harmless || !can_be_secret(value) {
        return false;
    }
    match naming {
        Naming::Harmless => false,
        Naming::Mentions => !reads_as_setting(value),
        Naming::Key => looks_random(value),
        Naming::Holds => !is_authorization_scheme(path, value),
    }
}

/// An API's `authorization` is often only the name of a scheme, such as `AWS_IAM` or `none`.
fn is_authorization_scheme(path: &str, value: &str) -> bool {
    path.to_lowercase().ends_with("authorization")
        && pattern!("^(?:[A-Z_]{3,24}|(?i-u:none|basic|bearer|custom|anonymous))$").is_match(value)
}

/// Whether a value could be a secret at all, unlike `true`, `(sensitive value)` or an ARN.
pub(crate) fn can_be_secret(value: &str) -> bool {
    is_informative(value) && !is_reference(value)
}

/// Whether the value is an ARN or a CIDR block. These identify something and grant no access, even
/// under a secret name: API Gateway takes a role's ARN as `credentials`.
fn is_reference(value: &str) -> bool {
    pattern!(concat!(
        r"^(?:arn:aws[-a-z]*:[-a-z0-9]+:[-a-z0-9]*:(?:[0-9]{12}|aws|\*)?:\S+",
        r"|[0-9]{1,3}(?:\.[0-9]{1,3}){3}/[0-9]{1,2}|[0-9a-f:]*::/[0-9]{1,3})$"
    ))
    .is_match(value)
}

fn naming(path: &str) -> Naming {
    // A `?` marks a parameter of a URL's query. `sig`, `key` and `code` suggest a credential only
    // there.
    if path.ends_with("?sig") {
        return Naming::Holds;
    }
    if path.ends_with("?key") || path.ends_with("?code") {
        return Naming::Key;
    }
    if !might_hold_secrets(path) {
        return Naming::Harmless;
    }
    // An IAM condition's key is an issuer and a claim: `token.actions.githubusercontent.com:sub`.
    // The issuer's host name says nothing about the value, so keep only the claim. The match
    // includes the claim's first letter, so the claim starts one byte before the match ends.
    let path = pattern!(r"\.[a-z]{2,}(?:/[^:]*)?:[A-Za-z]")
        .find(path)
        .map_or(path, |issuer| &path[issuer.end() - 1..]);

    // The field's own name comes first, and then the names of its parents.
    let mut names = path
        .rsplit(['.', '[', ']', '"'])
        .filter(|name| name.contains(char::is_alphabetic));
    let name = names.next().unwrap_or("");
    let name_letters = letters(name);
    if HARMLESS_ENDINGS
        .iter()
        .chain(SETTING_ENDINGS)
        .any(|ending| name_letters.ends_with(ending))
    {
        return Naming::Harmless;
    }

    // Under a parent named `secret`, `password`, `credentials` or `kubeconfig`, every field is
    // secret. Under any other parent with a secret word in its name, the value decides, since a
    // block such as `cookies` often holds just settings.
    let secret_parents: Vec<_> = names
        .filter(|name| naming_of_segment(name) == Naming::Holds)
        .map(letters)
        .collect();
    let holds_only_secrets = |name: &String| {
        ["secret", "password", "credentials", "kubeconfig"]
            .iter()
            .any(|word| name.starts_with(word))
    };
    if secret_parents.iter().any(holds_only_secrets) {
        return Naming::Holds;
    }
    match naming_of_segment(name) {
        Naming::Harmless | Naming::Key if !secret_parents.is_empty() => Naming::Mentions,
        other => other,
    }
}

/// Classifies one name of a path, without regard to its parents.
fn naming_of_segment(name: &str) -> Naming {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let ends_in_pass = name.eq_ignore_ascii_case("pass")
        || ["_pass", "-pass", "_PASS", "Pass"]
            .iter()
            .any(|ending| name.ends_with(ending));
    if ends_in_pass {
        return Naming::Holds;
    }
    let is_env_variable = name.ends_with("_KEY");
    let name = letters(name);
    // What follows the last secret word in the name: `prod` for `db_password_prod`.
    let after_word = SECRET_WORDS
        .iter()
        .filter_map(|word| Some(name.rsplit_once(word)?.1))
        .min_by_key(|rest| rest.len());
    let may_be_secret_key = name.strip_suffix("key").is_some_and(|kind| {
        !HARMLESS_KEY_KINDS.iter().any(|harmless| {
            // An entry may match just the end of `kind`, the text before `key`. The entry `s` is
            // the exception: too many words end in `s`, so it must match all of `kind`.
            let may_be_suffix = harmless.len() > 2;
            kind == *harmless || (may_be_suffix && kind.ends_with(harmless))
        })
    });
    match after_word {
        Some(rest) if rest.is_empty() || HOLDING_ENDINGS.contains(&rest) => Naming::Holds,
        Some(_) => Naming::Mentions,
        // The value of a variable such as `STRIPE_KEY` is a secret unless it reads as a setting. It
        // need not look random.
        None if may_be_secret_key && is_env_variable => Naming::Mentions,
        None if may_be_secret_key => Naming::Key,
        None => Naming::Harmless,
    }
}

/// The name's letters in lower case, so that `API_KEY`, `api-key` and `apiKey2` are the same.
fn letters(name: &str) -> String {
    name.chars()
        .filter(char::is_ascii_alphabetic)
        .map(|c| c.to_ascii_lowercase())
        .collect()
}

/// Whether most of a value is random characters. This rules out paths and names, which are made of
/// words, and UUIDs, which are usually the id of a key and not the key.
fn looks_random(value: &str) -> bool {
    const MIN_KEY_LEN: usize = 16;
    let is_uuid = |token: &str| token.contains('-');
    let random_len: usize = tokens(value)
        .filter(|token| is_opaque(token) && !is_uuid(token))
        .map(str::len)
        .sum();
    let is_mostly_random = random_len * 2 > value.len();
    // A space, a dot or a colon suggests a sentence, a file or host name, or an ARN.
    value.len() >= MIN_KEY_LEN && is_mostly_random && !value.contains([' ', '.', ':'])
}

/// Whether a value looks like a setting: a small number, a duration, an algorithm's name, or a few
/// plain words in one case.
fn reads_as_setting(value: &str) -> bool {
    const MAX_SETTING_LEN: usize = 24;
    let setting = pattern!(concat!(
        r"^(?:[0-9]{1,5}|[0-9]{1,7}[smhd]|(?:[a-z]+[-_]?){1,4}|(?:[A-Z]+[-_]?){1,4}",
        r"|(?i-u:(?:[a-z]+[-_])?(?:md|sha|aes|[erhp]s|argon|pbkdf|v)[-_]?[0-9]{1,3}[-_a-z]*))$"
    ));
    value.len() <= MAX_SETTING_LEN && setting.is_match(value)
}

/// A fast prefilter. If it returns `false`, no field in the text counts as having a secret name.
pub(crate) fn might_hold_secrets(text: &str) -> bool {
    static HINTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        // Callers also use this test to skip whole documents. So besides the parts of secret names,
        // the hints include words that mark a document as holding secrets: SSM's `SecureString`,
        // the `lineage` of a state, the type `Opaque` of a Kubernetes Secret.
        let hints = SECRET_WORDS
            .iter()
            .chain(&[
                "securestring",
                "keyname",
                "lineage",
                "opaque",
                "pass",
                "payload",
                "string_value",
                "kube_config",
                "_assertion",
            ])
            .flat_map(|word| with_separators(word))
            .chain(["_key", "-key", "key1", "key2"].map(str::to_owned));
        AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::DFA))
            .ascii_case_insensitive(true)
            .build(hints)
            .expect("the table is small")
    });
    HINTS.is_match(text)
}

/// The ways to write a compound word: `apikey`, `api_key` and `api-key`.
fn with_separators(word: &str) -> Vec<String> {
    for second in ["key", "string", "pass"] {
        if let Some(first) = word.strip_suffix(second) {
            return ["", "_", "-"]
                .map(|separator| format!("{first}{separator}{second}"))
                .to_vec();
        }
    }
    vec![word.to_owned()]
}

/// Whether a value could reveal anything. Booleans, empty values and placeholders such as `***` or
/// `(sensitive value)` cannot.
pub(super) fn is_informative(value: &str) -> bool {
    let is_keyword = matches!(
        value,
        "" | "true" | "false" | "null" | "nil" | "<nil>" | "<computed>" | "<sensitive>"
    );
    // `(sensitive value)`, or a Go dump's `(*string)(0xc000123450)`. A password can start with `(`
    // too, so the text after the `(` is checked.
    let is_logged_placeholder = value.starts_with('(')
        && pattern!(
            r"^\((?:$|[a-z][-a-z ,]*(?:[0-9]*\)|$)|\*[a-z]|\[\]|map\[|len=|0x|[a-z0-9]+\.[A-Z])"
        )
        .is_match(value);
    // tflogdiff's own placeholders look like `‹secret›`.
    let is_own_placeholder = value.starts_with('‹');
    !is_keyword
        && !is_logged_placeholder
        && !is_own_placeholder
        && !value.bytes().all(|byte| byte == b'*')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_about_a_secret_is_not_one() {
        for (name, value, is_secret) in [
            ("voicemail.password", "73914", true),
            ("db_password_prod", "changeme", true),
            ("password", "(Xk29-aa", true),
            ("password", "(sensitive value)", false),
            ("password_for_replica", "Xk29-aa", true),
            (r#"tags["api.token"]"#, "abc", true),
            ("Authorization", "Bearer abc", true),
            ("authorization", "AWS_IAM", false),
            ("password_encryption", "scram-sha-256", false),
            ("cookie_behavior", "forward-all", false),
            ("token_period", "7200", false),
            ("token_period", "2592000", false),
            ("authorization", "none", false),
            (
                r#"StringLike["token.actions.githubusercontent.com:sub"]"#,
                "repo:acme/*",
                false,
            ),
            ("token_bound_cidrs[]", "0.0.0.0/0", false),
            ("access_policy[0].secret_permissions[]", "Purge", false),
            (
                "credentials",
                "arn:aws:iam::123456789012:role/invoke",
                false,
            ),
            ("credentials", "AKIA:x9Kq2mZp", true),
            (r#"secrets["vault.example.com:token"]"#, "x9Kq2mZp", true),
            ("require_password", "true", false),
            ("secret_name", "Xk29-aa", false),
            ("SecretString.host_for_db", "plain", true),
            ("password.current_one", "changeme", true),
            ("cookies[0].forward", "none", false),
            ("env.STRIPE_KEY", "sk-29xA", true),
            ("env.SORT_KEY", "Created-At9", false),
            ("maps_key", "a8Fk29xQ71bZ0pLm", true),
            ("state_file_key", "network/prod/terraform", false),
            ("public_key", "a8Fk29xQ71bZ0pLm", false),
            ("?code", "a8Fk29xQ71bZ0pLm", true),
            ("client_assertion", "abc", true),
        ] {
            assert_eq!(is_secret_field(name, value), is_secret, "{name}");
        }
    }
}
