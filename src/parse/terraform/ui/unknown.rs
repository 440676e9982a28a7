//! Collects the lines of terminal output that no reader understood.
//!
//! A job's log also holds the output of other programs, so a line counts as Terraform's only if it
//! stands between two lines of one plan or apply. Such a line is reported as an
//! `UnrecognisedOutput` fact, unless the line is known to be harmless. If only one of two logs has
//! that fact, the logs differ.

use crate::model::text::{begins, head, pattern};
use crate::model::{FactKind, LineNumber};
use crate::parse::terraform::{Event, Milestone, Out};

/// More unknown lines than this in a row are taken to be another program's output.
const MAX_PENDING: usize = 200;
const MAX_LINE_LEN: usize = 2000;

/// The opening words of paragraphs that only explain or prompt. `Terraform` also matches
/// `OpenTofu`.
#[rustfmt::skip]
const EXPLANATIONS: &[&str] = &[
    "Terraform used the selected providers", "An execution plan has been generated", "Resource actions are indicated",
    "Terraform detected the following changes", "Unless you have made equivalent changes", "This is a refresh-only plan",
    "You can apply this plan to save", "Terraform has compared your real", "Terraform has checked that the real",
    "Your configuration already matches", "Either you have not created any", "No objects need to be destroyed",
    "This means that Terraform did not", "Refreshing Terraform state in-memory", "The refreshed state will be used",
    "Do you want to perform these actions", "Do you really want to destroy", "Would you like to update the",
    "Terraform will perform the actions described", "Terraform will destroy all your", "Terraform will write these changes",
    "There is no undo", "Only 'yes' will be accepted", "Enter a value:", "The state of your infrastructure has been saved",
    "Terraform has generated configuration", "Config generation is experimental", "Generating configuration during import",
];

/// Prefixes of single lines that say nothing about what a run does. A `─` turns into text that
/// begins with `Γö` when its UTF-8 is read in a Windows code page. `yes` is the answer to the
/// approval prompt.
#[rustfmt::skip]
const HARMLESS_LINES: &[&str] = &[
    "Acquiring state lock", "Releasing state lock", "State path:", "Prepared ", "──", "--", "Γö", "yes",
    // The legend of a plan.
    "+ create", "~ update in-place", "! update in-place", "- destroy", "-/+ destroy and then", "+/- create replacement", "<= read",
    ". forget", "./+ forget", "+/. create",
];

#[derive(Default)]
pub(super) struct UnknownLines {
    /// Whether the last line that was understood is in the middle of a plan or an apply.
    is_inside_plan_or_apply: bool,
    /// Whether the last milestone was `Apply complete!`, after which Terraform prints only the
    /// output values.
    has_applied: bool,
    /// The explanatory paragraph that is being skipped, if any.
    explanation: Option<Paragraph>,
    /// Whether the input has log records as well as terminal output. An unknown line may then be a
    /// stray piece of a record, so the line is collected only if it starts like terminal output.
    has_records: bool,
    /// The unknown lines since the last line that was understood. A later line decides whether they
    /// are reported or dropped.
    pending: Vec<(LineNumber, String)>,
}

struct Paragraph {
    /// Whether the latest line of the paragraph ended a sentence.
    ends_sentence: bool,
}

impl UnknownLines {
    pub(super) fn note_record(&mut self) {
        self.has_records = true;
    }

    pub(super) fn add(&mut self, text: &str, line: LineNumber) {
        let words = text.trim();
        if words.is_empty() {
            // Some logs have a blank line after every line. So a blank line ends a paragraph only
            // if it follows the end of a sentence.
            self.explanation
                .take_if(|paragraph| paragraph.ends_sentence);
            return;
        }
        if self.explanation.is_some() || is_explanation(words) {
            // The prompt may be followed by the answer, as in `Enter a value: yes`.
            let ends_sentence = words.ends_with(['.', ':', '?']) || begins(words, "Enter a value:");
            self.explanation = Some(Paragraph { ends_sentence });
        } else if self.is_inside_plan_or_apply
            && !is_harmless(words)
            && (!self.has_records || starts_like_output(text))
        {
            self.pending
                .push((line, head(words, MAX_LINE_LEN).to_owned()));
            if self.pending.len() > MAX_PENDING {
                self.discard();
            }
        }
    }

    /// Called for a plan or progress line, which shows that the pending lines were Terraform's.
    /// They are reported, unless they came after `Apply complete!`.
    pub(super) fn confirm(&mut self, out: &mut Out<'_>) {
        if self.has_applied {
            self.pending.clear();
        }
        self.report(out);
        self.is_inside_plan_or_apply = true;
    }

    /// Called for a line that marks a milestone, such as `Plan: 1 to add, ...`. The milestone
    /// decides whether the pending lines are reported, and whether the lines that follow can be
    /// Terraform's.
    pub(super) fn at_milestone(&mut self, milestone: Milestone, text: &str, out: &mut Out<'_>) {
        match milestone {
            // `Outputs:` shows that Terraform was still printing, so the pending lines are reported
            // even if they came after `Apply complete!`.
            Milestone::OutputsShown => {
                self.report(out);
                self.discard();
            }
            // Terraform's output may end here, so report the pending lines and stop collecting.
            Milestone::PlanClosed | Milestone::NoChanges | Milestone::DestroyDone => {
                self.confirm(out);
                self.discard();
            }
            Milestone::PlanBegan
            | Milestone::PlanShown
            | Milestone::DriftBegan
            | Milestone::RefreshOnly
            | Milestone::ApplyDone => self.confirm(out),
            _ => self.discard(),
        }
        self.has_applied = milestone == Milestone::ApplyDone;
        // The line that marks a milestone may itself start an explanatory paragraph.
        self.explanation = is_explanation(text).then_some(Paragraph {
            ends_sentence: false,
        });
    }

    /// Drops the pending lines and stops collecting: what follows may be another program's output.
    pub(super) fn discard(&mut self) {
        self.pending.clear();
        self.is_inside_plan_or_apply = false;
        self.explanation = None;
    }

    fn report(&mut self, out: &mut Out<'_>) {
        self.has_applied = false;
        self.explanation = None;
        for (line, text) in self.pending.drain(..) {
            let event = Event::SimpleFact {
                vertex: None,
                fact_kind: FactKind::UnrecognisedOutput,
                name: "",
                value: &text,
            };
            out.sink.event(line, event);
        }
    }
}

/// Whether a line starts as a sentence does, or with an address and a colon.
fn starts_like_output(text: &str) -> bool {
    pattern!(r"^(?:[A-Z][a-z]*:? |(?:module\.|[a-z0-9]+_|data\.)\S*\.\S+: )").is_match(text)
}

fn is_explanation(text: &str) -> bool {
    let text = text.replacen("OpenTofu", "Terraform", 1);
    EXPLANATIONS.iter().any(|start| begins(&text, start))
}

/// Whether a line says nothing about what a run does. This check also applies to messages of type
/// `log` in Terraform's `-json` output.
pub(super) fn is_harmless(text: &str) -> bool {
    HARMLESS_LINES.iter().any(|start| begins(text, start))
}
