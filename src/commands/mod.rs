//! Everything that touches a file, a process, the network, a signal or the terminal.
//!
//! The library needs only `config`, `load` and `present`. `web` serves the page in a browser, and
//! the other modules serve the command-line program.

#[cfg(feature = "cli")]
pub(crate) mod bisect;
#[cfg(feature = "cli")]
pub mod cli;
pub(crate) mod config;
#[cfg(feature = "cli")]
pub(crate) mod files;
#[cfg(feature = "cli")]
pub(crate) mod gate;
#[cfg(feature = "cli")]
pub(crate) mod hcl;
#[cfg(feature = "cli")]
pub(crate) mod http;
pub(crate) mod load;
pub(crate) mod present;
#[cfg(feature = "cli")]
pub(crate) mod progress;
#[cfg(feature = "cli")]
pub(crate) mod releases;
#[cfg(feature = "cli")]
pub(crate) mod runner;
#[cfg(feature = "cli")]
pub(crate) mod scenario;
#[cfg(feature = "cli")]
pub(crate) mod scratch;
#[cfg(feature = "cli")]
pub(crate) mod scrub;
#[cfg(feature = "cli")]
pub(crate) mod stacks;
#[cfg(feature = "cli")]
pub(crate) mod triage;
#[cfg(feature = "cli")]
pub(crate) mod upgrade;
#[cfg(feature = "web")]
mod web;
