//! Which fields hold a secret, by their name and by how their value reads.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use crate::text::pattern;

#[rustfmt::skip]
const SECRET_WORDS: &[&str] = &[
    "password", "passwd", "passphrase", "pwd", "secret", "token", "credential", "authorization",
    "cookie", "apikey", "authkey", "privatekey", "accesskey", "accountkey", "sharedkey",
    "masterkey", "primarykey", "secondarykey", "clientkey", "signingkey", "encryptionkey",
    "licensekey", "subscriptionkey", "connectionstring", "plaintext", "adminpass", "kubeconfig",
    "signature",
];

/// A name that ends like this is about a secret without holding one.
#[rustfmt::skip]
const HARMLESS_ENDINGS: &[&str] = &[
    "id", "ids", "arn", "arns", "name", "names", "type", "length", "count", "url", "uri",
    "version", "policy", "policies", "status", "enabled", "required", "tokens", "date", "days", "ttl", "age",
    "path", "file", "ref", "source", "error", "exception", "manager", "validity",
];

/// After a secret word, these only say which secret it is, or in what form.
#[rustfmt::skip]
const HOLDING_ENDINGS: &[&str] = &[
    "s", "string", "value", "data", "text", "binary", "hash", "key", "json", "wo", "base", "b",
    "pem", "raw", "content", "contents", "prod", "production", "staging", "dev", "test", "admin",
    "user", "root", "db", "old", "new", "current", "previous", "primary", "secondary", "default",
    "confirm", "confirmation",
];

#[derive(PartialEq, Eq)]
enum Naming {
    Harmless,
    /// `password_encryption`: it may hold a secret, or a setting about one.
    Mentions,
    Holds,
}

/// Whether a field of this name can hold a secret. The name may be a path.
pub(crate) fn is_secret_name(path: &str) -> bool {
    naming(path) != Naming::Harmless
}

pub(crate) fn is_secret_field(path: &str, value: &str) -> bool {
    match naming(path) {
        Naming::Harmless => false,
        _ if !is_telling(value) => false,
        Naming::Mentions => !reads_as_setting(value),
        // An API's `authorization` is often the name of a scheme.
        Naming::Holds => {
            !(path.to_lowercase().ends_with("authorization") && pattern!("^[A-Z_]{3,24}$").is_match(value))
        }
    }
}

fn naming(path: &str) -> Naming {
    if path.ends_with("?sig") {
        return Naming::Holds;
    }
    if !might_hold_secrets(path) {
        return Naming::Harmless;
    }
    let mut names = path.rsplit(['.', '[', ']', '"']).filter(|name| name.contains(char::is_alphabetic));
    let name = names.next().unwrap_or("").trim_end_matches(|c: char| c.is_ascii_digit());
    let is_in_secret_block = matches!(names.next(), Some("secret" | "secrets" | "credentials" | "secret_data"));
    let is_abbreviated = name.eq_ignore_ascii_case("pass")
        || ["_pass", "-pass", "_PASS", "Pass"].iter().any(|ending| name.ends_with(ending));
    let name: String = name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    let after_word =
        SECRET_WORDS.iter().filter_map(|word| Some(name.rsplit_once(word)?.1)).min_by_key(|rest| rest.len());
    match after_word {
        _ if HARMLESS_ENDINGS.iter().any(|ending| name.ends_with(ending)) => Naming::Harmless,
        _ if is_in_secret_block || is_abbreviated => Naming::Holds,
        Some(rest) if rest.is_empty() || HOLDING_ENDINGS.contains(&rest) => Naming::Holds,
        Some(_) => Naming::Mentions,
        None => Naming::Harmless,
    }
}

/// A small number, a duration, an algorithm, or a few plain words in one case.
fn reads_as_setting(value: &str) -> bool {
    let setting = pattern!(concat!(
        r"^(?:[0-9]{1,5}|[0-9]{1,7}[smhd]|(?:[a-z]+[-_]?){1,4}|(?:[A-Z]+[-_]?){1,4}",
        r"|(?i-u:(?:[a-z]+[-_])?(?:md|sha|aes|[erhp]s|argon|pbkdf|v)[-_]?[0-9]{1,3}[-_a-z]*))$"
    ));
    value.len() <= 24 && setting.is_match(value)
}

/// A quick test that is true for every text in which a field could be a secret.
pub(crate) fn might_hold_secrets(text: &str) -> bool {
    static HINTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let separated = |word: &&str| match word
            .strip_suffix("key")
            .or_else(|| word.strip_suffix("string"))
            .or_else(|| word.strip_suffix("pass"))
        {
            Some(first) => {
                ["", "_", "-"].map(|separator| format!("{first}{separator}{}", &word[first.len()..])).to_vec()
            }
            None => vec![(*word).to_owned()],
        };
        let hints = SECRET_WORDS
            .iter()
            .chain(&["securestring", "keyname", "lineage", "opaque", "pass", "payload", "string_value", "kube_config"])
            .flat_map(separated);
        AhoCorasick::builder().ascii_case_insensitive(true).build(hints).expect("the table is small")
    });
    HINTS.is_match(text)
}

/// Flags, empty values and what is already masked give nothing away.
pub(super) fn is_telling(value: &str) -> bool {
    let is_keyword = matches!(value, "" | "true" | "false" | "null" | "nil" | "<nil>" | "<computed>" | "<sensitive>");
    !is_keyword && !value.starts_with(['‹', '(']) && !value.bytes().all(|byte| byte == b'*')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_about_a_secret_is_not_one() {
        for (name, value, is_secret) in [
            ("voicemail.password", "73914", true),
            ("db_password_prod", "changeme", true),
            ("password_for_replica", "Xk29-aa", true),
            (r#"tags["api.token"]"#, "abc", true),
            ("Authorization", "Bearer abc", true),
            ("authorization", "AWS_IAM", false),
            ("password_encryption", "scram-sha-256", false),
            ("cookie_behavior", "forward-all", false),
            ("token_period", "7200", false),
            ("require_password", "true", false),
            ("secret_name", "Xk29-aa", false),
        ] {
            assert_eq!(is_secret_field(name, value), is_secret, "{name}");
        }
    }
}
