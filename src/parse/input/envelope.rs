//! Extracts a log line that another program has quoted inside a record of its own (an envelope).
//!
//! It handles logrus, Terragrunt's key-value and JSON formats, Docker's JSON log and
//! `go test -json`. The
//! envelope's label, such as a Terragrunt unit, becomes the line's prefix. Later stages keep a
//! prefix apart from the line's own text.
//!
//! ```text
//! level=info prefix=vpc msg="Initializing the backend..."
//! {"log":"Initializing the backend...\n"}
//! ```

use serde::Deserialize;

use super::RawLine;
use crate::model::limits::LINE_BYTES;
use crate::model::text::{head, pattern};

#[derive(Deserialize)]
struct JsonEnvelope {
    #[serde(alias = "log")]
    msg: String,
    #[serde(alias = "working-dir", alias = "workingDir", default)]
    prefix: String,
}

/// An event of `go test -json`. All that the other events say is in the output too.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GoTestEvent {
    #[serde(rename = "Action")]
    _action: serde::de::IgnoredAny,
    output: Option<String>,
    #[serde(default)]
    package: String,
    #[serde(default)]
    test: String,
}

/// `go test -json` interleaves packages. Where the package changes, a line is added that says so:
/// `=== NAME  `, as `go test` itself writes it, the test's name, this text, and the package.
pub(crate) const IN_PACKAGE: &str = " in package ";

#[derive(Default)]
pub(super) struct Envelopes {
    go_test: GoTestEvents,
}

impl Envelopes {
    /// Replaces each line that is an envelope with its label and the line inside it.
    pub(super) fn open(&mut self, lines: &mut Vec<RawLine<'_>>) {
        if lines.iter().any(|line| possible_envelope(line).is_some()) {
            self.go_test.open(lines);
            lines.iter_mut().for_each(open_labelled);
        }
    }
}

/// The line without a CI system's timestamp, if it starts as an envelope does.
fn possible_envelope<'a>(line: &'a RawLine<'_>) -> Option<&'a str> {
    if line.is_bare || line.text.starts_with(' ') {
        return None;
    }
    let text = after_timestamp(&line.text);
    // A line that starts with `{"@` is one of Terraform's own JSON records.
    let is_json = text.starts_with("{\"") && !text.starts_with("{\"@");
    (is_json || text.starts_with("time=") || text.starts_with("level=")).then_some(text)
}

/// Replaces each event of `go test -json` with its output.
#[derive(Default)]
struct GoTestEvents {
    package: String,
    /// By package, the start of a long line, which comes in several events.
    unfinished: foldhash::HashMap<String, String>,
}

impl GoTestEvents {
    fn open(&mut self, lines: &mut Vec<RawLine<'_>>) {
        for line in std::mem::take(lines) {
            let Some(event) = go_test_event(&line) else {
                lines.push(line);
                continue;
            };
            let mut whole = self.unfinished.remove(&event.package).unwrap_or_default();
            whole.push_str(&event.output.unwrap_or_default());
            if !whole.ends_with('\n') && whole.len() < LINE_BYTES {
                self.unfinished.insert(event.package, whole);
                continue;
            }
            let with_text = |text: String| RawLine {
                text: text.into(),
                prefix_len: Some(0),
                ..line
            };
            if event.package != self.package {
                self.package = event.package;
                let heading = format!("=== NAME  {}{IN_PACKAGE}{}", event.test, self.package);
                lines.push(with_text(heading));
            }
            let text = anstream::adapter::strip_str(whole.trim_end_matches(['\n', '\r']));
            lines.push(with_text(text.to_string()));
        }
    }
}

fn go_test_event(line: &RawLine<'_>) -> Option<GoTestEvent> {
    let text = possible_envelope(line)?;
    if !text.starts_with("{\"Time\":") && !text.starts_with("{\"Action\":") {
        return None;
    }
    serde_json::from_str(text).ok()
}

/// Opens a JSON or `key=value` envelope. Its label becomes the line's prefix.
fn open_labelled(line: &mut RawLine<'_>) {
    let opened = match possible_envelope(line) {
        Some(json) if json.starts_with('{') => from_json(json),
        Some(fields) => from_key_values(fields),
        None => None,
    };
    if let Some((label, message)) = opened {
        let message = anstream::adapter::strip_str(message.strip_suffix('\n').unwrap_or(&message));
        line.prefix_len = Some(label.len());
        line.text = format!("{label}{message}").into();
    }
}

/// The label and the message of a JSON envelope.
fn from_json(json: &str) -> Option<(String, String)> {
    serde_json::from_str(json)
        .ok()
        .map(|envelope: JsonEnvelope| (envelope.prefix, envelope.msg))
}

/// The label and the message of a `key=value` envelope.
fn from_key_values(fields: &str) -> Option<(String, String)> {
    let (before, message) = fields.split_once(" msg=")?;
    let (message, after) = match pattern!(r#"^"(?:[^"\\]|\\.)*""#).find(message) {
        Some(quoted) => {
            // Go quotes the escape byte as `\x1b`, which is not a valid JSON escape.
            let unquoted = serde_json::from_str(&quoted.as_str().replace("\\x1b", "\\u001b"));
            (
                unquoted.unwrap_or_else(|_| quoted.as_str().trim_matches('"').to_owned()),
                &message[quoted.end()..],
            )
        }
        None => (message.to_owned(), ""),
    };
    let label = before
        .split(' ')
        .chain(after.split(' '))
        .find_map(|field| field.strip_prefix("prefix="));
    Some((label.unwrap_or("").trim_matches('"').to_owned(), message))
}

/// Skips a timestamp that a CI system has put before the envelope.
fn after_timestamp(text: &str) -> &str {
    const MAX_PREFIX_LEN: usize = 200;
    const MIN_TIMESTAMP_LEN: usize = "10:00:00".len();
    // If the line holds an envelope, `at` is the offset of the `{` of `{"`, or the `=` of `time=`
    // or `level=`.
    let Some(at) = memchr::memchr2(b'{', b'=', head(text, MAX_PREFIX_LEN).as_bytes()) else {
        return text;
    };
    // A quick test before the regex: there is room for a timestamp, and an envelope opens at `at`.
    let may_be_stamped = at > MIN_TIMESTAMP_LEN
        && ["{\"", "time=", "level="]
            .iter()
            .any(|opening| text[at..].starts_with(opening) || text[..=at].ends_with(opening));
    if !may_be_stamped {
        return text;
    }
    // Before the timestamp there may be GitHub's job and step, each followed by a tab. After it
    // there may be GitLab's stream id, such as `00O`.
    let stamped = pattern!(
        r#"^(?:[^\t]*\t[^\t]*\t)?\u{feff}?\[?[-0-9T:.]{8,}Z?\]? (?:[0-9a-f]{2}[OE] | )?(\{"|time=|level=)"#
    );
    // Search no further than the two bytes of `{"`.
    stamped
        .captures(text.get(..at + 2).unwrap_or(text))
        .and_then(|found| found.get(1))
        .map_or(text, |envelope| &text[envelope.start()..])
}
