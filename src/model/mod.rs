//! What every stage shares: the types in which a run and a comparison are told.

mod ending;
mod vocabulary;

pub(crate) use self::ending::{Ending, Gap, Proof};
pub(crate) use self::vocabulary::*;
pub use self::vocabulary::{Outcome, Verdict};
