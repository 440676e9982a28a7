//! The integration tests that need no Terraform. They call the library or run the binary on logs
//! that are made up or come from the corpus. Tests with real programs are in `tests/real`.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod acceptance;
mod behaviour;
mod bisect;
mod ci;
mod ci_commands;
mod ci_services;
mod cleanup;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod contents;
mod culprits;
mod docs;
mod documents;
mod dump;
mod edited_lists;
mod edited_secrets;
mod endings;
mod facts;
mod failed_runs;
mod formats;
mod forms;
mod gate;
mod gate_actions;
mod http;
mod invocations;
mod job_logs;
mod layers;
mod logs;
mod masked_keys;
mod masks;
mod moved_elements;
mod outputs;
mod pages;
mod partial;
mod priorities;
mod profile;
mod properties;
mod providers;
mod provisioners;
mod reasons;
mod recording;
mod root_causes;
mod scrub;
mod scrub_inputs;
mod secrets;
mod sensitive;
#[cfg(unix)]
#[path = "../real/server.rs"]
mod server;
mod snapshots;
mod stacks;
mod triage;
mod unrecognised;
mod whole_jobs;
