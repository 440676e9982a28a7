//! Makes copies of logs that are fit to share.
//!
//! `FirstPass` learns the secrets and private identifiers in all of the logs, and `SecondPass`
//! replaces them with pseudonyms. Each copy is then parsed again, to check that it still describes
//! the same run. The caller supplies the readers, the writers and a random key.

mod buckets;
mod container;
mod finder;
mod first_pass;
mod identifiers;
mod learn;
mod lines;
mod parsing;
mod pseudonyms;
mod second_pass;
mod seen;
// The parser of `.tfvars` files is a dependency of the command only.
#[cfg(feature = "cli")]
pub(crate) mod sources;
mod splits;
mod windows;

pub(crate) use self::first_pass::FirstPass;
pub(crate) use self::second_pass::SecondPass;
