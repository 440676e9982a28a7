//! Writes and reads snapshots: the facts of a run as a small TOML file. A run is everything in one
//! log, and a fact is something that it did, such as a planned action.
//!
//! A snapshot is meant to be committed and used as a baseline in place of a log. Only the current
//! format is written, but every earlier one can be read. `docs/formats.md` describes the file.

mod read;
mod v1;
mod v2;
mod values;
mod write;

pub(crate) use self::read::{is_snapshot, parse};
pub(crate) use self::write::text;

/// The number of the current format, which a snapshot states as `format = 3`.
const FORMAT: i64 = 3;
/// How a snapshot's first line starts.
pub(crate) const HEADING: &str = "# tflogdiff snapshot";
