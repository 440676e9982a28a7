//! The printed plan and the outputs.

use super::values::{Sign, ValueReader, split_assignment, split_sign};
use super::{diagnostic, flat};
use crate::limits::LimitExceeded;
use crate::model::{Action, Aspect, Layout, Path, ReasonKind, Value};
use crate::terraform::{
    After, Attribute, Event, Mark, Out, PlanSource, ValueSource, reasons, spelling,
};
use crate::text::{find_outside_keys, split_once};

/// How a change's heading ends, after the address. The first that fits counts.
const HEADINGS: &[(&str, Action)] = &[
    ("will be created", Action::Create),
    ("will be updated", Action::Update),
    ("will be destroyed", Action::Delete),
    ("will be read", Action::Read),
    ("be replaced", Action::Replace),
    ("will no longer be managed", Action::Forget),
    ("will be removed from ", Action::Forget),
    ("will be imported", Action::Nothing),
    ("has moved to", Action::Nothing),
];

/// What can happen to an object outside Terraform.
pub(in crate::terraform) const DELETED: &str = "deleted";
pub(in crate::terraform) const CHANGED: &str = "changed";

/// The attributes that stand for what a heading says besides the action.
pub(in crate::terraform) const MOVED_FROM: &str = "(moved from)";
pub(in crate::terraform) const IMPORTED: &str = "(imported)";
pub(in crate::terraform) const IMPORTED_FROM: &str = "(imported from)";

#[derive(Default)]
pub(super) struct PlanReader {
    section: Section,
    /// The vertex whose value is being read.
    vertex: Option<String>,
    action: Option<Action>,
    values: ValueReader,
    /// Where the last line outside a heredoc starts, after its sign.
    column: usize,
    /// What the heading says besides the action, kept as attributes so that it is compared.
    remarks: Vec<Attribute>,
    flat: flat::Block,
    /// The module of the last change, in which the actions that it triggers are.
    module: String,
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
    pub(super) fn begin(&mut self, heading: &str, mark: Mark) {
        self.section = match mark {
            Mark::PlanBegan => Section::Changes,
            Mark::DriftBegan => Section::Drift,
            Mark::OutputsShown => Section::FinalOutputs,
            Mark::PlanShown if heading.ends_with("Outputs:") => Section::PlannedOutputs,
            _ => Section::Other,
        };
    }

    pub(super) fn is_in_block(&self) -> bool {
        self.values.is_open()
    }

    pub(super) fn is_in_heredoc(&self) -> bool {
        self.values.is_in_heredoc()
    }

    /// Returns whether the line is part of a plan or of the outputs.
    pub(super) fn line(&mut self, text: &str, out: &mut Out<'_>) -> Result<bool, LimitExceeded> {
        let (sign, rest) = split_sign(text);
        if !self.values.is_in_heredoc() {
            self.column = text.trim_end().len() - rest.len();
        }
        if self.values.is_in_heredoc() {
            self.values.heredoc_line(text, self.column);
        } else if rest
            .strip_prefix("# ")
            .is_some_and(|heading| self.read_heading(heading, out))
        {
            return Ok(true);
        } else if self.values.is_open() {
            let is_unsigned =
                self.section == Section::FinalOutputs || self.action == Some(Action::Invoke);
            self.values
                .line(if is_unsigned { Sign::Added } else { sign }, rest, out.line)?;
        } else if rest.starts_with("action \"")
            && rest.ends_with('{')
            && let Some(block) = diagnostic::block_in(rest)
        {
            let vertex = Layout::of(&self.module).rekeyed(&self.module, "") + &block;
            out.emit(Event::Planned {
                vertex: &vertex,
                action: Action::Invoke,
                source: PlanSource::Shown,
            });
            (self.vertex, self.action) = (Some(vertex), Some(Action::Invoke));
            self.values
                .value(Path::default(), Sign::Added, "{", out.line)?;
        } else if self.action.is_some()
            && (rest.starts_with("resource \"") || rest.starts_with("data \""))
        {
            let order = match text.trim_start().get(..3) {
                Some("+/-") => Some(Action::ReplaceCreateFirst),
                Some("./+" | "+/.") => Some(Action::ReplaceKeepingOld),
                _ => None,
            };
            if let Some((vertex, action)) = self.vertex.as_deref().zip(order) {
                out.emit(Event::Planned {
                    vertex,
                    action,
                    source: PlanSource::Shown,
                });
            }
            self.values.value(
                Path::default(),
                sign,
                if rest.ends_with('{') { "{" } else { "{}" },
                out.line,
            )?;
        } else if !self.read_output(sign, rest, out)? {
            return Ok(self.section == Section::Changes && self.read_flat(text, out));
        }
        if !self.values.is_open() {
            self.end_value(out);
        }
        Ok(true)
    }

    pub(super) fn finish(&mut self, out: &mut Out<'_>) {
        self.end_value(out);
        self.flat.close(out);
        self.section = Section::Other;
    }

    fn read_heading(&mut self, heading: &str, out: &mut Out<'_>) -> bool {
        let remark = |path: &str, value: &str| Attribute {
            path: Path::named(path),
            before: None,
            after: After::Set(Value::Untyped(value.into())),
            line: out.line,
        };
        if let Some((kind, from)) = split_once(heading.trim_matches(['(', ')']), " from ")
            .filter(|(kind, _)| matches!(*kind, "moved" | "imported"))
        {
            self.remarks.push(remark(
                if kind == "moved" {
                    MOVED_FROM
                } else {
                    IMPORTED_FROM
                },
                from,
            ));
            self.vertex
                .iter()
                .filter(|_| kind == "moved")
                .for_each(|vertex| out.reason(vertex, ReasonKind::Moved, from));
            return true;
        }
        if heading.starts_with('(') {
            return self
                .vertex
                .as_ref()
                .is_some_and(|vertex| reasons::under_heading(vertex, heading, out));
        }
        let Some((mut vertex, rest)) =
            find_outside_keys(heading, b' ').map(|space| heading.split_at(space))
        else {
            return false;
        };
        let layout = Layout::of(vertex);
        let module = &vertex[..vertex.len() - layout.local_part(vertex).len()];
        if rest == " will be invoked" {
            module.clone_into(&mut self.module);
            return true;
        }
        // From 0.15.4 to 1.0 it has been changed; from 1.1 it has changed.
        if let Some(how) = [DELETED, CHANGED]
            .into_iter()
            .find(|how| rest.starts_with(" has ") && rest.ends_with(how))
        {
            self.end_value(out);
            out.remark(Some(vertex), Aspect::Outside, "", how);
            let action = if how == DELETED {
                Action::Delete
            } else {
                Action::Update
            };
            (self.section, self.vertex, self.action) =
                (Section::Drift, Some(vertex.to_owned()), Some(action));
            return true;
        }
        let known = HEADINGS.iter().find(|(phrase, _)| rest.contains(phrase));
        let (phrase, action) = match known {
            Some(known) => *known,
            None if self.section == Section::Changes && !self.values.is_open() => {
                ("", Action::Unrecognised)
            }
            None => return false,
        };
        let old = vertex;
        let remarks = match (phrase, split_once(rest, "has moved to ")) {
            (_, Some((_, new))) => vec![remark(MOVED_FROM, std::mem::replace(&mut vertex, new))],
            ("will be imported", _) => vec![remark(IMPORTED, "true")],
            _ => Vec::new(),
        };
        if !spelling::is_instance_address(vertex) {
            return false;
        }
        self.end_value(out);
        module.clone_into(&mut self.module);
        reasons::in_heading(vertex, rest, out);
        if old != vertex {
            out.reason(vertex, ReasonKind::Moved, old);
        }
        if let Some((_, key)) = spelling::split_deposed(heading) {
            out.emit(Event::Deposed {
                vertex,
                key,
                action,
            });
        } else if action != Action::Nothing {
            out.emit(Event::Planned {
                vertex,
                action,
                source: PlanSource::Shown,
            });
        }
        (self.section, self.vertex, self.action, self.remarks) = (
            Section::Changes,
            Some(vertex.to_owned()),
            Some(action),
            remarks,
        );
        true
    }

    fn read_output(
        &mut self,
        sign: Sign,
        text: &str,
        out: &mut Out<'_>,
    ) -> Result<bool, LimitExceeded> {
        let sign = match self.section {
            Section::FinalOutputs if sign == Sign::Context => Sign::Added,
            Section::PlannedOutputs if sign != Sign::Context => sign,
            _ => return Ok(false),
        };
        let Some((name, value)) = split_assignment(text) else {
            return Ok(false);
        };
        self.vertex = Some(format!("output.{name}"));
        self.values
            .value(Path::default(), sign, value, out.line)
            .map(|()| true)
    }

    /// The plan of 0.11 and before: `+ ADDRESS`, then a flat list.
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
            action.filter(|(_, vertex)| spelling::is_instance_address(vertex))
        else {
            return self.flat.line(text, out);
        };
        out.emit(Event::Planned {
            vertex,
            action,
            source: PlanSource::Shown,
        });
        reasons::in_heading(vertex, vertex, out);
        self.flat.open(vertex, ValueSource::FlatPlan, out);
        true
    }

    fn end_value(&mut self, out: &mut Out<'_>) {
        let ((mut attributes, forcing), action) = (self.values.take(), self.action.take());
        let Some(vertex) = self.vertex.take() else {
            return;
        };
        forcing
            .iter()
            .for_each(|path| out.reason(&vertex, ReasonKind::ForcesReplacement, path.as_str()));
        // A destroyed object's attributes are all listed as removed, which says nothing that the action does not.
        if action.is_some_and(|action| action != Action::Update) {
            attributes
                .iter_mut()
                .filter(|it| it.after == After::Removed)
                .for_each(|it| it.after = After::Unchanged);
        }
        attributes.append(&mut self.remarks);
        let source = match self.section {
            Section::FinalOutputs => ValueSource::FinalOutput,
            Section::Drift => ValueSource::Drift,
            _ => ValueSource::Plan,
        };
        out.emit(Event::Attributes {
            vertex: &vertex,
            attributes,
            source,
        });
    }
}
