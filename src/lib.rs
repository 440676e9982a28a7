//! Compares two Terraform or OpenTofu logs by what the runs did, and shows where and why they
//! diverge.
//!
//! ```
//! use tflogdiff::{Log, Verdict};
//!
//! # const GOOD: &str =
//! #   "a_b.c: Creating...\nApply complete! Resources: 1 added, 0 changed, 0 destroyed.\n";
//! # const BAD: &str = "a_b.c: Creating...\n\nError: quota exceeded\n\n  with a_b.c,\n";
//! let good = Log::read("good.log", GOOD.as_bytes())?; // or Log::open("good.log")?
//! let bad = Log::read("bad.log", BAD.as_bytes())?;
//!
//! let report = tflogdiff::compare(&good, &bad)?;
//! assert_eq!(report.verdict(), Verdict::Regressed);
//! assert_eq!(report.vertex(), Some("a_b.c"));
//! println!("{report}");
//! # Ok::<(), tflogdiff::Error>(())
//! ```
//!
//! [`Log::snapshot`] shows how to use the crate in a snapshot test.
//!
//! The default feature `cli` builds the `tflogdiff` program. A library user can turn it off.

#![cfg_attr(
    not(feature = "cli"),
    allow(
        dead_code,
        unused_imports,
        reason = "some shared code is used only by the command-line program"
    )
)]

mod analyze;
mod api;
mod commands;
#[cfg(all(fuzzing, feature = "cli"))]
pub mod fuzzing;
mod model;
mod parse;
mod report;
mod snapshot;

pub use self::api::{Error, Log, Options, Report, compare};
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use self::commands::cli;
pub use self::model::{Outcome, Verdict};
pub use self::report::Format;
