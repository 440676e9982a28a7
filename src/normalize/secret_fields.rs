//! Which fields hold a secret, by their name or by the structure around them.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use serde_json::Value;

const SECRET_WORDS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "token",
    "credential",
    "authorization",
    "cookie",
    "apikey",
    "authkey",
    "privatekey",
    "accesskey",
    "accountkey",
    "sharedkey",
    "masterkey",
    "primarykey",
    "secondarykey",
    "clientkey",
    "signingkey",
    "encryptionkey",
    "licensekey",
    "subscriptionkey",
    "connectionstring",
    "plaintext",
    "adminpass",
    "kubeconfig",
    "signature",
];

/// A name that ends like this is about a secret without holding one.
const HARMLESS_ENDINGS: &[&str] = &[
    "id",
    "ids",
    "arn",
    "arns",
    "name",
    "names",
    "type",
    "length",
    "count",
    "url",
    "uri",
    "version",
    "policy",
    "status",
    "enabled",
    "required",
    "tokens",
    "date",
    "days",
    "ttl",
    "age",
    "path",
    "file",
    "ref",
    "source",
    "error",
    "exception",
    "manager",
    "validity",
];

pub(crate) fn is_secret_name(path: &str) -> bool {
    let name = path
        .trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '[' | ']'))
        .rsplit('.')
        .next()
        .unwrap_or(path);
    if name == "?sig" {
        return true;
    }
    if !might_hold_secrets(path) {
        return false;
    }
    let is_in_secret_block = path
        .rsplit('.')
        .nth(1)
        .is_some_and(|parent| matches!(parent, "secret" | "secrets" | "credentials" | "secret_data"));
    let is_abbreviated = name.eq_ignore_ascii_case("pass")
        || ["_pass", "-pass", "_PASS", "Pass"].iter().any(|ending| name.ends_with(ending));
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    (is_in_secret_block || is_abbreviated || SECRET_WORDS.iter().any(|word| name.contains(word)))
        && !HARMLESS_ENDINGS.iter().any(|ending| name.ends_with(ending))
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

/// The strings in a request or response that its structure marks as secret.
pub(crate) fn secret_values<'a>(tree: &'a Value, is_secret: bool, found: &mut Vec<&'a str>) {
    match tree {
        Value::String(text) if is_secret && is_telling(text) => found.push(text),
        Value::Array(items) => items.iter().for_each(|item| secret_values(item, is_secret, found)),
        Value::Object(map) => {
            let text = |key: &str| map.get(key).and_then(Value::as_str).unwrap_or("");
            let has_secret_value = text("Type") == "SecureString"
                || map.contains_key("keyName")
                || text("id").contains("/secrets/")
                || ["Name", "name", "Key", "key"].iter().any(|key| is_secret_name(text(key)));
            let has_secret_data =
                text("kind") == "Secret" || text("type") == "Opaque" || text("type").starts_with("kubernetes.io/");
            let is_state = map.contains_key("lineage") && map.contains_key("serial");
            for (key, value) in map {
                let is_marked = match key.as_str() {
                    "Value" | "value" => has_secret_value,
                    "data" | "stringData" => has_secret_data,
                    "payload" => value.get("data").is_some(),
                    "string_value" | "bytes_value" => map.contains_key("scope"),
                    "resources" | "modules" | "outputs" => is_state,
                    _ => is_secret_name(key) && !value.is_object() && !value.is_array(),
                };
                secret_values(value, is_secret || is_marked, found);
            }
        }
        _ => {}
    }
}

/// Flags, empty values and what is already masked give nothing away.
pub(super) fn is_telling(value: &str) -> bool {
    let is_keyword = matches!(value, "" | "true" | "false" | "null" | "nil" | "<nil>" | "<computed>" | "<sensitive>");
    !is_keyword && !value.starts_with(['‹', '(']) && !value.bytes().all(|byte| byte == b'*')
}
