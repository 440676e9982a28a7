//! Lays out the dependency graph of the HTML report. It places a few dozen boxes in columns, each
//! to the right of what it depends on, and routes the edges as SVG paths.
//!
//! A box stands for one or more vertices of Terraform's graph. Merging vertices into boxes can
//! create cycles, and the output must be deterministic. Doing the layout here is simpler than
//! adapting a layout crate to both needs.

use super::graph::NodeBox;
use crate::model::text::{shorten, split_outside_keys};
use crate::model::{Direction, Graph};

pub(crate) const BOX_WIDTH: usize = 216;
pub(crate) const BOX_HEIGHT: usize = 56;
const COLUMN_GAP: usize = 44;
const COLUMN_STEP: usize = BOX_WIDTH + COLUMN_GAP;
const ROW_GAP: usize = 16;
const ROW_STEP: usize = BOX_HEIGHT + ROW_GAP;
const MARGIN: usize = 4;
/// How far an edge runs level before it curves.
const BEND: usize = 24;
/// The space between the end of an edge and the box that it leads to.
const END_GAP: usize = 2;
/// Loose boxes, which have no edge, go under the others, in this many columns.
const LOOSE_COLUMNS: usize = 4;
const MAX_CONTEXT_LEN: usize = 32;
const MAX_NAME_LEN: usize = 24;

pub(crate) struct Drawing {
    pub boxes: Vec<PlacedBox>,
    pub arrows: Vec<Arrow>,
    pub width: usize,
    pub height: usize,
}

pub(crate) struct PlacedBox {
    pub node: NodeBox,
    pub x: usize,
    pub y: usize,
}

pub(crate) struct Arrow {
    /// An SVG path from a box to one that depends on it.
    pub path: String,
    /// Whether the arrow leads from a box with a finding to an affected box. A box is affected if
    /// something upstream made it differ or kept it from being reached.
    pub is_marked: bool,
}

pub(crate) struct BoxLabel {
    /// The part of the address before its last dot. It is shown in small type.
    pub context: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct GridCell {
    column: usize,
    row: usize,
}

#[derive(Clone, Copy)]
struct Point {
    x: usize,
    y: usize,
}

impl PlacedBox {
    pub(crate) fn label(&self) -> BoxLabel {
        let mut context = "";
        let mut name = self.node.name.as_str();
        if self.node.is_block
            && let Some(last) = split_outside_keys(name, b'.').last()
            && let Some(dot) = name.len().checked_sub(last.len() + ".".len())
        {
            context = &name[..dot];
            name = &name[dot + 1..];
        }
        // The end of a long context says more than its start. One more character is dropped to make
        // room for the `…`.
        let context = match context.chars().count().saturating_sub(MAX_CONTEXT_LEN) {
            0 => context.to_owned(),
            excess => format!("…{}", context.chars().skip(excess + 1).collect::<String>()),
        };
        BoxLabel {
            context,
            name: shorten(name, MAX_NAME_LEN).into_owned(),
        }
    }
}

/// Places the boxes and routes their edges. The vertices of `graph` are indexes into `nodes`.
pub(super) fn draw(nodes: Vec<NodeBox>, graph: &Graph<usize>) -> Drawing {
    // Leave out each edge that closes a cycle, and each edge that is implied by a longer path.
    let edges = graph.essential_edges();
    let cells = grid(nodes.len(), &Graph::new(edges.iter().copied()));
    let boxes: Vec<_> = nodes
        .into_iter()
        .zip(cells)
        .map(|(node, cell)| PlacedBox {
            node,
            x: MARGIN + cell.column * COLUMN_STEP,
            y: MARGIN + cell.row * ROW_STEP,
        })
        .collect();
    let arrows = edges
        .iter()
        .map(|&(dependent, dependency)| arrow(&boxes[dependency], &boxes[dependent]));
    let right_edges = boxes.iter().map(|placed| placed.x + BOX_WIDTH + MARGIN);
    let bottom_edges = boxes.iter().map(|placed| placed.y + ROW_STEP);
    Drawing {
        arrows: arrows.collect(),
        width: right_edges.max().unwrap_or(0),
        height: bottom_edges.max().unwrap_or(0),
        boxes,
    }
}

/// Gives each of `count` boxes a cell. `graph` has no cycle.
fn grid(count: usize, graph: &Graph<usize>) -> Vec<GridCell> {
    // A box without dependencies is in layer 0, and any other is one layer above its highest
    // dependency. A loose box has no layer.
    let layers = graph.layers();
    let (linked, loose): (Vec<_>, Vec<_>) = (0..count).partition(|it| layers.contains_key(it));
    let mut cells = vec![GridCell::default(); count];
    for &node in &linked {
        cells[node].column = layers[&node];
        // Put a box without dependencies just left of its first dependent, to keep its edges short.
        if layers[&node] == 0 {
            let dependents = graph.neighbours(&node, Direction::Downstream);
            cells[node].column = dependents.map(|it| layers[&it] - 1).min().unwrap_or(0);
        }
    }

    // Put each box as near as possible to the average row of its dependencies. There cannot be more
    // columns than boxes.
    for column in 0..count {
        let mut wanted_rows: Vec<_> = linked
            .iter()
            .filter(|&&node| cells[node].column == column)
            .map(|&node| (average_row_upstream(node, graph, &cells), node))
            .collect();
        wanted_rows.sort_unstable();
        let mut free_row = 0;
        for (wanted_row, node) in wanted_rows {
            cells[node].row = wanted_row.max(free_row);
            free_row = cells[node].row + 1;
        }
    }

    // Put the loose boxes under all the others.
    let rows_in_use = linked.iter().map(|&node| cells[node].row + 1).max();
    for (place, node) in loose.into_iter().enumerate() {
        cells[node] = GridCell {
            column: place % LOOSE_COLUMNS,
            row: rows_in_use.unwrap_or(0) + place / LOOSE_COLUMNS,
        };
    }
    cells
}

fn average_row_upstream(node: usize, graph: &Graph<usize>, cells: &[GridCell]) -> usize {
    let dependencies = graph.neighbours(&node, Direction::Upstream);
    let rows: Vec<_> = dependencies.map(|it| cells[it].row).collect();
    rows.iter().sum::<usize>() / rows.len().max(1)
}

fn arrow(from: &PlacedBox, to: &PlacedBox) -> Arrow {
    let start = Point {
        x: from.x + BOX_WIDTH,
        y: from.y + BOX_HEIGHT / 2,
    };
    let end = Point {
        x: to.x.saturating_sub(END_GAP),
        y: to.y + BOX_HEIGHT / 2,
    };
    let next_column = from.x + COLUMN_STEP;
    let route = if to.x > next_column {
        // An edge that passes other columns runs between two rows, where no box is.
        let y = if to.y < from.y {
            from.y - ROW_GAP / 2
        } else {
            from.y + BOX_HEIGHT + ROW_GAP / 2
        };
        let entry = Point { x: next_column, y };
        let exit = Point {
            x: to.x - COLUMN_GAP,
            y,
        };
        format!("{}H{}{}", curve(start, entry), exit.x, curve(exit, end))
    } else {
        curve(start, end)
    };
    Arrow {
        path: format!("M{} {}{route}", start.x, start.y),
        is_marked: !from.node.status.is_same() && to.node.status.is_affected(),
    }
}

/// An SVG curve that is level at both ends.
fn curve(from: Point, to: Point) -> String {
    let first_control = format!("{} {}", from.x + BEND, from.y);
    let second_control = format!("{} {}", to.x.saturating_sub(BEND), to.y);
    format!("C{first_control} {second_control} {} {}", to.x, to.y)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_goes_right_of_its_dependencies_and_one_without_edges_goes_below() {
        let cells = grid(5, &Graph::new([(1, 0), (2, 1), (2, 3)]));
        let cells: Vec<_> = cells.iter().map(|cell| (cell.column, cell.row)).collect();
        assert_eq!(cells, [(0, 0), (1, 0), (2, 0), (1, 1), (0, 2)]);
    }
}
