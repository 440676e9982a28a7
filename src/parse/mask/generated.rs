//! Masks values that were generated during a run, such as resource ids.
//!
//! Each value is replaced by a name for where it came from, as in `‹id of aws_vpc.main›`. Two runs
//! with different ids then compare equal, but a request that uses the wrong resource's id still
//! differs.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;

use crate::model::Raw;
use crate::model::redact::Safe;

const ANONYMOUS: &str = "‹id›";

/// A value at least this long is unlikely to occur in another word by chance, so it is masked even
/// there. A shorter one is masked only as a whole word.
const DISTINCTIVE: usize = 8;

const MAX_OPENING_LEN: usize = 4;

/// Values and the masks that replace them.
#[derive(Clone, Default)]
pub(crate) struct Generated(HashMap<Raw, Safe>);

impl Generated {
    /// Adds a value. `mask` names its origin, as in `‹id of aws_vpc.main›`, and `None` gives the
    /// anonymous `‹id›`. A value keeps the first named mask that it is given.
    pub(crate) fn add(&mut self, value: &str, mask: Option<Safe>) {
        let known = self
            .0
            .entry(value.into())
            .or_insert_with(|| Safe::fixed(ANONYMOUS));
        if let Some(mask) = mask.filter(|_| known.as_str() == ANONYMOUS) {
            *known = mask;
        }
    }

    pub(crate) fn reserve(&mut self, more: usize) {
        self.0.reserve(more);
    }

    pub(crate) fn add_as(&mut self, value: &str, mask: Safe) {
        self.0.insert(value.into(), mask);
    }

    pub(crate) fn extend(&mut self, other: &Generated) {
        for (value, mask) in &other.0 {
            self.0.entry(value.clone()).or_insert_with(|| mask.clone());
        }
    }

    pub(crate) fn into_masks(self) -> Masks {
        let shortest = self
            .0
            .keys()
            .map(|value| value.len())
            .min()
            .unwrap_or(usize::MAX);
        let opening = shortest.clamp(1, MAX_OPENING_LEN);
        let lengths = Vec::from_iter(BTreeSet::from_iter(
            self.0.keys().map(|value| value.len()).dedup(),
        ));
        let mut openings: HashMap<_, u32> = HashMap::default();
        for value in self.0.keys() {
            if let Some(start) = value.as_bytes().get(..opening) {
                *openings.entry(packed(start)).or_default() |=
                    bit(lengths.partition_point(|length| *length < value.len()));
            }
        }
        Masks {
            masks: self.0,
            shortest,
            opening,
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
    masks: HashMap<Raw, Safe>,
    shortest: usize,
    /// How many bytes of a value are looked up first.
    opening: usize,
    /// The distinct lengths of the values, in ascending order.
    lengths: Vec<usize>,
    /// For the first bytes of each value, a [`bit`] for each length of a value that starts so.
    openings: HashMap<u32, u32>,
}

fn bit(rank: usize) -> u32 {
    1 << (rank % 32)
}

fn packed(opening: &[u8]) -> u32 {
    opening
        .iter()
        .fold(0, |packed, byte| packed << 8 | u32::from(*byte))
}

impl Masks {
    /// Finds values from left to right, without overlap, taking the longest at each position.
    fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Range<usize>, &'a Safe)> {
        let (mut done, end) = (
            0,
            if self.masks.is_empty() {
                0
            } else {
                (text.len() + 1).saturating_sub(self.shortest)
            },
        );
        let at = move |start: usize| {
            let bits = self
                .openings
                .get(&packed(text.as_bytes().get(start..start + self.opening)?))?;
            let lengths = self
                .lengths
                .iter()
                .enumerate()
                .rev()
                .filter(|(rank, _)| bits & bit(*rank) != 0);
            let mut spans = lengths.map(|(_, length)| start..start + length);
            spans.find_map(|span| Some((span.clone(), self.masks.get(text.get(span)?)?)))
        };
        std::iter::from_fn(move || {
            (done..end)
                .find_map(at)
                .inspect(|(span, _)| done = span.end)
        })
    }

    pub(super) fn apply(&self, text: &Safe) -> Option<Safe> {
        let found = self.find(text).filter(|(span, _)| {
            let (before, value, after) =
                (&text[..span.start], &text[span.clone()], &text[span.end..]);
            let is_glued = |neighbour: char| match value.len() {
                ..DISTINCTIVE => neighbour.is_alphanumeric(),
                _ => neighbour.is_ascii_digit() && crate::model::text::is_number(value),
            };
            !before.ends_with(is_glued) && !after.starts_with(is_glued) && !is_inside_mask(before)
        });
        text.spliced(found)
    }
}

fn is_inside_mask(before: &str) -> bool {
    before
        .chars()
        .rev()
        .take(200)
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
