//! Text that may be shown. Only the redactor makes it from a log's text, so no output can forget to redact.

use std::fmt;
use std::ops::Deref;

use super::SECRET;

/// Redacted, and free of anything that a terminal or a browser would act on.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Safe(Box<str>);

impl Safe {
    pub(super) fn redacted(text: &str) -> Safe {
        Safe(crate::text::printable(text).into())
    }

    /// Text from this program's source.
    pub(crate) fn fixed(text: &'static str) -> Safe {
        Safe(text.into())
    }

    pub(crate) fn secret() -> Safe {
        Safe::fixed(SECRET)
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
