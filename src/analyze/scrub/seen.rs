//! A cache of harmless lines: those that were searched, and held no secret and no random-looking
//! string.
//!
//! Most lines of a log repeat earlier ones with a different timestamp, so the first pass of `scrub`
//! saves time by skipping them.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::quality::RandomState;

/// The cache's fixed size. A new line evicts the one in its slot, so memory does not grow with the
/// log.
const SLOTS: usize = 1 << 18;

pub(super) struct HarmlessLines {
    hasher: RandomState,
    slots: Vec<AtomicU64>,
}

impl Default for HarmlessLines {
    fn default() -> Self {
        HarmlessLines {
            hasher: RandomState::default(),
            slots: std::iter::repeat_with(AtomicU64::default)
                .take(SLOTS)
                .collect(),
        }
    }
}

impl HarmlessLines {
    /// Calls `search`, which searches `line` and returns whether it is harmless. The call is
    /// skipped if a line with the same hash was found harmless before. The hash leaves out the time
    /// at the start of the line.
    pub(super) fn search_unless_known(&self, line: &str, search: impl FnOnce() -> bool) {
        // An empty slot holds 0. Setting the top bit keeps any hash from being equal to that.
        let hash = self.hash(crate::parse::record::after_time(line)) | (1 << 63);
        let slot = &self.slots[hash as usize % SLOTS];
        if slot.load(Relaxed) == hash {
            return;
        }
        let is_harmless = search();
        if is_harmless {
            slot.store(hash, Relaxed);
        }
    }

    /// Hashes a line so that repeats match. The plugin SDK ends a log line with its `tf_` and `@`
    /// fields in any order, so the hash ignores the order of those fields. The fields `tf_req_id`
    /// and `timestamp` are left out altogether, provided that their values look like an id or a
    /// time.
    fn hash(&self, mut message: &str) -> u64 {
        let is_id_or_time = |value: &str| {
            value
                .bytes()
                .all(|byte| byte.is_ascii_hexdigit() || b"-:.+TZ\"".contains(&byte))
        };
        // A sum of the fields' hashes is the same in any order.
        let mut fields = 0_u64;
        while let Some((rest, field)) = message.rsplit_once(' ') {
            match field.split_once('=') {
                Some(("tf_req_id" | "timestamp", value)) if is_id_or_time(value) => {}
                Some((name, _)) if name.starts_with("tf_") || name.starts_with('@') => {
                    fields = fields.wrapping_add(self.hasher.hash_one(field))
                }
                _ => break,
            }
            message = rest;
        }
        self.hasher.hash_one((message, fields))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_that_says_the_same_is_passed_over() {
        let cache = HarmlessLines::default();
        let is_searched = |line: &str| {
            let mut is_searched = false;
            cache.search_unless_known(&format!("2024-05-01T10:00:00.123Z [TRACE] {line}"), || {
                is_searched = true;
                true
            });
            is_searched
        };
        assert!(is_searched("sent: tf_rpc=A tf_req_id=0a-1 @module=b"));
        assert!(!is_searched("sent: @module=b tf_rpc=A tf_req_id=ff-2"));
        assert!(is_searched("sent: @module=b tf_rpc=A tf_req_id=hunter2"));
        assert!(is_searched("sent: @module=b tf_rpc=A tf_http_req_body=x"));
    }
}
