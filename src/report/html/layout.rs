//! Lays out the dependency graph of the HTML report. It places a few dozen boxes in columns, each
//! to the right of what it depends on, and routes the edges as SVG paths.
//!
//! Merging vertices into boxes can create cycles, and the output must be deterministic, so this is
//! simpler than adapting a layout crate.

use std::collections::BTreeSet;

use super::view::NodeBox;
use crate::model::NodeStatus;
use crate::model::text::{shorten, split_outside_keys};

pub(super) const BOX_WIDTH: usize = 216;
pub(super) const BOX_HEIGHT: usize = 56;
const COLUMN_STEP: usize = BOX_WIDTH + 44;
const ROW_GAP: usize = 16;
const ROW_STEP: usize = BOX_HEIGHT + ROW_GAP;
const MARGIN: usize = 4;
const LOOSE_COLUMNS: usize = 4;
const LABEL_CHARACTERS: usize = 28;

pub(super) struct Drawing {
    pub boxes: Vec<Placed>,
    /// SVG paths, each with whether it leads from a marked box to a consequence.
    pub curves: Vec<(String, bool)>,
    pub width: usize,
    pub height: usize,
}

pub(super) struct Placed {
    pub node: NodeBox,
    pub x: usize,
    pub y: usize,
}

impl Placed {
    /// The box's two labels: the address up to its last dot, shown small, and the name after it.
    pub(super) fn labels(&self) -> (String, String) {
        let name = &self.node.name;
        let last_dot = split_outside_keys(name, b'.')
            .last()
            .and_then(|own| name.len().checked_sub(own.len() + 1));
        let (context, own) = last_dot
            .filter(|_| self.node.is_block)
            .map(|at| (&name[..at], &name[at + 1..]))
            .unwrap_or(("", name));
        let skipped = context.chars().count().saturating_sub(LABEL_CHARACTERS + 4);
        let context = if skipped > 0 {
            format!("…{}", context.chars().skip(skipped + 1).collect::<String>())
        } else {
            context.to_owned()
        };
        (context, shorten(own, LABEL_CHARACTERS - 4).into_owned())
    }
}

pub(super) fn draw(nodes: Vec<NodeBox>, edges: &BTreeSet<(usize, usize)>) -> Drawing {
    let edges = essential(nodes.len(), edges);
    let mut columns = vec![0; nodes.len()];
    for _ in &nodes {
        edges
            .iter()
            .for_each(|&(from, to)| columns[from] = columns[from].max(columns[to] + 1));
    }
    // Put a box without dependencies just left of its first dependent, to keep its edges short.
    for node in (0..nodes.len()).filter(|node| !edges.iter().any(|(from, _)| from == node)) {
        columns[node] = edges
            .iter()
            .filter(|(_, to)| *to == node)
            .map(|(from, _)| columns[*from] - 1)
            .min()
            .unwrap_or(0);
    }
    let is_linked = |node: &usize| edges.iter().any(|&(from, to)| from == *node || to == *node);
    let (linked, loose): (Vec<_>, Vec<_>) = (0..nodes.len()).partition(is_linked);

    // Put each box as near as possible to the average row of its dependencies.
    let mut rows = vec![0; nodes.len()];
    for column in 0..nodes.len() {
        let wanted = |node: usize| {
            let above: Vec<_> = edges
                .iter()
                .filter(|(from, _)| *from == node)
                .map(|(_, to)| rows[*to])
                .collect();
            above
                .iter()
                .sum::<usize>()
                .checked_div(above.len())
                .unwrap_or(0)
        };
        let mut members: Vec<_> = linked
            .iter()
            .filter(|node| columns[**node] == column)
            .map(|node| (wanted(*node), *node))
            .collect();
        members.sort_unstable();
        let mut free = 0;
        for (wanted, node) in members {
            rows[node] = wanted.max(free);
            free = rows[node] + 1;
        }
    }
    let first_free_row = linked.iter().map(|node| rows[*node] + 1).max().unwrap_or(0);
    for (place, node) in loose.into_iter().enumerate() {
        (columns[node], rows[node]) = (
            place % LOOSE_COLUMNS,
            first_free_row + place / LOOSE_COLUMNS,
        );
    }

    let boxes: Vec<_> = nodes
        .into_iter()
        .enumerate()
        .map(|(at, node)| Placed {
            node,
            x: MARGIN + columns[at] * COLUMN_STEP,
            y: MARGIN + rows[at] * ROW_STEP,
        })
        .collect();
    let curve = |&(from, to): &(usize, usize)| {
        let (start, end) = (&boxes[to], &boxes[from]);
        let (from, to) = (
            (start.x + BOX_WIDTH, start.y + BOX_HEIGHT / 2),
            (end.x.saturating_sub(2), end.y + BOX_HEIGHT / 2),
        );
        let bend = |(x1, y1): (usize, usize), (x2, y2): (usize, usize)| {
            format!("C{} {y1} {} {y2} {x2} {y2}", x1 + 24, x2.saturating_sub(24))
        };
        // An edge that passes other columns runs between two rows, where no box is.
        let between = if end.y < start.y {
            start.y - ROW_GAP / 2
        } else {
            start.y + BOX_HEIGHT + ROW_GAP / 2
        };
        let (enters, leaves) = (
            (start.x + COLUMN_STEP, between),
            (end.x.saturating_sub(COLUMN_STEP - BOX_WIDTH), between),
        );
        let route = if end.x > enters.0 {
            format!("{}H{}{}", bend(from, enters), leaves.0, bend(leaves, to))
        } else {
            bend(from, to)
        };
        (
            format!("M{} {}{route}", from.0, from.1),
            start.node.standing.is_some() && end.node.standing >= Some(NodeStatus::Consequence),
        )
    };
    Drawing {
        curves: edges.iter().map(curve).collect(),
        width: boxes
            .iter()
            .map(|placed| placed.x + BOX_WIDTH + MARGIN)
            .max()
            .unwrap_or(0),
        height: boxes
            .iter()
            .map(|placed| placed.y + ROW_STEP)
            .max()
            .unwrap_or(0),
        boxes,
    }
}

/// The edges without those that close a cycle, or that a longer path implies.
fn essential(count: usize, edges: &BTreeSet<(usize, usize)>) -> Vec<(usize, usize)> {
    let mut reaches = vec![BTreeSet::new(); count];
    let mut kept = Vec::new();
    for &(from, to) in edges {
        if !reaches[to].contains(&from) {
            kept.push((from, to));
            let gained: Vec<_> = reaches[to].iter().copied().chain([to]).collect();
            reaches
                .iter_mut()
                .enumerate()
                .filter(|(node, reached)| *node == from || reached.contains(&from))
                .for_each(|(_, reached)| reached.extend(&gained));
        }
    }
    kept.retain(|&(from, to)| {
        !reaches[from]
            .iter()
            .any(|between| reaches[*between].contains(&to))
    });
    kept
}
