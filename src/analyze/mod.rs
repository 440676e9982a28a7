//! Turns runs into typed results: what differs, why, and whether a gate passes.
//!
//! Nothing here reads a log or words a sentence, so every result can be written in every format.

pub(crate) mod compare;
pub(crate) mod triage;
