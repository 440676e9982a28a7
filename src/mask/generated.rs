//! Generated values, replaced by a name for their origin so that a request that uses the wrong id still differs.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::redact::Safe;

const ANONYMOUS: &str = "‹id›";

/// A value at least this long cannot be part of another word by chance.
const DISTINCTIVE: usize = 8;

/// Values and the masks that replace them.
#[derive(Clone, Default)]
pub(crate) struct Generated(BTreeMap<String, Safe>);

impl Generated {
    /// `origin` reads as in `id of aws_vpc.main`. A value keeps the first origin that it is given.
    pub(crate) fn add(&mut self, value: &str, origin: Option<&Safe>) {
        if self.0.get(value).is_none_or(|mask| mask.as_str() == ANONYMOUS) {
            self.0.insert(
                value.to_owned(),
                origin.map_or_else(|| Safe::fixed(ANONYMOUS), |origin| origin.between("‹", "›")),
            );
        }
    }

    pub(crate) fn add_as(&mut self, value: &str, mask: Safe) {
        self.0.insert(value.to_owned(), mask);
    }

    pub(crate) fn extend(&mut self, other: &Generated) {
        for (value, mask) in &other.0 {
            self.0.entry(value.clone()).or_insert_with(|| mask.clone());
        }
    }

    pub(crate) fn into_masks(self) -> Masks {
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::ContiguousNFA));
        Masks {
            finder: builder.build(self.0.keys()).ok().filter(|_| !self.0.is_empty()),
            masks: self.0.into_values().collect(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Masks {
    finder: Option<AhoCorasick>,
    masks: Vec<Safe>,
}

impl Masks {
    pub(super) fn apply(&self, text: &Safe) -> Option<Safe> {
        let found = self.finder.as_ref()?.find_iter(text.as_str()).filter(|found| {
            let (before, value, after) = (&text[..found.start()], &text[found.range()], &text[found.end()..]);
            let is_glued = |neighbour: char| match value.len() {
                ..DISTINCTIVE => neighbour.is_alphanumeric(),
                _ => neighbour.is_ascii_digit() && crate::text::is_number(value),
            };
            !before.ends_with(is_glued) && !after.starts_with(is_glued) && !is_inside_mask(before)
        });
        text.spliced(found.map(|found| (found.range(), &self.masks[found.pattern().as_usize()])))
    }
}

fn is_inside_mask(before: &str) -> bool {
    before.chars().rev().take(200).find(|c| matches!(c, '‹' | '›')) == Some('‹')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_masked_on_token_boundaries_also_inside_lists() {
        let mut generated = Generated::default();
        generated.add("bntx", Some(&Safe::fixed("id of a_b.c")));
        generated.add("1234567890", None);
        let masked = generated.into_masks().apply(&Safe::fixed("web-bntx,bntxy,1234567890,91234567890"));
        assert_eq!(masked.as_deref(), Some("web-‹id of a_b.c›,bntxy,‹id›,91234567890"));
    }
}
