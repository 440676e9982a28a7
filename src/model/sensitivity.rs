//! What a plan says of a value that becomes sensitive, or stops being so.
//!
//! It is the value of a [`Marker::Sensitivity`](super::Marker::Sensitivity) fact. Reports and
//! snapshots show it in words, such as `now sensitive, with the same value`.

use itertools::iproduct;

use super::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SensitivityChange {
    /// Whether the value is sensitive after the change.
    pub is_sensitive: bool,
    /// `None` if the plan does not show whether the value stays the same.
    pub keeps_value: Option<bool>,
}

impl SensitivityChange {
    /// The change that `value` describes. `None` for any other value.
    pub(crate) fn of(value: &Value) -> Option<SensitivityChange> {
        let Value::Untyped(text) = value else {
            return None;
        };
        iproduct!([true, false], [Some(true), Some(false), None])
            .map(|(is_sensitive, keeps_value)| SensitivityChange {
                is_sensitive,
                keeps_value,
            })
            .find(|change| change.words() == text.as_ref())
    }

    pub(crate) fn words(self) -> &'static str {
        match (self.is_sensitive, self.keeps_value) {
            (true, Some(false)) => "now sensitive",
            (true, Some(true)) => "now sensitive, with the same value",
            (true, None) => "now sensitive, perhaps with the same value",
            (false, Some(false)) => "no longer sensitive",
            (false, Some(true)) => "no longer sensitive, with the same value",
            (false, None) => "no longer sensitive, perhaps with the same value",
        }
    }

    /// Whether the two may be one change, which one plan may show in less detail.
    pub(crate) fn agrees(self, other: SensitivityChange) -> bool {
        let both_known = self.keeps_value.zip(other.keeps_value);
        self.is_sensitive == other.is_sensitive
            && both_known.is_none_or(|(own, other)| own == other)
    }
}
