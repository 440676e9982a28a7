//! Turns the events of a log into a `Run`, which is everything in one log file. A run has a command
//! for each invocation of Terraform, with how that command ended, why it failed, and its facts:
//! what it did, in a form that can be compared between runs.
//!
//! `read` drives the earlier stages, which turn lines into events such as the start of a change.
//! `builder` collects those events into one `CommandLog` for each command. `pairing` joins HTTP
//! requests to their responses, `attribution` ties the resulting calls to resource instances, and
//! `retries` links a repeated call to the attempt before. `conclude` then calls `ending` for how
//! the command ended, `failures` for why, `gather` for its facts and `timeline` for its times. What
//! a report may quote is kept in `evidence`.
//!
//! This is the last stage that sees a log's raw text, so it also finds the secrets to redact.

mod acceptance;
mod attributes;
mod attribution;
mod builder;
mod calls;
mod capture;
mod command_log;
mod conclude;
mod configured_suffixes;
mod coverage;
mod diagnostics;
mod dump;
mod ending;
mod evidence;
mod exchanges;
mod failures;
mod gaps;
mod gather;
mod generated_values;
mod go_packages;
mod pairing;
mod provenance;
mod read;
mod redacted_log;
mod request;
mod retries;
mod scrubbing;
mod secrets;
mod sensitive;
#[cfg(test)]
mod test_logs;
mod time_spent;
mod timeline;
mod timings;
mod value_pool;
mod warnings;

use self::calls::Call;
pub(crate) use self::dump::{Dump, Stage};
pub(crate) use self::read::{NoLog, ParsedLog, RunReader};
pub(crate) use self::scrubbing::RunFingerprint;
