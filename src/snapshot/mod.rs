//! Baselines to commit: a run's facts as a small TOML file. `docs/formats.md` describes it.

mod read;
mod v1;
mod v2;
mod values;
mod write;

pub(crate) use self::read::{is_snapshot, parse};
pub(crate) use self::write::text;

const FORMAT: i64 = 3;
pub(crate) const HEADING: &str = "# tflogdiff snapshot";
