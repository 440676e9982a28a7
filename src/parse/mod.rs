//! Turns the bytes of a log into a [`Run`](crate::model::Run).
//!
//! `input` gives lines, `record` joins them into log records, `terraform` and `providers` say what
//! each record means, and `run` puts the results together. `mask` replaces noise, such as times and
//! generated ids, with placeholders. These are the only stages that see a log's text before its
//! secrets are redacted.

pub(crate) mod input;
pub(crate) mod mask;
pub(crate) mod providers;
pub(crate) mod record;
pub(crate) mod run;
pub(crate) mod terraform;
