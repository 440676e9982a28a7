//! Events to a run: commands, their walks and vertices, what happened to each, and what the log can witness.
//! This is the last stage that sees a log's raw text.

mod attributes;
mod attribution;
mod blame;
mod builder;
mod calls;
mod capture;
mod conclude;
mod dump;
mod ending;
mod evidence;
mod gaps;
mod gather;
mod influence;
mod learn;
mod pinned;
mod problems;
mod read;
mod request;
mod secrets;
mod sensitive;
#[cfg(feature = "cli")]
mod sharing;
mod spending;
mod timing;
mod trace;
mod witness;

use self::calls::Call;
pub(crate) use self::dump::{Dump, Stage};
pub(crate) use self::read::{NoLog, RunReader, Traces};
#[cfg(feature = "cli")]
pub(crate) use self::sharing::Outline;
