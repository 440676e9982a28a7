//! Turns runs into typed results: what differs, why, and whether a gate passes.
//!
//! Nothing here opens a file or lays out a report, so every result can be written in every format.
//! Only `scrub` sees raw log text, because it edits it.

pub(crate) mod compare;
pub(crate) mod profile;
pub(crate) mod scrub;
pub(crate) mod triage;
#[cfg(feature = "cli")]
pub(crate) mod upgrade;
