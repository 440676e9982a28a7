//! Lists the edits of a list, element by element.
//!
//! A list of plain values becomes one attribute, with its old and its new elements. In any other
//! list, each element gets an index in its path. `alignment.rs` says which elements are paired.

use itertools::Itertools;

use super::alignment::{
    Aligned, aligned_by_content, anchors, displaces_sensitive, have_same_layout, is_ambiguous,
    numbers_by_content, numbers_of_hidden, width, without_assumed_equals,
};
use super::{Edits, PartChange};
use crate::model::tree::{ValueNode, ValueShape};
use crate::model::{LineNumber, Marker, Path, Raw, Value};
use crate::parse::terraform::After;

impl Edits {
    /// Lists the changes inside two lists that hold objects or lists. `line` is where the new one
    /// starts.
    pub(super) fn nested_elements(
        &mut self,
        path: &Path<Raw>,
        before: &[ValueNode],
        after: &[ValueNode],
        line: LineNumber,
    ) {
        let numbers = if self.lists_unchanged {
            numbers_of_hidden(before, after)
        } else {
            numbers_by_content(before, after)
        };
        if let Some(numbers) = numbers {
            let numbers = Value::Untyped(numbers.to_string().into());
            let marked = path.child(Marker::Elements.name());
            self.push(marked, Some(numbers), After::Kept, line);
        }
        self.numbered_elements(path, before, after);
    }

    /// Compares two lists of plain values. All elements get the same path, and are gathered into
    /// one old and one new list by a later stage.
    pub(super) fn plain_elements(
        &mut self,
        path: &Path<Raw>,
        before: &[ValueNode],
        after: &[ValueNode],
    ) {
        // Detect a change of sensitivity by counting the sensitive elements. Releases pair old and
        // new elements in different ways, but agree on the counts.
        let [old_sensitive, new_sensitive] =
            [before, after].map(|list| list.iter().filter(|it| it.is_sensitive).count());
        let sensitive_trend = new_sensitive.cmp(&old_sensitive);
        let public_trend = (after.len() - new_sensitive).cmp(&(before.len() - old_sensitive));
        // One count rose and the other fell, so some element became sensitive or stopped being so.
        let changes_sensitivity =
            sensitive_trend.is_ne() && sensitive_trend == public_trend.reverse();
        if changes_sensitivity {
            self.sensitivity(
                path,
                sensitive_trend.is_gt(),
                keeps_values(before, after),
                after.first().map_or(0, |it| it.line),
            );
        }
        let elements = aligned_by_content(before, after);
        if old_sensitive > 0 || changes_sensitivity {
            self.hidden_changes(path, &elements);
        }
        for element in elements {
            match element {
                Aligned::Both(old, new) if new.is_unchanged_from(old) => {
                    self.leaf(path.each(), new, PartChange::Kept)
                }
                changed => {
                    let (old, new) = changed.left_and_right();
                    if let Some(old) = old {
                        self.leaf(path.each(), old, PartChange::Removed);
                    }
                    if let Some(new) = new {
                        self.leaf(path.each(), new, PartChange::Added);
                    }
                }
            }
        }
    }

    /// Lists a pseudo-attribute with the indexes of a list's sensitive elements that are added,
    /// changed or moved.
    fn hidden_changes(&mut self, path: &Path<Raw>, elements: &[Aligned<'_>]) {
        let mut secrets = Vec::new();
        let mut index = 0;
        for element in elements {
            let (old, Some(new)) = (*element).left_and_right() else {
                continue;
            };
            // Two that read the same are known to be equal only if one line prints both.
            let is_kept = old.is_some_and(|old| {
                old.line == new.line
                    && new
                        .content_digest()
                        .is_some_and(|digest| old.content_digest() == Some(digest))
            });
            if new.is_sensitive && !is_kept {
                secrets.push((index, new.line));
            }
            index += width(new);
        }
        if let Some((_, line)) = secrets.first() {
            let indexes = secrets
                .iter()
                .map(|(index, _)| format!("[{index}]"))
                .join(", ");
            let indexes = After::Set(Value::Untyped(indexes.into()));
            self.push(
                path.child(Marker::HiddenChanges.name()),
                None,
                indexes,
                *line,
            );
        }
    }

    /// Compares two lists of objects or lists. Each element gets an index in its path.
    fn numbered_elements(&mut self, path: &Path<Raw>, before: &[ValueNode], after: &[ValueNode]) {
        let length = |list: &[ValueNode]| list.iter().map(width).sum::<usize>();
        // A count such as `# (3 unchanged elements hidden)` that does not say where those elements
        // are. If the list has such a count, no element's index is known.
        let unplaced = after.iter().find_map(|node| match node.shape {
            ValueShape::Leaf(Value::Unprinted {
                count,
                is_placed: false,
            }) => Some((count, node.line)),
            _ => None,
        });
        if let Some((count, line)) = unplaced {
            let hidden = Value::Unprinted {
                count,
                is_placed: false,
            };
            self.push(path.unplaced_mark(), Some(hidden), After::Kept, line);
        }

        // An anchor is an element that is hidden in whole or in part. Pair the elements by position
        // if the lists are equally long and each anchor has the same position in both. But a
        // secret must not be paired with an unrelated value, since both are then hidden.
        let is_by_place = have_same_layout(before, after)
            && anchors(before, after).all(|(old, new)| old == new)
            && !displaces_sensitive(before, after);
        let elements: Vec<_> = if is_by_place {
            before.iter().zip_longest(after).collect()
        } else {
            aligned_by_content(before, after)
        };
        // An old and a new element are known to have equal hidden parts only if they were printed
        // together. Detect when this alignment may have given a partly hidden element another
        // partner.
        let is_misaligned = |element: &Aligned<'_>| {
            let (old, new) = (*element).left_and_right();
            let is_as_printed = is_by_place && old.map(|it| it.line) == new.map(|it| it.line);
            let is_partial =
                |node: &ValueNode| node.unprinted_count().is_none() && node.is_partial();
            // All sensitive values read the same, so the wrong two elements may have been paired.
            let is_guess = old.zip(new).is_some_and(|(old, new)| {
                old.line != new.line
                    && [old, new]
                        .iter()
                        .all(|it| it.has_part(ValueNode::is_printed_as_sensitive))
            });
            is_guess || (!is_as_printed && old.into_iter().chain(new).any(is_partial))
        };
        // Another release may compare two lists of equal length position by position, even where
        // elements move, or take another element for the one that moves. In those cases, and for a
        // misaligned element, mark the list as one whose pairing depends on the release.
        let has_moved =
            !is_by_place && (length(before) == length(after) || is_ambiguous(&elements));
        if unplaced.is_none()
            && let Some(first) = after.first()
            && (has_moved || elements.iter().any(is_misaligned))
        {
            self.push(
                path.unplaced_mark(),
                Some(Value::PAIRED_BY_RELEASE),
                After::Kept,
                first.line,
            );
        }

        let was_in_edited_list = std::mem::replace(&mut self.is_in_edited_list, true);
        let mut old_index = 0;
        let mut new_index = 0;
        // Counts the printed elements, and stands in for the index where no index is known.
        let mut ordinal = 0;
        let new_length = length(after);
        for element in without_assumed_equals(elements) {
            let (old, new) = element.left_and_right();
            // A placeholder is not listed, but it advances the indexes by its count.
            if new.or(old).and_then(ValueNode::unprinted_count).is_none() {
                ordinal += 1;
                // A removed element keeps its plain index only if no new element has that index.
                let path = if unplaced.is_some() {
                    path.unplaced(ordinal)
                } else if new.is_some() {
                    path.index(new_index)
                } else if old_index >= new_length {
                    path.index(old_index)
                } else {
                    path.old_index(old_index)
                };
                // The removal of the old content alone would not show that the element stays.
                if let Some((old, new)) = old.zip(new)
                    && new.is_null()
                    && !old.is_null()
                {
                    let kept = After::Set(Value::Untyped(Marker::NULLED.into()));
                    self.push(path.child(Marker::Nulled.name()), None, kept, new.line);
                }
                self.between(path, old, new);
            }
            old_index += old.map_or(0, width);
            new_index += new.map_or(0, width);
        }
        self.is_in_edited_list = was_in_edited_list;
    }
}

/// Whether only the sensitivity of a list's elements changes. `None` if a plan's text does not
/// show that.
fn keeps_values(before: &[ValueNode], after: &[ValueNode]) -> Option<bool> {
    let [old, new] = [before, after].map(|list| {
        list.iter()
            .map(ValueNode::content_digest)
            .collect::<Option<Vec<_>>>()
    });
    // Two hidden values are known to be equal only if one line prints both.
    let is_known = |(old, new): (&ValueNode, &ValueNode)| {
        !new.is_printed_as_sensitive() || old.line == new.line
    };
    if new.is_some() && old == new && before.iter().zip(after).all(is_known) {
        return Some(true);
    }
    let mut hidden = before
        .iter()
        .chain(after)
        .filter(|node| node.is_printed_as_sensitive())
        .peekable();
    // The values count as changed if no element is printed as `(sensitive value)`, or if such an
    // element is marked as edited.
    let has_changed = hidden.peek().is_none() || hidden.any(|node| node.is_edited);
    if has_changed { Some(false) } else { None }
}
