//! Makes copies of logs that are fit to share.
//!
//! `FirstPass` collects the secrets in all of the logs, and the identifiers such as account ids and
//! host names. `SecondPass` replaces them with pseudonyms, which are made-up stand-ins. Each copy
//! is then parsed again, to check that it still describes the same run. The caller supplies the
//! readers, the writers and the random key from which the pseudonyms are derived.

mod buckets;
mod container;
mod finder;
mod first_pass;
mod identifiers;
mod learn;
mod lines;
mod parsing;
mod passes;
mod pseudonyms;
mod second_pass;
mod seen;
// The parser of `.tfvars` files is a dependency only with the `cli` feature.
#[cfg(feature = "cli")]
pub(crate) mod sources;
mod splits;
mod windows;

pub(crate) use self::passes::{AlsoPrivate, LogToScrub, check_name, scrub};
