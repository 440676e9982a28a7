//! Generated values, replaced by a name for their origin so that a request that uses the wrong id still differs.

use std::borrow::Cow;
use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::text::pattern;

const ANONYMOUS: &str = "‹id›";

/// A value at least this long cannot be part of another word by chance.
const DISTINCTIVE: usize = 8;

/// Values and the masks that replace them.
#[derive(Clone, Default)]
pub(crate) struct Generated(BTreeMap<String, String>);

impl Generated {
    /// `origin` reads as in `id of aws_vpc.main`. A value keeps the first origin that it is given.
    pub(crate) fn add(&mut self, value: &str, origin: Option<&str>) {
        if self.0.get(value).is_none_or(|mask| mask == ANONYMOUS) {
            self.0
                .insert(value.to_owned(), origin.map_or_else(|| ANONYMOUS.to_owned(), |origin| format!("‹{origin}›")));
        }
    }

    pub(crate) fn add_as(&mut self, value: &str, mask: String) {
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
    masks: Vec<String>,
}

impl Masks {
    pub(super) fn apply(&self, text: &str) -> Option<String> {
        let (mut masked, mut copied) = (String::new(), 0);
        for found in self.finder.as_ref()?.find_iter(text) {
            let (before, value, after) = (&text[..found.start()], &text[found.range()], &text[found.end()..]);
            let is_glued = |neighbour: Option<char>| {
                neighbour.is_some_and(|c| {
                    if value.len() < DISTINCTIVE {
                        c.is_alphanumeric()
                    } else {
                        c.is_ascii_digit() && crate::text::is_number(value)
                    }
                })
            };
            if !is_glued(before.chars().next_back())
                && !is_glued(after.chars().next())
                && !is_inside_mask(&text[copied..found.start()])
            {
                masked.extend([&text[copied..found.start()], &self.masks[found.pattern().as_usize()]]);
                copied = found.end();
            }
        }
        (copied > 0).then(|| masked + &text[copied..])
    }
}

fn is_inside_mask(before: &str) -> bool {
    before.chars().rev().take(200).find(|c| matches!(c, '‹' | '›')) == Some('‹')
}

/// The text with every origin forgotten.
pub(crate) fn anonymous(text: &str) -> Cow<'_, str> {
    if text.contains(" of ") { pattern!("‹[a-z ]+ of [^›]*›").replace_all(text, ANONYMOUS) } else { text.into() }
}

/// Whether two masked texts can be the same. A value whose origin one log could not tell matches any origin.
pub(crate) fn agree(left: &str, right: &str) -> bool {
    if left == right {
        return true;
    }
    let masks = pattern!("‹id›|‹[a-z ]+ of [^›]*›");
    let mut origins =
        masks.find_iter(left).zip(masks.find_iter(right)).map(|(left, right)| (left.as_str(), right.as_str()));
    anonymous(left) == anonymous(right)
        && origins.all(|(left, right)| left == right || left == ANONYMOUS || right == ANONYMOUS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_masked_on_token_boundaries_also_inside_lists() {
        let mut generated = Generated::default();
        generated.add("bntx", Some("id of a_b.c"));
        generated.add("1234567890", None);
        let masked = generated.into_masks().apply("web-bntx,bntxy,1234567890,91234567890");
        assert_eq!(masked.as_deref(), Some("web-‹id of a_b.c›,bntxy,‹id›,91234567890"));
    }

    #[test]
    fn the_wrong_id_differs_and_an_unnamed_one_does_not() {
        assert!(!agree("vpc-‹id of a_b.one›", "vpc-‹id of a_b.two›"));
        assert!(agree("vpc-‹id of a_b.one›", "vpc-‹id›"));
        assert!(!agree("sg-‹id of a_b.one›", "vpc-‹id›"));
    }
}
