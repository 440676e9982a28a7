//! Collects sightings. A sighting is a line that holds values that may be sensitive, or that shows
//! which values are sensitive. It says nothing about what a run did.
//!
//! No event comes from such a line, so they are collected here. There are four kinds of line:
//!
//! ```text
//! [DEBUG] UpgradeResourceState: ignoring dynamic block: map[string]interface {}{"value":"x"}
//! [TRACE] provider: Calling provider defined type-based SemanticEquals: tf_value_type="\"x\""
//! # At least one attribute in this block is (or was) sensitive,
//! {"format_version":"1.2", ... "after_sensitive":{"pin":true} ...}
//! ```
//!
//! They are a dump of part of the state, a value that the plugin framework traces, a plan's note on
//! a sensitive block, and a JSON document. The document is a plan, a state or the outputs as JSON,
//! which a CI job prints among its other text.

use std::collections::BTreeSet;

use memchr::memmem;

use crate::model::LineNumber;
use crate::model::limits::SNAPSHOT_BYTES;
use crate::model::redact::{marked_values, secret_values};
use crate::model::text::pattern;
use crate::parse::providers::http::body;

const STATE_DUMP: &str = "ignoring dynamic block: ";
/// Matches the text before a value that the plugin framework traces. The log field `tf_value_type`
/// holds the value itself, and not its type. A path into a set, such as
/// `tf_attribute_path="rule[Value(\"x\")]"`, holds the whole element.
const TRACED_VALUE: &str = r#"tf_value_type(?:=|":)"|\[Value\("#;
const SENSITIVE_BLOCK: &str = "(or was) sensitive";

#[derive(Clone, Default)]
pub(in crate::parse::run) struct Sightings {
    /// Parts of the state, in Go's notation.
    pub state_dumps: BTreeSet<String>,
    /// Whether to fill `traced_values`. Only `scrub` needs them, and the search is costly.
    pub wants_traced_values: bool,
    /// Values that the plugin framework prints at TRACE, also in Go's notation.
    pub traced_values: BTreeSet<String>,
    /// The lines on which a plan says that a resource's nested block is sensitive.
    pub sensitive_blocks: BTreeSet<LineNumber>,
    /// The values that a JSON document marks as sensitive, or holds in a field named for secrets.
    pub marked: BTreeSet<String>,
    /// The lines so far of an indented JSON document.
    document: String,
    /// How many brackets are open in `document`. Zero means that no document is being collected.
    depth: usize,
}

impl Sightings {
    /// Collects the state dumps and traced values in `block`, a chunk of the log that holds many
    /// whole lines. Searching them at once is many times quicker than line by line.
    pub(in crate::parse::run) fn block(&mut self, block: &str) {
        for start in memmem::find_iter(block.as_bytes(), STATE_DUMP) {
            let dump = crate::model::text::first_line(&block[start + STATE_DUMP.len()..]);
            // With `TF_LOG=json` the dump is the rest of a string, and its own quotes are escaped.
            let is_in_string = dump
                .split_once('"')
                .is_some_and(|(before, _)| before.ends_with('\\'));
            self.state_dumps.insert(if is_in_string {
                rest_of_string(dump)
            } else {
                dump.to_owned()
            });
        }
        if !self.wants_traced_values {
            return;
        }
        for found in pattern!(TRACED_VALUE).find_iter(block) {
            let value = rest_of_string(crate::model::text::first_line(&block[found.end()..]));
            // The reader of Go's notation takes only the strings that follow a field name, so put a
            // made-up name in front.
            self.traced_values.insert(format!("value:{value}"));
        }
    }

    /// Looks in one line for the note on a sensitive block, and for part of a JSON document. `text`
    /// must already be without its CI prefix and its colour codes.
    pub(in crate::parse::run) fn line(&mut self, number: LineNumber, text: &str) {
        // The note ends in a comma, or in the `m` of a colour code that lost its escape byte.
        if text.ends_with([',', 'm']) && text.contains(SENSITIVE_BLOCK) {
            self.sensitive_blocks.insert(number);
        }
        self.collect_document(text);
    }

    /// Adds `text` to `document` if it is a line of a JSON document.
    fn collect_document(&mut self, text: &str) {
        // A line of `TF_LOG=json` or `-json` output starts like `{"@level":`.
        let is_log_message = || text.starts_with("{\"@");
        let is_in_document = self.depth > 0;
        // Inside a document, a lone `{` opens an element of a list. Any other line that starts
        // with `{` is a new document, all on one line.
        let opens_element = is_in_document && text == "{";
        let starts_document = text.starts_with('{') && !is_log_message() && !opens_element;
        if starts_document {
            // Finish the previous document, in case it was cut off.
            self.end_document();
        } else if !is_in_document || !is_json(text) {
            // Other output can come between the lines of a document.
            return;
        }
        let text = text.trim();
        self.document.push_str(text);
        if text.starts_with(['}', ']']) {
            self.depth = self.depth.saturating_sub(1);
        }
        if text.ends_with(['{', '[']) {
            self.depth += 1;
        }
        // The document ends when its last bracket closes, or when it outgrows the size limit. The
        // limit is the same as for a snapshot.
        if self.depth == 0 || self.document.len() > SNAPSHOT_BYTES {
            self.end_document();
        }
    }

    /// Finds the sensitive values in the collected document. A document that was cut off is read as
    /// far as it goes.
    pub(in crate::parse::run) fn end_document(&mut self) {
        if self.document.contains("sensitive")
            && let Ok(document) = body::parse(&self.document)
        {
            self.marked.extend(marked_values(&document.tree));
            let named = secret_values(&document.tree, &[]);
            self.marked.extend(named.into_iter().map(str::to_owned));
        }
        self.document.clear();
        self.depth = 0;
    }
}

/// Whether a line can be one of an indented JSON document.
fn is_json(line: &str) -> bool {
    let line = line.trim().trim_end_matches(',');
    line.starts_with('"')
        || matches!(
            line,
            "{" | "}" | "[" | "]" | "{}" | "[]" | "true" | "false" | "null"
        )
        || line.parse::<f64>().is_ok()
}

/// The text up to the quote that closes a record's field, without that field's escapes.
fn rest_of_string(text: &str) -> String {
    let mut quotes = text.match_indices('"').map(|(at, _)| at);
    let end = quotes.find(|at| !text[..*at].ends_with('\\'));
    let inside = &text[..end.unwrap_or(text.len())];
    // A JSON record uses JSON's escapes. If the text does not parse with those, it is from a text
    // record, in which only the quotes are escaped.
    serde_json::from_str(&format!("\"{inside}\"")).unwrap_or_else(|_| inside.replace("\\\"", "\""))
}
