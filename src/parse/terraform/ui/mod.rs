//! Reads Terraform's terminal output: plans, progress lines, diagnostics and test results.
//!
//! `UiReader` offers each line to the readers in this folder, and emits a `Milestone` for a line
//! that starts or ends a part of a command, such as `Apply complete!`. The lines may be mixed with
//! log records and with other programs' output.

mod diagnostic;
pub(super) mod flat;
mod frame;
mod headings;
mod heredoc;
mod literals;
mod machine;
mod plan;
mod progress;
pub(super) mod test;
mod unknown;
mod values;

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

pub(super) use self::diagnostic::{opens_old_error, parse as parse_diagnostic};
pub(super) use self::headings::{CHANGED, DELETED, IMPORTED, IMPORTED_FROM, MOVED_FROM};
pub(super) use self::heredoc::multi_line;
pub(super) use self::literals::unquote;
pub(super) use self::machine::MachineReader;
use super::{Event, Milestone, Out, Progress, ValueSource, addresses, command, state_edits};
use crate::model::limits::LimitExceeded;
use crate::model::text::{begins, mentions, pattern, split_outside_keys};
use crate::model::{Action, FactKind, Totals, Walk};
use crate::parse::input::{BREAK, ELISION, is_notice};

/// Prefixes of the lines that mark a milestone of a command. The first match wins.
const MILESTONES: &[(&str, Milestone)] = &[
    ("Initializing the backend", Milestone::InitBegan),
    ("Initializing modules", Milestone::InitBegan),
    ("Initializing provider plugins", Milestone::InitBegan),
    (
        "Terraform has been successfully initialized",
        Milestone::InitDone,
    ),
    (
        "OpenTofu has been successfully initialized",
        Milestone::InitDone,
    ),
    (
        "Terraform used the selected providers",
        Milestone::PlanBegan,
    ),
    ("OpenTofu used the selected providers", Milestone::PlanBegan),
    (
        "Terraform will perform the following actions",
        Milestone::PlanBegan,
    ),
    (
        "OpenTofu will perform the following actions",
        Milestone::PlanBegan,
    ),
    (
        "Terraform planned the following actions",
        Milestone::PlanBegan,
    ),
    (
        "OpenTofu planned the following actions",
        Milestone::PlanBegan,
    ),
    ("An execution plan has been generated", Milestone::PlanBegan),
    (
        "The Terraform execution plan has been generated",
        Milestone::PlanBegan,
    ),
    ("Plan: ", Milestone::PlanShown),
    (
        "No changes. Your infrastructure still",
        Milestone::NoChanges,
    ),
    ("No changes. ", Milestone::NoChanges),
    ("Note: You didn't use the -out", Milestone::PlanClosed),
    ("Saved the plan to", Milestone::PlanClosed),
    ("Changes to Outputs:", Milestone::PlanShown),
    ("This is a refresh-only plan", Milestone::RefreshOnly),
    (
        "Note: Objects have changed outside of",
        Milestone::DriftBegan,
    ),
    ("Terraform will invoke the following", Milestone::PlanShown),
    ("Planning failed. ", Milestone::PartialPlan),
    ("--- FAIL: ", Milestone::Failed),
    ("--- PASS: ", Milestone::OtherDone),
    ("Apply complete!", Milestone::ApplyDone),
    ("Destroy complete!", Milestone::DestroyDone),
    ("Outputs:", Milestone::OutputsShown),
    ("Import successful!", Milestone::OtherDone),
    ("Success! The configuration is valid", Milestone::Validated),
    ("Interrupt received.", Milestone::Interrupted),
    ("Two interrupts received.", Milestone::Interrupted),
    ("Apply cancelled.", Milestone::Declined),
    ("Destroy cancelled.", Milestone::Declined),
    ("Running plan in ", Milestone::Remote),
    ("Running apply in ", Milestone::Remote),
];

/// An entry of [`MILESTONES`] with fewer bytes than this, such as `Plan: `, is too common to search
/// for inside a line.
const MIN_PHRASE_LEN: usize = 15;

/// Where terminal output starts in a line that may have a prefix. It is found by phrases that only
/// Terraform prints, such as `: Creating...`.
pub(super) fn find_start(line: &str) -> Option<usize> {
    const AFTER_ADDRESS: &[&str] = &[
        ": Creating...",
        ": Creation complete",
        ": Refreshing state...",
        ": Reading...",
        ": Modifying...",
    ];
    static PHRASES: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let milestones = MILESTONES
            .iter()
            .map(|(start, _)| *start)
            .filter(|start| start.len() >= MIN_PHRASE_LEN);
        let phrases = AFTER_ADDRESS.iter().copied().chain(milestones);
        // A DFA would take longer to build than it saves on all but the largest logs.
        AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .match_kind(MatchKind::LeftmostFirst)
            .build(phrases)
            .expect("the table is small")
    });
    // The usual case, which needs no search: the line starts with the address.
    if let Some(space) = memchr::memchr2(b' ', b'\t', line.as_bytes())
        && let Some(rest) = line.get(space.saturating_sub(":".len())..)
        && AFTER_ADDRESS.iter().any(|phrase| rest.starts_with(phrase))
        && !line.starts_with('"')
    {
        return Some(0);
    }
    let found = PHRASES.find(line)?;
    let before = &line[..found.start()];
    // The patterns are numbered in order, with those of `AFTER_ADDRESS` first.
    let is_milestone = found.pattern().as_usize() >= AFTER_ADDRESS.len();
    if is_milestone {
        return Some(before.len());
    }
    // The output starts at the address, which is the last word before the phrase. If that word
    // starts with a quote, the phrase is inside a string.
    let address = split_outside_keys(before, b' ').last()?;
    let address = address
        .rsplit('\t')
        .next()
        .filter(|address| !address.starts_with('"'))?;
    Some(before.len() - address.len())
}

/// Whether a line is recognisable as Terraform's terminal output without any context.
pub(super) fn is_terraform_output(line: &str) -> bool {
    ["Error: ", "Warning: ", "╷", "│", "╵"]
        .iter()
        .any(|start| line.starts_with(start))
        // An attribute as 0.11 and earlier print it: `name: "old" => "new"`.
        || mentions(line, "\" => ")
        || progress::parse(line).is_some()
        || milestone_row(line).is_some()
}

/// The row of [`MILESTONES`] that a line starts with.
fn milestone_row(line: &str) -> Option<&'static (&'static str, Milestone)> {
    // A quick rejection: every row starts with a capital letter or with `---`.
    if !line.starts_with(|c: char| c.is_ascii_uppercase() || c == '-') {
        return None;
    }
    MILESTONES.iter().find(|(start, _)| begins(line, start))
}

#[derive(Default)]
pub(super) struct UiReader {
    diagnostic: diagnostic::DiagnosticReader,
    plan: plan::PlanReader,
    tests: test::TestReader,
    /// The attributes that 0.11 and earlier print when they start to apply a change.
    applying: flat::FlatBlock,
    /// Lines that a provisioner printed, but that look like Terraform's or a CI runner's. The
    /// provisioner's error may quote these lines, and remembering them keeps the quotation from
    /// being misread.
    echoed: foldhash::HashSet<String>,
    unknown: unknown::UnknownLines,
}

impl UiReader {
    /// Returns whether the line was understood.
    pub(super) fn line(&mut self, text: &str, out: &mut Out<'_>) -> Result<bool, LimitExceeded> {
        if self.plan.is_in_heredoc() {
            return self.plan.line(text, out);
        }
        // A fast path: nearly every line of a plan is an indented line inside a block, which none
        // of the other readers would take.
        if self.plan.is_in_block()
            && text.starts_with("    ")
            && !self.diagnostic.is_open()
            && !self.applying.is_open()
        {
            return self.plan.line(text, out);
        }
        // Terraform prints this line before anything else, so another command has begun. Treat it
        // as `BREAK`, the placeholder for a line that ends any open diagnostic.
        if text == "There are some problems with the CLI configuration:" {
            return self.line(BREAK, out);
        }
        // `ELISION` stands for a line such as `...`, where someone cut text out of the log.
        if text == ELISION {
            out.emit(Event::Elided);
            self.plan.mark_gap(out);
            return self.line(BREAK, out);
        }
        // Try the lines in a diagnostic's `│` frame first: a failed provisioner's output can
        // contain any line matched below.
        if self.diagnostic.framed_line(text, out) || self.applying.line(text, out) {
            // What follows may be another program's output, so stop collecting unknown lines.
            self.unknown.discard();
            return Ok(true);
        }
        // A provisioner's error repeats a line that the provisioner printed earlier.
        if !self.echoed.is_empty() && self.echoed.contains(text) && self.diagnostic.quote(text) {
            return Ok(true);
        }
        if let Some(note) = text.strip_prefix(command::RECORDED) {
            self.finish(out);
            command::read_recorded(note, out);
        } else if let Some((start, milestone)) = milestone_row(text) {
            // Terraform's own line has the totals: `Plan: 1 to add, ...`. A line without totals is
            // another program's.
            if start.starts_with("Plan: ") && !text.contains(" to add") {
                return Ok(false);
            }
            // Terraform never prints these lines after an error. So if the open error quotes a
            // script's output, the line is part of that quotation.
            if matches!(
                milestone,
                Milestone::ApplyDone | Milestone::DestroyDone | Milestone::OutputsShown
            ) && self.diagnostic.quote(text)
            {
                return Ok(true);
            }
            self.read_milestone(text, start, *milestone, out);
        } else if let Some(progress) = progress::parse(text) {
            self.read_progress(&progress, out);
        } else if let Some(line) = test::parse(text) {
            self.finish(out);
            self.tests.emit(line, out);
        } else if read_workspace_or_action(text, out) || state_edits::in_output(text, out) {
            self.finish(out);
        } else if self.diagnostic.line(text, out) {
            self.plan.finish(out);
            self.unknown.discard();
        } else if self.plan.line(text, out)? {
            if self.plan.is_in_plan() {
                // A plan's line shows that the unknown lines before it were Terraform's too.
                self.unknown.confirm(out);
            }
        } else {
            return Ok(read_versions(text, out));
        }
        Ok(true)
    }

    /// Reads a line whose `start` marks a milestone, and emits whatever else that line implies.
    fn read_milestone(&mut self, text: &str, start: &str, milestone: Milestone, out: &mut Out<'_>) {
        self.finish(out);
        self.unknown.at_milestone(milestone, text, out);
        self.plan.begin(start, milestone);
        out.emit(Event::Milestone(milestone));
        if milestone == Milestone::PlanBegan && start.starts_with("OpenTofu") {
            out.emit(Event::Milestone(Milestone::PlannedByOpenTofu));
        }
        if let Some(totals) = read_totals(text) {
            let phase = if milestone == Milestone::PlanShown {
                Walk::Plan
            } else {
                Walk::Apply
            };
            out.emit(Event::Totals(phase, totals));
        }
        let fails_midway = text.contains("but then encountered a problem");
        if fails_midway {
            out.emit(Event::Milestone(Milestone::PartialPlan));
        }
        if fails_midway || milestone == Milestone::PartialPlan {
            out.emit(Event::Milestone(Milestone::Failed));
        }
        // Only a refresh-only plan says `Your infrastructure still matches the configuration`.
        if start.ends_with("still") {
            out.emit(Event::Milestone(Milestone::RefreshOnly));
        }
        if matches!(milestone, Milestone::NoChanges | Milestone::RefreshOnly) {
            out.emit(Event::Milestone(Milestone::PlanShown));
        }
    }

    fn read_progress(&mut self, progress: &progress::ProgressLine<'_>, out: &mut Out<'_>) {
        self.finish(out);
        self.unknown.confirm(out);
        progress.emit(out);
        if let Some(output) = progress.output()
            && (is_terraform_output(output) || is_notice(output))
        {
            self.echoed.insert(output.to_owned());
        }
        if progress.lists_attributes() {
            self.applying
                .open(progress.vertex, ValueSource::Applying, out);
        }
    }

    /// Takes a line that is neither understood nor part of a record.
    pub(super) fn unknown_line(&mut self, text: &str, out: &mut Out<'_>) {
        if text != BREAK && text != ELISION {
            self.unknown.add(text, out.line);
        }
    }

    /// Tells the collector of unknown lines that a log record has come.
    pub(super) fn note_record(&mut self) {
        self.unknown.note_record();
    }

    /// Whether a line is script output that the open error quotes. Terraform ends an error with a
    /// blank line, so the quotation goes on until that blank line. A line that a provisioner
    /// printed earlier also counts as quoted.
    pub(super) fn is_quoted(&self, text: &str) -> bool {
        self.diagnostic.is_mid_quotation()
            || (self.diagnostic.quotes_output() && self.echoed.contains(text))
    }

    /// Whether a heredoc in a plan or an output value is being read.
    pub(super) fn is_in_value(&self) -> bool {
        self.plan.is_in_heredoc()
    }

    /// Whether the body of a resource, or another value of several lines, is being read.
    pub(super) fn is_in_block(&self) -> bool {
        self.plan.is_in_block()
    }

    /// Whether an error or a warning is being read.
    pub(super) fn is_in_message(&self) -> bool {
        self.diagnostic.is_open()
    }

    /// Whether a stack trace here would be quoted text and not a crash: it is in a heredoc, or in
    /// the diagnostic of a recovered panic or a provisioner. Terraform's `!!!!` crash banner and
    /// its heading `Stack trace from the ... plugin:` show a real crash even inside such a
    /// diagnostic.
    pub(super) fn is_quoting_stack(&self, text: &str) -> bool {
        self.plan.is_in_heredoc()
            || (self.diagnostic.quotes_output()
                && !text.starts_with("!!!!")
                && !text.starts_with("Stack trace from"))
    }

    pub(super) fn end_message(&mut self, out: &mut Out<'_>) {
        self.diagnostic.finish(out);
    }

    pub(super) fn finish(&mut self, out: &mut Out<'_>) {
        self.diagnostic.finish(out);
        self.plan.finish(out);
        self.applying.close(out);
    }
}

/// `Plan: 1 to add, 0 to change, 0 to destroy.` or `Destroy complete! Resources: 2 destroyed.`
fn read_totals(text: &str) -> Option<Totals> {
    let counts = pattern!(r"[0-9]+ (?:to add|to change|to destroy|added|changed|destroyed)");
    let mut totals = None;
    for found in counts.find_iter(text) {
        let (count, verb) = found.as_str().split_once(' ')?;
        let totals: &mut Totals = totals.get_or_insert_default();
        let count = count.parse().ok()?;
        match verb {
            "to add" | "added" => totals.add = count,
            "to change" | "changed" => totals.change = count,
            _ => totals.destroy = count,
        }
    }
    totals
}

/// Reads `Switched to workspace "x"` or `Action started: ...`, and returns whether it was either.
fn read_workspace_or_action(text: &str, out: &mut Out<'_>) -> bool {
    let switches = [
        "Switched to workspace \"",
        "Created and switched to workspace \"",
    ];
    if let Some(rest) = switches.iter().find_map(|start| text.strip_prefix(start)) {
        out.fact(
            None,
            FactKind::Setting,
            command::WORKSPACE,
            rest.split('"').next().unwrap_or(rest),
        );
    } else if let Some(action) = text
        .strip_prefix("Action started: ")
        .and_then(addresses::action_block)
    {
        out.emit(Event::Vertex(&action, Progress::Done(Some(Action::Invoke))));
    } else {
        return false;
    }
    true
}

/// Reads a provider's version from a line of `init`, such as `- Installed hashicorp/aws v5.1.0`.
/// Returns whether the line gave one.
fn read_versions(text: &str, out: &mut Out<'_>) -> bool {
    if !text.starts_with("- Installed ") && !text.starts_with("- Using ") {
        return false;
    }
    let Some(found) = pattern!(r"/([-a-z0-9]+) v([0-9][^ ]*)").captures(text) else {
        return false;
    };
    out.emit(Event::Provider {
        name: &found[1],
        version: &found[2],
    });
    true
}
