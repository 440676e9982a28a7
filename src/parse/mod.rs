//! Turns the bytes of a log into a [`Run`](crate::model::Run).
//!
//! `input` gives lines, `record` joins them into log records, `terraform` and `providers` say what
//! each means, and `run` draws the conclusions, with `mask` taking out the noise. These are the
//! only stages that see a log's text before it is redacted.

pub(crate) mod input;
pub(crate) mod mask;
pub(crate) mod providers;
pub(crate) mod record;
pub(crate) mod run;
pub(crate) mod terraform;
