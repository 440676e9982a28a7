//! A cache of the lines that were searched and held no secret.
//!
//! Most lines of a log repeat earlier ones with a different timestamp, so the first pass of `scrub`
//! saves time by skipping them.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::quality::RandomState;

/// The cache's fixed size. A new line evicts the one in its slot, so memory does not grow with the
/// log.
const SLOTS: usize = 1 << 18;

pub(super) struct Seen {
    hasher: RandomState,
    slots: Vec<AtomicU64>,
}

impl Default for Seen {
    fn default() -> Self {
        Seen {
            hasher: RandomState::default(),
            slots: std::iter::repeat_with(AtomicU64::default)
                .take(SLOTS)
                .collect(),
        }
    }
}

impl Seen {
    /// Calls `is_harmless` to search the line, unless the cache shows that it returned true for an
    /// equivalent line.
    pub(super) fn search(&self, line: &str, is_harmless: impl FnOnce() -> bool) {
        let hash = self.hash(crate::parse::record::after_time(line)) | 1 << 63;
        let slot = &self.slots[hash as usize % SLOTS];
        if slot.load(Relaxed) != hash && is_harmless() {
            slot.store(hash, Relaxed);
        }
    }

    /// Hashes a line so that repeats match. The plugin SDK ends a record with its `tf_` and `@`
    /// fields in any order, so their order is ignored. So are `tf_req_id` and `timestamp`, which
    /// hold nothing private.
    fn hash(&self, mut message: &str) -> u64 {
        let mut fields = 0_u64;
        while let Some((rest, field)) = message.rsplit_once(' ') {
            match field.split_once('=') {
                Some(("tf_req_id" | "timestamp", value))
                    if value
                        .bytes()
                        .all(|byte| byte.is_ascii_hexdigit() || b"-:.+TZ\"".contains(&byte)) => {}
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
        let seen = Seen::default();
        let is_searched = |line: &str| {
            let mut is_searched = false;
            seen.search(&format!("2024-05-01T10:00:00.123Z [TRACE] {line}"), || {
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
