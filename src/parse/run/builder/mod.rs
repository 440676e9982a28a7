//! Collects the events of one stream of a log into a `UnpairedLog` for each Terraform command.
//!
//! `Builder` is the `Sink` to which the readers in `terraform` send events. It decides where one
//! command ends and the next begins, follows the current walk, and files each event in the trace.

mod names;
mod steps;
mod test_runs;
mod timing;
mod vertices;

use self::names::Names;
use self::test_runs::PartTracker;
use self::timing::TimingBuilder;
use super::Dump;
use super::command_log::{CommandLog, LocatedDiagnostic, SimpleFact, WalkSpan};
use crate::model::{FactKind, LineNumber, Millis, Raw, Walk};
use crate::parse::providers::http::Message;
use crate::parse::record::{Clock, Record};
use crate::parse::terraform::{
    Diagnostic, DiagnosticOrigin, Event, Milestone, Progress, Sink, TimingEvent, WalkSign,
    subcommands,
};

/// A command as it was logged, before its HTTP messages are paired and attributed.
#[derive(Default)]
pub(super) struct UnpairedLog {
    pub trace: Box<CommandLog>,
    pub messages: Vec<(LineNumber, Message)>,
    /// It follows output that is known to be Terraform's. It is then kept as part of the job, even
    /// if another program printed it.
    pub follows_command: bool,
}

#[derive(Default)]
pub(super) struct Builder {
    pub dump: Option<Dump>,
    finished: Vec<UnpairedLog>,
    draft: UnpairedLog,
    /// The previous command, held back after a new version header. A plugin that Terraform starts
    /// can log the same header. If the arguments that follow show that, this command is resumed.
    interrupted: Option<(UnpairedLog, Names, TimingBuilder)>,
    names: Names,
    parts: PartTracker,
    clock: Clock,
    timing: TimingBuilder,
    now: Option<Millis>,
    /// The time of the last event that counts as activity, for `CommandLog::silence`.
    last_heard: Option<Millis>,
    /// The log is inside a shadow walk, in which old releases repeat a walk as a self-check. Its
    /// visits and errors are ignored.
    in_shadow: bool,
    open_visits: usize,
    /// Indexes of logged errors that name no vertex. They go to the next vertex whose evaluation
    /// ends.
    unowned_errors: Vec<usize>,
    /// A reused buffer for a step's text with `OWN_ADDRESS` in place of the address.
    template: String,
    summaries: foldhash::HashSet<Raw>,
}

impl Sink for Builder {
    fn event(&mut self, line: LineNumber, event: Event<'_>) {
        if let Some(dump) = &mut self.dump {
            dump.event(line, &event);
        }
        if let Event::Timing(pace) = event {
            return self.pace(line, pace);
        }
        if let Event::Elided = event {
            return self.draft.trace.elisions.push(line);
        }
        if let Event::StepFailed(words) = event {
            return self.step_failed(line, words);
        }
        self.parts.note(line, &event);
        if self.begins_command(&event) {
            let is_after_terraform =
                self.draft.trace.has_ui() || self.draft.trace.has(Milestone::InitDone);
            self.next_command(matches!(event, Event::Started { .. }));
            self.draft.follows_command = is_after_terraform;
        }
        let trace = &mut self.draft.trace;
        if trace.first_line == 0 {
            trace.first_line = line;
        }
        trace.last_line = trace.last_line.max(line);
        match event {
            Event::Logged(record) => return self.logged(line, record),
            Event::Started { tool, version } | Event::Announced { tool, version } => {
                (trace.tool, trace.version) = (
                    Some(tool),
                    Some(crate::model::text::head(version, 40).to_owned()),
                );
            }
            Event::Invoked { name, arguments } => self.invoked(name, arguments),
            Event::WorkingDirectory(directory) => {
                trace.working_directory = Some(directory.to_owned())
            }
            Event::OwnFolder(folder) => _ = trace.own_folders.insert(folder.to_owned()),
            Event::Provider { name, version } if !trace.providers.contains_key(name) => {
                trace.providers.insert(name.to_owned(), version.to_owned());
            }
            Event::Provider { .. }
            | Event::Part(..)
            | Event::Timing(_)
            | Event::Elided
            | Event::StepFailed(_) => {}
            Event::Clock(time) => self.note_clock(time),
            Event::Prompted(question) => trace.prompt = Some((question.to_owned(), line)),
            Event::Milestone(mark) => self.mark(line, mark),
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
                let (walk, vertex) = (
                    trace.last_walk(),
                    vertex.and_then(|name| self.names.locate(name, trace)),
                );
                if let Some(vertex) = vertex.filter(|_| fact_kind == FactKind::Provisioner) {
                    self.timing.provisions(vertex, &mut trace.pace);
                }
                trace.remarks.push(SimpleFact {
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
                let id = vertex.and_then(|name| self.names.resolve(name, trace).vertex());
                trace.reasons.extend(
                    (id.is_some() || vertex.is_none()).then(|| (id, kind, subject.to_owned())),
                );
            }
            Event::Secret(secret) => _ = trace.secrets.insert(secret.to_owned()),
            Event::Totals(phase, totals) => _ = trace.tally.totals.insert(phase, (totals, line)),
            Event::Deposed {
                vertex,
                key,
                action,
                source,
            } => self.deposed(line, vertex, key, action, source),
            Event::TestRuns(count) => trace.tally.test_runs = Some(count),
            Event::Waiting { waiter, awaited } => return self.waiting(waiter, awaited),
            Event::Diagnostic(problem) => self.problem(line, problem),
            Event::Panic(panic) => trace.panic = Some(panic),
            Event::Unwound { rpc } => trace.unwound_rpc = Some(rpc.into()),
            Event::Http(message) => self.draft.messages.push((line, message)),
            Event::Step { owner, level, text } => self.step(line, owner, level, text),
        }
        self.heard(line);
    }
}

impl Builder {
    pub(super) fn has_records(&self) -> bool {
        self.draft.trace.tally.core > 0
    }

    pub(super) fn finish(mut self) -> Vec<UnpairedLog> {
        self.next_command(false);
        self.parts.hand_over(&mut self.finished);
        self.finished
    }

    /// Whether this event is the first of a new command.
    ///
    /// A `TF_LOG` log starts each command with a version header. Terminal output has none, so there
    /// a command begins when output follows that the current one could no longer print, such as a
    /// plan after `Apply complete!`.
    fn begins_command(&self, event: &Event<'_>) -> bool {
        let trace = &self.draft.trace;
        let has_closed = || {
            [
                Milestone::InitDone,
                Milestone::ApplyDone,
                Milestone::DestroyDone,
            ]
            .into_iter()
            .any(|mark| trace.has(mark))
        };
        let is_over = || has_closed() || trace.problems.iter().any(|it| !it.problem.is_warning);
        let has_plan = || trace.has(Milestone::PlanShown);
        match event {
            Event::Started { .. } => true,
            _ if trace.tally.core > 0 => false,
            Event::Announced { .. } => true,
            _ if trace.has(Milestone::Document) => false,
            // With `-verbose` a test prints plans, and it carries on after an error.
            _ if trace.has(Milestone::TestShown)
                && !trace.has(Milestone::TestsPassed)
                && !trace.has(Milestone::TestsFailed) =>
            {
                false
            }
            Event::Milestone(Milestone::TestShown) => {
                trace.has_ui()
                    && (!trace.has(Milestone::MachineUi) || trace.has(Milestone::TestShown))
            }
            // An error or a crash after a line such as `Apply complete!` counts as a new command,
            // so that the earlier success does not hide it.
            Event::Diagnostic(problem) => !problem.is_warning && has_closed(),
            Event::Panic(_) | Event::Milestone(Milestone::CrashBanner) => has_closed(),
            Event::Prompted(_) => has_closed() || trace.has(Milestone::PlanClosed),
            Event::Milestone(Milestone::InitBegan) => is_over() || has_plan(),
            Event::Milestone(Milestone::PlanBegan) => trace.has_ui() && is_over() || has_plan(),
            Event::Milestone(Milestone::NoChanges | Milestone::DriftBegan) => {
                is_over() || has_plan()
            }
            Event::Milestone(Milestone::PlanShown) => {
                is_over() && !trace.has(Milestone::PlanBegan)
                    || trace.has(Milestone::ApplyDone)
                    || trace.has(Milestone::PlanClosed)
            }
            Event::Vertex(..) if trace.tally.plugin > 0 || trace.has(Milestone::MachineUi) => false,
            Event::Vertex(_, Progress::Applying(_)) => is_over(),
            // Between a plan and its first change, Terraform reads only the data sources that the
            // plan deferred. Any other read or refresh there starts a new command.
            Event::Vertex(name, Progress::Reading) => {
                let is_put_off = self
                    .names
                    .known(name, trace)
                    .is_some_and(|id| trace.vertices[id].planned.is_some());
                let may_be_applying = is_put_off && name.contains("data.")
                    || trace.last_walk().phase() == Walk::Apply;
                is_over() || has_plan() && !may_be_applying
            }
            _ => false,
        }
    }

    /// Handles a CI system's notice that a step failed. After a command that succeeded, it becomes
    /// a failed command of its own. Otherwise it is dropped, since the command's own ending is more
    /// precise.
    fn step_failed(&mut self, line: LineNumber, words: &str) {
        let trace = &self.draft.trace;
        let has_said_done = [
            Milestone::InitDone,
            Milestone::ApplyDone,
            Milestone::DestroyDone,
            Milestone::OtherDone,
        ]
        .into_iter()
        .any(|mark| trace.has(mark))
            || trace.has(Milestone::PlanShown)
                && trace.last_walk() == Walk::Plan
                && trace.prompt.is_none();
        let has_error = trace
            .problems
            .iter()
            .any(|it| !it.problem.is_warning && it.problem.origin == DiagnosticOrigin::Shown);
        if has_said_done && !has_error && trace.panic.is_none() && !trace.has(Milestone::Failed) {
            self.next_command(false);
            self.draft.follows_command = true;
            self.event(
                line,
                Event::Diagnostic(Diagnostic {
                    summary: words.into(),
                    ..Diagnostic::default()
                }),
            );
        }
    }

    fn next_command(&mut self, may_be_false: bool) {
        self.end_interrupted();
        let ended = (
            std::mem::take(&mut self.draft),
            std::mem::take(&mut self.names),
            std::mem::take(&mut self.timing),
        );
        self.interrupted = Some(ended);
        if !may_be_false {
            self.end_interrupted();
        }
        (self.last_heard, self.in_shadow, self.open_visits) = (None, false, 0);
        self.unowned_errors.clear();
    }

    fn end_interrupted(&mut self) {
        let Some((mut draft, names, _)) = self.interrupted.take() else {
            return;
        };
        names.place_partial(&mut draft.trace);
        draft.trace.settle();
        self.finished.push(draft);
    }

    fn invoked(&mut self, name: &str, arguments: Vec<String>) {
        if subcommands::is_plugin_child(name) {
            if let Some(real) = self.interrupted.take() {
                (self.draft, self.names, self.timing) = real;
            }
            return;
        }
        self.end_interrupted();
        (self.draft.trace.name, self.draft.trace.arguments) =
            (crate::model::text::head(name, 40).to_owned(), arguments);
    }

    fn pace(&mut self, line: LineNumber, pace: TimingEvent<'_>) {
        let trace = &mut self.draft.trace;
        match pace {
            TimingEvent::Stamp(time) => {
                self.note_clock(time);
                let trace = &mut self.draft.trace;
                self.clock
                    .read(time)
                    .into_iter()
                    .for_each(|time| self.timing.stamp(line, time, false, &mut trace.pace));
            }
            TimingEvent::Parallelism(limit) => trace.pace.parallelism = Some(limit),
            TimingEvent::AtWork(name) => self.at_work(line, name),
            TimingEvent::Elapsed(name, length) => {
                if let Some(id) = self.names.known(name, trace) {
                    self.timing.elapsed(line, id, length, &mut trace.pace);
                }
            }
        }
    }

    fn note_clock(&mut self, time: &str) {
        if let Some(now) = self.clock.read(time).map(|now| now - self.clock.zone()) {
            let (first, last) = self.draft.trace.stated_times.get_or_insert((now, now));
            (*first, *last) = (now.min(*first), now.max(*last));
        }
    }

    fn logged(&mut self, line: LineNumber, record: &Record<'_>) {
        let trace = &mut self.draft.trace;
        if let Some(now) = self.clock.read(record.time) {
            (self.now, trace.zone) = (Some(now), self.clock.zone());
            trace.times = Some(
                trace
                    .times
                    .map_or((now, now), |(start, end)| (start, end.max(now))),
            );
            self.timing
                .stamp(line, now, record.plugin.is_some(), &mut trace.pace);
        }
        let tally = &mut trace.tally;
        tally.torn += usize::from(record.is_torn);
        if record.plugin.is_some() {
            tally.plugin += 1;
        } else {
            tally.core += 1;
            tally.has_old_header |= record.has_old_header();
            tally.level = tally.level.into_iter().chain(record.level).min();
        }
    }

    /// Records activity at this line, and keeps the longest silence so far in `CommandLog::silence`.
    fn heard(&mut self, line: LineNumber) {
        let trace = &mut self.draft.trace;
        let Some(now) = self.now.filter(|_| trace.times.is_some()) else {
            return;
        };
        if let Some(gap) = self
            .last_heard
            .map(|before| now - before)
            .filter(|gap| *gap > trace.silence.0)
        {
            trace.silence = (gap, line);
        }
        self.last_heard = self.last_heard.max(Some(now));
    }

    fn mark(&mut self, line: LineNumber, mark: Milestone) {
        match mark {
            Milestone::ShadowBegan => self.in_shadow = true,
            Milestone::ShadowEnded => self.in_shadow = false,
            Milestone::PluginStarted | Milestone::PluginExited => {
                self.draft
                    .trace
                    .pace
                    .provider_processes
                    .push((self.timing.now(), mark == Milestone::PluginStarted));
            }
            Milestone::DriftBegan | Milestone::PlanBegan | Milestone::PlanShown => {
                self.reach(line, Walk::Plan)
            }
            Milestone::ApplyDone | Milestone::DestroyDone => self.reach(line, Walk::Apply),
            _ => {}
        }
        let (last, count) = self.draft.trace.marks.entry(mark).or_default();
        (*last, *count) = (line, *count + 1);
    }

    fn current_walk(&self) -> Walk {
        self.draft.trace.last_walk()
    }

    fn walk(&mut self, line: LineNumber, walk: Walk, sign: WalkSign) {
        let trace = &mut self.draft.trace;
        let walk = if walk == Walk::Apply && trace.name == "destroy" {
            Walk::Destroy
        } else {
            walk
        };
        let current = trace.walks.last().map(|span| span.walk);
        if current.is_none_or(|current| {
            current != walk && (current, walk) != (Walk::Destroy, Walk::Apply)
        }) {
            // The apply graph of a saved plan turns out to be a destroy only when its walk starts.
            let built = trace.walks.pop_if(|span| {
                (span.walk, walk) == (Walk::Apply, Walk::Destroy) && !span.is_announced
            });
            trace.walks.push(WalkSpan {
                walk,
                ..built.unwrap_or(WalkSpan {
                    line,
                    ..WalkSpan::default()
                })
            });
            (self.in_shadow, self.open_visits) = (false, 0);
        }
        let Some(span) = trace.walks.last_mut() else {
            return;
        };
        let now = Some(self.timing.now());
        match sign {
            WalkSign::Building if span.building_since.is_none() && span.started.is_none() => {
                (span.building_since, span.quiet_since) = (now, self.timing.stamp_before);
            }
            WalkSign::Building => {}
            WalkSign::Started => {
                // An earlier line may have implied this walk before its graph was built. The first
                // announced start replaces that time.
                span.started = span.started.filter(|_| span.is_announced).or(now);
                (span.is_announced, span.reached_root) = (true, false);
                self.in_shadow = false;
            }
            WalkSign::Implied => span.started = span.started.or(now),
        }
    }

    /// Starts a phase that a line implies, unless the command is already in it or past it.
    fn reach(&mut self, line: LineNumber, phase: Walk) {
        if self.current_walk().phase() < phase {
            self.walk(line, phase, WalkSign::Implied);
        }
    }

    fn problem(&mut self, line: LineNumber, mut problem: Diagnostic) {
        let is_logged = problem.origin == DiagnosticOrigin::Logged;
        if self.in_shadow && is_logged {
            return;
        }
        // At INFO the first walk is not announced. An error at a vertex shows that it has begun.
        if is_logged
            && problem.vertex.is_some()
            && self.draft.trace.walks.is_empty()
            && self.draft.trace.tool.is_some()
        {
            self.reach(line, Walk::Validate);
        }
        let vertex = problem
            .vertex
            .as_deref()
            .and_then(|name| self.names.locate(name, &mut self.draft.trace));
        let walk = self.current_walk();
        if let Some(vertex) = vertex.filter(|_| is_logged) {
            let visit = self.visit(line, vertex);
            (visit.is_busy, visit.end_line) = (false, Some(line));
            self.timing.failed(line, vertex, &mut self.draft.trace.pace);
        } else if is_logged {
            self.unowned_errors.push(self.draft.trace.problems.len());
        }
        problem.source.shrink_to_fit();
        // The same error is reported more than once, so share one allocation for its summary.
        match self.summaries.get(&problem.summary) {
            Some(known) => problem.summary = known.clone(),
            None => _ = self.summaries.insert(problem.summary.clone()),
        }
        self.draft.trace.problems.push(LocatedDiagnostic {
            line,
            walk,
            vertex,
            is_guess: false,
            problem,
        });
    }
}
