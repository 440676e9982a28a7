//! Pairs the elements of an old list with those of a new one.
//!
//! `lists.rs` needs the pairs to say which element an edit is in. The pairs are worked out from the
//! elements' content, because releases print one edit of a list in different ways.
//!
//! An element is hidden if the plan's text does not print it, as in
//! `# (3 unchanged elements hidden)`. One node stands for such a group, and its `unprinted_count`
//! is the group's size.

use foldhash::{HashMap, HashSet};
use itertools::{EitherOrBoth, Itertools};
use similar::{Algorithm, DiffOp};

use crate::model::tree::{ValueNode, ValueShape};
use crate::model::{ElementNumber, ElementNumbers, Value};

/// The longest list whose hidden elements are numbered. One short line can claim billions of them.
const MAX_NUMBERED: usize = 1000;

/// An element of the old list, of the new one, or of both.
pub(super) type Aligned<'a> = EitherOrBoth<&'a ValueNode>;

/// How many places in its list a node takes: 3 for `# (3 unchanged elements hidden)`, and 1 for an
/// ordinary element.
pub(super) fn width(node: &ValueNode) -> usize {
    node.unprinted_count().unwrap_or(1)
}

/// Whether two lists have the same number of nodes, with their hidden elements in the same places.
pub(super) fn have_same_layout(before: &[ValueNode], after: &[ValueNode]) -> bool {
    let [before, after] = [before, after].map(|list| list.iter().map(ValueNode::unprinted_count));
    before.eq(after)
}

/// Whether two lists of one length have an element that moves to or from a place where either
/// list has a sensitive part.
pub(super) fn displaces_sensitive(before: &[ValueNode], after: &[ValueNode]) -> bool {
    let mut at_risk = before
        .iter()
        .zip(after)
        .filter(|(old, new)| has_sensitive(old) || has_sensitive(new))
        .peekable();
    if at_risk.peek().is_none() {
        return false;
    }
    let [old_digests, new_digests] = [before, after].map(|list| {
        list.iter()
            .filter_map(ValueNode::content_digest)
            .collect::<HashSet<_>>()
    });
    at_risk.any(|(old, new)| {
        let [old, new] = [old, new].map(ValueNode::content_digest);
        old != new
            && (old.is_some_and(|old| new_digests.contains(&old))
                || new.is_some_and(|new| old_digests.contains(&new)))
    })
}

fn has_sensitive(node: &ValueNode) -> bool {
    node.has_part(|part| part.is_sensitive)
}

/// The old and the new position of each element that is hidden in whole or in part.
///
/// That includes a `(sensitive value)`. Only the plan knows how what it hides compares, so such an
/// old element can be paired only with the new element that was printed on the same line.
pub(super) fn anchors<'a>(
    before: &[ValueNode],
    after: &'a [ValueNode],
) -> impl Iterator<Item = (usize, usize)> + use<'a> {
    let is_anchor = |(_, node): &(usize, &ValueNode)| {
        node.has_unprinted() || node.has_part(ValueNode::is_printed_as_sensitive)
    };
    let old = before.iter().enumerate().filter(is_anchor);
    let old: Vec<_> = old.map(|(at, node)| (at, node.line)).collect();
    let new = after.iter().enumerate().filter(is_anchor);
    old.into_iter()
        .merge_join_by(new, |(_, line), (_, node)| line.cmp(&node.line))
        .filter_map(|pair| pair.both().map(|(old, new)| (old.0, new.0)))
}

/// Pairs equal elements in their order. In the gaps between them, each removed element is paired
/// with the element added in its place. The [`anchors`] are fixed pairs, and the stretches between
/// them are aligned separately.
pub(super) fn aligned_by_content<'a>(
    before: &'a [ValueNode],
    after: &'a [ValueNode],
) -> Vec<Aligned<'a>> {
    let mut aligned = Vec::new();
    let mut old_start = 0;
    let mut new_start = 0;
    for (old, new) in anchors(before, after) {
        align(
            &before[old_start..old],
            &after[new_start..new],
            &mut aligned,
        );
        aligned.push(Aligned::Both(&before[old], &after[new]));
        old_start = old + 1;
        new_start = new + 1;
    }
    align(&before[old_start..], &after[new_start..], &mut aligned);
    aligned
}

fn align<'a>(before: &'a [ValueNode], after: &'a [ValueNode], aligned: &mut Vec<Aligned<'a>>) {
    // Elements are compared by a digest of their content. An element with no digest must equal no
    // other. It gets an `Err` that is made unique by its index and by `side`, which is 0 for the
    // old list and 1 for the new.
    let digests = |list: &[ValueNode], side: u8| -> Vec<_> {
        let digest =
            |(index, node): (usize, &ValueNode)| node.content_digest().ok_or((side, index));
        list.iter().enumerate().map(digest).collect()
    };
    let operations =
        similar::capture_diff_slices(Algorithm::Myers, &digests(before, 0), &digests(after, 1));
    for (_, old, new) in operations.iter().map(DiffOp::as_tag_tuple) {
        aligned.extend(before[old].iter().zip_longest(&after[new]));
    }
}

/// Splits each pair that is equal only because all sensitive values read the same, into a removal
/// and an addition. The plan's text printed them apart, so the secret may have moved or changed.
pub(super) fn without_assumed_equals(elements: Vec<Aligned<'_>>) -> Vec<Aligned<'_>> {
    let mut split = Vec::with_capacity(elements.len());
    for element in elements {
        match element {
            Aligned::Both(old, new)
                if old.line != new.line
                    && new.has_part(ValueNode::is_printed_as_sensitive)
                    && new.is_unchanged_from(old) =>
            {
                split.extend([Aligned::Left(old), Aligned::Right(new)]);
            }
            _ => split.push(element),
        }
    }
    split
}

/// Whether an element that is removed or added has an equal in the other list, as when it moves or
/// is repeated. There is then more than one way to align the lists.
pub(super) fn is_ambiguous(elements: &[Aligned<'_>]) -> bool {
    let digests = |element: &Aligned<'_>| {
        let (old, new) = (*element).left_and_right();
        [old, new].map(|node| node?.content_digest())
    };
    let digests: Vec<_> = elements.iter().map(digests).collect();
    let [all_old, all_new]: [HashSet<u64>; 2] =
        [0, 1].map(|side| digests.iter().filter_map(|pair| pair[side]).collect());
    digests
        .iter()
        .filter(|[old, new]| old != new)
        .any(|[old, new]| {
            old.is_some_and(|old| all_new.contains(&old))
                || new.is_some_and(|new| all_old.contains(&new))
        })
}

/// Numbers the elements of two lists from a plan's JSON, so that equal ones have the same number.
/// `None` if the lists are too short to be paired in more than one way.
pub(super) fn numbers_by_content<'a>(
    before: &'a [ValueNode],
    after: &'a [ValueNode],
) -> Option<ElementNumbers> {
    if has_one_pairing(before, after) {
        return None;
    }
    let mut by_digest: HashMap<_, Vec<(&ValueNode, usize)>> = HashMap::default();
    let mut position = 0;
    // An element's number is the position of the first with its content, counted from 1 through
    // both lists. One with an unknown part has no digest, and equals no other.
    let mut number = |node: &'a ValueNode| {
        position += 1;
        let Some(digest) = node.content_digest() else {
            return ElementNumber::Number(position);
        };
        // The same parts must be sensitive too. Otherwise the number of a visible element would
        // give away the content of a sensitive one.
        let twins = by_digest.entry(digest).or_default();
        if let Some((_, first)) = twins.iter().find(|(twin, _)| node.is_unchanged_from(twin)) {
            return ElementNumber::Number(*first);
        }
        twins.push((node, position));
        ElementNumber::Number(position)
    };
    Some(ElementNumbers {
        old: before.iter().map(&mut number).collect(),
        new: after.iter().map(&mut number).collect(),
    })
}

/// Numbers the hidden elements of two lists from a plan's text. `None` as for
/// [`numbers_by_content`], and if the text does not show the positions of all elements.
pub(super) fn numbers_of_hidden(
    before: &[ValueNode],
    after: &[ValueNode],
) -> Option<ElementNumbers> {
    let is_unplaced = |node: &ValueNode| {
        matches!(
            node.shape,
            ValueShape::Leaf(Value::Unprinted {
                is_placed: false,
                ..
            })
        )
    };
    let is_too_long = |list: &[ValueNode]| list.iter().map(width).sum::<usize>() > MAX_NUMBERED;
    if after.iter().any(is_unplaced) || has_one_pairing(before, after) {
        return None;
    }
    if is_too_long(before) || is_too_long(after) {
        return None;
    }
    let [old, new] = [before, after].map(|list| {
        let mut unused = 1..;
        let mut numbers = Vec::new();
        for node in list {
            match node.unprinted_count() {
                Some(count) => {
                    numbers.extend(unused.by_ref().take(count).map(ElementNumber::Number))
                }
                None if node.has_unprinted() => numbers.push(ElementNumber::PartlyPrinted),
                None => numbers.push(ElementNumber::Printed),
            }
        }
        numbers
    });
    Some(ElementNumbers { old, new })
}

fn has_one_pairing(before: &[ValueNode], after: &[ValueNode]) -> bool {
    matches!((before, after), ([], _) | (_, []) | ([_], [_]))
}
