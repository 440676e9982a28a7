//! Finds the prefix that a wrapper (a CI system, Terragrunt, a test runner) puts before each line,
//! such as a timestamp.
//!
//! The prefix is learned from the log. Where the start of Terraform's own text can be recognised,
//! the text before it is turned into a regex, called a shape, which is then applied to all lines.
//! The log is read in blocks of many lines, and each block can add shapes.

use indexmap::IndexMap;
use regex::Regex;

use super::RawLine;
use super::decoration::{HEREDOC_INDENT, opens_heredoc};
use crate::model::text::{begins, pattern};

/// Where Terraform's own text starts in a line, if the line is of a kind that shows it.
pub(crate) type FindStart = fn(&str) -> Option<usize>;

/// In a log that also has unprefixed lines, this many prefixed ones in a row prove a wrapper. Fewer
/// may be log records that were quoted, or written into the middle of another line.
const CONVINCING_STREAK: usize = 5;
const MAX_SHAPES: usize = 32;
const MAX_PREFIX_LEN: usize = 512;

/// Words in a prefix that name a pipe, a level or a program, and so do not say which Terragrunt
/// unit, test or service wrote the line.
const NOT_LABELS: &[&str] = &[
    "stdout",
    "stderr",
    "out",
    "err",
    "trace",
    "debug",
    "info",
    "warn",
    "warning",
    "error",
    "terraform",
    "tofu",
];

pub(super) struct Prefixes {
    pub find_start: FindStart,
    shapes: Vec<Regex>,
}

/// The lines of a block whose prefixes have the same shape.
struct PrefixedLines<'a> {
    example: &'a str,
    count: usize,
}

impl Prefixes {
    pub(super) fn new(find_start: FindStart) -> Self {
        Self {
            find_start,
            shapes: Vec::new(),
        }
    }

    /// Adds a shape for each prefix in a block that the known shapes do not match exactly.
    pub(super) fn learn(&mut self, lines: &[RawLine<'_>]) {
        let mut new_shapes: IndexMap<String, PrefixedLines<'_>> = IndexMap::new();
        for (text, start) in self.prefixed_lines(lines) {
            if self.end_of_prefix(text) != Some(start) {
                let first = PrefixedLines {
                    example: text,
                    count: 0,
                };
                new_shapes
                    .entry(shape_of(&text[..start]))
                    .or_insert(first)
                    .count += 1;
            }
        }
        // Judge the shortest shapes first. A plain prefix is then already known when it turns up
        // again with stray text after it.
        new_shapes.sort_by_cached_key(|shape, _| shape.len());
        for (shape, PrefixedLines { example, count }) in new_shapes {
            // If a shape is rare and its line starts with a known prefix, there is no new wrapper.
            // Instead, a record was written into the middle of another line.
            let is_interrupted_line =
                count < CONVINCING_STREAK && self.end_of_prefix(example).is_some();
            let is_known = self.shapes.iter().any(|known| known.as_str() == shape);
            if !is_interrupted_line && !is_known && self.shapes.len() < MAX_SHAPES {
                // A shape that does not compile is skipped.
                self.shapes.extend(Regex::new(&shape));
            }
        }
    }

    /// The lines that seem to have a wrapper's prefix, each with the length of that prefix.
    fn prefixed_lines<'a>(&self, lines: &'a [RawLine<'_>]) -> Vec<(&'a str, usize)> {
        let mut prefixed = Vec::new();
        // The index in `prefixed` at which the current streak of prefixed lines starts.
        let mut streak_start = 0;
        let mut has_unprefixed = false;
        let mut has_heredoc = false;
        for line in lines.iter().filter(|line| line.prefix_len.is_none()) {
            has_heredoc |= !line.is_bare && opens_heredoc(&line.text);
            let start = if line.is_bare {
                Some(0)
            } else {
                (self.find_start)(&line.text)
            };
            match start {
                // A line with no prefix ends the streak, which is dropped if it is too short.
                Some(0) => {
                    has_unprefixed = true;
                    if prefixed.len() - streak_start < CONVINCING_STREAK {
                        prefixed.truncate(streak_start);
                    }
                    streak_start = prefixed.len();
                }
                // A heredoc in a plan can contain log lines. The text before them is only its
                // indentation.
                Some(start) if has_heredoc && line.text[..start].contains(HEREDOC_INDENT) => {}
                Some(start) if could_be_prefix(&line.text[..start]) => {
                    prefixed.push((line.text.as_ref(), start))
                }
                _ => {}
            }
        }
        // If the block has any unprefixed line, the last streak must be long enough too.
        if has_unprefixed && prefixed.len() - streak_start < CONVINCING_STREAK {
            prefixed.truncate(streak_start);
        }
        prefixed
    }

    /// Records where the prefix of each line ends.
    pub(super) fn mark(&self, lines: &mut [RawLine<'_>]) {
        if self.shapes.is_empty() {
            return;
        }
        for line in lines.iter_mut().filter(|line| line.prefix_len.is_none()) {
            line.prefix_len = self.end_of_prefix(&line.text);
        }
    }

    /// The length of the longest prefix of `text` that a known shape matches.
    fn end_of_prefix(&self, text: &str) -> Option<usize> {
        self.shapes
            .iter()
            .filter_map(|shape| Some(shape.find(text)?.end()))
            .max()
    }
}

/// Writes into `label` the words of a prefix that could say who wrote the line: a Terragrunt unit,
/// a test, a service.
pub(crate) fn stream_label(prefix: &str, label: &mut String) {
    label.clear();
    for word in prefix.split_ascii_whitespace() {
        let word = word.trim_matches(|c: char| c.is_ascii_punctuation() && c != '/');
        // A time such as `10:00:00`, or a short id such as GitLab's `00O`.
        let is_stamp = word.starts_with(|c: char| c.is_ascii_digit())
            && (word.contains(':') || word.len() <= 3);
        // `.go:` is the source position that Go's test runner adds: `main_test.go:12:`.
        let says_nothing = is_stamp
            || word.contains(".go:")
            || !word.contains(char::is_alphabetic)
            || NOT_LABELS
                .iter()
                .any(|other| other.eq_ignore_ascii_case(word));
        if !says_nothing {
            label.extend([if label.is_empty() { "" } else { " " }, word]);
        }
    }
}

/// Whether a prefix is Terragrunt's and names a unit, as in `10:00:00.123 STDOUT [vpc] tofu: `.
pub(crate) fn names_unit(prefix: &str) -> bool {
    pattern!(r"\] (?:terraform|tofu)[-.0-9A-Za-z_]*: ?$").is_match(prefix)
}

/// The project that a heading in an Atlantis comment names: its name, or else its folder and
/// workspace.
pub(crate) fn atlantis_project(line: &str) -> Option<String> {
    if !begins(line, "### ") {
        return None;
    }
    let heading =
        pattern!("^### [0-9]+\\. (?:project: `([^`]+)` )?dir: `([^`]+)` workspace: `([^`]+)`");
    let found = heading.captures(line)?;
    let (name, folder, workspace) = (found.get(1), &found[2], &found[3]);
    Some(match name {
        Some(name) => name.as_str().to_owned(),
        None if workspace == "default" => folder.to_owned(),
        None => format!("{folder} {workspace}"),
    })
}

/// Whether the text before a recognised start could have been put there by a wrapper.
fn could_be_prefix(prefix: &str) -> bool {
    // A multi-line value or a framed message can quote a whole log.
    let is_quotation =
        prefix == "  | " || (prefix.ends_with("│ ") && prefix.trim_start().starts_with('│'));
    // A wrapper ends its prefix with a separator, such as a space. These are not separators: a
    // character of a name, Markdown's `**`, an opening quote and a byte order mark.
    let is_separated = prefix.ends_with(|c: char| {
        !c.is_alphanumeric() && !matches!(c, '.' | '_' | '*' | '"' | '\u{feff}')
    });
    // A CI runner puts a tag such as `##[error]` on single lines only.
    let is_runner_tag = prefix.starts_with("##[");
    prefix.len() <= MAX_PREFIX_LEN && is_separated && !is_quotation && !is_runner_tag
}

/// Builds a regex that matches prefixes like this one, whatever their times and numbers.
fn shape_of(prefix: &str) -> String {
    // Columns that end in a tab, such as GitHub's job and step, may hold anything.
    let mut shape = "^".to_owned() + &"[^\t]*\t".repeat(prefix.matches('\t').count());
    let rest = prefix.rsplit('\t').next().unwrap_or("");
    let body = rest.trim_end_matches(' ');
    // A clock time or a `|` is enough to recognise the prefix, so its other words may vary (STDOUT,
    // STDERR, a test's name).
    let words_may_vary = pattern!(r"[0-9]:[0-9]{2}:[0-9]|\|").is_match(body);
    // A token is a word, or a bracketed label that may hold spaces.
    for (index, token) in pattern!(r"\[[^\]]*\][^ ]*|[^ ]+")
        .find_iter(body)
        .enumerate()
    {
        shape += if index == 0 { " *" } else { " +" };
        shape += &token_shape(token.as_str(), words_may_vary);
    }
    // Match the spaces that end the prefix. On a line with no text they may have been trimmed.
    match &rest[body.len()..] {
        "" => shape,
        // GitLab marks the rest of a split line with a plus sign where the space would be.
        " " if pattern!(r"Z [0-9a-f]{2}[OE]$").is_match(body) => shape + "(?:[ +]|$)",
        spaces => format!("{shape}(?:{spaces}| *$)"),
    }
}

/// The regex for one token of a prefix: a word, or a label in brackets. Numbers, ids and text in
/// brackets may always vary. With `words_may_vary`, so may any word that is not a date or a time.
fn token_shape(token: &str, words_may_vary: bool) -> String {
    if let Some((_, after)) = token
        .strip_prefix('[')
        .and_then(|inside| inside.split_once(']'))
    {
        let words_may_vary = false;
        return format!(r"\[[^\]]*\]{}", token_shape(after, words_may_vary));
    }
    // GitLab's stream id, such as `00O` or `01E`.
    if pattern!("^[0-9a-f]{2}[OE]$").is_match(token) {
        return "[0-9a-f]{2}[OE]".to_owned();
    }
    let is_stamp = pattern!(r"^[0-9][-0-9:./,+TZ]*$").is_match(token);
    if words_may_vary && !is_stamp && token.contains(char::is_alphanumeric) {
        // Only the punctuation at the end must stay, as the colon of `terraform:`.
        let ending = &token[token.trim_end_matches([':', '|', '>']).len()..];
        return format!("[^ ]+{}", regex::escape(ending));
    }
    // In a date or a time, each number varies. Elsewhere, each word with a digit in it does.
    let varying = if is_stamp {
        pattern!("[0-9]+")
    } else {
        pattern!("[0-9A-Za-z]*[0-9][0-9A-Za-z]*")
    };
    let class = if is_stamp { "[0-9]+" } else { "[0-9A-Za-z]+" };
    varying
        .split(token)
        .map(regex::escape)
        .collect::<Vec<_>>()
        .join(class)
}
