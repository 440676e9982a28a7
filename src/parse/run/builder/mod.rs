//! Collects the events of one stream of a log into an `UnpairedLog` for each Terraform command.
//!
//! `Builder` is the `Sink` to which the readers in `terraform` send events. It follows the current
//! command and walk, and stores each event in that command's `CommandLog`.
//!
//! A stream is the lines of one source, such as one Terragrunt unit. A record is a line of `TF_LOG`
//! output. A vertex is an object in Terraform's graph, such as a resource instance, and a walk is
//! one pass over that graph. A visit is the time that a walk spends on one vertex.

mod boundaries;
mod names;
mod recognition;
mod steps;
mod stopwatch;
mod test_runs;
mod vertices;
mod visits;

use self::names::Names;
use self::stopwatch::Stopwatch;
use self::test_runs::PartTracker;
use super::Dump;
use super::command_log::{CommandLog, LocatedDiagnostic, LoggedReason, SimpleFact, WalkSpan};
use super::timings::Timings;
use crate::model::text::head;
use crate::model::{FactKind, LineNumber, Millis, Raw, Walk};
use crate::parse::providers::http::Message;
use crate::parse::record::{Clock, Record};
use crate::parse::terraform::{
    Diagnostic, DiagnosticOrigin, Event, Milestone, Sink, TimingEvent, WalkSign, names_terraform,
    subcommands,
};

/// A version or a command's name is cut to this many bytes.
const MAX_NAME_LEN: usize = 40;
/// Longer than any one operation is allowed to take, in practice.
const MAX_SILENCE: Millis = 6 * 60 * 60 * 1000;

/// A command as it was logged, before its HTTP requests are paired with their responses and
/// attributed to resources.
#[derive(Default)]
pub(super) struct UnpairedLog {
    pub log: Box<CommandLog>,
    pub timings: Timings,
    pub messages: Vec<(LineNumber, Message)>,
    /// Whether this command's lines follow output that is known to be Terraform's. If so, they are
    /// kept as a command even if another program printed them.
    pub follows_command: bool,
    /// Whether this is no command of Terraform's, but a step of a CI job that failed.
    is_failed_step: bool,
    /// Whether the command had succeeded when the next step of its CI job began.
    is_past_its_step: bool,
}

/// A command that seems to have ended, with all that is needed to carry on with it.
struct PausedCommand {
    unpaired: UnpairedLog,
    names: Names,
    stopwatch: Stopwatch,
}

#[derive(Default)]
pub(super) struct Builder {
    pub dump: Option<Dump>,
    finished: Vec<UnpairedLog>,
    unpaired: UnpairedLog,
    /// The previous command, held back after a new version header. A plugin that Terraform starts
    /// can log the same header. If the command line that is logged next is a plugin's, the paused
    /// command is resumed.
    paused: Option<PausedCommand>,
    names: Names,
    /// Follows the `run` blocks of a test and the steps of an acceptance test.
    parts: PartTracker,
    clock: Clock,
    stopwatch: Stopwatch,
    /// The timestamp of the last record.
    now: Option<Millis>,
    /// The time of the last event that counts as activity. `CommandLog::silence` is the longest
    /// pause between two such events.
    last_activity: Option<Millis>,
    /// The log is inside a shadow walk, in which old releases repeat a walk as a self-check. Its
    /// visits and errors are ignored.
    in_shadow: bool,
    /// How many vertices of the current walk have been entered and not yet left.
    open_visits: usize,
    /// The logged errors that name no vertex, as indexes into `CommandLog::diagnostics`. They are
    /// attributed to the vertex of the next `Exiting eval tree` record.
    unowned_errors: Vec<usize>,
    /// A reused buffer for the text of a log line, with `PLACEHOLDER` in place of its vertex's
    /// address or id.
    template: String,
    /// The summaries of all diagnostics so far, so that repeats can share one allocation.
    summaries: foldhash::HashSet<Raw>,
}

impl Sink for Builder {
    fn record(&mut self, line: LineNumber, record: &Record<'_>) {
        let time = self.clock.read(record.time);
        if time.is_some_and(|time| self.follows_long_silence(time)) {
            self.begin_command(Builder::end_command);
        }
        let log = &mut self.unpaired.log;
        log.include_line(line);
        if let Some(now) = time {
            self.now = Some(now);
            log.zone = self.clock.zone();
            let (_, end) = log.times.get_or_insert((now, now));
            *end = now.max(*end);
            self.stopwatch.timestamp(line, now);
            if record.plugin.is_some() {
                self.stopwatch.plugin_line(line);
            }
        }
        let tally = &mut log.tally;
        // A torn record starts in the middle of another line.
        tally.torn += usize::from(record.is_torn);
        if record.plugin.is_some() {
            tally.plugin += 1;
        } else {
            tally.core += 1;
            tally.has_old_header |= record.has_old_header();
            // Keep the most verbose level. TRACE sorts first.
            tally.level = tally.level.into_iter().chain(record.level).min();
        }
    }

    fn event(&mut self, line: LineNumber, event: Event<'_>) {
        if let Some(dump) = &mut self.dump {
            dump.event(line, &event);
        }
        // These events neither start a command nor count among its lines.
        match event {
            Event::Timing(event) => return self.timing(line, event),
            Event::Elided => return self.unpaired.log.elisions.push(line),
            Event::StepFailed(error) => return self.step_failed(line, error),
            _ => {}
        }
        self.parts.note(line, &event);
        if boundaries::begins_command(&event, &self.unpaired.log, &self.names)
            || self.is_error_of_later_step(&event)
        {
            // A version header may turn out to be a plugin's, so the command is only paused.
            self.begin_command(match event {
                Event::Started { .. } => Builder::pause_command,
                _ => Builder::end_command,
            });
        }
        let log = &mut self.unpaired.log;
        log.include_line(line);

        match event {
            Event::Started { tool, version } | Event::Announced { tool, version } => {
                log.tool = Some(tool);
                log.version = Some(head(version, MAX_NAME_LEN).to_owned());
            }
            Event::Invoked { name, arguments } => self.invoked(name, arguments),
            Event::WorkingDirectory(directory) => {
                log.working_directory = Some(directory.to_owned())
            }
            Event::LocalFolder(folder) => _ = log.local_folders.insert(folder.to_owned()),
            Event::Provider { name, version } if !log.providers.contains_key(name) => {
                log.providers.insert(name.to_owned(), version.to_owned());
            }
            // A provider keeps its first version. The other events were handled above.
            Event::Provider { .. }
            | Event::Part(..)
            | Event::Timing(_)
            | Event::Elided
            | Event::StepFailed(_) => {}
            Event::Clock(time) => self.note_clock(time),
            Event::Prompted(question) => log.prompt = Some((question.to_owned(), line)),
            Event::Milestone(milestone) => self.milestone(line, milestone),
            Event::Walk(walk, sign) => self.walk(line, walk, sign),
            Event::Vertex(name, progress) => self.progress(line, name, progress),
            Event::Id { vertex, id, is_new } => self.id(line, vertex, id, is_new),
            Event::References { vertex, list } => self.references(line, vertex, list),
            Event::Planned {
                vertex,
                action,
                source,
            } => self.planned(line, vertex, action, source),
            Event::Attributes {
                vertex,
                attributes,
                source,
            } => self.attributes(vertex, attributes, source),
            Event::SimpleFact {
                vertex,
                fact_kind,
                name,
                value,
            } => {
                let walk = log.last_walk();
                let vertex = vertex.and_then(|name| self.names.locate(name, log));
                if fact_kind == FactKind::Provisioner
                    && let Some(vertex) = vertex
                {
                    self.stopwatch.start_provisioning(vertex);
                }
                log.simple_facts.push(SimpleFact {
                    vertex,
                    fact_kind,
                    name: name.to_owned(),
                    value: value.to_owned(),
                    walk,
                    line,
                });
            }
            Event::Reason {
                vertex,
                kind,
                subject,
            } => {
                let id = vertex.and_then(|name| self.names.resolve(name, log).vertex());
                // Terraform adds nodes for its own use, whose names resolve to no vertex.
                let is_about_internal_node = vertex.is_some() && id.is_none();
                if !is_about_internal_node {
                    log.reasons.insert(LoggedReason {
                        vertex: id,
                        kind,
                        subject: subject.to_owned(),
                    });
                }
            }
            Event::Secret(secret) => _ = log.secrets.insert(secret.to_owned()),
            Event::Totals(phase, totals) => _ = log.tally.totals.insert(phase, (totals, line)),
            Event::Deposed {
                vertex,
                key,
                action,
                source,
            } => self.deposed(line, vertex, key, action, source),
            Event::TestRuns(count) => log.tally.test_runs = Some(count),
            // Waiting does not count as activity.
            Event::Waiting { waiter, awaited } => return self.waiting(waiter, awaited),
            Event::Diagnostic(diagnostic) => self.diagnostic(line, diagnostic),
            Event::Panic(panic) => log.panic = Some(panic),
            Event::Unwound { rpc } => log.unwound_rpc = Some(rpc.into()),
            Event::Http(message) => self.unpaired.messages.push((line, message)),
            Event::Step { owner, level, text } => self.step(line, owner, level, text),
        }
        self.note_activity(line);
    }
}

impl Builder {
    /// Whether the current command has a record from Terraform itself, as opposed to a plugin.
    pub(super) fn has_records(&self) -> bool {
        self.unpaired.log.tally.core > 0
    }

    pub(super) fn is_acceptance_test(&self) -> bool {
        self.unpaired.log.is_acceptance_test()
    }

    pub(super) fn finish(mut self) -> Vec<UnpairedLog> {
        self.end_command();
        self.parts.hand_over(&mut self.finished);
        recognition::keep_terraform(&mut self.finished);
        self.finished
    }

    /// Whether a record of this time comes too long after the last to be the same command's. At
    /// the levels ERROR and WARN no command logs a header, and `TF_LOG_PATH` appends.
    fn follows_long_silence(&self, time: Millis) -> bool {
        let log = &self.unpaired.log;
        let is_late = log.times.is_some_and(|(_, last)| time - last > MAX_SILENCE);
        is_late && log.tool.is_none() && log.name.is_empty() && !log.has_ui()
    }

    pub(super) fn note_next_step(&mut self) {
        let log = &self.unpaired.log;
        self.unpaired.is_past_its_step = log.has_ui() && boundaries::seems_to_have_succeeded(log);
    }

    fn is_error_of_later_step(&self, event: &Event<'_>) -> bool {
        self.unpaired.is_past_its_step
            && matches!(event, Event::Diagnostic(it) if !it.is_warning)
            && boundaries::seems_to_have_succeeded(&self.unpaired.log)
    }

    fn begin_command(&mut self, leave_current: fn(&mut Builder)) {
        let follows_command =
            self.unpaired.log.has_ui() || self.unpaired.log.has(Milestone::InitDone);
        leave_current(self);
        self.unpaired.follows_command = follows_command;
    }

    /// Handles a CI system's notice that a step of its job failed. After a command that succeeded,
    /// or before any, the notice becomes a failed command of its own. Otherwise it only adds to the
    /// command's own ending, which is more precise.
    fn step_failed(&mut self, line: LineNumber, error: Diagnostic) {
        let has_command = recognition::is_terraform_command(&self.unpaired);
        let log = &mut self.unpaired.log;
        if self.unpaired.is_failed_step
            || (has_command && !boundaries::seems_to_have_succeeded(log))
        {
            log.runner_notice.get_or_insert(error.summary);
            return;
        }
        self.end_command();
        self.unpaired.is_failed_step = true;
        self.unpaired.follows_command = has_command || names_terraform(&error.expression);
        self.event(line, Event::Diagnostic(error));
    }

    /// Sets the current command aside, and starts an empty one.
    fn pause_command(&mut self) {
        self.end_paused_command();
        self.paused = Some(PausedCommand {
            unpaired: std::mem::take(&mut self.unpaired),
            names: std::mem::take(&mut self.names),
            stopwatch: std::mem::take(&mut self.stopwatch),
        });
        self.last_activity = None;
        self.in_shadow = false;
        self.open_visits = 0;
        self.unowned_errors.clear();
    }

    fn end_command(&mut self) {
        self.pause_command();
        self.end_paused_command();
    }

    fn end_paused_command(&mut self) {
        let Some(PausedCommand {
            mut unpaired,
            names,
            stopwatch,
        }) = self.paused.take()
        else {
            return;
        };
        names.place_held_attributes(&mut unpaired.log);
        unpaired.log.finish();
        unpaired.timings = stopwatch.finish();
        self.finished.push(unpaired);
    }

    /// Handles the command line that follows a version header. If it is a plugin's, the header
    /// began no new command, and the paused command carries on.
    fn invoked(&mut self, name: &str, arguments: Vec<String>) {
        if subcommands::is_plugin_child(name) {
            if let Some(paused) = self.paused.take() {
                self.unpaired = paused.unpaired;
                self.names = paused.names;
                self.stopwatch = paused.stopwatch;
            }
            return;
        }
        self.end_paused_command();
        self.unpaired.log.name = head(name, MAX_NAME_LEN).to_owned();
        self.unpaired.log.arguments = arguments;
    }

    fn timing(&mut self, line: LineNumber, event: TimingEvent<'_>) {
        match event {
            TimingEvent::Stamp(time) => {
                self.note_clock(time);
                if let Some(time) = self.clock.read(time) {
                    self.stopwatch.timestamp(line, time);
                }
            }
            TimingEvent::Parallelism(limit) => self.stopwatch.timings.parallelism = Some(limit),
            TimingEvent::AtWork(name) => self.got_slot(line, name),
            TimingEvent::Elapsed(name, duration) => {
                if let Some(id) = self.names.known(name, &self.unpaired.log) {
                    self.stopwatch.elapsed(line, id, duration);
                }
            }
        }
    }

    /// Widens `CommandLog::stated_times` to include a time.
    fn note_clock(&mut self, time: &str) {
        let Some(local) = self.clock.read(time) else {
            return;
        };
        let utc = local - self.clock.zone();
        let (first, last) = self.unpaired.log.stated_times.get_or_insert((utc, utc));
        *first = utc.min(*first);
        *last = utc.max(*last);
    }

    /// Keeps the longest time between two events that count as activity in `CommandLog::silence`.
    fn note_activity(&mut self, line: LineNumber) {
        let log = &mut self.unpaired.log;
        // Until this command has a timestamp of its own, `self.now` is the previous command's.
        if log.times.is_none() {
            return;
        }
        if let Some(now) = self.now
            && let Some(before) = self.last_activity
        {
            let (longest, _) = log.silence;
            if now - before > longest {
                log.silence = (now - before, line);
            }
        }
        self.last_activity = self.last_activity.max(self.now);
    }

    fn milestone(&mut self, line: LineNumber, milestone: Milestone) {
        match milestone {
            Milestone::ShadowBegan => self.in_shadow = true,
            Milestone::ShadowEnded => self.in_shadow = false,
            Milestone::PluginStarted | Milestone::PluginExited => {
                // The flag is true for a start and false for an exit.
                let change = (self.stopwatch.now(), milestone == Milestone::PluginStarted);
                self.stopwatch.timings.provider_processes.push(change);
            }
            Milestone::DriftBegan
            | Milestone::PlanBegan
            | Milestone::PlanShown
            | Milestone::PartialPlan => self.reach(line, Walk::Plan),
            Milestone::ApplyDone | Milestone::DestroyDone => self.reach(line, Walk::Apply),
            _ => {}
        }
        let seen = self.unpaired.log.milestones.entry(milestone).or_default();
        seen.last_line = line;
        seen.count += 1;
    }

    fn current_walk(&self) -> Walk {
        self.unpaired.log.last_walk()
    }

    /// Handles a line that belongs to `walk`. Adds a `WalkSpan` unless that walk is the current
    /// one. Also notes when Terraform began to build the walk's graph, and when the walk started. A
    /// walk is announced if a record says that it starts, and implied if other lines only show that
    /// it has started.
    fn walk(&mut self, line: LineNumber, walk: Walk, sign: WalkSign) {
        let log = &mut self.unpaired.log;
        let walk = if walk == Walk::Apply && log.name == "destroy" {
            Walk::Destroy
        } else {
            walk
        };
        let is_current = log.walks.last().is_some_and(|span| {
            // A destroy also logs the lines that otherwise imply an apply.
            let continues_destroy = span.walk == Walk::Destroy && walk == Walk::Apply;
            span.walk == walk || continues_destroy
        });
        if !is_current {
            // The apply graph of a saved plan turns out to be a destroy only when its walk starts.
            // The destroy then takes over the span of that unstarted apply.
            let unstarted_apply = log.walks.pop_if(|span| {
                walk == Walk::Destroy && span.walk == Walk::Apply && !span.is_announced
            });
            let span = unstarted_apply.unwrap_or(WalkSpan {
                line,
                ..WalkSpan::default()
            });
            log.walks.push(WalkSpan { walk, ..span });
            self.in_shadow = false;
            self.open_visits = 0;
        }
        let Some(span) = log.walks.last_mut() else {
            return;
        };
        let now = Some(self.stopwatch.now());
        match sign {
            WalkSign::Building if span.building_since.is_none() && span.started.is_none() => {
                span.building_since = now;
                span.quiet_since = self.stopwatch.previous_timestamp;
            }
            WalkSign::Building => {}
            WalkSign::Started => {
                // An earlier line may have implied this walk before its graph was built. The first
                // announced start replaces that time.
                if !span.is_announced || span.started.is_none() {
                    span.started = now;
                }
                span.is_announced = true;
                span.reached_root = false;
                self.in_shadow = false;
            }
            WalkSign::Implied => span.started = span.started.or(now),
        }
    }

    /// Starts a phase that a line implies, unless the command is already in it or past it. A phase
    /// is a walk, except that a refresh counts as a plan and a destroy as an apply.
    fn reach(&mut self, line: LineNumber, phase: Walk) {
        if self.current_walk().phase() < phase {
            self.walk(line, phase, WalkSign::Implied);
        }
    }

    fn diagnostic(&mut self, line: LineNumber, mut diagnostic: Diagnostic) {
        let is_logged = diagnostic.origin == DiagnosticOrigin::Logged;
        if self.in_shadow && is_logged {
            return;
        }
        // At INFO the first walk, which validates, is not announced. An error at a vertex shows
        // that this walk has begun, but only if the log has its version header. A log without the
        // header may start in any later walk.
        let has_version_header = self.unpaired.log.tool.is_some();
        if is_logged
            && diagnostic.vertex.is_some()
            && self.unpaired.log.walks.is_empty()
            && has_version_header
        {
            self.reach(line, Walk::Validate);
        }
        let vertex = diagnostic
            .vertex
            .as_deref()
            .and_then(|name| self.names.locate(name, &mut self.unpaired.log));
        let walk = self.current_walk();
        if is_logged {
            match vertex {
                Some(vertex) => self.end_with_error(line, vertex),
                None => self
                    .unowned_errors
                    .push(self.unpaired.log.diagnostics.len()),
            }
        }
        diagnostic.source.shrink_to_fit();
        match self.summaries.get(&diagnostic.summary) {
            Some(known) => diagnostic.summary = known.clone(),
            None => _ = self.summaries.insert(diagnostic.summary.clone()),
        }
        self.unpaired.log.diagnostics.push(LocatedDiagnostic {
            line,
            walk,
            vertex,
            is_guess: false,
            diagnostic,
        });
    }
}
