//! [`Safe`], the type of text that may be shown.
//!
//! Only the redactor, which replaces secrets, can make a `Safe` from a log's text, and the methods
//! here only cut and combine text that is already safe. Since the model holds log text in this
//! type, no report can forget to redact.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};

use ecow::EcoString;

use super::SECRET;

/// Text that is redacted, and free of control characters that a terminal or a browser would act on.
/// Short text is stored inline, and clones of a long text share one buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Safe(EcoString);

impl Safe {
    /// Wraps text that the redactor has already cleared of secrets.
    pub(super) fn redacted(text: &str) -> Safe {
        Safe(crate::model::text::printable(text).as_ref().into())
    }

    /// Like `redacted`, but shares the text's buffer.
    pub(super) fn shared(text: &EcoString) -> Safe {
        match crate::model::text::printable(text) {
            Cow::Borrowed(_) => Safe(text.clone()),
            Cow::Owned(printable) => Safe(printable.into()),
        }
    }

    /// Wraps a literal from this program's source, which needs no redaction.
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

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// The text with a literal added at each end.
    pub(crate) fn wrap(&self, before: &'static str, after: &'static str) -> Safe {
        let mut text = EcoString::with_capacity(before.len() + self.0.len() + after.len());
        for part in [before, &self.0, after] {
            text.push_str(part);
        }
        Safe(text)
    }

    /// The text in a byte range. Empty if the range is out of bounds or splits a character.
    pub(crate) fn slice(&self, range: Range<usize>) -> Safe {
        Safe(self.0.get(range).unwrap_or("").into())
    }

    pub(crate) fn split_lines(&self) -> impl Iterator<Item = Safe> {
        self.0.lines().map(|line| Safe(line.into()))
    }

    /// Transforms the text. `edit` is a function pointer so that it cannot capture unredacted text.
    pub(crate) fn map(&self, edit: fn(&str) -> String) -> Safe {
        Safe(edit(&self.0).into())
    }

    /// Like [`Safe::map`], for an `edit` that borrows a text which it leaves alone. Returns `None`
    /// then.
    pub(crate) fn edited(&self, edit: fn(&str) -> Cow<'_, str>) -> Option<Safe> {
        match edit(&self.0) {
            Cow::Owned(edited) => Some(Safe(edited.into())),
            Cow::Borrowed(_) => None,
        }
    }

    /// The part of the text that `select` returns.
    pub(crate) fn part(&self, select: impl FnOnce(&str) -> &str) -> Safe {
        Safe(select(&self.0).into())
    }

    /// Replaces every match of `pattern`, or returns `None` if there is none. The template may
    /// refer to the pattern's groups.
    pub(crate) fn replaced(&self, pattern: &regex::Regex, template: &'static str) -> Option<Safe> {
        match pattern.replace_all(&self.0, template) {
            Cow::Owned(replaced) => Some(Safe(replaced.into())),
            Cow::Borrowed(_) => None,
        }
    }

    /// The text with each range replaced, or `None` if nothing was replaced. Ranges must be in
    /// order. A range is skipped if it overlaps an earlier range or splits a character.
    pub(crate) fn spliced<'a>(
        &self,
        edits: impl IntoIterator<Item = (Range<usize>, &'a Safe)>,
    ) -> Option<Safe> {
        let mut spliced: Option<String> = None;
        let mut copied_up_to = 0;
        for (range, new) in edits {
            // A shortcut that copies no text, for a first edit that replaces everything.
            let is_whole_text = range == (0..self.0.len()) && !range.is_empty();
            if spliced.is_none() && is_whole_text {
                return Some(new.clone());
            }
            if self.0.is_char_boundary(range.end)
                && let Some(before) = self.0.get(copied_up_to..range.start)
            {
                spliced
                    .get_or_insert_default()
                    .extend([before, new.as_str()]);
                copied_up_to = range.end;
            }
        }
        spliced.map(|edited| Safe((edited + &self.0[copied_up_to..]).into()))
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
