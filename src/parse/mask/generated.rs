//! Masks values that were generated during a run, such as resource ids.
//!
//! Each value is replaced by a mask, which is a placeholder that says where the value came from, as
//! in `‹id of aws_vpc.main›`. Two runs with different ids then compare equal, but a request that
//! uses the wrong resource's id still differs.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use string_interner::{DefaultStringInterner, Symbol};

use crate::model::redact::Safe;
use crate::model::text::is_number;

const ANONYMOUS: &str = "‹id›";

/// A value at least this long is masked even inside another word, where it is unlikely to occur by
/// chance. A shorter value is masked only as a whole word. A number is never masked inside a longer
/// number.
const MIN_DISTINCTIVE_LEN: usize = 8;

/// A value's opening is its first few bytes, by which it is looked up. An opening must fit in a
/// `u32`.
const MAX_OPENING_LEN: usize = 4;

/// Values and the masks that replace them.
#[derive(Clone, Default)]
pub(crate) struct Generated {
    values: DefaultStringInterner,
    /// The mask of each of `values`, in the same order.
    masks: Vec<Safe>,
}

impl Generated {
    pub(crate) fn with_capacity(values: usize) -> Generated {
        Generated {
            values: DefaultStringInterner::with_capacity(values),
            masks: Vec::with_capacity(values),
        }
    }

    /// Adds a value. `mask` names its origin, as in `‹id of aws_vpc.main›`, and `None` gives the
    /// anonymous `‹id›`. A value keeps the first named mask that it is given.
    pub(crate) fn add(&mut self, value: &str, mask: Option<Safe>) {
        let known = self.mask_or(value, || Safe::fixed(ANONYMOUS));
        if let Some(mask) = mask
            && known.as_str() == ANONYMOUS
        {
            *known = mask;
        }
    }

    /// Adds a value, and replaces any mask that it has.
    pub(crate) fn add_as(&mut self, value: &str, mask: Safe) {
        *self.mask_or(value, Safe::default) = mask;
    }

    pub(crate) fn extend(&mut self, other: &Generated) {
        for (value, mask) in other.values().zip(&other.masks) {
            self.mask_or(value, || mask.clone());
        }
    }

    /// The value's mask. A new value is added with the mask that `first` makes.
    fn mask_or(&mut self, value: &str, first: impl FnOnce() -> Safe) -> &mut Safe {
        let index = self.values.get_or_intern(value).to_usize();
        if index == self.masks.len() {
            self.masks.push(first());
        }
        &mut self.masks[index]
    }

    fn mask(&self, value: &str) -> Option<&Safe> {
        self.masks.get(self.values.get(value)?.to_usize())
    }

    fn values(&self) -> impl Iterator<Item = &str> {
        self.values.iter().map(|(_, value)| value)
    }

    pub(crate) fn into_masks(self) -> Masks {
        let shortest = self.values().map(str::len).min().unwrap_or(usize::MAX);
        let opening_len = shortest.clamp(1, MAX_OPENING_LEN);
        // The set sorts the lengths and drops repeats. `dedup` only saves the set some insertions.
        let lengths = Vec::from_iter(BTreeSet::from_iter(self.values().map(str::len).dedup()));
        let mut openings: HashMap<_, u32> = HashMap::default();
        for value in self.values() {
            if let Some(opening) = value.as_bytes().get(..opening_len) {
                let rank = lengths.partition_point(|length| *length < value.len());
                *openings.entry(packed(opening)).or_default() |= bit(rank);
            }
        }
        Masks {
            generated: self,
            shortest,
            opening_len,
            lengths,
            openings,
        }
    }
}

/// An index for finding generated values in text, by their first bytes and their lengths.
///
/// A run can generate an id for each of 100,000 instances. A string-matching automaton for so many
/// would take longer to build than to use.
#[derive(Default)]
pub(crate) struct Masks {
    generated: Generated,
    /// The length of the shortest value.
    shortest: usize,
    /// The length of every opening. It is no more than `shortest`, unless a value is empty.
    opening_len: usize,
    /// The distinct lengths of the values, in ascending order.
    lengths: Vec<usize>,
    /// Maps an opening, [`packed`], to the lengths of the values that start with it. Each length is
    /// one [`bit`].
    openings: HashMap<u32, u32>,
}

/// The bit for `rank`, an index into `lengths`. Past 32 lengths, bits are shared, which at worst
/// causes a needless lookup.
fn bit(rank: usize) -> u32 {
    1 << (rank % 32)
}

/// Up to four bytes as one number, which is quick to hash.
fn packed(opening: &[u8]) -> u32 {
    opening
        .iter()
        .fold(0, |packed, byte| packed << 8 | u32::from(*byte))
}

impl Masks {
    /// Finds values from left to right, without overlap, taking the longest at each position.
    fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Range<usize>, &'a Safe)> {
        let mut search_from = 0;
        // One past the last position at which the shortest value still fits.
        let end = if self.lengths.is_empty() {
            0
        } else {
            (text.len() + 1).saturating_sub(self.shortest)
        };
        std::iter::from_fn(move || {
            let (span, mask) = (search_from..end).find_map(|start| self.longest_at(text, start))?;
            search_from = span.end;
            Some((span, mask))
        })
    }

    /// The longest value that starts at `start` in `text`, with its mask.
    #[inline]
    fn longest_at(&self, text: &str, start: usize) -> Option<(Range<usize>, &Safe)> {
        let opening = text.as_bytes().get(start..start + self.opening_len)?;
        let bits = self.openings.get(&packed(opening))?;
        for (rank, length) in self.lengths.iter().enumerate().rev() {
            if bits & bit(rank) != 0
                && let Some(value) = text.get(start..start + length)
                && let Some(mask) = self.generated.mask(value)
            {
                return Some((start..start + length, mask));
            }
        }
        None
    }

    /// The text with its generated values masked, or `None` if it has none.
    pub(super) fn apply(&self, text: &Safe) -> Option<Safe> {
        text.spliced(self.find(text).filter(|(span, _)| stands_alone(text, span)))
    }
}

/// Whether the text at `span` is the value itself, and not a piece of a longer word, a longer
/// number or a mask.
fn stands_alone(text: &str, span: &Range<usize>) -> bool {
    let before = &text[..span.start];
    let value = &text[span.clone()];
    let after = &text[span.end..];
    let extends_value = |neighbour: char| {
        if value.len() < MIN_DISTINCTIVE_LEN {
            neighbour.is_alphanumeric()
        } else {
            neighbour.is_ascii_digit() && is_number(value)
        }
    };
    !before.ends_with(extends_value) && !after.starts_with(extends_value) && !is_inside_mask(before)
}

/// Whether `before` ends inside a `‹…›` that is still open.
fn is_inside_mask(before: &str) -> bool {
    const MAX_MASK_CHARS: usize = 200;
    before
        .chars()
        .rev()
        .take(MAX_MASK_CHARS)
        .find(|c| matches!(c, '‹' | '›'))
        == Some('‹')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_masked_on_token_boundaries_also_inside_lists() {
        let mut generated = Generated::default();
        generated.add("bntx", Some(Safe::fixed("id of a_b.c").wrap("‹", "›")));
        generated.add("1234567890", None);
        let masked = generated
            .into_masks()
            .apply(&Safe::fixed("web-bntx,bntxy,1234567890,91234567890"));
        assert_eq!(
            masked.as_deref(),
            Some("web-‹id of a_b.c›,bntxy,‹id›,91234567890")
        );
    }
}
