//! Wrappers that quote the line inside a record of their own: logrus, Terragrunt's key-value and JSON formats, Docker.

use serde::Deserialize;

use super::Raw;
use crate::text::pattern;

#[derive(Deserialize)]
struct JsonEnvelope {
    #[serde(alias = "log")]
    msg: String,
    #[serde(alias = "working-dir", alias = "workingDir", default)]
    prefix: String,
}

pub(super) fn open(lines: &mut [Raw<'_>]) {
    for line in lines {
        if let Some((label, message)) = from_json(&line.text).or_else(|| from_key_values(&line.text)) {
            let message = anstream::adapter::strip_str(message.strip_suffix('\n').unwrap_or(&message));
            line.start = Some(label.len());
            line.text = format!("{label}{message}").into();
        }
    }
}

fn from_json(text: &str) -> Option<(String, String)> {
    let json = after_timestamp(text);
    if !json.starts_with("{\"") || json.starts_with("{\"@") {
        return None;
    }
    serde_json::from_str(json).ok().map(|envelope: JsonEnvelope| (envelope.prefix, envelope.msg))
}

fn from_key_values(text: &str) -> Option<(String, String)> {
    let fields = after_timestamp(text);
    if !fields.starts_with("time=") && !fields.starts_with("level=") {
        return None;
    }
    let (before, message) = fields.split_once(" msg=")?;
    let (message, after) = match pattern!(r#"^"(?:[^"\\]|\\.)*""#).find(message) {
        Some(quoted) => {
            // Go writes the escape byte in a way that JSON does not know.
            let unquoted = serde_json::from_str(&quoted.as_str().replace("\\x1b", "\\u001b"));
            (unquoted.unwrap_or_else(|_| quoted.as_str().trim_matches('"').to_owned()), &message[quoted.end()..])
        }
        None => (message.to_owned(), ""),
    };
    let label = before.split(' ').chain(after.split(' ')).find_map(|field| field.strip_prefix("prefix="));
    Some((label.unwrap_or("").trim_matches('"').to_owned(), message))
}

/// A CI system may have stamped the envelope in turn.
fn after_timestamp(text: &str) -> &str {
    match text.as_bytes().get(26..29) {
        Some([_, b'Z', b' ']) => text.get(29..).unwrap_or(text),
        _ => text,
    }
}
