//! Runs Terraform in a scratch copy, a temporary copy of the user's configuration, so that the
//! user's files, lock file and state are never changed. `bisect` and `upgrade` both work this way.
//!
//! `configuration` lists the files to copy and `copy` copies them. `arguments` refuses the flags
//! that could reach outside the copy, `state` points the copy at a state that is safe to use, and
//! `provider` pins a provider's version. `session` puts these together, and runs the commands.

mod arguments;
mod configuration;
mod copy;
mod files;
pub(crate) mod lock_file;
mod module;
mod provider;
mod session;
mod state;

pub(crate) use self::arguments::{Arguments, Operation};
pub(crate) use self::configuration::{Configuration, PLUGIN_CACHE};
pub(crate) use self::copy::{Scratch, copy_file, left_behind};
pub(crate) use self::files::{Origin, normalized};
pub(crate) use self::provider::Pin;
pub(crate) use self::session::{InitFailure, Interrupted, Session, identify};
pub(crate) use self::state::more_than_creating;
