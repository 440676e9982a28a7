//! `Timings`: the raw times of one command, as `builder` collects them.
//!
//! They are kept apart from the `CommandLog` because only `timeline` needs them. It consumes them
//! early, so they are freed before memory use peaks.

use super::command_log::VertexId;
use crate::model::{LineNumber, Millis, Walk};

#[derive(Clone, Default)]
pub(super) struct Timings {
    /// The command's first time and its last, whether logged or worked out.
    pub period: Option<(Millis, Millis)>,
    pub has_timestamps: bool,
    /// Whether Terraform printed how long something took, as in `Creation complete after 2s`.
    pub has_durations: bool,
    pub parallelism: Option<usize>,
    pub intervals: Vec<Interval>,
    /// The times at which a plugin process started (`true`) or exited.
    pub provider_processes: Vec<(Millis, bool)>,
    /// The timestamps of plugin records, by line. There is an entry only where the time has
    /// advanced.
    pub plugin_times: Vec<(LineNumber, Millis)>,
}

/// One timed part of a visit. A visit is the work on one vertex in one walk of the graph. A
/// replacement has two intervals, the destroy and the create, and can wait for other vertices
/// between them.
#[derive(Clone, Default)]
pub(super) struct Interval {
    pub vertex: VertexId,
    pub walk: Walk,
    pub first_line: LineNumber,
    pub last_line: LineNumber,
    pub start: Millis,
    pub end: Millis,
    /// When the vertex's provisioners started, if it ran any.
    pub provisioning_since: Option<Millis>,
    /// How many of its `starting visit` records have no `visit complete` yet.
    pub depth: u32,
    pub is_destroy: bool,
    /// Whether the log shows when the vertex got a `-parallelism` slot. If so, `start` is that
    /// time.
    pub has_slot: bool,
    /// Whether `start` comes from a line with a timestamp of its own.
    pub is_start_exact: bool,
    pub has_ended: bool,
}

impl Timings {
    /// The time of a plugin's line, if that line or an earlier plugin line has a timestamp.
    pub(super) fn plugin_time_at(&self, line: LineNumber) -> Option<Millis> {
        let later = self
            .plugin_times
            .partition_point(|(known, _)| *known <= line);
        self.plugin_times[..later].last().map(|(_, time)| *time)
    }
}
