//! The `moved` blocks that would keep the objects which a plan destroys and creates again, as a
//! part of a report that the reader can paste into the configuration.

use super::Block;
use crate::model::Address;
use crate::report::amounts::count;

const MAX_MOVES: usize = 20;

/// `moves` holds each old address with its new one. `heading` says where the blocks go.
pub(super) fn blocks<'a>(heading: Block<'a>, moves: &[(&Address, &Address)]) -> Vec<Block<'a>> {
    if moves.is_empty() {
        return Vec::new();
    }
    let mut lines = Vec::new();
    for (old, new) in moves.iter().take(MAX_MOVES) {
        lines.extend([
            "moved {".to_owned(),
            format!("  from = {old}"),
            format!("  to   = {new}"),
            "}".to_owned(),
        ]);
    }
    if moves.len() > MAX_MOVES {
        let left_out = count(moves.len() - MAX_MOVES, "more block");
        lines.push(format!(
            "# and {left_out}; --format json lists each `successor`"
        ));
    }
    vec![heading, Block::Code(lines)]
}
