//! Finds the prefix that a wrapper puts before each line, such as a CI timestamp.
//!
//! The prefix is learned from the log. Where the start of Terraform's own text can be recognised,
//! the text before it is turned into a regex, which is then applied to all lines.

use indexmap::IndexMap;
use regex::Regex;

use super::WrappedLine;
use super::decoration::{HEREDOC_INDENT, opens_heredoc};
use crate::model::text::{begins, pattern};

/// Where Terraform's own text starts in a line, if the line is of a kind that shows it.
pub(crate) type FindStart = fn(&str) -> Option<usize>;

/// In a log that also has unprefixed lines, this many prefixed ones in a row prove a wrapper. Fewer
/// may be records that were quoted, or written into the middle of another line.
const CONVINCING_RUN: usize = 5;
const MAX_SHAPES: usize = 32;
const MAX_PREFIX_LEN: usize = 512;

/// Words in a prefix that name a pipe, a level or a program, and so do not identify a unit.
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

/// The lines of a block that have one form of prefix.
struct Sightings<'a> {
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

    /// Adds a regex for each new form of prefix in a block.
    pub(super) fn learn(&mut self, lines: &[WrappedLine<'_>]) {
        let mut new_shapes: IndexMap<String, Sightings<'_>> = IndexMap::new();
        for (text, start) in self.prefixed_lines(lines) {
            if self.end_of_prefix(text) != Some(start) {
                let first = Sightings {
                    example: text,
                    count: 0,
                };
                new_shapes
                    .entry(shape_of(&text[..start]))
                    .or_insert(first)
                    .count += 1;
            }
        }
        new_shapes.sort_by_cached_key(|shape, _| shape.len());
        for (shape, Sightings { example, count }) in new_shapes {
            let is_torn_line = count < CONVINCING_RUN && self.end_of_prefix(example).is_some();
            let is_known = self.shapes.iter().any(|known| known.as_str() == shape);
            if !is_torn_line && !is_known && self.shapes.len() < MAX_SHAPES {
                self.shapes.extend(Regex::new(&shape));
            }
        }
    }

    /// The lines that seem to have a wrapper's prefix, each with the length of that prefix.
    fn prefixed_lines<'a>(&self, lines: &'a [WrappedLine<'_>]) -> Vec<(&'a str, usize)> {
        let mut prefixed = Vec::new();
        // The index in `prefixed` at which the current run of prefixed lines starts.
        let mut run_start = 0;
        let mut has_unprefixed = false;
        let mut has_heredoc = false;
        for line in lines.iter().filter(|line| line.start.is_none()) {
            has_heredoc |= !line.is_bare && opens_heredoc(&line.text);
            let start = if line.is_bare {
                Some(0)
            } else {
                (self.find_start)(&line.text)
            };
            match start {
                Some(0) => {
                    has_unprefixed = true;
                    if prefixed.len() - run_start < CONVINCING_RUN {
                        prefixed.truncate(run_start);
                    }
                    run_start = prefixed.len();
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
        if has_unprefixed && prefixed.len() - run_start < CONVINCING_RUN {
            prefixed.truncate(run_start);
        }
        prefixed
    }

    /// Records where the prefix of each line ends.
    pub(super) fn mark(&self, lines: &mut [WrappedLine<'_>]) {
        if self.shapes.is_empty() {
            return;
        }
        for line in lines.iter_mut().filter(|line| line.start.is_none()) {
            line.start = self.end_of_prefix(&line.text);
        }
    }

    fn end_of_prefix(&self, text: &str) -> Option<usize> {
        self.shapes
            .iter()
            .filter_map(|shape| Some(shape.find(text)?.end()))
            .max()
    }
}

/// Writes into `label` the words of a prefix that could name a unit: a Terragrunt folder, a test, a
/// service.
pub(crate) fn stream_label(prefix: &str, label: &mut String) {
    label.clear();
    for word in prefix.split_ascii_whitespace() {
        let word = word.trim_matches(|c: char| c.is_ascii_punctuation() && c != '/');
        let is_stamp = word.starts_with(|c: char| c.is_ascii_digit())
            && (word.contains(':') || word.len() <= 3);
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
    Some(match (found.get(1), &found[3]) {
        (Some(name), _) => name.as_str().to_owned(),
        (None, "default") => found[2].to_owned(),
        (None, workspace) => format!("{} {workspace}", &found[2]),
    })
}

fn could_be_prefix(prefix: &str) -> bool {
    // A multi-line value or a framed message can quote a whole log.
    let is_quotation =
        prefix == "  | " || prefix.ends_with("│ ") && prefix.trim_start().starts_with('│');
    let is_separated = prefix.ends_with(|c: char| {
        !c.is_alphanumeric() && !matches!(c, '.' | '_' | '*' | '"' | '\u{feff}')
    });
    prefix.len() <= MAX_PREFIX_LEN && is_separated && !is_quotation && !prefix.starts_with("##[")
}

/// Builds a regex that matches prefixes like this one, whatever their times and numbers.
fn shape_of(prefix: &str) -> String {
    let mut shape = "^".to_owned() + &"[^\t]*\t".repeat(prefix.matches('\t').count());
    let rest = prefix.rsplit('\t').next().unwrap_or("");
    let body = rest.trim_end_matches(' ');
    // A clock time or a `|` is enough to recognise the prefix, so its other words may vary (STDOUT,
    // STDERR, a test's name).
    let is_anchored = pattern!(r"[0-9]:[0-9]{2}:[0-9]|\|").is_match(body);
    for (index, token) in pattern!(r"\[[^\]]*\][^ ]*|[^ ]+")
        .find_iter(body)
        .enumerate()
    {
        shape += if index == 0 { " *" } else { " +" };
        shape += &token_shape(token.as_str(), is_anchored);
    }
    match &rest[body.len()..] {
        "" => shape,
        // GitLab marks the rest of a split line with a plus sign where the space would be.
        " " if pattern!(r"Z [0-9a-f]{2}[OE]$").is_match(body) => shape + "(?:[ +]|$)",
        spaces => format!("{shape}(?:{spaces}| *$)"),
    }
}

/// The regex for one word of a prefix. With `is_anchored`, any other word may stand in its place.
fn token_shape(token: &str, is_anchored: bool) -> String {
    if let Some((_, after)) = token
        .strip_prefix('[')
        .and_then(|inside| inside.split_once(']'))
    {
        return format!(r"\[[^\]]*\]{}", token_shape(after, false));
    }
    if pattern!("^[0-9a-f]{2}[OE]$").is_match(token) {
        return "[0-9a-f]{2}[OE]".to_owned();
    }
    let is_stamp = pattern!(r"^[0-9][-0-9:./,+TZ]*$").is_match(token);
    if is_anchored && !is_stamp && token.contains(char::is_alphanumeric) {
        let ending = &token[token.trim_end_matches([':', '|', '>']).len()..];
        return format!("[^ ]+{}", regex::escape(ending));
    }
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
