//! The helm provider. It logs no HTTP, but it does log a release's values under
//! `---[ values.yaml ]---`. The values are read as an `InstallRelease` request, so that they are
//! compared like any other API call.

use super::http::{HttpLogFormat, Logged, Message, MessagePart};
use super::{Provider, captured};
use crate::model::text::pattern;

/// The computed attributes into which the provider copies a release's values.
const COMPUTED: &[&str] = &["metadata", "manifest"];

pub(super) static PROVIDER: Provider = Provider {
    names: &["helm"],
    // `opens` recognises a format by a log message's first line, and `read` parses the message.
    http_formats: &[HttpLogFormat {
        opens: |line| line.starts_with("---[ values.yaml ]---"),
        read: values,
    }],
    secrets_in,
    // Finds a sensitive value that the logged `values.yaml` does not show.
    withheld_in: sensitive_value,
    // Each attribute, and the computed attributes that the provider copies it into. If the
    // attribute is sensitive, its copies are treated as secret too.
    copies: &[
        ("values", COMPUTED),
        ("set", COMPUTED),
        ("set_list", COMPUTED),
    ],
    // The release's name, from a line that starts like `[resourceReleaseCreate: NAME]`.
    object_in: |line| captured(pattern!(r"^\[[A-Za-z]+: ([^\]]+)\]"), line).pop(),
    ..Provider::PLAIN
};

/// Reads the YAML under the `---[ values.yaml ]---` heading as a request with one field. It is a
/// `LoneRequest`, because no response is logged.
fn values(logged: &Logged<'_>) -> Vec<Message> {
    let yaml = logged
        .message
        .trim()
        .split_once('\n')
        .map_or("", |(_, yaml)| yaml);
    let body = serde_json::json!({ "values": yaml }).to_string();
    vec![Message {
        part: MessagePart::LoneRequest,
        operation: "InstallRelease".to_owned(),
        body,
        ..Message::default()
    }]
}

/// The `set_sensitive` values in a line. Version 3 of the provider logs them in clear with the rest
/// of its plan, after `SetSensitive:[`.
fn secrets_in(line: &str) -> Vec<&str> {
    // The list of objects ends at the first `}] `.
    let listed = line
        .split_once(" SetSensitive:[")
        .map_or("", |(_, rest)| rest.split("}] ").next().unwrap_or(rest));
    let mut secrets = captured(pattern!(r#""value":"((?:[^"\\]|\\.)+)""#), listed);
    secrets.extend(sensitive_value(line).map(|(_, value)| value));
    secrets
}

/// The name and value in a line such as
/// `Processing Set_Sensitive element at index 0: {"auth.adminKey" <null> "VALUE"}`.
fn sensitive_value(line: &str) -> Option<(&str, &str)> {
    let element = line.strip_prefix("Processing Set_Sensitive element")?;
    let (_, [name, value]) = pattern!(r#"\{"((?:[^"\\]|\\.)*)".*? "((?:[^"\\]|\\.)+)"\}"#)
        .captures(element)?
        .extract();
    Some((name, value))
}
