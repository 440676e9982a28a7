//! Reads the printed plan and the list of output values.
//!
//! It follows the sections of a plan, and gives each resource's heading to `headings.rs` and its
//! body to `values.rs`. A line of a resource that neither file can parse is kept as unrecognised.
//!
//! An `Action` is what a change does, such as create or update. `Action::Invoke` is for Terraform's
//! `action` blocks, which a change can trigger.

use super::headings::{self, DELETED, Heading, HeadingMeaning, IMPORTED, MOVED_FROM, Note};
use super::literals::{Sign, split_assignment, split_sign};
use super::values::ValueReader;
use super::{diagnostic, flat};
use crate::model::limits::LimitExceeded;
use crate::model::{Action, FactKind, Layout, Path, ReasonKind, Value};
use crate::parse::terraform::edits::Edits;
use crate::parse::terraform::invocations::{Invocation, Invocations, Trigger, TriggerTiming};
use crate::parse::terraform::{
    After, Attribute, Event, Milestone, Out, PlanSource, ValueSource, addresses, reasons,
};

#[derive(Default)]
pub(super) struct PlanReader {
    section: Section,
    /// The address of the resource, `action` block or output whose value is being read. A
    /// resource's whole body counts as one value.
    vertex: Option<String>,
    action: Option<Action>,
    values: ValueReader,
    /// The column at which a line's text starts, after its sign. It is taken from the last line
    /// outside a heredoc.
    column: usize,
    /// What the heading says besides the action, kept as attributes so that it is compared.
    notes: Vec<Attribute>,
    flat: flat::FlatBlock,
    /// The last change. The `action` blocks that it triggers are taken to be in its module.
    trigger: Trigger,
    invocations: Invocations,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Section {
    #[default]
    Other,
    Drift,
    Changes,
    PlannedOutputs,
    FinalOutputs,
}

impl PlanReader {
    /// Enters the section that a line such as `Changes to Outputs:` starts. `heading` is that
    /// line's start.
    pub(super) fn begin(&mut self, heading: &str, milestone: Milestone) {
        self.section = match milestone {
            Milestone::PlanBegan => Section::Changes,
            Milestone::DriftBegan => Section::Drift,
            Milestone::OutputsShown => Section::FinalOutputs,
            Milestone::PlanShown if heading.ends_with("Outputs:") => Section::PlannedOutputs,
            _ => Section::Other,
        };
    }

    pub(super) fn is_in_block(&self) -> bool {
        self.values.is_open()
    }

    pub(super) fn is_in_heredoc(&self) -> bool {
        self.values.is_in_heredoc()
    }

    /// False in the `Outputs:` list after an apply. Any other program's output may follow that
    /// list.
    pub(super) fn is_in_plan(&self) -> bool {
        self.section != Section::FinalOutputs
    }

    /// Records that lines were cut from the log here. Inside a resource, any of its values may be
    /// missing, so the resource as a whole is marked uncertain.
    pub(super) fn mark_gap(&mut self, out: &Out<'_>) {
        if self.values.is_open() && self.section == Section::Changes {
            let after = After::Set(Value::Uncertain);
            self.notes.push(Attribute {
                path: Path::default(),
                before: None,
                after,
                line: out.line,
            });
        }
    }

    /// Returns whether the line is part of a plan or of the outputs.
    pub(super) fn line(&mut self, text: &str, out: &mut Out<'_>) -> Result<bool, LimitExceeded> {
        let (sign, rest) = split_sign(text);
        let was_in_value = self.values.is_open();
        if self.values.is_in_heredoc() {
            self.values.heredoc_line(text, self.column, out.line)?;
        } else {
            self.column = text.trim_end().len() - rest.len();
            if let Some(comment) = rest.strip_prefix("# ")
                && self.read_comment(comment, out)
            {
                return Ok(true);
            }
            if was_in_value {
                if !self.read_value_line(sign, rest, out)? {
                    return Ok(false);
                }
            } else if !self.read_block_start(text, rest, out)?
                && !self.read_output(sign, rest, out)?
            {
                return Ok(self.section == Section::Changes && self.read_flat(text, out));
            }
        }
        if !self.values.is_open() {
            self.end_value(out);
        }
        Ok(true)
    }

    pub(super) fn finish(&mut self, out: &mut Out<'_>) {
        self.end_value(out);
        self.invocations.finish(out);
        self.flat.close(out);
        self.section = Section::Other;
    }

    /// Reads a line inside a value. Returns false if the line cannot be parsed, has no sign and is
    /// no comment. Such a line is other text that was interleaved with the plan.
    fn read_value_line(
        &mut self,
        sign: Sign,
        text: &str,
        out: &mut Out<'_>,
    ) -> Result<bool, LimitExceeded> {
        // Final outputs and the values of an invoked action are printed without signs, and are read
        // as added.
        let is_unsigned =
            self.section == Section::FinalOutputs || self.action == Some(Action::Invoke);
        let effective_sign = if is_unsigned { Sign::Added } else { sign };
        if self.values.line(effective_sign, text, out.line)? {
            return Ok(true);
        }
        if sign == Sign::Context && !text.starts_with("# ") {
            return Ok(false);
        }
        out.unrecognised(self.vertex.as_deref(), text);
        Ok(true)
    }

    /// Reads `+ resource "a_b" "c" {`, or the opening of a data source or an action, and returns
    /// whether the line was one. `rest` is `text` without its sign.
    fn read_block_start(
        &mut self,
        text: &str,
        rest: &str,
        out: &mut Out<'_>,
    ) -> Result<bool, LimitExceeded> {
        let source = PlanSource::Shown;
        if rest.starts_with("action \"")
            && rest.ends_with('{')
            && let Some(block) = diagnostic::block_in(rest)
        {
            // The module path without its instance keys, then the `action` block's own address.
            let trigger = &self.trigger.address;
            let module = trigger.strip_suffix(Layout::of(trigger).local_part(trigger));
            let module = module.unwrap_or("");
            let vertex = Layout::of(module).rekeyed(module, "") + &block;
            out.emit(Event::Planned {
                vertex: &vertex,
                action: Action::Invoke,
                source,
            });
            self.vertex = Some(vertex);
            self.action = Some(Action::Invoke);
        } else if let Some(vertex) = &self.vertex
            && ["resource \"", "data \"", "ephemeral \""]
                .iter()
                .any(|start| rest.starts_with(start))
        {
            // The heading says only `must be replaced`. The sign before `resource` gives the order,
            // if it is not the usual `-/+`.
            let order = match text.trim_start().get(..3) {
                Some("+/-") => Some(Action::ReplaceCreateFirst),
                Some("./+" | "+/.") => Some(Action::ReplaceKeepingOld),
                _ => None,
            };
            if let Some(action) = order {
                out.emit(Event::Planned {
                    vertex,
                    action,
                    source,
                });
            }
        } else {
            return Ok(false);
        }
        if rest.ends_with('{') {
            // Open the body with both an old and a new side. Each line's sign says which side the
            // line belongs to.
            self.values.begin(Sign::Changed, "{", out.line)?;
        }
        Ok(true)
    }

    /// Returns whether the comment is a heading, or stands under one.
    fn read_comment(&mut self, comment: &str, out: &mut Out<'_>) -> bool {
        if let Some(heading) = headings::parse(comment) {
            let is_unknown = matches!(
                heading.meaning,
                HeadingMeaning::Action(Action::Unrecognised)
            );
            // An address followed by unknown words is a heading only among the planned changes.
            if !is_unknown || self.section == Section::Changes {
                self.read_heading(&heading, out);
                return true;
            }
        }
        if self.values.is_open() {
            return false;
        }
        match (headings::parse_note(comment), self.vertex.as_deref()) {
            (Some(Note::Attribute(name, value)), Some(vertex)) => {
                if name == MOVED_FROM {
                    out.reason(vertex, ReasonKind::Moved, value);
                }
                self.notes.push(Attribute::note(name, value, out.line));
            }
            (Some(Note::Removed(gone)), Some(vertex)) => {
                out.reason(vertex, ReasonKind::Removed, gone.unwrap_or(vertex));
            }
            (Some(Note::Invokes(timing)), _) => self.trigger.timing = timing,
            (Some(_), _) => {}
            (None, vertex) if matches!(self.section, Section::Changes | Section::Drift) => {
                out.unrecognised(vertex, &format!("# {comment}"));
            }
            (None, _) => return false,
        }
        true
    }

    fn read_heading(&mut self, heading: &Heading<'_>, out: &mut Out<'_>) {
        let vertex = heading.vertex;
        self.end_value(out);
        vertex.clone_into(&mut self.trigger.address);
        self.trigger.timing = TriggerTiming::Directly;
        let source = PlanSource::Shown;
        let mut section = Section::Changes;
        let action = match heading.meaning {
            // `read_block_start` emits the invocation, from the `action "..."` line that follows.
            HeadingMeaning::Invoked => return,
            HeadingMeaning::Drift(how) => {
                out.fact(Some(vertex), FactKind::Drift, "", how);
                section = Section::Drift;
                if how == DELETED {
                    Action::Delete
                } else {
                    Action::Update
                }
            }
            HeadingMeaning::MovedFrom(old) => {
                out.reason(vertex, ReasonKind::Moved, old);
                self.notes.push(Attribute::note(MOVED_FROM, old, out.line));
                // A refresh-only plan lists its moves among the drift.
                if self.section == Section::Drift {
                    section = Section::Drift;
                }
                Action::Nothing
            }
            HeadingMeaning::Imported => {
                self.notes.push(Attribute::note(IMPORTED, "true", out.line));
                Action::Nothing
            }
            HeadingMeaning::Deposed(key, action) => {
                out.emit(Event::Deposed {
                    vertex,
                    key,
                    action,
                    source,
                });
                action
            }
            HeadingMeaning::Action(action) => {
                reasons::in_heading(vertex, heading.words, out);
                out.emit(Event::Planned {
                    vertex,
                    action,
                    source,
                });
                action
            }
        };
        if !heading.is_exact {
            out.unrecognised(Some(vertex), heading.words);
        }
        self.section = section;
        self.vertex = Some(vertex.to_owned());
        self.action = Some(action);
    }

    /// Reads `name = value` in a list of outputs, and returns whether the line was one.
    fn read_output(
        &mut self,
        sign: Sign,
        text: &str,
        out: &mut Out<'_>,
    ) -> Result<bool, LimitExceeded> {
        let action = match (self.section, sign) {
            (Section::FinalOutputs, Sign::Context) => None,
            (Section::PlannedOutputs, Sign::Added) => Some(Action::Create),
            (Section::PlannedOutputs, Sign::Changed) => Some(Action::Update),
            (Section::PlannedOutputs, Sign::Removed) => Some(Action::Delete),
            _ => return Ok(false),
        };
        let Some((name, value)) = split_assignment(text) else {
            return Ok(false);
        };
        let vertex = self.vertex.insert(format!("output.{name}"));
        if let Some(action) = action {
            out.fact(
                Some(vertex),
                FactKind::OutputAction,
                "",
                &action.to_string(),
            );
        }
        // A final output has no sign, and is read like a value that is added.
        let sign = if action.is_some() { sign } else { Sign::Added };
        self.values.begin(sign, value, out.line)?;
        Ok(true)
    }

    /// Reads the plan format of 0.11 and earlier: `+ ADDRESS`, then a flat list of attributes.
    fn read_flat(&mut self, text: &str, out: &mut Out<'_>) -> bool {
        let action = match text.trim().split_once(' ') {
            Some(("+", vertex)) => Some((Action::Create, vertex)),
            Some(("~", vertex)) => Some((Action::Update, vertex)),
            Some(("-", vertex)) => Some((Action::Delete, vertex)),
            Some(("-/+", vertex)) => Some((Action::Replace, vertex)),
            Some(("<=", vertex)) => Some((Action::Read, vertex)),
            _ => None,
        };
        let Some((action, vertex)) =
            action.filter(|(_, vertex)| addresses::is_instance_address(vertex))
        else {
            return self.flat.line(text, out);
        };
        out.emit(Event::Planned {
            vertex,
            action,
            source: PlanSource::Shown,
        });
        // In this format `vertex` is the whole heading, with any suffix such as `(tainted)`.
        let heading = vertex;
        reasons::in_heading(vertex, heading, out);
        self.flat.open(vertex, ValueSource::FlatPlan, out);
        true
    }

    /// Emits the attributes of the resource or output that was being read.
    fn end_value(&mut self, out: &mut Out<'_>) {
        let sides = self.values.take();
        let action = self.action.take();
        let Some(vertex) = self.vertex.take() else {
            return;
        };
        let mut edits = Edits::of_text();
        match action {
            Some(action) => edits.of_resource(action, sides.old.as_ref(), sides.new.as_ref()),
            // Only an output value has no action.
            None => edits.between(Path::default(), sides.old.as_ref(), sides.new.as_ref()),
        }
        if action == Some(Action::Invoke) {
            let invocation = Invocation {
                trigger: self.trigger.clone(),
                attributes: edits.attributes,
                line: out.line,
            };
            return self.invocations.add(vertex, invocation);
        }
        for path in &edits.forcing {
            out.reason(&vertex, ReasonKind::ForcesReplacement, path.as_str());
        }
        let source = match self.section {
            Section::FinalOutputs => ValueSource::FinalOutput,
            Section::Drift => ValueSource::Drift,
            _ => ValueSource::Plan,
        };
        let vertex = &vertex;
        out.emit(Event::Attributes {
            vertex,
            attributes: edits.attributes,
            source,
        });
        if !self.notes.is_empty() {
            let attributes = std::mem::take(&mut self.notes);
            out.emit(Event::Attributes {
                vertex,
                attributes,
                source: ValueSource::Plan,
            });
        }
    }
}
