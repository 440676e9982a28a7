//! Text that may be shown. Only the redactor makes it from a log's text, so no output can forget to redact.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};

use ecow::EcoString;

use super::SECRET;

/// Redacted, and free of anything that a terminal or a browser would act on. A short one is held inline, and clones share a long one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Safe(EcoString);

impl Safe {
    pub(super) fn redacted(text: &str) -> Safe {
        Safe(crate::text::printable(text).as_ref().into())
    }

    /// Text from this program's source.
    pub(crate) fn fixed(text: &'static str) -> Safe {
        Safe(text.into())
    }

    pub(crate) fn number(number: usize) -> Safe {
        Safe(number.to_string().into())
    }

    pub(crate) fn secret() -> Safe {
        Safe::fixed(SECRET)
    }

    pub(crate) fn joined<'a>(
        parts: impl IntoIterator<Item = &'a Safe>,
        separator: &'static str,
    ) -> Safe {
        Safe(
            parts
                .into_iter()
                .map(Safe::as_str)
                .collect::<Vec<_>>()
                .join(separator)
                .into(),
        )
    }

    /// The same text. If nothing in it was changed, it shares the memory of the one that it was made from.
    pub(crate) fn sharing(self, raw: &EcoString) -> Safe {
        if self.0 == *raw {
            Safe(raw.clone())
        } else {
            self
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn between(&self, before: &'static str, after: &'static str) -> Safe {
        let mut text = EcoString::with_capacity(before.len() + self.0.len() + after.len());
        [before, &self.0, after]
            .into_iter()
            .for_each(|part| text.push_str(part));
        Safe(text)
    }

    /// Empty if the range is not in it.
    pub(crate) fn slice(&self, range: Range<usize>) -> Safe {
        Safe(self.0.get(range).unwrap_or("").into())
    }

    pub(crate) fn split_lines(&self) -> impl Iterator<Item = Safe> {
        self.0.lines().map(|line| Safe(line.into()))
    }

    /// A plain function captures nothing, so it cannot bring in text that was not redacted.
    pub(crate) fn map(&self, edit: fn(&str) -> String) -> Safe {
        Safe(edit(&self.0).into())
    }

    /// The part of it that `select` returns.
    pub(crate) fn part(&self, select: impl FnOnce(&str) -> &str) -> Safe {
        Safe(select(&self.0).into())
    }

    /// `None` if the pattern is not in it. The template may name the pattern's groups.
    pub(crate) fn replaced(&self, pattern: &regex::Regex, template: &'static str) -> Option<Safe> {
        match pattern.replace_all(&self.0, template) {
            Cow::Owned(replaced) => Some(Safe(replaced.into())),
            Cow::Borrowed(_) => None,
        }
    }

    /// The text with ranges replaced, or `None` if there are none. A range that overlaps an earlier one is left out.
    pub(crate) fn spliced<'a>(
        &self,
        edits: impl IntoIterator<Item = (Range<usize>, &'a Safe)>,
    ) -> Option<Safe> {
        let (mut spliced, mut copied) = (None::<String>, 0);
        for (range, new) in edits {
            if spliced.is_none() && range == (0..self.0.len()) && !range.is_empty() {
                return Some(new.clone());
            }
            if let Some(before) = self
                .0
                .get(copied..range.start)
                .filter(|_| self.0.is_char_boundary(range.end))
            {
                spliced
                    .get_or_insert_default()
                    .extend([before, new.as_str()]);
                copied = range.end;
            }
        }
        spliced.map(|start| Safe((start + &self.0[copied..]).into()))
    }
}

impl Deref for Safe {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Safe {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Safe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
