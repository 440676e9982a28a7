//! The types that describe a run (everything in one log file) and the result of comparing two runs.
//!
//! `parse::run` builds a [`Run`] from a log, and `snapshot` reads one that was saved. `compare`
//! turns two runs into a [`Comparison`], and `report` puts that into words. `compare` and `report`
//! see only these types, and not the log. Log text in these types is
//! [`Safe`](crate::model::redact::Safe), meaning that its secrets are already redacted, so no
//! output can forget to do that.

pub(crate) mod format_1;
pub(crate) mod limits;
pub(crate) mod parallel;
pub(crate) mod redact;
pub(crate) mod text;

mod address;
mod change;
mod comparison;
mod element_numbers;
mod ending;
mod equality;
mod evidence;
mod fact_kind;
mod fact_table;
mod facts;
mod failure;
mod gate;
mod graph;
mod list_edit;
mod marker;
mod masked_text;
mod parameters;
mod path;
mod reason;
mod references;
mod root_cause;
mod run;
pub(crate) mod scrubbed;
mod secret_digest;
mod sensitivity;
mod source_format;
mod stored_form;
mod suspect;
mod test_suite;
mod time;
mod totals;
pub(crate) mod tree;
#[cfg(feature = "cli")]
pub(crate) mod upgrade;
mod value;
mod vocabulary;
mod warning;

#[cfg(test)]
pub(crate) mod built;

pub(crate) use self::address::{Address, InstanceKey, Layout, Scope, VertexKind, matches_glob};
pub(crate) use self::change::*;
pub(crate) use self::comparison::*;
pub(crate) use self::element_numbers::{ElementNumber, ElementNumbers};
pub(crate) use self::ending::{Ending, Gap, Proof};
pub(crate) use self::equality::{Equality, Unsure};
pub(crate) use self::evidence::*;
pub(crate) use self::fact_kind::{FactKind, Needs};
pub(crate) use self::fact_table::{FactTable, FactTableBuilder, StoredFact};
pub(crate) use self::facts::*;
pub(crate) use self::failure::*;
pub(crate) use self::gate::*;
pub(crate) use self::graph::{Direction, Graph, Passage};
pub(crate) use self::list_edit::ListEdit;
pub(crate) use self::marker::{INVOKED, Marker};
pub(crate) use self::masked_text::{
    CARRIAGE_RETURN, HOME, Piece, SOME_FOLDER, Text, UNSEEN, WORKING_FOLDER,
};
pub(crate) use self::parameters::Parameters;
pub(crate) use self::path::{Path, PathBuffer};
pub(crate) use self::reason::*;
pub(crate) use self::references::References;
pub(crate) use self::root_cause::*;
pub(crate) use self::run::*;
pub(crate) use self::secret_digest::{SecretDigest, without_outer_space};
pub(crate) use self::sensitivity::SensitivityChange;
pub(crate) use self::source_format::SourceFormat;
pub(crate) use self::stored_form::FactShape;
pub(crate) use self::suspect::*;
pub(crate) use self::test_suite::{TestGroup, TestStatus};
pub(crate) use self::time::*;
pub(crate) use self::totals::Totals;
pub(crate) use self::value::{Precision, Raw, Value};
pub(crate) use self::vocabulary::*;
pub use self::vocabulary::{Outcome, Verdict};
pub(crate) use self::warning::Warning;
