//! The path of a value inside an object, such as `rule[0].port`.
//!
//! A nested value is flattened into one fact (a statement to compare) for each path, so the parsers
//! of all log formats have to write a path in the same way. A name that would be ambiguous is
//! quoted: `labels["app.io/name"]`. A few segments are this tool's own, for list edits: `[]`,
//! `[?]`, `[?2]`, `[was]` and `[was 2]`. The methods that make them explain each. A list element is
//! "unplaced" if the plan's text does not give its index.

use std::fmt;

use itertools::Itertools;

use super::{Marker, Raw};
use crate::model::redact::Safe;
use crate::model::text::pattern;

const UNPLACED_MARK: &str = "[?]";
const FORMER: &str = "[was]";

/// A path, stored as text in its one unambiguous form. `T` is [`Raw`] until any secrets in the text
/// are redacted, and [`Safe`] after that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Path<T = Safe>(T);

impl Path<Raw> {
    pub(crate) fn named(name: &str) -> Self {
        Self::default().child(name)
    }

    /// Takes a path as Terraform logs it. Terraform's notation differs from this module's only in
    /// map keys.
    pub(crate) fn as_logged(text: &str) -> Self {
        Path(text.into())
    }

    pub(crate) fn child(&self, name: &str) -> Self {
        if needs_quotes(name) {
            self.followed_by(["[", &serde_json::Value::from(name).to_string(), "]"])
        } else if self.is_root() {
            Path(name.into())
        } else {
            self.followed_by([".", name])
        }
    }

    pub(crate) fn index(&self, index: usize) -> Self {
        self.followed_by(["[", &ecow::eco_format!("{index}"), "]"])
    }

    /// The path of a removed element: `rule[was 2]`. This form is used when another element has the
    /// removed element's index after the change.
    pub(crate) fn old_index(&self, index: usize) -> Self {
        self.followed_by(["[was ", &ecow::eco_format!("{index}"), "]"])
    }

    /// The path of an old value that is replaced by one of another type: `rule[was]`. Without
    /// `[was]`, a path inside the old value could collide with a path inside the new value.
    pub(crate) fn former(&self) -> Self {
        self.followed_by([FORMER])
    }

    /// The path of an edited element when the plan's text does not give its index. `ordinal` counts
    /// the list's edited elements from 1. Most such lists have only one, so the first gets no
    /// number: `versioning.enabled`, but `rule[?2].port`.
    pub(crate) fn unplaced(&self, ordinal: usize) -> Self {
        if ordinal == 1 {
            return self.clone();
        }
        self.followed_by(["[?", &ecow::eco_format!("{ordinal}"), "]"])
    }

    /// The path `rule[?]`, for the list `rule`. A fact at this path records that the plan's text
    /// gives no indexes for the list.
    pub(crate) fn unplaced_mark(&self) -> Self {
        self.followed_by([UNPLACED_MARK])
    }

    /// The path of any element of a list: `ports[]`. The values with one such path are gathered
    /// into a single list.
    pub(crate) fn each(&self) -> Self {
        self.followed_by(["[]"])
    }

    fn followed_by<const N: usize>(&self, parts: [&str; N]) -> Self {
        let mut text =
            Raw::with_capacity(self.0.len() + parts.iter().map(|part| part.len()).sum::<usize>());
        text.push_str(self.as_str());
        for part in parts {
            text.push_str(part);
        }
        Path(text)
    }
}

/// A path that grows and shrinks in place, to traverse a large tree without copying it. Each push
/// returns the previous length, to pass to `truncate`.
pub(crate) struct PathBuffer(String);

impl Default for PathBuffer {
    /// Starts with room for most paths, which would otherwise grow several times.
    fn default() -> Self {
        PathBuffer(String::with_capacity(128))
    }
}

impl PathBuffer {
    pub(crate) fn push_name(&mut self, name: &str) -> usize {
        if needs_quotes(name) {
            self.push_path(Path::named(name).as_str())
        } else {
            self.push_path(name)
        }
    }

    pub(crate) fn push_index(&mut self, index: usize) -> usize {
        let end = self.0.len();
        self.0.push('[');
        self.push_digits(index);
        self.0.push(']');
        end
    }

    /// Several times quicker than `write!`, and a body can have thousands of indexes.
    fn push_digits(&mut self, number: usize) {
        if number >= 10 {
            self.push_digits(number / 10);
        }
        self.0.push(char::from(b'0' + (number % 10) as u8));
    }

    pub(crate) fn push_path(&mut self, inner: &str) -> usize {
        let end = self.0.len();
        let starts_with_name = !inner.is_empty() && !inner.starts_with('[');
        if !self.0.is_empty() && starts_with_name {
            self.0.push('.');
        }
        self.0.push_str(inner);
        end
    }

    pub(crate) fn truncate(&mut self, end: usize) {
        self.0.truncate(end);
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

/// Whether a segment is a list's index, such as `[0]` or `[]`, and not a name such as `["a.b"]`.
fn is_index(segment: &str) -> bool {
    segment.starts_with('[') && !segment.starts_with("[\"")
}

fn needs_quotes(name: &str) -> bool {
    name.is_empty()
        || name
            .bytes()
            .any(|byte| matches!(byte, b'.' | b'[' | b']' | b'"'))
}

impl Path {
    /// Wraps text that is already in the form of a path.
    pub(crate) fn from_text(text: Safe) -> Path {
        Path(text)
    }

    /// The path of one element of this list: `rule[2]`.
    pub(crate) fn element(&self, index: usize) -> Path {
        Path(Safe::joined(
            [&self.0, &Safe::number(index).wrap("[", "]")],
            "",
        ))
    }

    pub(crate) fn text(&self) -> &Safe {
        &self.0
    }

    /// Whether a key in the path is masked or redacted, as in `tags.‹id›`.
    pub(crate) fn has_mask(&self) -> bool {
        !self.0.is_ascii() && self.0.contains('›')
    }

    /// The path with a number after its last mask, as in `tags.‹id› #2`. That tells apart the keys
    /// of one map that are masked alike.
    pub(crate) fn numbered(&self, number: usize) -> Path {
        let end = self.0.trim_end_matches(|c| c != '›').len();
        let number = Safe::number(number).wrap(" #", "");
        let numbered = self.0.spliced([(end..end, &number)]);
        numbered.map_or_else(|| self.clone(), Path)
    }

    /// The path without its number, if it is [`Path::numbered`].
    pub(crate) fn unnumbered(&self) -> Option<Path> {
        self.0.replaced(pattern!("› #[0-9]+"), "›").map(Path)
    }

    /// Every prefix of the path, from the root to the path itself.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = Path> {
        self.boundaries().map(|end| Path(self.0.slice(0..end)))
    }

    /// The path without its last segment. The root has none.
    pub(crate) fn parent(&self) -> Option<Path> {
        self.ancestors().filter(|it| it != self).last()
    }

    /// The path with a [`Marker`], a note on the value, as a further segment: `policy.(encoding)`
    /// for `policy`.
    pub(crate) fn with_marker(&self, marker: Marker) -> Path {
        let dot = if self.is_root() { "" } else { "." };
        Path(self.0.wrap("", dot).wrap("", marker.name()))
    }

    /// Like [`Path::unplaced_mark`], for a path that is already redacted.
    pub(crate) fn marked_as_unplaced(&self) -> Path {
        Path(self.0.wrap("", UNPLACED_MARK))
    }

    /// The list's path, if this path is a [`Path::unplaced_mark`].
    pub(crate) fn unplaced_list(&self) -> Option<Path> {
        let list = self.0.strip_suffix(UNPLACED_MARK)?;
        Some(Path(self.0.slice(0..list.len())))
    }

    /// The path without a final `[]`: `ports` for `ports[]`.
    pub(crate) fn without_list_suffix(&self) -> Path {
        Path(
            self.0
                .slice(0..self.0.strip_suffix("[]").unwrap_or(&self.0).len()),
        )
    }
}

impl<'a> Path<&'a str> {
    pub(crate) fn borrowed(text: &'a str) -> Self {
        Path(text)
    }

    /// Every prefix of the path, from the root to the path itself.
    pub(crate) fn prefixes(&self) -> impl Iterator<Item = &'a str> {
        self.boundaries().map(|end| &self.0[..end])
    }

    /// Like `as_str`, but the text outlives the path.
    pub(crate) fn into_str(self) -> &'a str {
        self.0
    }
}

impl<T: AsRef<str>> Path<T> {
    pub(crate) fn as_str(&self) -> &str {
        self.0.as_ref()
    }

    pub(crate) fn is_root(&self) -> bool {
        self.as_str().is_empty()
    }

    /// Whether the path has a `[]` segment, from [`Path::each`], and so is shared by all elements
    /// of a list.
    pub(crate) fn is_shared(&self) -> bool {
        // The search for `]` is only a shortcut, since most paths have no bracket.
        self.as_str().bytes().any(|byte| byte == b']')
            && self
                .boundaries()
                .any(|start| self.as_str()[start..].starts_with("[]"))
    }

    /// Whether the path has a `[was]` segment, from [`Path::former`].
    pub(crate) fn is_former(&self) -> bool {
        self.boundaries()
            .any(|start| self.as_str()[start..].starts_with(FORMER))
    }

    /// Whether the path is, or lies inside, the [`Path::former`] of `parent`.
    pub(crate) fn is_in_former(&self, parent: &Path) -> bool {
        self.as_str()
            .strip_prefix(parent.as_str())
            .is_some_and(|rest| rest.starts_with(FORMER))
    }

    /// Whether names and indexes alternate, as in `size` or `rule[0].port`. Only such a path can be
    /// an attribute of a resource or of a nested block.
    pub(crate) fn may_be_in_block(&self) -> bool {
        let mut segments = self.segments().enumerate();
        segments.all(|(depth, segment)| is_index(segment) == (depth % 2 == 1))
    }

    /// Whether the path ends in an index, as `rule[0]` does and `tags["a.b"]` does not.
    pub(crate) fn is_element(&self) -> bool {
        self.segments().last().is_some_and(is_index)
    }

    /// Whether the path is, or lies inside, an element of the list at `parent`.
    pub(crate) fn is_in_element_of(&self, parent: &Path) -> bool {
        self.as_str()
            .strip_prefix(parent.as_str())
            .is_some_and(is_index)
    }

    /// `rule.port` for `rule[1].port`.
    pub(crate) fn without_indexes(&self) -> String {
        let names: String = self
            .segments()
            .filter(|segment| !is_index(segment))
            .collect();
        names.trim_start_matches('.').to_owned()
    }

    /// Whether the path is `parent` or lies inside `parent`. A final `[]` of `parent` is ignored.
    pub(crate) fn is_within(&self, parent: &Path<impl AsRef<str>>) -> bool {
        let rest = self
            .as_str()
            .strip_prefix(parent.as_str().trim_end_matches("[]"));
        rest.is_some_and(|rest| {
            let is_parent_root = rest.len() == self.as_str().len();
            // `parent` must end where a segment of this path ends, since `ports` is not within
            // `port`.
            let ends_with_segment = rest.is_empty() || rest.starts_with(['.', '[']);
            is_parent_root || ends_with_segment
        })
    }

    /// The path before its last segment, and that segment's name.
    pub(crate) fn split_last(&self) -> (&str, &str) {
        let text = self.as_str();
        // A quoted name can hold dots and brackets, so only `boundaries` can find its start.
        let start = if text.ends_with("\"]") {
            self.boundaries().filter(|start| *start < text.len()).last()
        } else {
            text.bytes().rposition(|byte| matches!(byte, b'.' | b'['))
        };
        let (parent, last) = text.split_at(start.unwrap_or(0));
        match last.strip_prefix('.') {
            Some(name) if !name.ends_with([']', '"']) => (parent, name),
            _ => (parent, last.trim_matches(['.', '[', ']', '"'])),
        }
    }

    /// The segments, each with its dot or brackets: `rule`, `[0]` and `.port`.
    fn segments(&self) -> impl Iterator<Item = &str> {
        let spans = self.boundaries().tuple_windows();
        spans.map(|(start, end)| &self.as_str()[start..end])
    }

    /// Where each segment starts, and where the last one ends.
    fn boundaries(&self) -> impl Iterator<Item = usize> {
        let text = self.as_str();
        // A dot or a bracket starts a segment, unless it is inside a quoted name.
        let mut quoted = false;
        let mut escaped = false;
        let inner = text.bytes().enumerate().filter_map(move |(at, byte)| {
            if byte == b'"' && !escaped {
                quoted = !quoted;
            }
            escaped = quoted && byte == b'\\' && !escaped;
            (at > 0 && !quoted && matches!(byte, b'.' | b'[')).then_some(at)
        });
        std::iter::once(0)
            .chain(inner)
            .chain((!text.is_empty()).then_some(text.len()))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::built::path;

    #[test]
    fn a_dotted_name_is_not_nesting() {
        let dotted = Path::named("a").child("b.c");
        let nested = Path::named("a").child("b").child("c");
        assert_eq!((dotted.as_str(), nested.as_str()), (r#"a["b.c"]"#, "a.b.c"));
        assert!(nested.is_within(&path("a.b")) && !dotted.is_within(&path("a.b")));
        assert_eq!(
            (dotted.split_last(), nested.split_last()),
            (("a", "b.c"), ("a.b", "c"))
        );
    }

    #[test]
    fn a_longer_name_is_not_inside_a_shorter() {
        assert!(path("port").is_within(&path("")) && path("port[1]").is_within(&path("port[]")));
        assert!(!path("ports").is_within(&path("port")));
    }

    #[test]
    fn ancestors_do_not_look_into_names() {
        let ancestors: Vec<_> = path(r#"a["b\".[]"][0]"#).ancestors().collect();
        assert_eq!(
            ancestors,
            ["", "a", r#"a["b\".[]"]"#, r#"a["b\".[]"][0]"#].map(path)
        );
        assert!(!ancestors[2].is_shared() && Path::named("a").each().child("b").is_shared());
    }
}
