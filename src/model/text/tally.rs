//! Counts how often each named masking or redaction rule has applied, for `tflogdiff rules`.

use std::collections::BTreeMap;
use std::sync::Mutex;

/// Counts by rule name. `Tally::default()` counts nothing, so that subcommands other than `rules`
/// do not pay for counting.
#[derive(Debug, Default)]
pub(crate) struct Tally(Option<Mutex<BTreeMap<String, u64>>>);

impl Tally {
    pub(crate) fn counting() -> Tally {
        Tally(Some(Mutex::default()))
    }

    pub(crate) fn is_counting(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn add(&self, rule: &str) {
        self.add_many(rule, 1);
    }

    pub(crate) fn add_many(&self, rule: &str, count: u64) {
        if let Some(Ok(mut counts)) = self.0.as_ref().map(Mutex::lock) {
            *counts.entry(rule.to_owned()).or_default() += count;
        }
    }

    /// Returns the counts so far, and resets them.
    pub(crate) fn take(&self) -> BTreeMap<String, u64> {
        self.0
            .iter()
            .filter_map(|counts| counts.lock().ok())
            .flat_map(|mut counts| std::mem::take(&mut *counts))
            .collect()
    }
}
